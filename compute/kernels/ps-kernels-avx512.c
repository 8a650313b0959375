/* Sixteen codes at a time, widened to 32 bits, under a quarter of a mask word. */
#include <immintrin.h>

#include "compute/kernels/ps-kernels-plain.h"

enum { LANES = 16 };

SPECIALISED __m512i load_codes(const void *codes, gsize index, guint width) {
  const void *at = (const guint8 *)codes + index * width;
  if (width == 1) return _mm512_cvtepu8_epi32(_mm_loadu_si128(at));
  if (width == 2) return _mm512_cvtepu16_epi32(_mm256_loadu_si256(at));
  return _mm512_loadu_si512(at);
}

/* Of one vector of codes at their own width. */
SPECIALISED guint64 within(const void *at, guint64 low, guint64 span, guint width) {
  __m512i codes = _mm512_loadu_si512(at);
  if (width == 1)
    return _mm512_cmple_epu8_mask(_mm512_sub_epi8(codes, _mm512_set1_epi8((char)low)),
                                  _mm512_set1_epi8((char)span));
  if (width == 2)
    return _mm512_cmple_epu16_mask(_mm512_sub_epi16(codes, _mm512_set1_epi16((short)low)),
                                   _mm512_set1_epi16((short)span));
  if (width == 4)
    return _mm512_cmple_epu32_mask(_mm512_sub_epi32(codes, _mm512_set1_epi32((int)low)),
                                   _mm512_set1_epi32((int)span));
  return _mm512_cmple_epu64_mask(_mm512_sub_epi64(codes, _mm512_set1_epi64((gint64)low)),
                                 _mm512_set1_epi64((gint64)span));
}

SPECIALISED void keep_range_of(guint64 *mask, gsize n_words, const guint8 *codes, guint64 low,
                               guint64 high, guint width) {
  for (gsize i = 0; i < n_words; i++) {
    if (mask[i] == 0) continue;
    prefetch_codes(codes, i, width);
    guint64 kept = 0;
    for (guint part = 0; part < width; part++)
      kept |= within(codes + (i * width + part) * 64, low, high - low, width)
              << part * (64 / width);
    mask[i] &= kept;
  }
}

static void keep_range(guint64 *mask, gsize n_words, const void *codes, guint width, guint64 low,
                       guint64 high) {
  if (width == 8)
    keep_range_of(mask, n_words, codes, low, high, 8);
  else
    FOR_WIDTH(width, keep_range_of, mask, n_words, codes, low, high);
}

static inline guint32 *store_selected(guint32 *out, __mmask16 selected, __m512i lanes) {
  /* Compressing straight to memory is many times slower on AMD. */
  _mm512_storeu_si512(out, _mm512_mask_compress_epi32(lanes, selected, lanes));
  return out + __builtin_popcount(selected);
}

SPECIALISED void select_of(const guint64 *mask, gsize n_words, const void *codes, guint32 *out,
                           guint width) {
  for (gsize i = 0; i < n_words; i++) {
    guint64 word = mask[i];
    prefetch_codes(codes, i, width);
    for (guint bit = 0; bit < 64; bit += LANES)
      out = store_selected(out, (__mmask16)(word >> bit), load_codes(codes, i * 64 + bit, width));
  }
}

static void select_codes(const guint64 *mask, gsize n_words, const void *codes, guint width,
                         guint32 *out) {
  FOR_WIDTH(width, select_of, mask, n_words, codes, out);
}

/* The intrinsic for this adds signed numbers, which must not wrap. */
static inline guint64 add_lanes(__m512i vector) {
  guint64 lanes[LANES / 2], total = 0;
  _mm512_storeu_si512(lanes, vector);
  for (gsize i = 0; i < G_N_ELEMENTS(lanes); i++) total += lanes[i];
  return total;
}

SPECIALISED void moments_of(const guint64 *mask, gsize n_words, const void *codes,
                            PsCodeMoments *moments, guint width) {
  __m512i min = _mm512_set1_epi32(-1), max = _mm512_setzero_si512();
  __m512i pairs = max, odd_codes = max, squares = max, upper_squares = max;
  guint32 count = 0;
  for (gsize i = 0; i < n_words; i++) {
    prefetch_codes(codes, i, width);
    count += (guint32)__builtin_popcountll(mask[i]);
    for (guint bit = 0; bit < 64; bit += LANES) {
      __mmask16 selected = (__mmask16)(mask[i] >> bit);
      __m512i even = _mm512_maskz_mov_epi32(selected, load_codes(codes, i * 64 + bit, width));
      __m512i odd = _mm512_srli_epi64(even, 32);
      __m512i even_squares = _mm512_mul_epu32(even, even), odd_squares = _mm512_mul_epu32(odd, odd);
      min = _mm512_mask_min_epu32(min, selected, min, even);
      max = _mm512_max_epu32(max, even);
      pairs = _mm512_add_epi64(pairs, even);
      odd_codes = _mm512_add_epi64(odd_codes, odd);
      squares = _mm512_add_epi64(squares, _mm512_add_epi64(even_squares, odd_squares));
      upper_squares =
          _mm512_add_epi64(upper_squares, _mm512_add_epi64(_mm512_srli_epi64(even_squares, 32),
                                                           _mm512_srli_epi64(odd_squares, 32)));
    }
  }
  add_lane_totals(moments,
                  &(LaneTotals){add_lanes(pairs), add_lanes(odd_codes), add_lanes(squares),
                                add_lanes(upper_squares), count, _mm512_reduce_min_epu32(min),
                                _mm512_reduce_max_epu32(max)});
}

static void add_moments(const guint64 *mask, gsize n_words, const void *codes, guint width,
                        PsCodeMoments *moments) {
  FOR_WIDTH(width, moments_of, mask, n_words, codes, moments);
}

const PsKernels ps_kernels_avx512 = {
    .name = "avx512",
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
