/* Compaction: merging a partition's small slices, and rewriting those with many dead records.
 * Threads: any. */
#pragma once
#include "storage/catalog/ps-rewriter.h"

/* Returns: (transfer full): a sealed version of the slices of @version that are to be merged next,
 * about a segment's worth in each shard; it has none if nothing is due. If @is_thorough, everything
 * is due that would lose a dead record or a slice. */
PsVersion *ps_compaction_choose(const PsVersion *version, guint n_shards, gboolean is_thorough);

/* Stores the live records that @chosen has in @shard anew, and appends the moves. */
gboolean ps_compaction_run(PsStore *store, const PsVersion *chosen, guint shard,
                           PsRewriter *rewriter, GString *moves, GError **error);
