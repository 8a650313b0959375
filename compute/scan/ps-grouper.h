/* Adding matches to their groups value by value, which suits any keys and any accumulators.
 * Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-keys.h"

typedef struct PsGrouper PsGrouper;

/* One of @grids with no cells has its keys hashed. Their inputs and the accumulators' must be open.
 */
PsGrouper *ps_grouper_new(PsBatch *batch, const PsGrid *grids, guint n_grids);
void ps_grouper_add(const PsGrouper *grouper, PsBatch *batch);
