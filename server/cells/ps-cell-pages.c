#include "server/cells/ps-cell-pages.h"

#include "compute/cells/ps-read-plan.h"
#include "compute/cells/ps-row-reader.h"

enum {
  LONGEST_PAGE_US = 100000, /* as a move waits for it */
  MAX_PAGE_BYTES = 1000 << 20,
};

typedef enum {
  INCLUDES_LAST = 1 << 0,
  IS_REVERSED = 1 << 1,
  IS_GET = 1 << 2,
  WANTS_ANSWERS = 1 << 3,
  WANTS_SURPLUS = 1 << 4, /* versions beyond those that the family keeps */
  FILTER_IS_PROTOBUF = 1 << 5,
} Flags;

gboolean ps_pages_hold_answers(const PsCellRequest *request) {
  const PsCellFilter *filter = request->filter;
  return filter == NULL || (filter->source.bytes != NULL &&
                            (request->is_get || ps_filter_is_divisible(filter->root)));
}

static void put_query(GString *out, const PsCellQuery *query) {
  ps_put_u32(out, query->n_columns);
  for (guint i = 0; i < query->n_columns; i++) {
    ps_put_blob(out, query->columns[i].family);
    ps_put_blob(out, query->columns[i].qualifier);
  }
  ps_put_u32(out, query->n_family_times);
  for (guint i = 0; i < query->n_family_times; i++) {
    ps_put_blob(out, query->family_times[i].family);
    ps_put_time_range(out, query->family_times[i].time);
  }
  ps_put_time_range(out, query->time);
  ps_put_u32(out, (guint32)query->max_versions);
  ps_put_u32(out, (guint32)query->family_limit);
  ps_put_u32(out, (guint32)query->family_offset);
}

static void take_query(PsReader *reader, PsCellQuery *query) {
  query->n_columns = ps_take_count(reader, 2 * sizeof(guint32));
  PsColumnName *columns = g_new(PsColumnName, query->n_columns);
  for (guint i = 0; i < query->n_columns; i++) {
    columns[i].family = ps_take_blob(reader);
    columns[i].qualifier = ps_take_blob(reader);
  }
  query->columns = columns;
  query->n_family_times = ps_take_count(reader, sizeof(PsTimeRange));
  PsFamilyTime *times = g_new(PsFamilyTime, query->n_family_times);
  for (guint i = 0; i < query->n_family_times; i++) {
    times[i].family = ps_take_blob(reader);
    times[i].time = ps_take_time_range(reader);
  }
  query->family_times = times;
  query->time = ps_take_time_range(reader);
  query->max_versions = (gint32)ps_take_u32(reader);
  query->family_limit = (gint32)ps_take_u32(reader);
  query->family_offset = (gint32)ps_take_u32(reader);
}

void ps_put_page_request(GString *out, const PsCellRange *range) {
  const PsCellRequest *request = range->request;
  const PsCellFilter *filter = request->filter;
  gboolean wants_answers = ps_pages_hold_answers(request);
  guint flags = (range->includes_last ? INCLUDES_LAST : 0) |
                (range->is_reversed ? IS_REVERSED : 0) | (request->is_get ? IS_GET : 0) |
                (wants_answers ? WANTS_ANSWERS : 0);
  if (filter != NULL && filter->is_protobuf) flags |= FILTER_IS_PROTOBUF;
  if (filter != NULL && (filter->root->traits & PS_FILTER_JUMPS_VERSIONS)) flags |= WANTS_SURPLUS;
  ps_put_u8(out, (guint8)flags);
  ps_put_blob(out, range->last);
  ps_put_blob(out, filter != NULL && wants_answers ? filter->source : (PsBlob){0});
  put_query(out, request->query);
}

void ps_put_page_bounds(GString *out, const PsPageBounds *bounds) {
  ps_put_blob(out, bounds->first);
  ps_put_u8(out, (guint8)bounds->excludes_first);
  ps_put_u32(out, bounds->max_rows);
  ps_put_u32(out, bounds->max_bytes);
}

typedef struct {
  guint flags;
  PsCellRange range;
  PsCellQuery query;
  PsReadPlan plan;
  PsCellFilter *filter;
  guint32 max_rows, max_bytes;
  PsRow row;
  GString *out;
} Page;

static void page_clear(Page *page) {
  g_free((gpointer)page->query.columns);
  g_free((gpointer)page->query.family_times);
  ps_read_plan_clear(&page->plan);
  ps_cell_filter_free(page->filter);
  ps_row_release(&page->row);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Page, page_clear)

