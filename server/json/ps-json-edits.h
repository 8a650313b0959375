/* The records of a write as HTTP clients send them, read in one pass and without a tree.
 * Threads: any. */
#pragma once
#include "server/write/ps-edits.h"

/* Reads {"request_id": ..., "upsert": [{...}], ...}. Edits keep the order in which they stand.
 * Returns: (transfer full): edits of @table, or NULL. */
PsEdits *ps_json_read_edits(const char *table, const char *json, gsize length, GError **error);
