/* Whether what a segment stores twice agrees. Each function leaves the first fault in @pins, and
 * pins no more than a few columns at a time. Threads: any. Private to this folder. */
#pragma once
#include "storage/segment/ps-slice.h"

/* Decodes every column, and compares the header's counts and summaries, and the pair rows. */
void ps_check_columns(const PsSegment *segment, PsPins *pins);

/* Compares each nested field's levels with its group's, and with its values. */
void ps_check_levels(const PsSegment *segment, const PsSchema *schema, PsPins *pins);

/* Whether the segment has @slice of @partition, in types that @schema can read. */
void ps_check_slice(const PsSegment *segment, const PsSlice *slice, const char *partition,
                    const PsSchema *schema, PsPins *pins);

/* Whether @slice's mask has as many dead records as it says. */
void ps_check_mask(const PsSlice *slice, PsDatabase *shard, PsPins *pins);
