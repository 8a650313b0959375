/* `promsel query` and `promsel records`: two ways to fill in one request. */
#include "compute/language/ps-selector.h"
#include "server/cli/ps-asking.h"
#include "server/cli/ps-quantity.h"
#include "server/json/ps-json-request.h"

/* The options of both commands, as typed. */
typedef struct {
  GStrv metrics, groups, facets, scope, columns, order;
  char *limit, *offset, *facet_limit, *max_facets, *records;
  gboolean no_total;
  PsAsking asking;
} Options;

static void options_clear(Options *options) {
  GStrv lists[] = {options->metrics, options->groups,  options->facets,
                   options->scope,   options->columns, options->order};
  char *texts[] = {options->limit, options->offset, options->facet_limit, options->max_facets,
                   options->records};
  for (gsize i = 0; i < G_N_ELEMENTS(lists); i++) g_strfreev(lists[i]);
  for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) g_free(texts[i]);
  ps_asking_clear(&options->asking);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* Parses a command's @own options, and after them those that the two share. */
static gboolean parse(PsInvocation *invocation, const GOptionEntry *own, guint n_own,
                      Options *options, GError **error) {
  const GOptionEntry shared[] = {
      {"order", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->order,
       "Sort by this, descending after \"-\"; repeatable", "[-]NAME"},
      {"limit", 0, 0, G_OPTION_ARG_STRING, &options->limit, "At most N rows (default all)", "N"},
      {"offset", 0, 0, G_OPTION_ARG_STRING, &options->offset, "Skip the first N rows", "N"},
  };
  g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
  g_array_append_vals(entries, own, n_own);
  g_array_append_vals(entries, shared, G_N_ELEMENTS(shared));
  return ps_asking_parse(&options->asking, invocation, (const GOptionEntry *)entries->data, error);
}

static void add_all(GPtrArray *names, GStrv more) {
  for (; more != NULL && *more != NULL; more++) g_ptr_array_add(names, g_strdup(*more));
}

static gboolean parse_page(const Options *options, gint64 *limit, gint64 *offset, GError **error) {
  *limit = PS_NO_LIMIT;
  return ps_parse_count("limit", options->limit, 0, G_MAXINT64, limit, error) &&
         ps_parse_count("offset", options->offset, 0, G_MAXINT64, offset, error);
}

/* Completes @request from what the commands share, and answers it. */
static PsResult *ask(const PsInvocation *invocation, const Options *options, PsRequest *request,
                     GError **error) {
  request->selector = g_strdup(invocation->operands[0]);
  request->no_total = options->no_total;

  g_autoptr(PsService) service = ps_invocation_open(invocation, &options->asking.local, error);
  return service != NULL ? ps_asking_ask(&options->asking, service, request, error) : NULL;
}

static gboolean parse_facets(const Options *options, PsRequest *request, GError **error) {
  for (GStrv text = options->facets; text != NULL && *text != NULL; text++)
    if (!ps_json_read_facet(*text, request->facets, error)) return FALSE;
  for (GStrv text = options->scope; text != NULL && *text != NULL; text++) {
    if (ps_selector_parse_conditions(*text, request->scope, error)) continue;
    g_prefix_error(error, "--scope: ");
    return FALSE;
  }
  return ps_parse_count("facet-limit", options->facet_limit, 0, G_MAXINT64, &request->facet_limit,
                        error) &&
         ps_parse_count("max-facets", options->max_facets, 0, G_MAXINT64, &request->max_facets,
                        error);
}

static gboolean parse_records(const Options *options, PsFormat format, PsRequest *request,
                              GError **error) {
  if (options->records == NULL)
    return options->columns == NULL ||
           ps_fail(error, PS_ERROR_USAGE, "--column chooses what records show; add --records N");
  if (format != PS_FORMAT_TABLE && format != PS_FORMAT_JSON)
    return ps_fail(error, PS_ERROR_USAGE,
                   "one CSV cannot hold both totals and records; use promsel records");
  PsRecordsRequest *records = ps_request_want_records(request);
  add_all(records->columns, options->columns);
  return ps_parse_count("records", options->records, 0, G_MAXINT64, &records->limit, error);
}

