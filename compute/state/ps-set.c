#include "compute/state/ps-set.h"

#include "compute/state/ps-sort.h"
#include "compute/state/ps-wire.h"
#include "storage/value/ps-datum.h"

enum {
  MIN_SLOTS = 4,
  BITMAP_ALLOWANCE = 4, /* a bitmap is so much quicker that it may be this many times larger */
};

void ps_set_clear(PsSet *set) {
  g_free(set->words);
  *set = (PsSet){0};
}

guint64 ps_set_size(const PsSet *set) {
  guint64 size = set->n_hashed + (guint64)set->has_zero;
  for (gsize i = 0; i < set->n_bits / 64; i++) size += ps_bits_count_word(set->words[i]);
  return size;
}

gboolean ps_set_next(const PsSet *set, guint64 *cursor, guint64 *member) {
  for (; *cursor < set->n_bits; *cursor = (*cursor | 63) + 1) {
    guint64 rest = set->words[*cursor / 64] >> *cursor % 64;
    if (rest == 0) continue;
    *cursor += (guint64)__builtin_ctzll(rest);
    *member = set->base + (*cursor)++;
    return TRUE;
  }
  if (set->n_bits > 0) return FALSE;
  while (*cursor < set->n_words)
    if ((*member = set->words[(*cursor)++]) != 0) return TRUE;
  *member = 0;
  return (*cursor)++ == set->n_words && set->has_zero;
}

static void insert(PsSet *set, guint64 member) {
  if (set->n_bits > 0) {
    ps_bits_set(set->words, member - set->base);
  } else if (member == 0) {
    set->has_zero = TRUE;
  } else {
    /* Each size hashes differently, or copying a table into a growing one would crowd it. */
    gsize mask = set->n_words - 1, slot = ps_mix_bits(member + mask * PS_GOLDEN_RATIO) & mask;
    while (set->words[slot] != 0 && set->words[slot] != member) slot = (slot + 1) & mask;
    set->n_hashed += set->words[slot] == 0;
    set->words[slot] = member;
  }
}

typedef struct {
  guint64 size, min, max;
} Extent;

static void measure(const PsSet *set, Extent *extent) {
  for (guint64 cursor = 0, member; ps_set_next(set, &cursor, &member); extent->size++) {
    extent->min = MIN(extent->min, member);
    extent->max = MAX(extent->max, member);
  }
}

static void insert_all(PsSet *set, const PsSet *other) {
  for (guint64 cursor = 0, member; ps_set_next(other, &cursor, &member);) insert(set, member);
}

/* Moves the members to whichever form suits them and @coming, with room to grow. */
static void rebuild(PsSet *set, Extent coming, PsBudget *budget) {
  measure(set, &coming);
  gsize n_slots = MAX((gsize)2 << g_bit_storage(coming.size), MIN_SLOTS);
  guint64 first_word = coming.min / 64, last_word = coming.max / 64,
          margin = (last_word - first_word) / 4;
  first_word -= MIN(margin, first_word);
  last_word = MIN(last_word + margin, G_MAXUINT64 / 64);

  PsSet rebuilt = {.n_words = n_slots};
  if (last_word - first_word < BITMAP_ALLOWANCE * n_slots) {
    gsize n_words = last_word - first_word + 1;
    rebuilt = (PsSet){.n_words = n_words, .base = first_word * 64, .n_bits = n_words * 64};
  }
  rebuilt.words = g_new0(guint64, rebuilt.n_words);
  ps_budget_charge(budget,
                   ((gssize)rebuilt.n_words - (gssize)set->n_words) * (gssize)sizeof(guint64));
  insert_all(&rebuilt, set);
  g_free(set->words);
  *set = rebuilt;
}

void ps_set_add_slowly(PsSet *set, guint64 member, PsBudget *budget) {
  if (set->n_bits > 0 || set->n_hashed * 2 >= set->n_words)
    rebuild(set, (Extent){1, member, member}, budget);
  insert(set, member);
}

