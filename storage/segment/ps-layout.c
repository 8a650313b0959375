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

static gboolean implies(const PsStoredColumn *column, guint8 flag, guint8 needed) {
  return !(column->flags & flag) || (column->flags & needed);
}

static gboolean shape_is_sound(const PsStoredColumn *column, guint32 n_records) {
  guint32 all_blocks = (2u << (n_records - 1) / PS_BLOCK_RECORDS) - 1;
  return column->n_values > 0 && implies(column, PS_STORED_REPEATS, PS_STORED_LIST) &&
         implies(column, PS_STORED_PAIRS, PS_STORED_DICTIONARY) &&
         implies(column, PS_STORED_COPIES, PS_STORED_PAIRS) &&
         column->n_values <=
             (column->flags & PS_STORED_REPEATS ? PS_MAX_SEGMENT_VALUES : n_records) &&
         (column->flags & PS_STORED_LIST ? column->filled_blocks - 1 < all_blocks
                                         : column->filled_blocks == all_blocks);
}

static gboolean column_is_sound(const PsStoredColumn *column, guint32 n_records) {
  PsType type;
  gboolean has_gaps = ps_stored_has_gaps(column, n_records);
  if (!shape_is_sound(column, n_records) || !ps_type_parse(ps_type_name(column->type), &type) ||
      column->min > column->max || (has_gaps && column->max_code == G_MAXUINT64) ||
      column->width != ps_width_for(column->max_code + has_gaps))
    return FALSE;
  if (column->flags & PS_STORED_DICTIONARY) return column->max_code < column->n_values;
  return type.kind != PS_TEXT && column->max_code == (guint64)column->max - (guint64)column->min;
}

/* The record id is a column that every record has, so there must be such a one. */
static gboolean columns_are_sound(const PsSegmentHeader *header) {
  gboolean has_full_column = FALSE;
  for (guint32 i = 0; i < header->n_columns; i++) {
    const PsStoredColumn *column = &header->columns[i];
    if (!column_is_sound(column, header->n_records) || (i > 0 && column[-1].id >= column->id))
      return FALSE;
    has_full_column |= !(column->flags & PS_STORED_LIST) && column->n_values == header->n_records;
  }
  return has_full_column;
}

static gboolean can_be_carried(const PsStoredColumn *column) {
  return !(column->flags & (PS_STORED_LIST | PS_STORED_DICTIONARY));
}

gboolean ps_take_segment_header(PsReader *reader, PsSegmentHeader *header) {
  if (!take_ranges(reader, header)) return FALSE;
  header->n_columns = ps_take_u32(reader);
  if (!ps_reader_has(reader, header->n_columns, sizeof *header->columns)) return FALSE;
  header->columns = g_new(PsStoredColumn, header->n_columns);
  ps_take(reader, header->columns, header->n_columns * sizeof *header->columns);
  if (!columns_are_sound(header)) return FALSE;

  header->n_carried = ps_take_u32(reader);
  if (header->n_carried > PS_MAX_CARRIED_MEASURES) return FALSE;
  for (guint32 i = 0; i < header->n_carried; i++) {
    header->carried[i] = ps_take_u32(reader);
    ps_take_moments(reader, &header->summary[i]);
    if (header->carried[i] >= header->n_columns ||
        !can_be_carried(&header->columns[header->carried[i]]))
      return FALSE;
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
