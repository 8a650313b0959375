/* Comparators. What matches is what matches in Java 17. */
#include "cell-store.h"
#include "compute/cells/compare/ps-comparator.h"

#define BYTES(literal) \
  { (const guint8 *)(literal), sizeof(literal) - 1 }

static int sign_of_order(const PsComparator *comparator, PsBlob stored, GError **error) {
  PsFilterInput input = {.row = ps_blob_of_text("r")};
  int order = ps_comparator_order(comparator, stored, &input);
  if (input.scratch != NULL) g_string_free(input.scratch, TRUE);
  if (error == NULL) g_assert_no_error(input.error);
  if (input.error != NULL) g_propagate_error(error, input.error);
  return (order > 0) - (order < 0);
}

static const struct {
  const char *pattern;
  PsBlob match, mismatch;
} regexes[] = {
    {"^a.c$", BYTES("a\nc\r\n"), BYTES("abc\n\n")},
    {"(?-s)a.c", BYTES("a\vc"), BYTES("a\rc")},
    {"(?m)^b$", BYTES("a\rb\u2028c"), BYTES("a\fb")},
    {"(?md)^b$", BYTES("a\nb\nc"), BYTES("a\rb")},
    {"(?m)^$", BYTES("\n"), BYTES("")},
    {"(?i)ké", BYTES("Ké"), BYTES("kÉ")},
    {"(?i)[j-l]", BYTES("K"), BYTES("\u212A")},
    {"(?iu)éi", BYTES("Éİ"), BYTES("ei")},
    {"((?i)a|b)c", BYTES("Bc"), BYTES("bC")},
    {"\\bé\\b", BYTES("❤\uFE0Fé."), BYTES("aé")},
    {"^\\w\\d\\s$", BYTES("_1\v"), BYTES("é1 ")},
    {"\\p{Alpha}\\p{Lu}\\P{IsGreek}", BYTES("aÉb"), BYTES("éÉb")},
    {"\\u00e9\\uD83D\\uDE00\\x41\\0102\\cJ", BYTES("é😀AB\n"), BYTES("u00e9")},
    {"\\Q.*\\E+", BYTES(".**"), BYTES("ab")},
    {"^[]a-c-]+[^\\d]$", BYTES("]b-x"), BYTES("]b-1")},
    {"^[:alpha:]$", BYTES(":"), BYTES("b")},
    {"(?<x>a|b)\\k<x>\\11", BYTES("bbb1"), BYTES("bb\t")},
    {"(?<!a)b{2,3}+(?=c)", BYTES("bbc"), BYTES("abbc")},
    {"^a\\x00b", BYTES("a\0b"), BYTES("a\377b")},
    {"^.z$", BYTES("\xE2\x82z"), BYTES("\xFF\xFFz")},
    {"^\\uFFFD$", BYTES("\xED\xA0\x80"), BYTES("\xC0\x80")},
};

static void test_regexes(void) {
  g_autoptr(PsCellFilter) owner = ps_cell_filter_new();
  g_autoptr(GError) error = NULL;
  for (gsize i = 0; i < G_N_ELEMENTS(regexes); i++) {
    g_test_message("%s", regexes[i].pattern);
    PsComparator *regex = ps_comparator_regex(owner, ps_blob_of_text(regexes[i].pattern),
                                              PS_REGEX_DOTALL, PS_CHARSET_UTF_8, &error);
    g_assert_no_error(error);
    g_assert_cmpint(sign_of_order(regex, regexes[i].match, NULL), ==, 0);
    g_assert_cmpint(sign_of_order(regex, regexes[i].mismatch, NULL), ==, -1);
  }
}

static void test_regex_options(void) {
  g_autoptr(PsCellFilter) owner = ps_cell_filter_new();
  PsBlob two = ps_blob_of_text("^Ã.$"), e_acute = ps_blob_of_text("é");
  const PsComparator *latin = ps_comparator_regex(owner, two, 0, PS_CHARSET_ISO_8859_1, NULL);
  const PsComparator *ascii = ps_comparator_regex(owner, two, 0, PS_CHARSET_US_ASCII, NULL);
  const PsComparator *literal =
      ps_comparator_regex(owner, two, PS_REGEX_LITERAL, PS_CHARSET_UTF_8, NULL);
  g_assert_cmpint(sign_of_order(latin, e_acute, NULL), ==, 0);
  g_assert_cmpint(sign_of_order(ascii, e_acute, NULL), ==, -1);
  g_assert_cmpint(sign_of_order(literal, two, NULL), ==, 0);
}

static void test_refused_regexes(void) {
  static const struct {
    const char *pattern, *words;
  } refusals[] = {
      {"[a-z&&[^b]]", "cannot hold [ or &&"},
      {"[[:alpha:]]", "cannot hold [ or &&"},
      {"[b-a]", "runs backwards"},
      {"[a", "[ is never closed"},
      {"(a", "( is never closed"},
      {"a)", "closes nothing"},
      {"a{,2}", "opens no count"},
      {"(*UCP)a", "nothing to repeat"},
      {"(?U)a+", "no group that is supported"},
      {"(?x)a b", "no group that is supported"},
      {"(?1)", "no group that is supported"},
      {"(?<1>a)", "name is malformed"},
      {"a\\Kb", "malformed or not supported"},
      {"a\\", "malformed or not supported"},
      {"\\p{InGreek}", "no property"},
      {"(?i)\\p{Lu}", "cannot ignore case"},
      {"(?i)(a)\\1", "cannot ignore case"},
      {"(?<=a+)b", "lookbehind"},
  };
  g_autoptr(PsCellFilter) owner = ps_cell_filter_new();
  g_autoptr(GError) error = NULL;
  for (gsize i = 0; i < G_N_ELEMENTS(refusals); i++) {
    g_assert_null(ps_comparator_regex(owner, ps_blob_of_text(refusals[i].pattern), 0,
                                      PS_CHARSET_UTF_8, &error));
    assert_cell_error(&error, PS_CELL_ERROR_ILLEGAL_ARGUMENT, refusals[i].words);
  }
}

