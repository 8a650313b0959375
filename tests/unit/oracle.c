#include "oracle.h"

#include <fnmatch.h>
#include <math.h>
#include <time.h>

#define DOUBLE_TOLERANCE 1e-9
#define APPROX_QUANTILE_TOLERANCE 0.005
#define APPROX_DISTINCT_TOLERANCE 0.04

enum { MOST_COUNTED_EXACTLY = 32767, DAY_S = 86400, BILLION = 1000000000 };

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Values and the calendar. */

void oracle_set_timezone(const char *timezone) {
  g_setenv("TZ", timezone != NULL ? timezone : "UTC", TRUE);
  tzset();
}

static gint64 remainder_of(gint64 number, gint64 divisor) {
  return (number % divisor + divisor) % divisor;
}

static struct tm clock_at(gint64 instant) {
  time_t seconds = (instant - remainder_of(instant, G_USEC_PER_SEC)) / G_USEC_PER_SEC;
  struct tm clock;
  return *localtime_r(&seconds, &clock);
}

static gint64 date_at(gint64 instant) {
  struct tm clock = clock_at(instant);
  clock.tm_hour = clock.tm_min = clock.tm_sec = 0;
  return timegm(&clock) / DAY_S;
}

static PsDatum apply_unit(PsKind kind, PsTimeUnit unit, PsDatum datum) {
  if (unit == PS_UNIT_NONE) return datum;
  if (unit == PS_UNIT_HOUR) {
    struct tm clock = clock_at(datum.ordinal);
    return (PsDatum){datum.ordinal - remainder_of(datum.ordinal, G_USEC_PER_SEC) -
                     (clock.tm_min * 60 + clock.tm_sec) * G_TIME_SPAN_SECOND};
  }
  gint64 date = kind == PS_DATE ? datum.ordinal : date_at(datum.ordinal);
  struct tm civil;
  gmtime_r(&(time_t){date * DAY_S}, &civil);
  if (unit == PS_UNIT_WEEK) date -= (civil.tm_wday + 6) % 7;
  if (unit == PS_UNIT_MONTH) date -= civil.tm_mday - 1;
  return (PsDatum){date};
}

static PsType type_of(const Records *records, Key key) {
  if (key.unit == PS_UNIT_NONE) return records_column(records, key.column)->type;
  return (PsType){key.unit == PS_UNIT_HOUR ? PS_TIMESTAMP : PS_DATE, 0};
}

static int compare_data(PsKind kind, PsDatum a, PsDatum b) {
  if (kind == PS_TEXT) return a.text == b.text ? 0 : strcmp(a.text, b.text);
  if (kind != PS_DOUBLE) return COMPARE(a.ordinal, b.ordinal);
  return COMPARE(ps_ordinal_to_double(a.ordinal), ps_ordinal_to_double(b.ordinal));
}

static PsValue value_of(PsType type, PsDatum datum) {
  if (type.kind == PS_TEXT) return ps_value_text(datum.text);
  if (type.kind == PS_DOUBLE) return ps_value_double(ps_ordinal_to_double(datum.ordinal));
  gint32 offset_s = type.kind == PS_TIMESTAMP ? (gint32)clock_at(datum.ordinal).tm_gmtoff : 0;
  return (PsValue){.type = type, .utc_offset_s = offset_s, .number = datum.ordinal};
}

static int compare_values(const PsValue *a, const PsValue *b, gboolean is_descending) {
  if (a->type.kind == PS_NULL || b->type.kind == PS_NULL)
    return COMPARE(a->type.kind == PS_NULL, b->type.kind == PS_NULL);
  if (is_descending) return compare_values(b, a, FALSE);
  if (a->type.kind == PS_TEXT) return strcmp(a->text, b->text);
  if (a->type.kind == PS_DOUBLE) return COMPARE(a->real, b->real);
  PsInt128 x = a->number, y = b->number;
  for (guint scale = a->type.scale; scale < b->type.scale; scale++) x *= 10;
  for (guint scale = b->type.scale; scale < a->type.scale; scale++) y *= 10;
  return COMPARE(x, y);
}

