/* SQL, from its text to its answer: parsed, bound to a flat and a nested table, planned and run. */
#include "compute/language/ps-sql-syntax.h"
#include "server/cli/ps-script.h"
#include "site.h"

static gboolean ask(PsBlob input) {
  g_autoptr(PsRequest) request = ps_request_new();
  request->sql = g_strdup(fuzz_text(input));
  return site_ask(request);
}

/* A statement, and then a line for each parameter: a digit for its kind, and its spelling. */
static gboolean ask_with_parameters(PsBlob input) {
  g_autoptr(PsRequest) request = ps_request_new();
  request->sql = fuzz_take_line(&input);
  while (input.length > 0) {
    g_autofree char *line = fuzz_take_line(&input);
    if (*line < '0' + PS_PARAMETER_NULL || *line > '0' + PS_PARAMETER_BOOLEAN) return FALSE;
    PsParameterKind kind = *line - '0';
    ps_request_add_parameter(request, NULL, kind, kind != PS_PARAMETER_NULL ? line + 1 : NULL);
  }
  return site_ask(request);
}

static guint take_statements(PsScript *script, gsize *n_bytes) {
  guint n_statements = 0;
  for (char *statement; (statement = ps_script_take(script)) != NULL; n_statements++) {
    *n_bytes += strlen(statement);
    g_free(statement);
  }
  return n_statements;
}

static gboolean split_script(PsBlob input) {
  g_autoptr(PsScript) script = ps_script_new();
  gsize length = input.length, n_bytes = 0;
  guint n_statements = 0;
  while (input.length > 0) {
    g_autofree char *text = fuzz_take_line(&input), *line = g_strconcat(text, "\n", NULL);
    g_assert_true(ps_script_add_line(script, line, strlen(line), NULL));
    n_statements += take_statements(script, &n_bytes);
  }
  ps_script_end(script);
  n_statements += take_statements(script, &n_bytes);
  g_assert_cmpuint(n_bytes, <=, length + 1);
  return n_statements > 0;
}

static const FuzzEntry entries[] = {
    {'s', .read = ask, .is_text = TRUE,
     SEEDS(
         "SELECT kind, sum(price * 2) AS s, count(DISTINCT seller) FILTER (WHERE rare) FROM things "
         "WHERE id BETWEEN 1 AND 90 OR kind NOT IN ('a', 'b') GROUP BY 1 HAVING count(*) > 1 "
         "ORDER BY s DESC NULLS FIRST LIMIT 3 OFFSET 1",
         "SELECT id, items.sku, count(items.n) WITHIN RECORD FROM orders WHERE items.sku <> 'b'",
         "SELECT *, levels(items.sku) FROM orders o ORDER BY o.id",
         "SELECT max(ratio) FROM things WHERE kind ILIKE 'l_%' ESCAPE '!' UNION ALL SELECT 1e0",
         "SELECT DISTINCT date_trunc('week', day), EXTRACT(hour FROM \"at\") FROM things",
         "SELECT median(price), approx_count_distinct(id), stddev(ratio) FROM things",
         "SELECT CASE WHEN 1 < 2 THEN -7 // 2 % 3 ELSE NULL END, TRY_CAST('1.5' AS DECIMAL(9, 2))",
         "SELECT round(2.55, 1), pow(2, 0.5), abs(-1), floor(1 / 3), coalesce(NULL, 1::double)",
         "SELECT DATE '2024-01-31' + INTERVAL 1 month, TIMESTAMP '2024-03-10 04:30:00' IS NULL",
         "SELECT substring('h\xc3\xa9llo' FROM 2 FOR 3) || upper('a'), replace('ab', 'a', 'c')",
         "SELECT regexp_replace('ab', '(a)', '\\1x'), split_part('a,b', ',', 2), trim(' a')",
         "EXPLAIN SELECT count(*) FROM things /* all */ WHERE kind REGEXP 'p' -- some",
         "DESCRIBE orders;", "SHOW TABLES")},
    {'p', .read = ask_with_parameters, .is_text = TRUE,
     SEEDS("SELECT ?, ? FROM things WHERE day = ? LIMIT ?\n0\n3true\n12025-11-14\n22")},
    {'c', .read = split_script, .is_text = TRUE,
     SEEDS("SELECT ';' /* ;\n*/, \"a;\"; -- ;\nSELECT\n2")},
    {0},
};

const FuzzTarget fuzz_sql = {"sql", entries};
