/* Queries, statements and deletions. URL parameters are first made into the JSON object that they
 * stand for. */
#include "server/json/ps-json-request.h"

#include "server/json/ps-json-fields.h"
#include "server/service/ps-service.h"

static gboolean read_as_of(const PsJsonNode *node, const char *path, void *target, GError **error) {
  if (node->kind != PS_JSON_STRING && node->kind != PS_JSON_NUMBER)
    return ps_json_fail_type(node, path, "a version number or a time", error);
  *(char **)target = g_strdup(node->text);
  return TRUE;
}

static gboolean add_value(const PsJsonNode *node, const char *path, void *target, GError **error) {
  if (node->children != NULL)
    return ps_json_fail_type(node, path, "a string, a number, true, false or null", error);
  PsCondition *condition = target;
  g_ptr_array_add(condition->values, g_strdup(node->text));
  condition->has_bare_number |= node->kind == PS_JSON_NUMBER;
  return TRUE;
}

static gboolean read_values(const PsJsonNode *node, const char *path, void *condition,
                            GError **error) {
  return ps_json_as_array(node, path, add_value, condition, error);
}

static gboolean add_condition(const PsJsonNode *node, const char *path, void *conditions,
                              GError **error) {
  static const PsJsonField fields[] = {
      {"column", ps_json_as_text, offsetof(PsCondition, column), TRUE},
      {"op", ps_json_as_text, offsetof(PsCondition, op), TRUE},
      {"values", read_values, 0, TRUE},
      {0},
  };
  return ps_json_as_object(node, path, fields, ps_conditions_add(conditions, NULL, NULL), error);
}

static gboolean read_conditions(const PsJsonNode *node, const char *path, void *target,
                                GError **error) {
  return ps_json_as_array(node, path, add_condition, *(GPtrArray **)target, error);
}

static gboolean read_literal(const PsJsonNode *node, const char *path, void *target,
                             GError **error) {
  if (node->kind != PS_JSON_STRING && node->kind != PS_JSON_NUMBER)
    return ps_json_fail_type(node, path, "a number or a string", error);
  *(char **)target = g_strdup(node->text);
  return TRUE;
}

static gboolean add_edge(const PsJsonNode *node, const char *path, void *edges, GError **error) {
  char *edge = NULL;
  if (read_literal(node, path, (void *)&edge, error)) g_ptr_array_add(edges, edge);
  return edge != NULL;
}

static gboolean read_edges(const PsJsonNode *node, const char *path, void *target, GError **error) {
  GPtrArray *edges = *(GPtrArray **)target = g_ptr_array_new_with_free_func(g_free);
  return ps_json_as_array(node, path, add_edge, edges, error);
}

static gboolean add_facet(const PsJsonNode *node, const char *path, void *facets, GError **error) {
  static const PsJsonField fields[] = {
      {"column", ps_json_as_text, offsetof(PsFacetRequest, column), TRUE},
      {"name", ps_json_as_text, offsetof(PsFacetRequest, name), FALSE},
      {"edges", read_edges, offsetof(PsFacetRequest, edges), FALSE},
      {"buckets", ps_json_as_count, offsetof(PsFacetRequest, buckets), FALSE},
      {"interval", read_literal, offsetof(PsFacetRequest, interval), FALSE},
      {"search", ps_json_as_text, offsetof(PsFacetRequest, search), FALSE},
      {"order", ps_json_as_text, offsetof(PsFacetRequest, order), FALSE},
      {"limit", ps_json_as_count, offsetof(PsFacetRequest, limit), FALSE},
      {"offset", ps_json_as_count, offsetof(PsFacetRequest, offset), FALSE},
      {"missing", ps_json_as_flag, offsetof(PsFacetRequest, missing), FALSE},
      {0},
  };
  if (node->kind == PS_JSON_OBJECT)
    return ps_json_as_object(node, path, fields, ps_facet_requests_add(facets, NULL), error);
  if (node->kind != PS_JSON_STRING)
    return ps_json_fail_type(node, path, "a string or an object", error);
  ps_facet_requests_add(facets, node->text);
  return TRUE;
}

