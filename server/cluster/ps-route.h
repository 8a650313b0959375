/* Chooses a replica for each shard. Threads: any. Private to this folder. */
#pragma once
#include "server/cluster/ps-node-wire.h"
#include "server/cluster/ps-peers.h"
#include "server/cluster/ps-roster.h"

typedef struct {
  const PsMember *member;
  PsShardSet shards;
} PsShare;

/* Shares out @shards evenly among the nodes that serve them. Failing those, it turns to nodes that
 * are catching up, and then to those without a lease: all may yet have what is needed. It keeps to
 * @wished (nullable) where it can, and never gives a node what @barred (nullable; from a name to a
 * PsShardSet) says. While nothing changes every coordinator chooses alike, so that each shard is in
 * only one node's cache.
 * Returns: (transfer full): a PsShare for each chosen node. Shards with no node are in none. */
GArray *ps_route_choose(const PsRoster *roster, PsPeers *peers, PsShardSet shards,
                        const PsRoute *wished, GHashTable *barred);
