#include "compute/language/ps-place.h"

#include <string.h>

enum { SHOWN_BEFORE = 40, SHOWN_AFTER = 60 }; /* characters */

static void append_excerpt(PsPlace place, const char *line, GString *out) {
  const char *start = place.statement + place.start, *from = start;
  for (guint i = 0; i < SHOWN_BEFORE && from > line; i++) from = g_utf8_prev_char(from);
  g_autoptr(GString) marks = g_string_new(from > line ? "\n     " : "\n  ");
  g_string_append(out, from > line ? "\n  ..." : "\n  ");
  const char *at = from;
  for (guint n_after = 0; *at != '\0' && *at != '\n' && *at != '\r' && n_after < SHOWN_AFTER;
       n_after += at >= start, at = g_utf8_next_char(at)) {
    gunichar letter = g_unichar_iscntrl(g_utf8_get_char(at)) ? ' ' : g_utf8_get_char(at);
    g_string_append_unichar(out, letter);
    int width = g_unichar_iszerowidth(letter) ? 0 : g_unichar_iswide(letter) ? 2 : 1;
    while (at < place.statement + place.end && width-- > 0)
      g_string_append_c(marks, at < start ? ' ' : '^');
  }
  if (*at != '\0' && *at != '\n' && *at != '\r') g_string_append(out, "...");
  if (marks->str[marks->len - 1] != '^') g_string_append_c(marks, '^');
  g_string_append(out, marks->str);
}

void ps_place_blame(PsPlace place, GError **error) {
  if (error == NULL || place.statement == NULL) return;
  const char *start = place.statement + place.start, *line = place.statement;
  guint line_number = 1;
  for (const char *end; (end = memchr(line, '\n', (gsize)(start - line))) != NULL; line_number++)
    line = end + 1;
  GString *message = g_string_new(NULL);
  g_string_printf(message, "line %u, column %ld: %s", line_number,
                  g_utf8_strlen(line, start - line) + 1, (*error)->message);
  append_excerpt(place, line, message);
  g_free((*error)->message);
  (*error)->message = g_string_free(message, FALSE);
}

void ps_place_shift(guint64 n_lines, GError **error) {
  if (error == NULL || !g_str_has_prefix((*error)->message, "line ")) return;
  char *rest = NULL;
  guint64 line_number = g_ascii_strtoull((*error)->message + strlen("line "), &rest, 10);
  if (!g_str_has_prefix(rest, ", column ")) return;
  char *message = g_strdup_printf("line %" G_GUINT64_FORMAT "%s", line_number + n_lines, rest);
  g_free((*error)->message);
  (*error)->message = message;
}

void ps_place_set_error(PsPlace place, GError **error, PsError code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *message = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  ps_set_error(error, code, "%s", message);
  ps_place_blame(place, error);
}

char *ps_place_text(PsPlace place, PsPool *pool) {
  char *text = ps_pool_copy_text(pool, place.statement + place.start, place.end - place.start);
  return g_strdelimit(text, "\t\n\r", ' ');
}
