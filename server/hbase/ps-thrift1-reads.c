/* thrift1's gets and scans. */
#include "server/hbase/ps-fetch.h"

/* Each of these is one list of columns, however many rows it is applied to. */
enum { MAX_ROWS_TIMES_COLUMNS = 100000000 };

/* The older ways to open a scanner give parts of a TScan as arguments, so it is read into the same
 * struct. */
typedef struct {
  PsBlob table, row, column, start, stop, prefix, filter;
  PsList rows, columns, attributes;
  PsWireNumber timestamp, n_versions, batch_size, sorts_columns, is_reversed, scanner, n_rows;
} Arguments;

static void write_cell(PsWriter *writer, const PsCell *cell) {
  ps_write_struct(writer);
  ps_write_blob_field(writer, 1, cell->value);
  ps_write_i64_field(writer, 2, cell->timestamp);
  ps_write_struct_end(writer);
}

void ps_thrift1_return_cells(PsWriter *writer, const PsCell *cells, guint n_cells) {
  ps_write_list_field(writer, PS_RESULT_FIELD, T_STRUCT, n_cells);
  for (guint i = 0; i < n_cells; i++) write_cell(writer, &cells[i]);
}

/* Compares as if @end followed each. */
static int compare_signed(PsBlob a, PsBlob b, int end) {
  gsize i = 0;
  while (i < a.length && i < b.length && a.bytes[i] == b.bytes[i]) i++;
  return (i < a.length ? (gint8)a.bytes[i] : end) - (i < b.length ? (gint8)b.bytes[i] : end);
}

/* HBase's map has "family:qualifier" in the order of signed bytes, and clients that keep a map's
 * order show it. */
static int compare_as_keys(const void *left, const void *right) {
  const PsCell *a = left, *b = right;
  int order = compare_signed(a->family, b->family, ':');
  return order != 0 ? order : compare_signed(a->qualifier, b->qualifier, G_MININT8 - 1);
}

static void write_column_map(PsWriter *writer, const PsCell *cells, guint n_cells) {
  g_autofree PsCell *reordered = NULL;
  guint n_in_order = 1;
  while (n_in_order < n_cells && compare_as_keys(&cells[n_in_order - 1], &cells[n_in_order]) <= 0)
    n_in_order++;
  if (n_in_order < n_cells) {
    cells = reordered = g_memdup2(cells, n_cells * sizeof *cells);
    qsort(reordered, n_cells, sizeof *cells, compare_as_keys);
  }
  ps_write_map_field(writer, 2, T_STRING, T_STRUCT, n_cells);
  for (guint i = 0; i < n_cells; i++) {
    ps_write_joined(writer, cells[i].family, ':', cells[i].qualifier);
    write_cell(writer, &cells[i]);
  }
}

static void write_column_list(PsWriter *writer, const PsCell *cells, guint n_cells) {
  ps_write_list_field(writer, 3, T_STRUCT, n_cells);
  for (guint i = 0; i < n_cells; i++) {
    ps_write_struct(writer);
    ps_write_field(writer, 1, T_STRING);
    ps_write_joined(writer, cells[i].family, ':', cells[i].qualifier);
    ps_write_field(writer, 2, T_STRUCT);
    write_cell(writer, &cells[i]);
    ps_write_struct_end(writer);
  }
}

static void write_row(PsWriter *writer, const PsScanResult *row, gboolean sorts_columns) {
  ps_write_struct(writer);
  ps_write_blob_field(writer, 1, row->row);
  if (sorts_columns)
    write_column_list(writer, row->cells, row->n_cells);
  else
    write_column_map(writer, row->cells, row->n_cells);
  ps_write_struct_end(writer);
}

/* The list that a method takes, or else its one item. */
static PsList one_or_many(const PsBlob *one, PsList many) {
  return one->bytes != NULL ? (PsList){one, 1} : many;
}

static PsCellQuery query_of(PsCall *call, const Arguments *args) {
  PsCellQuery query = PS_CELL_QUERY_INIT;
  query.time.max = ps_wire_number_or(args->timestamp, PS_LATEST);
  query.max_versions = (gint32)ps_wire_number_or(args->n_versions, 1);
  PsList list = one_or_many(&args->column, args->columns);
  if (list.length == 0) return query;
  const PsBlob *names = list.items;
  PsColumnName *columns = ps_wire_pool_new(&call->pool, PsColumnName, list.length);
  for (guint i = 0; i < list.length; i++) columns[i] = ps_column_name_parse(names[i]);
  query.columns = columns;
  query.n_columns = list.length;
  return query;
}

