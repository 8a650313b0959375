/* The cursor of a plain table: the shards' walks, merged in order of row. Private to this folder.
 */
#pragma once
#include "storage/cells/ps-cell-cursor.h"
#include "storage/shard/ps-live.h"

static inline gboolean ps_check_uncancelled(const _Atomic gboolean *is_cancelled, GError **error) {
  return !*is_cancelled ||
         ps_fail(error, PS_ERROR_UNAVAILABLE, "the server is stopping; try again once it is back");
}

/* Returns: (transfer full): a cursor over @shards, which borrows the arguments. It fails once
 * @is_cancelled is set, or this thread's waiter has left. */
PsCellCursor *ps_merged_cursor_open(PsLive *const *shards, guint n_shards, const PsCellTable *table,
                                    const PsCellRange *range, gint64 now_ms,
                                    const _Atomic gboolean *is_cancelled);
