/* Reading a segment's pair rows. Ownership, failure and threads: as in ps-segment.h. */
#pragma once
#include "storage/segment/ps-segment.h"

typedef struct PsPairPage PsPairPage;

/* The records that have one value of one attribute: its row in the `index` family. */
typedef struct {
  guint32 n_records;        /* if 0, the rest is not set */
  guint32 from, to;         /* every position is in [from, to) */
  const guint64 *bits;      /* a broad pair: a bit for each record of the segment */
  const guint32 *positions; /* a narrow pair: ascending */
  const PsPairPage *page;
  guint32 offset; /* of its first record among the page's */
} PsPair;

/* The column must have PS_STORED_PAIRS. Returns FALSE only on failure. */
gboolean ps_pair_find(const PsSegmentColumn *column, PsDatum value, PsPins *pins, PsPair *pair);

/* A pair's row in the `data` family. Both arrays go by PsSegmentColumn.carried. */
typedef struct {
  const PsMoments *summaries; /* NULL for a tiny pair; a double's is empty */
  /* The codes of the page's records, in `index` order. NULL unless the pair carries copies. */
  const void *copies[PS_MAX_CARRIED_MEASURES];
} PsPairData;

gboolean ps_pair_has_summaries(const PsPair *pair);
gboolean ps_pair_has_copies(const PsSegmentColumn *column, const PsPair *pair);

/* The segment must carry a measure, and the pair have summaries or copies. */
const PsPairData *ps_pair_data(const PsSegmentColumn *column, const PsPair *pair, PsPins *pins);