static gboolean get_cells(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  PsCellQuery query = query_of(call, args);
  if (!ps_fetch_check_get(args->row, &query, error)) return FALSE;
  g_autoptr(PsCellTable) table = ps_front_enabled_table(call, args->table, error);
  g_auto(PsRow) found = {0};
  if (table == NULL || !ps_fetch_row(call, table, args->row, &query, NULL, &found, error))
    return FALSE;
  ps_thrift1_return_cells(&call->writer, found.cells, found.n_cells);
  return TRUE;
}

static gboolean write_found_rows(PsCall *call, PsBlob name, PsList rows, const PsCellQuery *query,
                                 guint *n_found, GError **error) {
  g_autoptr(PsCellTable) table = ps_front_enabled_table(call, name, error);
  if (table == NULL) return FALSE;
  g_auto(PsRow) found = {0};
  const PsBlob *keys = rows.items;
  for (guint i = 0; i < rows.length; i++) {
    if (!ps_fetch_row(call, table, keys[i], query, NULL, &found, error)) return FALSE;
    if (found.n_cells == 0) continue;
    PsScanResult result = ps_result_of_row(&found);
    write_row(&call->writer, &result, FALSE);
    ++*n_found;
  }
  return TRUE;
}

static gboolean get_rows(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  PsCellQuery query = query_of(call, args);
  PsList rows = one_or_many(&args->row, args->rows);
  if ((guint64)rows.length * query.n_columns > MAX_ROWS_TIMES_COLUMNS)
    return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                        "%u columns of %u rows are over %d cells; ask for fewer at once",
                        query.n_columns, rows.length, MAX_ROWS_TIMES_COLUMNS);
  if (rows.length == 0 && !ps_check_table_name(args->table, error)) return FALSE;
  for (guint i = 0; i < rows.length; i++)
    if (!ps_fetch_check_get(((const PsBlob *)rows.items)[i], &query, error)) return FALSE;
  ps_write_field(&call->writer, PS_RESULT_FIELD, T_LIST);
  gsize start = ps_write_list_start(&call->writer);
  guint n_found = 0;
  if (rows.length > 0 && !write_found_rows(call, args->table, rows, &query, &n_found, error))
    return rows.length > 1 && ps_failure_in_batch(error);
  ps_write_list_end(&call->writer, start, T_STRUCT, n_found);
  return TRUE;
}

static gboolean keep_row(const PsScanResult *row, gpointer kept) {
  ps_row_start(kept, row->row);
  for (guint i = 0; i < row->n_cells; i++) ps_row_add(kept, &row->cells[i]);
  return FALSE;
}

/* HBase 2 dropped this method, but clients with an older IDL still call it. */
static gboolean get_row_or_before(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  PsCellQuery query = query_of(call, args);
  if (!ps_fetch_check_get(args->row, &query, error)) return FALSE;
  g_autoptr(PsCellTable) table = ps_front_enabled_table(call, args->table, error);
  if (table == NULL) return FALSE;
  PsScanBounds bounds = {.start = args->row, .is_reversed = TRUE};
  g_autoptr(PsCellScan) scan = ps_cell_scan_new(&query, &bounds, NULL, error);
  g_auto(PsRow) found = {0};
  if (scan == NULL || !ps_cell_scan_next(scan, ps_hbase_source(ps_front(call)->hbase), table,
                                         keep_row, &found, error))
    return FALSE;
  PsScanResult result = ps_result_of_row(&found);
  if (!ps_fetch_check_room(&call->writer, &result, error)) return FALSE;
  ps_thrift1_return_cells(&call->writer, found.cells, found.n_cells);
  return TRUE;
}

static gboolean open_scanner(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  PsCellQuery query = query_of(call, args);
  PsScanBounds bounds = {
      .start = args->start,
      .stop = args->stop,
      .is_reversed = (gboolean)args->is_reversed.value,
      .cells_per_result = (gint32)args->batch_size.value,
  };
  PsCellFilter *filter = NULL;
  if (args->prefix.bytes != NULL) {
    bounds.start = args->prefix;
    filter = ps_cell_filter_while_prefix(args->prefix);
  } else if (args->filter.bytes != NULL) {
    filter = ps_cell_filter_parse(args->filter, error);
    if (filter == NULL) return FALSE;
  }
  g_auto(PsScanner) scanner = {.sorts_columns = (gboolean)args->sorts_columns.value};
  return ps_fetch_prepare(&scanner, args->table, &query, &bounds, filter, args->attributes,
                          error) &&
         ps_fetch_open(call, &scanner, error);
}

