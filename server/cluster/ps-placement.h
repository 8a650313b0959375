/* Which nodes should hold which shards. Any member may work it out; they agree because the result
 * is stored by compare-and-swap. Threads: any. */
#pragma once
#include "server/cluster/ps-roster.h"

/* Lists the nodes that are up and not yet listed, and notes new addresses. Gives each shard to
 * n_replicas nodes, or to all if there are fewer, evenly and with few moves, preferring nodes that
 * serve it already.
 *
 * Draining nodes get nothing, unless no other node is left. Nor do lost ones: those that @down_s,
 * by the index of each member, shows to have been down for repair_after_s, and those whose place a
 * new node with no shards can take. A node that is down gains no shard, and a shard that no running
 * node serves stays where it is, as there is nothing to copy it from.
 *
 * Returns: (transfer full): the new value of PS_NODES_KEY, or NULL if it is right as it is. Applied
 * to its own result it gives NULL. */
GBytes *ps_placement_revise(const PsRoster *roster, const guint *down_s);
