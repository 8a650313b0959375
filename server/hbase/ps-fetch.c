#include "server/hbase/ps-fetch.h"

#include "server/hbase/ps-attributes.h"
#include "server/watch/ps-client.h"

enum { MAX_CELL_OVERHEAD_BYTES = 40 }; /* of Thrift's tags, sizes and timestamp */

static gboolean has_room(const PsWriter *writer, const PsScanResult *row) {
  gsize n_bytes = writer->out->len + row->row.length;
  for (guint i = 0; i < row->n_cells; i++) {
    const PsCell *cell = &row->cells[i];
    n_bytes +=
        cell->family.length + cell->qualifier.length + cell->value.length + MAX_CELL_OVERHEAD_BYTES;
  }
  return n_bytes <= PS_HBASE_MAX_REPLY_BYTES;
}

static gboolean fail_too_large(const char *remedy, GError **error) {
  return ps_fail(error, PS_ERROR_LIMIT, "the reply would be over %d MiB; %s",
                 PS_HBASE_MAX_REPLY_BYTES >> 20, remedy);
}

gboolean ps_fetch_check_room(const PsWriter *writer, const PsScanResult *row, GError **error) {
  return has_room(writer, row) || fail_too_large("ask for fewer rows or columns at once", error);
}

gboolean ps_fetch_check_get(PsBlob row, const PsCellQuery *query, GError **error) {
  return ps_check_row(row, error) && ps_check_timestamp(query->time.min, error) &&
         ps_check_timestamp(query->time.max, error) &&
         (query->max_versions > 0 ||
          ps_failure(error, PS_FAILURE_IO, "versions must be positive; ask for 1 or more, not %d",
                     query->max_versions));
}

gboolean ps_fetch_row(PsCall *call, const PsCellTable *table, PsBlob row, const PsCellQuery *query,
                      PsCellFilter *filter, PsRow *found, GError **error) {
  gboolean is_read =
      ps_cell_get(ps_hbase_source(ps_front(call)->hbase), table, row, query, filter, found, error);
  if (ps_client_is_kept_waiting() && ps_client_current()->question == NULL) {
    g_autofree char *key = ps_blob_printable(row);
    ps_client_note_question("get %s from %s", key, table->name);
  }
  if (!is_read) return FALSE;
  PsScanResult result = ps_result_of_row(found);
  return ps_fetch_check_room(&call->writer, &result, error);
}

gboolean ps_fetch_prepare(PsScanner *scanner, PsBlob table, const PsCellQuery *query,
                          const PsScanBounds *bounds, PsCellFilter *filter, PsList attributes,
                          GError **error) {
  scanner->scan = ps_cell_scan_new(query, bounds, filter, error);
  if (scanner->scan == NULL || !ps_attributes_check_scan(attributes, error)) return FALSE;
  scanner->table = ps_cell_table_name_parse(table, error);
  return scanner->table != NULL;
}

gboolean ps_fetch_open(PsCall *call, PsScanner *scanner, GError **error) {
  gint32 id = 0;
  if (!ps_scanners_open(ps_front(call)->scanners, scanner, &id, error)) return FALSE;
  ps_write_i32_field(&call->writer, PS_RESULT_FIELD, id);
  return TRUE;
}

typedef struct {
  PsWriter *writer;
  PsScanner *scanner;
  PsRowWriter write_row;
  guint n_wanted, n_written;
  gboolean has_lost_row; /* for which the reply had no room */
} Fetch;

static gboolean take_row(const PsScanResult *row, gpointer data) {
  Fetch *fetch = data;
  fetch->has_lost_row = !has_room(fetch->writer, row);
  if (fetch->has_lost_row) return FALSE;
  fetch->write_row(fetch->writer, row, fetch->scanner->sorts_columns);
  return ++fetch->n_written < fetch->n_wanted;
}

static gboolean run_scan(PsHbase *hbase, Fetch *fetch, GError **error) {
  PsScanner *scanner = fetch->scanner;
  ps_cell_scan_expect(scanner->scan, fetch->n_wanted);
  g_autoptr(PsCellTable) table = ps_hbase_enabled_table(hbase, scanner->table, error);
  if (table == NULL ||
      !ps_cell_scan_next(scanner->scan, ps_hbase_source(hbase), table, take_row, fetch, error))
    return FALSE;
  if (!fetch->has_lost_row) return TRUE;
  fail_too_large("open a new scanner and fetch fewer rows at once, or set batchSize", error);
  ps_cell_scan_abandon(scanner->scan, g_error_copy(*error));
  return FALSE;
}

gboolean ps_fetch_rows(PsCall *call, PsScanner *scanner, gint64 n_rows, PsRowWriter write_row,
                       GError **error) {
  if (n_rows < 0)
    return ps_illegal_argument(error, "cannot fetch %d rows; ask for one or more", (int)n_rows);
  Fetch fetch = {&call->writer, scanner, write_row, (guint)n_rows, 0, FALSE};
  ps_write_field(&call->writer, PS_RESULT_FIELD, T_LIST);
  gsize start = ps_write_list_start(&call->writer);
  gboolean is_read = n_rows == 0 || run_scan(ps_front(call)->hbase, &fetch, error);
  ps_client_note_question("scan %u rows of %s", fetch.n_written, scanner->table);
  if (!is_read) return FALSE;
  ps_write_list_end(&call->writer, start, T_STRUCT, fetch.n_written);
  return TRUE;
}

gboolean ps_fetch_rows_by_id(PsCall *call, gint64 id, gint64 n_rows, PsRowWriter write_row,
                             GError **error) {
  PsScanners *scanners = ps_front(call)->scanners;
  PsScanner *scanner = ps_scanners_borrow(scanners, (gint32)id);
  if (scanner == NULL) return ps_fetch_fail_unknown(call, id, error);
  gboolean has_fetched = ps_fetch_rows(call, scanner, n_rows, write_row, error);
  return ps_scanners_give_back(scanners, scanner, has_fetched ? error : NULL) && has_fetched;
}

gboolean ps_fetch_fail_unknown(const PsCall *call, gint64 id, GError **error) {
  const PsFront *front = ps_front(call);
  return ps_failure(error, PS_FAILURE_ILLEGAL_ARGUMENT,
                    "%s: scanner %d was closed, was idle for over %g s (--scanner-lease), or is "
                    "from before a restart; open a new one after the last row that you got",
                    front->service == PS_THRIFT1 ? "scanner ID is invalid" : "Invalid scanner Id",
                    (int)id, (double)ps_scanners_lease_ms(front->scanners) / 1000);
}