static void merge_bitmap(PsSet *set, const PsSet *other, PsBudget *budget) {
  for (gsize i = 0; i < other->n_words; i++) {
    guint64 first = other->base + i * 64;
    if (first - set->base < set->n_bits)
      set->words[(first - set->base) / 64] |= other->words[i];
    else
      for (guint64 word = other->words[i]; word != 0; word &= word - 1)
        ps_set_add(set, first + (guint64)__builtin_ctzll(word), budget);
  }
}

void ps_set_merge(PsSet *set, PsSet *other, PsBudget *budget) {
  if (set->n_words < other->n_words) {
    PsSet smaller = *set;
    *set = *other;
    *other = smaller;
  }
  if (other->n_bits > 0) {
    merge_bitmap(set, other, budget);
    return;
  }
  /* Growing first spares two tables of one size, and so one order, from crowding each other. */
  if (set->n_bits == 0 && (set->n_hashed + other->n_hashed) * 2 > set->n_words) {
    Extent coming = {0, G_MAXUINT64, 0};
    measure(other, &coming);
    rebuild(set, coming, budget);
  }
  for (guint64 cursor = 0, member; ps_set_next(other, &cursor, &member);)
    ps_set_add(set, member, budget);
}

/* Both forms start with their length, doubled, plus 1 for a bitmap. */
static gboolean put_if_dense(const PsSet *set, guint64 size, GString *out) {
  if (set->n_bits == 0 || size == 0) return FALSE;
  gsize from = 0, to = set->n_words;
  while (set->words[from] == 0) from++;
  while (set->words[to - 1] == 0) to--;
  gsize n_bytes = (to - from) * sizeof(guint64);
  if (n_bytes + sizeof(guint64) > size) return FALSE;
  ps_wire_put(out, (to - from) * 2 + 1);
  ps_wire_put(out, set->base / 64 + from);
  ps_put(out, set->words + from, n_bytes);
  return TRUE;
}

void ps_set_put(const PsSet *set, GString *out) {
  guint64 size = ps_set_size(set);
  if (put_if_dense(set, size, out)) return;
  g_autofree PsSortItem *items = g_new(PsSortItem, size);
  gsize n_items = 0;
  for (guint64 cursor = 0, member; n_items < size && ps_set_next(set, &cursor, &member);)
    items[n_items++] = (PsSortItem){.key = member};
  if (set->n_bits == 0) ps_sort_by_key(items, n_items);
  ps_wire_put(out, n_items * 2);
  if (n_items > 0) ps_wire_put_signed(out, (gint64)(items[0].key - ps_set_member_of(0)));
  for (gsize i = 1; i < n_items; i++) ps_wire_put(out, items[i].key - items[i - 1].key);
}

static void take_bitmap(PsSet *empty, guint64 n_words, PsReader *reader, PsBudget *budget) {
  if (!ps_reader_has(reader, n_words, sizeof(guint64))) return;
  guint64 first_word = ps_wire_take_up_to(reader, G_MAXUINT64 / 64 + 1 - n_words);
  *empty = (PsSet){g_new(guint64, n_words), n_words, first_word * 64, .n_bits = n_words * 64};
  ps_take(reader, empty->words, ps_set_measure(empty));
  ps_budget_charge(budget, (gssize)ps_set_measure(empty));
}

static void take_gaps(PsSet *empty, guint64 size, PsReader *reader, PsBudget *budget) {
  if (size == 0 || !ps_reader_has(reader, size, 1)) return;
  guint64 member = ps_set_member_of(ps_wire_take_signed(reader));
  /* Looking ahead lets the set be built once, in the form that suits it. */
  Extent coming = {size, member, member};
  PsReader ahead = *reader;
  for (guint64 i = 1; i < size; i++) coming.max += ps_wire_take_up_to(&ahead, ~coming.max);
  if (ahead.failed) {
    ps_reader_refuse(reader);
    return;
  }
  rebuild(empty, coming, budget);
  insert(empty, member);
  for (guint64 i = 1; i < size; i++) insert(empty, member += ps_wire_take(reader));
}

void ps_set_take(PsSet *empty, PsReader *reader, PsBudget *budget) {
  guint64 head = ps_wire_take(reader);
  (head % 2 == 1 ? take_bitmap : take_gaps)(empty, head / 2, reader, budget);
}
