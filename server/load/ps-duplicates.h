/* Finds the records of a bucket that share a partition and a key, and applies --on-duplicate.
 * Memory follows the distinct keys, plus a bit a record. Threads: calls are independent. */
#pragma once
#include "server/load/ps-route.h"

/* A bit for each of a bucket's records, in order: whether it gives way to another. */
typedef GByteArray PsDropped;

static inline gboolean ps_dropped_has(const PsDropped *dropped, guint64 nth) {
  return nth / 8 < dropped->len && (dropped->data[nth / 8] >> nth % 8 & 1);
}

/* Takes the dropped records off their partitions' counts.
 * Returns: (transfer full): the bits, which are none at all if no record is dropped; or NULL. */
PsDropped *ps_duplicates_find(const PsRouting *routing, guint bucket, GError **error);
