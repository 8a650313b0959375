#include "server/cli/ps-print.h"

#include <errno.h>
#include <unistd.h>

#include "server/cli/ps-layout.h"
#include "server/cli/ps-listing.h"
#include "server/json/ps-json-reply.h"

/* The errno of the first failed write, which stdio does not keep. */
static int write_errno;

static void flush_stdout(void) {
  gboolean failed = ferror(stdout) || fflush(stdout) != 0;
  if (failed && write_errno == 0) write_errno = errno != 0 ? errno : EIO;
}

void ps_print_json(PsJsonWriter *writer) {
  g_autoptr(GBytes) document = ps_json_writer_finish(writer);
  (void)fwrite(g_bytes_get_data(document, NULL), 1, g_bytes_get_size(document), stdout);
  flush_stdout();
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

static const char *plural(guint64 count) {
  return count == 1 ? "" : "s";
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
                  plural(change->n_records));
  } else {
    ps_print_text("%s is at version %" G_GUINT64_FORMAT ": %" G_GUINT64_FORMAT
                  " record%s added, %" G_GUINT64_FORMAT " removed, %" G_GUINT64_FORMAT " in all\n",
                  table, change->version, change->n_added, plural(change->n_added),
                  change->n_removed, change->n_records);
  }
}

G_GNUC_PRINTF(1, 0) static char *format_visibly(const char *format, va_list arguments) {
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  GString *visible = g_string_new(NULL);
  for (gsize i = 0; lines[i] != NULL; i++) {
    if (i > 0) g_string_append_c(visible, '\n');
    ps_layout_append_visible(lines[i], visible);
  }
  return g_string_free(visible, FALSE);
}

void ps_print_text(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = format_visibly(format, arguments);
  va_end(arguments);
  (void)fputs(text, stdout);
  flush_stdout();
}

void ps_print_message(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = format_visibly(format, arguments);
  va_end(arguments);
  (void)fprintf(stderr, "promsel: %s\n", text);
}

gboolean ps_print_close(GError **error) {
  flush_stdout();
  if (fclose(stdout) != 0 && write_errno == 0) write_errno = errno;
  return write_errno == 0 ||
         ps_fail(error, PS_ERROR_IO, "cannot write the output: %s", g_strerror(write_errno));
}
