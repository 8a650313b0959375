/* Expressions over four rows, written as SQL. Each answer must also hold for every selection of
 * those rows. tests/e2e/test_sql_functions.py compares the functions with DuckDB's. */
#include "compute/expression/ps-evaluate.h"
#include "compute/language/ps-sql-syntax.h"

enum { N_ROWS = 4, JUNK = 0x7f };

#define NINES "99999999999999999999999999999999999999"

static const struct {
  const char *name;
  PsType type;
  const char *cells[N_ROWS];
} columns[] = {
    {"i", {PS_INTEGER, 0}, {"1", "-7", NULL, "0"}},
    {"big", {PS_INTEGER, 0}, {"9223372036854775807", "-9223372036854775808", NULL, NINES}},
    {"d", {PS_DECIMAL, 2}, {"2.50", "-0.05", "10.00", NULL}},
    {"f", {PS_DOUBLE, 0}, {"2.5", "-0.5", NULL, "1e308"}},
    {"t", {PS_TEXT, 0}, {"12", "héllo", NULL, " 3.5 "}},
    {"p", {PS_TEXT, 0}, {"1_", "%l", "%", NULL}},
    {"b", {PS_BOOLEAN, 0}, {"true", "false", NULL, "true"}},
    {"dt", {PS_DATE, 0}, {"2024-01-31", "2024-03-10", NULL, "9999-12-31"}},
    {"ts", {PS_TIMESTAMP, 0}, {"2024-03-10T04:30:00Z", "2024-11-03T06:30:00.5Z", NULL, NULL}},
    {"g", {PS_JSON, 0}, {"{\"a\":1}", NULL, "{}", NULL}},
};

typedef struct {
  PsEvaluator evaluator; /* first, to be cast back */
  PsExprMaker maker;
  PsArenaMark mark;
  GError *error;
  gsize n_text_bytes, max_text_bytes;
} Bench;

static gboolean read_column(PsEvaluator *evaluator, const PsExpr *input,
                            G_GNUC_UNUSED PsSelection wanted, PsVector *vector) {
  PsScalar *values = ps_arena_new(evaluator->arena, PsScalar, evaluator->n_rows);
  guint8 *nulls = ps_arena_new(evaluator->arena, guint8, evaluator->n_rows);
  memset(values, JUNK, evaluator->n_rows * sizeof *values);
  for (guint32 row = 0; row < evaluator->n_rows; row++) {
    const char *cell = columns[input->index].cells[row % N_ROWS];
    nulls[row] = cell == NULL;
    if (cell == NULL) continue;
    PsValue value;
    g_assert_true(ps_value_parse(input->type.kind, cell, &value));
    values[row] = ps_scalar_of_value(&value);
  }
  *vector = (PsVector){values, nulls};
  return TRUE;
}

static gboolean count_text(PsEvaluator *evaluator, gsize n_text_bytes) {
  Bench *bench = (Bench *)evaluator;
  bench->n_text_bytes += n_text_bytes;
  return bench->n_text_bytes <= bench->max_text_bytes ||
         ps_fail(evaluator->error, PS_ERROR_LIMIT, "too much text");
}

static Bench *bench_new(void) {
  Bench *bench = g_new0(Bench, 1);
  GTimeZone *zone = g_time_zone_new_identifier("America/New_York");
  bench->maker = (PsExprMaker){ps_pool_new(), zone, 1700000000 * G_TIME_SPAN_SECOND, &bench->error};
  bench->evaluator =
      (PsEvaluator){read_column, count_text, N_ROWS, ps_arena_get(), zone, &bench->error};
  bench->mark = ps_arena_mark(bench->evaluator.arena);
  bench->max_text_bytes = G_MAXSIZE;
  return bench;
}

static void bench_free(Bench *bench) {
  ps_arena_release(&bench->mark);
  ps_pool_free(bench->maker.pool);
  g_time_zone_unref(bench->maker.zone);
  g_clear_error(&bench->error);
  g_free(bench);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bench, bench_free)

