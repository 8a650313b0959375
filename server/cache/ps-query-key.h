/* Names an answer by what was asked and what was read. Two queries with one key get the same reply,
 * apart from its stats, on every member of a cluster.
 * Threads: any. */
#pragma once
#include "compute/request/ps-request.h"
#include "storage/catalog/ps-version.h"

/* Returns: (transfer full): the beginning of every key that reads @version. All else that a query
 * comes to read, such as a position in a log, belongs in it too. */
GBytes *ps_query_key_prefix(const PsVersion *version);

/* @selected is @request's selector, parsed, or NULL. A statement may read several @versions; the
 * key has the first one's prefix. Returns: (transfer full). */
GBytes *ps_query_key(const PsRequest *request, const PsRequest *selected,
                     const PsVersion *const *versions, guint n_versions);

/* Returns: (transfer full): the request in @key, without a table; NULL if it is no selector's key.
 */
PsRequest *ps_query_key_read(GBytes *key);
