#include "compute/state/ps-wire.h"

enum { DIGIT_BITS = 7, MORE = 1 << DIGIT_BITS };

void ps_wire_put(GString *out, guint64 number) {
  for (; number >= MORE; number >>= DIGIT_BITS) g_string_append_c(out, (char)(number | MORE));
  g_string_append_c(out, (char)number);
}

guint64 ps_wire_take(PsReader *reader) {
  guint64 number = 0;
  for (guint shift = 0; shift < 64 && reader->n_left > 0; shift += DIGIT_BITS) {
    guint8 byte = *reader->next++;
    reader->n_left--;
    number |= (guint64)(byte % MORE) << shift;
    if (byte < MORE) return number;
  }
  ps_reader_refuse(reader);
  return 0;
}

guint64 ps_wire_take_up_to(PsReader *reader, guint64 most) {
  guint64 number = ps_wire_take(reader);
  if (number <= most) return number;
  ps_reader_refuse(reader);
  return 0;
}

void ps_wire_put_signed(GString *out, gint64 number) {
  ps_wire_put(out, ps_zigzag(number));
}

gint64 ps_wire_take_signed(PsReader *reader) {
  guint64 zigzag = ps_wire_take(reader);
  return (gint64)(zigzag >> 1 ^ -(zigzag & 1));
}

void ps_wire_put_next_text(GString *out, const char *previous, const char *text) {
  gsize n_shared = 0;
  while (text[n_shared] != '\0' && text[n_shared] == previous[n_shared]) n_shared++;
  ps_wire_put(out, n_shared);
  ps_put_text(out, text + n_shared);
}

void ps_wire_take_next_text(PsReader *reader, GString *text) {
  g_string_truncate(text, ps_wire_take_up_to(reader, text->len));
  g_string_append(text, ps_take_text(reader));
}
