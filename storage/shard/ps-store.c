#include "storage/shard/ps-store.h"

#include <sys/resource.h>

#include "storage/shard/ps-files.h"

#define FORMAT_FILE "FORMAT"
#define FORMAT_GROUP "promsel"
#define CATALOG_FOLDER "catalog"
#define STAGING_FOLDER "staging"
#define SHARD_PREFIX "shard-"
#define CELLS_PREFIX "cells-"

enum { MIN_OPEN_FILES = 32 };

static char *path_in(const PsStore *store, const char *name) {
  return g_build_filename(store->directory, name, NULL);
}

static gboolean has(const PsStore *store, const char *name) {
  g_autofree char *path = path_in(store, name);
  return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* The format file is written last, so a creation that was cut short leaves only these. */
static gboolean is_left_by_creation(const char *name) {
  return g_str_equal(name, PS_GATE_FILE) || g_str_equal(name, CATALOG_FOLDER) ||
         g_str_has_prefix(name, SHARD_PREFIX) || g_str_has_prefix(name, FORMAT_FILE);
}

static gboolean prepare_directory(const PsStore *store, GError **error) {
  if (g_mkdir_with_parents(store->directory, 0777) != 0)
    return ps_fail_errno(error, "create", store->directory);
  g_autoptr(GDir) entries = g_dir_open(store->directory, 0, error);
  if (entries == NULL) return FALSE;
  for (const char *name; (name = g_dir_read_name(entries)) != NULL;) {
    gboolean is_ours = is_left_by_creation(name) && has(store, PS_GATE_FILE);
    if (is_ours || name[0] == '.' || g_str_equal(name, "lost+found") || has(store, FORMAT_FILE))
      continue;
    return ps_fail(error, PS_ERROR_REFUSED,
                   "%s holds other files, such as %s; give --data a new or empty directory",
                   store->directory, name);
  }
  return TRUE;
}

static gboolean read_format(PsStore *store, guint n_shards_asked, GError **error) {
  g_autofree char *path = path_in(store, FORMAT_FILE);
  g_autoptr(GKeyFile) file = g_key_file_new();
  g_autoptr(GError) failure = NULL;
  if (!g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, &failure))
    return ps_fail(error, PS_ERROR_IO, "cannot read %s: %s", path, failure->message);
  int format = g_key_file_get_integer(file, FORMAT_GROUP, "format", NULL);
  int n_shards = g_key_file_get_integer(file, FORMAT_GROUP, "shards", NULL);
  if (format > PS_FORMAT_VERSION)
    return ps_fail(error, PS_ERROR_UNSUPPORTED,
                   "%s has format %d, and this release reads up to %d; upgrade promsel",
                   store->directory, format, PS_FORMAT_VERSION);
  if (format < 1 || n_shards < 1 || n_shards > PS_MAX_SHARDS)
    return ps_fail(error, PS_ERROR_CORRUPT, "%s is damaged; restore it from a backup", path);
  if (n_shards_asked != 0 && n_shards_asked != (guint)n_shards)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "%s has %d shards, which is fixed when it is created; leave out --shards, or "
                   "use a new directory",
                   store->directory, n_shards);
  store->format = format;
  store->n_shards = (guint)n_shards;
  return TRUE;
}

static gboolean write_format(PsStore *store, int format, GError **error) {
  g_autofree char *path = path_in(store, FORMAT_FILE);
  g_autofree char *text =
      g_strdup_printf("[" FORMAT_GROUP "]\nformat=%d\nshards=%u\n", format, store->n_shards);
  if (!g_file_set_contents_full(path, text, -1,
                                G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0666,
                                error))
    return FALSE;
  store->format = format;
  return TRUE;
}

static gboolean check_is_new(const PsStore *store, GError **error) {
  g_autofree char *path = path_in(store, FORMAT_FILE);
  g_autoptr(GPtrArray) keys = ps_database_list(store->catalog, 0, "", error);
  return keys != NULL &&
         (keys->len == 0 ||
          ps_fail(error, PS_ERROR_CORRUPT, "%s is missing; restore it from a backup", path));
}

/* Each segment is two files. Half of the process's descriptors are left for other uses. */
static int claim_open_files(guint n_shards) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return MIN_OPEN_FILES;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return (int)CLAMP(limit.rlim_cur / 2 / n_shards, MIN_OPEN_FILES, G_MAXINT);
}

static gboolean open_databases(PsStore *store, gboolean create, GError **error) {
  static const char *const shard_families[] = {
      [PS_FAMILY_INDEX] = "index", [PS_FAMILY_DATA] = "data", NULL};
  static const char *const catalog_families[] = {"catalog", NULL};
  store->max_open_files = claim_open_files(store->n_shards);
  PsDatabaseOptions options = {catalog_families, !store->is_writable, create,
                               store->max_open_files};
  g_autofree char *catalog_path = path_in(store, CATALOG_FOLDER);
  store->catalog = ps_database_open(catalog_path, &options, error);
  if (store->catalog == NULL) return FALSE;

  options.families = shard_families;
  for (guint i = 0; i < store->n_shards; i++) {
    g_autofree char *path = g_strdup_printf("%s/" SHARD_PREFIX "%03u", store->directory, i);
    store->shards[i] = ps_database_open(path, &options, error);
    if (store->shards[i] == NULL) return FALSE;
  }
  return TRUE;
}

