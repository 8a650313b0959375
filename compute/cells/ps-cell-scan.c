#include "compute/cells/ps-read-plan.h"
#include "compute/cells/ps-row-reader.h"

struct PsCellScan {
  PsCellMemo memo; /* first, so that one pointer is both */
  PsCellQuery query;
  PsScanBounds bounds;
  gsize n_copied_bytes; /* after this struct: all that those two point to */
  PsCellFilter *filter;

  gboolean has_table; /* these two then tell it from a later one of its name */
  guint32 table_id;
  PsCellTableKind table_kind;

  GBytes *last_row; /* that was read, once one has been */
  gint64 n_rows_left;
  guint n_results_expected;
  gboolean is_read_out;
  GError *failure;

  /* Kept between calls only while some of its cells are still to be handed over. */
  PsRow row;
  guint n_cells_given;
};

static gsize bytes_to_copy(const PsCellQuery *query, const PsScanBounds *bounds) {
  gsize n_bytes = bounds->start.length + bounds->stop.length;
  for (guint i = 0; i < query->n_columns; i++)
    n_bytes +=
        sizeof(PsColumnName) + query->columns[i].family.length + query->columns[i].qualifier.length;
  for (guint i = 0; i < query->n_family_times; i++)
    n_bytes += sizeof(PsFamilyTime) + query->family_times[i].family.length;
  return n_bytes;
}

static PsBlob copy_blob(guint8 **room, PsBlob blob) {
  if (blob.bytes == NULL) return blob;
  PsBlob copy = {memcpy(*room, blob.bytes, blob.length), blob.length};
  *room += blob.length;
  return copy;
}

/* One allocation holds the scan and its request, as there may be very many idle ones. */
static PsCellScan *allocate_scan(const PsCellQuery *query, const PsScanBounds *bounds) {
  gsize n_bytes = bytes_to_copy(query, bounds);
  PsCellScan *scan = g_malloc(sizeof *scan + n_bytes);
  *scan = (PsCellScan){.query = *query, .bounds = *bounds, .n_copied_bytes = n_bytes};
  PsColumnName *columns = (PsColumnName *)(scan + 1);
  PsFamilyTime *times = (PsFamilyTime *)(columns + query->n_columns);
  guint8 *room = (guint8 *)(times + query->n_family_times);
  for (guint i = 0; i < query->n_columns; i++) {
    columns[i].family = copy_blob(&room, query->columns[i].family);
    columns[i].qualifier = copy_blob(&room, query->columns[i].qualifier);
  }
  for (guint i = 0; i < query->n_family_times; i++)
    times[i] = (PsFamilyTime){copy_blob(&room, query->family_times[i].family),
                              query->family_times[i].time};
  scan->query.columns = columns;
  scan->query.family_times = times;
  scan->bounds.start = copy_blob(&room, bounds->start);
  scan->bounds.stop = copy_blob(&room, bounds->stop);
  return scan;
}

static gboolean stops_before_start(const PsScanBounds *bounds) {
  if (bounds->start.length == 0 || bounds->stop.length == 0) return FALSE;
  int order = ps_blob_compare(bounds->start, bounds->stop);
  return bounds->is_reversed ? order < 0 : order > 0;
}

PsCellScan *ps_cell_scan_new(const PsCellQuery *query, const PsScanBounds *bounds,
                             PsCellFilter *filter, GError **error) {
  if (!ps_row_bound_check(bounds->start, error) || !ps_row_bound_check(bounds->stop, error) ||
      !ps_cell_query_check(query, error)) {
    ps_cell_filter_free(filter);
    return NULL;
  }
  PsCellScan *scan = allocate_scan(query, bounds);
  scan->filter = filter;
  scan->n_rows_left = bounds->row_limit > 0 ? bounds->row_limit : G_MAXINT64;
  scan->is_read_out = stops_before_start(bounds);
  if (filter != NULL && bounds->is_reversed) ps_filter_reverse(filter->root);
  return scan;
}

const PsCellFilter *ps_scan_filter_of(const PsCellRange *range) {
  return ((const PsCellScan *)range->memo)->filter;
}

void ps_cell_scan_expect(PsCellScan *scan, guint n_results) {
  scan->n_results_expected = n_results;
}

void ps_cell_scan_abandon(PsCellScan *scan, GError *failure) {
  if (scan->memo.free != NULL && scan->memo.data != NULL) scan->memo.free(scan->memo.data);
  scan->memo = (PsCellMemo){0};
  g_clear_pointer(&scan->last_row, g_bytes_unref);
  ps_row_release(&scan->row);
  g_clear_error(&scan->failure);
  scan->failure = failure;
}

void ps_cell_scan_free(PsCellScan *scan) {
  if (scan == NULL) return;
  ps_cell_scan_abandon(scan, NULL);
  ps_cell_filter_free(scan->filter);
  g_free(scan);
}

gsize ps_cell_scan_bytes(const PsCellScan *scan) {
  return sizeof *scan + scan->n_copied_bytes + scan->memo.n_bytes +
         (scan->filter != NULL ? scan->filter->n_bytes : 0) +
         (scan->last_row != NULL ? g_bytes_get_size(scan->last_row) : 0) + scan->row.n_bytes +
         scan->row.n_cells * sizeof(PsCell);
}

