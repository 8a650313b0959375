#include "cell-store.h"

enum { MAX_COLUMNS = 8 };

typedef struct {
  PsCellCursor cursor, *real;
  CellStore *store;
  PsFoundCell found;
} Spy;

static PsBlob spy_next_row(PsCellCursor *self) {
  Spy *spy = (Spy *)self;
  spy->store->n_rows_read++;
  return spy->real->next_row(spy->real);
}

static const PsFoundCell *spy_next_cell(PsCellCursor *self) {
  Spy *spy = (Spy *)self;
  const PsFoundCell *found = spy->real->next_cell(spy->real);
  if (found == NULL) return NULL;
  spy->store->n_cells_read++;
  spy->found = *found;
  if (spy->store->false_value.bytes != NULL) spy->found.cell.value = spy->store->false_value;
  return &spy->found;
}

static void spy_skip_column(PsCellCursor *self) {
  ((Spy *)self)->real->skip_column(((Spy *)self)->real);
}

static void spy_skip_to_column(PsCellCursor *self, PsBlob qualifier) {
  Spy *spy = (Spy *)self;
  if (!spy->store->ignores_hints) spy->real->skip_to_column(spy->real, qualifier);
}

static void spy_skip_to_row(PsCellCursor *self, PsBlob row) {
  Spy *spy = (Spy *)self;
  if (!spy->store->ignores_hints) spy->real->skip_to_row(spy->real, row);
}

static gboolean spy_close(PsCellCursor *self, GError **error) {
  g_autofree Spy *spy = (Spy *)self;
  return spy->real->close(spy->real, error) &&
         (!spy->store->fails_on_close ||
          ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY, "the disk is on fire"));
}

static PsCellCursor *spy_open(PsCellSource *self, const PsCellTable *table,
                              const PsCellRange *range, GError **error) {
  CellStore *store = (CellStore *)self;
  PsCellSource *source = ps_cells_source(ps_coordinator_cells(store->service));
  PsCellCursor *real = source->open(source, table, range, error);
  if (real == NULL) return NULL;
  Spy *spy = g_new(Spy, 1);
  *spy = (Spy){{spy_next_row, spy_next_cell, spy_skip_column, spy_skip_to_column, spy_skip_to_row,
                .close = spy_close},
               .real = real,
               .store = store};
  return &spy->cursor;
}

CellStore *cell_store_new(const char *setting, ...) {
  g_autoptr(GError) error = NULL;
  CellStore *store = g_new0(CellStore, 1);
  store->spy.open = spy_open;
  store->folder = scratch_new();
  store->service = ps_coordinator_open(
      &(PsCoordinatorOptions){
          .directory = store->folder, .access = PS_ACCESS_CREATE, .n_shards = 2},
      &error);
  g_assert_no_error(error);

  g_autoptr(PsCellTable) draft = ps_cell_table_new("t");
  for (const char *name = "fg"; *name != '\0'; name++) {
    PsCellFamily *family = ps_cell_family_new((PsBlob){(const guint8 *)name, 1}, NULL);
    va_list settings;
    va_start(settings, setting);
    for (const char *key = setting; key != NULL; key = va_arg(settings, const char *))
      ps_settings_set_text(family->attributes, key, va_arg(settings, const char *));
    va_end(settings);
    g_ptr_array_add(draft->families, family);
  }
  ps_cells_create_table(ps_coordinator_cells(store->service), draft, &error);
  g_assert_no_error(error);
  store->table = ps_cells_table(ps_coordinator_cells(store->service), "t", NULL);
  return store;
}

void cell_store_free(CellStore *store) {
  ps_cell_table_unref(store->table);
  ps_service_free(store->service);
  scratch_free(store->folder);
  g_free(store);
}

/* Returns: the text up to one of @ends, which *@at is moved past. */
static PsBlob take_until(const char **at, const char *ends) {
  PsBlob taken = {(const guint8 *)*at, strcspn(*at, ends)};
  *at += taken.length + ((*at)[taken.length] != '\0');
  return taken;
}

static gint64 take_number(const char **at, const char *ends) {
  return g_ascii_strtoll((const char *)take_until(at, ends).bytes, NULL, 10);
}

void cell_store_put(CellStore *store, const char *rows) {
  g_autoptr(GError) error = NULL;
  for (const char *at = rows; *at != '\0'; at += *at == ' ') {
    g_autoptr(GArray) edits = g_array_new(FALSE, FALSE, sizeof(PsEdit));
    PsBlob row = take_until(&at, "(");
    while (at[-1] != ')') {
      PsEdit edit = {.kind = PS_EDIT_PUT, .cell.family = take_until(&at, ":")};
      edit.cell.qualifier = take_until(&at, "@");
      edit.cell.timestamp = take_number(&at, "=");
      edit.cell.value = take_until(&at, " )");
      g_array_append_val(edits, edit);
    }
    PsMutation mutation = {row, (PsEdit *)edits->data, edits->len,
                           .durability = PS_DURABILITY_ASYNC_WAL};
    ps_cells_mutate(ps_coordinator_cells(store->service), store->table, &mutation, 1, &error);
    g_assert_no_error(error);
  }
}

