/* What a segment has to offer a scan, in the order of HBase's rows. That is the order of the keys'
 * bytes, in which 10 comes before 9, so neither codes nor positions are in it. A list is made when
 * first needed and then cached, so that opening a scan at any key costs only a search.
 * Ownership, failure and threads: as in ps-segment.h. */
#pragma once
#include "storage/segment/ps-slice.h"

typedef struct {
  guint32 n_keys;
  const PsDatum *keys;      /* text, ascending; of equal ones, at most one is alive */
  const guint32 *positions; /* of each key's record; NULL for a column's values */
} PsKeyList;

/* The records of @slice, dead ones included, by ps_spell_record_key(). */
gboolean ps_key_list_of_records(const PsSegment *segment, const PsSchema *schema,
                                const PsSlice *slice, PsPins *pins, PsKeyList *list);

/* The values that @column has anywhere in @segment, as they are printed. */
gboolean ps_key_list_of_values(const PsSegment *segment, const PsSchema *schema,
                               const PsColumn *column, PsPins *pins, PsKeyList *list);
