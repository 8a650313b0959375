/* Finding, making and altering the tables of PsCells. A change is a sealed copy that replaces the
 * original; the cells of a table or family that goes are unreachable at once, and removed later. */
#include "storage/cells/ps-cells-private.h"
#include "storage/cells/ps-upkeep.h"

GPtrArray *ps_cells_tables(PsCells *cells) {
  GPtrArray *tables = g_ptr_array_new_with_free_func((GDestroyNotify)ps_cell_table_unref);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cells->lock);
  for (GTreeNode *node = g_tree_node_first(cells->tables); node != NULL;
       node = g_tree_node_next(node))
    g_ptr_array_add(tables, ps_cell_table_ref(g_tree_node_value(node)));
  return tables;
}

PsCellTable *ps_cells_table(PsCells *cells, const char *name, GError **error) {
  g_mutex_lock(&cells->lock);
  PsCellTable *table = g_tree_lookup(cells->tables, name);
  if (table != NULL) ps_cell_table_ref(table);
  g_mutex_unlock(&cells->lock);
  if (table != NULL || error == NULL) return table;
  if (ps_catalog_takes_name(cells->catalog, name))
    g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_DO_NOT_RETRY,
                "%s shows a selector table, which HBase clients cannot change; use `promsel load` "
                "or `promsel drop`",
                name);
  else if (cells->router != NULL && !cells->router->is_confirmed(cells->router))
    ps_set_error(error, PS_ERROR_UNAVAILABLE,
                 "%s: there is no such table by this member's last catalog, but it is out of touch "
                 "with etcd; try again, or ask another member",
                 name);
  else
    g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_TABLE_NOT_FOUND,
                "%s: there is no such table; check its name and namespace, or create it", name);
  return NULL;
}

/* Returns: (transfer full): a draft of the table as it is, or NULL. */
static PsCellTable *redraft(PsCells *cells, const char *name, GError **error) {
  g_autoptr(PsCellTable) table = ps_cells_table(cells, name, error);
  return table != NULL ? ps_cell_table_copy(table) : NULL;
}

/* A family keeps its cells by keeping its id. */
static gboolean number_families(PsCellTable *draft, const PsCellTable *before, GError **error) {
  for (guint i = 0; i < draft->families->len; i++) {
    PsCellFamily *family = draft->families->pdata[i];
    const PsCellFamily *kept =
        before != NULL ? ps_cell_table_family(before, ps_blob_of_text(family->name), NULL) : NULL;
    if (kept == NULL && draft->last_family_id == G_MAXUINT16)
      return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                          "families can be added to a table %d times; copy it to a new table",
                          G_MAXUINT16);
    family->id = kept != NULL ? kept->id : ++draft->last_family_id;
  }
  return TRUE;
}

static gboolean publish(PsCells *cells, PsCellTable *draft, GError **error) {
  g_autoptr(PsCellTable) before = ps_cells_table(cells, draft->name, NULL);
  return ps_cell_table_seal(draft, error) && number_families(draft, before, error) &&
         ps_cell_catalog_set_table(cells, draft->name, draft, error);
}

static gboolean publish_empty(PsCells *cells, PsCellTable *draft, GError **error) {
  guint32 last_id = ps_cell_catalog_last_id(cells);
  if (last_id == G_MAXINT32)
    return ps_fail(error, PS_ERROR_LIMIT, "a data directory takes %d tables; start a new one",
                   G_MAXINT32);
  draft->id = last_id + 1;
  draft->is_enabled = TRUE;
  draft->created_ms = g_get_real_time() / 1000;
  return ps_cells_prepare_shards(cells, error) && publish(cells, draft, error);
}

gboolean ps_cells_create_table(PsCells *cells, const PsCellTable *draft, GError **error) {
  g_autoptr(PsCellTable) table = ps_cell_table_copy(draft);
  table->kind = PS_TABLE_PLAIN;
  table->last_family_id = 0;
  PsBlob space_name, qualifier;
  ps_cell_table_name_split(table->name, &space_name, &qualifier);
  g_autoptr(PsRegistryLock) changing = ps_cell_catalog_lock(cells, error);
  if (changing == NULL || !ps_cell_table_seal(table, error)) return FALSE;
  g_autoptr(PsNamespace) space = ps_cells_namespace(cells, space_name, error);
  if (space == NULL) return FALSE;
  gboolean is_selector = ps_catalog_takes_name(cells->catalog, table->name);
  g_autoptr(PsCellTable) namesake = ps_cells_table(cells, table->name, NULL);
  if (is_selector || namesake != NULL)
    return ps_cell_fail(error, PS_CELL_ERROR_TABLE_EXISTS,
                        "%s: table name already in use%s; choose another", table->name,
                        is_selector ? " by a selector table" : "");
  return publish_empty(cells, table, error);
}

gboolean ps_cells_modify_table(PsCells *cells, const PsCellTable *draft, GError **error) {
  g_autoptr(PsRegistryLock) changing = ps_cell_catalog_lock(cells, error);
  if (changing == NULL) return FALSE;
  g_autoptr(PsCellTable) table = redraft(cells, draft->name, error);
  if (table == NULL) return FALSE;
  g_ptr_array_set_size(table->families, 0);
  for (guint i = 0; i < draft->families->len; i++)
    g_ptr_array_add(table->families, ps_cell_family_copy(draft->families->pdata[i]));
  g_tree_unref(table->attributes);
  table->attributes = ps_settings_copy(draft->attributes);
  return publish(cells, table, error);
}

