/* Frees a node's space. A file that no kept version has is condemned at the current generation, and
 * removed once every running member's floor has reached that, and a lease's length has passed. A
 * member holds its floor down while it reads a version that is no longer kept, or has a load open.
 */
#include "server/cluster/ps-cluster-private.h"
#include "storage/shard/ps-inventory.h"
#include "storage/value/ps-event.h"

enum { PERIOD_US = G_USEC_PER_SEC / 2 };

typedef struct {
  guint64 generation;
  gint64 time_us;
} Sentence;

struct PsCollector {
  PsCluster *cluster;
  gint64 due_us;

  GMutex sentences_lock; /* held while files are removed */
  GHashTable *sentences; /* by the file's id */

  GMutex floor_lock;   /* the rest */
  guint64 seen;        /* the generation at the last look */
  GHashTable *retired; /* a version's digest -> a generation at which it was still kept */
  GArray *pins;        /* guint64 generations */
};

PsCollector *ps_collector_new(PsCluster *cluster) {
  PsCollector *collector = g_new(PsCollector, 1);
  *collector = (PsCollector){cluster, .sentences = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                             .retired = g_hash_table_new(NULL, NULL),
                             .pins = g_array_new(FALSE, FALSE, sizeof(guint64))};
  return collector;
}

void ps_collector_free(PsCollector *collector) {
  g_hash_table_unref(collector->sentences);
  g_hash_table_unref(collector->retired);
  g_array_unref(collector->pins);
  g_free(collector);
}

guint64 ps_cluster_pin(PsCluster *cluster) {
  PsCollector *collector = cluster->collector;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&collector->floor_lock);
  g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
  g_array_append_val(collector->pins, roster->generation);
  return roster->generation;
}

void ps_cluster_unpin(PsCluster *cluster, guint64 pin) {
  PsCollector *collector = cluster->collector;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&collector->floor_lock);
  guint i = 0;
  while (g_array_index(collector->pins, guint64, i) != pin) i++;
  g_array_remove_index_fast(collector->pins, i);
}

guint64 ps_collector_floor(const PsRoster *roster, gpointer data) {
  PsCollector *collector = data;
  g_autoptr(GPtrArray) versions = ps_catalog_retired(collector->cluster->catalog);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&collector->floor_lock);
  g_autoptr(GHashTable) before = collector->retired;
  collector->retired = g_hash_table_new(NULL, NULL);
  guint64 floor = roster->generation;
  for (guint i = 0; i < versions->len; i++) {
    gpointer digest = GSIZE_TO_POINTER(ps_version_digest(versions->pdata[i]).low64), kept_at;
    if (!g_hash_table_lookup_extended(before, digest, NULL, &kept_at))
      kept_at = GSIZE_TO_POINTER(collector->seen);
    g_hash_table_insert(collector->retired, digest, kept_at);
    floor = MIN(floor, GPOINTER_TO_SIZE(kept_at));
  }
  collector->seen = roster->generation;
  for (guint i = 0; i < collector->pins->len; i++)
    floor = MIN(floor, g_array_index(collector->pins, guint64, i));
  return floor;
}

static gboolean is_among(gpointer id, G_GNUC_UNUSED gpointer value, gpointer files) {
  return g_hash_table_contains(files, id);
}

static gboolean is_not_among(gpointer id, gpointer value, gpointer files) {
  return !is_among(id, value, files);
}

void ps_collector_reprieve(PsCollector *collector, GHashTable *files) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&collector->sentences_lock);
  g_hash_table_foreach_remove(collector->sentences, is_among, files);
}

/* A node serves a shard without the older files that it could not get. This one may have them. */
static gboolean has_gaps(const PsRoster *roster, guint shard) {
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    if (ps_shards_have(&member->assigned, shard) && member->report.n_missing_files[shard] > 0)
      return TRUE;
  }
  return FALSE;
}