static const PsExpr *bind_column(const PsExprMaker *maker, const PsSqlNode *name) {
  guint index = 0;
  while (!g_str_equal(columns[index].name, name->text))
    g_assert_cmpuint(++index, <, G_N_ELEMENTS(columns));
  return ps_expr_new(
      maker,
      &(PsExpr){
          .kind = PS_EXPR_SLOT, .type = columns[index].type, .place = name->place, .index = index});
}

static PsOutcomes outcomes_of(const char *sign) {
  return (strchr(sign, '<') ? PS_LESS : 0) | (strchr(sign, '=') ? PS_EQUAL : 0) |
         (strchr(sign, '>') ? PS_GREATER : 0);
}

static const PsExpr *bind_node(const PsExprMaker *maker, const PsSqlNode *node) {
  static const PsExprKind logic[] = {[PS_SQL_AND] = PS_EXPR_AND,
                                     [PS_SQL_OR] = PS_EXPR_OR,
                                     [PS_SQL_NOT] = PS_EXPR_NOT,
                                     [PS_SQL_IS_NULL] = PS_EXPR_IS_NULL};
  const PsExpr **args = ps_pool_new0(maker->pool, const PsExpr *, node->n_args);
  for (guint i = 0; i < node->n_args; i++)
    if ((args[i] = bind_node(maker, node->args[i])) == NULL) return NULL;
  PsPlace place = node->place;
  PsValue value = {0};
  switch (node->kind) {
    case PS_SQL_BOOLEAN:
      ps_value_parse(PS_BOOLEAN, node->text, &value);
      return ps_expr_new_constant(maker, place, value);
    case PS_SQL_NULL:
      return ps_expr_new_constant(maker, place, value);
    case PS_SQL_NUMBER:
      return ps_expr_new_number(maker, place, node->text);
    case PS_SQL_STRING:
      return ps_expr_new_literal(maker, place, node->text);
    case PS_SQL_NAME:
      return bind_column(maker, node);
    case PS_SQL_CALL:
      return ps_expr_new_call(maker, place, node->text, args, node->n_args,
                              (const char *[]){"median", NULL});
    case PS_SQL_CAST:
      return ps_expr_new_cast(maker, place, args[0], node->type, node->precision, node->is_lenient);
    case PS_SQL_COMPARE:
      return ps_expr_new_comparison(maker, place, outcomes_of(node->text), args[0], args[1]);
    case PS_SQL_IN:
      return ps_expr_new_in(maker, place, args, node->n_args);
    case PS_SQL_CASE:
      return ps_expr_new_case(maker, place, args, node->n_args);
    default:
      return ps_expr_new_logic(maker, place, logic[node->kind], args, node->n_args);
  }
}

static const PsExpr *make(Bench *bench, const char *sql) {
  char *text = ps_pool_adopt(bench->maker.pool, g_strconcat("SELECT ", sql, NULL), g_free);
  g_autoptr(GPtrArray) parameters = g_ptr_array_new();
  const PsSqlStatement *statement =
      ps_sql_parse(bench->maker.pool, text, parameters, &bench->error);
  g_assert_no_error(bench->error);
  return bind_node(&bench->maker, statement->selects[0].items[0].value);
}

static char *show(const Bench *bench, const PsExpr *expr, PsVector vector, guint32 index) {
  if (vector.nulls != NULL && vector.nulls[index]) return g_strdup("NULL");
  PsValue value = ps_scalar_to_value(vector.values[index], expr->type, bench->maker.zone);
  return ps_value_to_text(&value);
}

typedef struct {
  const char *sql, *expected;
} Case;

