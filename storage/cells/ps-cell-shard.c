#include "storage/cells/ps-cell-shard.h"

#include <xxhash.h>

#include "storage/cells/ps-cell-bytes.h"
#include "storage/cells/ps-cell-walk.h"
#include "storage/cells/ps-own-keys.h"
#include "storage/journal/ps-journal.h"

/* No table has the id 0. */
static const guint8 clock_key[] = {0, 0, 0, 0}, past_clock_key[] = {0, 0, 0, 0, 0};

typedef struct {
  guint64 ms;
  guint64 reading; /* only a replica stores this, as it must go on exactly as the others do */
} StoredClock;

static gboolean read_clock(PsCellShard *shard, GError **error) {
  PsLiveIterator iterator;
  ps_live_iterator_open(&iterator, shard->live, PS_BLOB_OF(clock_key), PS_BLOB_OF(past_clock_key),
                        PS_LIVE_RANGE);
  ps_live_iterator_seek(&iterator, PS_BLOB_OF(clock_key));
  if (iterator.key.bytes != NULL) {
    PsBlob value = ps_live_iterator_value(&iterator);
    StoredClock stored = {0};
    memcpy(&stored, value.bytes, MIN(value.length, sizeof stored));
    shard->clock =
        stored.reading != 0 ? stored.reading : ((stored.ms + 1) << PS_CLOCK_TICK_BITS) - 1;
  }
  return ps_live_iterator_close(&iterator, error);
}

/* Keys that are no row's are looked up one by one, and a miss must not cost the reading of a block.
 */
static gsize group_length(PsBlob key) {
  gboolean is_alone =
      ps_blob_has_prefix(key, ps_blob_of_text(PS_JOURNAL_PREFIX)) || ps_is_own_key(key);
  return is_alone ? key.length : ps_entry_key_row_length(key);
}

PsCellShard *ps_cell_shard_open(const char *path, PsLiveOptions options, GError **error) {
  options.group_length = group_length;
  options.grouping_name = "promsel.row";
  PsLive *live = ps_live_open(path, &options, error);
  if (live == NULL) return NULL;
  PsCellShard *shard = g_new0(PsCellShard, 1);
  shard->live = live;
  shard->dropped = g_async_queue_new();
  if (!read_clock(shard, error)) g_clear_pointer(&shard, ps_cell_shard_close);
  return shard;
}

void ps_cell_shard_close(PsCellShard *shard) {
  ps_live_close(shard->live);
  g_clear_pointer(&shard->last_table, ps_cell_table_unref);
  g_async_queue_unref(shard->dropped);
  g_free(shard);
}

/* Mutations on their way into a batch. */
typedef struct {
  PsCellShard *shard;
  const PsCellTable *table;
  PsLiveBatch *batch;
  guint64 n_bytes;
  GPtrArray *to_review; /* GBytes: keys of families */
  GPtrArray *edits;
  GString *pack;

  /* The present one. */
  PsMutation *mutation;
  guint64 clock;
  gint64 now_ms;            /* by that */
  gint64 checked_timestamp; /* a put must not fall behind the cell that allowed it */
  GString *key;             /* begins with the row's */
  gsize row_length;
} Change;

