#include "compute/plan/ps-plan.h"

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
  g_array_unref(plan->passes);
  g_ptr_array_unref(plan->inputs);
  g_hash_table_unref(plan->input_numbers);
  if (plan->records != NULL) grouping_clear(plan->records);
  g_free(plan->records);
  g_clear_pointer(&plan->record_columns, g_ptr_array_unref);
  g_free(plan);
}

static gboolean check_count(guint count, guint most, const char *what, GError **error) {
  return count <= most ||
         ps_fail(error, PS_ERROR_LIMIT, "a query can have %u %s, and this has %u; split it", most,
                 what, count);
}

static gboolean check_page(gint64 limit, gint64 offset, GError **error) {
  return (limit >= PS_NO_LIMIT && offset >= 0) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "a limit or offset is negative; give 0 or more");
}

static gboolean check_request(const PsRequest *request, const PsRequest *selected, GError **error) {
  const PsRecordsRequest *records = request->records;
  return check_count(request->conditions->len + (selected != NULL ? selected->conditions->len : 0),
                     PS_MAX_CONDITIONS, "conditions", error) &&
         check_count(request->metrics->len, PS_MAX_METRICS, "metrics", error) &&
         check_count(request->group_by->len, PS_MAX_KEYS, "columns to group by", error) &&
         check_count(request->order_by->len, PS_MAX_KEYS, "names to order by", error) &&
         check_count(request->facets->len, PS_MAX_FACETS, "facets", error) &&
         check_page(request->limit, request->offset, error) &&
         check_page(request->facet_limit, 0, error) &&
         (records == NULL ||
          (check_count(records->order_by->len, PS_MAX_KEYS, "columns to order by", error) &&
           check_count(records->columns->len, PS_MAX_COLUMNS, "columns", error) &&
           check_page(records->limit, records->offset, error)));
}

static guint add_input(PsPlan *plan, const PsColumn *column) {
  gpointer known;
  if (g_hash_table_lookup_extended(plan->input_numbers, column, NULL, &known))
    return GPOINTER_TO_UINT(known);
  g_hash_table_insert(plan->input_numbers, (gpointer)column, GUINT_TO_POINTER(plan->inputs->len));
  g_ptr_array_add(plan->inputs, (gpointer)column);
  return plan->inputs->len - 1;
}

gboolean ps_plan_add_condition(PsPlan *plan, const PsColumn *column, const PsCondition *condition,
                               GError **error) {
  g_autoptr(PsFilter) filter =
      ps_filter_new_condition(condition, column, plan->schema->zone, error);
  if (filter == NULL) return FALSE;
  for (guint i = 0; i < plan->conjuncts->len; i++)
    if (ps_filter_absorb(g_array_index(plan->conjuncts, PsConjunct, i).filter, filter)) return TRUE;
  *(PsConjunct *)extend(plan->conjuncts) = (PsConjunct){column, g_steal_pointer(&filter)};
  return TRUE;
}

static gboolean add_conditions(PsPlan *plan, const GPtrArray *conditions, GError **error) {
  for (guint i = 0; i < conditions->len; i++) {
    const PsCondition *condition = conditions->pdata[i];
    const PsColumn *column =
        ps_schema_find(plan->schema, condition->column != NULL ? condition->column : "", error);
    if (column == NULL || !ps_plan_add_condition(plan, column, condition, error)) return FALSE;
  }
  return TRUE;
}

static PsGatherKind gather_kind(const PsMetric *metric) {
  switch (metric->function) {
    case PS_COUNT:
      return PS_GATHER_COUNT;
    case PS_COUNT_DISTINCT:
      return PS_GATHER_DISTINCT;
    case PS_APPROX_COUNT_DISTINCT:
      return PS_GATHER_SKETCH;
    case PS_QUANTILE:
      return PS_GATHER_SAMPLES;
    case PS_APPROX_QUANTILE:
      return PS_GATHER_HISTOGRAM;
    default:
      if (metric->column->type.kind == PS_TEXT) return PS_GATHER_EXTREMES;
      if (metric->column->type.kind == PS_DOUBLE) return PS_GATHER_REALS;
      return metric->function == PS_SUM || metric->function == PS_AVG ? PS_GATHER_SUM
                                                                      : PS_GATHER_MOMENTS;
  }
}