/* The four rows' values, or the one that all have. */
static const Case answers[] = {
    {"i + d", "3.50|-7.05|NULL|NULL"},
    {"d * d * i", "6.2500|-0.0175|NULL|NULL"},
    {"-d", "-2.50|0.05|-10.00|NULL"},
    {"d / i", "2.5|0.0071428571428571435|NULL|NULL"},
    {"7 / i", "7|-1|NULL|NULL"},
    {"10 // i", "10|-1|NULL|NULL"},
    {"i % 4", "1|-3|NULL|0"},
    {"d // 0.4", "6|0|25|NULL"},
    {"f // 2", "1|0|NULL|5e+307"},
    {"f * 0", "0|0|NULL|0"},
    {"big - 1",
     "9223372036854775806|-9223372036854775809|NULL|99999999999999999999999999999999999998"},
    {"big // -1", "-9223372036854775807|9223372036854775808|NULL|-" NINES},
    {"big * i", "9223372036854775807|64563604257983430656|NULL|0"},
    {"0.0000000005 * 0.0000000002", "1.0000000000000001e-19"},
    {"i + NULL", "NULL"},
    {"i + '1.5'", "2.5|-5.5|NULL|1.5"},
    {"t + '!'", "12!|héllo!|NULL| 3.5 !"},
    {"dt - 1", "2024-01-30|2024-03-09|NULL|9999-12-30"},
    {"dt - '2024-01-01'", "30|69|NULL|2913173"},

    {"big > 0.5", "true|false|NULL|true"},
    {"big > d", "true|false|NULL|NULL"},
    {"d < " NINES, "true|true|true|NULL"},
    {"big = 9223372036854775806", "false|false|NULL|false"},
    {"i = '1.4'", "false|false|NULL|false"},
    {"i <> 1", "false|true|NULL|true"},
    {"f >= 2.5", "true|false|NULL|true"},
    {"t < 'a'", "true|false|NULL|true"},
    {"b = 1", "true|false|NULL|true"},
    {"b > -3", "true|true|NULL|true"},
    {"b = 2", "false|false|NULL|false"},
    {"b = 'no'", "false|true|NULL|false"},
    {"dt < '2024-01-31 00:00:01'", "true|false|NULL|false"},
    {"ts < DATE '2024-03-10'", "true|false|NULL|NULL"},
    {"0.30000000000000004 = 0.1e0 + 0.2e0", "true"},
    {"i IN (0, 1, 1, 2.5)", "true|false|NULL|true"},
    {"i IN (1, NULL)", "true|NULL|NULL|NULL"},
    {"i IN (0.5)", "false|false|NULL|false"},
    {"big IN (" NINES " - 1, 0.5)", "false|false|NULL|false"},
    {"i IN (1e0, 0.5e0)", "true|false|NULL|false"},
    {"t IN ('zz', 'héllo', 'a')", "false|true|NULL|false"},
    {"2.5 IN (d, f)", "true|false|NULL|NULL"},
    {"dt IN ('2024-01-31 10:00', '2024-03-10 00:00')", "false|true|NULL|false"},

    {"b AND d > 0", "true|false|NULL|NULL"},
    {"b AND d < 0", "false|false|false|NULL"},
    {"b OR d > 0", "true|false|true|true"},
    {"NULL OR b OR FALSE", "true|NULL|NULL|true"},
    {"NOT b", "false|true|NULL|false"},
    {"g IS NULL", "false|true|false|true"},
    {"b IS NOT TRUE", "false|true|true|false"},
    {"i IS DISTINCT FROM f - 1.5", "false|true|false|true"},
    {"CASE WHEN b THEN i WHEN d > 0 THEN d END", "1.00|NULL|10.00|0.00"},
    {"CASE WHEN b THEN NULL END + 1", "NULL"},
    {"coalesce(NULL, i, d)", "1.00|-7.00|10.00|0.00"},
    {"nullif(i, 1.0)", "NULL|-7|NULL|0"},
    {"greatest(i, d)", "2.50|-0.05|10.00|0.00"},

    /* A row does not fail in a part that it does not need. */
    {"CASE WHEN FALSE THEN CAST('x' AS INT) END", "NULL"},
    {"CASE WHEN i = 5 THEN CAST('x' AS INT) ELSE i END", "1|-7|NULL|0"},
    {"CASE WHEN b THEN CASE WHEN i = 0 THEN t::DOUBLE ELSE t::INT END END", "12|NULL|NULL|3.5"},
    {"b AND t::INT > 5", "true|false|NULL|false"},
    {"i < 0 OR sqrt(i) = 1", "true|true|NULL|false"},
    {"coalesce(i, t::INT)", "1|-7|NULL|0"},
    {"if(f < 10, f * 10, 0)", "25|-5|0|0"},

    {"d::INT", "3|0|10|NULL"},
    {"TRY_CAST(f AS INT)", "2|0|NULL|NULL"},
    {"TRY_CAST(f AS DECIMAL(9, 0))", "3|-1|NULL|NULL"},
    {"TRY_CAST(d AS DECIMAL(2, 1))", "2.5|-0.1|NULL|NULL"},
    {"TRY_CAST(t AS INT)", "12|NULL|NULL|4"},
    {"TRY_CAST(big AS DECIMAL(38, 1))", "9223372036854775807.0|-9223372036854775808.0|NULL|NULL"},
    {"big::DOUBLE", "9.223372036854776e+18|-9.223372036854776e+18|NULL|1e+38"},
    {"'-125e-2'::DECIMAL(9, 1)", "-1.3"},
    {"'0e999999999999'::INT", "0"},
    {"TRY_CAST('" NINES ".5' AS INT)", "NULL"},
    {"TRY_CAST('inf' AS DOUBLE)", "NULL"},
    {"' 2024/1/5 1:02 '::TIMESTAMP", "2024-01-05T01:02:00-05:00"},
    {"ts::DATE", "2024-03-09|2024-11-03|NULL|NULL"},
    {"ts::TEXT", "2024-03-09T23:30:00-05:00|2024-11-03T01:30:00.500-05:00|NULL|NULL"},
    {"g::TEXT", "{\"a\":1}|NULL|{}|NULL"},

    {"t LIKE 'h_l%'", "false|true|NULL|false"},
    {"t LIKE p", "true|false|NULL|NULL"},
    {"t ILIKE '%É%O'", "false|true|NULL|false"},
    {"t LIKE NULL", "NULL"},
    {"'a\\b' LIKE 'a\\_'", "true"},
    {"p LIKE '!%%' ESCAPE '!'", "false|true|true|NULL"},
    {"'ab' LIKE '%ab%b'", "false"},
    {"repeat('a', 100000) LIKE repeat('%a', 500) || '%b'", "false"},
    {"repeat('ab', 500000) || 'c' LIKE '%a_a_a%_c'", "true"},
    {"t REGEXP 'l+'", "false|true|NULL|false"},
    {"regexp_full_match(t, '1|12')", "true|false|NULL|false"},
    {"regexp_replace(t, 'l*', '-', 'g')", "-1-2-|-h-é-o-|NULL|- -3-.-5- -"},
    {"length(repeat('é', 524288))", "524288"},
    {"regexp_extract(repeat('é', 200000) || 'x1', 'é{3}x\\d$')", "éééx1"},
    {"regexp_extract(repeat('é', 200000), '^x|é{2}$')", "éé"},
    {"length(regexp_replace(repeat('éa', 40000) || 'b', 'ab|(a)', '\\1\\1', 'g'))", "119998"},
    {"round(d, i)", "2.50|0.00|NULL|NULL"},
    {"today()", "2023-11-14"},
    {"ts + INTERVAL 1 DAY", "2024-03-10T23:30:00-04:00|2024-11-04T01:30:00.500-05:00|NULL|NULL"},
    {"ts + INTERVAL 24 HOUR", "2024-03-11T00:30:00-04:00|2024-11-04T01:30:00.500-05:00|NULL|NULL"},
    {"date_trunc('hour', TIMESTAMP '2024-11-03 01:30')", "2024-11-03T01:00:00-04:00"},
    {"date_trunc('month', ts)", "2024-03-01|2024-11-01|NULL|NULL"},
};

