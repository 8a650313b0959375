#include "storage/segment/ps-segment.h"

#include "storage/segment/ps-rows.h"
#include "storage/value/ps-bits.h"

static void segment_free(gpointer data) {
  PsSegment *segment = data;
  ps_segment_header_clear(&segment->header);
  g_free(segment);
}

const PsSegment *ps_segment_get(PsDatabase *shard, guint64 id, PsPins *pins) {
  PsCacheKey key = {.owner = id, .kind = PS_CACHED_HEADER};
  PsSegment *segment = ps_cache_find(pins, &key);
  if (segment != NULL) return segment;

  segment = g_new(PsSegment, 1);
  *segment = (PsSegment){.id = id, .shard = shard};
  PsReader reader;
  g_autoptr(GBytes) row = ps_numbered_row_read(segment, PS_FAMILY_INDEX, PS_HEADER_COLUMN,
                                               PS_ROW_HEADER, 0, pins, &reader);
  if (row != NULL && ps_take_segment_header(&reader, &segment->header))
    return ps_cache_add(pins, &key, segment, sizeof *segment + g_bytes_get_size(row), segment_free);
  segment_free(segment);
  ps_report_damage(id, pins);
  return NULL;
}

static const PsStoredColumn *find_stored(const PsSegmentHeader *header, guint32 id) {
  guint32 from = 0, to = header->n_columns;
  while (from < to) {
    guint32 middle = from + (to - from) / 2;
    if (header->columns[middle].id == id) return &header->columns[middle];
    if (header->columns[middle].id < id)
      from = middle + 1;
    else
      to = middle;
  }
  return NULL;
}

/* Returns FALSE if a value would change. */
static gboolean widen_coding(PsStoredColumn *coding, PsType type, guint32 n_records) {
  if (!ps_type_widens_to(coding->type, type) ||
      !ps_ordinal_widen(coding->min, coding->type, type, &coding->min) ||
      !ps_ordinal_widen(coding->max, coding->type, type, &coding->max))
    return FALSE;
  coding->type = type;
  coding->flags &= (guint8) ~(PS_STORED_PAIRS | PS_STORED_COPIES);
  if (!(coding->flags & PS_STORED_DICTIONARY)) {
    coding->max_code = (guint64)coding->max - (guint64)coding->min;
    coding->width = (guint8)ps_width_for(coding->max_code + ps_stored_has_gaps(coding, n_records));
  }
  return TRUE;
}

gboolean ps_segment_fits(const PsSegment *segment, const PsColumn *column) {
  const PsStoredColumn *stored = find_stored(&segment->header, column->id);
  if (stored == NULL || ps_type_equal(stored->type, column->type)) return TRUE;
  PsStoredColumn coding = *stored;
  return widen_coding(&coding, column->type, segment->header.n_records);
}

PsSegmentColumn ps_segment_column(const PsSegment *segment, const PsColumn *column) {
  static const PsStoredColumn absent = {.width = 1, .flags = PS_STORED_LIST};
  const PsSegmentHeader *header = &segment->header;
  const PsStoredColumn *stored = find_stored(header, column->id);
  PsSegmentColumn seen = {segment, stored != NULL ? stored : &absent, absent, -1};
  seen.coding = *seen.stored;
  if (stored == NULL) {
    seen.coding.type = column->type;
  } else if (!ps_type_equal(stored->type, column->type)) {
    /* Publishing a version checks that all its segments fit its schema. */
    widen_coding(&seen.coding, column->type, header->n_records);
  } else {
    for (guint32 i = 0; i < header->n_carried; i++)
      if (&header->columns[header->carried[i]] == stored) seen.carried = (int)i;
  }
  return seen;
}

const PsDatum *ps_column_dictionary(const PsSegmentColumn *column, PsPins *pins) {
  const PsSortedData *dictionary = ps_sorted_data_get(column, PS_ROW_DICTIONARY, pins);
  return dictionary != NULL ? dictionary->data : NULL;
}

static void take_widened_codes(PsReader *reader, const PsSegmentColumn *column, guint32 n_codes,
                               guint8 *codes) {
  const PsStoredColumn *stored = column->stored, *coding = &column->coding;
  g_autofree void *narrow = g_malloc_n(n_codes, stored->width);
  ps_take_planes(reader, narrow, n_codes, stored->width);
  for (guint32 i = 0; i < n_codes; i++) {
    guint64 code = ps_code_at(narrow, stored->width, i);
    gint64 ordinal;
    ps_ordinal_widen((gint64)((guint64)stored->min + code), stored->type, coding->type, &ordinal);
    code = code > stored->max_code ? coding->max_code + 1 : (guint64)ordinal - (guint64)coding->min;
    memcpy(codes + (gsize)i * coding->width, &code, coding->width);
  }
}

