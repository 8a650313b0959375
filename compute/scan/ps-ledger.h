/* Moments by group, taken from codes without decoding them. It does what a tally cannot: extremes,
 * spreads, and columns with missing values. Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-keys.h"

typedef struct PsLedger PsLedger;

/* Whether @grid is full enough, and every accumulator can do with codes. Their inputs must be open.
 */
gboolean ps_ledger_suits(const PsBatch *batch, const PsGrid *grid);

PsLedger *ps_ledger_new(PsBatch *batch, const PsGrid *grids, guint n_grids);
void ps_ledger_add(const PsLedger *ledger, PsBatch *batch);
/* Adds what it holds to the grids' groups, once. */
void ps_ledger_flush(const PsLedger *ledger, const PsBatch *batch);
