/* Adding up a segment's matches when they all fall in one group: there are no keys, or each has one
 * value throughout the segment, as a partition's day has.
 * Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-keys.h"

typedef struct PsTotals PsTotals;

/* Each of @grids has one cell. The accumulators' inputs must be open, and something must match. */
PsTotals *ps_totals_new(PsBatch *batch, const PsGrid *grids, guint n_grids);

/* Whether it takes every value straight from its block, so that batches may be of any size. */
gboolean ps_totals_are_streamed(const PsTotals *totals);

void ps_totals_add(PsTotals *totals, PsBatch *batch);
void ps_totals_flush(const PsTotals *totals, const PsBatch *batch);

/* Answers @pass from stored summaries, if they cover just what @matcher selects, and then sets
 * @n_matches. Returns whether it did. */
gboolean ps_totals_add_summaries(PsWorker *worker, const PsPass *pass, const PsMatcher *matcher,
                                 guint32 *n_matches);
