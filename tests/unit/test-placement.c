/* Placement, in a simulated cluster whose nodes copy shards and give them up as real ones do. */
#include "server/cluster/ps-placement.h"
#include "server/cluster/ps-roster-private.h"
#include "server/cluster/ps-status.h"

enum { MAX_NODES = PS_MAX_NODES + 1, REPAIR_AFTER_S = 60 };

typedef struct {
  char name[8];
  gint64 lease; /* 0 while it is down */
  guint down_s;
  PsShardSet files;
} Machine;

typedef struct {
  PsClusterSettings settings;
  Machine machines[MAX_NODES];
  guint n_machines;
  GBytes *nodes;
  PsRoster *roster;
} World;

static void world_free(World *world) {
  g_bytes_unref(world->nodes);
  ps_roster_unref(world->roster);
  g_free(world);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

static guint random_below(guint limit) {
  return (guint)g_test_rand_int_range(0, (gint32)limit);
}

static void observe(World *world) {
  g_clear_pointer(&world->roster, ps_roster_unref);
  world->roster = ps_roster_new(&world->settings);
  g_assert_true(world->nodes == NULL || ps_roster_read_nodes(world->roster, world->nodes, NULL));
  for (Machine *machine = world->machines; machine < world->machines + world->n_machines;
       machine++) {
    PsMemberReport report = {
        .role = PS_ROLE_BOTH, .address = machine->name, .serving = machine->files};
    if (machine->lease != 0)
      ps_member_set_report(ps_roster_edit(world->roster, machine->name), &report, machine->lease,
                           1);
  }
}

static Machine *machine_of(World *world, const PsMember *member) {
  return &world->machines[g_ascii_strtoull(member->name + 1, NULL, 10)];
}

static PsShardSet assigned_to(const World *world, guint index) {
  const PsMember *member = ps_roster_find(world->roster, world->machines[index].name);
  return member != NULL ? member->assigned : (PsShardSet){0};
}

static guint load_of(const World *world, guint index) {
  return ps_shards_count(assigned_to(world, index));
}

static void store_nodes(World *world, GBytes *nodes) {
  g_bytes_unref(world->nodes);
  world->nodes = nodes;
  observe(world);
}

static GBytes *propose(World *world) {
  guint down_s[MAX_NODES];
  for (guint i = 0; i < world->roster->members->len; i++)
    down_s[i] = machine_of(world, ps_roster_member(world->roster, i))->down_s;
  return ps_placement_revise(world->roster, down_s);
}

static void check_revision(const PsRoster *before, const PsRoster *after) {
  PsShardSet stuck = {0};
  guint n_holders[PS_MAX_SHARDS] = {0};
  for (guint i = 0; i < before->members->len; i++)
    stuck = ps_shards_union(stuck, ps_roster_member(before, i)->assigned);
  stuck = ps_shards_common(stuck, ps_roster_scarce_shards(before, 1));
  PsShardSet kept = {0}, had = {0};
  for (guint i = 0; i < after->members->len; i++) {
    const PsMember *now = ps_roster_member(after, i), *then = ps_roster_find(before, now->name);
    PsShardSet gained = ps_shards_without(now->assigned, then->assigned);
    PsShardSet moved = ps_shards_union(gained, ps_shards_without(then->assigned, now->assigned));
    g_assert_cmpuint(ps_shards_count(ps_shards_common(moved, stuck)), ==, 0);
    g_assert_true(ps_member_is_up(now) || ps_shards_count(gained) == 0);
    PS_FOR_EACH_SHARD (shard, &now->assigned)
      g_assert_cmpuint(++n_holders[shard], <=, after->settings.n_replicas);
    kept = ps_shards_union(kept, now->assigned);
    had = ps_shards_union(had, then->assigned);
  }
  g_assert_true(ps_shards_are_within(had, kept));
}

static gboolean revise(World *world) {
  observe(world);
  GBytes *nodes = propose(world);
  if (nodes == NULL) return FALSE;
  g_autoptr(PsRoster) before = ps_roster_ref(world->roster);
  store_nodes(world, nodes);
  check_revision(before, world->roster);
  g_assert_null(propose(world));
  return TRUE;
}

/* Has each running node copy, with a chance of @percent, each shard that it lacks, and give up
 * those that their own nodes all serve. Returns: the number of copies made. */
static guint copy_shards(World *world, guint percent) {
  PsShardSet running = {0}, anywhere = {0}, awaited = {0};
  for (guint i = 0; i < world->n_machines; i++) {
    anywhere = ps_shards_union(anywhere, world->machines[i].files);
    if (world->machines[i].lease != 0) running = ps_shards_union(running, world->machines[i].files);
  }
  guint n_copies = 0;
  for (guint i = 0; i < world->n_machines; i++) {
    Machine *machine = &world->machines[i];
    PsShardSet lacking = ps_shards_without(assigned_to(world, i), machine->files);
    PS_FOR_EACH_SHARD (shard, &lacking) {
      gboolean has_source = ps_shards_have(&running, shard) || !ps_shards_have(&anywhere, shard);
      if (machine->lease == 0 || !has_source || random_below(100) >= percent) continue;
      ps_shards_add(&machine->files, shard);
      n_copies++;
    }
    PsShardSet served = machine->lease != 0 ? machine->files : (PsShardSet){0};
    awaited = ps_shards_union(awaited, ps_shards_without(assigned_to(world, i), served));
  }
  for (guint i = 0; i < world->n_machines; i++) {
    Machine *machine = &world->machines[i];
    if (machine->lease != 0)
      machine->files =
          ps_shards_common(machine->files, ps_shards_union(assigned_to(world, i), awaited));
  }
  return n_copies;
}

static guint settle(World *world) {
  guint n_copies = 0;
  for (guint round = 0;; round++) {
    g_assert_cmpuint(round, <, 6);
    gboolean is_revised = revise(world);
    guint n_more = copy_shards(world, 100);
    n_copies += n_more;
    if (!is_revised && n_more == 0) return n_copies;
  }
}

static void start(World *world, guint index) {
  static gint64 last_lease;
  world->machines[index].lease = ++last_lease;
  world->machines[index].down_s = 0;
}

static void stop(World *world, guint index, guint down_s) {
  world->machines[index].lease = 0;
  world->machines[index].down_s = down_s;
}

static guint join(World *world) {
  guint index = world->n_machines++;
  g_snprintf(world->machines[index].name, sizeof world->machines[index].name, "n%u", index);
  start(world, index);
  return index;
}

static void set_draining(World *world, guint index, gboolean is_draining) {
  ps_roster_edit(world->roster, world->machines[index].name)->is_draining = is_draining;
  store_nodes(world, ps_roster_nodes_to_bytes(world->roster));
}

static World *world_new(guint n_shards, guint n_replicas, guint n_nodes) {
  World *world = g_new0(World, 1);
  world->settings = (PsClusterSettings){
      .n_shards = n_shards, .n_replicas = n_replicas, .repair_after_s = REPAIR_AFTER_S};
  for (guint i = 0; i < n_nodes; i++) join(world);
  settle(world);
  return world;
}

/* That the running nodes which are not draining have everything, evenly. */
static void assert_even(World *world) {
  observe(world);
  guint n_takers = 0, least = G_MAXUINT, most = 0, n_holders[PS_MAX_SHARDS] = {0};
  for (guint i = 0; i < world->roster->members->len; i++) {
    const PsMember *member = ps_roster_member(world->roster, i);
    guint load = ps_shards_count(member->assigned);
    if (!ps_member_is_up(member) || member->is_draining) {
      g_assert_cmpuint(load, ==, 0);
      continue;
    }
    g_assert_true(ps_shards_are_within(member->assigned, member->report.serving));
    n_takers++;
    least = MIN(least, load);
    most = MAX(most, load);
    PS_FOR_EACH_SHARD (shard, &member->assigned) n_holders[shard]++;
  }
  g_assert_cmpuint(most - least, <=, 1);
  for (guint shard = 0; shard < world->settings.n_shards; shard++)
    g_assert_cmpuint(n_holders[shard], ==, MIN(n_takers, world->settings.n_replicas));
}

static void test_a_join_copies_only_its_share(void) {
  for (int round = 0; round < 20; round++) {
    g_autoptr(World) world = world_new(1 + random_below(64), 1 + random_below(4), 1);
    while (world->n_machines < 10) {
      guint index = join(world), n_copies = settle(world);
      g_assert_cmpuint(n_copies, ==, load_of(world, index));
      assert_even(world);
    }
  }
}

/* Other moves are needed if the emptiest nodes already have the shards that it leaves. */
static void test_a_drain_copies_little_more(void) {
  guint n_needed = 0, n_made = 0;
  for (int round = 0; round < 40; round++) {
    g_autoptr(World) world = world_new(1 + random_below(128), 1 + random_below(3), 8);
    guint index = random_below(8);
    n_needed += load_of(world, index);
    set_draining(world, index, TRUE);
    n_made += settle(world);
    assert_even(world);
  }
  g_test_message("%u copies for %u shards drained", n_made, n_needed);
  g_assert_cmpuint(n_made, <=, n_needed + n_needed / 10);
}

static void test_a_cancelled_drain_copies_nothing(void) {
  g_autoptr(World) world = world_new(12, 2, 4);
  set_draining(world, 1, TRUE);
  revise(world);
  g_assert_cmpuint(load_of(world, 1), ==, 0);
  set_draining(world, 1, FALSE);
  g_assert_cmpuint(settle(world), ==, 0);
  assert_even(world);
}

static void test_a_node_that_is_down_is_awaited(void) {
  g_autoptr(World) world = world_new(6, 2, 3);
  stop(world, 0, REPAIR_AFTER_S - 1);
  g_assert_false(revise(world));
  stop(world, 0, REPAIR_AFTER_S);
  g_assert_cmpuint(settle(world), ==, 4);
  assert_even(world);
}

static void test_a_new_node_stands_in(void) {
  g_autoptr(World) world = world_new(6, 2, 3);
  PsShardSet orphans = assigned_to(world, 0);
  stop(world, 0, 1);
  guint index = join(world);
  g_assert_cmpuint(settle(world), ==, 4);
  g_assert_true(ps_shards_are_within(orphans, assigned_to(world, index)));
  assert_even(world);
}

static void test_the_last_node_cannot_leave(void) {
  g_autoptr(World) world = world_new(6, 1, 2);
  set_draining(world, 0, TRUE);
  stop(world, 1, REPAIR_AFTER_S);
  g_assert_false(revise(world));
  g_assert_true(load_of(world, 0) == 3 && load_of(world, 1) == 3);
}

static void test_a_removed_node_stays_out_until_restarted(void) {
  g_autoptr(World) world = world_new(6, 1, 2);
  ps_roster_edit(world->roster, "n1")->removed_lease = world->machines[1].lease;
  set_draining(world, 1, TRUE);
  settle(world);
  g_assert_cmpuint(load_of(world, 1), ==, 0);
  start(world, 1);
  settle(world);
  g_assert_cmpuint(load_of(world, 1), ==, 3);
}

static void do_something(World *world) {
  guint index = random_below(world->n_machines);
  switch (random_below(5)) {
    case 0:
      join(world);
      break;
    case 1:
      stop(world, index, random_below(2 * REPAIR_AFTER_S));
      break;
    case 2:
      set_draining(world, index, random_below(2) == 0);
      break;
    default:
      start(world, index);
  }
}

static void test_random_events(void) {
  for (int round = 0; round < (g_test_slow() ? 5000 : 50); round++) {
    g_autoptr(World) world =
        world_new(1 + random_below(40), 1 + random_below(3), 1 + random_below(5));
    for (int step = 0; step < 25; step++) {
      do_something(world);
      if (random_below(4) == 0) continue;
      revise(world);
      copy_shards(world, random_below(101));
    }
    join(world);
    for (guint i = 0; i < world->n_machines; i++) start(world, i);
    settle(world);
    assert_even(world);
  }
}

static void test_the_largest_cluster(void) {
  g_autoptr(World) world = world_new(PS_MAX_SHARDS, PS_MAX_REPLICAS, PS_MAX_REPLICAS);
  while (world->n_machines < PS_MAX_NODES) join(world);
  observe(world);
  g_test_timer_start();
  g_bytes_unref(propose(world));
  g_test_message("placed in %.0f ms", g_test_timer_elapsed() * 1000);
  settle(world);
  assert_even(world);
  join(world);
  g_assert_false(revise(world));
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/placement/join", test_a_join_copies_only_its_share);
  g_test_add_func("/placement/drain", test_a_drain_copies_little_more);
  g_test_add_func("/placement/cancelled-drain", test_a_cancelled_drain_copies_nothing);
  g_test_add_func("/placement/down", test_a_node_that_is_down_is_awaited);
  g_test_add_func("/placement/stand-in", test_a_new_node_stands_in);
  g_test_add_func("/placement/last-node", test_the_last_node_cannot_leave);
  g_test_add_func("/placement/removed", test_a_removed_node_stays_out_until_restarted);
  g_test_add_func("/placement/random-events", test_random_events);
  g_test_add_func("/placement/largest", test_the_largest_cluster);
  return g_test_run();
}
