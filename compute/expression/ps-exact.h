/* Integers and decimals of up to 38 digits, each held as its value times 10^scale.
 * Threads: any. */
#pragma once
#include "storage/value/ps-value.h"

enum { PS_MAX_EXACT_DIGITS = 38 };

/* The least number with too many digits. */
#define PS_EXACT_LIMIT ((PsInt128)10000000000000000000U * 10000000000000000000U)

static inline gboolean ps_exact_fits(PsInt128 number) {
  return number > -PS_EXACT_LIMIT && number < PS_EXACT_LIMIT;
}

static inline gboolean ps_fits_64_bits(PsInt128 number) {
  return number == (gint64)number;
}

static inline gboolean ps_exact_multiply(PsInt128 a, PsInt128 b, PsInt128 *product) {
  return !__builtin_mul_overflow(a, b, product) && ps_exact_fits(*product);
}

/* Toward zero. Dividing 128 bits is a library call, and few numbers need it. */
static inline PsInt128 ps_exact_quotient(PsInt128 dividend, PsInt128 divisor) {
  if (ps_fits_64_bits(dividend) && ps_fits_64_bits(divisor) && divisor != -1)
    return (gint64)dividend / (gint64)divisor;
  return dividend / divisor;
}

typedef enum {
  PS_ROUND_NEAREST, /* a half goes away from zero */
  PS_ROUND_DOWN,
  PS_ROUND_UP,
  PS_ROUND_TO_ZERO,
} PsRounding;

/* @divisor is positive. */
PsInt128 ps_exact_divide(PsInt128 dividend, PsInt128 divisor, PsRounding rounding);

/* Rounds to the nearest. Returns FALSE if the result has too many digits. */
gboolean ps_exact_rescale(PsInt128 number, guint from_scale, guint to_scale, PsInt128 *rescaled);

/* The nearest double. */
double ps_exact_to_double(PsInt128 number, guint scale);

/* A number as it is written. */
typedef struct {
  gboolean is_negative, has_point, has_exponent;
  const char *digits; /* borrowed; with the point among them */
  gint64 n_whole_digits, n_decimals, exponent;
} PsNumeral;

/* Reads all of @text, which may have spaces at its ends. */
gboolean ps_numeral_scan(const char *text, PsNumeral *numeral);

/* Rounds to the nearest. Returns FALSE if the result has too many digits. */
gboolean ps_numeral_to_exact(const PsNumeral *numeral, guint scale, PsInt128 *number);

/* Returns FALSE if it is too large. */
gboolean ps_numeral_to_double(const PsNumeral *numeral, double *real);
