/* The JSON form of all that the service returns, which HTTP and --format json share.
 * A function named _fields adds to an object that its caller has begun; the others write a whole
 * value.
 * Threads: as the writer. */
#pragma once
#include "compute/result/ps-json-writer.h"
#include "server/service/ps-service.h"

/* "columns" and "rows". */
void ps_json_write_rows_fields(PsJsonWriter *writer, const PsRows *rows);

/* "version", "time", "action", "detail", "load_id", "added", "removed", "records", "unchanged". */
void ps_json_write_change_fields(PsJsonWriter *writer, const PsChange *change);

void ps_json_write_result(PsJsonWriter *writer, const PsResult *result);

/* @results: PsResult. */
void ps_json_write_batch(PsJsonWriter *writer, const GPtrArray *results);

/* @tables: PsTableInfo. */
void ps_json_write_tables(PsJsonWriter *writer, const GPtrArray *tables);

void ps_json_write_description(PsJsonWriter *writer, const PsTableInfo *table);

/* @changes: PsChange. */
void ps_json_write_history(PsJsonWriter *writer, const char *table, const GPtrArray *changes);

/* What came of @edits or, if that is NULL, of a deletion by selector. */
void ps_json_write_report(PsJsonWriter *writer, const PsWriteReport *report, const PsEdits *edits);

void ps_json_write_error(PsJsonWriter *writer, const GError *error);
