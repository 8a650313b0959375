/* Taking records out of the segments of every kept edition at once, for a purge. Threads: any. */
#pragma once
#include "storage/catalog/ps-rewriter.h"

/* Returns: (transfer full): a sealed version with each distinct slice of @editions (newest first),
 * and a schema that has the newest one's names and reads all their values. NULL on failure. */
PsVersion *ps_editions_unite(const GPtrArray *editions, GError **error);

typedef struct {
  const PsVersion *all;   /* from the above */
  GHashTable *partitions; /* the names of those that have any of the next */
  const GArray *records;  /* PsRecordHash, in order */
} PsErasure;

/* Appends to @indexes (guint) that of each of the records that lives in @shard. For this, the
 * erasure's version is a published one. */
gboolean ps_erasure_find_live(PsStore *store, const PsErasure *erasure, guint shard,
                              GArray *indexes, GError **error);

/* Stores each of @shard's segments that has any of the records anew without them, and appends the
 * moves. */
gboolean ps_erase(PsStore *store, const PsErasure *erasure, guint shard, PsRewriter *rewriter,
                  GString *moves, GError **error);
