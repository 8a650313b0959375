/* Gets and scans: of the cells that a cursor offers, those that HBase would answer with.
 * Threads: one at a time. */
#pragma once
#include "compute/cells/ps-cell-filter.h"
#include "storage/cells/ps-cell-cursor.h"

/* An absent @qualifier is the whole family. */
typedef struct {
  PsBlob family, qualifier;
} PsColumnName;

typedef struct {
  PsBlob family;
  PsTimeRange time;
} PsFamilyTime;

/* What to read of each row. It borrows all it holds. Start from PS_CELL_QUERY_INIT. */
typedef struct {
  /* None is everything. They apply in order: a whole family replaces the qualifiers that were named
   * before it, and a qualifier the whole family. */
  const PsColumnName *columns;
  guint n_columns;
  PsTimeRange time;
  const PsFamilyTime *family_times; /* in place of @time */
  guint n_family_times;
  gint32 max_versions;
  gint32 family_limit, family_offset; /* cells of each family in a row; a negative limit is none */
} PsCellQuery;

#define PS_CELL_QUERY_INIT \
  { .time = {0, PS_LATEST}, .max_versions = 1, .family_limit = -1 }

/* What a range is read for. It borrows all it holds. */
typedef struct PsCellRequest {
  const PsCellQuery *query;
  const PsCellFilter *filter; /* nullable */
  gboolean is_get;
  guint n_rows_expected; /* a guess at how many will be taken */
} PsCellRequest;

/* Fills @found, which has no cells on a miss. @filter is nullable, and is used up. */
gboolean ps_cell_get(PsCellSource *source, const PsCellTable *table, PsBlob row,
                     const PsCellQuery *query, PsCellFilter *filter, PsRow *found, GError **error);

/* Which rows, and how they are handed over. */
typedef struct {
  PsBlob start, stop; /* as HBase takes them: empty is unbounded, and equal ones are that row */
  gboolean is_reversed;
  gint32 cells_per_result; /* HBase's batch; 0 or less for whole rows */
  gint32 row_limit;        /* 0 or less for none */
} PsScanBounds;

typedef struct PsCellScan PsCellScan;

/* For a table that computes the rows that are asked for. @range is one that a scan has made.
 * Returns: (transfer none): that scan's filter, or NULL. */
const PsCellFilter *ps_scan_filter_of(const PsCellRange *range);

/* Copies @query and @bounds, and takes over the nullable @filter. It fails, with
 * PS_CELL_ERROR_ILLEGAL_ARGUMENT, only on what is wrong whatever the table.
 * Returns: (transfer full): a scan that has read nothing yet, or NULL. */
PsCellScan *ps_cell_scan_new(const PsCellQuery *query, const PsScanBounds *bounds,
                             PsCellFilter *filter, GError **error);
void ps_cell_scan_free(PsCellScan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsCellScan, ps_cell_scan_free)

/* A row, or with @cells_per_result a part of one. It lasts only for the call that it is given to.
 */
typedef struct {
  PsBlob row;
  const PsCell *cells; /* one at least */
  guint n_cells;
  gboolean is_partial; /* as HBase sets it */
} PsScanResult;

/* Returns: whether there is room for another. */
typedef gboolean (*PsScanSink)(const PsScanResult *result, gpointer data);

/* A hint: the next calls will each take about @n_results. */
void ps_cell_scan_expect(PsCellScan *scan, guint n_results);

/* Gives @sink the next results, until it is full or the scan ends. @table is the one of that name
 * today, which may have been altered since the last call; if it has been truncated or replaced,
 * that is a failure. A scan that has failed after it moved fails from then on, so that no row is
 * quietly left out. */
gboolean ps_cell_scan_next(PsCellScan *scan, PsCellSource *source, const PsCellTable *table,
                           PsScanSink sink, gpointer data, GError **error);

/* Takes over @failure, with which every later call fails, and frees what the scan has read. */
void ps_cell_scan_abandon(PsCellScan *scan, GError *failure);

/* Roughly the memory that it holds between calls, its filter's included. */
gsize ps_cell_scan_bytes(const PsCellScan *scan);
