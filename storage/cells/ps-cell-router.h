/* PsCells in a cluster. It keeps the catalog as ever, but leaves it to a *router* to find the rows,
 * and opens only the shards that it is given.
 * Threads: any. */
#pragma once
#include "storage/cells/ps-cell-log.h"
#include "storage/shard/ps-live.h"
#include "storage/shard/ps-shard-set.h"

typedef struct PsCellRouter PsCellRouter;
struct PsCellRouter {
  PsCellSource source;
  const char *cluster_id;
  /* As ps_cells_mutate(), for mutations that are valid. */
  gboolean (*mutate)(PsCellRouter *self, const PsCellTable *table, PsMutation *mutations,
                     guint n_mutations, GError **error);
  /* Has ps_cells_compact_here() called wherever there are shards. */
  gboolean (*compact)(PsCellRouter *self, const PsCellTable *table, gboolean is_major,
                      GError **error);
  /* Sees that every shard can take rows of the table that is about to be made. The registry is
   * locked. */
  gboolean (*prepare)(PsCellRouter *self, GError **error);
  /* Whether the catalog is known to be current. Nothing is swept by settings that may not be. */
  gboolean (*is_confirmed)(PsCellRouter *self);
  /* Has the catalog take in every change that any member has seen. */
  gboolean (*refresh)(PsCellRouter *self, GError **error);
};

/* As ps_cells_open(). @router must outlive the result. */
PsCells *ps_cells_open_routed(PsStore *store, PsCatalog *catalog, gboolean truncates_logs,
                              PsCellRouter *router, GError **error);

/* Returns: (transfer full): the right to change a catalog that is current and sound, or NULL. */
PsRegistryLock *ps_cell_catalog_lock(PsCells *cells, GError **error);

guint32 ps_cell_catalog_last_id(PsCells *cells);

guint ps_cells_shard_of(const PsCells *cells, PsBlob row);

/* Fails, as reads do, once ps_cells_cancel_reads() has been called. */
gboolean ps_cells_check_running(const PsCells *cells, GError **error);

/* Sees that the database in @path opens. If @is_new, an empty one is made there. */
gboolean ps_cells_try_database(PsCells *cells, const char *path, gboolean is_new, GError **error);

/* Opens the database in @path as @shard, which has none, and sees to its upkeep. With a @log,
 * which must last until it is detached, it is a replica. */
gboolean ps_cells_attach(PsCells *cells, guint shard, const char *path, PsShardLog *log,
                         GError **error);
void ps_cells_detach(PsCells *cells, guint shard);

/* The caller keeps the shards attached through each of the calls below, and a cursor's life. */

/* Must succeed before @table's rows in @shard are read or written. It removes those of another
 * table that had its id, and fails if its own have been removed. */
gboolean ps_cells_claim(PsCells *cells, guint shard, const PsCellTable *table, GError **error);

/* As ps_cells_mutate(), for rows of @shards, which are not replicas. */
gboolean ps_cells_mutate_here(PsCells *cells, PsShardSet shards, const PsCellTable *table,
                              PsMutation *mutations, guint n_mutations, GError **error);
/* Returns: (transfer full): a cursor over the rows of @shards, which borrows the arguments. */
PsCellCursor *ps_cells_read_here(PsCells *cells, PsShardSet shards, const PsCellTable *table,
                                 const PsCellRange *range);
/* Applies @operation to @shard's journal, as ps_journal_apply(), and does not sync. */
gboolean ps_cells_apply_to_journal(PsCells *cells, guint shard, PsBlob operation, GString *outcome,
                                   GError **error);
/* Returns: (transfer none): @shard's database, which is not to be written to. */
PsLive *ps_cells_database(PsCells *cells, guint shard);
/* As ps_live_checkpoint(). */
gboolean ps_cells_checkpoint(PsCells *cells, guint shard, const char *path, GError **error);

/* As ps_cells_compact(), for the shards that are attached. */
void ps_cells_compact_here(PsCells *cells, const PsCellTable *table, gboolean is_major);
