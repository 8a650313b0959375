/* The CSV splitter, against libcsv and against itself when its text is cut into pieces. */
#include <csv.h>

#include "server/load/ps-csv.h"

enum { MAX_FIELDS = 128, ROUNDS = 30000 };

/* Appends <field> for each field, ! for a broken quote, and / after each record. Empty lines, which
 * libcsv passes over, are left out. Returns: the line ends passed. */
static guint32 transcribe(const char *text, gsize length, char delimiter, GString *out) {
  g_autofree char *padded = g_malloc0(length + PS_CSV_PADDING);
  memcpy(padded, text, length);
  g_autoptr(GString) field = g_string_new(NULL);
  g_auto(PsCsv) csv;
  ps_csv_init(&csv, padded, length, delimiter, MAX_FIELDS);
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

static GString *random_text(GRand *random) {
  static const char *const tokens[] = {"a",
                                       "bc",
                                       ",",
                                       ",",
                                       "\n",
                                       "\r\n",
                                       "\r",
                                       " ",
                                       "\"",
                                       "\"\"",
                                       ",\"x,y\",",
                                       "\n\"1\n2\"\n",
                                       ",\"q\"\"q\",",
                                       "longer than one vector of bytes"};
  GString *text = g_string_new(NULL);
  for (int n = g_rand_int_range(random, 0, 24); n > 0; n--)
    g_string_append(text, tokens[g_rand_int_range(random, 0, G_N_ELEMENTS(tokens))]);
  return text;
}

static void test_agrees_with_libcsv(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  guint n_compared = 0;
  for (guint i = 0; i < ROUNDS; i++) {
    g_autoptr(GString) text = random_text(random);
    g_autoptr(GString) expected = g_string_new(NULL);
    g_autoptr(GString) actual = g_string_new(NULL);
    if (!transcribe_with_libcsv(text, expected)) continue;
    transcribe(text->str, text->len, ',', actual);
    if (!g_string_equal(actual, expected)) g_test_message("text: %s", text->str);
    g_assert_cmpstr(actual->str, ==, expected->str);
    n_compared++;
  }
  g_assert_cmpuint(n_compared, >, ROUNDS / 5);
}

/* Whatever part of a text has been read, and however broken it is, cutting there changes nothing.
 */
static void test_pieces_split_alike(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  guint n_cuts = 0;
  for (guint i = 0; i < ROUNDS; i++) {
    g_autoptr(GString) text = random_text(random);
    char delimiter = i % 2 == 0 ? ',' : '\t';
    g_strdelimit(text->str, ",", delimiter);
    gsize n_read = g_rand_int_range(random, 0, (gint32)text->len + 1);
    g_autofree char *start = g_malloc0(n_read + PS_CSV_PADDING);
    gsize cut = ps_csv_whole_records(memcpy(start, text->str, n_read), n_read, delimiter);
    g_autoptr(GString) whole = g_string_new(NULL);
    g_autoptr(GString) pieces = g_string_new(NULL);
    guint32 n_lines = transcribe(text->str, cut, delimiter, pieces);
    n_lines += transcribe(text->str + cut, text->len - cut, delimiter, pieces);
    g_assert_cmpuint(transcribe(text->str, text->len, delimiter, whole), ==, n_lines);
    g_assert_cmpstr(pieces->str, ==, whole->str);
    n_cuts += cut > 0;
  }
  g_assert_cmpuint(n_cuts, >, ROUNDS / 3);
}

static void test_beyond_the_standard(void) {
  static const struct {
    const char *text;
    char delimiter;
    const char *records;
  } cases[] = {
      {"15\" screen,b\n", ',', "<15\" screen><b>/"},
      {"a, \"b,c\" ,d", ',', "<a><b,c><d>/"},
      {"a,\"open\nb,c\n", ',', "<a><\"open>!/<b><c>/"},
      {"\"a\"b,c\nd,e\n", ',', "<\"a\"b,c>!/<d><e>/"},
      {"\"Big\" one\tb\n", '\t', "<\"Big\" one><b>/"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GString) records = g_string_new(NULL);
    transcribe(cases[i].text, strlen(cases[i].text), cases[i].delimiter, records);
    g_assert_cmpstr(records->str, ==, cases[i].records);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/csv/agrees-with-libcsv", test_agrees_with_libcsv);
  g_test_add_func("/csv/pieces-split-alike", test_pieces_split_alike);
  g_test_add_func("/csv/beyond-the-standard", test_beyond_the_standard);
  return g_test_run();
}
