/* Filters, as text and as protobuf: their answers, and their refusals. */
#include "cell-store.h"

/* The answers of these two tables are those of HBase 2.6.1. */
static const ReadCase texts[] = {
    {"key-only", "get=a2", "KeyOnlyFilter()", "a2(f:a@1= f:c@3= g:b@1=)"},
    {"key-only-length", "get=c1 columns=f:b", "KeyOnlyFilter(TRUE)",
     "c1(f:b@2=\\x00\\x00\\x00\\x02)"},
    {"first-key", "", "FirstKeyOnlyFilter()", "a1(f:a@3=x) a2(f:a@1=y) b1(g:a@3=z) c1(f:a@2=x)"},
    {"prefix", "columns=g", "PrefixFilter('a')", "a1(g:a@2=x) a2(g:b@1=y)"},
    {"prefix-reversed", "reversed columns=g", "PrefixFilter('a')", "a2(g:b@1=y) a1(g:a@2=x)"},
    {"two-prefixes", "columns=g", "PrefixFilter('c') OR PrefixFilter('a2')",
     "a2(g:b@1=y) c1(g:c@1=x)"},
    {"two-prefixes-reversed", "columns=g reversed", "PrefixFilter('b') OR PrefixFilter('a1')",
     "b1(g:a@3=z) a1(g:a@2=x)"},
    {"inclusive-stop", "columns=g", "InclusiveStopFilter('a2')", "a1(g:a@2=x) a2(g:b@1=y)"},
    {"inclusive-stop-reversed", "columns=g reversed", "InclusiveStopFilter('b1')",
     "c1(g:c@1=x) b1(g:a@3=z)"},
    {"page", "columns=g", "PageFilter(2)", "a1(g:a@2=x) a2(g:b@1=y)"},
    {"row", "columns=g", "RowFilter(>, 'binaryprefix:a')", "b1(g:a@3=z) c1(g:c@1=x)"},
    {"family", "", "FamilyFilter(!=, 'binary:f')",
     "a1(g:a@2=x) a2(g:b@1=y) b1(g:a@3=z) c1(g:c@1=x)"},
    {"qualifier", "", "QualifierFilter(>=, 'binary:c')", "a2(f:c@3=x) c1(g:c@1=x)"},
    {"value-finds-older-version", "", "ValueFilter(=, 'binary:y')",
     "a1(f:a@2=y) a2(f:a@1=y g:b@1=y)"},
    {"substring", "get=a1", "ValueFilter(=, 'substring:Y')", "a1(f:a@2=y f:ab@2=Y)"},
    {"regex", "columns=f", "ValueFilter(=, 'regexstring:^.y|Y')", "a1(f:ab@2=Y) c1(f:b@2=xy)"},
    {"regex-no-case", "get=a1", "ValueFilter(!=, 'regexstringnocase:[XY]')", "a1(f:b@3=z)"},
    {"column-prefix", "stop=a2", "ColumnPrefixFilter('a')", "a1(f:a@3=x f:ab@2=Y g:a@2=x)"},
    {"column-prefix-reversed", "reversed", "ColumnPrefixFilter('c')", "c1(g:c@1=x) a2(f:c@3=x)"},
    {"column-prefixes", "", "MultipleColumnPrefixFilter('c', 'ab')",
     "a1(f:ab@2=Y) a2(f:c@3=x) c1(g:c@1=x)"},
    {"column-range", "", "ColumnRangeFilter('a', false, 'b', true)",
     "a1(f:ab@2=Y f:b@3=z) a2(g:b@1=y) c1(f:b@2=xy)"},
    {"column-range-open", "", "ColumnRangeFilter('c', true, '', false)", "a2(f:c@3=x) c1(g:c@1=x)"},
    {"column-range-of-named", "columns=f:a,f:c", "ColumnRangeFilter('b', true, '', false)",
     "a2(f:c@3=x)"},
    {"column-count", "get=a1 versions=3", "ColumnCountGetFilter(2)", "a1(f:a@3=x f:ab@2=Y)"},
    {"column-page", "", "ColumnPaginationFilter(1, 2)", "a1(f:b@3=z) a2(g:b@1=y) c1(g:c@1=x)"},
    {"timestamps", "get=a1 versions=3", "TimestampsFilter(1, 3)", "a1(f:a@3=x f:a@1=x f:b@3=z)"},
    {"single-column", "columns=f:a,g", "SingleColumnValueFilter('f', 'a', =, 'binary:x')",
     "a1(f:a@3=x g:a@2=x) b1(g:a@3=z) c1(f:a@2=x g:c@1=x)"},
    {"single-column-needed", "columns=f:a,g",
     "SingleColumnValueFilter('f', 'a', =, 'binary:x', true, true)",
     "a1(f:a@3=x g:a@2=x) c1(f:a@2=x g:c@1=x)"},
    {"single-column-not-read", "columns=g", "SingleColumnValueFilter('f', 'a', =, 'binary:x')",
     "a1(g:a@2=x) a2(g:b@1=y) b1(g:a@3=z) c1(g:c@1=x)"},
    {"single-column-any-version", "columns=f:a",
     "SingleColumnValueFilter('f', 'a', =, 'binary:y', false, false)", "a1(f:a@3=x) a2(f:a@1=y)"},
    {"single-column-in-later-family", "",
     "SingleColumnValueFilter('g', 'c', =, 'binary:x', true, true)",
     "c1(f:a@2=x f:b@2=xy g:c@1=x)"},
    {"single-column-exclude", "",
     "SingleColumnValueExcludeFilter('f', 'a', =, 'binary:y', true, true)", "a2(f:c@3=x g:b@1=y)"},
    {"column-value", "", "ColumnValueFilter('f', 'b', <, 'binary:z')", "c1(f:b@2=xy)"},
    {"dependent-column", "", "DependentColumnFilter('g', 'a')", "a1(f:ab@2=Y g:a@2=x) b1(g:a@3=z)"},
    {"dependent-column-tested", "", "DependentColumnFilter('f', 'a', true, =, 'binary:y')",
     "a1(f:ab@2=Y g:a@2=x) a2(g:b@1=y)"},
    {"skip", "columns=f", "SKIP ValueFilter(=, 'binaryprefix:x')", "c1(f:a@2=x f:b@2=xy)"},
    {"skip-hides-the-key", "", "SKIP PrefixFilter('a')", ""},
    {"skip-spares-other-families", "", "SKIP ColumnValueFilter('g', 'c', =, 'binary:x')",
     "c1(g:c@1=x)"},
    {"while", "columns=g", "WHILE RowFilter(!=, 'binary:b1')", "a1(g:a@2=x) a2(g:b@1=y)"},
    {"while-ends-mid-row", "", "WHILE QualifierFilter(<, 'binary:b')", "a1(f:a@3=x f:ab@2=Y)"},
    {"while-sees-rejected-rows", "columns=g",
     "WHILE ValueFilter(!=, 'binary:y') AND RowFilter(!=, 'binary:a2')", "a1(g:a@2=x)"},
    {"while-misses-rejected-rows", "columns=g",
     "RowFilter(!=, 'binary:a2') AND WHILE ValueFilter(!=, 'binary:y')",
     "a1(g:a@2=x) b1(g:a@3=z) c1(g:c@1=x)"},
    {"and-in-order", "", "FirstKeyOnlyFilter() AND ValueFilter(=, 'binary:z')", "b1(g:a@3=z)"},
    {"and-in-other-order", "", "ValueFilter(=, 'binary:z') AND FirstKeyOnlyFilter()",
     "a1(f:b@3=z) b1(g:a@3=z)"},
    {"and-seeks-past-a-count", "", "ColumnPaginationFilter(1, 1) AND ColumnPrefixFilter('b')",
     "a1(f:b@3=z) c1(f:b@2=xy)"},
    {"reversed-and-does-not", "reversed",
     "ColumnPaginationFilter(1, 1) AND ColumnPrefixFilter('b')", "c1(f:b@2=xy)"},
    {"or-strips-own-cells", "get=a2",
     "ColumnPrefixFilter('c') AND KeyOnlyFilter() OR ColumnPrefixFilter('a')",
     "a2(f:a@1=y f:c@3=)"},
    {"or-of-hints", "get=a1", "ColumnPrefixFilter('b') OR ColumnPrefixFilter('ab')",
     "a1(f:ab@2=Y f:b@3=z)"},
    {"or-spares-a-counter", "get=a1 versions=3",
     "ColumnPaginationFilter(1, 1) OR TimestampsFilter(1)", "a1(f:a@1=x f:ab@2=Y)"},
    {"parentheses", "columns=g", "(PrefixFilter('b') OR PrefixFilter('c')) AND PageFilter(1)",
     "b1(g:a@3=z)"},
    {"loose-syntax", "columns=g", "(RowFilter (= 'binary:b1')OR(PrefixFilter('it''s)'))",
     "b1(g:a@3=z)"},
    {"batch", "batch=2 stop=a2 columns=f", "KeyOnlyFilter()", "a1(f:a@3= f:ab@2= ...) a1(f:b@3=)"},
};

