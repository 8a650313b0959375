/* Plain tables and namespaces in the registry, as GVariants in normal form. */
#include <xxhash.h>

#include "storage/cells/ps-cells-private.h"
#include "storage/cells/ps-upkeep.h"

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

static GVariant *pack_table(const PsCellTable *table, guint n_splits) {
  GVariantBuilder families, splits;
  g_variant_builder_init(&families, G_VARIANT_TYPE("a" FAMILY));
  for (guint i = 0; i < table->families->len; i++) {
    const PsCellFamily *family = table->families->pdata[i];
    g_variant_builder_add(&families, "(@ayq@" SETTINGS "@" SETTINGS ")",
                          pack_blob(ps_blob_of_text(family->name)), family->id,
                          pack_settings(family->attributes), pack_settings(family->configuration));
  }
  g_variant_builder_init(&splits, G_VARIANT_TYPE("aay"));
  for (guint i = 0; i < n_splits; i++)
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

static PsCellTable *unpack_table(const char *name, GVariant *packed) {
  g_autoptr(PsCellTable) table = ps_cell_table_new(name);
  g_autoptr(GVariant) attributes = NULL, families = NULL, splits = NULL;
  g_variant_get(packed, "(uqxb@" SETTINGS "@a" FAMILY "@aay)", &table->id, &table->last_family_id,
                &table->created_ms, &table->is_enabled, &attributes, &families, &splits);
  unpack_settings(attributes, table->attributes);
  for (gsize i = 0; i < g_variant_n_children(families); i++) {
    g_autoptr(GVariant) family = g_variant_get_child_value(families, i);
    if (!unpack_family(family, table)) return NULL;
  }
  for (gsize i = 0; i < g_variant_n_children(splits); i++) {
    g_autoptr(GVariant) split = g_variant_get_child_value(splits, i);
    PsBlob key = unpack_blob(split);
    g_ptr_array_add(table->splits, g_bytes_new(key.bytes, key.length));
  }
  table->digest = XXH3_64bits(g_variant_get_data(packed), g_variant_get_size(packed));
  return ps_cell_table_seal(table, NULL) ? g_steal_pointer(&table) : NULL;
}

void ps_put_cell_table(GString *out, const PsCellTable *table) {
  g_autoptr(GVariant) packed = g_variant_ref_sink(pack_table(table, 0));
  ps_put_text(out, table->name);
  ps_put_blob(out, (PsBlob){g_variant_get_data(packed), g_variant_get_size(packed)});
}

static PsCellTable *decode_table(const char *name, GBytes *bytes) {
  g_autoptr(GVariant) packed =
      g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(TABLE), bytes, FALSE));
  return g_variant_is_normal_form(packed) ? unpack_table(name, packed) : NULL;
}

gboolean ps_take_cell_table(PsReader *reader, PsCellTable **table) {
  const char *name = ps_take_text(reader);
  PsBlob blob = ps_take_blob(reader);
  if (blob.length == 0 || !g_utf8_validate(name, -1, NULL)) return FALSE;
  if (*table != NULL && (*table)->digest == XXH3_64bits(blob.bytes, blob.length) &&
      g_str_equal((*table)->name, name))
    return TRUE;
  g_autoptr(GBytes) bytes = g_bytes_new(blob.bytes, blob.length);
  g_clear_pointer(table, ps_cell_table_unref);
  *table = decode_table(name, bytes);
  return *table != NULL;
}

gboolean ps_cell_catalog_read_id(PsCatalog *catalog, const char *name, guint32 *id,
                                 GError **error) {
  PsRegistry *registry = ps_catalog_registry(catalog);
  g_autofree char *key = g_strconcat(PS_PLAIN_TABLE_PREFIX, name, NULL);
  g_autoptr(GBytes) stored = NULL;
  if (!registry->get(registry, key, &stored, error)) return FALSE;
  if (stored == NULL) return TRUE;
  g_autoptr(PsCellTable) table = decode_table(name, stored);
  if (table == NULL) return ps_fail(error, PS_ERROR_CORRUPT, "catalog entry %s is damaged", key);
  *id = table->id;
  return TRUE;
}

