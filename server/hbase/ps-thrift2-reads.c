/* thrift2's gets and scans. */
#include "server/hbase/ps-thrift2.h"

enum { CELL_TYPE_PUT = 4 };

typedef struct {
  PsWireNumber min, max;
} TimeRange;

typedef struct {
  PsBlob family;
  TimeRange time;
} FamilyTime;

/* What a TGet and a TScan have in common. */
typedef struct {
  PsList columns;
  TimeRange time;
  PsWireNumber max_versions;
  PsBlob filter_text, filter_bytes;
} Choice;

typedef struct {
  PsBlob row;
  Choice choice;
  PsWireNumber timestamp, store_limit, store_offset, is_existence_only;
} Get;

typedef struct {
  PsBlob start, stop;
  Choice choice;
  PsList attributes, family_times;
  PsWireNumber batch_size, is_reversed, limit;
} Scan;

typedef struct {
  PsBlob table;
  Get get;
  PsList gets;
  Scan scan;
  PsWireNumber scanner, n_rows;
} Arguments;

const PsShape ps_column_choice_shape =
    PS_STRUCT(PsColumnChoice, [1] = PS_REQUIRED(PsColumnChoice, family, PS_BLOB),
              [2] = PS_OPTIONAL(PsColumnChoice, qualifier, PS_BLOB),
              [3] = PS_OPTIONAL(PsColumnChoice, timestamp, PS_I64));

static const PsShape time_shape = PS_STRUCT(TimeRange, [1] = PS_REQUIRED(TimeRange, min, PS_I64),
                                            [2] = PS_REQUIRED(TimeRange, max, PS_I64));

static const PsShape family_time_shape =
    PS_STRUCT(FamilyTime, [1] = PS_REQUIRED(FamilyTime, family, PS_BLOB),
              [2] = PS_REQUIRED(FamilyTime, time, &time_shape));

static const PsShape get_shape = PS_STRUCT(
    Get, [1] = PS_REQUIRED(Get, row, PS_BLOB),
    [2] = PS_OPTIONAL(Get, choice.columns, PS_LIST(&ps_column_choice_shape)),
    [3] = PS_OPTIONAL(Get, timestamp, PS_I64), [4] = PS_OPTIONAL(Get, choice.time, &time_shape),
    [5] = PS_OPTIONAL(Get, choice.max_versions, PS_I32),
    [6] = PS_OPTIONAL(Get, choice.filter_text, PS_BLOB),
    [12] = PS_OPTIONAL(Get, store_limit, PS_I32), [13] = PS_OPTIONAL(Get, store_offset, PS_I32),
    [14] = PS_OPTIONAL(Get, is_existence_only, PS_BOOL),
    [15] = PS_OPTIONAL(Get, choice.filter_bytes, PS_BLOB));

static const PsShape scan_shape = PS_STRUCT(
    Scan, [1] = PS_OPTIONAL(Scan, start, PS_BLOB), [2] = PS_OPTIONAL(Scan, stop, PS_BLOB),
    [3] = PS_OPTIONAL(Scan, choice.columns, PS_LIST(&ps_column_choice_shape)),
    [5] = PS_OPTIONAL(Scan, choice.max_versions, PS_I32),
    [6] = PS_OPTIONAL(Scan, choice.time, &time_shape),
    [7] = PS_OPTIONAL(Scan, choice.filter_text, PS_BLOB),
    [8] = PS_OPTIONAL(Scan, batch_size, PS_I32), [9] = PS_OPTIONAL(Scan, attributes, PS_BLOB_MAP),
    [11] = PS_OPTIONAL(Scan, is_reversed, PS_BOOL),
    [13] = PS_OPTIONAL(Scan, family_times, PS_CONTAINER(T_MAP, &family_time_shape)),
    [15] = PS_OPTIONAL(Scan, limit, PS_I32),
    [18] = PS_OPTIONAL(Scan, choice.filter_bytes, PS_BLOB));

/* Writes a TResult, which has no row if the key is absent. A PsRowWriter. */
static void write_result(PsWriter *writer, const PsScanResult *row, G_GNUC_UNUSED gboolean unused) {
  ps_write_struct(writer);
  if (row->row.bytes != NULL) ps_write_blob_field(writer, 1, row->row);
  ps_write_list_field(writer, 2, T_STRUCT, row->n_cells);
  for (guint i = 0; i < row->n_cells; i++) {
    const PsCell *cell = &row->cells[i];
    ps_write_struct(writer);
    ps_write_blob_field(writer, 1, cell->family);
    ps_write_blob_field(writer, 2, cell->qualifier);
    ps_write_blob_field(writer, 3, cell->value);
    ps_write_i64_field(writer, 4, cell->timestamp);
    ps_write_byte_field(writer, 6, CELL_TYPE_PUT);
    ps_write_struct_end(writer);
  }
  ps_write_bool_field(writer, 3, FALSE); /* stale */
  ps_write_bool_field(writer, 4, row->is_partial);
  ps_write_struct_end(writer);
}

