/* A striped hash table, with eviction by the clock algorithm: a hit takes one stripe's lock and
 * sets a flag, and only a miss takes the lock that all threads share. Lock order: clock, then
 * stripe. */
#include "storage/cache/ps-cache.h"

#include <malloc.h>
#include <stdatomic.h>

#include "storage/value/ps-datum.h"

enum { STRIPE_BITS = 6, CACHE_LINE_BYTES = 64, BOOKKEEPING_BYTES = 160 };
enum { TRIM_SHARE = 16, LEAST_TRIM_BYTES = 16 << 20 };

#define TURNOVER_US G_TIME_SPAN_MINUTE
#define BURST_US (TURNOVER_US / 8)

typedef struct {
  PsCacheKey key;
  gpointer value;
  atomic_uint n_pins; /* rises only under the stripe's lock */
  guint8 n_lives;
  guint8 n_spared; /* how many more turns of the clock it outlasts; stripe's lock */
  gsize n_bytes;   /* clock lock */
  GDestroyNotify free_value;
  GList link; /* clock lock */
} Entry;

typedef struct {
  _Alignas(CACHE_LINE_BYTES) GMutex lock;
  GHashTable *entries;
} Stripe;

struct PsCache {
  Stripe stripes[1 << STRIPE_BITS];
  GMutex clock_lock;
  GQueue clock;
  gsize used_bytes, budget_bytes;
  guint most_lives;
  _Atomic gint64 rested_us; /* when its evictions would have ended, at one budget a turnover */
  gsize evicted_bytes;      /* since the heap was last trimmed */
};

G_STATIC_ASSERT(sizeof(PsCacheKey) == 3 * sizeof(guint64)); /* no padding to hash or compare */

static guint hash_key(gconstpointer key) {
  guint64 words[3];
  memcpy(words, key, sizeof words);
  return (guint)ps_mix_bits(words[0] * PS_GOLDEN_RATIO + (words[1] << 20) + words[2]);
}

static gboolean keys_equal(gconstpointer a, gconstpointer b) {
  return memcmp(a, b, sizeof(PsCacheKey)) == 0;
}

static Stripe *stripe_of(PsCache *cache, const PsCacheKey *key) {
  return &cache->stripes[hash_key(key) >> (32 - STRIPE_BITS)];
}

static void entry_free(gpointer data) {
  Entry *entry = data;
  entry->free_value(entry->value);
  g_free(entry);
}

PsCache *ps_cache_new(gsize budget_bytes) {
  PsCache *cache = g_aligned_alloc0(1, sizeof *cache, CACHE_LINE_BYTES);
  cache->budget_bytes = budget_bytes;
  for (gsize i = 0; i < G_N_ELEMENTS(cache->stripes); i++)
    cache->stripes[i].entries = g_hash_table_new_full(hash_key, keys_equal, entry_free, NULL);
  return cache;
}

void ps_cache_free(PsCache *cache) {
  for (gsize i = 0; i < G_N_ELEMENTS(cache->stripes); i++)
    g_hash_table_unref(cache->stripes[i].entries);
  g_aligned_free(cache);
}

gsize ps_cache_used_bytes(PsCache *cache) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->clock_lock);
  return cache->used_bytes;
}

/* Spares a pinned entry and, unless @even_if_used, one that has turns left. */
static gboolean evict(PsCache *cache, Entry *entry, gboolean even_if_used) {
  Stripe *stripe = stripe_of(cache, &entry->key);
  g_mutex_lock(&stripe->lock);
  gboolean is_spared = entry->n_pins > 0 || (entry->n_spared > 0 && !even_if_used);
  entry->n_spared -= entry->n_spared > 0;
  if (!is_spared) g_hash_table_steal(stripe->entries, entry);
  g_mutex_unlock(&stripe->lock);
  if (is_spared) return FALSE;
  g_queue_unlink(&cache->clock, &entry->link);
  cache->used_bytes -= entry->n_bytes;
  cache->evicted_bytes += entry->n_bytes;
  entry_free(entry);
  return TRUE;
}

/* Each thread allocates from a heap of its own, so what is evicted from one is of no use to the
 * next, and the process would grow towards a budget for each. */
static void return_evicted(PsCache *cache) {
  if (cache->evicted_bytes < MAX(cache->budget_bytes / TRIM_SHARE, LEAST_TRIM_BYTES)) return;
  cache->evicted_bytes = 0;
  malloc_trim(0);
}

gboolean ps_cache_is_churning(const PsCache *cache) {
  return cache->rested_us > g_get_monotonic_time() + BURST_US;
}

