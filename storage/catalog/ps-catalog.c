/* Following the registry, and reading tables and their versions. */
#include "storage/catalog/ps-catalog-private.h"
#include "storage/value/ps-suggest.h"

static void table_free(gpointer data) {
  PsKeptTable *table = data;
  g_hash_table_unref(table->loaded);
  g_array_unref(table->kept);
  g_free(table);
}

static PsKeptTable *add_table(PsCatalog *catalog, const char *name) {
  PsKeptTable *table = g_new0(PsKeptTable, 1);
  table->kept = ps_editions_new();
  table->loaded = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)ps_version_unref);
  g_tree_insert(catalog->tables, g_strdup(name), table);
  return table;
}

static gboolean get(const PsCatalog *catalog, const char *key, GBytes **value, GError **error) {
  return catalog->registry->get(catalog->registry, key, value, error);
}

static gboolean fail_damaged(const char *key, GError **error) {
  return ps_fail(error, PS_ERROR_CORRUPT, "catalog entry %s is damaged; restore it from a backup",
                 key);
}

static gboolean unpack(GBytes *stored, void *value, gsize n_bytes) {
  if (g_bytes_get_size(stored) != n_bytes) return FALSE;
  memcpy(value, g_bytes_get_data(stored, NULL), n_bytes);
  return TRUE;
}

/* An @id of 0 drops the table. */
static void move_pointer(PsCatalog *catalog, const char *name, guint64 id, GArray *kept) {
  PsKeptTable *table = g_tree_lookup(catalog->tables, name);
  if (table == NULL) table = add_table(catalog, name);
  GHashTableIter next;
  g_hash_table_iter_init(&next, table->loaded);
  for (gpointer edition, version; g_hash_table_iter_next(&next, &edition, &version);) {
    if (table->id == id && ps_editions_have(kept, GPOINTER_TO_SIZE(edition))) continue;
    g_ptr_array_add(catalog->retired, version);
    g_hash_table_iter_steal(&next);
  }
  table->id = id;
  g_array_unref(table->kept);
  table->kept = g_array_ref(kept);
  if (id == 0) g_tree_remove(catalog->tables, name);
}

static gboolean unpack_pointer(GBytes *stored, guint64 *id, GArray *kept) {
  PsReader reader = ps_reader_of_bytes(stored);
  PsTablePointer pointer;
  ps_take(&reader, &pointer, sizeof pointer);
  if (reader.failed || pointer.current - pointer.oldest > G_MAXUINT16) return FALSE;
  *id = pointer.table_id;
  for (guint64 number = pointer.oldest; reader.n_left == 0 && number <= pointer.current; number++)
    g_array_append_vals(kept, &(guint64){ps_edition_of(number, 0)}, 1);
  while (reader.n_left > 0 && !reader.failed)
    g_array_append_vals(kept, &(guint64){ps_take_u64(&reader)}, 1);
  return !reader.failed && kept->len > 0;
}

static gboolean take_change(PsCatalog *catalog, const PsWrite *change) {
  if (g_str_equal(change->key, PS_SERIAL_KEY))
    return change->value != NULL && unpack(change->value, &catalog->last_serial, sizeof(guint64));
  if (g_str_equal(change->key, PS_FORMAT_KEY))
    return change->value != NULL && unpack(change->value, &catalog->format, sizeof(guint32));
  if (!g_str_has_prefix(change->key, PS_TABLE_PREFIX)) return TRUE;
  guint64 id = 0;
  g_autoptr(GArray) kept = ps_editions_new();
  if (change->value != NULL && !unpack_pointer(change->value, &id, kept)) return FALSE;
  move_pointer(catalog, change->key + strlen(PS_TABLE_PREFIX), id, kept);
  return TRUE;
}

static void follow(const PsWrite *changes, gsize n_changes, gpointer data) {
  PsCatalog *catalog = data;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  for (gsize i = 0; i < n_changes; i++)
    if (!take_change(catalog, &changes[i]) && catalog->damaged_key == NULL)
      catalog->damaged_key = g_strdup(changes[i].key);
}

/* Needs the lock. */
static gboolean check_format(const PsCatalog *catalog, GError **error) {
  return catalog->format <= PS_FORMAT_VERSION ||
         ps_fail(error, PS_ERROR_UNSUPPORTED,
                 "the tables have format %u, and this release reads up to %d; upgrade promsel",
                 catalog->format, PS_FORMAT_VERSION);
}

gboolean ps_catalog_check_sound(const PsCatalog *catalog, GError **error) {
  return check_format(catalog, error) &&
         (catalog->damaged_key == NULL || fail_damaged(catalog->damaged_key, error));
}

gboolean ps_catalog_check_format(PsCatalog *catalog, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  return check_format(catalog, error);
}