static gboolean read_facets(const PsJsonNode *node, const char *path, void *target,
                            GError **error) {
  if (node->kind == PS_JSON_STRING && g_str_equal(node->text, "*"))
    return add_facet(node, path, *(GPtrArray **)target, error);
  return ps_json_as_array(node, path, add_facet, *(GPtrArray **)target, error);
}

/* Where a column's name could stand. */
static gboolean is_object(const char *text) {
  return *text == '{' && strchr(text, ':') != NULL;
}

gboolean ps_json_read_facet(const char *text, GPtrArray *facets, GError **error) {
  g_autoptr(PsJsonNode) node = is_object(text) ? ps_json_parse(text, strlen(text), error)
                                               : ps_json_node_new(PS_JSON_STRING, text);
  return node != NULL && add_facet(node, "facet", facets, error);
}

static gboolean read_records(const PsJsonNode *node, const char *path, void *request,
                             GError **error) {
  static const PsJsonField fields[] = {
      {"columns", ps_json_as_names, offsetof(PsRecordsRequest, columns), FALSE},
      {"order_by", ps_json_as_names, offsetof(PsRecordsRequest, order_by), FALSE},
      {"limit", ps_json_as_count, offsetof(PsRecordsRequest, limit), FALSE},
      {"offset", ps_json_as_count, offsetof(PsRecordsRequest, offset), FALSE},
      {0},
  };
  return ps_json_as_object(node, path, fields, ps_request_want_records(request), error);
}

static const PsJsonField request_fields[] = {
    {"selector", ps_json_as_text, offsetof(PsRequest, selector), FALSE},
    {"table", ps_json_as_text, offsetof(PsRequest, table), FALSE},
    {"conditions", read_conditions, offsetof(PsRequest, conditions), FALSE},
    {"scope", read_conditions, offsetof(PsRequest, scope), FALSE},
    {"metrics", ps_json_as_names, offsetof(PsRequest, metrics), FALSE},
    {"group_by", ps_json_as_names, offsetof(PsRequest, group_by), FALSE},
    {"order_by", ps_json_as_names, offsetof(PsRequest, order_by), FALSE},
    {"limit", ps_json_as_count, offsetof(PsRequest, limit), FALSE},
    {"offset", ps_json_as_count, offsetof(PsRequest, offset), FALSE},
    {"facets", read_facets, offsetof(PsRequest, facets), FALSE},
    {"facet_limit", ps_json_as_count, offsetof(PsRequest, facet_limit), FALSE},
    {"max_facets", ps_json_as_count, offsetof(PsRequest, max_facets), FALSE},
    {"records", read_records, 0, FALSE},
    {"as_of", read_as_of, offsetof(PsRequest, as_of), FALSE},
    {"timeout_ms", ps_json_as_count, offsetof(PsRequest, timeout_ms), FALSE},
    {"explain", ps_json_as_flag, offsetof(PsRequest, explain), FALSE},
    {"no_cache", ps_json_as_flag, offsetof(PsRequest, no_cache), FALSE},
    {"allow_stale", ps_json_as_flag, offsetof(PsRequest, allow_stale), FALSE},
    {"no_total", ps_json_as_flag, offsetof(PsRequest, no_total), FALSE},
    {0},
};

static gboolean add_binding(const PsJsonNode *node, const char *path, void *request,
                            GError **error) {
  static const PsParameterKind kinds[] = {
      [PS_JSON_NULL] = PS_PARAMETER_NULL,
      [PS_JSON_BOOLEAN] = PS_PARAMETER_BOOLEAN,
      [PS_JSON_NUMBER] = PS_PARAMETER_NUMBER,
      [PS_JSON_STRING] = PS_PARAMETER_TEXT,
  };
  if (node->children != NULL)
    return ps_json_fail_type(node, path, "a string, a number, true, false or null", error);
  ps_request_add_parameter(request, node->key, kinds[node->kind], node->text);
  return TRUE;
}

