#include "thrift/runtime/ps-writer.h"

#include <string.h>

enum { MAX_ID_DELTA = 15, BINARY_LIST_OPENING_BYTES = 5 };

static const guint8 compact_types[] = {
    [T_BOOL] = PS_COMPACT_TRUE,     [T_I32] = PS_COMPACT_I32,       [T_I64] = PS_COMPACT_I64,
    [T_DOUBLE] = PS_COMPACT_DOUBLE, [T_STRING] = PS_COMPACT_STRING, [T_LIST] = PS_COMPACT_LIST,
    [T_STRUCT] = PS_COMPACT_STRUCT, [T_BYTE] = PS_COMPACT_BYTE,     [T_I16] = PS_COMPACT_I16,
    [T_SET] = PS_COMPACT_SET,       [T_MAP] = PS_COMPACT_MAP,
};

/* Returns: where to write @n_bytes more. */
static inline char *extend(PsWriter *writer, gsize n_bytes) {
  GString *out = writer->out;
  gsize start = out->len;
  if (G_UNLIKELY(start + n_bytes >= out->allocated_len)) g_string_set_size(out, start + n_bytes);
  char *added = out->str + start;
  out->len = start + n_bytes;
  added[n_bytes] = '\0';
  return added;
}

static inline void put(PsWriter *writer, const void *bytes, gsize n_bytes) {
  memcpy(extend(writer, n_bytes), bytes, n_bytes);
}

/* A whole field at once, which counts for replies of many cells. Returns: where its value goes. */
static inline char *extend_binary_field(PsWriter *writer, gint16 id, ThriftType type,
                                        gsize n_value_bytes) {
  const guint8 tag[] = {(guint8)type, (guint8)(id >> 8), (guint8)id};
  return mempcpy(extend(writer, sizeof tag + n_value_bytes), tag, sizeof tag);
}

static void put_byte(PsWriter *writer, guint8 byte) {
  put(writer, &byte, 1);
}

static void put_varint(PsWriter *writer, guint64 number) {
  for (; number >= 0x80; number >>= 7) put_byte(writer, (guint8)(number | 0x80));
  put_byte(writer, (guint8)number);
}

static void put_zigzag(PsWriter *writer, gint64 number) {
  put_varint(writer, (guint64)number << 1 ^ (number < 0 ? G_MAXUINT64 : 0));
}

static void put_size(PsWriter *writer, guint32 size) {
  guint32 big_endian = GUINT32_TO_BE(size);
  if (writer->wire == PS_WIRE_COMPACT)
    put_varint(writer, size);
  else
    put(writer, &big_endian, sizeof big_endian);
}

static void put_compact_field(PsWriter *writer, gint16 id, guint8 compact_type) {
  int delta = id - writer->last_ids[writer->depth];
  writer->last_ids[writer->depth] = id;
  if (delta > 0 && delta <= MAX_ID_DELTA) {
    put_byte(writer, (guint8)(delta << 4 | compact_type));
  } else {
    put_byte(writer, compact_type);
    put_zigzag(writer, id);
  }
}

void ps_write_header(PsWriter *writer, const char *method, ThriftMessageType type,
                     gint32 sequence) {
  if (writer->wire == PS_WIRE_COMPACT) {
    put(writer, (guint8[]){PS_WIRE_COMPACT, (guint8)(type << 5 | 1)}, 2);
    put_size(writer, (guint32)sequence);
    ps_write_string(writer, method);
  } else {
    put(writer, (guint8[]){PS_WIRE_BINARY, 1, 0, (guint8)type}, 4);
    ps_write_string(writer, method);
    ps_write_i32(writer, sequence);
  }
}

void ps_write_application_exception(PsWriter *writer, const char *method, gint32 sequence,
                                    ThriftApplicationExceptionError type, const char *message) {
  ps_write_header(writer, method, T_EXCEPTION, sequence);
  ps_write_struct(writer);
  ps_write_string_field(writer, 1, message);
  ps_write_i32_field(writer, 2, (gint32)type);
  ps_write_struct_end(writer);
}

void ps_write_struct(PsWriter *writer) {
  g_assert(writer->depth < PS_WIRE_MAX_DEPTH);
  writer->last_ids[++writer->depth] = 0;
}

void ps_write_struct_end(PsWriter *writer) {
  put_byte(writer, T_STOP);
  writer->depth--;
}

void ps_write_field(PsWriter *writer, gint16 id, ThriftType type) {
  if (writer->wire == PS_WIRE_COMPACT)
    put_compact_field(writer, id, compact_types[type]);
  else
    extend_binary_field(writer, id, type, 0);
}

void ps_write_list(PsWriter *writer, ThriftType item_type, guint n_items) {
  if (writer->wire == PS_WIRE_COMPACT) {
    put_byte(writer, (guint8)(MIN(n_items, PS_COMPACT_LONG_LIST) << 4 | compact_types[item_type]));
    if (n_items >= PS_COMPACT_LONG_LIST) put_size(writer, n_items);
  } else {
    put_byte(writer, (guint8)item_type);
    put_size(writer, n_items);
  }
}

/* Each entry is a key and then a value. */
static void write_map(PsWriter *writer, ThriftType key_type, ThriftType value_type,
                      guint n_entries) {
  if (writer->wire == PS_WIRE_BINARY) put(writer, (guint8[]){key_type, value_type}, 2);
  put_size(writer, n_entries);
  if (writer->wire == PS_WIRE_COMPACT && n_entries > 0)
    put_byte(writer, (guint8)(compact_types[key_type] << 4 | compact_types[value_type]));
}

