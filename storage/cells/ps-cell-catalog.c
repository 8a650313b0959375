/* Plain tables and namespaces in the catalog's database, as GVariants in normal form. */
#include "storage/cells/ps-cells-private.h"

#define NAMESPACE_PREFIX "cells/namespace/"
#define LAST_ID_KEY "cells/serial"
#define CLUSTER_ID_KEY "cells/cluster"

#define SETTINGS "a(ayay)"
#define FAMILY "(ayq" SETTINGS SETTINGS ")"
#define TABLE "(uqxb" SETTINGS "a" FAMILY "aay)"

static GVariant *pack_blob(PsBlob blob) {
  return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, blob.bytes, blob.length, 1);
}

static PsBlob unpack_blob(GVariant *bytes) {
  PsBlob blob;
  blob.bytes = g_variant_get_fixed_array(bytes, &blob.length, 1);
  return blob.length > 0 ? blob : ps_blob_of_text("");
}

static gboolean pack_setting(gpointer name, gpointer value, gpointer builder) {
  g_variant_builder_add(builder, "(@ay@ay)", pack_blob(ps_blob_of_bytes(name)),
                        pack_blob(ps_blob_of_bytes(value)));
  return FALSE;
}

static GVariant *pack_settings(PsSettings *settings) {
  GVariantBuilder builder;
  g_variant_builder_init(&builder, G_VARIANT_TYPE(SETTINGS));
  g_tree_foreach(settings, pack_setting, &builder);
  return g_variant_builder_end(&builder);
}

static void unpack_settings(GVariant *packed, PsSettings *settings) {
  GVariantIter next;
  g_variant_iter_init(&next, packed);
  for (GVariant *name, *value; g_variant_iter_loop(&next, "(@ay@ay)", &name, &value);)
    ps_settings_set(settings, unpack_blob(name), unpack_blob(value));
}

static GVariant *pack_table(const PsCellTable *table) {
  GVariantBuilder families, splits;
  g_variant_builder_init(&families, G_VARIANT_TYPE("a" FAMILY));
  for (guint i = 0; i < table->families->len; i++) {
    const PsCellFamily *family = table->families->pdata[i];
    g_variant_builder_add(&families, "(@ayq@" SETTINGS "@" SETTINGS ")",
                          pack_blob(ps_blob_of_text(family->name)), family->id,
                          pack_settings(family->attributes), pack_settings(family->configuration));
  }
  g_variant_builder_init(&splits, G_VARIANT_TYPE("aay"));
  for (guint i = 0; i < table->splits->len; i++)
    g_variant_builder_add_value(&splits, pack_blob(ps_blob_of_bytes(table->splits->pdata[i])));
  return g_variant_new("(uqxb@" SETTINGS "a" FAMILY "aay)", table->id, table->last_family_id,
                       table->created_ms, table->is_enabled, pack_settings(table->attributes),
                       &families, &splits);
}

static gboolean unpack_family(GVariant *packed, PsCellTable *table) {
  g_autoptr(GVariant) name = NULL, attributes = NULL, configuration = NULL;
  guint16 id;
  g_variant_get(packed, "(@ayq@" SETTINGS "@" SETTINGS ")", &name, &id, &attributes,
                &configuration);
  PsCellFamily *family = ps_cell_family_new(unpack_blob(name), NULL);
  if (family == NULL) return FALSE;
  family->id = id;
  unpack_settings(attributes, family->attributes);
  unpack_settings(configuration, family->configuration);
  g_ptr_array_add(table->families, family);
  return TRUE;
}

static gboolean take_table(PsCells *cells, const char *name, GVariant *packed) {
  g_autoptr(PsCellTable) table = ps_cell_table_new(name);
  g_autoptr(GVariant) attributes = NULL, families = NULL, splits = NULL;
  g_variant_get(packed, "(uqxb@" SETTINGS "@a" FAMILY "@aay)", &table->id, &table->last_family_id,
                &table->created_ms, &table->is_enabled, &attributes, &families, &splits);
  unpack_settings(attributes, table->attributes);
  for (gsize i = 0; i < g_variant_n_children(families); i++) {
    g_autoptr(GVariant) family = g_variant_get_child_value(families, i);
    if (!unpack_family(family, table)) return FALSE;
  }
  for (gsize i = 0; i < g_variant_n_children(splits); i++) {
    g_autoptr(GVariant) split = g_variant_get_child_value(splits, i);
    PsBlob key = unpack_blob(split);
    g_ptr_array_add(table->splits, g_bytes_new(key.bytes, key.length));
  }
  if (!ps_cell_table_seal(table, NULL)) return FALSE;
  g_tree_replace(cells->tables, table->name, ps_cell_table_ref(table));
  return TRUE;
}