/* Filters, in three-valued logic. */

typedef enum { NO, UNKNOWN, YES } Truth;

static int compare_with_literal(PsKind kind, PsDatum datum, const Literal *literal) {
  switch (literal->kind) {
    case LITERAL_JUST_ABOVE:
      return datum.ordinal > literal->datum.ordinal ? 1 : -1;
    case LITERAL_HUGE:
      return literal->datum.ordinal < 0 ? 1 : -1;
    case LITERAL_DAY:
      return compare_data(PS_DATE, (PsDatum){date_at(datum.ordinal)}, literal->datum);
    case LITERAL_PATTERN:
      return fnmatch(literal->datum.text, datum.text, 0);
    default:
      return compare_data(kind, datum, literal->datum);
  }
}

static gboolean satisfies(const char *op, int order) {
  if (op[0] != '<' && op[0] != '>') return order == 0;
  return order == 0 ? op[1] == '=' : (order < 0) == (op[0] == '<');
}

static Truth judge_test(const Records *records, const Node *test, guint32 record) {
  Cell cell = records_cell(records, test->column, record);
  PsKind kind = records_column(records, test->column)->type.kind;
  Truth truth = cell.n_data == 0 ? UNKNOWN : NO;
  for (guint i = 0; i < test->literals->len && truth != YES; i++) {
    const Literal *literal = &g_array_index(test->literals, Literal, i);
    if (literal->kind == LITERAL_NULL && cell.n_data == 0) truth = YES;
    for (guint k = 0; literal->kind != LITERAL_NULL && k < cell.n_data; k++)
      if (satisfies(test->op, compare_with_literal(kind, cell.data[k], literal))) truth = YES;
  }
  return test->op[0] == '!' ? YES - truth : truth;
}

static Truth judge(const Records *records, const Node *node, guint32 record) {
  if (node->kind == NODE_TEST) return judge_test(records, node, record);
  if (node->kind == NODE_NOT) return YES - judge(records, node->children->pdata[0], record);
  Truth truth = node->kind == NODE_AND ? YES : NO;
  for (guint i = 0; i < node->children->len; i++) {
    Truth child = judge(records, node->children->pdata[i], record);
    truth = node->kind == NODE_AND ? MIN(truth, child) : MAX(truth, child);
  }
  return truth;
}

/* Returns: the numbers of the records that match, were there no conditions on @facet (nullable). */
static GArray *find_matches(const Records *records, const Query *query, const Key *facet) {
  GArray *matches = g_array_new(FALSE, FALSE, sizeof(guint32));
  const GPtrArray *tests = query->conditions->children;
  for (guint32 record = 0; record < records->n_records; record++) {
    gboolean is_match = TRUE;
    for (guint i = 0; i < tests->len && is_match; i++) {
      const Node *test = tests->pdata[i];
      is_match =
          (facet != NULL && facet->column == test->column) || judge(records, test, record) == YES;
    }
    if (is_match && (query->tree == NULL || judge(records, query->tree, record) == YES))
      g_array_append_val(matches, record);
  }
  return matches;
}

/* Metrics. */

typedef struct {
  PsValue value;
  double tolerance;
} Expected;

static Expected exactly(PsValue value) {
  return (Expected){value, 0};
}

static Expected nearly(long double real, long double tolerance) {
  return (Expected){ps_value_double((double)real), (double)fabsl(tolerance)};
}

/* In units of the type's last digit. */
static long double units_of(PsType type, PsDatum datum) {
  return type.kind == PS_DOUBLE ? (long double)ps_ordinal_to_double(datum.ordinal)
                                : (long double)datum.ordinal;
}

