#include "server/cli/ps-daemon.h"

#include "server/http/ps-http-server.h"
#include "storage/value/ps-memory.h"

enum { SHUTDOWN_GRACE_US = 5 * G_USEC_PER_SEC };

struct PsDaemon {
  PsService *coordinator;
  const PsServeSettings *settings;
  PsThriftServer *thrift;
  PsHttpServer *http;
  GAsyncQueue *stopped; /* gets an item as each server stops */
};

static gpointer stop_thrift(gpointer data) {
  PsDaemon *daemon = data;
  g_clear_pointer(&daemon->thrift, ps_thrift_server_stop);
  g_async_queue_push(daemon->stopped, daemon);
  return NULL;
}

static gpointer stop_http(gpointer data) {
  PsDaemon *daemon = data;
  g_clear_pointer(&daemon->http, ps_http_server_stop);
  g_async_queue_push(daemon->stopped, daemon);
  return NULL;
}

void ps_daemon_stop(PsDaemon *daemon) {
  daemon->stopped = g_async_queue_new();
  GThread *threads[] = {g_thread_new("stop-thrift", stop_thrift, daemon),
                        g_thread_new("stop-http", stop_http, daemon)};
  gint64 deadline_us = g_get_monotonic_time() + SHUTDOWN_GRACE_US;
  for (gsize i = 0; i < G_N_ELEMENTS(threads); i++) {
    gint64 left_us = deadline_us - g_get_monotonic_time();
    g_async_queue_timeout_pop(daemon->stopped, MAX(left_us, 0));
  }
  ps_coordinator_cancel_queries(daemon->coordinator);
  ps_joins_cancel(daemon->settings->joins);
  for (gsize i = 0; i < G_N_ELEMENTS(threads); i++) g_thread_join(threads[i]);
  ps_joins_finish(daemon->settings->joins);
  g_async_queue_unref(daemon->stopped);
  g_free(daemon);
}

/* Names the options to change: a port that is taken is not the address's fault. */
static gboolean fail_to_listen(const PsPortSetting *port, GError **error) {
  gboolean is_taken = g_error_matches(*error, PS_ERROR, PS_ERROR_UNAVAILABLE);
  g_prefix_error(error, "%s--%s: ", is_taken ? "" : "--listen or ", port->option);
  return FALSE;
}

static gboolean listen_for_thrift(const PsDaemon *daemon, PsThriftService service,
                                  const PsPortSetting *port, GError **error) {
  return port->is_off ||
         ps_thrift_server_listen(daemon->thrift, service, (guint16)port->number, error) ||
         fail_to_listen(port, error);
}

/* Ports that were asked for choose first. One that was not is done without, and added to @notes. */
static gboolean listen_on_hbase_ports(const PsDaemon *daemon, GPtrArray *notes, GError **error) {
  static const PsThriftService services[PS_N_HBASE_PORTS] = {PS_SERVES_THRIFT1, PS_SERVES_THRIFT2};
  const PsPortSetting *ports = daemon->settings->hbase;
  for (gsize i = 0; i < PS_N_HBASE_PORTS; i++)
    if (ports[i].is_given && !listen_for_thrift(daemon, services[i], &ports[i], error))
      return FALSE;
  for (gsize i = 0; i < PS_N_HBASE_PORTS; i++) {
    g_autoptr(GError) cause = NULL;
    if (!ports[i].is_given && !listen_for_thrift(daemon, services[i], &ports[i], &cause))
      g_ptr_array_add(notes, g_strconcat("going on without ", cause->message, NULL));
  }
  return TRUE;
}

static gboolean take_ports(PsDaemon *daemon, GPtrArray *notes, GError **error) {
  const PsServeSettings *settings = daemon->settings;
  const char *host = settings->host;
  daemon->thrift = ps_thrift_server_new(daemon->coordinator, settings->joins, host,
                                        settings->scanner_lease_ms, settings->max_pending);
  if (!listen_for_thrift(daemon, PS_SERVES_SELECTOR, &settings->thrift, error)) return FALSE;
  daemon->http = ps_http_server_new(daemon->coordinator, settings->joins, host,
                                    settings->http.number, settings->max_pending, error);
  if (daemon->http == NULL) return fail_to_listen(&settings->http, error);
  ps_http_server_admit(daemon->http, settings->cors_origins);
  ps_http_server_protect(daemon->http, settings->protection.guard, settings->protection.http_tls);
  return listen_on_hbase_ports(daemon, notes, error);
}

static char *format_address(const char *host, guint16 port) {
  if (port == 0) return g_strdup("off");
  return g_strdup_printf(strchr(host, ':') != NULL ? "[%s]:%u" : "%s:%u", host, port);
}

/* Returns: (transfer full): its address for other members. */
static char *find_node_address(PsCluster *cluster) {
  g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
  const PsMember *self = ps_roster_find(roster, ps_cluster_name(cluster));
  return g_strdup(self != NULL ? self->address : "unknown");
}

