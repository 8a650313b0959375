/* One execution of a plan: what it reads, its limits, and what its states share.
 * Threads: made and freed by one thread; any may use it in between. */
#pragma once
#include "compute/kernels/ps-kernels.h"
#include "compute/state/ps-gatherer.h"
#include "storage/shard/ps-store.h"
#include "storage/value/ps-waiter.h"

/* What a query reads. Holding the version leases its segments. */
typedef struct {
  PsStore *store;
  const PsVersion *version;
} PsReadView;

static inline const PsSegment *ps_read_view_segment(PsReadView view, const PsSlice *slice,
                                                    PsPins *pins) {
  return ps_segment_get(view.store->shards[slice->shard], slice->segment, pins);
}

/* The memory that all runs of a process share. */
typedef struct {
  PsBudget budget;
  void (*note_refusal)(gsize limit_bytes);
} PsQueryMemory;

typedef struct {
  gsize memory_bytes;
  gint64 timeout_ms;                    /* 0 for none */
  gint64 start_us;                      /* by the monotonic clock */
  const _Atomic gboolean *is_cancelled; /* nullable */
  gsize held_bytes;                     /* of that memory, by the earlier answers of its batch */
  PsWaiter *waiter;                     /* nullable */
  PsQueryMemory *all_queries;           /* nullable */
} PsLimits;

/* Fails if time is up at @now_us, the query is cancelled, or its waiter has left. */
gboolean ps_limits_check_time(const PsLimits *limits, gint64 now_us, GError **error);

typedef struct {
  const PsPlan *plan;
  PsReadView view;
  const PsKernels *kernels;
  PsLimits limits;
  PsBudget budget;
  PsGatherContext *contexts; /* by accumulator */
  gsize *state_offsets;      /* by accumulator, and then their total size */
  PsCache *notes;            /* NULL, unless its maker lets scans keep partial results there */
  /* Private. */
  _Atomic gssize *claimed_bytes; /* of limits.all_queries; apart, as a const run claims too */
  gboolean *needs_ids;           /* by input */
  PsLexicon *_Atomic *lexicons;  /* by input; each is fetched when it is first used */
  GMutex lock;                   /* @pins */
  PsPins pins;
} PsRun;

PsLexicon *ps_run_fetch_lexicon(PsRun *run, guint input);

/* Returns: (transfer none): NULL unless the plan's @input is text that states hold as ids. */
static inline PsLexicon *ps_run_lexicon(PsRun *run, guint input) {
  PsLexicon *lexicon = atomic_load_explicit(&run->lexicons[input], memory_order_acquire);
  return lexicon != NULL || !run->needs_ids[input] ? lexicon : ps_run_fetch_lexicon(run, input);
}

/* Borrows all its arguments but @limits, which it copies. */
PsRun *ps_run_new(const PsPlan *plan, PsReadView view, const PsKernels *kernels,
                  const PsLimits *limits);
void ps_run_free(PsRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRun, ps_run_free)

/* Fails if the run is past a limit at @now_us, or cancelled. */
gboolean ps_run_check(const PsRun *run, gint64 now_us, GError **error);

/* The same, now, for a caller that holds @n_bytes which it has not charged. */
gboolean ps_run_check_holding(const PsRun *run, gsize n_bytes, GError **error);

/* The same, for loops: it looks at the clock for one @row in many. */
static inline gboolean ps_run_check_now_and_then(const PsRun *run, guint64 row, GError **error) {
  enum { ROWS_BETWEEN_CHECKS = 1024 };
  return row % ROWS_BETWEEN_CHECKS != 0 || ps_run_check(run, g_get_monotonic_time(), error);
}
