/* Reads selectors: table{column=value, column!=[value, value], ...}. Threads: any. */
#pragma once
#include "compute/request/ps-request.h"

/* Returns: (transfer full): a request with only its table and conditions set, or NULL with an error
 * that points at the mistake. */
PsRequest *ps_selector_parse(const char *selector, GError **error);

/* Reads conditions, with or without their braces, into the array @conditions. */
gboolean ps_selector_parse_conditions(const char *text, GPtrArray *conditions, GError **error);

/* Reads a selector as it is in a row key, which is UTF-8: {conditions}, and then perhaps
 * "by (group, ...)". If there are groups, other text may follow, beginning with "[".
 * Returns: (transfer full): a request with only its conditions and groups set, or NULL. @n_bytes is
 * set to the length of what was read. */
PsRequest *ps_selector_parse_row_key(const char *key, gsize *n_bytes, GError **error);
