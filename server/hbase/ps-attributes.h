/* The attributes of a call, a PS_BLOB_MAP. HBase ignores those that it does not know, and so do we.
 * Those that it knows and we cannot honour are refused.
 * Threads: any. */
#pragma once
#include "thrift/runtime/ps-shape.h"

#define PS_REQUEST_ID_NAME "promsel.request_id"

/* Returns: that attribute, which may be absent. */
PsBlob ps_attributes_request_id(PsList attributes);

/* Sets @ttl_ms as a PsEdit has it. */
gboolean ps_attributes_read_for_write(PsList attributes, gint64 *ttl_ms, GError **error);

gboolean ps_attributes_check_scan(PsList attributes, GError **error);

/* For a write that asks to be hidden from some readers. Sets @error and is FALSE. */
gboolean ps_attributes_refuse_protection(const char *what, GError **error);