/* Leaves the room that the binary protocol needs, so that only compact items ever move. */
gsize ps_write_list_start(PsWriter *writer) {
  put(writer, (guint8[BINARY_LIST_OPENING_BYTES]){0}, BINARY_LIST_OPENING_BYTES);
  return writer->out->len;
}

void ps_write_list_end(PsWriter *writer, gsize start, ThriftType item_type, guint n_items) {
  GString *out = writer->out;
  gsize end = out->len, room = start - BINARY_LIST_OPENING_BYTES;
  ps_write_list(writer, item_type, n_items);
  char opening[BINARY_LIST_OPENING_BYTES + 1];
  gsize length = out->len - end;
  memcpy(opening, out->str + end, length);
  if (room + length != start) memmove(out->str + room + length, out->str + start, end - start);
  memcpy(out->str + room, opening, length);
  g_string_truncate(out, room + length + end - start);
}

void ps_write_bool_item(PsWriter *writer, gboolean value) {
  guint8 false_byte = writer->wire == PS_WIRE_COMPACT ? PS_COMPACT_FALSE : 0;
  put_byte(writer, value ? 1 : false_byte);
}

void ps_write_i32(PsWriter *writer, gint32 value) {
  if (writer->wire == PS_WIRE_COMPACT)
    put_zigzag(writer, value);
  else
    put_size(writer, (guint32)value);
}

void ps_write_i64(PsWriter *writer, gint64 value) {
  guint64 big_endian = GUINT64_TO_BE((guint64)value);
  if (writer->wire == PS_WIRE_COMPACT)
    put_zigzag(writer, value);
  else
    put(writer, &big_endian, sizeof big_endian);
}

void ps_write_double(PsWriter *writer, double value) {
  guint64 bits;
  memcpy(&bits, &value, sizeof bits);
  bits = writer->wire == PS_WIRE_COMPACT ? GUINT64_TO_LE(bits) : GUINT64_TO_BE(bits);
  put(writer, &bits, sizeof bits);
}

void ps_write_string(PsWriter *writer, const char *text) {
  ps_write_blob(writer, ps_blob_of_text(text));
}

static void put_blob(PsWriter *writer, PsBlob blob) {
  if (blob.length > 0) put(writer, blob.bytes, blob.length);
}

void ps_write_blob(PsWriter *writer, PsBlob blob) {
  put_size(writer, (guint32)blob.length);
  put_blob(writer, blob);
}

void ps_write_joined(PsWriter *writer, PsBlob head, char separator, PsBlob tail) {
  put_size(writer, (guint32)(head.length + 1 + tail.length));
  put_blob(writer, head);
  put_byte(writer, (guint8)separator);
  put_blob(writer, tail);
}

void ps_write_bool_field(PsWriter *writer, gint16 id, gboolean value) {
  if (writer->wire == PS_WIRE_COMPACT) {
    put_compact_field(writer, id, value ? PS_COMPACT_TRUE : PS_COMPACT_FALSE);
  } else {
    ps_write_field(writer, id, T_BOOL);
    ps_write_bool_item(writer, value);
  }
}

void ps_write_byte_field(PsWriter *writer, gint16 id, gint8 value) {
  ps_write_field(writer, id, T_BYTE);
  put_byte(writer, (guint8)value);
}

void ps_write_i16_field(PsWriter *writer, gint16 id, gint16 value) {
  ps_write_field(writer, id, T_I16);
  guint16 big_endian = GUINT16_TO_BE((guint16)value);
  if (writer->wire == PS_WIRE_COMPACT)
    put_zigzag(writer, value);
  else
    put(writer, &big_endian, sizeof big_endian);
}

void ps_write_i32_field(PsWriter *writer, gint16 id, gint32 value) {
  ps_write_field(writer, id, T_I32);
  ps_write_i32(writer, value);
}

void ps_write_i64_field(PsWriter *writer, gint16 id, gint64 value) {
  ps_write_field(writer, id, T_I64);
  ps_write_i64(writer, value);
}

void ps_write_string_field(PsWriter *writer, gint16 id, const char *text) {
  ps_write_field(writer, id, T_STRING);
  ps_write_string(writer, text);
}

void ps_write_list_field(PsWriter *writer, gint16 id, ThriftType item_type, guint n_items) {
  ps_write_field(writer, id, T_LIST);
  ps_write_list(writer, item_type, n_items);
}

void ps_write_blob_field(PsWriter *writer, gint16 id, PsBlob blob) {
  if (writer->wire == PS_WIRE_COMPACT) {
    ps_write_field(writer, id, T_STRING);
    ps_write_blob(writer, blob);
    return;
  }
  guint32 size = GUINT32_TO_BE((guint32)blob.length);
  char *value = extend_binary_field(writer, id, T_STRING, sizeof size + blob.length);
  memcpy(value, &size, sizeof size);
  if (blob.length > 0) memcpy(value + sizeof size, blob.bytes, blob.length);
}

void ps_write_map_field(PsWriter *writer, gint16 id, ThriftType key_type, ThriftType value_type,
                        guint n_entries) {
  ps_write_field(writer, id, T_MAP);
  write_map(writer, key_type, value_type, n_entries);
}

void ps_write_struct_field(PsWriter *writer, gint16 id) {
  ps_write_field(writer, id, T_STRUCT);
  ps_write_struct(writer);
}

void ps_frame_message(GString *message) {
  guint32 big_endian = GUINT32_TO_BE((guint32)message->len);
  g_string_prepend_len(message, (const char *)&big_endian, sizeof big_endian);
}
