#include "storage/shard/ps-store.h"

#include <sys/resource.h>

#include "storage/shard/ps-files.h"
#include "storage/shard/ps-inventory.h"
#include "storage/shard/ps-rocks.h"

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

static gboolean check_membership(const PsStore *store, const char *cluster_id, GError **error) {
  if (g_strcmp0(cluster_id, store->cluster_id) == 0) return TRUE;
  if (store->cluster_id == NULL)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "%s holds only a node's part of a cluster's data; serve it with --etcd, and "
                   "give other commands --server",
                   store->directory);
  return ps_fail(
      error, PS_ERROR_REFUSED, "%s %s; give --data a new or empty directory%s", store->directory,
      cluster_id == NULL ? "holds the data of a server that ran alone"
                         : "belongs to another cluster than the one in this etcd",
      cluster_id == NULL ? ", and load the tables into the cluster" : ", or check --etcd");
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
  gboolean names_cluster = g_key_file_has_key(file, FORMAT_GROUP, "cluster", NULL);
  g_autofree char *next_cells = ps_store_cells_folder(store, (guint)n_shards);
  if (format < 1 || n_shards < 1 || n_shards > PS_MAX_SHARDS ||
      g_file_test(next_cells, G_FILE_TEST_EXISTS) ||
      names_cluster != (format == PS_FORMAT_OF_MEMBER))
    return ps_fail(error, PS_ERROR_CORRUPT, "%s is damaged; restore it from a backup", path);
  g_autofree char *cluster_id = g_key_file_get_string(file, FORMAT_GROUP, "cluster", NULL);
  if (!check_membership(store, cluster_id, error)) return FALSE;
  store->member_name = g_key_file_get_string(file, FORMAT_GROUP, "member", NULL);
  if (n_shards_asked != 0 && n_shards_asked != (guint)n_shards)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "%s has %d shards, which is fixed when it is created; leave out --shards, or "
                   "use a new directory",
                   store->directory, n_shards);
  store->format = format;
  store->n_shards = (guint)n_shards;
  return TRUE;
}

gboolean ps_store_check_format(PsStore *store, GError **error) {
  int least = store->format;
  PsStore found = {store->directory, .cluster_id = store->cluster_id};
  gboolean is_read = read_format(&found, 0, error);
  g_free(found.member_name);
  return is_read &&
         ((found.format >= least && found.n_shards == store->n_shards) ||
          ps_fail(error, PS_ERROR_CORRUPT,
                  "%s/" FORMAT_FILE " is damaged; restore it from a backup", store->directory));
}

