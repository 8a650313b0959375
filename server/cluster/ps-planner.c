/* Keeps the shards assigned. To spare etcd, only the first running node by name tries; but nothing
 * rests on that, as any two that try at once meet in the compare-and-swap. */
#include "server/cluster/ps-cluster-private.h"
#include "server/cluster/ps-placement.h"
#include "server/cluster/ps-shared-registry.h"

enum { PERIOD_US = 250000 };

/* @since maps the name of each node that is down to when this member first found it so.
 * Returns: (transfer full): how long each member has been down. */
static guint *measure_absences(const PsRoster *roster, GHashTable *since) {
  guint *down_s = g_new0(guint, roster->members->len);
  gint64 now_us = g_get_monotonic_time();
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    const gint64 *since_us = g_hash_table_lookup(since, member->name);
    if (ps_member_is_up(member))
      g_hash_table_remove(since, member->name);
    else if (since_us == NULL)
      g_hash_table_insert(since, g_strdup(member->name), g_memdup2(&now_us, sizeof now_us));
    else
      down_s[i] = (guint)((now_us - *since_us) / G_USEC_PER_SEC);
  }
  return down_s;
}

static gboolean is_first(const PsRoster *roster, const char *name) {
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    if (ps_member_is_running_node(member)) return g_str_equal(member->name, name);
  }
  return FALSE;
}

static void plan(PsCluster *cluster, const PsRoster *roster, GHashTable *down_since) {
  g_autofree guint *down_s = measure_absences(roster, down_since);
  if (roster->lock_revision != 0 || !is_first(roster, ps_cluster_name(cluster))) return;
  g_autoptr(GBytes) nodes = ps_placement_revise(roster, down_s);
  if (nodes != NULL)
    ps_mirror_commit(cluster->mirror, roster->generation, 0, &(PsWrite){PS_NODES_KEY, nodes}, 1,
                     NULL);
}

gpointer ps_planner_run(gpointer data) {
  PsCluster *cluster = data;
  g_autoptr(GHashTable) down_since = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  while (!cluster->is_stopping) {
    g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
    if (ps_membership_standing(cluster->membership) == PS_CONFIRMED) {
      ps_shared_registry_tidy(cluster->registry);
      plan(cluster, roster, down_since);
    } else {
      g_hash_table_remove_all(down_since); /* they may only be as cut off as this one */
    }
    ps_membership_await_news(cluster->membership, roster, g_get_monotonic_time() + PERIOD_US);
  }
  return NULL;
}
