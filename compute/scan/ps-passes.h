/* All that a plan does with one segment: for each pass, it chooses how to find the matches and how
 * to add them up. Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-worker.h"

/* Adds the live records of @slices, which are in the worker's segment, to its partial. */
void ps_passes_run(PsWorker *worker, const PsPlacedSlice *slices, guint n_slices);
