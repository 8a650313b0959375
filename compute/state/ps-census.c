#include "compute/state/ps-census.h"

#include <xxhash.h>

#include "compute/state/ps-sort.h"
#include "compute/state/ps-wire.h"

/* Neither occurs in UTF-8 or in a spelt number. */
#define MISSING '\xFE'
#define SEPARATOR '\xFF'

enum { DIGIT_BITS = 7, HAS_DIGEST = 1, HAS_OTHERS = 2 };

void ps_census_clear(PsCensus *census) {
  ps_set_clear(&census->numbers);
  if (census->texts != NULL) g_string_free(census->texts, TRUE);
  *census = (PsCensus){0};
}

/* The high digits come first, for neighbours to share. */
static void spell_number(gint64 number, GString *out) {
  guint64 zigzag = ps_zigzag(number);
  for (guint n_left = (g_bit_storage(zigzag) + DIGIT_BITS - 1) / DIGIT_BITS; n_left-- > 0;)
    g_string_append_c(out, (char)((zigzag >> n_left * DIGIT_BITS) % (1 << DIGIT_BITS) + 1));
}

/* Appends a C string that stands for the group's keys on every node. */
static void spell_keys(const PsGroups *groups, guint32 index, GString *out) {
  const PsGroup *group = ps_groups_at(groups, index);
  for (guint k = 0; k < groups->n_keys; k++) {
    if (k > 0) g_string_append_c(out, SEPARATOR);
    if (group->missing >> k & 1)
      g_string_append_c(out, MISSING);
    else if (ps_groups_lexicon(groups, k) != NULL)
      g_string_append(out, ps_lexicon_text(ps_groups_lexicon(groups, k), (guint32)group->keys[k]));
    else
      spell_number(group->keys[k], out);
  }
  g_string_append_c(out, '\0');
}

void ps_census_note(PsCensus *census, const PsGroups *groups) {
  census->n_summed += groups->n_groups;
  census->has_others |= groups->n_groups > 0;
}

static void add_digest(PsCensus *census, const PsKeyDigest *digest) {
  if (!census->has_digest) census->digest = *digest;
  census->has_digest = TRUE;
  census->has_others |= memcmp(&census->digest, digest, sizeof *digest) != 0;
}

void ps_census_digest(PsCensus *census, const PsGroups *groups) {
  g_autoptr(GString) keys = g_string_new(NULL);
  PsKeyDigest digest = {.n_keys = groups->n_groups};
  for (guint32 i = 0; i < groups->n_groups; i++) {
    spell_keys(groups, i, g_string_truncate(keys, 0));
    XXH128_hash_t hash = XXH3_128bits(keys->str, keys->len);
    digest.digest[0] += hash.low64;
    digest.digest[1] += hash.high64;
  }
  if (groups->n_groups > 0) add_digest(census, &digest);
}

/* A place in a front-coded list. */
typedef struct {
  PsReader *reader;
  guint64 n_left;
  GString *text;
} Cursor;

static gboolean step(Cursor *cursor) {
  if (cursor->n_left == 0) return FALSE;
  cursor->n_left--;
  ps_wire_take_next_text(cursor->reader, cursor->text);
  return !cursor->reader->failed;
}

/* Merges in the @n_texts that @reader has next. */
static void unite_texts(PsCensus *census, PsReader *reader, guint64 n_texts, PsBudget *budget) {
  if (n_texts == 0) return;
  g_autoptr(GString) old = census->texts != NULL ? census->texts : g_string_new(NULL);
  g_autoptr(GString) our_text = g_string_new(NULL), their_text = g_string_new(NULL),
                     last = g_string_new(NULL);
  PsReader old_reader = ps_reader_of_string(old);
  Cursor ours = {&old_reader, census->n_texts, our_text}, theirs = {reader, n_texts, their_text};
  census->texts = g_string_sized_new(old->len);
  census->n_texts = 0;
  for (gboolean we_have = step(&ours), they_have = step(&theirs); we_have || they_have;) {
    int order = we_have && they_have ? strcmp(our_text->str, their_text->str) : we_have ? -1 : 1;
    const char *next = order <= 0 ? our_text->str : their_text->str;
    if (census->n_texts++ > 0 && strcmp(last->str, next) >= 0) {
      ps_reader_refuse(reader);
      break;
    }
    ps_wire_put_next_text(census->texts, last->str, next);
    g_string_assign(last, next);
    if (order <= 0) we_have = step(&ours);
    if (order >= 0) they_have = step(&theirs);
  }
  ps_budget_charge(budget, (gssize)census->texts->len - (gssize)old->len);
}

