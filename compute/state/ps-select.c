/* After Floyd and Rivest: a sample gives two values that almost surely enclose the rank, one pass
 * in vectors keeps only what lies between them, and quickselect finishes among those. */
#include "compute/state/ps-select.h"

#include "storage/value/ps-datum.h"

enum {
  SAMPLE_SIZE = 2048,
  WORTH_SAMPLING = 4 * SAMPLE_SIZE,
  MARGIN = 80, /* 3.5 standard deviations */
  SIEVE_WORDS = 32,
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
    g_assert(n_values > 0);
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

typedef struct {
  const PsKernels *kernels;
  gint64 least, greatest;
  GArray *kept;    /* the values between those, both included */
  guint64 n_below; /* the values below them */
} Sieve;

static void sift_words(Sieve *sieve, const gint64 *values, gsize n_words) {
  const PsKernels *kernels = sieve->kernels;
  guint64 mask[SIEVE_WORDS];
  memset(mask, G_MAXUINT8, sizeof mask);
  kernels->keep_range(mask, n_words, values, sizeof *values, (guint64)G_MININT64,
                      (guint64)sieve->greatest);
  sieve->n_below += kernels->count(mask, n_words);
  kernels->keep_range(mask, n_words, values, sizeof *values, (guint64)sieve->least,
                      (guint64)sieve->greatest);
  guint32 n_between = kernels->count(mask, n_words), positions[SIEVE_WORDS * 64 + PS_KERNEL_SLACK];
  sieve->n_below -= n_between;
  kernels->positions(mask, n_words, 0, positions);
  g_array_set_size(sieve->kept, sieve->kept->len + n_between);
  gint64 *out = &g_array_index(sieve->kept, gint64, sieve->kept->len - n_between);
  for (guint32 i = 0; i < n_between; i++) out[i] = values[positions[i]];
}

static void sift(Sieve *sieve, const PsValueRun *run) {
  for (; run != NULL; run = run->next) {
    const gint64 *value = run->values, *end = value + run->n_values;
    for (gsize n_words; (n_words = MIN((end - value) / 64, SIEVE_WORDS)) > 0; value += n_words * 64)
      sift_words(sieve, value, n_words);
    for (; value < end; value++) {
      sieve->n_below += *value < sieve->least;
      if (*value >= sieve->least && *value <= sieve->greatest)
        g_array_append_vals(sieve->kept, value, 1);
    }
  }
}

void ps_select_neighbours(const PsKernels *kernels, const PsValueRun *runs, guint64 count,
                          guint64 rank, gint64 *low, gint64 *high) {
  g_autoptr(GArray) kept = g_array_sized_new(FALSE, FALSE, sizeof(gint64), 1);
  Sieve sieve = {kernels, G_MININT64, G_MAXINT64, kept, 0};
  if (count >= WORTH_SAMPLING) {
    guess_bounds(runs, count, rank, &sieve.least, &sieve.greatest);
    sift(&sieve, runs);
  }
  guint64 n_below = sieve.n_below;
  if (rank < n_below || MIN(rank + 1, count - 1) >= n_below + kept->len) {
    g_array_set_size(kept, n_below = 0);
    for (; runs != NULL; runs = runs->next) g_array_append_vals(kept, runs->values, runs->n_values);
  }

  gint64 *values = (gint64 *)kept->data;
  rank -= n_below;
  *low = quickselect(values, kept->len, rank);
  gint64 next = rank + 1 < kept->len ? G_MAXINT64 : *low;
  for (gsize i = rank + 1; i < kept->len; i++) next = MIN(next, values[i]);
  *high = next;
}
