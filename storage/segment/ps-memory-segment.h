/* Segments that are only in this process's memory, and are read as stored ones are. Their ids, and
 * those of masks in memory, are never given twice and differ from process to process.
 * Threads: any. */
#pragma once
#include "storage/cache/ps-cache.h"
#include "storage/segment/ps-segment-writer.h"

guint64 ps_memory_id_new(void);

static inline gboolean ps_id_is_of_memory(guint64 id) {
  return (gint64)id < 0;
}

/* As ps_segment_write(). The input's id is from ps_memory_id_new().
 * Returns: (transfer full): empty bytes, which keep the segment readable; or NULL. */
GBytes *ps_memory_segment_write(const PsSegmentInput *input, PsPlacing *placing, GError **error);

/* Returns: (transfer full): NULL if the row, or its segment, is not there. */
GBytes *ps_memory_segment_read(guint64 id, PsFamily family, const GString *key);

/* Frees the segments that have not been kept for a few seconds, which is the time that a query in a
 * cluster has to come back for the records that it found. */
void ps_memory_segments_sweep(PsCache *cache);