CellStore *cell_store_new_sample(void) {
  CellStore *store = cell_store_new("VERSIONS", "3", NULL);
  cell_store_put(store,
                 "a1(f:a@3=x f:a@2=y f:a@1=x f:ab@2=Y f:b@3=z g:a@2=x) "
                 "a2(f:a@1=y f:c@3=x g:b@1=y) b1(g:a@3=z) c1(f:a@2=x f:b@2=xy g:c@1=x)");
  return store;
}

gboolean cell_store_write_result(const PsScanResult *result, gpointer answer) {
  GString *text = answer;
  g_string_append_printf(text, "%s%.*s(", text->len > 0 ? " " : "", PS_BLOB_FORMAT(result->row));
  for (guint i = 0; i < result->n_cells; i++) {
    const PsCell *cell = &result->cells[i];
    g_autofree char *value = ps_blob_printable(cell->value);
    g_string_append_printf(text, "%s%.*s:%.*s@%" G_GINT64_FORMAT "=%s", i > 0 ? " " : "",
                           PS_BLOB_FORMAT(cell->family), PS_BLOB_FORMAT(cell->qualifier),
                           cell->timestamp, value);
  }
  g_string_append(text, result->is_partial ? " ...)" : ")");
  return FALSE;
}

static gboolean write_and_go_on(const PsScanResult *result, gpointer answer) {
  cell_store_write_result(result, answer);
  return TRUE;
}

/* Returns: what follows @name in @options, or NULL. */
static const char *find_option(const char *options, const char *name) {
  for (const char *at = options; *at != '\0'; take_until(&at, " "))
    if (g_str_has_prefix(at, name)) return at + strlen(name);
  return NULL;
}

static PsBlob text_option(const char *options, const char *name) {
  const char *at = find_option(options, name);
  return at != NULL ? take_until(&at, " ") : (PsBlob){0};
}

static gint32 number_option(const char *options, const char *name, gint32 otherwise) {
  const char *at = find_option(options, name);
  return at != NULL ? (gint32)take_number(&at, " ") : otherwise;
}

static PsTimeRange time_option(const char *options, const char *name) {
  const char *at = find_option(options, name);
  if (at == NULL) return PS_ALL_TIME;
  gint64 min = take_number(&at, "-");
  return (PsTimeRange){min, take_number(&at, " ")};
}

static guint columns_option(const char *options, PsColumnName *columns) {
  const char *at = find_option(options, "columns=");
  guint n_columns = 0;
  for (gboolean has_more = at != NULL; has_more; has_more = at[-1] == ',') {
    g_assert_cmpuint(n_columns, <, MAX_COLUMNS);
    PsBlob family = take_until(&at, ":, ");
    columns[n_columns++] =
        (PsColumnName){family, at[-1] == ':' ? take_until(&at, ", ") : (PsBlob){0}};
  }
  return n_columns;
}

static gboolean write_scan(CellStore *store, const char *options, const PsCellQuery *query,
                           PsCellFilter *filter, GString *answer, GError **error) {
  PsScanBounds bounds = {text_option(options, "start="), text_option(options, "stop="),
                         find_option(options, "reversed") != NULL,
                         number_option(options, "batch=", 0), number_option(options, "rows=", 0)};
  PsScanSink sink = find_option(options, "stepwise") ? cell_store_write_result : write_and_go_on;
  g_autoptr(PsCellScan) scan = ps_cell_scan_new(query, &bounds, filter, error);
  if (scan == NULL) return FALSE;
  for (gsize length = G_MAXSIZE; length != answer->len;) {
    length = answer->len;
    if (!ps_cell_scan_next(scan, &store->spy, store->table, sink, answer, error)) return FALSE;
  }
  return TRUE;
}

static gboolean write_get(CellStore *store, PsBlob row, const PsCellQuery *query,
                          PsCellFilter *filter, GString *answer, GError **error) {
  g_autoptr(PsCellFilter) owned = filter;
  g_auto(PsRow) found = {0};
  if (!ps_cell_get(&store->spy, store->table, row, query, owned, &found, error)) return FALSE;
  if (found.n_cells > 0)
    cell_store_write_result(&(PsScanResult){found.key, found.cells, found.n_cells, FALSE}, answer);
  return TRUE;
}

