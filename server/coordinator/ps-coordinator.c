#include "server/coordinator/ps-coordinator-private.h"
#include "server/coordinator/ps-role.h"
#include "server/watch/ps-client.h"
#include "storage/cells/ps-local-journals.h"
#include "storage/value/ps-memory.h"

enum { DEFAULT_QUERY_BYTES = 1 << 30, DEFAULT_LEASE_S = 60 };
enum { MEMORY_SHARE = 4, SHARE_OF_CAP = 8 };
enum {
  DEFAULT_WRITE_BYTES = 512 << 20,
  DEFAULT_COMPACTION_PERCENT = 25,
  REPLAYS_PER_WRITE_MEMORY = 4
};

static void coordinator_free(PsService *service) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  g_clear_pointer(&coordinator->steward, ps_steward_stop);
  if (coordinator->overlays != NULL) ps_overlays_drop_older(coordinator->overlays);
  if (coordinator->tickets != NULL) ps_tickets_close(coordinator);
  g_clear_pointer(&coordinator->backups, ps_backups_free);
  if (coordinator->cluster != NULL) ps_cluster_stop(coordinator->cluster);
  g_clear_pointer(&coordinator->overlays, ps_overlays_free);
  g_clear_pointer(&coordinator->responses, ps_responses_free);
  g_clear_pointer(&coordinator->crew, ps_crew_free);
  g_clear_pointer(&coordinator->notes, ps_cache_free);
  if (coordinator->cluster == NULL) g_clear_pointer(&coordinator->journals, ps_local_journals_free);
  if (coordinator->cluster_cells != NULL)
    ps_cluster_cells_free(coordinator->cluster_cells);
  else
    g_clear_pointer(&coordinator->cells, ps_cells_free);
  g_clear_pointer(&coordinator->catalog, ps_catalog_free);
  if (coordinator->cluster != NULL) {
    ps_cluster_free(coordinator->cluster);
  } else {
    g_clear_pointer(&coordinator->registry, ps_local_registry_free);
    g_clear_pointer(&coordinator->store, ps_store_free);
  }
  g_free(coordinator);
}

static const PsService methods = {
    .query = ps_coordinator_query,
    .tables = ps_coordinator_tables,
    .plain_tables = ps_coordinator_plain_tables,
    .describe = ps_coordinator_describe,
    .history = ps_coordinator_history,
    .rollback = ps_coordinator_rollback,
    .drop = ps_coordinator_drop,
    .create = ps_coordinator_create,
    .alter = ps_coordinator_alter,
    .write = ps_coordinator_write,
    .delete_where = ps_coordinator_delete_where,
    .compact = ps_coordinator_compact,
    .begin_load = ps_coordinator_begin_load,
    .renew_load = ps_coordinator_renew_load,
    .preview_load = ps_coordinator_preview_load,
    .add_segment = ps_coordinator_add_segment,
    .publish_load = ps_coordinator_publish_load,
    .abort_load = ps_coordinator_abort_load,
    .backup = ps_coordinator_backup,
    .restore = ps_coordinator_restore,
    .cluster_status = ps_coordinator_cluster_status,
    .verify = ps_coordinator_verify,
    .free = coordinator_free,
};

static PsCoordinatorOptions with_defaults(PsCoordinatorOptions options) {
  if (options.n_threads == 0) options.n_threads = g_get_num_processors();
  gsize share_bytes = ps_memory_available() / MEMORY_SHARE;
  if (options.cache_bytes == 0) options.cache_bytes = share_bytes;
  gboolean is_alone = options.access == PS_ACCESS_READ;
  if (options.query_memory_bytes == 0)
    options.query_memory_bytes =
        is_alone ? share_bytes : ps_memory_within_cap(DEFAULT_QUERY_BYTES, SHARE_OF_CAP);
  /* A member that coordinates a query and computes part of it holds two runs. */
  if (options.total_query_memory_bytes == 0)
    options.total_query_memory_bytes =
        MAX(share_bytes, 2 * MIN(options.query_memory_bytes, G_MAXSSIZE / 2));
  if (options.load_lease_s == 0) options.load_lease_s = DEFAULT_LEASE_S;
  if (options.write_memory_bytes == 0)
    options.write_memory_bytes = ps_memory_within_cap(DEFAULT_WRITE_BYTES, SHARE_OF_CAP);
  if (options.compaction_percent == 0) options.compaction_percent = DEFAULT_COMPACTION_PERCENT;
  options.directory = options.kernels = NULL;
  return options;
}

static gboolean open_alone(PsCoordinator *coordinator, const char *directory, GError **error) {
  const PsCoordinatorOptions *options = &coordinator->options;
  coordinator->store =
      ps_store_open(directory, options->access, options->n_shards, options->cache_bytes, error);
  if (coordinator->store == NULL) return FALSE;
  coordinator->registry = ps_local_registry_new(coordinator->store);
  return TRUE;
}

static gboolean open_as_member(PsCoordinator *coordinator, const char *directory, GError **error) {
  const PsCoordinatorOptions *options = &coordinator->options;
  coordinator->cluster = ps_cluster_open(&options->cluster, directory, options->cache_bytes, error);
  if (coordinator->cluster == NULL) return FALSE;
  coordinator->store = ps_cluster_store(coordinator->cluster);
  coordinator->registry = ps_cluster_registry(coordinator->cluster);
  ps_coordinator_offer_errands(coordinator);
  ps_coordinator_offer_verification(coordinator);
  return TRUE;
}

