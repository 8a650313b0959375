/* A newcomer's proof that it and the other members can reach one another. etcd cannot tell: a node
 * at a wrong address would keep its lease, be given shards, and fail every load. */
#include "server/cluster/ps-cluster-private.h"
#include "server/net/ps-socket.h"

/* A member that was killed refuses calls until its lease has ended. */
enum { LEASES_TO_WAIT = 2, MAX_WAIT_S = 30, RETRY_US = 100000 };

/* Without a lease, so that silence is not borne for long. */
static PsMember stranger(const char *name, const char *address) {
  return (PsMember){.name = (char *)name, .address = (char *)address};
}

/* The answer is the reason why the caller cannot be reached, or "". */
gboolean ps_serve_call_back(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                            GString *reply, gpointer cluster, GError **error) {
  const char *name = ps_take_text(question);
  const char *address = ps_take_text(question);
  if (!ps_reader_is_done(question)) return ps_fail_unreadable(error);
  PsMember caller = stranger(name, address);
  g_autoptr(GString) nothing = g_string_new(NULL);
  g_auto(PsMemberCall) ping = {&caller, "ping", .question = nothing};
  ps_cluster_call(cluster, &ping, 1);
  ps_put_text(reply, ping.error != NULL ? ping.error->message : "");
  return TRUE;
}

static gboolean be_called_back(PsCluster *cluster, const PsMember *member, const char *address,
                               GError **error) {
  g_autoptr(GString) question = g_string_new(NULL);
  ps_put_text(question, ps_cluster_name(cluster));
  ps_put_text(question, address);
  PsMember host = stranger(member->name, member->address);
  g_auto(PsMemberCall) call = {&host, "call_back", .question = question};
  ps_cluster_call(cluster, &call, 1);
  if (call.error != NULL && strstr(call.error->message, PS_TLS_FAILED) != NULL)
    return ps_fail(error, PS_ERROR_UNAVAILABLE,
                   "%s; give it the same --cluster-key or --cluster-ca as %s has",
                   call.error->message, host.name);
  if (call.error != NULL)
    return ps_fail(error, PS_ERROR_UNAVAILABLE,
                   "%s; check the --listen and --advertise of %s, and that its --node-port is open "
                   "to this machine",
                   call.error->message, host.name);
  PsReader reply = ps_reader_of_bytes(call.reply);
  const char *fault = ps_take_text(&reply);
  if (!ps_reader_is_done(&reply)) return ps_fail_unreadable(error);
  return *fault == '\0' ||
         ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "%s says that %s; give this member a --listen and --advertise that the others can "
                 "reach, and open its --node-port to them",
                 host.name, fault);
}

/* Returns: (transfer none): each running member in turn, or NULL if there is none. */
static const PsMember *choose_host(const PsRoster *roster, guint attempt) {
  g_autoptr(GPtrArray) running = g_ptr_array_new();
  for (guint i = 0; i < roster->members->len; i++)
    if (ps_member_is_up(ps_roster_member(roster, i)))
      g_ptr_array_add(running, roster->members->pdata[i]);
  return running->len > 0 ? running->pdata[attempt % running->len] : NULL;
}

static gboolean has_returned(const PsMember *own, const char *address, gboolean is_forwarded) {
  if (own == NULL || !own->is_listed) return FALSE;
  if (is_forwarded) return g_str_equal(own->listed_address, address);
  return strncmp(own->listed_address, address, strrchr(address, ':') + 1 - address) == 0;
}

gboolean ps_cluster_introduce(PsCluster *cluster, const char *address, gboolean is_forwarded,
                              GError **error) {
  gint64 start_us = g_get_monotonic_time();
  for (guint attempt = 0; ps_mirror_refresh(cluster->mirror, error); attempt++) {
    g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
    const PsMember *own = ps_roster_find(roster, ps_cluster_name(cluster));
    const PsMember *host = choose_host(roster, attempt);
    if (host == NULL || has_returned(own, address, is_forwarded)) return TRUE;
    g_autoptr(GError) failure = NULL;
    if (be_called_back(cluster, host, address, &failure)) return TRUE;
    gint64 waited_s = (g_get_monotonic_time() - start_us) / G_USEC_PER_SEC;
    if (waited_s >= MIN(LEASES_TO_WAIT * roster->settings.lease_s, MAX_WAIT_S)) {
      g_propagate_prefixed_error(error, g_steal_pointer(&failure), "cannot join: ");
      return FALSE;
    }
    g_usleep(RETRY_US);
  }
  return FALSE;
}
