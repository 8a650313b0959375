#include "compute/cells/compare/ps-java-regex-private.h"
#include "storage/cells/ps-cell-error.h"

enum { MAX_GROUP_DEPTH = 100 };

#define CALLOUT "(?C)"
#define DIGITS "0123456789"
/* Java's line ends are \n, \r\n and these. */
#define OTHER_ENDS "\\r\\x{85}\\x{2028}\\x{2029}"
#define LINE_END "(?:\\r\\n|(?<!\\r)\\n|[" OTHER_ENDS "])"
/* To \b, though not to \w, the letters of every script are part of a word, and so are the marks on
 * them. A look-behind has a fixed length, so four marks are taken to be on a letter. */
#define LETTER "[\\p{L}\\p{Nd}]"
#define MARK "\\p{Mn}"
#define ON_LETTER LETTER "|" LETTER MARK "|" LETTER MARK "{2}|" LETTER MARK "{3}|" MARK "{4}"
#define AFTER_WORD "(?<=_|" ON_LETTER ")"
#define WORD "_|" LETTER "|(?<=" ON_LETTER ")" MARK

gboolean ps_translation_fail(PsTranslation *self, const char *message) {
  return ps_cell_fail(self->error, PS_CELL_ERROR_ILLEGAL_ARGUMENT, "%s", message);
}

static gboolean emit(PsTranslation *self, const char *text) {
  g_string_append(self->out, text);
  return TRUE;
}

static gboolean copy_if_at(PsTranslation *self, const char *characters) {
  if (!ps_translation_is_at(self, characters)) return FALSE;
  g_string_append_c(self->out, (char)*self->next++);
  return TRUE;
}

static gboolean copy_digits(PsTranslation *self) {
  if (!ps_translation_is_at(self, DIGITS)) return FALSE;
  while (copy_if_at(self, DIGITS)) continue;
  return TRUE;
}

static gboolean copy_name(PsTranslation *self) {
  if (ps_translation_is_at(self, G_CSET_A_2_Z G_CSET_a_2_z)) {
    while (copy_if_at(self, G_CSET_A_2_Z G_CSET_a_2_z DIGITS)) continue;
    if (copy_if_at(self, ">")) return TRUE;
  }
  return ps_translation_fail(self,
                             "a group's name is malformed; write a letter, then letters and "
                             "digits, between < and >");
}

static const char *dot(PsRegexFlags flags) {
  if (flags & PS_REGEX_DOTALL) return ".";
  return (flags & PS_REGEX_UNIX_LINES) ? "[^\\n]" : "[^\\n" OTHER_ENDS "]";
}

static const char *line_start(PsRegexFlags flags) {
  if (!(flags & PS_REGEX_MULTILINE)) return "(?:\\A)";
  if (flags & PS_REGEX_UNIX_LINES) return "(?:(?<![^\\n])(?!\\z))";
  return "(?:(?<![^\\n" OTHER_ENDS "])(?!(?<=\\r)\\n|\\z))";
}

static const char *line_end(PsRegexFlags flags) {
  if (flags & PS_REGEX_UNIX_LINES)
    return (flags & PS_REGEX_MULTILINE) ? "(?:(?=\\n|\\z))" : "(?:(?=\\n?\\z))";
  return (flags & PS_REGEX_MULTILINE) ? "(?:(?=" LINE_END "|\\z))" : "(?:(?=" LINE_END "?\\z))";
}

/* Returns: the translation of \@letter if it matches a place or a line break, else NULL. */
static const char *place(gunichar letter, PsRegexFlags flags) {
  switch (letter) {
    case 'A':
    case 'G':
      return line_start(0);
    case 'Z':
      return line_end(flags & PS_REGEX_UNIX_LINES);
    case 'z':
      return "(?:\\z)";
    case 'b':
      return "(?" AFTER_WORD "(?!" WORD ")|(?=" WORD "))";
    case 'B':
      return "(?" AFTER_WORD "(?=" WORD ")|(?!" WORD "))";
    case 'R':
      return "(?:\\r\\n|" CALLOUT "\\v)";
    default:
      return NULL;
  }
}

/* After the backslash. Further digits count for as long as they name a group that has begun. */
static gboolean translate_reference(PsTranslation *self) {
  if (self->flags & PS_REGEX_CASE_INSENSITIVE)
    return ps_translation_fail(self, "a back reference cannot ignore case; put it in (?-i:...)");
  if (ps_translation_accept(self, 'k'))
    return emit(self, "\\k<") &&
           (ps_translation_accept(self, '<') ||
            ps_translation_fail(self, "\\k lacks a name; write \\k<name>")) &&
           copy_name(self);
  guint group = *self->next++ - '0';
  while (ps_translation_is_at(self, DIGITS) && group * 10 + (*self->next - '0') <= self->n_groups)
    group = group * 10 + (*self->next++ - '0');
  g_string_append_printf(self->out, "\\g{%u}", group);
  return TRUE;
}

static gboolean translate_escape(PsTranslation *self) {
  gunichar letter = self->next[1];
  const char *translation = place(letter, self->flags);
  if (translation != NULL) {
    self->next += 2;
    return emit(self, translation);
  }
  if (letter != 'k' && (letter < '1' || letter > '9')) return ps_translate_character(self);
  self->next++;
  return translate_reference(self);
}