static void test_answer(gconstpointer data) {
  const Case *row = data;
  g_autoptr(Bench) bench = bench_new();
  const PsExpr *expr = make(bench, row->sql);
  g_assert_no_error(bench->error);
  g_auto(GStrv) expected = g_strsplit(row->expected, "|", -1);
  for (guint chosen = 0; chosen < 1 << N_ROWS; chosen++) {
    guint32 rows[N_ROWS], n = 0;
    for (guint32 i = 0; i < N_ROWS; i++)
      if (chosen >> i & 1) rows[n++] = i;
    PsVector vector;
    ps_evaluate(&bench->evaluator, expr, n < N_ROWS ? rows : NULL, n, &vector);
    g_assert_no_error(bench->error);
    for (guint32 i = 0; i < n; i++) {
      g_autofree char *shown = show(bench, expr, vector, i);
      g_assert_cmpstr(shown, ==, expected[expected[1] != NULL ? rows[i] : 0]);
    }
  }
}

/* Part of the message. */
static const Case failures[] = {
    {"1 + (big + 1)", "column 13: " NINES " + 1 has more than 38 digits; cast to DOUBLE"},
    {"big * big", "has more than 38 digits"},
    {"round(big, -1)", "has more than 38 digits"},
    {"big + 0.5",
     "cannot cast " NINES " to DECIMAL(38, 1), which has too few digits; cast it to DOUBLE"},
    {"f * 10", "1e+308 * 10 is beyond the range of doubles"},
    {"sqrt(i)", "sqrt(-7) is not a real number"},
    {"dt + 1", "9999-12-31 + 1 is outside the years 1 to 9999"},
    {"dt + INTERVAL 1 MONTH", "is outside the years 1 to 9999"},
    {"add_interval(ts, big, 'hour')", "is outside the years 1 to 9999"},
    {"t::INT", "cannot cast 'héllo' to an integer; use TRY_CAST"},
    {"CAST('x' AS INT)", "cannot cast 'x' to an integer"},
    {"d::DECIMAL(3, 2)", "cannot cast 10.00 to DECIMAL(3, 2)"},
    {"dt::INT", "cannot cast a date to an integer"},
    {"i = 'x'", "column 12: 'x' is not a number"},
    {"dt = '2024-02-30'", "'2024-02-30' is not a date"},
    {"t = 1", "are text and an integer; put a number in single quotes"},
    {"i = '1'::TEXT", "are an integer and text; put a number"},
    {"i = '1' || ''", "are an integer and text; put a number"},
    {"CASE WHEN b THEN dt ELSE 1 END", "the results of CASE must have one type"},
    {"i AND b", "AND needs a condition, but this is an integer"},
    {"ts - ts", "date_diff('second', start, end)"},
    {"-dt", "- cannot take a date"},
    {"g = g", "name one of its members"},
    {"length(g)", "name one of its members"},
    {"coalesce(g, g)", "name one of its members"},
    {"CASE WHEN b THEN g END", "name one of its members"},
    {"lenght(t)", "did you mean \"length\"?"},
    {"medain(i)", "did you mean \"median\"?"},
    {"substr(t)", "substr cannot take 1 argument; write substring(text, start[, length])"},
    {"left(t, d)", "column 16: left needs an integer here, not a decimal; write left(text, count)"},
    {"date_trunc(lower(t), ts)", "needs constant text here"},
    {"date_trunc('dow', ts)", "has no unit 'dow'; use microsecond,"},
    {"strftime(dt, '%Q')", "strftime has no code \"%Q\""},
    {"make_date(2023, 2, 29)", "make_date(2023, 2, 29) is no day"},
    {"repeat(t, big)", "is longer than the 1 MiB"},
    {"lpad(t, 1000000, 'é')", "is longer than the 1 MiB"},
    {"replace(repeat('a', 1000000), 'a', repeat('b', 1000000))", "is longer than the 1 MiB"},
    {"regexp_replace(repeat('a', 1000000), '', repeat('b', 1000), 'g')",
     "is longer than the 1 MiB"},
    {"t REGEXP '('", "column 17: pattern \"(\" is not a regular expression"},
    {"t REGEXP p || '('", "pattern \"1_(\" is not a regular expression"},
    {"t LIKE 'a!' ESCAPE '!'", "ends with its escape character"},
    {"regexp_replace(t, 'a', '\\1')", "names none of the pattern's groups"},
    {"repeat('a', 60) || 'b' REGEXP '^(a|aa)+$'", "takes too many steps"},
    {"1e999", "is beyond the range of doubles"},
};

