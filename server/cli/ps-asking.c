#include "server/cli/ps-asking.h"

#include "server/cli/ps-listing.h"
#include "server/cli/ps-quantity.h"
#include "server/json/ps-json-reply.h"

void ps_asking_clear(PsAsking *asking) {
  g_free(asking->as_of);
  g_free(asking->timeout);
  g_free(asking->threads);
  g_free(asking->query_memory);
}

static gboolean read_quantities(PsAsking *asking, const PsInvocation *invocation, GError **error) {
  if (invocation->server != NULL && (asking->threads != NULL || asking->query_memory != NULL))
    return ps_fail(error, PS_ERROR_USAGE,
                   "a server has its own --threads and --query-memory; give them to promsel serve");
  gint64 n_threads = 0;
  if (!ps_parse_count("threads", asking->threads, 1, PS_MAX_THREADS, &n_threads, error))
    return FALSE;
  asking->local = (PsCoordinatorOptions){.access = PS_ACCESS_READ, .n_threads = (guint)n_threads};
  return ps_parse_size("query-memory", asking->query_memory, &asking->local.query_memory_bytes,
                       error) &&
         ps_parse_duration("timeout", asking->timeout, &asking->timeout_ms, error);
}

gboolean ps_asking_parse(PsAsking *asking, PsInvocation *invocation, const GOptionEntry *own,
                         GError **error) {
  const GOptionEntry shared[] = {
      {"as-of", 0, 0, G_OPTION_ARG_STRING, &asking->as_of, "Read the table as it was then",
       "VERSION|TIME|SNAPSHOT"},
      {"allow-stale", 0, 0, G_OPTION_ARG_NONE, &asking->allow_stale,
       "Answer without the latest writes if their log is out of reach", NULL},
      {"explain", 0, 0, G_OPTION_ARG_NONE, &asking->explain,
       "Also show the plan and what it touched", NULL},
      {"no-cache", 0, 0, G_OPTION_ARG_NONE, &asking->no_cache, "Bypass every result cache", NULL},
      {"timeout", 0, 0, G_OPTION_ARG_STRING, &asking->timeout,
       "Give up after this long, such as 500ms or 30s", "TIME"},
      {"threads", 0, 0, G_OPTION_ARG_STRING, &asking->threads,
       "Use at most N threads (default all cores)", "N"},
      {"query-memory", 0, 0, G_OPTION_ARG_STRING, &asking->query_memory,
       "Fail rather than use more (default a quarter of the memory)", "SIZE"},
  };
  g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
  for (; own->long_name != NULL; own++) g_array_append_vals(entries, own, 1);
  g_array_append_vals(entries, shared, G_N_ELEMENTS(shared));
  return ps_invocation_parse(invocation, (const GOptionEntry *)entries->data, error) &&
         read_quantities(asking, invocation, error);
}

PsResult *ps_asking_ask(const PsAsking *asking, PsService *service, const PsRequest *question,
                        GError **error) {
  PsRequest request = *question;
  request.as_of = asking->as_of;
  request.timeout_ms = asking->timeout_ms;
  request.explain = asking->explain;
  request.no_cache = asking->no_cache;
  request.allow_stale = asking->allow_stale;
  PsResult *result = ps_service_query_one(service, &request, error);
  if (result != NULL && result->unconfirmed)
    ps_print_message(
        "warning: the server is out of touch with etcd, so there may be a newer "
        "version than %" G_GUINT64_FORMAT,
        result->version);
  return result;
}

static void print_table(const PsRows *rows) {
  ps_print_rows(rows, PS_FORMAT_TABLE);
  if (rows->n_total == PS_TOTAL_UNKNOWN)
    ps_print_text("(%u of more)\n", ps_rows_count(rows));
  else if (ps_rows_count(rows) < rows->n_total)
    ps_print_text("(%u of %" G_GUINT64_FORMAT ")\n", ps_rows_count(rows), rows->n_total);
}

void ps_asking_print(PsResult *result, PsFormat format) {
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
    if (result->records != NULL) {
      ps_print_text("\n");
      print_table(result->records);
    }
    if (result->plan != NULL) ps_print_text("\n%s\n", g_strchomp(result->plan));
  } else {
    g_autoptr(PsRows) merged = result->facets->len > 0 ? ps_list_with_facets(result) : NULL;
    ps_print_rows(merged != NULL ? merged : result->rows, format);
    if (result->plan != NULL) ps_print_message("plan\n%s", g_strchomp(result->plan));
  }
  if (format != PS_FORMAT_JSON && result->plan != NULL && result->snapshot != NULL)
    ps_print_message("snapshot %s", result->snapshot);
}
