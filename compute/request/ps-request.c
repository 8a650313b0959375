#include "compute/request/ps-request.h"

static GPtrArray *strings_new(void) {
  return g_ptr_array_new_with_free_func(g_free);
}

static void condition_free(gpointer data) {
  PsCondition *condition = data;
  g_free(condition->column);
  g_free(condition->op);
  g_ptr_array_unref(condition->values);
  g_free(condition);
}

static void facet_free(gpointer data) {
  PsFacetRequest *facet = data;
  g_free(facet->column);
  g_free(facet->name);
  g_clear_pointer(&facet->edges, g_ptr_array_unref);
  g_free(facet->interval);
  g_free(facet->search);
  g_free(facet->order);
  g_free(facet);
}

GPtrArray *ps_facet_requests_new(void) {
  return g_ptr_array_new_with_free_func(facet_free);
}

PsFacetRequest *ps_facet_requests_add_copy(GPtrArray *facets, const PsFacetRequest *facet) {
  PsFacetRequest *copy = g_memdup2(facet, sizeof *facet);
  char **texts[] = {&copy->column, &copy->name, &copy->interval, &copy->search, &copy->order};
  for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) *texts[i] = g_strdup(*texts[i]);
  if (copy->edges != NULL) g_ptr_array_ref(copy->edges);
  g_ptr_array_add(facets, copy);
  return copy;
}

PsFacetRequest *ps_facet_requests_add(GPtrArray *facets, const char *column) {
  PsFacetRequest bare = {(char *)column, .buckets = PS_NOT_GIVEN, .limit = PS_NOT_GIVEN};
  return ps_facet_requests_add_copy(facets, &bare);
}

static void parameter_free(gpointer data) {
  PsParameter *parameter = data;
  g_free(parameter->name);
  g_free(parameter->text);
  g_free(parameter);
}

void ps_request_add_parameter(PsRequest *request, const char *name, PsParameterKind kind,
                              const char *text) {
  PsParameter *parameter = g_new(PsParameter, 1);
  *parameter = (PsParameter){g_strdup(name), kind, g_strdup(text)};
  g_ptr_array_add(request->parameters, parameter);
}

PsRequest *ps_request_new(void) {
  PsRequest *request = g_new0(PsRequest, 1);
  request->parameters = g_ptr_array_new_with_free_func(parameter_free);
  request->conditions = g_ptr_array_new_with_free_func(condition_free);
  request->scope = g_ptr_array_new_with_free_func(condition_free);
  request->metrics = strings_new();
  request->group_by = strings_new();
  request->order_by = strings_new();
  request->facets = ps_facet_requests_new();
  request->limit = request->max_facets = PS_NO_LIMIT;
  request->facet_limit = PS_DEFAULT_FACET_LIMIT;
  return request;
}

void ps_request_free(PsRequest *request) {
  if (request->records != NULL) {
    g_ptr_array_unref(request->records->columns);
    g_ptr_array_unref(request->records->order_by);
    g_free(request->records);
  }
  g_ptr_array_unref(request->conditions);
  g_ptr_array_unref(request->scope);
  g_ptr_array_unref(request->metrics);
  g_ptr_array_unref(request->group_by);
  g_ptr_array_unref(request->order_by);
  g_ptr_array_unref(request->facets);
  g_ptr_array_unref(request->parameters);
  g_free(request->sql);
  g_free(request->selector);
  g_free(request->table);
  g_free(request->as_of);
  g_free(request);
}

PsCondition *ps_conditions_add(GPtrArray *conditions, const char *column, const char *op) {
  PsCondition *condition = g_new(PsCondition, 1);
  *condition = (PsCondition){g_strdup(column), g_strdup(op), strings_new(), FALSE};
  g_ptr_array_add(conditions, condition);
  return condition;
}

PsRecordsRequest *ps_request_want_records(PsRequest *request) {
  if (request->records == NULL) {
    request->records = g_new(PsRecordsRequest, 1);
    *request->records =
        (PsRecordsRequest){strings_new(), strings_new(), PS_DEFAULT_RECORD_LIMIT, 0};
  }
  return request->records;
}
