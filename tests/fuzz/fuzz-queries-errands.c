/* What a coordinator asks of its nodes to read records and take online writes, and what they reply.
 */
#include "compute/language/ps-selector.h"
#include "compute/sql/ps-sql.h"
#include "entries.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "server/coordinator/ps-views.h"
#include "server/json/ps-json-edits.h"
#include "site.h"
#include "tap.h"

static Tap *playing;

__typeof__(ps_cluster_run) __wrap_ps_cluster_run;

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

/* @sql has one scan. */
static gboolean scan_statement(const char *sql) {
  g_autoptr(PsRequest) request = ps_request_new();
  request->sql = g_strdup(sql);
  g_autoptr(PsVersion) version = things();
  g_autoptr(PsPool) pool = ps_pool_new();
  const PsSchema *schema = version->schema;
  const PsSqlQuery *query =
      ps_sql_query_new(pool, ps_sql_parse(pool, sql, request->parameters, NULL), &schema, 0, NULL);
  g_autoptr(PsPlan) plan = ps_sql_query_plan(query, 0);
  PsLimits limits = ps_coordinator_read_limits(node(), 0);
  g_autoptr(PsRun) run = ps_coordinator_new_run(node(), plan, version, request, &limits);
  g_autoptr(GString) subject = ps_question_about(request);
  ps_sql_query_put_scan(query, 0, subject);
  GError *error = NULL;
  g_autoptr(PsPartial) partial = ps_coordinator_ask_nodes(node(), run, subject, NULL, &error);
  g_autoptr(PsRows) rows =
      partial != NULL ? ps_sql_query_finish(query, &partial, &limits, &error) : NULL;
  return fuzz_outcome(rows != NULL, &error);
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
         playing->seeds == NULL;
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
    {scan_statement, "SELECT upper(kind), sum(price * 2) FROM things WHERE id > 1 GROUP BY 1"},
    {scan_statement, "SELECT id + 1, current_date FROM things ORDER BY -price LIMIT 2"},
};

static gboolean play(Tap *tap) {
  if (tap->script >= G_N_ELEMENTS(scripts)) return FALSE;
  site_uncached_service(); /* loading it runs errands too */
  tap_errands(playing = tap);
  gboolean has_succeeded = scripts[tap->script].run(scripts[tap->script].argument);
  tap_errands(playing = NULL);
  return has_succeeded;
}

gboolean forge_errand(PsBlob input) {
  return tap_forge(play, input);
}

void sow_errands(GPtrArray *seeds) {
  tap_sow(play, G_N_ELEMENTS(scripts), seeds);
}
