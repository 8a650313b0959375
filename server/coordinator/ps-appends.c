/* A write on a node: each shard's changes are decided against its overlay, and appended to its
 * journal if that has not moved meanwhile. A node takes a table's writes to a shard one at a time,
 * so only a write on another replica can have moved it.
 *
 * The question is a PsRequestMark and a PsWriteKind; then a request, or each shard and its changes.
 * The reply has each shard, its verdict and its report. */
#include "compute/scan/ps-locate.h"
#include "server/coordinator/ps-live-private.h"
#include "storage/segment/ps-key-index.h"

enum { MOST_TRIES = 200 };

/* One shard's part of one request. */
typedef struct {
  PsCoordinator *coordinator;
  const PsVersion *edition;
  guint shard;
  PsPart *selection; /* nullable; else the next */
  PsReader asked;
  /* What it comes to. */
  GString *changes, *skipped;
  guint32 n_changes;
  guint64 updated_bytes;
  PsShardReport report;
} Decision;

static void decision_clear(Decision *decision) {
  g_string_free(decision->changes, TRUE);
  g_string_free(decision->skipped, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Decision, decision_clear)

static guint hash_record(gconstpointer data) {
  const PsRowChange *change = data;
  return (guint)ps_record_hash(change->partition, change->key, change->key_bytes).low;
}

static gboolean are_of_one_record(gconstpointer left, gconstpointer right) {
  const PsRowChange *a = left, *b = right;
  return a->key_bytes == b->key_bytes && memcmp(a->key, b->key, a->key_bytes) == 0 &&
         g_str_equal(a->partition, b->partition);
}

static void put_change(Decision *decision, PsRowChange change, PsVerb verb) {
  change.verb = verb;
  ps_row_change_put(decision->changes, &change);
  decision->n_changes++;
}

/* The record keeps its number. */
static void put_merge_as_update(Decision *decision, const PsRowChange *change) {
  gsize start = ps_row_change_begin(decision->changes, PS_VERB_UPDATE, change->partition,
                                    change->key, change->key_bytes);
  PsReader cells = change->cells;
  for (PsRowCell cell; ps_row_take_cell(&cells, &cell);)
    if (cell.column != PS_RECORD_NUMBER_COLUMN) ps_row_put_cell(decision->changes, cell);
  ps_row_change_end(decision->changes, start);
  decision->n_changes++;
}

/* Takes and returns the record's size, which is 0 if there is none. A delete is stored even if it
 * does nothing now, as a running load may bring the record. */
static gsize decide_change(Decision *decision, const PsRowChange *change, guint32 index,
                           gsize size) {
  gboolean exists = size > 0;
  PsShardReport *report = &decision->report;
  PsVerb verb = change->verb;
  gboolean needs_record = verb == PS_VERB_UPDATE || verb == PS_VERB_DELETE;
  gboolean is_skipped = exists ? verb == PS_VERB_INSERT : needs_record;
  if (is_skipped) ps_put_u32(decision->skipped, index);
  if (verb == PS_VERB_DELETE) {
    put_change(decision, *change, verb);
    report->n_deleted += (guint32)exists;
    return 0;
  }
  if (is_skipped) return size;
  if (verb == PS_VERB_MERGE && exists)
    put_merge_as_update(decision, change);
  else
    put_change(decision, *change, verb == PS_VERB_UPDATE ? verb : PS_VERB_UPSERT);
  ++*(!exists                  ? &report->n_inserted
      : verb == PS_VERB_UPSERT ? &report->n_replaced
                               : &report->n_updated);
  if (!exists || verb == PS_VERB_UPSERT) return change->cells.n_left + 1;
  decision->updated_bytes += size;
  return MAX(size, change->cells.n_left);
}

static gboolean decide_changes(Decision *decision, PsOverlay *overlay, GError **error) {
  g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(PsRowChange));
  PsReader asked = decision->asked;
  for (PsRowChange change; ps_row_change_take(&asked, &change);) g_array_append_val(all, change);
  if (asked.failed) return ps_fail_unreadable(error);
  PsRowChange *changes = (PsRowChange *)all->data;
  g_autofree gsize *sizes = g_new(gsize, all->len);
  if (!ps_overlay_look_up(overlay, changes, all->len, sizes, error)) return FALSE;

  g_autoptr(GHashTable) latest = g_hash_table_new(hash_record, are_of_one_record);
  for (guint32 i = 0; i < all->len; i++) {
    const PsRowChange *earlier = g_hash_table_lookup(latest, &changes[i]);
    sizes[i] =
        decide_change(decision, &changes[i], i, sizes[earlier != NULL ? earlier - changes : i]);
    g_hash_table_add(latest, &changes[i]);
  }
  return TRUE;
}

