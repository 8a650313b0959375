/* Removes the entries of a table that no read needs any more.
 *
 * Dropping a surplus version or a marker changes what later writes can expose, here as in HBase. So
 * this is no compaction filter, which RocksDB would run at moments of its own choosing. It is a
 * change like any other, made a few rows at a time under the shard's lock, and compaction only ever
 * drops what has been deleted.
 * Threads: one at a time. Private to this folder. */
#pragma once
#include "storage/cells/ps-cell-shard.h"

/* Each includes those before it. */
typedef enum {
  PS_SWEEP_DEAD,        /* cells that are expired, deleted or of a dropped family */
  PS_SWEEP_SURPLUS,     /* versions past the family's number, and markers of a week ago */
  PS_SWEEP_ALL_MARKERS, /* a major compaction */
} PsSweepDepth;

/* One shard's progress. Set @depth and @max_region_bytes between its init and the first step. */
typedef struct {
  PsSweepDepth depth;
  guint64 max_region_bytes; /* of this shard's part of a region; 0 to propose no splits */

  gboolean is_done;
  guint64 n_kept_bytes, n_removed_bytes, n_tombstones;
  gint64 next_death_ms;   /* when a sweep would first find more to remove; PS_LATEST for never */
  gint64 next_surplus_ms; /* the same for one of PS_SWEEP_SURPLUS */
  GPtrArray *splits;      /* GBytes: new region boundaries */

  GString *next_row; /* the key at which the next step starts; empty at first */

  /* private */
  GString *middle_row;
  guint64 region_start; /* @n_kept_bytes at the last boundary, or at @middle_row */
  guint region;
} PsSweep;

void ps_sweep_init(PsSweep *sweep);
void ps_sweep_clear(PsSweep *sweep);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsSweep, ps_sweep_clear)

/* Sweeps some whole rows. The caller holds the shard's lock, and looked @table up under it, so that
 * no cell there was written under later settings. */
gboolean ps_sweep_step(PsSweep *sweep, PsLive *live, const PsCellTable *table, gint64 now_ms,
                       GError **error);

/* The same into @batch, which needs no lock unless it is to be written. If @end is not absent, the
 * step goes on until that key or, if it is empty, the table's end. */
gboolean ps_sweep_judge(PsSweep *sweep, PsLive *live, const PsCellTable *table, gint64 now_ms,
                        PsBlob end, PsLiveBatch *batch, GError **error);
