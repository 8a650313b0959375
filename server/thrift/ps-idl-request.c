#include "server/thrift/ps-idl-query.h"
#include "storage/value/ps-error.h"

/* The IDL's field ids. A unit test compares these bytes with the generated code's. */
enum { CONDITION_COLUMN = 1, CONDITION_OP, CONDITION_VALUES, CONDITION_WITH_NULL };
enum {
  FACET_COLUMN = 1,
  FACET_NAME,
  FACET_EDGES,
  FACET_BUCKETS,
  FACET_INTERVAL,
  FACET_SEARCH,
  FACET_ORDER,
  FACET_LIMIT,
  FACET_OFFSET,
  FACET_MISSING,
};
enum { RECORDS_COLUMNS = 1, RECORDS_ORDER_BY, RECORDS_LIMIT, RECORDS_OFFSET };
enum {
  QUERY_SELECTOR = 1,
  QUERY_TABLE,
  QUERY_CONDITIONS,
  QUERY_METRICS,
  QUERY_GROUP_BY,
  QUERY_ORDER_BY,
  QUERY_LIMIT,
  QUERY_OFFSET,
  QUERY_FACETS,
  QUERY_FACET_LIMIT,
  QUERY_RECORDS,
  QUERY_AS_OF,
  QUERY_EXPLAIN,
  QUERY_NO_CACHE,
  QUERY_TIMEOUT_MS,
  QUERY_NO_TOTAL,
  QUERY_SCOPE,
  QUERY_MAX_FACETS,
  QUERY_ALLOW_STALE,
  QUERY_SQL,
  QUERY_PARAMETERS,
};

static void write_text(PsWriter *writer, gint16 id, const char *text) {
  if (text != NULL) ps_write_string_field(writer, id, text);
}

/* Leaves out those that are NULL. Returns: whether there were any such. */
static gboolean write_texts(PsWriter *writer, gint16 id, const GPtrArray *texts) {
  guint n_texts = 0;
  for (guint i = 0; i < texts->len; i++) n_texts += texts->pdata[i] != NULL;
  ps_write_list_field(writer, id, T_STRING, n_texts);
  for (guint i = 0; i < texts->len; i++)
    if (texts->pdata[i] != NULL) ps_write_string(writer, texts->pdata[i]);
  return n_texts < texts->len;
}

void ps_conditions_write_field(PsWriter *writer, gint16 id, const GPtrArray *conditions) {
  ps_write_list_field(writer, id, T_STRUCT, conditions->len);
  for (guint i = 0; i < conditions->len; i++) {
    const PsCondition *condition = conditions->pdata[i];
    ps_write_struct(writer);
    write_text(writer, CONDITION_COLUMN, condition->column);
    write_text(writer, CONDITION_OP, condition->op);
    if (write_texts(writer, CONDITION_VALUES, condition->values))
      ps_write_bool_field(writer, CONDITION_WITH_NULL, TRUE);
    ps_write_struct_end(writer);
  }
}

static void write_facets(PsWriter *writer, const GPtrArray *facets) {
  ps_write_list_field(writer, QUERY_FACETS, T_STRUCT, facets->len);
  for (guint i = 0; i < facets->len; i++) {
    const PsFacetRequest *facet = facets->pdata[i];
    ps_write_struct(writer);
    write_text(writer, FACET_COLUMN, facet->column);
    write_text(writer, FACET_NAME, facet->name);
    if (facet->edges != NULL) write_texts(writer, FACET_EDGES, facet->edges);
    if (facet->buckets != PS_NOT_GIVEN) ps_write_i64_field(writer, FACET_BUCKETS, facet->buckets);
    write_text(writer, FACET_INTERVAL, facet->interval);
    write_text(writer, FACET_SEARCH, facet->search);
    write_text(writer, FACET_ORDER, facet->order);
    if (facet->limit != PS_NOT_GIVEN) ps_write_i64_field(writer, FACET_LIMIT, facet->limit);
    if (facet->offset != 0) ps_write_i64_field(writer, FACET_OFFSET, facet->offset);
    if (facet->missing) ps_write_bool_field(writer, FACET_MISSING, TRUE);
    ps_write_struct_end(writer);
  }
}

static void write_records(PsWriter *writer, const PsRecordsRequest *records) {
  ps_write_field(writer, QUERY_RECORDS, T_STRUCT);
  ps_write_struct(writer);
  write_texts(writer, RECORDS_COLUMNS, records->columns);
  write_texts(writer, RECORDS_ORDER_BY, records->order_by);
  ps_write_i64_field(writer, RECORDS_LIMIT, records->limit);
  ps_write_i64_field(writer, RECORDS_OFFSET, records->offset);
  ps_write_struct_end(writer);
}

