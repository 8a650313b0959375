/* The parts from which a plan is built. Private to compute/plan and compute/sql. */
#pragma once
#include "compute/plan/ps-plan.h"

/* Returns: (transfer full): a plan with nothing in it. */
PsPlan *ps_plan_new_empty(const PsSchema *schema);

/* Takes over @conjunct's filter. */
void ps_plan_add_conjunct(PsPlan *plan, PsConjunct conjunct);

/* Returns: the stored column that @expr is, or else a derived one. Borrows @expr and @name.
 * Prunings come first. */
const PsColumn *ps_plan_derive(PsPlan *plan, const PsExpr *expr, const char *name);

/* Takes over @metric. */
void ps_plan_append_metric(PsPlan *plan, PsMetric metric);

void ps_grouping_add_order(PsGrouping *grouping, gboolean is_metric, gboolean is_descending,
                           guint index);

/* Ends each grouping's order with its keys, and finds those that are itemized. A column of several
 * plain values is one cell to a selector, but has items if @pairs_lists. */
void ps_plan_settle_groupings(PsPlan *plan, gboolean pairs_lists);

/* Returns: the index of a new grouping, with no keys and in no pass. Earlier ones may move. */
guint ps_plan_add_grouping(PsPlan *plan, gint64 limit, gint64 offset);

static inline PsGrouping *ps_plan_edit_grouping(PsPlan *plan, guint index) {
  return &g_array_index(plan->groupings, PsGrouping, index);
}

void ps_grouping_set_page(PsGrouping *grouping, gint64 limit, gint64 offset);

/* Takes over @key. */
void ps_plan_add_key(PsPlan *plan, PsGrouping *grouping, PsKey key);

/* Adds @grouping to the pass that is like @wanted, or to a new one. */
void ps_plan_join_pass(PsPlan *plan, PsPass wanted, guint grouping);

/* Appends it to the plan's metrics. */
gboolean ps_plan_add_metric(PsPlan *plan, const char *text, GError **error);

/* Returns: @term without its sign. A column's own name may begin with one. */
const char *ps_plan_take_direction(const PsPlan *plan, const char *term, gboolean *is_descending);

gboolean ps_plan_check_page(gint64 limit, gint64 offset, GError **error);

/* ps-listing.c */

/* Has the plan want records, with no columns and in no order yet. */
void ps_plan_begin_listing(PsPlan *plan, gint64 limit, gint64 offset);
/* Takes over @key. */
void ps_plan_sort_records(PsPlan *plan, PsKey key, gboolean is_descending);
/* A record's identity breaks every tie, so that pages neither skip nor repeat. */
void ps_plan_end_listing(PsPlan *plan);
gboolean ps_plan_add_records(PsPlan *plan, const PsRecordsRequest *request, GError **error);

void ps_grouping_init(PsGrouping *grouping, gint64 limit, gint64 offset);

/* ps-facets.c */

gboolean ps_plan_add_facets(PsPlan *plan, const PsRequest *request, GError **error);
void ps_facet_clear(PsFacet *facet);
