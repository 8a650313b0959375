/* What the roster and the homes of plain tables say of each member and shard. A PsHomes may be
 * NULL, if they are damaged. Threads: any. */
#pragma once
#include "server/cells/ps-homes.h"
#include "server/cluster/ps-roster.h"

typedef enum {
  PS_MEMBER_UP,
  PS_MEMBER_CATCHING_UP, /* it does not yet serve all that it is assigned */
  PS_MEMBER_DRAINING,
  PS_MEMBER_DRAINED, /* it holds nothing that the cluster needs */
  PS_MEMBER_DOWN,
} PsMemberState;

PsMemberState ps_member_state(const PsRoster *roster, const PsHomes *homes, const PsMember *member);

/* Returns: the shards that fewer than @n_nodes running nodes serve. */
PsShardSet ps_roster_scarce_shards(const PsRoster *roster, guint n_nodes);

/* Returns: the shards that no running node serves and @member, which is down, may have. */
PsShardSet ps_member_stranded_shards(const PsRoster *roster, const PsMember *member);

/* Returns: the shards of which @member, which is down, has a copy and no running node a sound one.
 */
PsShardSet ps_member_sole_copies(const PsRoster *roster, const PsHomes *homes,
                                 const PsMember *member);

/* Returns: the shards of which @member is the home, and whose copies it cannot open. */
PsShardSet ps_member_broken_cells(const PsHomes *homes, const PsMember *member);

/* Returns: (transfer none): some versions with files that no running node has, or NULL. */
const char *ps_roster_lost_versions(const PsRoster *roster);

/* Returns: the shards whose plain cells are on no running node. */
PsShardSet ps_roster_homeless_shards(const PsRoster *roster, const PsHomes *homes);

/* Returns: the shards that some plain table lost with a node that was removed. */
PsShardSet ps_homes_given_up(const PsHomes *homes);

/* Returns: the shards of whose cells @member has a copy. */
static inline PsShardSet ps_member_cells(const PsHomes *homes, const PsMember *member) {
  return homes != NULL ? ps_homes_at(homes, member->name) : (PsShardSet){0};
}

static inline PsShardSet ps_member_serving(const PsMember *member) {
  return ps_member_is_running_node(member) ? member->report.serving : (PsShardSet){0};
}

/* Returns: the number of shards that have replicas on a log; all or none. */
static inline guint ps_homes_count_logged(const PsHomes *homes) {
  return homes != NULL && ps_homes_have_log(homes) ? homes->n_shards : 0;
}

static inline gboolean ps_shards_are_none(PsShardSet set) {
  return ps_shards_count(set) == 0;
}
