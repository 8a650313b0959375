/* Turns the JSON of a group into the cells of its leaves and of their levels.
 * Threads: one at a time. */
#pragma once
#include "server/json/ps-json-tree.h"
#include "server/write/ps-field-reader.h"

typedef struct PsStriper PsStriper;

/* Both outlive it. */
PsStriper *ps_striper_new(const PsSchema *schema, PsFieldReader *reader);
void ps_striper_free(PsStriper *striper);

/* Appends to @cells those of @value, as @group, which has no repeated group above it. Key and
 * partition columns are left to the caller. Adds to the set @present each field that gets a value
 * or an item. */
gboolean ps_striper_put(PsStriper *striper, const PsColumn *group, const PsJsonNode *value,
                        GString *cells, GHashTable *present, GError **error);

/* Returns: the member of @group that an object calls @key, or NULL. */
const PsColumn *ps_find_member(const PsSchema *schema, const PsColumn *group, const char *key);

/* Returns: what @value, as @group, has for @field within it; or NULL. Nothing between repeats. */
const PsJsonNode *ps_find_within(const PsSchema *schema, const PsColumn *group,
                                 const PsJsonNode *value, const PsColumn *field);

/* Whether @field is a key or partition column, or has one in it. */
gboolean ps_field_names_records(const PsSchema *schema, const PsColumn *field);

/* Returns: @node as the value of a column. It borrows the text. */
PsEditField ps_edit_field_of_json(const PsJsonNode *node);

/* Says that required @field has no value. Returns: FALSE. */
gboolean ps_fail_required(const PsColumn *field, GError **error);
