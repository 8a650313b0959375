/* thrift2's calls on tables. */
#include "server/hbase/ps-descriptors.h"
#include "server/hbase/ps-fetch.h"

typedef struct {
  PsTableName table;
  PsTableDescriptor descriptor;
  PsFamilyDescriptor family;
  PsBlob pattern, space, family_name;
  PsList tables, splits;
  PsWireNumber keeps_splits;
} Arguments;

static char *name_of(const PsTableName *name, GError **error) {
  return ps_cell_table_name(name->space, name->qualifier, error);
}

static PsCellTable *find(PsCall *call, const PsTableName *table, GError **error) {
  g_autofree char *name = name_of(table, error);
  return name != NULL ? ps_hbase_table(ps_front(call)->hbase, name, error) : NULL;
}

/* The same where a missing table is no failure. */
static gboolean look_for(PsCall *call, const PsTableName *name, PsCellTable **table,
                         GError **error) {
  *table = find(call, name, error);
  if (g_error_matches(*error, PS_CELL_ERROR, PS_CELL_ERROR_TABLE_NOT_FOUND)) g_clear_error(error);
  return *error == NULL;
}

static gboolean return_bool(PsCall *call, gboolean answer) {
  ps_write_bool_field(&call->writer, PS_RESULT_FIELD, answer);
  return TRUE;
}

static gboolean exists(PsCall *call, gpointer arguments, GError **error) {
  g_autoptr(PsCellTable) table = NULL;
  return look_for(call, &((Arguments *)arguments)->table, &table, error) &&
         return_bool(call, table != NULL);
}

static gboolean is_enabled(PsCall *call, gpointer arguments, GError **error) {
  g_autoptr(PsCellTable) table = find(call, &((Arguments *)arguments)->table, error);
  return table != NULL && return_bool(call, table->is_enabled);
}

static gboolean is_disabled(PsCall *call, gpointer arguments, GError **error) {
  g_autoptr(PsCellTable) table = find(call, &((Arguments *)arguments)->table, error);
  return table != NULL && return_bool(call, !table->is_enabled);
}

static gboolean is_split_at(const PsCellTable *table, PsList list) {
  const PsBlob *keys = list.items;
  for (guint i = 0; i < list.length; i++) {
    guint region = ps_region_of_row(table, keys[i]);
    if (region == 0 || !ps_blob_equal(ps_blob_of_bytes(table->splits->pdata[region - 1]), keys[i]))
      return FALSE;
  }
  return TRUE;
}

static gboolean is_available(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  g_autoptr(PsCellTable) table = NULL;
  return look_for(call, &args->table, &table, error) &&
         return_bool(call, table != NULL && table->is_enabled && is_split_at(table, args->splits));
}

static gboolean get_descriptor(PsCall *call, gpointer arguments, GError **error) {
  g_autoptr(PsCellTable) table = find(call, &((Arguments *)arguments)->table, error);
  if (table == NULL) return FALSE;
  ps_write_field(&call->writer, PS_RESULT_FIELD, T_STRUCT);
  ps_write_table_descriptor(&call->writer, table);
  return TRUE;
}

/* Returns: (transfer full): what matches only where @pattern matches a whole name, or NULL. */
static GRegex *compile(PsBlob pattern, GError **error) {
  g_autofree char *text = g_utf8_make_valid((const char *)pattern.bytes, (gssize)pattern.length);
  g_autofree char *whole = g_strdup_printf("(?:%s\\E)\\z", text);
  g_autoptr(GRegex) alone = g_regex_new(text, 0, 0, error);
  GRegex *regex = alone != NULL ? g_regex_new(whole, G_REGEX_ANCHORED, 0, error) : NULL;
  if (regex == NULL) ps_failure_recast(error, PS_FAILURE_UNDECLARED);
  return regex;
}

static gboolean matches(const GRegex *regex, const char *name, GError **error) {
  g_autofree char *in_full = strchr(name, ':') == NULL ? g_strconcat("default:", name, NULL) : NULL;
  return g_regex_match_full(regex, name, -1, 0, 0, NULL, error) ||
         (*error == NULL && in_full != NULL &&
          g_regex_match_full(regex, in_full, -1, 0, 0, NULL, error));
}

