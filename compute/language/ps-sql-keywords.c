#include "compute/language/ps-sql-keywords.h"

enum { N_SLOTS = 512, CASE_BIT = 'a' - 'A' };

#define DESCRIBE(word) [PS_WORD_##word] = {#word, sizeof #word - 1},
static const struct {
  const char *name;
  gsize length;
} keywords[PS_N_WORDS] = {
    /* clang-format off */
    PS_SQL_FREE_WORDS(DESCRIBE) PS_SQL_FOLLOWING_WORDS(DESCRIBE) PS_SQL_RESERVED_WORDS(DESCRIBE)
    /* clang-format on */
};

static guint first_slot(const char *word, gsize length) {
  guint first = (guchar)word[0] | CASE_BIT, last = (guchar)word[length - 1] | CASE_BIT;
  return (first * 37 + last * 11 + length * 101) % N_SLOTS;
}

static gpointer fill_slots(G_GNUC_UNUSED gpointer data) {
  static guint8 slots[N_SLOTS];
  for (guint keyword = 0; keyword < PS_N_WORDS; keyword++) {
    if (keywords[keyword].name == NULL) continue;
    guint slot = first_slot(keywords[keyword].name, keywords[keyword].length);
    while (slots[slot] != PS_NO_WORD) slot = (slot + 1) % N_SLOTS;
    slots[slot] = keyword;
  }
  return slots;
}

static gboolean spells(PsSqlKeyword keyword, const char *word, gsize length) {
  if (keywords[keyword].length != length) return FALSE;
  for (gsize i = 0; i < length; i++) {
    int capital = g_ascii_islower(word[i]) ? word[i] - CASE_BIT : word[i];
    if (capital != keywords[keyword].name[i]) return FALSE;
  }
  return TRUE;
}

PsSqlKeyword ps_sql_keyword_find(const char *word, gsize length) {
  static GOnce once = G_ONCE_INIT;
  const guint8 *slots = g_once(&once, fill_slots, NULL);
  guint slot = first_slot(word, length);
  while (slots[slot] != PS_NO_WORD && !spells(slots[slot], word, length))
    slot = (slot + 1) % N_SLOTS;
  return slots[slot];
}

const char *ps_sql_keyword_name(PsSqlKeyword keyword) {
  return keywords[keyword].name;
}
