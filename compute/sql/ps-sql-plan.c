/* From selects to plans. Those of a union that have the same table and aggregates share one, as the
 * facets of a selector do: each is a grouping, in the pass of its conditions. */
#include "compute/plan/ps-plan-private.h"
#include "compute/sql/ps-select.h"

enum { MOST_SHARERS = 64 }; /* each may need a pass, and so a bit */

static gboolean may_share(const PsSelect *a, const PsSelect *b) {
  if (a->schema != b->schema || !a->is_grouped || !b->is_grouped || a->prunings->len > 0 ||
      b->prunings->len > 0 || a->aggregates->len != b->aggregates->len)
    return FALSE;
  for (guint i = 0; i < a->aggregates->len; i++)
    if (!ps_aggregate_equal(ps_select_aggregate(a, i), ps_select_aggregate(b, i))) return FALSE;
  return TRUE;
}

static const PsSelect *member_of(const PsSqlQuery *query, const GArray *scan, guint nth) {
  return &query->selects[g_array_index(scan, guint, nth)];
}

static gboolean may_join(const PsSqlQuery *query, const PsSelect *select, const GArray *scan) {
  return scan->len < MOST_SHARERS && may_share(member_of(query, scan, 0), select);
}

void ps_sql_share_scans(PsSqlQuery *query) {
  GPtrArray *scans = query->scans =
      ps_pool_adopt(query->pool, g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                    (GDestroyNotify)g_ptr_array_unref);
  for (guint i = 0; i < query->n_selects; i++) {
    PsSelect *select = &query->selects[i];
    if (select->schema == NULL) continue;
    while (select->scan < scans->len && !may_join(query, select, scans->pdata[select->scan]))
      select->scan++;
    if (select->scan == scans->len)
      g_ptr_array_add(scans, g_array_new(FALSE, FALSE, sizeof(guint)));
    GArray *scan = scans->pdata[select->scan];
    select->grouping = scan->len;
    g_array_append_val(scan, i);
  }
}

typedef struct {
  const PsExpr *condition;
  PsFilter *filter;
  guint64 passes; /* the bits of those that have it */
} Clause;

typedef struct {
  PsPool *pool;
  PsPlan *plan;
  const PsSelect *passes[MOST_SHARERS]; /* a select of each */
  guint n_passes;
  GArray *clauses;
} Planner;

static const PsColumn *derive(const Planner *planner, const PsExpr *value) {
  return ps_plan_derive(planner->plan, value, ps_place_text(value->place, planner->pool));
}

static gboolean have_same_conditions(const PsSelect *a, const PsSelect *b) {
  if (a->conditions->len != b->conditions->len) return FALSE;
  for (guint i = 0; i < a->conditions->len; i++)
    if (!ps_expr_equal(a->conditions->pdata[i], b->conditions->pdata[i])) return FALSE;
  return TRUE;
}

/* Computed conditions are not shared, as each pass must try them in its own order. */
static void add_clause(const Planner *planner, const PsExpr *condition, guint64 bit) {
  for (guint i = 0; planner->n_passes > 1 && i < planner->clauses->len; i++) {
    Clause *known = &g_array_index(planner->clauses, Clause, i);
    if (known->filter->kind == PS_FILTER_EXPRESSION || !ps_expr_equal(known->condition, condition))
      continue;
    known->passes |= bit;
    return;
  }
  Clause clause = {condition, ps_filter_of_condition(condition, planner->plan->schema->zone), bit};
  g_array_append_val(planner->clauses, clause);
}

/* Returns: the bit of @select's pass. */
static guint64 find_pass(Planner *planner, const PsSelect *select) {
  for (guint i = 0; i < planner->n_passes; i++)
    if (have_same_conditions(planner->passes[i], select)) return (guint64)1 << i;
  guint64 bit = (guint64)1 << planner->n_passes;
  planner->passes[planner->n_passes++] = select;
  for (guint i = 0; i < select->conditions->len; i++)
    add_clause(planner, select->conditions->pdata[i], bit);
  return bit;
}

/* Returns: the column of all of @filter's tests, or NULL. */
static const PsColumn *tested_column(const PsFilter *filter) {
  if (filter->children == NULL || filter->children->len == 0) return filter->column;
  const PsColumn *column = tested_column(filter->children->pdata[0]);
  for (guint i = 1; i < filter->children->len; i++)
    if (tested_column(filter->children->pdata[i]) != column) return NULL;
  return column;
}

