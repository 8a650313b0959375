/* Adding up a grouping whose keys lie in repeated fields, so that each value of a measure goes to
 * the group of its own item. Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-keys.h"

/* The inputs of the keys and accumulators are open. */
void ps_itemizer_add(PsGroups *groups, PsBatch *batch);
