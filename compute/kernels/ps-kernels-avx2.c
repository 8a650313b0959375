/* Eight codes at a time, widened to 32 bits, under one byte of a mask word. */
#include <immintrin.h>

#include "compute/kernels/ps-kernels-plain.h"

enum { LANES = 8 };

/* For each byte of a mask, the numbers of its set bits, a byte each. A table, because the
 * instructions that compute it are very slow on older AMD processors. */
#define NUMBER_OF(byte, bit) \
  ((guint64)((byte) >> (bit)&1) * (bit) << 8 * __builtin_popcount((byte) & ((1 << (bit)) - 1)))
#define NUMBERS(byte)                                                                  \
  (NUMBER_OF(byte, 1) | NUMBER_OF(byte, 2) | NUMBER_OF(byte, 3) | NUMBER_OF(byte, 4) | \
   NUMBER_OF(byte, 5) | NUMBER_OF(byte, 6) | NUMBER_OF(byte, 7))
#define NUMBERS_4(byte) NUMBERS(byte), NUMBERS((byte) + 1), NUMBERS((byte) + 2), NUMBERS((byte) + 3)
#define NUMBERS_16(byte) \
  NUMBERS_4(byte), NUMBERS_4((byte) + 4), NUMBERS_4((byte) + 8), NUMBERS_4((byte) + 12)
#define NUMBERS_64(byte) \
  NUMBERS_16(byte), NUMBERS_16((byte) + 16), NUMBERS_16((byte) + 32), NUMBERS_16((byte) + 48)
static const guint64 set_bits[256] = {NUMBERS_64(0), NUMBERS_64(64), NUMBERS_64(128),
                                      NUMBERS_64(192)};

SPECIALISED __m256i load_codes(const void *codes, gsize index, guint width) {
  const void *at = (const guint8 *)codes + index * width;
  if (width == 1) return _mm256_cvtepu8_epi32(_mm_loadl_epi64(at));
  if (width == 2) return _mm256_cvtepu16_epi32(_mm_loadu_si128(at));
  return _mm256_loadu_si256(at);
}

static inline __m256i selected_lanes(guint8 selected) {
  return load_codes(&set_bits[selected], 0, 1);
}

SPECIALISED void keep_range_of(guint64 *mask, gsize n_words, const void *codes, guint64 low,
                               guint64 high, guint width) {
  const __m256i lows = _mm256_set1_epi32((int)low), spans = _mm256_set1_epi32((int)(high - low));
  for (gsize i = 0; i < n_words; i++) {
    if (mask[i] == 0) continue;
    prefetch_codes(codes, i, width);
    guint64 kept = 0;
    for (guint bit = 0; bit < 64; bit += LANES) {
      __m256i above = _mm256_sub_epi32(load_codes(codes, i * 64 + bit, width), lows);
      __m256i is_within = _mm256_cmpeq_epi32(_mm256_min_epu32(above, spans), above);
      kept |= (guint64)_mm256_movemask_ps(_mm256_castsi256_ps(is_within)) << bit;
    }
    mask[i] &= kept;
  }
}

/* Only signed numbers can be compared, so both sides are moved down by half their range. */
static void keep_wide_range(guint64 *mask, gsize n_words, const guint64 *codes, guint64 low,
                            guint64 high) {
  const guint64 half = (guint64)1 << 63;
  const __m256i lows = _mm256_set1_epi64x((gint64)(low + half)),
                spans = _mm256_set1_epi64x((gint64)(high - low - half));
  for (gsize i = 0; i < n_words; i++) {
    if (mask[i] == 0) continue;
    guint64 outside = 0;
    for (guint bit = 0; bit < 64; bit += LANES / 2) {
      __m256i above =
          _mm256_sub_epi64(_mm256_loadu_si256((const __m256i *)(codes + i * 64 + bit)), lows);
      outside |= (guint64)_mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(above, spans)))
                 << bit;
    }
    mask[i] &= ~outside;
  }
}

static void keep_range(guint64 *mask, gsize n_words, const void *codes, guint width, guint64 low,
                       guint64 high) {
  if (width == 8)
    keep_wide_range(mask, n_words, codes, low, high);
  else
    FOR_WIDTH(width, keep_range_of, mask, n_words, codes, low, high);
}

