/* A purge, from both ends. The records have been deleted. It finds every record that has matched in
 * any kept state and does not live now, rewrites the segments of all editions without them, and
 * then their journals.
 *
 * The journals are told which records before the editions are published, and scrubbed after. So if
 * it is cut short, either nothing has gone yet, or the steward finishes it. */
#include "compute/scan/ps-locate.h"
#include "server/coordinator/ps-live-private.h"
#include "storage/catalog/ps-erase.h"
#include "storage/segment/ps-key-index.h"
#include "storage/segment/ps-memory-segment.h"

enum { MOST_RECORDS = 10000000, MOST_WAITS = 50, WAIT_US = 100000 };

typedef struct {
  PsChanging changing;
  const PsRequest *which;
  GPtrArray *editions;
  PsVersion *all;
  GHashTable *partitions;
  GArray *records[PS_MAX_SHARDS]; /* PsRecordHash */
  guint64 n_records, n_spared;
} Purge;

static void purge_clear(Purge *purge) {
  ps_changing_clear(&purge->changing);
  g_clear_pointer(&purge->editions, g_ptr_array_unref);
  g_clear_pointer(&purge->all, ps_version_unref);
  g_hash_table_unref(purge->partitions);
  for (guint i = 0; i < PS_MAX_SHARDS; i++) g_clear_pointer(&purge->records[i], g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Purge, purge_clear)

/* Appends, for each partition with matches in @segment, dead or not: the shard, its name, and their
 * hashes. */
static gboolean search_segment(PsRun *run, guint shard, guint64 id, GString *reply,
                               GError **error) {
  g_auto(PsPins) pins = ps_pins_init(run->view.store->cache);
  g_autoptr(GArray) positions = g_array_new(FALSE, FALSE, sizeof(guint32));
  const PsSegment *segment = ps_segment_get(run->view.store->shards[shard], id, &pins);
  for (guint32 i = 0; pins.error == NULL && i < segment->header.n_ranges; i++) {
    const PsSegmentRange *range = &segment->header.ranges[i];
    if (!ps_locate(run, &(PsSlice){id, .shard = shard, range->start, range->n_records}, positions,
                   error))
      return FALSE;
    const PsKeyIndex *keys =
        positions->len > 0 ? ps_key_index_get(segment, run->plan->schema, &pins) : NULL;
    if (keys == NULL) continue;
    ps_put_u32(reply, shard);
    ps_put_text(reply, range->partition);
    ps_put_u32(reply, positions->len * (guint32)sizeof(PsRecordHash));
    for (guint k = 0; k < positions->len; k++) {
      PsRecordHash record = ps_key_index_hash_at(keys, range, g_array_index(positions, guint32, k));
      ps_put(reply, &record, sizeof record);
    }
  }
  return ps_pins_check(&pins, error);
}

static void note_fresh(G_GNUC_UNUSED const char *partition, const PsSlice *slice, gpointer ids) {
  if (ps_id_is_of_memory(slice->segment)) g_hash_table_add(ids, GSIZE_TO_POINTER(slice->segment));
}

/* Lists the segments of @version in @shard or, unless @until_us is 0, those of all the rows that
 * writes have made since. */
static gboolean list_segments(PsCoordinator *coordinator, const PsVersion *version, guint shard,
                              gint64 until_us, GHashTable *ids, GPtrArray *held, GError **error) {
  for (guint i = 0; until_us == 0 && i < version->placed->len; i++) {
    const PsSlice *slice = &g_array_index(version->placed, PsPlacedSlice, i).slice;
    if (slice->shard == shard) g_hash_table_add(ids, GSIZE_TO_POINTER(slice->segment));
  }
  if (until_us == 0) return TRUE;
  g_autoptr(PsOverlay) overlay =
      ps_overlay_new(ps_overlays_source(coordinator->overlays), version, shard, (PsReplayScope){0});
  return ps_overlay_advance(overlay, until_us, FALSE, error) &&
         ps_overlay_view(overlay, until_us, note_fresh, ids, held, error);
}

static gboolean serve_search(const PsServedCall *call, PsReader *question, GString *reply,
                             gpointer data, GError **error) {
  gint64 until_us = (gint64)ps_take_u64(question);
  g_auto(PsPart) part = {0};
  if (!ps_part_begin(&part, data, call, question, error)) return FALSE;
  PS_FOR_EACH_SHARD (shard, &call->shards) {
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    if (!list_segments(data, call->version, shard, until_us, ids, held, error)) return FALSE;
    GHashTableIter next;
    g_hash_table_iter_init(&next, ids);
    for (gpointer id; g_hash_table_iter_next(&next, &id, NULL);)
      if (!search_segment(part.run, shard, GPOINTER_TO_SIZE(id), reply, error)) return FALSE;
  }
  return TRUE;
}

static const PsRecordHash nobody;

/* Sorts them, and drops the repeats and those that have been struck out. */
static void tidy_records(Purge *purge) {
  purge->n_records = 0;
  for (guint shard = 0; shard < purge->changing.coordinator->store->n_shards; shard++) {
    g_array_sort(purge->records[shard], ps_record_hash_compare);
    PsRecordHash *records = (PsRecordHash *)purge->records[shard]->data;
    guint n_kept = 0;
    for (guint i = 0; i < purge->records[shard]->len; i++)
      if (ps_record_hash_compare(n_kept > 0 ? &records[n_kept - 1] : &nobody, &records[i]) != 0)
        records[n_kept++] = records[i];
    purge->n_records += g_array_set_size(purge->records[shard], n_kept)->len;
  }
}

static gboolean search(Purge *purge, const PsVersion *version, gint64 until_us, GError **error) {
  PsCoordinator *coordinator = purge->changing.coordinator;
  g_autoptr(GString) question = g_string_new(NULL), request = ps_question_about(purge->which);
  ps_put_u64(question, (guint64)until_us);
  ps_put(question, request->str, request->len);
  g_autoptr(GString) found = ps_coordinator_gather(coordinator, "search", version, question, error);
  if (found == NULL) return FALSE;
  for (PsReader reader = ps_reader_of_string(found); reader.n_left > 0;) {
    guint shard = ps_take_u32(&reader);
    g_hash_table_add(purge->partitions, g_strdup(ps_take_text(&reader)));
    PsReader hashes = ps_take_part(&reader);
    if (reader.failed || shard >= coordinator->store->n_shards) return ps_fail_unreadable(error);
    g_array_append_vals(purge->records[shard], hashes.next,
                        (guint)(hashes.n_left / sizeof(PsRecordHash)));
  }
  tidy_records(purge);
  return purge->n_records <= MOST_RECORDS ||
         ps_fail(error, PS_ERROR_LIMIT,
                 "a purge takes %d records; narrow the selector, and purge in parts", MOST_RECORDS);
}

/* The selector names today's columns, and the writes have the types that @edition had. More than
 * fit in memory are folded, stretch by stretch, into files that nothing keeps. */
static gboolean search_writes(Purge *purge, const PsVersion *edition, gint64 until_us,
                              GError **error) {
  g_autoptr(PsVersion) renamed = ps_version_copy(edition);
  ps_schema_unref(renamed->schema);
  PsSchema *schema = renamed->schema = ps_schema_copy(purge->all->schema);
  for (guint i = 0; i < edition->schema->columns->len; i++) {
    const PsColumn *then = edition->schema->columns->pdata[i];
    PsColumn *column = (PsColumn *)ps_schema_column(schema, then->id);
    if (column != NULL && ps_type_widens_to(then->type, column->type)) column->type = then->type;
  }
  if (!ps_schema_seal(schema, error)) return FALSE;
  while (renamed != NULL) {
    gint64 end_us = until_us;
    if (!ps_changing_shorten(&purge->changing, renamed->live.folded_us, &end_us, error) ||
        !search(purge, renamed, end_us, error))
      return FALSE;
    if (end_us == until_us) return TRUE;
    g_autoptr(PsVersion) searched = renamed;
    renamed =
        ps_changing_fold_stretch(&purge->changing, searched, end_us, (PsReplayScope){0}, error);
  }
  return FALSE;
}

/* Sets @first_us to the position before which the journals have nothing that can be read. */
static gboolean search_everywhere(Purge *purge, gint64 *first_us, GError **error) {
  const PsCoordinator *coordinator = purge->changing.coordinator;
  PsJournalHead latest;
  if (!search(purge, purge->all, 0, error) ||
      !ps_journals_read_latest(coordinator->journals, coordinator->store->n_shards,
                               purge->changing.current->table_id, &latest, error))
    return FALSE;
  *first_us = purge->changing.current->live.folded_us;
  for (guint i = 1; i < purge->editions->len; i++) {
    const PsVersion *edition = purge->editions->pdata[i];
    if (!ps_version_is_live(edition) || edition->live.folded_us < latest.trimmed_us) break;
    if (edition->live.folded_us < *first_us && !search_writes(purge, edition, *first_us, error))
      return FALSE;
    *first_us = edition->live.folded_us;
  }
  return TRUE;
}

/* The partitions, and then each shard's records. */
static GString *erasure_question(const Purge *purge) {
  GString *question = g_string_new(NULL);
  ps_put_u32(question, g_hash_table_size(purge->partitions));
  GHashTableIter next;
  g_hash_table_iter_init(&next, purge->partitions);
  for (gpointer name; g_hash_table_iter_next(&next, &name, NULL);) ps_put_text(question, name);
  for (guint i = 0; i < purge->changing.coordinator->store->n_shards; i++) {
    const GArray *records = purge->records[i];
    ps_put_u32(question, records->len * (guint32)sizeof(PsRecordHash));
    if (records->len > 0) ps_put(question, records->data, records->len * sizeof(PsRecordHash));
  }
  return question;
}

static void erasure_clear(PsErasure *erasure) {
  g_hash_table_unref(erasure->partitions);
  g_array_unref((GArray *)erasure->records);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsErasure, erasure_clear)

static PsErasure read_erasure(const PsVersion *version, guint shard, PsReader *question) {
  GHashTable *partitions = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint32 n_left = ps_take_u32(question); n_left > 0 && !question->failed; n_left--)
    g_hash_table_add(partitions, (gpointer)ps_take_text(question));
  for (guint i = 0; i < shard; i++) ps_take_part(question);
  PsReader records = ps_take_part(question);
  return (PsErasure){
      version, partitions,
      g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(PsRecordHash)), records.next,
                          (guint)(records.n_left / sizeof(PsRecordHash)))};
}

