/* Cells of consecutive rows on their way from one server to another. Threads: one at a time. */
#pragma once
#include "storage/cells/ps-cell.h"

/* Neighbouring cells of one row; not always all of them. */
typedef struct {
  PsBlob row;
  guint first, n_cells;
} PsBatchRun;

typedef struct {
  PsRow store;  /* every run's cells, and all the bytes */
  GArray *runs; /* PsBatchRun */
} PsBatch;

PsBatch *ps_batch_new(void);
void ps_batch_free(PsBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsBatch, ps_batch_free)

void ps_batch_empty(PsBatch *batch);

/* Makes a run, of a copy of @row, of the cells that were added to the store since the last one. */
void ps_batch_end_run(PsBatch *batch, PsBlob row);

static inline const PsBatchRun *ps_batch_run(const PsBatch *batch, guint nth) {
  return &g_array_index(batch->runs, PsBatchRun, nth);
}

/* About what it would take to send. */
gsize ps_batch_measure(const PsBatch *batch);
