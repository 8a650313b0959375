/* Counts and sums by group, the usual work of a facet, at one addition a match.
 *
 * A cell holds a count and a sum in one word. Small grids share a table whose cells stand for
 * combinations of theirs, so a match updates several facets at once; it is taken apart at the end.
 * Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-keys.h"

typedef struct PsTally PsTally;

/* Whether every accumulator is a count or a sum that a cell can hold. Their inputs must be open. */
gboolean ps_tally_suits(const PsBatch *batch);

/* Takes over @grids, at least one of which has several cells. */
PsTally *ps_tally_new(PsBatch *batch, PsGrid *grids, guint n_grids);
void ps_tally_add(PsTally *tally, PsBatch *batch);
/* Adds what it holds to the grids' groups. */
void ps_tally_flush(PsTally *tally, const PsBatch *batch);

/* Adds to the worker's partial what flushes on its segment copied to a PsDrafting. */
void ps_tally_replay(PsWorker *worker, gconstpointer copied, gsize n_bytes);
