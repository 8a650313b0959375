#include "etcd-server.h"

#include <signal.h>
#include <sys/prctl.h>

#include "server/cluster/ps-etcd.h"

GSocket *reserve_port(char **url) {
  GSocket *holder = g_socket_new(G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);
  g_autoptr(GSocketAddress) any = g_inet_socket_address_new_from_string("127.0.0.1", 0);
  g_assert_true(g_socket_bind(holder, any, TRUE, NULL));
  g_autoptr(GSocketAddress) bound = g_socket_get_local_address(holder, NULL);
  *url = g_strdup_printf("http://127.0.0.1:%u",
                         g_inet_socket_address_get_port(G_INET_SOCKET_ADDRESS(bound)));
  return holder;
}

static void die_with_parent(G_GNUC_UNUSED gpointer data) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static gboolean answers(const EtcdServer *server) {
  g_autoptr(PsEtcd) etcd = ps_etcd_new(server->url, NULL);
  g_auto(PsEtcdOutcome) outcome = {0};
  return ps_etcd_transact(etcd, NULL, 0, &(PsEtcdStep){.key = "any"}, 1, &outcome, NULL);
}

void etcd_server_start(EtcdServer *server) {
  g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(
      G_SUBPROCESS_FLAGS_STDOUT_SILENCE | G_SUBPROCESS_FLAGS_STDERR_MERGE);
  g_subprocess_launcher_set_child_setup(launcher, die_with_parent, NULL, NULL);
  g_autofree char *members = g_strconcat("default=", server->peer_url, NULL);
  g_autoptr(GError) error = NULL;
  server->process = g_subprocess_launcher_spawn(
      launcher, &error, "etcd", "--data-dir", server->folder, "--listen-client-urls", server->url,
      "--advertise-client-urls", server->url, "--listen-peer-urls", server->peer_url,
      "--initial-advertise-peer-urls", server->peer_url, "--initial-cluster", members,
      "--heartbeat-interval", "50", "--election-timeout", "250", NULL);
  g_assert_no_error(error); /* it is in the package etcd-server */
  gint64 deadline = g_get_monotonic_time() + 90 * G_TIME_SPAN_SECOND;
  while (!answers(server)) {
    g_assert_cmpint(g_get_monotonic_time(), <, deadline);
    g_usleep(20 * G_TIME_SPAN_MILLISECOND);
  }
}

EtcdServer *etcd_server_new(void) {
  EtcdServer *server = g_new0(EtcdServer, 1);
  server->folder = scratch_new();
  server->port = reserve_port(&server->url);
  server->peer_port = reserve_port(&server->peer_url);
  etcd_server_start(server);
  return server;
}

void etcd_server_kill(EtcdServer *server) {
  g_subprocess_force_exit(server->process);
  g_subprocess_wait(server->process, NULL, NULL);
  g_clear_object(&server->process);
}

void etcd_server_free(EtcdServer *server) {
  if (server->process != NULL) etcd_server_kill(server);
  scratch_free(server->folder);
  g_object_unref(server->port);
  g_object_unref(server->peer_port);
  g_free(server->url);
  g_free(server->peer_url);
  g_free(server);
}