void ps_thrift2_write_row(PsWriter *writer, const PsRow *row) {
  PsScanResult result = row->n_cells > 0 ? ps_result_of_row(row) : (PsScanResult){0};
  write_result(writer, &result, FALSE);
}

static PsTimeRange time_of(TimeRange time) {
  return time.min.is_set ? (PsTimeRange){time.min.value, time.max.value} : PS_ALL_TIME;
}

static PsCellQuery query_of(PsCall *call, const Choice *choice) {
  PsCellQuery query = PS_CELL_QUERY_INIT;
  query.time = time_of(choice->time);
  query.max_versions = (gint32)ps_wire_number_or(choice->max_versions, 1);
  query.n_columns = choice->columns.length;
  if (query.n_columns == 0) return query;
  const PsColumnChoice *chosen = choice->columns.items;
  PsColumnName *columns = ps_wire_pool_new(&call->pool, PsColumnName, query.n_columns);
  for (guint i = 0; i < query.n_columns; i++)
    columns[i] = (PsColumnName){chosen[i].family, chosen[i].qualifier};
  query.columns = columns;
  return query;
}

/* Leaves @filter NULL if there is none. */
static gboolean make_filter(const Choice *choice, PsCellFilter **filter, GError **error) {
  if (choice->filter_bytes.bytes == NULL) {
    if (choice->filter_text.bytes != NULL)
      *filter = ps_cell_filter_parse(choice->filter_text, error);
    return *error == NULL;
  }
  *filter = ps_cell_filter_decode(choice->filter_bytes, error);
  if (g_error_matches(*error, PS_CELL_ERROR, PS_CELL_ERROR_ILLEGAL_ARGUMENT))
    return ps_failure_recast(error, PS_FAILURE_IO);
  return *filter != NULL;
}

/* Looks @table up on first use: HBase finds fault with a get before it does with its table. */
static gboolean run_get(PsCall *call, const Arguments *args, PsCellTable **table, const Get *get,
                        PsRow *found, GError **error) {
  PsCellQuery query = query_of(call, &get->choice);
  gint64 timestamp = get->timestamp.value;
  if (timestamp == PS_LATEST)
    return ps_illegal_argument(error,
                               "no cell has the timestamp 2^63-1; leave it out for the newest");
  if (get->timestamp.is_set) query.time = (PsTimeRange){timestamp, timestamp + 1};
  query.family_limit = (gint32)ps_wire_number_or(get->store_limit, -1);
  query.family_offset = (gint32)get->store_offset.value;
  g_autoptr(PsCellFilter) filter = NULL;
  if (!ps_fetch_check_get(get->row, &query, error) || !make_filter(&get->choice, &filter, error))
    return FALSE;
  if (*table == NULL) *table = ps_front_enabled_table(call, args->table, error);
  return (*table != NULL && ps_fetch_row(call, *table, get->row, &query, filter, found, error)) ||
         (args->gets.length > 1 && ps_failure_in_batch(error));
}

typedef void (*FoundWriter)(PsWriter *writer, const Get *get, const PsRow *found);

static void write_found(PsWriter *writer, const Get *get, const PsRow *found) {
  if (get->is_existence_only.value && found->n_cells > 0)
    write_result(writer, &(PsScanResult){.row = found->key}, FALSE);
  else
    ps_thrift2_write_row(writer, found);
}

static void write_whether_found(PsWriter *writer, G_GNUC_UNUSED const Get *get,
                                const PsRow *found) {
  ps_write_bool_item(writer, found->n_cells > 0);
}

static gboolean answer_gets(PsCall *call, const Arguments *args, ThriftType type, FoundWriter write,
                            GError **error) {
  const Get *gets = args->gets.items;
  g_autoptr(PsCellTable) table = NULL;
  g_auto(PsRow) found = {0};
  ps_write_list_field(&call->writer, PS_RESULT_FIELD, type, args->gets.length);
  for (guint i = 0; i < args->gets.length; i++) {
    if (!run_get(call, args, &table, &gets[i], &found, error)) return FALSE;
    write(&call->writer, &gets[i], &found);
  }
  return table != NULL || ps_check_table_name(args->table, error);
}

