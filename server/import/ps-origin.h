/* The table that is imported, behind a gateway of either service. Threads: one at a time. */
#pragma once
#include "server/import/ps-remote.h"
#include "storage/cells/ps-cell-table.h"

typedef struct {
  PsRemote *remote;
  gboolean is_thrift2;
  char *table;
  /* "table@cluster", the same through every gateway of the cluster. For one too old to tell its
   * cluster's id, "table@host:port". */
  char *name;
} PsOrigin;

/* Finds out which service is at @address, and checks that @table is there and enabled.
 * Returns: (transfer full): the origin, or NULL. */
PsOrigin *ps_origin_open(const char *address, const PsRemoteOptions *options, const char *table,
                         GError **error);
void ps_origin_free(PsOrigin *origin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsOrigin, ps_origin_free)

/* Returns: (transfer full): the sealed descriptor, with its split keys; or NULL. */
PsCellTable *ps_origin_describe(PsOrigin *origin, GError **error);
