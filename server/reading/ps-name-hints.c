#include "server/reading/ps-name-hints.h"

#include "storage/value/ps-words.h"

gboolean ps_name_has_word(const char *name, const char *words, gboolean must_be_last) {
  g_autoptr(GString) word = g_string_new(NULL);
  gboolean is_last_one = FALSE, is_any = FALSE;
  for (const char *at = name;; at++) {
    gboolean is_letter = g_ascii_isalpha(*at) || (guchar)*at >= 0x80;
    if (word->len > 0 && (!is_letter || (g_ascii_isupper(*at) && g_ascii_islower(at[-1])))) {
      is_any |= is_last_one = ps_is_one_of(word->str, words);
      g_string_truncate(word, 0);
    }
    if (*at == '\0') return must_be_last ? is_last_one : is_any;
    if (is_letter) g_string_append_c(word, *at);
  }
}

gboolean ps_name_is_like_id(const char *name) {
  return ps_name_has_word(name, "id uid no nr num number code key zip zipcode postcode phone",
                          TRUE) ||
         ps_name_has_word(name, "sku ean upc isbn", FALSE);
}

gboolean ps_name_suits_measure(const char *name, PsType type, gboolean may_hold_years) {
  if (type.kind != PS_INTEGER) return ps_type_is_number(type);
  if (ps_name_has_word(name, "amount price cost total quantity qty count revenue", TRUE))
    return TRUE;
  return !ps_name_is_like_id(name) && !ps_name_has_word(name, "year", TRUE) && !may_hold_years;
}
