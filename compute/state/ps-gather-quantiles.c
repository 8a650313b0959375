/* Quantiles: exact, from all the values, and estimated, from a histogram of rounded ones. */
#include <stdlib.h>

#include "compute/state/ps-gatherer.h"
#include "storage/value/ps-arrays.h"

/* A level lies @fraction (of PS_LEVEL_ONE) of the way from the value at @rank to the next. */
typedef struct {
  guint64 rank;
  guint32 fraction;
} Place;

static Place place_of(guint32 level, guint64 count) {
  PsUint128 scaled = (PsUint128)level * (count - 1);
  return (Place){(guint64)(scaled / PS_LEVEL_ONE), (guint32)(scaled % PS_LEVEL_ONE)};
}

static PsValue between_doubles(double low, double high, Place place) {
  return ps_value_double((double)(low + ((long double)high - low) * place.fraction / PS_LEVEL_ONE));
}

/* With as many more decimals as the exact result needs. */
static PsValue between_decimals(gint64 low, gint64 high, guint scale, Place place) {
  PsValue value = {
      .type = {PS_DECIMAL, (guint8)(scale + PS_LEVEL_SCALE)},
      .number = (PsInt128)low * PS_LEVEL_ONE + ((PsInt128)high - low) * place.fraction};
  for (; value.type.scale > scale && value.number % 10 == 0; value.type.scale--) value.number /= 10;
  return value;
}

enum { MIN_RUN_VALUES = 4, MAX_RUN_VALUES = 1 << 13 };

static PsValueRun *run_with_room(PsSamples *samples, gsize n_coming, PsBudget *budget) {
  if (samples->runs != NULL && samples->runs->n_values < samples->runs->capacity)
    return samples->runs;
  gsize capacity = CLAMP(MAX(samples->count, n_coming), MIN_RUN_VALUES, MAX_RUN_VALUES);
  gsize n_bytes = sizeof(PsValueRun) + capacity * sizeof(gint64);
  PsValueRun *run = g_malloc(n_bytes);
  *run = (PsValueRun){samples->runs, 0, (guint32)capacity};
  ps_budget_charge(budget, (gssize)n_bytes);
  return samples->runs = run;
}

static inline void append(PsSamples *samples, const PsDatum *values, gsize n_values,
                          PsBudget *budget) {
  while (n_values > 0) {
    PsValueRun *run = run_with_room(samples, n_values, budget);
    guint32 n_fitting = (guint32)MIN(n_values, run->capacity - run->n_values);
    for (guint32 i = 0; i < n_fitting; i++) run->values[run->n_values + i] = values[i].ordinal;
    run->n_values += n_fitting;
    samples->count += n_fitting;
    values += n_fitting;
    n_values -= n_fitting;
  }
}

static void samples_add(const PsFeed *feed, const PsGatherContext *context) {
  if (feed->groups == NULL)
    append((PsSamples *)feed->states, feed->values, feed->n_values, context->budget);
  for (gsize i = 0; feed->groups != NULL && i < feed->n_values; i++)
    append(ps_feed_state(feed, i), &feed->values[i], 1, context->budget);
}

static void samples_merge(gpointer data, gpointer other_data,
                          G_GNUC_UNUSED const PsGatherContext *context) {
  PsSamples *samples = data, *other = other_data;
  PsValueRun **end = &other->runs;
  while (*end != NULL) end = &(*end)->next;
  *end = samples->runs;
  samples->runs = g_steal_pointer(&other->runs);
  samples->count += other->count;
  ps_bins_merge(&samples->bins, &other->bins);
}

static PsValue samples_finish(gconstpointer data, const PsMetric *metric,
                              const PsGatherContext *context) {
  const PsSamples *samples = data;
  guint64 count = samples->count > 0 ? samples->count : ps_bins_count_values(&samples->bins);
  if (count == 0) return (PsValue){0};
  Place place = place_of(metric->level, count);
  gint64 low, high;
  if (samples->count > 0) {
    ps_select_neighbours(context->kernels, samples->runs, count, place.rank, &low, &high);
  } else {
    low = ps_bins_value_at(&samples->bins, place.rank);
    high = ps_bins_value_at(&samples->bins, place.rank + (place.fraction > 0));
  }
  if (context->type.kind != PS_DOUBLE)
    return between_decimals(low, high, context->type.scale, place);
  return between_doubles(ps_ordinal_to_double(low), ps_ordinal_to_double(high), place);
}

static void samples_put(gconstpointer data, GString *out,
                        G_GNUC_UNUSED const PsGatherContext *context) {
  ps_bins_put(&((const PsSamples *)data)->bins, out);
}

static void samples_take(gpointer data, PsReader *reader, const PsGatherContext *context) {
  ps_bins_take(&((PsSamples *)data)->bins, reader, context->budget);
}

static void drop_values(PsSamples *samples) {
  for (PsValueRun *run = g_steal_pointer(&samples->runs), *next; run != NULL; run = next) {
    next = run->next;
    g_free(run);
  }
  samples->count = 0;
}

static void samples_clear(gpointer data) {
  drop_values(data);
  ps_bins_clear(&((PsSamples *)data)->bins);
}

static gsize samples_measure(gconstpointer data) {
  const PsSamples *samples = data;
  return samples->count * sizeof(gint64) + ps_bins_measure(&samples->bins);
}

const PsGatherer ps_gather_samples = {sizeof(PsSamples), PS_AS_DATA,     samples_add,
                                      samples_merge,     samples_finish, samples_put,
                                      samples_take,      samples_clear,  samples_measure};

