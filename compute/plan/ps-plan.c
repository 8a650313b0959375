#include "compute/plan/ps-plan-private.h"

static GArray *array_new(gsize element_bytes, GDestroyNotify clear) {
  GArray *array = g_array_new(FALSE, TRUE, (guint)element_bytes);
  g_array_set_clear_func(array, clear);
  return array;
}

/* Returns: a new, zeroed last element. */
static gpointer extend(GArray *array) {
  g_array_set_size(array, array->len + 1);
  return array->data + (gsize)(array->len - 1) * g_array_get_element_size(array);
}

static void conjunct_clear(gpointer data) {
  ps_filter_free(((PsConjunct *)data)->filter);
}

static void grouping_clear(gpointer data) {
  PsGrouping *grouping = data;
  g_array_unref(grouping->keys);
  g_array_unref(grouping->order);
}

static void pass_clear(gpointer data) {
  g_array_unref(((PsPass *)data)->groupings);
}

void ps_plan_free(PsPlan *plan) {
  g_array_unref(plan->conjuncts);
  g_array_unref(plan->metrics);
  g_array_unref(plan->accumulators);
  g_array_unref(plan->groupings);
  g_array_unref(plan->facets);
  g_ptr_array_unref(plan->searches);
  g_array_unref(plan->passes);
  g_ptr_array_unref(plan->inputs);
  g_hash_table_unref(plan->input_numbers);
  if (plan->records != NULL) grouping_clear(plan->records);
  g_free(plan->records);
  g_clear_pointer(&plan->record_columns, g_ptr_array_unref);
  g_clear_pointer(&plan->prunings, g_array_unref);
  g_clear_pointer(&plan->derived, g_ptr_array_unref);
  g_clear_pointer(&plan->pool, ps_pool_free);
  g_free(plan);
}

static gboolean check_count(guint count, guint most, const char *what, GError **error) {
  return count <= most ||
         ps_fail(error, PS_ERROR_LIMIT, "a query can have %u %s, and this has %u; split it", most,
                 what, count);
}

gboolean ps_plan_check_page(gint64 limit, gint64 offset, GError **error) {
  return (limit >= PS_NO_LIMIT && offset >= 0) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "a limit or offset is negative; give 0 or more");
}

static gboolean check_request(const PsRequest *request, const PsRequest *selected, GError **error) {
  const PsRecordsRequest *records = request->records;
  if (request->sql != NULL || request->parameters->len > 0)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "a selector takes neither SQL nor parameters; give one or the other");
  return check_count(request->conditions->len + request->scope->len +
                         (selected != NULL ? selected->conditions->len : 0),
                     PS_MAX_CONDITIONS, "conditions", error) &&
         check_count(request->metrics->len, PS_MAX_METRICS, "metrics", error) &&
         check_count(request->group_by->len, PS_MAX_KEYS, "columns to group by", error) &&
         check_count(request->order_by->len, PS_MAX_KEYS, "names to order by", error) &&
         check_count(request->facets->len, PS_MAX_FACETS, "facets", error) &&
         ps_plan_check_page(request->limit, request->offset, error) &&
         ps_plan_check_page(request->facet_limit, 0, error) &&
         ps_plan_check_page(request->max_facets, 0, error) &&
         (records == NULL ||
          (check_count(records->order_by->len, PS_MAX_KEYS, "columns to order by", error) &&
           check_count(records->columns->len, PS_MAX_COLUMNS, "columns", error) &&
           ps_plan_check_page(records->limit, records->offset, error)));
}

static guint add_input(PsPlan *plan, const PsColumn *column) {
  gpointer known;
  if (g_hash_table_lookup_extended(plan->input_numbers, column, NULL, &known))
    return GPOINTER_TO_UINT(known);
  g_hash_table_insert(plan->input_numbers, (gpointer)column, GUINT_TO_POINTER(plan->inputs->len));
  g_ptr_array_add(plan->inputs, (gpointer)column);
  return plan->inputs->len - 1;
}

