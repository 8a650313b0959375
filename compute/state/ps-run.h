/* One execution of a plan: what it reads, its limits, and what its states share.
 * Threads: made and freed by one thread; any may use it in between. */
#pragma once
#include "compute/kernels/ps-kernels.h"
#include "compute/state/ps-gatherer.h"
#include "storage/shard/ps-store.h"

/* What a query reads. Holding the version leases its segments. */
typedef struct {
  PsStore *store;
  const PsVersion *version;
} PsReadView;

static inline const PsSegment *ps_read_view_segment(PsReadView view, const PsSlice *slice,
                                                    PsPins *pins) {
  return ps_segment_get(view.store->shards[slice->shard], slice->segment, pins);
}

typedef struct {
  gsize memory_bytes;
  gint64 timeout_ms;                    /* 0 for none */
  gint64 start_us;                      /* by the monotonic clock */
  const _Atomic gboolean *is_cancelled; /* nullable */
  gsize held_bytes;                     /* of that memory, by the earlier answers of its batch */
} PsLimits;

/* Fails if time is up at @now_us, or the query is cancelled. */
gboolean ps_limits_check_time(const PsLimits *limits, gint64 now_us, GError **error);

typedef struct {
  const PsPlan *plan;
  PsReadView view;
  const PsKernels *kernels;
  PsLimits limits;
  PsBudget budget;
  PsLexicon **lexicons;      /* by input; NULL where no ids are needed */
  PsGatherContext *contexts; /* by accumulator */
  gsize *state_offsets;      /* by accumulator, and then their total size */
  PsPins pins;
} PsRun;

/* Borrows all its arguments but @limits, which it copies. */
PsRun *ps_run_new(const PsPlan *plan, PsReadView view, const PsKernels *kernels,
                  const PsLimits *limits);
void ps_run_free(PsRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRun, ps_run_free)

/* Fails if the run is past a limit at @now_us, or cancelled. */
gboolean ps_run_check(const PsRun *run, gint64 now_us, GError **error);
