/* A stored value whose type is known from its column, and searches in sorted runs of them.
 * Threads: plain data. A datum borrows its text. */
#pragma once
#include "storage/value/ps-value.h"

typedef union {
  gint64 ordinal;
  const char *text;
} PsDatum;

static inline int ps_datum_compare(PsType type, PsDatum a, PsDatum b) {
  if (type.kind == PS_TEXT) return strcmp(a.text, b.text);
  return (a.ordinal > b.ordinal) - (a.ordinal < b.ordinal);
}

static inline PsValue ps_datum_to_value(PsType type, PsDatum datum, GTimeZone *zone) {
  return type.kind == PS_TEXT ? ps_value_text(datum.text)
                              : ps_value_from_ordinal(type, datum.ordinal, zone);
}

/* The first index in [@from, @to) whose datum is above @sought, or equal to it if @or_equal; @to if
 * there is none. It gallops, so a run of ascending searches costs about as much as a merge. */
static inline guint32 ps_data_seek(PsType type, const PsDatum *sorted, guint32 from, guint32 to,
                                   PsDatum sought, gboolean or_equal) {
  int least = or_equal ? 0 : 1;
  for (guint32 step = 1; step <= to - from; step *= 4) {
    if (ps_datum_compare(type, sorted[from + step - 1], sought) >= least) {
      to = from + step - 1;
      break;
    }
    from += step;
  }
  while (from < to) {
    guint32 middle = from + (to - from) / 2;
    if (ps_datum_compare(type, sorted[middle], sought) >= least)
      to = middle;
    else
      from = middle + 1;
  }
  return from;
}

/* 2^64 divided by the golden ratio: the top bits of its multiples spread evenly. */
#define PS_GOLDEN_RATIO 0x9e3779b97f4a7c15u

/* Spreads every bit of @number over the result. A bijection. */
static inline guint64 ps_mix_bits(guint64 number) {
  number = (number ^ number >> 32) * 0xd6e8feb86659fd93u;
  number = (number ^ number >> 32) * 0xd6e8feb86659fd93u;
  return number ^ number >> 32;
}
