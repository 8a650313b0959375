#include "storage/overlay/ps-overlays.h"

#include "storage/segment/ps-memory-segment.h"

enum { PERIOD_US = 100000, PERIODS_PER_SWEEP = 10 };

/* How long an edition's overlays stay unused: if they are their table's latest, and if not. */
#define NEWEST_LINGER_US (20 * G_TIME_SPAN_MINUTE)
#define OLDER_LINGER_US G_TIME_SPAN_SECOND

typedef struct {
  XXH128_hash_t digest;
  gint64 used_us;
  PsOverlay *of_shard[PS_MAX_SHARDS];
  PsVersion *resolved; /* the last that was asked for; nullable */
} Edition;

struct PsOverlays {
  PsOverlaySource source;
  GMutex lock; /* the rest; never held for long */
  GPtrArray *editions;
  GThread *thread;
  GCond is_closing_changed;
  gboolean is_closing;
};

static void edition_free(gpointer data) {
  Edition *edition = data;
  for (guint i = 0; i < PS_MAX_SHARDS; i++)
    g_clear_pointer(&edition->of_shard[i], ps_overlay_unref);
  g_clear_pointer(&edition->resolved, ps_version_unref);
  g_free(edition);
}

PsOverlays *ps_overlays_new(const PsOverlaySource *source) {
  PsOverlays overlays = {*source, .editions = g_ptr_array_new_with_free_func(edition_free)};
  return g_memdup2(&overlays, sizeof overlays);
}

void ps_overlays_free(PsOverlays *overlays) {
  g_mutex_lock(&overlays->lock);
  overlays->is_closing = TRUE;
  g_cond_signal(&overlays->is_closing_changed);
  g_mutex_unlock(&overlays->lock);
  g_clear_pointer(&overlays->thread, g_thread_join);
  g_ptr_array_unref(overlays->editions);
  g_free(overlays);
}

const PsOverlaySource *ps_overlays_source(const PsOverlays *overlays) {
  return &overlays->source;
}

/* Returns: (transfer full): the overlays that stay. The others' editions move to @dropped. */
static GPtrArray *drop_unused(PsOverlays *overlays, gint64 older_linger_us, GPtrArray *dropped) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&overlays->lock);
  GPtrArray *kept = g_ptr_array_new_with_free_func((GDestroyNotify)ps_overlay_unref);
  for (guint i = overlays->editions->len; i-- > 0;) {
    Edition *edition = overlays->editions->pdata[i];
    gboolean is_newest = overlays->source.is_current(edition->digest, overlays->source.data);
    if (g_get_monotonic_time() - edition->used_us >
        (is_newest ? NEWEST_LINGER_US : older_linger_us)) {
      g_ptr_array_add(dropped, g_ptr_array_steal_index(overlays->editions, i));
      continue;
    }
    for (guint k = 0; is_newest && k < PS_MAX_SHARDS; k++)
      if (edition->of_shard[k] != NULL) g_ptr_array_add(kept, ps_overlay_ref(edition->of_shard[k]));
  }
  return kept;
}

void ps_overlays_drop_older(PsOverlays *overlays) {
  g_autoptr(GPtrArray) dropped = g_ptr_array_new_with_free_func(edition_free);
  g_ptr_array_unref(drop_unused(overlays, -1, dropped));
}

static void forget_resolved(PsOverlays *overlays, const PsOverlay *overlay) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&overlays->lock);
  for (guint i = 0; i < overlays->editions->len; i++) {
    Edition *edition = overlays->editions->pdata[i];
    for (guint k = 0; k < overlays->source.store->n_shards; k++)
      if (edition->of_shard[k] == overlay) g_clear_pointer(&edition->resolved, ps_version_unref);
  }
}

static gboolean rest(PsOverlays *overlays) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&overlays->lock);
  if (!overlays->is_closing)
    g_cond_wait_until(&overlays->is_closing_changed, &overlays->lock,
                      g_get_monotonic_time() + PERIOD_US);
  return !overlays->is_closing;
}

static gpointer keep_tidy(gpointer data) {
  PsOverlays *overlays = data;
  for (guint period = 1; rest(overlays); period++) {
    g_autoptr(GPtrArray) dropped = g_ptr_array_new_with_free_func(edition_free);
    g_autoptr(GPtrArray) kept = drop_unused(overlays, OLDER_LINGER_US, dropped);
    g_ptr_array_set_size(dropped, 0);
    for (guint i = 0; i < kept->len; i++)
      if (ps_overlay_tidy(kept->pdata[i])) forget_resolved(overlays, kept->pdata[i]);
    if (period % PERIODS_PER_SWEEP == 0) ps_memory_segments_sweep(overlays->source.store->cache);
  }
  return NULL;
}

