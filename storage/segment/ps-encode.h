/* The segment writer's first steps: putting records in order, and turning a column's values into
 * codes. Threads: calls are independent. Results borrow the input's texts. */
#pragma once
#include "storage/segment/ps-layout.h"
#include "storage/segment/ps-segment-writer.h"

typedef struct {
  PsStoredColumn stored;
  PsDatum *dictionary; /* nullable */
  guint32 n_codes;     /* one for each value in a list, else one for each record */
  guint64 *codes;      /* in position order */
  guint32 *positions;  /* lists only: of each code */
} PsEncodedColumn;

/* Returns: the values of column @id, or NULL if the input has none. */
const PsColumnValues *ps_input_column(const PsSegmentInput *input, guint32 id);

/* Sorts by partition, then `cluster_by`, and fills in the header's records and ranges.
 * Returns: (transfer full): the position of each input record. */
guint32 *ps_encode_order(const PsSegmentInput *input, PsSegmentHeader *header);

PsEncodedColumn *ps_encode_column(const PsColumn *column, const PsColumnValues *values,
                                  const guint32 *position_of, guint32 n_records);
void ps_encoded_column_free(PsEncodedColumn *encoded);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsEncodedColumn, ps_encoded_column_free)
