/* The namespaces of PsCells. */
#include "storage/cells/ps-cells-private.h"

GPtrArray *ps_cells_namespaces(PsCells *cells) {
  GPtrArray *spaces = g_ptr_array_new_with_free_func((GDestroyNotify)ps_namespace_free);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cells->lock);
  for (GTreeNode *node = g_tree_node_first(cells->namespaces); node != NULL;
       node = g_tree_node_next(node))
    g_ptr_array_add(spaces, ps_namespace_copy(g_tree_node_value(node)));
  return spaces;
}

PsNamespace *ps_cells_namespace(PsCells *cells, PsBlob name, GError **error) {
  gboolean is_legal = ps_namespace_name_check(name, NULL);
  g_autofree char *text =
      is_legal ? g_strndup((const char *)name.bytes, name.length) : ps_blob_printable(name);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cells->lock);
  const PsNamespace *space = g_tree_lookup(cells->namespaces, text);
  if (space != NULL) return ps_namespace_copy(space);
  g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_NAMESPACE_NOT_FOUND,
              "%s: there is no such namespace; create it with thrift2's createNamespace", text);
  return NULL;
}

gboolean ps_cells_create_namespace(PsCells *cells, const PsNamespace *space, GError **error) {
  g_autoptr(PsRegistryLock) changing = ps_cell_catalog_lock(cells, error);
  if (changing == NULL) return FALSE;
  g_autoptr(PsNamespace) namesake = ps_cells_namespace(cells, ps_blob_of_text(space->name), NULL);
  if (namesake != NULL)
    return ps_cell_fail(error, PS_CELL_ERROR_NAMESPACE_EXIST,
                        "%s: that namespace is already there; use it, or choose another name",
                        space->name);
  return ps_cell_catalog_set_namespace(cells, space->name, space, error);
}

gboolean ps_cells_modify_namespace(PsCells *cells, const PsNamespace *space, GError **error) {
  g_autoptr(PsRegistryLock) changing = ps_cell_catalog_lock(cells, error);
  if (changing == NULL) return FALSE;
  g_autoptr(PsNamespace) current = ps_cells_namespace(cells, ps_blob_of_text(space->name), error);
  return current != NULL && ps_cell_catalog_set_namespace(cells, space->name, space, error);
}

static guint count_tables(PsCells *cells, PsBlob in_space) {
  guint n_tables = 0;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cells->lock);
  for (GTreeNode *node = g_tree_node_first(cells->tables); node != NULL;
       node = g_tree_node_next(node)) {
    PsBlob space, table;
    ps_cell_table_name_split(g_tree_node_key(node), &space, &table);
    n_tables += ps_blob_equal(space, in_space) ? 1 : 0;
  }
  return n_tables;
}

gboolean ps_cells_delete_namespace(PsCells *cells, PsBlob name, GError **error) {
  g_autoptr(PsRegistryLock) changing = ps_cell_catalog_lock(cells, error);
  if (changing == NULL) return FALSE;
  g_autoptr(PsNamespace) space = ps_cells_namespace(cells, name, error);
  if (space == NULL) return FALSE;
  if (g_str_equal(space->name, PS_DEFAULT_NAMESPACE) ||
      g_str_equal(space->name, PS_SYSTEM_NAMESPACE))
    return ps_cell_fail(error, PS_CELL_ERROR_CONSTRAINT, "Reserved namespace %s cannot be removed.",
                        space->name);
  guint n_tables = count_tables(cells, name);
  if (n_tables > 0)
    return ps_cell_fail(error, PS_CELL_ERROR_CONSTRAINT,
                        "Only empty namespaces can be removed. Namespace %s has %u tables; delete "
                        "them first",
                        space->name, n_tables);
  return ps_cell_catalog_set_namespace(cells, space->name, NULL, error);
}
