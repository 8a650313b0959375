/* What the readers and the writer of Thrift's two protocols share. Threads: plain data. */
#pragma once
#include <glib.h>
#include <string.h>
#include <thrift/c_glib/protocol/thrift_protocol.h>

/* A protocol's number is the first byte of its messages. */
typedef enum { PS_WIRE_BINARY = 0x80, PS_WIRE_COMPACT = 0x82 } PsWire;

enum {
  PS_WIRE_MAX_DEPTH = 32, /* of structs and containers inside one another */
  PS_WIRE_FRAME_PREFIX_BYTES = 4,
};

/* The compact protocol's numbers for types. A boolean field's type is also its value. */
enum {
  PS_COMPACT_TRUE = 1,
  PS_COMPACT_FALSE,
  PS_COMPACT_BYTE,
  PS_COMPACT_I16,
  PS_COMPACT_I32,
  PS_COMPACT_I64,
  PS_COMPACT_DOUBLE,
  PS_COMPACT_STRING,
  PS_COMPACT_LIST,
  PS_COMPACT_SET,
  PS_COMPACT_MAP,
  PS_COMPACT_STRUCT,
  PS_COMPACT_LONG_LIST = 15, /* in place of a size: the size follows */
};

/* Returns: the ThriftType in the low half of @byte; T_STOP if there is no such type. */
guint8 ps_type_from_compact(guint8 byte);

/* The binary protocol's old header has no version, and opens with the length of the method's name.
 */
enum { PS_WIRE_UNVERSIONED = 0 };

static inline gboolean ps_wire_is_known(guint8 first_byte) {
  return first_byte == PS_WIRE_BINARY || first_byte == PS_WIRE_COMPACT ||
         first_byte == PS_WIRE_UNVERSIONED;
}

static inline PsWire ps_wire_of(guint8 first_byte) {
  return first_byte == PS_WIRE_COMPACT ? PS_WIRE_COMPACT : PS_WIRE_BINARY;
}

/* Reads bytes that it borrows. Past their end it reads zeros but still advances, so one check
 * covers several reads, and @offset then says how many bytes they needed at least. */
typedef struct {
  const guint8 *bytes;
  guint64 length, offset;
} PsCursor;

static inline gboolean ps_cursor_overran(const PsCursor *cursor) {
  return cursor->offset > cursor->length;
}

static inline guint8 ps_cursor_byte(PsCursor *cursor) {
  guint64 offset = cursor->offset++;
  return offset < cursor->length ? cursor->bytes[offset] : 0;
}

static inline guint32 ps_cursor_big_endian(PsCursor *cursor) {
  guint32 number = 0;
  if (cursor->offset + sizeof number <= cursor->length)
    memcpy(&number, cursor->bytes + cursor->offset, sizeof number);
  cursor->offset += sizeof number;
  return GUINT32_FROM_BE(number);
}

/* Stops after ten bytes, the most that 64 bits take. */
static inline guint64 ps_cursor_varint(PsCursor *cursor) {
  guint64 number = 0;
  for (guint shift = 0; shift < 64; shift += 7) {
    guint8 byte = ps_cursor_byte(cursor);
    number |= (guint64)(byte & 0x7F) << shift;
    if (byte < 0x80) break;
  }
  return number;
}

/* The size of a string or a container. A negative one reads as a huge one. */
static inline guint32 ps_cursor_size(PsCursor *cursor, PsWire wire) {
  if (wire == PS_WIRE_BINARY) return ps_cursor_big_endian(cursor);
  guint64 size = ps_cursor_varint(cursor);
  return (guint32)MIN(size, G_MAXUINT32);
}

/* Returns FALSE, and stays where it is, if @type is not that of a number, a boolean or a string. */
static inline gboolean ps_cursor_skip_scalar(PsCursor *cursor, PsWire wire, guint8 type) {
  static const guint8 widths[] = {
      [T_BOOL] = 1, [T_BYTE] = 1, [T_DOUBLE] = 8, [T_I16] = 2, [T_I32] = 4, [T_I64] = 8};
  guint32 n_bytes = 0;
  if (type == T_STRING)
    n_bytes = ps_cursor_size(cursor, wire);
  else if (type >= G_N_ELEMENTS(widths) || widths[type] == 0)
    return FALSE;
  else if (wire == PS_WIRE_COMPACT && type >= T_I16)
    ps_cursor_varint(cursor);
  else
    n_bytes = widths[type];
  cursor->offset += n_bytes;
  return TRUE;
}

typedef struct {
  guint64 n_values; /* a map's entry is two */
  guint8 types[2];  /* ThriftType of the values, in turn */
} PsWireContainer;

/* Reads the opening of a list, a set or a map, as @type says. */
PsWireContainer ps_cursor_container(PsCursor *cursor, PsWire wire, guint8 type);