static const ReadCase protobufs[] = {
    {"key-only", "get=b1", "KeyOnlyFilter{1:1}", "b1(g:a@3=\\x00\\x00\\x00\\x01)"},
    {"first-key", "get=a1", "FirstKeyOnlyFilter{}", "a1(f:a@3=x)"},
    {"prefix", "", "PrefixFilter{1:'b'}", "b1(g:a@3=z)"},
    {"inclusive-stop", "columns=g", "InclusiveStopFilter{1:'a1'}", "a1(g:a@2=x)"},
    {"page", "columns=g", "PageFilter{1:1}", "a1(g:a@2=x)"},
    {"row", "", "RowFilter{1:{1:2 2:BinaryComparator{1:{1:'b1'}}}}", "b1(g:a@3=z)"},
    {"no-op", "", "RowFilter{1:{1:6 2:BinaryComparator{1:{1:'b1'}}}}", ""},
    {"family", "get=a1", "FamilyFilter{1:{1:5 2:BinaryComparator{1:{1:'f'}}}}", "a1(g:a@2=x)"},
    {"qualifier", "get=a1", "QualifierFilter{1:{1:2 2:BinaryPrefixComparator{1:{1:'a'}}}}",
     "a1(f:a@3=x f:ab@2=Y g:a@2=x)"},
    {"substring", "get=c1", "ValueFilter{1:{1:2 2:SubstringComparator{1:'Y'}}}", "c1(f:b@2=xy)"},
    {"regex", "get=a1",
     "ValueFilter{1:{1:2 2:RegexStringComparator{1:'y' 2:2 3:'UTF-8' 4:'JAVA'}}}",
     "a1(f:a@2=y f:ab@2=Y)"},
    {"null", "get=b1", "ValueFilter{1:{1:3 2:NullComparator{}}}", "b1(g:a@3=z)"},
    {"bits", "get=a1", "ValueFilter{1:{1:2 2:BitComparator{1:{1:#02} 2:1}}}", "a1(f:b@3=z)"},
    {"component", "columns=g", "RowFilter{1:{1:2 2:BinaryComponentComparator{1:'2' 2:1}}}",
     "a2(g:b@1=y)"},
    {"column-prefix", "", "ColumnPrefixFilter{1:'c'}", "a2(f:c@3=x) c1(g:c@1=x)"},
    {"column-prefixes", "get=a1", "MultipleColumnPrefixFilter{1:'ab' 1:'b'}",
     "a1(f:ab@2=Y f:b@3=z)"},
    {"column-range", "get=a1", "ColumnRangeFilter{1:'a' 2:0 4:0}", "a1(f:ab@2=Y f:b@3=z)"},
    {"column-range-to-empty", "", "ColumnRangeFilter{2:1 3:'' 4:1}", ""},
    {"column-count", "get=a1", "ColumnCountGetFilter{1:1}", "a1(f:a@3=x)"},
    {"column-page", "get=a1", "ColumnPaginationFilter{1:1 2:2}", "a1(f:b@3=z)"},
    {"column-page-from-name", "get=a1", "ColumnPaginationFilter{1:2 3:'b'}", "a1(f:b@3=z g:a@2=x)"},
    {"timestamps", "get=a1", "TimestampsFilter{1:#01 2:1}", "a1(f:a@1=x)"},
    {"single-column", "columns=f:a,g",
     "SingleColumnValueFilter{1:'f' 2:'a' 3:2 4:BinaryComparator{1:{1:'y'}} 5:1 6:1}",
     "a2(f:a@1=y g:b@1=y)"},
    {"single-column-exclude", "columns=f",
     "SingleColumnValueExcludeFilter{1:{1:'f' 2:'a' 3:2 4:BinaryComparator{1:{1:'y'}} 5:1 6:1}}",
     "a2(f:c@3=x)"},
    {"column-value", "", "ColumnValueFilter{1:'g' 2:'a' 3:2 4:BinaryComparator{1:{1:'z'}}}",
     "b1(g:a@3=z)"},
    {"dependent-column", "", "DependentColumnFilter{1:{1:6} 2:'g' 3:'b' 4:1}", "a2(f:a@1=y)"},
    {"all", "", "FilterList{1:1 2:PrefixFilter{1:'c'} 2:FirstKeyOnlyFilter{}}", "c1(f:a@2=x)"},
    {"any", "columns=g", "FilterList{1:2 2:PrefixFilter{1:'c'} 2:PrefixFilter{1:'b'}}",
     "b1(g:a@3=z) c1(g:c@1=x)"},
    {"empty-list", "get=b1", "FilterList{1:2}", "b1(g:a@3=z)"},
    {"skip", "", "SkipFilter{1:ColumnPrefixFilter{1:'a'}}", "b1(g:a@3=z)"},
    {"while", "columns=g", "WhileMatchFilter{1:ColumnPrefixFilter{1:'a'}}", "a1(g:a@2=x)"},
    {"row-ranges", "columns=g", "MultiRowRangeFilter{1:{1:'c' 2:1} 1:{1:'a1' 2:0 3:'a2' 4:1}}",
     "a2(g:b@1=y) c1(g:c@1=x)"},
    {"row-ranges-overlap", "columns=g",
     "MultiRowRangeFilter{1:{1:'a2' 2:1 3:'b'} 1:{1:'a' 2:1 3:'c1'}}",
     "a1(g:a@2=x) a2(g:b@1=y) b1(g:a@3=z)"},
    {"row-ranges-reversed", "columns=g reversed",
     "MultiRowRangeFilter{1:{1:'b' 2:1 3:'c1'} 1:{2:1 3:'a1' 4:1}}", "b1(g:a@3=z) a1(g:a@2=x)"},
    {"row-ranges-let-siblings-see", "",
     "FilterList{1:1 2:SingleColumnValueFilter{1:'f' 2:'b' 3:2 4:BinaryComparator{1:{1:'z'}} 5:1 "
     "6:1} 2:KeyOnlyFilter{1:0} 2:FilterList{1:2 2:MultiRowRangeFilter{1:{1:'d' 2:1}} "
     "2:FamilyFilter{1:{1:2 2:BinaryComparator{1:{1:'g'}}}}}}",
     "a1(g:a@2=)"},
    {"fuzzy", "columns=g", "FuzzyRowFilter{1:{1:'?1' 2:#0100}}",
     "a1(g:a@2=x) b1(g:a@3=z) c1(g:c@1=x)"},
    {"fuzzy-recoded", "columns=g", "FuzzyRowFilter{1:{1:#0032 2:#02ff} 1:{1:#6300 2:#ff02} 2:1}",
     "a2(g:b@1=y) c1(g:c@1=x)"},
    {"fuzzy-reversed", "columns=g reversed", "FuzzyRowFilter{1:{1:'?1' 2:#0100}}",
     "c1(g:c@1=x) b1(g:a@3=z) a1(g:a@2=x)"},
};

