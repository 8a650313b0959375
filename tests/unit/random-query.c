#include "random-query.h"

#include "random-table.h"

typedef struct {
  const Records *records;
  GRand *rand;
  guint32 anchor; /* a record whose values most tests name, so that together they match some */
} Dice;

static const PsColumn *column_at(const PsSchema *schema, guint column) {
  return schema->columns->pdata[column];
}

static void literal_clear(gpointer data) {
  g_free(((Literal *)data)->spelling);
}

static void node_free(gpointer data) {
  Node *node = data;
  g_ptr_array_unref(node->children);
  g_array_unref(node->literals);
  g_free(node);
}

static Node *node_new(NodeKind kind) {
  Node *node = g_new(Node, 1);
  *node = (Node){kind, g_ptr_array_new_with_free_func(node_free),
                 .literals = g_array_new(FALSE, FALSE, sizeof(Literal))};
  g_array_set_clear_func(node->literals, literal_clear);
  return node;
}

void query_free(Query *query) {
  node_free(query->conditions);
  g_clear_pointer(&query->tree, node_free);
  g_free(query);
}

static guint draw_column(const Dice *dice) {
  return draw_below(dice->rand, dice->records->schema->columns->len);
}

static PsDatum draw_datum(const Dice *dice, guint column) {
  const GArray *data = dice->records->columns[column].data;
  Cell cell = records_cell(dice->records, column, dice->anchor);
  if (cell.n_data > 0 && draw_percent(dice->rand, 60))
    return cell.data[draw_below(dice->rand, cell.n_data)];
  if (data->len > 0) return g_array_index(data, PsDatum, draw_below(dice->rand, data->len));
  return records_column(dice->records, column)->type.kind == PS_TEXT ? (PsDatum){.text = "a"}
                                                                     : (PsDatum){0};
}

static Literal draw_pattern(GRand *rand) {
  static const char *const patterns[][2] = {
      {"a.*", "a*"}, {".*7", "*7"},      {"é\\d*[0-4]", "é*[0-4]"},
      {".*", "*"},   {"Z1", "Z1"},       {"Z", "Z"},
      {"", ""},      {".*1.*2", "*1*2"}, {"(long )+Z.*", "long*Z*"}};
  const char *const *pattern = DRAW_FROM(rand, patterns);
  return (Literal){LITERAL_PATTERN, {.text = pattern[1]}, g_strdup(pattern[0])};
}

static Literal draw_literal(const Dice *dice, guint column) {
  static const char *const strangers[] = {"", "A", "a", "b", "é", "𝄞"};
  GRand *rand = dice->rand;
  PsType type = records_column(dice->records, column)->type;
  Literal literal = {LITERAL_EXACT, draw_datum(dice, column), NULL};
  if (type.kind == PS_TEXT && draw_percent(rand, 8))
    literal.datum.text = DRAW_FROM(rand, strangers);
  PsValue value = ps_datum_to_value(type, literal.datum, NULL);
  if (type.kind == PS_TIMESTAMP && draw_percent(rand, 50)) {
    literal.kind = LITERAL_DAY;
    literal.datum.ordinal /= G_TIME_SPAN_DAY;
    value = (PsValue){.type = {PS_DATE, 0}, .number = literal.datum.ordinal};
  } else if (ps_type_is_exact_number(type) && draw_percent(rand, 12)) {
    literal.kind = LITERAL_JUST_ABOVE;
    value = (PsValue){.type = {PS_DECIMAL, type.scale + 1}, .number = value.number * 10 + 5};
  } else if (ps_type_is_number(type) && draw_percent(rand, 4)) {
    literal.kind = LITERAL_HUGE;
    value = ps_value_text(literal.datum.ordinal < 0 ? "-1e200" : "1e200");
  }
  literal.spelling = ps_value_to_text(&value);
  return literal;
}