static gboolean fetch(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  return ps_fetch_rows_by_id(call, args->scanner.value, ps_wire_number_or(args->n_rows, 1),
                             write_row, error);
}

static gboolean close_scanner(PsCall *call, gpointer arguments, GError **error) {
  gint64 id = ((const Arguments *)arguments)->scanner.value;
  return ps_scanners_close(ps_front(call)->scanners, (gint32)id) ||
         ps_fetch_fail_unknown(call, id, error);
}

#define TABLE PS_ARGUMENT(table, PS_BLOB)
#define ROW PS_ARGUMENT(row, PS_BLOB)
#define ROWS PS_ARGUMENT(rows, PS_LIST(PS_BLOB))
#define COLUMN PS_ARGUMENT(column, PS_BLOB)
#define COLUMNS PS_OPTIONAL_ARGUMENT(columns, PS_LIST(PS_BLOB))
#define TIMESTAMP PS_ARGUMENT(timestamp, PS_I64)
#define VERSIONS PS_ARGUMENT(n_versions, PS_I32)
#define START PS_OPTIONAL_ARGUMENT(start, PS_BLOB)
#define STOP PS_OPTIONAL_ARGUMENT(stop, PS_BLOB)
#define PREFIX PS_ARGUMENT(prefix, PS_BLOB)
#define ATTRIBUTES PS_OPTIONAL_ARGUMENT(attributes, PS_BLOB_MAP)
#define SCANNER PS_ARGUMENT(scanner, PS_I32)
#define SCAN \
  { &scan_shape, 0, "scan" }

static const PsShape scan_shape =
    PS_STRUCT(Arguments, [1] = START, [2] = STOP, [3] = PS_OPTIONAL_ARGUMENT(timestamp, PS_I64),
              [4] = COLUMNS, [6] = PS_OPTIONAL_ARGUMENT(filter, PS_BLOB),
              [7] = PS_OPTIONAL_ARGUMENT(batch_size, PS_I32),
              [8] = PS_OPTIONAL_ARGUMENT(sorts_columns, PS_BOOL),
              [9] = PS_OPTIONAL_ARGUMENT(is_reversed, PS_BOOL));

const PsMethod ps_thrift1_reads[] = {
    PS_METHOD("getRowWithColumns", get_rows, TABLE, ROW, COLUMNS),
    PS_METHOD("getRowWithColumnsTs", get_rows, TABLE, ROW, COLUMNS, TIMESTAMP),
    PS_METHOD("getRow", get_rows, TABLE, ROW),
    PS_METHOD("getRowTs", get_rows, TABLE, ROW, TIMESTAMP),
    PS_METHOD("getRowsWithColumns", get_rows, TABLE, ROWS, COLUMNS),
    PS_METHOD("getRowsWithColumnsTs", get_rows, TABLE, ROWS, COLUMNS, TIMESTAMP),
    PS_METHOD("getRows", get_rows, TABLE, ROWS),
    PS_METHOD("getRowsTs", get_rows, TABLE, ROWS, TIMESTAMP),
    PS_METHOD("get", get_cells, TABLE, ROW, COLUMN),
    PS_METHOD("getVer", get_cells, TABLE, ROW, COLUMN, VERSIONS),
    PS_METHOD("getVerTs", get_cells, TABLE, ROW, COLUMN, TIMESTAMP, VERSIONS),
    PS_METHOD("getRowOrBefore", get_row_or_before, TABLE, ROW, COLUMN),
    PS_METHOD("scannerOpenWithScan", open_scanner, TABLE, SCAN, ATTRIBUTES),
    PS_METHOD("scannerOpen", open_scanner, TABLE, START, COLUMNS, ATTRIBUTES),
    PS_METHOD("scannerOpenTs", open_scanner, TABLE, START, COLUMNS, TIMESTAMP, ATTRIBUTES),
    PS_METHOD("scannerOpenWithStop", open_scanner, TABLE, START, STOP, COLUMNS, ATTRIBUTES),
    PS_METHOD("scannerOpenWithStopTs", open_scanner, TABLE, START, STOP, COLUMNS, TIMESTAMP,
              ATTRIBUTES),
    PS_METHOD("scannerOpenWithPrefix", open_scanner, TABLE, PREFIX, COLUMNS, ATTRIBUTES),
    PS_METHOD("scannerGet", fetch, SCANNER),
    PS_METHOD("scannerGetList", fetch, SCANNER, PS_ARGUMENT(n_rows, PS_I32)),
    PS_METHOD("scannerClose", close_scanner, SCANNER),
    {0},
};
