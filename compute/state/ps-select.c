/* After Floyd and Rivest: a sample gives two values that almost surely enclose the rank, one pass
 * without branches keeps only what lies between them, and quickselect finishes among those. */
#include "compute/state/ps-select.h"

#include "storage/value/ps-datum.h"

enum {
  SAMPLE_SIZE = 2048,
  WORTH_SAMPLING = 4 * SAMPLE_SIZE,
  MARGIN = 80 /* 3.5 standard deviations */
};

/* Moves the values below @pivot, or also those equal to it, to the front. Returns how many. */
static gsize partition(gint64 *values, gsize n_values, gint64 pivot, gboolean or_equal) {
  gsize n_front = 0;
  for (gsize i = 0; i < n_values; i++) {
    gint64 value = values[i];
    values[i] = values[n_front];
    values[n_front] = value;
    n_front += or_equal ? value <= pivot : value < pivot;
  }
  return n_front;
}

/* Afterwards no value before @rank is greater than the one there, and none after it is less. */
static gint64 quickselect(gint64 *values, gsize n_values, gsize rank) {
  for (guint64 round = 1;; round++) {
    g_assert(rank < n_values);
    gint64 pivot = values[ps_mix_bits(round + n_values) % n_values];
    gsize n_front = partition(values, n_values, pivot, FALSE);
    if (rank < n_front) {
      n_values = n_front;
      continue;
    }
    if (n_front == 0 && rank < (n_front = partition(values, n_values, pivot, TRUE))) return pivot;
    values += n_front;
    n_values -= n_front;
    rank -= n_front;
  }
}

static void guess_bounds(const PsValueRun *run, guint64 count, guint64 rank, gint64 *least,
                         gint64 *greatest) {
  gint64 sample[SAMPLE_SIZE];
  guint64 step = count / SAMPLE_SIZE, n_skipped = 0;
  for (gsize i = 0; i < SAMPLE_SIZE; i++) {
    guint64 index = i * count / SAMPLE_SIZE + ps_mix_bits(i) % step;
    for (; index - n_skipped >= run->n_values; run = run->next) n_skipped += run->n_values;
    sample[i] = run->values[index - n_skipped];
  }
  gsize middle = rank * SAMPLE_SIZE / count;
  if (middle >= MARGIN) *least = quickselect(sample, SAMPLE_SIZE, middle - MARGIN);
  if (middle + MARGIN < SAMPLE_SIZE) *greatest = quickselect(sample, SAMPLE_SIZE, middle + MARGIN);
}

/* Returns: how many values are below @least. */
static guint64 keep_between(const PsValueRun *run, gint64 least, gint64 greatest, GArray *kept) {
  guint64 n_below = 0, span = (guint64)greatest - (guint64)least;
  gsize n_kept = 0;
  for (; run != NULL; run = run->next) {
    gint64 *out = (gint64 *)g_array_set_size(kept, (guint)(n_kept + run->n_values))->data;
    for (guint32 i = 0, n_values = run->n_values; i < n_values; i++) {
      gint64 value = out[n_kept] = run->values[i];
      n_kept += (guint64)value - (guint64)least <= span;
      n_below += value < least;
    }
  }
  g_array_set_size(kept, (guint)n_kept);
  return n_below;
}

void ps_select_neighbours(const PsValueRun *runs, guint64 count, guint64 rank, gint64 *low,
                          gint64 *high) {
  gint64 least = G_MININT64, greatest = G_MAXINT64;
  if (count >= WORTH_SAMPLING) guess_bounds(runs, count, rank, &least, &greatest);
  g_autoptr(GArray) kept = g_array_sized_new(FALSE, FALSE, sizeof(gint64), 1);
  guint64 n_below = keep_between(runs, least, greatest, kept);
  if (rank < n_below || MIN(rank + 1, count - 1) >= n_below + kept->len)
    n_below = keep_between(runs, G_MININT64, G_MAXINT64, kept);

  gint64 *values = (gint64 *)kept->data;
  rank -= n_below;
  *low = quickselect(values, kept->len, rank);
  gint64 next = rank + 1 < kept->len ? G_MAXINT64 : *low;
  for (gsize i = rank + 1; i < kept->len; i++) next = MIN(next, values[i]);
  *high = next;
}
