#include "storage/cells/ps-entry.h"

#include "storage/value/ps-bytes.h"

enum { ESCAPED = 0xFF, ENDED = 0x01, END_BYTES = 2 };
enum { VERSION_BYTES = 17 };          /* the timestamp, kind and clock */
enum { IS_CLOCKED = 1, HAS_TTL = 2 }; /* in a value's first byte */

void ps_entry_key_add_table(GString *key, guint32 id) {
  ps_put_u32(key, GUINT32_TO_BE(id));
}

void ps_entry_key_add_ended(GString *key, PsBlob bytes) {
  for (const guint8 *zero; bytes.length > 0 && (zero = memchr(bytes.bytes, 0, bytes.length));) {
    gsize n_through = (gsize)(zero - bytes.bytes) + 1;
    ps_put(key, bytes.bytes, n_through);
    g_string_append_c(key, (char)ESCAPED);
    bytes = (PsBlob){zero + 1, bytes.length - n_through};
  }
  ps_blob_append(key, bytes);
  g_string_append_c(key, 0);
  g_string_append_c(key, ENDED);
}

void ps_entry_key_add_family(GString *key, const PsCellFamily *family) {
  ps_put_text(key, family->name);
  g_string_append_c(key, (char)(family->id >> 8));
  g_string_append_c(key, (char)family->id);
}

guint32 ps_entry_key_table(PsBlob key) {
  guint32 big_endian = 0;
  memcpy(&big_endian, key.bytes, MIN(key.length, sizeof big_endian));
  return GUINT32_FROM_BE(big_endian);
}

gsize ps_entry_key_row_length(PsBlob key) {
  for (gsize at = PS_ENTRY_TABLE_BYTES; at + 1 < key.length;) {
    const guint8 *zero = memchr(key.bytes + at, 0, key.length - 1 - at);
    if (zero == NULL) break;
    at = (gsize)(zero - key.bytes) + 2;
    if (zero[1] != ESCAPED) return at;
  }
  return 0;
}

PsBlob ps_entry_key_family(PsBlob key, gsize offset, guint16 *id) {
  gsize n_left = key.length - offset;
  PsBlob name = {key.bytes + offset, strnlen((const char *)key.bytes + offset, n_left)};
  if (name.length + PS_ENTRY_FAMILY_END_BYTES >= n_left) return (PsBlob){0};
  *id = (guint16)(name.bytes[name.length + 1] << 8 | name.bytes[name.length + 2]);
  return name;
}

PsBlob ps_entry_key_unescape(PsBlob ended, GString *buffer) {
  PsBlob escaped = {ended.bytes, ended.length - END_BYTES};
  if (memchr(escaped.bytes, 0, escaped.length) == NULL) return escaped;
  g_string_set_size(buffer, escaped.length);
  gsize length = 0;
  for (gsize i = 0; i < escaped.length; i += escaped.bytes[i] == 0 ? 2 : 1)
    buffer->str[length++] = (char)escaped.bytes[i];
  return (PsBlob){(const guint8 *)buffer->str, length};
}

/* Inverted, so that the greatest comes first. */
static void add_falling(GString *key, guint64 number) {
  ps_put_u64(key, GUINT64_TO_BE(~number));
}

static guint64 read_falling(const guint8 *bytes) {
  guint64 inverted;
  memcpy(&inverted, bytes, sizeof inverted);
  return ~GUINT64_FROM_BE(inverted);
}

static PsBlob complete_key(GString *key, const PsEntry *entry) {
  PsSection section = ps_entry_section(entry->kind);
  guint64 timestamp = (guint64)entry->timestamp;
  g_string_append_c(key, (char)section);
  if (section == PS_SECTION_COLUMNS) ps_entry_key_add_ended(key, entry->qualifier);
  add_falling(key, section == PS_SECTION_PACKS ? entry->written : timestamp);
  g_string_append_c(key, (char)entry->kind);
  add_falling(key, section == PS_SECTION_PACKS ? timestamp : entry->written);
  return ps_blob_of_string(key);
}

/* A fence has an empty value, which an iterator takes as its cue to seek. */
static gsize head_bytes(PsEntryKind kind, gboolean has_ttl) {
  if (kind == PS_ENTRY_FENCE) return 0;
  return has_ttl ? 1 + sizeof(gint64) : 1;
}

gsize ps_entry_write(PsLiveBatch *batch, GString *family_key, const PsEntry *entry) {
  gsize family_length = family_key->len;
  PsBlob key = complete_key(family_key, entry);
  guint8 head[1 + sizeof entry->ttl_ms] = {(entry->is_clocked ? IS_CLOCKED : 0) |
                                           (entry->ttl_ms != 0 ? HAS_TTL : 0)};
  memcpy(head + 1, &entry->ttl_ms, sizeof entry->ttl_ms);
  ps_live_batch_put(batch, key, (PsBlob){head, head_bytes(entry->kind, entry->ttl_ms != 0)},
                    entry->value);
  g_string_truncate(family_key, family_length);
  return key.length + entry->value.length;
}

void ps_entry_delete(PsLiveBatch *batch, GString *family_key, const PsEntry *entry) {
  gsize family_length = family_key->len;
  ps_live_batch_delete(batch, complete_key(family_key, entry));
  g_string_truncate(family_key, family_length);
}

gboolean ps_entry_read(PsBlob key_end, PsBlob value, GString *buffer, PsEntry *entry) {
  if (key_end.length < 1 + VERSION_BYTES) return FALSE;
  const guint8 *version = key_end.bytes + key_end.length - VERSION_BYTES;
  PsEntryKind kind = version[sizeof(guint64)];
  PsSection section = ps_entry_section(kind);
  PsBlob ended = {key_end.bytes + 1, key_end.length - 1 - VERSION_BYTES};
  guint8 flags = value.length > 0 ? value.bytes[0] : 0;
  gsize n_head_bytes = head_bytes(kind, flags & HAS_TTL);
  if (value.length < n_head_bytes || key_end.bytes[0] != section ||
      (section == PS_SECTION_COLUMNS && ended.length < END_BYTES))
    return FALSE;
  guint64 first = read_falling(version), second = read_falling(version + sizeof(guint64) + 1);
  *entry = (PsEntry){
      .kind = kind,
      .timestamp = (gint64)(section == PS_SECTION_PACKS ? second : first),
      .written = section == PS_SECTION_PACKS ? first : second,
      .is_clocked = flags & IS_CLOCKED,
      .value = {value.bytes + n_head_bytes, value.length - n_head_bytes},
  };
  if (section == PS_SECTION_COLUMNS) entry->qualifier = ps_entry_key_unescape(ended, buffer);
  if (n_head_bytes > 1) memcpy(&entry->ttl_ms, value.bytes + 1, sizeof entry->ttl_ms);
  return TRUE;
}

void ps_pack_add(GString *pack, PsBlob qualifier, PsBlob value) {
  ps_put(pack, (guint16[]){(guint16)qualifier.length, (guint16)value.length},
         PS_PACKED_CELL_HEAD_BYTES);
  ps_blob_append(pack, qualifier);
  ps_blob_append(pack, value);
}

gboolean ps_entry_fail_damaged(const PsCellTable *table, GError **error) {
  return ps_fail(error, PS_ERROR_CORRUPT,
                 "a cell of table \"%s\" is damaged; restore the directory from a backup",
                 table->name);
}
