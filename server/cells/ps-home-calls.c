/* Both ends of a call to a home. It names the table and the copies that the caller means, so that
 * neither side can act on an outdated idea of them. */
#include "server/cells/ps-cluster-cells-private.h"
#include "server/cluster/ps-replica-status.h"

static void drop_calls(PsHomeCalls *plan) {
  for (guint i = 0; i < plan->n_calls; i++) {
    g_string_free(plan->calls[i].question, TRUE);
    ps_member_call_clear(&plan->calls[i].call);
  }
  plan->n_calls = 0;
  g_clear_pointer(&plan->calls, g_free);
}

static void clear_calls(PsHomeCalls *plan) {
  drop_calls(plan);
  g_clear_pointer(&plan->homes, ps_homes_unref);
  g_clear_pointer(&plan->roster, ps_roster_unref);
}

void ps_home_calls_clear(PsHomeCalls *plan) {
  clear_calls(plan);
  g_clear_pointer(&plan->passed_over, g_ptr_array_unref);
  if (plan->causes != NULL) g_string_free(g_steal_pointer(&plan->causes), TRUE);
}

static gboolean fail_replaced(const char *table, GError **error) {
  return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                      "%s was truncated or dropped during the call; look for it again", table);
}

static const char *subject_of(const PsHomeCalls *plan) {
  return plan->table != NULL ? plan->table->name : "the online writes";
}

static gboolean check_journal_is_kept(const PsHomeCalls *plan, guint shard, GError **error) {
  if (!plan->homes->has_journals)
    return ps_fail(error, PS_ERROR_CORRUPT,
                   "catalog entry " PS_HOMES_KEY " is missing; restore etcd from a backup");
  const PsHome *home = &plan->homes->of[shard];
  if (plan->journal != 0 && plan->journal < home->first_journal)
    return ps_fail(error, PS_ERROR_CORRUPT,
                   "the online writes of shard %u were lost when a node was removed by force, and "
                   "this table is older than that; drop the table and load it again",
                   shard);
  return !ps_home_is_lost(home) ||
         ps_fail(error, PS_ERROR_UNAVAILABLE, "shard %u is waiting for a node; try again", shard);
}

static gboolean check_kept(const PsHomeCalls *plan, guint shard, GError **error) {
  if (plan->table == NULL) return check_journal_is_kept(plan, shard, error);
  if (plan->homes->n_shards == 0) return fail_replaced(plan->table->name, error);
  const PsHome *home = &plan->homes->of[shard];
  if (plan->table->id >= home->first_table) return TRUE;
  return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                      "shard %u of %s was lost when node %s was removed by force; truncate or "
                      "delete the table, and write its rows again",
                      shard, plan->table->name, home->lost_with);
}

static void add_call(PsHomeCalls *plan, const PsMember *node, PsShardSet shards) {
  GString *question = g_string_new(NULL);
  if (plan->table != NULL) {
    ps_put_text(question, plan->table->name);
    ps_put_u32(question, plan->table->id);
    ps_put_u64(question, plan->table->digest);
  }
  ps_put_u32(question, ps_shards_count(shards));
  PS_FOR_EACH_SHARD (shard, &shards) {
    ps_put_u32(question, shard);
    ps_put_text(question, plan->homes->of[shard].copy);
    ps_put_u32(question, plan->homes->of[shard].run);
  }
  plan->calls[plan->n_calls++] =
      (PsHomeCall){shards, question, {node, plan->method, .question = question}};
}

static gboolean is_passed_over(const PsHomeCalls *plan, const char *name) {
  return plan->passed_over != NULL &&
         g_ptr_array_find_with_equal_func(plan->passed_over, name, g_str_equal, NULL);
}

