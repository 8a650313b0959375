/* A source that is an HBase table. This server's own are read through the same client as an outside
 * gateway's, within the process. */
#include "server/import/ps-mapping.h"
#include "server/import/ps-scanner.h"
#include "server/joins/ps-fetcher.h"
#include "server/joins/ps-json-cells.h"
#include "storage/value/ps-words.h"

enum { DEFAULT_GATEWAY_PORT = 9090, ROWS_PER_FETCH = 1000 };

typedef struct {
  PsInput input;
  PsJoins *joins;
  char *table;
  char *gateway;      /* NULL for this server */
  char *gateway_name; /* as the client's messages have it */
  PsRemoteOptions options;
  char *prefix; /* "" for none */
  char *key_name;
  PsRow columns;        /* the family and qualifier of each */
  GPtrArray *encodings; /* PsEncoding: the row key's, then each column's */
  PsFetcher *fetcher;
} Table;

static PsKind kind_of(const PsEncoding *encoding) {
  PsType type;
  return ps_type_parse(encoding->type, &type) ? type.kind : PS_DECIMAL; /* which has no scale */
}

static gboolean can_look_up(const PsEncoding *encoding) {
  return g_str_equal(encoding->name, "text") || kind_of(encoding) == PS_INTEGER;
}

/* Returns: FALSE if no row can have that key. */
static gboolean encode_key(const PsEncoding *encoding, const char *key, GString *out) {
  if (encoding->width == 0) return g_string_assign(out, key)->len > 0;
  gint64 number = 0, most = G_MAXINT64 >> (64 - 8 * encoding->width);
  if (!g_ascii_string_to_signed(key, 10, -most - 1, most, &number, NULL)) return FALSE;
  guint64 bytes = GUINT64_TO_BE((guint64)number);
  ps_blob_assign(out, (PsBlob){(const guint8 *)(&bytes + 1) - encoding->width, encoding->width});
  return TRUE;
}

static gboolean add_cell(const PsEncoding *encoding, PsBlob bytes, PsRows *rows) {
  g_autoptr(GString) json = g_string_new(NULL);
  g_autoptr(PsJsonNode) node =
      ps_encoding_decode(encoding, bytes, json) ? ps_json_parse(json->str, json->len, NULL) : NULL;
  if (node == NULL) return FALSE;
  PsValue value;
  if (!ps_value_parse(kind_of(encoding), node->text, &value)) return FALSE;
  ps_rows_add_cell(rows, &value);
  return TRUE;
}

static const PsCell *find_cell(const PsBatch *batch, const PsBatchRun *run, const PsCell *column) {
  for (guint i = run->first; i < run->first + run->n_cells; i++)
    if (ps_cell_compare_columns(&batch->store.cells[i], column) == 0) return &batch->store.cells[i];
  return NULL;
}

static gboolean add_row(const Table *table, const PsBatch *batch, const PsBatchRun *run,
                        PsRows *rows, GError **error) {
  for (guint i = 0; i < table->encodings->len; i++) {
    const PsEncoding *encoding = table->encodings->pdata[i];
    const PsCell *cell = i > 0 ? find_cell(batch, run, &table->columns.cells[i - 1]) : NULL;
    if (i > 0 && cell == NULL) {
      ps_rows_add_json(rows, NULL);
    } else if (!add_cell(encoding, i > 0 ? cell->value : run->row, rows)) {
      g_autofree char *key = ps_blob_printable(run->row);
      return ps_fail(error, PS_ERROR_IO, "in row %s, %s is not %s (%s); give it another encoding",
                     key, (const char *)rows->names->pdata[i], encoding->name, encoding->form);
    }
  }
  return TRUE;
}

static gboolean add_rows(const Table *table, const PsBatch *batch, PsFetch *fetch, gsize *n_bytes,
                         GError **error) {
  *n_bytes += ps_batch_measure(batch);
  if (*n_bytes > fetch->max_reply_bytes)
    return ps_fail(error, PS_ERROR_LIMIT,
                   "its cells are over %zu bytes; raise its max_reply, or read fewer rows",
                   fetch->max_reply_bytes);
  for (guint i = 0; i < batch->runs->len; i++)
    if (!add_row(table, batch, ps_batch_run(batch, i), fetch->rows, error)) return FALSE;
  return TRUE;
}

static gboolean look_up(const Table *table, PsFetch *fetch, GError **error) {
  g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  g_autoptr(GString) key = g_string_new(NULL);
  for (guint i = 0; i < fetch->keys->len; i++)
    if (encode_key(table->encodings->pdata[0], fetch->keys->pdata[i], key) &&
        key->len <= PS_MAX_ROW_KEY_BYTES &&
        ps_blob_has_prefix(ps_blob_of_string(key), ps_blob_of_text(fetch->target)))
      g_ptr_array_add(keys, g_bytes_new(key->str, key->len));
  g_autoptr(PsBatch) batch = ps_batch_new();
  gsize n_bytes = 0;
  return keys->len == 0 || (ps_fetch_by_keys(fetch->client, keys, &table->columns, batch, error) &&
                            add_rows(table, batch, fetch, &n_bytes, error));
}

