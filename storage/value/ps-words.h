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
