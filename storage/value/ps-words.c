#include "storage/value/ps-words.h"

#include <string.h>

gboolean ps_is_one_of(const char *text, const char *words) {
  return ps_is_one_of_len(text, strlen(text), words);
}

gboolean ps_is_one_of_len(const char *text, gsize length, const char *words) {
  for (const char *word = words; *word != '\0';) {
    const char *end = strchrnul(word, ' ');
    if ((gsize)(end - word) == length && g_ascii_strncasecmp(word, text, length) == 0) return TRUE;
    word = end + (*end == ' ');
  }
  return FALSE;
}
