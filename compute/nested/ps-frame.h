/* Some records of one segment, with their nested fields unfolded into arrays of items, so that
 * expressions can run over all of them at once. Only the fields that are asked for are read.
 *
 * A frame and all that it returns are in the arena; it must not outlive a mark set after it was
 * made. On failure a function returns NULL or FALSE, and leaves the reason in the pins.
 * Threads: one at a time. */
#pragma once
#include "compute/expression/ps-evaluate.h"
#include "compute/expression/ps-scope.h"
#include "compute/state/ps-run.h"

typedef struct PsFrame PsFrame;

/* Borrows all its arguments. @positions ascend. */
PsFrame *ps_frame_new(PsRun *run, const PsSegment *segment, PsPins *pins, const guint32 *positions,
                      guint32 n_records);

/* How many of @segment's records to take at a time: fewer, if they have many items. */
guint32 ps_frame_best_size(const PsSegment *segment);

/* Returns: the same records without the items that the plan hides; @whole if it hides none. */
PsFrame *ps_frame_prune(PsFrame *whole);

/* The occurrences of one field, in the order of the records. */
typedef struct {
  guint32 n_items;
  const guint32 *parents; /* of each, the item of its group, or its record; NULL for a record */
  const guint32 *origins; /* of each, its index in the whole frame; NULL if that is the same */
  const PsScalar *values; /* a column's */
} PsItems;

/* A @field of NULL stands for the record, here and below. */
const PsItems *ps_frame_items(PsFrame *frame, const PsColumn *field);

/* Returns: for each item of @field, the item of @outer that it lies in. */
const guint32 *ps_frame_owners(PsFrame *frame, const PsColumn *field, const PsColumn *outer);

/* Returns: the first item of @field in each item of @outer, and then how many there are. */
const guint32 *ps_frame_starts(PsFrame *frame, const PsColumn *field, const PsColumn *outer);

/* Sets @vector to the value of @expr in each item of @field, which lies in its scope. */
gboolean ps_frame_evaluate(PsFrame *frame, const PsExpr *expr, const PsColumn *field,
                           PsVector *vector);

/* Sets @values to what @expr is in each item of @outer: null, one value, or a list if its scope is
 * a repeated column in there. */
gboolean ps_frame_show(PsFrame *frame, const PsExpr *expr, const PsColumn *outer,
                       const PsValue **values);

/* Values as accumulators and keys take them: without nulls, and numbers as ordinals. */
typedef struct {
  PsDatum *values;
  guint32 n_values;
  guint32 *owners; /* of each, ascending; NULL if each owner has exactly one */
} PsScanCells;

/* Sets @cells to the values of @expr in the items of @field, owned by the items of @outer. */
gboolean ps_frame_cells(PsFrame *frame, const PsExpr *expr, const PsColumn *field,
                        const PsColumn *outer, PsScanCells *cells);

/* Returns: where the share of each of @n_owners starts among @n_owned, and then @n_owned. @owners
 * are as in PsScanCells. */
const guint32 *ps_owners_spread(const guint32 *owners, guint32 n_owned, guint32 n_owners,
                                PsArena *arena);
