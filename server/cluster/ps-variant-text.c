#include "server/cluster/ps-variant-text.h"

/* GLib's parser takes an escape of any number, and then asserts that it was a character. */
static gboolean escapes_are_characters(const char *text) {
  for (const char *at = text; (at = strchr(at, '\\')) != NULL && at[1] != '\0'; at += 2) {
    if (at[1] != 'u' && at[1] != 'U') continue;
    g_autofree char *digits = g_strndup(at + 2, at[1] == 'u' ? 4 : 8);
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(digits, 16, 1, G_MAXUINT32, &number, NULL) ||
        !g_unichar_validate((gunichar)number))
      return FALSE;
  }
  return TRUE;
}

GVariant *ps_variant_from_text(const char *type, GBytes *text) {
  gsize size = 0;
  const char *bytes = g_bytes_get_data(text, &size);
  if (size == 0 || !g_utf8_validate_len(bytes, size, NULL)) return NULL;
  g_autofree char *ended = g_strndup(bytes, size); /* the parser looks past a limit */
  return escapes_are_characters(ended)
             ? g_variant_parse(G_VARIANT_TYPE(type), ended, NULL, NULL, NULL)
             : NULL;
}
