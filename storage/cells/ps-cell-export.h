/* A plain table's cells as *pages*, each of which says all about its cells and nothing about where
 * they were stored. docs/backup.md has the bytes. Threads: any. */
#pragma once
#include "storage/cells/ps-cell-bytes.h"
#include "storage/cells/ps-cells.h"

typedef struct {
  PsBlob row;
  PsCell cell;
  gint64 ttl_ms; /* its own, or 0 */
} PsExportedCell;

/* Returns: FALSE at the end, or with @page failed. */
gboolean ps_exported_cell_take(PsReader *page, PsExportedCell *exported);

/* Appends two blobs to @out: a page of the cells in the attached @shard that follow the place
 * @after, and the place that it has reached. An empty place is the start, and an absent one the
 * end. A page may be empty. It ends within a row only if that has 12 MiB or more. */
gboolean ps_cells_export(PsCells *cells, guint shard, const PsCellTable *table, PsBlob after,
                         GString *out, GError **error);

/* As ps_cells_open(), for a store that is open for reading. It serves only to list tables and
 * namespaces, and to export. */
PsCells *ps_cells_open_to_export(PsStore *store, PsCatalog *catalog, GError **error);
