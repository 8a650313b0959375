/* A small JSON document in memory, with numbers kept as they were spelled.
 * Threads: plain data. A node owns all that it points to. */
#pragma once
#include <glib.h>

enum { PS_JSON_MAX_DEPTH = 32, PS_JSON_MAX_VALUES = 1000000 };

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
