/* Reading the plan's input columns for a segment's matches, a few thousand matches at a time, so
 * that all that is made of them stays in the processor's nearest cache. Ownership, failure and
 * threads: as in ps-worker.h. */
#pragma once
#include "compute/nested/ps-frame.h"
#include "compute/scan/ps-bundle.h"

typedef struct PsInput PsInput;
struct PsInput {
  guint number; /* among the plan's */
  PsSegmentColumn column;
  const PsDatum *dictionary; /* nullable */
  PsTextIds ids;             /* if the run has a lexicon for it */
  /* Where its codes are, once it is read: the narrow pair's own copy, a field of the batch's
   * bundle, or else its block. */
  const void *copy;
  const PsField *field;
  const PsBlock *block;
  gboolean is_read;
  PsInput *next_read;
  const guint32 *shared_codes;
  guint32 shared_by; /* the number of the batch that has those */
};

typedef struct {
  PsWorker *worker;
  const PsMatches *matches;
  PsInput **inputs;   /* by the plan's index; NULL unless opened */
  guint32 n_wanted;   /* a batch ends once it has this many matches, or its block does */
  gboolean reads_any; /* if not, counting the matches is all that there is to do */

  const PsBundle *bundle; /* nullable; set before any input is opened */

  /* The current batch, which lies in one block. Positions count from the block's start. */
  guint32 n_matches, block;
  const guint64 *mask; /* NULL unless matches are dense; it starts at position @first */
  guint32 first, n_words;
  const guint32 *offsets; /* for a narrow pair: each match's index among its records */

  /* Private. */
  PsInput *read;
  const guint64 *bundled;            /* the block's words */
  guint32 *halves[PS_BUNDLE_HALVES]; /* of the matches' words */
  guint32 *positions;
  gboolean has_positions;
  const guint64 *bits; /* the mask, dense or not */
  guint32 *ranks;      /* the matches before each of its words */
  gboolean has_ranks;
  guint32 number, cursor, *all_offsets;
} PsBatch;

PsBatch ps_batch_init(PsWorker *worker, const PsMatches *matches);

/* Both come before the first batch. Opening gives an input's coding and dictionary; reading, its
 * codes too. */
PsInput *ps_batch_open(PsBatch *batch, guint input);
void ps_batch_read(PsBatch *batch, PsInput *input);

/* Opens the inputs of all the plan's accumulators. */
gboolean ps_batch_open_measures(PsBatch *batch);

/* Returns: the input of the plan's @accumulator, which must be open. */
static inline PsInput *ps_batch_measure(const PsBatch *batch, guint accumulator) {
  return batch->inputs[ps_plan_accumulator(batch->worker->run->plan, accumulator)->input];
}

/* Moves on, taking memory from the arena. Returns FALSE at the end, or on failure. */
gboolean ps_batch_next(PsBatch *batch);

const guint32 *ps_batch_positions(PsBatch *batch);

/* Whether it has one code of at most 4 bytes for each record; that may be the code for missing. */
static inline gboolean ps_input_is_flat(const PsInput *input) {
  return !ps_column_is_list(&input->column) && input->column.coding.width <= sizeof(guint32);
}

/* Whether an accumulator of @kind can be filled from the moments of @column's codes. */
static inline gboolean ps_codes_suffice(PsGatherKind kind, const PsSegmentColumn *column) {
  return kind <= PS_GATHER_MOMENTS && !ps_column_is_list(column) &&
         column->coding.width <= sizeof(guint32) &&
         (kind == PS_GATHER_COUNT || !ps_column_has_dictionary(column));
}

/* Returns: a flat input's codes for all the bits of the batch's mask. */
static inline const void *ps_batch_masked_codes(const PsBatch *batch, const PsInput *input) {
  return (const guint8 *)input->block->codes + (gsize)batch->first * input->column.coding.width;
}

/* Returns: each match's code in a flat input, with PS_KERNEL_SLACK to spare. */
guint32 *ps_batch_codes(PsBatch *batch, const PsInput *input);

/* joint[i] = joint[i] * @radix + that code, for an input with a field. A @radix of 0 starts afresh.
 */
static inline void ps_batch_append_field(const PsBatch *batch, const PsInput *input, guint32 radix,
                                         guint32 *joint) {
  const PsField *field = input->field;
  batch->worker->run->kernels->append_field(joint, batch->halves[field->half], field->shift,
                                            field->n_bits, radix, batch->n_matches);
}

/* As ps_batch_codes(), but picked out once for all who ask. No arena mark may have been set since
 * the batch's. */
const guint32 *ps_batch_shared_codes(PsBatch *batch, PsInput *input);

/* Replaces the @n rising indexes of @matches by their positions. */
void ps_batch_locate(const PsBatch *batch, guint32 *matches, guint32 n);

/* The values that the matches have in one column; none on failure. */
PsScanCells ps_batch_cells(PsBatch *batch, const PsInput *input, PsValueForm form);

/* Returns: the matches, whole. */
PsFrame *ps_batch_frame(PsBatch *batch);

/* The values of the plan's @input in @frame, owned by the items of @outer; none on failure. */
PsScanCells ps_batch_compute(PsBatch *batch, PsFrame *frame, guint input, PsValueForm form,
                             const PsColumn *outer);
