/* Keys: "serial"; "table/NAME", the pointer; and "version/TABLE_ID/NUMBER", the manifests. */
#include "storage/catalog/ps-catalog.h"

#include "storage/value/ps-suggest.h"

#define SERIAL_KEY "serial"
#define TABLE_PREFIX "table/"

/* Stored as it is. */
typedef struct {
  guint64 table_id, oldest, current;
} Pointer;

typedef struct {
  Pointer pointer;
  GHashTable *loaded; /* number -> PsVersion: those of the kept versions that were asked for */
} Table;

struct PsCatalog {
  PsStore *store;
  GMutex write_lock; /* taken first, by whoever writes to the database */
  guint64 last_serial;
  GMutex lock; /* the rest */
  GTree *tables;
  GPtrArray *retired; /* PsVersion: no longer kept, but perhaps still leased */
};

static void table_free(gpointer data) {
  Table *table = data;
  g_hash_table_unref(table->loaded);
  g_free(table);
}

static Table *add_table(PsCatalog *catalog, const char *name) {
  Table *table = g_new0(Table, 1);
  table->loaded = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)ps_version_unref);
  g_tree_insert(catalog->tables, g_strdup(name), table);
  return table;
}

static gboolean get(const PsCatalog *catalog, const char *key, GBytes **value, GError **error) {
  g_autoptr(GString) bytes = g_string_new(key);
  return ps_database_get(catalog->store->catalog, 0, bytes, value, error);
}

static gboolean fail_damaged(const char *key, GError **error) {
  return ps_fail(error, PS_ERROR_CORRUPT, "catalog entry %s is damaged; restore it from a backup",
                 key);
}

/* Leaves @value alone if there is no such key. */
static gboolean get_fixed(const PsCatalog *catalog, const char *key, void *value, gsize n_bytes,
                          GError **error) {
  g_autoptr(GBytes) stored = NULL;
  if (!get(catalog, key, &stored, error)) return FALSE;
  if (stored == NULL) return TRUE;
  if (g_bytes_get_size(stored) != n_bytes) return fail_damaged(key, error);
  memcpy(value, g_bytes_get_data(stored, NULL), n_bytes);
  return TRUE;
}

static int compare_names(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data) {
  return strcmp(a, b);
}

PsCatalog *ps_catalog_open(PsStore *store, GError **error) {
  PsCatalog *catalog = g_new0(PsCatalog, 1);
  catalog->store = store;
  catalog->tables = g_tree_new_full(compare_names, NULL, g_free, table_free);
  catalog->retired = g_ptr_array_new_with_free_func((GDestroyNotify)ps_version_unref);
  g_autoptr(GPtrArray) keys = ps_database_list(store->catalog, 0, TABLE_PREFIX, error);
  gboolean is_read =
      keys != NULL && get_fixed(catalog, SERIAL_KEY, &catalog->last_serial, sizeof(guint64), error);
  for (guint i = 0; is_read && i < keys->len; i++) {
    const char *key = keys->pdata[i];
    Table *table = add_table(catalog, key + strlen(TABLE_PREFIX));
    is_read = get_fixed(catalog, key, &table->pointer, sizeof table->pointer, error);
  }
  if (!is_read) g_clear_pointer(&catalog, ps_catalog_free);
  return catalog;
}

