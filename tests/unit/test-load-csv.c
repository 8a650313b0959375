/* The CSV splitter, against libcsv and against itself when its text is cut into pieces. */
#include "csv-transcript.h"

enum { ROUNDS = 30000 };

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
    n_compared += (guint)csv_check_with_libcsv(text);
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
    n_cuts += csv_check_cut(text, n_read, delimiter) > 0;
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
    csv_transcribe(cases[i].text, strlen(cases[i].text), cases[i].delimiter, records);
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
