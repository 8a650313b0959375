/* The direct readers and writers of Query and Answer against the generated code. */
#include "ps_idl_promsel_types.h"
#include "server/json/ps-json-request.h"
#include "server/thrift/ps-idl-query.h"
#include "thrift/runtime/ps-codec.h"
#include "thrift/runtime/ps-walker.h"

enum { SEED = 20251114, N_RESULTS = 400, N_DAMAGED_RESULTS = 3000, MAX_ITEMS = 4 };

static gboolean one_in(GRand *rand, int n) {
  return g_rand_int_range(rand, 0, n) == 0;
}

static PsValue random_scalar(GRand *rand, PsKind kind) {
  static const char *const texts[] = {"", "Dell", "größer", "a|b", "\"\n"};
  static const gint64 edges[] = {0, -1, 63, 64, -65, G_MAXINT64, G_MININT64};
  PsValue value = {.type = {(guint8)kind, 0}, .number = (gint32)g_rand_int(rand)};
  if (kind == PS_TEXT) return ps_value_text(texts[g_rand_int(rand) % G_N_ELEMENTS(texts)]);
  if (kind == PS_JSON) return (PsValue){.type = {PS_JSON, 0}, .text = "[{\"a\":1},{}]"};
  if (kind == PS_DOUBLE) return ps_value_double((double)value.number / 7);
  if (kind == PS_BOOLEAN) value.number &= 1;
  if (kind == PS_DATE) value.number %= 100000;
  if (kind == PS_TIMESTAMP) {
    value.number *= 1000003;
    value.utc_offset_s = g_rand_int_range(rand, -12, 12) * 1800 + one_in(rand, 9) * 28;
  }
  if (kind == PS_DECIMAL) value.type.scale = (guint8)g_rand_int_range(rand, 0, 28);
  if (kind == PS_DECIMAL && one_in(rand, 5)) value.number -= ps_power_of_ten(38) - G_MAXUINT32;
  if (ps_type_is_exact_number(value.type) && one_in(rand, 3))
    value.number = (PsInt128)edges[g_rand_int(rand) % G_N_ELEMENTS(edges)] * (1 + one_in(rand, 9));
  return value;
}

static PsRows *random_rows(GRand *rand) {
  PsRows *rows = ps_rows_new();
  int n_columns = g_rand_int_range(rand, 1, 18), n_rows = g_rand_int_range(rand, 0, 20);
  guint32 multi_columns = g_rand_int(rand);
  for (int i = 0; i < n_columns; i++) {
    g_autofree char *name = g_strdup_printf("c%d", i / 2);
    PsKind kind = (PsKind)g_rand_int_range(rand, PS_TEXT, PS_LIST);
    ps_rows_add_column(rows, name, one_in(rand, 8) ? PS_JSON : kind);
  }
  for (int i = 0; i < n_rows * n_columns; i++) {
    PsValue items[MAX_ITEMS];
    for (int j = 0; j < MAX_ITEMS; j++)
      items[j] = random_scalar(rand, g_array_index(rows->kinds, PsKind, i % n_columns));
    PsValue list = {.type = {PS_LIST, 0}, .items = items, .n_items = g_rand_int(rand) % MAX_ITEMS};
    PsValue null = {.type = {PS_NULL, 0}};
    const PsValue *value = multi_columns >> (i % n_columns) & 1 ? &list : &items[0];
    ps_rows_add_cell(rows, one_in(rand, 5) ? &null : value);
  }
  rows->n_total = one_in(rand, 5) ? PS_TOTAL_UNKNOWN : g_rand_int(rand);
  return rows;
}

static PsResult *random_result(GRand *rand) {
  PsResult *result = ps_result_new();
  result->rows = random_rows(rand);
  while (one_in(rand, 2)) g_ptr_array_add(result->facets, random_rows(rand));
  result->records = one_in(rand, 2) ? NULL : random_rows(rand);
  result->plan = one_in(rand, 2) ? NULL : g_strdup("scan\n");
  result->snapshot = one_in(rand, 2) ? NULL : g_strdup("moment");
  result->version = g_rand_int(rand);
  result->elapsed_us = g_rand_int(rand);
  result->cached = g_rand_boolean(rand);
  result->unconfirmed = g_rand_boolean(rand);
  return result;
}

