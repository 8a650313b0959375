/* States of a fixed size: counts, sums, spreads and extremes. */
#include <math.h>

#include "compute/state/ps-gatherer.h"

static const PsValue null_value = {.type = {PS_NULL, 0}};

/* @spread is the sum of squared distances from the mean. */
static PsValue finish_spread(PsFunction function, long double spread, guint64 count) {
  gboolean is_sample = function == PS_VARIANCE || function == PS_STDDEV;
  if (is_sample && count < 2) return null_value;
  long double variance = MAX(spread, 0) / (long double)(count - (guint64)is_sample);
  return ps_value_double(
      (double)(function == PS_STDDEV || function == PS_STDDEV_POP ? sqrtl(variance) : variance));
}

static void count_add(const PsFeed *feed, G_GNUC_UNUSED const PsGatherContext *context) {
  for (gsize i = 0; i < feed->n_values; i++) ((PsSum *)ps_feed_state(feed, i))->count++;
}

static void sum_add(const PsFeed *feed, G_GNUC_UNUSED const PsGatherContext *context) {
  if (feed->groups == NULL) {
    PsSum *state = (PsSum *)feed->states;
    PsInt128 sum = state->sum;
    for (gsize i = 0; i < feed->n_values; i++) sum += feed->values[i].ordinal;
    *state = (PsSum){sum, state->count + feed->n_values};
    return;
  }
  for (gsize i = 0; i < feed->n_values; i++) {
    PsSum *state = ps_feed_state(feed, i);
    state->sum += feed->values[i].ordinal;
    state->count++;
  }
}

static void sum_merge(gpointer state, gpointer other,
                      G_GNUC_UNUSED const PsGatherContext *context) {
  ((PsSum *)state)->sum += ((PsSum *)other)->sum;
  ((PsSum *)state)->count += ((PsSum *)other)->count;
}

static PsValue sum_finish(gconstpointer data, const PsMetric *metric,
                          const PsGatherContext *context) {
  const PsSum *state = data;
  if (metric->function == PS_COUNT) return ps_value_integer(state->count);
  if (state->count == 0) return null_value;
  if (metric->function == PS_SUM) return (PsValue){.type = context->type, .number = state->sum};
  return ps_value_double(
      (double)((long double)state->sum /
               (long double)(ps_power_of_ten(context->type.scale) * state->count)));
}

const PsGatherer ps_gather_count = {.state_bytes = sizeof(PsSum),
                                    .form = PS_AS_CODES,
                                    .add = count_add,
                                    .merge = sum_merge,
                                    .finish = sum_finish};
const PsGatherer ps_gather_sum = {.state_bytes = sizeof(PsSum),
                                  .form = PS_AS_DATA,
                                  .add = sum_add,
                                  .merge = sum_merge,
                                  .finish = sum_finish};

static void moments_add(const PsFeed *feed, G_GNUC_UNUSED const PsGatherContext *context) {
  for (gsize i = 0; i < feed->n_values; i++)
    ps_moments_add(ps_feed_state(feed, i), feed->values[i].ordinal);
}

static void moments_merge(gpointer state, gpointer other,
                          G_GNUC_UNUSED const PsGatherContext *context) {
  ps_moments_merge(state, other);
}

static PsValue moments_finish(gconstpointer data, const PsMetric *metric,
                              const PsGatherContext *context) {
  const PsMoments *state = data;
  if (metric->function <= PS_AVG || state->count == 0)
    return sum_finish(&(PsSum){state->sum, state->count}, metric, context);
  if (metric->function == PS_MIN || metric->function == PS_MAX)
    return ps_value_from_ordinal(
        context->type, metric->function == PS_MIN ? state->min : state->max, context->zone);
  return finish_spread(
      metric->function,
      ps_moments_spread(state) / (long double)ps_power_of_ten(2 * context->type.scale),
      state->count);
}

const PsGatherer ps_gather_moments = {.state_bytes = sizeof(PsMoments),
                                      .form = PS_AS_DATA,
                                      .add = moments_add,
                                      .merge = moments_merge,
                                      .finish = moments_finish};

/* Distances are measured from one of the values, so that a large mean does not cancel the spread.
 */
typedef struct {
  long double sum, distances, squares;
  double origin, min, max;
  guint64 count;
} Reals;

static inline void add_real(Reals *state, double real) {
  if (state->count++ == 0) state->origin = state->min = state->max = real;
  long double distance = (long double)real - state->origin;
  state->sum += real;
  state->distances += distance;
  state->squares += distance * distance;
  state->min = MIN(state->min, real);
  state->max = MAX(state->max, real);
}

