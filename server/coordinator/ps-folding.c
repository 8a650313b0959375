/* Folding writes into segments, and compacting those, from both ends. Neither changes an answer, so
 * no other member has to hear of it at once. */
#include "server/coordinator/ps-live-private.h"
#include "storage/catalog/ps-compact.h"

/* One errand folds about this much in a shard at least, and twice the allowance if that is more. */
#define LEAST_STRETCH_WEIGHT ((guint64)32 << 20)

static GString *fold_question(gint64 until_us, gboolean is_published, PsReplayScope scope) {
  GString *question = g_string_new(NULL);
  ps_put_u64(question, (guint64)until_us);
  ps_put_u8(question, (guint8)is_published);
  ps_put_u64(question, scope.serial);
  for (guint i = 0; scope.ranges != NULL && i < scope.ranges->len; i++)
    ps_put_text(question, scope.ranges->pdata[i]);
  return question;
}

static gboolean fold_shard(PsCoordinator *coordinator, const PsVersion *version, guint shard,
                           PsReader *question, PsRewriter *rewriter, GString *moves,
                           GError **error) {
  gint64 until_us = (gint64)ps_take_u64(question);
  gboolean is_published = ps_take_u8(question);
  PsReplayScope scope = {.serial = ps_take_u64(question)};
  g_autoptr(GPtrArray) ranges = g_ptr_array_new_with_free_func(g_free);
  while (question->n_left > 0 && !question->failed)
    g_ptr_array_add(ranges, g_strdup(ps_take_text(question)));
  if (question->failed) return ps_fail_unreadable(error);
  if (ranges->len > 0) scope.ranges = ranges;

  g_autoptr(PsOverlay) overlay =
      is_published
          ? ps_overlays_get(coordinator->overlays, version, shard, until_us, error)
          : ps_overlay_new(ps_overlays_source(coordinator->overlays), version, shard, scope);
  return overlay != NULL && ps_overlay_advance(overlay, until_us, FALSE, error) &&
         ps_overlay_fold(overlay, until_us, rewriter, moves, error);
}

static gboolean serve_fold(const PsServedCall *call, PsReader *question, GString *reply,
                           gpointer data, GError **error) {
  return ps_serve_rewrite(data, call, question, fold_shard, reply, error);
}

/* Sets @weights, by shard, to that of all the entries up to @time_us. */
static gboolean weigh_until(const PsChanging *changing, gint64 time_us, guint64 *weights,
                            GError **error) {
  const PsCoordinator *coordinator = changing->coordinator;
  guint n_shards = coordinator->store->n_shards;
  PsJournalHead heads[PS_MAX_SHARDS];
  if (!ps_journals_read_heads(coordinator->journals, changing->current->table_id,
                              ps_shards_all(n_shards), PS_UP_TO_DATE, time_us, heads, weights,
                              error))
    return FALSE;
  for (guint i = 0; i < n_shards; i++) weights[i] = heads[i].weight - weights[i];
  return TRUE;
}

gboolean ps_changing_shorten(const PsChanging *changing, gint64 from_us, gint64 *until_us,
                             GError **error) {
  guint64 most =
              MAX(2 * ps_coordinator_write_allowance(changing->coordinator), LEAST_STRETCH_WEIGHT),
          before[PS_MAX_SHARDS], after[PS_MAX_SHARDS];
  if (!weigh_until(changing, from_us, before, error)) return FALSE;
  for (gint64 light_us = from_us, heavy_us = *until_us;;) {
    if (!weigh_until(changing, *until_us, after, error)) return FALSE;
    guint64 weight = 0;
    for (guint i = 0; i < changing->coordinator->store->n_shards; i++)
      weight = MAX(weight, after[i] - before[i]);
    if (weight <= most && (weight >= most / 2 || *until_us == heavy_us)) return TRUE;
    *(weight <= most ? &light_us : &heavy_us) = *until_us;
    *until_us = heavy_us - (heavy_us - light_us) / 2;
    if (*until_us == heavy_us) return TRUE;
  }
}

PsVersion *ps_changing_fold_stretch(PsChanging *changing, const PsVersion *version, gint64 until_us,
                                    PsReplayScope scope, GError **error) {
  guint64 serial = ps_coordinator_take_serial(changing->coordinator, error);
  g_autoptr(GString) question = fold_question(until_us, version->edition != 0, scope);
  g_autoptr(GString) moves =
      serial != 0 ? ps_changing_rewrite(changing, "fold", version, serial, question, error) : NULL;
  PsVersion *next = moves != NULL ? ps_changing_move(changing, version, moves, error) : NULL;
  if (next != NULL) next->live.folded_us = until_us;
  return next;
}

static PsVersion *fold_until(PsChanging *changing, const PsVersion *version, gint64 end_us,
                             PsReplayScope scope, GError **error) {
  g_autoptr(PsVersion) folded = ps_version_ref(version);
  while (folded != NULL && folded->live.folded_us < end_us) {
    gint64 until_us = end_us;
    /* A load's slices, by which its records are known, may not outlast a stretch. */
    if (scope.serial == 0 &&
        !ps_changing_shorten(changing, folded->live.folded_us, &until_us, error))
      return NULL;
    g_autoptr(PsVersion) before = g_steal_pointer(&folded);
    folded = ps_changing_fold_stretch(changing, before, until_us, scope, error);
  }
  return g_steal_pointer(&folded);
}

