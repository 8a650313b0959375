/* Finding records by key in a segment of a keyed table. The index is built from the key columns
 * when first needed, and is never stored. Ownership, failure and threads: as in ps-segment.h. */
#pragma once
#include "storage/segment/ps-segment.h"

typedef struct PsKeyIndex PsKeyIndex;

const PsKeyIndex *ps_key_index_get(const PsSegment *segment, const PsSchema *schema, PsPins *pins);

/* Returns: (transfer none): the key's bytes, as ps-key.h defines them. */
const char *ps_key_index_key_at(const PsKeyIndex *index, guint32 position, gsize *n_bytes);

/* Looks for @key among the records of @range, which is one of the segment's partitions. */
gboolean ps_key_index_find(const PsKeyIndex *index, const PsSegmentRange *range, const char *key,
                           gsize n_bytes, guint32 *position);
