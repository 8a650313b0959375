/* What a plan computes rather than reads, and which of it goes item by item. */
#include "compute/plan/ps-plan-private.h"

gboolean ps_plan_prunes(const PsPlan *plan, const PsColumn *field) {
  for (guint i = 0; plan->prunings != NULL && i < plan->prunings->len; i++)
    if (ps_field_is_within(field, g_array_index(plan->prunings, PsPruning, i).group)) return TRUE;
  return FALSE;
}

const PsColumn *ps_plan_derive(PsPlan *plan, const PsExpr *expr, const char *name) {
  if (expr->kind == PS_EXPR_COLUMN && !ps_plan_prunes(plan, expr->column)) return expr->column;
  if (plan->derived == NULL) plan->derived = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < plan->inputs->len; i++) {
    const PsDerived *known = ps_column_derived(plan->inputs->pdata[i]);
    if (known != NULL && ps_expr_equal(known->expr, expr)) return &known->column;
  }
  PsDerived *derived = g_new(PsDerived, 1);
  const PsColumn *scope = ps_expr_scope(expr);
  PsType type = expr->type.kind != PS_NULL ? expr->type : (PsType){PS_INTEGER, 0};
  *derived =
      (PsDerived){{.id = PS_DERIVED_ID, .name = (char *)name, .type = type, .multi = scope != NULL},
                  expr,
                  scope};
  g_ptr_array_add(plan->derived, derived);
  return &derived->column;
}

static gboolean lies_in(const PsColumn *column, const PsColumn *scope) {
  return ps_field_is_within(ps_column_scope(column), scope);
}

/* Whether a measure, or a key other than the @nth, lies in @scope. */
static gboolean is_shared(const PsPlan *plan, const PsGrouping *grouping, guint nth,
                          const PsColumn *scope) {
  for (guint i = 0; i < plan->accumulators->len; i++)
    if (lies_in(ps_plan_accumulator(plan, i)->column, scope)) return TRUE;
  for (guint k = 0; k < grouping->keys->len; k++)
    if (k != nth && lies_in(ps_grouping_key(grouping, k)->column, scope)) return TRUE;
  return FALSE;
}

static gboolean needs_items(const PsPlan *plan, const PsGrouping *grouping, guint nth,
                            gboolean pairs_lists) {
  const PsColumn *column = ps_grouping_key(grouping, nth)->column;
  const PsColumn *scope = ps_field_outermost_scope(ps_column_scope(column));
  if (scope == NULL) return FALSE;
  /* An item without the key is in the null group, even if others in its record have it. */
  if (ps_field_is_group(scope)) return !grouping->is_facet || is_shared(plan, grouping, nth, scope);
  return pairs_lists &&
         (ps_column_derived(column) != NULL || is_shared(plan, grouping, nth, scope));
}

void ps_plan_settle_groupings(PsPlan *plan, gboolean pairs_lists) {
  for (guint i = 0; i < plan->groupings->len; i++) {
    PsGrouping *grouping = ps_plan_edit_grouping(plan, i);
    for (guint k = 0; k < grouping->keys->len; k++) {
      ps_grouping_add_order(grouping, FALSE, FALSE, k);
      grouping->is_itemized |= needs_items(plan, grouping, k, pairs_lists);
    }
  }
}
