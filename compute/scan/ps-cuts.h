/* A key's ranges as runs of one segment's codes. A price has too many codes to index an array, but
 * its few ranges can. Ownership and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-batch.h"

typedef struct {
  guint32 n_cuts;
  guint32 codes[]; /* rising; each starts a run, and the code for missing has one to itself */
} PsCuts;

/* @input is @key's, and flat. Returns NULL if there would be over @most_runs, or little gain. */
const PsCuts *ps_cuts_new(const PsKey *key, const PsInput *input, guint64 most_runs,
                          PsArena *arena);

/* Returns: the number of each match's run. */
guint32 *ps_cuts_find_runs(const PsCuts *cuts, const PsInput *input, PsBatch *batch);

static inline guint32 ps_cuts_first_code(const PsCuts *cuts, guint32 run) {
  return run > 0 ? cuts->codes[run - 1] : 0;
}