static gboolean take_namespace(PsCells *cells, const char *name, GVariant *packed) {
  PsNamespace *space = ps_namespace_new(ps_blob_of_text(name), NULL);
  if (space == NULL) return FALSE;
  if (packed != NULL) unpack_settings(packed, space->configuration);
  g_tree_replace(cells->namespaces, space->name, space);
  return TRUE;
}

static gboolean take_last_id(PsCells *cells, G_GNUC_UNUSED const char *name, GVariant *packed) {
  cells->last_table_id = g_variant_get_uint32(packed);
  return TRUE;
}

static gboolean get(const PsCells *cells, const char *key, GBytes **value, GError **error) {
  g_autoptr(GString) bytes = g_string_new(key);
  return ps_database_get(cells->store->catalog, 0, bytes, value, error);
}

static gboolean read_all(PsCells *cells, const char *prefix, const char *type,
                         gboolean (*take)(PsCells *cells, const char *name, GVariant *packed),
                         GError **error) {
  g_autoptr(GPtrArray) keys = ps_database_list(cells->store->catalog, 0, prefix, error);
  for (guint i = 0; keys != NULL && i < keys->len; i++) {
    const char *key = keys->pdata[i];
    g_autoptr(GBytes) stored = NULL;
    if (!get(cells, key, &stored, error)) return FALSE;
    g_autoptr(GVariant) packed =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(type), stored, FALSE));
    if (!g_variant_is_normal_form(packed) || !take(cells, key + strlen(prefix), packed))
      return ps_fail(error, PS_ERROR_CORRUPT,
                     "catalog entry %s is damaged; restore it from a backup", key);
  }
  return keys != NULL;
}

gboolean ps_cell_catalog_read(PsCells *cells, GError **error) {
  return take_namespace(cells, PS_DEFAULT_NAMESPACE, NULL) &&
         take_namespace(cells, PS_SYSTEM_NAMESPACE, NULL) &&
         read_all(cells, LAST_ID_KEY, "u", take_last_id, error) &&
         read_all(cells, NAMESPACE_PREFIX, SETTINGS, take_namespace, error) &&
         read_all(cells, PS_PLAIN_TABLE_PREFIX, TABLE, take_table, error);
}

/* Returns: (transfer full): the bytes of the floating @packed; NULL for NULL. */
static GBytes *to_bytes(GVariant *packed) {
  if (packed == NULL) return NULL;
  g_autoptr(GVariant) owned = g_variant_ref_sink(packed);
  return g_variant_get_data_as_bytes(owned);
}

gboolean ps_cell_catalog_set_table(PsCells *cells, const char *name, const PsCellTable *table,
                                   GError **error) {
  g_autofree char *key = g_strconcat(PS_PLAIN_TABLE_PREFIX, name, NULL);
  g_autoptr(GBytes) value = to_bytes(table != NULL ? pack_table(table) : NULL);
  g_autoptr(GBytes) last_id = to_bytes(g_variant_new_uint32(cells->last_table_id));
  PsWrite writes[] = {{key, value}, {LAST_ID_KEY, last_id}};
  if (!ps_store_write_catalog(cells->store, writes, G_N_ELEMENTS(writes), error)) return FALSE;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cells->lock);
  if (table != NULL)
    g_tree_replace(cells->tables, table->name, ps_cell_table_ref(table));
  else
    g_tree_remove(cells->tables, name);
  return TRUE;
}

gboolean ps_cell_catalog_set_namespace(PsCells *cells, const char *name, const PsNamespace *space,
                                       GError **error) {
  g_autofree char *key = g_strconcat(NAMESPACE_PREFIX, name, NULL);
  g_autoptr(GBytes) value = to_bytes(space != NULL ? pack_settings(space->configuration) : NULL);
  if (!ps_store_write_catalog(cells->store, &(PsWrite){key, value}, 1, error)) return FALSE;
  PsNamespace *copy = space != NULL ? ps_namespace_copy(space) : NULL;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cells->lock);
  if (copy != NULL)
    g_tree_replace(cells->namespaces, copy->name, copy);
  else
    g_tree_remove(cells->namespaces, name);
  return TRUE;
}

char *ps_cells_cluster_id(PsCells *cells, GError **error) {
  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&cells->change_lock);
  g_autoptr(GBytes) id = NULL;
  if (!get(cells, CLUSTER_ID_KEY, &id, error)) return NULL;
  if (id == NULL) {
    char *uuid = g_uuid_string_random();
    id = g_bytes_new_take(uuid, strlen(uuid));
    if (!ps_store_write_catalog(cells->store, &(PsWrite){CLUSTER_ID_KEY, id}, 1, error))
      return NULL;
  }
  return ps_blob_printable(ps_blob_of_bytes(id));
}
