#include "server/cluster/ps-standing.h"

#include "server/cluster/ps-replica-status.h"

PsShardSet ps_roster_scarce_shards(const PsRoster *roster, guint n_nodes) {
  guint n_serving[PS_MAX_SHARDS] = {0};
  for (guint i = 0; i < roster->members->len; i++) {
    PsShardSet serving = ps_member_serving(ps_roster_member(roster, i));
    PS_FOR_EACH_SHARD (shard, &serving) n_serving[shard]++;
  }
  PsShardSet scarce = {0};
  for (guint shard = 0; shard < roster->settings.n_shards; shard++)
    if (n_serving[shard] < n_nodes) ps_shards_add(&scarce, shard);
  return scarce;
}

/* A node that is down says nothing of what it has. It has what it is assigned, and it may have been
 * handing over any shard that no other such node accounts for. */
PsShardSet ps_member_stranded_shards(const PsRoster *roster, const PsMember *member) {
  PsShardSet elsewhere = {0};
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *other = ps_roster_member(roster, i);
    if (!ps_member_is_running_node(other)) elsewhere = ps_shards_union(elsewhere, other->assigned);
  }
  return ps_shards_without(ps_roster_scarce_shards(roster, 1),
                           ps_shards_without(elsewhere, member->assigned));
}

/* Whether a node that serves @shard without some older files has less of it than @member. */
static gboolean can_fill_gaps(const PsRoster *roster, const PsMember *member, guint shard) {
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMemberReport *report = &ps_roster_member(roster, i)->report;
    if (report->n_missing_files[shard] > 0 && ps_shards_have(&report->serving, shard) &&
        report->n_bytes[shard] < member->report.n_bytes[shard])
      return TRUE;
  }
  return FALSE;
}

/* Files count too: a node that has just restarted may not yet say that it serves them. */
static gboolean is_needed(const PsRoster *roster, const PsHomes *homes, const PsMember *member) {
  if (!ps_shards_are_none(member->assigned) || !ps_shards_are_none(member->report.serving) ||
      !ps_shards_are_none(ps_member_cells(homes, member)))
    return TRUE;
  PsShardSet unserved = ps_roster_scarce_shards(roster, 1);
  for (guint shard = 0; shard < roster->settings.n_shards; shard++)
    if (member->report.n_bytes[shard] > 0 &&
        (ps_shards_have(&unserved, shard) || can_fill_gaps(roster, member, shard)))
      return TRUE;
  return FALSE;
}

PsMemberState ps_member_state(const PsRoster *roster, const PsHomes *homes,
                              const PsMember *member) {
  if (!member->is_listed)
    return ps_member_is_running_node(member) ? PS_MEMBER_CATCHING_UP : PS_MEMBER_UP;
  if (!ps_member_is_running_node(member)) return PS_MEMBER_DOWN;
  if (member->is_draining)
    return is_needed(roster, homes, member) ? PS_MEMBER_DRAINING : PS_MEMBER_DRAINED;
  return ps_shards_are_within(member->assigned, member->report.serving) ? PS_MEMBER_UP
                                                                        : PS_MEMBER_CATCHING_UP;
}

PsShardSet ps_member_sole_copies(const PsRoster *roster, const PsHomes *homes,
                                 const PsMember *member) {
  PsShardSet held = ps_member_cells(homes, member), sole = {0};
  PS_FOR_EACH_SHARD (shard, &held)
    if (ps_replicas_count(roster, homes, shard, ps_copy_is_sound) == 0) ps_shards_add(&sole, shard);
  return sole;
}

PsShardSet ps_member_broken_cells(const PsHomes *homes, const PsMember *member) {
  return ps_shards_common(member->report.broken_cells, ps_member_cells(homes, member));
}

const char *ps_roster_lost_versions(const PsRoster *roster) {
  for (guint i = 0; i < roster->members->len; i++)
    if (*ps_roster_member(roster, i)->report.lost != '\0')
      return ps_roster_member(roster, i)->report.lost;
  return NULL;
}

PsShardSet ps_roster_homeless_shards(const PsRoster *roster, const PsHomes *homes) {
  PsShardSet homeless = {0};
  if (homes != NULL) homeless = ps_shards_all(homes->n_shards);
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    if (ps_member_is_running_node(member))
      homeless = ps_shards_without(homeless, ps_member_cells(homes, member));
  }
  return homeless;
}

PsShardSet ps_homes_given_up(const PsHomes *homes) {
  PsShardSet given_up = {0};
  for (guint shard = 0; homes != NULL && shard < homes->n_shards; shard++)
    if (*homes->of[shard].lost_with != '\0') ps_shards_add(&given_up, shard);
  return given_up;
}