/* Where HBase fails, or gives an answer that its own manual contradicts. */
static const ReadCase improvements[] = {
    {"column-count-in-a-scan", "", "ColumnCountGetFilter(1)",
     "a1(f:a@3=x) a2(f:a@1=y) b1(g:a@3=z) c1(f:a@2=x)"},
    {"or-of-hints-reversed", "reversed", "ColumnPrefixFilter('c') OR ColumnPrefixFilter('ab')",
     "c1(g:c@1=x) a2(f:c@3=x) a1(f:ab@2=Y)"},
    {"needed-column-reversed", "reversed",
     "SingleColumnValueFilter('g', 'b', =, 'binary:y', true, true)", "a2(f:a@1=y f:c@3=x g:b@1=y)"},
    {"huge-column-page", "get=a2", "ColumnPaginationFilter(2147483647, 2)", "a2(g:b@1=y)"},
    {"mixed-group", "columns=g",
     "(PrefixFilter('c') OR PrefixFilter('a') AND\nSKIP ValueFilter(=, 'binary:y'))",
     "a2(g:b@1=y) c1(g:c@1=x)"},
};

static const struct {
  const char *filter, *words;
} refusals[] = {
    {"", "at its end: a filter is missing"},
    {"KeyOnlyFilter() AND", "at its end: a filter is missing"},
    {"KeyOnlyFilter() and PageFilter(1)",
     "at byte 17 (and PageFilter(1)): keywords are in capitals"},
    {"skip KeyOnlyFilter()", "write SKIP or WHILE"},
    {"NOT KeyOnlyFilter()", "there is no NOT"},
    {"KeyOnlyFilter() PageFilter(1)", "join filters with AND or OR"},
    {"KeyOnlyFilter())", "at byte 16 ()): this ) closes nothing"},
    {"KeyOnlyFilter", "needs ( after it"},
    {"PrefixFilter(\"a\")", "at byte 14 (\"a\")): text takes single quotes"},
    {"PrefixFilter(a)", "text needs single quotes; write 'a'"},
    {"PrefixFilter('a)", "at byte 14 ('a)): the quote is never closed"},
    {"PrefixFilter('it's')", "write '' for a quote"},
    {"PrefixFilter('a'", "the arguments are never closed"},
    {"PrefixFilter()", "cannot take 0 arguments; write PrefixFilter('prefix')"},
    {"SingleColumnValueFilter('f', 'a', =, 'binary:x', true)", "cannot take 5 arguments"},
    {"PrefixFiltre('a')", "did you mean \"PrefixFilter\"?"},
    {"PageFilter('1')", "write 1 without them"},
    {"PageFilter(-1)", "the page size is -1; give 0 or more"},
    {"PageFilter(9223372036854775808)", "a whole number below 2^63"},
    {"ColumnPaginationFilter(1, 2147483648)", "at byte 27 (2147483648)): 2147483648 is out of"},
    {"TimestampsFilter(1, -1)", "a timestamp is -1"},
    {"KeyOnlyFilter(yes)", "give true or false"},
    {"MultipleColumnPrefixFilter('a', 'b', 'a')", "give 'a' once"},
    {"RowFilter(==, 'binary:a')", "give one of < <= = != >= >"},
    {"RowFilter(=, 'a')", "write 'binary:a'"},
    {"RowFilter(=, 'binry:a')", "did you mean \"binary\"?"},
    {"RowFilter(<, 'substring:a')", "write = or !="},
    {"RowFilter(=, 'regexstring:*a')", "in the regular expression '*a', a *"},
    {"(PageFilter(1) AND SKIP WHILE KeyOnlyFilter())", "write SKIP (WHILE ...)"},
    {"RandomRowFilter{}", "filter.RandomRowFilter is not supported; use HBase's own filters: Filt"},
    {"RowFilter{1:{1:2 2:Mine{}}}", "filter.Mine is not supported; use HBase's own comparators"},
    {"FilterList{1:1 2:PageFilter{}}", "filterBytes: in a PageFilter, its fields are malformed"},
    {"FilterList{1:3}", "the operator is 3"},
    {"RowFilter{1:{1:7 2:NullComparator{}}}", "the operator is 7"},
    {"RowFilter{1:{1:2}}", "the comparator is missing"},
    {"RowFilter{1:{1:2 2:BitComparator{1:{1:'a'} 2:4}}}", "the operator is 4"},
    {"RowFilter{1:{1:2 2:LongComparator{1:{1:'a'}}}}", "not a long of 8 bytes"},
    {"RowFilter{1:{1:2 2:RegexStringComparator{1:'a' 2:0 3:'GBK'}}}", "the charset GBK"},
    {"RowFilter{1:{1:2 2:RegexStringComparator{1:'a' 2:0 3:'' 4:'JONI'}}}", "the engine JONI"},
    {"MultiRowRangeFilter{}", "No ranges found"},
    {"MultiRowRangeFilter{1:{1:'b' 3:'a'}}", "from 'b' to 'a' is empty"},
    {"FuzzyRowFilter{1:{1:'ab' 2:#00}}", "a mask does not fit"},
    {"{1:1}", "not a protobuf Filter"},
};

