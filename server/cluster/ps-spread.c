/* Gets a load's files to every replica, from both ends. A node that serves a shard must have each
 * new version before it is published, so it is waited for until it does or loses its lease. Nodes
 * that are down or catching up copy what they missed later. */
#include "server/cluster/ps-cluster-private.h"
#include "storage/shard/ps-inventory.h"

enum { LEASES_TO_WAIT = 3, RETRY_US = 100000 };

typedef struct {
  PsCluster *cluster;
  const char *method;
  const GString *question;
  const PsVersion *version; /* nullable */
  PsShardSet shards;

  GHashTable *done; /* a node's name -> the PsShardSet that it has */
  PsShardSet covered;
  guint64 n_bytes[PS_MAX_SHARDS];
} Spread;

static PsShardSet served_by_anyone(const PsRoster *roster) {
  PsShardSet served = {0};
  for (guint i = 0; i < roster->members->len; i++)
    served = ps_shards_union(served, ps_roster_member(roster, i)->report.serving);
  return served;
}

/* Returns: what @member must yet have. If none serves a shard, those that are to must do. */
static PsShardSet owed_by(const Spread *spread, const PsMember *member, PsShardSet served) {
  if (!ps_member_is_running_node(member)) return (PsShardSet){0};
  PsShardSet owed =
      ps_shards_union(member->report.serving, ps_shards_without(member->assigned, served));
  const PsShardSet *done = g_hash_table_lookup(spread->done, member->name);
  return ps_shards_common(spread->shards, done != NULL ? ps_shards_without(owed, *done) : owed);
}

static void note_done(Spread *spread, const PsMemberCall *call, PsShardSet shards) {
  PsReader reply = ps_reader_of_bytes(call->reply);
  PS_FOR_EACH_SHARD (shard, &shards) {
    spread->n_bytes[shard] = ps_take_u64(&reply);
  }
  spread->covered = ps_shards_union(spread->covered, shards);
  const PsShardSet *before = g_hash_table_lookup(spread->done, call->member->name);
  if (before != NULL) shards = ps_shards_union(shards, *before);
  g_hash_table_insert(spread->done, g_strdup(call->member->name),
                      g_memdup2(&shards, sizeof shards));
}

static gboolean check_covered(const Spread *spread, GError **error) {
  PsShardSet bare = ps_shards_without(spread->shards, spread->covered);
  g_autofree char *shards = ps_shards_to_phrase(bare);
  return ps_shards_count(bare) == 0 ||
         ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "no running node has %s; start one, and see `promsel cluster status`", shards);
}

static gboolean try_once(Spread *spread, const PsRoster *roster, GError **error) {
  g_autofree PsMemberCall *calls = g_new(PsMemberCall, roster->members->len);
  g_autofree PsShardSet *owed = g_new(PsShardSet, roster->members->len);
  PsShardSet served = served_by_anyone(roster);
  guint n_calls = 0;
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    owed[n_calls] = owed_by(spread, member, served);
    if (ps_shards_count(owed[n_calls]) > 0)
      calls[n_calls++] = (PsMemberCall){member, spread->method, .question = spread->question};
  }
  ps_cluster_call_about(spread->cluster, roster, spread->version, owed, calls, n_calls);
  gboolean is_done = TRUE;
  for (guint i = 0; i < n_calls; i++) {
    if (calls[i].error == NULL)
      note_done(spread, &calls[i], owed[i]);
    else if (is_done)
      is_done = ps_fail(
          error, calls[i].error->code == PS_ERROR_IO ? PS_ERROR_IO : PS_ERROR_UNAVAILABLE,
          "node %s cannot take the data: %s", calls[i].member->name, calls[i].error->message);
    ps_member_call_clear(&calls[i]);
  }
  return is_done && check_covered(spread, error);
}