static void change_clear(Change *change) {
  g_ptr_array_unref(change->to_review);
  g_ptr_array_unref(change->edits);
  g_string_free(change->pack, TRUE);
  g_string_free(change->key, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Change, change_clear)

/* A stored version, as a get would give it. */
typedef struct {
  GString *value; /* NULL if there is none */
  gint64 timestamp, ttl_ms;
  gboolean is_clocked;
} Version;

static void version_clear(Version *version) {
  if (version->value != NULL) g_string_free(version->value, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Version, version_clear)

/* Finds the version of a column that has @n_newer before it. */
static gboolean read_version(const Change *change, PsBlob family_name, PsBlob qualifier,
                             gint32 n_newer, Version *version, GError **error) {
  const PsCellFamily *family = ps_cell_table_family(change->table, family_name, NULL);
  PsFamilyChoice choice = {family, &qualifier, 1, PS_ALL_TIME};
  PsBlob row = change->mutation->row;
  PsCellRange range = {row, row, .includes_last = TRUE, .families = &choice, .n_families = 1};
  PsCellWalk walk;
  ps_cell_walk_open(&walk, change->shard->live, change->table, &range, change->now_ms);
  const PsFoundCell *found = NULL;
  if (n_newer < family->max_versions && ps_cell_walk_next_row(&walk))
    for (gint32 i = 0; i <= n_newer && (found = ps_cell_walk_next_cell(&walk)) != NULL;) i++;
  if (found != NULL && (!found->is_expired || n_newer < family->min_versions)) {
    *version = (Version){g_string_new(NULL), found->cell.timestamp, walk.family.entry.ttl_ms,
                         walk.family.entry.is_clocked};
    ps_blob_append(version->value, found->cell.value);
  }
  return ps_cell_walk_close(&walk, error);
}

static gboolean run_check(Change *change, const PsCellCheck *check, GError **error) {
  g_auto(Version) stored = {0};
  if (!read_version(change, check->family, check->qualifier, 0, &stored, error)) return FALSE;
  change->checked_timestamp = stored.timestamp;
  if (check->value.length == 0) {
    gboolean has_bytes = stored.value != NULL && stored.value->len > 0;
    change->mutation->is_applied = has_bytes == (check->compare == PS_COMPARE_NOT_EQUAL);
  } else {
    change->mutation->is_applied =
        stored.value != NULL &&
        ps_compare_holds(check->compare,
                         ps_blob_compare(check->value, ps_blob_of_string(stored.value)));
  }
  return TRUE;
}

static void enter_family(Change *change, const PsCellFamily *family) {
  ps_entry_key_add_family(g_string_truncate(change->key, change->row_length), family);
}

/* These three write to the family that was entered last. */
static void write_entry(Change *change, PsEntry entry) {
  entry.written = change->clock;
  change->n_bytes += ps_entry_write(change->batch, change->key, &entry);
}

static void write_marker(Change *change, PsEntryKind kind, PsBlob qualifier, gint64 timestamp) {
  write_entry(change, (PsEntry){kind, timestamp != PS_LATEST ? timestamp : change->now_ms,
                                .qualifier = qualifier});
}

static void write_put(Change *change, PsEntryKind kind, const PsEdit *edit, PsBlob value) {
  gboolean is_dated = edit->cell.timestamp != PS_LATEST;
  gint64 timestamp =
      is_dated ? edit->cell.timestamp : MAX(change->now_ms, change->checked_timestamp);
  write_entry(change, (PsEntry){kind, timestamp, .is_clocked = !is_dated, edit->ttl_ms,
                                edit->cell.qualifier, value});
}

static gboolean add_amount(GString *counter, gboolean exists, gint64 amount, GError **error) {
  guint64 big_endian = 0;
  if (exists && counter->len != sizeof big_endian)
    return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                        "Field is not a long, it's %zu bytes wide; a counter is 8 bytes, "
                        "big-endian, so put it in that form or delete it first",
                        counter->len);
  if (exists) memcpy(&big_endian, counter->str, sizeof big_endian);
  big_endian = GUINT64_TO_BE(GUINT64_FROM_BE(big_endian) + (guint64)amount);
  ps_blob_assign(counter, (PsBlob){(const guint8 *)&big_endian, sizeof big_endian});
  return TRUE;
}

/* HBase stamps each result a millisecond after the last, so a busy counter runs ahead of the clock
 * and hides later puts. Here results replace each other until the clock has moved past them. Only a
 * cell that is too far ahead to be explained by a client's clock is dated on purpose. */
static gint64 stamp_after(const Version *last, gint64 now_ms) {
  enum { MAX_SKEW_MS = 60 * 1000 };
  gint64 lead_ms = last->timestamp - now_ms;
  if (lead_ms > (last->is_clocked ? MAX_SKEW_MS : 0))
    return MIN(last->timestamp + 1, PS_LATEST - 1);
  return MAX(last->timestamp, now_ms);
}

static gboolean accumulate(Change *change, const PsEdit *edit, GError **error) {
  g_auto(Version) stored = {0};
  PsCell cell = edit->cell;
  if (!read_version(change, cell.family, cell.qualifier, 0, &stored, error)) return FALSE;
  gboolean exists = stored.value != NULL;
  if (!exists) stored.value = g_string_new(NULL);
  if (edit->kind == PS_EDIT_APPEND)
    ps_blob_append(stored.value, cell.value);
  else if (!add_amount(stored.value, exists, edit->amount, error))
    return FALSE;

  cell.value = ps_blob_of_string(stored.value);
  cell.timestamp = stamp_after(&stored, change->now_ms);
  if (!ps_cell_check_size(change->mutation->row, &cell, PS_CELL_ERROR_DO_NOT_RETRY, error) ||
      !ps_mutations_check_size(change->n_bytes + cell.value.length, error))
    return FALSE;
  gint64 ttl_ms = edit->ttl_ms != 0 ? edit->ttl_ms : stored.ttl_ms;
  write_entry(change, (PsEntry){PS_ENTRY_PUT, cell.timestamp, .is_clocked = TRUE, ttl_ms,
                                cell.qualifier, cell.value});
  if (change->mutation->result != NULL) ps_row_add(change->mutation->result, &cell);
  return TRUE;
}

/* Each further such edit of one column takes the next older version. */
static gboolean delete_newest(Change *change, const PsEdit *edit, gint32 n_taken, GError **error) {
  g_auto(Version) stored = {0};
  if (!read_version(change, edit->cell.family, edit->cell.qualifier, n_taken, &stored, error))
    return FALSE;
  write_marker(change, PS_ENTRY_DELETE_VERSION, edit->cell.qualifier,
               stored.value != NULL ? stored.timestamp : PS_LATEST);
  return TRUE;
}

/* @n_taken counts the newest versions of the column that earlier edits have deleted. */
static gboolean apply_edit(Change *change, const PsEdit *edit, gint32 *n_taken, GError **error) {
  static const PsEntryKind markers[] = {
      [PS_EDIT_DELETE_VERSION] = PS_ENTRY_DELETE_VERSION,
      [PS_EDIT_DELETE_COLUMN] = PS_ENTRY_DELETE_COLUMN,
      [PS_EDIT_DELETE_FAMILY] = PS_ENTRY_DELETE_FAMILY,
      [PS_EDIT_DELETE_FAMILY_VERSION] = PS_ENTRY_DELETE_FAMILY_VERSION,
  };
  const PsCell *cell = &edit->cell;
  if (edit->kind == PS_EDIT_INCREMENT || edit->kind == PS_EDIT_APPEND)
    return accumulate(change, edit, error);
  if (edit->kind == PS_EDIT_DELETE_VERSION && cell->timestamp == PS_LATEST)
    return delete_newest(change, edit, (*n_taken)++, error);
  if (edit->kind == PS_EDIT_PUT)
    write_put(change, PS_ENTRY_PUT, edit, cell->value);
  else
    write_marker(change, markers[edit->kind], cell->qualifier, cell->timestamp);
  return TRUE;
}

static gboolean apply_to_family(Change *change, const PsEdit *const *edits, guint n_edits,
                                GError **error) {
  enter_family(change, ps_cell_table_family(change->table, edits[0]->cell.family, NULL));
  if (ps_packing_fill(edits, n_edits, change->pack)) {
    write_put(change, PS_ENTRY_PACK, edits[0], ps_blob_of_string(change->pack));
    PsCellShard *shard = change->shard;
    if (shard->log != NULL
            ? ps_packing_draw(change->clock)
            : ps_packing_count(&shard->tally, ps_blob_of_string(change->key), change->clock))
      g_ptr_array_add(change->to_review, g_bytes_new(change->key->str, change->key->len));
    return TRUE;
  }
  gint32 n_taken = 0;
  for (guint i = 0; i < n_edits; i++) {
    if (i > 0 && !ps_blob_equal(edits[i - 1]->cell.qualifier, edits[i]->cell.qualifier))
      n_taken = 0;
    if (!apply_edit(change, edits[i], &n_taken, error)) return FALSE;
  }
  return TRUE;
}

static void delete_row(Change *change, gint64 timestamp) {
  for (guint i = 0; i < change->table->families->len; i++) {
    enter_family(change, change->table->families->pdata[i]);
    write_marker(change, PS_ENTRY_DELETE_FAMILY, (PsBlob){0}, timestamp);
  }
}

static gboolean apply_edits(Change *change, GError **error) {
  const PsMutation *mutation = change->mutation;
  g_ptr_array_set_size(change->edits, (gint)mutation->n_edits);
  const PsEdit **edits = (const PsEdit **)change->edits->pdata;
  guint n_edits = 0;
  for (guint i = 0; i < mutation->n_edits; i++) {
    if (mutation->edits[i].kind == PS_EDIT_DELETE_ROW)
      delete_row(change, mutation->edits[i].cell.timestamp);
    else
      edits[n_edits++] = &mutation->edits[i];
  }
  ps_packing_sort(edits, n_edits);
  for (guint first = 0, end = 0; first < n_edits; first = end) {
    while (end < n_edits && ps_blob_equal(edits[first]->cell.family, edits[end]->cell.family))
      end++;
    if (!apply_to_family(change, edits + first, end - first, error)) return FALSE;
  }
  return TRUE;
}

static gboolean carry_out(Change *change, GError **error) {
  PsMutation *mutation = change->mutation;
  change->checked_timestamp = 0;
  ps_entry_key_add_ended(g_string_truncate(change->key, PS_ENTRY_TABLE_BYTES), mutation->row);
  change->row_length = change->key->len;
  mutation->is_applied = TRUE;
  if (mutation->result != NULL) ps_row_start(mutation->result, mutation->row);
  return (mutation->check == NULL || run_check(change, mutation->check, error)) &&
         (!mutation->is_applied || apply_edits(change, error));
}

/* Receipts are filed by day, so that those of a day can go at once. */
static guint64 day_of(guint64 clock) {
  return (guint64)ps_clock_ms(clock) / (G_TIME_SPAN_DAY / 1000) + 1;
}

static gboolean carry_out_once(Change *change, GError **error) {
  g_autoptr(GString) bytes = g_string_new(NULL);
  ps_put_u32(bytes, change->table->id);
  ps_put_mutation(bytes, change->mutation);
  XXH128_hash_t hash =
      XXH3_128bits_withSeed(bytes->str, bytes->len, (guint64)change->table->created_ms);
  const guint64 id[] = {hash.low64, hash.high64};
  for (guint age = 0; age < 2; age++) {
    PsOwnKey key = ps_own_key_for(PS_OWN_CLIENT_RECEIPT, day_of(change->clock) - age, id, 0);
    g_autoptr(GBytes) receipt = NULL;
    if (!ps_live_get(change->shard->live, PS_BLOB_OF(key), &receipt, error)) return FALSE;
    if (receipt == NULL) continue;
    PsReader outcome = ps_reader_of_bytes(receipt);
    ps_take_outcome(&outcome, change->mutation);
    return ps_reader_is_done(&outcome) || ps_entry_fail_damaged(change->table, error);
  }
  if (!carry_out(change, error)) return FALSE;
  PsOwnKey key = ps_own_key_for(PS_OWN_CLIENT_RECEIPT, day_of(change->clock), id, 0);
  ps_put_outcome(g_string_truncate(bytes, 0), change->mutation);
  ps_live_batch_put(change->batch, PS_BLOB_OF(key), ps_blob_of_string(bytes), (PsBlob){0});
  change->n_bytes += sizeof key + bytes->len;
  return TRUE;
}

static void record_time(const Change *change) {
  const PsCellShard *shard = change->shard;
  StoredClock stored = {(guint64)change->now_ms, change->clock};
  if (shard->log != NULL || change->now_ms != ps_clock_ms(shard->clock))
    ps_live_batch_put(
        change->batch, PS_BLOB_OF(clock_key),
        (PsBlob){(const guint8 *)&stored, shard->log != NULL ? sizeof stored : sizeof stored.ms},
        (PsBlob){0});
  if (shard->clock != 0 && day_of(change->clock) != day_of(shard->clock))
    ps_own_keys_delete_before(change->batch, PS_OWN_CLIENT_RECEIPT, day_of(change->clock) - 1);
}

static Change change_of(PsCellShard *shard, const PsCellTable *table, PsLiveBatch *batch) {
  Change change = {
      .shard = shard,
      .table = table,
      .batch = batch,
      .to_review = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
      .edits = g_ptr_array_new(),
      .pack = g_string_new(NULL),
      .key = g_string_new(NULL),
  };
  ps_entry_key_add_table(change.key, table->id);
  return change;
}

static gboolean apply_mutations(Change *change, PsMutation *const *mutations, guint n_mutations,
                                gint64 now_ms, GError **error) {
  change->clock = change->shard->clock;
  for (guint i = 0; i < n_mutations; i++) {
    change->mutation = mutations[i];
    change->clock = MAX(change->clock + 1, (guint64)now_ms << PS_CLOCK_TICK_BITS);
    change->now_ms = ps_clock_ms(change->clock);
    if (!(mutations[i]->request_id.length > 0 ? carry_out_once : carry_out)(change, error))
      return FALSE;
  }
  if (change->n_bytes > 0) record_time(change);
  return TRUE;
}

gboolean ps_cell_shard_apply(PsCellShard *shard, const PsCellTable *table,
                             PsMutation *const *mutations, guint n_mutations, gint64 now_ms,
                             guint64 *n_bytes, GError **error) {
  g_autoptr(PsLiveBatch) batch = ps_live_batch_new();
  g_auto(Change) change = change_of(shard, table, batch);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&shard->lock);
  if (!apply_mutations(&change, mutations, n_mutations, now_ms, error)) return FALSE;
  if (change.n_bytes == 0) return TRUE;
  if (!ps_live_write(shard->live, batch, error)) return FALSE;
  shard->clock = change.clock;
  *n_bytes += change.n_bytes;
  for (guint i = 0; i < change.to_review->len; i++) {
    ps_live_batch_empty(batch);
    ps_packing_review(shard->live, ps_blob_of_bytes(change.to_review->pdata[i]), batch);
    ps_live_write(shard->live, batch, NULL);
  }
  return TRUE;
}

gboolean ps_cell_shard_stage(PsCellShard *shard, const PsCellTable *table,
                             PsMutation *const *mutations, guint n_mutations, gint64 now_ms,
                             PsLiveBatch *batch, guint64 *n_bytes, GError **error) {
  g_auto(Change) change = change_of(shard, table, batch);
  if (!apply_mutations(&change, mutations, n_mutations, now_ms, error)) return FALSE;
  if (change.n_bytes > 0) shard->clock = change.clock;
  *n_bytes += change.n_bytes;
  /* Of the packs before these, as a crash must not come between a write and its review. */
  for (guint i = 0; i < change.to_review->len; i++)
    ps_packing_review(shard->live, ps_blob_of_bytes(change.to_review->pdata[i]), batch);
  return TRUE;
}