static Node *draw_test(const Dice *dice, guint column) {
  static const char *const ops[] = {"=", "=", "=", "=", "=", "!=", "!=", "<", "<=", ">", ">="};
  static const guint list_sizes[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 3, 8, 40, 0};
  GRand *rand = dice->rand;
  Node *test = node_new(NODE_TEST);
  test->column = column;
  test->op = DRAW_FROM(rand, ops);
  if (records_column(dice->records, column)->type.kind == PS_TEXT && draw_percent(rand, 15))
    test->op = g_rand_boolean(rand) ? "=~" : "!~";
  gboolean takes_list = strchr("=!", *test->op) != NULL, is_pattern = test->op[1] == '~';
  guint n = takes_list ? DRAW_FROM(rand, list_sizes) : 1;
  for (n = is_pattern ? MIN(n, 2) : n; n > 0; n--) {
    Literal literal = takes_list && draw_percent(rand, 8) ? (Literal){.kind = LITERAL_NULL}
                      : is_pattern                        ? draw_pattern(rand)
                                                          : draw_literal(dice, column);
    g_array_append_val(test->literals, literal);
  }
  return test;
}

/* Favours the partition column and attributes, which have the most ways to be filtered. */
static guint draw_filtered_column(const Dice *dice) {
  guint32 partition_by = dice->records->schema->partition_by;
  if (partition_by != 0 && draw_percent(dice->rand, 15)) return partition_by - PS_FIRST_COLUMN_ID;
  guint column = draw_column(dice);
  return records_column(dice->records, column)->role == PS_ROLE_MEASURE ? draw_column(dice)
                                                                        : column;
}

static Node *draw_tree(const Dice *dice, guint depth) {
  if (depth == 0) return draw_test(dice, draw_filtered_column(dice));
  static const NodeKind kinds[] = {NODE_AND, NODE_OR, NODE_OR, NODE_NOT};
  static const guint sizes[] = {2, 2, 2, 2, 2, 3, 3, 3, 1, 0};
  Node *node = node_new(DRAW_FROM(dice->rand, kinds));
  for (guint n = node->kind == NODE_NOT ? 1 : DRAW_FROM(dice->rand, sizes); n > 0; n--)
    g_ptr_array_add(node->children, draw_tree(dice, draw_below(dice->rand, depth)));
  return node;
}

static Node *draw_conditions(const Dice *dice) {
  static const guint sizes[] = {0, 1, 1, 1, 1, 2, 2, 2, 3, 4};
  Node *all = node_new(NODE_AND);
  guint column = draw_filtered_column(dice);
  for (guint n = DRAW_FROM(dice->rand, sizes); n > 0; n--) {
    g_ptr_array_add(all->children, draw_test(dice, column));
    if (draw_percent(dice->rand, 85)) column = draw_filtered_column(dice);
  }
  return all;
}

static const struct {
  const char *name;
  gboolean needs_number, is_exact;
} functions[] = {
    [PS_COUNT_RECORDS] = {"count", FALSE, TRUE},
    [PS_COUNT] = {"count", FALSE, TRUE},
    [PS_SUM] = {"sum", TRUE, TRUE},
    [PS_AVG] = {"avg", TRUE, FALSE},
    [PS_MIN] = {"min", FALSE, TRUE},
    [PS_MAX] = {"max", FALSE, TRUE},
    [PS_VARIANCE] = {"variance", TRUE, FALSE},
    [PS_STDDEV] = {"stddev", TRUE, FALSE},
    [PS_VAR_POP] = {"var_pop", TRUE, FALSE},
    [PS_STDDEV_POP] = {"stddev_pop", TRUE, FALSE},
    [PS_QUANTILE] = {"quantile", TRUE, TRUE},
    [PS_APPROX_QUANTILE] = {"approx_quantile", TRUE, FALSE},
    [PS_COUNT_DISTINCT] = {"count_distinct", FALSE, TRUE},
    [PS_APPROX_COUNT_DISTINCT] = {"approx_count_distinct", FALSE, FALSE},
};