static gboolean reach_all(Spread *spread, GError **error) {
  PsCluster *cluster = spread->cluster;
  g_autoptr(GHashTable) done = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  spread->done = done;
  for (gint64 deadline_us = 0;;) {
    g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
    g_autoptr(GError) failure = NULL;
    if (try_once(spread, roster, &failure)) return TRUE;
    gint64 now_us = g_get_monotonic_time();
    if (deadline_us == 0)
      deadline_us = now_us + (gint64)LEASES_TO_WAIT * roster->settings.lease_s * G_USEC_PER_SEC;
    if (now_us > deadline_us || cluster->is_stopping) {
      g_propagate_prefixed_error(error, g_steal_pointer(&failure), "nothing was changed: ");
      return FALSE;
    }
    ps_membership_await_news(cluster->membership, roster, now_us + RETRY_US);
  }
}

/* Returns: FALSE if the same segment is being spread already. */
static gboolean stage(PsCluster *cluster, guint64 id, const char *const *paths) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cluster->staged_lock);
  if (paths == NULL) return g_hash_table_remove(cluster->staged, GSIZE_TO_POINTER(id));
  return !g_hash_table_contains(cluster->staged, GSIZE_TO_POINTER(id)) &&
         g_hash_table_insert(cluster->staged, GSIZE_TO_POINTER(id), (gpointer)paths);
}

gboolean ps_cluster_spread(PsCluster *cluster, guint shard, guint64 id,
                           const char *const paths[PS_N_FAMILIES], GError **error) {
  if (!stage(cluster, id, paths))
    return ps_fail(error, PS_ERROR_CONFLICT, "that segment is being added already; try again");
  g_autoptr(GString) question = g_string_new(NULL);
  ps_put_u64(question, id);
  ps_put_text(question, ps_cluster_name(cluster));
  gboolean is_spread =
      reach_all(&(Spread){cluster, "receive", question, .shards = ps_shards_one(shard)}, error);
  stage(cluster, id, NULL);
  return is_spread;
}

gboolean ps_serve_receive(const PsServedCall *call, PsReader *question, GString *reply,
                          gpointer data, GError **error) {
  PsCluster *cluster = data;
  guint64 id = ps_take_u64(question);
  const char *name = ps_take_text(question);
  guint shard = ps_shards_next(&call->shards, 0);
  if (!ps_reader_is_done(question) || shard == PS_MAX_SHARDS) return ps_fail_unreadable(error);
  g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
  const PsMember *source = ps_roster_find(roster, name);
  if (source == NULL)
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "it knows of no member called %s", name);
  if (!ps_transfer_from(cluster, source, shard, id, error)) return FALSE;
  ps_put_u64(reply, ps_store_size_of(cluster->store, shard, id));
  return TRUE;
}

gboolean ps_cluster_secure(PsCluster *cluster, const PsVersion *version, guint64 *n_bytes,
                           GError **error) {
  g_autoptr(GString) nothing = g_string_new(NULL);
  Spread spread = {cluster, "secure", nothing, version,
                   .shards = ps_shards_all(cluster->store->n_shards)};
  if (!reach_all(&spread, error)) return FALSE;
  *n_bytes = 0;
  for (guint i = 0; i < cluster->store->n_shards; i++) *n_bytes += spread.n_bytes[i];
  return TRUE;
}

gboolean ps_serve_secure(const PsServedCall *call, G_GNUC_UNUSED PsReader *question, GString *reply,
                         gpointer data, GError **error) {
  PsCluster *cluster = data;
  g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
  ps_version_list_files(call->version, files);
  ps_collector_reprieve(cluster->collector, files);
  guint64 n_bytes[PS_MAX_SHARDS] = {0};
  GHashTableIter next;
  g_hash_table_iter_init(&next, files);
  for (gpointer key, value; g_hash_table_iter_next(&next, &key, &value);) {
    guint shard = GPOINTER_TO_UINT(value);
    if (!ps_shards_have(&call->shards, shard)) continue;
    if (!ps_cluster_obtain(cluster, shard, GPOINTER_TO_SIZE(key), error)) return FALSE;
    n_bytes[shard] += ps_store_size_of(cluster->store, shard, GPOINTER_TO_SIZE(key));
  }
  PS_FOR_EACH_SHARD (shard, &call->shards) {
    ps_put_u64(reply, n_bytes[shard]);
  }
  return TRUE;
}
