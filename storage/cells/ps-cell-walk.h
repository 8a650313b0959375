/* One shard's part of a PsCellCursor, whose contract it shares: it applies the delete markers and
 * TTLs, and seeks past what the range does not want.
 * Threads: one at a time. Private to this folder. */
#pragma once
#include "storage/cells/ps-cell-cursor.h"
#include "storage/cells/ps-family-reader.h"
#include "storage/cells/ps-masks.h"

typedef struct {
  PsFoundCell found;
  PsFamilyReader family; /* its entry is that of @found */

  /* private */
  const PsCellTable *table;
  const PsCellRange *range;
  gint64 now_ms;
  gboolean is_one_row;
  PsLiveIterator iterator;
  GString *from, *to;
  gsize row_length; /* the present row is this much of the family's key; 0 outside a row */
  GString *row_buffer;
  guint next_family, next_qualifier; /* in the range's lists */
  gint64 oldest_alive_ms;
  PsMasks masks;
  gboolean has_started, is_in_family, has_given_column;
} PsCellWalk;

/* It borrows the arguments, and must not be moved. */
void ps_cell_walk_open(PsCellWalk *walk, PsLive *live, const PsCellTable *table,
                       const PsCellRange *range, gint64 now_ms);
gboolean ps_cell_walk_close(PsCellWalk *walk, GError **error);

/* Returns: FALSE at the end. Otherwise it is at the start of a row. */
gboolean ps_cell_walk_next_row(PsCellWalk *walk);
/* Moves on, unless it is already there, to the start of the first row that is not before @row. */
gboolean ps_cell_walk_skip_to_row(PsCellWalk *walk, PsBlob row);

/* The present row, in a form that sorts as it does. */
static inline PsBlob ps_cell_walk_row_order(const PsCellWalk *walk) {
  return (PsBlob){(const guint8 *)walk->family.family_key->str, walk->row_length};
}

/* Lasts until the walk moves to another row. */
PsBlob ps_cell_walk_row(PsCellWalk *walk);

const PsFoundCell *ps_cell_walk_next_cell(PsCellWalk *walk);

static inline void ps_cell_walk_skip_column(PsCellWalk *walk) {
  ps_family_reader_skip(&walk->family, walk->family.entry.qualifier, TRUE);
}

void ps_cell_walk_skip_to_column(PsCellWalk *walk, PsBlob qualifier);
