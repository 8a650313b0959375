#include "storage/cells/ps-cell.h"

enum { FIRST_CHUNK_BYTES = 1000, MAX_CHUNK_BYTES = 256 << 10, FIRST_CAPACITY = 16 };

/* Chunks never move, so neither do the bytes of cells that are already in the row. */
struct PsRowChunk {
  struct PsRowChunk *older;
  gsize n_used, capacity;
  guint8 bytes[];
};

gboolean ps_compare_holds(PsCompare compare, int order) {
  switch (compare) {
    case PS_COMPARE_LESS:
      return order < 0;
    case PS_COMPARE_LESS_OR_EQUAL:
      return order <= 0;
    case PS_COMPARE_EQUAL:
      return order == 0;
    case PS_COMPARE_NOT_EQUAL:
      return order != 0;
    case PS_COMPARE_GREATER_OR_EQUAL:
      return order >= 0;
    case PS_COMPARE_GREATER:
      return order > 0;
    default:
      return FALSE;
  }
}

static void free_chunks(struct PsRowChunk *chunk) {
  while (chunk != NULL) {
    struct PsRowChunk *older = chunk->older;
    g_free(chunk);
    chunk = older;
  }
}

static void add_chunk(PsRow *row, gsize n_needed) {
  gsize capacity =
      row->chunks != NULL ? MIN(2 * row->chunks->capacity, MAX_CHUNK_BYTES) : FIRST_CHUNK_BYTES;
  capacity = MAX(capacity, n_needed);
  struct PsRowChunk *chunk = g_malloc(sizeof *chunk + capacity);
  *chunk = (struct PsRowChunk){row->chunks, 0, capacity};
  row->chunks = chunk;
}

static inline PsBlob keep(PsRow *row, PsBlob blob) {
  if (row->chunks == NULL || row->chunks->capacity - row->chunks->n_used < blob.length)
    add_chunk(row, blob.length);
  guint8 *copy = row->chunks->bytes + row->chunks->n_used;
  if (blob.length > 0) memcpy(copy, blob.bytes, blob.length);
  row->chunks->n_used += blob.length;
  row->n_bytes += blob.length;
  return (PsBlob){copy, blob.length};
}

PsBlob ps_row_keep(PsRow *row, PsBlob blob) {
  return keep(row, blob);
}

void ps_row_start(PsRow *row, PsBlob key) {
  if (row->chunks != NULL) {
    free_chunks(g_steal_pointer(&row->chunks->older));
    row->chunks->n_used = 0;
  }
  row->n_cells = 0;
  row->n_bytes = 0;
  row->key = keep(row, key);
}

void ps_row_add(PsRow *row, const PsCell *cell) {
  PsCell copy = *cell;
  if (row->n_cells == row->capacity) {
    row->capacity = MAX(FIRST_CAPACITY, 2 * row->capacity);
    row->cells = g_renew(PsCell, row->cells, row->capacity);
  }
  PsCell *slot = &row->cells[row->n_cells];
  gboolean shares_family = row->n_cells > 0 && ps_blob_equal(slot[-1].family, copy.family);
  *slot = (PsCell){shares_family ? slot[-1].family : keep(row, copy.family),
                   keep(row, copy.qualifier), keep(row, copy.value), copy.timestamp};
  row->n_cells++;
}

void ps_row_release(PsRow *row) {
  free_chunks(row->chunks);
  g_free(row->cells);
  *row = (PsRow){0};
}