/* @spelt has @n_texts C strings, one after another. */
static void list_texts(PsCensus *census, const char *spelt, gsize n_texts, PsBudget *budget) {
  g_autofree PsSortItem *items = g_new(PsSortItem, n_texts);
  for (gsize i = 0; i < n_texts; i++, spelt += strlen(spelt) + 1) items[i].text = spelt;
  ps_sort_by_text(items, n_texts);
  g_autoptr(GString) coded = g_string_new(NULL);
  for (gsize i = 0; i < n_texts; i++)
    ps_wire_put_next_text(coded, i > 0 ? items[i - 1].text : "", items[i].text);
  if (census->texts != NULL) {
    PsReader reader = ps_reader_of_string(coded);
    unite_texts(census, &reader, n_texts, budget);
    return;
  }
  ps_budget_charge(budget, (gssize)coded->len);
  census->texts = g_steal_pointer(&coded);
  census->n_texts = n_texts;
}

void ps_census_list(PsCensus *census, const PsGroups *groups) {
  PsBudget *budget = &groups->run->budget;
  gboolean has_one_number = groups->n_keys == 1 && ps_groups_lexicon(groups, 0) == NULL;
  g_autoptr(GString) spelt = g_string_new(NULL);
  gsize n_spelt = 0;
  for (guint32 i = 0; i < groups->n_groups; i++) {
    const PsGroup *group = ps_groups_at(groups, i);
    if (has_one_number && group->missing == 0) {
      ps_set_add(&census->numbers, ps_set_member_of(group->keys[0]), budget);
    } else {
      spell_keys(groups, i, spelt);
      n_spelt++;
    }
  }
  if (n_spelt > 0) list_texts(census, spelt->str, n_spelt, budget);
  ps_census_note(census, groups);
}

void ps_census_put(const PsCensus *census, GString *out) {
  ps_wire_put(out, census->n_summed);
  ps_wire_put(out, (census->has_digest ? HAS_DIGEST : 0) | (census->has_others ? HAS_OTHERS : 0));
  if (census->has_digest) ps_put(out, &census->digest, sizeof census->digest);
  ps_set_put(&census->numbers, out);
  ps_wire_put(out, census->n_texts);
  if (census->n_texts > 0) ps_put(out, census->texts->str, census->texts->len);
}

void ps_census_take(PsCensus *census, PsReader *reader, PsBudget *budget) {
  census->n_summed += ps_wire_take(reader);
  guint64 flags = ps_wire_take_up_to(reader, HAS_DIGEST | HAS_OTHERS);
  census->has_others |= (flags & HAS_OTHERS) != 0;
  if (flags & HAS_DIGEST) {
    PsKeyDigest digest;
    ps_take(reader, &digest, sizeof digest);
    add_digest(census, &digest);
  }
  PsSet numbers = {0};
  ps_set_take(&numbers, reader, budget);
  ps_set_merge(&census->numbers, &numbers, budget);
  ps_budget_charge(budget, -(gssize)ps_set_measure(&numbers));
  ps_set_clear(&numbers);
  unite_texts(census, reader, ps_wire_take(reader), budget);
}

gboolean ps_census_count(const PsCensus *census, guint64 *n_groups) {
  *n_groups =
      census->has_digest ? census->digest.n_keys : ps_set_size(&census->numbers) + census->n_texts;
  return !census->has_digest || !census->has_others;
}
