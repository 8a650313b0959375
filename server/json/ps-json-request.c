/* Each kind of object is a table of its fields, so that a new field is a new row. URL parameters
 * are first made into the JSON object that they stand for. */
#include "server/json/ps-json-request.h"

#include "server/json/ps-json-tree.h"
#include "server/service/ps-service.h"
#include "storage/value/ps-suggest.h"

/* Stores @node, which is not null, in the struct member at @target. @path names it in errors. */
typedef gboolean Reader(const PsJsonNode *node, const char *path, void *target, GError **error);

typedef struct {
  const char *name;
  Reader *read;
  gsize offset; /* of its member; 0 if the reader takes the whole struct */
  gboolean required;
} Field;

static gboolean fail_type(const PsJsonNode *node, const char *path, const char *wanted,
                          GError **error) {
  static const char *const kinds[] = {
      [PS_JSON_NULL] = "null",
      [PS_JSON_STRING] = "a string",
      [PS_JSON_ARRAY] = "an array",
      [PS_JSON_OBJECT] = "an object",
  };
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s must be %s, not %.40s",
                 *path != '\0' ? path : "the request", wanted,
                 kinds[node->kind] != NULL ? kinds[node->kind] : node->text);
}

static const Field *find_field(const Field *fields, const char *name, const char *path,
                               GError **error) {
  for (const Field *field = fields; field->name != NULL; field++)
    if (g_str_equal(field->name, name)) return field;

  g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
  for (const Field *field = fields; field->name != NULL; field++)
    g_ptr_array_add(names, (gpointer)field->name);
  g_autofree char *advice = ps_suggest(name, (const char *const *)names->pdata, "fields");
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "unknown field \"%.100s\"%s%s; %s", name,
               *path != '\0' ? " in " : "", path, advice);
  return NULL;
}

static gboolean read_object(const PsJsonNode *node, const char *path, const Field *fields,
                            void *target, GError **error) {
  if (node->kind != PS_JSON_OBJECT) return fail_type(node, path, "an object", error);
  const char *dot = *path != '\0' ? "." : "";
  guint64 seen = 0;
  for (guint i = 0; i < node->children->len; i++) {
    const PsJsonNode *member = node->children->pdata[i];
    const Field *field = find_field(fields, member->key, path, error);
    if (field == NULL) return FALSE;
    g_autofree char *member_path = g_strconcat(path, dot, field->name, NULL);
    guint64 bit = (guint64)1 << (field - fields);
    if (seen & bit)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s is given twice; remove one",
                     member_path);
    seen |= bit;
    if (member->kind == PS_JSON_NULL && !field->required) continue;
    if (!field->read(member, member_path, (char *)target + field->offset, error)) return FALSE;
  }
  for (guint i = 0; fields[i].name != NULL; i++)
    if (fields[i].required && !(seen >> i & 1))
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s%s%s is missing; add it", path, dot,
                     fields[i].name);
  return TRUE;
}

/* Calls @read_item on each item, null or not, with the same @target. */
static gboolean read_array(const PsJsonNode *node, const char *path, Reader *read_item,
                           void *target, GError **error) {
  if (node->kind != PS_JSON_ARRAY) return fail_type(node, path, "an array, in [ ]", error);
  g_autoptr(GString) item_path = g_string_new(NULL);
  for (guint i = 0; i < node->children->len; i++) {
    g_string_printf(item_path, "%s[%u]", path, i);
    if (!read_item(node->children->pdata[i], item_path->str, target, error)) return FALSE;
  }
  return TRUE;
}

static gboolean read_text(const PsJsonNode *node, const char *path, void *target, GError **error) {
  if (node->kind != PS_JSON_STRING) return fail_type(node, path, "a string", error);
  *(char **)target = g_strdup(node->text);
  return TRUE;
}

static gboolean read_as_of(const PsJsonNode *node, const char *path, void *target, GError **error) {
  if (node->kind != PS_JSON_STRING && node->kind != PS_JSON_NUMBER)
    return fail_type(node, path, "a version number or a time", error);
  *(char **)target = g_strdup(node->text);
  return TRUE;
}

static gboolean read_count(const PsJsonNode *node, const char *path, void *target, GError **error) {
  return (node->kind == PS_JSON_NUMBER &&
          g_ascii_string_to_signed(node->text, 10, 0, G_MAXINT64, target, NULL)) ||
         fail_type(node, path, "a whole number, 0 or more", error);
}

static gboolean read_flag(const PsJsonNode *node, const char *path, void *target, GError **error) {
  if (node->kind != PS_JSON_BOOLEAN) return fail_type(node, path, "true or false", error);
  *(gboolean *)target = g_str_equal(node->text, "true");
  return TRUE;
}

static gboolean add_name(const PsJsonNode *node, const char *path, void *names, GError **error) {
  if (node->kind != PS_JSON_STRING) return fail_type(node, path, "a string", error);
  g_ptr_array_add(names, g_strdup(node->text));
  return TRUE;
}

static gboolean read_names(const PsJsonNode *node, const char *path, void *target, GError **error) {
  return read_array(node, path, add_name, *(GPtrArray **)target, error);
}

static gboolean add_value(const PsJsonNode *node, const char *path, void *target, GError **error) {
  if (node->children != NULL)
    return fail_type(node, path, "a string, a number, true, false or null", error);
  PsCondition *condition = target;
  g_ptr_array_add(condition->values, g_strdup(node->text));
  condition->has_bare_number |= node->kind == PS_JSON_NUMBER;
  return TRUE;
}

static gboolean read_values(const PsJsonNode *node, const char *path, void *condition,
                            GError **error) {
  return read_array(node, path, add_value, condition, error);
}