static void assert_refused(const char *filter, const char *words) {
  g_autoptr(GError) error = NULL;
  g_assert_null(cell_filter_new(filter, &error));
  gboolean names_class = g_str_has_suffix(filter, "}") && *filter != '{';
  assert_cell_error(
      &error, names_class ? PS_CELL_ERROR_DO_NOT_RETRY : PS_CELL_ERROR_ILLEGAL_ARGUMENT, words);
}

static void test_refusals(void) {
  for (gsize i = 0; i < G_N_ELEMENTS(refusals); i++)
    assert_refused(refusals[i].filter, refusals[i].words);
}

static void test_limits(void) {
  static const struct {
    const char *opening, *middle, *closing;
    guint n_repeats;
    const char *words;
  } excesses[] = {
      {"(", "KeyOnlyFilter()", ")", 100000, "nested too deeply"},
      {"SKIP ", "KeyOnlyFilter()", "", 100000, "nested too deeply"},
      {"SkipFilter{1:", "FirstKeyOnlyFilter{}", "}", 500, "nested too deeply"},
      {"KeyOnlyFilter() OR ", "KeyOnlyFilter()", "", 200000, "and can have 2097152"},
      {"RowFilter(=, 'regexstring:a') OR ", "KeyOnlyFilter()", "", 1001, "1000 regular"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(excesses); i++) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint n = 0; n < excesses[i].n_repeats; n++) g_string_append(text, excesses[i].opening);
    g_string_append(text, excesses[i].middle);
    for (guint n = 0; n < excesses[i].n_repeats; n++) g_string_append(text, excesses[i].closing);
    assert_refused(text->str, excesses[i].words);
  }
}