static Expected expect_total(PsFunction function, PsType type, const PsDatum *data, guint n) {
  PsInt128 exact = 0;
  long double real = 0, magnitude = 0;
  for (guint i = 0; i < n; i++) {
    exact += data[i].ordinal;
    real += units_of(type, data[i]);
    magnitude += fabsl(units_of(type, data[i]));
  }
  long double divisor = function == PS_AVG ? n * powl(10, type.scale) : 1;
  if (type.kind == PS_DOUBLE) /* what cancels out leaves its rounding behind */
    return nearly(real / divisor, (fabsl(real) * DOUBLE_TOLERANCE + magnitude * 1e-13) / divisor);
  if (function == PS_SUM) return exactly((PsValue){.type = type, .number = exact});
  return nearly((long double)exact / divisor, (long double)exact / divisor * DOUBLE_TOLERANCE);
}

static Expected expect_spread(PsFunction function, PsType type, const PsDatum *data, guint n) {
  guint freedom = function == PS_VARIANCE || function == PS_STDDEV ? n - 1 : n;
  if (freedom == 0) return (Expected){0};
  long double origin = units_of(type, data[0]), mean = 0, squares = 0;
  for (guint i = 0; i < n; i++) mean += units_of(type, data[i]) - origin;
  for (guint i = 0; i < n; i++) {
    long double distance = units_of(type, data[i]) - origin - mean / n;
    squares += distance * distance;
  }
  long double spread = squares / freedom / powl(100, type.scale);
  if (function == PS_STDDEV || function == PS_STDDEV_POP) spread = sqrtl(spread);
  return nearly(spread, spread * DOUBLE_TOLERANCE);
}

static Expected expect_quantile(Metric metric, PsType type, const PsDatum *sorted, guint n) {
  guint64 place = (guint64)metric.level * (n - 1), above = place % BILLION, below = BILLION - above;
  PsDatum low = sorted[place / BILLION], high = sorted[place / BILLION + (above > 0)];
  if (metric.function == PS_QUANTILE && type.kind != PS_DOUBLE)
    return exactly(
        (PsValue){.type = {PS_DECIMAL, type.scale + 9},
                  .number = (PsInt128)low.ordinal * below + (PsInt128)high.ordinal * above});
  long double unit = BILLION * powl(10, type.scale);
  long double from_low = units_of(type, low) * below / unit;
  long double from_high = units_of(type, high) * above / unit;
  return nearly(
      from_low + from_high,
      (fabsl(from_low) + fabsl(from_high)) *
          (metric.function == PS_QUANTILE ? DOUBLE_TOLERANCE : APPROX_QUANTILE_TOLERANCE));
}

static Expected expect_distinct(PsFunction function, PsKind kind, const PsDatum *sorted, guint n) {
  guint n_distinct = 0;
  for (guint i = 0; i < n; i++)
    n_distinct += i == 0 || compare_data(kind, sorted[i - 1], sorted[i]) != 0;
  gboolean is_exact = function == PS_COUNT_DISTINCT || n_distinct <= MOST_COUNTED_EXACTLY;
  return (Expected){ps_value_integer(n_distinct),
                    is_exact ? 0 : n_distinct * APPROX_DISTINCT_TOLERANCE};
}

static Expected expect_extreme(PsFunction function, PsType type, const PsDatum *data, guint n) {
  PsDatum best = data[0];
  for (guint i = 1; i < n; i++)
    if ((compare_data(type.kind, data[i], best) < 0) == (function == PS_MIN)) best = data[i];
  return exactly(value_of(type, best));
}

static int compare_data_at(gconstpointer a, gconstpointer b, gpointer type) {
  return compare_data(((PsType *)type)->kind, *(const PsDatum *)a, *(const PsDatum *)b);
}

/* @values holds those of all the group's records, duplicates included, and may be reordered. */
static Expected expect_of_values(Metric metric, PsType type, GArray *values) {
  const PsDatum *data = (const PsDatum *)values->data;
  guint n = values->len;
  if (metric.function == PS_COUNT) return exactly(ps_value_integer(n));
  if (metric.function >= PS_QUANTILE) g_array_sort_with_data(values, compare_data_at, &type);
  if (metric.function >= PS_COUNT_DISTINCT)
    return expect_distinct(metric.function, type.kind, data, n);
  if (n == 0) return (Expected){0};
  if (metric.function >= PS_QUANTILE) return expect_quantile(metric, type, data, n);
  if (metric.function >= PS_VARIANCE) return expect_spread(metric.function, type, data, n);
  if (metric.function >= PS_MIN) return expect_extreme(metric.function, type, data, n);
  return expect_total(metric.function, type, data, n);
}