void ps_catalog_free(PsCatalog *catalog) {
  g_tree_unref(catalog->tables);
  g_ptr_array_unref(catalog->retired);
  g_free(catalog);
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
      ps_database_list(catalog->store->catalog, 0, PS_PLAIN_TABLE_PREFIX, error);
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

GMutexLocker *ps_catalog_hold_names(PsCatalog *catalog) {
  return g_mutex_locker_new(&catalog->write_lock);
}

static Table *find_table(const PsCatalog *catalog, const char *name, GError **error) {
  Table *table = g_tree_lookup(catalog->tables, name);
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

static char *version_key(guint64 table_id, guint64 number) {
  return g_strdup_printf("version/%" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT, table_id, number);
}

/* Returns: (transfer none). */
static PsVersion *load_version(const PsCatalog *catalog, Table *table, guint64 number,
                               GError **error) {
  PsVersion *version = g_hash_table_lookup(table->loaded, GSIZE_TO_POINTER(number));
  if (version != NULL) return version;
  g_autofree char *key = version_key(table->pointer.table_id, number);
  g_autoptr(GBytes) manifest = NULL;
  if (!get(catalog, key, &manifest, error) || (manifest == NULL && !fail_damaged(key, error)))
    return NULL;
  version = ps_version_from_bytes(manifest, catalog->store->n_shards, error);
  if (version != NULL) g_hash_table_insert(table->loaded, GSIZE_TO_POINTER(number), version);
  return version;
}

static PsVersion *lease(const PsCatalog *catalog, Table *table, guint64 number, GError **error) {
  const PsVersion *version = load_version(catalog, table, number, error);
  return version != NULL ? ps_version_ref(version) : NULL;
}

PsVersion *ps_catalog_version(PsCatalog *catalog, const char *table, guint64 number,
                              GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  Table *found = find_table(catalog, table, error);
  if (found == NULL) return NULL;
  const Pointer *pointer = &found->pointer;
  if (number == 0) number = pointer->current;
  if (number >= pointer->oldest && number <= pointer->current)
    return lease(catalog, found, number, error);
  ps_set_error(error, PS_ERROR_NOT_FOUND,
               "table \"%s\" has no version %" G_GUINT64_FORMAT
               "; it keeps versions %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT,
               table, number, pointer->oldest, pointer->current);
  return NULL;
}

gboolean ps_catalog_current(PsCatalog *catalog, const char *table, PsVersion **current,
                            GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  Table *found = g_tree_lookup(catalog->tables, table);
  *current = found != NULL ? lease(catalog, found, found->pointer.current, error) : NULL;
  return found == NULL || *current != NULL;
}

static gboolean lease_all(const PsCatalog *catalog, Table *table, GPtrArray *versions,
                          GError **error) {
  for (guint64 number = table->pointer.current; number >= table->pointer.oldest; number--) {
    PsVersion *version = lease(catalog, table, number, error);
    if (version == NULL) return FALSE;
    g_ptr_array_add(versions, version);
  }
  return TRUE;
}

GPtrArray *ps_catalog_history(PsCatalog *catalog, const char *table, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  g_autoptr(GPtrArray) versions = g_ptr_array_new_with_free_func((GDestroyNotify)ps_version_unref);
  Table *found = find_table(catalog, table, error);
  return found != NULL && lease_all(catalog, found, versions, error) ? g_steal_pointer(&versions)
                                                                     : NULL;
}

static guint64 next_serial(PsCatalog *catalog, GError **error) {
  guint64 serial = catalog->last_serial + 1;
  if (serial > PS_MAX_LOAD_SERIAL)
    return ps_fail(error, PS_ERROR_LIMIT, "a data directory takes %d loads; start a new one",
                   PS_MAX_LOAD_SERIAL);
  g_autoptr(GBytes) value = g_bytes_new(&serial, sizeof serial);
  if (!ps_store_write_catalog(catalog->store, &(PsWrite){SERIAL_KEY, value}, 1, error)) return 0;
  return catalog->last_serial = serial;
}

guint64 ps_catalog_next_serial(PsCatalog *catalog, GError **error) {
  g_autoptr(GMutexLocker) writing = g_mutex_locker_new(&catalog->write_lock);
  return next_serial(catalog, error);
}

static void write_clear(gpointer data) {
  PsWrite *write = data;
  g_free((char *)write->key);
  g_clear_pointer(&write->value, g_bytes_unref);
}

static void add_write(GArray *writes, const char *key, GBytes *value) {
  PsWrite write = {key, value};
  g_array_append_val(writes, write);
}

static gboolean write_swap(PsCatalog *catalog, const char *name, Pointer was, Pointer now,
                           const PsVersion *next, GError **error) {
  g_autoptr(GArray) writes = g_array_new(FALSE, FALSE, sizeof(PsWrite));
  g_array_set_clear_func(writes, write_clear);
  for (guint64 number = was.oldest; number < now.oldest; number++)
    add_write(writes, version_key(now.table_id, number), NULL);
  if (next != NULL)
    add_write(writes, version_key(now.table_id, now.current), ps_version_to_bytes(next));
  add_write(writes, g_strconcat(TABLE_PREFIX, name, NULL),
            next != NULL ? g_bytes_new(&now, sizeof now) : NULL);
  return ps_store_write_catalog(catalog->store, (const PsWrite *)writes->data, writes->len, error);
}

static void apply_swap(PsCatalog *catalog, const char *name, Pointer now, const PsVersion *next) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  Table *table = g_tree_lookup(catalog->tables, name);
  if (table == NULL) table = add_table(catalog, name);
  for (guint64 number = table->pointer.oldest; number < now.oldest; number++) {
    gpointer version;
    if (g_hash_table_steal_extended(table->loaded, GSIZE_TO_POINTER(number), NULL, &version))
      g_ptr_array_add(catalog->retired, version);
  }
  table->pointer = now;
  if (next != NULL)
    g_hash_table_insert(table->loaded, GSIZE_TO_POINTER(now.current), ps_version_ref(next));
  else
    g_tree_remove(catalog->tables, name);
}

gboolean ps_catalog_swap(PsCatalog *catalog, const char *table, const PsVersion *base,
                         PsVersion *next, GError **error) {
  /* Only a holder of the write lock changes the tree and its pointers. */
  g_autoptr(GMutexLocker) writing = g_mutex_locker_new(&catalog->write_lock);
  const Table *found = g_tree_lookup(catalog->tables, table);
  Pointer was = found != NULL ? found->pointer : (Pointer){.oldest = 1};
  if (was.table_id != (base != NULL ? base->table_id : 0) ||
      was.current != (base != NULL ? base->change.version : 0))
    return ps_fail(error, PS_ERROR_CONFLICT, "table \"%s\" was changed meanwhile; try again",
                   table);

  Pointer now = {was.table_id, was.current + 1, was.current + 1};
  if (found == NULL && (!ps_catalog_check_name(catalog, table, error) ||
                        (now.table_id = next_serial(catalog, error)) == 0))
    return FALSE;
  if (next != NULL) {
    now.oldest -= MIN(now.current - was.oldest, next->schema->kept_versions - 1);
    next->table_id = now.table_id;
    next->change.version = now.current;
    /* Reading as of a time needs times that ascend, whatever the clock does. */
    next->change.time_us = MAX(g_get_real_time(), base != NULL ? base->change.time_us + 1 : 0);
  }
  if (!write_swap(catalog, table, was, now, next, error)) return FALSE;
  apply_swap(catalog, table, now, next);
  return TRUE;
}

typedef struct {
  GHashTable *segments, *open_serials;
} Wanted;

static gboolean is_wanted(guint64 id, gpointer data) {
  const Wanted *wanted = data;
  guint64 serial = ps_segment_serial(id);
  return g_hash_table_contains(wanted->segments, &id) ||
         g_hash_table_contains(wanted->open_serials, GSIZE_TO_POINTER(serial));
}

static GPtrArray *lease_everything(PsCatalog *catalog, gboolean *has_retired, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&catalog->lock);
  g_autoptr(GPtrArray) versions = g_ptr_array_new_with_free_func((GDestroyNotify)ps_version_unref);
  for (guint i = catalog->retired->len; i-- > 0;) {
    PsVersion *version = catalog->retired->pdata[i];
    if (g_atomic_ref_count_compare(&version->references, 1))
      g_ptr_array_remove_index_fast(catalog->retired, i);
    else
      g_ptr_array_add(versions, ps_version_ref(version));
  }
  *has_retired = versions->len > 0;
  for (GTreeNode *node = g_tree_node_first(catalog->tables); node != NULL;
       node = g_tree_node_next(node))
    if (!lease_all(catalog, g_tree_node_value(node), versions, error)) return NULL;
  return g_steal_pointer(&versions);
}

gboolean ps_catalog_collect(PsCatalog *catalog, GHashTable *open_serials, gboolean *is_incomplete,
                            GError **error) {
  g_autoptr(GPtrArray) versions = lease_everything(catalog, is_incomplete, error);
  if (versions == NULL) return FALSE;
  g_autoptr(GHashTable) segments = g_hash_table_new(g_int64_hash, g_int64_equal);
  for (guint i = 0; i < versions->len; i++) {
    const GArray *placed = ((PsVersion *)versions->pdata[i])->placed;
    for (guint k = 0; k < placed->len; k++) {
      PsSlice *slice = &g_array_index(placed, PsPlacedSlice, k).slice;
      g_hash_table_add(segments, &slice->segment);
      g_hash_table_add(segments, &slice->mask_file);
    }
  }
  Wanted wanted = {segments, open_serials};
  return ps_store_collect(catalog->store, is_wanted, &wanted, error);
}
