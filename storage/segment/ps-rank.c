#include "storage/segment/ps-rank.h"

#include <stdlib.h>

enum {
  RADIX_BITS = 11,
  RADIX_MASK = (1 << RADIX_BITS) - 1,
  FEW_TEXTS = 256,       /* fewer are sorted by comparing them, */
  MAX_RADIX_DEPTH = 128, /* and so are those that begin with this many equal bytes */
};

void ps_sort_items(PsIndexedKey *items, guint32 n_items) {
  guint64 differing = 0;
  for (guint32 i = 0; i < n_items; i++) differing |= items[i].key ^ items[0].key;
  if (differing == 0) return;

  g_autofree PsIndexedKey *spare = g_new(PsIndexedKey, n_items);
  PsIndexedKey *from = items, *to = spare;
  while (differing != 0) {
    int shift = __builtin_ctzll(differing);
    differing &= ~((guint64)RADIX_MASK << shift);
    guint32 next[RADIX_MASK + 2] = {0};
    for (guint32 i = 0; i < n_items; i++) next[(from[i].key >> shift & RADIX_MASK) + 1]++;
    for (guint32 digit = 0; digit < RADIX_MASK; digit++) next[digit + 1] += next[digit];
    for (guint32 i = 0; i < n_items; i++) to[next[from[i].key >> shift & RADIX_MASK]++] = from[i];
    PsIndexedKey *sorted = to;
    to = from;
    from = sorted;
  }
  if (from != items) memcpy(items, from, n_items * sizeof *items);
}

static PsRanking rank_ordinals(const gint64 *ordinals, guint32 n_values) {
  gint64 least = G_MAXINT64;
  for (guint32 i = 0; i < n_values; i++) least = MIN(least, ordinals[i]);
  g_autofree PsIndexedKey *items = g_new(PsIndexedKey, n_values);
  for (guint32 i = 0; i < n_values; i++)
    items[i] = (PsIndexedKey){(guint64)ordinals[i] - (guint64)least, i};
  ps_sort_items(items, n_values);

  PsRanking ranking = {.sorted = g_new(PsDatum, n_values), .ranks = g_new(guint32, n_values)};
  for (guint32 i = 0; i < n_values; i++) {
    ranking.n_distinct += i == 0 || items[i].key != items[i - 1].key;
    ranking.sorted[ranking.n_distinct - 1].ordinal = (gint64)(items[i].key + (guint64)least);
    ranking.ranks[items[i].index] = ranking.n_distinct - 1;
  }
  return ranking;
}

static int compare_texts(const void *a, const void *b, void *texts) {
  return strcmp(((const char *const *)texts)[((const PsIndexedKey *)a)->index],
                ((const char *const *)texts)[((const PsIndexedKey *)b)->index]);
}

/* The first 8 bytes, as a number that sorts as they do. Its last byte is 0 if @text is shorter. */
static guint64 lead_of(const char *text) {
  guint64 lead = 0;
  memcpy(&lead, text, strnlen(text, sizeof lead));
  return GUINT64_FROM_BE(lead);
}

/* Sorts @items by the @texts that they index, whose first @depth bytes are the same. */
static void sort_texts(PsIndexedKey *items, guint32 n_items, const char *const *texts,
                       gsize depth) {
  if (n_items < FEW_TEXTS || depth >= MAX_RADIX_DEPTH) {
    qsort_r(items, n_items, sizeof *items, compare_texts, (void *)texts);
    return;
  }
  for (guint32 i = 0; i < n_items; i++) items[i].key = lead_of(texts[items[i].index] + depth);
  ps_sort_items(items, n_items);
  for (guint32 from = 0, to = 0; from < n_items; from = to) {
    guint64 lead = items[from].key;
    while (to < n_items && items[to].key == lead) to++;
    if (to - from > 1 && (guint8)lead != 0)
      sort_texts(items + from, to - from, texts, depth + sizeof lead);
  }
}

static PsRanking rank_texts(const PsColumnValues *values) {
  /* By code: first whether any value has it, then its rank. */
  g_autofree guint32 *rank_of = g_new0(guint32, values->n_texts);
  for (guint32 i = 0; i < values->n_values; i++) rank_of[values->codes[i]] = TRUE;
  g_autofree PsIndexedKey *items = g_new(PsIndexedKey, values->n_texts);
  guint32 n_used = 0;
  for (guint32 code = 0; code < values->n_texts; code++)
    if (rank_of[code]) items[n_used++] = (PsIndexedKey){.index = code};
  sort_texts(items, n_used, values->texts, 0);

  PsRanking ranking = {.sorted = g_new(PsDatum, n_used), .ranks = g_new(guint32, values->n_values)};
  for (guint32 i = 0; i < n_used; i++) {
    const char *text = values->texts[items[i].index];
    if (i == 0 || !g_str_equal(text, values->texts[items[i - 1].index]))
      ranking.sorted[ranking.n_distinct++].text = text;
    rank_of[items[i].index] = ranking.n_distinct - 1;
  }
  for (guint32 i = 0; i < values->n_values; i++) ranking.ranks[i] = rank_of[values->codes[i]];
  return ranking;
}

PsRanking ps_rank_values(PsType type, const PsColumnValues *values) {
  return type.kind == PS_TEXT ? rank_texts(values)
                              : rank_ordinals(values->ordinals, values->n_values);
}

void ps_ranking_clear(PsRanking *ranking) {
  g_free(ranking->sorted);
  g_free(ranking->ranks);
  *ranking = (PsRanking){0};
}
