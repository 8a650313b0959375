/* `promsel query` and `promsel records`: two ways to fill in one request. */
#include "server/cli/ps-command.h"
#include "server/cli/ps-listing.h"
#include "server/cli/ps-quantity.h"
#include "server/json/ps-json-reply.h"

/* The options of both commands, as typed. */
typedef struct {
  GStrv metrics, groups, facets, columns, order;
  char *limit, *offset, *facet_limit, *as_of, *timeout, *threads, *query_memory;
  gboolean explain, no_cache;
} Options;

static void options_clear(Options *options) {
  GStrv lists[] = {options->metrics, options->groups, options->facets, options->columns,
                   options->order};
  char *texts[] = {options->limit,   options->offset,  options->facet_limit, options->as_of,
                   options->timeout, options->threads, options->query_memory};
  for (gsize i = 0; i < G_N_ELEMENTS(lists); i++) g_strfreev(lists[i]);
  for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) g_free(texts[i]);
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
      {"as-of", 0, 0, G_OPTION_ARG_STRING, &options->as_of, "Read the table as it was then",
       "VERSION|TIME"},
      {"explain", 0, 0, G_OPTION_ARG_NONE, &options->explain,
       "Also show the plan and what it touched", NULL},
      {"no-cache", 0, 0, G_OPTION_ARG_NONE, &options->no_cache, "Bypass every result cache", NULL},
      {"timeout", 0, 0, G_OPTION_ARG_STRING, &options->timeout,
       "Give up after this long, such as 500ms or 30s", "TIME"},
      {"threads", 0, 0, G_OPTION_ARG_STRING, &options->threads,
       "Use at most N threads (default all cores)", "N"},
      {"query-memory", 0, 0, G_OPTION_ARG_STRING, &options->query_memory,
       "Fail rather than use more (default a quarter of the memory)", "SIZE"},
  };
  g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
  g_array_append_vals(entries, own, n_own);
  g_array_append_vals(entries, shared, G_N_ELEMENTS(shared));
  return ps_invocation_parse(invocation, (const GOptionEntry *)entries->data, error);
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
  if (invocation->server != NULL && (options->threads != NULL || options->query_memory != NULL)) {
    ps_set_error(error, PS_ERROR_USAGE,
                 "a server has its own --threads and --query-memory; give them to promsel serve");
    return NULL;
  }
  PsCoordinatorOptions local = {.access = PS_ACCESS_READ};
  gint64 n_threads = 0;
  if (!ps_parse_count("threads", options->threads, 1, PS_MAX_THREADS, &n_threads, error) ||
      !ps_parse_size("query-memory", options->query_memory, &local.query_memory_bytes, error) ||
      !ps_parse_duration("timeout", options->timeout, &request->timeout_ms, error))
    return NULL;
  local.n_threads = (guint)n_threads;
  request->selector = g_strdup(invocation->operands[0]);
  request->as_of = g_strdup(options->as_of);
  request->explain = options->explain;
  request->no_cache = options->no_cache;

  g_autoptr(PsService) service = ps_invocation_open(invocation, &local, error);
  return service != NULL ? ps_service_query_one(service, request, error) : NULL;
}

static void print_table(const PsRows *rows) {
  ps_print_rows(rows, PS_FORMAT_TABLE);
  if (ps_rows_count(rows) < rows->n_total)
    ps_print_text("(%u of %" G_GUINT64_FORMAT ")\n", ps_rows_count(rows), rows->n_total);
}

static void print_result(PsResult *result, PsFormat format) {
  if (format == PS_FORMAT_JSON) {
    g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
    ps_json_write_result(writer, result);
    ps_print_json(writer);
  } else if (format == PS_FORMAT_TABLE) {
    print_table(result->rows);
    for (guint i = 0; i < result->facets->len; i++) {
      ps_print_text("\n");
      print_table(result->facets->pdata[i]);
    }
    if (result->plan != NULL) ps_print_text("\n%s\n", g_strchomp(result->plan));
  } else {
    g_autoptr(PsRows) merged = result->facets->len > 0 ? ps_list_with_facets(result) : NULL;
    ps_print_rows(merged != NULL ? merged : result->rows, format);
    if (result->plan != NULL) ps_print_message("plan\n%s", g_strchomp(result->plan));
  }
}

static gboolean run_query(PsInvocation *invocation, GError **error) {
  g_auto(Options) options = {0};
  const GOptionEntry own[] = {
      {"metric", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.metrics,
       "What to compute (default count); repeatable", "METRIC"},
      {"by", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.groups, "Group by this column; repeatable",
       "COL"},
      {"facet", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.facets,
       "Also list this column's values; repeatable", "COL"},
      {"facet-limit", 0, 0, G_OPTION_ARG_STRING, &options.facet_limit,
       "At most N values of each facet (default 10)", "N"},
  };
  g_autoptr(PsRequest) request = ps_request_new();
  if (!parse(invocation, own, G_N_ELEMENTS(own), &options, error) ||
      !parse_page(&options, &request->limit, &request->offset, error) ||
      !ps_parse_count("facet-limit", options.facet_limit, 0, G_MAXINT64, &request->facet_limit,
                      error))
    return FALSE;
  add_all(request->metrics, options.metrics);
  add_all(request->group_by, options.groups);
  add_all(request->order_by, options.order);
  add_all(request->facets, options.facets);

  g_autoptr(PsResult) result = ask(invocation, &options, request, error);
  if (result == NULL) return FALSE;
  print_result(result, invocation->format);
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
  print_result(result, invocation->format);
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
    "quantile(Price,0.95) and approx_quantile(Price,0.95).\n"
    "--by also takes hour(COL), day(COL), week(COL) and month(COL).\n\n"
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
