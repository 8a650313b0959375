/* The calls about tables and namespaces that an import makes to a thrift2 server, at either end.
 * Tables are named as by ps_cell_table_name(). Threads: as the PsRemote. */
#pragma once
#include "server/import/ps-remote.h"
#include "storage/cells/ps-cell-table.h"

/* Calls a @method that answers yes or no about @table, such as "tableExists". */
gboolean ps_admin_ask(PsRemote *remote, const char *method, const char *table, gboolean *answer,
                      GError **error);

/* Returns: (transfer full): a draft without split keys, or NULL. */
PsCellTable *ps_admin_describe(PsRemote *remote, const char *table, GError **error);
gboolean ps_admin_modify(PsRemote *remote, const PsCellTable *table, GError **error);
/* A number that changes when promsel's @table is truncated or made anew: its regions' id.
 * @remote must also serve thrift1, multiplexed. */
gboolean ps_admin_generation(PsRemote *remote, const char *table, gint64 *generation,
                             GError **error);

PsNamespace *ps_admin_describe_namespace(PsRemote *remote, PsBlob name, GError **error);

/* Each creates it, unless the name is taken: perhaps by this same call, whose reply was lost. */
gboolean ps_admin_ensure_table(PsRemote *remote, const PsCellTable *table, GError **error);
gboolean ps_admin_ensure_namespace(PsRemote *remote, const PsNamespace *space, GError **error);