/* A node that is down may be frozen, and is only worth a wait if there has been no other to try. */
static guint rank_replica(const PsHomeCalls *plan, const PsMember *node, guint shard) {
  if (node == NULL || is_passed_over(plan, node->name)) return 0;
  if (!ps_member_is_running_node(node)) return plan->passed_over == NULL ? 1 : 0;
  PsCopyState state = ps_replica_state(node, plan->homes, shard);
  /* Without the log all choose alike, so that no part of a stale read is older than its start. */
  if (state != PS_COPY_FOLLOWING) return state == PS_COPY_CUT_OFF ? 3 : 2;
  return g_str_equal(node->name, ps_cluster_name(plan->owner->cluster)) ? 5 : 4;
}

static const PsMember *choose_replica(const PsHomeCalls *plan, guint shard, GError **error) {
  char **names = plan->homes->of[shard].replicas;
  const PsMember *best = NULL;
  for (guint i = 0, n_names = g_strv_length(names), best_rank = 0; i < n_names; i++) {
    const PsMember *node = ps_roster_find(plan->roster, names[(shard + i) % n_names]);
    guint rank = rank_replica(plan, node, shard);
    if (rank > best_rank) best = node;
    best_rank = MAX(best_rank, rank);
  }
  if (best == NULL)
    ps_set_error(error, PS_ERROR_UNAVAILABLE, "no replica of shard %u of %s can answer: %s", shard,
                 subject_of(plan),
                 plan->causes != NULL ? plan->causes->str : "none is in the cluster; start one");
  return best;
}

static const PsMember *choose_node(const PsHomeCalls *plan, guint shard, GError **error) {
  const PsHome *home = &plan->homes->of[shard];
  if (home->run > 0) return choose_replica(plan, shard, error);
  const PsMember *node = ps_roster_find(plan->roster, home->node);
  if (node == NULL)
    ps_set_error(error, PS_ERROR_UNAVAILABLE,
                 "shard %u of %s is on node %s, which is not in the cluster; start it", shard,
                 subject_of(plan), home->node);
  return node;
}

static gboolean try_to_plan(PsHomeCalls *plan, PsShardSet shards, GError **error) {
  clear_calls(plan);
  plan->homes = ps_current_homes(plan->owner, error);
  if (plan->homes == NULL) return FALSE;
  plan->roster = ps_cluster_roster(plan->owner->cluster);
  plan->calls = g_new(PsHomeCall, ps_shards_count(shards));
  const PsMember *nodes[PS_MAX_SHARDS];
  PS_FOR_EACH_SHARD (shard, &shards)
    if (!check_kept(plan, shard, error) || (nodes[shard] = choose_node(plan, shard, error)) == NULL)
      return FALSE;
  PS_FOR_EACH_SHARD (first, &shards) {
    const PsMember *node = nodes[first];
    PsShardSet own = {0};
    PS_FOR_EACH_SHARD (shard, &shards)
      if (nodes[shard] == node) ps_shards_add(&own, shard);
    add_call(plan, node, own);
    shards = ps_shards_without(shards, own);
  }
  return TRUE;
}

/* The homes and the roster are not read at one moment, so a failure gets a second look. */
gboolean ps_home_calls_plan(PsHomeCalls *plan, PsShardSet shards, GError **error) {
  if (try_to_plan(plan, shards, NULL)) return TRUE;
  ps_catch_up(plan->owner);
  return try_to_plan(plan, shards, error);
}

gboolean ps_home_calls_plan_all(PsHomeCalls *plan, PsShardSet shards, GError **error) {
  if (!ps_home_calls_plan(plan, shards, error)) return FALSE;
  if (!ps_homes_have_log(plan->homes)) return TRUE;
  drop_calls(plan);
  plan->calls = g_new(PsHomeCall, plan->roster->members->len);
  for (guint i = 0; i < plan->roster->members->len; i++) {
    const PsMember *node = ps_roster_member(plan->roster, i);
    PsShardSet own = ps_shards_common(shards, ps_homes_at(plan->homes, node->name));
    if (ps_member_is_running_node(node) && !is_passed_over(plan, node->name) &&
        ps_shards_count(own) > 0)
      add_call(plan, node, own);
  }
  return TRUE;
}

