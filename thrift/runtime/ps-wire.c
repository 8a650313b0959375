#include "thrift/runtime/ps-wire.h"

guint8 ps_type_from_compact(guint8 byte) {
  static const guint8 types[16] = {
      [PS_COMPACT_TRUE] = T_BOOL,     [PS_COMPACT_FALSE] = T_BOOL,
      [PS_COMPACT_BYTE] = T_BYTE,     [PS_COMPACT_I16] = T_I16,
      [PS_COMPACT_I32] = T_I32,       [PS_COMPACT_I64] = T_I64,
      [PS_COMPACT_DOUBLE] = T_DOUBLE, [PS_COMPACT_STRING] = T_STRING,
      [PS_COMPACT_LIST] = T_LIST,     [PS_COMPACT_SET] = T_SET,
      [PS_COMPACT_MAP] = T_MAP,       [PS_COMPACT_STRUCT] = T_STRUCT,
  };
  return types[byte & 0x0F];
}

static PsWireContainer open_list(PsCursor *cursor, PsWire wire) {
  guint8 type = ps_cursor_byte(cursor);
  guint32 size = type >> 4;
  if (wire == PS_WIRE_BINARY || size == PS_COMPACT_LONG_LIST) size = ps_cursor_size(cursor, wire);
  if (wire == PS_WIRE_COMPACT) type = ps_type_from_compact(type);
  return (PsWireContainer){size, {type, type}};
}

static PsWireContainer open_map(PsCursor *cursor, PsWire wire) {
  if (wire == PS_WIRE_BINARY) {
    guint8 key = ps_cursor_byte(cursor);
    guint8 value = ps_cursor_byte(cursor);
    return (PsWireContainer){2 * (guint64)ps_cursor_size(cursor, wire), {key, value}};
  }
  guint64 size = ps_cursor_size(cursor, wire);
  guint8 types = size > 0 ? ps_cursor_byte(cursor) : 0;
  return (PsWireContainer){2 * size,
                           {ps_type_from_compact(types >> 4), ps_type_from_compact(types)}};
}

PsWireContainer ps_cursor_container(PsCursor *cursor, PsWire wire, guint8 type) {
  return type == T_MAP ? open_map(cursor, wire) : open_list(cursor, wire);
}
