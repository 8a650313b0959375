#include "storage/value/ps-moments.h"

/* 256-bit arithmetic wraps, so a negative term is fine as long as the total is not negative. */

static PsUint256 wide_add(PsUint256 a, PsUint256 b) {
  a.high += b.high + __builtin_add_overflow(a.low, b.low, &a.low);
  return a;
}

static PsUint256 wide_negate(PsUint256 a) {
  return wide_add((PsUint256){~a.low, ~a.high}, (PsUint256){1, 0});
}

static PsUint256 wide_multiply(PsUint128 a, PsUint128 b) {
  PsUint128 a0 = (guint64)a, a1 = a >> 64, b0 = (guint64)b, b1 = b >> 64;
  PsUint256 product = {a0 * b0, a1 * b1};
  product = wide_add(product, (PsUint256){a0 * b1 << 64, a0 * b1 >> 64});
  return wide_add(product, (PsUint256){a1 * b0 << 64, a1 * b0 >> 64});
}

static PsUint256 wide_multiply_signed(PsInt128 a, PsInt128 b) {
  PsUint256 magnitude = wide_multiply((PsUint128)ABS(a), (PsUint128)ABS(b));
  return (a < 0) != (b < 0) ? wide_negate(magnitude) : magnitude;
}

void ps_moments_merge(PsMoments *moments, const PsMoments *other) {
  if (other->count == 0) return;
  moments->min = moments->count == 0 ? other->min : MIN(moments->min, other->min);
  moments->max = moments->count == 0 ? other->max : MAX(moments->max, other->max);
  moments->count += other->count;
  moments->sum += other->sum;
  moments->squares = wide_add(moments->squares, other->squares);
}

void ps_moments_add_codes(PsMoments *moments, gint64 base, const PsCodeMoments *codes) {
  if (codes->count == 0) return;
  /* The squares of base + code add up to base * (n * base + 2 * sum) + squares. */
  PsInt128 sum = (PsInt128)base * codes->count + codes->sum;
  PsMoments shifted = {
      .sum = sum,
      .squares =
          wide_add(wide_multiply_signed(base, sum + codes->sum), (PsUint256){codes->squares, 0}),
      .count = codes->count,
      .min = base + codes->min,
      .max = base + codes->max,
  };
  ps_moments_merge(moments, &shifted);
}

long double ps_moments_spread(const PsMoments *moments) {
  PsUint256 scaled = wide_multiply(moments->squares.low, moments->count);
  scaled.high += moments->squares.high * moments->count;
  scaled = wide_add(scaled, wide_multiply_signed(moments->sum, -moments->sum));
  return ((long double)scaled.high * 0x1p128L + (long double)scaled.low) / moments->count;
}

void ps_put_moments(GString *out, const PsMoments *moments) {
  ps_put_u64(out, moments->count);
  ps_put_u64(out, (guint64)moments->min);
  ps_put_u64(out, (guint64)moments->max);
  ps_put(out, &moments->sum, sizeof moments->sum);
  ps_put(out, &moments->squares, sizeof moments->squares);
}

void ps_take_moments(PsReader *reader, PsMoments *moments) {
  moments->count = ps_take_u64(reader);
  moments->min = (gint64)ps_take_u64(reader);
  moments->max = (gint64)ps_take_u64(reader);
  ps_take(reader, &moments->sum, sizeof moments->sum);
  ps_take(reader, &moments->squares, sizeof moments->squares);
  const PsInt128 most = (PsInt128)G_MAXUINT32 << 63; /* a segment counts its values in 32 bits */
  reader->failed |= moments->sum < -most || moments->sum > most;
}
