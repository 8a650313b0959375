#include "storage/cells/ps-cell-shard.h"

#include "storage/cells/ps-cell-walk.h"

/* No table has the id 0. */
static const guint8 clock_key[] = {0, 0, 0, 0}, past_clock_key[] = {0, 0, 0, 1};
#define KEY(array) ((PsBlob){array, sizeof(array)})

static gboolean read_clock(PsCellShard *shard, GError **error) {
  PsLiveIterator iterator;
  ps_live_iterator_open(&iterator, shard->live, KEY(clock_key), KEY(past_clock_key), PS_LIVE_RANGE);
  ps_live_iterator_seek(&iterator, KEY(clock_key));
  if (iterator.key.bytes != NULL) {
    PsBlob value = ps_live_iterator_value(&iterator);
    memcpy(&shard->clock.timestamp, value.bytes, MIN(value.length, sizeof(gint64)));
    shard->clock.tick = PS_MAX_TICK; /* only the millisecond is stored */
  }
  return ps_live_iterator_close(&iterator, error);
}

PsCellShard *ps_cell_shard_open(const char *path, PsLiveOptions options, GError **error) {
  options.group_length = ps_entry_key_row_length;
  options.grouping_name = "promsel.row";
  PsLive *live = ps_live_open(path, &options, error);
  if (live == NULL) return NULL;
  PsCellShard *shard = g_new0(PsCellShard, 1);
  shard->live = live;
  if (!read_clock(shard, error)) g_clear_pointer(&shard, ps_cell_shard_close);
  return shard;
}

void ps_cell_shard_close(PsCellShard *shard) {
  ps_live_close(shard->live);
  g_free(shard);
}

static PsStamp next_stamp(PsStamp last, gint64 now_ms) {
  if (now_ms > last.timestamp) return (PsStamp){now_ms, 1};
  if (last.tick + 1 >= PS_MAX_TICK) return (PsStamp){last.timestamp + 1, 1};
  return (PsStamp){last.timestamp, last.tick + 1};
}

/* One mutation on its way into a batch. */
typedef struct {
  PsLive *live;
  const PsCellTable *table;
  PsMutation *mutation;
  PsStamp now;
  gint64 checked_timestamp; /* a put must not fall behind the cell that allowed it */
  PsLiveBatch *batch;
  GString *key; /* begins with the row's */
  gsize row_length;
  guint64 n_bytes;
} Change;