/* Groups. */

enum { MAX_SORT_KEYS = MAX_TERMS + 2 };

/* A record under one combination of its values of some keys. */
typedef struct {
  PsDatum data[MAX_SORT_KEYS];
  guint32 missing; /* a bit for each key */
  guint32 record;
} Entry;

typedef struct {
  const Records *records;
  guint n_keys;
  Key keys[MAX_SORT_KEYS];
  PsKind kinds[MAX_SORT_KEYS];
  gboolean is_descending[MAX_SORT_KEYS];
} Sort;

static void sort_by(Sort *sort, Key key, gboolean is_descending) {
  sort->kinds[sort->n_keys] = type_of(sort->records, key).kind;
  sort->is_descending[sort->n_keys] = is_descending;
  sort->keys[sort->n_keys++] = key;
}

static int compare_entries(gconstpointer left, gconstpointer right, gpointer data) {
  const Entry *a = left, *b = right;
  const Sort *sort = data;
  for (guint i = 0; i < sort->n_keys; i++) {
    guint32 a_lacks = a->missing >> i & 1, b_lacks = b->missing >> i & 1;
    if (a_lacks != b_lacks) return COMPARE(a_lacks, b_lacks);
    int order = a_lacks ? 0 : compare_data(sort->kinds[i], a->data[i], b->data[i]);
    if (order != 0) return (order < 0) == sort->is_descending[i] ? 1 : -1;
  }
  return 0;
}

static void add_entries(const Sort *sort, Entry entry, guint nth_key, GArray *entries) {
  if (nth_key == sort->n_keys) {
    g_array_append_val(entries, entry);
    return;
  }
  g_assert(nth_key < MAX_SORT_KEYS);
  Key key = sort->keys[nth_key];
  PsKind kind = records_column(sort->records, key.column)->type.kind;
  Cell cell = records_cell(sort->records, key.column, entry.record);
  entry.missing |= (guint32)(cell.n_data == 0) << nth_key;
  if (cell.n_data == 0) add_entries(sort, entry, nth_key + 1, entries);
  for (guint i = 0; i < cell.n_data; i++) {
    entry.data[nth_key] = apply_unit(kind, key.unit, cell.data[i]);
    gboolean is_new = TRUE;
    for (guint k = 0; k < i; k++)
      is_new &=
          compare_data(kind, apply_unit(kind, key.unit, cell.data[k]), entry.data[nth_key]) != 0;
    if (is_new) add_entries(sort, entry, nth_key + 1, entries);
  }
}

/* GLib's sort is stable, so ties stay in the order loaded. */
static GArray *sorted_entries(Sort *sort, const GArray *matches) {
  GArray *entries = g_array_sized_new(FALSE, FALSE, sizeof(Entry), matches->len + 1);
  for (guint i = 0; i < matches->len; i++)
    add_entries(sort, (Entry){.record = g_array_index(matches, guint32, i)}, 0, entries);
  if (sort->n_keys > 0) g_array_sort_with_data(entries, compare_entries, sort);
  return entries;
}

/* A row is an array of Expected: the keys, the metrics shown, then those that only order. */
typedef struct {
  guint n_keys, n_shown, n_metrics, n_orders;
  Metric metrics[MAX_QUERY_METRICS + MAX_TERMS];
  struct {
    guint cell;
    gboolean is_descending;
  } orders[MAX_TERMS];
  gint64 limit, offset;
  GPtrArray *by_key, *ranked;
  GPtrArray *ticked,
      *unmatched; /* a facet's rows that no limit drops; it owns those of no record */
  double slack;   /* how far out of order rounding and estimates can put a row, by the first term */
} Table;

