/* Requests as HTTP clients send them. Only their shape is checked here; the planner checks their
 * meaning. A field that is unknown, repeated or of the wrong type is an error, and one that is null
 * is absent.
 * Threads: any. Results belong to the caller, and are NULL with @error set. */
#pragma once
#include "compute/request/ps-request.h"

PsRequest *ps_json_read_request(const char *json, gsize length, GError **error);

/* Reads {"queries": [...]}. Returns: PsRequest. */
GPtrArray *ps_json_read_batch(const char *json, gsize length, GError **error);

/* Reads a request from the @parameters of a URL, still percent-encoded. A list of names is a
 * repeated parameter or a JSON array, and "conditions" and "records" are JSON. */
PsRequest *ps_json_read_parameters(const char *parameters, GError **error);
