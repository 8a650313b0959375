/* The cache of partial results: a *note* is what one segment added to a plan's answer.
 *
 * Its key names the segment, the slices and masks that were read, and the plan's digest. None of
 * those ever changes, so a note cannot go stale, and it serves every version that has those slices.
 * It holds the segment's own codes, or values, and never a lexicon's ids.
 * Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-digest.h"
#include "compute/scan/ps-worker.h"

/* One worker's means to read and write notes. */
typedef struct {
  XXH128_hash_t digest;
  PsPins pins;
  /* Private. */
  PsPartial *draft; /* of one segment */
  GString *text;
  gboolean has_given_up;
} PsNotes;

/* Whether @run has a cache, and states that can be written down. */
gboolean ps_notes_suit(const PsRun *run);

PsNotes ps_notes_init(const PsRun *run, XXH128_hash_t digest);
void ps_notes_clear(PsNotes *notes);

/* Does what ps_passes_run() does, from a note if there is one. If not, it may leave one. */
void ps_notes_run(PsNotes *notes, PsWorker *worker, const PsPlacedSlice *slices, guint n_slices);
