#include "server/import/ps-scanner.h"

enum { SERVER_CACHING = 1000 }; /* old gateways otherwise fetch each row by itself */

/* Field ids, from thrift/hbase1.thrift and thrift/hbase2.thrift. */
enum { OPEN_TABLE = 1, OPEN_SCAN, SCANNER_ID = 1, SCANNER_N_RESULTS };
enum { SCAN_START = 1, SCAN_STOP, SCAN2_COLUMNS = 3, SCAN1_COLUMNS };
enum { ROWS_TABLE = 1, ROWS_KEYS, ROWS_COLUMNS, GET2_ROW = 1, GET2_COLUMNS };
enum { COLUMN2_FAMILY = 1, COLUMN2_QUALIFIER };
enum { SCAN1_CACHING = 5, SCAN1_BATCH = 7, SCAN1_SORTS, SCAN1_CACHES_BLOCKS = 10 };
enum { SCAN2_CACHING = 4, SCAN2_VERSIONS, SCAN2_BATCH = 8, SCAN2_CACHES_BLOCKS = 12 };
enum { GET_TABLE = 1, GET_ROW, GET_COLUMN, GET_BEFORE, GET_N_VERSIONS };

/* A cell in any of its forms. Thrift1 has its name outside, and in one piece. */
typedef struct {
  PsBlob family, qualifier, value;
  PsWireNumber timestamp;
} Cell;

typedef struct {
  PsBlob name;
  Cell cell;
} Column;

typedef struct {
  PsBlob row;
  PsList cells;                   /* thrift2's */
  PsList sorted_columns, columns; /* thrift1's; the second from gateways too old to sort */
} Result;

#define VALUE PS_REQUIRED(Cell, value, PS_BLOB), PS_REQUIRED(Cell, timestamp, PS_I64)
static const PsShape cell1 = PS_STRUCT(Cell, VALUE);
static const PsShape cell2 = PS_STRUCT(Cell, PS_REQUIRED(Cell, family, PS_BLOB),
                                       PS_REQUIRED(Cell, qualifier, PS_BLOB), VALUE);
static const PsShape column1 =
    PS_STRUCT(Column, PS_REQUIRED(Column, name, PS_BLOB), PS_REQUIRED(Column, cell, &cell1));
static const PsShape result1 =
    PS_STRUCT(Result, PS_REQUIRED(Result, row, PS_BLOB),
              PS_OPTIONAL(Result, columns, PS_CONTAINER(T_MAP, &column1)),
              PS_OPTIONAL(Result, sorted_columns, PS_LIST(&column1)));
static const PsShape result2 =
    PS_STRUCT(Result, PS_OPTIONAL(Result, row, PS_BLOB), /* a miss has none */
              PS_REQUIRED(Result, cells, PS_LIST(&cell2)));

static gboolean finish_opening(PsOrigin *origin, PsWriter *writer, gint32 *id, GError **error) {
  ps_write_struct_end(writer);
  const PsWireNumber *number = ps_remote_call_once(origin->remote, PS_I32, error);
  if (number != NULL) *id = (gint32)number->value;
  return number != NULL;
}

static PsWriter *start_opening(PsOrigin *origin, PsBlob first) {
  PsWriter *writer =
      ps_remote_start(origin->remote, origin->is_thrift2 ? "openScanner" : "scannerOpenWithScan");
  ps_write_string_field(writer, OPEN_TABLE, origin->table);
  ps_write_struct_field(writer, OPEN_SCAN);
  ps_write_blob_field(writer, SCAN_START, first);
  return writer;
}

gboolean ps_scanner_open(PsOrigin *origin, PsBlob first, gboolean wants_versions, guint run_cells,
                         gint32 *id, GError **error) {
  PsWriter *writer = start_opening(origin, first);
  /* Bypassing the block cache spares the applications that still use the cluster. */
  if (origin->is_thrift2) {
    ps_write_i32_field(writer, SCAN2_CACHING, SERVER_CACHING);
    ps_write_i32_field(writer, SCAN2_VERSIONS, wants_versions ? G_MAXINT32 : 1);
    ps_write_i32_field(writer, SCAN2_BATCH, (gint32)run_cells);
    ps_write_bool_field(writer, SCAN2_CACHES_BLOCKS, FALSE);
  } else {
    ps_write_i32_field(writer, SCAN1_CACHING, SERVER_CACHING);
    ps_write_i32_field(writer, SCAN1_BATCH, (gint32)run_cells);
    ps_write_bool_field(writer, SCAN1_SORTS, TRUE);
    ps_write_bool_field(writer, SCAN1_CACHES_BLOCKS, FALSE);
  }
  return finish_opening(origin, writer, id, error);
}

static void write_columns(const PsOrigin *origin, PsWriter *writer, gint16 field,
                          const PsRow *columns) {
  ps_write_list_field(writer, field, origin->is_thrift2 ? T_STRUCT : T_STRING, columns->n_cells);
  for (const PsCell *cell = columns->cells; cell < columns->cells + columns->n_cells; cell++) {
    if (!origin->is_thrift2) {
      ps_write_joined(writer, cell->family, ':', cell->qualifier);
      continue;
    }
    ps_write_struct(writer);
    ps_write_blob_field(writer, COLUMN2_FAMILY, cell->family);
    ps_write_blob_field(writer, COLUMN2_QUALIFIER, cell->qualifier);
    ps_write_struct_end(writer);
  }
}

