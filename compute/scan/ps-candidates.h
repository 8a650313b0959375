/* Offering a segment's matches for the requested page of records.
 *
 * Where the codes of one column lead the order, only the matches with the best few codes have their
 * other keys read. Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-keys.h"

typedef struct PsCandidates PsCandidates;

/* FALSE if no page is wanted, or all of the worker's segment sorts after it. */
gboolean ps_candidates_are_wanted(const PsWorker *worker);

/* Has @batch read what sorts records. Returns NULL on failure. */
PsCandidates *ps_candidates_new(PsBatch *batch);
void ps_candidates_add(PsCandidates *candidates, PsBatch *batch);
void ps_candidates_flush(PsCandidates *candidates, const PsBatch *batch);
