/* A bin is a PsSortItem, whose key is its least ordinal with the sign bit flipped. */
#include "compute/state/ps-bins.h"

#include "compute/state/ps-sort.h"
#include "storage/value/ps-datum.h"

#define SIGN_BIT ((guint64)1 << 63)

enum { SLOTS_PER_BIN = 8 };

static gsize count_bins(const PsBins *bins) {
  return bins->counts != NULL ? bins->counts->len : 0;
}

static PsSortItem *bin_at(const PsBins *bins, gsize index) {
  return &g_array_index(bins->counts, PsSortItem, index);
}

static guint64 round_down(guint64 key, guint shift) {
  return key >> shift << shift;
}

static void append(PsBins *bins, const PsSortItem *items, gsize n_items) {
  if (bins->counts == NULL) bins->counts = g_array_new(FALSE, FALSE, sizeof *items);
  g_array_append_vals(bins->counts, items, (guint)n_items);
}

void ps_bins_clear(PsBins *bins) {
  g_clear_pointer(&bins->counts, g_array_unref);
  bins->shift = 0;
}

gsize ps_bins_measure(const PsBins *bins) {
  return count_bins(bins) * sizeof(PsSortItem);
}

static gboolean holds(const PsBins *bins, guint64 key) {
  gboolean is_held = FALSE;
  for (gsize i = 0; i < count_bins(bins); i++)
    is_held |= bin_at(bins, i)->key == round_down(key, bins->shift);
  return is_held;
}

/* Two neighbours stay apart for as long as the shift spares a bit in which they differ. */
static guint find_shift(const PsBins *bins, gsize most_bins) {
  gsize n_parted_by[64] = {0}, n_bins = 1;
  for (gsize i = 1; i < count_bins(bins); i++) {
    guint64 difference = bin_at(bins, i)->key ^ bin_at(bins, i - 1)->key;
    if (difference != 0) n_parted_by[63 - __builtin_clzll(difference)]++;
  }
  guint shift = 64;
  while (shift > bins->shift && (n_bins += n_parted_by[shift - 1]) <= most_bins) shift--;
  return shift;
}

void ps_bins_settle(PsBins *bins, gsize most_bins) {
  if (ps_bins_are_empty(bins)) return;
  ps_sort_by_key(bin_at(bins, 0), count_bins(bins));
  if (count_bins(bins) > most_bins) bins->shift = find_shift(bins, most_bins);
  guint n_kept = 0;
  for (gsize i = 0; i < count_bins(bins); i++) {
    PsSortItem bin = {round_down(bin_at(bins, i)->key, bins->shift), {bin_at(bins, i)->count}};
    if (n_kept > 0 && bin_at(bins, n_kept - 1)->key == bin.key)
      bin_at(bins, n_kept - 1)->count += bin.count;
    else
      *bin_at(bins, n_kept++) = bin;
  }
  g_array_set_size(bins->counts, n_kept);
}

/* A hash table of bins, which widens them when it is a quarter full. */
typedef struct {
  PsSortItem *slots;
  guint slot_bits, shift;
  gsize n_used, most_bins;
} Counter;

static inline void count_key(Counter *counter, guint64 key, guint64 count) {
  guint64 bin = key >> counter->shift, mask = ((guint64)1 << counter->slot_bits) - 1;
  gsize at = bin * PS_GOLDEN_RATIO >> (64 - counter->slot_bits);
  while (counter->slots[at].key != bin && counter->slots[at].count != 0) at = (at + 1) & mask;
  counter->n_used += counter->slots[at].count == 0;
  counter->slots[at] = (PsSortItem){bin, {counter->slots[at].count + count}};
}

static PsBins drain(Counter *counter) {
  PsBins bins = {.shift = counter->shift};
  for (gsize i = 0; i < (gsize)1 << counter->slot_bits; i++) {
    PsSortItem *slot = &counter->slots[i];
    if (slot->count > 0) append(&bins, &(PsSortItem){slot->key << bins.shift, {slot->count}}, 1);
    *slot = (PsSortItem){0};
  }
  counter->n_used = 0;
  ps_bins_settle(&bins, counter->most_bins);
  return bins;
}

static void widen(Counter *counter) {
  PsBins bins = drain(counter);
  counter->shift = bins.shift;
  for (gsize i = 0; i < count_bins(&bins); i++)
    count_key(counter, bin_at(&bins, i)->key, bin_at(&bins, i)->count);
  ps_bins_clear(&bins);
}

