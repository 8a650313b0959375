/* Reading requests and writing values. */
#include "compute/result/ps-json-writer.h"
#include "server/json/ps-json-request.h"
#include "server/json/ps-json-tree.h"
#include "storage/value/ps-error.h"

typedef struct {
  const char *path, *input, *message; /* the message need only contain this */
} Refusal;

static const Refusal bad_bodies[] = {
    {"/json/refuses/nothing", "", "malformed"},
    {"/json/refuses/cut-short", "{\"selector\": \"t", "malformed"},
    {"/json/refuses/second-document", "{} {}", "malformed"},
    {"/json/refuses/array", "[]", "the request must be an object, not an array"},
    {"/json/refuses/unknown-field", "{\"groupby\": []}", "did you mean \"group_by\"?"},
    {"/json/refuses/unknown-inner-field", "{\"records\": {\"colums\": []}}",
     "unknown field \"colums\" in records; did you mean \"columns\"?"},
    {"/json/refuses/repeated-field", "{\"limit\": 1, \"limit\": 2}", "limit is given twice"},
    {"/json/refuses/negative-limit", "{\"limit\": -1}", "0 or more, not -1"},
    {"/json/refuses/fractional-limit", "{\"limit\": 1.5}", "0 or more, not 1.5"},
    {"/json/refuses/huge-limit", "{\"limit\": 9223372036854775808}", "limit must be a whole"},
    {"/json/refuses/number-as-name", "{\"metrics\": [\"count\", 1]}", "metrics[1] must be a str"},
    {"/json/refuses/half-a-condition", "{\"conditions\": [{\"column\": \"c\", \"op\": \"=\"}]}",
     "conditions[0].values is missing"},
    {"/json/refuses/nested-value",
     "{\"conditions\": [{\"column\": \"c\", \"op\": \"=\", \"values\": [[1]]}]}",
     "conditions[0].values[0] must be a string, a number"},
    {"/json/refuses/nul", "{\"table\": \"a\\u0000b\"}", "\\u0000"},
    {"/json/refuses/half-a-surrogate-pair", "{\"table\": \"\\ud83d\"}", "half of a character"},
    {"/json/refuses/overlong-utf8", "{\"table\": \"\xc0\xaf\"}",
     "byte 12 of the JSON is not UTF-8"},
};

static const Refusal bad_parameters[] = {
    {"/json/parameters/unknown", "metric=count", "did you mean \"metrics\"?"},
    {"/json/parameters/repeated", "selector=a&selector=b", "selector is given twice"},
    {"/json/parameters/without-value", "explain", "write name=value"},
    {"/json/parameters/bad-escape", "selector=%zz", "percent-encoded"},
    {"/json/parameters/latin-1", "selector=%e9", "UTF-8"},
    {"/json/parameters/nul", "selector=a%00b", "percent-encoded"},
    {"/json/parameters/bad-count", "limit=ten", "limit must be a whole number"},
    {"/json/parameters/bad-flag", "explain=yes", "explain must be true or false"},
};

static void assert_refused(const PsRequest *request, const GError *error, const Refusal *row) {
  g_assert_null(request);
  g_assert_error(error, PS_ERROR, PS_ERROR_INVALID_ARGUMENT);
  if (strstr(error->message, row->message) == NULL)
    g_test_fail_printf("\"%s\" lacks \"%s\"", error->message, row->message);
}

static void test_bad_body(gconstpointer data) {
  const Refusal *row = data;
  g_autoptr(GError) error = NULL;
  g_autoptr(PsRequest) request = ps_json_read_request(row->input, strlen(row->input), &error);
  assert_refused(request, error, row);
}

static void test_bad_parameters(gconstpointer data) {
  const Refusal *row = data;
  g_autoptr(GError) error = NULL;
  g_autoptr(PsRequest) request = ps_json_read_parameters(row->input, &error);
  assert_refused(request, error, row);
}