/* Changes of the registry on their way into memory, and what upkeep is to hear of them. */
typedef struct {
  PsCells *cells;
  gboolean has_dropped;
  GPtrArray *altered; /* PsCellTable */
} Intake;

/* Each of these three gets NULL for a key that was deleted. */
static gboolean take_table(Intake *intake, const char *name, GVariant *packed) {
  GTree *tables = intake->cells->tables;
  PsCellTable *table = packed != NULL ? unpack_table(name, packed) : NULL;
  if (packed != NULL && table == NULL) return FALSE;
  const PsCellTable *before = g_tree_lookup(tables, name);
  if (before != NULL && (table == NULL || table->id != before->id))
    intake->has_dropped = TRUE;
  else if (before != NULL && table->is_enabled == before->is_enabled &&
           table->splits->len == before->splits->len)
    g_ptr_array_add(intake->altered, ps_cell_table_ref(table));
  if (table != NULL)
    g_tree_replace(tables, table->name, table);
  else
    g_tree_remove(tables, name);
  return TRUE;
}

static gboolean add_namespace(PsCells *cells, const char *name, GVariant *packed) {
  PsNamespace *space = ps_namespace_new(ps_blob_of_text(name), NULL);
  if (space == NULL) return FALSE;
  if (packed != NULL) unpack_settings(packed, space->configuration);
  g_tree_replace(cells->namespaces, space->name, space);
  return TRUE;
}

static gboolean take_namespace(Intake *intake, const char *name, GVariant *packed) {
  if (packed != NULL) return add_namespace(intake->cells, name, packed);
  g_tree_remove(intake->cells->namespaces, name);
  return TRUE;
}

static gboolean take_last_id(Intake *intake, G_GNUC_UNUSED const char *name, GVariant *packed) {
  if (packed != NULL) intake->cells->last_table_id = g_variant_get_uint32(packed);
  return packed != NULL;
}

static gboolean take_change(Intake *intake, const PsWrite *change) {
  static const struct {
    const char *prefix, *type;
    gboolean (*take)(Intake *intake, const char *name, GVariant *packed);
  } kinds[] = {{LAST_ID_KEY, "u", take_last_id},
               {NAMESPACE_PREFIX, SETTINGS, take_namespace},
               {PS_PLAIN_TABLE_PREFIX, TABLE, take_table}};
  for (gsize i = 0; i < G_N_ELEMENTS(kinds); i++) {
    if (!g_str_has_prefix(change->key, kinds[i].prefix)) continue;
    const char *name = change->key + strlen(kinds[i].prefix);
    if (change->value == NULL) return kinds[i].take(intake, name, NULL);
    g_autoptr(GVariant) packed = g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE(kinds[i].type), change->value, FALSE));
    return g_variant_is_normal_form(packed) && kinds[i].take(intake, name, packed);
  }
  return TRUE;
}

static void follow(const PsWrite *changes, gsize n_changes, gpointer data) {
  PsCells *cells = data;
  g_autoptr(GPtrArray) altered =
      g_ptr_array_new_with_free_func((GDestroyNotify)ps_cell_table_unref);
  Intake intake = {cells, .altered = altered};
  g_mutex_lock(&cells->lock);
  for (gsize i = 0; i < n_changes; i++)
    if (!take_change(&intake, &changes[i]) && cells->damaged_key == NULL)
      cells->damaged_key = g_strdup(changes[i].key);
  g_mutex_unlock(&cells->lock);
  if (intake.has_dropped) ps_upkeep_note_dropped(cells->upkeep);
  for (guint i = 0; i < altered->len; i++)
    ps_upkeep_note_writes(cells->upkeep, altered->pdata[i], 0);
}

static gboolean check_sound(PsCells *cells, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cells->lock);
  return cells->damaged_key == NULL ||
         ps_fail(error, PS_ERROR_CORRUPT, "catalog entry %s is damaged; restore it from a backup",
                 cells->damaged_key);
}

