/* Neither service can be asked for so many bytes. So a scan starts with one run of cells, asks for
 * more at a time while replies are small and quick, and for less again after any failure. */
#include "server/import/ps-scan.h"

#include "server/import/ps-scanner.h"
#include "server/terminal/ps-terminal.h"

enum {
  RUN_CELLS = 100,
  RUN_SHRINKAGE = 10,
  MAX_RUNS = 1000,
  SMALL_BATCH_BYTES = 1 << 20,
  LARGE_BATCH_BYTES = 4 << 20,
  QUICK_US = G_USEC_PER_SEC,
  SLOW_US = 5 * G_USEC_PER_SEC, /* well within a scanner's lease */
  REPORT_INTERVAL_US = 5 * G_USEC_PER_SEC,
};

typedef struct {
  const PsOriginScan *scan;
  PsScanPosition *position;
  guint run_cells, n_runs; /* how much is asked for */
  guint64 wary_until;      /* the count of rows up to which one run at a time is enough */
  guint n_failures;        /* since the last row ended */
  gboolean has_visitor_failed;
  GString *row; /* that is being visited; empty if none is */
  guint64 n_row_cells;
  PsBatch *batch;
  PsRow versions;
  gint64 reported_us;
} Walk;

PsScanPosition ps_scan_position_start(void) {
  return (PsScanPosition){.last_row = g_string_new(NULL),
                          .started_s = g_get_real_time() / G_USEC_PER_SEC};
}

void ps_scan_position_clear(PsScanPosition *position) {
  g_string_free(position->last_row, TRUE);
}

PsValue ps_scan_start_time(gint64 started_s) {
  return ps_value_from_ordinal((PsType){PS_TIMESTAMP, 0}, started_s * G_USEC_PER_SEC, NULL);
}

void ps_scan_warn_of_resumption(const PsScanPosition *position, const char *discard) {
  if (position->n_rows == 0) return;
  PsValue start = ps_scan_start_time(position->started_s);
  g_autofree char *time = ps_value_to_text(&start);
  gint64 age_min = MAX(g_get_real_time() / G_USEC_PER_SEC - position->started_s, 0) / 60;
  ps_print_message("warning: resuming after %" G_GUINT64_FORMAT
                   " rows of an import that began at %s, %" G_GINT64_FORMAT
                   " h %d min ago. They are not read again, so changes to them since then may be "
                   "missed; to start over, %s",
                   position->n_rows, time, age_min / 60, (int)(age_min % 60), discard);
}

static gboolean visit_cell(Walk *walk, const PsCell *cell, GError **error) {
  walk->n_row_cells++;
  walk->has_visitor_failed = !walk->scan->visitor->add_cell(walk->scan->data, cell, error);
  return !walk->has_visitor_failed;
}

static gboolean end_row(Walk *walk, GError **error) {
  if (walk->row->len == 0) return TRUE;
  walk->has_visitor_failed = !walk->scan->visitor->end_row(walk->scan->data, error);
  if (walk->has_visitor_failed) return FALSE;
  walk->position->n_rows++;
  walk->position->n_cells += walk->n_row_cells;
  ps_blob_assign(walk->position->last_row, ps_blob_of_string(walk->row));
  g_string_truncate(walk->row, 0);
  walk->n_failures = 0;
  return TRUE;
}

/* Starts from the newest, and counts: a read of older times alone also sees surplus versions. */
static gboolean visit_versions(Walk *walk, PsCell cell, guint max_versions, GError **error) {
  cell.timestamp = PS_LATEST;
  for (guint n_left = max_versions; n_left > 0; n_left -= walk->versions.n_cells) {
    guint n_asked = MIN(n_left, walk->run_cells);
    if (!ps_fetch_versions(walk->scan->origin, ps_blob_of_string(walk->row), cell.family,
                           cell.qualifier, cell.timestamp, n_asked, &walk->versions, error))
      return FALSE;
    for (guint i = 0; i < walk->versions.n_cells; i++) {
      cell.value = walk->versions.cells[i].value;
      cell.timestamp = walk->versions.cells[i].timestamp;
      if (!visit_cell(walk, &cell, error)) return FALSE;
    }
    if (walk->versions.n_cells != n_asked) break;
  }
  return TRUE;
}

