/* An Answer comes column by column, and a result holds rows. So the lists are first only located,
 * and then read side by side. */
#include "server/thrift/ps-idl-answer.h"

typedef struct {
  PsWireReader reader;
  guint n_left;
} List;

typedef struct {
  PsKind kind;
  gint16 field; /* that of @values */
  List values, nulls, lengths;
  gboolean has_lists;
  gint32 next_null; /* a row, or -1 */
} Column;

static gboolean take_item(List *list) {
  if (list->n_left == 0) return FALSE;
  list->n_left--;
  return TRUE;
}

static void find_next_null(Column *column) {
  column->next_null = take_item(&column->nulls) ? ps_read_i32(&column->nulls.reader) : -1;
}

static List locate_list(PsWireReader *reader, const PsWireField *field) {
  ThriftType type = ps_column_item_type(field->id);
  guint n_items = ps_read_list_field(reader, field, type);
  List list = {*reader, n_items};
  ps_read_skip_items(reader, type, n_items);
  list.reader.cursor.length = reader->cursor.offset;
  if (reader->fault != NULL) list.n_left = 0;
  return list;
}

/* Gives @rows a copy of the whole list, and reads on in that, so no text needs a copy of its own.
 */
static void move_into(List *list, PsRows *rows) {
  PsCursor *cursor = &list->reader.cursor;
  gsize n_bytes = cursor->length - cursor->offset;
  const char *start = (const char *)cursor->bytes + cursor->offset;
  *cursor = (PsCursor){(guint8 *)g_string_chunk_insert_len(rows->texts, start, (gssize)n_bytes),
                       n_bytes, 0};
}

static Column locate_column(PsWireReader *reader, PsRows *rows) {
  Column column = {0};
  const char *name = "";
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id == COLUMN_NAME) {
      name = ps_read_string_field(reader, &field);
    } else if (field.id == COLUMN_KIND) {
      column.kind = (PsKind)ps_read_i32_field(reader, &field);
    } else if (field.id >= COLUMN_TEXTS && field.id <= COLUMN_BOOLEANS) {
      column.field = field.id;
      column.values = locate_list(reader, &field);
    } else if (field.id == COLUMN_NULLS) {
      column.nulls = locate_list(reader, &field);
    } else if (field.id == COLUMN_LENGTHS) {
      column.has_lists = TRUE;
      column.lengths = locate_list(reader, &field);
    } else {
      ps_read_skip_field(reader, &field);
    }
  }
  if (column.kind < PS_TEXT || (column.kind > PS_TIMESTAMP && column.kind != PS_JSON) ||
      (column.field != COLUMN_TEXTS && column.field != ps_column_field(column.kind)))
    ps_read_reject(reader);
  if (column.field == COLUMN_TEXTS && column.kind != PS_DECIMAL && column.values.n_left > 0)
    move_into(&column.values, rows);
  ps_rows_add_column(rows, name, column.kind);
  find_next_null(&column);
  return column;
}

static gboolean parse(PsKind kind, const char *text, PsValue *value) {
  if (ps_value_parse(kind, text, value)) return TRUE;
  /* A time zone can show an instant outside the years that can be parsed. It prints the same. */
  *value = ps_value_text(text);
  return kind == PS_DATE || kind == PS_TIMESTAMP;
}

static gboolean read_value(Column *column, PsValue *value) {
  PsWireReader *reader = &column->values.reader;
  if (!take_item(&column->values)) return FALSE;
  if (column->field == COLUMN_TEXTS)
    return parse(column->kind, ps_read_string(reader), value) && reader->fault == NULL;
  if (column->field == COLUMN_INTEGERS)
    *value = ps_value_integer(ps_read_i64(reader));
  else if (column->field == COLUMN_DOUBLES)
    *value = ps_value_double(ps_read_double(reader));
  else
    *value = (PsValue){.type = {PS_BOOLEAN, 0}, .number = ps_read_bool_item(reader)};
  return TRUE;
}

static gboolean read_list(Column *column, PsRows *rows, PsValue *cell) {
  guint n_items = (guint)ps_read_i32(&column->lengths.reader);
  if (n_items > column->values.n_left) return FALSE;
  PsValue *items = g_new(PsValue, n_items);
  g_ptr_array_add(rows->lists, items);
  *cell = (PsValue){.type = {PS_LIST, 0}, .items = items, .n_items = n_items};
  for (guint i = 0; i < n_items; i++)
    if (!read_value(column, &items[i])) return FALSE;
  return TRUE;
}

