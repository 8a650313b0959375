#include "thrift/runtime/ps-wire-reader.h"

#include <string.h>

void ps_read_fail(PsWireReader *reader, const char *fault) {
  if (reader->fault == NULL) reader->fault = fault;
  reader->cursor.length = 0;
}

void ps_read_reject(PsWireReader *reader) {
  ps_read_fail(reader, "it does not match the IDL");
}

static gboolean has_bytes(PsWireReader *reader, guint64 n_bytes) {
  if (G_LIKELY(reader->cursor.offset + n_bytes <= reader->cursor.length)) return TRUE;
  ps_read_fail(reader, "a value runs past the end of the message");
  return FALSE;
}

static gboolean spend(PsWireReader *reader, guint *budget, guint amount, const char *fault) {
  if (amount > *budget) {
    ps_read_fail(reader, fault);
    return FALSE;
  }
  *budget -= amount;
  return TRUE;
}

static gint64 take_zigzag(PsWireReader *reader) {
  guint64 number = ps_cursor_varint(&reader->cursor);
  return (gint64)(number >> 1 ^ -(number & 1));
}

static guint64 take_word(PsWireReader *reader) {
  guint64 word = 0;
  if (has_bytes(reader, sizeof word))
    memcpy(&word, reader->cursor.bytes + reader->cursor.offset, sizeof word);
  reader->cursor.offset += sizeof word;
  return word;
}

gint16 ps_read_i16(PsWireReader *reader) {
  if (reader->wire == PS_WIRE_COMPACT) return (gint16)take_zigzag(reader);
  guint8 high = ps_cursor_byte(&reader->cursor);
  return (gint16)(high << 8 | ps_cursor_byte(&reader->cursor));
}

gboolean ps_read_bool_item(PsWireReader *reader) {
  guint8 byte = ps_cursor_byte(&reader->cursor);
  return reader->wire == PS_WIRE_COMPACT ? byte == PS_COMPACT_TRUE : byte != 0;
}

gint32 ps_read_i32(PsWireReader *reader) {
  if (reader->wire == PS_WIRE_COMPACT) return (gint32)take_zigzag(reader);
  return (gint32)ps_cursor_big_endian(&reader->cursor);
}

gint64 ps_read_i64(PsWireReader *reader) {
  if (reader->wire == PS_WIRE_COMPACT) return take_zigzag(reader);
  guint64 word = take_word(reader);
  return (gint64)GUINT64_FROM_BE(word);
}

