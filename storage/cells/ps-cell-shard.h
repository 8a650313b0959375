/* One shard's cells, and the only way in which they change. Changes are applied one at a time, and
 * each depends only on its arguments and the changes before it.
 * Threads: any. Private to this folder. */
#pragma once
#include "storage/cells/ps-cell-log.h"
#include "storage/cells/ps-packing.h"

typedef struct {
  PsLive *live;
  GMutex lock;   /* held from the first read that a change depends on until it is written */
  guint64 clock; /* its last reading; it never goes back, even over a restart */
  PsPackTally tally;

  /* Of a replica, which only the log's commands change. */
  PsShardLog *log; /* NULL otherwise */
  PsLogPosition position;
  PsCellTable *last_table; /* nullable; that a command has carried */
  /* What the log has removed, for upkeep to take. The queue has the ids of tables. */
  _Atomic guint64 n_swept_bytes, n_swept_entries;
  GAsyncQueue *dropped;
} PsCellShard;

/* @options need not name a grouping. */
PsCellShard *ps_cell_shard_open(const char *path, PsLiveOptions options, GError **error);
void ps_cell_shard_close(PsCellShard *shard);

/* Writes all of the valid @mutations or none, and does not sync. Only the first may read.
 * Adds the bytes that it writes to @n_bytes. */
gboolean ps_cell_shard_apply(PsCellShard *shard, const PsCellTable *table,
                             PsMutation *const *mutations, guint n_mutations, gint64 now_ms,
                             guint64 *n_bytes, GError **error);

/* The same for a replica, into @batch. The caller holds the lock, and writes @batch unless this
 * fails. */
gboolean ps_cell_shard_stage(PsCellShard *shard, const PsCellTable *table,
                             PsMutation *const *mutations, guint n_mutations, gint64 now_ms,
                             PsLiveBatch *batch, guint64 *n_bytes, GError **error);
