/* What the files of the views share. Private to this folder.
 *
 * A view stores nothing. Its rows are made a page at a time, and a scan keeps its version and its
 * current page between calls. The cells of `index` and `data` are too large for a page, and are
 * made one at a time as they are read.
 * Threads: one at a time for a call. */
#pragma once
#include "compute/scan/ps-locate.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "server/coordinator/ps-view-page.h"

#define PS_DATA_FAMILY "data"
#define PS_INDEX_FAMILY "index"
#define PS_STATS_FAMILY "stats"
#define PS_RECORD_FAMILY "d"

/* One get, or one fetch of a scan. The server's limits on a query apply to it as a whole. */
typedef struct {
  PsCoordinator *coordinator;
  PsReadView view;
  const PsSchema *schema;
  PsLimits limits;
  const PsFamilyChoice *texts; /* what is wanted of `d` or `stats`; NULL for nothing */
} PsViewCall;

/* All the rows that begin with one prefix: a partition's records, or an attribute's pairs. No
 * prefix of a table begins with another, so its sections do not interleave. */
typedef struct {
  char *prefix;
  char *end; /* above its keys, and below the next section's */
  union {
    const PsPartition *partition;
    const PsColumn *column;
  };
} PsViewSection;

/* ps-view-sections.c. Returns: (transfer full): PsViewSection, ascending. */

GArray *ps_view_partitions(const PsVersion *version);
GArray *ps_view_attributes(const PsSchema *schema);

/* Returns: the section in which a walk of @range goes on, or NULL if it has nothing left. */
const PsViewSection *ps_view_section_find(const GArray *sections, const PsCellRange *range);

/* Returns: the edge of @section that a walk meets last. */
static inline const char *ps_view_section_exit(const PsViewSection *section, gboolean is_reversed) {
  return is_reversed ? section->prefix : section->end;
}

/* Each function below that gives a page returns it (transfer full), or NULL. One that turns a page
 * gives the first rows of @section within @range, @most_rows at most, and says where they end only
 * if that is before the section does. */

/* ps-view-records.c */

PsViewPage *ps_view_record_get(const PsViewCall *call, const char *key, GError **error);
PsViewPage *ps_view_records_turn(const PsViewCall *call, const PsViewSection *section,
                                 const PsCellRange *range, guint most_rows, GError **error);

/* ps-view-lookup.c */

/* Finds the record with the row key @key, and otherwise leaves @found->slice NULL. */
gboolean ps_view_record_find(const PsViewCall *call, const char *key, PsPick *found,
                             GError **error);

/* ps-view-stats.c */

/* Returns: (transfer full): the conditions and groups of a pair or selector, or NULL. */
PsRequest *ps_view_key_parse(const PsSchema *schema, const char *key, gsize *n_bytes,
                             GError **error);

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

/* ps-view-chunks.c */

/* Walks the `index` or `data` cells of one row. */
typedef struct PsViewChunks PsViewChunks;

/* Borrows @call and @partitions. Returns: (transfer full): NULL on failure. */
PsViewChunks *ps_view_chunks_new(const PsViewCall *call, const GArray *partitions, const char *key,
                                 gboolean is_data, GError **error);
void ps_view_chunks_free(PsViewChunks *chunks);

/* Sets the qualifier and value of @cell, until the next call, to those of the next chunk whose name
 * is not below @least. Returns: FALSE after the last, or with @error set. */
gboolean ps_view_chunks_next(PsViewChunks *chunks, PsBlob least, PsCell *cell, GError **error);

/* ps-view-scan.c */

/* What lasts from one fetch of a scan to the next. A get is a scan with one fetch. */
typedef struct {
  PsVersion *version;
  PsCellTableKind kind;
  PsViewPage *page; /* the latest; nullable */

  /* private */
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

/* Returns: (transfer none). */
const GArray *ps_view_scan_partitions(PsViewScan *scan);
const GArray *ps_view_scan_attributes(PsViewScan *scan);

/* Returns: the first row within @walk, which is on the scan's page; NULL if there is none, or with
 * @error set. */
const PsViewRow *ps_view_scan_seek(PsViewScan *scan, const PsViewCall *call,
                                   const PsCellRange *walk, GError **error);

/* ps-view-aim.c */

/* Returns: (transfer full): @key, or NULL if it is not text. */
char *ps_view_key_text(PsBlob key, GError **error);

/* Sets the selection of a scan of "T" whose first @range, or whose filter, names a selector. */
gboolean ps_view_aim(PsViewScan *scan, const PsCellRange *range, GError **error);

/* ps-view-cursor.c */

/* Takes over @scan, unless @range's memo holds it. */
PsCellCursor *ps_view_cursor_new(PsCoordinator *coordinator, PsViewScan *scan,
                                 const PsCellRange *range);