static gboolean is_in(PsBlob space, const char *name) {
  PsBlob own, qualifier;
  ps_cell_table_name_split(name, &own, &qualifier);
  return ps_blob_equal(own, space);
}

/* Lists the tables that match the call's pattern or are in its namespace; with neither, all. */
static gboolean list_tables(PsCall *call, const Arguments *args, gboolean describes,
                            GError **error) {
  g_autoptr(GRegex) regex = args->pattern.bytes != NULL ? compile(args->pattern, error) : NULL;
  g_autoptr(PsNamespace) space = args->space.bytes != NULL
                                     ? ps_cells_namespace(ps_front_cells(call), args->space, error)
                                     : NULL;
  g_autoptr(GPtrArray) tables = ps_hbase_tables(ps_front(call)->hbase);
  ps_write_field(&call->writer, PS_RESULT_FIELD, T_LIST);
  gsize start = ps_write_list_start(&call->writer);
  guint n_listed = 0;
  for (guint i = 0; i < tables->len && *error == NULL; i++) {
    const PsCellTable *table = tables->pdata[i];
    if ((regex != NULL && !matches(regex, table->name, error)) ||
        (space != NULL && !is_in(args->space, table->name)))
      continue;
    if (describes)
      ps_write_table_descriptor(&call->writer, table);
    else
      ps_write_table_name(&call->writer, table->name);
    n_listed++;
  }
  ps_write_list_end(&call->writer, start, T_STRUCT, n_listed);
  return *error == NULL;
}

static gboolean list_names(PsCall *call, gpointer arguments, GError **error) {
  return list_tables(call, arguments, FALSE, error);
}

static gboolean list_descriptors(PsCall *call, gpointer arguments, GError **error) {
  return list_tables(call, arguments, TRUE, error);
}

/* Missing tables are left out, and no names means all. */
static gboolean get_descriptors(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  if (args->tables.length == 0) return list_descriptors(call, arguments, error);
  const PsTableName *names = args->tables.items;
  ps_write_field(&call->writer, PS_RESULT_FIELD, T_LIST);
  gsize start = ps_write_list_start(&call->writer);
  guint n_found = 0;
  for (guint i = 0; i < args->tables.length; i++) {
    g_autoptr(PsCellTable) table = NULL;
    if (!look_for(call, &names[i], &table, error) ||
        !ps_fetch_check_room(&call->writer, &(PsScanResult){0}, error))
      return FALSE;
    if (table != NULL) ps_write_table_descriptor(&call->writer, table);
    n_found += table != NULL;
  }
  ps_write_list_end(&call->writer, start, T_STRUCT, n_found);
  return TRUE;
}

static gboolean create_table(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  g_autoptr(PsCellTable) draft = ps_table_of_descriptor(&args->descriptor, error);
  if (draft == NULL) return FALSE;
  const PsBlob *keys = args->splits.items;
  for (guint i = 0; i < args->splits.length; i++)
    g_ptr_array_add(draft->splits, g_bytes_new(keys[i].bytes, keys[i].length));
  return ps_cells_create_table(ps_front_cells(call), draft, error);
}

static gboolean modify_table(PsCall *call, gpointer arguments, GError **error) {
  g_autoptr(PsCellTable) draft =
      ps_table_of_descriptor(&((Arguments *)arguments)->descriptor, error);
  return draft != NULL && ps_cells_modify_table(ps_front_cells(call), draft, error);
}

typedef gboolean (*FamilyChange)(PsCells *cells, const char *name, const PsCellFamily *family,
                                 GError **error);

static gboolean change_family(PsCall *call, const Arguments *args, FamilyChange change,
                              GError **error) {
  g_autofree char *name = name_of(&args->table, error);
  g_autoptr(PsCellFamily) family =
      name != NULL ? ps_family_of_descriptor(&args->family, error) : NULL;
  return family != NULL && change(ps_front_cells(call), name, family, error);
}