static void table_free(gpointer data) {
  Table *table = data;
  g_ptr_array_unref(table->by_key);
  g_ptr_array_unref(table->ranked);
  g_ptr_array_unref(table->ticked);
  g_ptr_array_unref(table->unmatched);
  g_free(table);
}

static void choose_order(Table *table, const Query *query, const Sort *sort) {
  for (const Order *order = query->orders; order < query->orders + query->n_orders; order++) {
    guint cell = 0;
    if (order->is_metric) {
      cell = table->n_keys + table->n_metrics;
      table->metrics[table->n_metrics++] = order->metric;
    } else {
      while (cell < sort->n_keys && memcmp(&sort->keys[cell], &order->key, sizeof(Key)) != 0)
        cell++;
      if (cell == sort->n_keys) continue;
    }
    table->orders[table->n_orders].cell = cell;
    table->orders[table->n_orders++].is_descending = order->is_descending;
  }
  if (table->n_orders > 0) return;
  table->orders[0].cell = table->n_keys;
  table->orders[table->n_orders++].is_descending = TRUE;
}

static void add_group(Table *table, const Sort *sort, const Entry *entries, guint n_entries) {
  Expected *row = g_new0(Expected, table->n_keys + table->n_metrics);
  for (guint i = 0; i < sort->n_keys; i++)
    if (!(entries->missing >> i & 1))
      row[i].value = value_of(type_of(sort->records, sort->keys[i]), entries->data[i]);
  g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(PsDatum));
  for (guint i = 0; i < table->n_metrics; i++) {
    Metric metric = table->metrics[i];
    g_array_set_size(values, 0);
    for (guint k = 0; metric.function != PS_COUNT_RECORDS && k < n_entries; k++) {
      Cell cell = records_cell(sort->records, metric.column, entries[k].record);
      g_array_append_vals(values, cell.data, cell.n_data);
    }
    row[table->n_keys + i] =
        metric.function == PS_COUNT_RECORDS
            ? exactly(ps_value_integer(n_entries))
            : expect_of_values(metric, records_column(sort->records, metric.column)->type, values);
  }
  table->slack = MAX(table->slack, 2 * row[table->orders[0].cell].tolerance);
  g_ptr_array_add(table->by_key, row);
  g_ptr_array_add(table->ranked, row);
}

static int compare_rows(gconstpointer left, gconstpointer right, gpointer data) {
  const Expected *a = *(const Expected *const *)left, *b = *(const Expected *const *)right;
  const Table *table = data;
  int order = 0;
  for (guint i = 0; i < table->n_orders && order == 0; i++)
    order = compare_values(&a[table->orders[i].cell].value, &b[table->orders[i].cell].value,
                           table->orders[i].is_descending);
  return order;
}

static const Expected *find_row(const GPtrArray *rows, const PsValue *key) {
  for (guint i = 0; i < rows->len; i++)
    if (compare_values(&((const Expected *)rows->pdata[i])->value, key, FALSE) == 0)
      return rows->pdata[i];
  return NULL;
}

static void add_tick(Table *table, const Sort *sort, PsDatum tick) {
  PsValue value = value_of(type_of(sort->records, sort->keys[0]), tick);
  if (find_row(table->ticked, &value) != NULL) return;
  if (find_row(table->by_key, &value) != NULL) {
    g_ptr_array_add(table->ticked, (gpointer)find_row(table->by_key, &value));
    return;
  }
  add_group(table, sort, &(Entry){.data = {tick}}, 0);
  g_ptr_array_add(table->ticked, g_ptr_array_steal_index(table->ranked, table->ranked->len - 1));
  g_ptr_array_add(table->unmatched, g_ptr_array_steal_index(table->by_key, table->by_key->len - 1));
}

