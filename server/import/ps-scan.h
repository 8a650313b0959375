/* Reads an origin's cells in order of row, in bounded memory however wide the rows are. When a
 * connection breaks or a scanner lapses, it opens another at the row that it was in.
 * Threads: one at a time. */
#pragma once
#include "server/import/ps-origin.h"
#include "storage/value/ps-value.h"

typedef struct {
  /* Without an end_row() since the last call, that row is void; it comes again if it still exists.
   */
  void (*start_row)(gpointer data, PsBlob row);
  /* A column's versions are neighbours, newest first. */
  gboolean (*add_cell)(gpointer data, const PsCell *cell, GError **error);
  gboolean (*end_row)(gpointer data, GError **error);
} PsRowVisitor;

typedef struct {
  guint64 n_rows, n_cells;
  GString *last_row; /* empty before the first */
  gint64 started_s;  /* Unix time; no row was read before it */
} PsScanPosition;

PsScanPosition ps_scan_position_start(void);
void ps_scan_position_clear(PsScanPosition *position);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsScanPosition, ps_scan_position_clear)

PsValue ps_scan_start_time(gint64 started_s);
/* Says how old the rows before @position are, if there are any, and what would @discard them. */
void ps_scan_warn_of_resumption(const PsScanPosition *position, const char *discard);

typedef struct {
  PsOrigin *origin;
  const PsCellTable *descriptor; /* for every version of each cell; NULL for only the newest */
  guint64 max_rows;              /* 0 for all */
  const PsRowVisitor *visitor;
  gpointer data;
} PsOriginScan;

/* Visits the rows after @position, which it moves past each row once that has ended. Tells of its
 * progress on stderr. */
gboolean ps_origin_scan(const PsOriginScan *scan, PsScanPosition *position, GError **error);
