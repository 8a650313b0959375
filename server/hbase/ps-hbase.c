#include "server/hbase/ps-hbase.h"

#include "server/coordinator/ps-coordinator.h"
#include "server/coordinator/ps-views.h"
#include "server/hbase/ps-record-writes.h"

struct PsHbase {
  PsCellSource source;
  PsService *coordinator;
  PsCells *cells;
};

static PsCellCursor *open_cursor(PsCellSource *source, const PsCellTable *table,
                                 const PsCellRange *range, GError **error) {
  PsHbase *hbase = (PsHbase *)source;
  if (table->kind != PS_TABLE_PLAIN) return ps_views_open(hbase->coordinator, table, range, error);
  PsCellSource *stored = ps_cells_source(hbase->cells);
  return stored->open(stored, table, range, error);
}

PsHbase *ps_hbase_new(PsService *coordinator) {
  PsHbase *hbase = g_new(PsHbase, 1);
  *hbase = (PsHbase){{open_cursor}, coordinator, ps_coordinator_cells(coordinator)};
  return hbase;
}

void ps_hbase_free(PsHbase *hbase) {
  g_free(hbase);
}

PsCells *ps_hbase_cells(PsHbase *hbase) {
  PsCluster *cluster = ps_coordinator_cluster(hbase->coordinator);
  if (cluster != NULL) ps_cluster_is_confirmed(cluster); /* to catch up after a pause */
  return hbase->cells;
}

PsCellSource *ps_hbase_source(PsHbase *hbase) {
  return &hbase->source;
}

static int compare_tables(gconstpointer a, gconstpointer b) {
  return ps_cell_table_name_compare((*(PsCellTable *const *)a)->name,
                                    (*(PsCellTable *const *)b)->name);
}

GPtrArray *ps_hbase_tables(PsHbase *hbase) {
  GPtrArray *tables = ps_cells_tables(ps_hbase_cells(hbase));
  ps_views_list(hbase->coordinator, tables);
  g_ptr_array_sort(tables, compare_tables);
  return tables;
}

PsCellTable *ps_hbase_table(PsHbase *hbase, const char *name, GError **error) {
  PsCellTable *table = ps_cells_table(ps_hbase_cells(hbase), name, NULL);
  if (table == NULL) table = ps_views_find(hbase->coordinator, name);
  return table != NULL ? table : ps_cells_table(hbase->cells, name, error);
}

PsCellTable *ps_hbase_enabled_table(PsHbase *hbase, const char *name, GError **error) {
  g_autoptr(PsCellTable) table = ps_hbase_table(hbase, name, error);
  if (table == NULL || table->is_enabled) return g_steal_pointer(&table);
  g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_TABLE_NOT_ENABLED,
              "%s is disabled. Enable it first", name);
  return NULL;
}

gboolean ps_hbase_mutate(PsHbase *hbase, const PsCellTable *table, PsMutation *mutations,
                         guint n_mutations, GError **error) {
  if (table->kind == PS_TABLE_PLAIN)
    return ps_cells_mutate(hbase->cells, table, mutations, n_mutations, error);
  if (table->kind == PS_TABLE_RECORDS)
    return ps_records_mutate(hbase->coordinator, table, mutations, n_mutations, error);
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "%s is computed from its records, and is read-only; put to or delete from "
                 "%s.records, or use `promsel load`",
                 table->name, table->name);
}