/* Most columns have one version whatever their family allows, and one call can show that of all
 * those in a row, which are the @n_cells at @cells. */
static gboolean check_for_history(Walk *walk, const PsCell *cells, guint n_cells,
                                  gboolean *has_history, GError **error) {
  if (!ps_fetch_versions(walk->scan->origin, ps_blob_of_string(walk->row), cells->family,
                         (PsBlob){0}, PS_LATEST, 2, &walk->versions, error))
    return FALSE;
  *has_history = walk->versions.n_cells != n_cells;
  for (guint i = 0; i < n_cells && !*has_history; i++)
    *has_history = walk->versions.cells[i].timestamp != cells[i].timestamp;
  return TRUE;
}

/* A thrift1 scanner gives only the newest version of each column, so the rest are fetched. */
static gboolean visit_family(Walk *walk, const PsCell *cells, guint n_cells, gboolean is_whole,
                             GError **error) {
  const PsOriginScan *scan = walk->scan;
  guint max_versions = 1;
  if (scan->descriptor != NULL) {
    const PsCellFamily *family = ps_cell_table_family(scan->descriptor, cells->family, NULL);
    if (family == NULL)
      return ps_fail(error, PS_ERROR_REFUSED,
                     "%s gained a column family while it was read; run the command again",
                     scan->origin->table);
    if (!scan->origin->is_thrift2) max_versions = (guint)family->max_versions;
  }
  gboolean has_history = max_versions > 1;
  if (has_history && is_whole && n_cells > 1 &&
      !check_for_history(walk, cells, n_cells, &has_history, error))
    return FALSE;
  for (guint i = 0; i < n_cells; i++)
    if (has_history ? !visit_versions(walk, cells[i], max_versions, error)
                    : !visit_cell(walk, &cells[i], error))
      return FALSE;
  return TRUE;
}

static gboolean visit_run(Walk *walk, const PsBatchRun *run, GError **error) {
  gboolean is_whole = walk->n_row_cells == 0 && run->n_cells < walk->run_cells;
  const PsCell *cell = walk->batch->store.cells + run->first, *end = cell + run->n_cells;
  for (const PsCell *next = cell; cell < end; cell = next) {
    while (next < end && ps_blob_equal(next->family, cell->family)) next++;
    if (!visit_family(walk, cell, (guint)(next - cell), is_whole, error)) return FALSE;
  }
  return TRUE;
}

static gboolean has_enough(const Walk *walk) {
  return walk->scan->max_rows > 0 && walk->position->n_rows >= walk->scan->max_rows;
}

static gboolean visit_batch(Walk *walk, GError **error) {
  for (guint i = 0; i < walk->batch->runs->len; i++) {
    const PsBatchRun *run = ps_batch_run(walk->batch, i);
    int order = ps_blob_compare(run->row, ps_blob_of_string(walk->row));
    if (order < 0)
      return ps_fail(error, PS_ERROR_UNAVAILABLE,
                     "%s sent rows out of order; if that is a load balancer, name one gateway",
                     ps_remote_name(walk->scan->origin->remote));
    if (ps_blob_compare(run->row, ps_blob_of_string(walk->position->last_row)) <= 0) continue;
    if (order > 0) {
      if (!end_row(walk, error)) return FALSE;
      if (has_enough(walk)) break;
      ps_blob_assign(walk->row, run->row);
      walk->n_row_cells = 0;
      walk->scan->visitor->start_row(walk->scan->data, run->row);
    }
    if (!visit_run(walk, run, error)) return FALSE;
  }
  return TRUE;
}

