/* Draining and removing nodes. These only mark the list of nodes; the members move the shards. */
#include "server/cluster/ps-admin-private.h"
#include "server/cluster/ps-roster-private.h"
#include "server/cluster/ps-status.h"
#include "storage/value/ps-suggest.h"

enum { PATIENCE_S = 60, MAX_PAUSE_US = 100 * 1000 };

/* One node, in a copy of the roster that may be edited. */
typedef struct {
  PsRoster *roster;
  PsHomes *homes;
  PsMember *node;
  gboolean is_forced;
} Draft;

static void draft_clear(Draft *draft) {
  g_clear_pointer(&draft->roster, ps_roster_unref);
  g_clear_pointer(&draft->homes, ps_homes_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

static PsHomes *read_homes(PsMirror *mirror) {
  g_autoptr(GBytes) value = ps_mirror_get(mirror, PS_HOMES_KEY);
  return ps_homes_parse(value);
}

PsHomes *ps_admin_read_homes(PsMirror *mirror, GError **error) {
  PsHomes *homes = read_homes(mirror);
  if (homes == NULL)
    ps_set_error(error, PS_ERROR_CORRUPT,
                 "the homes of plain tables are damaged in etcd; restore it from a backup");
  return homes;
}

GBytes *ps_admin_cluster_status(PsMirror *mirror) {
  g_autoptr(PsRoster) roster = ps_mirror_roster(mirror);
  g_autoptr(PsHomes) homes = read_homes(mirror);
  return ps_cluster_status(roster, homes, TRUE);
}

static gboolean is_node(const PsMember *member) {
  return member->removed_lease == 0 && (member->is_listed || ps_member_is_running_node(member));
}

static void explain_unknown(const PsRoster *roster, const char *name, GError **error) {
  const PsMember *member = ps_roster_find(roster, name);
  if (member != NULL && ps_member_is_up(member)) {
    ps_set_error(error, PS_ERROR_REFUSED, "%s %s, and has no shards; just stop it", name,
                 member->is_listed ? "has been removed" : "is a coordinator");
    return;
  }
  g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
  for (guint i = 0; i < roster->members->len; i++)
    if (is_node(ps_roster_member(roster, i)))
      g_ptr_array_add(names, ps_roster_member(roster, i)->name);
  g_autofree char *advice = names->len == 0
                                ? g_strdup("it has none at all")
                                : ps_suggest(name, (const char *const *)names->pdata, "nodes");
  ps_set_error(error, PS_ERROR_NOT_FOUND, "the cluster has no node \"%s\"; %s", name, advice);
}

static gboolean open_draft(PsMirror *mirror, const char *name, Draft *draft, GError **error) {
  g_autoptr(PsRoster) roster = ps_mirror_roster(mirror);
  const PsMember *member = ps_roster_find(roster, name);
  if (member == NULL || !is_node(member)) {
    explain_unknown(roster, name, error);
    return FALSE;
  }
  draft->roster = ps_roster_copy(roster);
  draft->node = ps_roster_edit(draft->roster, name);
  draft->homes = ps_admin_read_homes(mirror, error);
  return draft->homes != NULL;
}

static guint count_other_nodes(const Draft *draft) {
  guint count = 0;
  for (guint i = 0; i < draft->roster->members->len; i++) {
    const PsMember *member = ps_roster_member(draft->roster, i);
    count += member != draft->node && ps_member_is_running_node(member) && !member->is_draining;
  }
  return count;
}

/* Returns: (transfer full): what would be lost with a node that is down, or NULL. */
static char *describe_sole_data(const Draft *draft) {
  PsShardSet stranded = ps_member_stranded_shards(draft->roster, draft->node);
  PsShardSet cells = ps_member_sole_copies(draft->roster, draft->homes, draft->node);
  g_autofree char *stranded_shards = ps_shards_to_phrase(stranded);
  g_autofree char *cells_shards = ps_shards_to_phrase(cells);
  if (ps_shards_count(stranded) > 0)
    return g_strconcat("may have the only copy of ", stranded_shards, NULL);
  if (ps_shards_count(cells) > 0)
    return g_strconcat("has the only copy of the rows of plain tables and online writes in ",
                       cells_shards, NULL);
  const char *versions = ps_roster_lost_versions(draft->roster);
  return versions != NULL ? g_strconcat("may have the only copy of ", versions, NULL) : NULL;
}

static gboolean check_nothing_is_lost(const Draft *draft, GError **error) {
  g_autofree char *loss = describe_sole_data(draft);
  return loss == NULL || ps_fail(error, PS_ERROR_REFUSED,
                                 "%s is down, and %s; start it and drain it, or give up that data "
                                 "with `promsel cluster remove %s --force`",
                                 draft->node->name, loss, draft->node->name);
}

static gboolean mark_draining(Draft *draft, PsNodeChange *change, GError **error) {
  PsMember *node = draft->node;
  if (node->is_draining) return TRUE;
  if (change->n_other_nodes == 0)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "no other running node could take the shards of %s; start another first",
                   node->name);
  if (!change->is_running && !check_nothing_is_lost(draft, error)) return FALSE;
  node->is_listed = node->is_draining = change->is_changed = TRUE;
  return TRUE;
}

static gboolean unmark_draining(Draft *draft, PsNodeChange *change, G_GNUC_UNUSED GError **error) {
  change->is_changed = draft->node->is_draining;
  draft->node->is_draining = FALSE;
  return TRUE;
}

static gboolean unlist(Draft *draft, PsNodeChange *change, GError **error) {
  PsMember *node = draft->node;
  change->is_changed = TRUE;
  if (change->is_running) {
    if (ps_member_state(draft->roster, draft->homes, node) != PS_MEMBER_DRAINED)
      return ps_fail(error, PS_ERROR_REFUSED,
                     "%s is running, and not drained; run `promsel cluster drain %s --wait` first",
                     node->name, node->name);
    node->removed_lease = node->lease; /* or it would be listed again, as a new node */
    return TRUE;
  }
  if (!draft->is_forced && !check_nothing_is_lost(draft, error)) return FALSE;
  change->lost_segments = ps_member_stranded_shards(draft->roster, node);
  node->is_listed = FALSE;
  PsHomes *left = ps_homes_without(draft->homes, node->name);
  change->lost_cells = ps_shards_without(ps_homes_lost(left), ps_homes_lost(draft->homes));
  change->has_lost_journals = left->has_journals && ps_shards_count(change->lost_cells) > 0;
  ps_homes_unref(draft->homes);
  draft->homes = left;
  return TRUE;
}

typedef gboolean (*EditFunc)(Draft *draft, PsNodeChange *change, GError **error);

gboolean ps_admin_persist(PsMirror *mirror,
                          gboolean (*attempt)(PsMirror *mirror, gpointer data, GError **error),
                          gpointer data, GError **error) {
  gint64 deadline = g_get_monotonic_time() + PATIENCE_S * G_TIME_SPAN_SECOND;
  do {
    if (!ps_mirror_refresh(mirror, error)) return FALSE;
    g_autoptr(GError) cause = NULL;
    if (attempt(mirror, data, &cause)) return TRUE;
    if (!g_error_matches(cause, PS_ERROR, PS_ERROR_CONFLICT)) {
      g_propagate_error(error, g_steal_pointer(&cause));
      return FALSE;
    }
    g_usleep(g_random_int_range(0, MAX_PAUSE_US));
  } while (g_get_monotonic_time() < deadline);
  return ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "the cluster has been busy with other changes for %d s; try again", PATIENCE_S);
}

