/* Some of a store's shards. Threads: plain data. */
#pragma once
#include "storage/shard/ps-access.h"
#include "storage/value/ps-bits.h"

enum { PS_SHARD_SET_WORDS = PS_MAX_SHARDS / 64 };

typedef struct {
  guint64 words[PS_SHARD_SET_WORDS];
} PsShardSet;

static inline gboolean ps_shards_have(const PsShardSet *set, guint shard) {
  return ps_bits_get(set->words, shard);
}

static inline void ps_shards_add(PsShardSet *set, guint shard) {
  ps_bits_set(set->words, shard);
}

static inline void ps_shards_remove(PsShardSet *set, guint shard) {
  set->words[shard / 64] &= ~((guint64)1 << shard % 64);
}

static inline PsShardSet ps_shards_one(guint shard) {
  PsShardSet set = {0};
  ps_shards_add(&set, shard);
  return set;
}

static inline PsShardSet ps_shards_all(guint n_shards) {
  PsShardSet set = {0};
  for (guint i = 0; i * 64 < n_shards; i++) set.words[i] = ps_bits_within(i, 0, n_shards);
  return set;
}

static inline PsShardSet ps_shards_union(PsShardSet a, PsShardSet b) {
  for (guint i = 0; i < PS_SHARD_SET_WORDS; i++) a.words[i] |= b.words[i];
  return a;
}

static inline PsShardSet ps_shards_without(PsShardSet a, PsShardSet b) {
  for (guint i = 0; i < PS_SHARD_SET_WORDS; i++) a.words[i] &= ~b.words[i];
  return a;
}

static inline PsShardSet ps_shards_common(PsShardSet a, PsShardSet b) {
  return ps_shards_without(a, ps_shards_without(a, b));
}

static inline guint ps_shards_count(PsShardSet set) {
  guint64 count = 0;
  for (guint i = 0; i < PS_SHARD_SET_WORDS; i++) count += ps_bits_count_word(set.words[i]);
  return (guint)count;
}

static inline gboolean ps_shards_are_within(PsShardSet set, PsShardSet whole) {
  return ps_shards_count(ps_shards_without(set, whole)) == 0;
}

/* Returns: the first of @set from @shard on, or PS_MAX_SHARDS. */
static inline guint ps_shards_next(const PsShardSet *set, guint shard) {
  for (guint i = shard / 64; i < PS_SHARD_SET_WORDS; i++) {
    guint64 word = set->words[i] & ps_bits_within(i, shard, PS_MAX_SHARDS);
    if (word != 0) return i * 64 + (guint)__builtin_ctzll(word);
  }
  return PS_MAX_SHARDS;
}

#define PS_FOR_EACH_SHARD(shard, set)                                 \
  for (guint shard = ps_shards_next(set, 0); (shard) < PS_MAX_SHARDS; \
       (shard) = ps_shards_next(set, (shard) + 1))

/* Returns: (transfer full): such as "0-3,7"; "" for none. */
char *ps_shards_to_text(PsShardSet set);
/* Returns: (transfer full): "shard 3" or "shards 0-2,5". */
char *ps_shards_to_phrase(PsShardSet set);
