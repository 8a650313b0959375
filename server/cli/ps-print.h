/* Results on stdout. A failed write is noticed by ps_command_finish().
 * Threads: the main thread. */
#pragma once
#include "compute/result/ps-json-writer.h"
#include "compute/result/ps-result.h"
#include "server/terminal/ps-terminal.h"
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

typedef struct {
  const char *name;
  guint64 count;
} PsFigure;

/* What came of a command that makes no version. It borrows all. */
typedef struct {
  const char *table;
  const PsFigure *figures;
  guint n_figures;
  guint64 version;
  gboolean is_repeated; /* an earlier run with the same request id had done it all */
} PsOutcome;

/* A sentence, a CSV row, or the object that ps_write_outcome_fields() fills. */
void ps_print_outcome(const PsOutcome *outcome, PsFormat format);
/* "table", each figure, "repeated" and "version". */
void ps_write_outcome_fields(PsJsonWriter *writer, const PsOutcome *outcome);

/* Prints what @writer holds, and a line end. */
void ps_print_json(PsJsonWriter *writer);
/* The same for a finished @document (transfer full). */
void ps_print_document(GBytes *document);

/* Prints lines for people on stdout. Control characters other than line ends are spelled out. */
void ps_print_text(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Closes stdout. Returns FALSE, with PS_ERROR_IO, if it did not take all that was printed. */
gboolean ps_print_close(GError **error);