static gboolean get_multiple(PsCall *call, gpointer arguments, GError **error) {
  return answer_gets(call, arguments, T_STRUCT, write_found, error);
}

static gboolean exists_all(PsCall *call, gpointer arguments, GError **error) {
  return answer_gets(call, arguments, T_BOOL, write_whether_found, error);
}

static gboolean run_only_get(PsCall *call, const Arguments *args, PsRow *found, GError **error) {
  g_autoptr(PsCellTable) table = NULL;
  return run_get(call, args, &table, &args->get, found, error);
}

static gboolean get(PsCall *call, gpointer arguments, GError **error) {
  g_auto(PsRow) found = {0};
  if (!run_only_get(call, arguments, &found, error)) return FALSE;
  ps_write_field(&call->writer, PS_RESULT_FIELD, T_STRUCT);
  write_found(&call->writer, &((Arguments *)arguments)->get, &found);
  return TRUE;
}

static gboolean exists(PsCall *call, gpointer arguments, GError **error) {
  g_auto(PsRow) found = {0};
  if (!run_only_get(call, arguments, &found, error)) return FALSE;
  ps_write_bool_field(&call->writer, PS_RESULT_FIELD, found.n_cells > 0);
  return TRUE;
}

static gboolean prepare_scan(PsCall *call, const Arguments *args, PsScanner *scanner,
                             GError **error) {
  const Scan *scan = &args->scan;
  PsCellQuery query = query_of(call, &scan->choice);
  const FamilyTime *given = scan->family_times.items;
  PsFamilyTime *times = ps_wire_pool_new(&call->pool, PsFamilyTime, scan->family_times.length);
  for (guint i = 0; i < scan->family_times.length; i++)
    times[query.n_family_times++] = (PsFamilyTime){given[i].family, time_of(given[i].time)};
  query.family_times = times;
  PsScanBounds bounds = {
      .start = scan->start,
      .stop = scan->stop,
      .is_reversed = (gboolean)scan->is_reversed.value,
      .cells_per_result = (gint32)scan->batch_size.value,
      .row_limit = (gint32)scan->limit.value,
  };
  PsCellFilter *filter = NULL;
  return make_filter(&scan->choice, &filter, error) &&
         ps_fetch_prepare(scanner, args->table, &query, &bounds, filter, scan->attributes, error);
}

static gboolean open_scanner(PsCall *call, gpointer arguments, GError **error) {
  g_auto(PsScanner) scanner = {0};
  return prepare_scan(call, arguments, &scanner, error) && ps_fetch_open(call, &scanner, error);
}

static gboolean scan_once(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  g_auto(PsScanner) scanner = {0};
  return prepare_scan(call, args, &scanner, error) &&
         ps_fetch_rows(call, &scanner, ps_wire_number_or(args->n_rows, 1), write_result, error);
}

static gboolean fetch(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  return ps_fetch_rows_by_id(call, args->scanner.value, ps_wire_number_or(args->n_rows, 1),
                             write_result, error);
}

/* Unlike thrift1's, it does not mind a scanner that is already gone. */
static gboolean close_scanner(PsCall *call, gpointer arguments, G_GNUC_UNUSED GError **error) {
  ps_scanners_close(ps_front(call)->scanners, (gint32)((Arguments *)arguments)->scanner.value);
  return TRUE;
}

#define TABLE PS_ARGUMENT(table, PS_BLOB)
#define GET PS_ARGUMENT(get, &get_shape)
#define GETS PS_ARGUMENT(gets, PS_LIST(&get_shape))
#define SCAN PS_ARGUMENT(scan, &scan_shape)
#define SCANNER PS_ARGUMENT(scanner, PS_I32)
#define N_ROWS PS_OPTIONAL_ARGUMENT(n_rows, PS_I32)

const PsMethod ps_thrift2_reads[] = {
    PS_METHOD("get", get, TABLE, GET),
    PS_METHOD("getMultiple", get_multiple, TABLE, GETS),
    PS_METHOD("exists", exists, TABLE, GET),
    PS_METHOD("existsAll", exists_all, TABLE, GETS),
    PS_METHOD("openScanner", open_scanner, TABLE, SCAN),
    PS_METHOD("getScannerRows", fetch, SCANNER, N_ROWS),
    PS_METHOD("closeScanner", close_scanner, SCANNER),
    PS_METHOD("getScannerResults", scan_once, TABLE, SCAN, N_ROWS),
    {0},
};
