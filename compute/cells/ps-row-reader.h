/* Picks the answer from the cells of one row. Each cell faces, in this order: the list of columns,
 * the time range, the family's versions, the filter, the query's versions, and its limit on cells.
 * Threads: one at a time. */
#pragma once
#include "compute/cells/filters/ps-filter.h"
#include "compute/cells/ps-cell-read.h"

/* Set the first four and zero the rest. It borrows them. */
typedef struct {
  PsCellCursor *cursor;
  const PsCellRange *range;
  const PsCellQuery *query;
  PsFilterNode *filter; /* nullable */

  /* private */
  PsFilterInput input;
} PsRowReader;

/* Moves a scan's cursor to the next row that the filter may want. Returns: its key, or absent. */
PsBlob ps_row_reader_next(const PsRowReader *reader);

/* Fills @row from the row @key, which the cursor has just moved to. @row is left without cells if
 * it is no part of the answer. Returns: FALSE if it failed, and then ps_row_reader_close() says
 * why.
 */
gboolean ps_row_reader_read(PsRowReader *reader, PsBlob key, PsRow *row);

/* Closes the cursor. Returns: FALSE if it or a read has failed. */
gboolean ps_row_reader_close(PsRowReader *reader, GError **error);
