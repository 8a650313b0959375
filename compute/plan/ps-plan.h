/* A query, checked against a schema and broken into what a scan has to do.
 *
 * A *grouping* is one table of the answer: the totals or groups, or one facet. A *pass* is one set
 * of matching records, and feeds some groupings. Pass 0 has every condition; a facet whose own
 * column is filtered gets a pass without those conditions.
 * Threads: immutable once built. It borrows the schema. */
#pragma once
#include "compute/plan/ps-filter.h"
#include "compute/plan/ps-terms.h"

enum { PS_MAX_CONDITIONS = 1000, PS_MAX_METRICS = 256, PS_MAX_KEYS = 16, PS_MAX_FACETS = 10000 };

/* What is gathered, for each group, from one column. Several metrics may share one. */
typedef enum {
  PS_GATHER_COUNT,
  PS_GATHER_SUM,
  PS_GATHER_MOMENTS,
  PS_GATHER_REALS,    /* the moments of doubles */
  PS_GATHER_EXTREMES, /* the least and greatest text */
  PS_GATHER_DISTINCT,
  PS_GATHER_SKETCH,
  PS_GATHER_SAMPLES,
  PS_GATHER_HISTOGRAM,
} PsGatherKind;

typedef struct {
  PsGatherKind kind;
  const PsColumn *column;
  guint input;
} PsAccumulator;

typedef struct {
  const PsColumn *column; /* all that the filter tests */
  PsFilter *filter;
} PsConjunct;

typedef struct {
  gboolean is_metric, is_descending;
  guint index; /* into the plan's metrics, or the keys beside this */
} PsOrder;

typedef struct {
  GArray *keys;  /* PsKey */
  GArray *order; /* PsOrder; ends with all the keys, so there are no ties */
  guint64 limit, offset;
  gboolean drops_missing;
} PsGrouping;

typedef struct {
  const PsColumn *unfiltered; /* nullable */
  GArray *groupings;          /* guint indexes */
} PsPass;

typedef struct {
  const PsSchema *schema;
  GArray *conjuncts; /* PsConjunct */
  GArray *metrics;   /* PsMetric; those past n_shown_metrics are only ordered by */
  guint n_shown_metrics;
  GArray *accumulators; /* PsAccumulator */
  GArray *groupings;    /* PsGrouping: the main one, then the facets */
  GArray *passes;       /* PsPass */
  GPtrArray *inputs;    /* PsColumn: each that keys and accumulators read, once */
  /* Both NULL unless records are wanted. The keys are those that sort them. */
  PsGrouping *records;
  GPtrArray *record_columns;
  GHashTable *input_numbers; /* private */
} PsPlan;

/* @selected (nullable) holds the conditions of @request's selector. */
PsPlan *ps_plan_new(const PsRequest *request, const PsRequest *selected, const PsSchema *schema,
                    GError **error);
void ps_plan_free(PsPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsPlan, ps_plan_free)

/* Narrows a plan that has no facets and has not run. @condition's own column is ignored, so that
 * @column may be one that has no name for users, such as the record number. */
gboolean ps_plan_add_condition(PsPlan *plan, const PsColumn *column, const PsCondition *condition,
                               GError **error);

static inline const PsGrouping *ps_plan_grouping(const PsPlan *plan, guint index) {
  return &g_array_index(plan->groupings, PsGrouping, index);
}

static inline const PsAccumulator *ps_plan_accumulator(const PsPlan *plan, guint index) {
  return &g_array_index(plan->accumulators, PsAccumulator, index);
}

static inline const PsKey *ps_grouping_key(const PsGrouping *grouping, guint index) {
  return &g_array_index(grouping->keys, PsKey, index);
}

/* Appends lines for people. */
void ps_plan_explain(const PsPlan *plan, GString *out);
