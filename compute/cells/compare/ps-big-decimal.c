#include "compute/cells/compare/ps-big-decimal.h"

typedef struct {
  int sign;
  gint64 magnitude; /* how many digits stand before the point */
  int n_digits;
  guint8 digits[3 * PS_MAX_BIG_DECIMAL_BYTES]; /* least first; a byte makes fewer than three */
} Decimal;

static void multiply_and_add(Decimal *number, guint factor, guint carry) {
  for (int i = 0; i < number->n_digits; i++, carry /= 10) {
    carry += number->digits[i] * factor;
    number->digits[i] = carry % 10;
  }
  for (; carry > 0; carry /= 10) number->digits[number->n_digits++] = carry % 10;
}

static void read_decimal(PsBlob blob, Decimal *number) {
  gint32 scale;
  memcpy(&scale, blob.bytes, sizeof scale);
  gboolean is_negative = blob.bytes[sizeof scale] > G_MAXINT8;
  number->n_digits = 0;
  for (gsize i = sizeof scale; i < blob.length; i++)
    multiply_and_add(number, 256, is_negative ? G_MAXUINT8 - blob.bytes[i] : blob.bytes[i]);
  if (is_negative) multiply_and_add(number, 1, 1);
  number->sign = is_negative ? -1 : number->n_digits > 0;
  number->magnitude = (gint64)number->n_digits - GINT32_FROM_BE(scale);
}

static int leading_digit(const Decimal *number, int rank) {
  return rank < number->n_digits ? number->digits[number->n_digits - 1 - rank] : 0;
}

int ps_big_decimal_compare(PsBlob a, PsBlob b) {
  Decimal left, right;
  read_decimal(a, &left);
  read_decimal(b, &right);
  if (left.sign != right.sign) return left.sign - right.sign;
  int order = (left.magnitude > right.magnitude) - (left.magnitude < right.magnitude);
  for (int i = 0; order == 0 && i < MAX(left.n_digits, right.n_digits); i++)
    order = leading_digit(&left, i) - leading_digit(&right, i);
  return left.sign * order;
}
