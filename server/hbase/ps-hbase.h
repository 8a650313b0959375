/* All the tables that HBase's clients see: the plain ones, and two views of each selector table.
 * Both Thrift services are written against this, and against ps-cells.h for changes to the catalog.
 * Threads: any. */
#pragma once
#include "server/service/ps-service.h"
#include "storage/cells/ps-cells.h"

typedef struct PsHbase PsHbase;

/* @coordinator is open for writing, and must outlive the result. */
PsHbase *ps_hbase_new(PsService *coordinator);
void ps_hbase_free(PsHbase *hbase);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsHbase, ps_hbase_free)

/* Returns: (transfer none). */
PsCells *ps_hbase_cells(PsHbase *hbase);

/* Returns: (transfer full): sealed PsCellTables of every kind, in HBase's order. */
GPtrArray *ps_hbase_tables(PsHbase *hbase);
/* Returns: (transfer full): the table of any kind, enabled or not, or NULL. */
PsCellTable *ps_hbase_table(PsHbase *hbase, const char *name, GError **error);
/* The same for reading and writing cells, for which it must be enabled. */
PsCellTable *ps_hbase_enabled_table(PsHbase *hbase, const char *name, GError **error);

/* Returns: (transfer none): what to read a table of any kind from. */
PsCellSource *ps_hbase_source(PsHbase *hbase);

/* As ps_cells_mutate(). Of a selector table's views, only that of records takes any. */
gboolean ps_hbase_mutate(PsHbase *hbase, const PsCellTable *table, PsMutation *mutations,
                         guint n_mutations, GError **error);