static void test_failure(gconstpointer data) {
  const Case *row = data;
  g_autoptr(Bench) bench = bench_new();
  const PsExpr *expr = make(bench, row->sql);
  PsVector vector;
  g_assert_false(expr != NULL && ps_evaluate(&bench->evaluator, expr, NULL, N_ROWS, &vector));
  g_assert_nonnull(bench->error);
  if (strstr(bench->error->message, row->expected) == NULL)
    g_assert_cmpstr(bench->error->message, ==, row->expected);
  g_assert_true(g_str_has_prefix(bench->error->message, "line 1, column "));
}

static void test_constants_take_the_columns_type(void) {
  static const char *const conditions[] = {"i = 2.0",
                                           "i < 1e3",
                                           "i = '7'",
                                           "d >= 3",
                                           "d = 2.500",
                                           "d = 0.07e0",
                                           "f > 1.5",
                                           "b = 1",
                                           "dt = TIMESTAMP '2024-01-31 00:00'",
                                           "dt >= today() - INTERVAL 7 DAY",
                                           "ts < '2024-01-31'",
                                           "i IN (1, 2.5)",
                                           "i < 2.5",
                                           "dt >= now() - INTERVAL 7 DAY",
                                           "t LIKE 'a' || '%'"};
  g_autoptr(Bench) bench = bench_new();
  for (gsize i = 0; i < G_N_ELEMENTS(conditions); i++) {
    const PsExpr *expr = make(bench, conditions[i]);
    g_assert_cmpint(expr->args[0]->kind, ==, PS_EXPR_SLOT);
    g_assert_cmpint(expr->kind, >=, PS_EXPR_COMPARE);
    if (expr->kind == PS_EXPR_COMPARE) g_assert_cmpint(expr->args[1]->kind, ==, PS_EXPR_CONSTANT);
  }
}