PsCatalog *ps_catalog_open(PsRegistry *registry, guint n_shards, GError **error) {
  PsCatalog *catalog = g_new0(PsCatalog, 1);
  catalog->registry = registry;
  catalog->n_shards = n_shards;
  catalog->tables = g_tree_new_full(ps_order_text_keys, NULL, g_free, table_free);
  catalog->retired = ps_versions_new();
  static const char *const prefixes[] = {PS_SERIAL_KEY, PS_FORMAT_KEY, PS_TABLE_PREFIX, NULL};
  if (!registry->follow(registry, prefixes, follow, catalog, error) ||
      !ps_catalog_check_sound(catalog, error))
    g_clear_pointer(&catalog, ps_catalog_free);
  return catalog;
}

void ps_catalog_free(PsCatalog *catalog) {
  catalog->registry->unfollow(catalog->registry, catalog);
  g_tree_unref(catalog->tables);
  g_ptr_array_unref(catalog->retired);
  g_free(catalog->damaged_key);
  g_free(catalog);
}

PsRegistry *ps_catalog_registry(PsCatalog *catalog) {
  return catalog->registry;
}

static GPtrArray *list_names(const PsCatalog *catalog) {
  GPtrArray *names = g_ptr_array_new_null_terminated(1, g_free, TRUE);
  for (GTreeNode *node = g_tree_node_first(catalog->tables); node != NULL;
       node = g_tree_node_next(node))
    g_ptr_array_add(names, g_strdup(g_tree_node_key(node)));
  return names;
}

GPtrArray *ps_catalog_names(PsCatalog *catalog) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  return list_names(catalog);
}

static gboolean has_plain_table(const PsCatalog *catalog, const char *table, const char *suffix,
                                gboolean *has, GError **error) {
  g_autofree char *key = g_strconcat(PS_PLAIN_TABLE_PREFIX, table, suffix, NULL);
  g_autoptr(GBytes) stored = NULL;
  gboolean is_read = get(catalog, key, &stored, error);
  *has = stored != NULL;
  return is_read;
}

GPtrArray *ps_catalog_plain_names(PsCatalog *catalog, GError **error) {
  g_autoptr(GPtrArray) keys =
      catalog->registry->list(catalog->registry, PS_PLAIN_TABLE_PREFIX, error);
  if (keys == NULL) return NULL;
  GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < keys->len; i++)
    g_ptr_array_add(names, g_strdup((char *)keys->pdata[i] + strlen(PS_PLAIN_TABLE_PREFIX)));
  return names;
}

gboolean ps_catalog_takes_name(PsCatalog *catalog, const char *name) {
  gsize n_suffix_bytes = g_str_has_suffix(name, PS_RECORDS_SUFFIX) ? strlen(PS_RECORDS_SUFFIX) : 0;
  g_autofree char *table = g_strndup(name, strlen(name) - n_suffix_bytes);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  return g_tree_lookup(catalog->tables, table) != NULL;
}

gboolean ps_catalog_check_name(PsCatalog *catalog, const char *table, GError **error) {
  static const char *const suffixes[] = {"", PS_RECORDS_SUFFIX};
  for (gsize i = 0; i < G_N_ELEMENTS(suffixes); i++) {
    gboolean is_taken;
    if (!has_plain_table(catalog, table, suffixes[i], &is_taken, error)) return FALSE;
    if (is_taken)
      return ps_fail(error, PS_ERROR_REFUSED,
                     "\"%s%s\" is a plain HBase table; load under another name, or delete that "
                     "table with an HBase client",
                     table, suffixes[i]);
  }
  return TRUE;
}

static PsKeptTable *find_table(const PsCatalog *catalog, const char *name, GError **error) {
  if (!ps_catalog_check_sound(catalog, error)) return NULL;
  PsKeptTable *table = g_tree_lookup(catalog->tables, name);
  if (table != NULL) return table;
  gboolean is_plain;
  if (!has_plain_table(catalog, name, "", &is_plain, error)) return NULL;
  if (is_plain) {
    ps_set_error(error, PS_ERROR_NOT_FOUND,
                 "\"%s\" is a plain HBase table, which only HBase clients read and change; to "
                 "query it, copy it with `promsel import-hbase` and column types",
                 name);
    return NULL;
  }
  g_autoptr(GPtrArray) names = list_names(catalog);
  g_autofree char *hint = names->len > 0
                              ? ps_suggest(name, (const char *const *)names->pdata, "tables")
                              : g_strdup("there are none yet, so load a file first");
  ps_set_error(error, PS_ERROR_NOT_FOUND, "unknown table \"%.200s\"; %s", name, hint);
  return NULL;
}

char *ps_edition_key(const char *kind, guint64 table_id, guint64 edition) {
  GString *key = g_string_new(kind);
  g_string_append_printf(key, "/%" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT, table_id,
                         ps_edition_number(edition));
  if ((guint32)edition != 0) g_string_append_printf(key, ".%u", (guint32)edition);
  return g_string_free(key, FALSE);
}