/* A plain metric is the kind that the fast paths serve: a count or moment of a measure. */
static Metric draw_metric(const Dice *dice, gboolean is_plain, gboolean is_exact) {
  static const PsFunction plain[] = {PS_COUNT_RECORDS, PS_COUNT_RECORDS, PS_COUNT, PS_SUM,
                                     PS_SUM,           PS_SUM,           PS_AVG,   PS_MIN,
                                     PS_MAX,           PS_STDDEV};
  static const guint32 levels[] = {0, 500000000, 500000000, 950000000, 333333333, 1, 1000000000};
  for (;;) {
    Metric metric;
    metric.function =
        is_plain ? DRAW_FROM(dice->rand, plain) : draw_below(dice->rand, G_N_ELEMENTS(functions));
    metric.column = draw_column(dice);
    metric.level = DRAW_FROM(dice->rand, levels);
    const PsColumn *column = records_column(dice->records, metric.column);
    if ((ps_type_is_number(column->type) || !functions[metric.function].needs_number) &&
        (!is_plain || column->role == PS_ROLE_MEASURE) &&
        (!is_exact || (functions[metric.function].is_exact && column->type.kind != PS_DOUBLE)))
      return metric;
  }
}

static Key key_of(const Dice *dice, guint column) {
  static const PsTimeUnit units[] = {PS_UNIT_NONE, PS_UNIT_DAY, PS_UNIT_WEEK, PS_UNIT_MONTH,
                                     PS_UNIT_HOUR};
  PsKind kind = records_column(dice->records, column)->type.kind;
  guint n_units = kind == PS_TIMESTAMP ? 5 : kind == PS_DATE ? 4 : 1;
  return (Key){column, units[draw_below(dice->rand, n_units)]};
}

/* Fills @keys with up to @n different ones, some on columns that @conditions test. */
static guint draw_keys(const Dice *dice, const Node *conditions, guint n, Key *keys) {
  const GPtrArray *tests = conditions->children;
  guint n_keys = 0;
  while (n-- > 0) {
    keys[n_keys] =
        key_of(dice, tests->len > 0 && draw_percent(dice->rand, 30)
                         ? ((Node *)tests->pdata[draw_below(dice->rand, tests->len)])->column
                         : draw_filtered_column(dice));
    guint same = 0;
    while (keys[same].column != keys[n_keys].column || keys[same].unit != keys[n_keys].unit) same++;
    n_keys += same == n_keys;
  }
  return n_keys;
}

static void draw_orders(const Dice *dice, Query *query, gboolean is_plain) {
  guint n_keys = query->n_keys + query->n_facets;
  query->n_orders = n_keys > 0 ? draw_below(dice->rand, MAX_TERMS) : 0;
  for (guint i = 0; i < query->n_orders; i++) {
    Order *order = &query->orders[i];
    guint key = draw_below(dice->rand, n_keys);
    order->is_metric = g_rand_boolean(dice->rand);
    order->is_descending = g_rand_boolean(dice->rand);
    order->key = key < query->n_keys ? query->keys[key] : query->facets[key - query->n_keys];
    order->metric = draw_metric(dice, is_plain, i > 0);
  }
}

static void draw_records(const Dice *dice, Query *query) {
  static const gint64 limits[] = {0, 1, 7, 50, 50, 300}, offsets[] = {0, 0, 0, 1, 50, 2000};
  query->wants_records = TRUE;
  query->record_limit = DRAW_FROM(dice->rand, limits);
  query->record_offset = DRAW_FROM(dice->rand, offsets);
  query->n_record_columns = draw_below(dice->rand, MAX_RECORD_COLUMNS + 1);
  for (guint i = 0; i < query->n_record_columns; i++) query->record_columns[i] = draw_column(dice);
  for (guint n = draw_below(dice->rand, MAX_TERMS + 1); n > 0; n--) {
    Order order = {.key = key_of(dice, draw_column(dice))};
    order.is_descending = g_rand_boolean(dice->rand);
    if (!records_column(dice->records, order.key.column)->multi)
      query->record_orders[query->n_record_orders++] = order;
  }
}

