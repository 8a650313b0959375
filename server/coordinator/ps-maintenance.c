/* What folding, compaction and purges share: the locks, the errand, and the new editions. */
#include "server/coordinator/ps-live-private.h"
#include "storage/catalog/ps-editions.h"

gboolean ps_changing_begin(PsChanging *changing, PsCoordinator *coordinator, const char *table,
                           gboolean may_be_new, GError **error) {
  if (!ps_coordinator_check_writable(coordinator, error)) return FALSE;
  g_mutex_lock(&coordinator->change_lock);
  *changing =
      (PsChanging){coordinator, table, .writing = ps_registry_lock(coordinator->registry, error)};
  if (changing->writing == NULL) return FALSE;
  changing->is_pinned = coordinator->cluster != NULL;
  if (changing->is_pinned) changing->pin = ps_cluster_pin(coordinator->cluster);
  if (may_be_new) return ps_catalog_current(coordinator->catalog, table, &changing->current, error);
  changing->current = ps_catalog_version(coordinator->catalog, table, 0, error);
  return changing->current != NULL;
}

void ps_changing_clear(PsChanging *changing) {
  PsCoordinator *coordinator = g_steal_pointer(&changing->coordinator);
  if (coordinator == NULL) return;
  g_clear_pointer(&changing->current, ps_version_unref);
  g_clear_pointer(&changing->writing, ps_registry_unlock);
  if (changing->is_pinned) ps_cluster_unpin(coordinator->cluster, changing->pin);
  g_mutex_unlock(&coordinator->change_lock);
}

guint64 ps_coordinator_take_serial(PsCoordinator *coordinator, GError **error) {
  if (coordinator->cluster != NULL && !ps_cluster_begin_era(coordinator->cluster, error)) return 0;
  return ps_catalog_next_serial(coordinator->catalog, error);
}

GString *ps_changing_rewrite(PsChanging *changing, const char *method, const PsVersion *version,
                             guint64 serial, const GString *question, GError **error) {
  g_autoptr(GString) whole = g_string_new(NULL);
  ps_put_u64(whole, serial);
  if (question != NULL) ps_put(whole, question->str, question->len);
  return ps_coordinator_gather(changing->coordinator, method, version, whole, error);
}

gboolean ps_serve_rewrite(PsCoordinator *coordinator, const PsServedCall *call, PsReader *question,
                          PsRewriteFunc *rewrite, GString *reply, GError **error) {
  guint64 serial = ps_take_serial(question);
  if (question->failed) return ps_fail_unreadable(error);
  if (coordinator->cluster != NULL && !ps_cluster_expect_files(coordinator->cluster, serial, error))
    return FALSE;
  PsLimits limits = {.timeout_ms = call->timeout_ms,
                     .start_us = g_get_monotonic_time(),
                     .is_cancelled = &coordinator->is_cancelled};
  PS_FOR_EACH_SHARD (shard, &call->shards) {
    if (!ps_limits_check_time(&limits, g_get_monotonic_time(), error)) return FALSE;
    PsReader rest = *question;
    g_autoptr(PsRewriter) rewriter = ps_rewriter_new(coordinator->store, shard, serial, error);
    if (rewriter == NULL ||
        !rewrite(coordinator, call->version, shard, &rest, rewriter, reply, error) ||
        !ps_rewriter_finish(rewriter, error))
      return FALSE;
  }
  return TRUE;
}

PsVersion *ps_changing_move(PsChanging *changing, const PsVersion *version, const GString *moves,
                            GError **error) {
  g_autoptr(PsVersion) next =
      moves != NULL ? ps_version_after_moves(version, changing->coordinator->store->n_shards,
                                             ps_reader_of_string(moves))
                    : ps_version_copy(version);
  PsCluster *cluster = changing->coordinator->cluster;
  if ((next == NULL && !ps_fail_unreadable(error)) ||
      (cluster != NULL && !ps_cluster_secure(cluster, next, &next->n_bytes, error)))
    return NULL;
  return g_steal_pointer(&next);
}

gint64 ps_version_horizon(const PsVersion *version) {
  return g_get_real_time() - version->schema->retention_s * G_TIME_SPAN_SECOND;
}

gboolean ps_changing_reissue(PsChanging *changing, GPtrArray *editions, PsAudience audience,
                             GError **error) {
  PsCoordinator *coordinator = changing->coordinator;
  ps_editions_prune(editions, ps_version_horizon(editions->pdata[0]));
  if (!ps_catalog_reissue(coordinator->catalog, changing->table, changing->current, editions,
                          audience, error))
    return FALSE;
  coordinator->has_garbage = TRUE;
  ps_version_unref(changing->current);
  changing->current = ps_catalog_version(coordinator->catalog, changing->table, 0, error);
  return changing->current != NULL;
}

gboolean ps_changing_amend(PsChanging *changing, PsVersion *next, gboolean replaces,
                           PsAudience audience, GError **error) {
  g_autoptr(GPtrArray) editions =
      ps_catalog_editions(changing->coordinator->catalog, changing->table, error);
  if (editions == NULL) return FALSE;
  if (replaces) g_ptr_array_remove_index(editions, 0);
  g_ptr_array_insert(editions, 0, ps_version_ref(next));
  return ps_changing_reissue(changing, editions, audience, error);
}
