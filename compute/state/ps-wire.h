/* Compact encodings for states that travel: varints, and sorted texts without the beginning that
 * each shares with the one before. Threads: one for each writer or reader. */
#pragma once
#include "storage/value/ps-bytes.h"

/* Marks what was read as malformed. */
static inline void ps_reader_refuse(PsReader *reader) {
  *reader = (PsReader){reader->next, 0, TRUE};
}

static inline guint64 ps_zigzag(gint64 number) {
  return (guint64)number << 1 ^ (number < 0 ? G_MAXUINT64 : 0);
}

void ps_wire_put(GString *out, guint64 number);
guint64 ps_wire_take(PsReader *reader);
/* A greater number is malformed, and gives 0. */
guint64 ps_wire_take_up_to(PsReader *reader, guint64 most);

void ps_wire_put_signed(GString *out, gint64 number);
gint64 ps_wire_take_signed(PsReader *reader);

/* @previous is "" for the first. */
void ps_wire_put_next_text(GString *out, const char *previous, const char *text);
/* Changes @text, which starts empty, from one to the next. */
void ps_wire_take_next_text(PsReader *reader, GString *text);
