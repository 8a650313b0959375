/* Makes the `index` or `data` cells of one row, one at a time and in order. A chunk holds records
 * of one stretch, and its name depends only on the snapshot, so each shard makes its own.
 * Threads: one at a time. */
#pragma once
#include "compute/view/ps-view-read.h"

typedef struct PsChunkWalk PsChunkWalk;

/* Uses the key, family and qualifiers of @question. Borrows its arguments; @partitions is from
 * ps_view_partitions(). Returns: (transfer full): NULL on failure. */
PsChunkWalk *ps_chunk_walk_new(const PsViewSource *source, const PsViewQuestion *question,
                               const GArray *partitions, GError **error);
void ps_chunk_walk_free(PsChunkWalk *walk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsChunkWalk, ps_chunk_walk_free)

/* Sets the qualifier and value of @cell, until the next call, to those of the next chunk whose name
 * is not below @least. The qualifier is absent after the last. */
gboolean ps_chunk_walk_next(PsChunkWalk *walk, PsBlob least, PsCell *cell, GError **error);
