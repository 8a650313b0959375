/* Gets and scans: what they answer, what they read to do so, and how they fail. */
#include "cell-store.h"

/* The answers are those of HBase 2.6.1. */
static const ReadCase cases[] = {
    {"everything", "", NULL,
     "a1(f:a@3=x f:ab@2=Y f:b@3=z g:a@2=x) a2(f:a@1=y f:c@3=x g:b@1=y) b1(g:a@3=z) c1(f:a@2=x "
     "f:b@2=xy g:c@1=x)"},
    {"get", "get=a2", NULL, "a2(f:a@1=y f:c@3=x g:b@1=y)"},
    {"get-miss", "get=a", NULL, ""},
    {"versions", "get=a1 versions=2 columns=f:a", NULL, "a1(f:a@3=x f:a@2=y)"},
    {"no-versions", "versions=0", NULL, ""},
    {"no-versions-of-named", "versions=0 columns=g:a", NULL, "a1(g:a@2=x) b1(g:a@3=z)"},
    {"columns-in-any-order", "get=a1 columns=g:a,f:b,f:a,f:b,f:zz", NULL,
     "a1(f:a@3=x f:b@3=z g:a@2=x)"},
    {"family-then-column", "get=a1 columns=f,f:b", NULL, "a1(f:b@3=z)"},
    {"column-then-family", "get=a2 columns=f:c,f", NULL, "a2(f:a@1=y f:c@3=x)"},
    {"empty-qualifier", "columns=f:", NULL, ""},
    {"time", "time=2-3", NULL, "a1(f:a@2=y f:ab@2=Y g:a@2=x) c1(f:a@2=x f:b@2=xy)"},
    {"time-exposes-older", "get=a1 time=0-2", NULL, "a1(f:a@1=x)"},
    {"empty-time", "time=2-2", NULL, ""},
    {"family-time", "time=3-4 g-time=1-2", NULL,
     "a1(f:a@3=x f:b@3=z) a2(f:c@3=x g:b@1=y) c1(g:c@1=x)"},
    {"family-limit", "get=a1 limit=2", NULL, "a1(f:a@3=x f:ab@2=Y g:a@2=x)"},
    {"family-offset", "get=a1 offset=1 limit=3 versions=3", NULL, "a1(f:a@2=y f:a@1=x f:ab@2=Y)"},
    {"family-limit-of-zero", "get=a1 limit=0", NULL, "a1(f:a@3=x g:a@2=x)"},
    {"bounds", "start=a2 stop=c1", NULL, "a2(f:a@1=y f:c@3=x g:b@1=y) b1(g:a@3=z)"},
    {"equal-bounds", "start=b1 stop=b1", NULL, "b1(g:a@3=z)"},
    {"equal-bounds-reversed", "start=b1 stop=b1 reversed", NULL, "b1(g:a@3=z)"},
    {"reversed", "reversed columns=g", NULL, "c1(g:c@1=x) b1(g:a@3=z) a2(g:b@1=y) a1(g:a@2=x)"},
    {"reversed-bounds", "reversed start=c stop=a1", NULL,
     "b1(g:a@3=z) a2(f:a@1=y f:c@3=x g:b@1=y)"},
    {"row-limit", "rows=2 columns=g", NULL, "a1(g:a@2=x) a2(g:b@1=y)"},
    {"batch", "batch=2 start=a2", NULL,
     "a2(f:a@1=y f:c@3=x ...) a2(g:b@1=y) b1(g:a@3=z) c1(f:a@2=x f:b@2=xy ...) c1(g:c@1=x)"},
    {"batch-and-row-limit", "batch=2 rows=1 start=a2", NULL, "a2(f:a@1=y f:c@3=x ...) a2(g:b@1=y)"},
    {"crossed-bounds", "start=c stop=a", NULL, ""},
    {"crossed-bounds-reversed", "start=a stop=c reversed", NULL, ""},
};

static void test_versions_of_family(void) {
  g_autoptr(CellStore) store = cell_store_new("VERSIONS", "2", NULL);
  cell_store_put(store, "r(f:a@3=x f:a@2=y f:a@1=z)");
  assert_answer(store, "get=r versions=9", NULL, "r(f:a@3=x f:a@2=y)");
  assert_answer(store, "get=r", "ValueFilter(=, 'binary:y')", "r(f:a@2=y)");
  assert_answer(store, "get=r", "ValueFilter(=, 'binary:z')", "");
}

