#include "server/terminal/ps-terminal.h"

#include <stdio.h>

/* Line separators and direction overrides can rearrange a row as surely as an escape sequence. */
static gboolean rearranges_text(gunichar character) {
  return (character >= 0x2028 && character <= 0x202e) ||
         (character >= 0x2066 && character <= 0x2069);
}

static gsize append_escape(gunichar character, GString *out) {
  gsize start = out->len;
  if (character == '\n' || character == '\r' || character == '\t')
    g_string_append(out, character == '\n' ? "\\n" : character == '\r' ? "\\r" : "\\t");
  else
    g_string_append_printf(out, character <= 0xff ? "\\x%02x" : "\\u%04x", character);
  return out->len - start;
}

gsize ps_append_visible(const char *text, GString *out) {
  gsize width = 0;
  while (*text != '\0') {
    gunichar character = g_utf8_get_char_validated(text, -1);
    if (!g_unichar_validate(character)) {
      width += append_escape((guchar)*text++, out);
      continue;
    }
    if (g_unichar_iscntrl(character) || rearranges_text(character)) {
      width += append_escape(character, out);
    } else {
      g_string_append_unichar(out, character);
      if (!g_unichar_iszerowidth(character)) width += g_unichar_iswide(character) ? 2 : 1;
    }
    text = g_utf8_next_char(text);
  }
  return width;
}

char *ps_format_visibly(const char *format, va_list arguments) {
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  GString *visible = g_string_new(NULL);
  for (gsize i = 0; lines[i] != NULL; i++) {
    if (i > 0) g_string_append_c(visible, '\n');
    ps_append_visible(lines[i], visible);
  }
  return g_string_free(visible, FALSE);
}

void ps_print_message(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = ps_format_visibly(format, arguments);
  va_end(arguments);
  (void)fprintf(stderr, "promsel: %s\n", text);
}
