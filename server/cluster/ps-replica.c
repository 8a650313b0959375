/* A node's upkeep of its shards. Returning, refilling and taking over a shard are all one thing: it
 * compares its store with the kept versions, copies what it lacks, and then says that it serves.
 * An older version's file that is *lost*, as no running node has it, does not keep it from that. */
#include "server/cluster/ps-cluster-private.h"
#include "storage/shard/ps-inventory.h"
#include "storage/value/ps-event.h"

/* Copying pauses this often, to report progress and to look for other work. */
enum { STINT_US = G_USEC_PER_SEC };
enum { MEND_PAUSE_US = 2 * G_USEC_PER_SEC };

struct PsReplica {
  PsCluster *cluster;
  _Atomic gint64 ready_lease;
  char *complaint; /* the last that was logged */
  /* Each has the shard of a file by its id. */
  GHashTable *lost, *damaged;
  gint64 next_mend_us;
};

/* The store beside the kept versions. */
typedef struct {
  GArray *missing[PS_MAX_SHARDS]; /* guint64 ids, newest first; NULL for none */
  PsShardSet whole;               /* but for lost files of older versions */
  PsShardSet incomplete, present;
  PsMemberReport figures;
} Stock;

static void stock_clear(Stock *stock) {
  for (guint i = 0; i < PS_MAX_SHARDS; i++) g_clear_pointer(&stock->missing[i], g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stock, stock_clear)

PsReplica *ps_replica_new(PsCluster *cluster) {
  PsReplica *replica = g_new0(PsReplica, 1);
  replica->cluster = cluster;
  replica->lost = g_hash_table_new(NULL, NULL);
  replica->damaged = g_hash_table_new(NULL, NULL);
  return replica;
}

void ps_replica_free(PsReplica *replica) {
  g_free(replica->complaint);
  g_hash_table_unref(replica->lost);
  g_hash_table_unref(replica->damaged);
  g_free(replica);
}

gboolean ps_replica_is_ready(const PsReplica *replica) {
  gint64 lease = ps_membership_lease(replica->cluster->membership);
  return lease != 0 && lease == replica->ready_lease;
}

PsShardSet ps_replica_needed(const PsRoster *roster, const PsMember *member) {
  PsShardSet assigned = {0}, unserved = {0};
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *other = ps_roster_member(roster, i);
    assigned = ps_shards_union(assigned, other->assigned);
    unserved = ps_shards_union(unserved, ps_shards_without(other->assigned, other->report.serving));
  }
  PsShardSet orphans = ps_shards_without(ps_shards_all(roster->settings.n_shards), assigned);
  return ps_shards_union(member->assigned, ps_shards_union(unserved, orphans));
}

static void complain(PsReplica *replica, const GError *error) {
  if (replica->cluster->is_stopping || g_strcmp0(replica->complaint, error->message) == 0) return;
  g_free(replica->complaint);
  replica->complaint = g_strdup(error->message);
  ps_tell(PS_WARNING, "copy_failed", "%s", error->message);
}

static int compare_newest_first(gconstpointer a, gconstpointer b) {
  return (*(const guint64 *)a < *(const guint64 *)b) - (*(const guint64 *)a > *(const guint64 *)b);
}

static gboolean take_stock(PsReplica *replica, Stock *stock, GError **error) {
  PsCluster *cluster = replica->cluster;
  g_autoptr(GHashTable) kept = ps_cluster_kept_files(cluster, error);
  if (kept == NULL) return FALSE;
  PsStore *store = cluster->store;
  g_autoptr(GHashTable) lost = replica->lost;
  replica->lost = g_hash_table_new(NULL, NULL);
  stock->whole = ps_shards_all(store->n_shards);
  GHashTableIter next;
  g_hash_table_iter_init(&next, kept);
  for (gpointer key, value; g_hash_table_iter_next(&next, &key, &value);) {
    guint shard = GPOINTER_TO_UINT(value);
    guint64 id = GPOINTER_TO_SIZE(key), n_bytes = ps_store_size_of(store, shard, id);
    stock->figures.n_bytes[shard] += n_bytes;
    if (n_bytes > 0) {
      ps_shards_add(&stock->present, shard);
      continue;
    }
    if (stock->missing[shard] == NULL) stock->missing[shard] = g_array_new(FALSE, FALSE, sizeof id);
    g_array_append_val(stock->missing[shard], id);
    ps_shards_add(&stock->incomplete, shard);
    gboolean is_lost = g_hash_table_contains(lost, key);
    if (is_lost) g_hash_table_insert(replica->lost, key, value);
    if (!is_lost || ps_cluster_is_current_file(cluster, key))
      ps_shards_remove(&stock->whole, shard);
  }
  return TRUE;
}

