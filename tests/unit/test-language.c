/* Selectors, metrics, keys and literals: what each spelling means, and what each mistake says. */
#include "assertions.h"
#include "compute/language/ps-selector.h"
#include "compute/language/ps-syntax.h"
#include "compute/plan/ps-literal.h"
#include "compute/plan/ps-plan.h"
#include "records.h"

#define SCHEMA                                                                                    \
  "id integer key, brand text, tags text multi, price decimal(2) measure, ratio double measure, " \
  "used boolean, day date, at timestamp, -x integer"

/* As "table; column op <value> <value>; ...". */
static char *describe_selector(const PsRequest *request) {
  GString *out = g_string_new(request->table);
  for (guint i = 0; i < request->conditions->len; i++) {
    const PsCondition *condition = request->conditions->pdata[i];
    g_string_append_printf(out, "; %s %s", condition->column, condition->op);
    for (guint k = 0; k < condition->values->len; k++) {
      const char *value = condition->values->pdata[k];
      if (value == NULL)
        g_string_append(out, " null");
      else
        g_string_append_printf(out, " <%s>", value);
    }
  }
  return g_string_free(out, FALSE);
}

static void test_selectors(void) {
  static const char *const cases[][2] = {
      {"sales", "sales"},
      {" sales { } ", "sales"},
      {"销售{城市=北京}", "销售; 城市 = <北京>"},
      {"t{a=1,b!=2,c<3,d<=4,e>5,f>=-6.5,}",
       "t; a = <1>; b != <2>; c < <3>; d <= <4>; e > <5>; f >= <-6.5>"},
      {"t{a==1,\n\tb<>2}", "t; a = <1>; b != <2>"},
      {"t{a=~\"x\\d+\", b!~'.*'}", "t; a =~ <x\\d+>; b !~ <.*>"},
      {"t{a=[\"x\", y, NULL, \"null\",], b=[]}", "t; a = <x> <y> null <null>; b ="},
      {"t{\"Sale (Dollars)\">10}", "t; Sale (Dollars) > <10>"},
      {"t{a=\"\"}", "t; a = <>"},
      {"t{a=\"},\\\"\\\\\\n\"}", "t; a = <},\"\\\n>"},
      {"t{a=\"\\u00e9\\ud83d\\ude00\"}", "t; a = <é😀>"},
      {"t{at>=2025-11-14T08:30:00+01:00}", "t; at >= <2025-11-14T08:30:00+01:00>"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GError) error = NULL;
    g_autoptr(PsRequest) request = ps_selector_parse(cases[i][0], &error);
    g_assert_no_error(error);
    g_autofree char *meaning = describe_selector(request);
    g_assert_cmpstr(meaning, ==, cases[i][1]);
  }
}

static void test_selector_mistakes(void) {
  static const char *const cases[][2] = {
      {"", "the selector ends too soon; expected a table name"},
      {"{a=1}", "at character 1, `{a=1}`; expected a table name"},
      {"t{a=1", "ends too soon; expected a comma or }"},
      {"t{é=}", "at character 5, `}`; expected a value"},
      {"t{unit price=1}", "a name with spaces or signs goes in double quotes"},
      {"t{a=New York}", "`York}`; expected a comma or } (text with spaces"},
      {"t{a=\"x}", "expected a closing quote"},
      {"t{a=\"\\u0000\"}", "only valid \\u escapes"},
      {"t{a=\"\\ud83d\"}", "only valid \\u escapes"},
      {"t{a=“x”}", "straight quotes, not curly ones"},
      {"t{a=[1 2]}", "expected a comma or ]"},
      {"t{a=1}}", "expected nothing after }"},
      {"t a=1", "in a shell, put the whole selector in single quotes"},
      {"t{a=\xff}", "the selector is not UTF-8"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GError) error = NULL;
    g_assert_null(ps_selector_parse(cases[i][0], &error));
    assert_says(error, PS_ERROR_INVALID_ARGUMENT, cases[i][1]);
  }
}

static void test_quoting_reads_back(void) {
  static const char *const texts[] = {"",           "plain",        "a\"b'c", "\\",
                                      "\\u0041\\n", "\t\n\x01\x7f", "é😀"};
  for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) {
    g_autoptr(GString) quoted = g_string_new(NULL);
    ps_syntax_append_quoted(texts[i], quoted);
    g_autofree char *text = ps_syntax_unquote(quoted->str);
    g_assert_cmpstr(text, ==, texts[i]);
  }
}

