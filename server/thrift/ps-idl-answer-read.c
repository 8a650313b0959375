#include "server/thrift/ps-idl-fields.h"
#include "server/thrift/ps-idl-query.h"
#include "storage/value/ps-error.h"

/* How far a column has been read. Rows are rebuilt one by one, across all the columns. */
typedef struct {
  const PsIdlColumn *column;
  guint next_value, next_null;
} Reader;

static gboolean parse(PsKind kind, const char *text, PsValue *value) {
  if (ps_value_parse(kind, text, value)) return TRUE;
  /* A time zone can show an instant outside the years that can be parsed. It prints the same. */
  *value = ps_value_text(text);
  return kind == PS_DATE || kind == PS_TIMESTAMP;
}

static gboolean read_value(Reader *reader, PsValue *value) {
  const PsIdlColumn *column = reader->column;
  guint at = reader->next_value++;
  if (at < column->texts->len) return parse((PsKind)column->kind, column->texts->pdata[at], value);
  if (column->kind == PS_IDL_KIND_INTEGER && at < column->integers->len)
    *value = ps_value_integer(g_array_index(column->integers, gint64, at));
  else if (column->kind == PS_IDL_KIND_DOUBLE && at < column->doubles->len)
    *value = ps_value_double(g_array_index(column->doubles, double, at));
  else if (column->kind == PS_IDL_KIND_BOOLEAN && at < column->booleans->len)
    *value = (PsValue){.type = {PS_BOOLEAN, 0},
                       .number = g_array_index(column->booleans, gboolean, at) != 0};
  else
    return FALSE;
  return TRUE;
}

/* @items is scratch space, which a list in @cell borrows. */
static gboolean read_cell(Reader *reader, guint row, GArray *items, PsValue *cell) {
  const PsIdlColumn *column = reader->column;
  if (reader->next_null < column->nulls->len &&
      g_array_index(column->nulls, guint32, reader->next_null) == row) {
    reader->next_null++;
    reader->next_value += !column->__isset_lengths;
    *cell = (PsValue){.type = {PS_NULL, 0}};
    return TRUE;
  }
  if (!column->__isset_lengths) return read_value(reader, cell);
  if (row >= column->lengths->len) return FALSE;
  g_array_set_size(items, 0);
  while (items->len < g_array_index(column->lengths, guint32, row)) {
    PsValue item;
    if (!read_value(reader, &item)) return FALSE;
    g_array_append_val(items, item);
  }
  *cell = (PsValue){.type = {PS_LIST, 0}, .items = (PsValue *)items->data, .n_items = items->len};
  return TRUE;
}

static PsRows *rows_from_idl(const PsIdlRows *given) {
  g_autoptr(PsRows) rows = ps_rows_new();
  rows->n_total = (guint64)given->total;
  guint n_columns = given->columns->len;
  g_autofree Reader *readers = g_new0(Reader, n_columns);
  for (guint i = 0; i < n_columns; i++) {
    const PsIdlColumn *column = readers[i].column = given->columns->pdata[i];
    if (column->kind < PS_IDL_KIND_TEXT || column->kind > PS_IDL_KIND_TIMESTAMP) return NULL;
    ps_rows_add_column(rows, ps_idl_text(column->name), (PsKind)column->kind);
  }
  g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(PsValue));
  for (gint32 row = 0; row < given->count && n_columns > 0; row++) {
    for (guint i = 0; i < n_columns; i++) {
      PsValue cell;
      if (!read_cell(&readers[i], (guint)row, items, &cell)) return NULL;
      ps_rows_add_cell(rows, &cell);
    }
  }
  return g_steal_pointer(&rows);
}

static gboolean add_rows(const PsIdlAnswer *answer, PsResult *result) {
  for (guint i = 0; i < answer->facets->len; i++) {
    PsRows *facet = rows_from_idl(answer->facets->pdata[i]);
    if (facet == NULL) return FALSE;
    g_ptr_array_add(result->facets, facet);
    if (facet->names->len == 0) return FALSE;
  }
  if (answer->__isset_rows) result->rows = rows_from_idl(answer->rows);
  if (answer->__isset_records) result->records = rows_from_idl(answer->records);
  return (result->rows != NULL) == answer->__isset_rows &&
         (result->records != NULL) == answer->__isset_records;
}

PsResult *ps_result_from_idl(const PsIdlAnswer *answer, GError **error) {
  g_autoptr(PsResult) result = ps_result_new();
  if (!add_rows(answer, result)) {
    ps_set_error(error, PS_ERROR_UNSUPPORTED,
                 "the server's answer has values that this release cannot read; use the same "
                 "release as the server");
    return NULL;
  }
  result->plan = g_strdup(answer->plan);
  result->version = (guint64)answer->version;
  result->elapsed_us = answer->stats->elapsed_us;
  result->cached = answer->stats->cached;
  return g_steal_pointer(&result);
}