/* Removes the family called @removed, if that is not absent, and adds the nullable @added. */
static gboolean swap_family(PsCells *cells, const char *name, PsBlob removed,
                            const PsCellFamily *added, GError **error) {
  g_autoptr(PsRegistryLock) changing = ps_cell_catalog_lock(cells, error);
  if (changing == NULL) return FALSE;
  g_autoptr(PsCellTable) table = redraft(cells, name, error);
  if (table == NULL) return FALSE;
  PsBlob named = added != NULL ? ps_blob_of_text(added->name) : removed;
  const PsCellFamily *found = ps_cell_table_family(table, named, NULL);
  const char *fault = NULL;
  if (removed.bytes == NULL && found != NULL)
    fault = "already exists so cannot be added; modify it instead";
  else if (removed.bytes != NULL && found == NULL)
    fault = "does not exist; check its name, or add it";
  else if (added == NULL && table->families->len == 1)
    fault = "is the only column family, so it cannot be deleted; delete the table instead";
  if (fault != NULL) {
    g_autofree char *shown = ps_blob_printable(named);
    return ps_cell_fail(error, PS_CELL_ERROR_INVALID_FAMILY_OPERATION,
                        "Column family '%s' in table '%s' %s", shown, name, fault);
  }
  if (found != NULL) g_ptr_array_remove(table->families, (gpointer)found);
  if (added != NULL) g_ptr_array_add(table->families, ps_cell_family_copy(added));
  return publish(cells, table, error);
}

gboolean ps_cells_add_family(PsCells *cells, const char *name, const PsCellFamily *family,
                             GError **error) {
  return swap_family(cells, name, (PsBlob){0}, family, error);
}

gboolean ps_cells_modify_family(PsCells *cells, const char *name, const PsCellFamily *family,
                                GError **error) {
  return swap_family(cells, name, ps_blob_of_text(family->name), family, error);
}

gboolean ps_cells_delete_family(PsCells *cells, const char *name, PsBlob family, GError **error) {
  return swap_family(cells, name, family.bytes != NULL ? family : ps_blob_of_text(""), NULL, error);
}

/* Returns: (transfer full): a draft of the table, or NULL unless it is enabled as @is_enabled says.
 */
static PsCellTable *redraft_if(PsCells *cells, const char *name, gboolean is_enabled,
                               GError **error) {
  g_autoptr(PsCellTable) table = redraft(cells, name, error);
  if (table == NULL || !table->is_enabled == !is_enabled) return g_steal_pointer(&table);
  if (is_enabled)
    g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_TABLE_NOT_ENABLED,
                "%s is disabled. Enable it first", name);
  else
    g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_TABLE_NOT_DISABLED,
                "%s is enabled. Disable it first", name);
  return NULL;
}

gboolean ps_cells_set_enabled(PsCells *cells, const char *name, gboolean is_enabled,
                              GError **error) {
  g_autoptr(PsRegistryLock) changing = ps_cell_catalog_lock(cells, error);
  if (changing == NULL) return FALSE;
  g_autoptr(PsCellTable) table = redraft_if(cells, name, !is_enabled, error);
  if (table == NULL) return FALSE;
  table->is_enabled = is_enabled;
  return publish(cells, table, error);
}

gboolean ps_cells_delete_table(PsCells *cells, const char *name, GError **error) {
  g_autoptr(PsRegistryLock) changing = ps_cell_catalog_lock(cells, error);
  if (changing == NULL) return FALSE;
  g_autoptr(PsCellTable) table = redraft_if(cells, name, FALSE, error);
  return table != NULL && ps_cell_catalog_set_table(cells, name, NULL, error);
}

gboolean ps_cells_truncate_table(PsCells *cells, const char *name, gboolean keeps_splits,
                                 GError **error) {
  g_autoptr(PsRegistryLock) changing = ps_cell_catalog_lock(cells, error);
  if (changing == NULL) return FALSE;
  g_autoptr(PsCellTable) table = redraft_if(cells, name, FALSE, error);
  if (table == NULL) return FALSE;
  if (!keeps_splits) g_ptr_array_set_size(table->splits, 0);
  return publish_empty(cells, table, error);
}

gboolean ps_cells_add_splits(PsCells *cells, const PsCellTable *table, const GPtrArray *splits,
                             GError **error) {
  g_autoptr(PsRegistryLock) changing = ps_cell_catalog_lock(cells, error);
  if (changing == NULL) return FALSE;
  g_autoptr(PsCellTable) draft = redraft(cells, table->name, NULL);
  /* Another replica may have had the same idea. */
  if (draft == NULL || draft->id != table->id || draft->splits->len != table->splits->len)
    return TRUE;
  for (guint i = 0; i < splits->len && draft->splits->len + 1 < PS_MAX_REGIONS; i++)
    g_ptr_array_add(draft->splits, g_bytes_ref(splits->pdata[i]));
  return publish(cells, draft, error);
}

void ps_cells_compact_here(PsCells *cells, const PsCellTable *table, gboolean is_major) {
  ps_upkeep_request(cells->upkeep, table, is_major ? PS_SWEEP_ALL_MARKERS : PS_SWEEP_SURPLUS);
}

gboolean ps_cells_compact(PsCells *cells, const char *name, gboolean is_major, GError **error) {
  g_autoptr(PsCellTable) table = ps_cells_table(cells, name, error);
  if (table == NULL) return FALSE;
  if (cells->router != NULL) return cells->router->compact(cells->router, table, is_major, error);
  ps_cells_compact_here(cells, table, is_major);
  return TRUE;
}
