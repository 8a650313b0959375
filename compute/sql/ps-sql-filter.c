/* From conditions to the filters that selectors have, which use pair rows and codes. A condition
 * that they cannot say in full is computed for each record that the others leave. */
#include "compute/sql/ps-select.h"

/* The part of a test that reads a column. */
typedef struct {
  const PsColumn *column;
  PsInt128 factor; /* by which a cast multiplies its ordinals */
  gboolean is_day; /* of a timestamp */
  GTimeZone *zone;
} Subject;

static gboolean find_subject(const PsExpr *expr, GTimeZone *zone, Subject *subject) {
  *subject = (Subject){expr->column, 1, FALSE, zone};
  if (expr->kind == PS_EXPR_COLUMN) return TRUE;
  const PsExpr *inner = expr->n_args > 0 ? expr->args[expr->n_args - 1] : expr;
  if (inner->kind != PS_EXPR_COLUMN) return FALSE;
  subject->column = inner->column;
  subject->is_day = inner->type.kind == PS_TIMESTAMP && ps_expr_time_unit(expr) == PS_UNIT_DAY;
  if (subject->is_day) return TRUE;
  if (expr->kind != PS_EXPR_CAST || expr->precision != 0 || !ps_type_is_exact_number(expr->type) ||
      !ps_type_is_exact_number(inner->type) || expr->type.scale < inner->type.scale)
    return FALSE;
  subject->factor = ps_power_of_ten(expr->type.scale - inner->type.scale);
  return TRUE;
}

/* The column's ordinals for which the subject equals @constant. */
static PsLiteral ordinals_of(const Subject *subject, PsScalar constant) {
  if (subject->column->type.kind == PS_DOUBLE) {
    gint64 ordinal = ps_ordinal_from_double(constant.real);
    return (PsLiteral){ordinal, ordinal};
  }
  if (subject->is_day) {
    gint64 midnight = (gint64)constant.number * G_TIME_SPAN_DAY;
    return (PsLiteral){ps_instant_from_wall(midnight, subject->zone),
                       ps_instant_from_wall(midnight + G_TIME_SPAN_DAY, subject->zone) - 1};
  }
  PsInt128 whole = constant.number / subject->factor, rest = constant.number % subject->factor;
  return (PsLiteral){whole + (rest > 0), whole - (rest < 0)};
}

static PsFilter *lower_list(const Subject *subject, const PsScalar *list, guint n_listed) {
  if (subject->is_day && n_listed != 1) return NULL;
  if (subject->is_day)
    return ps_filter_new_day(subject->column, ordinals_of(subject, *list), subject->zone);
  PsFilter *filter = ps_filter_new_blank(PS_FILTER_VALUES, subject->column);
  for (guint i = 0; i < n_listed; i++) {
    PsDatum datum = {.text = list[i].text};
    if (subject->column->type.kind != PS_TEXT) {
      PsLiteral literal = ordinals_of(subject, list[i]);
      datum.ordinal = (gint64)literal.first;
      if (literal.first != literal.last || literal.first != datum.ordinal) continue;
    }
    g_array_append_val(filter->values, datum);
  }
  return filter;
}

static PsFilter *lower_bound(const Subject *subject, PsOutcomes outcomes, PsScalar constant) {
  gboolean is_below = (outcomes & PS_LESS) != 0, or_equal = (outcomes & PS_EQUAL) != 0;
  if (subject->column->type.kind != PS_TEXT)
    return ps_filter_new_ordinal_bound(subject->column, ordinals_of(subject, constant),
                                       subject->zone, is_below, or_equal);
  PsFilter *filter = ps_filter_new_blank(PS_FILTER_RANGE, subject->column);
  *(is_below ? &filter->high : &filter->low) = (PsBound){TRUE, or_equal, {.text = constant.text}};
  return filter;
}

static PsFilter *lower_comparison(const PsExpr *test, GTimeZone *zone) {
  gboolean is_mirrored = test->args[0]->kind == PS_EXPR_CONSTANT;
  const PsExpr *constant = test->args[!is_mirrored];
  PsOutcomes outcomes = test->outcomes;
  Subject subject;
  if (constant->kind != PS_EXPR_CONSTANT || constant->is_null ||
      !find_subject(test->args[is_mirrored], zone, &subject))
    return NULL;
  if (outcomes != PS_EQUAL && outcomes != (PS_LESS | PS_GREATER))
    return lower_bound(&subject, is_mirrored ? outcomes ^ (PS_LESS | PS_GREATER) : outcomes,
                       constant->constant);
  PsFilter *filter = lower_list(&subject, &constant->constant, 1);
  if (outcomes != PS_EQUAL) ps_filter_negate(filter);
  return filter;
}

