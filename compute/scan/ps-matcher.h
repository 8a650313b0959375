/* A filter restated for one segment, as the cheapest way to find the records that it selects.
 * Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-worker.h"
#include "storage/segment/ps-pairs.h"

/* The cheaper kinds come first. */
typedef enum {
  PS_MATCH_SPAN, /* all the records within the bounds */
  PS_MATCH_BITS,
  PS_MATCH_CLEAR_BITS,
  PS_MATCH_PAIRS,
  PS_MATCH_NOT,
  PS_MATCH_ALL_OF,
  PS_MATCH_ANY_OF,
  PS_MATCH_CODE_RANGE, /* these three select a record if any of its codes passes */
  PS_MATCH_CODE_SET,
  PS_MATCH_CODE_LIST,
  PS_MATCH_EXPRESSION, /* last, also so that it cannot fail for a record that the rest rule out */
} PsMatchKind;

typedef struct PsMatcher PsMatcher;
struct PsMatcher {
  PsMatchKind kind;
  guint32 from, to; /* it selects no position outside [from, to) */
  PsSegmentColumn column;
  const PsPair *pairs; /* a SPAN may have one too, whose records are all neighbours */
  guint n_pairs;
  const PsMatcher **children;
  guint n_children;
  guint64 low, high; /* CODE_RANGE; both included */
  /* BITS and CLEAR_BITS: a bit for each record. CODE_SET: for each code. CODE_LIST: for each
   * ps_matcher_hash() of one, which spares most records the search of @values. */
  const guint64 *set;
  const PsDatum *values; /* ordinals, ascending */
  guint32 n_values;
  guint hash_shift;
  const PsExpr *expr;
};

/* Returns NULL on failure. */
const PsMatcher *ps_matcher_bind(PsWorker *worker, const PsFilter *filter);

/* Selects the live records of @slices, which are all in the worker's segment. NULL on failure. */
const PsMatcher *ps_matcher_of_slices(PsWorker *worker, const PsPlacedSlice *slices,
                                      guint n_slices);

/* Selects what all of @children do. Takes over the array, and keeps only those that narrow it. */
const PsMatcher *ps_matcher_all_of(PsWorker *worker, const PsMatcher **children, guint n_children);

static inline gboolean ps_matcher_is_nothing(const PsMatcher *matcher) {
  return matcher->from >= matcher->to;
}

static inline gboolean ps_matcher_is_everything(const PsMatcher *matcher,
                                                const PsSegment *segment) {
  return matcher->kind == PS_MATCH_SPAN && matcher->from == 0 &&
         matcher->to == segment->header.n_records;
}

/* Whether it has pairs, and no record is in two of them. */
static inline gboolean ps_matcher_has_disjoint_pairs(const PsMatcher *matcher) {
  return matcher->n_pairs == 1 ||
         (matcher->n_pairs > 1 && !(matcher->column.coding.flags & PS_STORED_REPEATS));
}

static inline guint64 ps_matcher_hash(const PsMatcher *matcher, guint64 code) {
  return code * PS_GOLDEN_RATIO >> matcher->hash_shift;
}