static void assert_same_rows(const PsRows *got, const PsRows *expected) {
  g_assert_true((got == NULL) == (expected == NULL));
  if (got == NULL || expected == NULL) return;
  g_assert_cmpuint(got->n_total, ==, expected->n_total);
  g_assert_cmpmem(got->kinds->data, got->kinds->len * sizeof(PsKind), expected->kinds->data,
                  expected->kinds->len * sizeof(PsKind));
  for (guint i = 0; i < got->names->len; i++)
    g_assert_cmpstr(got->names->pdata[i], ==, expected->names->pdata[i]);
  g_assert_cmpuint(got->cells->len, ==, expected->cells->len);
  for (guint i = 0; i < got->cells->len; i++) {
    const PsValue *a = &g_array_index(got->cells, PsValue, i);
    const PsValue *b = &g_array_index(expected->cells, PsValue, i);
    g_autofree char *a_text = ps_value_to_text(a);
    g_autofree char *b_text = ps_value_to_text(b);
    g_assert_cmpstr(a_text, ==, b_text);
    if (b->type.kind != PS_TIMESTAMP) g_assert_true(ps_type_equal(a->type, b->type));
  }
}

static void assert_same_result(const PsResult *got, const PsResult *expected) {
  assert_same_rows(got->rows, expected->rows);
  assert_same_rows(got->records, expected->records);
  g_assert_cmpuint(got->facets->len, ==, expected->facets->len);
  for (guint i = 0; i < got->facets->len; i++)
    assert_same_rows(got->facets->pdata[i], expected->facets->pdata[i]);
  g_assert_cmpstr(got->plan, ==, expected->plan);
  g_assert_cmpstr(got->snapshot, ==, expected->snapshot);
  g_assert_cmpuint(got->version, ==, expected->version);
  g_assert_cmpint(got->elapsed_us, ==, expected->elapsed_us);
  g_assert_cmpint(got->cached, ==, expected->cached);
  g_assert_cmpint(got->unconfirmed, ==, expected->unconfirmed);
}

static PsWriter start_message(GString *out, PsWire wire) {
  PsWriter writer = {.out = out, .wire = wire};
  ps_write_header(&writer, "query", T_REPLY, -2);
  return writer;
}

/* Reading overwrites @message. */
static PsWireReader start_reading(GString *message) {
  PsMessageHeader header;
  PsWireReader reader =
      ps_read_message((guint8 *)message->str, message->len, PS_WIRE_UNLIMITED, &header);
  g_assert_cmpstr(header.method, ==, "query");
  g_assert_cmpint(header.type, ==, T_REPLY);
  g_assert_cmpint(header.sequence, ==, -2);
  return reader;
}

/* Returns: (transfer full): the generated struct of @type, which encodes as @message again. */
static gpointer decode_generated(const GString *message, GType type) {
  g_autoptr(PsCodec) codec = ps_codec_new();
  g_autoptr(GString) copy = g_string_new_len(message->str, (gssize)message->len);
  g_autoptr(GError) error = NULL;
  PsWireReader reader = start_reading(copy);
  gpointer object = ps_codec_read_rest(codec, &reader, type, &error);
  g_assert_no_error(error);

  PsWriter writer = start_message(g_string_truncate(copy, 0), reader.wire);
  ps_codec_write(codec, &writer, object);
  g_assert_cmpmem(message->str, message->len, copy->str, copy->len);
  return object;
}

static GString *encode_result(const PsResult *result, PsWire wire) {
  PsWriter writer = start_message(g_string_new(NULL), wire);
  ps_result_write(result, &writer);
  return writer.out;
}

static void assert_reads_back(GString *message, const PsResult *result) {
  PsWireReader reader = start_reading(message);
  g_autoptr(PsResult) read_back = ps_result_read(&reader);
  g_assert_true(ps_read_end(&reader, NULL));
  assert_same_result(read_back, result);
}

static void assert_walks_bytewise(const GString *message) {
  PsWalker walker = {0};
  for (gsize length = 0; length <= message->len; length++)
    g_assert_cmpint(ps_walker_walk(&walker, (guint8 *)message->str, length, message->len), ==,
                    length < message->len ? PS_WALK_INCOMPLETE : PS_WALK_COMPLETE);
  g_assert_cmpuint(walker.offset, ==, message->len);
}

