#include "storage/catalog/ps-upsert.h"

#include "storage/segment/ps-key-index.h"

typedef struct {
  char *path;
  PsSstWriter *writer; /* NULL until its shard has a mask */
  guint32 n_masks;
} MaskFile;

struct PsUpsert {
  PsStore *store;
  const PsSchema *schema;
  guint64 serial;
  PsPins pins;
  MaskFile files[PS_MAX_SHARDS];
};

PsUpsert *ps_upsert_new(PsStore *store, const PsSchema *schema, guint64 serial) {
  PsUpsert *upsert = g_new(PsUpsert, 1);
  *upsert = (PsUpsert){
      .store = store, .schema = schema, .serial = serial, .pins = ps_pins_init(store->cache)};
  return upsert;
}

void ps_upsert_free(PsUpsert *upsert) {
  for (guint i = 0; i < upsert->store->n_shards; i++) {
    g_clear_pointer(&upsert->files[i].writer, ps_sst_writer_free);
    g_free(upsert->files[i].path);
  }
  ps_pins_clear(&upsert->pins);
  g_free(upsert);
}

static const PsKeyIndex *index_of(PsUpsert *upsert, const PsSlice *slice) {
  const PsSegment *segment =
      ps_segment_get(upsert->store->shards[slice->shard], slice->segment, &upsert->pins);
  return segment != NULL ? ps_key_index_get(segment, upsert->schema, &upsert->pins) : NULL;
}

/* Sets the bits in @dead of the records of @stored that @added has too, and counts the new ones. */
static guint32 mark_common(PsUpsert *upsert, const PsSlice *stored, const PsSlice *added,
                           guint64 *dead) {
  /* Looking up the keys of the smaller slice keeps many small appends cheap. */
  gboolean walks_stored = stored->n_records < added->n_records;
  const PsSlice *walked = walks_stored ? stored : added, *searched = walks_stored ? added : stored;
  const PsKeyIndex *walked_keys = index_of(upsert, walked),
                   *searched_keys = index_of(upsert, searched);
  if (walked_keys == NULL || searched_keys == NULL) return 0;

  const PsSegmentRange range = {NULL, searched->start, searched->n_records};
  guint32 n_marked = 0;
  for (guint32 position = walked->start; position < walked->start + walked->n_records; position++) {
    gsize n_bytes;
    guint32 found;
    const char *key = ps_key_index_key_at(walked_keys, position, &n_bytes);
    if (!ps_key_index_find(searched_keys, &range, key, n_bytes, &found)) continue;
    guint32 bit = (walks_stored ? position : found) - ps_slice_first_word(stored) * 64;
    n_marked += !ps_bits_get(dead, bit);
    ps_bits_set(dead, bit);
  }
  return n_marked;
}

static void save_mask(PsUpsert *upsert, PsSlice *slice, const guint64 *dead) {
  MaskFile *file = &upsert->files[slice->shard];
  if (file->writer == NULL) {
    g_autofree char *folder = ps_store_staging_folder(upsert->store, upsert->serial);
    file->path = g_strdup_printf("%s/masks-%u.sst", folder, slice->shard);
    file->writer = ps_sst_writer_new(file->path);
  }
  slice->mask_file = ps_mask_file_id(upsert->serial, slice->shard);
  slice->mask_number = file->n_masks++;
  ps_slice_write_dead(slice, dead, file->writer);
}

static void upsert_slice(PsUpsert *upsert, PsSlice *slice, const GArray *added) {
  g_autofree guint64 *dead = g_new0(guint64, ps_slice_n_words(slice));
  if (slice->n_dead > 0) {
    const guint64 *earlier =
        ps_slice_dead(slice, upsert->store->shards[slice->shard], &upsert->pins);
    if (earlier == NULL) return;
    memcpy(dead, earlier, ps_slice_n_words(slice) * sizeof *dead);
  }
  guint32 n_marked = 0;
  for (guint i = 0; i < added->len; i++) {
    const PsSlice *fresh = &g_array_index(added, PsSlice, i);
    if (fresh->shard == slice->shard) n_marked += mark_common(upsert, slice, fresh, dead);
    ps_pins_release(&upsert->pins, 0);
  }
  slice->n_dead += n_marked;
  if (n_marked > 0 && slice->n_dead < slice->n_records) save_mask(upsert, slice, dead);
}

gboolean ps_upsert_partition(PsUpsert *upsert, GArray *stored, const GArray *added,
                             GError **error) {
  for (guint i = 0; i < stored->len && upsert->pins.error == NULL; i++)
    upsert_slice(upsert, &g_array_index(stored, PsSlice, i), added);
  return ps_pins_check(&upsert->pins, error);
}

gboolean ps_upsert_finish(PsUpsert *upsert, GError **error) {
  for (guint shard = 0; shard < upsert->store->n_shards; shard++) {
    const MaskFile *file = &upsert->files[shard];
    const char *const paths[PS_N_FAMILIES] = {[PS_FAMILY_INDEX] = file->path};
    if (file->writer != NULL &&
        (!ps_sst_writer_finish(file->writer, error) ||
         !ps_store_ingest(upsert->store, shard, ps_mask_file_id(upsert->serial, shard), paths,
                          error)))
      return FALSE;
  }
  return TRUE;
}
