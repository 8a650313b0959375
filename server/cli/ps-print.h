/* Results on stdout and messages on stderr. A failed write is noticed by ps_command_finish().
 * Threads: the main thread, but for ps_print_message(), which any thread may call. */
#pragma once
#include "compute/result/ps-result.h"
#include "server/json/ps-json-writer.h"
#include "storage/catalog/ps-change.h"

typedef enum {
  PS_FORMAT_TABLE,
  PS_FORMAT_JSON,
  PS_FORMAT_CSV,
  PS_FORMAT_RAW_CSV, /* CSV without the guard against spreadsheet formulas */
} PsFormat;

/* In JSON, an object of "columns" and "rows". */
void ps_print_rows(const PsRows *rows, PsFormat format);

/* What a change did to @table: a sentence, a CSV row, or the object that
 * ps_json_write_change_fields() fills, after a "table". */
void ps_print_change(const char *table, const PsChange *change, PsFormat format);

/* Prints what @writer holds, and a line end. */
void ps_print_json(PsJsonWriter *writer);

/* Prints lines for people on stdout. Control characters other than line ends are spelled out. */
void ps_print_text(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints "promsel: ", the message and a line end on stderr, as safely as ps_print_text(). */
void ps_print_message(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Closes stdout. Returns FALSE, with PS_ERROR_IO, if it did not take all that was printed. */
gboolean ps_print_close(GError **error);
