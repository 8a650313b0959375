/* The inner loops of a scan, in one version for each instruction set. All give the same results.
 *
 * A *mask* has a bit for each record. *Codes* are @width bytes wide, and are readable for every bit
 * of the mask's words, set or not. Outputs need PS_KERNEL_SLACK spare elements, which may be
 * written. Threads: any. */
#pragma once
#include "storage/value/ps-error.h"
#include "storage/value/ps-moments.h"

enum { PS_KERNEL_SLACK = 64, PS_TALLY_COPIES = 4 };

typedef struct {
  const char *name;

  /* mask &= bits, mask &= ~bits and mask |= bits. */
  void (*intersect)(guint64 *mask, const guint64 *bits, gsize n_words);
  void (*subtract)(guint64 *mask, const guint64 *bits, gsize n_words);
  void (*unite)(guint64 *mask, const guint64 *bits, gsize n_words);
  guint32 (*count)(const guint64 *mask, gsize n_words);

  /* Each clears the bits whose code is not in [@low, @high], or not in the bitmap @set. A range
   * of 8-byte codes may wrap around, so it serves signed numbers too. */
  void (*keep_range)(guint64 *mask, gsize n_words, const void *codes, guint width, guint64 low,
                     guint64 high);
  void (*keep_set)(guint64 *mask, gsize n_words, const void *codes, guint width,
                   const guint64 *set);

  /* The rest take codes of at most 4 bytes. */

  /* Writes @first plus the index of each set bit. */
  void (*positions)(const guint64 *mask, gsize n_words, guint32 first, guint32 *out);
  /* Write the code of each set bit, or of each of @positions. */
  void (*select)(const guint64 *mask, gsize n_words, const void *codes, guint width, guint32 *out);
  void (*gather)(const guint32 *positions, gsize n, const void *codes, guint width, guint32 *out);

  /* Adds the codes of the set bits, of which there are at most 2^20. */
  void (*moments)(const guint64 *mask, gsize n_words, const void *codes, guint width,
                  PsCodeMoments *moments);

  /* Replaces each of @codes by how many of the rising @cuts it has reached. */
  void (*count_cuts)(guint32 *codes, gsize n, const guint32 *cuts, guint32 n_cuts);
  /* Writes each i at which @codes[i] is in [@low, @high], for few. Returns how many there are. */
  guint32 (*find_range)(const guint32 *codes, guint32 n, guint32 low, guint32 high, guint32 *out);

  /* joint[i] = joint[i] * radix + digits[i] */
  void (*append_digit)(guint32 *joint, const guint32 *digits, guint32 radix, gsize n);
  /* The same with @n_bits of each of @words, from @shift up, as the digits. A @radix of 0 starts
   * @joint afresh. */
  void (*append_field)(guint32 *joint, const guint32 *words, guint shift, guint n_bits,
                       guint32 radix, gsize n);
  /* The same for every bit of @n_words, with codes of at most 2 bytes as the digits. A @radix of 0
   * starts @joint afresh. */
  void (*append_codes)(guint16 *joint, gsize n_words, const void *codes, guint width,
                       guint16 radix);
  /* cells[at[i]] += unit + codes[i]; @codes may be NULL, for zeros. The additions are shared
   * out among PS_TALLY_COPIES tables, @stride apart, so that each need not wait for the last. */
  void (*tally)(guint64 *cells, gsize stride, const guint32 *at, const guint32 *codes, guint64 unit,
                gsize n);
} PsKernels;

/* @name is "avx512", "avx2" or "portable", or NULL for the best that this processor runs.
 * Returns: the set, or NULL if it is unknown or cannot run here. */
const PsKernels *ps_kernels_find(const char *name, GError **error);