static gboolean scan(const Table *table, PsFetch *fetch, GError **error) {
  gint32 id = 0;
  if (!ps_scanner_open_prefix(fetch->client, fetch->target, &table->columns, &id, error))
    return FALSE;
  g_autoptr(PsBatch) batch = ps_batch_new();
  gsize n_bytes = 0;
  gboolean is_well = TRUE;
  do {
    if (!ps_scanner_fetch(fetch->client, id, ROWS_PER_FETCH, batch, error)) return FALSE;
    is_well = !g_cancellable_set_error_if_cancelled(fetch->cancellable, error) &&
              add_rows(table, batch, fetch, &n_bytes, error);
  } while (is_well && batch->runs->len > 0);
  ps_scanner_close(fetch->client, id);
  return is_well;
}

static PsOrigin *open_own(const Table *table, GError **error) {
  PsService *service = table->joins->service;
  g_autofree char *stem = g_strndup(
      table->table,
      strlen(table->table) - (g_str_has_suffix(table->table, ".records") ? strlen(".records") : 0));
  g_autoptr(PsTableInfo) info = service->describe(service, stem, NULL);
  if (info != NULL) { /* its cells would be kept past a load */
    ps_set_error(error, PS_ERROR_IO, "%s is a selector table; write selector = %s", stem, stem);
    return NULL;
  }
  PsDispatcher dispatcher = ps_gateway_dispatcher(table->joins->gateway, PS_THRIFT2);
  PsOrigin *origin = g_new(PsOrigin, 1);
  *origin = (PsOrigin){.remote = ps_remote_new_in_process(&dispatcher, "this server"),
                       .is_thrift2 = TRUE,
                       .table = g_strdup(table->table)};
  return origin;
}

static gboolean attempt(const Table *table, PsFetch *fetch, GError **error) {
  PsRemoteOptions options = table->options;
  options.cancellable = fetch->cancellable;
  if (fetch->client == NULL)
    fetch->client = table->gateway != NULL
                        ? ps_origin_open(table->gateway, &options, table->table, error)
                        : open_own(table, error);
  if (fetch->client == NULL) return FALSE;
  ps_remote_set_cancellable(((PsOrigin *)fetch->client)->remote, fetch->cancellable);
  return (fetch->keys != NULL ? look_up : scan)(table, fetch, error);
}

/* Those who ask for a view are not told the gateway's address. */
static gboolean pass_on_failure(const Table *table, const GError *cause, GError **error) {
  gboolean is_own = table->gateway == NULL, is_transient = ps_error_is_transient(cause);
  /* As in HBase, a batch's failure invites a retry even if the table or family is missing. */
  if (is_own && strstr(cause->message, "RetriesExhaustedWithDetailsException") != NULL)
    is_transient = FALSE;
  if (is_transient && !is_own && !g_str_has_prefix(cause->message, table->gateway_name))
    return ps_fail(error, cause->code,
                   "its gateway is down or silent; check it, and its transport and protocol");
  g_autoptr(GString) message = g_string_new(cause->message);
  if (!is_own) g_string_replace(message, table->gateway_name, "its gateway", 0);
  gboolean keeps_code = is_transient || g_error_matches(cause, PS_ERROR, PS_ERROR_LIMIT);
  return ps_fail(error, keeps_code ? cause->code : PS_ERROR_IO, "%s", message->str);
}

static gboolean call(PsInput *input, PsFetch *fetch, GError **error) {
  gboolean was_idle = fetch->client != NULL;
  g_autoptr(GError) cause = NULL;
  if (attempt((Table *)input, fetch, &cause)) return TRUE;
  if (was_idle && g_error_matches(cause, PS_ERROR, PS_ERROR_UNAVAILABLE)) {
    ps_origin_free(g_steal_pointer(&fetch->client)); /* a gateway closes idle connections */
    g_array_set_size(fetch->rows->cells, 0);
    return call(input, fetch, error);
  }
  return pass_on_failure((Table *)input, cause, error);
}

static gboolean fill_value(gpointer run, const char *name, GString *out,
                           G_GNUC_UNUSED GError **error) {
  g_string_append(out, ps_join_run_value(run, name));
  return TRUE;
}

static const PsRows *read_table(PsInput *input, PsJoinRun *run, const PsJoinOn *on,
                                GError **error) {
  const Table *table = (Table *)input;
  g_autoptr(GPtrArray) keys =
      can_look_up(table->encodings->pdata[0]) ? ps_join_on_keys(on, table->key_name) : NULL;
  g_autofree char *prefix = ps_fill_placeholders(table->prefix, fill_value, run, NULL);
  return ps_fetcher_read(table->fetcher, run, prefix, keys, error);
}

/* Cuts any "=ENCODING" off @text, and notes it. Returns: its kind; PS_NULL on failure. */
static PsKind take_encoding(Table *table, char *text, GError **error) {
  char *equals = strrchr(text, '=');
  const char *name = equals != NULL ? g_strstrip(equals + 1) : "text";
  const PsEncoding *encoding = ps_encoding_find(name);
  if (encoding == NULL) {
    ps_set_error(error, PS_ERROR_USAGE, "\"%s\" is not an encoding; use " PS_ENCODING_NAMES, name);
    return PS_NULL;
  }
  if (equals != NULL) *equals = '\0';
  g_strchomp(text);
  g_ptr_array_add(table->encodings, (gpointer)encoding);
  return kind_of(encoding);
}

