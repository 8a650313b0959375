#include "server/coordinator/ps-health.h"

#include "server/backup/ps-steps.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "storage/value/ps-words.h"

static void expose_memory(PsCoordinator *coordinator, PsExposition *page) {
  const PsCoordinatorOptions *options = &coordinator->options;
  gsize answer_bytes = coordinator->responses == NULL
                           ? 0
                           : ps_memo_used_bytes(ps_responses_memo(coordinator->responses)) +
                                 ps_cache_used_bytes(coordinator->notes);
  const struct {
    const char *name;
    gsize used_bytes, limit_bytes;
  } uses[] = {
      {"data_cache", ps_cache_used_bytes(coordinator->store->cache), options->cache_bytes},
      {"result_cache", answer_bytes, options->result_cache_bytes},
      {"queries", (gsize)coordinator->all_queries.budget.used_bytes,
       options->total_query_memory_bytes},
  };
  ps_expose_family(page, "promsel_memory_bytes", "Memory in use.");
  for (gsize i = 0; i < G_N_ELEMENTS(uses); i++)
    ps_expose_sample(page, PS_LABELS("use", uses[i].name), (double)uses[i].used_bytes);
  ps_expose_family(page, "promsel_memory_limit_bytes", "The limit on that memory.");
  for (gsize i = 0; i < G_N_ELEMENTS(uses); i++)
    ps_expose_sample(page, PS_LABELS("use", uses[i].name), (double)uses[i].limit_bytes);
}

static gboolean is_of_a_load(const PsVersion *version) {
  return ps_is_one_of(version->change.action, "load append " PS_RESTORE_ACTION);
}

/* If the load's version has not been kept, the oldest that has is the nearest to it. */
static gint64 find_last_load(PsCatalog *catalog, const char *table, const PsVersion *current) {
  gint64 time_us = current->change.time_us;
  g_autoptr(GPtrArray) history =
      is_of_a_load(current) ? NULL : ps_catalog_history(catalog, table, NULL);
  for (guint i = 0; history != NULL && i < history->len; i++) {
    const PsVersion *version = history->pdata[i];
    time_us = version->change.time_us;
    if (is_of_a_load(version)) break;
  }
  return time_us;
}

static void expose_tables(PsCatalog *catalog, PsExposition *page) {
  g_autoptr(GPtrArray) names = ps_catalog_names(catalog);
  g_autoptr(GPtrArray) tables = g_ptr_array_new();
  g_autoptr(GPtrArray) versions = g_ptr_array_new_with_free_func((GDestroyNotify)ps_version_unref);
  for (guint i = 0; i < names->len; i++) {
    PsVersion *version = ps_catalog_version(catalog, names->pdata[i], 0, NULL);
    if (version == NULL) continue;
    g_ptr_array_add(tables, names->pdata[i]);
    g_ptr_array_add(versions, version);
  }
  ps_expose_family(page, "promsel_table_version", "A table's current version.");
  for (guint i = 0; i < tables->len; i++)
    ps_expose_sample(page, PS_LABELS("table", tables->pdata[i]),
                     (double)((PsVersion *)versions->pdata[i])->change.version);
  ps_expose_family(page, "promsel_table_published_timestamp_seconds", "When that was published.");
  for (guint i = 0; i < tables->len; i++)
    ps_expose_sample(page, PS_LABELS("table", tables->pdata[i]),
                     (double)((PsVersion *)versions->pdata[i])->change.time_us / G_USEC_PER_SEC);
  ps_expose_family(page, "promsel_table_loaded_timestamp_seconds", "When a table was last loaded.");
  for (guint i = 0; i < tables->len; i++) {
    gint64 time_us = find_last_load(catalog, tables->pdata[i], versions->pdata[i]);
    ps_expose_sample(page, PS_LABELS("table", tables->pdata[i]), (double)time_us / G_USEC_PER_SEC);
  }
}

static void expose_cluster(PsCluster *cluster, PsExposition *page) {
  g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
  guint n_up = 0, fewest_replicas = G_MAXUINT, n_replicas[PS_MAX_SHARDS] = {0};
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = roster->members->pdata[i];
    n_up += ps_member_is_up(member);
    PS_FOR_EACH_SHARD (shard, &member->report.serving) n_replicas[shard]++;
  }
  for (guint shard = 0; shard < roster->settings.n_shards; shard++)
    fewest_replicas = MIN(fewest_replicas, n_replicas[shard]);
  ps_expose_family(page, "promsel_cluster_members", "Members, as this one last heard from etcd.");
  ps_expose_sample(page, PS_LABELS("state", "up"), n_up);
  ps_expose_sample(page, PS_LABELS("state", "down"), roster->members->len - n_up);
  ps_expose(page, "promsel_cluster_fewest_replicas", "Serving replicas of the shard with fewest.",
            fewest_replicas);
  ps_expose(page, "promsel_cluster_wanted_replicas", "Replicas that each shard should have.",
            roster->settings.n_replicas);
  ps_expose(page, "promsel_cluster_in_touch", "1 while this member is in touch with etcd.",
            ps_cluster_is_in_touch(cluster));
}

void ps_coordinator_expose(PsService *service, PsExposition *page) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  ps_expose(page, "promsel_ready", "1 while /healthz says that this server is ready.",
            ps_coordinator_check_ready(service, NULL));
  expose_memory(coordinator, page);
  expose_tables(coordinator->catalog, page);
  if (coordinator->cluster != NULL) expose_cluster(coordinator->cluster, page);
}