static const char every_field[] =
    "\xef\xbb\xbf{\"table\": \"t\", \"selector\": null, \"conditions\": [{\"column\": \"c\", "
    "\"op\": \"!=\", \"values\": [9007199254740993, 0.10, \"\\ud83d\\ude00\\\\u0000\", true, "
    "null]}], \"metrics\": [\"count\", \"sum(a b)\"], \"group_by\": [\"g\"], \"order_by\": "
    "[\"-count\"], \"limit\": 3, \"offset\": 4, \"facets\": [\"f\"], \"facet_limit\": 5, "
    "\"records\": {\"columns\": [\"r\"], \"offset\": 6}, \"as_of\": 7, \"timeout_ms\": 8, "
    "\"explain\": true, \"no_cache\": false}";

static void assert_texts(const GPtrArray *texts, guint n_expected, const char *const *expected) {
  g_assert_cmpuint(texts->len, ==, n_expected);
  for (guint i = 0; i < n_expected; i++) g_assert_cmpstr(texts->pdata[i], ==, expected[i]);
}

static void assert_every_field(const PsRequest *request) {
  g_assert_nonnull(request);
  g_assert_cmpstr(request->table, ==, "t");
  g_assert_null(request->selector);
  g_assert_cmpuint(request->conditions->len, ==, 1);
  const PsCondition *condition = request->conditions->pdata[0];
  g_assert_cmpstr(condition->column, ==, "c");
  g_assert_cmpstr(condition->op, ==, "!=");
  assert_texts(condition->values, 5,
               (const char *[]){"9007199254740993", "0.10", "😀\\u0000", "true", NULL});
  assert_texts(request->metrics, 2, (const char *[]){"count", "sum(a b)"});
  assert_texts(request->group_by, 1, (const char *[]){"g"});
  assert_texts(request->order_by, 1, (const char *[]){"-count"});
  g_assert_cmpuint(request->facets->len, ==, 1);
  g_assert_cmpstr(((PsFacetRequest *)request->facets->pdata[0])->column, ==, "f");
  assert_texts(request->records->columns, 1, (const char *[]){"r"});
  g_assert_cmpint(request->limit, ==, 3);
  g_assert_cmpint(request->offset, ==, 4);
  g_assert_cmpint(request->facet_limit, ==, 5);
  g_assert_cmpint(request->records->offset, ==, 6);
  g_assert_cmpint(request->records->limit, ==, PS_DEFAULT_RECORD_LIMIT);
  g_assert_cmpstr(request->as_of, ==, "7");
  g_assert_cmpint(request->timeout_ms, ==, 8);
  g_assert_true(request->explain && !request->no_cache);
}

static void test_body_fills_every_field(void) {
  g_autoptr(PsRequest) request = ps_json_read_request(every_field, strlen(every_field), NULL);
  assert_every_field(request);
}

static void test_parameters_fill_every_field(void) {
  g_autoptr(PsRequest) request = ps_json_read_parameters(
      "table=t&conditions=[{\"column\":\"c\",\"op\":\"!%3D\",\"values\":[9007199254740993,0.10,"
      "\"%F0%9F%98%80\\\\u0000\",true,null]}]&metrics=count&group_by=[\"g\"]&metrics=sum(a+b)&"
      "order_by=-count&limit=3&offset=4&facets=f&facet_limit=5&"
      "records={\"columns\":[\"r\"],\"offset\":6}&as_of=7&timeout_ms=8&explain=true&no_cache="
      "false&",
      NULL);
  assert_every_field(request);
}

