/* The state behind PsCells, and what its files share. Private to this folder. */
#pragma once
#include "storage/cells/ps-cell-shard.h"
#include "storage/cells/ps-cells.h"

struct PsCells {
  PsCellSource source;
  PsStore *store;
  PsCatalog *catalog;
  gboolean truncates_logs;
  _Atomic gboolean is_cancelled;
  /* Opened before the first table is published, so whoever has a table can use them. */
  PsCellShard *shards[PS_MAX_SHARDS];
  PsLive *lives[PS_MAX_SHARDS]; /* the shards' */
  struct PsUpkeep *upkeep;

  GMutex change_lock; /* held through a change to the catalog; taken first */
  guint32 last_table_id;

  /* Changed under both locks, so either is enough to read them. */
  GMutex lock;
  GTree *tables;     /* name -> PsCellTable */
  GTree *namespaces; /* name -> PsNamespace */
};

/* ps-cells.c */

/* Makes the shards' databases, unless they are there. Needs the change lock. */
gboolean ps_cells_prepare_shards(PsCells *cells, GError **error);

/* ps-cell-catalog.c */

gboolean ps_cell_catalog_read(PsCells *cells, GError **error);

/* Each stores, then publishes, the value under @name; NULL removes it. They need the change lock.
 */
gboolean ps_cell_catalog_set_table(PsCells *cells, const char *name, const PsCellTable *table,
                                   GError **error);
gboolean ps_cell_catalog_set_namespace(PsCells *cells, const char *name, const PsNamespace *space,
                                       GError **error);

/* ps-cell-tables.c */

/* Adds region boundaries, which are GBytes, to @table if it is still there. */
gboolean ps_cells_add_splits(PsCells *cells, const PsCellTable *table, const GPtrArray *splits,
                             GError **error);