SPECIALISED void select_of(const guint64 *mask, gsize n_words, const void *codes, guint32 *out,
                           guint width) {
  const guint8 *bytes = (const guint8 *)mask;
  for (gsize i = 0; i < n_words; i++) {
    prefetch_codes(codes, i, width);
    for (gsize byte = i * 8; byte < i * 8 + 8; byte++) {
      guint8 selected = bytes[byte];
      _mm256_storeu_si256((__m256i *)out,
                          _mm256_permutevar8x32_epi32(load_codes(codes, byte * LANES, width),
                                                      selected_lanes(selected)));
      out += __builtin_popcount(selected);
    }
  }
}

static void select_codes(const guint64 *mask, gsize n_words, const void *codes, guint width,
                         guint32 *out) {
  FOR_WIDTH(width, select_of, mask, n_words, codes, out);
}

static inline guint64 add_lanes(__m256i vector) {
  guint64 lanes[LANES / 2];
  _mm256_storeu_si256((__m256i *)lanes, vector);
  return lanes[0] + lanes[1] + lanes[2] + lanes[3];
}

static inline void find_extremes(__m256i min, __m256i max, LaneTotals *totals) {
  guint32 least[LANES], greatest[LANES];
  _mm256_storeu_si256((__m256i *)least, min);
  _mm256_storeu_si256((__m256i *)greatest, max);
  for (gsize i = 0; i < LANES; i++) {
    totals->min = MIN(totals->min, least[i]);
    totals->max = MAX(totals->max, greatest[i]);
  }
}

SPECIALISED void moments_of(const guint64 *mask, gsize n_words, const void *codes,
                            PsCodeMoments *moments, guint width) {
  const __m256i lane_bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128),
                zero = _mm256_setzero_si256();
  __m256i min = _mm256_set1_epi32(-1), max = zero, pairs = zero, odd_codes = zero, squares = zero,
          upper_squares = zero;
  const guint8 *bytes = (const guint8 *)mask;
  guint32 count = 0;
  for (gsize i = 0; i < n_words; i++) {
    prefetch_codes(codes, i, width);
    count += (guint32)__builtin_popcountll(mask[i]);
#pragma GCC unroll 1 /* unrolled, it runs out of registers */
    for (gsize byte = i * 8; byte < i * 8 + 8; byte++) {
      __m256i left_out = _mm256_cmpeq_epi32(
          _mm256_and_si256(_mm256_set1_epi8((char)bytes[byte]), lane_bits), zero);
      __m256i even = _mm256_andnot_si256(left_out, load_codes(codes, byte * LANES, width));
      __m256i odd = _mm256_srli_epi64(even, 32);
      __m256i even_squares = _mm256_mul_epu32(even, even), odd_squares = _mm256_mul_epu32(odd, odd);
      min = _mm256_min_epu32(min, _mm256_or_si256(even, left_out));
      max = _mm256_max_epu32(max, even);
      pairs = _mm256_add_epi64(pairs, even);
      odd_codes = _mm256_add_epi64(odd_codes, odd);
      squares = _mm256_add_epi64(squares, _mm256_add_epi64(even_squares, odd_squares));
      upper_squares =
          _mm256_add_epi64(upper_squares, _mm256_add_epi64(_mm256_srli_epi64(even_squares, 32),
                                                           _mm256_srli_epi64(odd_squares, 32)));
    }
  }
  LaneTotals totals = {add_lanes(pairs),
                       add_lanes(odd_codes),
                       add_lanes(squares),
                       add_lanes(upper_squares),
                       count,
                       G_MAXUINT32,
                       0};
  find_extremes(min, max, &totals);
  add_lane_totals(moments, &totals);
}

static void add_moments(const guint64 *mask, gsize n_words, const void *codes, guint width,
                        PsCodeMoments *moments) {
  FOR_WIDTH(width, moments_of, mask, n_words, codes, moments);
}

const PsKernels ps_kernels_avx2 = {
    .name = "avx2",
    .intersect = plain_intersect,
    .subtract = plain_subtract,
    .unite = plain_unite,
    .count = plain_count,
    .keep_range = keep_range,
    .keep_set = plain_keep_set,
    .positions = plain_positions,
    .select = select_codes,
    .gather = plain_gather,
    .moments = add_moments,
    .count_cuts = plain_count_cuts,
    .find_range = plain_find_range,
    .append_digit = plain_append_digit,
    .append_field = plain_append_field,
    .append_codes = plain_append_codes,
    .tally = plain_tally,
};
