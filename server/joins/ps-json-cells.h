/* Cells from JSON, with every digit. Threads: any. */
#pragma once
#include "compute/result/ps-result.h"
#include "server/json/ps-json-tree.h"

/* Follows @path (nullable), whose steps are members' names and arrays' positions, joined by dots.
 * Returns: (transfer none): the node, or NULL. */
const PsJsonNode *ps_json_follow(const PsJsonNode *node, const char *path);

/* Appends @node to @rows as the next cell: null if it is NULL, and a list if it is an array.
 * Returns: FALSE for an object, or an array that holds one or another array. */
gboolean ps_rows_add_json(PsRows *rows, const PsJsonNode *node);