static gboolean read_latest(const PsChanging *changing, PsJournalHead *latest, GError **error) {
  const PsCoordinator *coordinator = changing->coordinator;
  return ps_journals_read_latest(coordinator->journals, coordinator->store->n_shards,
                                 changing->current->table_id, latest, error);
}

static PsVersion *seal_and_fold(PsChanging *changing, const PsVersion *version, gboolean fences,
                                GError **error) {
  const PsCoordinator *coordinator = changing->coordinator;
  gint64 sealed_us;
  if (!ps_journals_seal(coordinator->journals, coordinator->store->n_shards, version->table_id,
                        version->live.folded_us, fences, &sealed_us, error))
    return NULL;
  return fold_until(changing, version, sealed_us, (PsReplayScope){0}, error);
}

gboolean ps_changing_fold(PsChanging *changing, GError **error) {
  const PsVersion *current = changing->current;
  if (current == NULL || !ps_version_is_live(current)) return TRUE;
  PsJournalHead latest;
  if (!read_latest(changing, &latest, error)) return FALSE;
  /* A fence ahead of the edition was left by a change that failed. */
  if (MAX(latest.last_us, latest.fence_us) <= current->live.folded_us) return TRUE;
  g_autoptr(PsVersion) next = seal_and_fold(changing, current, FALSE, error);
  return next != NULL && ps_changing_amend(changing, next, FALSE, PS_TELL_NOBODY, error);
}

PsVersion *ps_changing_replay(PsChanging *changing, const PsVersion *next, gint64 since_us,
                              PsReplayScope scope, GError **error) {
  since_us = MAX(since_us, next->live.since_us);
  PsJournalHead latest = {0};
  if (since_us < next->live.folded_us && !read_latest(changing, &latest, error)) return NULL;
  if (latest.last_us <= since_us) return ps_version_ref(next);
  g_autoptr(PsVersion) start = ps_changing_move(changing, next, NULL, error);
  if (start == NULL) return NULL;
  start->live.folded_us = since_us;
  return fold_until(changing, start, next->live.folded_us, scope, error);
}

PsVersion *ps_changing_fence(PsChanging *changing, const PsVersion *next, GError **error) {
  g_autoptr(PsVersion) start = ps_changing_move(changing, next, NULL, error);
  return start != NULL ? seal_and_fold(changing, start, TRUE, error) : NULL;
}

gboolean ps_coordinator_fold(PsCoordinator *coordinator, const char *table, const PsVersion *seen,
                             GError **error) {
  g_auto(PsChanging) changing = {0};
  return ps_changing_begin(&changing, coordinator, table, FALSE, error) &&
         (changing.current->edition != seen->edition || ps_changing_fold(&changing, error));
}

static gboolean compact_shard(PsCoordinator *coordinator, const PsVersion *chosen, guint shard,
                              G_GNUC_UNUSED PsReader *question, PsRewriter *rewriter,
                              GString *moves, GError **error) {
  return ps_compaction_run(coordinator->store, chosen, shard, rewriter, moves, error);
}

static gboolean serve_compact(const PsServedCall *call, PsReader *question, GString *reply,
                              gpointer data, GError **error) {
  return ps_serve_rewrite(data, call, question, compact_shard, reply, error);
}

gboolean ps_coordinator_compact_once(PsCoordinator *coordinator, const char *table,
                                     gboolean is_thorough, gboolean *has_worked, GError **error) {
  g_auto(PsChanging) changing = {0};
  if (!ps_changing_begin(&changing, coordinator, table, FALSE, error)) return FALSE;
  g_autoptr(PsVersion) chosen =
      ps_compaction_choose(changing.current, coordinator->store->n_shards, is_thorough);
  *has_worked = chosen->placed->len > 0;
  if (!*has_worked) return TRUE;
  /* That raises a directory's format to one that has editions. */
  if (coordinator->cluster == NULL && !coordinator->journals->prepare(coordinator->journals, error))
    return FALSE;
  guint64 serial = ps_coordinator_take_serial(coordinator, error);
  g_autoptr(GString) moves =
      serial != 0 ? ps_changing_rewrite(&changing, "compact", chosen, serial, NULL, error) : NULL;
  g_autoptr(PsVersion) next =
      moves != NULL ? ps_changing_move(&changing, changing.current, moves, error) : NULL;
  return next != NULL && ps_changing_amend(&changing, next, TRUE, PS_TELL_NOBODY, error);
}

static gboolean fold_now(PsCoordinator *coordinator, const char *table, guint *n_slices,
                         GError **error) {
  g_auto(PsChanging) changing = {0};
  if (!ps_changing_begin(&changing, coordinator, table, FALSE, error) ||
      !ps_changing_fold(&changing, error))
    return FALSE;
  *n_slices = changing.current->placed->len;
  return TRUE;
}

/* Each step cleans or merges a slice at least, which bounds the work while writers add more. */
gboolean ps_coordinator_compact(PsService *service, const char *table, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  guint n_slices = 0;
  gboolean is_done = fold_now(coordinator, table, &n_slices, error), has_worked = TRUE;
  for (guint step = 0; is_done && has_worked && step < 2 * n_slices; step++)
    is_done = ps_coordinator_compact_once(coordinator, table, TRUE, &has_worked, error);
  ps_overlays_drop_older(coordinator->overlays);
  if (coordinator->store->is_writable) ps_coordinator_collect(coordinator);
  return is_done;
}

const PsErrandMethod ps_folding_errands[] = {
    {"fold", serve_fold, FALSE}, {"compact", serve_compact, FALSE}, {0}};
