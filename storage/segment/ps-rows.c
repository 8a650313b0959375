#include "storage/segment/ps-rows.h"

#include "storage/segment/ps-memory-segment.h"
#include "storage/value/ps-bits.h"

enum { VECTOR_BYTES = 64 };

void ps_report_damage(guint64 segment, PsPins *pins) {
  if (ps_id_is_of_memory(segment))
    ps_pins_fail(pins, g_error_new(PS_ERROR, PS_ERROR_UNAVAILABLE,
                                   "the fresh records that were found are elsewhere; try again"));
  ps_pins_fail(pins, g_error_new(PS_ERROR, PS_ERROR_CORRUPT,
                                 "segment %016" G_GINT64_MODIFIER
                                 "x is damaged or missing; roll the table back, or load it again "
                                 "under a new --load-id",
                                 segment));
}

GBytes *ps_row_read(const PsSegment *segment, PsFamily family, const GString *key, PsPins *pins,
                    PsReader *reader) {
  GBytes *row;
  GError *error = NULL;
  if (ps_id_is_of_memory(segment->id))
    row = ps_memory_segment_read(segment->id, family, key);
  else if (!ps_database_get(segment->shard, family, key, &row, &error))
    ps_pins_fail(pins, error);
  if (row == NULL) {
    ps_report_damage(segment->id, pins);
    return NULL;
  }
  *reader = (PsReader){g_bytes_get_data(row, NULL), g_bytes_get_size(row), FALSE};
  pins->n_reads++;
  pins->n_bytes_read += reader->n_left;
  return row;
}

GBytes *ps_numbered_row_read(const PsSegment *segment, PsFamily family, guint32 column,
                             PsRowTag tag, guint32 number, PsPins *pins, PsReader *reader) {
  g_autoptr(GString) key = g_string_new(NULL);
  ps_row_key(key, segment->id, column, tag, number);
  return ps_row_read(segment, family, key, pins, reader);
}

PsParcel ps_parcel_init(gsize n_bytes, guint n_parts) {
  n_bytes += (gsize)n_parts * VECTOR_BYTES;
  return (PsParcel){g_aligned_alloc(1, n_bytes, VECTOR_BYTES), n_bytes, 0};
}

gpointer ps_parcel_take(PsParcel *parcel, gsize n_bytes) {
  gpointer part = parcel->bytes + parcel->n_used;
  parcel->n_used += ps_round_up(n_bytes, VECTOR_BYTES);
  g_assert(parcel->n_used <= parcel->n_bytes);
  return part;
}

gpointer ps_parcel_finish(PsParcel *parcel, gboolean is_sound, const PsCacheKey *key,
                          PsPins *pins) {
  if (is_sound) return ps_cache_add(pins, key, parcel->bytes, parcel->n_bytes, g_aligned_free);
  g_aligned_free(parcel->bytes);
  ps_report_damage(key->owner, pins);
  return NULL;
}

gboolean ps_codes_are_within(const void *codes, guint width, gsize n_codes, guint64 greatest) {
  if (width == sizeof(guint64)) return TRUE; /* such codes never index anything */
  guint32 seen = 0;
  for (gsize i = 0; width == 1 && i < n_codes; i++) seen = MAX(seen, ((const guint8 *)codes)[i]);
  for (gsize i = 0; width == 2 && i < n_codes; i++) seen = MAX(seen, ((const guint16 *)codes)[i]);
  for (gsize i = 0; width == 4 && i < n_codes; i++) seen = MAX(seen, ((const guint32 *)codes)[i]);
  return seen <= greatest;
}

static gsize texts_bytes(PsReader reader, guint32 n_texts) {
  gsize n_left = reader.n_left;
  for (guint32 i = 0; i < n_texts; i++) ps_take_text(&reader);
  return n_left - reader.n_left;
}

guint32 ps_take_data_count(PsReader *reader, PsType type, gsize *n_bytes) {
  guint32 n_data = ps_take_u32(reader);
  if (!ps_reader_has(reader, n_data, 1)) return 0;
  *n_bytes += n_data * sizeof(PsDatum) + (type.kind == PS_TEXT ? texts_bytes(*reader, n_data) : 0);
  return n_data;
}

PsDatum *ps_take_data(PsReader *reader, PsType type, guint32 n_data, PsParcel *parcel) {
  PsDatum *data = ps_parcel_take(parcel, n_data * sizeof *data);
  if (type.kind != PS_TEXT) {
    ps_take_planes(reader, data, n_data, sizeof(gint64));
    return data;
  }
  const char *first = (const char *)reader->next;
  char *copy = ps_parcel_take(parcel, 0);
  for (guint32 i = 0; i < n_data && !reader->failed; i++) {
    data[i].text = copy + ((const char *)reader->next - first);
    ps_take_text(reader);
  }
  gsize n_bytes = (gsize)((const char *)reader->next - first);
  memcpy(ps_parcel_take(parcel, n_bytes), first, n_bytes);
  return data;
}

const PsSortedData *ps_sorted_data_get(const PsSegmentColumn *column, PsRowTag tag, PsPins *pins) {
  const PsStoredColumn *stored = column->stored;
  gboolean is_dictionary = tag == PS_ROW_DICTIONARY;
  PsCacheKey key = {column->segment->id, 0, stored->id,
                    is_dictionary ? PS_CACHED_DICTIONARY : PS_CACHED_DIRECTORY,
                    column->coding.type};
  PsSortedData *sorted = ps_cache_find(pins, &key);
  if (sorted != NULL) return sorted;

  PsReader reader;
  g_autoptr(GBytes) row =
      ps_numbered_row_read(column->segment, is_dictionary ? PS_FAMILY_DATA : PS_FAMILY_INDEX,
                           stored->id, tag, 0, pins, &reader);
  if (row == NULL) return NULL;
  gsize n_bytes = sizeof *sorted;
  guint32 n_data = ps_take_data_count(&reader, stored->type, &n_bytes);
  PsParcel parcel = ps_parcel_init(n_bytes, 3);
  sorted = ps_parcel_take(&parcel, sizeof *sorted);
  *sorted = (PsSortedData){n_data, ps_take_data(&reader, stored->type, n_data, &parcel)};
  for (guint32 i = 0; ps_column_is_widened(column) && i < n_data; i++)
    ps_ordinal_widen(sorted->data[i].ordinal, stored->type, key.type, &sorted->data[i].ordinal);
  gboolean is_whole = !is_dictionary || n_data == stored->max_code + 1;
  return ps_parcel_finish(&parcel, is_whole && ps_reader_is_done(&reader), &key, pins);
}
