/* How each kind of accumulator keeps its state for one group. All zeros is the empty state, and
 * states merge in any order with the same result (for doubles, within rounding).
 * Threads: one at a time for a state. */
#pragma once
#include "compute/kernels/ps-kernels.h"
#include "compute/plan/ps-plan.h"
#include "compute/state/ps-bins.h"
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
  /* These four are NULL for a state that is only its own bytes. */
  void (*put)(gconstpointer state, GString *out, const PsGatherContext *context);
  void (*take)(gpointer empty_state, PsReader *reader, const PsGatherContext *context);
  void (*clear)(gpointer state);
  gsize (*measure)(gconstpointer state); /* the memory that it points to */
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

/* Returns: @metric of @values alone, which are in its gatherer's form. Text is one of theirs. */
PsValue ps_gather_once(const PsMetric *metric, const PsDatum *values, gsize n_values,
                       const PsGatherContext *context);

/* Restates a metric's value in @type. A quantile comes with only the decimals that it needs. */
PsValue ps_value_restate(PsValue value, PsType type);

/* The state of both PS_GATHER_COUNT and PS_GATHER_SUM. That of PS_GATHER_MOMENTS is a PsMoments.
 * Scans add to these three in bulk. */
typedef struct {
  PsInt128 sum;
  guint64 count;
} PsSum;

/* The state of PS_GATHER_SAMPLES. A scan lists values; only bins travel. To finish, it must have
 * either values alone, or settled bins that are one value wide at the metric's level. */
typedef struct {
  PsValueRun *runs; /* a list, so that neither growing nor merging copies anything */
  guint64 count;    /* of their values */
  PsBins bins;
} PsSamples;

/* Moves the values to the bins, as ps_bins_add() says. */
void ps_samples_bin(PsSamples *samples, const PsBins *within, gsize most_bins, PsBudget *budget);
/* Adds the bins that decide the quantile at @level to those of @wanted. */
void ps_samples_pick(const PsSamples *samples, guint32 level, PsSamples *wanted);