static void test_least_versions(void) {
  g_autoptr(CellStore) store =
      cell_store_new("VERSIONS", "5", "MIN_VERSIONS", "1", "TTL", "100", NULL);
  cell_store_put(store, "r(f:a@9000000000000=v f:a@2=v f:a@1=v f:b@2=v f:b@1=v)");
  assert_answer(store, "versions=5", NULL, "r(f:a@9000000000000=v f:b@2=v)");
  assert_answer(store, "versions=5 columns=f:a,f:b", NULL,
                "r(f:a@9000000000000=v f:a@2=v f:b@2=v)");
  assert_answer(store, "versions=5 time=0-2", NULL, "r(f:a@1=v f:b@1=v)");
}

static void test_reads_only_what_it_needs(void) {
  enum { N = 2000, FEW = 10 };
  static const ReadCase frugal[] = {
      {"column", "get=wide columns=f:1500", NULL, "wide(f:1500@1=v)"},
      {"newest", "get=counter", NULL, "counter(f:n@2000=v g:n@1=v)"},
      {"tested", "get=counter", "ValueFilter(=, 'binary:v')", "counter(f:n@2000=v g:n@1=v)"},
      {"limit", "get=wide limit=1", NULL, "wide(f:0001@1=v g:n@1=v)"},
      {"first", "get=wide", "FirstKeyOnlyFilter()", "wide(f:0001@1=v)"},
      {"range", "get=wide", "ColumnRangeFilter('0900', true, '0901', false)", "wide(f:0900@1=v)"},
      {"prefixes", "start=wide stop=v reversed", "MultipleColumnPrefixFilter('0100', '1900')",
       "wide(f:0100@1=v f:1900@1=v)"},
      {"either", "get=wide", "ColumnPrefixFilter('1900') OR ColumnPrefixFilter('0100')",
       "wide(f:0100@1=v f:1900@1=v)"},
      {"row", "", "PrefixFilter('r1000') AND ColumnPrefixFilter('q')", "r1000(f:q@1=v)"},
      {"rows", "reversed", "PrefixFilter('r0500') OR PrefixFilter('r1500')",
       "r1500(f:q@1=v) r0500(f:q@1=v)"},
      {"page", "start=r", "PageFilter(1)", "r0001(f:q@1=v)"},
      {"ranges", "", "MultiRowRangeFilter{1:{1:'r0700' 2:1 3:'r0701'} 1:{1:'r1999' 3:'s'}}",
       "r0700(f:q@1=v) r2000(f:q@1=v)"},
      {"fuzzy", "", "FuzzyRowFilter{1:{1:'r?777' 2:#0001000000}}", "r0777(f:q@1=v) r1777(f:q@1=v)"},
  };
  g_autoptr(CellStore) store = cell_store_new("VERSIONS", "100000", NULL);
  g_autoptr(GString) rows = g_string_new("wide(g:n@1=v) counter(g:n@1=v)");
  for (int i = 1; i <= N; i++)
    g_string_append_printf(rows, " wide(f:%04d@1=v) counter(f:n@%d=v) r%04d(f:q@1=v)", i, i, i);
  cell_store_put(store, rows->str);
  for (gsize i = 0; i < G_N_ELEMENTS(frugal); i++) {
    g_test_message("%s", frugal[i].name);
    assert_answer(store, frugal[i].options, frugal[i].filter, frugal[i].answer);
    g_assert_cmpuint(store->n_cells_read, <, FEW);
    g_assert_cmpuint(store->n_rows_read, <, 2 * FEW);
  }
}

static void test_refusals(void) {
  static const struct {
    const char *options, *filter;
    PsCellError code;
    const char *words;
  } refusals[] = {
      {"get=", NULL, PS_CELL_ERROR_ILLEGAL_ARGUMENT, "Row length is 0"},
      {"get=a1 versions=0", NULL, PS_CELL_ERROR_DO_NOT_RETRY, "versions must be positive"},
      {"time=3-2", "KeyOnlyFilter()", PS_CELL_ERROR_ILLEGAL_ARGUMENT, "maxStamp is smaller"},
      {"get=a1 g-time=0--1", NULL, PS_CELL_ERROR_ILLEGAL_ARGUMENT, "cannot be negative"},
      {"get=a1 columns=h", NULL, PS_CELL_ERROR_NO_SUCH_COLUMN_FAMILY, "Column family h"},
      {"columns=f,h:a", NULL, PS_CELL_ERROR_NO_SUCH_COLUMN_FAMILY, "Column family h"},
      {"batch=2", "KeyOnlyFilter() OR PageFilter(1)", PS_CELL_ERROR_INCOMPATIBLE_FILTER,
       "leave out batchSize"},
      {"", "ValueFilter{1:{1:2 2:LongComparator{1:{1:#0000000000000001}}}}",
       PS_CELL_ERROR_DO_NOT_RETRY, "LongComparator met 1 bytes in row 'a1'"},
  };
  g_autoptr(CellStore) store = cell_store_new_sample();
  g_autoptr(GError) error = NULL;
  for (gsize i = 0; i < G_N_ELEMENTS(refusals); i++) {
    PsCellFilter *filter = cell_filter_new(refusals[i].filter, NULL);
    g_assert_null(cell_store_read(store, refusals[i].options, filter, &error));
    assert_cell_error(&error, refusals[i].code, refusals[i].words);
  }
}

