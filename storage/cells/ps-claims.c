/* Whose rows a shard has under each table id. A cluster's catalog can be restored without its
 * shards, and then names tables whose rows are gone, and gives out ids that are in use. So in a
 * cluster each shard records a *claim* to the id, and tells namesakes apart by their age. */
#include "storage/cells/ps-cells-private.h"

typedef struct {
  gint64 created_ms; /* 0 if there is no claim */
  gint64 is_dropped;
  /* In a replica: the table's digest at its last write, and how many records of the log had been
   * applied when a write first had that. */
  guint64 digest, altered_at;
} Claim;

/* Under the id 0, which no table has. */
typedef struct {
  guint32 words[2];
} Key;

static Key key_of(guint32 id) {
  return (Key){{0, GUINT32_TO_BE(id)}};
}

static gboolean read_claim(PsCellShard *shard, guint32 id, Claim *claim, GError **error) {
  Key key = key_of(id), end = key_of(id + 1);
  PsLiveIterator iterator;
  ps_live_iterator_open(&iterator, shard->live, PS_BLOB_OF(key), PS_BLOB_OF(end), PS_LIVE_RANGE);
  ps_live_iterator_seek(&iterator, PS_BLOB_OF(key));
  *claim = (Claim){0};
  if (iterator.key.bytes != NULL) {
    PsBlob value = ps_live_iterator_value(&iterator);
    memcpy(claim, value.bytes, MIN(value.length, sizeof *claim));
  }
  return ps_live_iterator_close(&iterator, error);
}

static void put_claim(PsLiveBatch *batch, guint32 id, Claim claim) {
  Key key = key_of(id);
  ps_live_batch_put(batch, PS_BLOB_OF(key), PS_BLOB_OF(claim), (PsBlob){0});
}

static void delete_rows(PsLiveBatch *batch, guint32 id) {
  guint32 first = GUINT32_TO_BE(id), end = GUINT32_TO_BE(id + 1);
  ps_live_batch_delete_range(batch, PS_BLOB_OF(first), PS_BLOB_OF(end));
}

static gboolean fail_dropped(const PsCellTable *table, GError **error) {
  return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                      "%s was truncated or dropped, and its rows are gone; look for it "
                      "again, and if a restore of etcd has brought it back, truncate or delete it",
                      table->name);
}

gboolean ps_cell_shard_stake(PsCellShard *shard, const PsCellTable *table, GError **error) {
  Claim claim;
  if (!read_claim(shard, table->id, &claim, error)) return FALSE;
  gboolean is_own = claim.created_ms == table->created_ms;
  if (is_own && claim.is_dropped) return fail_dropped(table, error);
  if (is_own && claim.digest == table->digest) return TRUE;
  g_autoptr(PsLiveBatch) batch = ps_live_batch_new();
  if (!is_own && claim.created_ms != 0) delete_rows(batch, table->id);
  put_claim(batch, table->id,
            (Claim){table->created_ms, FALSE, table->digest, shard->position.n_applied});
  return ps_live_write(shard->live, batch, error);
}

gboolean ps_cells_claim(PsCells *cells, guint shard, const PsCellTable *table, GError **error) {
  PsCellShard *held = cells->shards[shard];
  Claim claim;
  if (!read_claim(held, table->id, &claim, error)) return FALSE;
  if (claim.created_ms == table->created_ms) return !claim.is_dropped || fail_dropped(table, error);
  if (held->log != NULL) /* where a write stakes it */
    return claim.created_ms == 0 || ps_cell_log_stake(held, table, error);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&held->lock);
  return ps_cell_shard_stake(held, table, error);
}

gboolean ps_cell_shard_check_unaltered(PsCellShard *shard, const PsCellTable *table,
                                       guint64 n_applied, gboolean *is_unaltered, GError **error) {
  Claim claim;
  if (!read_claim(shard, table->id, &claim, error)) return FALSE;
  *is_unaltered = claim.created_ms == table->created_ms && claim.altered_at < n_applied;
  return TRUE;
}

gboolean ps_cell_shard_stage_drop(PsCellShard *shard, guint32 id, PsLiveBatch *batch,
                                  GError **error) {
  Claim claim;
  if (!read_claim(shard, id, &claim, error)) return FALSE;
  delete_rows(batch, id);
  if (claim.created_ms != 0) put_claim(batch, id, (Claim){claim.created_ms, .is_dropped = TRUE});
  return TRUE;
}

gboolean ps_cell_shard_drop_table(PsCellShard *shard, guint32 id, GError **error) {
  if (shard->log != NULL) return ps_cell_log_drop(shard, id, error);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&shard->lock);
  g_autoptr(PsLiveBatch) batch = ps_live_batch_new();
  return ps_cell_shard_stage_drop(shard, id, batch, error) &&
         ps_live_write(shard->live, batch, error);
}
