/* Small helpers for messages and for words that people type. Threads: any. */
#pragma once
#include <glib.h>

static inline const char *ps_or_empty(const char *text) {
  return text != NULL ? text : "";
}

/* Returns: the ending of a regular noun of which there are @count. */
static inline const char *ps_plural(guint64 count) {
  return count == 1 ? "" : "s";
}

/* Whether @text is one of the space-separated @words, whatever the case of its ASCII letters. */
gboolean ps_is_one_of(const char *text, const char *words);
/* The same for its first @length bytes. */
gboolean ps_is_one_of_len(const char *text, gsize length, const char *words);

/* Returns: what follows the first @n_characters of valid UTF-8, or its end if it has fewer. */
static inline const char *ps_text_skip(const char *text, gint64 n_characters) {
  for (; n_characters > 0 && *text != '\0'; n_characters--) text = g_utf8_next_char(text);
  return text;
}
