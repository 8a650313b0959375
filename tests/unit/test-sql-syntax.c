#include "compute/language/ps-sql-lexer.h"
#include "compute/language/ps-sql-syntax.h"

enum { SEED = 9, N_DAMAGED_STATEMENTS = 20000 };

typedef struct {
  const char *sql, *expected;
} Case;

/* Each follows SELECT, and is printed as an s-expression. */
static const Case expressions[] = {
    {"a OR b AND NOT c = d OR e", "(or a (and b (not (= c d))) e)"},
    {"a + b * -c - d % e // f / g", "(- (+ a (* b (- c))) (/ (// (% d e) f) g))"},
    {"a || b + c LIKE d || e", "(like (|| a (+ b c)) (|| d e))"},
    {"a = b IS NOT NULL", "(not (null? (= a b)))"},
    {"NOT a IS NULL", "(not (null? a))"},
    {"a = NOT b AND c", "(and (= a (not b)) c)"},
    {"a NOT BETWEEN 1 AND 2 + 3 AND b", "(and (not (between a 1 (+ 2 3))) b)"},
    {"a not in (1,'x', NULL) = tRuE", "(= (not (in a 1 'x' null)) true)"},
    {"a != b, a <> b, a == b, a<=-1, a>=b, a<b",
     "(<> a b) (<> a b) (= a b) (<= a -1) (>= a b) (< a b)"},
    {"a IS NOT DISTINCT FROM b = c", "(not (is_distinct a (= b c)))"},
    {"a IS TRUE, a IS NOT FALSE, a IS UNKNOWN", "(is_true a) (not (is_false a)) (null? a)"},
    {"a ISNULL, a NOTNULL", "(null? a) (not (null? a))"},
    {"a NOT ILIKE 'x' ESCAPE '\\'", "(not (ilike a 'x' '\\'))"},
    {"a RLIKE b, REGEXP(a, b)", "(regexp_matches a b) (regexp_matches a b)"},
    {"-1, - -1.5, +.5, 1., 1e-3, 1-1, -(2)", "-1 1.5 .5 1. 1e-3 (- 1 1) -2"},
    {"-1::text", "(- (cast:text 1))"},
    {"'it''s', '', ' a ', '--;', 'e\u0301'", "'it's' '' ' a ' '--;' '\u00e9'"},
    {"\"a \"\"b\"\"\", `c``d`, Gro\u0308ße, 名前", "a \"b\" c`d Gr\u00f6ße 名前"},
    {"grades.date.$date, a.from.select, \"a b\".2x, t . a",
     "grades.date.$date a.from.select a b.2x t.a"},
    {"table, date, count, day, value, left, end, order, group, limit, desc, interval, top, in",
     "table date count day value left end order group limit desc interval top in"},
    {"interval - 1, interval + day, exists, cast", "(- interval 1) (+ interval day) exists cast"},
    {"*, t.*, a.b.*", "* t.* a.b.*"},
    {"a b, a AS select, a \"c d\", a AS 'e', day(t) day, 1 AS day",
     "a=>b a=>select a=>c d a=>e (day t)=>day 1=>day"},
    {"1/* a /* b */ c */+--d\r\n2\u00a0x", "(+ 1 2)=>x"},
    {"CASE WHEN a THEN end ELSE b END", "(case a end b)"},
    {"CASE a WHEN 1 THEN b WHEN 2 THEN c END", "(case (= a 1) b (= a 2) c)"},
    {"COUNT(*), count(DISTINCT a), Sum(ALL a), pi()", "(count) (count distinct a) (sum a) (pi)"},
    {"sum(a) FILTER (WHERE b > 1) WITHIN RECORD c", "(sum a filter (> b 1) within)=>c"},
    {"count(a.b) WITHIN a AS c, max(a) WITHIN \"record\"",
     "(count a.b within a)=>c (max a within record)"},
    {"percentile_cont(0.9) WITHIN GROUP (ORDER BY a) FILTER (WHERE b)",
     "(quantile a 0.9 filter b)"},
    {"min(group.a) WITHIN group, 1 day", "(min group.a within group) 1=>day"},
    {"EXTRACT(YEAR FROM a), POSITION('x' IN a)", "(date_part 'year' a) (strpos a 'x')"},
    {"SUBSTRING(a FROM 2 FOR 3), substring(a FOR 3), substring(a, 2)",
     "(substring a 2 3) (substring a 1 3) (substring a 2)"},
    {"TRIM(LEADING 'x' FROM a), trim(TRAILING FROM a), trim('x' FROM a), trim(a, 'x'), trim(both)",
     "(ltrim a 'x') (rtrim a) (trim a 'x') (trim a 'x') (trim both)"},
    {"CAST(a AS DOUBLE PRECISION), try_cast(a AS bigint), a::VARCHAR(9)::bool",
     "(cast:double a) (try:integer a) (cast:boolean (cast:9,0 a))"},
    {"a::decimal, a::NUMERIC(38,12), a::decimal(5)", "(cast:0,255 a) (cast:38,12 a) (cast:5,0 a)"},
    {"DATE '2025-11-14', timestamp with time zone 'x', a::datetime",
     "(cast:date '2025-11-14') (cast:timestamp 'x') (cast:timestamp a)"},
    {"t + INTERVAL 3 DAY - INTERVAL '2' hours",
     "(add_interval (add_interval t 3 'day') -2 'hour')"},
    {"INTERVAL '-3 Months' + t, t - (interval -1 year)",
     "(add_interval t -3 'month') (add_interval t 1 'year')"},
    {"t - INTERVAL (a + 1) WEEK, date_sub(t, INTERVAL n DAY)",
     "(add_interval t (- (+ a 1)) 'week') (add_interval t (- n) 'day')"},
    {"EXISTS(items), NOT EXISTS(a.b WHERE c AND d)", "(exists:items) (not (exists:a.b (and c d)))"},
    {"EXISTS (SELECT 1 FROM UNNEST(items) AS i WHERE i.a)", "(exists:items as i i.a)"},
    {"exists (select * from unnest(items) u(i))", "(exists:items as i)"},
};

