/* Which editions of a table are kept, and which one serves a read of the past. Each list is as from
 * ps_catalog_editions(), newest first. Threads: any. */
#pragma once
#include "storage/catalog/ps-version.h"

/* Removes from @editions those that are not worth their space. Each version keeps its first, to be
 * read as published, and its last, to be rolled back to. A few stay between them, to replay from,
 * as far back as @horizon_us. Returns: whether it removed any. */
gboolean ps_editions_prune(GPtrArray *editions, gint64 horizon_us);

/* Returns: the position up to which no write is needed to read any moment from @horizon_us on. */
gint64 ps_editions_first_needed(const GPtrArray *editions, gint64 horizon_us);

/* Returns: (transfer none): the newest edition of version @number that has no write after
 * @position_us, or NULL. */
const PsVersion *ps_editions_find(const GPtrArray *editions, guint64 number, gint64 position_us);
