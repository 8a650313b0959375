/* How each kind of accumulator keeps its state for one group. All zeros is the empty state, and
 * states merge in any order with the same result (for doubles, within rounding).
 * Threads: one at a time for a state. */
#pragma once
#include "compute/kernels/ps-kernels.h"
#include "compute/plan/ps-plan.h"
#include "compute/state/ps-lexicon.h"

/* What a state's methods may need. */
typedef struct {
  PsType type;        /* of the column */
  GTimeZone *zone;    /* nullable */
  PsLexicon *lexicon; /* if the values are ids */
  PsBudget *budget;
  const PsKernels *kernels;
} PsGatherContext;

/* Values for some groups' states. */
typedef struct {
  guint8 *states; /* group 0's */
  gsize stride;
  const guint32 *groups; /* of each value; NULL if all are group 0's */
  const PsDatum *values;
  gsize n_values;
} PsFeed;

static inline gpointer ps_feed_state(const PsFeed *feed, gsize index) {
  return feed->groups != NULL ? feed->states + feed->groups[index] * feed->stride : feed->states;
}

typedef enum {
  PS_AS_CODES, /* undecoded: only their presence means anything */
  PS_AS_DATA,
  PS_AS_IDS, /* as data, but text as lexicon ids */
} PsValueForm;

typedef struct {
  gsize state_bytes;
  PsValueForm form;
  void (*add)(const PsFeed *feed, const PsGatherContext *context);
  /* May take over what @other holds, which is then only cleared. */
  void (*merge)(gpointer state, gpointer other, const PsGatherContext *context);
  /* Text in the result is borrowed from the state. A double may be infinite. */
  PsValue (*finish)(gconstpointer state, const PsMetric *metric, const PsGatherContext *context);
  /* These three are NULL for a state that is only its own bytes. */
  void (*put)(gconstpointer state, GString *out, const PsGatherContext *context);
  void (*take)(gpointer empty_state, PsReader *reader, const PsGatherContext *context);
  void (*clear)(gpointer state);
} PsGatherer;

extern const PsGatherer ps_gather_count, ps_gather_sum, ps_gather_moments, ps_gather_reals,
    ps_gather_extremes, ps_gather_distinct, ps_gather_sketch, ps_gather_samples,
    ps_gather_histogram;

static inline const PsGatherer *ps_gatherer(PsGatherKind kind) {
  static const PsGatherer *const gatherers[] = {
      [PS_GATHER_COUNT] = &ps_gather_count,         [PS_GATHER_SUM] = &ps_gather_sum,
      [PS_GATHER_MOMENTS] = &ps_gather_moments,     [PS_GATHER_REALS] = &ps_gather_reals,
      [PS_GATHER_EXTREMES] = &ps_gather_extremes,   [PS_GATHER_DISTINCT] = &ps_gather_distinct,
      [PS_GATHER_SKETCH] = &ps_gather_sketch,       [PS_GATHER_SAMPLES] = &ps_gather_samples,
      [PS_GATHER_HISTOGRAM] = &ps_gather_histogram,
  };
  return gatherers[kind];
}

/* The state of both PS_GATHER_COUNT and PS_GATHER_SUM. That of PS_GATHER_MOMENTS is a PsMoments.
 * Scans add to these three in bulk. */
typedef struct {
  PsInt128 sum;
  guint64 count;
} PsSum;
