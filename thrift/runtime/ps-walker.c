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

static void open_struct(Step *step) {
  step->effect = OPENS;
  step->opened.is_struct = TRUE;
}

static void open_container(Step *step, guint8 type) {
  PsWireContainer container = ps_cursor_container(&step->cursor, step->wire, type);
  step->effect = OPENS;
  step->opened = (PsWalkerLevel){.n_left = (guint32)container.n_values,
                                 .types = {container.types[0], container.types[1]}};
  step->n_promised = container.n_values;
}

static void step_value(Step *step, guint8 type) {
  if (type == T_STRUCT)
    open_struct(step);
  else if (type == T_LIST || type == T_SET || type == T_MAP)
    open_container(step, type);
  else if (!ps_cursor_skip_scalar(&step->cursor, step->wire, type))
    step->effect = MALFORMED;
}

static void step_field(Step *step) {
  guint8 tag = ps_cursor_byte(&step->cursor);
  if (tag == T_STOP) {
    step->effect = CLOSES;
  } else if (step->wire == PS_WIRE_BINARY) {
    step_value(step, T_I16);
    step_value(step, tag);
  } else {
    if (tag >> 4 == 0) step_value(step, T_I16); /* the id, in place of a delta */
    if (ps_type_from_compact(tag) != T_BOOL) step_value(step, ps_type_from_compact(tag));
  }
}

static void step_unversioned_header(Step *step) {
  step_value(step, T_STRING);
  step_value(step, T_BYTE);
  step_value(step, T_I32);
  open_struct(step);
}

static void step_header(Step *step) {
  if (step->cursor.bytes[0] == PS_WIRE_UNVERSIONED) {
    step_unversioned_header(step);
    return;
  }
  step->cursor.offset++;
  guint8 version = ps_cursor_byte(&step->cursor);
  if ((step->wire == PS_WIRE_BINARY ? version : version & 0x1F) != 1) {
    step->effect = MALFORMED;
    return;
  }
  /* The method's name and the sequence number come in opposite orders. */
  step_value(step, T_I16);
  step_value(step, T_STRING);
  if (step->wire == PS_WIRE_BINARY) step_value(step, T_I32);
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
    Step step = {.cursor = {bytes, length, walker->offset}, .wire = ps_wire_of(bytes[0])};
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