static gboolean read_bindings(const PsJsonNode *node, const char *path, void *request,
                              GError **error) {
  if (node->kind == PS_JSON_ARRAY) return ps_json_as_array(node, path, add_binding, request, error);
  if (node->kind != PS_JSON_OBJECT)
    return ps_json_fail_type(node, path, "an array or an object", error);
  for (guint i = 0; i < node->children->len; i++) {
    const PsJsonNode *member = node->children->pdata[i];
    g_autofree char *member_path = g_strdup_printf("%s.%.100s", path, member->key);
    if (!add_binding(member, member_path, request, error)) return FALSE;
  }
  return TRUE;
}

static const PsJsonField statement_fields[] = {
    {"sql", ps_json_as_text, offsetof(PsRequest, sql), TRUE},
    {"parameters", read_bindings, 0, FALSE},
    {"as_of", read_as_of, offsetof(PsRequest, as_of), FALSE},
    {"timeout_ms", ps_json_as_count, offsetof(PsRequest, timeout_ms), FALSE},
    {"explain", ps_json_as_flag, offsetof(PsRequest, explain), FALSE},
    {"no_cache", ps_json_as_flag, offsetof(PsRequest, no_cache), FALSE},
    {"allow_stale", ps_json_as_flag, offsetof(PsRequest, allow_stale), FALSE},
    {0},
};

static PsRequest *read_request(const PsJsonNode *node, const char *path, const PsJsonField *fields,
                               GError **error) {
  g_autoptr(PsRequest) request = ps_request_new();
  return ps_json_as_object(node, path, fields, request, error) ? g_steal_pointer(&request) : NULL;
}

static PsRequest *request_from_tree(const PsJsonNode *node, const char *path, GError **error) {
  gboolean is_statement = ps_json_find(node, "sql") != NULL;
  return read_request(node, path, is_statement ? statement_fields : request_fields, error);
}

PsRequest *ps_json_read_statement(const char *json, gsize length, GError **error) {
  g_autoptr(PsJsonNode) root = ps_json_parse(json, length, error);
  return root != NULL ? read_request(root, "", statement_fields, error) : NULL;
}

PsRequest *ps_json_read_request(const char *json, gsize length, GError **error) {
  g_autoptr(PsJsonNode) root = ps_json_parse(json, length, error);
  return root != NULL ? request_from_tree(root, "", error) : NULL;
}

static gboolean add_query(const PsJsonNode *node, const char *path, void *target, GError **error) {
  GPtrArray *requests = target;
  if (requests->len == PS_MAX_BATCH_QUERIES)
    return ps_fail(error, PS_ERROR_LIMIT, "a batch holds at most %d queries; split this one",
                   PS_MAX_BATCH_QUERIES);
  PsRequest *request = request_from_tree(node, path, error);
  if (request != NULL) g_ptr_array_add(requests, request);
  return request != NULL;
}

static gboolean read_queries(const PsJsonNode *node, const char *path, void *requests,
                             GError **error) {
  return ps_json_as_array(node, path, add_query, requests, error);
}

GPtrArray *ps_json_read_batch(const char *json, gsize length, GError **error) {
  static const PsJsonField fields[] = {{"queries", read_queries, 0, TRUE}, {0}};
  g_autoptr(PsJsonNode) root = ps_json_parse(json, length, error);
  if (root == NULL) return NULL;
  if (root->kind != PS_JSON_OBJECT) {
    ps_json_fail_type(root, "a batch", "an object, {\"queries\": [...]}", error);
    return NULL;
  }
  g_autoptr(GPtrArray) requests = g_ptr_array_new_with_free_func((GDestroyNotify)ps_request_free);
  return ps_json_as_object(root, "", fields, requests, error) ? g_steal_pointer(&requests) : NULL;
}

