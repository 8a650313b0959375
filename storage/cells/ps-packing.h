/* Which puts are stored as packs, and when packs are broken up again.
 *
 * A row that is written whole, once or a few times, is cheapest as packs. One that grows or changes
 * put by put is not, as each read must merge all of them. Looking before each write would cost more
 * than packing saves. So a row is looked at when it has been busy lately, now and then by chance,
 * and by every sweep.
 * Threads: one at a time, under the shard's lock. Private to this folder. */
#pragma once
#include "storage/cells/ps-family-reader.h"
#include "storage/cells/ps-mutation.h"

/* Puts @edits in order of family and qualifier, keeping the order of those for one column. */
void ps_packing_sort(const PsEdit **edits, guint n_edits);

/* @edits are sorted, and all of one family. If they are fit for a pack, fills @pack with them. */
gboolean ps_packing_fill(const PsEdit *const *edits, guint n_edits, GString *pack);

/* How many packs some families have lately got. Each takes the slot that its key hashes to from
 * whichever had it. Zeroed at first. */
typedef struct {
  struct PsPackSlot {
    guint16 owner, n_packs;
  } slots[1 << 14];
} PsPackTally;

/* Counts a pack that was @written then. Returns: whether its family is due for a review. */
gboolean ps_packing_count(PsPackTally *tally, PsBlob family_key, guint64 written);

/* The same for replicas, which must agree however often each has been restarted. */
gboolean ps_packing_draw(guint64 written);

/* Adds to @batch what tidies the stored packs of a family. No read can tell, so a failure is left
 * for the next to report. */
void ps_packing_review(PsLive *live, PsBlob family_key, PsLiveBatch *batch);

/* Removes the packed cells that are marked dead in @reader. If many packs would be left, it stores
 * each of their cells by itself. */
void ps_packing_tidy(PsFamilyReader *reader, PsLiveBatch *batch);
