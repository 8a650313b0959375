/* The state behind PsCells, and what its files share. Private to this folder. */
#pragma once
#include "storage/cells/ps-cell-bytes.h"
#include "storage/cells/ps-cell-router.h"
#include "storage/cells/ps-sweep.h"

struct PsCells {
  PsCellSource source;
  PsStore *store;
  PsCatalog *catalog;
  PsCellRouter *router; /* NULL on one machine */
  gboolean truncates_logs;
  _Atomic gboolean is_cancelled;
  /* On one machine all are opened before the first table is published, so whoever has a table can
   * use them. */
  PsCellShard *shards[PS_MAX_SHARDS];
  PsLive *lives[PS_MAX_SHARDS]; /* the shards' */
  struct PsUpkeep *upkeep;

  /* Guards the rest, which only the registry's follower changes. It is the last lock taken. */
  GMutex lock;
  GTree *tables;     /* name -> PsCellTable */
  GTree *namespaces; /* name -> PsNamespace */
  guint32 last_table_id;
  char *damaged_key; /* the first that could not be read */
};

/* ps-cells.c */

PsLiveOptions ps_cells_live_options(const PsStore *store);

/* Opens or makes every shard of a data directory, unless that is done. Needs the registry's lock.
 */
gboolean ps_cells_open_all_shards(PsCells *cells, GError **error);

/* Sees that every shard can take rows of the table that is about to be made. Needs the registry's
 * lock. */
gboolean ps_cells_prepare_shards(PsCells *cells, GError **error);

/* ps-claims.c */

/* Deletes the rows of table @id, and notes that in its claim if it has one. */
gboolean ps_cell_shard_drop_table(PsCellShard *shard, guint32 id, GError **error);

/* The rest need the shard's lock. This is the same, into @batch. */
gboolean ps_cell_shard_stage_drop(PsCellShard *shard, guint32 id, PsLiveBatch *batch,
                                  GError **error);
/* As ps_cells_claim(), for a write. */
gboolean ps_cell_shard_stake(PsCellShard *shard, const PsCellTable *table, GError **error);
/* Whether every write to @table since a replica had applied @n_applied records has been under the
 * settings of an earlier one. */
gboolean ps_cell_shard_check_unaltered(PsCellShard *shard, const PsCellTable *table,
                                       guint64 n_applied, gboolean *is_unaltered, GError **error);

/* ps-cell-log.c. Those that change a replica do so through its log, and need no lock. */

/* Makes a shard that has just been opened a replica, unless @log is NULL. */
gboolean ps_cell_shard_take_log(PsCellShard *shard, PsShardLog *log, GError **error);
gboolean ps_cell_log_stake(PsCellShard *shard, const PsCellTable *table, GError **error);
gboolean ps_cell_log_drop(PsCellShard *shard, guint32 id, GError **error);
/* As ps_sweep_step(). @table was looked up in a current catalog after the replica had applied
 * @n_applied records. If it may have been altered since, that is PS_ERROR_CONFLICT. */
gboolean ps_cell_log_sweep(PsCellShard *shard, PsSweep *sweep, const PsCellTable *table,
                           guint64 n_applied, GError **error);

/* ps-cell-catalog.c */

/* Appends all that a write depends on of @table. */
void ps_put_cell_table(GString *out, const PsCellTable *table);
/* Sets @table, unless it is that one already. Returns: FALSE if it cannot be read. */
gboolean ps_take_cell_table(PsReader *reader, PsCellTable **table);

/* Decodes the entry of table @name, and sets @id unless there is none. */
gboolean ps_cell_catalog_read_id(PsCatalog *catalog, const char *name, guint32 *id, GError **error);

gboolean ps_cell_catalog_follow(PsCells *cells, GError **error);

/* Whether a table had @id, and is gone. */
gboolean ps_cell_catalog_has_dropped(PsCells *cells, guint32 id);

/* Each stores the value under @name; NULL removes it. They need the registry's lock. */
gboolean ps_cell_catalog_set_table(PsCells *cells, const char *name, const PsCellTable *table,
                                   GError **error);
gboolean ps_cell_catalog_set_namespace(PsCells *cells, const char *name, const PsNamespace *space,
                                       GError **error);

/* ps-cell-tables.c */

/* Adds region boundaries, which are GBytes, to @table if it is still there. */
gboolean ps_cells_add_splits(PsCells *cells, const PsCellTable *table, const GPtrArray *splits,
                             GError **error);
