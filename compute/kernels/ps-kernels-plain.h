/* The kernels in plain C. Each instruction set's file includes these, so that the compiler
 * vectorizes them for it, and replaces the ones that a compiler cannot. */
#pragma once
#include "compute/kernels/ps-kernels.h"
#include "storage/segment/ps-layout.h"
#include "storage/value/ps-bits.h"

/* Calls an inline @function whose last parameter is a width with a constant there, so that each
 * width gets a loop of its own. */
#define FOR_WIDTH(width, function, ...)      \
  ((width) == 1   ? function(__VA_ARGS__, 1) \
   : (width) == 2 ? function(__VA_ARGS__, 2) \
                  : function(__VA_ARGS__, 4))

#define SPECIALISED G_ALWAYS_INLINE static inline

static inline gsize lowest_bit(guint64 word) {
  return (gsize)__builtin_ctzll(word);
}

/* Hardware prefetching stops at each 4 KiB page; this carries a scan across. */
static inline void prefetch_codes(const void *codes, gsize word, guint width) {
  enum { AHEAD_BYTES = 2048 };
  for (gsize line = 0; line < width; line++)
    __builtin_prefetch((const void *)((guintptr)codes + (word * width + line) * 64 + AHEAD_BYTES));
}

static inline void plain_intersect(guint64 *restrict mask, const guint64 *restrict bits,
                                   gsize n_words) {
  for (gsize i = 0; i < n_words; i++) mask[i] &= bits[i];
}

static inline void plain_subtract(guint64 *restrict mask, const guint64 *restrict bits,
                                  gsize n_words) {
  for (gsize i = 0; i < n_words; i++) mask[i] &= ~bits[i];
}

static inline void plain_unite(guint64 *restrict mask, const guint64 *restrict bits,
                               gsize n_words) {
  for (gsize i = 0; i < n_words; i++) mask[i] |= bits[i];
}

static inline guint32 plain_count(const guint64 *mask, gsize n_words) {
  guint64 n = 0;
#pragma GCC unroll 4
  for (gsize i = 0; i < n_words; i++) n += ps_bits_count_word(mask[i]);
  return (guint32)n;
}

SPECIALISED void plain_keep_range_of(guint64 *mask, gsize n_words, const void *codes, guint64 low,
                                     guint64 high, guint width) {
  for (gsize i = 0; i < n_words; i++) {
    guint64 kept = 0;
    for (guint64 word = mask[i]; word != 0; word &= word - 1)
      kept |= (guint64)(ps_code_at(codes, width, i * 64 + lowest_bit(word)) - low <= high - low)
              << lowest_bit(word);
    mask[i] = kept;
  }
}

static inline void plain_keep_range(guint64 *mask, gsize n_words, const void *codes, guint width,
                                    guint64 low, guint64 high) {
  if (width == 8)
    plain_keep_range_of(mask, n_words, codes, low, high, 8);
  else
    FOR_WIDTH(width, plain_keep_range_of, mask, n_words, codes, low, high);
}

SPECIALISED void plain_keep_set_of(guint64 *mask, gsize n_words, const void *codes,
                                   const guint64 *set, guint width) {
  for (gsize i = 0; i < n_words; i++) {
    guint64 kept = 0;
    for (guint64 word = mask[i]; word != 0; word &= word - 1)
      kept |= (guint64)ps_bits_get(set, ps_code_at(codes, width, i * 64 + lowest_bit(word)))
              << lowest_bit(word);
    mask[i] = kept;
  }
}

static inline void plain_keep_set(guint64 *mask, gsize n_words, const void *codes, guint width,
                                  const guint64 *set) {
  FOR_WIDTH(width, plain_keep_set_of, mask, n_words, codes, set);
}

/* It writes a few at a time, past the last if need be, because a loop that ended with the word's
 * bits would be mispredicted for most words. */