/* Returns: (transfer full): the JSON value that the parameter @field=@text stands for. */
static PsJsonNode *parameter_to_tree(const PsJsonField *field, const char *text, GError **error) {
  if (field->read == ps_json_as_text || field->read == read_as_of)
    return ps_json_node_new(PS_JSON_STRING, text);
  if (field->read == ps_json_as_count) return ps_json_node_new(PS_JSON_NUMBER, text);
  gboolean is_facets = field->read == read_facets;
  gboolean is_item = (field->read == ps_json_as_names || is_facets) &&
                     !g_str_has_prefix(text, "[\"") && !g_str_equal(text, "[]") &&
                     !(is_facets && g_str_has_prefix(text, "[{"));
  PsJsonNode *node = is_item && !(is_facets && is_object(text))
                         ? ps_json_node_new(PS_JSON_STRING, text)
                         : ps_json_parse(text, strlen(text), NULL);
  if (node == NULL)
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "%s must be %s, not \"%.100s\"", field->name,
                 field->read == ps_json_as_flag ? "true or false" : "well-formed JSON", text);
  if (node == NULL || !is_item) return node;
  PsJsonNode *list = ps_json_node_new(PS_JSON_ARRAY, NULL);
  g_ptr_array_add(list->children, node);
  return list;
}

/* Adds @text, which is "name=value" and percent-encoded, to the object @root. */
static gboolean add_parameter(PsJsonNode *root, const PsJsonField *fields, const char *text,
                              GError **error) {
  g_auto(GStrv) halves = g_strsplit(text, "=", 2);
  g_autofree char *name = g_uri_unescape_string(g_strdelimit(halves[0], "+", ' '), NULL);
  g_autofree char *value =
      halves[1] != NULL ? g_uri_unescape_string(g_strdelimit(halves[1], "+", ' '), NULL) : NULL;
  if (name == NULL || value == NULL || !g_utf8_validate(value, -1, NULL))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "cannot read the parameter \"%.100s\"; write name=value, in percent-encoded "
                   "UTF-8",
                   text);
  const PsJsonField *field = ps_json_find_field(fields, name, "", error);
  g_autoptr(PsJsonNode) node = field != NULL ? parameter_to_tree(field, value, error) : NULL;
  if (node == NULL) return FALSE;

  for (guint i = 0; node->kind == PS_JSON_ARRAY && i < root->children->len; i++) {
    PsJsonNode *earlier = root->children->pdata[i];
    if (earlier->kind == PS_JSON_ARRAY && g_str_equal(earlier->key, name)) {
      g_ptr_array_extend_and_steal(earlier->children, g_steal_pointer(&node->children));
      return TRUE;
    }
  }
  node->key = g_steal_pointer(&name);
  g_ptr_array_add(root->children, g_steal_pointer(&node));
  return TRUE;
}

static PsRequest *read_url(const char *parameters, const PsJsonField *fields, GError **error) {
  g_autoptr(PsJsonNode) root = ps_json_node_new(PS_JSON_OBJECT, NULL);
  g_auto(GStrv) texts = g_strsplit(parameters, "&", -1);
  for (char **text = texts; *text != NULL; text++)
    if (**text != '\0' && !add_parameter(root, fields, *text, error)) return NULL;
  return read_request(root, "", fields, error);
}

PsRequest *ps_json_read_parameters(const char *parameters, GError **error) {
  return read_url(parameters, request_fields, error);
}

PsRequest *ps_json_read_statement_parameters(const char *parameters, GError **error) {
  return read_url(parameters, statement_fields, error);
}

gboolean ps_json_read_deletion(const char *json, gsize length, PsRequest *which, char **request_id,
                               gboolean *purges, GError **error) {
  typedef struct {
    char *selector, *table, *request_id;
    GPtrArray *conditions;
    gboolean purges;
  } Deletion;
  static const PsJsonField fields[] = {
      {"selector", ps_json_as_text, offsetof(Deletion, selector), FALSE},
      {"table", ps_json_as_text, offsetof(Deletion, table), FALSE},
      {"conditions", read_conditions, offsetof(Deletion, conditions), FALSE},
      {"purge", ps_json_as_flag, offsetof(Deletion, purges), FALSE},
      {"request_id", ps_json_as_text, offsetof(Deletion, request_id), FALSE},
      {0},
  };
  Deletion deletion = {.conditions = which->conditions};
  g_autoptr(PsJsonNode) root = ps_json_parse(json, length, error);
  gboolean is_read = root != NULL && ps_json_as_object(root, "", fields, &deletion, error);
  which->selector = deletion.selector;
  which->table = deletion.table;
  *request_id = deletion.request_id;
  *purges = deletion.purges;
  return is_read;
}
