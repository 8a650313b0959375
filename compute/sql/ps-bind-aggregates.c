/* Aggregates. Each is a metric of an expression, which is null wherever its FILTER is not met. */
#include "compute/sql/ps-binder.h"

typedef enum { ANYTHING, A_VALUE, A_NUMBER, A_NUMBER_AND_LEVEL, A_TRUTH, A_CONDITION } Taking;

typedef struct {
  const char *name;
  PsFunction function;
  Taking takes;
} Form;

static const Form forms[] = {
    {"count", PS_COUNT, ANYTHING},
    {"sum", PS_SUM, A_NUMBER},
    {"avg", PS_AVG, A_NUMBER},
    {"min", PS_MIN, A_VALUE},
    {"max", PS_MAX, A_VALUE},
    {"median", PS_QUANTILE, A_NUMBER},
    {"quantile", PS_QUANTILE, A_NUMBER_AND_LEVEL},
    {"quantile_cont", PS_QUANTILE, A_NUMBER_AND_LEVEL},
    {"percentile_cont", PS_QUANTILE, A_NUMBER_AND_LEVEL},
    {"variance", PS_VARIANCE, A_NUMBER},
    {"var_samp", PS_VARIANCE, A_NUMBER},
    {"stddev", PS_STDDEV, A_NUMBER},
    {"stddev_samp", PS_STDDEV, A_NUMBER},
    {"var_pop", PS_VAR_POP, A_NUMBER},
    {"stddev_pop", PS_STDDEV_POP, A_NUMBER},
    {"count_distinct", PS_COUNT_DISTINCT, A_VALUE},
    {"approx_count_distinct", PS_APPROX_COUNT_DISTINCT, A_VALUE},
    {"approx_quantile", PS_APPROX_QUANTILE, A_NUMBER_AND_LEVEL},
    {"bool_or", PS_MAX, A_TRUTH},
    {"bool_and", PS_MIN, A_TRUTH},
    {"count_if", PS_COUNT, A_CONDITION},
};

const char *const *ps_aggregate_names(void) {
  static const char *names[G_N_ELEMENTS(forms) + 1];
  static gsize is_listed;
  if (g_once_init_enter(&is_listed)) {
    for (gsize i = 0; i < G_N_ELEMENTS(forms); i++) names[i] = forms[i].name;
    g_once_init_leave(&is_listed, TRUE);
  }
  return names;
}

static PsType quantile_type(PsType type, guint32 level) {
  guint scale = type.scale + PS_LEVEL_SCALE;
  for (; scale > type.scale && level % 10 == 0; scale--) level /= 10;
  gboolean is_exact = type.kind != PS_DOUBLE && scale <= PS_MAX_EXPR_SCALE;
  return is_exact ? (PsType){PS_DECIMAL, (guint8)scale} : (PsType){PS_DOUBLE, 0};
}

static PsType type_of(const PsAggregate *aggregate) {
  const PsMetric *metric = &aggregate->metric;
  switch (metric->function == PS_OF_DISTINCT ? metric->of_distinct : metric->function) {
    case PS_COUNT_RECORDS:
    case PS_COUNT:
    case PS_COUNT_DISTINCT:
    case PS_APPROX_COUNT_DISTINCT:
      return (PsType){PS_INTEGER, 0};
    case PS_SUM:
    case PS_MIN:
    case PS_MAX:
      return aggregate->argument->type;
    case PS_QUANTILE:
      return quantile_type(aggregate->argument->type, metric->level);
    default:
      return (PsType){PS_DOUBLE, 0};
  }
}

static gboolean bind_level(const PsBinder *binder, const PsSqlNode *node, guint32 *level) {
  const PsExpr *given = ps_bind(binder, node);
  if (given == NULL) return FALSE;
  PsValue value = given->kind == PS_EXPR_CONSTANT && !given->is_null
                      ? ps_scalar_to_value(given->constant, given->type, NULL)
                      : (PsValue){0};
  g_autofree char *digits = ps_value_to_text(&value);
  PsLiteral literal;
  if (!ps_literal_parse_number(digits, PS_LEVEL_SCALE, &literal) || literal.first != literal.last ||
      literal.first < 0 || literal.first > PS_LEVEL_ONE)
    return ps_bind_fail(binder, node->place,
                        "a quantile's level is a constant from 0 to 1 with at most %d decimals",
                        PS_LEVEL_SCALE);
  *level = (guint32)literal.first;
  return TRUE;
}

