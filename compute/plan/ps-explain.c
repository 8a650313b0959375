/* A plan in words. It shows values as they were understood, which is what a surprised user needs.
 */
#include "compute/language/ps-syntax.h"
#include "compute/plan/ps-plan.h"

enum { MAX_SHOWN_VALUES = 8 };

static void append_datum(const PsPlan *plan, const PsColumn *column, PsDatum datum, GString *out) {
  PsValue value = ps_datum_to_value(column->type, datum, plan->schema->zone);
  if (column->type.kind == PS_TEXT)
    ps_syntax_append_quoted(datum.text, out);
  else
    ps_value_append(&value, out);
}

static void append_values(const PsPlan *plan, const PsFilter *filter, GString *out) {
  guint n_values = filter->values->len;
  g_string_append(out, n_values == 1 ? " = " : " in [");
  for (guint i = 0; i < MIN(n_values, MAX_SHOWN_VALUES); i++) {
    if (i > 0) g_string_append(out, ", ");
    append_datum(plan, filter->column, g_array_index(filter->values, PsDatum, i), out);
  }
  if (n_values > MAX_SHOWN_VALUES)
    g_string_append_printf(out, " and %u more", n_values - MAX_SHOWN_VALUES);
  if (n_values != 1) g_string_append_c(out, ']');
}

static void append_range(const PsPlan *plan, const PsFilter *filter, GString *out) {
  if (filter->low.is_set) {
    g_string_append(out, filter->low.is_included ? " >= " : " > ");
    append_datum(plan, filter->column, filter->low.at, out);
  }
  if (filter->low.is_set == filter->high.is_set)
    g_string_append(out, filter->low.is_set ? " and" : " has any value");
  if (filter->high.is_set) {
    g_string_append(out, filter->high.is_included ? " <= " : " < ");
    append_datum(plan, filter->column, filter->high.at, out);
  }
}

static void append_source(PsPlace place, GString *out) {
  g_autoptr(PsPool) pool = ps_pool_new();
  g_string_append(out, ps_place_text(place, pool));
}

static void append_filter(const PsPlan *plan, const PsFilter *filter, GString *out) {
  if (filter->kind == PS_FILTER_EXPRESSION) {
    append_source(filter->expr->place, out);
    g_string_append(out, ", computed for each record");
    return;
  }
  if (filter->children != NULL) {
    g_string_append(out, filter->children->len > 0 ? "(" : "(nothing");
    for (guint i = 0; i < filter->children->len; i++) {
      if (i > 0) g_string_append(out, filter->kind == PS_FILTER_ALL_OF ? " and " : " or ");
      append_filter(plan, filter->children->pdata[i], out);
    }
    g_string_append_c(out, ')');
    return;
  }
  g_string_append_printf(out, "%s%s", filter->is_negated ? "not " : "", filter->column->name);
  if (filter->kind == PS_FILTER_MISSING) g_string_append(out, " = null");
  if (filter->kind == PS_FILTER_VALUES) append_values(plan, filter, out);
  if (filter->kind == PS_FILTER_RANGE) append_range(plan, filter, out);
  if (filter->kind == PS_FILTER_PATTERN)
    ps_syntax_append_quoted(ps_pattern_source(filter->pattern), g_string_append(out, " =~ "));
}

static void append_order(const PsPlan *plan, const PsGrouping *grouping, GString *out) {
  for (guint i = 0; i < grouping->order->len; i++) {
    const PsOrder *order = &g_array_index(grouping->order, PsOrder, i);
    if (i > 0 && !order->is_metric && !order[-1].is_metric && order[-1].index == order->index)
      continue;
    g_string_append_printf(
        out, "%s%s%s", i == 0 ? "; order " : ", ", order->is_descending ? "-" : "",
        order->is_metric ? g_array_index(plan->metrics, PsMetric, order->index).name
                         : ps_grouping_key(grouping, order->index)->name);
  }
  if (grouping->limit != G_MAXINT64)
    g_string_append_printf(out, "; limit %" G_GUINT64_FORMAT, grouping->limit);
  if (grouping->offset != 0)
    g_string_append_printf(out, "; offset %" G_GUINT64_FORMAT, grouping->offset);
  g_string_append_c(out, '\n');
}

static void append_pass(const PsPlan *plan, const PsPass *pass, GString *out) {
  for (guint i = 0; i < pass->groupings->len; i++) {
    guint index = g_array_index(pass->groupings, guint, i);
    const PsGrouping *grouping = ps_plan_grouping(plan, index);
    if (grouping->keys->len == 0) continue;
    g_string_append(out, grouping->is_facet ? "facet: " : "group: ");
    for (guint k = 0; k < grouping->keys->len; k++)
      g_string_append_printf(out, "%s%s", k > 0 ? ", " : "", ps_grouping_key(grouping, k)->name);
    if (pass->unfiltered != NULL) g_string_append(out, ", without its own filter");
    if (grouping->is_itemized) g_string_append(out, ", item by item");
    if (plan->passes->len > 1 && pass->bit != 0)
      g_string_append_printf(out, ", in pass %d", __builtin_ctzll(pass->bit) + 1);
    append_order(plan, grouping, out);
  }
}

static void append_waivers(guint64 waivers, GString *out) {
  for (guint64 left = waivers; left != 0; left &= left - 1)
    g_string_append_printf(out, "%s%d", left == waivers ? "; not in pass " : ", ",
                           __builtin_ctzll(left) + 1);
}

void ps_plan_explain(const PsPlan *plan, GString *out) {
  for (guint i = 0; i < plan->conjuncts->len; i++) {
    const PsConjunct *conjunct = &g_array_index(plan->conjuncts, PsConjunct, i);
    append_filter(plan, conjunct->filter,
                  g_string_append(out, conjunct->is_scope ? "scope: " : "filter: "));
    append_waivers(conjunct->waivers, out);
    g_string_append_c(out, '\n');
  }
  for (guint i = 0; plan->prunings != NULL && i < plan->prunings->len; i++) {
    const PsPruning *pruning = &g_array_index(plan->prunings, PsPruning, i);
    g_string_append_printf(out, "items of %s: only those with ", pruning->group->name);
    append_source(pruning->condition->place, out);
    g_string_append_c(out, '\n');
  }
  for (guint i = 0; i < plan->n_shown_metrics; i++)
    g_string_append_printf(out, "%s%s", i == 0 ? "metrics: " : ", ",
                           g_array_index(plan->metrics, PsMetric, i).name);
  if (plan->n_shown_metrics > 0) g_string_append_c(out, '\n');
  for (guint i = 0; i < plan->passes->len; i++)
    append_pass(plan, &g_array_index(plan->passes, PsPass, i), out);
  if (plan->records == NULL) return;
  g_string_append_printf(out, "records: %u columns", plan->record_columns->len);
  append_order(plan, plan->records, out);
}
