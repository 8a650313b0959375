/* Sums and spreads of doubles can overflow, and no answer may hold an infinity. Threads: any. */
#pragma once
#include <math.h>

#include "storage/value/ps-value.h"

/* Follows the name of the value, with PS_ERROR_LIMIT. */
#define PS_OVERFLOW_MESSAGE " is too large for a double; leave out the largest values"

static inline gboolean ps_value_has_overflowed(const PsValue *value) {
  return value->type.kind == PS_DOUBLE && !isfinite(value->real);
}
