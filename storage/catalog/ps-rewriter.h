/* Stores the segments and masks that one change gives a shard, and lists the *moves* that take a
 * version from its old slices to the new ones. The same calls give the same files on any replica.
 * Threads: one at a time for a rewriter; the rest is plain data. */
#pragma once
#include "storage/catalog/ps-version.h"
#include "storage/segment/ps-segment-draft.h"
#include "storage/shard/ps-store.h"

typedef struct PsRewriter PsRewriter;

/* Its files are numbered under @serial. Returns: NULL on failure. */
PsRewriter *ps_rewriter_new(PsStore *store, guint shard, guint64 serial, GError **error);
void ps_rewriter_free(PsRewriter *rewriter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRewriter, ps_rewriter_free)

/* Fills the zeroed @placing. Returns: the new segment's id, or 0. */
guint64 ps_rewriter_store(PsRewriter *rewriter, PsSegmentDraft *draft, PsPlacing *placing,
                          GError **error);

/* Stores @draft, unless it is empty, and appends a move that adds each of its slices. */
gboolean ps_rewriter_add(PsRewriter *rewriter, PsSegmentDraft *draft, GString *moves,
                         GError **error);

/* Gives @slice, whose n_dead is set, the mask @dead, if it needs one. */
void ps_rewriter_mask(PsRewriter *rewriter, PsSlice *slice, const guint64 *dead);

/* Stores the masks. */
gboolean ps_rewriter_finish(PsRewriter *rewriter, GError **error);

/* Partitions share a segment only while it stays small. */
static inline gboolean ps_draft_has_room(const PsSegmentDraft *draft, guint64 n_records) {
  return ps_segment_draft_count(draft) == 0 ||
         ps_segment_draft_count(draft) + n_records <= PS_MAX_SHARED_SEGMENT_RECORDS;
}

/* The serial of a change, between members. One that no change can have fails the @reader. */
guint64 ps_take_serial(PsReader *reader);

/* A stored slice, between members. One that no manifest could hold fails the @reader. */
void ps_put_slice(GString *out, const PsSlice *slice);
PsSlice ps_take_slice(PsReader *reader, guint n_shards);

/* Appends the move of the slice @was to @now or, if that is NULL, into a slice that is added. */
void ps_put_move(GString *moves, const PsSlice *was, const PsSlice *now);

/* Returns: (transfer full): a sealed copy of @version after the moves in @reader, of which those of
 * slices that it lacks are passed over. NULL if they cannot be read. */
PsVersion *ps_version_after_moves(const PsVersion *version, guint n_shards, PsReader reader);