static const Case statements[] = {
    {"\uFEFFselect distinct a from t u where b group by a, 2 having c order by a desc nulls first, "
     "b asc nulls last limit 1 offset 2;;",
     "[distinct a from t=>u where b by a 2 having c order a desc first order b limit 1 offset 2]"},
    {"SELECT a FROM 2024-sales-1e5--x\nGROUP BY ALL LIMIT ALL", "[a from 2024-sales-1e5 by all]"},
    {"SELECT a FROM from-x AS t OFFSET 2 ROWS", "[a from from-x=>t offset 2]"},
    {"SELECT a FROM order OFFSET 1 FETCH FIRST 5 ROWS ONLY", "[a from order limit 5 offset 1]"},
    {"SELECT ALL a FROM \"select\" FETCH NEXT ROW ONLY", "[a from select limit 1]"},
    {"SELECT 1 UNION ALL SELECT 2 ORDER BY 1 LIMIT 3", "[1][2] order 1 limit 3"},
    {"(SELECT 1 LIMIT 4) UNION ALL ((SELECT 2 ORDER BY a) UNION ALL SELECT 3) LIMIT 5",
     "[1 limit 4][2 order a][3] limit 5"},
    {"((SELECT 1 ORDER BY a)) LIMIT 2", "[1 order a limit 2]"},
    {"(SELECT 1 UNION ALL SELECT 2 LIMIT 1)", "[1][2] limit 1"},
    {"SELECT current_date, CURRENT_TIMESTAMP()", "[(today) (now)] clock"},
    {"SELECT NOW()", "[(now)] clock"},
    {"explain analyze SELECT 1", "explain [1]"},
    {"Show Tables;", "show"},
    {"DESC TABLE 1-a", "describe 1-a"},
    {"DESCRIBE table", "describe table"},
    {"DESCRIBE table-a", "describe table-a"},
};