static const PsExpr *truth(const PsBinder *binder, PsPlace place) {
  return ps_expr_new_constant(&binder->maker, place,
                              (PsValue){.type = {PS_BOOLEAN, 0}, .number = TRUE});
}

static const PsExpr *only_where(const PsBinder *binder, const PsExpr *value,
                                const PsExpr *condition) {
  return ps_expr_new_case(&binder->maker, value->place, (const PsExpr *[]){condition, value}, 2);
}

static const PsExpr *bind_argument(const PsBinder *binder, const PsSqlNode *call,
                                   const Form *form) {
  const PsExprMaker *maker = &binder->maker;
  if (call->n_args == 0) return truth(binder, call->place);
  const PsExpr *value = form->takes == ANYTHING && !call->is_distinct
                            ? ps_bind_nullable(binder, call->args[0])
                            : ps_bind(binder, call->args[0]);
  if (value != NULL && form->takes >= A_TRUTH)
    value = ps_expr_as_condition(maker, value, form->name);
  if (value == NULL) return NULL;
  if (form->takes == A_CONDITION) return only_where(binder, truth(binder, value->place), value);
  if (value->type.kind == PS_NULL)
    return ps_expr_new_cast(maker, value->place, value, (PsType){PS_INTEGER, 0}, 0, FALSE);
  if (value->type.kind == PS_JSON)
    return ps_bind_refuse(binder, value->place,
                          "this is a group of fields; give %s one of its members", form->name);
  if ((form->takes == A_NUMBER || form->takes == A_NUMBER_AND_LEVEL) &&
      !ps_type_is_number(value->type))
    return ps_bind_refuse(
        binder, value->place, "%s needs a number, and this is %s; %s", form->name,
        ps_type_name(value->type),
        value->type.kind == PS_BOOLEAN
            ? "to count where it is true, use count_if"
            : "CAST it, load its column as a number with --type, or use count, min or max");
  return value;
}

static void make_distinct(PsMetric *metric) {
  if (metric->function == PS_COUNT) metric->function = PS_COUNT_DISTINCT;
  if (metric->function == PS_MIN || metric->function == PS_MAX ||
      metric->function >= PS_COUNT_DISTINCT)
    return;
  metric->of_distinct = metric->function;
  metric->function = PS_OF_DISTINCT;
}

/* Sets @aggregate's argument, which is to be gathered in each item of @within. */
static gboolean bind_parts(const PsBinder *outer, const PsSqlNode *call, const Form *form,
                           const PsColumn *within, PsAggregate *aggregate) {
  PsBinder binder = *outer;
  binder.takes_aggregates = FALSE;
  binder.clause = "another aggregate";
  binder.aliases = MIN(binder.aliases, PS_ALIASES_LAST);
  const PsExpr *value = bind_argument(&binder, call, form);
  const PsColumn *scope;
  if (!ps_bind_scope(&binder, value, &scope) ||
      (form->takes == A_NUMBER_AND_LEVEL &&
       !bind_level(&binder, call->args[1], &aggregate->metric.level)))
    return FALSE;
  if (ps_field_is_within(within, scope)) scope = within;
  if (scope != NULL && within != NULL && !ps_field_is_within(scope, within))
    return ps_bind_fail(&binder, call->place, "\"%s\" does not lie in \"%s\"; write WITHIN RECORD",
                        scope->name, within->name);
  binder.clause = "FILTER";
  if (call->filter != NULL)
    value = only_where(
        &binder, value,
        (call->is_within ? ps_bind_condition : ps_bind_filter)(&binder, call->filter, scope));
  aggregate->argument = value;
  return value != NULL;
}