static void test_row_too_big(void) {
  enum { VALUE_BYTES = 1 << 30 };
  g_autoptr(CellStore) store = cell_store_new_sample();
  g_autoptr(GError) error = NULL;
  g_autofree guint8 *value = g_malloc0(VALUE_BYTES);
  store->false_value = (PsBlob){value, VALUE_BYTES};
  g_assert_null(cell_store_read(store, "get=b1", NULL, &error));
  assert_cell_error(&error, PS_CELL_ERROR_ROW_TOO_BIG, "read 'b1' in parts");
  assert_answer(store, "get=b1", "KeyOnlyFilter()", "b1(g:a@3=)");
}

static PsCellScan *start_scan(PsScanBounds bounds) {
  return ps_cell_scan_new(&(PsCellQuery)PS_CELL_QUERY_INIT, &bounds, NULL, NULL);
}

static void assert_next(CellStore *store, PsCellScan *scan, const char *expected) {
  g_autoptr(GString) answer = g_string_new(NULL);
  g_assert_true(
      ps_cell_scan_next(scan, &store->spy, store->table, cell_store_write_result, answer, NULL));
  g_assert_cmpstr(answer->str, ==, expected);
}

static void test_writes_between_calls(void) {
  g_autoptr(CellStore) store = cell_store_new(NULL, NULL);
  cell_store_put(store, "b(f:1@1=old f:2@1=old) d(f:1@1=old)");
  g_autoptr(PsCellScan) scan = start_scan((PsScanBounds){.cells_per_result = 1});
  assert_next(store, scan, "b(f:1@1=old ...)");
  cell_store_put(store, "a(f:1@2=new) b(f:1@2=new f:2@2=new) c(f:1@2=new)");
  assert_next(store, scan, "b(f:2@1=old)");
  assert_next(store, scan, "c(f:1@2=new)");
  assert_next(store, scan, "d(f:1@1=old)");
  assert_next(store, scan, "");
  cell_store_put(store, "e(f:1@2=new)");
  assert_next(store, scan, "");
}

static void test_failure_lasts(void) {
  g_autoptr(CellStore) store = cell_store_new_sample();
  g_autoptr(PsCellScan) scan = start_scan((PsScanBounds){0});
  g_autoptr(GString) answer = g_string_new(NULL);
  g_autoptr(GError) error = NULL;
  for (int i = 0; i < 2; i++) {
    store->fails_on_close = i == 0;
    g_assert_false(ps_cell_scan_next(scan, &store->spy, store->table, cell_store_write_result,
                                     answer, &error));
    assert_cell_error(&error, PS_CELL_ERROR_DO_NOT_RETRY, "on fire");
  }
}

static void test_idle_scan_is_small(void) {
  enum { VALUE_BYTES = 100000, FEW_BYTES = 300 };
  static const guint8 value[VALUE_BYTES];
  g_autoptr(CellStore) store = cell_store_new_sample();
  g_autoptr(PsCellScan) scan = start_scan((PsScanBounds){.cells_per_result = 2});
  g_autoptr(GString) answer = g_string_new(NULL);
  store->false_value = (PsBlob){value, sizeof value};
  ps_cell_scan_next(scan, &store->spy, store->table, cell_store_write_result, answer, NULL);
  g_assert_cmpuint(ps_cell_scan_bytes(scan), >, 2 * sizeof value);
  ps_cell_scan_next(scan, &store->spy, store->table, cell_store_write_result, answer, NULL);
  g_assert_cmpuint(ps_cell_scan_bytes(scan), <, FEW_BYTES);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add_read_cases("/cell-read/answers", cases, G_N_ELEMENTS(cases));
  g_test_add_func("/cell-read/versions-of-family", test_versions_of_family);
  g_test_add_func("/cell-read/least-versions", test_least_versions);
  g_test_add_func("/cell-read/reads-only-what-it-needs", test_reads_only_what_it_needs);
  g_test_add_func("/cell-read/refusals", test_refusals);
  g_test_add_func("/cell-read/row-too-big", test_row_too_big);
  g_test_add_func("/cell-read/writes-between-calls", test_writes_between_calls);
  g_test_add_func("/cell-read/failure-lasts", test_failure_lasts);
  g_test_add_func("/cell-read/idle-scan-is-small", test_idle_scan_is_small);
  return g_test_run();
}
