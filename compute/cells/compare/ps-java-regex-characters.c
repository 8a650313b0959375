#include "compute/cells/compare/ps-java-regex-private.h"

enum {
  FIRST_HIGH_SURROGATE = 0xD800,
  FIRST_LOW_SURROGATE = 0xDC00,
  LAST_SURROGATE = 0xDFFF,
  LAST_CHARACTER = 0x10FFFF,
  MAX_NAME_BYTES = 40,
};

#define LETTERS G_CSET_A_2_Z G_CSET_a_2_z

/* Reads up to @max_digits, for as long as the number stays within @max. Returns: how many. */
static int read_number(PsTranslation *self, int base, int max_digits, gunichar max,
                       gunichar *number) {
  int n_digits = 0;
  for (*number = 0; n_digits < max_digits && *self->next < 0x80; n_digits++, self->next++) {
    int digit = g_ascii_xdigit_value((char)*self->next);
    if (digit < 0 || digit >= base || *number * base + digit > max) break;
    *number = *number * base + digit;
  }
  return n_digits;
}

static gboolean read_hex(PsTranslation *self, int n_digits, gunichar *number) {
  return read_number(self, 16, n_digits, LAST_CHARACTER, number) == n_digits;
}

/* After \u. Two of them may be the halves of one character. */
static gboolean read_utf16(PsTranslation *self, gunichar *character) {
  if (!read_hex(self, 4, character)) return FALSE;
  if (*character < FIRST_HIGH_SURROGATE || *character >= FIRST_LOW_SURROGATE) return TRUE;
  gunichar low;
  if (!ps_translation_accept(self, '\\') || !ps_translation_accept(self, 'u') ||
      !read_hex(self, 4, &low) || low < FIRST_LOW_SURROGATE || low > LAST_SURROGATE)
    return FALSE;
  *character = 0x10000 + ((*character - FIRST_HIGH_SURROGATE) << 10) + (low - FIRST_LOW_SURROGATE);
  return TRUE;
}

/* After the backslash. */
static gboolean read_escaped(PsTranslation *self, gunichar *character) {
  static const char letters[] = "tnrfae", controls[] = "\t\n\r\f\a\x1B";
  if (ps_translation_is_at(self, letters)) {
    *character = (guchar)controls[strchr(letters, (int)*self->next++) - letters];
    return TRUE;
  }
  if (ps_translation_accept(self, '0')) return read_number(self, 8, 3, G_MAXUINT8, character) > 0;
  if (ps_translation_accept(self, 'u')) return read_utf16(self, character);
  if (ps_translation_accept(self, 'x')) {
    if (!ps_translation_accept(self, '{')) return read_hex(self, 2, character);
    return read_number(self, 16, G_MAXINT, LAST_CHARACTER, character) > 0 &&
           ps_translation_accept(self, '}');
  }
  gboolean is_control = ps_translation_accept(self, 'c');
  if (*self->next > LAST_CHARACTER ||
      (!is_control && ps_translation_is_at(self, LETTERS G_CSET_DIGITS)))
    return FALSE;
  *character = *self->next++ ^ (is_control ? '@' : 0);
  return TRUE;
}

static gboolean read_character(PsTranslation *self, gunichar *character) {
  if (!ps_translation_accept(self, '\\')) {
    *character = *self->next++ & ~PS_REGEX_QUOTED;
    return TRUE;
  }
  return read_escaped(self, character) ||
         ps_translation_fail(self,
                             "a \\ opens an escape that is malformed or not supported; write "
                             "\\\\ for a backslash, and \\xNN or \\uNNNN for a character");
}

static gboolean folds_unicode(const PsTranslation *self) {
  return (self->flags & PS_REGEX_CASE_INSENSITIVE) && (self->flags & PS_REGEX_UNICODE_CASE);
}

static void emit_span(PsTranslation *self, gunichar first, gunichar last) {
  if (first <= last) g_string_append_printf(self->out, "\\x{%X}", first);
  if (first < last) g_string_append_printf(self->out, "-\\x{%X}", last);
}

/* Within brackets. Unless told otherwise, Java ignores the case of ASCII only. */
static void emit_range(PsTranslation *self, gunichar first, gunichar last) {
  emit_span(self, first, last);
  if (!(self->flags & PS_REGEX_CASE_INSENSITIVE)) return;
  if (first <= 'Z' && last >= 'A')
    emit_span(self, MAX(first, 'A') - 'A' + 'a', MIN(last, 'Z') - 'A' + 'a');
  if (first <= 'z' && last >= 'a')
    emit_span(self, MAX(first, 'a') - 'a' + 'A', MIN(last, 'z') - 'a' + 'A');
  if (!folds_unicode(self)) return;
  /* PCRE2 keeps the Turkish pair apart from i. */
  if ((first <= 'i' && last >= 'i') ||
      (first == last && (first == 'I' || first == U'İ' || first == U'ı')))
    g_string_append(self->out, "iİı");
  else if (first <= 'I' && last >= 'I')
    g_string_append(self->out, "ı");
}

