#include "compute/result/ps-result.h"

enum { TEXT_CHUNK_BYTES = 1000 };

PsRows *ps_rows_new(void) {
  PsRows *rows = g_atomic_rc_box_new0(PsRows);
  rows->names = g_ptr_array_new();
  rows->kinds = g_array_new(FALSE, FALSE, sizeof(PsKind));
  rows->cells = g_array_new(FALSE, FALSE, sizeof(PsValue));
  rows->texts = g_string_chunk_new(TEXT_CHUNK_BYTES);
  rows->lists = g_ptr_array_new_with_free_func(g_free);
  return rows;
}

static void rows_clear(gpointer data) {
  PsRows *rows = data;
  g_ptr_array_unref(rows->names);
  g_array_unref(rows->kinds);
  g_array_unref(rows->cells);
  g_string_chunk_free(rows->texts);
  g_ptr_array_unref(rows->lists);
}

void ps_rows_free(PsRows *rows) {
  g_atomic_rc_box_release_full(rows, rows_clear);
}

void ps_rows_add_column(PsRows *rows, const char *name, PsKind kind) {
  g_ptr_array_add(rows->names, g_string_chunk_insert(rows->texts, name));
  g_array_append_val(rows->kinds, kind);
}

static PsValue adopt(PsRows *rows, const PsValue *value) {
  PsValue copy = *value;
  if (ps_type_has_text(value->type)) {
    copy.text = g_string_chunk_insert(rows->texts, value->text);
  } else if (value->type.kind == PS_LIST) {
    PsValue *items = g_new(PsValue, value->n_items);
    g_ptr_array_add(rows->lists, items);
    for (guint i = 0; i < value->n_items; i++) items[i] = adopt(rows, &value->items[i]);
    copy.items = items;
  }
  return copy;
}

void ps_rows_add_cell(PsRows *rows, const PsValue *value) {
  PsValue copy = adopt(rows, value);
  g_array_append_val(rows->cells, copy);
}

PsResult *ps_result_new(void) {
  PsResult *result = g_new0(PsResult, 1);
  result->facets = g_ptr_array_new_with_free_func((GDestroyNotify)ps_rows_free);
  return result;
}

static gpointer share_rows(gconstpointer rows, G_GNUC_UNUSED gpointer data) {
  return rows != NULL ? g_atomic_rc_box_acquire((gpointer)rows) : NULL;
}

PsResult *ps_result_share(const PsResult *result) {
  PsResult *copy = g_memdup2(result, sizeof *result);
  copy->rows = share_rows(result->rows, NULL);
  copy->facets = g_ptr_array_copy(result->facets, share_rows, NULL);
  copy->records = share_rows(result->records, NULL);
  copy->plan = g_strdup(result->plan);
  copy->snapshot = g_strdup(result->snapshot);
  return copy;
}

void ps_result_free(PsResult *result) {
  g_clear_pointer(&result->rows, ps_rows_free);
  g_clear_pointer(&result->records, ps_rows_free);
  g_ptr_array_unref(result->facets);
  g_free(result->plan);
  g_free(result->snapshot);
  g_free(result);
}

gsize ps_values_measure(const PsValue *values, guint n_values) {
  gsize n_bytes = n_values * sizeof *values;
  for (guint i = 0; i < n_values; i++) {
    if (ps_type_has_text(values[i].type)) n_bytes += strlen(values[i].text) + 1;
    if (values[i].type.kind == PS_LIST)
      n_bytes += ps_values_measure(values[i].items, values[i].n_items);
  }
  return n_bytes;
}

static gsize measure_rows(const PsRows *rows) {
  return rows != NULL ? TEXT_CHUNK_BYTES +
                            ps_values_measure((const PsValue *)rows->cells->data, rows->cells->len)
                      : 0;
}

gsize ps_result_measure(const PsResult *result) {
  gsize n_bytes = measure_rows(result->rows) + measure_rows(result->records);
  for (guint i = 0; i < result->facets->len; i++) n_bytes += measure_rows(result->facets->pdata[i]);
  return n_bytes;
}