/* The marked part of the statement, "|", and how the message begins. */
static const Case refusals[] = {
    {"SELECT a FROM t JOIN u ON b", "JOIN|JOIN is not"},
    {"SELECT a FROM t left join u", "left|JOIN is not"},
    {"SELECT a FROM t x NATURAL JOIN u", "NATURAL|JOIN is not"},
    {"SELECT a FROM t, u", ",|a JOIN of tables"},
    {"SELECT a FROM t, UNNEST(b)", ",|a JOIN with UNNEST"},
    {"SELECT a FROM (SELECT 1)", "(|a subquery"},
    {"SELECT (SELECT 1)", "SELECT|a subquery"},
    {"SELECT a IN (WITH b AS (SELECT 1) SELECT 2)", "WITH|a subquery"},
    {"SELECT EXISTS (SELECT 1 FROM u)", "SELECT|a subquery"},
    {"SELECT EXISTS (SELECT count(*) FROM UNNEST(a))", "SELECT|a subquery"},
    {"WITH a AS (SELECT 1) SELECT 2", "WITH|WITH is not"},
    {"SELECT sum(a) OVER () FROM t", "OVER|a window function"},
    {"SELECT a FROM t QUALIFY b", "QUALIFY|QUALIFY is not"},
    {"SELECT 1 UNION SELECT 2", "UNION|UNION without ALL"},
    {"SELECT 1 intersect SELECT 2", "intersect|INTERSECT is not"},
    {"SELECT a FROM t EXCEPT SELECT 2", "EXCEPT|EXCEPT is not"},
    {"SELECT a FROM t GROUP BY GROUPING SETS ((a))", "GROUPING|GROUPING SETS"},
    {"SELECT a FROM t GROUP BY rollup(a)", "rollup|ROLLUP is not"},
    {"SELECT a FROM t GROUP BY a, CUBE (b)", "CUBE|CUBE is not"},
    {"SELECT a FROM t GROUP BY a WITH ROLLUP", "WITH|WITH ROLLUP"},
    {"SELECT DISTINCT ON (a) b FROM t", "ON|DISTINCT ON"},
    {"SELECT TOP 5 a FROM t", "TOP|TOP is not"},
    {"SELECT a FROM t LIMIT 1, 2", ",|LIMIT a, b"},
    {"SELECT a FROM t ORDER BY ALL", "ALL|ORDER BY ALL"},
    {"SELECT * EXCLUDE (a) FROM t", "EXCLUDE|SELECT * with"},
    {"SELECT a COLLATE de", "COLLATE|COLLATE is not"},
    {"SELECT a AT TIME ZONE 'UTC'", "AT|AT TIME ZONE"},
    {"SELECT a NOT SIMILAR TO 'b'", "SIMILAR|SIMILAR TO"},
    {"SELECT a !~ 'b'", "!~|the operator ~"},
    {"SELECT a ^ 2", "^|a power operator"},
    {"SELECT a << 2", "<<|a bit operator"},
    {"SELECT a <=> 2", "<=>|<=> is not"},
    {"SELECT a[1]", "[|a subscript"},
    {"SELECT a = ALL (b)", "ALL|ANY, SOME or ALL"},
    {"SELECT (a, b) = c", "(a,|a row value"},
    {"SELECT max(a ORDER BY b)", "ORDER|ORDER BY inside"},
    {"SELECT sum() WITHIN GROUP (ORDER BY a)", "sum()|WITHIN GROUP"},
    {"SELECT E'a\\n'", "E'a\\n'|a string with a prefix"},
    {"SELECT 0x1F", "0x1F|a hexadecimal"},
    {"SELECT 1abc", "1abc|1abc is neither"},
    {"SELECT 1.2.3", "1.2.3|1.2.3 is neither"},
    {"SELECT 'a' 'b'", "'b'|a string next to"},
    {"SELECT a::int ARRAY", "ARRAY|an ARRAY or"},
    {"SELECT TIME '12:00'", "TIME|the type TIME"},
    {"SELECT INTERVAL 1 DAY", "INTERVAL 1 DAY|an INTERVAL as a value"},
    {"SELECT t + INTERVAL 1 DAY * 2", "INTERVAL 1 DAY|an INTERVAL as a value"},
    {"SELECT INTERVAL 1 DAY - t", "INTERVAL 1 DAY|an INTERVAL as a value"},
    {"SELECT t + INTERVAL '1 day 2 hours'", "'1 day 2 hours'|this form of INTERVAL"},
    {"SELECT t + INTERVAL 1.5 DAY", "1.5|this form of INTERVAL"},
    {"SELECT a INTO u FROM t", "INTO|SELECT INTO"},
    {"SELECT a FROM t FINAL", "FINAL|FINAL is not"},
    {"SELECT a FROM t AS OF 3", "AS|AS OF"},
    {"SELECT a FROM read_csv('f')", "read_csv|a function in FROM"},
    {"(SELECT 1 LIMIT 2) ORDER BY 1", "ORDER BY 1|a second ORDER BY"},
    {"(SELECT 1 UNION ALL SELECT 2 LIMIT 1) UNION ALL SELECT 3", ")|ORDER BY or LIMIT on a union"},
    {"SELECT 1; SELECT 2", "SELECT|more than one statement"},
    {"insert into t values (1)",
     "insert|INSERT is not supported; SQL only reads, so use promsel write"},
    {"DROP TABLE t", "DROP|DROP is not supported; SQL only reads, so use promsel drop"},
    {"SHOW DATABASES", "SHOW|SHOW without TABLES"},
};