static const PsExpr *new_within(const PsBinder *binder, const PsAggregate *aggregate,
                                const PsColumn *scope) {
  return ps_expr_new(&binder->maker, &(PsExpr){.kind = PS_EXPR_WITHIN,
                                               .type = type_of(aggregate),
                                               .place = aggregate->place,
                                               .args = &aggregate->argument,
                                               .n_args = 1,
                                               .column = scope,
                                               .index = ps_metric_pack(&aggregate->metric)});
}

const PsExpr *ps_bind_greatest(const PsBinder *binder, const PsExpr *value, const PsColumn *scope) {
  if (value == NULL) return NULL;
  return new_within(binder, &(PsAggregate){{.function = PS_MAX}, value, value->place}, scope);
}

static const PsExpr *add_to_select(const PsBinder *binder, PsAggregate aggregate) {
  PsType type = type_of(&aggregate);
  if (aggregate.metric.function == PS_COUNT && aggregate.argument->kind == PS_EXPR_CONSTANT &&
      !aggregate.argument->is_null)
    aggregate = (PsAggregate){{.function = PS_COUNT_RECORDS}, NULL, aggregate.place};
  GArray *aggregates = binder->select->aggregates;
  guint slot = 0;
  while (slot < aggregates->len &&
         !ps_aggregate_equal(ps_select_aggregate(binder->select, slot), &aggregate))
    slot++;
  if (slot == PS_MAX_METRICS) {
    ps_place_set_error(aggregate.place, binder->maker.error, PS_ERROR_LIMIT,
                       "a SELECT can have %d aggregates; split it", PS_MAX_METRICS);
    return NULL;
  }
  if (slot == aggregates->len) g_array_append_val(aggregates, aggregate);
  return ps_bind_slot(binder, aggregate.place, type, slot);
}

static gboolean check_call(const PsBinder *binder, const PsSqlNode *call, const Form *form) {
  if (!call->is_within && !binder->takes_aggregates)
    return ps_bind_fail(binder, call->place,
                        "an aggregate cannot be used in %s; group the records and use HAVING, or "
                        "aggregate WITHIN RECORD",
                        binder->clause);
  if (binder->select == NULL || binder->select->schema == NULL)
    return ps_bind_fail(binder, call->place, "an aggregate needs records; add FROM and a table");
  if (form->takes == ANYTHING && call->n_args == 0 && call->is_within)
    return ps_bind_fail(binder, call->place,
                        "name the repeated field to count, as in count(items) WITHIN RECORD");
  if (form->takes == ANYTHING && call->n_args > 1 && call->is_distinct)
    return ps_bind_fail(binder, call->place,
                        "count takes one value; join them, as in count(DISTINCT a || '|' || b)");
  gboolean has_level = form->takes == A_NUMBER_AND_LEVEL;
  gboolean counts_records =
      form->takes == ANYTHING && call->n_args == 0 && !call->is_within && !call->is_distinct;
  return counts_records || call->n_args == 1u + (guint)has_level ||
         ps_bind_fail(binder, call->place, "write %s(value%s) here", form->name,
                      has_level ? ", 0.95" : "");
}

const PsExpr *ps_bind_aggregate(const PsBinder *binder, const PsSqlNode *call) {
  const Form *form = forms;
  while (!g_str_equal(form->name, call->text)) form++;
  if (!check_call(binder, call, form)) return NULL;
  const PsColumn *within = NULL;
  if (call->within != NULL &&
      (within = ps_bind_field(binder, call->within->text, call->within->place)) == NULL)
    return NULL;
  within = ps_field_scope(within);
  PsAggregate aggregate = {
      {.function = form->function, .level = form->function == PS_QUANTILE ? PS_LEVEL_ONE / 2 : 0},
      .place = call->place};
  if (!bind_parts(binder, call, form, within, &aggregate)) return NULL;
  if (call->is_distinct) make_distinct(&aggregate.metric);
  return call->is_within ? new_within(binder, &aggregate, within)
                         : add_to_select(binder, aggregate);
}
