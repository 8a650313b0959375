/* The `index` or `data` cells of one row, in order.
 *
 * In a cluster each replica sends a batch of its chunks, and is asked for more only when the reader
 * has passed them, so none is sent twice. Batches start small, as a filter may skip most of a row.
 * One directory has no round trips to save, and makes each chunk as it is read, unless there are
 * writes to replay. */
#include "compute/view/ps-chunk-walk.h"
#include "server/coordinator/ps-view-private.h"

enum { FIRST_BATCH_BYTES = 256 << 10, MOST_BATCH_BYTES = 8 << 20 }; /* of all shards together */

struct PsViewChunks {
  const PsViewCall *call;
  PsViewQuestion question;

  PsViewSource source;
  PsChunkWalk *walk; /* NULL if it takes batches, for which the rest is */

  GArray *batches;    /* PsViewPart */
  PsShardSet unasked; /* shards that may have more chunks, and have no batch */
  GString *least;     /* above the last chunk given */
};

PsViewChunks *ps_view_chunks_new(const PsViewCall *call, PsViewScan *scan, const char *key,
                                 const PsFamilyChoice *choice, GError **error) {
  g_autoptr(PsViewChunks) chunks = g_new(PsViewChunks, 1);
  *chunks = (PsViewChunks){
      .call = call,
      .question = {.key = key,
                   .qualifiers = choice->qualifiers,
                   .n_qualifiers = choice->n_qualifiers,
                   .is_data = g_str_equal(choice->family->name, PS_DATA_FAMILY),
                   .most_rows = PS_MOST_PAGE_ROWS,
                   .most_bytes = FIRST_BATCH_BYTES},
      .source = ps_view_source(call, ps_view_all_shards(call)),
      .batches = ps_view_parts_new(),
      .unasked = ps_view_all_shards(call),
      .least = g_string_new(NULL),
  };
  if (call->coordinator->cluster != NULL || ps_view_has_writes(call))
    return g_steal_pointer(&chunks);
  const GArray *partitions = ps_view_scan_partitions(scan, call, error);
  if (partitions != NULL)
    chunks->walk = ps_chunk_walk_new(&chunks->source, &chunks->question, partitions, error);
  return chunks->walk != NULL ? g_steal_pointer(&chunks) : NULL;
}

void ps_view_chunks_free(PsViewChunks *chunks) {
  g_clear_pointer(&chunks->walk, ps_chunk_walk_free);
  g_array_unref(chunks->batches);
  g_string_free(chunks->least, TRUE);
  g_free(chunks);
}

/* Replaces the batches that have nothing left within the question's range. */
static gboolean refill(PsViewChunks *chunks, GError **error) {
  PsViewQuestion *question = &chunks->question;
  for (guint i = chunks->batches->len; i-- > 0;) {
    const PsViewPart *batch = &g_array_index(chunks->batches, PsViewPart, i);
    if (ps_view_page_seek(batch->page, &question->range) != NULL) continue;
    if (batch->page->through != NULL)
      chunks->unasked = ps_shards_union(chunks->unasked, batch->shards);
    g_array_remove_index_fast(chunks->batches, i);
  }
  if (ps_shards_count(chunks->unasked) == 0) return TRUE;
  if (!ps_view_ask(chunks->call, PS_READ_CHUNKS, *question, chunks->unasked, chunks->batches,
                   error))
    return FALSE;
  chunks->unasked = (PsShardSet){0};
  question->most_bytes = MIN(question->most_bytes * 2, MOST_BATCH_BYTES);
  return TRUE;
}

static void take_first(const PsViewChunks *chunks, PsCell *cell) {
  cell->qualifier = (PsBlob){0};
  for (guint i = 0; i < chunks->batches->len; i++) {
    const PsViewPage *page = g_array_index(chunks->batches, PsViewPart, i).page;
    const PsViewRow *row = ps_view_page_seek(page, &chunks->question.range);
    if (row == NULL) continue;
    PsBlob name = ps_blob_of_text(row->key);
    if (cell->qualifier.bytes != NULL && ps_blob_compare(cell->qualifier, name) < 0) continue;
    cell->qualifier = name;
    cell->value = ps_view_page_cell(page, row->first_cell)->value;
  }
}

gboolean ps_view_chunks_next(PsViewChunks *chunks, PsBlob least, PsCell *cell, GError **error) {
  if (chunks->walk != NULL) return ps_chunk_walk_next(chunks->walk, least, cell, error);
  if (ps_blob_compare(least, ps_blob_of_string(chunks->least)) > 0)
    ps_blob_assign(chunks->least, least);
  chunks->question.range.first = ps_blob_of_string(chunks->least);
  if (!refill(chunks, error)) return FALSE;
  take_first(chunks, cell);
  if (cell->qualifier.bytes == NULL) return TRUE;
  ps_blob_assign(chunks->least, cell->qualifier);
  g_string_append_c(chunks->least, '\0');
  return TRUE;
}