static void test_while_prefix(void) {
  g_autoptr(CellStore) store = cell_store_new_sample();
  g_autofree char *answer =
      cell_store_read(store, "columns=g", ps_cell_filter_while_prefix(ps_blob_of_text("a")), NULL);
  g_autofree char *spelled =
      cell_store_read(store, "columns=g", cell_filter_new("WHILE PrefixFilter('a')", NULL), NULL);
  g_assert_true(g_str_has_prefix(answer, "a1(g:a@2="));
  g_assert_cmpstr(answer, ==, spelled);
}

static void mutate(GString *source, const GString *other) {
  for (int n_changes = g_test_rand_int_range(1, 4); n_changes > 0 && source->len > 0; n_changes--) {
    gint32 at = g_test_rand_int_range(0, (gint32)source->len);
    gint32 from = g_test_rand_int_range(0, (gint32)other->len);
    switch (g_test_rand_int_range(0, 4)) {
      case 0:
        source->str[at] = (char)(source->str[at] ^ 1 << g_test_rand_int_range(0, 8));
        break;
      case 1:
        source->str[at] = other->str[from];
        break;
      case 2:
        g_string_erase(source, at, 1);
        break;
      default:
        g_string_insert_len(source, at, other->str + from,
                            g_test_rand_int_range(0, (gint32)other->len - from + 1));
    }
  }
}

