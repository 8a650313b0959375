#include "storage/segment/ps-pairs.h"

#include "storage/segment/ps-rows.h"
#include "storage/value/ps-bits.h"

struct PsPairPage {
  guint32 number, n_pairs;
  guint32 from, to; /* of a bitmap: the span of its set bits */
  const PsDatum *values;
  guint32 *starts; /* pair i has records [starts[i], starts[i + 1]) of the page */
  guint64 *bits;   /* either this, for a page of one pair, */
  guint32 *positions;
};

static gboolean take_bitmap(PsReader *reader, guint32 n_records, PsPairPage *page,
                            PsParcel *parcel) {
  gsize n_words = ps_bits_n_words(n_records), first = 0, last = n_words - 1;
  if (reader->n_left != n_words * sizeof(guint64)) return FALSE;
  page->bits = ps_parcel_take(parcel, reader->n_left);
  ps_take(reader, page->bits, reader->n_left);
  while (first < n_words && page->bits[first] == 0) first++;
  if (first == n_words) return FALSE;
  while (page->bits[last] == 0) last--;
  page->from = (guint32)(first * 64) + (guint32)__builtin_ctzll(page->bits[first]);
  page->to = (guint32)(last * 64) + 64 - (guint32)__builtin_clzll(page->bits[last]);
  return page->n_pairs == 1 && page->to <= n_records;
}

static gboolean take_positions(PsReader *reader, guint32 n_records, PsPairPage *page,
                               PsParcel *parcel) {
  guint32 n = page->starts[page->n_pairs];
  if (reader->n_left != n * sizeof(guint32)) return FALSE;
  page->positions = ps_parcel_take(parcel, reader->n_left);
  ps_take_planes(reader, page->positions, n, sizeof(guint32));
  gboolean is_sound = TRUE;
  for (guint32 pair = 0; pair < page->n_pairs; pair++)
    for (guint32 i = page->starts[pair] + 1; i < page->starts[pair + 1]; i++)
      is_sound &= page->positions[i - 1] < page->positions[i];
  return is_sound && ps_codes_are_within(page->positions, sizeof(guint32), n, n_records - 1);
}

static gboolean decode_page(PsReader *reader, const PsSegmentColumn *column, guint32 number,
                            PsParcel *parcel) {
  gsize n_bytes = sizeof(PsPairPage) + reader->n_left;
  guint32 n_pairs = ps_take_data_count(reader, column->coding.type, &n_bytes);
  if (!ps_reader_has(reader, n_pairs, sizeof(guint32))) return FALSE;
  *parcel = ps_parcel_init(n_bytes, 5);
  PsPairPage *page = ps_parcel_take(parcel, sizeof *page);
  *page = (PsPairPage){.number = number, .n_pairs = n_pairs};
  page->values = ps_take_data(reader, column->coding.type, n_pairs, parcel);
  page->starts = ps_parcel_take(parcel, (n_pairs + 1) * sizeof(guint32));
  page->starts[0] = 0;
  ps_take_planes(reader, page->starts + 1, n_pairs, sizeof(guint32));
  for (guint32 i = 1; i <= n_pairs; i++)
    if (page->starts[i] == 0 ||
        __builtin_add_overflow(page->starts[i], page->starts[i - 1], &page->starts[i]))
      return FALSE;
  guint32 n_records = column->segment->header.n_records;
  return n_pairs > 0 &&
         (ps_take_u8(reader) ? take_bitmap : take_positions)(reader, n_records, page, parcel);
}

static GBytes *read_page(const PsSegmentColumn *column, PsFamily family, PsDatum first,
                         guint32 number, PsPins *pins, PsReader *reader) {
  g_autoptr(GString) key = g_string_new(NULL);
  ps_pair_row_key(key, column->segment->id, column->stored, first, number);
  return ps_row_read(column->segment, family, key, pins, reader);
}

