/* One column of some records, as it is collected in memory.
 * Text is held as cells (see ps-cell.h), each distinct one once. Threads: one at a time. */
#pragma once
#include "storage/segment/ps-segment-writer.h"

/* A cell of up to 16 bytes is told from any other by its entry alone. */
typedef struct {
  guint64 head, tail; /* its first and last bytes; for a longer cell, its first and its hash */
  guint32 size_and_kind;
  guint32 offset;
} PsDictionaryEntry;

/* All zeros is an empty one. */
typedef struct {
  guint32 n_values, capacity;
  guint32 *records; /* NULL while value i belongs to record i */
  guint32 *codes;   /* either these, */
  gint64 *ordinals; /* or these */

  guint32 n_cells, cells_capacity;
  PsDictionaryEntry *entries;
  char *bytes;
  gsize n_bytes, bytes_capacity;
  /* A power of two of them, at most half in use. Each has a code plus one under @slot_mask, and the
   * rest of the hash above it, which spares looking at the entries of other cells. */
  guint32 *slots;
  guint32 slot_mask;
  gboolean keeps_repeats; /* set it once looking for them has stopped paying */
  const char **cells;     /* made by ps_column_builder_finish() */
} PsColumnBuilder;

void ps_column_builder_clear(PsColumnBuilder *builder);

/* Makes room for @n_cells distinct cells in all, which saves growing step by step. */
void ps_column_builder_reserve_cells(PsColumnBuilder *builder, guint32 n_cells);

/* Returns: the code of the cell made of @kind and @text. */
guint32 ps_column_builder_intern(PsColumnBuilder *builder, char kind, const char *text,
                                 guint32 length);

/* Makes room for @n_more values of one sort, and returns where the first of them goes. They belong
 * to @first_record plus each of @records or, if that is NULL, plus 0, 1, 2... */
guint32 *ps_column_builder_add_codes(PsColumnBuilder *builder, guint32 first_record,
                                     const guint32 *records, guint32 n_more);
gint64 *ps_column_builder_add_ordinals(PsColumnBuilder *builder, guint32 first_record,
                                       const guint32 *records, guint32 n_more);

static inline void ps_column_builder_add_code(PsColumnBuilder *builder, guint32 record,
                                              guint32 code) {
  if (G_LIKELY(builder->n_values < builder->capacity && builder->records == NULL &&
               builder->n_values == record))
    builder->codes[builder->n_values++] = code;
  else
    *ps_column_builder_add_codes(builder, record, NULL, 1) = code;
}

/* Asks the cache for what adding a value will touch, as far as the dictionary is small. */
void ps_column_builder_prefetch(const PsColumnBuilder *builder);

/* Returns: about how much memory it is using. */
gsize ps_column_builder_size(const PsColumnBuilder *builder);

/* Forgets the values of @record, which is the latest. */
void ps_column_builder_undo(PsColumnBuilder *builder, guint32 record);

/* Returns: the values so far, which borrow from @builder until it changes. Its texts are cells. */
PsColumnValues ps_column_builder_finish(PsColumnBuilder *builder, guint32 column_id,
                                        guint32 n_records);

static inline guint32 ps_column_record(const PsColumnValues *column, guint32 nth_value) {
  return column->records != NULL ? column->records[nth_value] : nth_value;
}

/* Whether values @a and @b are the same ordinal or the same code. */
static inline gboolean ps_column_repeats(const PsColumnValues *column, guint32 a, guint32 b) {
  return column->n_texts > 0 ? column->codes[a] == column->codes[b]
                             : column->ordinals[a] == column->ordinals[b];
}
