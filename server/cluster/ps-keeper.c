#include "server/cluster/ps-cluster-private.h"
#include "storage/shard/ps-inventory.h"

enum { PERIOD_US = G_USEC_PER_SEC };

/* The state in which there was last found to be nothing to do. */
typedef struct {
  PsRoster *roster; /* nullable */
  guint64 n_changes;
} Rest;

void ps_cluster_add_chore(PsCluster *cluster, PsTendFunc tend, gpointer data) {
  g_array_append_vals(cluster->chores, &(PsChore){tend, data}, 1);
}

static void forget_files(PsCluster *cluster) {
  g_clear_pointer(&cluster->kept_files, g_hash_table_unref);
  g_clear_pointer(&cluster->current_files, g_hash_table_unref);
}

/* Of each table's @versions, the current one has the greatest number. */
static GHashTable *list_current_files(const GPtrArray *versions) {
  g_autoptr(GHashTable) latest = g_hash_table_new(g_int64_hash, g_int64_equal);
  for (guint i = 0; i < versions->len; i++) {
    PsVersion *version = versions->pdata[i];
    const PsVersion *rival = g_hash_table_lookup(latest, &version->table_id);
    if (rival == NULL || rival->change.version < version->change.version)
      g_hash_table_insert(latest, &version->table_id, version);
  }
  GHashTable *files = g_hash_table_new(NULL, NULL);
  GHashTableIter next;
  g_hash_table_iter_init(&next, latest);
  for (gpointer version; g_hash_table_iter_next(&next, NULL, &version);)
    ps_version_list_files(version, files);
  return files;
}

GHashTable *ps_cluster_kept_files(PsCluster *cluster, GError **error) {
  g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
  if (cluster->kept_files != NULL && cluster->kept_generation == roster->generation)
    return g_hash_table_ref(cluster->kept_files);
  g_autoptr(GPtrArray) versions = ps_catalog_kept(cluster->catalog, error);
  if (versions == NULL) return NULL;
  forget_files(cluster);
  cluster->current_files = list_current_files(versions);
  cluster->kept_files = g_hash_table_new(NULL, NULL);
  cluster->kept_generation = roster->generation;
  for (guint i = 0; i < versions->len; i++)
    ps_version_list_files(versions->pdata[i], cluster->kept_files);
  return g_hash_table_ref(cluster->kept_files);
}

gboolean ps_cluster_is_current_file(const PsCluster *cluster, gconstpointer id) {
  return g_hash_table_contains(cluster->current_files, id);
}

static gboolean reads_any(const PsVersion *version, GHashTable *files) {
  for (guint i = 0; i < version->placed->len; i++) {
    const PsSlice *slice = &g_array_index(version->placed, PsPlacedSlice, i).slice;
    if (g_hash_table_contains(files, GSIZE_TO_POINTER(slice->segment)) ||
        g_hash_table_contains(files, GSIZE_TO_POINTER(slice->mask_file)))
      return TRUE;
  }
  return FALSE;
}

char *ps_cluster_name_readers(PsCluster *cluster, GHashTable *files) {
  enum { MAX_NAMED = 3 };
  GString *phrase = g_string_new(NULL);
  guint n_found = 0;
  g_autoptr(GPtrArray) names = ps_catalog_names(cluster->catalog);
  for (guint i = 0; i < names->len && g_hash_table_size(files) > 0; i++) {
    const char *name = names->pdata[i];
    g_autoptr(GPtrArray) versions = ps_catalog_history(cluster->catalog, name, NULL);
    for (guint k = 0; versions != NULL && k < versions->len; k++) {
      const PsVersion *version = versions->pdata[k];
      if (reads_any(version, files) && ++n_found <= MAX_NAMED)
        g_string_append_printf(phrase, "%sversion %" G_GUINT64_FORMAT " of %s",
                               n_found > 1 ? ", " : "", version->change.version, name);
    }
  }
  if (n_found > MAX_NAMED) g_string_append_printf(phrase, " and %u more", n_found - MAX_NAMED);
  return g_string_free(phrase, FALSE);
}

static PsProgress tend_store(PsCluster *cluster, PsRoster *roster, Rest *rest) {
  if (ps_replica_mend(cluster->replica)) g_clear_pointer(&rest->roster, ps_roster_unref);
  guint64 n_changes = ps_store_n_additions(cluster->store) + ps_store_n_removals(cluster->store);
  if (roster == rest->roster && n_changes == rest->n_changes) return PS_SETTLED;
  PsProgress copying = ps_replica_tend(cluster->replica, roster);
  PsProgress collecting = ps_collector_tend(cluster->collector, roster);
  g_clear_pointer(&rest->roster, ps_roster_unref);
  if (copying == PS_SETTLED && collecting == PS_SETTLED)
    *rest = (Rest){ps_roster_ref(roster), n_changes};
  return MAX(copying, collecting);
}

static void do_chores(PsCluster *cluster) {
  for (guint i = 0; i < cluster->chores->len; i++) {
    const PsChore *chore = &g_array_index(cluster->chores, PsChore, i);
    g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
    chore->tend(roster, &cluster->is_stopping, chore->data);
  }
}

gpointer ps_keeper_run(gpointer data) {
  PsCluster *cluster = data;
  Rest rest = {0};
  while (!cluster->is_stopping) {
    g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
    PsProgress progress = PS_WAITING;
    /* Nothing is decided without etcd. */
    if (ps_membership_standing(cluster->membership) == PS_CONFIRMED) {
      if (ps_cluster_is_node(cluster)) progress = tend_store(cluster, roster, &rest);
      do_chores(cluster);
    }
    if (progress != PS_BUSY)
      ps_membership_await_news(cluster->membership, roster, g_get_monotonic_time() + PERIOD_US);
  }
  g_clear_pointer(&rest.roster, ps_roster_unref);
  forget_files(cluster);
  return NULL;
}
