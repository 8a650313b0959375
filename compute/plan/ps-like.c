/* Each stretch between two % is matched at its first chance. A later one could only leave less text
 * for the rest, so nothing is tried again. */
#include "compute/plan/ps-like.h"

#include <string.h>

/* The wildcards, as bytes that UTF-8 never has. */
#define ANY_TEXT "\xff"
#define ANY_CHARACTER "\xfe"

enum { MAX_STEPS = 64 << 20 };

char *ps_like_compile(const char *source, const char *escape, gboolean ignores_case,
                      GError **error) {
  g_autoptr(GString) compiled = g_string_new(NULL);
  for (const char *at = source; *at != '\0'; at = g_utf8_next_char(at)) {
    gboolean is_escaped = g_utf8_get_char(at) == g_utf8_get_char(escape);
    if (is_escaped) at = g_utf8_next_char(at);
    if (*at == '\0') {
      ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                   "the pattern ends with its escape character; write %s%s for that character",
                   escape, escape);
      return NULL;
    }
    gunichar letter = g_utf8_get_char(at);
    if (!is_escaped && (letter == '%' || letter == '_'))
      g_string_append(compiled, letter == '%' ? ANY_TEXT : ANY_CHARACTER);
    else
      g_string_append_unichar(compiled, ignores_case ? g_unichar_tolower(letter) : letter);
  }
  return g_string_free(g_steal_pointer(&compiled), FALSE);
}

/* Returns: the end of what the stretch at @stretch matches at @text, or NULL. */
static const char *match_here(const char *stretch, const char *text, gsize *n_steps) {
  for (; *stretch != '\0' && *stretch != *ANY_TEXT; stretch++, ++*n_steps) {
    if (*stretch == *text)
      text++;
    else if (*stretch == *ANY_CHARACTER && *text != '\0')
      text = g_utf8_next_char(text);
    else
      return NULL;
  }
  return text;
}

static const char *match_first(const char *stretch, const char *text, const char *end,
                               gsize *n_steps) {
  gsize n_plain = strcspn(stretch, ANY_TEXT ANY_CHARACTER);
  for (; *n_steps <= MAX_STEPS; text = g_utf8_next_char(text), *n_steps += n_plain) {
    text = memmem(text, (gsize)(end - text), stretch, n_plain);
    if (text == NULL) break;
    const char *after = match_here(stretch + n_plain, text + n_plain, n_steps);
    if (after != NULL || text == end) return after;
  }
  return NULL;
}

static gboolean matches_last(const char *stretch, const char *text, const char *end,
                             gsize *n_steps) {
  for (const char *at = stretch; *at != '\0'; at++) {
    if ((*at & 0xc0) == 0x80) continue; /* within a character */
    if (end == text) return FALSE;
    end = g_utf8_prev_char(end);
  }
  return match_here(stretch, end, n_steps) != NULL;
}

static PsLikeOutcome match(const char *stretch, const char *text) {
  gsize n_steps = 0;
  text = match_here(stretch, text, &n_steps);
  if (text == NULL) return PS_LIKE_DIFFERS;
  const char *end = text + strlen(text), *wildcard = strchr(stretch, *ANY_TEXT);
  if (wildcard == NULL) return text == end ? PS_LIKE_MATCHES : PS_LIKE_DIFFERS;
  for (stretch = wildcard + 1; (wildcard = strchr(stretch, *ANY_TEXT)); stretch = wildcard + 1) {
    text = match_first(stretch, text, end, &n_steps);
    if (text == NULL) return n_steps > MAX_STEPS ? PS_LIKE_GAVE_UP : PS_LIKE_DIFFERS;
  }
  return matches_last(stretch, text, end, &n_steps) ? PS_LIKE_MATCHES : PS_LIKE_DIFFERS;
}

PsLikeOutcome ps_like_match(const char *compiled, gboolean ignores_case, const char *text) {
  if (!ignores_case) return match(compiled, text);
  g_autofree char *lower = g_malloc(2 * strlen(text) + 1); /* no letter grows by more than half */
  char *out = lower;
  for (; *text != '\0'; text = g_utf8_next_char(text)) {
    if ((guchar)*text < 0x80)
      *out++ = g_ascii_tolower(*text);
    else
      out += g_unichar_to_utf8(g_unichar_tolower(g_utf8_get_char(text)), out);
  }
  *out = '\0';
  return match(compiled, lower);
}
