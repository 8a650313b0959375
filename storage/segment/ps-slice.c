#include "storage/segment/ps-slice.h"

#include "storage/segment/ps-rows.h"

const guint64 *ps_slice_dead(const PsSlice *slice, PsDatabase *shard, PsPins *pins) {
  if (slice->dead != NULL) return slice->dead;
  PsCacheKey key = {slice->mask_file, slice->mask_number, 0, PS_CACHED_DEAD, {0}};
  const guint64 *dead = ps_cache_find(pins, &key);
  if (dead != NULL) return dead;

  PsReader reader;
  const PsSegment file = {.id = slice->mask_file, .shard = shard};
  g_autoptr(GBytes) row = ps_numbered_row_read(&file, PS_FAMILY_INDEX, PS_HEADER_COLUMN,
                                               PS_ROW_DEAD, slice->mask_number, pins, &reader);
  if (row == NULL) return NULL;
  gsize n_bytes = ps_slice_n_words(slice) * sizeof *dead;
  PsParcel parcel = ps_parcel_init(n_bytes, 1);
  ps_take(&reader, ps_parcel_take(&parcel, n_bytes), n_bytes);
  return ps_parcel_finish(&parcel, ps_reader_is_done(&reader), &key, pins);
}

void ps_slice_write_dead(const PsSlice *slice, const guint64 *dead, PsSstWriter *file) {
  g_autoptr(GString) key = g_string_new(NULL);
  g_autoptr(GString) value = g_string_new(NULL);
  ps_row_key(key, slice->mask_file, PS_HEADER_COLUMN, PS_ROW_DEAD, slice->mask_number);
  ps_put(value, dead, ps_slice_n_words(slice) * sizeof *dead);
  ps_sst_writer_put(file, key, value);
}