void ps_request_write(const PsRequest *request, PsWriter *writer) {
  ps_write_struct(writer);
  write_text(writer, QUERY_SELECTOR, request->selector);
  write_text(writer, QUERY_TABLE, request->table);
  ps_conditions_write_field(writer, QUERY_CONDITIONS, request->conditions);
  write_texts(writer, QUERY_METRICS, request->metrics);
  write_texts(writer, QUERY_GROUP_BY, request->group_by);
  write_texts(writer, QUERY_ORDER_BY, request->order_by);
  ps_write_i64_field(writer, QUERY_LIMIT, request->limit);
  ps_write_i64_field(writer, QUERY_OFFSET, request->offset);
  write_facets(writer, request->facets);
  ps_write_i64_field(writer, QUERY_FACET_LIMIT, request->facet_limit);
  if (request->records != NULL) write_records(writer, request->records);
  write_text(writer, QUERY_AS_OF, request->as_of);
  ps_write_bool_field(writer, QUERY_EXPLAIN, request->explain);
  ps_write_bool_field(writer, QUERY_NO_CACHE, request->no_cache);
  ps_write_i64_field(writer, QUERY_TIMEOUT_MS, request->timeout_ms);
  if (request->no_total) ps_write_bool_field(writer, QUERY_NO_TOTAL, TRUE);
  if (request->scope->len > 0) ps_conditions_write_field(writer, QUERY_SCOPE, request->scope);
  if (request->max_facets != PS_NO_LIMIT)
    ps_write_i64_field(writer, QUERY_MAX_FACETS, request->max_facets);
  if (request->allow_stale) ps_write_bool_field(writer, QUERY_ALLOW_STALE, TRUE);
  write_text(writer, QUERY_SQL, request->sql);
  if (request->parameters->len > 0) ps_parameters_write_field(writer, QUERY_PARAMETERS, request);
  ps_write_struct_end(writer);
}

void ps_text_read_field(PsWireReader *reader, const PsWireField *field, char **text) {
  g_free(*text);
  *text = g_strdup(ps_read_string_field(reader, field));
}

static void read_texts(PsWireReader *reader, const PsWireField *field, GPtrArray *texts) {
  for (guint n = ps_read_list_field(reader, field, T_STRING); n > 0; n--)
    g_ptr_array_add(texts, g_strdup(ps_read_string(reader)));
}

/* Returns: what it lacks, or NULL. */
static const char *read_condition(PsWireReader *reader, PsCondition *condition) {
  gboolean has_values = FALSE, with_null = FALSE;
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    has_values |= field.id == CONDITION_VALUES;
    if (field.id == CONDITION_COLUMN)
      ps_text_read_field(reader, &field, &condition->column);
    else if (field.id == CONDITION_OP)
      ps_text_read_field(reader, &field, &condition->op);
    else if (field.id == CONDITION_VALUES)
      read_texts(reader, &field, condition->values);
    else if (field.id == CONDITION_WITH_NULL)
      with_null = ps_read_bool_field(reader, &field);
    else
      ps_read_skip_field(reader, &field);
  }
  if (condition->op == NULL) condition->op = g_strdup("=");
  if (with_null) g_ptr_array_add(condition->values, NULL);
  if (condition->column == NULL) return "no column; name one";
  /* An empty list matches nothing, but a forgotten one should not pass for that. */
  return has_values || with_null ? NULL : "no values; set values, or with_null";
}

gboolean ps_conditions_read_field(PsWireReader *reader, const PsWireField *field,
                                  GPtrArray *conditions, GError **error) {
  guint n_conditions = ps_read_list_field(reader, field, T_STRUCT);
  for (guint i = 0; i < n_conditions && reader->fault == NULL; i++) {
    const char *lack = read_condition(reader, ps_conditions_add(conditions, NULL, NULL));
    if (lack != NULL && reader->fault == NULL)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "condition %u has %s", i + 1, lack);
  }
  return TRUE;
}