static void test_equality(void) {
  /* Those of a row are equal to each other, and to no others. */
  static const char *const spellings[][2] = {{"i + 2", "i+(1 + 1)"},
                                             {"i + 2.0"},
                                             {"i - 2"},
                                             {"2 + i"},
                                             {"i % 2", "mod(i, 2)"},
                                             {"year(ts)", "EXTRACT(YEAR FROM ts)"},
                                             {"date_trunc('day', ts)", "date_trunc('DAYS', ts)"},
                                             {"date_trunc('week', ts)"},
                                             {"i IN (1, 2)", "i IN (2, 1, 2)"},
                                             {"i IN (1, 3)"},
                                             {"i IN (1, 2, NULL)"},
                                             {"i < 1"},
                                             {"i <= 1"},
                                             {"i < NULL"},
                                             {"i < 0"},
                                             {"t::INT"},
                                             {"TRY_CAST(t AS INT)"},
                                             {"t::DECIMAL(4, 1)"},
                                             {"t::DECIMAL(5, 1)"},
                                             {"t LIKE 'a'"},
                                             {"p LIKE 'a'"},
                                             {"t ILIKE 'a'"},
                                             {"t LIKE 'a' ESCAPE '!'"},
                                             {"t REGEXP 'a'", "regexp_like(t, 'a', 'c')"},
                                             {"regexp_matches(t, 'a', 'i')"},
                                             {"regexp_full_match(t, 'a')"}};
  g_autoptr(Bench) bench = bench_new();
  for (gsize i = 0; i < G_N_ELEMENTS(spellings); i++) {
    for (gsize j = 0; j < G_N_ELEMENTS(spellings); j++) {
      const PsExpr *a = make(bench, spellings[i][0]),
                   *b = make(bench, spellings[j][spellings[j][1] != NULL]);
      g_autoptr(GString) a_bytes = g_string_new(NULL);
      g_autoptr(GString) b_bytes = g_string_new(NULL);
      ps_expr_put(a, a_bytes);
      ps_expr_put(b, b_bytes);
      g_assert_cmpint(ps_expr_equal(a, b), ==, i == j);
      g_assert_cmpint(g_string_equal(a_bytes, b_bytes), ==, i == j);
    }
  }
}

