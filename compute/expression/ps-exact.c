#include "compute/expression/ps-exact.h"

#include <float.h>
#include <math.h>

enum {
  MAX_EXACT_DOUBLE_POWER = 22, /* of ten */
  HUGE_EXPONENT = 1 << 28,     /* more than any text has digits */
};

PsInt128 ps_exact_divide(PsInt128 dividend, PsInt128 divisor, PsRounding rounding) {
  PsInt128 quotient = ps_exact_quotient(dividend, divisor), rest = dividend - quotient * divisor;
  switch (rounding) {
    case PS_ROUND_NEAREST:
      return ABS(rest) >= divisor - ABS(rest) ? quotient + (rest < 0 ? -1 : 1) : quotient;
    case PS_ROUND_DOWN:
      return quotient - (rest < 0);
    case PS_ROUND_UP:
      return quotient + (rest > 0);
    case PS_ROUND_TO_ZERO:
      break;
  }
  return quotient;
}

gboolean ps_exact_rescale(PsInt128 number, guint from_scale, guint to_scale, PsInt128 *rescaled) {
  if (to_scale >= from_scale)
    return ps_exact_multiply(number, ps_power_of_ten(to_scale - from_scale), rescaled);
  *rescaled = ps_exact_divide(number, ps_power_of_ten(from_scale - to_scale), PS_ROUND_NEAREST);
  return TRUE;
}

double ps_exact_to_double(PsInt128 number, guint scale) {
  if (scale == 0) return (double)number;
  if (ABS(number) <= (gint64)1 << DBL_MANT_DIG && scale <= MAX_EXACT_DOUBLE_POWER)
    return (double)(gint64)number / (double)ps_power_of_ten(scale);
  /* Converting and then dividing would round twice. */
  g_autofree char *text =
      ps_value_to_text(&(PsValue){.type = {PS_DECIMAL, (guint8)scale}, .number = number});
  return g_ascii_strtod(text, NULL);
}

static gint64 skip_digits(const char **text) {
  const char *start = *text;
  while (g_ascii_isdigit(**text)) ++*text;
  return *text - start;
}

/* Returns: whether it is a minus. */
static gboolean skip_sign(const char **text) {
  return (**text == '-' || **text == '+') && *(*text)++ == '-';
}

static gboolean scan_exponent(const char **text, gint64 *exponent) {
  gboolean is_negative = skip_sign(text);
  if (!g_ascii_isdigit(**text)) return FALSE;
  for (; g_ascii_isdigit(**text); ++*text)
    *exponent = MIN(*exponent * 10 + (**text - '0'), HUGE_EXPONENT);
  if (is_negative) *exponent = -*exponent;
  return TRUE;
}

gboolean ps_numeral_scan(const char *text, PsNumeral *numeral) {
  while (g_ascii_isspace(*text)) text++;
  *numeral = (PsNumeral){.is_negative = skip_sign(&text)};
  numeral->digits = text;
  numeral->n_whole_digits = skip_digits(&text);
  numeral->has_point = *text == '.';
  text += numeral->has_point;
  numeral->n_decimals = skip_digits(&text);
  numeral->has_exponent = *text == 'e' || *text == 'E';
  text += numeral->has_exponent;
  if (numeral->has_exponent && !scan_exponent(&text, &numeral->exponent)) return FALSE;
  while (g_ascii_isspace(*text)) text++;
  return *text == '\0' && numeral->n_whole_digits + numeral->n_decimals > 0;
}

/* Zeros go on for ever on both sides of what is written. */
static int digit_at(const PsNumeral *numeral, gint64 index) {
  if (index < 0 || index >= numeral->n_whole_digits + numeral->n_decimals) return 0;
  return numeral->digits[index + (index >= numeral->n_whole_digits)] - '0';
}

gboolean ps_numeral_to_exact(const PsNumeral *numeral, guint scale, PsInt128 *number) {
  gint64 n_written = numeral->n_whole_digits + numeral->n_decimals;
  gint64 n_kept = numeral->n_whole_digits + numeral->exponent + scale;
  PsInt128 size = 0;
  for (gint64 i = 0; i < n_kept && (i < n_written || size != 0); i++) {
    if (size >= PS_EXACT_LIMIT / 10) return FALSE;
    size = size * 10 + digit_at(numeral, i);
  }
  size += digit_at(numeral, n_kept) >= 5;
  *number = numeral->is_negative ? -size : size;
  return ps_exact_fits(size);
}

gboolean ps_numeral_to_double(const PsNumeral *numeral, double *real) {
  double size = g_ascii_strtod(numeral->digits, NULL);
  *real = numeral->is_negative ? 0 - size : size;
  return isfinite(size);
}
