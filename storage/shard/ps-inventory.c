#include "storage/shard/ps-inventory.h"

#include <glib/gstdio.h>

#include "storage/segment/ps-slice.h"
#include "storage/shard/ps-files.h"

typedef struct {
  guint shard;
  guint64 n_bytes[PS_N_FAMILIES]; /* 0 for a file that is not there */
  char *paths[PS_N_FAMILIES];     /* RocksDB chooses them, so they are looked up when needed */
} Entry;

struct PsInventory {
  GMutex shard_locks[PS_MAX_SHARDS]; /* held to add or remove files; taken first */
  GMutex lock;
  GHashTable *entries;
  GQueue damaged[PS_MAX_SHARDS]; /* ids that a check has found so */
  _Atomic guint64 n_additions, n_removals;
};

static void entry_free(gpointer data) {
  Entry *entry = data;
  for (guint family = 0; family < PS_N_FAMILIES; family++) g_free(entry->paths[family]);
  g_free(entry);
}

static Entry *find(const PsInventory *inventory, guint64 id) {
  return g_hash_table_lookup(inventory->entries, GSIZE_TO_POINTER(id));
}

static Entry *add_entry(PsInventory *inventory, guint64 id, guint shard) {
  Entry *entry = g_memdup2(&(Entry){.shard = shard}, sizeof *entry);
  g_hash_table_insert(inventory->entries, GSIZE_TO_POINTER(id), entry);
  return entry;
}

typedef struct {
  PsInventory *inventory;
  guint shard;
} Listing;

static guint64 id_in_key(PsReader key) {
  guint64 big_endian = ps_take_u64(&key);
  return GUINT64_FROM_BE(big_endian);
}

static void note_file(const PsDatabaseFile *file, gpointer data) {
  const Listing *listing = data;
  guint64 id = id_in_key((PsReader){(const guint8 *)file->first_key, file->key_bytes, FALSE});
  PsFamily family = g_str_equal(file->family_name, "data") ? PS_FAMILY_DATA : PS_FAMILY_INDEX;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&listing->inventory->lock);
  Entry *entry = find(listing->inventory, id);
  if (entry == NULL) entry = add_entry(listing->inventory, id, listing->shard);
  entry->n_bytes[family] = file->n_bytes;
  if (entry->paths[family] == NULL) entry->paths[family] = g_strdup(file->path);
}

PsInventory *ps_inventory_take(PsStore *store) {
  PsInventory *inventory = g_new0(PsInventory, 1);
  inventory->entries = g_hash_table_new_full(NULL, NULL, NULL, entry_free);
  for (guint i = 0; i < store->n_shards; i++)
    if (store->shards[i] != NULL)
      ps_database_for_each_file(store->shards[i], note_file, &(Listing){inventory, i});
  return inventory;
}

void ps_inventory_free(PsInventory *inventory) {
  for (guint i = 0; i < PS_MAX_SHARDS; i++) g_queue_clear(&inventory->damaged[i]);
  g_hash_table_unref(inventory->entries);
  g_free(inventory);
}

static GString *key_of(guint64 id) {
  GString *key = g_string_new(NULL);
  ps_put_u64(key, GUINT64_TO_BE(id));
  return key;
}

/* Needs the shard's lock. */
static gboolean remove_segment(PsStore *store, guint shard, guint64 id, GError **error) {
  PsInventory *inventory = store->inventory;
  g_mutex_lock(&inventory->lock);
  g_hash_table_remove(inventory->entries, GSIZE_TO_POINTER(id));
  inventory->n_removals++;
  g_mutex_unlock(&inventory->lock);

  g_autoptr(GString) first = key_of(id), last = key_of(id + 1);
  g_autoptr(PsGatePass) pass = ps_gate_enter(store->gate);
  PsDatabase *database = store->shards[shard];
  /* A version that is in doubt may read it. */
  if ((store->catalog == NULL || ps_database_resolve(store->catalog, error)) &&
      ps_database_remove_files(database, PS_FAMILY_INDEX, first, last, error) &&
      ps_database_remove_files(database, PS_FAMILY_DATA, first, last, error))
    return TRUE;
  /* What is left must be found by the next collection. */
  ps_database_for_each_file(database, note_file, &(Listing){inventory, shard});
  return FALSE;
}

static gboolean add_file(PsStore *store, guint shard, PsFamily family, const char *path,
                         guint64 *n_bytes, GError **error) {
  GStatBuf status;
  if (g_stat(path, &status) != 0) return ps_fail_errno(error, "read", path);
  *n_bytes = (guint64)status.st_size;
  g_autoptr(PsGatePass) pass = ps_gate_enter(store->gate);
  return ps_database_ingest(store->shards[shard], family, path, error);
}

/* Returns: G_MAXUINT if there is no such segment. */
static guint shard_of(PsInventory *inventory, guint64 id) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&inventory->lock);
  const Entry *entry = find(inventory, id);
  return entry != NULL ? entry->shard : G_MAXUINT;
}