/* Returns: (transfer full): the store's files that no kept version needs here; NULL if unsure. */
static GHashTable *find_unused(PsCluster *cluster, const PsRoster *roster) {
  const PsMember *own = ps_roster_find(roster, ps_cluster_name(cluster));
  g_autoptr(GHashTable) kept = ps_cluster_kept_files(cluster, NULL);
  if (own == NULL || !ps_member_is_up(own) || !own->is_listed || kept == NULL) return NULL;
  PsShardSet needed = ps_shards_union(ps_replica_needed(roster, own), own->report.serving);
  for (guint shard = 0; shard < roster->settings.n_shards; shard++)
    if (has_gaps(roster, shard)) ps_shards_add(&needed, shard);
  GHashTable *files = ps_store_list(cluster->store);
  GHashTableIter next;
  g_hash_table_iter_init(&next, files);
  for (gpointer id, shard; g_hash_table_iter_next(&next, &id, &shard);)
    if (ps_shards_have(&needed, GPOINTER_TO_UINT(shard)) && g_hash_table_contains(kept, id))
      g_hash_table_iter_remove(&next);
  return files;
}

static guint64 lowest_floor(const PsRoster *roster) {
  guint64 floor = roster->generation;
  for (guint i = 0; i < roster->members->len; i++)
    if (ps_member_is_up(ps_roster_member(roster, i)))
      floor = MIN(floor, ps_roster_member(roster, i)->report.floor);
  return floor;
}

/* Drops from @unused those whose time has not come, and moves those with no sentence to @fresh. */
static void judge(PsCollector *collector, const PsRoster *roster, GHashTable *unused,
                  GArray *fresh) {
  guint64 floor = lowest_floor(roster);
  gint64 latest_us = g_get_monotonic_time() - roster->settings.lease_s * (gint64)G_USEC_PER_SEC;
  g_hash_table_foreach_remove(collector->sentences, is_not_among, unused);
  GHashTableIter next;
  g_hash_table_iter_init(&next, unused);
  for (gpointer id; g_hash_table_iter_next(&next, &id, NULL);) {
    const Sentence *sentence = g_hash_table_lookup(collector->sentences, id);
    if (sentence == NULL) g_array_append_val(fresh, id);
    if (sentence == NULL || sentence->generation > floor || sentence->time_us > latest_us)
      g_hash_table_iter_remove(&next);
  }
}

/* Returns: (transfer full): the cluster as it is now, or NULL. */
static PsRoster *look_afresh(PsCluster *cluster) {
  return ps_cluster_refresh(cluster, NULL) ? ps_cluster_roster(cluster) : NULL;
}

static gboolean has_any_unused(PsCollector *collector) {
  g_autoptr(PsRoster) roster = ps_cluster_roster(collector->cluster);
  g_autoptr(GHashTable) unused = find_unused(collector->cluster, roster);
  if (unused != NULL && g_hash_table_size(unused) > 0) return TRUE;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&collector->sentences_lock);
  g_hash_table_remove_all(collector->sentences);
  return FALSE;
}

static void collect(PsCollector *collector) {
  PsCluster *cluster = collector->cluster;
  g_autoptr(PsRoster) before = look_afresh(cluster);
  g_autoptr(GHashTable) unused = before != NULL ? find_unused(cluster, before) : NULL;
  if (unused == NULL) return;
  g_autoptr(GArray) fresh = g_array_new(FALSE, FALSE, sizeof(gpointer));
  g_autoptr(GError) error = NULL;
  g_mutex_lock(&collector->sentences_lock);
  judge(collector, before, unused, fresh);
  if (!ps_store_remove(cluster->store, unused, &error))
    ps_tell(PS_WARNING, "upkeep_failed", "cannot free unused space: %s", error->message);
  g_mutex_unlock(&collector->sentences_lock);

  /* The catalog that was read may have been newer than @before, and a file newer than either. */
  g_autoptr(PsRoster) after = fresh->len > 0 ? look_afresh(cluster) : NULL;
  if (after == NULL) return;
  Sentence sentence = {after->generation, g_get_monotonic_time()};
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&collector->sentences_lock);
  for (guint i = 0; i < fresh->len; i++)
    g_hash_table_insert(collector->sentences, g_array_index(fresh, gpointer, i),
                        g_memdup2(&sentence, sizeof sentence));
}

PsProgress ps_collector_tend(PsCollector *collector, const PsRoster *roster) {
  /* A restored etcd has, until their leases end, reports of what the nodes served long ago. */
  if (collector->due_us == 0)
    collector->due_us = g_get_monotonic_time() + roster->settings.lease_s * G_TIME_SPAN_SECOND;
  if (!has_any_unused(collector)) return PS_SETTLED;
  gint64 now_us = g_get_monotonic_time();
  if (now_us >= collector->due_us) {
    collector->due_us = now_us + PERIOD_US;
    collect(collector);
  }
  return PS_WAITING;
}
