/* Bitmaps as arrays of 64-bit words, lowest bit first. Threads: plain data. */
#pragma once
#include <glib.h>

static inline gsize ps_round_up(gsize number, gsize multiple) {
  return (number + multiple - 1) / multiple * multiple;
}

static inline gsize ps_bits_n_words(gsize n_bits) {
  return (n_bits + 63) / 64;
}

static inline gboolean ps_bits_get(const guint64 *bits, gsize index) {
  return (gboolean)(bits[index / 64] >> index % 64 & 1);
}

static inline void ps_bits_set(guint64 *bits, gsize index) {
  bits[index / 64] |= (guint64)1 << index % 64;
}

/* Outside the kernels no instruction for this can be assumed, and the builtin would be a call. */
static inline guint64 ps_bits_count_word(guint64 word) {
  word -= word >> 1 & 0x5555555555555555u;
  word = (word & 0x3333333333333333u) + (word >> 2 & 0x3333333333333333u);
  return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fu) * 0x0101010101010101u >> 56;
}

/* The bits of word @word that lie in [@from, @to), which must overlap it. */
static inline guint64 ps_bits_within(gsize word, gsize from, gsize to) {
  guint64 bits = G_MAXUINT64;
  if (from > word * 64) bits <<= from % 64;
  if (to < (word + 1) * 64) bits &= ~(G_MAXUINT64 << to % 64);
  return bits;
}

/* The set bits in [@from, @to). */
static inline guint32 ps_bits_count(const guint64 *bits, gsize from, gsize to) {
  guint64 count = 0;
  for (gsize word = from / 64; from < to && word < ps_bits_n_words(to); word++)
    if (bits[word] != 0) count += ps_bits_count_word(bits[word] & ps_bits_within(word, from, to));
  return (guint32)count;
}

/* The first index in [@from, @to) whose position is at least @sought, in ascending @positions. */
static inline guint32 ps_positions_seek(const guint32 *positions, guint32 from, guint32 to,
                                        guint32 sought) {
  for (guint32 step = 1; step <= to - from; step *= 4) {
    if (positions[from + step - 1] >= sought) {
      to = from + step - 1;
      break;
    }
    from += step;
  }
  while (from < to) {
    guint32 middle = from + (to - from) / 2;
    if (positions[middle] >= sought)
      to = middle;
    else
      from = middle + 1;
  }
  return from;
}
