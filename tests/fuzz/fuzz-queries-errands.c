/* What a coordinator asks of its nodes, and what they reply. The program is linked to pass each
 * errand through here, as bytes even where the work would be done in place. */
#include "compute/language/ps-selector.h"
#include "entries.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "server/coordinator/ps-views.h"
#include "server/json/ps-json-edits.h"
#include "site.h"
#include "tap.h"

static _Thread_local Tap *errand_tap;

__typeof__(ps_errand_run_here) __real_ps_errand_run_here, __wrap_ps_errand_run_here;
__typeof__(ps_cluster_run) __wrap_ps_cluster_run;

gboolean __wrap_ps_errand_run_here(PsErrand *errand, PsShardSet shards, PsServeFunc serve,
                                   gpointer data, GError **error) {
  if (errand_tap == NULL) return __real_ps_errand_run_here(errand, shards, serve, data, error);
  PsServedCall call = {errand->version, shards, .traffic = &(PsTraffic){0},
                       .method = errand->method};
  PsReader question = ps_reader_of_string(errand->question);
  g_autoptr(GString) reply = g_string_new(NULL);
  if (!tap_serve(errand_tap, serve, &call, &question, reply, data, error)) return FALSE;
  g_autofree guint8 *bytes = g_memdup2(reply->str, MAX(reply->len, 1));
  return errand->take(errand, shards, &(PsReader){bytes, reply->len, FALSE}, error);
}

static PsCoordinator *node(void) {
  return ps_coordinator_of(site_uncached_service());
}

gboolean __wrap_ps_cluster_run(G_GNUC_UNUSED PsCluster *cluster, PsErrand *errand, GError **error) {
  return ps_coordinator_run(node(), errand, error);
}

static PsVersion *things(void) {
  return ps_catalog_version(node()->catalog, "things", 0, NULL);
}

static gboolean fetch_records(const char *selector) {
  g_autoptr(PsRequest) request = ps_request_new(), selected = ps_selector_parse(selector, NULL);
  request->selector = g_strdup(selector);
  ps_request_want_records(request)->limit = 2;
  g_autoptr(PsVersion) version = things();
  g_autoptr(PsPlan) plan = ps_plan_new(request, selected, version->schema, NULL);
  PsLimits limits = ps_coordinator_read_limits(node(), 0);
  g_autoptr(PsRun) run = ps_coordinator_new_run(node(), plan, version, request, &limits);
  g_autoptr(GString) subject = ps_question_about(request);
  GError *error = NULL;
  g_autoptr(PsPartial) partial = ps_coordinator_ask_nodes(node(), run, subject, NULL, &error);
  g_autoptr(PsResult) result = partial != NULL ? ps_partial_finish(partial, &error) : NULL;
  return fuzz_outcome(result != NULL, &error);
}

static PsCellCursor *open_view(G_GNUC_UNUSED PsCellSource *source, const PsCellTable *view,
                               const PsCellRange *range, GError **error) {
  return ps_views_open(site_uncached_service(), view, range, error);
}

/* @words are the view's name, and where the scan starts and stops. */
static gboolean scan_view(const char *words) {
  g_auto(GStrv) parts = g_strsplit(words, " ", 3);
  g_autoptr(PsCellTable) view = ps_views_find(site_uncached_service(), parts[0]);
  PsScanBounds bounds = {ps_blob_of_text(parts[1]), ps_blob_of_text(parts[2]), .row_limit = 3};
  g_autofree char *rows = site_scan(&(PsCellSource){open_view}, view, bounds, NULL);
  return rows != NULL;
}

static gboolean back_up(G_GNUC_UNUSED const char *nothing) {
  g_autoptr(PsVersion) version = things();
  g_autoptr(GString) page = g_string_new(NULL);
  GError *error = NULL;
  return fuzz_outcome(ps_backup_read_records(node(), version, &(PsReader){0}, page, &error),
                      &error);
}

/* The writes may have been folded since a seed was sown, so any outcome will do for a forgery. */
static gboolean write_and_read(const char *json) {
  PsService *service = site_uncached_service();
  g_autoptr(PsEdits) edits = ps_json_read_edits("orders", json, strlen(json), NULL);
  GError *error = NULL;
  g_autoptr(PsWriteReport) report = service->write(service, edits, &error);
  g_autoptr(PsTableInfo) info =
      report != NULL ? service->describe(service, "orders", &error) : NULL;
  return (fuzz_outcome(info != NULL, &error) && scan_view("orders id=1 id=1")) ||
         errand_tap->seeds == NULL;
}

static const struct {
  gboolean (*run)(const char *argument);
  const char *argument;
} scripts[] = {
    {fetch_records, "things{id>1}"},
    {scan_view, "things.records 2 3"},
    {scan_view, "things.records 2025-11-14/7 2025-11-14/7"},
    {scan_view, "things kind= kind>"},
    {back_up, NULL},
    {write_and_read, "{\"update\":[{\"id\":1,\"grid\":[[1]]}],\"delete\":[{\"id\":99}]}"},
};

static gboolean play(Tap *tap) {
  if (tap->script >= G_N_ELEMENTS(scripts)) return FALSE;
  site_uncached_service(); /* loading it runs errands too */
  errand_tap = tap;
  gboolean has_succeeded = scripts[tap->script].run(scripts[tap->script].argument);
  errand_tap = NULL;
  return has_succeeded;
}

gboolean forge_errand(PsBlob input) {
  return tap_forge(play, input);
}

void sow_errands(GPtrArray *seeds) {
  tap_sow(play, G_N_ELEMENTS(scripts), seeds);
}