/* Needs the lock. */
static Edition *use_edition(PsOverlays *overlays, const PsVersion *version) {
  XXH128_hash_t digest = ps_version_digest(version);
  Edition *edition = NULL;
  for (guint i = 0; edition == NULL && i < overlays->editions->len; i++)
    if (XXH128_isEqual(((Edition *)overlays->editions->pdata[i])->digest, digest))
      edition = overlays->editions->pdata[i];
  if (edition == NULL) {
    g_ptr_array_add(overlays->editions, edition = g_new0(Edition, 1));
    edition->digest = digest;
  }
  edition->used_us = g_get_monotonic_time();
  if (overlays->thread == NULL) overlays->thread = g_thread_new("overlays", keep_tidy, overlays);
  return edition;
}

/* One that has @failed is replaced, as what it could not read may since have been mended. */
static PsOverlay *find_overlay(PsOverlays *overlays, const PsVersion *version, guint shard,
                               const PsOverlay *failed) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&overlays->lock);
  PsOverlay **overlay = &use_edition(overlays, version)->of_shard[shard];
  if (*overlay == failed) g_clear_pointer(overlay, ps_overlay_unref);
  if (*overlay == NULL)
    *overlay = ps_overlay_new(&overlays->source, version, shard, (PsReplayScope){0});
  return ps_overlay_ref(*overlay);
}

PsOverlay *ps_overlays_get(PsOverlays *overlays, const PsVersion *edition, guint shard,
                           gint64 position_us, GError **error) {
  g_autoptr(PsOverlay) overlay = find_overlay(overlays, edition, shard, NULL);
  const PsOverlaySource *source = &overlays->source;
  gboolean reads_past = !source->is_current(ps_version_digest(edition), source->data);
  if (ps_overlay_advance(overlay, position_us, reads_past, error)) return g_steal_pointer(&overlay);
  if (ps_overlay_has_failed(overlay))
    ps_overlay_unref(find_overlay(overlays, edition, shard, overlay));
  return NULL;
}

typedef struct {
  PsVersion *version;
  GHashTable *partitions; /* by name */
} Assembly;

static void add_slice(const char *name, const PsSlice *slice, gpointer data) {
  const Assembly *assembly = data;
  ps_version_add_slice(assembly->version, assembly->partitions, name, slice);
}

static PsVersion *assemble(PsOverlays *overlays, const PsVersion *snapshot, PsShardSet shards,
                           GError **error) {
  g_autoptr(PsVersion) resolved = ps_snapshot_new_like(snapshot);
  g_autoptr(GHashTable) partitions = g_hash_table_new(g_str_hash, g_str_equal);
  resolved->resolved = shards;
  resolved->held = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  PS_FOR_EACH_SHARD (shard, &shards) {
    gint64 position_us = g_array_index(snapshot->positions, gint64, shard);
    g_autoptr(PsOverlay) overlay =
        ps_overlays_get(overlays, snapshot->base, shard, position_us, error);
    if (overlay == NULL ||
        !ps_overlay_view(overlay, position_us, add_slice, &(Assembly){resolved, partitions},
                         resolved->held, error))
      return NULL;
  }
  ps_version_seal(resolved);
  return g_steal_pointer(&resolved);
}

static PsVersion *recall(PsOverlays *overlays, const PsVersion *snapshot, PsShardSet shards) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&overlays->lock);
  const PsVersion *last = use_edition(overlays, snapshot->base)->resolved;
  return last != NULL && XXH128_isEqual(last->digest, snapshot->digest) &&
                 ps_shards_are_within(shards, last->resolved) &&
                 ps_shards_are_within(last->resolved, shards)
             ? ps_version_ref(last)
             : NULL;
}

PsVersion *ps_overlays_resolve(PsOverlays *overlays, const PsVersion *version, PsShardSet shards,
                               GError **error) {
  if (version->base == NULL || ps_shards_are_within(shards, version->resolved))
    return ps_version_ref(version);
  PsVersion *resolved = recall(overlays, version, shards);
  if (resolved != NULL || (resolved = assemble(overlays, version, shards, error)) == NULL)
    return resolved;
  g_mutex_lock(&overlays->lock);
  Edition *edition = use_edition(overlays, version->base);
  PsVersion *earlier = edition->resolved;
  edition->resolved = ps_version_ref(resolved);
  g_mutex_unlock(&overlays->lock);
  if (earlier != NULL) ps_version_unref(earlier);
  return resolved;
}
