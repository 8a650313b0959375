/* Copies an origin as it is into a plain table, as a thrift2 client. Two attributes of that table
 * say where it comes from and, until it is complete, how far the copy has got.
 * Threads: one at a time. */
#pragma once
#include "server/import/ps-origin.h"

typedef struct {
  guint64 n_rows, n_cells; /* with those of the runs that were interrupted */
  gboolean was_complete;   /* already, so nothing was done */
} PsCopyReport;

/* Creates @table at @destination, or goes on with it. Any other table of that name is refused. */
gboolean ps_copy_table(PsOrigin *origin, PsRemote *destination, const char *table,
                       PsCopyReport *report, GError **error);
