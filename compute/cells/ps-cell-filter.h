/* HBase's filters, from its filter language or from the protobuf that its Java client sends.
 * Threads: one at a time, as a filter keeps count of what it has seen; each read needs its own. */
#pragma once
#include "storage/cells/ps-cell.h"

typedef struct PsCellFilter PsCellFilter;

/* Each copies what it needs. Failure points at the place. It is PS_CELL_ERROR_ILLEGAL_ARGUMENT or,
 * for a protobuf that is too long or is at least a Filter, PS_CELL_ERROR_DO_NOT_RETRY.
 * Returns: (transfer full): the filter, or NULL. */
PsCellFilter *ps_cell_filter_parse(PsBlob text, GError **error);
PsCellFilter *ps_cell_filter_decode(PsBlob protobuf, GError **error);

/* Returns: (transfer full): "WHILE PrefixFilter(@prefix)". */
PsCellFilter *ps_cell_filter_while_prefix(PsBlob prefix);

/* Appends to @keys, as PsBlobs that the nullable @filter owns, each row key, prefix or start of a
 * range that it asks for. Returns: whether it passes no rows but those. */
gboolean ps_cell_filter_name_rows(const PsCellFilter *filter, GArray *keys);

void ps_cell_filter_free(PsCellFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsCellFilter, ps_cell_filter_free)
