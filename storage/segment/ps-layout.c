#include "storage/segment/ps-layout.h"

#include "storage/segment/ps-segment-writer.h"

enum { MAX_KEY_TEXT_BYTES = 128, STORED_COLUMN_BYTES = 40 };

G_STATIC_ASSERT(sizeof(PsStoredColumn) == STORED_COLUMN_BYTES);   /* written as it is: no padding */
G_STATIC_ASSERT(PS_MAX_SEGMENT_RECORDS / PS_BLOCK_RECORDS <= 32); /* filled_blocks */

void ps_segment_header_clear(PsSegmentHeader *header) {
  for (guint32 i = 0; i < header->n_ranges; i++) g_free(header->ranges[i].partition);
  g_free(header->ranges);
  g_free(header->columns);
}

void ps_put_segment_header(GString *out, const PsSegmentHeader *header) {
  ps_put_u32(out, header->n_ranges);
  for (guint32 i = 0; i < header->n_ranges; i++) {
    ps_put_text(out, header->ranges[i].partition);
    ps_put_u32(out, header->ranges[i].n_records);
  }
  ps_put_u32(out, header->n_columns);
  ps_put(out, header->columns, header->n_columns * sizeof *header->columns);
  ps_put_u32(out, header->n_carried);
  for (guint32 i = 0; i < header->n_carried; i++) {
    ps_put_u32(out, header->carried[i]);
    ps_put_moments(out, &header->summary[i]);
  }
}

static gboolean take_ranges(PsReader *reader, PsSegmentHeader *header) {
  guint32 n_ranges = ps_take_u32(reader);
  if (!ps_reader_has(reader, n_ranges, sizeof(guint32))) return FALSE;
  header->ranges = g_new0(PsSegmentRange, n_ranges);
  header->n_ranges = n_ranges;
  for (guint32 i = 0; i < n_ranges; i++) {
    PsSegmentRange *range = &header->ranges[i];
    range->partition = g_strdup(ps_take_text(reader));
    range->start = header->n_records;
    range->n_records = ps_take_u32(reader);
    if (range->n_records == 0 || range->n_records > PS_MAX_SEGMENT_RECORDS - header->n_records)
      return FALSE;
    header->n_records += range->n_records;
  }
  return n_ranges > 0;
}

static gboolean column_is_sound(const PsStoredColumn *column, guint32 n_records) {
  PsType type;
  gboolean has_gaps = ps_stored_has_gaps(column, n_records);
  if (!ps_type_parse(ps_type_name(column->type), &type) || column->min > column->max ||
      (has_gaps && column->max_code == G_MAXUINT64) ||
      column->width != ps_width_for(column->max_code + has_gaps))
    return FALSE;
  if (column->flags & PS_STORED_DICTIONARY) return column->max_code < column->n_values;
  return type.kind != PS_TEXT && column->max_code == (guint64)column->max - (guint64)column->min;
}

gboolean ps_take_segment_header(PsReader *reader, PsSegmentHeader *header) {
  if (!take_ranges(reader, header)) return FALSE;
  header->n_columns = ps_take_u32(reader);
  if (!ps_reader_has(reader, header->n_columns, sizeof *header->columns)) return FALSE;
  header->columns = g_new(PsStoredColumn, header->n_columns);
  ps_take(reader, header->columns, header->n_columns * sizeof *header->columns);
  for (guint32 i = 0; i < header->n_columns; i++)
    if (!column_is_sound(&header->columns[i], header->n_records)) return FALSE;

  header->n_carried = ps_take_u32(reader);
  if (header->n_carried > PS_MAX_CARRIED_MEASURES) return FALSE;
  for (guint32 i = 0; i < header->n_carried; i++) {
    header->carried[i] = ps_take_u32(reader);
    ps_take_moments(reader, &header->summary[i]);
    if (header->carried[i] >= header->n_columns) return FALSE;
  }
  return ps_reader_is_done(reader);
}

void ps_put_data(GString *out, PsType type, const PsDatum *data, guint32 n_data) {
  ps_put_u32(out, n_data);
  if (type.kind != PS_TEXT)
    ps_put_planes64(out, (const guint64 *)data, n_data, sizeof(gint64));
  else
    for (guint32 i = 0; i < n_data; i++) ps_put_text(out, data[i].text);
}

static void start_key(GString *key, guint64 segment, guint32 column, PsRowTag tag) {
  g_string_truncate(key, 0);
  ps_put_u64(key, GUINT64_TO_BE(segment));
  ps_put_u32(key, GUINT32_TO_BE(column));
  ps_put_u8(key, (guint8)tag);
}

void ps_row_key(GString *key, guint64 segment, guint32 column, PsRowTag tag, guint32 number) {
  start_key(key, segment, column, tag);
  ps_put_u32(key, GUINT32_TO_BE(number));
}

void ps_pair_row_key(GString *key, guint64 segment, const PsStoredColumn *column, PsDatum first,
                     guint32 page) {
  start_key(key, segment, column->id, PS_ROW_PAIRS);
  if (column->type.kind == PS_TEXT) {
    ps_put(key, first.text, strnlen(first.text, MAX_KEY_TEXT_BYTES));
    ps_put_u8(key, 0);
  } else {
    ps_put_u64(key, GUINT64_TO_BE((guint64)first.ordinal ^ (guint64)1 << 63));
  }
  /* Long texts are cut short, so the page's number keeps keys distinct and in order. */
  ps_put_u32(key, GUINT32_TO_BE(page));
}