gboolean ps_cell_catalog_follow(PsCells *cells, GError **error) {
  static const char *const prefixes[] = {LAST_ID_KEY, NAMESPACE_PREFIX, PS_PLAIN_TABLE_PREFIX,
                                         NULL};
  add_namespace(cells, PS_DEFAULT_NAMESPACE, NULL);
  add_namespace(cells, PS_SYSTEM_NAMESPACE, NULL);
  PsRegistry *registry = ps_catalog_registry(cells->catalog);
  return registry->follow(registry, prefixes, follow, cells, error) && check_sound(cells, error);
}

PsRegistryLock *ps_cell_catalog_lock(PsCells *cells, GError **error) {
  g_autoptr(PsRegistryLock) lock = ps_registry_lock(ps_catalog_registry(cells->catalog), error);
  return lock != NULL && check_sound(cells, error) ? g_steal_pointer(&lock) : NULL;
}

guint32 ps_cell_catalog_last_id(PsCells *cells) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cells->lock);
  return cells->last_table_id;
}

gboolean ps_cell_catalog_has_dropped(PsCells *cells, guint32 id) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cells->lock);
  for (GTreeNode *node = g_tree_node_first(cells->tables); node != NULL;
       node = g_tree_node_next(node))
    if (((PsCellTable *)g_tree_node_value(node))->id == id) return FALSE;
  return id <= cells->last_table_id && cells->damaged_key == NULL;
}

/* Returns: (transfer full): the bytes of the floating @packed; NULL for NULL. */
static GBytes *to_bytes(GVariant *packed) {
  if (packed == NULL) return NULL;
  g_autoptr(GVariant) owned = g_variant_ref_sink(packed);
  return g_variant_get_data_as_bytes(owned);
}

static gboolean store(PsCells *cells, const PsWrite *writes, gsize n_writes, GError **error) {
  PsRegistry *registry = ps_catalog_registry(cells->catalog);
  return registry->write(registry, writes, n_writes, PS_TELL_EVERYONE, error);
}

gboolean ps_cell_catalog_set_table(PsCells *cells, const char *name, const PsCellTable *table,
                                   GError **error) {
  g_autofree char *key = g_strconcat(PS_PLAIN_TABLE_PREFIX, name, NULL);
  g_autoptr(GBytes) value = to_bytes(table != NULL ? pack_table(table, table->splits->len) : NULL);
  guint32 id = table != NULL ? table->id : 0, last_id = ps_cell_catalog_last_id(cells);
  g_autoptr(GBytes) serial = to_bytes(g_variant_new_uint32(MAX(id, last_id)));
  PsWrite writes[] = {{key, value}, {LAST_ID_KEY, serial}};
  return store(cells, writes, G_N_ELEMENTS(writes), error);
}

gboolean ps_cell_catalog_set_namespace(PsCells *cells, const char *name, const PsNamespace *space,
                                       GError **error) {
  g_autofree char *key = g_strconcat(NAMESPACE_PREFIX, name, NULL);
  g_autoptr(GBytes) value = to_bytes(space != NULL ? pack_settings(space->configuration) : NULL);
  return store(cells, &(PsWrite){key, value}, 1, error);
}

char *ps_cells_cluster_id(PsCells *cells, GError **error) {
  if (cells->router != NULL) return g_strdup(cells->router->cluster_id);
  g_autoptr(PsRegistryLock) registry = ps_cell_catalog_lock(cells, error);
  g_autoptr(GBytes) id = NULL;
  if (registry == NULL || !registry->get(registry, CLUSTER_ID_KEY, &id, error)) return NULL;
  if (id == NULL) {
    char *uuid = g_uuid_string_random();
    id = g_bytes_new_take(uuid, strlen(uuid));
    if (!store(cells, &(PsWrite){CLUSTER_ID_KEY, id}, 1, error)) return NULL;
  }
  return ps_blob_printable(ps_blob_of_bytes(id));
}