/* A stored version, as a get would give it. */
typedef struct {
  GString *value; /* NULL if there is none */
  gint64 timestamp, ttl_ms;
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
  ps_cell_walk_open(&walk, change->live, change->table, &range, change->now.timestamp);
  const PsFoundCell *found = NULL;
  if (n_newer < family->max_versions && ps_cell_walk_next_row(&walk))
    for (gint32 i = 0; i <= n_newer && (found = ps_cell_walk_next_cell(&walk)) != NULL;) i++;
  if (found != NULL && (!found->is_expired || n_newer < family->min_versions)) {
    *version = (Version){g_string_new(NULL), found->cell.timestamp, walk.entry.span_ms};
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

/* A NULL @qualifier is for a marker of the whole family. */
static void write_entry(Change *change, const PsCellFamily *family, const PsBlob *qualifier,
                        const PsEntry *entry) {
  GString *key = g_string_truncate(change->key, change->row_length);
  ps_entry_key_add_family(key, family);
  if (qualifier != NULL)
    ps_entry_key_add_column(key, *qualifier);
  else
    g_string_append_c(key, PS_ENTRY_MARKERS);
  ps_entry_write(change->batch, key, entry);
  change->n_bytes += key->len + PS_ENTRY_VERSION_BYTES + PS_VALUE_HEAD_BYTES + entry->value.length;
}

static void write_marker(Change *change, const PsCellFamily *family, const PsBlob *qualifier,
                         PsEntryKind kind, gint64 timestamp) {
  gboolean is_now = timestamp == PS_LATEST || timestamp == change->now.timestamp;
  PsEntry marker = {kind, is_now ? change->now : (PsStamp){timestamp, PS_MAX_TICK},
                    .span_ms = change->now.timestamp};
  write_entry(change, family, qualifier, &marker);
}

/* The server's time, or @timestamp if that is later. */
static PsStamp stamp_no_earlier(const Change *change, gint64 timestamp) {
  return timestamp > change->now.timestamp ? (PsStamp){timestamp, 0} : change->now;
}

static void put(Change *change, const PsCellFamily *family, const PsEdit *edit) {
  PsStamp stamp = edit->cell.timestamp != PS_LATEST
                      ? (PsStamp){edit->cell.timestamp, 0}
                      : stamp_no_earlier(change, change->checked_timestamp);
  write_entry(change, family, &edit->cell.qualifier,
              &(PsEntry){PS_ENTRY_PUT, stamp, edit->ttl_ms, edit->cell.value});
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
 * and hides later puts. Here the results of one millisecond replace each other. */
static gboolean accumulate(Change *change, const PsCellFamily *family, const PsEdit *edit,
                           GError **error) {
  g_auto(Version) stored = {0};
  PsCell cell = edit->cell;
  if (!read_version(change, cell.family, cell.qualifier, 0, &stored, error)) return FALSE;
  gboolean exists = stored.value != NULL;
  if (!exists) stored.value = g_string_new(NULL);
  if (edit->kind == PS_EDIT_APPEND)
    ps_blob_append(stored.value, cell.value);
  else if (!add_amount(stored.value, exists, edit->amount, error))
    return FALSE;

  PsStamp stamp = stamp_no_earlier(change, stored.timestamp);
  if (stamp.timestamp > change->now.timestamp && stamp.timestamp < PS_LATEST - 1) stamp.timestamp++;
  cell.value = ps_blob_of_string(stored.value);
  cell.timestamp = stamp.timestamp;
  if (!ps_cell_check_size(change->mutation->row, &cell, PS_CELL_ERROR_DO_NOT_RETRY, error))
    return FALSE;
  gint64 ttl_ms = edit->ttl_ms != 0 ? edit->ttl_ms : stored.ttl_ms;
  write_entry(change, family, &cell.qualifier, &(PsEntry){PS_ENTRY_PUT, stamp, ttl_ms, cell.value});
  if (change->mutation->result != NULL) ps_row_add(change->mutation->result, &cell);
  return TRUE;
}

/* Each further such edit of one column takes the next older version. */
static gboolean delete_newest(Change *change, const PsCellFamily *family, const PsEdit *edit,
                              GHashTable **n_taken, GError **error) {
  if (*n_taken == NULL)
    *n_taken =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
  GString *name = g_string_new(NULL);
  ps_entry_key_add_family(name, family);
  ps_blob_append(name, edit->cell.qualifier);
  GBytes *column = g_string_free_to_bytes(name);
  gint32 n_newer = GPOINTER_TO_INT(g_hash_table_lookup(*n_taken, column));
  g_hash_table_insert(*n_taken, column, GINT_TO_POINTER(n_newer + 1));

  g_auto(Version) stored = {0};
  if (!read_version(change, edit->cell.family, edit->cell.qualifier, n_newer, &stored, error))
    return FALSE;
  write_marker(change, family, &edit->cell.qualifier, PS_ENTRY_DELETE_VERSION,
               stored.value != NULL ? stored.timestamp : PS_LATEST);
  return TRUE;
}

static gboolean apply_edit(Change *change, const PsEdit *edit, GHashTable **n_taken,
                           GError **error) {
  const GPtrArray *families = change->table->families;
  const PsCellFamily *family = ps_cell_table_family(change->table, edit->cell.family, NULL);
  gint64 timestamp = edit->cell.timestamp;
  switch (edit->kind) {
    case PS_EDIT_PUT:
      put(change, family, edit);
      break;
    case PS_EDIT_INCREMENT:
    case PS_EDIT_APPEND:
      return accumulate(change, family, edit, error);
    case PS_EDIT_DELETE_VERSION:
      if (timestamp == PS_LATEST) return delete_newest(change, family, edit, n_taken, error);
      write_marker(change, family, &edit->cell.qualifier, PS_ENTRY_DELETE_VERSION, timestamp);
      break;
    case PS_EDIT_DELETE_COLUMN:
      write_marker(change, family, &edit->cell.qualifier, PS_ENTRY_DELETE_UP_TO, timestamp);
      break;
    case PS_EDIT_DELETE_FAMILY:
      write_marker(change, family, NULL, PS_ENTRY_DELETE_UP_TO, timestamp);
      break;
    case PS_EDIT_DELETE_ROW:
      for (guint i = 0; i < families->len; i++)
        write_marker(change, families->pdata[i], NULL, PS_ENTRY_DELETE_UP_TO, timestamp);
      break;
    case PS_EDIT_DELETE_FAMILY_VERSION:
      write_marker(change, family, NULL, PS_ENTRY_DELETE_VERSION, timestamp);
      break;
  }
  return TRUE;
}

static int compare_columns(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data) {
  const PsCell *first = a, *second = b;
  int order = ps_blob_compare(first->family, second->family);
  return order != 0 ? order : ps_blob_compare(first->qualifier, second->qualifier);
}

static gboolean apply_mutation(Change *change, PsMutation *mutation, GError **error) {
  change->mutation = mutation;
  change->checked_timestamp = 0;
  mutation->is_applied = TRUE;
  PsRow *result = mutation->result;
  if (result != NULL) ps_row_start(result, mutation->row);
  if (mutation->check != NULL && !run_check(change, mutation->check, error)) return FALSE;
  if (!mutation->is_applied) return TRUE;

  ps_entry_key_add_ended(g_string_truncate(change->key, PS_ENTRY_TABLE_BYTES), mutation->row);
  change->row_length = change->key->len;
  g_autoptr(GHashTable) n_taken = NULL;
  for (guint i = 0; i < mutation->n_edits; i++)
    if (!apply_edit(change, &mutation->edits[i], &n_taken, error)) return FALSE;
  if (result != NULL && result->n_cells > 1)
    g_qsort_with_data(result->cells, (gint)result->n_cells, sizeof(PsCell), compare_columns, NULL);
  return TRUE;
}

gboolean ps_cell_shard_apply(PsCellShard *shard, const PsCellTable *table,
                             PsMutation *const *mutations, guint n_mutations, gint64 now_ms,
                             guint64 *n_bytes, GError **error) {
  g_autoptr(PsLiveBatch) batch = ps_live_batch_new();
  g_autoptr(GString) key = g_string_new(NULL);
  ps_entry_key_add_table(key, table->id);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&shard->lock);
  Change change = {shard->live, table, .now = shard->clock, .batch = batch, .key = key};
  for (guint i = 0; i < n_mutations; i++) {
    change.now = next_stamp(change.now, now_ms);
    if (!apply_mutation(&change, mutations[i], error)) return FALSE;
  }
  if (change.n_bytes == 0) return TRUE;
  if (change.now.timestamp != shard->clock.timestamp)
    ps_live_batch_put(batch, KEY(clock_key),
                      (PsBlob){(const guint8 *)&change.now.timestamp, sizeof(gint64)}, (PsBlob){0});
  if (!ps_live_write(shard->live, batch, error)) return FALSE;
  shard->clock = change.now;
  *n_bytes += change.n_bytes;
  return TRUE;
}
