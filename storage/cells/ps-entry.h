/* How cells and delete markers are stored, each as one entry. Keys sort as HBase's cells do:
 *
 *   table id | row, ended | family, NUL, family id | 0                      | ~timestamp | kind
 *                                                  | 1, qualifier, ended    |
 *
 * so a family's markers come before its columns, and a marker before all that it hides. In bytes
 * that are "ended", 00 is written 00 FF, and 00 01 follows. docs/disk-format.md has the rest.
 * Threads: plain data. Private to this folder. */
#pragma once
#include "storage/cells/ps-cell-table.h"
#include "storage/shard/ps-live.h"

typedef enum {
  PS_ENTRY_DELETE_UP_TO = 1,
  PS_ENTRY_DELETE_VERSION,
  PS_ENTRY_PUT,
} PsEntryKind;

enum {
  PS_ENTRY_TABLE_BYTES = 4,
  PS_ENTRY_END_BYTES = 2,
  PS_ENTRY_FAMILY_END_BYTES = 3, /* after the name */
  PS_ENTRY_VERSION_BYTES = 9,    /* the timestamp and kind */
  PS_ENTRY_MARKERS = 0,
  PS_ENTRY_COLUMNS = 1,
  PS_MAX_TICK = G_MAXUINT16,
};

/* A timestamp, and an order among the writes of that millisecond. A marker hides the puts whose
 * stamp is at or below its own. The tick is 0 for a put with a timestamp of the client's, and
 * PS_MAX_TICK for a marker of any millisecond but the present one, so that ties go to the delete
 * as in HBase; but a put that the server stamps outlives the deletes before it. */
typedef struct {
  gint64 timestamp;
  guint16 tick;
} PsStamp;

typedef struct {
  PsEntryKind kind;
  PsStamp stamp;
  gint64 span_ms; /* a put's own TTL, or 0; for a marker, when it was written */
  PsBlob value;
} PsEntry;

/* Each appends the next part of a key. */
void ps_entry_key_add_table(GString *key, guint32 id);
void ps_entry_key_add_ended(GString *key, PsBlob bytes);
void ps_entry_key_add_family(GString *key, const PsCellFamily *family);
void ps_entry_key_add_column(GString *key, PsBlob qualifier);

/* Turns a key that stops after ended bytes into one above all that begin with it. No key lies
 * between the two. */
static inline void ps_entry_key_pass(GString *key) {
  key->str[key->len - 1]++;
}

guint32 ps_entry_key_table(PsBlob key);

/* Returns: the length of @key's table and row; 0 if it has no whole row. */
gsize ps_entry_key_row_length(PsBlob key);

/* Sets @id. Returns: the name of the family at @offset; absent if @key is too short for an entry.
 */
PsBlob ps_entry_key_family(PsBlob key, gsize offset, guint16 *id);

/* Returns: what the @ended bytes stand for, within them or else in @buffer. */
PsBlob ps_entry_key_unescape(PsBlob ended, GString *buffer);

/* @key stops before the version, and is left so. */
void ps_entry_write(PsLiveBatch *batch, GString *key, const PsEntry *entry);

enum { PS_VALUE_HEAD_BYTES = 3 }; /* the tick, and whether a span follows */

/* Returns: FALSE if it is too short to be an entry. */
static inline gboolean ps_entry_read(PsBlob key, PsBlob value, PsEntry *entry) {
  if (value.length < PS_VALUE_HEAD_BYTES) return FALSE;
  gsize n_span_bytes = value.bytes[2] != 0 ? sizeof entry->span_ms : 0;
  gsize n_head_bytes = PS_VALUE_HEAD_BYTES + n_span_bytes;
  if (value.length < n_head_bytes) return FALSE;
  guint64 inverted;
  memcpy(&inverted, key.bytes + key.length - PS_ENTRY_VERSION_BYTES, sizeof inverted);
  *entry = (PsEntry){key.bytes[key.length - 1],
                     {(gint64)~GUINT64_FROM_BE(inverted), value.bytes[0] | value.bytes[1] << 8},
                     0,
                     {value.bytes + n_head_bytes, value.length - n_head_bytes}};
  if (n_span_bytes > 0) memcpy(&entry->span_ms, value.bytes + PS_VALUE_HEAD_BYTES, n_span_bytes);
  return TRUE;
}

/* Sets @error to say that an entry of @table cannot be read, and is FALSE. */
gboolean ps_entry_fail_damaged(const PsCellTable *table, GError **error);

/* Returns: the last millisecond in which a cell is alive under a TTL; PS_LATEST for a @ttl_ms of 0.
 */
static inline gint64 ps_last_alive_ms(gint64 timestamp, gint64 ttl_ms) {
  gint64 last_ms;
  return ttl_ms == 0 || __builtin_add_overflow(timestamp, ttl_ms, &last_ms) ? PS_LATEST : last_ms;
}

static inline gint64 ps_family_ttl_ms(const PsCellFamily *family) {
  return family->ttl_s == PS_TTL_FOREVER ? 0 : (gint64)family->ttl_s * 1000;
}