static void count_churn(PsCache *cache, gsize n_bytes) {
  gint64 now_us = g_get_monotonic_time();
  double share = n_bytes < cache->budget_bytes ? (double)n_bytes / (double)cache->budget_bytes : 1;
  cache->rested_us = MAX(cache->rested_us, now_us) + (gint64)(share * TURNOVER_US);
}

static void make_room(PsCache *cache) {
  gsize used_bytes = cache->used_bytes;
  for (guint64 turns = (guint64)(cache->most_lives + 1) * cache->clock.length;
       turns > 0 && cache->clock.head != NULL && cache->used_bytes > cache->budget_bytes; turns--)
    if (!evict(cache, cache->clock.head->data, FALSE))
      g_queue_push_tail_link(&cache->clock, g_queue_pop_head_link(&cache->clock));
  if (cache->used_bytes < used_bytes) count_churn(cache, used_bytes - cache->used_bytes);
  return_evicted(cache);
}

void ps_cache_forget(PsCache *cache, GHashTable *owners) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->clock_lock);
  for (GList *link = cache->clock.head, *next; link != NULL; link = next) {
    Entry *entry = link->data;
    next = link->next;
    if (g_hash_table_contains(owners, &entry->key.owner)) evict(cache, entry, TRUE);
  }
  return_evicted(cache);
}

PsPins ps_pins_init(PsCache *cache) {
  enum { USUAL_PINS = 64 };
  return (PsPins){.cache = cache, .entries = g_ptr_array_sized_new(USUAL_PINS)};
}

void ps_pins_clear(PsPins *pins) {
  ps_pins_release(pins, 0);
  g_ptr_array_unref(pins->entries);
  g_clear_error(&pins->error);
}

void ps_pins_release(PsPins *pins, guint mark) {
  while (pins->entries->len > mark) ((Entry *)pins->entries->pdata[--pins->entries->len])->n_pins--;
}

void ps_pins_fail(PsPins *pins, GError *error) {
  if (pins->error == NULL)
    pins->error = error;
  else
    g_error_free(error);
}

gboolean ps_pins_check(PsPins *pins, GError **error) {
  if (pins->error == NULL) return TRUE;
  g_propagate_error(error, g_steal_pointer(&pins->error));
  return FALSE;
}

/* Pins the entry at @key, which is @fresh (nullable) if there was none. */
static Entry *pin(PsPins *pins, const PsCacheKey *key, Entry *fresh) {
  Stripe *stripe = stripe_of(pins->cache, key);
  g_mutex_lock(&stripe->lock);
  Entry *entry = g_hash_table_lookup(stripe->entries, key);
  if (entry != NULL)
    entry->n_spared = entry->n_lives;
  else if ((entry = fresh) != NULL)
    g_hash_table_add(stripe->entries, entry);
  if (entry != NULL) entry->n_pins++;
  g_mutex_unlock(&stripe->lock);
  if (entry != NULL) g_ptr_array_add(pins->entries, entry);
  return entry;
}

gpointer ps_cache_find(PsPins *pins, const PsCacheKey *key) {
  const Entry *entry = pin(pins, key, NULL);
  if (entry == NULL) return NULL;
  __builtin_prefetch(entry->value);
  return entry->value;
}

gpointer ps_cache_add(PsPins *pins, const PsCacheKey *key, gpointer value, gsize n_bytes,
                      GDestroyNotify free_value) {
  return ps_cache_add_costly(pins, key, value, n_bytes, free_value, 1);
}

gpointer ps_cache_add_costly(PsPins *pins, const PsCacheKey *key, gpointer value, gsize n_bytes,
                             GDestroyNotify free_value, guint8 n_lives) {
  PsCache *cache = pins->cache;
  Entry *fresh = g_new(Entry, 1);
  *fresh = (Entry){*key,       value,          0, n_lives, n_lives - 1, n_bytes + BOOKKEEPING_BYTES,
                   free_value, {.data = fresh}};
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->clock_lock);
  const Entry *entry = pin(pins, key, fresh);
  if (entry != fresh) {
    entry_free(fresh);
    return entry->value;
  }
  cache->used_bytes += fresh->n_bytes;
  cache->most_lives = MAX(cache->most_lives, n_lives);
  make_room(cache);
  g_queue_push_tail_link(&cache->clock, &fresh->link);
  return value;
}

void ps_cache_resize(PsCache *cache, const PsCacheKey *key, gsize n_bytes) {
  g_auto(PsPins) pins = ps_pins_init(cache);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cache->clock_lock);
  Entry *entry = pin(&pins, key, NULL);
  cache->used_bytes += n_bytes + BOOKKEEPING_BYTES - entry->n_bytes;
  entry->n_bytes = n_bytes + BOOKKEEPING_BYTES;
  make_room(cache);
}