static void adapt(Walk *walk, gint64 elapsed_us) {
  gsize n_bytes = ps_batch_measure(walk->batch);
  if (n_bytes > LARGE_BATCH_BYTES || elapsed_us > SLOW_US)
    walk->n_runs = MAX(walk->n_runs / 2, 1);
  else if (n_bytes < SMALL_BATCH_BYTES && elapsed_us < QUICK_US &&
           walk->position->n_rows >= walk->wary_until)
    walk->n_runs = MIN(walk->n_runs * 2, MAX_RUNS);
}

static void report_progress(Walk *walk, gint64 now_us) {
  if (now_us - walk->reported_us < REPORT_INTERVAL_US) return;
  walk->reported_us = now_us;
  g_autofree char *row = ps_blob_printable(ps_blob_of_string(walk->row));
  ps_print_message("%" G_GUINT64_FORMAT " rows so far; at row \"%s\"", walk->position->n_rows, row);
}

/* One that fails is left to lapse, since after a restart its id may be another client's; but not
 * one whose reply was only too long, which holds much of the gateway's memory. */
static gboolean run_scanner(Walk *walk, GError **error) {
  const PsOriginScan *scan = walk->scan;
  /* The next possible key is the last with the NUL that ends its GString, if a key can be so long.
   */
  PsBlob first = ps_blob_of_string(walk->position->last_row);
  first.length += first.length > 0 && first.length < PS_MAX_ROW_KEY_BYTES;
  g_string_truncate(walk->row, 0);
  gint32 id;
  if (!ps_scanner_open(scan->origin, first, scan->descriptor != NULL, walk->run_cells, &id, error))
    return FALSE;
  do {
    gint64 start_us = g_get_monotonic_time();
    if (!ps_scanner_fetch(scan->origin, id, walk->n_runs, walk->batch, error) ||
        !visit_batch(walk, error)) {
      if (g_error_matches(*error, PS_ERROR, PS_ERROR_LIMIT)) ps_scanner_close(scan->origin, id);
      return FALSE;
    }
    gint64 now_us = g_get_monotonic_time();
    adapt(walk, now_us - start_us);
    report_progress(walk, now_us);
  } while (walk->batch->runs->len > 0 && !has_enough(walk));
  ps_scanner_close(scan->origin, id);
  return end_row(walk, error);
}

/* A gateway that runs out of memory falls silent or hangs up, so those may be failures of size. */
static gboolean recover(Walk *walk, const GError *cause) {
  if (walk->has_visitor_failed) return FALSE;
  gboolean is_too_long = g_error_matches(cause, PS_ERROR, PS_ERROR_LIMIT);
  gboolean can_ask_less = walk->n_runs > 1 || walk->run_cells > 1;
  if (is_too_long || g_error_matches(cause, PS_ERROR, PS_ERROR_TIMEOUT) || walk->n_failures >= 2) {
    walk->wary_until = MAX(walk->wary_until, walk->position->n_rows + walk->n_runs + 1);
    if (walk->n_runs == 1) walk->run_cells = MAX(walk->run_cells / RUN_SHRINKAGE, 1);
  }
  walk->n_runs = 1;
  return is_too_long ? can_ask_less
                     : ps_remote_await_retry(walk->scan->origin->remote, cause, &walk->n_failures);
}

gboolean ps_origin_scan(const PsOriginScan *scan, PsScanPosition *position, GError **error) {
  g_autoptr(GString) row = g_string_new(NULL);
  g_autoptr(PsBatch) batch = ps_batch_new();
  Walk walk = {.scan = scan,
               .position = position,
               .run_cells = RUN_CELLS,
               .n_runs = 1,
               .row = row,
               .batch = batch,
               .reported_us = g_get_monotonic_time()};
  GError *cause = NULL;
  while (!run_scanner(&walk, &cause) && recover(&walk, cause)) g_clear_error(&cause);
  ps_row_release(&walk.versions);
  if (cause == NULL) return TRUE;
  g_propagate_error(error, cause);
  return FALSE;
}