static gboolean add_column(Table *table, const PsColumnItem *item, PsRows *rows, GError **error) {
  PsKind kind = take_encoding(table, item->what, error);
  if (kind == PS_NULL) return FALSE;
  g_auto(GStrv) halves = g_strsplit(item->what, ":", 2);
  if (g_strv_length(halves) != 2)
    return ps_fail(error, PS_ERROR_USAGE, "\"%s\" is no column; write FAMILY:QUALIFIER",
                   item->what);
  g_autoptr(GString) qualifier = g_string_new(NULL);
  ps_unspell_bytes(halves[1], qualifier);
  ps_row_add(&table->columns, &(PsCell){.family = ps_blob_of_text(halves[0]),
                                        .qualifier = ps_blob_of_string(qualifier)});
  ps_rows_add_column(rows, item->name != NULL ? item->name : halves[1], kind);
  return TRUE;
}

static gboolean read_columns(Table *table, const PsConfigSection *section, PsRows *rows,
                             GError **error) {
  const char *row_key = ps_section_get(section, "row_key");
  table->key_name = g_strdup(row_key != NULL ? row_key : "row_key");
  PsKind kind = take_encoding(table, table->key_name, error);
  g_autoptr(GPtrArray) items = kind != PS_NULL ? ps_section_columns(section, error) : NULL;
  if (items == NULL) return FALSE;
  ps_rows_add_column(rows, table->key_name, kind);
  for (guint i = 0; i < items->len; i++)
    if (!add_column(table, items->pdata[i], rows, error)) return FALSE;
  return items->len > 0 ||
         ps_fail(error, PS_ERROR_USAGE, "it has no columns; write columns = d:city, d:qty=int");
}

static gboolean read_gateway(Table *table, const PsConfigSection *section, GError **error) {
  static const char *const transports[] = {"buffered", "framed", "http", NULL};
  static const char *const protocols[] = {"binary", "compact", NULL};
  int transport = PS_REMOTE_BUFFERED, is_compact = FALSE;
  if (!ps_section_choice(section, "transport", transports, &transport, error) ||
      !ps_section_choice(section, "protocol", protocols, &is_compact, error))
    return FALSE;
  table->options = (PsRemoteOptions){.role = "HBase",
                                     .default_port = DEFAULT_GATEWAY_PORT,
                                     .transport = (PsRemoteTransport)transport,
                                     .wire = is_compact ? PS_WIRE_COMPACT : PS_WIRE_BINARY};
  table->gateway = g_strdup(ps_section_get(section, "gateway"));
  table->joins->reads_own_tables |= table->gateway == NULL;
  if (table->gateway == NULL) return TRUE;
  g_autoptr(PsRemote) unconnected = ps_remote_new(table->gateway, &table->options, error);
  if (unconnected != NULL) table->gateway_name = g_strdup(ps_remote_name(unconnected));
  return unconnected != NULL;
}

static gboolean use_parameter(gpointer data, const char *name, G_GNUC_UNUSED GString *out,
                              GError **error) {
  Table *table = data;
  return ps_input_use(&table->input, table->joins, name, error) != NULL;
}

static void clear(PsInput *input) {
  Table *table = (Table *)input;
  g_clear_pointer(&table->fetcher, ps_fetcher_free);
  g_ptr_array_unref(table->encodings);
  ps_row_release(&table->columns);
  g_free(table->table);
  g_free(table->gateway);
  g_free(table->gateway_name);
  g_free(table->prefix);
  g_free(table->key_name);
}

static gboolean init(PsInput *input, PsJoins *joins, const PsConfigSection *section,
                     GError **error) {
  static const char *const keys[] = {"hbase",     "columns",  "row_key",       "prefix", "gateway",
                                     "transport", "protocol", PS_FETCHER_KEYS, NULL};
  static const PsDriver driver = {call, (GDestroyNotify)ps_origin_free, NULL};
  Table *table = (Table *)input;
  input->read = read_table;
  input->clear = clear;
  const char *prefix = ps_section_get(section, "prefix");
  table->joins = joins;
  table->table = g_strdup(ps_section_get(section, "hbase"));
  table->prefix = g_strdup(ps_or_empty(prefix));
  table->encodings = g_ptr_array_new();
  g_autoptr(PsRows) columns = ps_rows_new();
  if (!ps_section_check_keys(section, keys, error) || !read_gateway(table, section, error) ||
      !read_columns(table, section, columns, error))
    return FALSE;
  g_autofree char *sample = ps_fill_placeholders(table->prefix, use_parameter, table, error);
  if (sample == NULL) return FALSE;
  table->fetcher = ps_fetcher_new(input, &driver, g_steal_pointer(&columns), 0, G_MAXUINT, joins,
                                  section, error);
  return table->fetcher != NULL;
}

const PsInputKind ps_input_hbase = {sizeof(Table), init};