static gboolean is_for_any(const PsHomeCall *call, PsShardSet shards) {
  return ps_shards_count(ps_shards_common(call->shards, shards)) > 0;
}

void ps_home_calls_make(PsHomeCalls *plan, PsShardSet shards) {
  g_autofree PsMemberCall *calls = g_new(PsMemberCall, plan->n_calls);
  guint n_calls = 0;
  for (guint i = 0; i < plan->n_calls; i++) {
    if (!is_for_any(&plan->calls[i], shards)) continue;
    ps_member_call_clear(&plan->calls[i].call);
    calls[n_calls++] = plan->calls[i].call;
  }
  ps_cluster_call(plan->owner->cluster, calls, n_calls);
  for (guint i = 0, k = 0; i < plan->n_calls; i++)
    if (is_for_any(&plan->calls[i], shards)) plan->calls[i].call = calls[k++];
}

static gboolean is_unreached(const PsHomeCall *failed) {
  return g_error_matches(failed->call.error, PS_ERROR, PS_ERROR_UNAVAILABLE);
}

static gboolean has_moved(PsHomeCalls *plan, const PsHomeCall *failed) {
  ps_catch_up(plan->owner);
  g_autoptr(PsHomes) homes = ps_current_homes(plan->owner, NULL);
  if (homes == NULL) return FALSE;
  PS_FOR_EACH_SHARD (shard, &failed->shards) {
    const PsHome *before = &plan->homes->of[shard], *now = &homes->of[shard];
    if (g_strcmp0(now->copy, before->copy) != 0 || now->run != before->run ||
        !ps_home_is_at(now, failed->call.member->name))
      return TRUE;
  }
  g_autoptr(PsRoster) roster = ps_cluster_roster(plan->owner->cluster);
  const PsMember *node = ps_roster_find(roster, failed->call.member->name);
  return node != NULL && g_strcmp0(node->address, failed->call.member->address) != 0;
}

/* Whether the fault is the node's, and not the call's. */
static gboolean may_spare_others(const GError *error) {
  return ps_error_is_transient(error) || g_error_matches(error, PS_ERROR, PS_ERROR_IO) ||
         g_error_matches(error, PS_ERROR, PS_ERROR_CORRUPT);
}

static void pass_over(PsHomeCalls *plan, const PsMemberCall *failed) {
  if (plan->passed_over == NULL) {
    plan->passed_over = g_ptr_array_new_with_free_func(g_free);
    plan->causes = g_string_new(NULL);
  }
  g_ptr_array_add(plan->passed_over, g_strdup(failed->member->name));
  if (strstr(plan->causes->str, failed->error->message) == NULL)
    g_string_append_printf(plan->causes, "%snode %s: %s", plan->causes->len > 0 ? ". And " : "",
                           failed->member->name, failed->error->message);
}

gboolean ps_home_calls_are_stale(PsHomeCalls *plan, const PsHomeCall *failed) {
  const GError *error = failed->call.error;
  gboolean is_conflict = g_error_matches(error, PS_ERROR, PS_ERROR_CONFLICT);
  if (!ps_homes_have_log(plan->homes))
    return (is_unreached(failed) || is_conflict) && has_moved(plan, failed);
  if (!may_spare_others(error)) return FALSE;
  if (!is_conflict || !has_moved(plan, failed)) pass_over(plan, &failed->call);
  return TRUE;
}

gboolean ps_home_calls_can_repeat(PsHomeCalls *plan, const PsHomeCall *failed) {
  gboolean is_in_doubt =
      failed->call.is_in_doubt || g_error_matches(failed->call.error, PS_ERROR, PS_ERROR_IN_DOUBT);
  if (is_in_doubt) plan->in_doubt = ps_shards_union(plan->in_doubt, failed->shards);
  return (!is_in_doubt || ps_homes_have_log(plan->homes)) && ps_home_calls_are_stale(plan, failed);
}

