#include "storage/catalog/ps-upsert.h"

#include "storage/catalog/ps-rewriter.h"
#include "storage/segment/ps-key-index.h"

typedef struct {
  PsStore *store;
  const PsSchema *schema;
  guint64 serial;
  PsRewriter *rewriter;
  PsPins pins;
} Upsert;

static void upsert_clear(Upsert *upsert) {
  g_clear_pointer(&upsert->rewriter, ps_rewriter_free);
  ps_pins_clear(&upsert->pins);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Upsert, upsert_clear)

static const PsKeyIndex *index_of(Upsert *upsert, const PsSlice *slice) {
  const PsSegment *segment =
      ps_segment_get(upsert->store->shards[slice->shard], slice->segment, &upsert->pins);
  return segment != NULL ? ps_key_index_get(segment, upsert->schema, &upsert->pins) : NULL;
}

/* Sets the bits in @dead of the records of @stored that @added has too, and counts the new ones. */
static guint32 mark_common(Upsert *upsert, const PsSlice *stored, const PsSlice *added,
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

/* Returns: whether @slice loses records to the load's slices among @all. */
static gboolean upsert_slice(Upsert *upsert, PsSlice *slice, const GArray *all) {
  g_autofree guint64 *dead = g_new0(guint64, ps_slice_n_words(slice));
  if (slice->n_dead > 0) {
    const guint64 *earlier =
        ps_slice_dead(slice, upsert->store->shards[slice->shard], &upsert->pins);
    if (earlier == NULL) return FALSE;
    memcpy(dead, earlier, ps_slice_n_words(slice) * sizeof *dead);
  }
  guint32 n_marked = 0;
  for (guint i = 0; i < all->len; i++) {
    const PsSlice *fresh = &g_array_index(all, PsSlice, i);
    if (fresh->shard != slice->shard || ps_slice_serial(fresh) != upsert->serial) continue;
    n_marked += mark_common(upsert, slice, fresh, dead);
    ps_pins_release(&upsert->pins, 0);
  }
  slice->n_dead += n_marked;
  if (n_marked > 0) ps_rewriter_mask(upsert->rewriter, slice, dead);
  ps_pins_release(&upsert->pins, 0);
  return n_marked > 0;
}

static gboolean upsert_shard(PsStore *store, const PsVersion *overlap, guint shard, guint64 serial,
                             GArray *changed, GError **error) {
  g_auto(Upsert) upsert = {store, overlap->schema, serial,
                           ps_rewriter_new(store, shard, serial, error),
                           ps_pins_init(store->cache)};
  if (upsert.rewriter == NULL) return FALSE;
  for (guint i = 0; i < overlap->partitions->len; i++) {
    const GArray *slices = ((const PsPartition *)overlap->partitions->pdata[i])->slices;
    for (guint k = 0; k < slices->len && upsert.pins.error == NULL; k++) {
      PsSlice slice = g_array_index(slices, PsSlice, k);
      if (slice.shard == shard && ps_slice_serial(&slice) != serial &&
          upsert_slice(&upsert, &slice, slices))
        g_array_append_val(changed, slice);
    }
  }
  return ps_pins_check(&upsert.pins, error) && ps_rewriter_finish(upsert.rewriter, error);
}

gboolean ps_upsert(PsStore *store, const PsVersion *overlap, PsShardSet shards, guint64 serial,
                   GArray *changed, GError **error) {
  PS_FOR_EACH_SHARD (shard, &shards) {
    if (!upsert_shard(store, overlap, shard, serial, changed, error)) return FALSE;
  }
  return TRUE;
}
