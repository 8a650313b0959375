/* The hand-written Answer encoder against the generated code, over random results. */
#include "server/thrift/ps-idl-query.h"
#include "thrift/runtime/ps-codec.h"
#include "thrift/runtime/ps-walker.h"

enum { SEED = 20251114, N_RESULTS = 400, MAX_ITEMS = 4 };

static gboolean one_in(GRand *rand, int n) {
  return g_rand_int_range(rand, 0, n) == 0;
}

static PsValue random_scalar(GRand *rand, PsKind kind) {
  static const char *const texts[] = {"", "Dell", "größer", "a|b", "\"\n"};
  static const gint64 edges[] = {0, -1, 63, 64, -65, G_MAXINT64, G_MININT64};
  PsValue value = {.type = {(guint8)kind, 0}, .number = (gint32)g_rand_int(rand)};
  if (kind == PS_TEXT) return ps_value_text(texts[g_rand_int(rand) % G_N_ELEMENTS(texts)]);
  if (kind == PS_DOUBLE) return ps_value_double((double)value.number / 7);
  if (kind == PS_BOOLEAN) value.number &= 1;
  if (kind == PS_DATE) value.number %= 100000;
  if (kind == PS_TIMESTAMP) {
    value.number *= 1000003;
    value.utc_offset_s = g_rand_int_range(rand, -12, 12) * 1800 + one_in(rand, 9) * 28;
  }
  if (kind == PS_DECIMAL) value.type.scale = (guint8)g_rand_int_range(rand, 0, 12);
  if (ps_type_is_exact_number(value.type) && one_in(rand, 3))
    value.number = (PsInt128)edges[g_rand_int(rand) % G_N_ELEMENTS(edges)] * (1 + one_in(rand, 9));
  return value;
}

static PsRows *random_rows(GRand *rand) {
  PsRows *rows = ps_rows_new();
  int n_columns = g_rand_int_range(rand, 1, 18), n_rows = g_rand_int_range(rand, 0, 20);
  guint32 multi_columns = g_rand_int(rand);
  for (int i = 0; i < n_columns; i++) {
    g_autofree char *name = g_strdup_printf("c%d", i);
    ps_rows_add_column(rows, name, (PsKind)g_rand_int_range(rand, PS_TEXT, PS_LIST));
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
  rows->n_total = g_rand_int(rand);
  return rows;
}

static PsResult *random_result(GRand *rand) {
  PsResult *result = ps_result_new();
  result->rows = one_in(rand, 5) ? NULL : random_rows(rand);
  while (one_in(rand, 2)) g_ptr_array_add(result->facets, random_rows(rand));
  result->records = one_in(rand, 2) ? NULL : random_rows(rand);
  result->plan = one_in(rand, 2) ? NULL : g_strdup("scan\n");
  result->version = g_rand_int(rand);
  result->elapsed_us = g_rand_int(rand);
  result->cached = g_rand_boolean(rand);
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
  g_assert_cmpuint(got->version, ==, expected->version);
  g_assert_cmpint(got->elapsed_us, ==, expected->elapsed_us);
  g_assert_cmpint(got->cached, ==, expected->cached);
}

static PsWriter start_message(GString *out, PsWire wire) {
  PsWriter writer = {.out = out, .wire = wire};
  ps_write_header(&writer, "query", T_REPLY, -2);
  return writer;
}

static PsIdlAnswer *decode(PsCodec *codec, const GString *message) {
  g_autoptr(GError) error = NULL;
  PsMessageHeader header;
  g_assert_true(ps_codec_read_header(codec, (guint8 *)message->str, message->len, &header, NULL));
  g_assert_cmpstr(header.method, ==, "query");
  g_assert_cmpint(header.sequence, ==, -2);
  PsIdlAnswer *answer = ps_codec_read_body(codec, PS_IDL_TYPE_ANSWER, &error);
  g_assert_no_error(error);
  return answer;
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
  g_autoptr(PsCodec) codec = ps_codec_new(G_MAXUINT, G_MAXUINT);
  for (int i = 0; i < N_RESULTS; i++) {
    g_autoptr(PsResult) result = random_result(rand);
    g_autoptr(GString) ours = g_string_new(NULL);
    PsWriter writer = start_message(ours, wire);
    ps_result_write(result, &writer);
    assert_walks_bytewise(ours);

    ps_autounref PsIdlAnswer *answer = decode(codec, ours);
    g_autoptr(GString) generated = g_string_new(NULL);
    writer = start_message(generated, wire);
    ps_codec_write(codec, &writer, answer);
    g_assert_cmpmem(ours->str, ours->len, generated->str, generated->len);

    g_autoptr(PsResult) read_back = ps_result_from_idl(answer, NULL);
    g_assert_nonnull(read_back);
    assert_same_result(read_back, result);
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
  g_autoptr(GString) message = g_string_new(NULL);
  PsWriter writer = start_message(message, PS_WIRE_BINARY);
  ps_result_write(result, &writer);

  g_autoptr(PsCodec) codec = ps_codec_new(G_MAXUINT, G_MAXUINT);
  ps_autounref PsIdlAnswer *answer = decode(codec, message);
  g_autoptr(PsResult) read_back = ps_result_from_idl(answer, NULL);
  assert_same_result(read_back, result);

  answer->rows->count++;
  g_assert_null(ps_result_from_idl(answer, NULL));
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_data_func("/answer/binary", GINT_TO_POINTER(PS_WIRE_BINARY), test_random_results);
  g_test_add_data_func("/answer/compact", GINT_TO_POINTER(PS_WIRE_COMPACT), test_random_results);
  g_test_add_func("/answer/instant-past-the-calendar", test_instant_past_the_calendar);
  return g_test_run();
}
