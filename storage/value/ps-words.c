#include "storage/value/ps-words.h"

#include <string.h>

gboolean ps_is_one_of(const char *text, const char *words) {
  gsize length = strlen(text);
  for (const char *word = words; *word != '\0';) {
    const char *end = strchrnul(word, ' ');
    if ((gsize)(end - word) == length && g_ascii_strncasecmp(word, text, length) == 0) return TRUE;
    word = end + (*end == ' ');
  }
  return FALSE;
}
