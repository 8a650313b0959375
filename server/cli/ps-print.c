#include "server/cli/ps-print.h"

#include <errno.h>
#include <unistd.h>

#include "server/cli/ps-layout.h"
#include "server/cli/ps-listing.h"
#include "server/json/ps-json-reply.h"
#include "storage/value/ps-words.h"

/* The errno of the first failed write, which stdio does not keep. */
static int write_errno;

static void flush_stdout(void) {
  gboolean failed = ferror(stdout) || fflush(stdout) != 0;
  if (failed && write_errno == 0) write_errno = errno != 0 ? errno : EIO;
}

void ps_print_document(GBytes *document) {
  (void)fwrite(g_bytes_get_data(document, NULL), 1, g_bytes_get_size(document), stdout);
  g_bytes_unref(document);
  flush_stdout();
}

void ps_print_json(PsJsonWriter *writer) {
  ps_print_document(ps_json_writer_finish(writer));
}

void ps_print_rows(const PsRows *rows, PsFormat format) {
  if (format == PS_FORMAT_JSON) {
    g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
    ps_json_begin_object(writer);
    ps_json_write_rows_fields(writer, rows);
    ps_json_end_object(writer);
    ps_print_json(writer);
  } else if (format == PS_FORMAT_TABLE) {
    ps_layout_table(rows, stdout);
  } else {
    guint flags = format == PS_FORMAT_CSV ? PS_CSV_GUARD_FORMULAS : 0;
    ps_layout_csv(rows, isatty(STDOUT_FILENO) ? flags | PS_CSV_FOR_TERMINAL : flags, stdout);
  }
  flush_stdout();
}

void ps_print_change(const char *table, const PsChange *change, PsFormat format) {
  if (format == PS_FORMAT_JSON) {
    g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
    ps_json_begin_object(writer);
    ps_json_text_field(writer, "table", table);
    ps_json_write_change_fields(writer, change);
    ps_json_end_object(writer);
    ps_print_json(writer);
  } else if (format != PS_FORMAT_TABLE) {
    g_autoptr(GPtrArray) changes = g_ptr_array_new();
    g_ptr_array_add(changes, (gpointer)change);
    g_autoptr(PsRows) rows = ps_list_changes(changes);
    ps_print_rows(rows, format);
  } else if (change->unchanged) {
    ps_print_text("%s is unchanged: this %s is already in effect (version %" G_GUINT64_FORMAT
                  ", %" G_GUINT64_FORMAT " record%s)\n",
                  table, change->action, change->version, change->n_records,
                  ps_plural(change->n_records));
  } else {
    ps_print_text("%s is at version %" G_GUINT64_FORMAT ": %" G_GUINT64_FORMAT
                  " record%s added, %" G_GUINT64_FORMAT " removed, %" G_GUINT64_FORMAT " in all\n",
                  table, change->version, change->n_added, ps_plural(change->n_added),
                  change->n_removed, change->n_records);
  }
}

void ps_write_outcome_fields(PsJsonWriter *writer, const PsOutcome *outcome) {
  ps_json_text_field(writer, "table", outcome->table);
  for (guint i = 0; i < outcome->n_figures; i++)
    ps_json_integer_field(writer, outcome->figures[i].name, outcome->figures[i].count);
  ps_json_boolean_field(writer, "repeated", outcome->is_repeated);
  ps_json_integer_field(writer, "version", outcome->version);
}

/* It leaves out the figures that are 0, unless all are. */
static void print_outcome_sentence(const PsOutcome *outcome) {
  gboolean has_any = FALSE;
  for (guint i = 0; i < outcome->n_figures; i++) has_any |= outcome->figures[i].count > 0;
  g_autoptr(GString) figures = g_string_new(NULL);
  for (const PsFigure *at = outcome->figures; at < outcome->figures + outcome->n_figures; at++) {
    if (at->count == 0 && has_any) continue;
    g_string_append_printf(figures, "%s%" G_GUINT64_FORMAT " %s", figures->len > 0 ? ", " : "",
                           at->count, at->name);
    if (at->count == 1 && g_str_has_suffix(at->name, "s"))
      g_string_truncate(figures, figures->len - 1);
  }
  ps_print_text("%s%s: %s\n", outcome->table,
                outcome->is_repeated ? " is unchanged, since this request was applied before" : "",
                figures->str);
}

void ps_print_outcome(const PsOutcome *outcome, PsFormat format) {
  if (format == PS_FORMAT_JSON) {
    g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
    ps_json_begin_object(writer);
    ps_write_outcome_fields(writer, outcome);
    ps_json_end_object(writer);
    ps_print_json(writer);
  } else if (format == PS_FORMAT_TABLE) {
    print_outcome_sentence(outcome);
  } else {
    g_autoptr(PsRows) rows = ps_list_outcome(outcome);
    ps_print_rows(rows, format);
  }
}

void ps_print_text(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = ps_format_visibly(format, arguments);
  va_end(arguments);
  (void)fputs(text, stdout);
  flush_stdout();
}

gboolean ps_print_close(GError **error) {
  flush_stdout();
  if (fclose(stdout) != 0 && write_errno == 0) write_errno = errno;
  return write_errno == 0 ||
         ps_fail(error, PS_ERROR_IO, "cannot write the output: %s", g_strerror(write_errno));
}