/* Its own, and those that it has and their new nodes do not yet serve. */
static PsShardSet duty_of(const PsRoster *roster, const PsMember *own, const Stock *stock) {
  PsShardSet had = ps_shards_union(stock->present, own->report.serving);
  return ps_shards_union(own->assigned, ps_shards_common(had, ps_replica_needed(roster, own)));
}

/* Under the lock no load can publish, so none can slip between the check and the report. */
static gboolean start_serving(PsReplica *replica, PsShardSet duty, GError **error) {
  PsCluster *cluster = replica->cluster;
  gint64 lease = ps_membership_lease(cluster->membership);
  g_autoptr(PsRegistryLock) lock = ps_registry_lock(cluster->registry, error);
  g_auto(Stock) stock = {0};
  return lock != NULL && take_stock(replica, &stock, error) &&
         ps_membership_serve(cluster->membership, lease, ps_shards_common(duty, stock.whole),
                             error);
}

static gboolean update_service(PsReplica *replica, const PsMember *own, PsShardSet duty,
                               const Stock *stock, GError **error) {
  PsShardSet able = ps_shards_common(duty, stock->whole);
  if (!ps_shards_are_within(able, own->report.serving)) return start_serving(replica, duty, error);
  if (own->is_listed && ps_shards_are_within(own->assigned, able))
    replica->ready_lease = own->lease;
  return ps_shards_are_within(own->report.serving, able) ||
         ps_membership_serve(replica->cluster->membership, own->lease, able, error);
}

/* Sets @first_failure unless it is set. Returns: whether @id was copied, or is newly found lost. */
static gboolean seek(PsReplica *replica, guint shard, guint64 id, GError **first_failure) {
  PsCluster *cluster = replica->cluster;
  g_autoptr(GError) failure = NULL;
  if (ps_store_size_of(cluster->store, shard, id) > 0 ||
      ps_transfer_from_any(cluster, shard, id, FALSE, &failure))
    return TRUE;
  gboolean is_lost = g_error_matches(failure, PS_ERROR, PS_ERROR_NOT_FOUND) ||
                     g_error_matches(failure, PS_ERROR, PS_ERROR_CORRUPT);
  if (*first_failure == NULL) {
    ps_transfer_explain(cluster, id, failure);
    *first_failure = g_steal_pointer(&failure);
  }
  return is_lost &&
         g_hash_table_insert(replica->lost, GSIZE_TO_POINTER(id), GUINT_TO_POINTER(shard));
}

/* One shard at a time, so that each is served as soon as may be. A file that cannot be had does not
 * hold up the others. Returns: whether it got any further. */
static gboolean copy_missing(PsReplica *replica, PsShardSet shards, const Stock *stock) {
  gint64 until_us = 0;
  g_autoptr(GError) failure = NULL;
  PS_FOR_EACH_SHARD (shard, &shards) {
    GArray *missing = stock->missing[shard];
    g_array_sort(missing, compare_newest_first);
    for (guint i = 0; i < missing->len && !replica->cluster->is_stopping; i++) {
      if (until_us != 0 && g_get_monotonic_time() > until_us) return TRUE;
      if (seek(replica, shard, g_array_index(missing, guint64, i), &failure) && until_us == 0)
        until_us = g_get_monotonic_time() + STINT_US;
    }
  }
  if (failure != NULL) complain(replica, failure);
  return until_us != 0;
}