static gboolean run_query(PsInvocation *invocation, GError **error) {
  g_auto(Options) options = {0};
  const GOptionEntry own[] = {
      {"metric", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.metrics,
       "What to compute (default count); repeatable", "METRIC"},
      {"by", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.groups, "Group by this column; repeatable",
       "COL"},
      {"facet", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.facets,
       "Also list this column's values, or every attribute's; repeatable", "COL|*|JSON"},
      {"facet-limit", 0, 0, G_OPTION_ARG_STRING, &options.facet_limit,
       "At most N values of each facet (default 10)", "N"},
      {"max-facets", 0, 0, G_OPTION_ARG_STRING, &options.max_facets,
       "At most N facets for * (default all)", "N"},
      {"scope", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.scope,
       "Conditions that no facet drops, and that shares are of", "CONDITIONS"},
      {"records", 0, 0, G_OPTION_ARG_STRING, &options.records, "Also show the first N records",
       "N"},
      {"column", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.columns,
       "With --records, show this column (default all); repeatable", "COL"},
      {"no-total", 0, 0, G_OPTION_ARG_NONE, &options.no_total,
       "Do not count what a limit leaves out, which is faster in a cluster", NULL},
  };
  g_autoptr(PsRequest) request = ps_request_new();
  if (!parse(invocation, own, G_N_ELEMENTS(own), &options, error) ||
      !parse_page(&options, &request->limit, &request->offset, error) ||
      !parse_facets(&options, request, error) ||
      !parse_records(&options, invocation->format, request, error))
    return FALSE;
  add_all(request->metrics, options.metrics);
  add_all(request->group_by, options.groups);
  add_all(request->order_by, options.order);

  g_autoptr(PsResult) result = ask(invocation, &options, request, error);
  if (result == NULL) return FALSE;
  ps_asking_print(result, invocation->format);
  return TRUE;
}

static gboolean run_records(PsInvocation *invocation, GError **error) {
  g_auto(Options) options = {0};
  const GOptionEntry own[] = {
      {"column", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.columns,
       "Show this column (default all); repeatable", "COL"},
  };
  g_autoptr(PsRequest) request = ps_request_new();
  PsRecordsRequest *records = ps_request_want_records(request);
  if (!parse(invocation, own, G_N_ELEMENTS(own), &options, error) ||
      !parse_page(&options, &records->limit, &records->offset, error))
    return FALSE;
  add_all(records->columns, options.columns);
  add_all(records->order_by, options.order);

  g_autoptr(PsResult) result = ask(invocation, &options, request, error);
  if (result == NULL) return FALSE;
  ps_rows_free(result->rows);
  result->rows = g_steal_pointer(&result->records);
  ps_asking_print(result, invocation->format);
  return TRUE;
}

#define SELECTOR_HELP                                                                   \
  "A selector is a table, then optionally conditions in braces, which must all hold:\n" \
  "  laptops{Company=[\"Dell\",\"HP\"], Cpu=~\"Intel.*\", Price<1500, Gpu!=null}\n"     \
  "The operators are = != < <= > >= =~ and !~. Odd names go in double quotes.\n\n"

const PsCommand ps_command_query = {
    .name = "query",
    .operands = "SELECTOR",
    .summary = "Total, group and facet the records that match a selector",
    .details = SELECTOR_HELP
    "Metrics: count, and count, sum, avg, min, max, median, variance, stddev, var_pop,\n"
    "stddev_pop, count_distinct or approx_count_distinct of a column, as in sum(Price);\n"
    "quantile(Price,0.95) and approx_quantile(Price,0.95); share(count), share(sum(Price)).\n"
    "--by also takes hour(COL), day(COL), week(COL), month(COL), quarter(COL) and year(COL).\n"
    "A facet in JSON has a column, and any of edges, buckets, interval, search, order, limit,\n"
    "offset, missing and name: --facet '{\"column\": \"Price\", \"buckets\": 5}'\n\n"
    "Example:\n"
    "  promsel query 'laptops{Ram=\"8GB\"}' --metric 'avg(Price)' --by Company --limit 5",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_query,
};

const PsCommand ps_command_records = {
    .name = "records",
    .operands = "SELECTOR",
    .summary = "List the records that match a selector",
    .details = SELECTOR_HELP
    "Example:\n"
    "  promsel records 'laptops{Ram=\"8GB\"}' --column Product --order=-Price --limit 5",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_records,
};