static gboolean read_cell(Column *column, gint32 row, PsRows *rows, PsValue *cell) {
  if (row != column->next_null)
    return column->has_lists ? read_list(column, rows, cell) : read_value(column, cell);
  find_next_null(column);
  *cell = (PsValue){.type = {PS_NULL, 0}};
  if (column->has_lists) return ps_read_i32(&column->lengths.reader) == 0;
  ps_read_skip_items(&column->values.reader, ps_column_item_type(column->field), 1);
  return take_item(&column->values);
}

static gboolean read_cells(Column *columns, guint n_columns, gint32 n_rows, PsRows *rows) {
  for (guint i = 0; i < n_columns; i++)
    if ((columns[i].has_lists ? columns[i].lengths : columns[i].values).n_left != (guint)n_rows)
      return FALSE;
  PsValue *cell = (PsValue *)g_array_set_size(rows->cells, n_rows * n_columns)->data;
  for (gint32 row = 0; row < n_rows; row++)
    for (guint i = 0; i < n_columns; i++)
      if (!read_cell(&columns[i], row, rows, cell++)) return FALSE;
  return TRUE;
}

static PsRows *read_rows(PsWireReader *reader) {
  PsRows *rows = ps_rows_new();
  g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(Column));
  gint32 n_rows = 0;
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id == ROWS_COLUMNS) {
      for (guint n = ps_read_list_field(reader, &field, T_STRUCT); n > 0; n--) {
        Column column = locate_column(reader, rows);
        g_array_append_val(columns, column);
      }
    } else if (field.id == ROWS_COUNT) {
      n_rows = ps_read_i32_field(reader, &field);
    } else if (field.id == ROWS_TOTAL) {
      rows->n_total = (guint64)ps_read_i64_field(reader, &field);
    } else {
      ps_read_skip_field(reader, &field);
    }
  }
  if (reader->fault == NULL && columns->len > 0 &&
      !read_cells((Column *)columns->data, columns->len, n_rows, rows))
    ps_read_reject(reader);
  return rows;
}

void ps_rows_read_field(PsWireReader *reader, const PsWireField *field, PsRows **rows) {
  ps_read_struct_field(reader, field);
  g_clear_pointer(rows, ps_rows_free);
  *rows = read_rows(reader);
}

static void read_facets(PsWireReader *reader, const PsWireField *field, GPtrArray *facets) {
  for (guint n = ps_read_list_field(reader, field, T_STRUCT); n > 0; n--) {
    PsRows *facet = read_rows(reader);
    g_ptr_array_add(facets, facet);
    if (facet->names->len == 0) ps_read_reject(reader); /* its first column names it */
  }
}

static void read_stats(PsWireReader *reader, PsResult *result) {
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id == STATS_ELAPSED_US)
      result->elapsed_us = ps_read_i64_field(reader, &field);
    else if (field.id == STATS_CACHED)
      result->cached = ps_read_bool_field(reader, &field);
    else if (field.id == STATS_UNCONFIRMED)
      result->unconfirmed = ps_read_bool_field(reader, &field);
    else
      ps_read_skip_field(reader, &field);
  }
}

PsResult *ps_result_read(PsWireReader *reader) {
  PsResult *result = ps_result_new();
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    switch (field.id) {
      case ANSWER_ROWS:
        ps_rows_read_field(reader, &field, &result->rows);
        break;
      case ANSWER_FACETS:
        read_facets(reader, &field, result->facets);
        break;
      case ANSWER_RECORDS:
        ps_rows_read_field(reader, &field, &result->records);
        break;
      case ANSWER_VERSION:
        result->version = (guint64)ps_read_i64_field(reader, &field);
        break;
      case ANSWER_STATS:
        ps_read_struct_field(reader, &field);
        read_stats(reader, result);
        break;
      case ANSWER_PLAN:
        ps_text_read_field(reader, &field, &result->plan);
        break;
      case ANSWER_SNAPSHOT:
        ps_text_read_field(reader, &field, &result->snapshot);
        break;
      default:
        ps_read_skip_field(reader, &field);
    }
  }
  if (result->rows == NULL) ps_read_reject(reader);
  return result;
}