static void read_facet_field(PsWireReader *reader, const PsWireField *field,
                             PsFacetRequest *facet) {
  char **texts[FACET_MISSING + 1] = {[FACET_COLUMN] = &facet->column,
                                     [FACET_NAME] = &facet->name,
                                     [FACET_INTERVAL] = &facet->interval,
                                     [FACET_SEARCH] = &facet->search,
                                     [FACET_ORDER] = &facet->order};
  gint64 *numbers[FACET_MISSING + 1] = {[FACET_BUCKETS] = &facet->buckets,
                                        [FACET_LIMIT] = &facet->limit,
                                        [FACET_OFFSET] = &facet->offset};
  if (field->id < FACET_COLUMN || field->id > FACET_MISSING) {
    ps_read_skip_field(reader, field);
  } else if (texts[field->id] != NULL) {
    ps_text_read_field(reader, field, texts[field->id]);
  } else if (numbers[field->id] != NULL) {
    *numbers[field->id] = ps_read_i64_field(reader, field);
  } else if (field->id == FACET_EDGES) {
    if (facet->edges == NULL) facet->edges = g_ptr_array_new_with_free_func(g_free);
    read_texts(reader, field, facet->edges);
  } else {
    facet->missing = ps_read_bool_field(reader, field);
  }
}

static void read_facets(PsWireReader *reader, const PsWireField *list, GPtrArray *facets) {
  for (guint n = ps_read_list_field(reader, list, T_STRUCT); n > 0; n--) {
    PsFacetRequest *facet = ps_facet_requests_add(facets, "");
    for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);)
      read_facet_field(reader, &field, facet);
  }
}

static void read_records(PsWireReader *reader, PsRecordsRequest *records) {
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id == RECORDS_COLUMNS)
      read_texts(reader, &field, records->columns);
    else if (field.id == RECORDS_ORDER_BY)
      read_texts(reader, &field, records->order_by);
    else if (field.id == RECORDS_LIMIT)
      records->limit = ps_read_i64_field(reader, &field);
    else if (field.id == RECORDS_OFFSET)
      records->offset = ps_read_i64_field(reader, &field);
    else
      ps_read_skip_field(reader, &field);
  }
}

gboolean ps_request_read(PsWireReader *reader, PsRequest *request, GError **error) {
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    switch (field.id) {
      case QUERY_SELECTOR:
        ps_text_read_field(reader, &field, &request->selector);
        break;
      case QUERY_TABLE:
        ps_text_read_field(reader, &field, &request->table);
        break;
      case QUERY_CONDITIONS:
        if (!ps_conditions_read_field(reader, &field, request->conditions, error)) return FALSE;
        break;
      case QUERY_SCOPE:
        if (!ps_conditions_read_field(reader, &field, request->scope, error)) return FALSE;
        break;
      case QUERY_MAX_FACETS:
        request->max_facets = ps_read_i64_field(reader, &field);
        break;
      case QUERY_METRICS:
        read_texts(reader, &field, request->metrics);
        break;
      case QUERY_GROUP_BY:
        read_texts(reader, &field, request->group_by);
        break;
      case QUERY_ORDER_BY:
        read_texts(reader, &field, request->order_by);
        break;
      case QUERY_LIMIT:
        request->limit = ps_read_i64_field(reader, &field);
        break;
      case QUERY_OFFSET:
        request->offset = ps_read_i64_field(reader, &field);
        break;
      case QUERY_FACETS:
        read_facets(reader, &field, request->facets);
        break;
      case QUERY_FACET_LIMIT:
        request->facet_limit = ps_read_i64_field(reader, &field);
        break;
      case QUERY_RECORDS:
        ps_read_struct_field(reader, &field);
        read_records(reader, ps_request_want_records(request));
        break;
      case QUERY_AS_OF:
        ps_text_read_field(reader, &field, &request->as_of);
        break;
      case QUERY_EXPLAIN:
        request->explain = ps_read_bool_field(reader, &field);
        break;
      case QUERY_NO_CACHE:
        request->no_cache = ps_read_bool_field(reader, &field);
        break;
      case QUERY_TIMEOUT_MS:
        request->timeout_ms = ps_read_i64_field(reader, &field);
        break;
      case QUERY_ALLOW_STALE:
        request->allow_stale = ps_read_bool_field(reader, &field);
        break;
      case QUERY_NO_TOTAL:
        request->no_total = ps_read_bool_field(reader, &field);
        break;
      case QUERY_SQL:
        ps_text_read_field(reader, &field, &request->sql);
        break;
      case QUERY_PARAMETERS:
        if (!ps_parameters_read_field(reader, &field, request, error)) return FALSE;
        break;
      default:
        ps_read_skip_field(reader, &field);
    }
  }
  return TRUE;
}
