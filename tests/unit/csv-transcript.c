#include "csv-transcript.h"

#include <csv.h>

#include "server/load/ps-csv.h"

guint32 csv_transcribe(const char *text, gsize length, char delimiter, GString *out) {
  g_autofree char *padded = g_malloc0(length + PS_CSV_PADDING);
  memcpy(padded, text, length);
  g_autoptr(GString) field = g_string_new(NULL);
  g_auto(PsCsv) csv;
  ps_csv_init(&csv, padded, length, delimiter, (guint)length + 1);
  while (ps_csv_next(&csv)) {
    if (csv.record + strspn(csv.record, " ") >= csv.record_end) continue;
    for (guint i = 0; i < csv.n_fields; i++) {
      ps_field_unescape(&csv.fields[i], field);
      g_string_append_printf(out, "<%s>", g_strstrip(field->str));
    }
    g_string_append(out, csv.has_broken_quote ? "!/" : "/");
  }
  return csv.n_lines;
}

static void on_field(void *text, size_t length, void *out) {
  g_autofree char *field = length > 0 ? g_strndup(text, length) : g_strdup("");
  g_string_append_printf(out, "<%s>", g_strstrip(field));
}

static void on_record(G_GNUC_UNUSED int terminator, void *out) {
  g_string_append_c(out, '/');
}

/* Returns: FALSE if the text is not strictly CSV. */
static gboolean transcribe_with_libcsv(const GString *text, GString *out) {
  struct csv_parser parser;
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  gboolean is_valid =
      csv_parse(&parser, text->str, text->len, on_field, on_record, out) == text->len &&
      csv_fini(&parser, on_field, on_record, out) == 0;
  csv_free(&parser);
  return is_valid;
}

gboolean csv_check_with_libcsv(const GString *text) {
  g_autoptr(GString) expected = g_string_new(NULL), actual = g_string_new(NULL);
  if (!transcribe_with_libcsv(text, expected)) return FALSE;
  csv_transcribe(text->str, text->len, ',', actual);
  if (!g_string_equal(actual, expected)) g_printerr("text: %s\n", text->str);
  g_assert_cmpstr(actual->str, ==, expected->str);
  return TRUE;
}

gsize csv_check_cut(const GString *text, gsize n_read, char delimiter) {
  g_autofree char *start = g_malloc0(n_read + PS_CSV_PADDING);
  gsize cut = ps_csv_whole_records(memcpy(start, text->str, n_read), n_read, delimiter);
  g_autoptr(GString) whole = g_string_new(NULL);
  g_autoptr(GString) pieces = g_string_new(NULL);
  guint32 n_lines = csv_transcribe(text->str, cut, delimiter, pieces);
  n_lines += csv_transcribe(text->str + cut, text->len - cut, delimiter, pieces);
  g_assert_cmpuint(csv_transcribe(text->str, text->len, delimiter, whole), ==, n_lines);
  g_assert_cmpstr(pieces->str, ==, whole->str);
  return cut;
}