static gboolean open_store(PsStore *store, PsAccess access, guint n_shards, GError **error) {
  if (n_shards > PS_MAX_SHARDS)
    return ps_fail(error, PS_ERROR_USAGE, "a directory has 1 to %d shards, not %u", PS_MAX_SHARDS,
                   n_shards);
  if (!has(store, FORMAT_FILE)) {
    if (access != PS_ACCESS_CREATE)
      return ps_fail(
          error, PS_ERROR_NOT_FOUND,
          "there is no promsel data in %s; load a file first, or give --data or --server",
          store->directory);
    if (!prepare_directory(store, error)) return FALSE;
  }
  store->gate = ps_gate_open(store->directory, store->is_writable, error);
  if (store->gate == NULL) return FALSE;

  g_autoptr(PsGatePass) pass = ps_gate_enter(store->gate);
  if (access == PS_ACCESS_CREATE && !has(store, FORMAT_FILE)) {
    store->n_shards = n_shards != 0 ? n_shards : PS_DEFAULT_SHARDS;
    return open_databases(store, TRUE, error) && check_is_new(store, error) &&
           write_format(store, PS_FORMAT_WITHOUT_CELLS, error);
  }
  return read_format(store, n_shards, error) && open_databases(store, FALSE, error);
}

PsStore *ps_store_open(const char *directory, PsAccess access, guint n_shards, gsize cache_bytes,
                       GError **error) {
  g_autoptr(PsStore) store = g_new0(PsStore, 1);
  store->directory = g_strdup(directory);
  store->is_writable = access != PS_ACCESS_READ;
  store->cache_bytes = cache_bytes;
  store->cache = ps_cache_new(cache_bytes);
  if (!open_store(store, access, n_shards, error)) return NULL;
  g_autofree char *staging = path_in(store, STAGING_FOLDER);
  if (store->is_writable) ps_remove_tree(staging);
  return g_steal_pointer(&store);
}

void ps_store_free(PsStore *store) {
  ps_cache_free(store->cache);
  for (guint i = 0; i < store->n_shards; i++) g_clear_pointer(&store->shards[i], ps_database_close);
  g_clear_pointer(&store->catalog, ps_database_close);
  g_clear_pointer(&store->gate, ps_gate_free);
  g_free(store->directory);
  g_free(store);
}

char *ps_store_staging_folder(const PsStore *store, guint64 serial) {
  return g_strdup_printf("%s/" STAGING_FOLDER "/%" G_GUINT64_FORMAT, store->directory, serial);
}

char *ps_store_cells_folder(const PsStore *store, guint shard) {
  return g_strdup_printf("%s/" CELLS_PREFIX "%03u", store->directory, shard);
}

gboolean ps_store_upgrade(PsStore *store, GError **error) {
  return write_format(store, PS_FORMAT_VERSION, error);
}

static gboolean remove_segment(PsDatabase *shard, guint64 id, GError **error) {
  g_autoptr(GString) first = g_string_new(NULL);
  g_autoptr(GString) last = g_string_new(NULL);
  ps_put_u64(first, GUINT64_TO_BE(id));
  ps_put_u64(last, GUINT64_TO_BE(id + 1));
  return ps_database_remove_files(shard, PS_FAMILY_INDEX, first, last, error) &&
         ps_database_remove_files(shard, PS_FAMILY_DATA, first, last, error);
}

gboolean ps_store_ingest(PsStore *store, guint shard, guint64 id,
                         const char *const paths[PS_N_FAMILIES], GError **error) {
  g_autoptr(PsGatePass) pass = ps_gate_enter(store->gate);
  for (guint family = 0; family < PS_N_FAMILIES; family++) {
    if (paths[family] == NULL ||
        ps_database_ingest(store->shards[shard], family, paths[family], error))
      continue;
    remove_segment(store->shards[shard], id, NULL);
    return FALSE;
  }
  return TRUE;
}

gboolean ps_store_write_catalog(PsStore *store, const PsWrite *writes, gsize n_writes,
                                GError **error) {
  g_autoptr(PsGatePass) pass = ps_gate_enter(store->gate);
  return ps_database_write(store->catalog, 0, writes, n_writes, error);
}

static GHashTable *sizes_new(void) {
  return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

static void add_file_size(const char *first_key, gsize key_bytes, guint64 file_bytes,
                          gpointer sizes) {
  PsReader reader = {(const guint8 *)first_key, key_bytes, FALSE};
  guint64 big_endian = ps_take_u64(&reader), id = GUINT64_FROM_BE(big_endian);
  gsize n_bytes = GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, &id)) + file_bytes;
  g_hash_table_insert(sizes, g_memdup2(&id, sizeof id), GSIZE_TO_POINTER(n_bytes));
}

GHashTable *ps_store_sizes(PsStore *store) {
  GHashTable *sizes = sizes_new();
  for (guint i = 0; i < store->n_shards; i++)
    ps_database_for_each_file(store->shards[i], add_file_size, sizes);
  return sizes;
}

gboolean ps_store_collect(PsStore *store, gboolean (*is_wanted)(guint64 id, gpointer data),
                          gpointer data, GError **error) {
  for (guint i = 0; i < store->n_shards; i++) {
    g_autoptr(GHashTable) segments = sizes_new();
    ps_database_for_each_file(store->shards[i], add_file_size, segments);
    GHashTableIter next;
    g_hash_table_iter_init(&next, segments);
    for (guint64 *id; g_hash_table_iter_next(&next, (gpointer *)&id, NULL);) {
      if (is_wanted(*id, data)) {
        g_hash_table_iter_remove(&next);
        continue;
      }
      g_autoptr(PsGatePass) pass = ps_gate_enter(store->gate);
      if (!remove_segment(store->shards[i], *id, error)) return FALSE;
    }
    if (g_hash_table_size(segments) > 0) ps_cache_forget(store->cache, segments);
  }
  return TRUE;
}
