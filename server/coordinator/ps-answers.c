/* From a request and a version to its result: plan, scan and finish. */
#include "compute/scan/ps-scan.h"
#include "server/coordinator/ps-coordinator-private.h"

PsVersion *ps_coordinator_resolve(PsCoordinator *coordinator, const PsVersion *version,
                                  GError **error) {
  PsShardSet here =
      coordinator->cluster == NULL ? ps_shards_all(coordinator->store->n_shards) : (PsShardSet){0};
  return ps_overlays_resolve(coordinator->overlays, version, here, error);
}

PsRun *ps_coordinator_new_run(PsCoordinator *coordinator, const PsPlan *plan,
                              const PsVersion *version, const PsRequest *request,
                              const PsLimits *limits) {
  PsRun *run =
      ps_run_new(plan, (PsReadView){coordinator->store, version}, coordinator->kernels, limits);
  if (!request->no_cache) run->notes = coordinator->notes;
  return run;
}

PsPartial *ps_coordinator_scan(PsCoordinator *coordinator, PsRun *run, const GString *subject,
                               GString *explanation, GError **error) {
  if (coordinator->cluster != NULL)
    return ps_coordinator_ask_nodes(coordinator, run, subject, explanation, error);
  PsPartial *partial = ps_scan(run, coordinator->crew, NULL, error);
  if (partial != NULL && explanation != NULL) ps_partial_explain(partial, explanation);
  return partial;
}

static PsResult *answer(PsCoordinator *coordinator, const PsRequest *request,
                        const PsRequest *selected, const PsVersion *version, const PsLimits *limits,
                        GError **error) {
  g_assert((request->selector == NULL) == (selected == NULL));
  g_autoptr(GPtrArray) facets =
      ps_coordinator_settle_intervals(coordinator, request, selected, version, limits, error);
  if (facets == NULL) return NULL;
  PsRequest settled = *request;
  settled.facets = facets;
  g_autoptr(PsPlan) plan = ps_plan_new(&settled, selected, version->schema, error);
  if (plan == NULL) return NULL;
  g_autoptr(PsRun) run = ps_coordinator_new_run(coordinator, plan, version, request, limits);
  g_autoptr(GString) subject = coordinator->cluster != NULL ? ps_question_about(&settled) : NULL;
  g_autoptr(GString) explanation = request->explain ? g_string_new(NULL) : NULL;
  g_autoptr(PsPartial) partial = ps_coordinator_scan(coordinator, run, subject, explanation, error);
  PsResult *result = partial != NULL ? ps_partial_finish(partial, error) : NULL;
  if (result != NULL && explanation != NULL) result->plan = g_strdup(explanation->str);
  return result;
}

PsResult *ps_coordinator_answer(PsCoordinator *coordinator, const PsRequest *request,
                                const PsRequest *selected, const PsVersion *version,
                                const PsLimits *limits, GError **error) {
  g_autoptr(PsVersion) resolved = ps_coordinator_resolve(coordinator, version, error);
  PsResult *result =
      resolved != NULL ? answer(coordinator, request, selected, resolved, limits, error) : NULL;
  if (result != NULL) result->snapshot = ps_snapshot_name(version, coordinator->store->n_shards);
  return result;
}
