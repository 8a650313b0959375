#include "compute/state/ps-sort.h"

#include <stdlib.h>
#include <string.h>

enum { FEW_ITEMS = 48, MOST_RADIX_BYTES = 64 };

static void sort_few(PsSortItem *items, gsize n_items) {
  for (gsize i = 1; i < n_items; i++) {
    PsSortItem item = items[i];
    gsize at = i;
    for (; at > 0 && items[at - 1].key > item.key; at--) items[at] = items[at - 1];
    items[at] = item;
  }
}

static void sort_by_byte(const PsSortItem *from, PsSortItem *to, gsize n_items, guint shift) {
  gsize starts[G_MAXUINT8 + 2] = {0};
  for (gsize i = 0; i < n_items; i++) starts[(guint8)(from[i].key >> shift) + 1]++;
  for (guint byte = 1; byte <= G_MAXUINT8; byte++) starts[byte] += starts[byte - 1];
  for (gsize i = 0; i < n_items; i++) to[starts[(guint8)(from[i].key >> shift)]++] = from[i];
}

void ps_sort_by_key(PsSortItem *items, gsize n_items) {
  if (n_items <= FEW_ITEMS) {
    sort_few(items, n_items);
    return;
  }
  guint64 varying = 0;
  for (gsize i = 1; i < n_items; i++) varying |= items[i].key ^ items[0].key;
  g_autofree PsSortItem *spare = g_new(PsSortItem, n_items);
  PsSortItem *sorted = items;
  for (guint shift = 0; shift < 64; shift += 8) {
    if ((guint8)(varying >> shift) == 0) continue;
    PsSortItem *next = sorted == items ? spare : items;
    sort_by_byte(sorted, next, n_items, shift);
    sorted = next;
  }
  if (sorted != items) memcpy(items, sorted, n_items * sizeof *items);
}

static int compare_texts(const void *a, const void *b) {
  return strcmp(((const PsSortItem *)a)->text, ((const PsSortItem *)b)->text);
}

static guint64 first_eight_bytes(const char *text) {
  guint64 bytes = 0;
  memcpy(&bytes, text, strnlen(text, sizeof bytes));
  return GUINT64_FROM_BE(bytes);
}

/* The texts agree in their first @n_shared bytes. */
static void sort_tails(PsSortItem *items, gsize n_items, gsize n_shared) {
  if (n_shared >= MOST_RADIX_BYTES) {
    qsort(items, n_items, sizeof *items, compare_texts);
    return;
  }
  for (gsize i = 0; i < n_items; i++) items[i].key = first_eight_bytes(items[i].text + n_shared);
  ps_sort_by_key(items, n_items);
  for (gsize from = 0, to = 0; from < n_items; from = to) {
    while (to < n_items && items[to].key == items[from].key) to++;
    gboolean go_on = (guint8)items[from].key != 0;
    if (go_on && to - from > 1) sort_tails(items + from, to - from, n_shared + sizeof(guint64));
  }
}

void ps_sort_by_text(PsSortItem *items, gsize n_items) {
  sort_tails(items, n_items, 0);
}
