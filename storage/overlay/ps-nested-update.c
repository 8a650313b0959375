#include "storage/overlay/ps-nested-update.h"

#include "storage/nested/ps-levels.h"

static gboolean has(GHashTable *ids, guint32 id) {
  return g_hash_table_contains(ids, GUINT_TO_POINTER(id));
}

/* An update by a dotted name says that each group above occurs once. If it is replayed over a load
 * that gave one of them several items, it cannot be merged with those, and replaces them. */
static void add_contradicted(PsReader old, GHashTable *named) {
  for (PsRowCell cell; ps_row_take_cell(&old, &cell);)
    if ((cell.column & PS_LEVELS_ID_BIT) && cell.type.kind == PS_TEXT && has(named, cell.column) &&
        strlen(cell.datum.text) > strlen(PS_ROOT_LEVELS))
      g_hash_table_add(named, GUINT_TO_POINTER(cell.column & ~PS_LEVELS_ID_BIT));
}

static gboolean outlasts(const PsSchema *schema, GHashTable *named, guint32 id) {
  if (has(named, id)) return FALSE;
  if (ps_schema_identifies_records(schema, id)) return TRUE;
  const PsColumn *field = ps_schema_column(schema, id & ~PS_LEVELS_ID_BIT);
  while (field != NULL && !has(named, field->id)) field = field->parent;
  return field == NULL;
}

void ps_nested_update_keep(const PsSchema *schema, PsReader old, PsReader changed, GString *cells) {
  g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
  for (PsRowCell cell; ps_row_take_cell(&changed, &cell);)
    g_hash_table_add(named, GUINT_TO_POINTER(cell.column));
  add_contradicted(old, named);
  for (PsRowCell cell; ps_row_take_cell(&old, &cell);)
    if (cell.type.kind != PS_NULL && outlasts(schema, named, cell.column))
      ps_row_put_cell(cells, cell);
}
