#include "thrift/runtime/ps-walker.h"

/* One scalar, or the opening or closing of a struct or container. The walker takes a step only
 * when all its bytes are there, so it never stops inside one. */
typedef struct {
  PsCursor cursor;
  PsWire wire;
  enum { STAYS, OPENS, CLOSES, MALFORMED } effect;
  PsWalkerLevel opened;
  guint64 n_promised; /* values in the container opened; each takes a byte at least */
} Step;

static guint8 type_from_compact(guint8 nibble) {
  static const guint8 types[16] = {
      [PS_COMPACT_TRUE] = T_BOOL,     [PS_COMPACT_FALSE] = T_BOOL,
      [PS_COMPACT_BYTE] = T_BYTE,     [PS_COMPACT_I16] = T_I16,
      [PS_COMPACT_I32] = T_I32,       [PS_COMPACT_I64] = T_I64,
      [PS_COMPACT_DOUBLE] = T_DOUBLE, [PS_COMPACT_STRING] = T_STRING,
      [PS_COMPACT_LIST] = T_LIST,     [PS_COMPACT_SET] = T_SET,
      [PS_COMPACT_MAP] = T_MAP,       [PS_COMPACT_STRUCT] = T_STRUCT,
  };
  return types[nibble & 0x0F];
}

static void open_struct(Step *step) {
  step->effect = OPENS;
  step->opened.is_struct = TRUE;
}

static void open_container(Step *step, guint64 n_values, guint8 even_type, guint8 odd_type) {
  step->effect = OPENS;
  step->opened = (PsWalkerLevel){.n_left = (guint32)n_values, .types = {even_type, odd_type}};
  step->n_promised = n_values;
}

static void open_list(Step *step) {
  guint8 type = ps_cursor_byte(&step->cursor);
  guint32 size = type >> 4;
  if (step->wire == PS_WIRE_BINARY || size == PS_COMPACT_LONG_LIST)
    size = ps_cursor_size(&step->cursor, step->wire);
  if (step->wire == PS_WIRE_COMPACT) type = type_from_compact(type);
  open_container(step, size, type, type);
}

static void open_map(Step *step) {
  if (step->wire == PS_WIRE_BINARY) {
    guint8 key = ps_cursor_byte(&step->cursor);
    guint8 value = ps_cursor_byte(&step->cursor);
    open_container(step, 2 * (guint64)ps_cursor_size(&step->cursor, step->wire), key, value);
    return;
  }
  guint64 size = ps_cursor_size(&step->cursor, step->wire);
  guint8 types = size > 0 ? ps_cursor_byte(&step->cursor) : 0;
  open_container(step, 2 * size, type_from_compact(types >> 4), type_from_compact(types));
}

static void skip_integer(Step *step, guint n_bytes) {
  if (step->wire == PS_WIRE_COMPACT)
    ps_cursor_varint(&step->cursor);
  else
    step->cursor.offset += n_bytes;
}

static void skip_string(Step *step) {
  guint32 size = ps_cursor_size(&step->cursor, step->wire);
  step->cursor.offset += size;
}

static void step_value(Step *step, guint8 type) {
  switch (type) {
    case T_BOOL:
    case T_BYTE:
      step->cursor.offset += 1;
      break;
    case T_DOUBLE:
      step->cursor.offset += sizeof(double);
      break;
    case T_I16:
      skip_integer(step, sizeof(gint16));
      break;
    case T_I32:
      skip_integer(step, sizeof(gint32));
      break;
    case T_I64:
      skip_integer(step, sizeof(gint64));
      break;
    case T_STRING:
      skip_string(step);
      break;
    case T_STRUCT:
      open_struct(step);
      break;
    case T_LIST:
    case T_SET:
      open_list(step);
      break;
    case T_MAP:
      open_map(step);
      break;
    default:
      step->effect = MALFORMED;
  }
}

static void step_field(Step *step) {
  guint8 tag = ps_cursor_byte(&step->cursor);
  if (tag == T_STOP) {
    step->effect = CLOSES;
  } else if (step->wire == PS_WIRE_BINARY) {
    skip_integer(step, sizeof(gint16));
    step_value(step, tag);
  } else {
    if (tag >> 4 == 0) skip_integer(step, sizeof(gint16)); /* the id, in place of a delta */
    if (type_from_compact(tag) != T_BOOL) step_value(step, type_from_compact(tag));
  }
}

static void step_header(Step *step) {
  step->cursor.offset++;
  guint8 version = ps_cursor_byte(&step->cursor);
  if ((step->wire == PS_WIRE_BINARY ? version : version & 0x1F) != 1) {
    step->effect = MALFORMED;
    return;
  }
  /* The method's name and the sequence number come in opposite orders. */
  skip_integer(step, sizeof(gint16));
  skip_string(step);
  if (step->wire == PS_WIRE_BINARY) skip_integer(step, sizeof(gint32));
  open_struct(step);
}

static void read_step(const PsWalker *walker, Step *step) {
  if (walker->depth == 0) {
    step_header(step);
    return;
  }
  const PsWalkerLevel *level = &walker->levels[walker->depth - 1];
  if (level->is_struct)
    step_field(step);
  else if (level->n_left > 0)
    step_value(step, level->types[level->n_left % 2]);
  else
    step->effect = CLOSES;
}

PsWalk ps_walker_walk(PsWalker *walker, const guint8 *bytes, gsize length, gsize max_bytes) {
  if (length == 0) return PS_WALK_INCOMPLETE;
  if (!ps_wire_is_known(bytes[0])) return PS_WALK_MALFORMED;
  do {
    Step step = {.cursor = {bytes, length, walker->offset}, .wire = bytes[0]};
    read_step(walker, &step);
    if (step.cursor.offset + step.n_promised > max_bytes) return PS_WALK_TOO_LARGE;
    if (ps_cursor_overran(&step.cursor)) return PS_WALK_INCOMPLETE;
    if (step.effect == MALFORMED) return PS_WALK_MALFORMED;
    if (step.effect == OPENS && walker->depth == PS_WIRE_MAX_DEPTH) return PS_WALK_TOO_DEEP;

    walker->offset = step.cursor.offset;
    if (walker->depth > 0) walker->levels[walker->depth - 1].n_left--;
    if (step.effect == OPENS) walker->levels[walker->depth++] = step.opened;
    if (step.effect == CLOSES) walker->depth--;
  } while (walker->depth > 0);
  return PS_WALK_COMPLETE;
}