gboolean ps_scanner_open_prefix(PsOrigin *origin, const char *prefix, const PsRow *columns,
                                gint32 *id, GError **error) {
  PsWriter *writer = start_opening(origin, ps_blob_of_text(prefix));
  g_autofree char *stop = g_strdup(prefix);
  if (*stop != '\0') stop[strlen(stop) - 1]++; /* no byte of UTF-8 is 0xFF */
  ps_write_string_field(writer, SCAN_STOP, stop);
  write_columns(origin, writer, origin->is_thrift2 ? SCAN2_COLUMNS : SCAN1_COLUMNS, columns);
  ps_write_i32_field(writer, origin->is_thrift2 ? SCAN2_CACHING : SCAN1_CACHING, SERVER_CACHING);
  return finish_opening(origin, writer, id, error);
}

static void add_cells(PsList list, PsRow *into) {
  const Cell *cells = list.items;
  for (guint i = 0; i < list.length; i++)
    ps_row_add(into, &(PsCell){cells[i].family, cells[i].qualifier, cells[i].value,
                               cells[i].timestamp.value});
}

static void add_columns(PsList list, PsRow *into) {
  const Column *columns = list.items;
  for (guint i = 0; i < list.length; i++) {
    PsBlob name = columns[i].name;
    const guint8 *colon = memchr(name.bytes, ':', name.length);
    gsize n_before = colon != NULL ? (gsize)(colon - name.bytes) : name.length;
    gsize n_used = n_before + (colon != NULL);
    const Cell *cell = &columns[i].cell;
    ps_row_add(into, &(PsCell){{name.bytes, n_before},
                               {name.bytes + n_used, name.length - n_used},
                               cell->value,
                               cell->timestamp.value});
  }
}

static gboolean call_for_rows(PsOrigin *origin, PsBatch *batch, GError **error) {
  const PsList *list =
      ps_remote_call_once(origin->remote, PS_LIST(origin->is_thrift2 ? &result2 : &result1), error);
  if (list == NULL) return FALSE;
  ps_batch_empty(batch);
  for (guint i = 0; i < list->length; i++) {
    const Result *result = (const Result *)list->items + i;
    if (result->row.length == 0) continue;
    add_cells(result->cells, &batch->store);
    add_columns(result->sorted_columns.length > 0 ? result->sorted_columns : result->columns,
                &batch->store);
    ps_batch_end_run(batch, result->row);
  }
  return TRUE;
}

gboolean ps_scanner_fetch(PsOrigin *origin, gint32 id, guint n_runs, PsBatch *batch,
                          GError **error) {
  PsWriter *writer =
      ps_remote_start(origin->remote, origin->is_thrift2 ? "getScannerRows" : "scannerGetList");
  ps_write_i32_field(writer, SCANNER_ID, id);
  ps_write_i32_field(writer, SCANNER_N_RESULTS, (gint32)n_runs);
  return call_for_rows(origin, batch, error);
}

gboolean ps_fetch_by_keys(PsOrigin *origin, const GPtrArray *keys, const PsRow *columns,
                          PsBatch *batch, GError **error) {
  PsWriter *writer =
      ps_remote_start(origin->remote, origin->is_thrift2 ? "getMultiple" : "getRowsWithColumns");
  ps_write_string_field(writer, ROWS_TABLE, origin->table);
  ps_write_list_field(writer, ROWS_KEYS, origin->is_thrift2 ? T_STRUCT : T_STRING, keys->len);
  for (guint i = 0; i < keys->len; i++) {
    if (!origin->is_thrift2) {
      ps_write_blob(writer, ps_blob_of_bytes(keys->pdata[i]));
      continue;
    }
    ps_write_struct(writer);
    ps_write_blob_field(writer, GET2_ROW, ps_blob_of_bytes(keys->pdata[i]));
    write_columns(origin, writer, GET2_COLUMNS, columns);
    ps_write_struct_end(writer);
  }
  if (!origin->is_thrift2) write_columns(origin, writer, ROWS_COLUMNS, columns);
  return call_for_rows(origin, batch, error);
}

void ps_scanner_close(PsOrigin *origin, gint32 id) {
  const char *method = origin->is_thrift2 ? "closeScanner" : "scannerClose";
  ps_write_i32_field(ps_remote_start(origin->remote, method), SCANNER_ID, id);
  ps_remote_call_once(origin->remote, NULL, NULL);
}

gboolean ps_fetch_versions(PsOrigin *origin, PsBlob row, PsBlob family, PsBlob qualifier,
                           gint64 before, guint n_versions, PsRow *versions, GError **error) {
  PsWriter *writer = ps_remote_start(origin->remote, "getVerTs");
  ps_write_string_field(writer, GET_TABLE, origin->table);
  ps_write_blob_field(writer, GET_ROW, row);
  ps_write_field(writer, GET_COLUMN, T_STRING);
  if (qualifier.bytes != NULL)
    ps_write_joined(writer, family, ':', qualifier);
  else
    ps_write_blob(writer, family);
  ps_write_i64_field(writer, GET_BEFORE, before);
  ps_write_i32_field(writer, GET_N_VERSIONS, (gint32)n_versions);
  const PsList *list = ps_remote_call_once(origin->remote, PS_LIST(&cell1), error);
  if (list == NULL) return FALSE;
  ps_row_start(versions, row);
  add_cells(*list, versions);
  return TRUE;
}