void ps_plan_add_conjunct(PsPlan *plan, PsConjunct conjunct) {
  for (guint i = 0; i < plan->conjuncts->len; i++) {
    const PsConjunct *known = &g_array_index(plan->conjuncts, PsConjunct, i);
    if (known->is_scope != conjunct.is_scope || known->waivers != conjunct.waivers ||
        !ps_filter_absorb(known->filter, conjunct.filter))
      continue;
    conjunct_clear(&conjunct);
    return;
  }
  g_array_append_val(plan->conjuncts, conjunct);
}

static gboolean add_conjunct(PsPlan *plan, const PsColumn *column, const PsCondition *condition,
                             gboolean is_scope, GError **error) {
  PsFilter *filter = ps_filter_new_condition(condition, column, plan->schema->zone, error);
  if (filter != NULL) ps_plan_add_conjunct(plan, (PsConjunct){column, filter, is_scope, 0});
  return filter != NULL;
}

gboolean ps_plan_add_condition(PsPlan *plan, const PsColumn *column, const PsCondition *condition,
                               GError **error) {
  return add_conjunct(plan, column, condition, FALSE, error);
}

static gboolean add_conditions(PsPlan *plan, const GPtrArray *conditions, gboolean is_scope,
                               GError **error) {
  for (guint i = 0; i < conditions->len; i++) {
    const PsCondition *condition = conditions->pdata[i];
    const PsColumn *column =
        ps_schema_find(plan->schema, condition->column != NULL ? condition->column : "", error);
    if (column == NULL || !add_conjunct(plan, column, condition, is_scope, error)) return FALSE;
  }
  return TRUE;
}

PsGatherKind ps_gather_kind(const PsMetric *metric, PsType type) {
  switch (metric->function) {
    case PS_COUNT:
      return PS_GATHER_COUNT;
    case PS_COUNT_DISTINCT:
    case PS_OF_DISTINCT:
      return PS_GATHER_DISTINCT;
    case PS_APPROX_COUNT_DISTINCT:
      return PS_GATHER_SKETCH;
    case PS_QUANTILE:
      return PS_GATHER_SAMPLES;
    case PS_APPROX_QUANTILE:
      return PS_GATHER_HISTOGRAM;
    default:
      if (type.kind == PS_TEXT) return PS_GATHER_EXTREMES;
      if (type.kind == PS_DOUBLE) return PS_GATHER_REALS;
      return metric->function == PS_SUM || metric->function == PS_AVG ? PS_GATHER_SUM
                                                                      : PS_GATHER_MOMENTS;
  }
}

/* Of the kinds up to EXTREMES that one column can have, each holds all that the earlier ones do. */
static guint add_accumulator(PsPlan *plan, const PsMetric *metric) {
  PsGatherKind kind = ps_gather_kind(metric, metric->column->type);
  for (guint i = 0; i < plan->accumulators->len; i++) {
    PsAccumulator *known = &g_array_index(plan->accumulators, PsAccumulator, i);
    if (known->column != metric->column ||
        (known->kind != kind && MAX(known->kind, kind) > PS_GATHER_EXTREMES))
      continue;
    known->kind = MAX(known->kind, kind);
    return i;
  }
  *(PsAccumulator *)extend(plan->accumulators) =
      (PsAccumulator){kind, metric->column, add_input(plan, metric->column)};
  return plan->accumulators->len - 1;
}

void ps_plan_append_metric(PsPlan *plan, PsMetric metric) {
  if (metric.column != NULL) metric.accumulator = add_accumulator(plan, &metric);
  g_array_append_val(plan->metrics, metric);
}

gboolean ps_plan_add_metric(PsPlan *plan, const char *text, GError **error) {
  PsMetric metric;
  gboolean is_parsed = ps_metric_parse(text, plan->schema, &metric, error);
  if (is_parsed)
    ps_plan_append_metric(plan, metric);
  else
    ps_metric_clear(&metric);
  return is_parsed;
}

static gboolean add_metrics(PsPlan *plan, const GPtrArray *metrics, GError **error) {
  for (guint i = 0; i < metrics->len; i++)
    if (!ps_plan_add_metric(plan, metrics->pdata[i], error)) return FALSE;
  if (metrics->len == 0) ps_plan_add_metric(plan, "count", NULL);
  plan->n_shown_metrics = plan->metrics->len;
  return TRUE;
}

