#include "server/json/ps-json-tree.h"

#include <string.h>

#include "storage/value/ps-error.h"

typedef struct {
  PsJsonNode *root;
  PsJsonNode *open[PS_JSON_MAX_GROUP_DEPTH]; /* the arrays and objects not yet closed */
  guint depth, max_depth;
  guint n_values, max_values;
  char *key; /* for the next value */
  GError **error;
} Builder;

PsJsonNode *ps_json_node_new(PsJsonKind kind, const char *text) {
  PsJsonNode *node = g_new(PsJsonNode, 1);
  *node = (PsJsonNode){.kind = kind, .text = g_strdup(text)};
  if (kind == PS_JSON_ARRAY || kind == PS_JSON_OBJECT)
    node->children = g_ptr_array_new_with_free_func((GDestroyNotify)ps_json_node_free);
  return node;
}

void ps_json_node_free(PsJsonNode *node) {
  g_clear_pointer(&node->children, g_ptr_array_unref);
  g_free(node->key);
  g_free(node->text);
  g_free(node);
}

static gboolean add(Builder *builder, PsJsonKind kind, const char *text, gsize length) {
  if (++builder->n_values > builder->max_values)
    return ps_fail(builder->error, PS_ERROR_LIMIT,
                   "the JSON holds more than %d values; split the request", PS_JSON_MAX_VALUES);
  PsJsonNode *node = ps_json_node_new(kind, NULL);
  node->text = g_strndup(text, length);
  node->key = g_steal_pointer(&builder->key);
  if (builder->depth == 0)
    builder->root = node;
  else
    g_ptr_array_add(builder->open[builder->depth - 1]->children, node);

  if (node->children == NULL) return TRUE;
  if (builder->depth == builder->max_depth)
    return ps_fail(builder->error, PS_ERROR_LIMIT,
                   "the JSON is nested more than %u deep, which no request needs",
                   builder->max_depth);
  builder->open[builder->depth++] = node;
  return TRUE;
}

static int on_null(void *builder) {
  return add(builder, PS_JSON_NULL, NULL, 0);
}

static int on_boolean(void *builder, int truth) {
  const char *text = truth ? "true" : "false";
  return add(builder, PS_JSON_BOOLEAN, text, strlen(text));
}

static int on_number(void *builder, const char *digits, size_t length) {
  return add(builder, PS_JSON_NUMBER, digits, length);
}

static int on_string(void *builder, const guchar *text, size_t length) {
  return add(builder, PS_JSON_STRING, (const char *)text, length);
}

static int on_key(void *data, const guchar *text, size_t length) {
  Builder *builder = data;
  builder->key = g_strndup((const char *)text, length);
  return TRUE;
}

static int on_object(void *builder) {
  return add(builder, PS_JSON_OBJECT, NULL, 0);
}

static int on_array(void *builder) {
  return add(builder, PS_JSON_ARRAY, NULL, 0);
}

static int on_end(void *data) {
  Builder *builder = data;
  builder->depth--;
  return TRUE;
}

/* The UTF-16 unit of a \uXXXX escape at @at, or -1 if there is none. */
static int escaped_unit(const char *json, gsize length, gsize at) {
  if (at + 6 > length || json[at] != '\\' || json[at + 1] != 'u') return -1;
  int unit = 0;
  for (gsize i = at + 2; i < at + 6; i++) {
    if (!g_ascii_isxdigit(json[i])) return -1;
    unit = unit * 16 + g_ascii_xdigit_value(json[i]);
  }
  return unit;
}

/* yajl lets overlong UTF-8 and NUL through, and reads half a surrogate pair as "?". Any of them
 * would have a condition match a value other than the one meant. */