/* Whatever is typed, there is a plan or a message in UTF-8. */
static void test_scrambled_selectors(void) {
  static const char *const pieces[] = {
      "brand", "price", "at", "=",     "=~", "!=",   "<",   "[",   "]", ",", "}",
      "\"",    "'",     "\\", "\\u00", "é",  "null", "1e9", "-.5", " ", "(", "2025-11-14"};
  g_autoptr(PsSchema) schema = schema_parse(SCHEMA);
  g_autoptr(GRand) rand = g_rand_new_with_seed(1);
  g_autoptr(PsRequest) request = ps_request_new();
  guint n_planned = 0;
  for (guint i = 0; i < 50000; i++) {
    g_autoptr(GString) text = g_string_new("t{");
    for (guint n = 1 + i % 7; n > 0; n--)
      g_string_append(text, pieces[g_rand_int(rand) % G_N_ELEMENTS(pieces)]);
    g_autoptr(GError) error = NULL;
    g_autoptr(PsRequest) selected = ps_selector_parse(g_string_append_c(text, '}')->str, &error);
    g_autoptr(PsPlan) plan =
        selected != NULL ? ps_plan_new(request, selected, schema, &error) : NULL;
    g_assert_true(plan != NULL ? error == NULL : g_utf8_validate(error->message, -1, NULL));
    n_planned += plan != NULL;
  }
  g_assert_cmpuint(n_planned, >, 0);
}

static void test_metrics(void) {
  static const struct {
    const char *text;
    PsFunction function;
    const char *column;
    PsKind kind;
    guint32 level;
  } cases[] = {
      {"count", PS_COUNT_RECORDS, NULL, PS_INTEGER, 0},
      {" COUNT(*) ", PS_COUNT_RECORDS, NULL, PS_INTEGER, 0},
      {"count(tags)", PS_COUNT, "tags", PS_INTEGER, 0},
      {"Sum( \"price\" )", PS_SUM, "price", PS_DECIMAL, 0},
      {"sum(PRICE)", PS_SUM, "price", PS_DECIMAL, 0},
      {"avg(id)", PS_AVG, "id", PS_DOUBLE, 0},
      {"min(brand)", PS_MIN, "brand", PS_TEXT, 0},
      {"max(at)", PS_MAX, "at", PS_TIMESTAMP, 0},
      {"stddev_pop(price)", PS_STDDEV_POP, "price", PS_DOUBLE, 0},
      {"median(id)", PS_QUANTILE, "id", PS_DECIMAL, 500000000},
      {"quantile(ratio, .95)", PS_QUANTILE, "ratio", PS_DOUBLE, 950000000},
      {"approx_quantile(price,1)", PS_APPROX_QUANTILE, "price", PS_DOUBLE, 1000000000},
      {"approx_count_distinct(day)", PS_APPROX_COUNT_DISTINCT, "day", PS_INTEGER, 0},
  };
  g_autoptr(PsSchema) schema = schema_parse(SCHEMA);
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GError) error = NULL;
    g_auto(PsMetric) metric = {0};
    ps_metric_parse(cases[i].text, schema, &metric, &error);
    g_assert_no_error(error);
    g_assert_cmpint(metric.function, ==, cases[i].function);
    g_assert_cmpstr(metric.column != NULL ? metric.column->name : NULL, ==, cases[i].column);
    g_assert_cmpint(ps_metric_kind(&metric), ==, cases[i].kind);
    if (cases[i].level != 0) g_assert_cmpuint(metric.level, ==, cases[i].level);
  }
}

typedef enum { WHERE, METRIC, GROUP, FACET, ORDER, RECORD_ORDER } Part;

/* The query also groups by `used`. */
static PsPlan *plan_with(const PsSchema *schema, Part part, const char *text, GError **error) {
  g_autoptr(PsRequest) request = ps_request_new();
  g_autoptr(PsRequest) selected = ps_selector_parse(part == WHERE ? text : "t", NULL);
  g_assert_nonnull(selected);
  GPtrArray *lists[] = {NULL, request->metrics,  request->group_by,
                        NULL, request->order_by, ps_request_want_records(request)->order_by};
  g_ptr_array_add(request->group_by, g_strdup("used"));
  if (part == FACET) ps_facet_requests_add(request->facets, text);
  if (lists[part] != NULL) g_ptr_array_add(lists[part], g_strdup(text));
  return ps_plan_new(request, selected, schema, error);
}

