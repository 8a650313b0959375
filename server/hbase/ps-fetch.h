/* The steps of reading that both services take alike.
 *
 * A fetch gives as many rows as were asked for, or fails. It never gives fewer to keep a reply
 * small, since many clients take a short answer for the scan's end.
 * Threads: any. */
#pragma once
#include "server/hbase/ps-gateway-private.h"

/* Writes one item of a list of rows. */
typedef void (*PsRowWriter)(PsWriter *writer, const PsScanResult *row, gboolean sorts_columns);

static inline PsScanResult ps_result_of_row(const PsRow *row) {
  return (PsScanResult){row->key, row->cells, row->n_cells, FALSE};
}

/* Fails if @row would make the reply larger than PS_HBASE_MAX_REPLY_BYTES. */
gboolean ps_fetch_check_room(const PsWriter *writer, const PsScanResult *row, GError **error);

/* What is wrong with a get whatever its table, which HBase tells first. */
gboolean ps_fetch_check_get(PsBlob row, const PsCellQuery *query, GError **error);

/* As ps_cell_get(), for a row that is to be written to @call's reply. */
gboolean ps_fetch_row(PsCall *call, const PsCellTable *table, PsBlob row, const PsCellQuery *query,
                      PsCellFilter *filter, PsRow *found, GError **error);

/* Sets up a zeroed @scanner, and takes over @filter. As in HBase, the table is not looked at until
 * rows are fetched. */
gboolean ps_fetch_prepare(PsScanner *scanner, PsBlob table, const PsCellQuery *query,
                          const PsScanBounds *bounds, PsCellFilter *filter, PsList attributes,
                          GError **error);

/* Each of these writes the call's result: the id under which @scanner is now kept, or rows. */
gboolean ps_fetch_open(PsCall *call, PsScanner *scanner, GError **error);
gboolean ps_fetch_rows(PsCall *call, PsScanner *scanner, gint64 n_rows, PsRowWriter write_row,
                       GError **error);
gboolean ps_fetch_rows_by_id(PsCall *call, gint64 id, gint64 n_rows, PsRowWriter write_row,
                             GError **error);

/* Sets @error and is FALSE. */
gboolean ps_fetch_fail_unknown(const PsCall *call, gint64 id, GError **error);
