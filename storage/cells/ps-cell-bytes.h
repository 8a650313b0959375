/* Cells and mutations as bytes, in the encoding of ps-bytes.h. What is taken borrows from the
 * reader's input, and bytes that make no sense fail the reader.
 * Threads: one for each writer or reader. */
#pragma once
#include "storage/cells/ps-mutation.h"
#include "storage/value/ps-bytes.h"

/* An absent blob stays absent. */
void ps_put_blob(GString *out, PsBlob blob);
PsBlob ps_take_blob(PsReader *reader);

/* Starts a blob, whose bytes are those appended until it is ended. Returns: its @start. */
gsize ps_put_blob_start(GString *out);
void ps_put_blob_end(GString *out, gsize start);

/* Returns: the length of a list, or 0 unless that many items of @min_bytes could follow. */
guint ps_take_count(PsReader *reader, gsize min_bytes);

void ps_put_time_range(GString *out, PsTimeRange time);
PsTimeRange ps_take_time_range(PsReader *reader);

/* The cells of a row, without its key. Taking adds them to @row, which is started. */
void ps_put_cells(GString *out, const PsRow *row);
void ps_take_cells(PsReader *reader, PsRow *row);

/* All of @mutation but what applying it sets. */
void ps_put_mutation(GString *out, const PsMutation *mutation);

/* What applying it sets. */
void ps_put_outcome(GString *out, const PsMutation *mutation);
void ps_take_outcome(PsReader *reader, PsMutation *mutation);

typedef struct {
  PsMutation *items; /* not yet validated; those that had a result have one */
  guint length;
} PsMutationList;

/* Fills the zeroed @list with all the mutations that are left in @reader. */
void ps_take_mutations(PsReader *reader, PsMutationList *list);
void ps_mutation_list_clear(PsMutationList *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsMutationList, ps_mutation_list_clear)