/* Returns: (transfer none). */
static PsVersion *load_version(const PsCatalog *catalog, PsKeptTable *table, guint64 edition,
                               GError **error) {
  PsVersion *version = g_hash_table_lookup(table->loaded, GSIZE_TO_POINTER(edition));
  if (version != NULL) return version;
  g_autofree char *key = ps_edition_key("version", table->id, edition);
  g_autofree char *size_key = ps_edition_key("size", table->id, edition);
  g_autoptr(GBytes) manifest = NULL, size = NULL;
  if (!get(catalog, key, &manifest, error) || (manifest == NULL && !fail_damaged(key, error)) ||
      !get(catalog, size_key, &size, error))
    return NULL;
  version = ps_version_from_bytes(manifest, catalog->n_shards, error);
  if (version == NULL) return NULL;
  version->edition = edition;
  if (size != NULL) unpack(size, &version->n_bytes, sizeof version->n_bytes);
  g_hash_table_insert(table->loaded, GSIZE_TO_POINTER(edition), version);
  return version;
}

static PsVersion *lease(const PsCatalog *catalog, PsKeptTable *table, guint64 edition,
                        GError **error) {
  const PsVersion *version = load_version(catalog, table, edition, error);
  return version != NULL ? ps_version_ref(version) : NULL;
}

PsVersion *ps_catalog_version(PsCatalog *catalog, const char *table, guint64 number,
                              GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  PsKeptTable *found = find_table(catalog, table, error);
  if (found == NULL) return NULL;
  const GArray *kept = found->kept;
  if (number == 0) return lease(catalog, found, ps_editions_last(kept), error);
  for (guint i = 0; i < kept->len; i++)
    if (ps_edition_number(ps_editions_at(kept, i)) == number)
      return lease(catalog, found, ps_editions_at(kept, i), error);
  ps_set_error(error, PS_ERROR_NOT_FOUND,
               "table \"%s\" has no version %" G_GUINT64_FORMAT
               "; it keeps versions %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT,
               table, number, ps_edition_number(ps_editions_at(kept, 0)),
               ps_edition_number(ps_editions_last(kept)));
  return NULL;
}

gboolean ps_catalog_current(PsCatalog *catalog, const char *table, PsVersion **current,
                            GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  PsKeptTable *found = g_tree_lookup(catalog->tables, table);
  *current = NULL;
  if (!ps_catalog_check_sound(catalog, error)) return FALSE;
  if (found != NULL) *current = lease(catalog, found, ps_editions_last(found->kept), error);
  return found == NULL || *current != NULL;
}

gboolean ps_catalog_is_current(PsCatalog *catalog, XXH128_hash_t digest) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  for (GTreeNode *node = g_tree_node_first(catalog->tables); node != NULL;
       node = g_tree_node_next(node)) {
    PsKeptTable *table = g_tree_node_value(node);
    const PsVersion *current = load_version(catalog, table, ps_editions_last(table->kept), NULL);
    if (current != NULL && XXH128_isEqual(current->digest, digest)) return TRUE;
  }
  return FALSE;
}

static gboolean lease_all(const PsCatalog *catalog, PsKeptTable *table, gboolean only_firsts,
                          GPtrArray *versions, GError **error) {
  for (guint i = table->kept->len; i-- > 0;) {
    guint64 edition = ps_editions_at(table->kept, i);
    if (only_firsts && i > 0 &&
        ps_edition_number(ps_editions_at(table->kept, i - 1)) == ps_edition_number(edition))
      continue;
    PsVersion *version = lease(catalog, table, edition, error);
    if (version == NULL) return FALSE;
    g_ptr_array_add(versions, version);
  }
  return TRUE;
}

static GPtrArray *list_versions(PsCatalog *catalog, const char *table, gboolean only_firsts,
                                GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  g_autoptr(GPtrArray) versions = ps_versions_new();
  PsKeptTable *found = find_table(catalog, table, error);
  return found != NULL && lease_all(catalog, found, only_firsts, versions, error)
             ? g_steal_pointer(&versions)
             : NULL;
}

GPtrArray *ps_catalog_history(PsCatalog *catalog, const char *table, GError **error) {
  return list_versions(catalog, table, TRUE, error);
}

GPtrArray *ps_catalog_editions(PsCatalog *catalog, const char *table, GError **error) {
  return list_versions(catalog, table, FALSE, error);
}

guint64 ps_catalog_last_serial(PsCatalog *catalog) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  return catalog->last_serial;
}

GPtrArray *ps_catalog_kept(PsCatalog *catalog, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  g_autoptr(GPtrArray) versions = ps_versions_new();
  for (GTreeNode *node = g_tree_node_first(catalog->tables); node != NULL;
       node = g_tree_node_next(node))
    if (!lease_all(catalog, g_tree_node_value(node), FALSE, versions, error)) return NULL;
  return ps_catalog_check_sound(catalog, error) ? g_steal_pointer(&versions) : NULL;
}

GPtrArray *ps_catalog_retired(PsCatalog *catalog) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  GPtrArray *versions = ps_versions_new();
  for (guint i = catalog->retired->len; i-- > 0;) {
    PsVersion *version = catalog->retired->pdata[i];
    if (g_atomic_ref_count_compare(&version->references, 1))
      g_ptr_array_remove_index_fast(catalog->retired, i);
    else
      g_ptr_array_add(versions, ps_version_ref(version));
  }
  return versions;
}
