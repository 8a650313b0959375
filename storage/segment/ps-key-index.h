/* Finding records by key in a segment; without a key, by number. The index is built from the key
 * columns when first needed, and is never stored. Ownership, failure and threads: as in
 * ps-segment.h. */
#pragma once
#include "storage/journal/ps-row.h"
#include "storage/segment/ps-segment.h"

typedef struct PsKeyIndex PsKeyIndex;

const PsKeyIndex *ps_key_index_get(const PsSegment *segment, const PsSchema *schema, PsPins *pins);

/* Returns: (transfer none): the key's bytes, as ps-key.h defines them. */
const char *ps_key_index_key_at(const PsKeyIndex *index, guint32 position, gsize *n_bytes);

static inline PsRecordHash ps_key_index_hash_at(const PsKeyIndex *index,
                                                const PsSegmentRange *range, guint32 position) {
  gsize n_bytes;
  const char *key = ps_key_index_key_at(index, position, &n_bytes);
  return ps_record_hash(range->partition, key, n_bytes);
}

/* Says that the key whose XXH3 is @key_hash will soon be looked for. It is best said twice, the
 * second time as @is_imminent. */
void ps_key_index_expect(const PsKeyIndex *index, const PsSegmentRange *range, guint64 key_hash,
                         gboolean is_imminent);

/* Looks for @key among the records of @range, which is one of the segment's partitions. */
gboolean ps_key_index_find(const PsKeyIndex *index, const PsSegmentRange *range, const char *key,
                           gsize n_bytes, guint32 *position);
