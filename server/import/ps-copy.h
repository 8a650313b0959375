/* Copies an origin as it is into a plain table, as a thrift2 client. Attributes of that table say
 * where it comes from, when it was begun and, until it is complete, how far the copy has got.
 * Threads: one at a time. */
#pragma once
#include "server/import/ps-origin.h"

typedef struct {
  guint64 n_rows, n_cells; /* with those of the runs that were interrupted */
  gint64 started_s;        /* the first of those runs, in Unix time */
  gboolean was_complete;   /* already, so nothing was read, counted or compared */
} PsCopyReport;

/* Creates @table at @destination, goes on with it, or fills it again if it was truncated.
 * Any other table of that name is refused. */
gboolean ps_copy_table(PsOrigin *origin, PsRemote *destination, const char *table,
                       PsCopyReport *report, GError **error);