static void test_random_results(gconstpointer data) {
  PsWire wire = GPOINTER_TO_INT(data);
  g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);
  for (int i = 0; i < N_RESULTS; i++) {
    g_autoptr(PsResult) result = random_result(rand);
    g_autoptr(GString) message = encode_result(result, wire);
    assert_walks_bytewise(message);
    g_object_unref(decode_generated(message, PS_IDL_TYPE_ANSWER));
    assert_reads_back(message, result);
  }
}

/* A client walks no reply before it reads it. Whatever passes for an answer must be whole rows. */
static void test_damaged_results(gconstpointer data) {
  g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);
  for (int i = 0; i < N_DAMAGED_RESULTS; i++) {
    g_autoptr(PsResult) result = random_result(rand);
    g_autoptr(GString) message = encode_result(result, GPOINTER_TO_INT(data));
    gboolean is_cut = one_in(rand, 4);
    gsize at = g_rand_int(rand) % message->len, length = is_cut ? at : message->len;
    message->str[at] = (char)(g_rand_int(rand) % (one_in(rand, 2) ? 16 : 256));
    g_autofree guint8 *bytes = g_memdup2(message->str, length);
    PsWireReader reader = ps_read_message(bytes, length, PS_WIRE_UNLIMITED, &(PsMessageHeader){0});
    g_autoptr(PsResult) got = ps_result_read(&reader);
    if (!ps_read_end(&reader, NULL)) continue;
    g_assert_false(is_cut);
    if (got->rows != NULL)
      g_assert_cmpuint(got->rows->cells->len, ==, ps_rows_count(got->rows) * got->rows->names->len);
  }
}

static GString *encode_request(const PsRequest *request, PsWire wire) {
  PsWriter writer = start_message(g_string_new(NULL), wire);
  ps_request_write(request, &writer);
  return writer.out;
}

static void assert_only(const GPtrArray *texts, const char *text) {
  g_assert_cmpuint(texts->len, ==, 1);
  g_assert_cmpstr(texts->pdata[0], ==, text);
}

static void test_request(gconstpointer data) {
  static const char json[] =
      "{\"selector\": \"s\", \"table\": \"t\", \"metrics\": [\"m\"], \"group_by\": [\"g\"],"
      "\"conditions\": [{\"column\": \"c\", \"op\": \"!=\", \"values\": [null, \"v\"]}],"
      "\"order_by\": [\"o\"], \"limit\": 1, \"offset\": 2, \"facets\": [\"f\"], \"facet_limit\": 3,"
      "\"records\": {\"columns\": [\"rc\"], \"order_by\": [\"ro\"], \"limit\": 4, \"offset\": 5},"
      "\"as_of\": \"a\", \"explain\": true, \"timeout_ms\": 6, \"no_total\": true,"
      "\"allow_stale\": true}";
  g_autoptr(PsRequest) request = ps_json_read_request(json, strlen(json), NULL);
  g_autoptr(GString) message = encode_request(request, GPOINTER_TO_INT(data));
  ps_autounref PsIdlQuery *query = decode_generated(message, PS_IDL_TYPE_QUERY);
  const PsIdlCondition *condition = query->conditions->pdata[0];
  const PsIdlFacet *facet = query->facets->pdata[0];
  g_autofree char *texts = g_strjoin(" ", query->selector, query->table, query->as_of,
                                     condition->column, condition->op, facet->column, NULL);
  g_assert_cmpstr(texts, ==, "s t a c != f");
  const gint64 numbers[] = {query->limit,          query->offset,          query->facet_limit,
                            query->records->limit, query->records->offset, query->timeout_ms};
  for (gsize i = 0; i < G_N_ELEMENTS(numbers); i++) g_assert_cmpint(numbers[i], ==, i + 1);
  g_assert_true(condition->with_null && query->explain && !query->no_cache && query->no_total &&
                query->allow_stale);
  assert_only(condition->values, "v");
  assert_only(query->metrics, "m");
  assert_only(query->group_by, "g");
  assert_only(query->order_by, "o");
  assert_only(query->records->columns, "rc");
  assert_only(query->records->order_by, "ro");

  g_autoptr(GString) copy = g_string_new_len(message->str, (gssize)message->len);
  PsWireReader reader = start_reading(copy);
  g_autoptr(PsRequest) read_back = ps_request_new();
  g_assert_true(ps_request_read(&reader, read_back, NULL) && ps_read_end(&reader, NULL));
  g_autoptr(GString) again = encode_request(read_back, reader.wire);
  g_assert_cmpmem(again->str, again->len, message->str, message->len);
}

