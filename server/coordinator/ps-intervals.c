/* Automatic buckets: a query for a facet's least and greatest value settles its interval, which is
 * all that the plan and the nodes then see. */
#include "compute/language/ps-syntax.h"
#include "server/coordinator/ps-coordinator-private.h"

static void add_others(PsRequest *probe, const GPtrArray *conditions, const PsSchema *schema,
                       const PsColumn *column) {
  for (guint i = 0; i < conditions->len; i++) {
    const PsCondition *condition = conditions->pdata[i];
    if (condition->column == NULL || ps_schema_find(schema, condition->column, NULL) != column)
      g_ptr_array_add(probe->conditions, (gpointer)condition);
  }
}

static void add_metric(PsRequest *probe, const char *function, const PsColumn *column) {
  GString *metric = g_string_append_c(g_string_new(function), '(');
  ps_syntax_append_quoted(column->name, metric);
  g_ptr_array_add(probe->metrics, g_string_free(g_string_append_c(metric, ')'), FALSE));
}

/* Returns: (transfer full): a request that borrows the conditions which @column's facet obeys. */
static PsRequest *probe_new(const PsRequest *request, const PsRequest *selected,
                            const PsSchema *schema, const PsColumn *column) {
  PsRequest *probe = ps_request_new();
  probe->no_cache = request->no_cache;
  g_ptr_array_set_free_func(probe->conditions, NULL);
  g_ptr_array_extend(probe->conditions, request->scope, NULL, NULL);
  add_others(probe, request->conditions, schema, column);
  if (selected != NULL) add_others(probe, selected->conditions, schema, column);
  add_metric(probe, "min", column);
  add_metric(probe, "max", column);
  return probe;
}

GPtrArray *ps_coordinator_settle_intervals(PsCoordinator *coordinator, const PsRequest *request,
                                           const PsRequest *selected, const PsVersion *version,
                                           const PsLimits *limits, GError **error) {
  const PsSchema *schema = version->schema;
  g_autoptr(GPtrArray) facets = ps_facet_requests_new();
  for (guint i = 0; i < request->facets->len; i++) {
    PsFacetRequest *facet = ps_facet_requests_add_copy(facets, request->facets->pdata[i]);
    const PsColumn *column =
        facet->buckets != PS_NOT_GIVEN ? ps_column_parse(facet->column, schema, NULL) : NULL;
    if (column == NULL || !ps_ranges_need_interval(facet, column)) continue;
    g_autoptr(PsRequest) probe = probe_new(request, selected, schema, column);
    g_autoptr(PsResult) ends =
        ps_coordinator_answer(coordinator, probe, NULL, version, limits, error);
    if (ends == NULL) return NULL;
    facet->interval =
        ps_ranges_choose_interval(column, schema->zone, ps_rows_cell(ends->rows, 0, 0),
                                  ps_rows_cell(ends->rows, 0, 1), facet->buckets);
    facet->buckets = PS_NOT_GIVEN;
  }
  return g_steal_pointer(&facets);
}