static const Case mistakes[] = {
    {"", "|expected SELECT, EXPLAIN, SHOW TABLES or DESCRIBE, but the statement ends"},
    {"SELECT a, from FROM t",
     "from|expected a value, not the reserved word from; if it is a name, quote it: \"from\""},
    {"SELECT case, a FROM t", "case|expected a value, not the reserved word case"},
    {"SELECT all FROM t", "all|expected a value, not the reserved word all"},
    {"SELECT a b c", "c|expected the next clause"},
    {"SELECT a left FROM t", "left|left is a keyword; to make it an alias"},
    {"SELECT t + 1 month FROM t", "month|this could be a unit or an alias"},
    {"SELECT t - n days", "days|this could be a unit or an alias"},
    {"SELECT a < b < c", "<|comparisons cannot be chained"},
    {"SELECT a IN ()", ")|expected a value, not )"},
    {"SELECT sum(*)", "*|* is for a whole item"},
    {"SELECT t.* + 1", "t.*|* is for a whole item"},
    {"SELECT a::number", "number|there is no type number"},
    {"SELECT a::decimal(5,6)", "6|the scale must be a whole number from 0 to 5"},
    {"SELECT \"\"", "\"\"|a name cannot be empty"},
    {"SELECT 'a", "'a|this text is never closed"},
    {"SELECT 1 /* a", "/* a|this comment is never closed"},
    {"SELECT a = ‘b’", "‘|this is a curly quote"},
    {"SELECT a ≥ 1", "≥|≥ has no meaning"},
    {"SELECT 1 LIMIT 1 UNION ALL SELECT 2", "UNION|ORDER BY and LIMIT end a union"},
};

static void print_node(const PsSqlNode *node, GString *out);

static void print_after(const char *label, const PsSqlNode *node, GString *out) {
  if (node == NULL) return;
  g_string_append(out, label);
  print_node(node, out);
}

static void print_head(const PsSqlNode *node, GString *out) {
  static const char *const heads[PS_SQL_EXISTS + 1] = {
      [PS_SQL_AND] = "and",       [PS_SQL_OR] = "or",           [PS_SQL_NOT] = "not",
      [PS_SQL_IS_NULL] = "null?", [PS_SQL_BETWEEN] = "between", [PS_SQL_IN] = "in",
      [PS_SQL_CASE] = "case",     [PS_SQL_EXISTS] = "exists:"};
  if (heads[node->kind] != NULL) g_string_append(out, heads[node->kind]);
  if (node->text != NULL) g_string_append(out, node->text);
  if (node->alias != NULL) g_string_append_printf(out, " as %s", node->alias);
  if (node->is_distinct) g_string_append(out, " distinct");
  if (node->kind != PS_SQL_CAST) return;
  g_string_append(out, node->is_lenient ? "try:" : "cast:");
  if (node->precision > 0 || node->type.kind == PS_DECIMAL)
    g_string_append_printf(out, "%u,%u", node->precision, node->type.scale);
  else
    g_string_append(out, ps_type_name(node->type));
}

static void print_node(const PsSqlNode *node, GString *out) {
  if (node->is_parameter) g_string_append_c(out, '?');
  if (node->kind == PS_SQL_STRING) {
    g_string_append_printf(out, "'%s'", node->text);
  } else if (node->kind == PS_SQL_STAR) {
    g_string_append_printf(out, node->text != NULL ? "%s.*" : "*", node->text);
  } else if (node->kind < PS_SQL_CALL) {
    g_string_append(out, node->kind == PS_SQL_NULL ? "null" : node->text);
  } else {
    g_string_append_c(out, '(');
    print_head(node, out);
    for (guint i = 0; i < node->n_args; i++) print_after(" ", node->args[i], out);
    print_after(" filter ", node->filter, out);
    if (node->is_within) g_string_append(out, " within");
    print_after(" ", node->within, out);
    g_string_append_c(out, ')');
  }
}

