/* Which part of a version a member's store has. Segments never change, so a node that has all of a
 * shard's can answer for it, whatever else it has missed. Threads: any. */
#pragma once
#include "storage/catalog/ps-version.h"
#include "storage/shard/ps-shard-set.h"
#include "storage/shard/ps-store.h"

/* Fails with PS_ERROR_UNAVAILABLE unless @store has every file of @version in @shards. */
gboolean ps_store_check_holds(PsStore *store, const PsVersion *version, PsShardSet shards,
                              GError **error);
