/* The plain tables of a data directory or a cluster: their catalog, their cells, and the upkeep of
 * both. Failures that HBase has a name for are PS_CELL_ERRORs. Threads: any. Reads and writes never
 * wait for a change to the catalog to reach the disk. */
#pragma once
#include "storage/catalog/ps-catalog.h"
#include "storage/cells/ps-cell-cursor.h"
#include "storage/cells/ps-mutation.h"

typedef struct PsCells PsCells;

/* @store is writable. It and @catalog must outlive the result. A shard whose log is damaged is an
 * error, unless @truncates_logs gives up the writes from the damage on. */
PsCells *ps_cells_open(PsStore *store, PsCatalog *catalog, gboolean truncates_logs, GError **error);
void ps_cells_free(PsCells *cells);

/* Makes running and later reads fail with PS_ERROR_UNAVAILABLE, ahead of a shutdown. */
void ps_cells_cancel_reads(PsCells *cells);

/* Names this directory or cluster for as long as it exists. Returns: (transfer full): a UUID, or
 * NULL. */
char *ps_cells_cluster_id(PsCells *cells, GError **error);

/* Namespaces. "default" and "hbase" are always there. */

/* Returns: (transfer full): PsNamespace, by name. */
GPtrArray *ps_cells_namespaces(PsCells *cells);
PsNamespace *ps_cells_namespace(PsCells *cells, PsBlob name, GError **error);
gboolean ps_cells_create_namespace(PsCells *cells, const PsNamespace *space, GError **error);
gboolean ps_cells_modify_namespace(PsCells *cells, const PsNamespace *space, GError **error);
gboolean ps_cells_delete_namespace(PsCells *cells, PsBlob name, GError **error);

/* Tables. A name is as ps_cell_table_name() gives it. Drafts are copied, and need not be sealed.
 * A selector table's names cannot be taken, and changing it here is refused with the remedy. */

/* Returns: (transfer full): the sealed PsCellTables, in HBase's order. */
GPtrArray *ps_cells_tables(PsCells *cells);
/* Returns: (transfer full): the table, enabled or not, or NULL. */
PsCellTable *ps_cells_table(PsCells *cells, const char *name, GError **error);
gboolean ps_cells_create_table(PsCells *cells, const PsCellTable *draft, GError **error);
/* Takes the families and attributes of @draft. Families that it lacks lose their cells. */
gboolean ps_cells_modify_table(PsCells *cells, const PsCellTable *draft, GError **error);
gboolean ps_cells_add_family(PsCells *cells, const char *name, const PsCellFamily *family,
                             GError **error);
gboolean ps_cells_modify_family(PsCells *cells, const char *name, const PsCellFamily *family,
                                GError **error);
gboolean ps_cells_delete_family(PsCells *cells, const char *name, PsBlob family, GError **error);
gboolean ps_cells_set_enabled(PsCells *cells, const char *name, gboolean is_enabled,
                              GError **error);
/* These two need it disabled. A truncated table is enabled. */
gboolean ps_cells_delete_table(PsCells *cells, const char *name, GError **error);
gboolean ps_cells_truncate_table(PsCells *cells, const char *name, gboolean keeps_splits,
                                 GError **error);

/* Has the space of expired, deleted and surplus cells given back soon, in the background. If
 * @is_major, the delete markers go too, and no longer hide what is written later. */
gboolean ps_cells_compact(PsCells *cells, const char *name, gboolean is_major, GError **error);

/* Cells. @table is a plain one from ps_cells_table(). */

/* Applies @mutations in order, each seeing those before it, and returns once they are as durable as
 * they ask. If one is invalid, none is applied. One that fails on what is stored, such as an
 * increment of text, stops the call; those before it stay applied. */
gboolean ps_cells_mutate(PsCells *cells, const PsCellTable *table, PsMutation *mutations,
                         guint n_mutations, GError **error);

/* Returns: (transfer none). */
PsCellSource *ps_cells_source(PsCells *cells);
