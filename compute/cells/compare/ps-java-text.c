#include "compute/cells/compare/ps-java-text.h"

enum {
  REPLACEMENT = 0xFFFD,
  CAPITAL_DOTTED_I = 0x130,
  CAPITAL_SIGMA = 0x3A3,
  FINAL_SIGMA = 0x3C2,
};

static gboolean is_ascii(PsBlob bytes) {
  guint8 all = 0;
  for (gsize i = 0; i < bytes.length; i++) all |= bytes.bytes[i];
  return all < 0x80;
}

/* Reads the character at *@at. The longest start of a sequence is one malformed character. */
static gunichar read_utf8(PsBlob text, gsize *at) {
  guint8 lead = text.bytes[(*at)++];
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return REPLACEMENT;
  int n_more = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  guint8 min = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  guint8 max = lead == 0xF4 ? 0x8F : 0xBF;
  gunichar character = lead & (0x3F >> n_more);
  for (; n_more > 0; n_more--, min = 0x80, max = 0xBF) {
    if (*at == text.length || text.bytes[*at] < min || text.bytes[*at] > max) return REPLACEMENT;
    character = character << 6 | (text.bytes[(*at)++] & 0x3F);
  }
  return g_unichar_validate(character) ? character : REPLACEMENT;
}

PsBlob ps_java_decode(PsBlob bytes, PsCharset charset, GString *room) {
  if (bytes.length > 0 && is_ascii(bytes)) return bytes;
  g_string_truncate(room, 0);
  for (gsize at = 0; at < bytes.length;) {
    gunichar character = charset == PS_CHARSET_UTF_8 ? read_utf8(bytes, &at) : bytes.bytes[at++];
    if (charset == PS_CHARSET_US_ASCII && character >= 0x80) character = REPLACEMENT;
    g_string_append_unichar(room, character);
  }
  return ps_blob_of_string(room);
}

static gboolean has_case(gunichar character) {
  return g_unichar_isupper(character) || g_unichar_islower(character) ||
         g_unichar_istitle(character);
}

/* Whether no letter with a case follows, past any accents. */
static gboolean ends_word(PsBlob text, gsize at) {
  while (at < text.length) {
    gunichar next = read_utf8(text, &at);
    if (!g_unichar_ismark(next)) return !has_case(next);
  }
  return TRUE;
}

/* GLib lowers only letters. */
static gunichar lower(gunichar character) {
  if (character >= U'Ⅰ' && character <= U'Ⅿ') return character - U'Ⅰ' + U'ⅰ';
  if (character >= U'Ⓐ' && character <= U'Ⓩ') return character - U'Ⓐ' + U'ⓐ';
  return g_unichar_tolower(character);
}

PsBlob ps_java_lower_case(PsBlob utf8, GString *room) {
  if (is_ascii(utf8)) {
    char *text = g_string_set_size(room, utf8.length)->str;
    for (gsize i = 0; i < utf8.length; i++) {
      guint8 byte = utf8.bytes[i];
      text[i] = (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
    }
    return ps_blob_of_string(room);
  }
  g_string_truncate(room, 0);
  gboolean is_in_word = FALSE;
  for (gsize at = 0; at < utf8.length;) {
    gunichar character = read_utf8(utf8, &at);
    if (character == CAPITAL_DOTTED_I)
      g_string_append(room, "i\u0307");
    else if (character == CAPITAL_SIGMA && is_in_word && ends_word(utf8, at))
      g_string_append_unichar(room, FINAL_SIGMA);
    else
      g_string_append_unichar(room, lower(character));
    if (!g_unichar_ismark(character)) is_in_word = has_case(character);
  }
  return ps_blob_of_string(room);
}