static void print_page(const PsSqlPage *page, GString *out) {
  for (guint i = 0; i < page->n_sorts; i++) {
    print_after(" order ", page->sorts[i].value, out);
    if (page->sorts[i].is_descending) g_string_append(out, " desc");
    if (page->sorts[i].has_nulls_first) g_string_append(out, " first");
  }
  print_after(" limit ", page->limit, out);
  print_after(" offset ", page->offset, out);
}

static void print_select(const PsSqlSelect *select, GString *out) {
  g_string_append(out, select->is_distinct ? "[distinct " : "[");
  for (guint i = 0; i < select->n_items; i++) {
    print_after(i > 0 ? " " : "", select->items[i].value, out);
    if (select->items[i].alias != NULL) g_string_append_printf(out, "=>%s", select->items[i].alias);
  }
  print_after(" from ", select->table, out);
  if (select->table_alias != NULL) g_string_append_printf(out, "=>%s", select->table_alias);
  print_after(" where ", select->where, out);
  if (select->groups_by_all) g_string_append(out, " by all");
  for (guint i = 0; i < select->n_group_by; i++)
    print_after(i > 0 ? " " : " by ", select->group_by[i], out);
  print_after(" having ", select->having, out);
  print_page(&select->page, out);
  g_string_append_c(out, ']');
}

/* Returns: (transfer full): the tree, or the error's message. */
static char *parse(const char *sql, const GPtrArray *parameters, PsError *code) {
  static const char *const verbs[] = {"", "explain ", "show", "describe "};
  g_autoptr(PsPool) pool = ps_pool_new();
  g_autoptr(GError) error = NULL;
  const PsSqlStatement *statement = ps_sql_parse(pool, sql, parameters, &error);
  g_assert_true((statement == NULL) == (error != NULL));
  if (statement == NULL) {
    if (code != NULL) *code = error->code;
    return g_strdup(error->message);
  }
  GString *out = g_string_new(verbs[statement->verb]);
  print_after("", statement->table, out);
  for (guint i = 0; i < statement->n_selects; i++) print_select(&statement->selects[i], out);
  print_page(&statement->page, out);
  if (statement->reads_clock) g_string_append(out, " clock");
  return g_string_free(out, FALSE);
}

static void assert_parses(const char *sql, const GPtrArray *parameters, const char *expected) {
  g_autofree char *got = parse(sql, parameters, NULL);
  g_assert_cmpstr(got, ==, expected);
}

static void test_expressions(void) {
  for (gsize i = 0; i < G_N_ELEMENTS(expressions); i++) {
    g_autofree char *sql = g_strconcat("SELECT ", expressions[i].sql, NULL);
    g_autofree char *expected = g_strconcat("[", expressions[i].expected, "]", NULL);
    assert_parses(sql, NULL, expected);
  }
}

static void test_statements(void) {
  for (gsize i = 0; i < G_N_ELEMENTS(statements); i++)
    assert_parses(statements[i].sql, NULL, statements[i].expected);
}

static void assert_fails(const Case *row, const GPtrArray *parameters, PsError expected_code) {
  PsError code = PS_ERROR_IO;
  g_autofree char *message = parse(row->sql, parameters, &code);
  g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
  g_autofree char *got = NULL;
  if (g_strv_length(lines) == 3) {
    glong start = strchr(lines[2], '^') - lines[2];
    glong end = MIN((glong)strlen(lines[2]), g_utf8_strlen(lines[1], -1));
    g_autofree char *marked = g_utf8_substring(lines[1], start, end);
    got = g_strconcat(marked, "|", strstr(lines[0], ": ") + 2, NULL);
  } else {
    got = g_strdup(message);
  }
  if (!g_str_has_prefix(got, row->expected)) g_assert_cmpstr(got, ==, row->expected);
  g_assert_cmpint(code, ==, expected_code);
}

static void test_refusals(void) {
  for (gsize i = 0; i < G_N_ELEMENTS(refusals); i++)
    assert_fails(&refusals[i], NULL, PS_ERROR_UNSUPPORTED);
}

static void test_mistakes(void) {
  for (gsize i = 0; i < G_N_ELEMENTS(mistakes); i++)
    assert_fails(&mistakes[i], NULL, PS_ERROR_INVALID_ARGUMENT);
  assert_parses("SELECT é,\r\n  (b\r\nFROM t", NULL,
                "line 3, column 1: expected ), not FROM\n  FROM t\n  ^^^^");
  assert_parses("SELECT '\xff'", NULL, "the statement is not UTF-8 at byte 9; convert it");
}

