#include "compute/state/ps-gatherer.h"

enum { MOST_STATE_BYTES = 128 };

PsValue ps_gather_once(const PsMetric *metric, const PsDatum *values, gsize n_values,
                       const PsGatherContext *context) {
  const PsGatherer *gatherer = ps_gatherer(ps_gather_kind(metric, context->type));
  _Alignas(max_align_t) guint8 state[MOST_STATE_BYTES];
  g_assert(gatherer->state_bytes <= sizeof state);
  memset(state, 0, gatherer->state_bytes);
  gatherer->add(&(PsFeed){state, 0, NULL, values, n_values}, context);
  PsValue value = gatherer->finish(state, metric, context);
  if (value.type.kind == PS_TEXT) {
    while (strcmp(values->text, value.text) != 0) values++;
    value.text = values->text;
  }
  if (gatherer->clear != NULL) gatherer->clear(state);
  return value;
}

PsValue ps_value_restate(PsValue value, PsType type) {
  if (!ps_type_is_exact_number(value.type) || ps_type_equal(value.type, type)) return value;
  if (type.kind == PS_DOUBLE)
    return ps_value_double(
        (double)((long double)value.number / (long double)ps_power_of_ten(value.type.scale)));
  return (PsValue){.type = type,
                   .number = value.number * ps_power_of_ten(type.scale - value.type.scale)};
}