static void test_sql_request(gconstpointer data) {
  static const PsParameter given[] = {{"price", PS_PARAMETER_NUMBER, "499.90"},
                                      {NULL, PS_PARAMETER_TEXT, " 007"},
                                      {"", PS_PARAMETER_BOOLEAN, "false"},
                                      {NULL, PS_PARAMETER_NULL, NULL}};
  g_autoptr(PsRequest) request = ps_request_new();
  request->sql = g_strdup("SELECT ?");
  for (gsize i = 0; i < G_N_ELEMENTS(given); i++)
    ps_request_add_parameter(request, given[i].name, given[i].kind, given[i].text);
  g_autoptr(GString) message = encode_request(request, GPOINTER_TO_INT(data));
  ps_autounref PsIdlQuery *query = decode_generated(message, PS_IDL_TYPE_QUERY);
  const PsIdlParameter *price = query->parameters->pdata[0];
  g_assert_cmpstr(query->sql, ==, "SELECT ?");
  g_assert_cmpstr(price->name, ==, "price");
  g_assert_cmpstr(price->text_value, ==, "499.90");
  g_assert_cmpint(price->kind, ==, PS_IDL_KIND_DECIMAL);

  PsWireReader reader = start_reading(message);
  g_autoptr(PsRequest) read_back = ps_request_new();
  g_assert_true(ps_request_read(&reader, read_back, NULL) && ps_read_end(&reader, NULL));
  g_assert_cmpstr(read_back->sql, ==, "SELECT ?");
  g_assert_cmpuint(read_back->parameters->len, ==, G_N_ELEMENTS(given));
  for (gsize i = 0; i < G_N_ELEMENTS(given); i++) {
    const PsParameter *got = read_back->parameters->pdata[i];
    g_assert_cmpstr(got->name, ==, given[i].name);
    g_assert_cmpint(got->kind, ==, given[i].kind);
    g_assert_cmpstr(got->text, ==, given[i].text);
  }
}

/* The last moment of 9999, a common stand-in for "never", is in the year 10000 east of London. */
static void test_instant_past_the_calendar(void) {
  PsValue never;
  g_assert_true(ps_value_parse(PS_TIMESTAMP, "9999-12-31T23:59:59Z", &never));
  never.utc_offset_s = 3600;
  g_autoptr(PsResult) result = ps_result_new();
  result->rows = ps_rows_new();
  ps_rows_add_column(result->rows, "until", PS_TIMESTAMP);
  ps_rows_add_cell(result->rows, &never);
  g_autoptr(GString) message = encode_result(result, PS_WIRE_BINARY);
  assert_reads_back(message, result);
}

static void test_column_without_a_kind(void) {
  g_autoptr(PsResult) result = ps_result_new();
  result->rows = ps_rows_new();
  ps_rows_add_column(result->rows, "NULL", PS_NULL);
  ps_rows_add_cell(result->rows, &(PsValue){.type = {PS_NULL, 0}});
  g_autoptr(GString) message = encode_result(result, PS_WIRE_BINARY);
  g_array_index(result->rows->kinds, PsKind, 0) = PS_TEXT;
  assert_reads_back(message, result);
}

static void add_for_both_wires(const char *name, GTestDataFunc test) {
  g_autofree char *binary = g_strconcat(name, "/binary", NULL);
  g_autofree char *compact = g_strconcat(name, "/compact", NULL);
  g_test_add_data_func(binary, GINT_TO_POINTER(PS_WIRE_BINARY), test);
  g_test_add_data_func(compact, GINT_TO_POINTER(PS_WIRE_COMPACT), test);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add_for_both_wires("/query/every-field", test_request);
  add_for_both_wires("/query/sql", test_sql_request);
  add_for_both_wires("/answer/random", test_random_results);
  add_for_both_wires("/answer/damaged", test_damaged_results);
  g_test_add_func("/answer/instant-past-the-calendar", test_instant_past_the_calendar);
  g_test_add_func("/answer/column-without-a-kind", test_column_without_a_kind);
  return g_test_run();
}
