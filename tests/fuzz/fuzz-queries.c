/* Whole queries, in which the input stands in for one thing that is read: a row of a segment, or a
 * brief or partial state on its way between nodes. Any answer or error will do. */
#include "compute/kernels/ps-kernels.h"
#include "entries.h"
#include "server/json/ps-json-request.h"
#include "site.h"
#include "tap.h"

static const struct {
  SiteTable table;
  const char *json;
} queries[] = {
    {SITE_FLAT, "{'records':{'order_by':['-price'],'limit':3},'facets':['*']}"},
    {SITE_FLAT,
     "{'conditions':[{'column':'seller','op':'=','values':[0,3]}],"
     "'metrics':['sum(price)','stddev(ratio)','min(kind)']}"},
    {SITE_FLAT,
     "{'conditions':[{'column':'kind','op':'=','values':['oven','phone']}],"
     "'metrics':['avg(price)','approx_count_distinct(id)'],'group_by':['tags']}"},
    {SITE_FLAT,
     "{'metrics':['sum(price)','count_distinct(tags)'],'group_by':['seller'],"
     "'order_by':['-sum(price)'],'limit':1}"},
    {SITE_FLAT, "{'metrics':['median(price)','approx_quantile(ratio,0.5)'],'group_by':['kind']}"},
    {SITE_NESTED, "{'records':{},'facets':['items.sku']}"},
};

static PsPlan *plan_query(guint query) {
  g_autofree char *json = g_strdelimit(g_strdup(queries[query].json), "'", '"');
  g_autoptr(GError) error = NULL;
  g_autoptr(PsRequest) request = ps_json_read_request(json, strlen(json), &error);
  g_assert_no_error(error);
  PsPlan *plan = ps_plan_new(request, NULL, site_schema(queries[query].table), &error);
  g_assert_no_error(error);
  return plan;
}

typedef PsPartial *Gather(Tap *tap, Reader *reader, PsRun *run, GError **error);

static gboolean answer(Gather *gather, Tap *tap) {
  if (tap->script >= G_N_ELEMENTS(queries)) return FALSE;
  Reader *reader = site_reader(queries[tap->script].table);
  ps_cache_free(reader->store->cache);
  reader->store->cache = ps_cache_new(AMPLE_BYTES);
  g_autoptr(PsPlan) plan = plan_query(tap->script);
  g_autoptr(PsRun) run = reader_run(reader, plan, ps_kernels_find(NULL, NULL));
  GError *error = NULL;
  g_autoptr(PsPartial) partial = gather(tap, reader, run, &error);
  g_autoptr(PsResult) result = partial != NULL ? ps_partial_finish(partial, &error) : NULL;
  return fuzz_outcome(result != NULL, &error);
}

/* Rows. The program is linked to pass them through here. */

static _Thread_local Tap *row_tap;

__typeof__(ps_database_get) __real_ps_database_get, __wrap_ps_database_get;

gboolean __wrap_ps_database_get(PsDatabase *database, guint family, const GString *key,
                                GBytes **value, GError **error) {
  if (!__real_ps_database_get(database, family, key, value, error)) return FALSE;
  if (row_tap != NULL && *value != NULL && tap_reading(row_tap, ps_blob_of_bytes(*value))) {
    g_bytes_unref(*value);
    *value = fuzz_bytes(row_tap->forgery);
  }
  return TRUE;
}

static PsPartial *scan(Tap *tap, Reader *reader, PsRun *run, GError **error) {
  row_tap = tap;
  return ps_scan(run, reader->crew, NULL, error);
}

static gboolean answer_from_rows(Tap *tap) {
  gboolean is_answered = answer(scan, tap);
  row_tap = NULL;
  return is_answered;
}

static gboolean forge_row(PsBlob input) {
  return tap_forge(answer_from_rows, input);
}

static void sow_rows(GPtrArray *seeds) {
  tap_sow(answer_from_rows, G_N_ELEMENTS(queries), seeds);
}

/* Messages. */

static void tamper(GString *message, gpointer data) {
  Tap *tap = data;
  if (tap_reading(tap, ps_blob_of_string(message))) ps_blob_assign(message, tap->forgery);
}

static PsPartial *inquire(Tap *tap, Reader *reader, PsRun *run, GError **error) {
  Member member = {reader, run->plan};
  Nodes nodes = {member,      {member, member}, SITE_N_SHARDS,     .n_spare_groups = 1,
                 .n_bins = 4, .tamper = tamper, .tamper_data = tap};
  return nodes_inquire(&nodes, run, error);
}

static gboolean answer_from_messages(Tap *tap) {
  return answer(inquire, tap);
}

static gboolean forge_message(PsBlob input) {
  return tap_forge(answer_from_messages, input);
}

static void sow_messages(GPtrArray *seeds) {
  tap_sow(answer_from_messages, G_N_ELEMENTS(queries), seeds);
}

static const FuzzEntry entries[] = {
    {'r', .read = forge_row, .sow = sow_rows},
    {'m', .read = forge_message, .sow = sow_messages},
    {'e', .read = forge_errand, .sow = sow_errands},
    {0},
};

const FuzzTarget fuzz_queries = {"queries", entries};
