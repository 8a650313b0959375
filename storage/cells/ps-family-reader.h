/* The entries of one family of one row, in order, as if no cell were packed.
 * Threads: one at a time. Private to this folder. */
#pragma once
#include "storage/cells/ps-entry.h"

typedef struct {
  PsBlob qualifier, value;
  guint pack;       /* in the reader's list */
  gboolean is_dead; /* for the caller's use */
} PsPackedCell;

typedef struct {
  /* The caller sets it to a family's part of a key before each start. */
  GString *family_key;
  gboolean is_damaged; /* an entry could not be read, and the iterator was ended there */

  /* The last entry given, which lasts until the next call. */
  PsEntry entry;
  gboolean starts_column;
  gboolean is_overwritten; /* by the one before it, and so of no effect */
  PsPackedCell *packed;    /* what it was made from, if it is not stored by itself */

  /* The family's packs, from entering its columns until the next start. */
  GArray *packs; /* PsEntry */
  GArray *cells; /* PsPackedCell, by qualifier and then by pack */
  gboolean has_fence;
  PsEntry fence;

  /* private */
  PsLiveIterator *iterator;
  PsEntry stored; /* the iterator's */
  gboolean has_stored, has_given_stored, has_column;
  guint next_cell;
  GString *pack_bytes, *column, *escaped;
} PsFamilyReader;

void ps_family_reader_init(PsFamilyReader *reader, PsLiveIterator *iterator);
void ps_family_reader_clear(PsFamilyReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsFamilyReader, ps_family_reader_clear)

/* Moves the iterator, which must not be within the family yet but for its first key, on to it.
 * Returns: whether the row has any entry there. */
gboolean ps_family_reader_start(PsFamilyReader *reader);

/* Gives the next marker of the whole family. The caller may stop asking at any point. */
gboolean ps_family_reader_next_marker(PsFamilyReader *reader);

/* Leaves the markers behind, and reads the packs. Call it once, before the calls below. */
void ps_family_reader_enter_columns(PsFamilyReader *reader);

/* Gives the next put, or marker of a column. */
gboolean ps_family_reader_next(PsFamilyReader *reader);

/* Passes over the columns below @qualifier and, if @is_past, that one too. */
void ps_family_reader_skip(PsFamilyReader *reader, PsBlob qualifier, gboolean is_past);

/* Returns: the put that @cell stands for. */
static inline PsEntry ps_family_reader_unpack(const PsFamilyReader *reader,
                                              const PsPackedCell *cell) {
  PsEntry put = g_array_index(reader->packs, PsEntry, cell->pack);
  put.kind = PS_ENTRY_PUT;
  put.qualifier = cell->qualifier;
  put.value = cell->value;
  return put;
}