static inline void plain_positions(const guint64 *mask, gsize n_words, guint32 first,
                                   guint32 *out) {
  enum { STRIDE = 6 };
  for (gsize i = 0; i < n_words; i++, first += 64) {
    guint32 *next = out;
    out += ps_bits_count_word(mask[i]);
    for (guint64 word = mask[i]; word != 0;)
      for (guint k = 0; k < STRIDE; k++, word &= word - 1)
        *next++ = first + (guint32)lowest_bit(word | (guint64)1 << 63);
  }
}

SPECIALISED void plain_select_of(const guint64 *mask, gsize n_words, const void *codes,
                                 guint32 *restrict out, guint width) {
  for (gsize i = 0; i < n_words; i++)
    for (guint64 word = mask[i]; word != 0; word &= word - 1)
      *out++ = (guint32)ps_code_at(codes, width, i * 64 + lowest_bit(word));
}

static inline void plain_select(const guint64 *mask, gsize n_words, const void *codes, guint width,
                                guint32 *out) {
  FOR_WIDTH(width, plain_select_of, mask, n_words, codes, out);
}

SPECIALISED void plain_gather_of(const guint32 *positions, gsize n, const void *codes,
                                 guint32 *restrict out, guint width) {
  /* Prefetches do not wait, so more lines are on their way at once than loads could ask for. */
  for (gsize i = 0; i < n; i++)
    __builtin_prefetch((const guint8 *)codes + (gsize)positions[i] * width);
  for (gsize i = 0; i < n; i++) out[i] = (guint32)ps_code_at(codes, width, positions[i]);
}

static inline void plain_gather(const guint32 *positions, gsize n, const void *codes, guint width,
                                guint32 *out) {
  FOR_WIDTH(width, plain_gather_of, positions, n, codes, out);
}

SPECIALISED void plain_moments_of(const guint64 *mask, gsize n_words, const void *codes,
                                  PsCodeMoments *moments, guint width) {
  PsCodeMoments total = *moments;
  for (gsize i = 0; i < n_words; i++)
    for (guint64 word = mask[i]; word != 0; word &= word - 1)
      ps_code_moments_add(&total, (guint32)ps_code_at(codes, width, i * 64 + lowest_bit(word)));
  *moments = total;
}

static inline void plain_moments(const guint64 *mask, gsize n_words, const void *codes, guint width,
                                 PsCodeMoments *moments) {
  FOR_WIDTH(width, plain_moments_of, mask, n_words, codes, moments);
}

static inline guint32 cuts_reached(guint32 code, const guint32 *cuts, guint32 n_cuts) {
  const guint32 *at = cuts;
  for (; n_cuts > 1; n_cuts -= n_cuts / 2) at += at[n_cuts / 2] <= code ? n_cuts / 2 : 0;
  return (guint32)(at - cuts) + (n_cuts > 0 && *at <= code);
}

/* Only the cuts among the codes at hand matter, and a vector passes a few quicker than a search. */
static inline void plain_count_cuts(guint32 *restrict codes, gsize n, const guint32 *restrict cuts,
                                    guint32 n_cuts) {
  enum { STEP = 32, FEW_CUTS = 32 };
  guint32 least = G_MAXUINT32, greatest = 0;
  for (gsize i = 0; i < n; i++) {
    least = MIN(least, codes[i]);
    greatest = MAX(greatest, codes[i]);
  }
  guint32 from = cuts_reached(least, cuts, n_cuts), to = cuts_reached(greatest, cuts, n_cuts);
  gsize i = 0;
  for (; to - from <= FEW_CUTS && i + STEP <= n; i += STEP) {
    guint32 counts[STEP];
    for (gsize k = 0; k < STEP; k++) counts[k] = from;
    for (guint32 cut = from; cut < to; cut++)
#pragma GCC unroll 4
      for (gsize k = 0; k < STEP; k++) counts[k] += codes[i + k] >= cuts[cut];
    for (gsize k = 0; k < STEP; k++) codes[i + k] = counts[k];
  }
  for (; i < n; i++) codes[i] = from + cuts_reached(codes[i], cuts + from, to - from);
}