static gboolean take_question(Page *page, const PsCellTable *table, PsReader *question,
                              GError **error) {
  PsCellRange *range = &page->range;
  page->flags = ps_take_u8(question);
  range->includes_last = (page->flags & INCLUDES_LAST) != 0;
  range->is_reversed = (page->flags & IS_REVERSED) != 0;
  range->last = ps_take_blob(question);
  PsBlob filter = ps_take_blob(question);
  take_query(question, &page->query);
  range->first = ps_take_blob(question);
  range->excludes_first = ps_take_u8(question) != 0;
  page->max_rows = ps_take_u32(question);
  page->max_bytes = ps_take_u32(question);
  if (!ps_reader_is_done(question)) return ps_fail_unreadable(error);
  if (!ps_cell_query_check(&page->query, error) ||
      !ps_read_plan_init(&page->plan, &page->query, table, error))
    return FALSE;
  range->families = page->plan.families;
  range->n_families = page->plan.n_families;
  if (filter.bytes == NULL) return TRUE;
  page->filter = page->flags & FILTER_IS_PROTOBUF ? ps_cell_filter_decode(filter, error)
                                                  : ps_cell_filter_parse(filter, error);
  if (page->filter != NULL && range->is_reversed) ps_filter_reverse(page->filter->root);
  return page->filter != NULL;
}

/* Leaves out the versions that no filter would be shown. */
static void put_stored_cells(const Page *page, PsCellCursor *cursor) {
  GString *out = page->out;
  const PsFamilyChoice *last_choice = NULL;
  gint64 n_versions = 0;
  for (const PsFoundCell *found;
       out->len <= MAX_PAGE_BYTES && (found = cursor->next_cell(cursor)) != NULL;) {
    const PsFamilyChoice *choice = found->choice;
    if (found->starts_column) n_versions = 0;
    if (found->cell.timestamp >= choice->time.max) continue;
    if (found->cell.timestamp < choice->time.min ||
        (n_versions >= choice->family->max_versions && !(page->flags & WANTS_SURPLUS))) {
      cursor->skip_column(cursor);
      continue;
    }
    ps_put_u8(out, (guint8)((choice != last_choice ? PS_PAGE_STARTS_FAMILY : 0) |
                            (n_versions == 0 ? PS_PAGE_STARTS_COLUMN : 0) |
                            (found->is_expired ? PS_PAGE_IS_EXPIRED : 0)));
    if (choice != last_choice) ps_put_blob(out, found->cell.family);
    if (n_versions++ == 0) ps_put_blob(out, found->cell.qualifier);
    ps_put_u64(out, (guint64)found->cell.timestamp);
    ps_put_blob(out, found->cell.value);
    last_choice = choice;
  }
}

/* Returns: whether the row that the cursor is at went into the page. */
static gboolean put_row(Page *page, PsRowReader *reader, PsBlob key) {
  gboolean wants_answers = (page->flags & WANTS_ANSWERS) != 0;
  if (!wants_answers)
    ps_row_start(&page->row, key);
  else if (!ps_row_reader_read(reader, key, &page->row) || page->row.n_cells == 0)
    return FALSE;
  ps_put_blob(page->out, page->row.key);
  gsize start = ps_put_blob_start(page->out);
  if (wants_answers)
    ps_put_cells(page->out, &page->row);
  else
    put_stored_cells(page, reader->cursor);
  ps_put_blob_end(page->out, start);
  return TRUE;
}

/* Returns: whether the range may have more rows, after that of @page. */
static gboolean put_rows(Page *page, PsRowReader *reader) {
  gint64 until_us = g_get_monotonic_time() + LONGEST_PAGE_US;
  for (guint n_rows = 0;;) {
    PsBlob key = page->flags & IS_GET ? reader->cursor->next_row(reader->cursor)
                                      : ps_row_reader_next(reader);
    if (key.bytes == NULL) return FALSE;
    if (put_row(page, reader, key)) n_rows++;
    if (reader->input.error != NULL || ps_cell_range_is_one_row(&page->range)) return FALSE;
    if (n_rows >= page->max_rows || page->out->len >= MIN(page->max_bytes, MAX_PAGE_BYTES) ||
        g_get_monotonic_time() >= until_us)
      return TRUE;
  }
}

gboolean ps_serve_read_cells(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                             GString *reply, gpointer data, GError **error) {
  g_auto(PsGuest) guest = {.host = data};
  g_auto(Page) page = {.out = reply};
  if (!ps_guest_admit(&guest, question, error) ||
      !take_question(&page, guest.table, question, error))
    return FALSE;
  PsRowReader reader = {
      .cursor = ps_cells_read_here(guest.host->cells, guest.shards, guest.table, &page.range),
      .range = &page.range,
      .query = &page.query,
      .filter = page.filter != NULL ? page.filter->root : NULL};
  gboolean has_more = put_rows(&page, &reader);
  if (!ps_row_reader_close(&reader, error)) return FALSE;
  ps_put_blob(reply, (PsBlob){0});
  ps_put_blob(reply, has_more ? page.row.key : (PsBlob){0});
  if (reply->len <= MAX_PAGE_BYTES) return TRUE;
  g_autofree char *key = ps_blob_printable(page.row.key);
  return ps_cell_fail(error, PS_CELL_ERROR_ROW_TOO_BIG,
                      "Max row size allowed: %d, but the row is bigger than that; read '%s' in "
                      "parts, by naming columns",
                      MAX_PAGE_BYTES, key);
}
