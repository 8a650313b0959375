/* What the two halves of the translation share: ps-java-regex.c has its structure, and
 * ps-java-regex-characters.c all that matches one character. */
#pragma once
#include "compute/cells/compare/ps-java-regex.h"

enum { PS_REGEX_END = G_MAXINT32, PS_REGEX_QUOTED = 1 << 24 };

typedef struct {
  /* The pattern without its \Q and \E, and with PS_REGEX_QUOTED added to what was between them.
   * PS_REGEX_END follows it. */
  const gunichar *next;
  PsRegexFlags flags;
  guint n_groups;
  GString *out;
  GError **error;
} PsTranslation;

static inline gboolean ps_translation_accept(PsTranslation *self, gunichar expected) {
  if (*self->next != expected) return FALSE;
  self->next++;
  return TRUE;
}

/* Returns: whether the next character is one of the ASCII @characters. */
static inline gboolean ps_translation_is_at(const PsTranslation *self, const char *characters) {
  return *self->next > 0 && *self->next < 0x80 && strchr(characters, (int)*self->next) != NULL;
}

/* Sets the error. Returns: FALSE. */
gboolean ps_translation_fail(PsTranslation *self, const char *message);

/* Translates a literal, an escape that stands for one character, or a class. */
gboolean ps_translate_character(PsTranslation *self);