static inline guint32 plain_find_range(const guint32 *restrict codes, guint32 n, guint32 low,
                                       guint32 high, guint32 *restrict out) {
  enum { STEP = 64 };
  guint32 n_found = 0;
  for (guint32 from = 0; from < n; from += STEP) {
    guint32 nearest = from + STEP <= n ? G_MAXUINT32 : 0;
    if (nearest > 0)
      for (gsize k = 0; k < STEP; k++) nearest = MIN(nearest, codes[from + k] - low);
    for (guint32 i = from; nearest <= high - low && i < MIN(from + STEP, n); i++) {
      out[n_found] = i;
      n_found += codes[i] - low <= high - low;
    }
  }
  return n_found;
}

static inline void plain_append_digit(guint32 *restrict joint, const guint32 *restrict digits,
                                      guint32 radix, gsize n) {
  for (gsize i = 0; i < n; i++) joint[i] = joint[i] * radix + digits[i];
}

static inline void plain_append_field(guint32 *restrict joint, const guint32 *restrict words,
                                      guint shift, guint n_bits, guint32 radix, gsize n) {
  guint32 mask = (1u << n_bits) - 1;
  if (radix == 0)
    for (gsize i = 0; i < n; i++) joint[i] = words[i] >> shift & mask;
  else
    for (gsize i = 0; i < n; i++) joint[i] = joint[i] * radix + (words[i] >> shift & mask);
}

SPECIALISED void plain_append_codes_of(guint16 *restrict joint, gsize n_words,
                                       const void *restrict codes, guint16 radix, guint width) {
  for (gsize word = 0; word < n_words; word++) {
    prefetch_codes(codes, word, width);
    for (gsize bit = 0, i = word * 64; bit < 64; bit++, i++)
      joint[i] =
          (guint16)((radix != 0 ? joint[i] * (guint32)radix : 0) + ps_code_at(codes, width, i));
  }
}

static inline void plain_append_codes(guint16 *joint, gsize n_words, const void *codes, guint width,
                                      guint16 radix) {
  if (width == 1)
    plain_append_codes_of(joint, n_words, codes, radix, 1);
  else
    plain_append_codes_of(joint, n_words, codes, radix, 2);
}

SPECIALISED void plain_tally_of(guint64 *cells, gsize stride, const guint32 *at,
                                const guint32 *codes, guint64 unit, gsize n, gboolean has_codes) {
  gsize i = 0;
  for (; i + PS_TALLY_COPIES <= n; i += PS_TALLY_COPIES)
    for (gsize k = 0; k < PS_TALLY_COPIES; k++)
      (cells + k * stride)[at[i + k]] += unit + (has_codes ? codes[i + k] : 0);
  for (; i < n; i++) cells[at[i]] += unit + (has_codes ? codes[i] : 0);
}

static inline void plain_tally(guint64 *restrict cells, gsize stride, const guint32 *at,
                               const guint32 *codes, guint64 unit, gsize n) {
  if (codes != NULL)
    plain_tally_of(cells, stride, at, codes, unit, n, TRUE);
  else
    plain_tally_of(cells, stride, at, codes, unit, n, FALSE);
}

/* Vectors add 64-bit terms twice: whole, letting the total wrap, and their upper halves alone.
 * The lower halves' total cannot wrap, so it follows from those two. */
static inline guint64 lower_halves(guint64 wrapped, guint64 upper_halves) {
  return wrapped - (upper_halves << 32);
}

typedef struct {
  guint64 pairs, odd_codes; /* a pair is two neighbouring codes read as one term */
  guint64 squares, upper_squares;
  guint32 count, min, max;
} LaneTotals;

static inline void add_lane_totals(PsCodeMoments *moments, const LaneTotals *totals) {
  moments->count += totals->count;
  moments->sum += lower_halves(totals->pairs, totals->odd_codes) + totals->odd_codes;
  moments->squares += lower_halves(totals->squares, totals->upper_squares) +
                      ((PsUint128)totals->upper_squares << 32);
  moments->min = MIN(moments->min, totals->min);
  moments->max = MAX(moments->max, totals->max);
}
