/* ps_encode_edits(): what each spelling becomes, and what is refused. */
#include "assertions.h"
#include "server/write/ps-encode-edits.h"
#include "storage/segment/ps-key.h"

enum { N_SHARDS = 7, FIRST_NUMBER = 1000 };

typedef struct {
  PsNumberer numberer;
  gint64 next;
} Counter;

static gboolean count_on(PsNumberer *self, guint64 n_numbers, gint64 *first, GError **error) {
  (void)error;
  *first = ((Counter *)self)->next;
  ((Counter *)self)->next += (gint64)n_numbers;
  return TRUE;
}

/* @key, @partition_by and the space-separated @options are nullable. */
static PsSchema *schema_new(const char *key, const char *partition_by, const char *options) {
  static const PsColumn columns[] = {
      {.name = "id", .type = {PS_INTEGER, 0}},
      {.name = "name", .type = {PS_TEXT, 0}},
      {.name = "price", .type = {PS_DECIMAL, 1}},
      {.name = "at", .type = {PS_TIMESTAMP, 0}},
      {.name = "day", .type = {PS_DATE, 0}},
      {.name = "tags", .type = {PS_TEXT, 0}, .multi = TRUE},
  };
  PsSchema *schema = ps_schema_new();
  for (gsize i = 0; i < G_N_ELEMENTS(columns); i++) {
    guint32 id = ps_schema_add(schema, &columns[i], NULL)->id;
    if (g_strcmp0(columns[i].name, key) == 0) g_array_append_val(schema->key, id);
    if (g_strcmp0(columns[i].name, partition_by) == 0) schema->partition_by = id;
  }
  schema->timezone = g_strdup("+09:00");
  g_auto(GStrv) entries = g_strsplit(options != NULL ? options : "", " ", -1);
  for (char **entry = entries; *entry != NULL; entry++)
    g_ptr_array_add(schema->load_options, g_strdup(*entry));
  g_assert_true(ps_schema_seal(schema, NULL));
  return schema;
}

/* @fields are parted by "&": name=cell, name#number, name@item, or a bare name for null. */
static void add_edit(PsEdits *edits, PsVerb verb, const char *fields) {
  ps_edits_add(edits, verb);
  g_auto(GStrv) parts = g_strsplit(fields, "&", -1);
  for (char **part = parts; *part != NULL; part++) {
    char *sign = strpbrk(*part, "=#@");
    PsFieldForm form = sign == NULL || *sign == '=' ? PS_FORM_CELL
                       : *sign == '#'               ? PS_FORM_NUMBER
                                                    : PS_FORM_ITEM;
    if (sign != NULL) *sign++ = '\0';
    ps_edits_add_value(edits, ps_edits_name(edits, *part), form, sign,
                       sign != NULL ? strlen(sign) : 0);
  }
}

static gboolean encode(const PsEdits *edits, const PsSchema *schema, gint64 first_number,
                       PsEncodedEdits *encoded, GError **error) {
  Counter counter = {{count_on}, first_number};
  return ps_encode_edits(edits, schema, N_SHARDS, &counter.numberer, encoded, error);
}

static void spell_change(const PsSchema *schema, PsRowChange change, GString *out) {
  g_string_append_printf(out, "[%s]", change.partition);
  for (PsRowCell cell; ps_row_take_cell(&change.cells, &cell);) {
    g_string_append_printf(out, " %s", ps_schema_column(schema, cell.column)->name);
    if (cell.type.kind == PS_NULL) continue;
    PsValue value = ps_datum_to_value(cell.type, cell.datum, NULL);
    ps_value_append(&value, g_string_append_c(out, '='));
  }
}

/* Also checks that each change is on its key's shard. Returns: the changes as text. */
static char *spell_changes(const PsSchema *schema, const PsEncodedEdits *encoded) {
  GString *out = g_string_new(NULL);
  for (guint shard = 0; shard < N_SHARDS; shard++) {
    if (!ps_shards_have(&encoded->shards, shard)) continue;
    PsReader changes = ps_reader_of_string(encoded->changes[shard]);
    for (PsRowChange change; ps_row_change_take(&changes, &change);) {
      g_assert_cmpuint(ps_key_shard(XXH3_64bits(change.key, change.key_bytes), N_SHARDS), ==,
                       shard);
      spell_change(schema, change, out);
    }
    g_assert_true(ps_reader_is_done(&changes));
  }
  return g_string_free(out, FALSE);
}

typedef struct {
  const char *path, *key, *partition_by, *options;
  PsVerb verb;
  const char *fields;
  const char *outcome; /* a change, which begins with "[", or words of an error */
} Case;

