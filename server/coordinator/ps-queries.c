/* From requests to results: choose the version, plan, scan and finish. */
#include "compute/language/ps-selector.h"
#include "compute/scan/ps-scan.h"
#include "server/coordinator/ps-coordinator-private.h"

typedef struct {
  PsCoordinator *coordinator;
  GHashTable *current; /* table -> PsVersion, as the batch first saw it */
  gint64 start_us;
  gsize held_bytes;
} Batch;

PsResult *ps_coordinator_answer(PsCoordinator *coordinator, const PsRequest *request,
                                const PsRequest *selected, const PsVersion *version,
                                const PsLimits *limits, GError **error) {
  g_autoptr(PsPlan) plan = ps_plan_new(request, selected, version->schema, error);
  if (plan == NULL) return NULL;
  g_autoptr(PsRun) run =
      ps_run_new(plan, (PsReadView){coordinator->store, version}, coordinator->kernels, limits);
  g_autoptr(PsPartial) partial = ps_scan(run, coordinator->crew, NULL, error);
  return partial != NULL ? ps_partial_finish(partial, request->explain, error) : NULL;
}

/* A date alone means the end of that day. */
static PsVersion *version_at_time(PsCatalog *catalog, const char *table, const PsIsoTime *time,
                                  GError **error) {
  g_autoptr(GPtrArray) history = ps_catalog_history(catalog, table, error);
  if (history == NULL) return NULL;
  const PsVersion *version = history->pdata[0];
  GTimeZone *zone = version->schema->zone;
  gint64 instant = time->has_time ? ps_iso_time_to_instant(time, zone)
                                  : ps_instant_from_wall(time->wall + G_TIME_SPAN_DAY, zone) - 1;
  for (guint i = 0; i < history->len; i++) {
    version = history->pdata[i];
    if (version->change.time_us <= instant) return ps_version_ref(version);
  }
  PsValue oldest = ps_value_from_ordinal((PsType){PS_TIMESTAMP, 0}, version->change.time_us, zone);
  g_autofree char *since = ps_value_to_text(&oldest);
  ps_set_error(error, PS_ERROR_NOT_FOUND,
               "table \"%s\" keeps no version that old; give %s or later", table, since);
  return NULL;
}

static PsVersion *version_as_of(PsCatalog *catalog, const char *table, const char *as_of,
                                GError **error) {
  guint64 number;
  PsIsoTime time;
  if (g_ascii_string_to_unsigned(as_of, 10, 1, G_MAXINT64, &number, NULL))
    return ps_catalog_version(catalog, table, number, error);
  if (ps_iso_time_parse(as_of, &time)) return version_at_time(catalog, table, &time, error);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
               "cannot read a table as of \"%.100s\"; give a version number from 1, or a time such "
               "as 2025-11-14T06:00:00Z",
               as_of);
  return NULL;
}

static PsVersion *choose_version(const Batch *batch, const char *table, const char *as_of,
                                 GError **error) {
  PsCatalog *catalog = batch->coordinator->catalog;
  if (as_of != NULL) return version_as_of(catalog, table, as_of, error);
  PsVersion *version = g_hash_table_lookup(batch->current, table);
  if (version != NULL) return ps_version_ref(version);
  version = ps_catalog_version(catalog, table, 0, error);
  if (version != NULL)
    g_hash_table_insert(batch->current, g_strdup(table), ps_version_ref(version));
  return version;
}

static gboolean check_request(const PsRequest *request, GError **error) {
  if ((request->selector == NULL) == (request->table == NULL))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "a query needs a selector or a table; give exactly one of them");
  return request->timeout_ms >= 0 ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "the timeout is negative; give 0 or more");
}

/* Time and memory are for the whole batch. */
static PsLimits limits_for(const Batch *batch, const PsRequest *request) {
  const PsCoordinatorOptions *options = &batch->coordinator->options;
  gboolean is_stricter = request->timeout_ms > 0 &&
                         (options->timeout_ms == 0 || request->timeout_ms < options->timeout_ms);
  return (PsLimits){options->query_memory_bytes,
                    is_stricter ? request->timeout_ms : options->timeout_ms, batch->start_us,
                    &batch->coordinator->is_cancelled, batch->held_bytes};
}

static PsResult *answer_request(const Batch *batch, const PsRequest *request, GError **error) {
  gint64 start_us = g_get_monotonic_time();
  if (!check_request(request, error)) return NULL;
  g_autoptr(PsRequest) selected = NULL;
  if (request->selector != NULL && (selected = ps_selector_parse(request->selector, error)) == NULL)
    return NULL;
  g_autoptr(PsVersion) version =
      choose_version(batch, (selected != NULL ? selected : request)->table, request->as_of, error);
  if (version == NULL) return NULL;
  PsLimits limits = limits_for(batch, request);
  PsResult *result =
      ps_coordinator_answer(batch->coordinator, request, selected, version, &limits, error);
  if (result != NULL) result->elapsed_us = g_get_monotonic_time() - start_us;
  return result;
}

GPtrArray *ps_coordinator_query(PsService *service, const GPtrArray *requests, GError **error) {
  if (requests->len > PS_MAX_BATCH_QUERIES) {
    ps_set_error(error, PS_ERROR_LIMIT, "a batch can have %d queries, and this has %u; split it",
                 PS_MAX_BATCH_QUERIES, requests->len);
    return NULL;
  }
  g_autoptr(GHashTable) current =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)ps_version_unref);
  Batch batch = {ps_coordinator_of(service), current, g_get_monotonic_time(), 0};
  g_autoptr(GPtrArray) results = g_ptr_array_new_with_free_func((GDestroyNotify)ps_result_free);
  for (guint i = 0; i < requests->len; i++) {
    PsResult *result = answer_request(&batch, requests->pdata[i], error);
    if (result == NULL) {
      if (requests->len > 1) g_prefix_error(error, "query %u: ", i + 1);
      return NULL;
    }
    g_ptr_array_add(results, result);
    if (i + 1 < requests->len) batch.held_bytes += ps_result_measure(result);
  }
  return g_steal_pointer(&results);
}