double ps_read_double(PsWireReader *reader) {
  guint64 bits = take_word(reader);
  bits = reader->wire == PS_WIRE_COMPACT ? GUINT64_FROM_LE(bits) : GUINT64_FROM_BE(bits);
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

PsBlob ps_read_blob(PsWireReader *reader) {
  guint32 size = ps_cursor_size(&reader->cursor, reader->wire);
  if (!has_bytes(reader, size)) return ps_blob_of_text("");
  reader->cursor.offset += size;
  return (PsBlob){reader->cursor.bytes + reader->cursor.offset - size, size};
}

/* The text moves back over the last byte of its size, which makes room for the NUL. */
const char *ps_read_string(PsWireReader *reader) {
  PsBlob blob = ps_read_blob(reader);
  char *text = (char *)blob.bytes;
  if (!g_utf8_validate_len(text, blob.length, NULL))
    ps_read_fail(reader, "a string is not UTF-8 or contains a NUL");
  if (reader->fault != NULL) return "";
  text = memmove(text - 1, text, blob.length);
  text[blob.length] = '\0';
  return text;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): ps_read_string() writes to them */
PsWireReader ps_read_message(guint8 *bytes, gsize length, PsWireBudget budget,
                             PsMessageHeader *header) {
  PsWireReader reader = {.cursor = {bytes, length, 0}, .left = budget};
  guint8 wire = ps_cursor_byte(&reader.cursor), version = ps_cursor_byte(&reader.cursor);
  if (!ps_wire_is_known(wire)) ps_read_reject(&reader);
  reader.wire = ps_wire_of(wire);
  if (reader.wire == PS_WIRE_COMPACT) {
    header->type = version >> 5;
    header->sequence = (gint32)ps_cursor_varint(&reader.cursor);
    header->method = ps_read_string(&reader);
  } else if (wire == PS_WIRE_UNVERSIONED) {
    reader.cursor.offset = 0;
    header->method = ps_read_string(&reader);
    header->type = ps_cursor_byte(&reader.cursor);
    header->sequence = ps_read_i32(&reader);
  } else {
    header->type = ps_read_i16(&reader) & 0xFF;
    header->method = ps_read_string(&reader);
    header->sequence = ps_read_i32(&reader);
  }
  return reader;
}

gboolean ps_read_end(const PsWireReader *reader, GError **error) {
  PsWireReader ended = *reader;
  if (has_bytes(&ended, 0) && ended.cursor.offset < ended.cursor.length) ps_read_reject(&ended);
  if (ended.fault == NULL) return TRUE;
  g_set_error_literal(error, THRIFT_PROTOCOL_ERROR, THRIFT_PROTOCOL_ERROR_INVALID_DATA,
                      ended.fault);
  return FALSE;
}

PsWireField ps_read_struct(PsWireReader *reader) {
  spend(reader, &reader->left.n_structs, 1, "it has too many structs");
  return (PsWireField){0};
}

gboolean ps_read_field(PsWireReader *reader, PsWireField *field) {
  guint8 tag = ps_cursor_byte(&reader->cursor);
  if (tag == T_STOP) return FALSE;
  if (reader->wire == PS_WIRE_BINARY) {
    *field = (PsWireField){ps_read_i16(reader), tag, FALSE};
  } else {
    gint16 id = (gint16)(tag >> 4 != 0 ? field->id + (tag >> 4) : ps_read_i16(reader));
    *field = (PsWireField){id, ps_type_from_compact(tag), (tag & 0x0F) == PS_COMPACT_TRUE};
  }
  return TRUE;
}

static void expect(PsWireReader *reader, const PsWireField *field, ThriftType type) {
  if (field->type != type) ps_read_reject(reader);
}

gboolean ps_read_bool_field(PsWireReader *reader, const PsWireField *field) {
  expect(reader, field, T_BOOL);
  return reader->wire == PS_WIRE_COMPACT ? field->is_true : ps_read_bool_item(reader);
}

gint32 ps_read_i32_field(PsWireReader *reader, const PsWireField *field) {
  expect(reader, field, T_I32);
  return ps_read_i32(reader);
}

gint64 ps_read_i64_field(PsWireReader *reader, const PsWireField *field) {
  expect(reader, field, T_I64);
  return ps_read_i64(reader);
}

const char *ps_read_string_field(PsWireReader *reader, const PsWireField *field) {
  expect(reader, field, T_STRING);
  return ps_read_string(reader);
}

PsBlob ps_read_blob_field(PsWireReader *reader, const PsWireField *field) {
  expect(reader, field, T_STRING);
  return ps_read_blob(reader);
}

void ps_read_struct_field(PsWireReader *reader, const PsWireField *field) {
  expect(reader, field, T_STRUCT);
}

static PsWireContainer read_container(PsWireReader *reader, guint8 type) {
  PsWireContainer container = ps_cursor_container(&reader->cursor, reader->wire, type);
  if (!has_bytes(reader, container.n_values) ||
      !spend(reader, &reader->left.n_list_items, (guint)container.n_values,
             "its lists have too many items"))
    container.n_values = 0;
  return container;
}

/* Returns: how many values follow, of the types @even and @odd in turn. */
static guint read_container_field(PsWireReader *reader, const PsWireField *field, ThriftType type,
                                  ThriftType even, ThriftType odd) {
  expect(reader, field, type);
  PsWireContainer container = read_container(reader, (guint8)type);
  if (container.n_values == 0 || (container.types[0] == even && container.types[1] == odd))
    return (guint)container.n_values;
  ps_read_reject(reader);
  return 0;
}

guint ps_read_list_field(PsWireReader *reader, const PsWireField *field, ThriftType item_type) {
  return read_container_field(reader, field, T_LIST, item_type, item_type);
}

guint ps_read_set_field(PsWireReader *reader, const PsWireField *field, ThriftType item_type) {
  return read_container_field(reader, field, T_SET, item_type, item_type);
}

guint ps_read_map_field(PsWireReader *reader, const PsWireField *field, ThriftType key_type,
                        ThriftType value_type) {
  return read_container_field(reader, field, T_MAP, key_type, value_type) / 2;
}

static gboolean has_value(const PsWireReader *reader, const PsWireField *field) {
  return reader->wire == PS_WIRE_BINARY || field->type != T_BOOL;
}

static void skip(PsWireReader *reader, guint8 type, guint depth) {
  if (depth > PS_WIRE_MAX_DEPTH) {
    ps_read_fail(reader, "it is nested too deeply");
  } else if (type == T_STRUCT) {
    for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);)
      if (has_value(reader, &field)) skip(reader, field.type, depth + 1);
  } else if (type == T_LIST || type == T_SET || type == T_MAP) {
    PsWireContainer container = read_container(reader, type);
    for (guint64 i = 0; i < container.n_values; i++)
      skip(reader, container.types[i % 2], depth + 1);
  } else if (!ps_cursor_skip_scalar(&reader->cursor, reader->wire, type)) {
    ps_read_reject(reader);
  }
}

void ps_read_skip_items(PsWireReader *reader, ThriftType type, guint n_items) {
  PsCursor cursor = reader->cursor; /* a copy stays in registers */
  for (guint i = 0; i < n_items; i++) ps_cursor_skip_scalar(&cursor, reader->wire, (guint8)type);
  reader->cursor = cursor;
  has_bytes(reader, 0);
}

void ps_read_skip_field(PsWireReader *reader, const PsWireField *field) {
  if (has_value(reader, field)) skip(reader, field->type, 0);
}
