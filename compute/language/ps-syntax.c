#include "compute/language/ps-syntax.h"

#include <string.h>

enum { ESCAPE_CHARS = 6 }; /* \uXXXX */

static gboolean take_code_unit(const char **at, gunichar2 *unit) {
  if ((*at)[0] != '\\' || (*at)[1] != 'u') return FALSE;
  *unit = 0;
  for (int i = 2; i < ESCAPE_CHARS; i++) {
    if (!g_ascii_isxdigit((*at)[i])) return FALSE;
    *unit = (gunichar2)(*unit << 4 | g_ascii_xdigit_value((*at)[i]));
  }
  *at += ESCAPE_CHARS;
  return TRUE;
}

/* A run of escapes is converted together, because two of them may spell one character. */
static gboolean take_escape(const char **at, GString *text) {
  g_autoptr(GArray) units = g_array_new(TRUE, FALSE, sizeof(gunichar2));
  for (gunichar2 unit; take_code_unit(at, &unit); g_array_append_val(units, unit))
    if (unit == 0) return FALSE;
  if (units->len > 0) {
    g_autofree char *converted = g_utf16_to_utf8((gunichar2 *)units->data, -1, NULL, NULL, NULL);
    if (converted != NULL) g_string_append(text, converted);
    return converted != NULL;
  }
  static const char letters[] = "\"'\\nrt", meanings[] = "\"'\\\n\r\t";
  const char *known = (*at)[1] != '\0' ? strchr(letters, (*at)[1]) : NULL;
  g_string_append_c(text, known != NULL ? meanings[known - letters] : '\\');
  *at += known != NULL ? 2 : 1;
  return TRUE;
}

char *ps_syntax_take_quoted(const char **at) {
  const char quote = **at, *next = *at + 1;
  g_autoptr(GString) text = g_string_sized_new(0);
  while (*next != quote) {
    if (*next == '\0') return NULL;
    if (*next != '\\')
      g_string_append_c(text, *next++);
    else if (!take_escape(&next, text))
      return NULL;
  }
  *at = next + 1;
  return g_string_free(g_steal_pointer(&text), FALSE);
}

char *ps_syntax_unquote(const char *text) {
  g_autofree char *trimmed = g_strstrip(g_strdup(text));
  const char *at = trimmed;
  g_autofree char *inner = *at == '"' || *at == '\'' ? ps_syntax_take_quoted(&at) : NULL;
  return inner != NULL && *at == '\0' ? g_steal_pointer(&inner) : g_steal_pointer(&trimmed);
}

gboolean ps_syntax_split_call(const char *text, char **name, char **arguments) {
  const char *open = strchr(text, '('), *close = strrchr(text, ')');
  if (open == NULL || close == NULL || close < open ||
      close[1 + strspn(close + 1, " \t\r\n")] != '\0')
    return FALSE;
  *name = g_strstrip(g_ascii_strdown(text, open - text));
  *arguments = g_strstrip(g_strndup(open + 1, (gsize)(close - open - 1)));
  return TRUE;
}

void ps_syntax_append_quoted(const char *text, GString *out) {
  g_string_append_c(out, '"');
  for (; *text != '\0'; text++) {
    if (g_ascii_iscntrl(*text)) {
      g_string_append_printf(out, "\\u%04x", *text);
      continue;
    }
    if (*text == '"' || *text == '\\') g_string_append_c(out, '\\');
    g_string_append_c(out, *text);
  }
  g_string_append_c(out, '"');
}

gboolean ps_syntax_is_plain_name(const char *name) {
  for (; *name != '\0'; name = g_utf8_next_char(name))
    if (*name != '_' && !g_unichar_isalnum(g_utf8_get_char(name))) return FALSE;
  return TRUE;
}