/* Returns: a test of one column that is unknown only where that has no value, or NULL. */
static PsFilter *lower_test(const PsExpr *test, GTimeZone *zone) {
  Subject subject;
  if (test->kind == PS_EXPR_COMPARE) return lower_comparison(test, zone);
  if (test->kind == PS_EXPR_COLUMN)
    return lower_list(&(Subject){test->column, 1, FALSE, zone}, &(PsScalar){.number = TRUE}, 1);
  if (test->kind == PS_EXPR_IN && !test->lists_null && find_subject(test->args[0], zone, &subject))
    return lower_list(&subject, test->list, test->n_listed);
  if (test->kind != PS_EXPR_MATCH || test->args[0]->kind != PS_EXPR_COLUMN) return NULL;
  PsFilter *filter = ps_filter_new_blank(PS_FILTER_PATTERN, test->args[0]->column);
  filter->pattern = ps_pattern_ref(test->pattern);
  return filter;
}

static PsFilter *lower_between(const PsExpr *both, GTimeZone *zone) {
  g_autoptr(PsFilter) low = lower_test(both->args[0], zone), high = lower_test(both->args[1], zone);
  if (low == NULL || high == NULL || low->kind != PS_FILTER_RANGE ||
      high->kind != PS_FILTER_RANGE || low->column != high->column || low->high.is_set ||
      high->low.is_set || low->is_negated || high->is_negated)
    return NULL;
  low->high = high->high;
  return g_steal_pointer(&low);
}

/* Returns: what @expr is the greatest of in each record, or NULL if it is something else. */
static const PsExpr *unwrap_greatest(const PsExpr *expr) {
  return expr->kind == PS_EXPR_WITHIN && expr->column == NULL &&
                 ps_metric_unpack(expr->index).function == PS_MAX
             ? expr->args[0]
             : NULL;
}

/* Whether some value passes @test, which is what a filter asks of a multi-valued column. */
static PsFilter *lower_some(const PsExpr *test, GTimeZone *zone) {
  g_autoptr(PsFilter) filter = test->kind == PS_EXPR_AND && test->n_args == 2
                                   ? lower_between(test, zone)
                                   : lower_test(test, zone);
  /* Only negating makes an ALL_OF of one test. */
  if (filter == NULL || filter->is_negated || filter->kind == PS_FILTER_ALL_OF) return NULL;
  return g_steal_pointer(&filter);
}

static PsFilter *lower_missing(const PsExpr *value) {
  if (unwrap_greatest(value) != NULL) value = unwrap_greatest(value);
  return value->kind == PS_EXPR_COLUMN ? ps_filter_new_blank(PS_FILTER_MISSING, value->column)
                                       : NULL;
}

/* Returns: NULL if it cannot be done. */
static PsFilter *lower(const PsExpr *condition, GTimeZone *zone) {
  if (condition->kind == PS_EXPR_NOT) {
    PsFilter *filter = lower(condition->args[0], zone);
    if (filter != NULL) ps_filter_negate(filter);
    return filter;
  }
  if (condition->kind == PS_EXPR_IS_NULL) return lower_missing(condition->args[0]);
  if (unwrap_greatest(condition) != NULL) return lower_some(unwrap_greatest(condition), zone);
  if (condition->kind == PS_EXPR_CONSTANT && !condition->is_null)
    return ps_filter_new_junction(condition->constant.number ? PS_FILTER_ALL_OF : PS_FILTER_ANY_OF);
  if (condition->kind != PS_EXPR_AND && condition->kind != PS_EXPR_OR)
    return lower_test(condition, zone);
  g_autoptr(PsFilter) junction =
      ps_filter_new_junction(condition->kind == PS_EXPR_AND ? PS_FILTER_ALL_OF : PS_FILTER_ANY_OF);
  for (guint i = 0; i < condition->n_args; i++) {
    PsFilter *child = lower(condition->args[i], zone);
    if (child == NULL) return NULL;
    g_ptr_array_add(junction->children, child);
  }
  return g_steal_pointer(&junction);
}

PsFilter *ps_filter_of_condition(const PsExpr *condition, GTimeZone *zone) {
  PsFilter *filter = lower(condition, zone);
  if (filter != NULL) return filter;
  filter = ps_filter_new_blank(PS_FILTER_EXPRESSION, NULL);
  filter->expr = condition;
  return filter;
}
