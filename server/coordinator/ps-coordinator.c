#include <unistd.h>

#include "server/coordinator/ps-coordinator-private.h"

enum { DEFAULT_QUERY_BYTES = 1 << 30, DEFAULT_LEASE_S = 60, MEMORY_SHARE = 4 };

static void coordinator_free(PsService *service) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  if (coordinator->tickets != NULL) ps_tickets_close(coordinator);
  g_clear_pointer(&coordinator->crew, ps_crew_free);
  g_clear_pointer(&coordinator->cells, ps_cells_free);
  g_clear_pointer(&coordinator->catalog, ps_catalog_free);
  g_clear_pointer(&coordinator->store, ps_store_free);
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
    .begin_load = ps_coordinator_begin_load,
    .renew_load = ps_coordinator_renew_load,
    .preview_load = ps_coordinator_preview_load,
    .add_segment = ps_coordinator_add_segment,
    .publish_load = ps_coordinator_publish_load,
    .abort_load = ps_coordinator_abort_load,
    .free = coordinator_free,
};

static PsCoordinatorOptions with_defaults(PsCoordinatorOptions options) {
  if (options.n_threads == 0) options.n_threads = g_get_num_processors();
  gsize machine_bytes = (gsize)sysconf(_SC_PHYS_PAGES) * (gsize)sysconf(_SC_PAGESIZE);
  if (options.cache_bytes == 0) options.cache_bytes = machine_bytes / MEMORY_SHARE;
  gboolean is_alone = options.access == PS_ACCESS_READ;
  if (options.query_memory_bytes == 0)
    options.query_memory_bytes = is_alone ? machine_bytes / MEMORY_SHARE : DEFAULT_QUERY_BYTES;
  if (options.load_lease_s == 0) options.load_lease_s = DEFAULT_LEASE_S;
  options.directory = options.kernels = NULL;
  return options;
}

PsService *ps_coordinator_open(const PsCoordinatorOptions *options, GError **error) {
  PsCoordinator *coordinator = g_new(PsCoordinator, 1);
  *coordinator = (PsCoordinator){.service = methods, .options = with_defaults(*options)};
  g_autoptr(PsService) service = &coordinator->service;

  const char *kernels = options->kernels != NULL ? options->kernels : g_getenv("PROMSEL_KERNELS");
  coordinator->kernels = ps_kernels_find(g_strcmp0(kernels, "") != 0 ? kernels : NULL, error);
  if (coordinator->kernels == NULL) return NULL;
  coordinator->store = ps_store_open(options->directory, options->access, options->n_shards,
                                     coordinator->options.cache_bytes, error);
  if (coordinator->store == NULL) return NULL;
  coordinator->catalog = ps_catalog_open(coordinator->store, error);
  if (coordinator->catalog == NULL) return NULL;
  if (coordinator->store->is_writable) {
    coordinator->cells =
        ps_cells_open(coordinator->store, coordinator->catalog, options->truncates_logs, error);
    if (coordinator->cells == NULL) return NULL;
  }
  coordinator->crew = ps_crew_new(coordinator->options.n_threads);
  ps_tickets_open(coordinator);
  return g_steal_pointer(&service);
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
