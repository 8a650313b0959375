/* A member's part in the plain tables and journals of a cluster: it sends reads and writes to the
 * nodes that have copies of their shards (ps-homes.h), and has some copies itself. Threads: any. */
#pragma once
#include "server/cluster/ps-cluster.h"
#include "storage/cells/ps-cells.h"
#include "storage/journal/ps-journals.h"

typedef struct PsClusterCells PsClusterCells;

/* As ps_cells_open(). Call it before @cluster starts, and free the result after that has stopped.
 */
PsClusterCells *ps_cluster_cells_open(PsCluster *cluster, PsCatalog *catalog,
                                      gboolean truncates_logs, GError **error);
void ps_cluster_cells_free(PsClusterCells *self);

/* Returns: (transfer full): where this node should have a copy of @shard; NULL if it need not. Sets
 * @has_log if that is a replica. */
char *ps_cluster_cells_folder(PsClusterCells *self, guint shard, gboolean *has_log);

/* These return (transfer none). */
PsJournals *ps_cluster_cells_journals(PsClusterCells *self);
PsCells *ps_cluster_cells_tables(PsClusterCells *self);

/* As ps_cells_export(), wherever @shard is. */
gboolean ps_cluster_cells_export(PsClusterCells *self, guint shard, const PsCellTable *table,
                                 PsBlob after, GString *out, GError **error);
