/* One SELECT with its names looked up. Private to compute/sql.
 *
 * A scan gives it rows of *slots*: a group's aggregates and keys or, if it is not grouped, a
 * record's fetched values. Its outputs are expressions over those.
 * Threads: immutable once bound. All of it is in the statement's pool. */
#pragma once
#include "compute/expression/ps-projection.h"
#include "compute/sql/ps-sql.h"

enum { PS_FIRST_KEY_SLOT = PS_MAX_METRICS };

typedef struct {
  PsMetric metric;        /* without a name or a column */
  const PsExpr *argument; /* NULL for count(*) */
  PsPlace place;
} PsAggregate;

static inline gboolean ps_aggregate_equal(const PsAggregate *a, const PsAggregate *b) {
  return ps_metric_pack(&a->metric) == ps_metric_pack(&b->metric) &&
         (a->argument == NULL || ps_expr_equal(a->argument, b->argument));
}

typedef struct {
  const PsExpr *value;
  gboolean is_descending, has_nulls_first;
} PsSort;

typedef struct {
  GArray *sorts; /* PsSort */
  gint64 limit, offset;
} PsPage;

/* A repeated group of which a test, judged apart, asks. */
typedef struct {
  const PsColumn *group;
  PsPlace place;
  gboolean asks_for_none;
  gboolean is_conjoined; /* with another, which a different item may pass */
} PsMention;

typedef struct {
  const PsSchema *schema; /* NULL without FROM: there is then one group, with no slots */
  GTimeZone *zone;        /* its table's, or else that of its union's first */
  GPtrArray *conditions;  /* PsExpr, of the record; all must be true */
  GArray *prunings;       /* PsPruning */
  GArray *lifted;         /* PsMention, in the FILTER of an aggregate above that group; nullable */
  gboolean is_grouped;
  GArray *aggregates; /* PsAggregate */
  GPtrArray *keys;    /* PsExpr */
  GArray *fetched;    /* PsOutput; only if it is not grouped */

  const PsExpr *having; /* nullable */
  GArray *outputs;      /* PsOutput */
  gboolean is_distinct; /* and its groups do not see to that */
  PsPage page;          /* sorted by slots if it is grouped, and otherwise by the record */
  gboolean is_paged_by_scan;

  guint scan, grouping; /* where its rows come from */
} PsSelect;

struct PsSqlQuery {
  PsPool *pool;
  PsSelect *selects; /* on a node, those of other scans are zeros */
  guint n_selects;
  GPtrArray *scans; /* a GArray of the guint indexes of each one's selects */
  PsPage page;      /* of a union; sorted by slots, which are its outputs */
  gint64 now_us;
};

static inline const PsOutput *ps_select_output(const PsSelect *select, guint index) {
  return &g_array_index(select->outputs, PsOutput, index);
}

static inline const PsAggregate *ps_select_aggregate(const PsSelect *select, guint index) {
  return &g_array_index(select->aggregates, PsAggregate, index);
}

static inline const PsSort *ps_page_sort(const PsPage *page, guint index) {
  return &g_array_index(page->sorts, PsSort, index);
}

/* ps-sql-filter.c. Returns: (transfer full): the quickest filter that selects where @condition is
 * true. */
PsFilter *ps_filter_of_condition(const PsExpr *condition, GTimeZone *zone);

/* ps-sql-plan.c. Gives each select with a table its scan and its grouping. */
void ps_sql_share_scans(PsSqlQuery *query);
