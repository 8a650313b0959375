/* One shard's online writes since an edition was folded, replayed over that edition in memory.
 *
 * Replaying only ever adds a row, or *kills* one: a stored record or an earlier row. So the state
 * at any position is some first rows and some first kills, and one overlay serves readers at every
 * position that it has passed. For them the rows become segments in memory, and the kills masks.
 * Threads: any. Shared by reference. */
#pragma once
#include "storage/catalog/ps-rewriter.h"
#include "storage/journal/ps-journal-calls.h"
#include "storage/shard/ps-store.h"

/* What it points to outlives every overlay. */
typedef struct {
  PsStore *store;
  PsJournals *journals;
  guint64 most_weight; /* past which one that reads the past refuses to grow */
  /* Whether the edition with @digest is its table's latest. It does not wait. */
  gboolean (*is_current)(XXH128_hash_t digest, gpointer data);
  gpointer data;
} PsOverlaySource;

typedef struct PsOverlay PsOverlay;

/* Which writes to replay; the others are passed over. All zeros is all of them. */
typedef struct {
  GPtrArray *ranges; /* of partitions, as in PsLoad; NULL for all */
  guint64 serial;    /* unless it is 0, only those to the records that this load brought */
} PsReplayScope;

PsOverlay *ps_overlay_new(const PsOverlaySource *source, const PsVersion *edition, guint shard,
                          PsReplayScope scope);
PsOverlay *ps_overlay_ref(PsOverlay *overlay);
void ps_overlay_unref(PsOverlay *overlay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsOverlay, ps_overlay_unref)

/* Replays the journal up to @position_us, unless it has. The others need that done. */
gboolean ps_overlay_advance(PsOverlay *overlay, gint64 position_us, gboolean reads_past,
                            GError **error);

/* Whether it has stopped within an entry, and so will never advance again. */
gboolean ps_overlay_has_failed(PsOverlay *overlay);

/* Of the entries that it has replayed. */
guint64 ps_overlay_weight(PsOverlay *overlay);

/* Sets @sizes for each of @changes: 0 unless its record exists, as far as the overlay has got.
 * Otherwise, unless the change is an upsert or a delete, it is about the bytes of its cells. */
gboolean ps_overlay_look_up(PsOverlay *overlay, const PsRowChange *changes, guint n_changes,
                            gsize *sizes, GError **error);

/* Takes a slice, whose memory lasts as long as what is added to @held beside it. */
typedef void (*PsSliceFunc)(const char *partition, const PsSlice *slice, gpointer data);

/* Visits the shard's slices as they are at @position_us: the edition's, in its order, and then
 * those of the rows. Some may have no live record. Adds GBytes to @held. */
gboolean ps_overlay_view(PsOverlay *overlay, gint64 position_us, PsSliceFunc visit, gpointer data,
                         GPtrArray *held, GError **error);

/* Stores the masks and the rows that it has at @position_us, and appends the moves. */
gboolean ps_overlay_fold(PsOverlay *overlay, gint64 position_us, PsRewriter *rewriter,
                         GString *moves, GError **error);

/* Merges some of its segments in memory if that is due, without holding up anything else.
 * One thread at a time. Returns: whether it did. */
gboolean ps_overlay_tidy(PsOverlay *overlay);
