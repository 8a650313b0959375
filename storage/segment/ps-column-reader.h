/* Reads the values of chosen records, for those who need a few rather than all of a column. It is
 * quickest if positions ascend. Ownership and failure: as in ps-segment.h. Threads: one at a time.
 */
#pragma once
#include "storage/segment/ps-segment.h"

typedef struct {
  PsSegmentColumn column;
  PsPins *pins;

  /* private */
  const PsDatum *dictionary;
  const PsBlock *block;
  guint32 position, from, to;
} PsColumnReader;

static inline PsColumnReader ps_column_reader_init(const PsSegment *segment, const PsColumn *column,
                                                   PsPins *pins) {
  return (PsColumnReader){.column = ps_segment_column(segment, column), .pins = pins};
}

/* Moves to the record at @position. Returns: how many values it has; 0 on failure too. */
guint32 ps_column_reader_seek(PsColumnReader *reader, guint32 position);

/* Returns: the @nth value of that record. */
static inline PsDatum ps_column_reader_datum(const PsColumnReader *reader, guint32 nth) {
  return ps_column_decode(
      &reader->column, reader->dictionary,
      ps_code_at(reader->block->codes, reader->column.coding.width, reader->from + nth));
}

/* Reads a column of which every record has one value: a key, or the record number. */
gboolean ps_column_reader_read_one(PsColumnReader *reader, guint32 position, PsDatum *datum);