static guint64 bound_of(gint64 limit) {
  return limit == PS_NO_LIMIT ? G_MAXINT64 : (guint64)limit;
}

void ps_grouping_set_page(PsGrouping *grouping, gint64 limit, gint64 offset) {
  grouping->limit = bound_of(limit);
  grouping->offset = (guint64)offset;
}

void ps_grouping_init(PsGrouping *grouping, gint64 limit, gint64 offset) {
  *grouping = (PsGrouping){.keys = array_new(sizeof(PsKey), (GDestroyNotify)ps_key_clear),
                           .order = array_new(sizeof(PsOrder), NULL)};
  ps_grouping_set_page(grouping, limit, offset);
}

guint ps_plan_add_grouping(PsPlan *plan, gint64 limit, gint64 offset) {
  ps_grouping_init(extend(plan->groupings), limit, offset);
  return plan->groupings->len - 1;
}

void ps_plan_add_key(PsPlan *plan, PsGrouping *grouping, PsKey key) {
  key.input = add_input(plan, key.column);
  g_array_append_val(grouping->keys, key);
}

static gboolean find_key(const PsGrouping *grouping, const PsKey *key, guint *index) {
  for (*index = 0; *index < grouping->keys->len; ++*index)
    if (ps_key_equal(ps_grouping_key(grouping, *index), key)) return TRUE;
  return FALSE;
}

void ps_grouping_add_order(PsGrouping *grouping, gboolean is_metric, gboolean is_descending,
                           guint index) {
  *(PsOrder *)extend(grouping->order) = (PsOrder){is_metric, is_descending, index, FALSE};
}

void ps_plan_join_pass(PsPlan *plan, PsPass wanted, guint grouping) {
  for (guint i = 0; i < plan->passes->len && wanted.groupings == NULL; i++) {
    const PsPass *pass = &g_array_index(plan->passes, PsPass, i);
    if (pass->unfiltered == wanted.unfiltered && pass->is_scope == wanted.is_scope &&
        pass->bit == wanted.bit)
      wanted = *pass;
  }
  if (wanted.groupings == NULL) {
    wanted.groupings = array_new(sizeof(guint), NULL);
    g_array_append_val(plan->passes, wanted);
  }
  g_array_append_val(wanted.groupings, grouping);
}

static gboolean add_main_grouping(PsPlan *plan, const PsRequest *request, GError **error) {
  ps_plan_join_pass(plan, (PsPass){0}, ps_plan_add_grouping(plan, request->limit, request->offset));
  PsGrouping *grouping = ps_plan_edit_grouping(plan, 0);
  for (guint i = 0, index; i < request->group_by->len; i++) {
    PsKey key;
    if (!ps_key_parse(request->group_by->pdata[i], plan->schema, &key, error)) return FALSE;
    gboolean is_repeated = find_key(grouping, &key, &index);
    ps_plan_add_key(plan, grouping, key);
    if (is_repeated)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "\"%s\" is grouped by twice; remove one",
                     key.name);
  }
  return TRUE;
}

const char *ps_plan_take_direction(const PsPlan *plan, const char *term, gboolean *is_descending) {
  gboolean is_signed =
      (*term == '-' || *term == '+') && ps_schema_find(plan->schema, term, NULL) == NULL;
  *is_descending = is_signed && *term == '-';
  return term + is_signed;
}

static gboolean order_by_key(PsPlan *plan, const PsKey *key, gboolean is_descending) {
  gboolean is_used = FALSE;
  for (guint i = 0, index; i < plan->groupings->len; i++) {
    PsGrouping *grouping = ps_plan_edit_grouping(plan, i);
    if (!find_key(grouping, key, &index)) continue;
    if (!grouping->has_own_order) ps_grouping_add_order(grouping, FALSE, is_descending, index);
    is_used = TRUE;
  }
  return is_used;
}