Query *random_query_new(const Records *records, GRand *rand) {
  static const guint key_counts[] = {0, 0, 0, 0, 0, 1, 1, 1, 2, 3};
  static const gint64 limits[] = {PS_NO_LIMIT, PS_NO_LIMIT, 0, 1, 3, 10, 10, 100, 1000};
  static const gint64 offsets[] = {0, 0, 0, 0, 0, 1, 20};
  Dice dice = {records, rand, draw_below(rand, records->n_records)};
  Query *query = g_new0(Query, 1);
  query->conditions = draw_conditions(&dice);
  if (draw_percent(rand, 20)) query->tree = draw_tree(&dice, 3);
  gboolean is_plain = g_rand_boolean(rand);
  query->n_metrics = 1 + draw_below(rand, is_plain ? 2 : MAX_QUERY_METRICS);
  for (guint i = 0; i < query->n_metrics; i++)
    query->metrics[i] = draw_metric(&dice, is_plain, FALSE);
  query->n_keys = draw_keys(&dice, query->conditions, DRAW_FROM(rand, key_counts), query->keys);
  if (draw_percent(rand, 25))
    query->n_facets =
        draw_keys(&dice, query->conditions, 1 + draw_below(rand, MAX_TERMS), query->facets);
  draw_orders(&dice, query, is_plain);
  query->limit = query->n_keys > 0 ? DRAW_FROM(rand, limits) : PS_NO_LIMIT;
  query->offset = query->n_keys > 0 ? DRAW_FROM(rand, offsets) : 0;
  query->facet_limit = DRAW_FROM(rand, limits);
  if (draw_percent(rand, 20)) draw_records(&dice, query);
  return query;
}

static char *spell_key(const PsSchema *schema, Key key) {
  static const char *const units[] = {[PS_UNIT_HOUR] = "hour",
                                      [PS_UNIT_DAY] = "day",
                                      [PS_UNIT_WEEK] = "week",
                                      [PS_UNIT_MONTH] = "month"};
  const char *name = column_at(schema, key.column)->name;
  return key.unit == PS_UNIT_NONE ? g_strdup(name)
                                  : g_strdup_printf("%s(%s)", units[key.unit], name);
}

static char *spell_metric(const PsSchema *schema, Metric metric) {
  const char *function = functions[metric.function].name;
  const char *column = column_at(schema, metric.column)->name;
  if (metric.function == PS_COUNT_RECORDS) return g_strdup(function);
  if (metric.function == PS_QUANTILE && metric.level == PS_LEVEL_ONE / 2)
    return g_strdup_printf("median(%s)", column);
  if (metric.function != PS_QUANTILE && metric.function != PS_APPROX_QUANTILE)
    return g_strdup_printf("%s(%s)", function, column);
  return g_strdup_printf("%s(%s, %u.%09u)", function, column, metric.level / PS_LEVEL_ONE,
                         metric.level % PS_LEVEL_ONE);
}

static char *spell_order(const PsSchema *schema, const Order *order) {
  g_autofree char *term =
      order->is_metric ? spell_metric(schema, order->metric) : spell_key(schema, order->key);
  return g_strconcat(order->is_descending ? "-" : "", term, NULL);
}

static char *spell_selector(const PsSchema *schema, const GPtrArray *tests) {
  GString *out = g_string_new(RANDOM_TABLE "{");
  for (guint i = 0; i < tests->len; i++) {
    const Node *test = tests->pdata[i];
    gboolean is_list = test->literals->len != 1;
    g_string_append_printf(out, "%s%s%s%s", i > 0 ? ", " : "",
                           column_at(schema, test->column)->name, test->op, is_list ? "[" : "");
    for (guint k = 0; k < test->literals->len; k++) {
      const char *text = g_array_index(test->literals, Literal, k).spelling;
      g_string_append(out, k > 0 ? ", " : "");
      g_string_append(out, text != NULL ? "\"" : "null");
      for (const char *at = text; at != NULL && *at != '\0'; at++)
        g_string_append_printf(out, "%s%c", strchr("\"\\", *at) != NULL ? "\\" : "", *at);
      g_string_append(out, text != NULL ? "\"" : "");
    }
    g_string_append(out, is_list ? "]" : "");
  }
  return g_string_free(g_string_append_c(out, '}'), FALSE);
}

