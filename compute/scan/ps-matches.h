/* Running a matcher: a mask over some of a segment's records, with a bit set for each that matches.
 * Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-matcher.h"

typedef struct {
  /* The records that were tried: those of one narrow pair, or else neighbours from @first, which is
   * a multiple of 64. */
  const PsPair *pair;
  const PsSegmentColumn *pair_column;
  guint32 first, n_tried;
  guint64 *mask;
  guint32 n_matches;
} PsMatches;

/* Tries all the records within @matcher's bounds, which are not empty. */
gboolean ps_matches_find(PsWorker *worker, const PsMatcher *matcher, PsMatches *matches);

/* Tries only the records of the @nth pair of @narrow, which is @matcher or one of its children. */
gboolean ps_matches_find_in_pair(PsWorker *worker, const PsMatcher *matcher,
                                 const PsMatcher *narrow, guint nth, PsMatches *matches);