static void test_places(void) {
  static const char *const items[] = {
      "(a + b) * c",    "-x::int", "count(*) FILTER (WHERE a)", "a IS NOT NULL",
      "CAST(a AS int)", "a . b",   "CASE WHEN a THEN b END"};
  for (gsize i = 0; i < G_N_ELEMENTS(items); i++) {
    g_autoptr(PsPool) pool = ps_pool_new();
    g_autofree char *sql = g_strdup_printf("SELECT ( %s ) AS x", items[i]);
    PsPlace place = ps_sql_parse(pool, sql, NULL, NULL)->selects[0].items[0].value->place;
    g_assert_cmpmem(sql + place.start, place.end - place.start, items[i], strlen(items[i]));
  }
}

static void test_parameters(void) {
  g_autoptr(PsRequest) listed = ps_request_new();
  ps_request_add_parameter(listed, NULL, PS_PARAMETER_TEXT, "'; --e\u0301");
  ps_request_add_parameter(listed, NULL, PS_PARAMETER_NUMBER, "-1.50");
  ps_request_add_parameter(listed, NULL, PS_PARAMETER_BOOLEAN, "true");
  ps_request_add_parameter(listed, NULL, PS_PARAMETER_NULL, NULL);
  assert_parses("SELECT '?', ?, -?, a IN (?, ?)", listed->parameters,
                "['?' ?''; --\u00e9' ?1.50 (in a ?true ?null)]");
  assert_parses("SELECT $4, $3, $2::int, $2, DATE $1", listed->parameters,
                "[?null ?true (cast:integer ?-1.50) ?-1.50 (cast:date ?''; --\u00e9')]");
  static const Case listed_mistakes[] = {
      {"SELECT ?, ?, ?, ?, ?",
       "?|this placeholder needs parameter 5, but the statement came with 4"},
      {"SELECT $1, $2, $4", "parameter 3 has no placeholder"},
      {"SELECT ?, $2", "$2|placeholders of two styles"},
      {"SELECT $0", "$0|this is no placeholder"},
      {"SELECT :a", ":a|this placeholder has no value; give a parameter named \"a\""},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(listed_mistakes); i++)
    assert_fails(&listed_mistakes[i], listed->parameters, PS_ERROR_INVALID_ARGUMENT);

  g_autoptr(PsRequest) named = ps_request_new();
  ps_request_add_parameter(named, "from", PS_PARAMETER_NUMBER, "3");
  assert_parses("SELECT t - INTERVAL :from DAY LIMIT $from", named->parameters,
                "[(add_interval t ?-3 'day') limit ?3]");
  assert_fails(&(Case){"SELECT ?", "?|this placeholder goes by position"}, named->parameters,
               PS_ERROR_INVALID_ARGUMENT);
}

