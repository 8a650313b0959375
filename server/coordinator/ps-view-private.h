/* What the files of the views share. Private to this folder.
 *
 * A view stores nothing. Its rows are made a page at a time, and a scan keeps its snapshot and its
 * current page between calls. The cells of `index` and `data` are too large for a page, and are
 * fetched as they are read.
 *
 * These files only ask. What reads segments is in compute/view, and runs wherever the shards are.
 * Threads: one at a time for a call. */
#pragma once
#include "compute/view/ps-view-read.h"
#include "compute/view/ps-view-sections.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "server/coordinator/ps-views.h"

#define PS_DATA_FAMILY "data"
#define PS_INDEX_FAMILY "index"
#define PS_STATS_FAMILY "stats"

/* One get, or one fetch of a scan. The server's limits on a query apply to it as a whole. */
typedef struct {
  PsCoordinator *coordinator;
  PsReadView view;
  const PsSchema *schema;
  PsLimits limits;
  const PsFamilyChoice *texts; /* what is wanted of `d` or `stats`; NULL for nothing */
} PsViewCall;

/* Starts the clock. It borrows @version. */
static inline PsViewCall ps_view_call(PsCoordinator *coordinator, const PsVersion *version) {
  return (PsViewCall){
      .coordinator = coordinator,
      .view = {coordinator->store, version},
      .schema = version->schema,
      .limits = ps_coordinator_read_limits(coordinator, coordinator->options.timeout_ms)};
}

static inline PsShardSet ps_view_all_shards(const PsViewCall *call) {
  return ps_shards_all(call->view.store->n_shards);
}

/* Whether the version lacks writes that only the shards can replay, when they serve an errand. */
static inline gboolean ps_view_has_writes(const PsViewCall *call) {
  return call->view.version->base != NULL;
}

/* For reading @shards of this process's store, unless it has writes. */
static inline PsViewSource ps_view_source(const PsViewCall *call, PsShardSet shards) {
  return (PsViewSource){call->view, shards, call->coordinator->kernels, call->limits};
}

/* Each function below that gives a page returns it (transfer full), or NULL. One that turns a page
 * gives the first rows of @section within @range, @most_rows at most, and says where they end only
 * if that is before the section does. */

/* ps-views.c */

/* Returns: (transfer full): the current version of the table that @view shows, or NULL. */
PsVersion *ps_views_version(PsService *coordinator, const PsCellTable *view, GError **error);
/* The same, with every write so far. */
PsVersion *ps_views_snapshot(PsService *coordinator, const PsCellTable *view, GError **error);

/* ps-view-errands.c */

/* Each has the PsViewRead of its name. */
typedef enum { PS_READ_RECORD, PS_READ_RECORDS, PS_READ_VALUES, PS_READ_CHUNKS } PsViewMethod;

/* Adds the answers of @shards, which may be none, to @parts. */
gboolean ps_view_ask(const PsViewCall *call, PsViewMethod method, PsViewQuestion question,
                     PsShardSet shards, GArray *parts, GError **error);

/* The same, with the answers merged. */
PsViewPage *ps_view_ask_page(const PsViewCall *call, PsViewMethod method, PsViewQuestion question,
                             PsShardSet shards, GError **error);

/* ps-view-records.c */

PsViewPage *ps_view_record_get(const PsViewCall *call, const char *key, GError **error);
PsViewPage *ps_view_records_turn(const PsViewCall *call, const PsViewSection *section,
                                 const PsCellRange *range, guint most_rows, GError **error);

/* ps-view-stats.c */

/* Checks the metrics that are wanted, for a scan that finds no row to compute them for. */
gboolean ps_view_stats_check(const PsViewCall *call, GError **error);

/* The rows of the pair or selector with which @key begins: one, or one for each group. */
PsViewPage *ps_view_selection(const PsViewCall *call, const char *key, gboolean is_get,
                              GError **error);
PsViewPage *ps_view_pairs_turn(const PsViewCall *call, const PsViewSection *section,
                               const PsCellRange *range, guint most_rows, GError **error);

/* ps-view-group.c */

/* Of @all the rows of the selector with which @key begins, the one whose values @key ends in. */
PsViewPage *ps_view_group_get(const PsSchema *schema, const GPtrArray *groups, PsViewPage *all,
                              const char *key, gsize n_selector_bytes, GError **error);

/* Fails if @values, which may be cut short, are not spelled as a scan lists them. */
gboolean ps_view_group_check_prefix(const char *values, GError **error);

/* ps-view-scan.c */

/* What lasts from one fetch of a scan to the next. A get is a scan with one fetch. */
typedef struct {
  PsVersion *version;
  PsCellTableKind kind;
  PsViewPage *page; /* the latest; nullable */

  /* private */
  PsVersion *census; /* that the partitions are of */
  gboolean has_begun;
  char *selection; /* the row key of a get, or the selector of a scan; else NULL */
  gboolean is_get;
  GString *page_first; /* where the walk was when the page was made */
  gboolean page_excludes_first;
  guint most_rows;
  GArray *partitions, *attributes; /* PsViewSection; made when first needed */
} PsViewScan;

/* Takes over @version. */
PsViewScan *ps_view_scan_new(PsVersion *version, PsCellTableKind kind);
void ps_view_scan_free(PsViewScan *scan);
gsize ps_view_scan_bytes(const PsViewScan *scan);

/* Tells from its first @range which rows the scan is after. Later calls do nothing. */
gboolean ps_view_scan_begin(PsViewScan *scan, const PsCellRange *range, GError **error);

/* Whether @choice is read. If none was named, a pair shows its records and a selector its stats. */
gboolean ps_view_scan_shows(const PsViewScan *scan, const PsCellRange *range,
                            const PsFamilyChoice *choice);

/* These return (transfer none); the first NULL on failure. */
const GArray *ps_view_scan_partitions(PsViewScan *scan, const PsViewCall *call, GError **error);
const GArray *ps_view_scan_attributes(PsViewScan *scan);

/* Returns: the first row within @walk, which is on the scan's page; NULL if there is none, or with
 * @error set. */
const PsViewRow *ps_view_scan_seek(PsViewScan *scan, const PsViewCall *call,
                                   const PsCellRange *walk, GError **error);

/* ps-view-chunks.c */

/* Walks the `index` or `data` cells of one row. */
typedef struct PsViewChunks PsViewChunks;

/* Borrows its arguments. Returns: (transfer full): NULL on failure. */
PsViewChunks *ps_view_chunks_new(const PsViewCall *call, PsViewScan *scan, const char *key,
                                 const PsFamilyChoice *choice, GError **error);
void ps_view_chunks_free(PsViewChunks *chunks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsViewChunks, ps_view_chunks_free)

/* As ps_chunk_walk_next(). */
gboolean ps_view_chunks_next(PsViewChunks *chunks, PsBlob least, PsCell *cell, GError **error);

/* ps-view-aim.c */

/* Returns: (transfer full): @key, or NULL if it is not text. */
char *ps_view_key_text(PsBlob key, GError **error);

/* Sets the selection of a scan of "T" whose first @range, or whose filter, names a selector. */
gboolean ps_view_aim(PsViewScan *scan, const PsCellRange *range, GError **error);

/* ps-view-cursor.c */

/* Takes over @scan, unless @range's memo holds it. */
PsCellCursor *ps_view_cursor_new(PsCoordinator *coordinator, PsViewScan *scan,
                                 const PsCellRange *range);
