/* Which puts are stored as packs, and when packs are broken up again.
 *
 * A row that is written whole, once or a few times, is cheapest as packs. One that grows or changes
 * put by put is not, as each read must merge all of them. Looking before each write would cost what
 * packing saves, so only one in several is followed by a look. That keeps the number small too.
 * Threads: one at a time, under the shard's lock. Private to this folder. */
#pragma once
#include "storage/cells/ps-entry.h"
#include "storage/cells/ps-mutation.h"

/* Puts @edits in order of family and qualifier, keeping the order of those for one column. */
void ps_packing_sort(const PsEdit **edits, guint n_edits);

/* @edits are sorted, and all of one family. If they are fit for a pack, fills @pack with them. */
gboolean ps_packing_fill(const PsEdit *const *edits, guint n_edits, GString *pack);

/* Whether a pack that was @written then is one of those to be followed by a look. */
gboolean ps_packing_is_sampled(guint64 written);

/* Stores each cell by itself if the family has many packs. No read can tell, so a failure is left
 * for the next read or write to report. */
void ps_packing_review(PsLive *live, PsBlob family_key, guint64 clock);