static void test_bad_parameters(void) {
  static const struct {
    PsParameter second;
    const char *expected;
  } cases[] = {
      {{"b", PS_PARAMETER_NUMBER, "1 OR 1"}, ":b|parameter \"b\" is not a number"},
      {{"b", PS_PARAMETER_NUMBER, ""}, ":b|parameter \"b\" is not a number"},
      {{"b", PS_PARAMETER_BOOLEAN, "1"}, ":b|parameter \"b\" is not a boolean"},
      {{"b", PS_PARAMETER_TEXT, "\xff"}, ":b|parameter \"b\" is not UTF-8"},
      {{"a", PS_PARAMETER_TEXT, ""}, "parameter \"a\" is given twice"},
      {{NULL, PS_PARAMETER_TEXT, ""}, "some parameters have names"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(PsRequest) request = ps_request_new();
    ps_request_add_parameter(request, "a", PS_PARAMETER_NULL, NULL);
    ps_request_add_parameter(request, cases[i].second.name, cases[i].second.kind,
                             cases[i].second.text);
    assert_fails(&(Case){"SELECT :a, :b", cases[i].expected}, request->parameters,
                 PS_ERROR_INVALID_ARGUMENT);
  }
}

static void test_limits(void) {
  static const struct {
    const char *head, *before, *core, *after, *tail;
    guint n_allowed, n_refused;
  } shapes[] = {
      {"SELECT ", "", "a", "+a", "", PS_MAX_SQL_DEPTH - 1, PS_MAX_SQL_DEPTH},
      {"SELECT ", "NOT ", "a", "", "", PS_MAX_SQL_DEPTH - 1, PS_MAX_SQL_DEPTH},
      {"SELECT ", "f() FILTER (WHERE ", "a", ")", "", PS_MAX_SQL_DEPTH - 1, PS_MAX_SQL_DEPTH},
      {"SELECT ", "a+(", "a", ")", "", PS_MAX_SQL_DEPTH - 1, 100000},
      {"SELECT ", "(", "a", ")", "", PS_MAX_SQL_DEPTH, 100000},
      {"", "(", "SELECT 1", ")", "", PS_MAX_SQL_DEPTH, 100000},
      {"SELECT ", "CASE ", "a", " WHEN 1 THEN 1 WHEN 2 THEN 2 END", "", 8, 40},
      {"SELECT 1", "", "", " UNION ALL SELECT 1", "", PS_MAX_SQL_SELECTS - 1, PS_MAX_SQL_SELECTS},
      {"SELECT a", "", "", " OR a = 1 AND b = 2 AND c = 3", "", 1000, PS_MAX_SQL_BYTES / 20},
      {"SELECT a IN (0", "", "", ", 1234567890", ")", 100000, PS_MAX_SQL_BYTES / 10},
  };
  for (gsize i = 0; i < 2 * G_N_ELEMENTS(shapes); i++) {
    gboolean is_refused = i % 2 == 1;
    guint n = is_refused ? shapes[i / 2].n_refused : shapes[i / 2].n_allowed;
    g_autoptr(GString) sql = g_string_new(shapes[i / 2].head);
    for (guint j = 0; j < n; j++) g_string_append(sql, shapes[i / 2].before);
    g_string_append(sql, shapes[i / 2].core);
    for (guint j = 0; j < n; j++) g_string_append(sql, shapes[i / 2].after);
    g_string_append(sql, shapes[i / 2].tail);
    PsError code = PS_ERROR_IO;
    g_free(parse(sql->str, NULL, &code));
    g_assert_cmpint(code, ==, is_refused ? PS_ERROR_LIMIT : PS_ERROR_IO);
  }
}

static void test_splitting(void) {
  const char *first = "SELECT ';', \";\" -- ;\n/* ; */ \xff;";
  g_autofree char *two = g_strconcat(first, " SELECT 'a;", NULL);
  gsize offset = 0;
  g_assert_true(ps_sql_find_semicolon(two, &offset));
  g_assert_cmpuint(offset, ==, strlen(first));
  g_assert_false(ps_sql_find_semicolon(two, &offset));
  g_assert_cmpstr(two + offset, ==, "'a;");
  g_assert_true(ps_sql_is_blank(" ; -- a\n/* b */;"));
  g_assert_false(ps_sql_is_blank("/* a"));
}

/* Halves of two statements, joined anywhere, give a tree or an error that is valid text. */
static void test_damaged(void) {
  g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);
  for (int i = 0; i < N_DAMAGED_STATEMENTS; i++) {
    const char *head = expressions[g_rand_int(rand) % G_N_ELEMENTS(expressions)].sql;
    const char *tail = i % 2 == 0 ? refusals[g_rand_int(rand) % G_N_ELEMENTS(refusals)].sql
                                  : statements[g_rand_int(rand) % G_N_ELEMENTS(statements)].sql;
    int n_kept = g_rand_int_range(rand, 0, (int)strlen(head) + 1);
    g_autofree char *sql = g_strdup_printf("SELECT %.*s%s", n_kept, head,
                                           tail + g_rand_int(rand) % (strlen(tail) + 1));
    g_autofree char *got = parse(sql, NULL, NULL);
    g_assert_true(g_utf8_validate(got, -1, NULL));
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/sql/expressions", test_expressions);
  g_test_add_func("/sql/statements", test_statements);
  g_test_add_func("/sql/refusals", test_refusals);
  g_test_add_func("/sql/mistakes", test_mistakes);
  g_test_add_func("/sql/places", test_places);
  g_test_add_func("/sql/parameters", test_parameters);
  g_test_add_func("/sql/bad-parameters", test_bad_parameters);
  g_test_add_func("/sql/limits", test_limits);
  g_test_add_func("/sql/splitting", test_splitting);
  g_test_add_func("/sql/damaged", test_damaged);
  return g_test_run();
}
