#include "server/joins/ps-placeholder.h"

char *ps_take_placeholder(const char **at) {
  if (**at != '$') return NULL;
  gboolean is_braced = (*at)[1] == '{';
  const char *start = *at + 1 + is_braced, *end = start;
  while (g_ascii_isalnum(*end) || *end == '_') end++;
  if (!g_ascii_isalpha(*start) || (is_braced && *end != '}')) return NULL;
  *at = end + is_braced;
  return g_strndup(start, (gsize)(end - start));
}

char *ps_whole_placeholder(const char *text) {
  g_autofree char *name = text != NULL ? ps_take_placeholder(&text) : NULL;
  return name != NULL && *text == '\0' ? g_steal_pointer(&name) : NULL;
}

char *ps_fill_placeholders(const char *template, PsFillFunc *fill, gpointer data, GError **error) {
  g_autoptr(GString) out = g_string_new(NULL);
  for (const char *at = template; *at != '\0';) {
    g_autofree char *name = ps_take_placeholder(&at);
    if (name == NULL && g_str_has_prefix(at, "${")) {
      ps_set_error(error, PS_ERROR_USAGE,
                   "cannot read a ${; write ${NAME} for a parameter, or $$ for a dollar sign");
      return NULL;
    }
    if (name == NULL) {
      g_string_append_c(out, *at);
      at += g_str_has_prefix(at, "$$") ? 2 : 1;
    } else if (!fill(data, name, out, error)) {
      return NULL;
    }
  }
  return g_string_free(g_steal_pointer(&out), FALSE);
}

static gboolean refuse(G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED const char *name,
                       G_GNUC_UNUSED GString *out, GError **error) {
  return ps_fail(error, PS_ERROR_USAGE,
                 "a parameter can only be a condition's whole value, a limit, offset or as_of, or "
                 "part of a url or prefix; remove it, or write $$ for a dollar sign");
}

gboolean ps_make_literal(char **text, GError **error) {
  char *literal = ps_fill_placeholders(*text, refuse, NULL, error);
  if (literal == NULL) return FALSE;
  g_free(*text);
  *text = literal;
  return TRUE;
}
