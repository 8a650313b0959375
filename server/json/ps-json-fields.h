/* Reads a JSON object into a struct by a table of its fields, so that a new field is a new row.
 * Private to server/json. Threads: any. */
#pragma once
#include "server/json/ps-json-tree.h"
#include "storage/value/ps-error.h"

/* Stores @node, which is not null, in the struct member at @target. @path names it in errors. */
typedef gboolean PsJsonReader(const PsJsonNode *node, const char *path, void *target,
                              GError **error);

/* A table has at most 64 rows, and ends with one of zeros. */
typedef struct {
  const char *name;
  PsJsonReader *read;
  gsize offset; /* of its member; 0 if the reader takes the whole struct */
  gboolean required;
} PsJsonField;

/* Into a char *, a gint64 of 0 or more, a gboolean, and a GPtrArray of strings that is there. */
PsJsonReader ps_json_as_text, ps_json_as_count, ps_json_as_flag, ps_json_as_names;

gboolean ps_json_as_object(const PsJsonNode *node, const char *path, const PsJsonField *fields,
                           void *target, GError **error);

/* Calls @read_item on each item, null or not, with the same @target. */
gboolean ps_json_as_array(const PsJsonNode *node, const char *path, PsJsonReader *read_item,
                          void *target, GError **error);

/* Returns: (transfer none): the row called @name, or NULL with a suggestion in @error. */
const PsJsonField *ps_json_find_field(const PsJsonField *fields, const char *name, const char *path,
                                      GError **error);

/* Says that @node must be what is @wanted. Returns: FALSE. */
gboolean ps_json_fail_type(const PsJsonNode *node, const char *path, const char *wanted,
                           GError **error);