static gboolean delete_matches(Decision *decision, const char *partition, const PsSlice *slice,
                               GError **error) {
  g_autoptr(GArray) positions = g_array_new(FALSE, FALSE, sizeof(guint32));
  PsRun *run = decision->selection->run;
  if (!ps_locate(run, slice, positions, error)) return FALSE;
  if (positions->len == 0) return TRUE;
  g_auto(PsPins) pins = ps_pins_init(run->view.store->cache);
  const PsSegment *segment = ps_read_view_segment(run->view, slice, &pins);
  const PsKeyIndex *keys =
      segment != NULL ? ps_key_index_get(segment, decision->edition->schema, &pins) : NULL;
  for (guint i = 0; keys != NULL && i < positions->len; i++) {
    decision->report.has_more =
        decision->n_changes == PS_MAX_EDITS || decision->changes->len > PS_MAX_EDITS_BYTES / 2;
    if (decision->report.has_more) break;
    gsize n_bytes;
    const char *key = ps_key_index_key_at(keys, g_array_index(positions, guint32, i), &n_bytes);
    put_change(decision, (PsRowChange){.partition = partition, key, (guint32)n_bytes},
               PS_VERB_DELETE);
    decision->report.n_deleted++;
  }
  return ps_pins_check(&pins, error);
}

static gboolean decide_selection(Decision *decision, gint64 position_us, GError **error) {
  const PsCoordinator *coordinator = decision->coordinator;
  gint64 positions[PS_MAX_SHARDS] = {0};
  positions[decision->shard] = position_us;
  g_autoptr(PsVersion) snapshot =
      ps_version_at(decision->edition, positions, coordinator->store->n_shards);
  g_autoptr(PsVersion) now =
      ps_overlays_resolve(coordinator->overlays, snapshot, ps_shards_one(decision->shard), error);
  for (guint i = 0; now != NULL && i < now->placed->len && !decision->report.has_more; i++) {
    const PsPlacedSlice *placed = &g_array_index(now->placed, PsPlacedSlice, i);
    const PsPartition *partition = now->partitions->pdata[placed->partition];
    if (placed->slice.shard == decision->shard &&
        !delete_matches(decision, partition->name, &placed->slice, error))
      return FALSE;
  }
  return now != NULL;
}

/* Sets @report, and @verdict to a PsAppendVerdict, or what stands in for one. */
static gboolean try_to_append(Decision asked, PsRequestMark mark, PsFreshness freshness,
                              guint8 *verdict, GString *report, GError **error) {
  g_auto(Decision) decision = asked;
  decision.changes = g_string_sized_new(asked.asked.n_left);
  decision.skipped = g_string_new(NULL);
  PsCoordinator *coordinator = asked.coordinator;
  PsJournalHead heads[PS_MAX_SHARDS];
  if (!ps_journals_read_heads(coordinator->journals, asked.edition->table_id,
                              ps_shards_one(asked.shard), freshness, 0, heads, NULL, error))
    return FALSE;
  gint64 last_us = heads[asked.shard].last_us;
  g_autoptr(PsOverlay) overlay =
      ps_overlays_get(coordinator->overlays, asked.edition, asked.shard, last_us, error);
  if (overlay == NULL) return FALSE;
  *verdict = PS_SHARD_IS_FULL;
  if (ps_overlay_weight(overlay) > ps_coordinator_write_allowance(coordinator)) return TRUE;
  if (!(asked.selection != NULL ? decide_selection(&decision, last_us, error)
                                : decide_changes(&decision, overlay, error)))
    return FALSE;
  if (decision.updated_bytes > PS_MOST_UPDATED_BYTES) {
    *verdict = PS_SHARD_IS_OVERWHELMED;
    return TRUE;
  }

  ps_put(g_string_truncate(report, 0), &decision.report, sizeof decision.report);
  ps_put(report, decision.skipped->str, decision.skipped->len);
  PsAppend append = {asked.edition->table_id,
                     last_us,
                     asked.edition->live.folded_us,
                     mark,
                     decision.changes,
                     (decision.n_changes + 1) * PS_CHANGE_WEIGHT + (guint32)decision.updated_bytes,
                     report};
  PsAppendVerdict given;
  if (!ps_journals_append(coordinator->journals, asked.shard, &append, &given, error)) return FALSE;
  *verdict = (guint8)given;
  return TRUE;
}