static void add_ticks(Table *table, const Sort *sort, const GPtrArray *tests) {
  for (guint i = 0; i < tests->len; i++) {
    const Node *test = tests->pdata[i];
    if (test->column != sort->keys[0].column || !g_str_equal(test->op, "=")) continue;
    for (guint k = 0; k < test->literals->len; k++) {
      const Literal *literal = &g_array_index(test->literals, Literal, k);
      if (literal->kind == LITERAL_EXACT) add_tick(table, sort, literal->datum);
      if (literal->kind == LITERAL_HUGE && type_of(sort->records, sort->keys[0]).kind == PS_DOUBLE)
        add_tick(table, sort,
                 (PsDatum){ps_ordinal_from_double(g_ascii_strtod(literal->spelling, NULL))});
    }
  }
}

/* Of the query's groups, or of @facet if that is not NULL. */
static Table *tabulate(const Records *records, const Query *query, const Key *facet,
                       const GArray *matches) {
  Sort sort = {.records = records};
  for (guint i = 0; i < (facet != NULL ? 1 : query->n_keys); i++)
    sort_by(&sort, facet != NULL ? *facet : query->keys[i], FALSE);
  Table *table = g_new(Table, 1);
  *table = (Table){sort.n_keys,
                   query->n_metrics,
                   query->n_metrics,
                   .limit = facet != NULL ? query->facet_limit : query->limit,
                   .offset = facet != NULL ? 0 : query->offset,
                   .by_key = g_ptr_array_new_with_free_func(g_free),
                   .ranked = g_ptr_array_new(),
                   .ticked = g_ptr_array_new(),
                   .unmatched = g_ptr_array_new_with_free_func(g_free)};
  memcpy(table->metrics, query->metrics, sizeof query->metrics);
  choose_order(table, query, &sort);

  g_autoptr(GArray) sorted = sorted_entries(&sort, matches);
  const Entry *entries = (const Entry *)sorted->data;
  if (sort.n_keys == 0 && sorted->len == 0) add_group(table, &sort, entries, 0);
  for (guint from = 0, to = 0; from < sorted->len; from = to) {
    while (to < sorted->len && compare_entries(&entries[from], &entries[to], &sort) == 0) to++;
    if (facet == NULL || entries[from].missing == 0)
      add_group(table, &sort, &entries[from], to - from);
  }
  g_ptr_array_sort_with_data(table->ranked, compare_rows, table);
  if (facet != NULL && facet->unit == PS_UNIT_NONE)
    add_ticks(table, &sort, query->conditions->children);
  return table;
}

/* Ties go by partition, then by the key if it is one integer, then in the order loaded. */
static GArray *order_records(const Records *records, const Query *query, const GArray *matches) {
  const PsSchema *schema = records->schema;
  Sort sort = {.records = records};
  for (guint i = 0; i < query->n_record_orders; i++)
    sort_by(&sort, query->record_orders[i].key, query->record_orders[i].is_descending);
  if (schema->partition_by != 0) {
    Key key = {schema->partition_by - PS_FIRST_COLUMN_ID, PS_UNIT_NONE};
    if (type_of(records, key).kind == PS_TIMESTAMP) key.unit = PS_UNIT_DAY;
    sort_by(&sort, key, FALSE);
  }
  if (schema->key->len == 1) {
    Key key = {g_array_index(schema->key, guint32, 0) - PS_FIRST_COLUMN_ID, PS_UNIT_NONE};
    if (type_of(records, key).kind == PS_INTEGER) sort_by(&sort, key, FALSE);
  }
  return sorted_entries(&sort, matches);
}

struct Answer {
  const Records *records;
  const Query *query;
  guint n_matches;
  GPtrArray *tables; /* the groups, then the facets */
  GArray *listed;    /* nullable: an Entry for each match, in order */
};

