/* Offering a segment's matches for the requested page of records.
 * Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-keys.h"

/* FALSE if no page is wanted, or all of the worker's segment sorts after it. */
gboolean ps_candidates_are_wanted(const PsWorker *worker);

/* Has @batch read the keys that sort records. */
gboolean ps_candidates_prepare(PsBatch *batch);
void ps_candidates_offer(PsBatch *batch);
