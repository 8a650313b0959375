/* Selector tables as HBase's clients see them: "T" has pair rows and statistics, and "T.records" a
 * row for each record. Threads: any. */
#pragma once
#include "server/service/ps-service.h"
#include "storage/cells/ps-cell-cursor.h"

#define PS_RECORD_FAMILY "d"

/* Returns: (transfer full): the selector table that a view called @name would show. */
char *ps_views_table_of(const char *name);

/* Appends both sealed PsCellTables (transfer full) of each selector table to @tables. */
void ps_views_list(PsService *coordinator, GPtrArray *tables);

/* Returns: (transfer full): the view called @name, or NULL if there is none. */
PsCellTable *ps_views_find(PsService *coordinator, const char *name);

/* As PsCellSource's open(), for a table that those gave. */
PsCellCursor *ps_views_open(PsService *coordinator, const PsCellTable *view,
                            const PsCellRange *range, GError **error);

/* Looks records up for a write, all in one state of their table. Threads: one at a time. */
typedef struct PsRecordFinder PsRecordFinder;

/* Returns: (transfer full): a finder that borrows the view @records, or NULL. */
PsRecordFinder *ps_record_finder_new(PsService *coordinator, const PsCellTable *records,
                                     GError **error);
void ps_record_finder_free(PsRecordFinder *finder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRecordFinder, ps_record_finder_free)

/* Returns: (transfer none). */
const PsSchema *ps_record_finder_schema(const PsRecordFinder *finder);

/* Finds what a get of @row would, but never takes a record's number for its key. Sets @cell
 * (transfer full) to its value of the partition column, "" if there is no such column, or NULL if
 * there is no such record. */
gboolean ps_record_finder_find(PsRecordFinder *finder, const char *row, char **cell,
                               GError **error);