/* The sole right to one table's journal in one shard. */
typedef struct {
  PsCoordinator *coordinator;
  guint64 table_id;
  guint shard;
} Turn;

static int compare_turns(gconstpointer left, gconstpointer right) {
  const Turn *a = left, *b = right;
  return a->table_id != b->table_id || a->shard != b->shard;
}

static void turn_begin(Turn *turn) {
  PsCoordinator *coordinator = turn->coordinator;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->turns_lock);
  while (g_slist_find_custom(coordinator->turns, turn, compare_turns) != NULL)
    g_cond_wait(&coordinator->turn_ended, &coordinator->turns_lock);
  coordinator->turns = g_slist_prepend(coordinator->turns, turn);
}

static void turn_end(Turn *turn) {
  PsCoordinator *coordinator = turn->coordinator;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->turns_lock);
  coordinator->turns = g_slist_remove(coordinator->turns, turn);
  g_cond_broadcast(&coordinator->turn_ended);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Turn, turn_end)

static gboolean append(Decision asked, PsRequestMark mark, GString *reply, GError **error) {
  g_auto(Turn) turn = {asked.coordinator, asked.edition->table_id, asked.shard};
  turn_begin(&turn);
  g_autoptr(GString) report = g_string_new(NULL);
  guint8 verdict = PS_OVERTAKEN;
  for (guint n_tries = 0; verdict == PS_OVERTAKEN; n_tries++) {
    if (n_tries == MOST_TRIES)
      return ps_fail(error, PS_ERROR_CONFLICT,
                     "writes through another replica of shard %u keep coming first", asked.shard);
    if (!try_to_append(asked, mark, n_tries == 0 ? PS_HOWEVER_OLD : PS_UP_TO_DATE, &verdict, report,
                       error))
      return FALSE;
  }
  ps_put_u32(reply, asked.shard);
  ps_put_u8(reply, verdict);
  ps_put_part(reply, report);
  return TRUE;
}

static gboolean append_changes(Decision asked, const PsServedCall *call, PsRequestMark mark,
                               PsReader *question, GString *reply, GError **error) {
  while (question->n_left > 0) {
    asked.shard = ps_take_u32(question);
    asked.asked = ps_take_part(question);
    if (question->failed || asked.shard >= PS_MAX_SHARDS) return ps_fail_unreadable(error);
    if (ps_shards_have(&call->shards, asked.shard) && !append(asked, mark, reply, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean append_selection(Decision asked, const PsServedCall *call, PsRequestMark mark,
                                 PsReader *question, GString *reply, GError **error) {
  g_auto(PsPart) part = {0};
  /* The table's writes to the shard wait while it looks, so it has only a query's time. */
  PsServedCall timed = *call;
  timed.timeout_ms = asked.coordinator->options.timeout_ms;
  if (!ps_part_begin(&part, asked.coordinator, &timed, question, error)) return FALSE;
  asked.selection = &part;
  PS_FOR_EACH_SHARD (shard, &call->shards) {
    asked.shard = shard;
    if (!append(asked, mark, reply, error)) return FALSE;
  }
  return TRUE;
}

static gboolean serve_write(const PsServedCall *call, PsReader *question, GString *reply,
                            gpointer data, GError **error) {
  PsCoordinator *coordinator = data;
  PsRequestMark mark;
  ps_take(question, &mark, sizeof mark);
  PsWriteKind kind = ps_take_u8(question);
  Decision asked = {coordinator, call->version, .selection = NULL};
  return (kind == PS_WRITE_SELECTION ? append_selection : append_changes)(asked, call, mark,
                                                                          question, reply, error) &&
         coordinator->journals->sync(coordinator->journals, call->shards, error);
}

const PsErrandMethod ps_write_errands[] = {{"write", serve_write, FALSE}, {0}};