/* In one write, so that whoever has seen the first line can read them all. */
static void print_readiness(const PsFact *facts, const GPtrArray *notes) {
  g_autoptr(GString) text = g_string_new(NULL);
  g_string_printf(text, "ready thrift=%s http=%s\npromsel: hbase thrift1=%s thrift2=%s",
                  facts[0].text, facts[1].text, facts[2].text, facts[3].text);
  if (facts[4].text != NULL)
    g_string_append_printf(text, "\npromsel: cluster name=%s role=%s node=%s", facts[4].text,
                           facts[5].text, facts[6].text);
  for (guint i = 0; i < notes->len; i++)
    g_string_append_printf(text, "\npromsel: note: %s", (const char *)notes->pdata[i]);
  ps_print_message("%s", text->str);
}

static void announce(const PsDaemon *daemon, const GPtrArray *notes) {
  const char *host = daemon->settings->host;
  const PsThriftServer *server = daemon->thrift;
  g_autofree char *thrift = format_address(host, ps_thrift_server_port(server, PS_SERVES_SELECTOR));
  g_autofree char *thrift1 = format_address(host, ps_thrift_server_port(server, PS_SERVES_THRIFT1));
  g_autofree char *thrift2 = format_address(host, ps_thrift_server_port(server, PS_SERVES_THRIFT2));
  g_autofree char *http = format_address(host, ps_http_server_port(daemon->http));
  PsCluster *cluster = ps_coordinator_cluster(daemon->coordinator);
  g_autofree char *node = cluster != NULL ? find_node_address(cluster) : NULL;
  PsClusterRole role = daemon->settings->coordinator.cluster.role;
  PsFact facts[] = {
      ps_text_fact("thrift", thrift),
      ps_text_fact("http", http),
      ps_text_fact("thrift1", thrift1),
      ps_text_fact("thrift2", thrift2),
      ps_text_fact("name", cluster != NULL ? ps_cluster_name(cluster) : NULL),
      ps_text_fact("role", cluster != NULL ? ps_cluster_role_name(role) : NULL),
      ps_text_fact("node", node),
  };
  if (daemon->settings->log_format == PS_LOG_TEXT) {
    print_readiness(facts, notes);
    return;
  }
  ps_event_emit(&(PsEvent){PS_INFO, "ready", "ready", facts, G_N_ELEMENTS(facts)});
  for (guint i = 0; i < notes->len; i++)
    ps_tell(PS_WARNING, "note", "%s", (const char *)notes->pdata[i]);
}

static void doubt_memory(const PsCoordinatorOptions *given, GPtrArray *notes) {
  enum { LEAST_USEFUL_BYTES = 1 << 20 };
  const struct {
    const char *option;
    gsize bytes;
  } sizes[] = {{"cache-memory", given->cache_bytes},
               {"query-memory", given->query_memory_bytes},
               {"total-query-memory", given->total_query_memory_bytes},
               {"write-memory", given->write_memory_bytes}};
  gsize available = ps_memory_available();
  for (gsize i = 0; i < G_N_ELEMENTS(sizes); i++)
    if (sizes[i].bytes > available)
      g_ptr_array_add(notes, g_strdup_printf("--%s is more than the %zu MiB that this process can "
                                             "have, so it may be killed; lower it",
                                             sizes[i].option, available >> 20));
    else if (sizes[i].bytes > 0 && sizes[i].bytes < LEAST_USEFUL_BYTES)
      g_ptr_array_add(notes, g_strdup_printf("--%s is only %zu bytes; give a unit, as in 512MiB",
                                             sizes[i].option, sizes[i].bytes));
  gsize total_bytes = given->total_query_memory_bytes;
  if (total_bytes > 0 && given->query_memory_bytes > total_bytes)
    g_ptr_array_add(notes, g_strdup("no query can reach --query-memory, as --total-query-memory "
                                    "is less; raise that"));
}

/* Joining comes after every port is taken, so that a server that cannot start is given no shards.
 */
PsDaemon *ps_daemon_start(PsService *coordinator, const PsServeSettings *settings, GError **error) {
  g_autoptr(PsDaemon) daemon = g_new(PsDaemon, 1);
  *daemon = (PsDaemon){.coordinator = coordinator, .settings = settings};
  ps_joins_start(settings->joins, coordinator);
  g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
  if (settings->protection.exposes_tokens)
    g_ptr_array_add(notes,
                    g_strdup("tokens cross the network unencrypted; add --tls-cert and --tls-key"));
  doubt_memory(&settings->coordinator, notes);
  if (!take_ports(daemon, notes, error) ||
      !ps_coordinator_join(coordinator, ps_thrift_server_port(daemon->thrift, PS_SERVES_SELECTOR),
                           error) ||
      !ps_thrift_server_start(daemon->thrift, settings->protection.guard,
                              settings->protection.thrift_tls, error))
    return NULL;
  ps_http_server_start(daemon->http);
  announce(daemon, notes);
  return g_steal_pointer(&daemon);
}
