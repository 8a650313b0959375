/* One pass takes shards from the nodes that may not keep them, fills the vacancies, and then moves
 * shards from the fullest nodes to the emptiest. Ties go by a hash of the node and the shard, so
 * that a node shares its shards with many others, which all take a part of its work if it fails. */
#include "server/cluster/ps-placement.h"

#include <xxhash.h>

#include "server/cluster/ps-roster-private.h"

typedef struct {
  PsMember *member;
  guint down_s;
  guint64 seed;
  guint load;     /* the number of shards assigned */
  gboolean takes; /* it may gain shards */
  gboolean keeps; /* it need not give up those that it has */
} Node;

typedef struct {
  const PsClusterSettings *settings;
  Node *nodes;
  guint n_nodes;
  PsShardSet movable; /* that a running node serves, or that are nobody's */
} Plan;

#define FOR_EACH_NODE(node, plan) \
  for (Node * (node) = (plan)->nodes; (node) < (plan)->nodes + (plan)->n_nodes; (node)++)

static guint64 affinity(const Node *node, guint shard) {
  return XXH3_64bits_withSeed(&shard, sizeof shard, node->seed);
}

static gboolean serves(const Node *node, guint shard) {
  return ps_shards_have(&node->member->report.serving, shard);
}

static void assign(Node *node, guint shard) {
  ps_shards_add(&node->member->assigned, shard);
  node->load++;
}

static void update_list(PsRoster *roster) {
  guint n_listed = 0;
  for (guint i = 0; i < roster->members->len; i++) {
    PsMember *member = roster->members->pdata[i];
    if (member->removed_lease != 0 && member->removed_lease != member->lease) {
      member->is_listed = member->is_draining = FALSE;
      member->removed_lease = 0;
    }
    n_listed += member->is_listed;
  }
  for (guint i = 0; i < roster->members->len; i++) {
    PsMember *member = roster->members->pdata[i];
    if (!ps_member_is_running_node(member)) continue;
    if (!member->is_listed && n_listed++ < PS_MAX_NODES) member->is_listed = TRUE;
    g_free(member->listed_address);
    member->listed_address = g_strdup(member->report.address);
  }
}

static PsShardSet find_movable(const Plan *plan) {
  PsShardSet served = {0}, assigned = {0};
  FOR_EACH_NODE(node, plan) {
    assigned = ps_shards_union(assigned, node->member->assigned);
    if (ps_member_is_running_node(node->member))
      served = ps_shards_union(served, node->member->report.serving);
  }
  return ps_shards_union(served,
                         ps_shards_without(ps_shards_all(plan->settings->n_shards), assigned));
}

static void choose_takers(Plan *plan) {
  gboolean has_taker = FALSE;
  FOR_EACH_NODE(node, plan) {
    node->takes = ps_member_is_running_node(node->member) && !node->member->is_draining;
    has_taker |= node->takes;
  }
  FOR_EACH_NODE(node, plan) {
    const PsMember *member = node->member;
    if (!has_taker) node->takes = ps_member_is_running_node(member) && member->removed_lease == 0;
    node->keeps = node->takes || (!ps_member_is_up(member) && !member->is_draining &&
                                  node->down_s < plan->settings->repair_after_s);
  }
}

static gboolean is_awaited(const Plan *plan, const Node *node) {
  return node->keeps && !node->takes &&
         ps_shards_count(ps_shards_common(node->member->assigned, plan->movable)) > 0;
}

/* Each node without shards stands in for one that is down, the longest first. Those that lost or
 * draining nodes will fill are not spare, and nor are any while there are too few nodes. */
static void replace_absentees(Plan *plan) {
  int n_spare = 0, n_beyond_replicas = -(int)plan->settings->n_replicas;
  FOR_EACH_NODE(node, plan) {
    PsShardSet assigned = node->member->assigned;
    n_spare += node->takes && ps_shards_count(assigned) == 0;
    n_spare -= !node->keeps && ps_shards_count(ps_shards_common(assigned, plan->movable)) > 0;
    n_beyond_replicas += node->takes || is_awaited(plan, node);
  }
  for (int i = 0; i < MIN(n_spare, n_beyond_replicas); i++) {
    Node *longest = NULL;
    FOR_EACH_NODE(node, plan)
    if (is_awaited(plan, node) && (longest == NULL || node->down_s > longest->down_s))
      longest = node;
    if (longest == NULL) return;
    longest->keeps = FALSE;
  }
}

