/* Marks as dead the stored records whose keys an append brings again. Threads: any. */
#pragma once
#include "storage/catalog/ps-version.h"
#include "storage/shard/ps-shard-set.h"
#include "storage/shard/ps-store.h"

/* @overlap has the slices of load @serial beside those that were in the same partitions before.
 * Stores a new mask for each of those in @shards that loses records, and appends the PsSlice that
 * it becomes to @changed. Run again, here or on another replica, it gives the same. */
gboolean ps_upsert(PsStore *store, const PsVersion *overlap, PsShardSet shards, guint64 serial,
                   GArray *changed, GError **error);
