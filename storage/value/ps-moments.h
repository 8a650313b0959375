/* Count, sum, sum of squares, least and greatest of some ordinals, exactly. Nothing here can
 * overflow below 2^62 values, so the result is the same in any order. Threads: plain data. */
#pragma once
#include "storage/value/ps-bytes.h"
#include "storage/value/ps-value.h"

typedef struct {
  PsUint128 low, high;
} PsUint256;

/* All zeros is the empty state. */
typedef struct {
  PsInt128 sum;
  PsUint256 squares;
  guint64 count;
  gint64 min, max;
} PsMoments;

/* The same of up to 2^32 codes below 2^32, which needs no wide arithmetic in the loop. */
typedef struct {
  PsUint128 squares;
  guint64 count, sum;
  guint32 min, max;
} PsCodeMoments;

#define PS_NO_CODE_MOMENTS ((PsCodeMoments){.min = G_MAXUINT32})

static inline void ps_code_moments_add(PsCodeMoments *moments, guint32 code) {
  moments->count++;
  moments->sum += code;
  moments->squares += (PsUint128)((guint64)code * code);
  moments->min = MIN(moments->min, code);
  moments->max = MAX(moments->max, code);
}

static inline void ps_moments_add(PsMoments *moments, gint64 ordinal) {
  gboolean is_first = moments->count++ == 0;
  moments->sum += ordinal;
  moments->squares.high += __builtin_add_overflow(
      moments->squares.low, (PsUint128)((PsInt128)ordinal * ordinal), &moments->squares.low);
  if (is_first || ordinal < moments->min) moments->min = ordinal;
  if (is_first || ordinal > moments->max) moments->max = ordinal;
}

/* Adds the ordinals @base + code. */
void ps_moments_add_codes(PsMoments *moments, gint64 base, const PsCodeMoments *codes);
void ps_moments_merge(PsMoments *moments, const PsMoments *other);

/* The sum of squared distances from the mean, rounded only at the end. Needs a count above 0. */
long double ps_moments_spread(const PsMoments *moments);

void ps_put_moments(GString *out, const PsMoments *moments);
void ps_take_moments(PsReader *reader, PsMoments *moments);