gboolean ps_home_call_fail(const PsHomeCalls *plan, const PsHomeCall *failed, GError **error) {
  const GError *cause = failed->call.error;
  if (!is_unreached(failed)) {
    g_propagate_error(error, g_error_copy(cause));
    return FALSE;
  }
  g_autofree char *shards = ps_shards_to_phrase(failed->shards);
  const char *node = failed->call.member->name;
  return ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "%s of %s %s only on node %s (%s); try again once it is running. If it is lost, "
                 "start every other node, and only if that does not help give up its rows with "
                 "`promsel cluster remove %s --force`",
                 shards, subject_of(plan), ps_shards_count(failed->shards) > 1 ? "are" : "is", node,
                 cause->message, node);
}

/* If the two sides differ, the table as it is in etcd now is at least as new as the caller's. */
static gboolean find_table(PsGuest *guest, PsReader *question, GError **error) {
  const char *name = ps_take_text(question);
  guint32 id = ps_take_u32(question);
  guint64 digest = ps_take_u64(question);
  if (question->failed || !g_utf8_validate(name, -1, NULL)) return ps_fail_unreadable(error);
  guest->table = ps_cells_table(guest->host->cells, name, NULL);
  if (guest->table != NULL && guest->table->digest == digest) return TRUE;
  if (!ps_catch_up(guest->host))
    return ps_fail(error, PS_ERROR_UNAVAILABLE,
                   "the table has changed, and the node cannot reach etcd to learn how");
  g_clear_pointer(&guest->table, ps_cell_table_unref);
  guest->table = ps_cells_table(guest->host->cells, name, NULL);
  return (guest->table != NULL && guest->table->id == id) || fail_replaced(name, error);
}

gboolean ps_guest_admit_to_journals(PsGuest *guest, PsReader *question, GError **error) {
  guint least = 0;
  for (guint n_left = ps_take_count(question, sizeof(guint32)); n_left > 0; n_left--) {
    guint shard = ps_take_u32(question);
    const char *copy = ps_take_text(question);
    guint32 run = ps_take_u32(question);
    if (question->failed || shard < least || shard >= guest->host->store->n_shards)
      return ps_fail_unreadable(error);
    if (!ps_copy_enter(guest->host, shard, copy, run, error)) return FALSE;
    ps_shards_add(&guest->shards, shard);
    least = shard + 1;
  }
  return least > 0 || ps_fail_unreadable(error);
}

PsShardLog *ps_guest_log(const PsGuest *guest, guint shard) {
  PsTail *tail = guest->host->copies[shard].tail;
  return tail != NULL ? ps_tail_log(tail) : NULL;
}

gboolean ps_guest_catch_up(const PsGuest *guest, GError **error) {
  PsTail *tails[PS_MAX_SHARDS];
  PsShardSet logged = {0};
  PS_FOR_EACH_SHARD (shard, &guest->shards)
    if ((tails[shard] = guest->host->copies[shard].tail) != NULL) ps_shards_add(&logged, shard);
  return ps_tails_catch_up(tails, logged, error);
}

static gboolean claim(const PsGuest *guest, GError **error) {
  PS_FOR_EACH_SHARD (shard, &guest->shards)
    if (!ps_cells_claim(guest->host->cells, shard, guest->table, error)) return FALSE;
  return TRUE;
}

gboolean ps_guest_admit(PsGuest *guest, PsReader *question, GError **error) {
  return find_table(guest, question, error) && ps_guest_admit_to_journals(guest, question, error) &&
         ps_guest_catch_up(guest, error) && claim(guest, error);
}

gboolean ps_guest_admit_to_write(PsGuest *guest, PsReader *question, GError **error) {
  return find_table(guest, question, error) && ps_guest_admit_to_journals(guest, question, error) &&
         (ps_guest_log(guest, ps_shards_next(&guest->shards, 0)) != NULL || claim(guest, error));
}

void ps_guest_clear(PsGuest *guest) {
  PS_FOR_EACH_SHARD (shard, &guest->shards) ps_copy_leave(guest->host, shard);
  g_clear_pointer(&guest->table, ps_cell_table_unref);
}
