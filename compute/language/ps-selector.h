/* Reads selectors: table{column=value, column!=[value, value], ...}. Threads: any. */
#pragma once
#include "compute/request/ps-request.h"

/* Returns: (transfer full): a request with only its table and conditions set, or NULL with an error
 * that points at the mistake. */
PsRequest *ps_selector_parse(const char *selector, GError **error);
