/* All that a coordinator asks of the segments, wherever they are. */
#include "server/coordinator/ps-coordinator-private.h"

static const PsErrandMethod *const tables[] = {
    ps_query_errands, ps_inspection_errands, ps_view_errands,  ps_snapshot_errands,
    ps_write_errands, ps_folding_errands,    ps_purge_errands, ps_backup_errands};

static const PsErrandMethod *find_method(const char *name) {
  for (gsize i = 0; i < G_N_ELEMENTS(tables); i++)
    for (const PsErrandMethod *errand = tables[i]; errand->method != NULL; errand++)
      if (g_str_equal(errand->method, name)) return errand;
  g_assert_not_reached();
}

static gboolean serve(const PsServedCall *call, PsReader *question, GString *reply, gpointer data,
                      GError **error) {
  const PsCoordinator *coordinator = data;
  const PsErrandMethod *method = find_method(call->method);
  if (!method->reads_writes) return method->serve(call, question, reply, data, error);
  g_autoptr(PsVersion) version =
      ps_overlays_resolve(coordinator->overlays, call->version, call->shards, error);
  PsServedCall resolved = *call;
  resolved.version = version;
  return version != NULL && method->serve(&resolved, question, reply, data, error);
}

void ps_coordinator_offer_errands(PsCoordinator *coordinator) {
  for (gsize i = 0; i < G_N_ELEMENTS(tables); i++)
    for (const PsErrandMethod *errand = tables[i]; errand->method != NULL; errand++)
      ps_cluster_offer_errand(coordinator->cluster, errand->method, serve, coordinator);
}

PsLimits ps_coordinator_read_limits(PsCoordinator *coordinator, gint64 timeout_ms) {
  return (PsLimits){.memory_bytes = coordinator->options.query_memory_bytes,
                    .timeout_ms = timeout_ms,
                    .start_us = g_get_monotonic_time(),
                    .is_cancelled = &coordinator->is_cancelled,
                    .waiter = ps_waiter_current(),
                    .all_queries = &coordinator->all_queries};
}

gboolean ps_coordinator_run(PsCoordinator *coordinator, PsErrand *errand, GError **error) {
  if (coordinator->cluster != NULL) return ps_cluster_run(coordinator->cluster, errand, error);
  return ps_errand_run_here(errand, errand->shards, serve, coordinator, error);
}

typedef struct {
  PsErrand errand;
  GString *replies;
} Gathering;

static gboolean keep_reply(PsErrand *errand, G_GNUC_UNUSED PsShardSet shards, PsReader *reply,
                           G_GNUC_UNUSED GError **error) {
  if (reply->n_left > 0) ps_put(((Gathering *)errand)->replies, reply->next, reply->n_left);
  return TRUE;
}

GString *ps_coordinator_gather(PsCoordinator *coordinator, const char *method,
                               const PsVersion *version, const GString *question, GError **error) {
  g_autoptr(GString) replies = g_string_new(NULL);
  PsLimits limits = {.is_cancelled = &coordinator->is_cancelled};
  Gathering gathering = {{method, version, ps_shards_all(coordinator->store->n_shards), question,
                          &limits, .take = keep_reply},
                         replies};
  return ps_coordinator_run(coordinator, &gathering.errand, error) ? g_steal_pointer(&replies)
                                                                   : NULL;
}
