/* thrift1's calls on the catalog. */
#include "server/hbase/ps-descriptors.h"
#include "server/hbase/ps-gateway-private.h"

typedef struct {
  PsBlob table;
  PsList families;
} Arguments;

static gboolean get_names(PsCall *call, G_GNUC_UNUSED gpointer arguments,
                          G_GNUC_UNUSED GError **error) {
  g_autoptr(GPtrArray) tables = ps_hbase_tables(ps_front(call)->hbase);
  ps_write_list_field(&call->writer, PS_RESULT_FIELD, T_STRING, tables->len);
  for (guint i = 0; i < tables->len; i++)
    ps_write_string(&call->writer, ((const PsCellTable *)tables->pdata[i])->name);
  return TRUE;
}

static gboolean get_states(PsCall *call, G_GNUC_UNUSED gpointer arguments,
                           G_GNUC_UNUSED GError **error) {
  g_autoptr(GPtrArray) tables = ps_hbase_tables(ps_front(call)->hbase);
  ps_write_map_field(&call->writer, PS_RESULT_FIELD, T_STRING, T_BOOL, tables->len);
  for (guint i = 0; i < tables->len; i++) {
    const PsCellTable *table = tables->pdata[i];
    ps_write_string(&call->writer, table->name);
    ps_write_bool_item(&call->writer, table->is_enabled);
  }
  return TRUE;
}

static gboolean get_families(PsCall *call, gpointer arguments, GError **error) {
  g_autoptr(PsCellTable) table = ps_front_table(call, ((Arguments *)arguments)->table, error);
  if (table == NULL) return FALSE;
  ps_write_map_field(&call->writer, PS_RESULT_FIELD, T_STRING, T_STRUCT, table->families->len);
  for (guint i = 0; i < table->families->len; i++) {
    const PsCellFamily *family = table->families->pdata[i];
    ps_write_joined(&call->writer, ps_blob_of_text(family->name), ':', (PsBlob){0});
    ps_write_column_descriptor(&call->writer, family);
  }
  return TRUE;
}

static gboolean is_enabled(PsCall *call, gpointer arguments, GError **error) {
  g_autoptr(PsCellTable) table = ps_front_table(call, ((Arguments *)arguments)->table, error);
  if (table != NULL) ps_write_bool_field(&call->writer, PS_RESULT_FIELD, table->is_enabled);
  return table != NULL;
}

static gboolean fail_as_taken(const char *name, GError **error) {
  g_clear_error(error);
  return ps_failure(error, PS_FAILURE_ALREADY_EXISTS,
                    "table name already in use: %s; choose another, or delete that table", name);
}

static gboolean create_table(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  g_autofree char *name = ps_cell_table_name_parse(args->table, error);
  if (name == NULL) return FALSE;
  g_autoptr(PsCellTable) existing = ps_hbase_table(ps_front(call)->hbase, name, NULL);
  if (existing != NULL) return fail_as_taken(name, error);
  g_autoptr(PsCellTable) draft = ps_table_draft(name);
  const PsColumnDescriptor *descriptors = args->families.items;
  for (guint i = 0; i < args->families.length; i++) {
    PsCellFamily *family = ps_family_of_column_descriptor(&descriptors[i], error);
    if (family == NULL) return ps_failure_declare_argument(error);
    g_ptr_array_add(draft->families, family);
  }
  if (ps_cells_create_table(ps_front_cells(call), draft, error)) return TRUE;
  if (g_error_matches(*error, PS_CELL_ERROR, PS_CELL_ERROR_TABLE_EXISTS))
    return ps_failure_recast(error, PS_FAILURE_ALREADY_EXISTS);
  return ps_failure_declare_argument(error);
}

static gboolean set_enabled(PsCall *call, const Arguments *args, gboolean is_wanted,
                            GError **error) {
  g_autofree char *name = ps_cell_table_name_parse(args->table, error);
  return name != NULL && ps_cells_set_enabled(ps_front_cells(call), name, is_wanted, error);
}

static gboolean enable_table(PsCall *call, gpointer arguments, GError **error) {
  return set_enabled(call, arguments, TRUE, error);
}

static gboolean disable_table(PsCall *call, gpointer arguments, GError **error) {
  return set_enabled(call, arguments, FALSE, error);
}

static gboolean delete_table(PsCall *call, gpointer arguments, GError **error) {
  g_autofree char *name = ps_cell_table_name_parse(((Arguments *)arguments)->table, error);
  if (name != NULL && ps_cells_delete_table(ps_front_cells(call), name, error)) return TRUE;
  if (!g_error_matches(*error, PS_CELL_ERROR, PS_CELL_ERROR_TABLE_NOT_FOUND)) return FALSE;
  g_prefix_error(error, "table does not exist: ");
  return ps_failure_recast(error, PS_FAILURE_IO);
}

#define TABLE PS_ARGUMENT(table, PS_BLOB)

const PsMethod ps_thrift1_tables[] = {
    PS_METHOD("getTableNames", get_names, PS_SKIPPED),
    PS_METHOD("getTableNamesWithIsTableEnabled", get_states, PS_SKIPPED),
    PS_METHOD("getColumnDescriptors", get_families, TABLE),
    PS_METHOD("isTableEnabled", is_enabled, TABLE),
    PS_METHOD("createTable", create_table, TABLE,
              PS_ARGUMENT(families, PS_LIST(&ps_column_descriptor_shape))),
    PS_METHOD("enableTable", enable_table, TABLE),
    PS_METHOD("disableTable", disable_table, TABLE),
    PS_METHOD("deleteTable", delete_table, TABLE),
    {0},
};
