#include "server/import/ps-batch.h"

/* The tags and lengths around a cell, and its family, which the store keeps once for many. */
enum { CELL_OVERHEAD_BYTES = 160 };

PsBatch *ps_batch_new(void) {
  PsBatch *batch = g_new0(PsBatch, 1);
  batch->runs = g_array_new(FALSE, FALSE, sizeof(PsBatchRun));
  return batch;
}

void ps_batch_free(PsBatch *batch) {
  ps_row_release(&batch->store);
  g_array_unref(batch->runs);
  g_free(batch);
}

void ps_batch_empty(PsBatch *batch) {
  ps_row_start(&batch->store, ps_blob_of_text(""));
  g_array_set_size(batch->runs, 0);
}

void ps_batch_end_run(PsBatch *batch, PsBlob row) {
  const PsBatchRun *last = batch->runs->len > 0 ? ps_batch_run(batch, batch->runs->len - 1) : NULL;
  guint first = last != NULL ? last->first + last->n_cells : 0;
  if (first == batch->store.n_cells) return;
  PsBatchRun run = {ps_row_keep(&batch->store, row), first, batch->store.n_cells - first};
  g_array_append_val(batch->runs, run);
}

gsize ps_batch_measure(const PsBatch *batch) {
  return batch->store.n_bytes + (gsize)batch->store.n_cells * CELL_OVERHEAD_BYTES;
}