static gboolean take_positions(PsReader *reader, guint32 start, guint32 n_records, guint32 n,
                               guint32 *positions) {
  ps_take_planes(reader, positions, n, sizeof *positions);
  gboolean is_sound = TRUE;
  for (guint32 i = 0; i < n; i++) {
    positions[i] -= start;
    is_sound &= positions[i] < n_records && (i == 0 || positions[i - 1] <= positions[i]);
  }
  return is_sound;
}

static void find_present(const PsStoredColumn *coding, const PsBlock *block, guint64 *present) {
  for (guint32 from = 0; from < block->n_codes; from += 64) {
    guint64 word = 0;
    for (guint bit = 0; bit < 64; bit++)
      word |= (guint64)(ps_code_at(block->codes, coding->width, from + bit) <= coding->max_code)
              << bit;
    present[from / 64] = word;
  }
}

static gboolean decode_block(PsReader *reader, const PsSegmentColumn *column, guint32 start,
                             PsParcel *parcel) {
  const PsStoredColumn *coding = &column->coding;
  guint32 n_records = MIN(column->segment->header.n_records - start, PS_BLOCK_RECORDS);
  guint32 n = ps_take_u32(reader);
  gboolean is_list = ps_column_is_list(column), has_gaps = ps_column_has_gaps(column);
  if (!ps_reader_has(reader, n, 1) || (!is_list && n != n_records)) return FALSE;

  gsize n_words = ps_bits_n_words(n), code_bytes = n_words * 64 * coding->width;
  gsize extra_bytes = is_list ? n * sizeof(guint32) : has_gaps ? n_words * sizeof(guint64) : 0;
  *parcel = ps_parcel_init(sizeof(PsBlock) + code_bytes + extra_bytes, 3);
  PsBlock *block = ps_parcel_take(parcel, sizeof *block);
  guint8 *codes = ps_parcel_take(parcel, code_bytes);
  gpointer extra = ps_parcel_take(parcel, extra_bytes);
  *block = (PsBlock){n, codes, is_list ? extra : NULL, has_gaps ? extra : NULL};

  if (is_list && !take_positions(reader, start, n_records, n, extra)) return FALSE;
  if (ps_column_is_widened(column) && !ps_column_has_dictionary(column))
    take_widened_codes(reader, column, n, codes);
  else
    ps_take_planes(reader, codes, n, coding->width);
  memset(codes + (gsize)n * coding->width, 0, code_bytes - (gsize)n * coding->width);
  if (has_gaps) find_present(coding, block, extra);
  return ps_reader_is_done(reader) &&
         ps_codes_are_within(codes, coding->width, n, coding->max_code + has_gaps);
}

const PsBlock *ps_column_block(const PsSegmentColumn *column, guint32 block, PsPins *pins) {
  static const guint32 nothing[1];
  static const PsBlock empty = {0, nothing, nothing, NULL};
  const PsStoredColumn *coding = &column->coding;
  if (!(coding->filled_blocks >> block & 1)) return &empty;
  PsCacheKey key = {column->segment->id, block, coding->id, PS_CACHED_BLOCK, coding->type};
  const PsBlock *cached = ps_cache_find(pins, &key);
  if (cached != NULL) return cached;

  PsReader reader;
  g_autoptr(GBytes) row = ps_numbered_row_read(column->segment, PS_FAMILY_DATA, coding->id,
                                               PS_ROW_BLOCK, block, pins, &reader);
  if (row == NULL) return NULL;
  PsParcel parcel = {0};
  gboolean is_sound = decode_block(&reader, column, block * PS_BLOCK_RECORDS, &parcel);
  return ps_parcel_finish(&parcel, is_sound, &key, pins);
}

void ps_block_find(const PsSegmentColumn *column, const PsBlock *block, guint32 position,
                   guint32 *from, guint32 *to) {
  if (block->positions == NULL) {
    *from = position;
    *to = position +
          (ps_code_at(block->codes, column->coding.width, position) <= column->coding.max_code);
    return;
  }
  *from = *to = ps_positions_seek(block->positions, *to, block->n_codes, position);
  while (*to < block->n_codes && block->positions[*to] == position) ++*to;
}