static gboolean check_characters(const char *json, gsize length, GError **error) {
  const char *bad = NULL;
  if (!g_utf8_validate_len(json, length, &bad))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "byte %td of the JSON is not UTF-8 text; send it as UTF-8, uncompressed",
                   bad - json + 1);
  /* What is escaped may be a backslash, so it is stepped over. */
  for (gsize at = 0; at < length; at += 2) {
    const char *escape = memchr(json + at, '\\', length - at);
    if (escape == NULL) break;
    at = (gsize)(escape - json);
    int unit = escaped_unit(json, length, at);
    if (unit == 0)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                     "a JSON string holds \\u0000, which no name or value can; remove it");
    if (unit >> 10 == 0xd800 >> 10 && escaped_unit(json, length, at + 6) >> 10 == 0xdc00 >> 10)
      at += 6;
    else if (unit >= 0xd800 && unit <= 0xdfff)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                     "a JSON string holds \\u%04x, half of a character; send both halves", unit);
  }
  return TRUE;
}

static void set_syntax_error(yajl_handle parser, gsize n_read, GError **error) {
  guchar *cause = yajl_get_error(parser, FALSE, NULL, 0);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "the JSON is malformed near byte %zu: %s", n_read,
               g_strchomp((char *)cause));
  yajl_free_error(parser, cause);
}

gboolean ps_json_stream(const char *json, gsize length, const yajl_callbacks *callbacks,
                        gpointer data, PsJsonPlace *place, GError **error) {
  if (!check_characters(json, length, error)) return FALSE;
  gsize n_read = length >= 3 && memcmp(json, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
  yajl_handle parser = yajl_alloc(callbacks, NULL, data);
  *place = (PsJsonPlace){parser, json + n_read};
  yajl_config(parser, yajl_dont_validate_strings, 1);
  yajl_status status = yajl_parse(parser, (const guchar *)json + n_read, length - n_read);
  n_read += yajl_get_bytes_consumed(parser);
  if (status == yajl_status_ok) status = yajl_complete_parse(parser);
  if (status == yajl_status_error) set_syntax_error(parser, n_read, error);
  yajl_free(parser);
  return status == yajl_status_ok;
}

static PsJsonNode *parse(const char *json, gsize length, guint max_depth, guint max_values,
                         GError **error) {
  static const yajl_callbacks callbacks = {
      .yajl_null = on_null,
      .yajl_boolean = on_boolean,
      .yajl_number = on_number,
      .yajl_string = on_string,
      .yajl_start_map = on_object,
      .yajl_map_key = on_key,
      .yajl_end_map = on_end,
      .yajl_start_array = on_array,
      .yajl_end_array = on_end,
  };
  Builder builder = {.max_depth = max_depth, .max_values = max_values, .error = error};
  if (!ps_json_stream(json, length, &callbacks, &builder, &(PsJsonPlace){0}, error))
    g_clear_pointer(&builder.root, ps_json_node_free);
  g_free(builder.key);
  return builder.root;
}

PsJsonNode *ps_json_parse(const char *json, gsize length, GError **error) {
  return parse(json, length, PS_JSON_MAX_DEPTH, PS_JSON_MAX_VALUES, error);
}

PsJsonNode *ps_json_parse_any_size(const char *json, gsize length, GError **error) {
  return parse(json, length, PS_JSON_MAX_DEPTH, G_MAXUINT, error);
}

PsJsonNode *ps_json_parse_group(const char *json, gsize length, GError **error) {
  return parse(json, length, PS_JSON_MAX_GROUP_DEPTH, PS_JSON_MAX_VALUES, error);
}

PsJsonNode *ps_json_find(const PsJsonNode *object, const char *key) {
  if (object == NULL || object->kind != PS_JSON_OBJECT) return NULL;
  for (guint i = 0; i < object->children->len; i++) {
    PsJsonNode *child = object->children->pdata[i];
    if (g_str_equal(child->key, key)) return child;
  }
  return NULL;
}

const char *ps_json_find_text(const PsJsonNode *object, const char *key) {
  const PsJsonNode *field = ps_json_find(object, key);
  return field != NULL && field->text != NULL ? field->text : "";
}

gint64 ps_json_find_integer(const PsJsonNode *object, const char *key) {
  return g_ascii_strtoll(ps_json_find_text(object, key), NULL, 10);
}

guint ps_json_count_items(const PsJsonNode *array) {
  return array != NULL && array->kind == PS_JSON_ARRAY ? array->children->len : 0;
}