/* Returns: whether the store no longer has a damaged copy of segment @key. */
static gboolean mend(gpointer key, gpointer value, gpointer data) {
  PsReplica *replica = data;
  PsCluster *cluster = replica->cluster;
  guint64 id = GPOINTER_TO_SIZE(key);
  guint shard = GPOINTER_TO_UINT(value);
  if (cluster->is_stopping || ps_store_size_of(cluster->store, shard, id) == 0) return TRUE;
  g_autoptr(GError) error = NULL;
  if (ps_transfer_from_any(cluster, shard, id, TRUE, &error)) {
    ps_tell(PS_WARNING, "damage_repaired",
            "segment %016" G_GINT64_MODIFIER
            "x of shard %u was damaged, and has been copied anew; check this disk",
            id, shard);
    return TRUE;
  }
  if (replica->next_mend_us == 0) {
    ps_transfer_explain(cluster, id, error);
    g_prefix_error(&error, "cannot mend a damaged file, and will try again: ");
    complain(replica, error);
  }
  replica->next_mend_us = g_get_monotonic_time() + MEND_PAUSE_US;
  return FALSE;
}

gboolean ps_replica_mend(PsReplica *replica) {
  PsStore *store = replica->cluster->store;
  for (guint shard = 0; shard < store->n_shards; shard++) {
    for (guint64 id; (id = ps_store_take_damaged(store, shard)) != 0;)
      g_hash_table_insert(replica->damaged, GSIZE_TO_POINTER(id), GUINT_TO_POINTER(shard));
  }
  if (g_hash_table_size(replica->damaged) == 0) return FALSE;
  if (g_get_monotonic_time() < replica->next_mend_us) return TRUE;
  replica->next_mend_us = 0;
  g_hash_table_foreach_remove(replica->damaged, mend, replica);
  return TRUE;
}

static void count_damaged(G_GNUC_UNUSED gpointer id, gpointer shard, gpointer data) {
  PsMemberReport *figures = data;
  figures->n_missing_files[GPOINTER_TO_UINT(shard)]++;
  ps_shards_add(&figures->damaged, GPOINTER_TO_UINT(shard));
}

static gboolean is_outside(G_GNUC_UNUSED gpointer id, gpointer shard, gpointer shards) {
  return !ps_shards_have(shards, GPOINTER_TO_UINT(shard));
}

static void report_stock(PsReplica *replica, PsShardSet lacking, Stock *stock) {
  PsMemberReport *figures = &stock->figures;
  PS_FOR_EACH_SHARD (shard, &lacking) figures->n_missing_files[shard] = stock->missing[shard]->len;
  g_hash_table_foreach(replica->damaged, count_damaged, figures);
  g_hash_table_foreach_remove(replica->lost, is_outside, &lacking);
  g_autofree char *versions = ps_cluster_name_readers(replica->cluster, replica->lost);
  g_strlcpy(figures->lost, versions, sizeof figures->lost);
  ps_membership_set_figures(replica->cluster->membership, figures);
}

PsProgress ps_replica_tend(PsReplica *replica, const PsRoster *roster) {
  PsCluster *cluster = replica->cluster;
  const PsMember *own = ps_roster_find(roster, ps_cluster_name(cluster));
  if (own == NULL || !ps_member_is_up(own)) return PS_WAITING;
  g_auto(Stock) stock = {0};
  g_autoptr(GError) error = NULL;
  if (!take_stock(replica, &stock, &error)) {
    complain(replica, error);
    return PS_WAITING;
  }
  PsShardSet duty = duty_of(roster, own, &stock),
             lacking = ps_shards_common(duty, stock.incomplete);
  report_stock(replica, lacking, &stock);
  if (!update_service(replica, own, duty, &stock, &error)) complain(replica, error);
  if (copy_missing(replica, lacking, &stock)) return PS_BUSY;
  return error == NULL && ps_shards_count(lacking) == 0 ? PS_SETTLED : PS_WAITING;
}