/* The reply has, for each of the records that lives in the version, its shard and its index. */
static gboolean serve_survivors(const PsServedCall *call, PsReader *question, GString *reply,
                                gpointer data, GError **error) {
  PS_FOR_EACH_SHARD (shard, &call->shards) {
    PsReader rest = *question;
    g_auto(PsErasure) erasure = read_erasure(call->version, shard, &rest);
    g_autoptr(GArray) indexes = g_array_new(FALSE, FALSE, sizeof(guint));
    if (rest.failed) return ps_fail_unreadable(error);
    if (!ps_erasure_find_live(((PsCoordinator *)data)->store, &erasure, shard, indexes, error))
      return FALSE;
    for (guint i = 0; i < indexes->len; i++) {
      ps_put_u32(reply, shard);
      ps_put_u32(reply, g_array_index(indexes, guint, i));
    }
  }
  return TRUE;
}

/* A record that lives keeps its past, or a rollback would have nothing to restore it from. */
static gboolean spare_survivors(Purge *purge, GError **error) {
  PsCoordinator *coordinator = purge->changing.coordinator;
  g_autoptr(GString) question = erasure_question(purge);
  g_autoptr(GString) found =
      ps_coordinator_gather(coordinator, "survivors", purge->changing.current, question, error);
  if (found == NULL) return FALSE;
  for (PsReader reader = ps_reader_of_string(found); reader.n_left > 0; purge->n_spared++) {
    guint shard = ps_take_u32(&reader), index = ps_take_u32(&reader);
    if (reader.failed || shard >= coordinator->store->n_shards ||
        index >= purge->records[shard]->len)
      return ps_fail_unreadable(error);
    g_array_index(purge->records[shard], PsRecordHash, index) = nobody;
  }
  tidy_records(purge);
  return TRUE;
}