Answer *oracle_answer(const Records *records, const Query *query) {
  g_autoptr(GArray) matches = find_matches(records, query, NULL);
  Answer *answer = g_new(Answer, 1);
  *answer = (Answer){records, query, matches->len, g_ptr_array_new_with_free_func(table_free),
                     query->wants_records ? order_records(records, query, matches) : NULL};
  g_ptr_array_add(answer->tables, tabulate(records, query, NULL, matches));
  for (const Key *facet = query->facets; facet < query->facets + query->n_facets; facet++) {
    g_autoptr(GArray) its_matches = find_matches(records, query, facet);
    g_ptr_array_add(answer->tables, tabulate(records, query, facet, its_matches));
  }
  return answer;
}

void answer_free(Answer *answer) {
  g_ptr_array_unref(answer->tables);
  g_clear_pointer(&answer->listed, g_array_unref);
  g_free(answer);
}

guint answer_count_matches(const Answer *answer) {
  return answer->n_matches;
}

guint answer_count_groups(const Answer *answer) {
  guint n_groups = 0;
  for (guint i = 0; i < answer->tables->len; i++)
    n_groups += ((const Table *)answer->tables->pdata[i])->ranked->len;
  return n_groups;
}

/* Checking a result. */

static gboolean agrees(const PsValue *value, Expected expected) {
  const PsValue *wanted = &expected.value;
  if (value->type.kind != wanted->type.kind || value->utc_offset_s != wanted->utc_offset_s)
    return FALSE;
  if (expected.tolerance == 0) return compare_values(value, wanted, FALSE) == 0;
  double error = wanted->type.kind == PS_DOUBLE ? value->real - wanted->real
                                                : (double)(value->number - wanted->number);
  return fabs(error) <= expected.tolerance;
}

static char *describe_fault(const PsRows *rows, guint row, guint column, const PsValue *wanted) {
  g_autofree char *found = ps_value_to_text(ps_rows_cell(rows, row, column));
  g_autofree char *right = ps_value_to_text(wanted);
  return g_strdup_printf("in the rows that begin with %s, row %u has %s = \"%s\", not \"%s\"",
                         (char *)rows->names->pdata[0], row, (char *)rows->names->pdata[column],
                         found, right);
}

static char *check_size(const PsRows *rows, guint n_columns, gint64 n_total, gint64 limit,
                        gint64 offset) {
  gint64 n_rows = CLAMP(n_total - offset, 0, limit == PS_NO_LIMIT ? n_total : limit);
  if (rows->names->len == n_columns && ps_rows_count(rows) == n_rows &&
      rows->n_total == (guint64)n_total)
    return NULL;
  return g_strdup_printf(
      "the rows that begin with %s are %u of %u by %u columns, not %u of %u by %u",
      (char *)rows->names->pdata[0], ps_rows_count(rows), (guint)rows->n_total, rows->names->len,
      (guint)n_rows, (guint)n_total, n_columns);
}

static const Expected *find_group(const Table *table, const PsValue *keys) {
  for (guint from = 0, to = table->by_key->len; from < to;) {
    guint middle = (from + to) / 2;
    const Expected *row = table->by_key->pdata[middle];
    int order = 0;
    for (guint i = 0; i < table->n_keys && order == 0; i++)
      order = compare_values(&row[i].value, &keys[i], FALSE);
    if (order == 0) return row;
    if (order < 0)
      from = middle + 1;
    else
      to = middle;
  }
  return NULL;
}

static char *check_table(const Table *table, const PsRows *rows) {
  guint n_columns = table->n_keys + table->n_shown, first_term = table->orders[0].cell;
  char *fault = check_size(rows, n_columns, table->ranked->len, table->limit, table->offset);
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  for (guint i = 0; fault == NULL && i < ps_rows_count(rows); i++) {
    const Expected *row = table->ranked->pdata[table->offset + i];
    /* Where the order is not exact, any group that is close enough may take this place, once. */
    const Expected *found = table->slack > 0 ? find_group(table, ps_rows_cell(rows, i, 0)) : NULL;
    if (found != NULL) {
      if (!agrees(&found[first_term].value, (Expected){row[first_term].value, table->slack}) ||
          !g_hash_table_add(seen, (gpointer)found))
        return describe_fault(rows, i, 0, &row->value);
      row = found;
    }
    for (guint k = 0; fault == NULL && k < n_columns; k++)
      if (!agrees(ps_rows_cell(rows, i, k), row[k]))
        fault = describe_fault(rows, i, k, &row[k].value);
  }
  return fault;
}

