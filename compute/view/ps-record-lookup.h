/* From a row key of "T.records" to where its record is stored. The key is read as a partition,
 * which may be left out, and then the table's key or, if @is_by_number, the record's number.
 * Threads: any. */
#pragma once
#include "compute/view/ps-view-read.h"

/* Returns: the shards that may have the record; none if @key does not fit the table. */
PsShardSet ps_record_shards(const PsSchema *schema, const char *key, gboolean is_by_number,
                            guint n_shards);

/* Sets @found->slice to NULL if @source has no such record. */
gboolean ps_record_find(const PsViewSource *source, const char *key, gboolean is_by_number,
                        PsPick *found, GError **error);
