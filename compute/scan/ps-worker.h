/* One thread's share of a scan, and the segment that it is on.
 *
 * A function that takes a worker and fails leaves the reason in its pins. What it allocates is in
 * the arena, and what it reads is pinned, until the worker moves on to its next segment.
 * Threads: its own. */
#pragma once
#include "compute/scan/ps-arena.h"
#include "compute/state/ps-partial.h"

typedef struct PsWorker PsWorker;
struct PsWorker {
  PsRun *run;
  PsPartial *partial;
  PsArena *arena;
  PsPins pins;
  const PsSegment *segment;
  guint shard;
  /* To be called often. Returns FALSE if the scan has failed, here or on another thread. */
  gboolean (*may_go_on)(PsWorker *worker);
};