static void test_cost_of_regexes(void) {
  static const struct {
    const char *pattern;
    gsize n_bytes;
    gboolean is_too_costly;
  } searches[] = {
      {"^(a+)+$", 100, TRUE},
      {"a.*a.*\\d", 5 << 20, TRUE},
      {"^a.*b$", 5 << 20, FALSE},
      {"^(a|b)*$", 10000, FALSE},
  };
  g_autoptr(PsCellFilter) owner = ps_cell_filter_new();
  g_autoptr(GError) error = NULL;
  for (gsize i = 0; i < G_N_ELEMENTS(searches); i++) {
    g_autofree char *text = g_strnfill(searches[i].n_bytes, 'a');
    text[searches[i].n_bytes - 1] = 'b';
    PsComparator *regex = ps_comparator_regex(owner, ps_blob_of_text(searches[i].pattern),
                                              PS_REGEX_DOTALL, PS_CHARSET_UTF_8, NULL);
    int order = sign_of_order(regex, ps_blob_of_text(text), &error);
    if (searches[i].is_too_costly)
      assert_cell_error(&error, PS_CELL_ERROR_DO_NOT_RETRY, "use fewer repeats");
    else
      g_assert_cmpint(order, ==, 0);
  }
}

static void test_substrings(void) {
  static const struct {
    PsBlob given, match, mismatch;
  } substrings[] = {
      {BYTES("Éa"), BYTES("\0\xFFéA"), BYTES("ea")},
      {BYTES("ς"), BYTES("ΟΔΟΣ"), BYTES("ΣΟ")},
      {BYTES("i\u0307"), BYTES("İ"), BYTES("I")},
      {BYTES("\xFE"), BYTES("\xFF"), BYTES("")},
  };
  g_autoptr(PsCellFilter) owner = ps_cell_filter_new();
  for (gsize i = 0; i < G_N_ELEMENTS(substrings); i++) {
    PsComparator *substring = ps_comparator_substring(owner, substrings[i].given);
    g_assert_cmpint(sign_of_order(substring, substrings[i].match, NULL), ==, 0);
    g_assert_cmpint(sign_of_order(substring, substrings[i].mismatch, NULL), ==, -1);
  }
}

static void test_longs(void) {
  static const gint64 ascending[] = {G_MININT64, -256, -1, 0, 1, 255, 256, G_MAXINT64};
  g_autoptr(PsCellFilter) owner = ps_cell_filter_new();
  for (gsize i = 0; i < G_N_ELEMENTS(ascending); i++) {
    gint64 given = GINT64_TO_BE(ascending[i]);
    PsComparator *comparator = ps_comparator_long(owner, (PsBlob){(guint8 *)&given, 8}, NULL);
    for (gsize j = 0; j < G_N_ELEMENTS(ascending); j++) {
      gint64 stored = GINT64_TO_BE(ascending[j]);
      g_assert_cmpint(sign_of_order(comparator, (PsBlob){(guint8 *)&stored, 8}, NULL), ==,
                      (j > i) - (j < i));
    }
  }
}

static void test_decimals(void) {
  static const struct {
    int rank;
    PsBlob bytes;
  } numbers[] = {
      {0, BYTES("\x80\0\0\0\xFF")},     /* -1e2147483648 */
      {1, BYTES("\0\0\0\0\xFF\0")},     /* -256 */
      {2, BYTES("\0\0\0\1\xF1")},       /* -1.5 */
      {2, BYTES("\0\0\0\2\xFF\x6A")},   /* -1.50 */
      {3, BYTES("\0\0\0\0\xFF")},       /* -1 */
      {4, BYTES("\0\0\0\0\0")},         /* 0 */
      {4, BYTES("\0\0\0\5\0")},         /* 0.00000 */
      {5, BYTES("\x7F\xFF\xFF\xFF\1")}, /* 1e-2147483647 */
      {6, BYTES("\0\0\0\1\3\xE7")},     /* 99.9 */
      {7, BYTES("\0\0\0\0\x64")},       /* 100 */
      {7, BYTES("\xFF\xFF\xFF\xFE\1")}, /* 1e2 */
      {8, BYTES("\0\0\0\0\1\0\0\0\0\0\0\0\0")},
  };
  g_autoptr(PsCellFilter) owner = ps_cell_filter_new();
  for (gsize i = 0; i < G_N_ELEMENTS(numbers); i++) {
    PsComparator *comparator = ps_comparator_decimal(owner, numbers[i].bytes, NULL);
    for (gsize j = 0; j < G_N_ELEMENTS(numbers); j++)
      g_assert_cmpint(sign_of_order(comparator, numbers[j].bytes, NULL), ==,
                      CLAMP(numbers[j].rank - numbers[i].rank, -1, 1));
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/cell-compare/regexes", test_regexes);
  g_test_add_func("/cell-compare/regex-options", test_regex_options);
  g_test_add_func("/cell-compare/refused-regexes", test_refused_regexes);
  g_test_add_func("/cell-compare/cost-of-regexes", test_cost_of_regexes);
  g_test_add_func("/cell-compare/substrings", test_substrings);
  g_test_add_func("/cell-compare/longs", test_longs);
  g_test_add_func("/cell-compare/decimals", test_decimals);
  return g_test_run();
}