static gboolean read_flags(PsTranslation *self) {
  static const char letters[] = "dimsu";
  static const PsRegexFlags flags[] = {PS_REGEX_UNIX_LINES, PS_REGEX_CASE_INSENSITIVE,
                                       PS_REGEX_MULTILINE, PS_REGEX_DOTALL, PS_REGEX_UNICODE_CASE};
  while (ps_translation_is_at(self, letters))
    self->flags |= flags[strchr(letters, (int)*self->next++) - letters];
  if (ps_translation_accept(self, '-'))
    while (ps_translation_is_at(self, letters))
      self->flags &= ~flags[strchr(letters, (int)*self->next++) - letters];
  return ps_translation_is_at(self, ":)") ||
         ps_translation_fail(self,
                             "(? opens no group that is supported; follow it with one of "
                             ": = ! > <= <! <name>, or with the flags d, i, m, s and u");
}

static gboolean translate_choices(PsTranslation *self, int depth);
static gboolean translate_repeat(PsTranslation *self);

/* After the parenthesis. */
static gboolean translate_group(PsTranslation *self, int depth) {
  if (depth == MAX_GROUP_DEPTH)
    return ps_translation_fail(self, "groups are nested too deeply; take some out of the others");
  PsRegexFlags outer_flags = self->flags;
  if (!ps_translation_accept(self, '?')) {
    self->n_groups++;
    emit(self, "(");
  } else if (ps_translation_accept(self, '<')) {
    emit(self, "(?<");
    if (!copy_if_at(self, "=!")) {
      self->n_groups++;
      if (!copy_name(self)) return FALSE;
    }
  } else {
    if (!ps_translation_is_at(self, "=!>") && !read_flags(self)) return FALSE;
    /* Flags on their own hold to the end of the group around them. */
    if (ps_translation_accept(self, ')')) return TRUE;
    emit(self, "(?");
    copy_if_at(self, ":=!>");
  }
  if (!translate_choices(self, depth + 1)) return FALSE;
  self->flags = outer_flags;
  if (!copy_if_at(self, ")"))
    return ps_translation_fail(self, "a ( is never closed; add ), or write \\( for the sign");
  return translate_repeat(self);
}

static gboolean translate_repeat(PsTranslation *self) {
  if (copy_if_at(self, "{")) {
    gboolean has_count = copy_digits(self);
    if (copy_if_at(self, ",")) copy_digits(self);
    if (!has_count || !copy_if_at(self, "}"))
      return ps_translation_fail(self,
                                 "a { opens no count; write {2}, {2,} or {2,5}, or \\{ for "
                                 "the sign");
  } else if (!copy_if_at(self, "*+?")) {
    return TRUE;
  }
  copy_if_at(self, "?+");
  return emit(self, CALLOUT);
}

static gboolean translate_atom(PsTranslation *self) {
  if (ps_translation_is_at(self, "*+?{"))
    return ps_translation_fail(self,
                               "a *, +, ? or { has nothing to repeat; write .* for any text, "
                               "and \\ before a sign that stands for itself");
  if (ps_translation_accept(self, '.')) return emit(self, dot(self->flags));
  if (ps_translation_accept(self, '^')) return emit(self, line_start(self->flags));
  if (ps_translation_accept(self, '$')) return emit(self, line_end(self->flags));
  return *self->next == '\\' ? translate_escape(self) : ps_translate_character(self);
}

/* Up to a closing parenthesis or the end. */
static gboolean translate_choices(PsTranslation *self, int depth) {
  while (*self->next != PS_REGEX_END && *self->next != ')') {
    if (ps_translation_accept(self, '|'))
      emit(self, "|" CALLOUT);
    else if (ps_translation_accept(self, '(') ? !translate_group(self, depth)
                                              : !translate_atom(self) || !translate_repeat(self))
      return FALSE;
  }
  return TRUE;
}

/* Returns: (transfer full): what PsTranslation.next describes. */
static gunichar *unquote(PsBlob pattern, gboolean is_literal) {
  g_autoptr(GString) room = g_string_new(NULL);
  PsBlob text = ps_java_decode(pattern, PS_CHARSET_UTF_8, room);
  gunichar *characters = g_new(gunichar, text.length + 1), *out = characters;
  gboolean is_quoted = is_literal, is_escaped = FALSE;
  const char *end = (const char *)text.bytes + text.length;
  for (const char *at = (const char *)text.bytes; at < end; at = g_utf8_next_char(at)) {
    gboolean is_backslash = *at == '\\' && !is_escaped;
    if (is_backslash && !is_literal && at + 1 < end && at[1] == (is_quoted ? 'E' : 'Q')) {
      is_quoted = !is_quoted;
      at++;
      continue;
    }
    is_escaped = is_backslash && !is_quoted;
    *out++ = g_utf8_get_char(at) | (is_quoted ? PS_REGEX_QUOTED : 0);
  }
  *out = PS_REGEX_END;
  return characters;
}

char *ps_java_regex_translate(PsBlob pattern, PsRegexFlags flags, GError **error) {
  const PsRegexFlags supported = PS_REGEX_UNIX_LINES | PS_REGEX_CASE_INSENSITIVE |
                                 PS_REGEX_MULTILINE | PS_REGEX_LITERAL | PS_REGEX_DOTALL |
                                 PS_REGEX_UNICODE_CASE;
  g_autofree gunichar *characters = unquote(pattern, (flags & PS_REGEX_LITERAL) != 0);
  g_autoptr(GString) out = g_string_new(CALLOUT);
  PsTranslation self = {.next = characters, .flags = flags, .out = out, .error = error};
  if (flags & ~supported) {
    ps_translation_fail(&self,
                        "a flag is not supported; leave out COMMENTS, CANON_EQ and "
                        "UNICODE_CHARACTER_CLASS");
    return NULL;
  }
  if (!translate_choices(&self, 0)) return NULL;
  if (*self.next == ')') {
    ps_translation_fail(&self, "a ) closes nothing; remove it, or write \\) for the sign");
    return NULL;
  }
  return g_string_free(g_steal_pointer(&out), FALSE);
}