static gboolean add_family(PsCall *call, gpointer arguments, GError **error) {
  return change_family(call, arguments, ps_cells_add_family, error);
}

static gboolean modify_family(PsCall *call, gpointer arguments, GError **error) {
  return change_family(call, arguments, ps_cells_modify_family, error);
}

static gboolean delete_family(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  g_autofree char *name = name_of(&args->table, error);
  return name != NULL &&
         ps_cells_delete_family(ps_front_cells(call), name, args->family_name, error);
}

static gboolean enable_table(PsCall *call, gpointer arguments, GError **error) {
  g_autofree char *name = name_of(&((Arguments *)arguments)->table, error);
  return name != NULL && ps_cells_set_enabled(ps_front_cells(call), name, TRUE, error);
}

static gboolean disable_table(PsCall *call, gpointer arguments, GError **error) {
  g_autofree char *name = name_of(&((Arguments *)arguments)->table, error);
  return name != NULL && ps_cells_set_enabled(ps_front_cells(call), name, FALSE, error);
}

static gboolean truncate_table(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  g_autofree char *name = name_of(&args->table, error);
  return name != NULL && ps_cells_truncate_table(ps_front_cells(call), name,
                                                 (gboolean)args->keeps_splits.value, error);
}

static gboolean delete_table(PsCall *call, gpointer arguments, GError **error) {
  g_autofree char *name = name_of(&((Arguments *)arguments)->table, error);
  return name != NULL && ps_cells_delete_table(ps_front_cells(call), name, error);
}

#define TABLE PS_ARGUMENT(table, &ps_table_name_shape)
#define DESCRIPTOR PS_ARGUMENT(descriptor, &ps_table_descriptor_shape)
#define FAMILY PS_ARGUMENT(family, &ps_family_descriptor_shape)
#define SPLITS PS_OPTIONAL_ARGUMENT(splits, PS_LIST(PS_BLOB))
#define PATTERN                                                                    \
  PS_OPTIONAL_ARGUMENT(pattern, PS_BLOB) /* includeSysTables follows; we have none \
                                          */
#define SPACE PS_ARGUMENT(space, PS_BLOB)

const PsMethod ps_thrift2_tables[] = {
    PS_METHOD("tableExists", exists, TABLE),
    PS_METHOD("isTableEnabled", is_enabled, TABLE),
    PS_METHOD("isTableDisabled", is_disabled, TABLE),
    PS_METHOD("isTableAvailable", is_available, TABLE),
    PS_METHOD("isTableAvailableWithSplit", is_available, TABLE, SPLITS),
    PS_METHOD("getTableNamesByPattern", list_names, PATTERN),
    PS_METHOD("getTableNamesByNamespace", list_names, SPACE),
    PS_METHOD("getTableDescriptor", get_descriptor, TABLE),
    PS_METHOD("getTableDescriptors", get_descriptors,
              PS_ARGUMENT(tables, PS_LIST(&ps_table_name_shape))),
    PS_METHOD("getTableDescriptorsByPattern", list_descriptors, PATTERN),
    PS_METHOD("getTableDescriptorsByNamespace", list_descriptors, SPACE),
    PS_METHOD("createTable", create_table, DESCRIPTOR, SPLITS),
    PS_METHOD("modifyTable", modify_table, DESCRIPTOR),
    PS_METHOD("addColumnFamily", add_family, TABLE, FAMILY),
    PS_METHOD("modifyColumnFamily", modify_family, TABLE, FAMILY),
    PS_METHOD("deleteColumnFamily", delete_family, TABLE, PS_ARGUMENT(family_name, PS_BLOB)),
    PS_METHOD("enableTable", enable_table, TABLE),
    PS_METHOD("disableTable", disable_table, TABLE),
    PS_METHOD("truncateTable", truncate_table, TABLE, PS_ARGUMENT(keeps_splits, PS_BOOL)),
    PS_METHOD("deleteTable", delete_table, TABLE),
    {0},
};