#define UPSERT PS_VERB_UPSERT
#define UPDATE PS_VERB_UPDATE
static const Case cases[] = {
    {"trims-and-composes", "id", NULL, NULL, UPSERT, "ID= 7 &name= e\u0301\u00a0x ",
     "[] id=7 name=\u00e9 x"},
    {"trailing-zero", "id", NULL, NULL, UPSERT, "id#12E1&price=1.50", "[] id=120 price=1.5"},
    {"exponent", "id", NULL, NULL, UPSERT, "id=1&price#1.5e0", "[] id=1 price=1.5"},
    {"rounding", "id", NULL, NULL, UPSERT, "id=1&price=1.55", "--widen 'price=decimal(2)'"},
    {"overflow", "id", NULL, NULL, UPSERT, "id=9223372036854775808", "is too large"},
    {"padding", "id", NULL, NULL, UPSERT, "id=007", "leading zero"},
    {"known-padding", "id", NULL, "found-leading-zeros=id", UPSERT, "id=007", "[] id=7"},
    {"comma", "id", NULL, "found-decimal-comma=", UPSERT, "id=1&price=1.000,5",
     "[] id=1 price=1000.5"},
    {"point-among-commas", "id", NULL, "decimal-mark=comma", UPSERT, "id=1&price=1.5",
     "[] id=1 price=1.5"},
    {"number-among-commas", "id", NULL, "decimal-mark=comma", UPSERT, "id=1&price#1.500",
     "[] id=1 price=1.5"},
    {"doubt-among-commas", "id", NULL, "decimal-mark=comma", UPSERT, "id=1&price=1.500",
     "ambiguous"},
    {"unknown-order", "id", NULL, NULL, UPSERT, "id=1&day=03/04/2025", "like 2025-11-14"},
    {"given-order", "id", "day", "date-format=dmy", UPSERT, "id=1&day=03/04/2025",
     "[2025-04-03] id=1 day=2025-04-03"},
    {"found-order", "id", NULL, "found-month-first=day", UPSERT, "id=1&day=03/04/2025",
     "[] id=1 day=2025-03-04"},
    {"local-date", "id", "at", NULL, UPSERT, "id=1&at=2025-03-04T20:00Z",
     "[2025-03-05] id=1 at=2025-03-04T20:00:00Z"},
    {"bare-date", "id", "at", NULL, UPDATE, "at=2025-03-04&price=2&id=1", "[2025-03-04] price=2.0"},
    {"midnight", "id", "at", NULL, UPDATE, "id=1&at=2025-03-04 00:00",
     "[2025-03-04] at=2025-03-03T15:00:00Z"},
    {"separator", "id", NULL, "multi=tags=;", UPSERT, "tags=a; b;;NULL&id=1&tags@c;d",
     "[] tags=a tags=b tags=c;d id=1"},
    {"no-separator", "id", NULL, NULL, UPSERT, "id=1&tags=a|b", "[] id=1 tags=a|b"},
    {"missing", "id", NULL, "null=?", UPSERT, "id=1&name=?&price=NA&day&tags=", "[] id=1 tags="},
    {"emptying", "id", NULL, NULL, UPDATE, "id=1&name&tags&tags=a&price=", "[] name tags=a price"},
    {"merge", "name", NULL, NULL, PS_VERB_MERGE, "name=a&price", "[] name=a price _record=1000"},
    {"numbered", "name", "name", NULL, PS_VERB_INSERT, "name=a", "[a] name=a _record=1000"},
    {"delete", "id", "at", NULL, PS_VERB_DELETE, "id=1&at=2025-03-04&price=x&other=1",
     "[2025-03-04]"},
    {"unknown-column", "id", NULL, NULL, UPSERT, "id=1&prise=1",
     "upsert[0]: unknown column \"prise\"; did you mean \"price\"?"},
    {"twice", "id", NULL, NULL, UPSERT, "id=1&name=a&Name=b", "\"name\" is given more than one"},
    {"null-key", "id", NULL, NULL, UPDATE, "id&name=a", "\"id\" has no value"},
    {"empty-key", "name", NULL, NULL, UPSERT, "name= ", "\"name\" has no value"},
    {"no-partition", "id", "day", NULL, PS_VERB_DELETE, "id=1", "\"day\" has no value"},
    {"not-utf8", "id", NULL, NULL, UPSERT, "id=1&name=\xff", "0xFF"},
    {"untyped", "id", NULL, "untyped=name", UPSERT, "id=1&name=a", "no type yet"},
    {"by-number", NULL, NULL, NULL, UPDATE, "_record=5&name=a", "[] name=a"},
    {"no-number", NULL, NULL, NULL, PS_VERB_DELETE, "id=5", "\"_record\" has no value"},
    {"chosen-number", NULL, NULL, NULL, UPSERT, "_record=5", "leave out \"_record\""},
};