static GString *draw_source(gboolean is_text) {
  return is_text ? g_string_new(texts[g_test_rand_int_range(0, G_N_ELEMENTS(texts))].filter)
                 : cell_filter_encode(
                       protobufs[g_test_rand_int_range(0, G_N_ELEMENTS(protobufs))].filter);
}

/* A damaged filter is refused with a message, or reads alike with and without hints. */
static void test_mutations(gconstpointer is_text) {
  enum { N_MUTANTS = 30000 };
  PsCellFilter *(*make)(PsBlob, GError **) = is_text ? ps_cell_filter_parse : ps_cell_filter_decode;
  g_autoptr(CellStore) store = cell_store_new_sample();
  guint n_read = 0;
  for (guint i = 0; i < N_MUTANTS; i++) {
    g_autoptr(GString) source = draw_source(is_text != NULL);
    g_autoptr(GString) other = draw_source(is_text != NULL);
    mutate(source, other);
    /* With no NUL after it, so that a sanitizer sees any read past its end. */
    g_autofree guint8 *exact = g_memdup2(source->str, source->len);
    PsBlob mutant = {exact, source->len};
    g_autoptr(GError) error = NULL;
    PsCellFilter *filter = make(mutant, &error);
    if (filter == NULL) {
      g_assert_true(error->domain == PS_CELL_ERROR);
      g_assert_true(g_utf8_validate(error->message, -1, NULL));
      continue;
    }
    const char *options = g_test_rand_bit() ? "versions=2" : "stepwise reversed";
    store->ignores_hints = FALSE;
    g_autofree char *hinted = cell_store_read(store, options, filter, NULL);
    store->ignores_hints = TRUE;
    g_autofree char *plodding = cell_store_read(store, options, make(mutant, NULL), NULL);
    g_assert_cmpstr(hinted, ==, plodding);
    n_read++;
  }
  g_assert_cmpuint(n_read, >, N_MUTANTS / 100);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add_read_cases("/cell-filter/text", texts, G_N_ELEMENTS(texts));
  add_read_cases("/cell-filter/protobuf", protobufs, G_N_ELEMENTS(protobufs));
  add_read_cases("/cell-filter/improved", improvements, G_N_ELEMENTS(improvements));
  g_test_add_func("/cell-filter/refusals", test_refusals);
  g_test_add_func("/cell-filter/limits", test_limits);
  g_test_add_func("/cell-filter/while-prefix", test_while_prefix);
  g_test_add_data_func("/cell-filter/mutated-text", "text", test_mutations);
  g_test_add_data_func("/cell-filter/mutated-protobuf", NULL, test_mutations);
  return g_test_run();
}
