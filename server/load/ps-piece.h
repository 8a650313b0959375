/* The columns of some records, and the bytes that they are packed into for a spill. A column whose
 * `records` are NULL has a value for each record. Threads: one at a time. */
#pragma once
#include "server/load/ps-column.h"

typedef struct {
  GArray *columns; /* PsColumnValues, whose texts are cells */
  /* Private. */
  GPtrArray *owned;
  char *spare; /* the rest of the latest block */
  gsize n_spare;
} PsPiece;

PsPiece *ps_piece_new(void);
void ps_piece_free(PsPiece *piece);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsPiece, ps_piece_free)

/* Returns: an array that lives as long as @piece. */
gpointer ps_piece_allocate(PsPiece *piece, gsize n_items, gsize item_bytes);

static inline PsColumnValues *ps_piece_column(const PsPiece *piece, guint nth) {
  return &g_array_index(piece->columns, PsColumnValues, nth);
}

/* Returns: the column, or NULL if it has no values here. */
const PsColumnValues *ps_piece_find(const PsPiece *piece, guint32 column_id);

/* Appends @column, unless it is empty, to @out, whose length is and stays a multiple of 8. */
void ps_piece_pack(const PsColumnValues *column, GString *out);

/* Reads back the columns whose ids are in @only or, if that is NULL, all. Borrows @packed. */
PsPiece *ps_piece_unpack(const char *packed, gsize length, const GArray *only);