void ps_bins_add(PsBins *bins, const PsValueRun *runs, const PsBins *within, gsize most_bins,
                 PsBudget *budget) {
  gsize n_values = 0;
  for (const PsValueRun *run = runs; run != NULL; run = run->next) n_values += run->n_values;
  if (n_values == 0) return;
  guint slot_bits = g_bit_storage(MIN(n_values, most_bins) * SLOTS_PER_BIN - 1);
  g_autofree PsSortItem *slots = g_new0(PsSortItem, (gsize)1 << slot_bits);
  Counter counter = {slots, slot_bits, bins->shift, 0, most_bins};
  for (; runs != NULL; runs = runs->next) {
    for (guint32 i = 0; i < runs->n_values; i++) {
      guint64 key = (guint64)runs->values[i] ^ SIGN_BIT;
      if (within != NULL && !holds(within, key)) continue;
      count_key(&counter, key, 1);
      if (counter.n_used > 2 * most_bins) widen(&counter);
    }
  }
  PsBins added = drain(&counter);
  ps_budget_charge(budget, (gssize)ps_bins_measure(&added));
  ps_bins_merge(bins, &added);
  ps_bins_clear(&added);
}

void ps_bins_merge(PsBins *bins, PsBins *other) {
  if (ps_bins_are_empty(other)) return;
  bins->shift = MAX(bins->shift, other->shift);
  if (bins->counts == NULL)
    bins->counts = g_steal_pointer(&other->counts);
  else
    append(bins, bin_at(other, 0), count_bins(other));
}

void ps_bins_put(const PsBins *bins, GString *out) {
  ps_wire_put(out, count_bins(bins));
  ps_wire_put(out, bins->shift);
  guint64 previous = SIGN_BIT >> bins->shift;
  for (gsize i = 0; i < count_bins(bins); i++) {
    guint64 bin = bin_at(bins, i)->key >> bins->shift;
    ps_wire_put_signed(out, (gint64)(bin - previous));
    ps_wire_put(out, bin_at(bins, i)->count);
    previous = bin;
  }
}

void ps_bins_take(PsBins *empty, PsReader *reader, PsBudget *budget) {
  guint64 n_left = ps_wire_take(reader);
  empty->shift = (guint)ps_wire_take_up_to(reader, n_left > 0 ? 63 : 0);
  for (guint64 bin = SIGN_BIT >> empty->shift; n_left > 0 && !reader->failed; n_left--) {
    bin += (guint64)ps_wire_take_signed(reader);
    append(empty, &(PsSortItem){bin << empty->shift, {ps_wire_take(reader)}}, 1);
  }
  ps_budget_charge(budget, (gssize)ps_bins_measure(empty));
}

guint64 ps_bins_count_values(const PsBins *bins) {
  guint64 count = 0;
  for (gsize i = 0; i < count_bins(bins); i++) count += bin_at(bins, i)->count;
  return count;
}

static const PsSortItem *find_rank(const PsBins *bins, guint64 rank) {
  const PsSortItem *bin = bin_at(bins, 0), *last = bin_at(bins, count_bins(bins) - 1);
  for (; bin < last && rank >= bin->count; bin++) rank -= bin->count;
  return bin;
}

gint64 ps_bins_value_at(const PsBins *bins, guint64 rank) {
  return (gint64)(find_rank(bins, rank)->key ^ SIGN_BIT);
}

void ps_bins_pick(const PsBins *bins, guint64 rank, PsBins *wanted) {
  const PsSortItem *bin = find_rank(bins, rank);
  wanted->shift = bins->shift;
  if (!holds(wanted, bin->key)) append(wanted, bin, 1);
}

gboolean ps_bins_refine(PsBins *bins, const PsBins *wanted, const PsBins *finer) {
  if (ps_bins_are_empty(finer) || finer->shift >= wanted->shift ||
      ps_bins_count_values(finer) != ps_bins_count_values(wanted))
    return FALSE;
  guint n_kept = 0;
  for (gsize i = 0; i < count_bins(bins); i++)
    if (!holds(wanted, bin_at(bins, i)->key)) *bin_at(bins, n_kept++) = *bin_at(bins, i);
  g_array_set_size(bins->counts, n_kept);
  append(bins, bin_at(finer, 0), count_bins(finer));
  bins->shift = finer->shift;
  ps_bins_settle(bins, G_MAXSIZE);
  return TRUE;
}