static gboolean add_condition(const PsJsonNode *node, const char *path, void *request,
                              GError **error) {
  static const Field fields[] = {
      {"column", read_text, offsetof(PsCondition, column), TRUE},
      {"op", read_text, offsetof(PsCondition, op), TRUE},
      {"values", read_values, 0, TRUE},
      {0},
  };
  return read_object(node, path, fields, ps_request_add_condition(request, NULL, NULL), error);
}

static gboolean read_conditions(const PsJsonNode *node, const char *path, void *request,
                                GError **error) {
  return read_array(node, path, add_condition, request, error);
}

static gboolean read_records(const PsJsonNode *node, const char *path, void *request,
                             GError **error) {
  static const Field fields[] = {
      {"columns", read_names, offsetof(PsRecordsRequest, columns), FALSE},
      {"order_by", read_names, offsetof(PsRecordsRequest, order_by), FALSE},
      {"limit", read_count, offsetof(PsRecordsRequest, limit), FALSE},
      {"offset", read_count, offsetof(PsRecordsRequest, offset), FALSE},
      {0},
  };
  return read_object(node, path, fields, ps_request_want_records(request), error);
}

static const Field request_fields[] = {
    {"selector", read_text, offsetof(PsRequest, selector), FALSE},
    {"table", read_text, offsetof(PsRequest, table), FALSE},
    {"conditions", read_conditions, 0, FALSE},
    {"metrics", read_names, offsetof(PsRequest, metrics), FALSE},
    {"group_by", read_names, offsetof(PsRequest, group_by), FALSE},
    {"order_by", read_names, offsetof(PsRequest, order_by), FALSE},
    {"limit", read_count, offsetof(PsRequest, limit), FALSE},
    {"offset", read_count, offsetof(PsRequest, offset), FALSE},
    {"facets", read_names, offsetof(PsRequest, facets), FALSE},
    {"facet_limit", read_count, offsetof(PsRequest, facet_limit), FALSE},
    {"records", read_records, 0, FALSE},
    {"as_of", read_as_of, offsetof(PsRequest, as_of), FALSE},
    {"timeout_ms", read_count, offsetof(PsRequest, timeout_ms), FALSE},
    {"explain", read_flag, offsetof(PsRequest, explain), FALSE},
    {"no_cache", read_flag, offsetof(PsRequest, no_cache), FALSE},
    {0},
};

static PsRequest *request_from_tree(const PsJsonNode *node, const char *path, GError **error) {
  g_autoptr(PsRequest) request = ps_request_new();
  return read_object(node, path, request_fields, request, error) ? g_steal_pointer(&request) : NULL;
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
  return read_array(node, path, add_query, requests, error);
}

GPtrArray *ps_json_read_batch(const char *json, gsize length, GError **error) {
  static const Field fields[] = {{"queries", read_queries, 0, TRUE}, {0}};
  g_autoptr(PsJsonNode) root = ps_json_parse(json, length, error);
  if (root == NULL) return NULL;
  if (root->kind != PS_JSON_OBJECT) {
    fail_type(root, "a batch", "an object, {\"queries\": [...]}", error);
    return NULL;
  }
  g_autoptr(GPtrArray) requests = g_ptr_array_new_with_free_func((GDestroyNotify)ps_request_free);
  return read_object(root, "", fields, requests, error) ? g_steal_pointer(&requests) : NULL;
}

/* Returns: (transfer full): the JSON value that the parameter @field=@text stands for. */
static PsJsonNode *parameter_to_tree(const Field *field, const char *text, GError **error) {
  if (field->read == read_text || field->read == read_as_of)
    return ps_json_node_new(PS_JSON_STRING, text);
  if (field->read == read_count) return ps_json_node_new(PS_JSON_NUMBER, text);
  if (field->read == read_names && !g_str_has_prefix(text, "[\"") && !g_str_equal(text, "[]")) {
    PsJsonNode *names = ps_json_node_new(PS_JSON_ARRAY, NULL);
    g_ptr_array_add(names->children, ps_json_node_new(PS_JSON_STRING, text));
    return names;
  }
  PsJsonNode *node = ps_json_parse(text, strlen(text), NULL);
  if (node == NULL)
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "%s must be %s, not \"%.100s\"", field->name,
                 field->read == read_flag ? "true or false" : "well-formed JSON", text);
  return node;
}

/* Adds @text, which is "name=value" and percent-encoded, to the object @root. */
static gboolean add_parameter(PsJsonNode *root, const char *text, GError **error) {
  g_auto(GStrv) halves = g_strsplit(text, "=", 2);
  g_autofree char *name = g_uri_unescape_string(g_strdelimit(halves[0], "+", ' '), NULL);
  g_autofree char *value =
      halves[1] != NULL ? g_uri_unescape_string(g_strdelimit(halves[1], "+", ' '), NULL) : NULL;
  if (name == NULL || value == NULL || !g_utf8_validate(value, -1, NULL))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "cannot read the parameter \"%.100s\"; write name=value, in percent-encoded "
                   "UTF-8",
                   text);
  const Field *field = find_field(request_fields, name, "", error);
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

PsRequest *ps_json_read_parameters(const char *parameters, GError **error) {
  g_autoptr(PsJsonNode) root = ps_json_node_new(PS_JSON_OBJECT, NULL);
  g_auto(GStrv) texts = g_strsplit(parameters, "&", -1);
  for (char **text = texts; *text != NULL; text++)
    if (**text != '\0' && !add_parameter(root, *text, error)) return NULL;
  return request_from_tree(root, "", error);
}