static gboolean is_listed(const char *name, const char *names) {
  g_auto(GStrv) list = g_strsplit(names, " ", -1);
  return g_strv_contains((const char *const *)list, name);
}

/* After \p or \P. Within brackets. */
static gboolean translate_property(PsTranslation *self, gboolean is_negated) {
  char name[MAX_NAME_BYTES + 1] = "";
  gboolean is_braced = ps_translation_accept(self, '{');
  for (int i = 0; i < (is_braced ? MAX_NAME_BYTES : 1) && ps_translation_is_at(self, LETTERS "_");)
    name[i++] = (char)*self->next++;
  gboolean is_whole = !is_braced || ps_translation_accept(self, '}');
  const char *bare = g_str_has_prefix(name, "Is") ? name + strlen("Is") : name;
  if ((self->flags & PS_REGEX_CASE_INSENSITIVE) && is_listed(bare, "Lower Upper Ll Lu Lt"))
    return ps_translation_fail(self,
                               "a property of one case cannot ignore case; use \\p{Alpha} "
                               "or \\p{L}");
  if (is_whole && is_listed(name,
                            "ASCII Alnum Alpha Blank Cntrl Digit Graph Lower Print Punct "
                            "Space Upper XDigit")) {
    g_autofree char *posix = g_ascii_strdown(name, -1);
    g_string_append_printf(self->out, "[:%s%s:]", is_negated ? "^" : "", posix);
    return TRUE;
  }
  gboolean is_category = is_listed(bare,
                                   "C Cc Cf Cn Co Cs L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P "
                                   "Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm So Z Zl Zp Zs");
  if (!is_whole || (!is_category && bare == name))
    return ps_translation_fail(self,
                               "a \\p names no property that is supported; use one such as "
                               "\\p{Alpha}, \\p{Lu} or \\p{IsGreek}");
  g_string_append_printf(self->out, "\\%c{%s%s}", is_negated ? 'P' : 'p',
                         is_category ? "" : "sc:", bare);
  return TRUE;
}

static gboolean is_at_set(const PsTranslation *self) {
  return self->next[0] == '\\' &&
         ps_translation_is_at(&(PsTranslation){.next = self->next + 1}, "dDhHsSvVwWpP");
}

/* Within brackets. The sets of one letter mean the same to both. */
static gboolean translate_set(PsTranslation *self) {
  char letter = (char)self->next[1];
  self->next += 2;
  if (letter == 'p' || letter == 'P') return translate_property(self, letter == 'P');
  g_string_append_printf(self->out, "\\%c", letter);
  return TRUE;
}

static gboolean translate_member(PsTranslation *self) {
  if (*self->next == PS_REGEX_END)
    return ps_translation_fail(self, "a [ is never closed; add ], or write \\[ for the sign");
  if (*self->next == '[' || (self->next[0] == '&' && self->next[1] == '&'))
    return ps_translation_fail(self,
                               "a class cannot hold [ or &&; write \\[ for the sign, and "
                               "(?![aeiou])[a-z] to leave characters out");
  if (is_at_set(self)) return translate_set(self);
  gunichar first = 0, last = 0;
  if (!read_character(self, &first)) return FALSE;
  if (self->next[0] != '-' || self->next[1] == ']' || self->next[1] == '[' ||
      self->next[1] == PS_REGEX_END) {
    emit_range(self, first, first);
    return TRUE;
  }
  self->next++;
  if (!read_character(self, &last)) return FALSE;
  if (last < first)
    return ps_translation_fail(self,
                               "a range runs backwards; swap its ends, or write \\- for the "
                               "sign");
  emit_range(self, first, last);
  return TRUE;
}

/* What goes between the brackets. */
static gboolean translate_members(PsTranslation *self) {
  if (is_at_set(self)) return translate_set(self);
  if (!ps_translation_accept(self, '[')) {
    gunichar character = 0;
    if (!read_character(self, &character)) return FALSE;
    emit_range(self, character, character);
    return TRUE;
  }
  if (ps_translation_accept(self, '^')) g_string_append_c(self->out, '^');
  do {
    if (!translate_member(self)) return FALSE;
  } while (!ps_translation_accept(self, ']'));
  return TRUE;
}

gboolean ps_translate_character(PsTranslation *self) {
  g_string_append(self->out, folds_unicode(self) ? "(?i:[" : "[");
  if (!translate_members(self)) return FALSE;
  g_string_append(self->out, folds_unicode(self) ? "])" : "]");
  return TRUE;
}