static void test_case(gconstpointer data) {
  const Case *row = data;
  g_autoptr(PsSchema) schema = schema_new(row->key, row->partition_by, row->options);
  g_autoptr(PsEdits) edits = ps_edits_new("t");
  add_edit(edits, row->verb, row->fields);
  g_auto(PsEncodedEdits) encoded = {0};
  g_autoptr(GError) error = NULL;
  encode(edits, schema, FIRST_NUMBER, &encoded, &error);
  if (*row->outcome != '[') {
    assert_says(error, PS_ERROR_INVALID_ARGUMENT, row->outcome);
    return;
  }
  g_assert_no_error(error);
  g_autofree char *changes = spell_changes(schema, &encoded);
  g_assert_cmpstr(changes, ==, row->outcome);
}

static void test_new_records_keep_their_shards(void) {
  enum { N_RECORDS = 500 };
  g_autoptr(PsSchema) schema = schema_new(NULL, NULL, NULL);
  g_autoptr(PsEdits) edits = ps_edits_new("t");
  for (guint i = 0; i < N_RECORDS; i++) add_edit(edits, PS_VERB_INSERT, "name=same");
  g_auto(PsEncodedEdits) first = {0};
  g_auto(PsEncodedEdits) again = {0};
  g_assert_true(encode(edits, schema, 1, &first, NULL) &&
                encode(edits, schema, 99999, &again, NULL));
  g_assert_cmpuint(first.content, ==, again.content);
  for (guint i = 0; i < N_SHARDS; i++)
    g_assert_cmpmem(first.indexes[i]->data, first.indexes[i]->len * sizeof(guint32),
                    again.indexes[i]->data, again.indexes[i]->len * sizeof(guint32));

  g_autofree char *changes = spell_changes(schema, &first);
  g_auto(GStrv) records = g_strsplit(changes + strlen("[]"), "[]", -1);
  g_autoptr(GHashTable) distinct = g_hash_table_new(g_str_hash, g_str_equal);
  for (char **record = records; *record != NULL; record++) g_hash_table_add(distinct, *record);
  g_assert_cmpuint(g_hash_table_size(distinct), ==, N_RECORDS);
}

static void test_content_tells_edits_apart(void) {
  static const char *const variants[] = {"id=1&name=a", "id=1&name=b", "id=1&tags=a",
                                         "id=1&name=",  "id=1&name",   "id=1"};
  g_autoptr(PsSchema) schema = schema_new("id", NULL, NULL);
  guint64 hashes[2 * G_N_ELEMENTS(variants)];
  for (gsize i = 0; i < G_N_ELEMENTS(hashes); i++) {
    g_autoptr(PsEdits) edits = ps_edits_new("t");
    add_edit(edits, i % 2 ? UPSERT : UPDATE, variants[i / 2]);
    g_auto(PsEncodedEdits) encoded = {0};
    g_assert_true(encode(edits, schema, 1, &encoded, NULL));
    hashes[i] = encoded.content;
    for (gsize j = 0; j < i; j++) g_assert_cmpuint(hashes[i], !=, hashes[j]);
  }
}

static void assert_too_much(guint n_edits, gsize text_bytes, gsize id_bytes, const char *words) {
  g_autoptr(PsSchema) schema = schema_new("id", NULL, NULL);
  g_autoptr(PsEdits) edits = ps_edits_new("t");
  edits->request_id = g_strnfill(id_bytes, 'r');
  g_autofree char *text = g_strnfill(text_bytes, 'x');
  for (guint i = 0; i < n_edits; i++) {
    add_edit(edits, UPSERT, "id=1");
    ps_edits_add_field(edits, ps_edits_name(edits, "name"), text, text_bytes);
  }
  g_auto(PsEncodedEdits) encoded = {0};
  g_autoptr(GError) error = NULL;
  encode(edits, schema, 1, &encoded, &error);
  assert_says(error, PS_ERROR_LIMIT, words);
}

static void test_limits(void) {
  assert_too_much(PS_MAX_EDITS + 1, 1, 1, "100000 records");
  assert_too_much(1, PS_MAX_TEXT_BYTES + 1, 1, "1 MiB");
  assert_too_much(32, PS_MAX_TEXT_BYTES, 1, "32 MiB");
  assert_too_much(1, 1, PS_MAX_REQUEST_ID_BYTES + 1, "request id");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autofree char *path = g_strconcat("/edits/", cases[i].path, NULL);
    g_test_add_data_func(path, &cases[i], test_case);
  }
  g_test_add_func("/edits/new-records-keep-their-shards", test_new_records_keep_their_shards);
  g_test_add_func("/edits/content-tells-edits-apart", test_content_tells_edits_apart);
  g_test_add_func("/edits/limits", test_limits);
  return g_test_run();
}
