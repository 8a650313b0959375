/* One thread's share of a scan, and the segment that it is on.
 *
 * A function that takes a worker and fails leaves the reason in its pins. What it allocates is in
 * the arena, and what it reads is pinned, until the worker moves on to its next segment.
 * Threads: its own. */
#pragma once
#include "compute/scan/ps-arena.h"
#include "compute/state/ps-partial.h"

enum { PS_LARGEST_NOTE_BYTES = 1 << 20 };

/* While a segment's note is written, the worker's partial is a draft of that segment alone. */
typedef struct {
  PsPartial *whole; /* its usual one. Tallies go straight there, */
  GString *tallies; /* and are copied here */
  gboolean wants_records;
  guint64 n_steps; /* words of masks, and additions of a match to a grouping */
} PsDrafting;

typedef struct PsWorker PsWorker;
struct PsWorker {
  PsRun *run;
  PsPartial *partial;
  PsArena *arena;
  PsPins pins;
  const PsSegment *segment;
  guint shard;
  PsDrafting *drafting; /* nullable */
  /* To be called often. Returns FALSE if the scan has failed, here or on another thread. */
  gboolean (*may_go_on)(PsWorker *worker);
};
