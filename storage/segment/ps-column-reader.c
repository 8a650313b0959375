#include "storage/segment/ps-column-reader.h"

#include "storage/segment/ps-rows.h"

guint32 ps_column_reader_seek(PsColumnReader *reader, guint32 position) {
  const PsSegmentColumn *column = &reader->column;
  guint32 block = position / PS_BLOCK_RECORDS;
  if (reader->pins->error != NULL) return 0;
  if (reader->block == NULL || block != reader->position / PS_BLOCK_RECORDS) {
    reader->block = ps_column_block(column, block, reader->pins);
    reader->to = 0;
    if (reader->block == NULL) return 0;
  }
  if (position <= reader->position) reader->to = 0;
  reader->position = position;
  ps_block_find(column, reader->block, position % PS_BLOCK_RECORDS, &reader->from, &reader->to);

  if (reader->from < reader->to && reader->dictionary == NULL && ps_column_has_dictionary(column) &&
      (reader->dictionary = ps_column_dictionary(column, reader->pins)) == NULL)
    return 0;
  return reader->to - reader->from;
}

gboolean ps_column_reader_read_one(PsColumnReader *reader, guint32 position, PsDatum *datum) {
  if (ps_column_reader_seek(reader, position) != 1) {
    ps_report_damage(reader->column.segment->id, reader->pins);
    return FALSE;
  }
  *datum = ps_column_reader_datum(reader, 0);
  return TRUE;
}
