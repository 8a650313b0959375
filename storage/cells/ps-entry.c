#include "storage/cells/ps-entry.h"

#include "storage/value/ps-bytes.h"

enum { ESCAPED = 0xFF, ENDED = 0x01 };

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

void ps_entry_key_add_column(GString *key, PsBlob qualifier) {
  g_string_append_c(key, PS_ENTRY_COLUMNS);
  ps_entry_key_add_ended(key, qualifier);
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
  if (name.length + PS_ENTRY_FAMILY_END_BYTES + 1 + PS_ENTRY_VERSION_BYTES > n_left)
    return (PsBlob){0};
  *id = (guint16)(name.bytes[name.length + 1] << 8 | name.bytes[name.length + 2]);
  return name;
}

PsBlob ps_entry_key_unescape(PsBlob ended, GString *buffer) {
  PsBlob escaped = {ended.bytes, ended.length - PS_ENTRY_END_BYTES};
  if (memchr(escaped.bytes, 0, escaped.length) == NULL) return escaped;
  g_string_set_size(buffer, escaped.length);
  gsize length = 0;
  for (gsize i = 0; i < escaped.length; i += escaped.bytes[i] == 0 ? 2 : 1)
    buffer->str[length++] = (char)escaped.bytes[i];
  return (PsBlob){(const guint8 *)buffer->str, length};
}

void ps_entry_write(PsLiveBatch *batch, GString *key, const PsEntry *entry) {
  gsize key_length = key->len;
  ps_put_u64(key, GUINT64_TO_BE(~(guint64)entry->stamp.timestamp));
  g_string_append_c(key, (char)entry->kind);
  guint8 head[PS_VALUE_HEAD_BYTES + sizeof entry->span_ms] = {
      (guint8)entry->stamp.tick, (guint8)(entry->stamp.tick >> 8), entry->span_ms != 0};
  memcpy(head + PS_VALUE_HEAD_BYTES, &entry->span_ms, sizeof entry->span_ms);
  ps_live_batch_put(batch, ps_blob_of_string(key),
                    (PsBlob){head, entry->span_ms != 0 ? sizeof head : PS_VALUE_HEAD_BYTES},
                    entry->value);
  g_string_truncate(key, key_length);
}

gboolean ps_entry_fail_damaged(const PsCellTable *table, GError **error) {
  return ps_fail(error, PS_ERROR_CORRUPT,
                 "a cell of table \"%s\" is damaged; restore the directory from a backup",
                 table->name);
}
