/* A page: the next rows of a range that one home has, in order. Private to this folder.
 *
 *   page   (key, cells)... as blobs, an absent blob, and then the last key that was looked at,
 * which is absent if the range has no more cells  of an answer: as ps_put_cells() writes them
 *          otherwise: (PsPageCellFlags, [family], [qualifier], timestamp, value)...
 *
 * Threads: any. */
#pragma once
#include "server/cells/ps-cluster-cells-private.h"

typedef enum {
  PS_PAGE_STARTS_FAMILY = 1 << 0,
  PS_PAGE_STARTS_COLUMN = 1 << 1,
  PS_PAGE_IS_EXPIRED = 1 << 2,
} PsPageCellFlags;

typedef struct {
  PsBlob first; /* in place of the range's */
  gboolean excludes_first;
  guint32 max_rows, max_bytes; /* the row that passes the second is the last */
} PsPageBounds;

/* Whether the homes carry out @request, filter and all. If not, pages hold what a cursor gives. */
gboolean ps_pages_hold_answers(const PsCellRequest *request);

/* A question has these two, in this order. */
void ps_put_page_request(GString *out, const PsCellRange *range);
void ps_put_page_bounds(GString *out, const PsPageBounds *bounds);

PsCellsMethod ps_serve_read_cells;