static void test_plan_mistakes(void) {
  static const struct {
    Part part;
    const char *text, *message;
  } cases[] = {
      {WHERE, "t{brnad=x}", "unknown column \"brnad\"; did you mean \"brand\"?"},
      {WHERE, "t{price=\"1,200\"}", "write a number such as 1234.5"},
      {WHERE, "t{ratio=nan}", "write a number such as 1234.5"},
      {WHERE, "t{used=maybe}", "write true or false"},
      {WHERE, "t{day=\"2025-02-29\"}", "write a date such as"},
      {WHERE, "t{price>null}", "takes one value, and not null"},
      {WHERE, "t{price<[1,2]}", "takes one value, and not null"},
      {WHERE, "t{brand>9}", "\"10\" comes before \"9\""},
      {WHERE, "t{id=~\"1.*\"}", "patterns match only text"},
      {WHERE, "t{brand=~\"*x\"}", "write .* for any text"},
      {METRIC, "price", "\"price\" is not a metric"},
      {METRIC, "summ(price)", "unknown metric \"summ\"; did you mean \"sum\"?"},
      {METRIC, "sum(brand)", "sum needs a number, and column \"brand\" is text"},
      {METRIC, "median(day)", "median needs a number"},
      {METRIC, "count(distinct brand)", "write count_distinct(column)"},
      {METRIC, "quantile(price)", "takes a column and a level from 0 to 1"},
      {METRIC, "quantile(price,95)", "takes a column and a level from 0 to 1"},
      {METRIC, "quantile(price,-0.1)", "takes a column and a level from 0 to 1"},
      {METRIC, "quantile(price,0.0000000001)", "at most 9 decimals"},
      {GROUP, "USED", "is grouped by twice"},
      {GROUP, "hour(day)", "hour() needs a timestamp, and column \"day\" is date"},
      {GROUP, "month(brand)", "month() needs a date or timestamp"},
      {FACET, "decade(day)", "only hour(), day(), week(), month(), quarter() and year()"},
      {ORDER, "-price", "cannot order by \"price\", which is not grouped by"},
      {ORDER, "-x", "cannot order by \"-x\""},
      {ORDER, "total", "cannot order by a name that is no metric"},
      {RECORD_ORDER, "-tags", "is multi-valued, so records cannot be ordered by it"},
  };
  g_autoptr(PsSchema) schema = schema_parse(SCHEMA);
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GError) error = NULL;
    g_assert_null(plan_with(schema, cases[i].part, cases[i].text, &error));
    assert_says(error, PS_ERROR_INVALID_ARGUMENT, cases[i].message);
  }
}

static void test_plan_limits(void) {
  g_autoptr(PsSchema) schema = schema_parse(SCHEMA);
  g_autoptr(PsRequest) request = ps_request_new();
  for (guint i = 0; i < PS_MAX_METRICS; i++) g_ptr_array_add(request->metrics, g_strdup("sum(id)"));
  g_autoptr(PsPlan) plan = ps_plan_new(request, NULL, schema, NULL);
  g_assert_cmpuint(plan->accumulators->len, ==, 1);

  g_autoptr(GError) negative = NULL;
  request->offset = -1;
  g_assert_null(ps_plan_new(request, NULL, schema, &negative));
  assert_says(negative, PS_ERROR_INVALID_ARGUMENT, "a limit or offset is negative");

  g_autoptr(GError) too_many = NULL;
  g_ptr_array_add(request->metrics, g_strdup("count"));
  g_assert_null(ps_plan_new(request, NULL, schema, &too_many));
  assert_says(too_many, PS_ERROR_LIMIT, "a query can have 256 metrics, and this has 257");
}

static void test_number_literals(void) {
  static const struct {
    const char *text;
    guint scale;
    gint64 first, last;
  } cases[] = {
      {"12.5", 2, 1250, 1250}, {"+.5", 1, 5, 5},
      {"5.", 0, 5, 5},         {"-0", 3, 0, 0},
      {"1.500", 1, 15, 15},    {"1.25e3", 0, 1250, 1250},
      {"125E-2", 2, 125, 125}, {"0e999", 0, 0, 0},
      {"1.005", 2, 101, 100},  {"-1.005", 2, -100, -101},
      {"1e-999", 9, 1, 0},     {"-9223372036854775808", 0, G_MININT64, G_MININT64},
  };
  PsLiteral literal;
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_assert_true(ps_literal_parse_number(cases[i].text, cases[i].scale, &literal));
    g_assert_true(literal.first == cases[i].first && literal.last == cases[i].last);
  }
  static const char *const others[] = {"", ".", "-", "1e", "e1", "1.2.3", "1 000", "0x10", "$5"};
  for (gsize i = 0; i < G_N_ELEMENTS(others); i++)
    g_assert_false(ps_literal_parse_number(others[i], 0, &literal));
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/language/selectors", test_selectors);
  g_test_add_func("/language/selector-mistakes", test_selector_mistakes);
  g_test_add_func("/language/quoting-reads-back", test_quoting_reads_back);
  g_test_add_func("/language/scrambled-selectors", test_scrambled_selectors);
  g_test_add_func("/language/metrics", test_metrics);
  g_test_add_func("/language/plan-mistakes", test_plan_mistakes);
  g_test_add_func("/language/plan-limits", test_plan_limits);
  g_test_add_func("/language/number-literals", test_number_literals);
  return g_test_run();
}
