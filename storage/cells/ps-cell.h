/* HBase's data model: a row is cells, in order of family, qualifier and falling timestamp.
 * Threads: plain data, or one at a time for a PsRow. */
#pragma once
#include "storage/cells/ps-blob.h"
#include "storage/cells/ps-cell-error.h"

enum {
  PS_MAX_ROW_KEY_BYTES = 32767,
  PS_MAX_CELL_BYTES = 10 << 20,   /* counted as HBase does, with its key */
  PS_MAX_WRITE_BYTES = 256 << 20, /* of all the cells of one call, counted so */
};

/* As a write's timestamp, the server's time. As a bound, no bound. */
#define PS_LATEST G_MAXINT64

typedef struct {
  PsBlob family, qualifier, value;
  gint64 timestamp; /* in milliseconds, by custom */
} PsCell;

static inline int ps_cell_compare_columns(const PsCell *a, const PsCell *b) {
  int order = ps_blob_compare(a->family, b->family);
  return order != 0 ? order : ps_blob_compare(a->qualifier, b->qualifier);
}

/* From @min up to, and without, @max. */
typedef struct {
  gint64 min, max;
} PsTimeRange;

#define PS_ALL_TIME ((PsTimeRange){0, PS_LATEST})

/* With HBase's numbers. */
typedef enum {
  PS_COMPARE_LESS,
  PS_COMPARE_LESS_OR_EQUAL,
  PS_COMPARE_EQUAL,
  PS_COMPARE_NOT_EQUAL,
  PS_COMPARE_GREATER_OR_EQUAL,
  PS_COMPARE_GREATER,
  PS_COMPARE_NO_OP, /* never holds */
} PsCompare;

/* Whether "a @compare b", where @order is negative, zero or positive as a is below, at or above b.
 */
gboolean ps_compare_holds(PsCompare compare, int order);

/* Cells and the bytes that they point to. Zero it at first; starting it again reuses its memory. */
typedef struct {
  PsBlob key;
  PsCell *cells; /* callers may reorder them, edit them and lower @n_cells */
  guint n_cells;
  gsize n_bytes; /* copied into it since it was started */

  /* private */
  guint capacity;
  struct PsRowChunk *chunks;
} PsRow;

/* Empties @row and copies @key. */
void ps_row_start(PsRow *row, PsBlob key);
/* Appends a copy of @cell. */
void ps_row_add(PsRow *row, const PsCell *cell);
/* Returns: a copy of @blob, never absent, that lasts until @row is next started. */
PsBlob ps_row_keep(PsRow *row, PsBlob blob);
void ps_row_release(PsRow *row);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsRow, ps_row_release)