static void reals_add(const PsFeed *feed, G_GNUC_UNUSED const PsGatherContext *context) {
  if (feed->groups != NULL) {
    for (gsize i = 0; i < feed->n_values; i++)
      add_real(ps_feed_state(feed, i), ps_ordinal_to_double(feed->values[i].ordinal));
    return;
  }
  /* A local copy stays in registers; storing a long double is slow. */
  Reals state = *(Reals *)feed->states;
  for (gsize i = 0; i < feed->n_values; i++)
    add_real(&state, ps_ordinal_to_double(feed->values[i].ordinal));
  *(Reals *)feed->states = state;
}

static void reals_merge(gpointer data, gpointer other_data,
                        G_GNUC_UNUSED const PsGatherContext *context) {
  Reals *state = data;
  const Reals *other = other_data;
  if (state->count == 0 || other->count == 0) {
    if (other->count > 0) *state = *other;
    return;
  }
  long double shift = (long double)other->origin - state->origin;
  state->sum += other->sum;
  state->squares += other->squares + shift * (2 * other->distances + shift * other->count);
  state->distances += other->distances + shift * other->count;
  state->min = MIN(state->min, other->min);
  state->max = MAX(state->max, other->max);
  state->count += other->count;
}

static PsValue reals_finish(gconstpointer data, const PsMetric *metric,
                            G_GNUC_UNUSED const PsGatherContext *context) {
  const Reals *state = data;
  if (metric->function == PS_COUNT) return ps_value_integer(state->count);
  if (state->count == 0) return null_value;
  switch (metric->function) {
    case PS_SUM:
      return ps_value_double((double)state->sum);
    case PS_AVG:
      return ps_value_double((double)(state->sum / state->count));
    case PS_MIN:
      return ps_value_double(state->min);
    case PS_MAX:
      return ps_value_double(state->max);
    default:
      return finish_spread(metric->function,
                           state->squares - state->distances * state->distances / state->count,
                           state->count);
  }
}

const PsGatherer ps_gather_reals = {.state_bytes = sizeof(Reals),
                                    .form = PS_AS_DATA,
                                    .add = reals_add,
                                    .merge = reals_merge,
                                    .finish = reals_finish};

typedef struct {
  char *min, *max;
  guint64 count;
} Extremes;

static void replace_text(char **kept, const char *text, PsBudget *budget) {
  ps_budget_charge(budget, (gssize)strlen(text) - (*kept != NULL ? (gssize)strlen(*kept) : 0));
  g_free(*kept);
  *kept = g_strdup(text);
}

static void widen_extremes(Extremes *state, const char *min, const char *max, guint64 count,
                           PsBudget *budget) {
  if (state->count == 0 || strcmp(min, state->min) < 0) replace_text(&state->min, min, budget);
  if (state->count == 0 || strcmp(max, state->max) > 0) replace_text(&state->max, max, budget);
  state->count += count;
}

static void extremes_add(const PsFeed *feed, const PsGatherContext *context) {
  for (gsize i = 0; i < feed->n_values; i++)
    widen_extremes(ps_feed_state(feed, i), feed->values[i].text, feed->values[i].text, 1,
                   context->budget);
}

static void extremes_merge(gpointer state, gpointer other_data, const PsGatherContext *context) {
  const Extremes *other = other_data;
  if (other->count > 0)
    widen_extremes(state, other->min, other->max, other->count, context->budget);
}

static PsValue extremes_finish(gconstpointer data, const PsMetric *metric,
                               G_GNUC_UNUSED const PsGatherContext *context) {
  const Extremes *state = data;
  if (metric->function == PS_COUNT) return ps_value_integer(state->count);
  return state->count == 0 ? null_value
                           : ps_value_text(metric->function == PS_MIN ? state->min : state->max);
}

static void extremes_put(gconstpointer data, GString *out,
                         G_GNUC_UNUSED const PsGatherContext *context) {
  const Extremes *state = data;
  ps_put_u64(out, state->count);
  ps_put_text(out, state->count > 0 ? state->min : "");
  ps_put_text(out, state->count > 0 ? state->max : "");
}

static void extremes_take(gpointer state, PsReader *reader, const PsGatherContext *context) {
  guint64 count = ps_take_u64(reader);
  const char *min = ps_take_text(reader), *max = ps_take_text(reader);
  if (count > 0) widen_extremes(state, min, max, count, context->budget);
}

static void extremes_clear(gpointer data) {
  g_free(((Extremes *)data)->min);
  g_free(((Extremes *)data)->max);
}

static gsize extremes_measure(gconstpointer data) {
  const Extremes *state = data;
  return state->min != NULL ? strlen(state->min) + strlen(state->max) : 0;
}

const PsGatherer ps_gather_extremes = {sizeof(Extremes), PS_AS_DATA,      extremes_add,
                                       extremes_merge,   extremes_finish, extremes_put,
                                       extremes_take,    extremes_clear,  extremes_measure};
