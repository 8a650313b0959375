#include "storage/catalog/ps-holdings.h"

#include "storage/shard/ps-inventory.h"

/* What was found last time, which is true until a segment is removed. */
typedef struct {
  GMutex lock;
  guint64 n_removals;
  PsShardSet whole;
} Finding;

static PsShardSet find_whole(PsStore *store, const PsVersion *version) {
  PsShardSet whole = ps_shards_all(store->n_shards);
  for (guint i = 0; i < version->placed->len; i++) {
    const PsSlice *slice = &g_array_index(version->placed, PsPlacedSlice, i).slice;
    if (slice->segment == 0 || !ps_shards_have(&whole, slice->shard)) continue;
    if (ps_store_size_of(store, slice->shard, slice->segment) == 0 ||
        (slice->mask_file != 0 && ps_store_size_of(store, slice->shard, slice->mask_file) == 0))
      ps_shards_remove(&whole, slice->shard);
  }
  return whole;
}

gboolean ps_store_check_holds(PsStore *store, const PsVersion *version, PsShardSet shards,
                              GError **error) {
  version = ps_version_base(version);
  XXH128_hash_t digest = ps_version_digest(version);
  PsCacheKey key = {digest.low64, digest.high64, .kind = PS_CACHED_HOLDINGS};
  g_auto(PsPins) pins = ps_pins_init(store->cache);
  Finding *finding = ps_cache_find(&pins, &key);
  if (finding == NULL)
    finding = ps_cache_add(&pins, &key, g_new0(Finding, 1), sizeof *finding, g_free);

  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&finding->lock);
  guint64 n_removals = ps_store_n_removals(store);
  if (finding->n_removals == n_removals && ps_shards_are_within(shards, finding->whole))
    return TRUE;
  finding->n_removals = n_removals;
  finding->whole = find_whole(store, version);
  if (ps_shards_are_within(shards, finding->whole)) return TRUE;
  return ps_fail(error, PS_ERROR_UNAVAILABLE, "%s lacks some of its files", store->member_name);
}
