/* How cells and delete markers are stored. Keys sort as HBase's cells do:
 *
 *   table id, ended row, family | 0, ~timestamp, kind, ~written                    family's markers
 *                               | 1, ~written, kind, ~timestamp                    packs
 *                               | 2, ended qualifier, ~timestamp, kind, ~written   columns
 *
 * so a marker comes before all that it hides. In bytes that are "ended", 00 is written 00 FF, and
 * 00 01 follows. A pack holds the cells of one put, because RocksDB's cost is mostly for each key.
 * docs/disk-format.md has the rest.
 * Threads: plain data. Private to this folder. */
#pragma once
#include "storage/cells/ps-cell-table.h"
#include "storage/shard/ps-live.h"

typedef enum {
  PS_ENTRY_DELETE_FAMILY = 1,
  PS_ENTRY_DELETE_FAMILY_VERSION,
  PS_ENTRY_FENCE, /* all older packs are gone, so reads need not step over their tombstones */
  PS_ENTRY_PACK,
  PS_ENTRY_DELETE_COLUMN,
  PS_ENTRY_DELETE_VERSION,
  PS_ENTRY_PUT,
} PsEntryKind;

typedef enum { PS_SECTION_MARKERS, PS_SECTION_PACKS, PS_SECTION_COLUMNS } PsSection;

static inline PsSection ps_entry_section(PsEntryKind kind) {
  if (kind < PS_ENTRY_FENCE) return PS_SECTION_MARKERS;
  return kind <= PS_ENTRY_PACK ? PS_SECTION_PACKS : PS_SECTION_COLUMNS;
}

enum {
  PS_ENTRY_TABLE_BYTES = 4,
  PS_ENTRY_FAMILY_END_BYTES = 3, /* after the name */
  PS_PACKED_CELL_HEAD_BYTES = 4,
  PS_CLOCK_TICK_BITS = 16,
  /* Every read of a family reads all its packs, so they are kept small. */
  PS_MAX_PACK_CELLS = 256,
  PS_MAX_PACK_BYTES = 16 << 10, /* of qualifiers and values */
};

typedef struct {
  PsEntryKind kind;
  gint64 timestamp;
  /* A reading of the shard's clock, which no other mutation has: milliseconds, then ticks. Of
   * entries that are otherwise alike, the last written is the one that counts. */
  guint64 written;
  gboolean is_clocked; /* a put whose timestamp is the server's */
  gint64 ttl_ms;       /* a put's own, or 0 */
  PsBlob qualifier, value;
} PsEntry;

static inline gint64 ps_clock_ms(guint64 reading) {
  return (gint64)(reading >> PS_CLOCK_TICK_BITS);
}

/* Each appends the next part of a key. */
void ps_entry_key_add_table(GString *key, guint32 id);
void ps_entry_key_add_ended(GString *key, PsBlob bytes);
void ps_entry_key_add_family(GString *key, const PsCellFamily *family);

/* Turns a key that stops after ended bytes into one above all that begin with it. No key lies
 * between the two. */
static inline void ps_entry_key_pass(GString *key) {
  key->str[key->len - 1]++;
}

guint32 ps_entry_key_table(PsBlob key);

/* Returns: the length of @key's table and row; 0 if it has no whole row. */
gsize ps_entry_key_row_length(PsBlob key);

/* Sets @id. Returns: the name of the family at @offset; absent if @key ends within it. */
PsBlob ps_entry_key_family(PsBlob key, gsize offset, guint16 *id);

/* Returns: what the @ended bytes stand for, within them or else in @buffer. */
PsBlob ps_entry_key_unescape(PsBlob ended, GString *buffer);

/* @family_key stops after the family, and is left so. Writing returns the entry's bytes. */
gsize ps_entry_write(PsLiveBatch *batch, GString *family_key, const PsEntry *entry);
void ps_entry_delete(PsLiveBatch *batch, GString *family_key, const PsEntry *entry);

/* @key_end is what follows the family. @entry then borrows from the arguments.
 * Returns: FALSE if they are no entry. */
gboolean ps_entry_read(PsBlob key_end, PsBlob value, GString *buffer, PsEntry *entry);

/* Adds a cell to a pack's value. Qualifiers must ascend. */
void ps_pack_add(GString *pack, PsBlob qualifier, PsBlob value);

/* Takes the next cell off @pack, which is not empty. Returns: FALSE if it is no pack. */
static inline gboolean ps_pack_take(PsBlob *pack, PsBlob *qualifier, PsBlob *value) {
  guint16 lengths[2];
  if (pack->length < sizeof lengths) return FALSE;
  memcpy(lengths, pack->bytes, sizeof lengths);
  gsize n_bytes = sizeof lengths + lengths[0] + lengths[1];
  if (pack->length < n_bytes) return FALSE;
  *qualifier = (PsBlob){pack->bytes + sizeof lengths, lengths[0]};
  *value = (PsBlob){qualifier->bytes + lengths[0], lengths[1]};
  *pack = (PsBlob){pack->bytes + n_bytes, pack->length - n_bytes};
  return TRUE;
}

/* Sets @error to say that an entry of @table cannot be read, and is FALSE. */
gboolean ps_entry_fail_damaged(const PsCellTable *table, GError **error);

/* Returns: the last millisecond in which a cell is alive; PS_LATEST for a @ttl_ms of 0. */
static inline gint64 ps_last_alive_ms(gint64 timestamp, gint64 ttl_ms) {
  gint64 last_ms;
  return ttl_ms == 0 || __builtin_add_overflow(timestamp, ttl_ms, &last_ms) ? PS_LATEST : last_ms;
}

static inline gint64 ps_family_ttl_ms(const PsCellFamily *family) {
  return family->ttl_s == PS_TTL_FOREVER ? 0 : (gint64)family->ttl_s * 1000;
}