typedef struct {
  const char *name;
  EditFunc edit;
  gboolean is_forced;
  PsNodeChange *change;
} Order;

static gboolean try_change(PsMirror *mirror, gpointer data, GError **error) {
  const Order *order = data;
  g_auto(Draft) draft = {.is_forced = order->is_forced};
  if (!open_draft(mirror, order->name, &draft, error)) return FALSE;
  *order->change = (PsNodeChange){.is_running = ps_member_is_running_node(draft.node),
                                  .n_other_nodes = count_other_nodes(&draft)};
  if (!order->edit(&draft, order->change, error)) return FALSE;
  g_autoptr(GBytes) nodes = ps_roster_nodes_to_bytes(draft.roster);
  g_autoptr(GBytes) homes = ps_homes_to_bytes(draft.homes);
  PsWrite writes[] = {{PS_NODES_KEY, nodes}, {PS_HOMES_KEY, homes}};
  return !order->change->is_changed || ps_mirror_commit(mirror, draft.roster->generation, 0, writes,
                                                        homes != NULL ? 2 : 1, error);
}

static gboolean change_node(PsMirror *mirror, const char *name, EditFunc edit, gboolean is_forced,
                            PsNodeChange *change, GError **error) {
  return ps_admin_persist(mirror, try_change, &(Order){name, edit, is_forced, change}, error);
}