static const PsCondition *add_condition(PsRequest *request, const PsSchema *schema,
                                        const Node *test) {
  PsCondition *condition =
      ps_conditions_add(request->conditions, column_at(schema, test->column)->name, test->op);
  for (guint i = 0; i < test->literals->len; i++)
    g_ptr_array_add(condition->values,
                    g_strdup(g_array_index(test->literals, Literal, i).spelling));
  return condition;
}

PsRequest *query_to_request(const Query *query, const PsSchema *schema, gboolean as_selector) {
  PsRequest *request = ps_request_new();
  const GPtrArray *tests = query->conditions->children;
  if (as_selector)
    request->selector = spell_selector(schema, tests);
  else
    request->table = g_strdup(RANDOM_TABLE);
  for (guint i = 0; !as_selector && i < tests->len; i++)
    add_condition(request, schema, tests->pdata[i]);
  for (guint i = 0; i < query->n_metrics; i++)
    g_ptr_array_add(request->metrics, spell_metric(schema, query->metrics[i]));
  for (guint i = 0; i < query->n_keys; i++)
    g_ptr_array_add(request->group_by, spell_key(schema, query->keys[i]));
  for (guint i = 0; i < query->n_facets; i++)
    ps_facet_requests_add(request->facets, NULL)->column = spell_key(schema, query->facets[i]);
  for (guint i = 0; i < query->n_orders; i++)
    g_ptr_array_add(request->order_by, spell_order(schema, &query->orders[i]));
  request->limit = query->limit;
  request->offset = query->offset;
  request->facet_limit = query->facet_limit;
  if (!query->wants_records) return request;

  PsRecordsRequest *records = ps_request_want_records(request);
  for (guint i = 0; i < query->n_record_columns; i++)
    g_ptr_array_add(records->columns, g_strdup(column_at(schema, query->record_columns[i])->name));
  for (guint i = 0; i < query->n_record_orders; i++)
    g_ptr_array_add(records->order_by, spell_order(schema, &query->record_orders[i]));
  records->limit = query->record_limit;
  records->offset = query->record_offset;
  return request;
}

static PsFilter *filter_of(const Node *node, const PsSchema *schema) {
  PsFilter *filter;
  if (node->kind == NODE_TEST) {
    g_autoptr(PsRequest) owner = ps_request_new();
    g_autoptr(GError) error = NULL;
    filter = ps_filter_new_condition(add_condition(owner, schema, node),
                                     column_at(schema, node->column), schema->zone, &error);
    g_assert_no_error(error);
  } else if (node->kind == NODE_NOT) {
    filter = filter_of(node->children->pdata[0], schema);
    ps_filter_negate(filter);
  } else {
    filter = ps_filter_new_junction(node->kind == NODE_AND ? PS_FILTER_ALL_OF : PS_FILTER_ANY_OF);
    for (guint i = 0; i < node->children->len; i++)
      g_ptr_array_add(filter->children, filter_of(node->children->pdata[i], schema));
  }
  return filter;
}

PsPlan *query_to_plan(const Query *query, const PsSchema *schema) {
  g_autoptr(PsRequest) request = query_to_request(query, schema, FALSE);
  g_autoptr(GError) error = NULL;
  PsPlan *plan = ps_plan_new(request, NULL, schema, &error);
  g_assert_no_error(error);
  if (query->tree == NULL) return plan;
  /* Under the partition column a tree also prunes, but a facet on that column would leave it out.
   */
  gboolean prunes = schema->partition_by != 0 && query->n_facets == 0;
  PsConjunct conjunct = {
      ps_schema_column(schema, prunes ? schema->partition_by : PS_RECORD_NUMBER_COLUMN),
      filter_of(query->tree, schema), FALSE, 0};
  g_array_append_val(plan->conjuncts, conjunct);
  return plan;
}
