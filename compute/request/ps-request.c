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

PsRequest *ps_request_new(void) {
  PsRequest *request = g_new0(PsRequest, 1);
  request->conditions = g_ptr_array_new_with_free_func(condition_free);
  request->metrics = strings_new();
  request->group_by = strings_new();
  request->order_by = strings_new();
  request->facets = strings_new();
  request->limit = PS_NO_LIMIT;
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
  g_ptr_array_unref(request->metrics);
  g_ptr_array_unref(request->group_by);
  g_ptr_array_unref(request->order_by);
  g_ptr_array_unref(request->facets);
  g_free(request->selector);
  g_free(request->table);
  g_free(request->as_of);
  g_free(request);
}

PsCondition *ps_request_add_condition(PsRequest *request, const char *column, const char *op) {
  PsCondition *condition = g_new(PsCondition, 1);
  *condition = (PsCondition){g_strdup(column), g_strdup(op), strings_new(), FALSE};
  g_ptr_array_add(request->conditions, condition);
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
