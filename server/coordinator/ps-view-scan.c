/* Beginning a scan, and turning its pages. */
#include "server/coordinator/ps-view-private.h"

enum {
  /* Enough for HBase's Java client, which reads 20 rows and then opens another scan. */
  FIRST_PAGE_ROWS = 24,
  USUAL_PAGE_BYTES = 1 << 20, /* pages double until they pass this */
};

PsViewScan *ps_view_scan_new(PsVersion *version, PsCellTableKind kind) {
  PsViewScan *scan = g_new(PsViewScan, 1);
  *scan = (PsViewScan){.version = version,
                       .kind = kind,
                       .page_first = g_string_new(NULL),
                       .most_rows = FIRST_PAGE_ROWS};
  return scan;
}

void ps_view_scan_free(PsViewScan *scan) {
  g_clear_pointer(&scan->page, ps_view_page_unref);
  g_clear_pointer(&scan->partitions, g_array_unref);
  g_clear_pointer(&scan->attributes, g_array_unref);
  g_clear_pointer(&scan->census, ps_version_unref);
  g_string_free(scan->page_first, TRUE);
  g_free(scan->selection);
  ps_version_unref(scan->version);
  g_free(scan);
}

static gsize measure_sections(const GArray *sections) {
  enum { USUAL_TEXT_BYTES = 64 };
  return sections != NULL ? sections->len * (sizeof(PsViewSection) + USUAL_TEXT_BYTES) : 0;
}

gsize ps_view_scan_bytes(const PsViewScan *scan) {
  return sizeof *scan + scan->page_first->len + (scan->page != NULL ? scan->page->n_bytes : 0) +
         measure_sections(scan->partitions) + measure_sections(scan->attributes);
}

gboolean ps_view_scan_begin(PsViewScan *scan, const PsCellRange *range, GError **error) {
  if (scan->has_begun) return TRUE;
  gboolean has_pairs = scan->kind == PS_TABLE_PAIRS;
  scan->is_get = ps_cell_range_is_one_row(range);
  if (scan->is_get) {
    scan->selection = ps_view_key_text(range->first, has_pairs ? error : NULL);
    scan->has_begun = scan->selection != NULL || !has_pairs;
  } else {
    scan->has_begun = !has_pairs || ps_view_aim(scan, range, error);
  }
  return scan->has_begun;
}

gboolean ps_view_scan_shows(const PsViewScan *scan, const PsCellRange *range,
                            const PsFamilyChoice *choice) {
  if (scan->kind == PS_TABLE_RECORDS || !range->names_no_columns) return TRUE;
  gboolean has_selector = scan->selection != NULL && *scan->selection == '{';
  return g_str_equal(choice->family->name, PS_STATS_FAMILY) == has_selector;
}

const GArray *ps_view_scan_partitions(PsViewScan *scan, const PsViewCall *call, GError **error) {
  if (scan->partitions != NULL) return scan->partitions;
  scan->census = ps_coordinator_census(call->coordinator, scan->version, error);
  if (scan->census != NULL) scan->partitions = ps_view_partitions(scan->census);
  return scan->partitions;
}

const GArray *ps_view_scan_attributes(PsViewScan *scan) {
  if (scan->attributes == NULL) scan->attributes = ps_view_attributes(scan->version->schema);
  return scan->attributes;
}

static PsViewPage *next_page(PsViewScan *scan, const PsViewCall *call, const PsCellRange *walk,
                             GError **error) {
  const GArray *sections = scan->kind == PS_TABLE_RECORDS
                               ? ps_view_scan_partitions(scan, call, error)
                               : ps_view_scan_attributes(scan);
  if (sections == NULL) return NULL;
  const PsViewSection *section = ps_view_section_find(sections, walk);
  if (section == NULL)
    return scan->kind == PS_TABLE_RECORDS || ps_view_stats_check(call, error) ? ps_view_page_new()
                                                                              : NULL;
  PsViewPage *page = (scan->kind == PS_TABLE_RECORDS ? ps_view_records_turn : ps_view_pairs_turn)(
      call, section, walk, scan->most_rows, error);
  if (page == NULL) return NULL;

  if (page->n_bytes > 2 * (gsize)USUAL_PAGE_BYTES)
    scan->most_rows = MAX(page->rows->len / 2, 1);
  else if (page->through != NULL && page->n_bytes < USUAL_PAGE_BYTES)
    scan->most_rows = MIN(scan->most_rows * 2, PS_MOST_PAGE_ROWS);
  const char *edge = ps_view_section_exit(section, walk->is_reversed);
  if (page->through == NULL && *edge != '\0') ps_view_page_end_at(page, edge);
  return page;
}

static PsViewPage *make_page(PsViewScan *scan, const PsViewCall *call, const PsCellRange *walk,
                             GError **error) {
  if (scan->selection == NULL)
    return scan->is_get ? ps_view_page_new() : next_page(scan, call, walk, error);
  return scan->kind == PS_TABLE_RECORDS
             ? ps_view_record_get(call, scan->selection, error)
             : ps_view_selection(call, scan->selection, scan->is_get, error);
}

/* A fetch may resume at a row before the page, if the last one looked ahead. */
static gboolean page_reaches_back(const PsViewScan *scan, const PsCellRange *walk) {
  if (scan->page == NULL) return FALSE;
  if (scan->selection != NULL || scan->page_first->len == 0) return TRUE;
  PsCellRange since = {.first = ps_blob_of_string(scan->page_first),
                       .excludes_first = scan->page_excludes_first && !walk->excludes_first,
                       .is_reversed = walk->is_reversed};
  return walk->first.length > 0 && ps_range_place(&since, walk->first) == 0;
}

static gboolean turn_page(PsViewScan *scan, const PsViewCall *call, const PsCellRange *walk,
                          GError **error) {
  PsViewPage *page = make_page(scan, call, walk, error);
  if (page == NULL) return FALSE;
  ps_blob_assign(scan->page_first, walk->first);
  scan->page_excludes_first = walk->excludes_first;
  g_clear_pointer(&scan->page, ps_view_page_unref);
  scan->page = page;
  return TRUE;
}

const PsViewRow *ps_view_scan_seek(PsViewScan *scan, const PsViewCall *call,
                                   const PsCellRange *walk, GError **error) {
  if (!page_reaches_back(scan, walk) && !turn_page(scan, call, walk, error)) return NULL;
  for (;;) {
    const PsViewRow *row = ps_view_page_seek(scan->page, walk);
    if (row != NULL || scan->page->through == NULL) return row;
    PsCellRange rest = *walk;
    PsBlob through = ps_blob_of_text(scan->page->through);
    int place = ps_range_place(walk, through);
    if (place > 0) return NULL;
    if (place == 0) {
      rest.first = through;
      rest.excludes_first = TRUE;
    }
    if (!turn_page(scan, call, &rest, error)) return NULL;
  }
}
