/* Decoded data, kept in memory under one budget so that a warm query makes no RocksDB call.
 *
 * Values never go stale: what they are decoded from is immutable, and owners' ids are not reused.
 * A value is borrowed through a PsPins, and stays valid until that pin is released. Pinned values
 * are never evicted, so the budget can be exceeded by what running tasks hold.
 * Threads: any, for a cache; one at a time for a PsPins. */
#pragma once
#include "storage/value/ps-value.h"

typedef struct PsCache PsCache;

PsCache *ps_cache_new(gsize budget_bytes);
/* Nothing may be pinned. */
void ps_cache_free(PsCache *cache);
gsize ps_cache_used_bytes(PsCache *cache);

/* Whether it has lately evicted more than its budget a minute. What is added then soon goes again.
 */
gboolean ps_cache_is_churning(const PsCache *cache);

typedef enum {
  PS_CACHED_HEADER,
  PS_CACHED_BLOCK,
  PS_CACHED_DICTIONARY,
  PS_CACHED_DIRECTORY,
  PS_CACHED_PAIR_INDEX,
  PS_CACHED_PAIR_DATA,
  PS_CACHED_DEAD,
  PS_CACHED_KEYS,
  PS_CACHED_LEXICON,
  PS_CACHED_TEXT_IDS,
  PS_CACHED_VERSION,
  PS_CACHED_HOLDINGS,
  PS_CACHED_BUNDLE,
  PS_CACHED_BUNDLE_USES,
  PS_CACHED_NOTE,
  PS_CACHED_NOTE_WITH_RECORDS,
} PsCachedKind;

typedef struct {
  guint64 owner; /* a segment id */
  guint64 number;
  guint32 column;
  guint16 kind; /* PsCachedKind */
  PsType type;  /* what the values were decoded as */
} PsCacheKey;

/* Drops the unpinned values of @owners, a set of pointers to guint64. */
void ps_cache_forget(PsCache *cache, GHashTable *owners);

/* What one task has borrowed, and why it could not go on. */
typedef struct {
  PsCache *cache;
  GPtrArray *entries;
  guint64 n_reads, n_bytes_read; /* from RocksDB, after decompression */
  GError *error;                 /* the first failure of any call that was given these pins */
} PsPins;

PsPins ps_pins_init(PsCache *cache);
void ps_pins_clear(PsPins *pins);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsPins, ps_pins_clear)

static inline guint ps_pins_mark(const PsPins *pins) {
  return pins->entries->len;
}

/* Gives back all that was borrowed since @mark. */
void ps_pins_release(PsPins *pins, guint mark);

/* Takes over @error, and keeps it if it is the first. */
void ps_pins_fail(PsPins *pins, GError *error);

/* Moves the failure, if any, to @error. Returns whether there was none. */
gboolean ps_pins_check(PsPins *pins, GError **error);

/* Returns: the pinned value, or NULL. */
gpointer ps_cache_find(PsPins *pins, const PsCacheKey *key);

/* Takes over @value. Returns: it, pinned, or its equal if another thread was first. */
gpointer ps_cache_add(PsPins *pins, const PsCacheKey *key, gpointer value, gsize n_bytes,
                      GDestroyNotify free_value);

/* The same for a value that is costly for its size. If it is not used, it stays @n_lives times as
 * long as another would. */
gpointer ps_cache_add_costly(PsPins *pins, const PsCacheKey *key, gpointer value, gsize n_bytes,
                             GDestroyNotify free_value, guint8 n_lives);

/* Records that the value at @key, which the caller has pinned, has grown to @n_bytes. */
void ps_cache_resize(PsCache *cache, const PsCacheKey *key, gsize n_bytes);
