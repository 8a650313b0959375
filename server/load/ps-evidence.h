/* What the cells of a column show about its type. Every cell of the input is counted, so a surprise
 * on the last line weighs as much as one on the first. Each passage is tallied apart, a distinct
 * cell at a time, and the tallies are merged in input order. Threads: one at a time. */
#pragma once
#include "server/load/ps-sheet.h"

typedef enum {
  PS_TRAIT_VALUE,       /* not empty, nor a placeholder; all that follow but the next are values */
  PS_TRAIT_PLACEHOLDER, /* such as NA */
  PS_TRAIT_NOT_BOOLEAN,
  PS_TRAIT_NOT_NUMBER,
  PS_TRAIT_NOT_MOMENT,

  PS_TRAIT_POINT_ONLY,  /* a number if the decimal mark is the point: 1.5 */
  PS_TRAIT_COMMA_ONLY,  /* 1,5 */
  PS_TRAIT_EITHER_MARK, /* a different number under each: 1,500 */
  PS_TRAIT_PADDED,
  PS_TRAIT_STRING, /* a number inside a JSON string */
  PS_TRAIT_EXPONENT,
  PS_TRAIT_BARE_EXPONENT, /* without a sign or a mark, as in the code 12e3 */
  /* These two are not counted in full. */
  PS_TRAIT_MANY_DIGITS,   /* a double would round it */
  PS_TRAIT_BEYOND_DOUBLE, /* it is out of range, or a double would change even its whole part */
  PS_TRAIT_CURRENCY,
  PS_TRAIT_OTHER_CURRENCY, /* than the first */

  PS_TRAIT_DAY_FIRST_ONLY,
  PS_TRAIT_MONTH_FIRST_ONLY,
  PS_TRAIT_EITHER_ORDER, /* a different day in each */
  PS_TRAIT_TIME,
  PS_TRAIT_SHORT_YEAR,
  PS_TRAIT_NANOSECONDS,
  PS_N_TRAITS,
} PsTrait;

/* The numbers of a column under one decimal mark. All zeros is none. */
typedef struct {
  int needed_scale, written_scale; /* the most of any */
  gboolean has_any;
  PsInt128 least, most; /* times 10^PS_MAX_SCALE, saturated; of those with no more decimals */
} PsRange;

typedef struct {
  guint32 counts[PS_N_TRAITS];
  guint32 first_codes[PS_N_TRAITS];
  PsRange ranges[2]; /* under the point, and under the comma */
  guint32 currency;
} PsTally;

typedef struct {
  guint64 count;
  PsInputLine place; /* of the first */
  char *excerpt;     /* likewise, in quotes */
} PsSighting;

/* All zeros is that of no cells. */
typedef struct {
  PsSighting sightings[PS_N_TRAITS];
  PsRange ranges[2];
  guint32 currency;
} PsEvidence;

/* Only the date format of @reading matters. */
void ps_tally(const PsColumnValues *column, const PsReading *reading, PsTally *tally);

/* @spans are those of @column's records, whose line 0 is at @start. */
void ps_evidence_add(PsEvidence *evidence, const PsTally *tally, const PsColumnValues *column,
                     const PsSpan *spans, PsInputLine start);

void ps_evidence_clear(PsEvidence *evidence);

static inline guint64 ps_evidence_count(const PsEvidence *evidence, PsTrait trait) {
  return evidence->sightings[trait].count;
}