static gboolean erase_shard(PsCoordinator *coordinator, const PsVersion *all, guint shard,
                            PsReader *question, PsRewriter *rewriter, GString *moves,
                            GError **error) {
  g_auto(PsErasure) erasure = read_erasure(all, shard, question);
  if (question->failed) return ps_fail_unreadable(error);
  return ps_erase(coordinator->store, &erasure, shard, rewriter, moves, error);
}

static gboolean serve_erase(const PsServedCall *call, PsReader *question, GString *reply,
                            gpointer data, GError **error) {
  return ps_serve_rewrite(data, call, question, erase_shard, reply, error);
}

static gboolean publish_without(Purge *purge, guint64 serial, GError **error) {
  PsChanging *changing = &purge->changing;
  g_autoptr(GString) question = erasure_question(purge);
  g_autoptr(GString) moves =
      ps_changing_rewrite(changing, "erase", purge->all, serial, question, error);
  if (moves == NULL) return FALSE;
  g_autoptr(GPtrArray) editions = ps_versions_new();
  for (guint i = 0; i < purge->editions->len; i++) {
    PsVersion *edition = ps_changing_move(changing, purge->editions->pdata[i], moves, error);
    if (edition == NULL) return FALSE;
    g_ptr_array_add(editions, edition);
    if (!ps_version_is_live(edition)) continue;
    edition->live.purge = serial;
    edition->live.purge_us = changing->current->live.folded_us;
  }
  return ps_changing_reissue(changing, editions, PS_TELL_EVERYONE, error);
}