static gboolean write_format(PsStore *store, int format, GError **error) {
  g_autofree char *path = path_in(store, FORMAT_FILE);
  g_autoptr(GString) text = g_string_new(NULL);
  g_string_printf(text, "[" FORMAT_GROUP "]\nformat=%d\nshards=%u\n", format, store->n_shards);
  if (store->cluster_id != NULL) g_string_append_printf(text, "cluster=%s\n", store->cluster_id);
  if (store->member_name != NULL) g_string_append_printf(text, "member=%s\n", store->member_name);
  if (!g_file_set_contents_full(path, text->str, -1,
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

char *ps_store_shard_folder(const PsStore *store, guint shard) {
  return g_strdup_printf("%s/" SHARD_PREFIX "%03u", store->directory, shard);
}

static const char *const shard_families[] = {
    [PS_FAMILY_INDEX] = "index", [PS_FAMILY_DATA] = "data", NULL};
static const char *const catalog_families[] = {"catalog", NULL};

/* A directory must open for a damaged segment to be replaced, but a member copies the shard anew.
 */
static gboolean open_shard(PsStore *store, guint shard, gboolean create, GError **error) {
  g_autofree char *path = ps_store_shard_folder(store, shard);
  PsDatabaseOptions options = {shard_families, !store->is_writable, create, store->max_open_files,
                               .tolerates_damage = store->cluster_id == NULL};
  store->shards[shard] = ps_database_open(path, &options, error);
  return store->shards[shard] != NULL;
}

static PsDatabase *open_afresh(PsStore *store, const char *path, PsDatabaseOptions options,
                               GError **error) {
  g_autoptr(PsGatePass) pass = ps_gate_enter(store->gate);
  options.read_only = TRUE;
  return ps_database_open(path, &options, error);
}

PsDatabase *ps_store_open_shard_afresh(PsStore *store, guint shard, GError **error) {
  g_autofree char *path = ps_store_shard_folder(store, shard);
  return open_afresh(store, path, (PsDatabaseOptions){shard_families, .tolerates_damage = TRUE},
                     error);
}

PsDatabase *ps_store_open_catalog_afresh(PsStore *store, GError **error) {
  g_autofree char *path = path_in(store, CATALOG_FOLDER);
  return open_afresh(store, path, (PsDatabaseOptions){.families = catalog_families}, error);
}

gboolean ps_store_open_shard(PsStore *store, guint shard, GError **error) {
  return store->shards[shard] != NULL || open_shard(store, shard, TRUE, error);
}

/* The creation of one may have been cut short, and what it lacks is copied from other nodes. */
static gboolean open_member_databases(PsStore *store, GError **error) {
  for (guint i = 0; i < store->n_shards; i++) {
    g_autofree char *path = ps_store_shard_folder(store, i);
    g_autoptr(GError) cause = NULL;
    if (!g_file_test(path, G_FILE_TEST_EXISTS) || open_shard(store, i, TRUE, &cause)) continue;
    char *remedy = strstr(cause->message, PS_ROCKS_REMEDY);
    if (remedy != NULL) *remedy = '\0';
    return ps_fail(error, cause->code, "%s%s", cause->message,
                   remedy != NULL ? "; move that folder out of the directory and start again, to "
                                    "have the shard copied from another node"
                                  : "");
  }
  return TRUE;
}

static gboolean open_databases(PsStore *store, gboolean create, GError **error) {
  store->max_open_files = claim_open_files(store->n_shards);
  if (store->cluster_id != NULL) return open_member_databases(store, error);
  PsDatabaseOptions options = {catalog_families, !store->is_writable, create, store->max_open_files,
                               FALSE};
  g_autofree char *catalog_path = path_in(store, CATALOG_FOLDER);
  store->catalog = ps_database_open(catalog_path, &options, error);
  if (store->catalog == NULL) return FALSE;
  for (guint i = 0; i < store->n_shards; i++)
    if (!open_shard(store, i, create, error)) return FALSE;
  return TRUE;
}

static gboolean create_store(PsStore *store, GError **error) {
  if (store->cluster_id == NULL)
    return open_databases(store, TRUE, error) && check_is_new(store, error) &&
           write_format(store, PS_FORMAT_WITHOUT_CELLS, error);
  /* A member writes that file before any shard, and those of another must not be taken for its own.
   */
  g_autoptr(GDir) entries = g_dir_open(store->directory, 0, error);
  if (entries == NULL) return FALSE;
  for (const char *name; (name = g_dir_read_name(entries)) != NULL;)
    if (g_str_has_prefix(name, SHARD_PREFIX))
      return ps_fail(error, PS_ERROR_CORRUPT,
                     "%s has shards but no " FORMAT_FILE
                     " file; restore that, or empty the directory",
                     store->directory);
  return write_format(store, PS_FORMAT_OF_MEMBER, error) && open_databases(store, TRUE, error);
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
    return create_store(store, error);
  }
  return read_format(store, n_shards, error) && open_databases(store, FALSE, error);
}

static PsStore *store_new(const char *directory, PsAccess access, const char *cluster_id,
                          guint n_shards, gsize cache_bytes, GError **error) {
  g_autoptr(PsStore) store = g_new0(PsStore, 1);
  store->cluster_id = g_strdup(cluster_id);
  store->directory = g_strdup(directory);
  store->is_writable = access != PS_ACCESS_READ;
  store->cache_bytes = cache_bytes;
  store->cache = ps_cache_new(cache_bytes);
  if (!open_store(store, access, n_shards, error)) return NULL;
  store->inventory = ps_inventory_take(store);
  g_autofree char *staging = path_in(store, STAGING_FOLDER);
  if (store->is_writable) ps_remove_tree(staging);
  return g_steal_pointer(&store);
}

PsStore *ps_store_open(const char *directory, PsAccess access, guint n_shards, gsize cache_bytes,
                       GError **error) {
  return store_new(directory, access, NULL, n_shards, cache_bytes, error);
}

PsStore *ps_store_open_member(const char *directory, const char *cluster_id, guint n_shards,
                              gsize cache_bytes, GError **error) {
  return store_new(directory, PS_ACCESS_CREATE, cluster_id, n_shards, cache_bytes, error);
}

void ps_store_free(PsStore *store) {
  g_clear_pointer(&store->inventory, ps_inventory_free);
  ps_cache_free(store->cache);
  for (guint i = 0; i < store->n_shards; i++) g_clear_pointer(&store->shards[i], ps_database_close);
  g_clear_pointer(&store->catalog, ps_database_close);
  g_clear_pointer(&store->gate, ps_gate_free);
  g_free(store->cluster_id);
  g_free(store->member_name);
  g_free(store->directory);
  g_free(store);
}

char *ps_store_staging_folder(const PsStore *store, guint64 serial) {
  return g_strdup_printf("%s/" STAGING_FOLDER "/%" G_GUINT64_FORMAT, store->directory, serial);
}

char *ps_store_make_scratch(const PsStore *store, GError **error) {
  g_autofree char *staging = path_in(store, STAGING_FOLDER);
  g_autofree char *folder = g_build_filename(staging, "scratch-XXXXXX", NULL);
  if (g_mkdir_with_parents(staging, 0777) == 0 && g_mkdtemp(folder) != NULL)
    return g_steal_pointer(&folder);
  ps_fail_errno(error, "create a folder in", staging);
  return NULL;
}

char *ps_store_cells_folder(const PsStore *store, guint shard) {
  return g_strdup_printf("%s/" CELLS_PREFIX "%03u", store->directory, shard);
}

gboolean ps_store_upgrade(PsStore *store, int format, GError **error) {
  return store->format >= format || write_format(store, format, error);
}

gboolean ps_store_check_journals(const PsStore *store, GError **error) {
  return store->cluster_id != NULL || store->format >= PS_FORMAT_WITH_JOURNALS ||
         ps_fail(error, PS_ERROR_CORRUPT,
                 "%s has online writes, but an older FORMAT file; restore that from a backup",
                 store->directory);
}

gboolean ps_store_save_name(PsStore *store, GError **error) {
  return write_format(store, PS_FORMAT_OF_MEMBER, error);
}

gboolean ps_store_write_catalog(PsStore *store, const PsWrite *writes, gsize n_writes,
                                GError **error) {
  g_autoptr(PsGatePass) pass = ps_gate_enter(store->gate);
  return ps_database_write(store->catalog, 0, writes, n_writes, error);
}
