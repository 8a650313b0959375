#include "ps_idl_promsel_types.h"
#include "server/thrift/ps-idl-answer.h"

G_STATIC_ASSERT((int)PS_TEXT == PS_IDL_KIND_TEXT && (int)PS_TIMESTAMP == PS_IDL_KIND_TIMESTAMP);
G_STATIC_ASSERT((int)PS_JSON == PS_IDL_KIND_JSON);

/* What must be known of a column before its first value is written. */
typedef struct {
  gint16 field; /* the list that holds the values */
  guint n_values, n_nulls;
  gboolean has_lists;
} Shape;

static guint n_values_in(const PsValue *cell) {
  if (cell->type.kind == PS_LIST) return cell->n_items;
  return cell->type.kind == PS_NULL ? 0 : 1;
}

static const PsValue *values_in(const PsValue *cell) {
  return cell->type.kind == PS_LIST ? cell->items : cell;
}

static Shape measure(const PsRows *rows, guint column, PsKind kind) {
  Shape shape = {.field = ps_column_field(kind)};
  guint n_rows = ps_rows_count(rows);
  for (guint row = 0; row < n_rows; row++) {
    const PsValue *cell = ps_rows_cell(rows, row, column);
    shape.n_nulls += cell->type.kind == PS_NULL;
    shape.has_lists |= cell->type.kind == PS_LIST;
    shape.n_values += n_values_in(cell);
    for (guint i = 0; shape.field == COLUMN_INTEGERS && i < n_values_in(cell); i++) {
      PsInt128 number = values_in(cell)[i].number;
      if (number < G_MININT64 || number > G_MAXINT64) shape.field = COLUMN_TEXTS;
    }
  }
  if (!shape.has_lists) shape.n_values = n_rows;
  return shape;
}

static void write_value(PsWriter *writer, gint16 field, const PsValue *value, GString *scratch) {
  gboolean is_null = value->type.kind == PS_NULL;
  if (field == COLUMN_INTEGERS) {
    ps_write_i64(writer, is_null ? 0 : (gint64)value->number);
  } else if (field == COLUMN_DOUBLES) {
    ps_write_double(writer, is_null ? 0 : value->real);
  } else if (field == COLUMN_BOOLEANS) {
    ps_write_bool_item(writer, !is_null && value->number != 0);
  } else if (ps_type_has_text(value->type)) {
    ps_write_string(writer, value->text);
  } else {
    ps_value_append(value, g_string_truncate(scratch, 0));
    ps_write_string(writer, scratch->str);
  }
}

static void write_column(PsWriter *writer, const PsRows *rows, guint column, GString *scratch) {
  PsKind kind = g_array_index(rows->kinds, PsKind, column);
  if (kind == PS_NULL) kind = PS_TEXT; /* as SELECT NULL gives */
  Shape shape = measure(rows, column, kind);
  guint n_rows = ps_rows_count(rows);
  ps_write_struct(writer);
  ps_write_string_field(writer, COLUMN_NAME, rows->names->pdata[column]);
  ps_write_i32_field(writer, COLUMN_KIND, (gint32)kind);

  ps_write_list_field(writer, shape.field, ps_column_item_type(shape.field), shape.n_values);
  for (guint row = 0; row < n_rows; row++) {
    const PsValue *cell = ps_rows_cell(rows, row, column);
    guint n_values = shape.has_lists ? n_values_in(cell) : 1;
    for (guint i = 0; i < n_values; i++)
      write_value(writer, shape.field, &values_in(cell)[i], scratch);
  }
  if (shape.n_nulls > 0) {
    ps_write_list_field(writer, COLUMN_NULLS, T_I32, shape.n_nulls);
    for (guint row = 0; row < n_rows; row++)
      if (ps_rows_cell(rows, row, column)->type.kind == PS_NULL) ps_write_i32(writer, (gint32)row);
  }
  if (shape.has_lists) {
    ps_write_list_field(writer, COLUMN_LENGTHS, T_I32, n_rows);
    for (guint row = 0; row < n_rows; row++)
      ps_write_i32(writer, (gint32)n_values_in(ps_rows_cell(rows, row, column)));
  }
  ps_write_struct_end(writer);
}

static void write_rows(PsWriter *writer, const PsRows *rows, GString *scratch) {
  ps_write_struct(writer);
  ps_write_list_field(writer, ROWS_COLUMNS, T_STRUCT, rows->names->len);
  for (guint column = 0; column < rows->names->len; column++)
    write_column(writer, rows, column, scratch);
  ps_write_i32_field(writer, ROWS_COUNT, (gint32)ps_rows_count(rows));
  ps_write_i64_field(writer, ROWS_TOTAL, (gint64)rows->n_total);
  ps_write_struct_end(writer);
}

static void write_optional_rows(PsWriter *writer, gint16 field, const PsRows *rows,
                                GString *scratch) {
  if (rows == NULL) return;
  ps_write_field(writer, field, T_STRUCT);
  write_rows(writer, rows, scratch);
}

void ps_rows_write_field(const PsRows *rows, gint16 field, PsWriter *writer) {
  g_autoptr(GString) scratch = g_string_new(NULL);
  write_optional_rows(writer, field, rows, scratch);
}

void ps_result_write(const PsResult *result, PsWriter *writer) {
  g_autoptr(GString) scratch = g_string_new(NULL);
  ps_write_struct(writer);
  write_optional_rows(writer, ANSWER_ROWS, result->rows, scratch);
  ps_write_list_field(writer, ANSWER_FACETS, T_STRUCT, result->facets->len);
  for (guint i = 0; i < result->facets->len; i++)
    write_rows(writer, result->facets->pdata[i], scratch);
  write_optional_rows(writer, ANSWER_RECORDS, result->records, scratch);
  ps_write_i64_field(writer, ANSWER_VERSION, (gint64)result->version);

  ps_write_field(writer, ANSWER_STATS, T_STRUCT);
  ps_write_struct(writer);
  ps_write_i64_field(writer, STATS_ELAPSED_US, result->elapsed_us);
  ps_write_bool_field(writer, STATS_CACHED, result->cached);
  if (result->unconfirmed) ps_write_bool_field(writer, STATS_UNCONFIRMED, TRUE);
  ps_write_struct_end(writer);

  if (result->plan != NULL) ps_write_string_field(writer, ANSWER_PLAN, result->plan);
  if (result->snapshot != NULL) ps_write_string_field(writer, ANSWER_SNAPSHOT, result->snapshot);
  ps_write_struct_end(writer);
}