/* Of the kinds up to EXTREMES that one column can have, each holds all that the earlier ones do. */
static guint add_accumulator(PsPlan *plan, const PsMetric *metric) {
  PsGatherKind kind = gather_kind(metric);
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

static gboolean add_metric(PsPlan *plan, const char *text, GError **error) {
  PsMetric *metric = extend(plan->metrics);
  if (!ps_metric_parse(text, plan->schema, metric, error)) return FALSE;
  if (metric->column != NULL) metric->accumulator = add_accumulator(plan, metric);
  return TRUE;
}

static gboolean add_metrics(PsPlan *plan, const GPtrArray *metrics, GError **error) {
  for (guint i = 0; i < metrics->len; i++)
    if (!add_metric(plan, metrics->pdata[i], error)) return FALSE;
  if (metrics->len == 0) add_metric(plan, "count", NULL);
  plan->n_shown_metrics = plan->metrics->len;
  return TRUE;
}

static void grouping_init(PsGrouping *grouping, gint64 limit, gint64 offset) {
  *grouping = (PsGrouping){
      array_new(sizeof(PsKey), (GDestroyNotify)ps_key_clear), array_new(sizeof(PsOrder), NULL),
      limit == PS_NO_LIMIT ? G_MAXINT64 : (guint64)limit, (guint64)offset, FALSE};
}

static void add_key(PsPlan *plan, PsGrouping *grouping, PsKey key) {
  key.input = add_input(plan, key.column);
  g_array_append_val(grouping->keys, key);
}

static gboolean find_key(const PsGrouping *grouping, const PsKey *key, guint *index) {
  for (*index = 0; *index < grouping->keys->len; ++*index)
    if (ps_grouping_key(grouping, *index)->column == key->column &&
        ps_grouping_key(grouping, *index)->unit == key->unit)
      return TRUE;
  return FALSE;
}

static void add_order(PsGrouping *grouping, gboolean is_metric, gboolean is_descending,
                      guint index) {
  *(PsOrder *)extend(grouping->order) = (PsOrder){is_metric, is_descending, index};
}

static void join_pass(PsPlan *plan, const PsColumn *unfiltered, guint grouping) {
  guint index = 0;
  while (index < plan->passes->len &&
         g_array_index(plan->passes, PsPass, index).unfiltered != unfiltered)
    index++;
  if (index == plan->passes->len)
    *(PsPass *)extend(plan->passes) = (PsPass){unfiltered, array_new(sizeof(guint), NULL)};
  g_array_append_val(g_array_index(plan->passes, PsPass, index).groupings, grouping);
}

static gboolean add_main_grouping(PsPlan *plan, const PsRequest *request, GError **error) {
  PsGrouping *grouping = extend(plan->groupings);
  grouping_init(grouping, request->limit, request->offset);
  join_pass(plan, NULL, 0);
  for (guint i = 0, index; i < request->group_by->len; i++) {
    PsKey key;
    if (!ps_key_parse(request->group_by->pdata[i], plan->schema, &key, error)) return FALSE;
    gboolean is_repeated = find_key(grouping, &key, &index);
    add_key(plan, grouping, key);
    if (is_repeated)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "\"%s\" is grouped by twice; remove one",
                     key.name);
  }
  return TRUE;
}

static gboolean is_filtered(const PsPlan *plan, const PsColumn *column) {
  for (guint i = 0; i < plan->conjuncts->len; i++)
    if (g_array_index(plan->conjuncts, PsConjunct, i).column == column) return TRUE;
  return FALSE;
}

static gboolean add_facet(PsPlan *plan, const char *text, gint64 limit, GError **error) {
  PsKey key;
  if (!ps_key_parse(text, plan->schema, &key, error)) return FALSE;
  gboolean may_repeat = g_hash_table_contains(plan->input_numbers, key.column);
  for (guint i = 1, index; may_repeat && i < plan->groupings->len; i++) {
    if (!find_key(ps_plan_grouping(plan, i), &key, &index)) continue;
    ps_key_clear(&key);
    return TRUE;
  }
  PsGrouping *facet = extend(plan->groupings);
  grouping_init(facet, limit, 0);
  facet->drops_missing = TRUE;
  add_key(plan, facet, key);
  join_pass(plan, is_filtered(plan, key.column) ? key.column : NULL, plan->groupings->len - 1);
  return TRUE;
}

/* Returns: @term without its sign. A column's own name may begin with one. */
static const char *take_direction(const PsPlan *plan, const char *term, gboolean *is_descending) {
  gboolean is_signed =
      (*term == '-' || *term == '+') && ps_schema_find(plan->schema, term, NULL) == NULL;
  *is_descending = is_signed && *term == '-';
  return term + is_signed;
}

static gboolean order_by_key(PsPlan *plan, const PsKey *key, gboolean is_descending) {
  gboolean is_used = FALSE;
  for (guint i = 0, index; i < plan->groupings->len; i++) {
    PsGrouping *grouping = &g_array_index(plan->groupings, PsGrouping, i);
    if (!find_key(grouping, key, &index)) continue;
    add_order(grouping, FALSE, is_descending, index);
    is_used = TRUE;
  }
  return is_used;
}

