/* Calls to members by name. */
#include "server/cluster/ps-cluster-private.h"

void ps_cluster_offer(PsCluster *cluster, const char *method, PsServeFunc serve, gpointer data) {
  g_array_append_vals(cluster->offers, &(PsOffer){method, serve, data, PS_READS_NOTHING}, 1);
}

void ps_cluster_offer_errand(PsCluster *cluster, const char *method, PsServeFunc serve,
                             gpointer data) {
  g_array_append_vals(cluster->offers, &(PsOffer){method, serve, data, PS_READS_HELD_VERSION}, 1);
}

const PsOffer *ps_cluster_find_offer(const PsCluster *cluster, const char *method) {
  const PsOffer *offer = (const PsOffer *)cluster->offers->data;
  while (!g_str_equal(offer->method, method)) offer++;
  return offer;
}

void ps_member_call_clear(PsMemberCall *call) {
  g_clear_pointer(&call->reply, g_bytes_unref);
  g_clear_error(&call->error);
  call->is_in_doubt = FALSE;
}

static void serve_here(const PsCluster *cluster, const PsPurpose *purpose, PsMemberCall *call) {
  const PsOffer *offer = ps_cluster_find_offer(cluster, call->method);
  PsServedCall served = {.version = purpose->version, .shards = purpose->shards};
  PsReader question = ps_reader_of_string(call->question);
  g_autoptr(GString) reply = g_string_new(NULL);
  if (offer->serve(&served, &question, reply, offer->data, &call->error))
    call->reply = g_string_free_to_bytes(g_steal_pointer(&reply));
}

/* Returns: FALSE if this member stopped first. */
static gboolean await_all(const PsCluster *cluster, PsVisit **visits, guint n_visits) {
  for (guint i = 0; i < n_visits; i++)
    while (!visits[i]->has_ended) {
      if (cluster->is_stopping) return FALSE;
      ps_visits_wait(visits, n_visits, G_MAXINT64);
    }
  return TRUE;
}

static void take_outcome(PsVisit *visit, PsMemberCall *call) {
  call->reply = g_steal_pointer(&visit->answer);
  call->error = g_steal_pointer(&visit->error);
  call->is_in_doubt = visit->is_in_doubt || !visit->has_ended;
  if (!visit->has_ended)
    ps_set_error(&call->error, PS_ERROR_UNAVAILABLE, "the server is shutting down; try again");
}

static gboolean is_own(const PsCluster *cluster, const PsMemberCall *call) {
  return g_str_equal(call->member->name, ps_cluster_name(cluster));
}

static PsPurpose purpose_of(const PsMemberCall *call, const PsVersion *version,
                            const PsShardSet *shards) {
  PsPurpose purpose = {.method = call->method, .question = call->question, .version = version};
  if (shards != NULL) purpose.shards = *shards;
  return purpose;
}

void ps_cluster_call_about(PsCluster *cluster, const PsRoster *roster, const PsVersion *version,
                           const PsShardSet *shards, PsMemberCall *calls, guint n_calls) {
  g_autoptr(GPtrArray) visits = g_ptr_array_new_with_free_func((GDestroyNotify)ps_visit_free);
  for (guint i = 0; i < n_calls; i++) {
    PsPurpose purpose = purpose_of(&calls[i], version, shards != NULL ? &shards[i] : NULL);
    if (!is_own(cluster, &calls[i]))
      g_ptr_array_add(visits, ps_visit_start(cluster->peers, roster, calls[i].member, &purpose));
  }
  for (guint i = 0; i < n_calls; i++) {
    PsPurpose purpose = purpose_of(&calls[i], version, shards != NULL ? &shards[i] : NULL);
    if (is_own(cluster, &calls[i])) serve_here(cluster, &purpose, &calls[i]);
  }
  await_all(cluster, (PsVisit **)visits->pdata, visits->len);
  for (guint i = 0, k = 0; i < n_calls; i++)
    if (!is_own(cluster, &calls[i])) take_outcome(visits->pdata[k++], &calls[i]);
}

void ps_cluster_call(PsCluster *cluster, PsMemberCall *calls, guint n_calls) {
  g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
  ps_cluster_call_about(cluster, roster, NULL, NULL, calls, n_calls);
}

gboolean ps_serve_ping(G_GNUC_UNUSED const PsServedCall *call, G_GNUC_UNUSED PsReader *question,
                       GString *reply, gpointer cluster, G_GNUC_UNUSED GError **error) {
  ps_put_u64(reply, (guint64)ps_membership_lease(((PsCluster *)cluster)->membership));
  return TRUE;
}

static gboolean answers(PsCluster *cluster, const PsRoster *roster, const PsMember *holder) {
  g_autoptr(GString) nothing = g_string_new(NULL);
  g_autoptr(PsVisit) visit = ps_visit_start(cluster->peers, roster, holder,
                                            &(PsPurpose){"ping", nothing, .is_repeatable = TRUE});
  await_all(cluster, &visit, 1);
  if (visit->answer == NULL) return FALSE;
  PsReader reply = ps_reader_of_bytes(visit->answer);
  return (gint64)ps_take_u64(&reply) == holder->lease;
}

/* Only a process that had this very directory is known to be gone. Any other may just be out of
 * reach, so its lease must end by itself. */
gboolean ps_cluster_claim_name(PsCluster *cluster, GError **error) {
  enum { LEASES_TO_WAIT = 3 };
  const char *name = ps_cluster_name(cluster);
  for (gint64 start_us = g_get_monotonic_time(); ps_mirror_refresh(cluster->mirror, error);) {
    g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
    const PsMember *holder = ps_roster_find(roster, name);
    if (holder == NULL || !ps_member_is_up(holder)) return TRUE;
    if (holder->report.directory == ps_gate_identify(cluster->store->gate))
      return ps_etcd_revoke(cluster->etcd, holder->lease, error);
    gint64 waited_s = (g_get_monotonic_time() - start_us) / G_USEC_PER_SEC;
    if (answers(cluster, roster, holder) ||
        waited_s > (gint64)LEASES_TO_WAIT * roster->settings.lease_s)
      return ps_fail(
          error, PS_ERROR_REFUSED,
          "a member called %s is already running at %s; stop it, or give this one another "
          "--name and a directory of its own",
          name, holder->report.client_address);
    g_usleep(G_USEC_PER_SEC / 10);
  }
  return FALSE;
}
