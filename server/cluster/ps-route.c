#include "server/cluster/ps-route.h"

enum { MAX_CANDIDATES = PS_MAX_REPLICAS + 1 };

/* The lower the better. */
typedef enum { WISHED, SERVING, SUSPECT, CATCHING_UP, DOWN, UNFIT } Fitness;

/* The fittest nodes for one shard, by their index in the roster. */
typedef struct {
  Fitness fitness;
  guint n_candidates, chosen;
  guint candidates[MAX_CANDIDATES];
} Choice;

static void nominate(Choice *choices, guint member, PsShardSet shards, Fitness fitness) {
  PS_FOR_EACH_SHARD (shard, &shards) {
    Choice *choice = &choices[shard];
    if (fitness < choice->fitness) *choice = (Choice){.fitness = fitness};
    if (fitness == choice->fitness && choice->n_candidates < MAX_CANDIDATES)
      choice->candidates[choice->n_candidates++] = member;
  }
}

static PsShardSet wished_of(const PsRoute *route, const char *name) {
  for (guint i = 0; route != NULL && i < route->n_legs; i++)
    if (g_str_equal(route->legs[i].node, name)) return route->legs[i].shards;
  return (PsShardSet){0};
}

static void nominate_member(Choice *choices, const PsRoster *roster, guint index, PsPeers *peers,
                            PsShardSet open, const PsRoute *wished) {
  const PsMember *member = ps_roster_member(roster, index);
  gboolean is_suspect = ps_peers_is_suspect(peers, member->address);
  if (!is_suspect)
    nominate(choices, index, ps_shards_common(open, wished_of(wished, member->name)), WISHED);
  nominate(choices, index, ps_shards_common(open, member->report.serving),
           is_suspect ? SUSPECT : SERVING);
  nominate(choices, index, ps_shards_common(open, member->assigned),
           ps_member_is_up(member) ? CATCHING_UP : DOWN);
}

static guint least_loaded(const Choice *choice, const guint *loads) {
  guint best = choice->candidates[0];
  for (guint i = 1; i < choice->n_candidates; i++)
    if (loads[choice->candidates[i]] < loads[best]) best = choice->candidates[i];
  return best;
}

/* Looks for a chain of moves that takes one shard off @member and ends at a node with fewer than
 * @below. Moves that make it are done. */
static gboolean relieve(Choice *choices, const PsShardSet *shards, guint *loads, guint member,
                        guint below, gboolean *is_seen) {
  is_seen[member] = TRUE;
  PS_FOR_EACH_SHARD (shard, shards) {
    Choice *choice = &choices[shard];
    for (guint i = 0; choice->chosen == member && i < choice->n_candidates; i++) {
      guint other = choice->candidates[i];
      if (is_seen[other] ||
          (loads[other] >= below && !relieve(choices, shards, loads, other, below, is_seen)))
        continue;
      loads[member]--;
      loads[choice->chosen = other]++;
      return TRUE;
    }
  }
  return FALSE;
}

/* A query takes as long as its busiest node. */
static void balance(Choice *choices, const PsShardSet *shards, guint n_members) {
  g_autofree guint *loads = g_new0(guint, n_members);
  g_autofree gboolean *is_seen = g_new(gboolean, n_members);
  PS_FOR_EACH_SHARD (shard, shards) {
    loads[choices[shard].chosen = least_loaded(&choices[shard], loads)]++;
  }
  for (gboolean is_eased = n_members > 0; is_eased;) {
    guint busiest = 0;
    for (guint i = 0; i < n_members; i++)
      if (loads[i] > loads[busiest]) busiest = i;
    memset(is_seen, 0, n_members * sizeof *is_seen);
    is_eased =
        loads[busiest] > 1 && relieve(choices, shards, loads, busiest, loads[busiest] - 1, is_seen);
  }
}

GArray *ps_route_choose(const PsRoster *roster, PsPeers *peers, PsShardSet shards,
                        const PsRoute *wished, GHashTable *barred) {
  guint n_members = roster->members->len;
  Choice choices[PS_MAX_SHARDS];
  PS_FOR_EACH_SHARD (shard, &shards) {
    choices[shard] = (Choice){.fitness = UNFIT};
  }
  for (guint i = 0; i < n_members; i++) {
    const PsShardSet *closed =
        barred != NULL ? g_hash_table_lookup(barred, ps_roster_member(roster, i)->name) : NULL;
    nominate_member(choices, roster, i, peers,
                    closed != NULL ? ps_shards_without(shards, *closed) : shards, wished);
  }
  PS_FOR_EACH_SHARD (shard, &shards) {
    if (choices[shard].fitness == UNFIT) ps_shards_remove(&shards, shard);
  }
  balance(choices, &shards, n_members);

  g_autofree PsShardSet *given = g_new0(PsShardSet, n_members);
  PS_FOR_EACH_SHARD (shard, &shards) {
    ps_shards_add(&given[choices[shard].chosen], shard);
  }
  GArray *shares = g_array_new(FALSE, FALSE, sizeof(PsShare));
  for (guint i = 0; i < n_members; i++)
    if (ps_shards_count(given[i]) > 0)
      g_array_append_vals(shares, &(PsShare){ps_roster_member(roster, i), given[i]}, 1);
  return shares;
}