/* A metric orders the groups and every facet; a key, those that have it. */
static gboolean add_order_term(PsPlan *plan, const char *term, GError **error) {
  gboolean is_descending;
  term = ps_plan_take_direction(plan, term, &is_descending);
  g_auto(PsKey) key = {0};
  g_autoptr(GError) not_a_key = NULL;
  gboolean is_count = g_ascii_strcasecmp(term, "count") == 0;
  if (!is_count && ps_key_parse(term, plan->schema, &key, &not_a_key))
    return order_by_key(plan, &key, is_descending) ||
           ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "cannot order by \"%s\", which is not grouped by; order by a group, or by a "
                   "metric such as max(%s)",
                   key.name, key.column->name);
  if (!is_count && strchr(term, '(') == NULL) {
    g_propagate_prefixed_error(
        error, g_steal_pointer(&not_a_key),
        "cannot order by a name that is no metric, such as count or sum(price): ");
    return FALSE;
  }
  if (!ps_plan_add_metric(plan, term, error)) return FALSE;
  for (guint i = 0; i < plan->groupings->len; i++)
    if (!ps_plan_grouping(plan, i)->has_own_order)
      ps_grouping_add_order(ps_plan_edit_grouping(plan, i), TRUE, is_descending,
                            plan->metrics->len - 1);
  return TRUE;
}

static void add_scope_totals(PsPlan *plan) {
  gboolean has_share = FALSE, is_narrowed = FALSE;
  for (guint i = 0; i < plan->n_shown_metrics; i++) has_share |= ps_plan_metric(plan, i)->is_share;
  if (!has_share) return;
  for (guint i = 0; i < plan->conjuncts->len; i++)
    is_narrowed |= !g_array_index(plan->conjuncts, PsConjunct, i).is_scope;
  plan->scope = ps_plan_add_grouping(plan, PS_NO_LIMIT, 0);
  ps_plan_join_pass(plan, (PsPass){.is_scope = is_narrowed}, plan->scope);
}

static gboolean add_groupings(PsPlan *plan, const PsRequest *request, GError **error) {
  if (!add_main_grouping(plan, request, error) || !ps_plan_add_facets(plan, request, error))
    return FALSE;
  add_scope_totals(plan);
  for (guint i = 0; i < request->order_by->len; i++)
    if (!add_order_term(plan, request->order_by->pdata[i], error)) return FALSE;
  for (guint i = 0; i < plan->groupings->len; i++) {
    PsGrouping *grouping = ps_plan_edit_grouping(plan, i);
    if (grouping->order->len == 0) ps_grouping_add_order(grouping, TRUE, TRUE, 0);
  }
  ps_plan_settle_groupings(plan, FALSE);
  return TRUE;
}

PsPlan *ps_plan_new_empty(const PsSchema *schema) {
  PsPlan *plan = g_new(PsPlan, 1);
  *plan = (PsPlan){
      .schema = schema,
      .conjuncts = array_new(sizeof(PsConjunct), conjunct_clear),
      .metrics = array_new(sizeof(PsMetric), (GDestroyNotify)ps_metric_clear),
      .accumulators = array_new(sizeof(PsAccumulator), NULL),
      .groupings = array_new(sizeof(PsGrouping), grouping_clear),
      .facets = array_new(sizeof(PsFacet), (GDestroyNotify)ps_facet_clear),
      .passes = array_new(sizeof(PsPass), pass_clear),
      .inputs = g_ptr_array_new(),
      .input_numbers = g_hash_table_new(NULL, NULL),
      .searches = g_ptr_array_new_with_free_func((GDestroyNotify)ps_pattern_unref),
  };
  return plan;
}

PsPlan *ps_plan_new(const PsRequest *request, const PsRequest *selected, const PsSchema *schema,
                    GError **error) {
  g_autoptr(PsPlan) plan = ps_plan_new_empty(schema);
  plan->max_facets = bound_of(request->max_facets);
  plan->no_total = request->no_total;
  gboolean is_planned =
      check_request(request, selected, error) &&
      (selected == NULL || add_conditions(plan, selected->conditions, FALSE, error)) &&
      add_conditions(plan, request->conditions, FALSE, error) &&
      add_conditions(plan, request->scope, TRUE, error) &&
      add_metrics(plan, request->metrics, error) && add_groupings(plan, request, error) &&
      (request->records == NULL || ps_plan_add_records(plan, request->records, error));
  return is_planned ? g_steal_pointer(&plan) : NULL;
}