void ps_samples_bin(PsSamples *samples, const PsBins *within, gsize most_bins, PsBudget *budget) {
  ps_bins_add(&samples->bins, samples->runs, within, most_bins, budget);
  ps_budget_charge(budget, -(gssize)(samples->count * sizeof(gint64)));
  drop_values(samples);
}

void ps_samples_pick(const PsSamples *samples, guint32 level, PsSamples *wanted) {
  Place place = place_of(level, ps_bins_count_values(&samples->bins));
  ps_bins_pick(&samples->bins, place.rank, &wanted->bins);
  ps_bins_pick(&samples->bins, place.rank + (place.fraction > 0), &wanted->bins);
}

/* A bucket is a double rounded to 8 bits of fraction, which is within 0.2% of it. A slot of this
 * hash table holds a bucket above its count, so that slots sort as their values do. */
typedef struct {
  guint64 *slots;
  guint32 n_slots, n_used;
} Histogram;

enum {
  COUNT_BITS = 44,
  ZERO_BUCKET = 1 << 19,
  GREATEST_MAGNITUDE = (0x7FF << 8) - 1,
  MIN_SLOTS = 4
};

#define COUNT_MASK (((guint64)1 << COUNT_BITS) - 1)

static guint64 bucket_of(double real) {
  gint64 ordinal = ps_ordinal_from_double(real);
  gint64 magnitude =
      MIN((ABS(ordinal) + ((gint64)1 << (COUNT_BITS - 1))) >> COUNT_BITS, GREATEST_MAGNITUDE);
  return (guint64)(ZERO_BUCKET + (ordinal < 0 ? -magnitude : magnitude));
}

static double value_of(guint64 slot) {
  return ps_ordinal_to_double(((gint64)(slot >> COUNT_BITS) - ZERO_BUCKET) *
                              ((gint64)1 << COUNT_BITS));
}

static void add_slot(Histogram *histogram, guint64 added, PsBudget *budget) {
  if (histogram->n_used * 2 >= histogram->n_slots) {
    Histogram old = *histogram;
    guint32 n_slots = MAX(old.n_slots * 2, MIN_SLOTS);
    *histogram = (Histogram){g_new0(guint64, n_slots), n_slots, 0};
    ps_budget_charge(budget, (gssize)((n_slots - old.n_slots) * sizeof(guint64)));
    for (guint32 i = 0; i < old.n_slots; i++)
      if (old.slots[i] != 0) add_slot(histogram, old.slots[i], budget);
    g_free(old.slots);
  }
  guint64 bucket = added >> COUNT_BITS, *slots = histogram->slots;
  gsize mask = histogram->n_slots - 1, at = bucket * PS_GOLDEN_RATIO >> 32 & mask;
  while (slots[at] != 0 && slots[at] >> COUNT_BITS != bucket) at = (at + 1) & mask;
  histogram->n_used += slots[at] == 0;
  slots[at] = added + (slots[at] & COUNT_MASK);
}

static void histogram_add(const PsFeed *feed, const PsGatherContext *context) {
  double unit = (double)ps_power_of_ten(context->type.scale);
  for (gsize i = 0; i < feed->n_values; i++) {
    gint64 ordinal = feed->values[i].ordinal;
    double real =
        context->type.kind == PS_DOUBLE ? ps_ordinal_to_double(ordinal) : (double)ordinal / unit;
    add_slot(ps_feed_state(feed, i), bucket_of(real) << COUNT_BITS | 1, context->budget);
  }
}

static void histogram_merge(gpointer state, gpointer other_data, const PsGatherContext *context) {
  const Histogram *other = other_data;
  for (guint32 i = 0; i < other->n_slots; i++)
    if (other->slots[i] != 0) add_slot(state, other->slots[i], context->budget);
}

static double value_at(const guint64 *sorted, guint64 rank) {
  for (; rank >= (*sorted & COUNT_MASK); sorted++) rank -= *sorted & COUNT_MASK;
  return value_of(*sorted);
}

static PsValue histogram_finish(gconstpointer data, const PsMetric *metric,
                                G_GNUC_UNUSED const PsGatherContext *context) {
  const Histogram *histogram = data;
  guint64 count = 0;
  for (guint32 i = 0; i < histogram->n_slots; i++) count += histogram->slots[i] & COUNT_MASK;
  if (count == 0) return (PsValue){0};
  g_autofree guint64 *sorted = g_memdup2(histogram->slots, histogram->n_slots * sizeof *sorted);
  qsort(sorted, histogram->n_slots, sizeof *sorted, ps_order_u64s);
  Place place = place_of(metric->level, count);
  return between_doubles(value_at(sorted, place.rank),
                         value_at(sorted, MIN(place.rank + 1, count - 1)), place);
}

static void histogram_put(gconstpointer data, GString *out,
                          G_GNUC_UNUSED const PsGatherContext *context) {
  const Histogram *histogram = data;
  for (guint32 i = 0; i < histogram->n_slots; i++)
    if (histogram->slots[i] != 0) ps_put_u64(out, histogram->slots[i]);
  ps_put_u64(out, 0);
}

static void histogram_take(gpointer state, PsReader *reader, const PsGatherContext *context) {
  for (guint64 slot; (slot = ps_take_u64(reader)) != 0;) add_slot(state, slot, context->budget);
}

static void histogram_clear(gpointer data) {
  g_free(((Histogram *)data)->slots);
}

static gsize histogram_measure(gconstpointer data) {
  return ((const Histogram *)data)->n_slots * sizeof(guint64);
}

const PsGatherer ps_gather_histogram = {sizeof(Histogram), PS_AS_DATA,       histogram_add,
                                        histogram_merge,   histogram_finish, histogram_put,
                                        histogram_take,    histogram_clear,  histogram_measure};