/* Checks the rows that are there for being ticked, and the rest as any page. */
static char *check_facet(const Table *table, const PsRows *rows) {
  g_autoptr(PsRows) page = ps_rows_new();
  page->n_total = rows->n_total;
  for (guint k = 0; k < rows->names->len; k++)
    ps_rows_add_column(page, rows->names->pdata[k], PS_NULL);
  guint n_ticked = 0;
  for (guint i = 0; i < ps_rows_count(rows); i++) {
    const PsValue *cells = ps_rows_cell(rows, i, 0);
    const Expected *ticked = find_row(table->ticked, cells);
    n_ticked += ticked != NULL;
    gboolean is_extra = ticked != NULL && (find_row(table->unmatched, cells) != NULL ||
                                           ps_rows_count(page) == table->limit);
    for (guint k = 0; k < rows->names->len; k++) {
      if (!is_extra) ps_rows_add_cell(page, &cells[k]);
      if (is_extra && !agrees(&cells[k], ticked[k]))
        return describe_fault(rows, i, k, &ticked[k].value);
    }
  }
  if (n_ticked == table->ticked->len) return check_table(table, page);
  return g_strdup_printf("the facet %s has %u ticked values, not %u", (char *)rows->names->pdata[0],
                         n_ticked, table->ticked->len);
}

static char *check_record_cell(const Records *records, guint column, guint32 record,
                               const PsRows *rows, guint row, guint nth_cell) {
  const PsColumn *declared = records_column(records, column);
  Cell cell = records_cell(records, column, record);
  g_autofree PsValue *items = g_new0(PsValue, cell.n_data + 1);
  for (guint i = 0; i < cell.n_data; i++) items[i] = value_of(declared->type, cell.data[i]);
  const PsValue *found = ps_rows_cell(rows, row, nth_cell);
  gboolean is_list = declared->multi && cell.n_data > 0;
  gboolean is_right = is_list ? found->type.kind == PS_LIST && found->n_items == cell.n_data
                              : agrees(found, exactly(*items));
  for (guint i = 0; is_list && is_right && i < cell.n_data; i++)
    is_right = agrees(&found->items[i], exactly(items[i]));
  PsValue wanted = {.type = {PS_LIST, 0}, .items = items, .n_items = cell.n_data};
  return is_right ? NULL : describe_fault(rows, row, nth_cell, &wanted);
}

static char *check_records(const Answer *answer, const PsRows *rows) {
  const Query *query = answer->query;
  gboolean has_all = query->n_record_columns == 0;
  guint n_columns = has_all ? answer->records->schema->columns->len : query->n_record_columns;
  char *fault =
      check_size(rows, n_columns, answer->n_matches, query->record_limit, query->record_offset);
  for (guint i = 0; fault == NULL && i < ps_rows_count(rows); i++) {
    guint32 record = g_array_index(answer->listed, Entry, query->record_offset + i).record;
    for (guint k = 0; fault == NULL && k < n_columns; k++)
      fault = check_record_cell(answer->records, has_all ? k : query->record_columns[k], record,
                                rows, i, k);
  }
  return fault;
}

char *answer_find_fault(const Answer *answer, const PsResult *result) {
  if (result->facets->len != answer->tables->len - 1 ||
      (result->records == NULL) != (answer->listed == NULL))
    return g_strdup("it has other parts than were asked for");
  char *fault = answer->listed != NULL ? check_records(answer, result->records) : NULL;
  for (guint i = 0; fault == NULL && i < answer->tables->len; i++)
    fault = i == 0 ? check_table(answer->tables->pdata[i], result->rows)
                   : check_facet(answer->tables->pdata[i], result->facets->pdata[i - 1]);
  return fault;
}
