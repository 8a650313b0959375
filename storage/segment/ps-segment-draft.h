/* Collects records for a new segment: rows that were written online, and records of other segments.
 * It borrows the rows' bytes and the schema. Threads: one at a time. */
#pragma once
#include "storage/segment/ps-segment.h"

typedef struct PsSegmentDraft PsSegmentDraft;

/* Values of columns that @schema lacks are left out, and the others take its types. */
PsSegmentDraft *ps_segment_draft_new(const PsSchema *schema, PsCache *cache);
void ps_segment_draft_free(PsSegmentDraft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsSegmentDraft, ps_segment_draft_free)

guint32 ps_segment_draft_count(const PsSegmentDraft *draft);

/* Adds a record with @cells, as in ps-row.h. Returns: FALSE if a value does not fit its column,
 * which is then left empty. */
gboolean ps_segment_draft_add_row(PsSegmentDraft *draft, PsReader cells, const PsColumn **unfit);

/* Adds the records at the ascending @positions. */
gboolean ps_segment_draft_add_stored(PsSegmentDraft *draft, PsDatabase *shard, guint64 segment,
                                     const guint32 *positions, guint32 n_positions, GError **error);

/* Returns: the records so far, of which there must be some. It lasts until the draft changes. */
PsSegmentInput ps_segment_draft_input(PsSegmentDraft *draft, guint64 id);