static void test_time_units(void) {
  g_autoptr(Bench) bench = bench_new();
  g_assert_cmpint(ps_expr_time_unit(make(bench, "date_trunc('hour', ts)")), ==, PS_UNIT_HOUR);
  g_assert_cmpint(ps_expr_time_unit(make(bench, "date_trunc('quarter', dt)")), ==, PS_UNIT_QUARTER);
  g_assert_cmpint(ps_expr_time_unit(make(bench, "date(ts)")), ==, PS_UNIT_DAY);
  g_assert_cmpint(ps_expr_time_unit(make(bench, "date_trunc('minute', ts)")), ==, PS_UNIT_NONE);
  g_assert_cmpint(ps_expr_time_unit(make(bench, "t::DATE")), ==, PS_UNIT_NONE);
  g_assert_cmpint(ps_expr_time_unit(make(bench, "month(ts)")), ==, PS_UNIT_NONE);
}

static void test_results_are_remembered(void) {
  g_autoptr(Bench) bench = bench_new();
  bench->evaluator.n_rows = 2048;
  PsVector vector;
  g_assert_true(
      ps_evaluate(&bench->evaluator, make(bench, "upper(t) || '!'"), NULL, 2048, &vector));
  g_assert_cmpstr(vector.values[1].text, ==, "HÉLLO!");
  g_assert_true(vector.values[1].text == vector.values[2045].text);
  g_assert_cmpuint(bench->n_text_bytes, >, 0);
  g_assert_cmpuint(bench->n_text_bytes, <, 100);
}

static void test_text_stops_at_the_limit(void) {
  g_autoptr(Bench) bench = bench_new();
  bench->evaluator.n_rows = 2048;
  bench->max_text_bytes = 1 << 20;
  PsVector vector;
  g_assert_false(
      ps_evaluate(&bench->evaluator, make(bench, "repeat(t, 100000 + i)"), NULL, 2048, &vector));
  g_assert_error(bench->error, PS_ERROR, PS_ERROR_LIMIT);
  g_assert_cmpuint(bench->n_text_bytes, <, 2 << 20);
}

static void test_shared_nodes_count_at_each_use(void) {
  g_autoptr(Bench) bench = bench_new();
  const PsExpr *sum = make(bench, "i");
  for (guint i = 0; i < 20 && sum != NULL; i++)
    sum = ps_expr_new_call(&bench->maker, sum->place, "+", (const PsExpr *[]){sum, sum}, 2, NULL);
  g_assert_error(bench->error, PS_ERROR, PS_ERROR_LIMIT);
}

static void add_cases(const char *topic, const Case *cases, gsize n_cases, GTestDataFunc test) {
  for (gsize i = 0; i < n_cases; i++) {
    g_autofree char *name = g_strdelimit(g_strdup(cases[i].sql), "/", ':');
    g_autofree char *path = g_strdup_printf("/expr/%s/%s", topic, name);
    g_test_add_data_func(path, &cases[i], test);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add_cases("answers", answers, G_N_ELEMENTS(answers), test_answer);
  add_cases("failures", failures, G_N_ELEMENTS(failures), test_failure);
  g_test_add_func("/expr/constants-take-the-columns-type", test_constants_take_the_columns_type);
  g_test_add_func("/expr/equality", test_equality);
  g_test_add_func("/expr/time-units", test_time_units);
  g_test_add_func("/expr/results-are-remembered", test_results_are_remembered);
  g_test_add_func("/expr/text-stops-at-the-limit", test_text_stops_at_the_limit);
  g_test_add_func("/expr/shared-nodes-count-at-each-use", test_shared_nodes_count_at_each_use);
  return g_test_run();
}