/* One call's results. */
typedef struct {
  PsScanSink sink;
  gpointer data;
  gboolean is_full;
  gboolean has_moved; /* the scan, so a failure now would lose rows */
} Delivery;

static void hand_over_row(PsCellScan *scan, Delivery *delivery) {
  const PsRow *row = &scan->row;
  guint max_cells = scan->bounds.cells_per_result > 0 ? scan->bounds.cells_per_result : G_MAXINT32;
  while (scan->n_cells_given < row->n_cells && !delivery->is_full) {
    guint n_left = row->n_cells - scan->n_cells_given;
    PsScanResult result = {row->key, row->cells + scan->n_cells_given, MIN(n_left, max_cells),
                           .is_partial = n_left > max_cells};
    scan->n_cells_given += result.n_cells;
    delivery->has_moved = TRUE;
    delivery->is_full = !delivery->sink(&result, delivery->data);
  }
}

static PsCellRange range_ahead(PsCellScan *scan, const PsReadPlan *plan) {
  const PsScanBounds *bounds = &scan->bounds;
  return (PsCellRange){
      .first = scan->last_row != NULL ? ps_blob_of_bytes(scan->last_row) : bounds->start,
      .last = bounds->stop,
      .excludes_first = scan->last_row != NULL,
      .includes_last = bounds->stop.length > 0 && ps_blob_equal(bounds->start, bounds->stop),
      .is_reversed = bounds->is_reversed,
      .families = plan->families,
      .n_families = plan->n_families,
      .names_no_columns = scan->query.n_columns == 0,
      .memo = &scan->memo,
  };
}

static gboolean read_rows(PsCellScan *scan, PsCellSource *source, const PsCellTable *table,
                          const PsReadPlan *plan, Delivery *delivery, GError **error) {
  PsCellRange range = range_ahead(scan, plan);
  range.request =
      &(PsCellRequest){&scan->query, scan->filter,
                       .n_rows_expected = (guint)MIN(scan->n_results_expected, scan->n_rows_left)};
  PsRowReader reader = {.cursor = source->open(source, table, &range, error),
                        .range = &range,
                        .query = &scan->query,
                        .filter = scan->filter != NULL ? scan->filter->root : NULL};
  if (reader.cursor == NULL) return FALSE;
  delivery->has_moved = TRUE;
  while (!delivery->is_full && !scan->is_read_out) {
    PsBlob key = ps_row_reader_next(&reader);
    if (key.bytes == NULL || !ps_row_reader_read(&reader, key, &scan->row)) {
      scan->is_read_out = TRUE;
      scan->row.n_cells = 0;
      break;
    }
    scan->n_cells_given = 0;
    if (scan->row.n_cells > 0) scan->n_rows_left--;
    scan->is_read_out = scan->n_rows_left == 0 || range.includes_last;
    hand_over_row(scan, delivery);
  }
  if (!ps_row_reader_close(&reader, error)) return FALSE;
  g_clear_pointer(&scan->last_row, g_bytes_unref);
  if (!scan->is_read_out) scan->last_row = g_bytes_new(scan->row.key.bytes, scan->row.key.length);
  return TRUE;
}

static gboolean check_batch(const PsCellScan *scan, GError **error) {
  return scan->bounds.cells_per_result <= 0 || scan->filter == NULL ||
         !(scan->filter->root->traits & PS_FILTER_NEEDS_WHOLE_ROWS) ||
         ps_cell_fail(error, PS_CELL_ERROR_INCOMPATIBLE_FILTER,
                      "Cannot set batch on a scan using a filter that returns true for "
                      "filter.hasFilterRow; leave out batchSize, as PageFilter, "
                      "SingleColumnValueFilter, DependentColumnFilter, SKIP and WHILE need whole "
                      "rows");
}

static gboolean keep_to_table(PsCellScan *scan, const PsCellTable *table, GError **error) {
  if (scan->has_table && (table->id != scan->table_id || table->kind != scan->table_kind))
    return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                        "%s was truncated, or dropped and made again, during the scan; open a new "
                        "scanner",
                        table->name);
  scan->has_table = TRUE;
  scan->table_id = table->id;
  scan->table_kind = table->kind;
  return TRUE;
}

gboolean ps_cell_scan_next(PsCellScan *scan, PsCellSource *source, const PsCellTable *table,
                           PsScanSink sink, gpointer data, GError **error) {
  if (scan->failure != NULL) {
    g_propagate_error(error, g_error_copy(scan->failure));
    return FALSE;
  }
  g_auto(PsReadPlan) plan = {0};
  if (!keep_to_table(scan, table, error) || !check_batch(scan, error) ||
      !ps_read_plan_init(&plan, &scan->query, table, error))
    return FALSE;
  Delivery delivery = {.sink = sink, .data = data};
  hand_over_row(scan, &delivery);
  GError *failure = NULL;
  if (!delivery.is_full && !scan->is_read_out)
    read_rows(scan, source, table, &plan, &delivery, &failure);
  if (scan->n_cells_given >= scan->row.n_cells) ps_row_release(&scan->row);
  if (failure == NULL) return TRUE;
  if (delivery.has_moved) ps_cell_scan_abandon(scan, g_error_copy(failure));
  g_propagate_error(error, failure);
  return FALSE;
}