/* A metric orders the groups and every facet; a key, those that have it. */
static gboolean add_order_term(PsPlan *plan, const char *term, GError **error) {
  gboolean is_descending;
  term = take_direction(plan, term, &is_descending);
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
  if (!add_metric(plan, term, error)) return FALSE;
  for (guint i = 0; i < plan->groupings->len; i++)
    add_order(&g_array_index(plan->groupings, PsGrouping, i), TRUE, is_descending,
              plan->metrics->len - 1);
  return TRUE;
}

static gboolean add_groupings(PsPlan *plan, const PsRequest *request, GError **error) {
  if (!add_main_grouping(plan, request, error)) return FALSE;
  for (guint i = 0; i < request->facets->len; i++)
    if (!add_facet(plan, request->facets->pdata[i], request->facet_limit, error)) return FALSE;
  for (guint i = 0; i < request->order_by->len; i++)
    if (!add_order_term(plan, request->order_by->pdata[i], error)) return FALSE;
  for (guint i = 0; i < plan->groupings->len; i++) {
    PsGrouping *grouping = &g_array_index(plan->groupings, PsGrouping, i);
    if (grouping->order->len == 0) add_order(grouping, TRUE, TRUE, 0);
    for (guint k = 0; k < grouping->keys->len; k++) add_order(grouping, FALSE, FALSE, k);
  }
  return TRUE;
}

static void sort_records_by(PsPlan *plan, PsKey key, gboolean is_descending) {
  add_order(plan->records, FALSE, is_descending, plan->records->keys->len);
  add_key(plan, plan->records, key);
}

static gboolean add_records(PsPlan *plan, const PsRecordsRequest *request, GError **error) {
  const PsSchema *schema = plan->schema;
  plan->records = g_new(PsGrouping, 1);
  grouping_init(plan->records, request->limit, request->offset);
  plan->record_columns = g_ptr_array_new();
  if (request->columns->len == 0)
    g_ptr_array_extend(plan->record_columns, schema->columns, NULL, NULL);
  for (guint i = 0; i < request->columns->len; i++) {
    const PsColumn *column = ps_column_parse(request->columns->pdata[i], schema, error);
    if (column == NULL) return FALSE;
    g_ptr_array_add(plan->record_columns, (gpointer)column);
  }
  for (guint i = 0; i < request->order_by->len; i++) {
    gboolean is_descending;
    PsKey key;
    if (!ps_key_parse(take_direction(plan, request->order_by->pdata[i], &is_descending), schema,
                      &key, error))
      return FALSE;
    sort_records_by(plan, key, is_descending);
    if (key.column->multi)
      return ps_fail(
          error, PS_ERROR_INVALID_ARGUMENT,
          "column \"%s\" is multi-valued, so records cannot be ordered by it; choose another",
          key.name);
  }
  /* A record's identity breaks every tie, so that pages neither skip nor repeat. */
  const PsColumn *partition =
      schema->partition_by != 0 ? ps_schema_column(schema, schema->partition_by) : NULL;
  if (partition != NULL)
    sort_records_by(
        plan,
        ps_key_of_column(partition,
                         partition->type.kind == PS_TIMESTAMP ? PS_UNIT_DAY : PS_UNIT_NONE),
        FALSE);
  sort_records_by(
      plan,
      ps_key_of_column(ps_schema_column(schema, ps_schema_record_id_column(schema)), PS_UNIT_NONE),
      FALSE);
  return TRUE;
}

PsPlan *ps_plan_new(const PsRequest *request, const PsRequest *selected, const PsSchema *schema,
                    GError **error) {
  g_autoptr(PsPlan) plan = g_new(PsPlan, 1);
  *plan = (PsPlan){
      .schema = schema,
      .conjuncts = array_new(sizeof(PsConjunct), conjunct_clear),
      .metrics = array_new(sizeof(PsMetric), (GDestroyNotify)ps_metric_clear),
      .accumulators = array_new(sizeof(PsAccumulator), NULL),
      .groupings = array_new(sizeof(PsGrouping), grouping_clear),
      .passes = array_new(sizeof(PsPass), pass_clear),
      .inputs = g_ptr_array_new(),
      .input_numbers = g_hash_table_new(NULL, NULL),
  };
  gboolean is_planned = check_request(request, selected, error) &&
                        (selected == NULL || add_conditions(plan, selected->conditions, error)) &&
                        add_conditions(plan, request->conditions, error) &&
                        add_metrics(plan, request->metrics, error) &&
                        add_groupings(plan, request, error) &&
                        (request->records == NULL || add_records(plan, request->records, error));
  return is_planned ? g_steal_pointer(&plan) : NULL;
}
