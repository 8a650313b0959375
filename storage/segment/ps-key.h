/* A record's key as bytes, and the shard that they hash to. Both are part of the disk format.
 * The bytes are the key columns in order: text with a closing NUL, anything else as its ordinal
 * in 8 big-endian bytes. A table without a key uses its record number. Threads: any. */
#pragma once
#include <glib.h>
#include <string.h>
#include <xxhash.h>

static inline void ps_key_append_text(GString *key, const char *text) {
  g_string_append_len(key, text, (gssize)strlen(text) + 1);
}

static inline void ps_key_append_ordinal(GString *key, gint64 ordinal) {
  guint64 big_endian = GUINT64_TO_BE((guint64)ordinal);
  g_string_append_len(key, (const char *)&big_endian, sizeof big_endian);
}

static inline guint64 ps_key_hash(const GString *key) {
  return XXH3_64bits(key->str, key->len);
}

/* Scales the hash's upper half, which leaves the lower half free for hash tables. */
static inline guint ps_key_shard(guint64 hash, guint n_shards) {
  return (guint)(((hash >> 32) * n_shards) >> 32);
}
