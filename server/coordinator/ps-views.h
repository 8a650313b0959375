/* Selector tables as HBase's clients see them: "T" has pair rows and statistics, and "T.records" a
 * row for each record. Threads: any. */
#pragma once
#include "server/service/ps-service.h"
#include "storage/cells/ps-cell-cursor.h"

/* Appends both sealed PsCellTables (transfer full) of each selector table to @tables. */
void ps_views_list(PsService *coordinator, GPtrArray *tables);

/* Returns: (transfer full): the view called @name, or NULL if there is none. */
PsCellTable *ps_views_find(PsService *coordinator, const char *name);

/* As PsCellSource's open(), for a table that those gave. */
PsCellCursor *ps_views_open(PsService *coordinator, const PsCellTable *view,
                            const PsCellRange *range, GError **error);