char *cell_store_read(CellStore *store, const char *options, PsCellFilter *filter, GError **error) {
  PsColumnName columns[MAX_COLUMNS];
  PsFamilyTime g_time = {ps_blob_of_text("g"), time_option(options, "g-time=")};
  PsCellQuery query = {
      .columns = columns,
      .n_columns = columns_option(options, columns),
      .time = time_option(options, "time="),
      .family_times = &g_time,
      .n_family_times = find_option(options, "g-time=") != NULL,
      .max_versions = number_option(options, "versions=", 1),
      .family_limit = number_option(options, "limit=", -1),
      .family_offset = number_option(options, "offset=", 0),
  };
  store->n_rows_read = store->n_cells_read = 0;
  PsBlob row = text_option(options, "get=");
  GString *answer = g_string_new(NULL);
  gboolean is_read = row.bytes != NULL ? write_get(store, row, &query, filter, answer, error)
                                       : write_scan(store, options, &query, filter, answer, error);
  return g_string_free(answer, !is_read);
}

static void add_varint(GString *out, guint64 number) {
  for (; number >= 0x80; number >>= 7) g_string_append_c(out, (char)(number | 0x80));
  g_string_append_c(out, (char)number);
}

static void add_bytes_field(GString *out, guint number, const GString *bytes) {
  add_varint(out, number << 3 | 2);
  add_varint(out, bytes->len);
  ps_blob_append(out, ps_blob_of_string(bytes));
}

static GString *encode_message(const char **at);

static void encode_field(const char **at, GString *out) {
  guint number = take_number(at, ":");
  if (g_ascii_isdigit(**at) || **at == '-') {
    add_varint(out, number << 3);
    add_varint(out, g_ascii_strtoll(*at, (char **)at, 10));
    return;
  }
  g_autoptr(GString) bytes = strchr("'#", **at) != NULL ? g_string_new(NULL) : encode_message(at);
  if (**at == '\'') {
    ++*at;
    ps_blob_append(bytes, take_until(at, "'"));
  } else if (**at == '#') {
    for (++*at; g_ascii_isxdigit(**at); *at += 2)
      g_string_append_c(bytes,
                        (char)(g_ascii_xdigit_value(**at) << 4 | g_ascii_xdigit_value((*at)[1])));
  }
  add_bytes_field(out, number, bytes);
}

static GString *encode_message(const char **at) {
  PsBlob name = take_until(at, "{");
  g_autoptr(GString) fields = g_string_new(NULL);
  for (; **at != '}'; *at += **at == ' ') encode_field(at, fields);
  ++*at;
  if (name.length == 0) return g_steal_pointer(&fields);
  g_autoptr(GString) class_name = g_string_new("org.apache.hadoop.hbase.filter.");
  ps_blob_append(class_name, name);
  GString *object = g_string_new(NULL);
  add_bytes_field(object, 1, class_name);
  add_bytes_field(object, 2, fields);
  return object;
}

GString *cell_filter_encode(const char *object) {
  return encode_message(&object);
}

PsCellFilter *cell_filter_new(const char *filter, GError **error) {
  if (filter == NULL) return NULL;
  if (!g_str_has_suffix(filter, "}")) return ps_cell_filter_parse(ps_blob_of_text(filter), error);
  g_autoptr(GString) protobuf = cell_filter_encode(filter);
  return ps_cell_filter_decode(ps_blob_of_string(protobuf), error);
}

void assert_answer(CellStore *store, const char *options, const char *filter, const char *answer) {
  g_autoptr(GError) error = NULL;
  PsCellFilter *made = cell_filter_new(filter, &error);
  g_assert_no_error(error);
  g_autofree char *read = cell_store_read(store, options, made, &error);
  g_assert_no_error(error);
  g_assert_cmpstr(read, ==, answer);
}

static void test_read_case(gconstpointer data) {
  const ReadCase *row = data;
  g_autoptr(CellStore) store = cell_store_new_sample();
  assert_answer(store, row->options, row->filter, row->answer);
  g_autofree char *stepwise = g_strconcat("stepwise ", row->options, NULL);
  assert_answer(store, stepwise, row->filter, row->answer);
  store->ignores_hints = TRUE;
  assert_answer(store, row->options, row->filter, row->answer);
}

void add_read_cases(const char *path, const ReadCase *cases, gsize n_cases) {
  for (gsize i = 0; i < n_cases; i++) {
    g_autofree char *name = g_strconcat(path, "/", cases[i].name, NULL);
    g_test_add_data_func(name, &cases[i], test_read_case);
  }
}

void assert_cell_error(GError **error, PsCellError code, const char *words) {
  g_assert_error(*error, PS_CELL_ERROR, (int)code);
  if (strstr((*error)->message, words) == NULL) g_assert_cmpstr((*error)->message, ==, words);
  g_clear_error(error);
}
