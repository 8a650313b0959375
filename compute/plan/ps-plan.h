/* A query, checked against a schema and broken into what a scan has to do.
 *
 * A *grouping* is one table of the answer: the totals or groups, or one facet. A *pass* is one set
 * of matching records, and feeds some groupings. Pass 0 has every condition; a facet whose own
 * column is filtered gets a pass without those conditions, and shares get one with only the
 * scope's. The parts of a UNION ALL that share a scan are groupings too, with a pass for each set
 * of conditions. Threads: immutable once built. It borrows the schema. */
#pragma once
#include "compute/plan/ps-derived.h"
#include "compute/plan/ps-filter.h"
#include "compute/plan/ps-terms.h"

enum {
  PS_MAX_CONDITIONS = 1000,
  PS_MAX_METRICS = 256,
  PS_MAX_KEYS = 16,
  PS_MAX_FACETS = 10000,
  PS_MAX_SEARCH_BYTES = 1024,
  PS_MAX_TICKS = 1000, /* a longer list was not ticked by hand, and is not kept in its facet */
};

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

/* What @metric needs of values of @type. */
PsGatherKind ps_gather_kind(const PsMetric *metric, PsType type);

typedef struct {
  PsGatherKind kind;
  const PsColumn *column;
  guint input;
} PsAccumulator;

typedef struct {
  const PsColumn *column; /* all that the filter tests; nullable */
  PsFilter *filter;
  gboolean is_scope;
  guint64 waivers; /* the bits of the passes that go without it */
} PsConjunct;

/* Hides the items of a repeated group that do not meet a condition, from all but the conjuncts. */
typedef struct {
  const PsColumn *group;
  const PsExpr *condition;
} PsPruning;

typedef struct {
  gboolean is_metric, is_descending;
  guint index;         /* into the plan's metrics, or the keys beside this */
  gboolean is_natural; /* text goes by ps_natural_compare() */
} PsOrder;

typedef struct {
  GArray *keys;  /* PsKey */
  GArray *order; /* PsOrder; ends with all the keys, so there are no ties */
  guint64 limit, offset;
  gboolean is_facet, drops_missing;
  gboolean is_itemized;   /* its keys and measures go together item by item */
  gboolean has_own_order; /* so the request's does not apply */
} PsGrouping;

typedef struct {
  guint grouping;
  /* 0, or a grouping that is in no pass. The groups of the ticks and of missing values move there
   * after a scan, so that no limit drops them. */
  guint pinned;
  GArray *ticks; /* PsDatum, ascending: what conditions ask its column to be; NULL if it has none */
  const PsPattern *search; /* nullable */
  gboolean is_found;       /* by "*", so it is shown only if it has values, and by relevance */
  gboolean is_bare;        /* only named, so that a repeat means nothing */
} PsFacet;

typedef struct {
  const PsColumn *unfiltered; /* nullable */
  gboolean is_scope;
  guint64 bit;       /* 0 unless a conjunct may be waived */
  GArray *groupings; /* guint indexes */
} PsPass;

static inline gboolean ps_pass_obeys(const PsPass *pass, const PsConjunct *conjunct) {
  if (conjunct->waivers & pass->bit) return FALSE;
  return conjunct->is_scope ||
         (!pass->is_scope && (pass->unfiltered == NULL || pass->unfiltered != conjunct->column));
}

typedef struct {
  const PsSchema *schema;
  GArray *conjuncts; /* PsConjunct */
  GArray *prunings;  /* PsPruning; nullable */
  GArray *metrics;   /* PsMetric; those past n_shown_metrics are only ordered by */
  guint n_shown_metrics;
  GArray *accumulators; /* PsAccumulator */
  GArray *groupings;    /* PsGrouping, the main one first */
  GArray *facets;       /* PsFacet */
  guint64 max_facets;
  guint scope;       /* the grouping of the scope's totals; 0 unless shares are shown */
  GArray *passes;    /* PsPass */
  GPtrArray *inputs; /* PsColumn: each that keys and accumulators read, once */
  /* Both NULL unless records are wanted. The keys are those that sort them. */
  PsGrouping *records;
  GPtrArray *record_columns;
  gboolean no_total;
  GPtrArray *derived; /* PsDerived; nullable */
  /* Private. */
  GHashTable *input_numbers;
  GPtrArray *searches;
  PsPool *pool; /* nullable */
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

/* Whether some items of @field may be hidden. */
gboolean ps_plan_prunes(const PsPlan *plan, const PsColumn *field);

static inline const PsGrouping *ps_plan_grouping(const PsPlan *plan, guint index) {
  return &g_array_index(plan->groupings, PsGrouping, index);
}

static inline const PsFacet *ps_plan_facet(const PsPlan *plan, guint index) {
  return &g_array_index(plan->facets, PsFacet, index);
}

static inline const PsMetric *ps_plan_metric(const PsPlan *plan, guint index) {
  return &g_array_index(plan->metrics, PsMetric, index);
}

static inline const PsAccumulator *ps_plan_accumulator(const PsPlan *plan, guint index) {
  return &g_array_index(plan->accumulators, PsAccumulator, index);
}

static inline const PsKey *ps_grouping_key(const PsGrouping *grouping, guint index) {
  return &g_array_index(grouping->keys, PsKey, index);
}

/* Appends lines for people. */
void ps_plan_explain(const PsPlan *plan, GString *out);