gboolean ps_admin_drain_node(PsMirror *mirror, const char *name, PsNodeChange *change,
                             GError **error) {
  return change_node(mirror, name, mark_draining, FALSE, change, error);
}

gboolean ps_admin_cancel_drain(PsMirror *mirror, const char *name, PsNodeChange *change,
                               GError **error) {
  return change_node(mirror, name, unmark_draining, FALSE, change, error);
}

gboolean ps_admin_remove_node(PsMirror *mirror, const char *name, gboolean is_forced,
                              PsNodeChange *change, GError **error) {
  return change_node(mirror, name, unlist, is_forced, change, error);
}

/* A node that is down hands nothing over: it is drained once the others have made up for it. */
static char *find_obstacle_while_down(const Draft *draft) {
  g_autofree char *loss = describe_sole_data(draft);
  if (loss != NULL)
    return g_strdup_printf("%s to be started, as it is down and %s", draft->node->name, loss);
  guint n_copies = MIN(draft->roster->settings.n_replicas, count_other_nodes(draft));
  PsShardSet short_of_copies = ps_roster_scarce_shards(draft->roster, n_copies);
  PsShardSet awaited = draft->node->assigned;
  for (guint i = 0; i < draft->roster->members->len; i++) {
    const PsMember *member = ps_roster_member(draft->roster, i);
    if (!ps_member_is_running_node(member)) continue;
    PsShardSet coming = ps_shards_without(member->assigned, member->report.serving);
    awaited = ps_shards_union(awaited, ps_shards_common(coming, short_of_copies));
  }
  g_autofree char *shards = ps_shards_to_phrase(awaited);
  return ps_shards_count(awaited) > 0 ? g_strconcat("other nodes to copy ", shards, NULL) : NULL;
}

static char *find_obstacle(const Draft *draft) {
  const PsMember *node = draft->node;
  PsMemberState state = ps_member_state(draft->roster, draft->homes, node);
  if (state == PS_MEMBER_DRAINED) return NULL;
  if (count_other_nodes(draft) == 0) return g_strdup("another node to be started");
  if (state == PS_MEMBER_DOWN) return find_obstacle_while_down(draft);
  PsShardSet held = ps_shards_union(ps_shards_union(node->assigned, node->report.serving),
                                    ps_homes_at(draft->homes, node->name));
  g_autofree char *shards = ps_shards_count(held) > 0 ? ps_shards_to_phrase(held) : NULL;
  return g_strdup_printf("%s to hand over %s", node->name, shards != NULL ? shards : "its files");
}

/* Fails once all that is left of a drain is rows that cannot move. */
static gboolean check_can_end(const Draft *draft, GError **error) {
  const PsMember *node = draft->node;
  PsShardSet broken = ps_member_broken_cells(draft->homes, node);
  if (ps_shards_count(broken) == 0 ||
      ps_shards_count(ps_shards_union(node->assigned, node->report.serving)) > 0 ||
      !ps_shards_are_within(ps_homes_at(draft->homes, node->name), broken))
    return TRUE;
  g_autofree char *shards = ps_shards_to_phrase(broken);
  return ps_fail(error, PS_ERROR_REFUSED,
                 "%s has handed over all but the rows of plain tables in %s, which it cannot open; "
                 "its log says why, and how to get them back or give them up",
                 node->name, shards);
}

gboolean ps_admin_check_drain(PsMirror *mirror, const char *name, char **obstacle, GError **error) {
  g_auto(Draft) draft = {0};
  if (!ps_mirror_refresh(mirror, error) || !open_draft(mirror, name, &draft, error)) return FALSE;
  if (!draft.node->is_draining)
    return ps_fail(error, PS_ERROR_REFUSED, "the drain of %s was cancelled; keep it running", name);
  if (!check_can_end(&draft, error)) return FALSE;
  *obstacle = find_obstacle(&draft);
  return TRUE;
}