static gboolean open_cells(PsCoordinator *coordinator, GError **error) {
  gboolean truncates_logs = coordinator->options.truncates_logs;
  if (coordinator->cluster == NULL) {
    coordinator->cells =
        ps_cells_open(coordinator->store, coordinator->catalog, truncates_logs, error);
    return coordinator->cells != NULL;
  }
  coordinator->cluster_cells =
      ps_cluster_cells_open(coordinator->cluster, coordinator->catalog, truncates_logs, error);
  if (coordinator->cluster_cells == NULL) return FALSE;
  coordinator->cells = ps_cluster_cells_tables(coordinator->cluster_cells);
  return TRUE;
}

static gboolean is_current(XXH128_hash_t digest, gpointer catalog) {
  return ps_catalog_is_current(catalog, digest);
}

/* Reading the past replays more than the present ever has to. */
static PsOverlays *overlays_new(const PsCoordinator *coordinator) {
  guint64 most_weight = MAX(coordinator->options.write_memory_bytes, DEFAULT_WRITE_BYTES);
  return ps_overlays_new(&(PsOverlaySource){coordinator->store, coordinator->journals,
                                            most_weight * REPLAYS_PER_WRITE_MEMORY, is_current,
                                            coordinator->catalog});
}

/* Far more than the cores, memory allowing, so that a small query seldom waits for long ones. */
static guint count_turns(const PsCoordinatorOptions *options) {
  enum { FEWEST = 4, USUAL = 64, PER_CORE = 4, BYTES_FOR_EACH = 32 << 20 };
  gsize most = MAX(USUAL, PER_CORE * g_get_num_processors());
  return (guint)CLAMP(options->total_query_memory_bytes / BYTES_FOR_EACH, FEWEST, most);
}

PsService *ps_coordinator_open(const PsCoordinatorOptions *options, GError **error) {
  PsCoordinator *coordinator = g_new(PsCoordinator, 1);
  *coordinator = (PsCoordinator){.service = methods, .options = with_defaults(*options)};
  coordinator->all_queries.note_refusal = ps_note_shed_for_memory;
  coordinator->all_queries.budget.limit_bytes =
      (gssize)MIN(coordinator->options.total_query_memory_bytes, G_MAXSSIZE);
  g_autoptr(PsService) service = &coordinator->service;

  const char *kernels = options->kernels != NULL ? options->kernels : g_getenv("PROMSEL_KERNELS");
  coordinator->kernels = ps_kernels_find(g_strcmp0(kernels, "") != 0 ? kernels : NULL, error);
  if (coordinator->kernels == NULL) return NULL;
  if (!(options->cluster.etcd != NULL ? open_as_member : open_alone)(coordinator,
                                                                     options->directory, error))
    return NULL;
  coordinator->catalog =
      ps_catalog_open(coordinator->registry, coordinator->store->n_shards, error);
  if (coordinator->catalog == NULL) return NULL;
  if (coordinator->store->is_writable && !open_cells(coordinator, error)) return NULL;
  coordinator->journals = coordinator->cluster != NULL
                              ? ps_cluster_cells_journals(coordinator->cluster_cells)
                              : ps_local_journals_new(coordinator->store, coordinator->cells);
  if (options->result_cache_bytes > 0)
    coordinator->responses =
        ps_responses_new(coordinator->catalog, options->result_cache_bytes / 2);
  coordinator->crew = ps_crew_new(coordinator->options.n_threads);
  ps_crew_limit_turns(coordinator->crew, count_turns(&coordinator->options));
  if (options->result_cache_bytes > 0)
    coordinator->notes = ps_cache_new(options->result_cache_bytes / 2);
  coordinator->overlays = overlays_new(coordinator);
  coordinator->backups = ps_backups_new();
  ps_tickets_open(coordinator);
  if (coordinator->store->is_writable && coordinator->cluster == NULL)
    coordinator->steward = ps_steward_start(coordinator);
  return g_steal_pointer(&service);
}

gboolean ps_coordinator_join(PsService *service, guint16 selector_port, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  if (coordinator->cluster == NULL) return TRUE;
  if (!ps_cluster_start(coordinator->cluster, coordinator->catalog, selector_port, error))
    return FALSE;
  coordinator->steward = ps_steward_start(coordinator);
  return TRUE;
}

PsCluster *ps_coordinator_cluster(PsService *service) {
  return ps_coordinator_of(service)->cluster;
}

gboolean ps_coordinator_check_ready(PsService *service, GError **error) {
  PsCluster *cluster = ps_coordinator_cluster(service);
  return cluster == NULL || ps_cluster_check_ready(cluster, error);
}

gboolean ps_coordinator_confirm(PsCoordinator *coordinator) {
  return coordinator->cluster == NULL || ps_cluster_is_confirmed(coordinator->cluster);
}

void ps_doubt_absence(gboolean is_confirmed, GError **error) {
  if (is_confirmed || error == NULL || !g_error_matches(*error, PS_ERROR, PS_ERROR_NOT_FOUND))
    return;
  (*error)->code = PS_ERROR_UNAVAILABLE;
  g_prefix_error(error,
                 "this member is out of touch with etcd, so ask another or try again; by its last "
                 "catalog, ");
}

void ps_coordinator_cancel_queries(PsService *service) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  coordinator->is_cancelled = TRUE;
  if (coordinator->cells != NULL) ps_cells_cancel_reads(coordinator->cells);
}

PsCells *ps_coordinator_cells(PsService *coordinator) {
  return ps_coordinator_of(coordinator)->cells;
}

gboolean ps_coordinator_check_writable(const PsCoordinator *coordinator, GError **error) {
  return coordinator->store->is_writable ||
         ps_fail(error, PS_ERROR_REFUSED, "%s is open for reading only; open it for writing",
                 coordinator->store->directory);
}
