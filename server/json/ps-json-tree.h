/* A small JSON document in memory, with numbers kept as they were spelled.
 * Threads: plain data. A node owns all that it points to. */
#pragma once
#include <glib.h>
#include <yajl/yajl_parse.h>

enum { PS_JSON_MAX_DEPTH = 32, PS_JSON_MAX_GROUP_DEPTH = 64, PS_JSON_MAX_VALUES = 1000000 };

typedef enum {
  PS_JSON_NULL,
  PS_JSON_BOOLEAN,
  PS_JSON_NUMBER,
  PS_JSON_STRING,
  PS_JSON_ARRAY,
  PS_JSON_OBJECT,
} PsJsonKind;

typedef struct {
  PsJsonKind kind;
  char *key;           /* NULL unless it is a member of an object */
  char *text;          /* a string, a number's digits, "true" or "false"; else NULL */
  GPtrArray *children; /* PsJsonNode, in order and with any repeated keys; NULL for a scalar */
} PsJsonNode;

/* Copies @text. Returns: (transfer full): a node without key or children. */
PsJsonNode *ps_json_node_new(PsJsonKind kind, const char *text);
void ps_json_node_free(PsJsonNode *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsJsonNode, ps_json_node_free)

/* Reads one document. Every string in the result is valid UTF-8 without NUL.
 * Returns: (transfer full): its root, or NULL with PS_ERROR_INVALID_ARGUMENT or PS_ERROR_LIMIT. */
PsJsonNode *ps_json_parse(const char *json, gsize length, GError **error);
/* Likewise without PS_JSON_MAX_VALUES, for what comes from a server that the operator chose. */
PsJsonNode *ps_json_parse_any_size(const char *json, gsize length, GError **error);
/* Likewise for a group of nested fields, each of which may take an array and an object. */
PsJsonNode *ps_json_parse_group(const char *json, gsize length, GError **error);

/* How far a stream has been read. Private. */
typedef struct {
  yajl_handle parser;
  const char *start;
} PsJsonPlace;

/* The same checks without a tree. One of the @callbacks that fails must have set @error. */
gboolean ps_json_stream(const char *json, gsize length, const yajl_callbacks *callbacks,
                        gpointer data, PsJsonPlace *place, GError **error);

/* Returns: in the callback of a bracket or brace, the byte after it. */
static inline const char *ps_json_place_next(const PsJsonPlace *place) {
  return place->start + yajl_get_bytes_consumed(place->parser);
}

/* Lenient reading: a node that is NULL, absent or of another kind gives NULL, "" or 0. */
PsJsonNode *ps_json_find(const PsJsonNode *object, const char *key);
const char *ps_json_find_text(const PsJsonNode *object, const char *key);
gint64 ps_json_find_integer(const PsJsonNode *object, const char *key);
guint ps_json_count_items(const PsJsonNode *array);