gboolean ps_store_ingest(PsStore *store, guint shard, guint64 id,
                         const char *const paths[PS_N_FAMILIES], GError **error) {
  PsInventory *inventory = store->inventory;
  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&inventory->shard_locks[shard]);
  if (ps_store_size_of(store, shard, id) > 0) return TRUE;
  gboolean has_half = shard_of(inventory, id) == shard; /* left by a crash */
  if (!ps_store_open_shard(store, shard, error) ||
      (has_half && !remove_segment(store, shard, id, error)))
    return FALSE;

  guint64 n_bytes[PS_N_FAMILIES] = {0};
  for (guint family = 0; family < PS_N_FAMILIES; family++) {
    if (paths[family] == NULL ||
        add_file(store, shard, family, paths[family], &n_bytes[family], error))
      continue;
    remove_segment(store, shard, id, NULL);
    return FALSE;
  }
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&inventory->lock);
  memcpy(add_entry(inventory, id, shard)->n_bytes, n_bytes, sizeof n_bytes);
  inventory->n_additions++;
  return TRUE;
}

gboolean ps_store_remove(PsStore *store, GHashTable *ids, GError **error) {
  g_autoptr(GHashTable) removed = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
  gboolean is_removed = TRUE;
  GHashTableIter next;
  g_hash_table_iter_init(&next, ids);
  for (gpointer key; is_removed && g_hash_table_iter_next(&next, &key, NULL);) {
    guint64 id = GPOINTER_TO_SIZE(key);
    guint shard = shard_of(store->inventory, id);
    if (shard == G_MAXUINT) continue;
    g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&store->inventory->shard_locks[shard]);
    is_removed = remove_segment(store, shard, id, error);
    g_hash_table_add(removed, g_memdup2(&id, sizeof id));
  }
  if (g_hash_table_size(removed) > 0) ps_cache_forget(store->cache, removed);
  return is_removed;
}

gboolean ps_segment_check_file(PsDatabase *shard, guint64 id, PsFamily family, GError **error) {
  g_autoptr(GString) first = key_of(id), last = key_of(id + 1);
  return ps_database_verify(shard, family, first, last, error);
}

gboolean ps_store_verify(PsStore *store, guint64 id, PsFamily family, GError **error) {
  guint shard = shard_of(store->inventory, id);
  return shard == G_MAXUINT || ps_segment_check_file(store->shards[shard], id, family, error);
}

void ps_store_report_damaged(PsStore *store, guint shard, guint64 id) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->inventory->lock);
  g_queue_push_tail(&store->inventory->damaged[shard], GSIZE_TO_POINTER(id));
}

static guint64 take_reported(PsInventory *inventory, guint shard) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&inventory->lock);
  return GPOINTER_TO_SIZE(g_queue_pop_head(&inventory->damaged[shard]));
}

guint64 ps_store_take_damaged(PsStore *store, guint shard) {
  guint64 reported = take_reported(store->inventory, shard);
  if (reported != 0) return reported;
  GMutex *lock = &store->inventory->shard_locks[shard];
  if (!g_mutex_trylock(lock)) return 0;
  g_autoptr(GBytes) key =
      store->shards[shard] != NULL ? ps_database_take_damaged_key(store->shards[shard]) : NULL;
  g_mutex_unlock(lock);
  return key != NULL ? id_in_key(ps_reader_of_bytes(key)) : 0;
}

guint64 ps_store_size_of(PsStore *store, guint shard, guint64 id) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->inventory->lock);
  const Entry *entry = find(store->inventory, id);
  gboolean is_whole = entry != NULL && entry->shard == shard &&
                      entry->n_bytes[PS_FAMILY_INDEX] > 0 &&
                      (entry->n_bytes[PS_FAMILY_DATA] > 0 || ps_is_mask_file(id));
  return is_whole ? entry->n_bytes[PS_FAMILY_INDEX] + entry->n_bytes[PS_FAMILY_DATA] : 0;
}

GHashTable *ps_store_list(PsStore *store) {
  GHashTable *shards = g_hash_table_new(NULL, NULL);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->inventory->lock);
  GHashTableIter next;
  g_hash_table_iter_init(&next, store->inventory->entries);
  for (gpointer id, entry; g_hash_table_iter_next(&next, &id, &entry);)
    g_hash_table_insert(shards, id, GSIZE_TO_POINTER(((Entry *)entry)->shard));
  return shards;
}

static char *known_path(PsInventory *inventory, guint64 id, PsFamily family) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&inventory->lock);
  const Entry *entry = find(inventory, id);
  return entry != NULL ? g_strdup(entry->paths[family]) : NULL;
}

char *ps_store_path_of(PsStore *store, guint64 id, PsFamily family) {
  PsInventory *inventory = store->inventory;
  char *path = known_path(inventory, id, family);
  guint shard = shard_of(inventory, id);
  if (path != NULL || shard == G_MAXUINT) return path;
  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&inventory->shard_locks[shard]);
  ps_database_for_each_file(store->shards[shard], note_file, &(Listing){inventory, shard});
  return known_path(inventory, id, family);
}

guint64 ps_store_n_additions(const PsStore *store) {
  return store->inventory->n_additions;
}

guint64 ps_store_n_removals(const PsStore *store) {
  return store->inventory->n_removals;
}
