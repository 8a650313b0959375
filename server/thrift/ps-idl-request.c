#include "server/thrift/ps-idl-fields.h"
#include "server/thrift/ps-idl-query.h"
#include "storage/value/ps-error.h"

static void condition_to_idl(const PsCondition *condition, PsIdlCondition *out) {
  out->column = g_strdup(condition->column);
  PS_IDL_SET_TEXT(out, op, condition->op);
  for (guint i = 0; i < condition->values->len; i++) {
    const char *value = condition->values->pdata[i];
    if (value != NULL)
      g_ptr_array_add(out->values, g_strdup(value));
    else
      PS_IDL_SET(out, with_null, TRUE);
  }
}

static void records_to_idl(const PsRecordsRequest *records, PsIdlRecords *out) {
  out->__isset_columns = ps_idl_copy_strings(records->columns, out->columns);
  out->__isset_order_by = ps_idl_copy_strings(records->order_by, out->order_by);
  PS_IDL_SET(out, limit, records->limit);
  PS_IDL_SET(out, offset, records->offset);
}

void ps_request_to_idl(const PsRequest *request, PsIdlQuery *query) {
  PS_IDL_SET_TEXT(query, selector, request->selector);
  PS_IDL_SET_TEXT(query, table, request->table);
  PS_IDL_SET_TEXT(query, as_of, request->as_of);
  for (guint i = 0; i < request->conditions->len; i++)
    condition_to_idl(request->conditions->pdata[i],
                     ps_idl_append(query->conditions, PS_IDL_TYPE_CONDITION));
  query->__isset_conditions = query->conditions->len > 0;
  for (guint i = 0; i < request->facets->len; i++) {
    PsIdlFacet *facet = ps_idl_append(query->facets, PS_IDL_TYPE_FACET);
    facet->column = g_strdup(request->facets->pdata[i]);
  }
  query->__isset_facets = query->facets->len > 0;
  query->__isset_metrics = ps_idl_copy_strings(request->metrics, query->metrics);
  query->__isset_group_by = ps_idl_copy_strings(request->group_by, query->group_by);
  query->__isset_order_by = ps_idl_copy_strings(request->order_by, query->order_by);
  query->__isset_records = request->records != NULL;
  if (request->records != NULL) records_to_idl(request->records, query->records);
  PS_IDL_SET(query, limit, request->limit);
  PS_IDL_SET(query, offset, request->offset);
  PS_IDL_SET(query, facet_limit, request->facet_limit);
  PS_IDL_SET(query, explain, request->explain);
  PS_IDL_SET(query, no_cache, request->no_cache);
  PS_IDL_SET(query, timeout_ms, request->timeout_ms);
}

/* Both sides keep strings in arrays that free them, so the arrays can change places. */
static void move_strings(GPtrArray **from, GPtrArray **to) {
  GPtrArray *empty = *to;
  *to = *from;
  *from = empty;
}

static gboolean add_conditions(PsRequest *request, const GPtrArray *conditions, GError **error) {
  for (guint i = 0; i < conditions->len; i++) {
    PsIdlCondition *given = conditions->pdata[i];
    if (given->column == NULL)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "condition %u has no column; name one",
                     i + 1);
    /* An empty list matches nothing, but a forgotten one should not pass for that. */
    if (!given->__isset_values && !given->with_null)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                     "condition %u has no values; set values, or with_null", i + 1);
    PsCondition *condition =
        ps_request_add_condition(request, given->column, given->op != NULL ? given->op : "=");
    move_strings(&given->values, &condition->values);
    if (given->with_null) g_ptr_array_add(condition->values, NULL);
  }
  return TRUE;
}

static void records_from_idl(PsIdlRecords *given, PsRecordsRequest *records) {
  move_strings(&given->columns, &records->columns);
  move_strings(&given->order_by, &records->order_by);
  if (given->__isset_limit) records->limit = given->limit;
  records->offset = given->offset;
}

PsRequest *ps_request_from_idl(PsIdlQuery *query, GError **error) {
  g_autoptr(PsRequest) request = ps_request_new();
  if (!add_conditions(request, query->conditions, error)) return NULL;
  request->selector = g_steal_pointer(&query->selector);
  request->table = g_steal_pointer(&query->table);
  request->as_of = g_steal_pointer(&query->as_of);
  move_strings(&query->metrics, &request->metrics);
  move_strings(&query->group_by, &request->group_by);
  move_strings(&query->order_by, &request->order_by);
  for (guint i = 0; i < query->facets->len; i++) {
    const PsIdlFacet *facet = query->facets->pdata[i];
    g_ptr_array_add(request->facets, g_strdup(ps_idl_text(facet->column)));
  }
  if (query->__isset_records) records_from_idl(query->records, ps_request_want_records(request));
  if (query->__isset_limit) request->limit = query->limit;
  if (query->__isset_facet_limit) request->facet_limit = query->facet_limit;
  request->offset = query->offset;
  request->timeout_ms = query->timeout_ms;
  request->explain = query->explain;
  request->no_cache = query->no_cache;
  return g_steal_pointer(&request);
}