static void add_conjuncts(const Planner *planner) {
  guint64 all = 0;
  for (guint i = 0; i < planner->n_passes; i++) all |= (guint64)1 << i;
  for (guint i = 0; i < planner->clauses->len; i++) {
    const Clause *clause = &g_array_index(planner->clauses, Clause, i);
    ps_plan_add_conjunct(planner->plan, (PsConjunct){tested_column(clause->filter), clause->filter,
                                                     FALSE, all & ~clause->passes});
  }
}

static void add_metrics(const Planner *planner, const PsSelect *select) {
  for (guint i = 0; i < select->aggregates->len; i++) {
    const PsAggregate *aggregate = ps_select_aggregate(select, i);
    PsMetric metric = aggregate->metric;
    metric.name = g_strdup(ps_place_text(aggregate->place, planner->pool));
    metric.column = aggregate->argument != NULL ? derive(planner, aggregate->argument) : NULL;
    ps_plan_append_metric(planner->plan, metric);
  }
  planner->plan->n_shown_metrics = select->aggregates->len;
}

static PsKey key_of(const Planner *planner, const PsExpr *value) {
  PsTimeUnit unit = ps_expr_time_unit(value);
  const PsExpr *time = unit != PS_UNIT_NONE ? value->args[value->n_args - 1] : value;
  return time->kind == PS_EXPR_COLUMN ? ps_key_of_column(derive(planner, time), unit)
                                      : ps_key_of_column(derive(planner, value), PS_UNIT_NONE);
}

static void add_grouping(const Planner *planner, const PsSelect *select, guint index) {
  PsGrouping *grouping = ps_plan_edit_grouping(planner->plan, index);
  for (guint i = 0; i < select->keys->len; i++)
    ps_plan_add_key(planner->plan, grouping, key_of(planner, select->keys->pdata[i]));
  if (!select->is_paged_by_scan) return;
  ps_grouping_set_page(grouping, select->page.limit, select->page.offset);
  for (guint i = 0; i < select->page.sorts->len; i++) {
    const PsSort *sort = ps_page_sort(&select->page, i);
    gboolean is_metric = sort->value->index < PS_FIRST_KEY_SLOT;
    ps_grouping_add_order(grouping, is_metric, sort->is_descending,
                          (guint)sort->value->index - (is_metric ? 0 : PS_FIRST_KEY_SLOT));
  }
}

/* Records have their nulls last, so putting them first takes a key of its own. */
static void sort_nulls_first(const Planner *planner, const PsSort *sort) {
  PsExpr is_null = {PS_EXPR_IS_NULL, {PS_BOOLEAN, 0}, sort->value->place,
                    &sort->value,    .n_args = 1,     .n_nodes = sort->value->n_nodes + 1};
  ps_plan_sort_records(
      planner->plan, key_of(planner, ps_pool_copy(planner->pool, &is_null, sizeof is_null)), TRUE);
}

static void add_listing(const Planner *planner, const PsSelect *select) {
  PsPlan *plan = planner->plan;
  ps_plan_begin_listing(plan, select->page.limit, select->page.offset);
  for (guint i = 0; i < select->fetched->len; i++)
    g_ptr_array_add(plan->record_columns,
                    (gpointer)derive(planner, g_array_index(select->fetched, PsOutput, i).value));
  for (guint i = 0; i < select->page.sorts->len; i++) {
    const PsSort *sort = ps_page_sort(&select->page, i);
    if (sort->has_nulls_first) sort_nulls_first(planner, sort);
    ps_plan_sort_records(plan, key_of(planner, sort->value), sort->is_descending);
  }
  ps_plan_end_listing(plan);
}

PsPlan *ps_sql_query_plan(const PsSqlQuery *query, guint scan) {
  const GArray *members = query->scans->pdata[scan];
  const PsSelect *first = member_of(query, members, 0);
  g_autoptr(GArray) clauses = g_array_new(FALSE, FALSE, sizeof(Clause));
  Planner planner = {query->pool, ps_plan_new_empty(first->schema), .clauses = clauses};
  PsPlan *plan = planner.plan;
  plan->no_total = TRUE;
  if (first->prunings->len > 0) plan->prunings = g_array_ref(first->prunings);
  add_metrics(&planner, first);
  for (guint i = 0; i < members->len; i++) {
    const PsSelect *select = member_of(query, members, i);
    ps_plan_join_pass(plan, (PsPass){.bit = find_pass(&planner, select)},
                      ps_plan_add_grouping(plan, PS_NO_LIMIT, 0));
    if (select->is_grouped)
      add_grouping(&planner, select, i);
    else
      add_listing(&planner, select);
  }
  add_conjuncts(&planner);
  ps_plan_settle_groupings(plan, TRUE);
  return plan;
}