static const PsPairPage *get_page(const PsSegmentColumn *column, PsDatum first, guint32 number,
                                  PsPins *pins) {
  PsCacheKey key = {column->segment->id, number, column->coding.id, PS_CACHED_PAIR_INDEX, {0}};
  const PsPairPage *page = ps_cache_find(pins, &key);
  if (page != NULL) return page;
  PsReader reader;
  g_autoptr(GBytes) row = read_page(column, PS_FAMILY_INDEX, first, number, pins, &reader);
  if (row == NULL) return NULL;
  PsParcel parcel = {0};
  gboolean is_sound = decode_page(&reader, column, number, &parcel);
  return ps_parcel_finish(&parcel, is_sound, &key, pins);
}

gboolean ps_pair_find(const PsSegmentColumn *column, PsDatum value, PsPins *pins, PsPair *pair) {
  PsType type = column->coding.type;
  pair->n_records = 0;
  const PsSortedData *directory = ps_sorted_data_get(column, PS_ROW_DIRECTORY, pins);
  if (directory == NULL) return FALSE;
  guint32 after = ps_data_seek(type, directory->data, 0, directory->n_data, value, FALSE);
  if (after == 0) return TRUE;
  const PsPairPage *page = get_page(column, directory->data[after - 1], after - 1, pins);
  if (page == NULL) return FALSE;
  guint32 i = ps_data_seek(type, page->values, 0, page->n_pairs, value, TRUE);
  if (i == page->n_pairs || ps_datum_compare(type, page->values[i], value) != 0) return TRUE;

  *pair = (PsPair){page->starts[i + 1] - page->starts[i],
                   page->from,
                   page->to,
                   page->bits,
                   NULL,
                   page,
                   page->starts[i]};
  if (page->positions != NULL) {
    pair->positions = page->positions + pair->offset;
    pair->from = pair->positions[0];
    pair->to = pair->positions[pair->n_records - 1] + 1;
  }
  return TRUE;
}

gboolean ps_pair_has_summaries(const PsPair *pair) {
  return pair->page->n_pairs == 1;
}

gboolean ps_pair_has_copies(const PsSegmentColumn *column, const PsPair *pair) {
  return pair->positions != NULL && (column->coding.flags & PS_STORED_COPIES);
}

static gboolean decode_data(PsReader *reader, const PsSegmentColumn *column, const PsPair *pair,
                            PsParcel *parcel) {
  const PsSegmentHeader *header = &column->segment->header;
  gsize summary_bytes = ps_pair_has_summaries(pair) ? header->n_carried * sizeof(PsMoments) : 0;
  *parcel =
      ps_parcel_init(sizeof(PsPairData) + summary_bytes + reader->n_left, 2 + header->n_carried);
  PsPairData *data = ps_parcel_take(parcel, sizeof *data);
  PsMoments *summaries = summary_bytes > 0 ? ps_parcel_take(parcel, summary_bytes) : NULL;
  *data = (PsPairData){.summaries = summaries};
  for (guint32 i = 0; summaries != NULL && i < header->n_carried; i++)
    ps_take_moments(reader, &summaries[i]);

  guint32 n = pair->page->starts[pair->page->n_pairs];
  for (guint32 i = 0; ps_pair_has_copies(column, pair) && i < header->n_carried; i++) {
    guint width = header->columns[header->carried[i]].width;
    if (!ps_reader_has(reader, n, width)) return FALSE;
    gpointer codes = ps_parcel_take(parcel, (gsize)n * width);
    ps_take_planes(reader, codes, n, width);
    data->copies[i] = codes;
  }
  return ps_reader_is_done(reader);
}

const PsPairData *ps_pair_data(const PsSegmentColumn *column, const PsPair *pair, PsPins *pins) {
  const PsPairPage *page = pair->page;
  PsCacheKey key = {column->segment->id, page->number, column->coding.id, PS_CACHED_PAIR_DATA, {0}};
  const PsPairData *data = ps_cache_find(pins, &key);
  if (data != NULL) return data;
  PsReader reader;
  g_autoptr(GBytes) row =
      read_page(column, PS_FAMILY_DATA, page->values[0], page->number, pins, &reader);
  if (row == NULL) return NULL;
  PsParcel parcel = {0};
  gboolean is_sound = decode_data(&reader, column, pair, &parcel);
  return ps_parcel_finish(&parcel, is_sound, &key, pins);
}