/* One may have been cut short, and this one would discard its lists. */
static gboolean finish_earlier(const PsChanging *changing, GError **error) {
  const PsVersion *current = changing->current;
  return current->live.purge == 0 ||
         ps_journals_trim(changing->coordinator->journals, changing->coordinator->store->n_shards,
                          current->table_id, 0, current->live.purge, current->live.purge_us, error);
}

static gboolean rewrite(Purge *purge, GError **error) {
  PsChanging *changing = &purge->changing;
  PsCoordinator *coordinator = changing->coordinator;
  guint n_shards = coordinator->store->n_shards;
  for (guint i = 0; i < n_shards; i++)
    purge->records[i] = g_array_new(FALSE, FALSE, sizeof(PsRecordHash));
  gint64 first_us = 0;
  guint64 serial;
  if (!finish_earlier(changing, error) || !ps_changing_fold(changing, error) ||
      (purge->editions = ps_catalog_editions(coordinator->catalog, changing->table, error)) ==
          NULL ||
      (purge->all = ps_editions_unite(purge->editions, error)) == NULL ||
      !search_everywhere(purge, &first_us, error) || !spare_survivors(purge, error) ||
      (serial = ps_coordinator_take_serial(coordinator, error)) == 0)
    return FALSE;
  guint64 table_id = changing->current->table_id;
  for (guint i = 0; i < n_shards; i++)
    if (!ps_journals_condemn(coordinator->journals, i, table_id, serial,
                             (const PsRecordHash *)purge->records[i]->data, purge->records[i]->len,
                             error))
      return FALSE;
  return publish_without(purge, serial, error) &&
         ps_journals_trim(coordinator->journals, n_shards, table_id, first_us, serial,
                          changing->current->live.purge_us, error);
}

/* Queries that began before it may still be reading the old files. */
static gboolean await_collection(PsCoordinator *coordinator, GError **error) {
  for (guint i = 0; i < MOST_WAITS && coordinator->cluster == NULL; i++) {
    ps_overlays_drop_older(coordinator->overlays);
    if (!ps_coordinator_try_to_collect(coordinator, error)) return FALSE;
    if (!coordinator->has_garbage) break;
    g_usleep(WAIT_US);
  }
  return TRUE;
}

static gboolean rewrite_locked(PsCoordinator *coordinator, const char *table,
                               const PsRequest *which, PsWriteReport *report, GError **error) {
  g_auto(Purge) purge = {
      .which = which, .partitions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
  if (!ps_changing_begin(&purge.changing, coordinator, table, FALSE, error)) return FALSE;
  if (!ps_version_is_live(purge.changing.current))
    return ps_fail(error, PS_ERROR_CONFLICT, "the table was dropped meanwhile; try again");
  gboolean is_done = rewrite(&purge, error);
  report->n_purged = purge.n_records;
  report->n_spared = purge.n_spared;
  return is_done;
}

gboolean ps_coordinator_purge(PsCoordinator *coordinator, const char *table, const PsRequest *which,
                              PsWriteReport *report, GError **error) {
  if (rewrite_locked(coordinator, table, which, report, error) &&
      coordinator->journals->erase_traces(coordinator->journals, error) &&
      await_collection(coordinator, error))
    return TRUE;
  if (error != NULL && g_error_matches(*error, PS_ERROR, PS_ERROR_IO))
    g_prefix_error(error, "the records may still be on disk, so purge them again: ");
  return FALSE;
}

const PsErrandMethod ps_purge_errands[] = {{"search", serve_search, FALSE},
                                           {"survivors", serve_survivors, FALSE},
                                           {"erase", serve_erase, FALSE},
                                           {0}};
