/* Requests as HTTP clients send them. Only their shape is checked here; the planner checks their
 * meaning. A field that is unknown, repeated or of the wrong type is an error, and one that is null
 * is absent.
 * Threads: any. Results belong to the caller, and are NULL with @error set. */
#pragma once
#include "compute/request/ps-request.h"
#include "server/write/ps-definition.h"

/* Reads a query, or a statement if it has "sql". */
PsRequest *ps_json_read_request(const char *json, gsize length, GError **error);

/* Reads {"queries": [...]}. Returns: PsRequest. */
GPtrArray *ps_json_read_batch(const char *json, gsize length, GError **error);

/* Reads a request from the @parameters of a URL, still percent-encoded. A list of names is a
 * repeated parameter or a JSON array, and "conditions" and "records" are JSON. */
PsRequest *ps_json_read_parameters(const char *parameters, GError **error);

/* The same two for what must be a statement. */
PsRequest *ps_json_read_statement(const char *json, gsize length, GError **error);
PsRequest *ps_json_read_statement_parameters(const char *parameters, GError **error);

/* Adds to @facets the one that @text is: a column's name, or a JSON object. */
gboolean ps_json_read_facet(const char *text, GPtrArray *facets, GError **error);

/* Reads the parts of a PsDeletion. @which is new. The caller frees *@request_id, even on failure.
 */
gboolean ps_json_read_deletion(const char *json, gsize length, PsRequest *which, char **request_id,
                               gboolean *purges, GError **error);

/* Of a table that @is_new, or else of the changes to one. */
PsDefinition *ps_json_read_definition(const char *json, gsize length, gboolean is_new,
                                      GError **error);