static void vacate(Plan *plan) {
  FOR_EACH_NODE(node, plan) {
    PsShardSet *assigned = &node->member->assigned;
    if (!node->keeps) *assigned = ps_shards_without(*assigned, plan->movable);
    node->load = ps_shards_count(*assigned);
  }
}

static gboolean is_better_home(const Node *node, const Node *rival, guint shard) {
  if (serves(node, shard) != serves(rival, shard)) return serves(node, shard);
  if (node->load != rival->load) return node->load < rival->load;
  return affinity(node, shard) > affinity(rival, shard);
}

static void fill(Plan *plan, guint shard) {
  guint n_holders = 0;
  FOR_EACH_NODE(node, plan) n_holders += ps_shards_have(&node->member->assigned, shard);
  for (; n_holders < plan->settings->n_replicas; n_holders++) {
    Node *best = NULL;
    FOR_EACH_NODE(node, plan) {
      if (!node->takes || ps_shards_have(&node->member->assigned, shard)) continue;
      if (best == NULL || is_better_home(node, best, shard)) best = node;
    }
    if (best == NULL) return;
    assign(best, shard);
  }
}

typedef struct {
  Node *from, *to;
  guint shard;
  int n_copies; /* that it adds to those to be made: -1, 0 or 1 */
} Move;

static gboolean is_better_move(const Move *move, const Move *rival) {
  if (rival->from == NULL) return TRUE;
  if (move->from->load != rival->from->load) return move->from->load > rival->from->load;
  if (move->n_copies != rival->n_copies) return move->n_copies < rival->n_copies;
  return affinity(move->to, move->shard) > affinity(rival->to, rival->shard);
}

/* Gives @to a shard of a node that has two more than it, if there is one. */
static gboolean take_one(Plan *plan, Node *to) {
  PsShardSet wanted = ps_shards_without(plan->movable, to->member->assigned);
  Move best = {0};
  FOR_EACH_NODE(from, plan) {
    if (!from->takes || from->load < to->load + 2) continue;
    PsShardSet offered = ps_shards_common(from->member->assigned, wanted);
    PS_FOR_EACH_SHARD (shard, &offered) {
      Move move = {from, to, shard, serves(from, shard) - serves(to, shard)};
      if (is_better_move(&move, &best)) best = move;
    }
  }
  if (best.from == NULL) return FALSE;
  ps_shards_remove(&best.from->member->assigned, best.shard);
  best.from->load--;
  assign(to, best.shard);
  return TRUE;
}

/* Raises the nodes level by level, so that none takes a shard that it must then pass on. */
static void balance(Plan *plan) {
  for (guint level = 0; level < plan->settings->n_shards; level++)
    FOR_EACH_NODE(node, plan) if (node->takes && node->load == level) take_one(plan, node);
}

/* Returns: whether any shard moved. */
static gboolean run_pass(Plan *plan) {
  g_autofree PsShardSet *before = g_new(PsShardSet, plan->n_nodes);
  for (guint i = 0; i < plan->n_nodes; i++) before[i] = plan->nodes[i].member->assigned;
  plan->movable = find_movable(plan);
  choose_takers(plan);
  replace_absentees(plan);
  vacate(plan);
  PS_FOR_EACH_SHARD (shard, &plan->movable) fill(plan, shard);
  balance(plan);
  for (guint i = 0; i < plan->n_nodes; i++)
    if (memcmp(&before[i], &plan->nodes[i].member->assigned, sizeof *before) != 0) return TRUE;
  return FALSE;
}

GBytes *ps_placement_revise(const PsRoster *roster, const guint *down_s) {
  g_autoptr(PsRoster) revised = ps_roster_copy(roster);
  update_list(revised);
  g_autofree Node *nodes = g_new(Node, revised->members->len + 1);
  Plan plan = {.settings = &roster->settings, .nodes = nodes};
  for (guint i = 0; i < revised->members->len; i++) {
    PsMember *member = revised->members->pdata[i];
    if (!member->is_listed) continue;
    nodes[plan.n_nodes++] = (Node){.member = member,
                                   .down_s = down_s[i],
                                   .seed = XXH3_64bits(member->name, strlen(member->name))};
  }
  /* This ends: nodes that are down only ever lose shards, and each move evens out the others. */
  while (run_pass(&plan)) continue;

  g_autoptr(GBytes) before = ps_roster_nodes_to_bytes(roster);
  g_autoptr(GBytes) after = ps_roster_nodes_to_bytes(revised);
  return g_bytes_equal(before, after) ? NULL : g_steal_pointer(&after);
}
