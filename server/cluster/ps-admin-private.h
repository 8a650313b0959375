/* What the files behind ps-admin.h share. */
#pragma once
#include "server/cells/ps-homes.h"
#include "server/cluster/ps-admin.h"

/* Returns: (transfer full): the homes as @mirror has them, or NULL if they are damaged. */
PsHomes *ps_admin_read_homes(PsMirror *mirror, GError **error);

/* Refreshes @mirror and makes @attempt, and does both again while that is PS_ERROR_CONFLICT. */
gboolean ps_admin_persist(PsMirror *mirror,
                          gboolean (*attempt)(PsMirror *mirror, gpointer data, GError **error),
                          gpointer data, GError **error);