/* Each copy is exactly as long as it claims, so that a sanitizer sees any read past its end. */
static void test_damaged_bodies_end_in_a_request_or_an_error(void) {
  for (guint round = 0; round < 5000; round++) {
    gsize length = round % 2 ? strlen(every_field)
                             : (gsize)g_test_rand_int_range(1, (gint32)strlen(every_field));
    g_autofree char *json = g_memdup2(every_field, length);
    json[g_test_rand_int_range(0, (gint32)length)] = (char)g_test_rand_int();
    g_autoptr(GError) error = NULL;
    g_autoptr(PsRequest) request = ps_json_read_request(json, length, &error);
    g_assert_true((request == NULL) != (error == NULL));
    g_assert_true(error == NULL || g_utf8_validate(error->message, -1, NULL));
  }
}

static gboolean is_past_a_limit(const char *json) {
  g_autoptr(GError) error = NULL;
  g_autoptr(PsJsonNode) root = ps_json_parse(json, strlen(json), &error);
  if (root == NULL) g_assert_error(error, PS_ERROR, PS_ERROR_LIMIT);
  return root == NULL;
}

static void test_limits(void) {
  for (guint extra = 0; extra <= 1; extra++) {
    g_autoptr(GString) deep = g_string_new(NULL);
    for (guint i = 0; i < PS_JSON_MAX_DEPTH + extra; i++)
      g_string_append_c(g_string_prepend_c(deep, '['), ']');
    g_assert_cmpint(is_past_a_limit(deep->str), ==, extra);

    g_autoptr(GString) wide = g_string_new("[null");
    for (guint i = 2; i < PS_JSON_MAX_VALUES + extra; i++) g_string_append(wide, ",null");
    g_assert_cmpint(is_past_a_limit(g_string_append_c(wide, ']')->str), ==, extra);
  }
}

static void assert_written(PsValue value, const char *expected) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_value(writer, &value);
  g_autoptr(GBytes) document = ps_json_writer_finish(writer);
  g_autofree char *line = g_strconcat(expected, "\n", NULL);
  g_assert_cmpstr(g_bytes_get_data(document, NULL), ==, line);
}

static void test_values_keep_every_digit(void) {
  assert_written(ps_value_integer(9007199254740993), "9007199254740993");
  assert_written(ps_value_integer((PsInt128)G_MAXINT64 * 4), "36893488147419103228");
  assert_written((PsValue){.type = {PS_DECIMAL, 2}, .number = 100}, "1.00");
  assert_written((PsValue){.type = {PS_DECIMAL, 2}, .number = -5}, "-0.05");
  assert_written(ps_value_double(0.1), "0.1");
  assert_written((PsValue){.type = {PS_DATE, 0}, .number = 365}, "\"1971-01-01\"");
  PsValue items[] = {
      {.type = {PS_BOOLEAN, 0}, .number = 1}, {.type = {PS_NULL, 0}}, ps_value_text("7")};
  assert_written((PsValue){.type = {PS_LIST, 0}, .items = items, .n_items = 3},
                 "[true,null,\"7\"]");
}

static void test_text_stays_text(void) {
  assert_written(ps_value_text("\"\\\n\x1b\x7f\xc2\x9b é"),
                 "\"\\\"\\\\\\n\\u001B\\u007F\\u009B é\"");
  assert_written(ps_value_text("\xff"), "\"\xef\xbf\xbd\"");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS(bad_bodies); i++)
    g_test_add_data_func(bad_bodies[i].path, &bad_bodies[i], test_bad_body);
  for (gsize i = 0; i < G_N_ELEMENTS(bad_parameters); i++)
    g_test_add_data_func(bad_parameters[i].path, &bad_parameters[i], test_bad_parameters);
  g_test_add_func("/json/body-fills-every-field", test_body_fills_every_field);
  g_test_add_func("/json/parameters-fill-every-field", test_parameters_fill_every_field);
  g_test_add_func("/json/damaged-bodies", test_damaged_bodies_end_in_a_request_or_an_error);
  g_test_add_func("/json/limits", test_limits);
  g_test_add_func("/json/values-keep-every-digit", test_values_keep_every_digit);
  g_test_add_func("/json/text-stays-text", test_text_stays_text);
  return g_test_run();
}
