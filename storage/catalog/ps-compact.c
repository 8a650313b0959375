#include "storage/catalog/ps-compact.h"

enum {
  FAN_IN = 4,     /* so many slices of about one size are merged */
  DEAD_SHARE = 4, /* a slice is rewritten once one record in this many is dead */
};

/* By shard, then from few live records to many. */
static int compare_sizes(gconstpointer left, gconstpointer right) {
  const PsSlice *a = left, *b = right;
  if (a->shard != b->shard) return a->shard < b->shard ? -1 : 1;
  return (ps_slice_n_live(a) > ps_slice_n_live(b)) - (ps_slice_n_live(a) < ps_slice_n_live(b));
}

static gboolean is_wasteful(const PsSlice *slice, gboolean is_thorough) {
  return slice->n_dead > 0 && (is_thorough || slice->n_dead >= slice->n_records / DEAD_SHARE);
}

/* Appends to @group some of one shard's @slices that fit a segment. A slice is merged only with
 * others that add up to it, so a record is rewritten a logarithmic number of times.
 * Returns: their live records. */
static guint32 choose_group(const PsSlice *slices, guint n_slices, gboolean is_thorough,
                            GArray *group) {
  guint n_chosen = 0;
  guint32 n_smaller = 0, n_records = 0;
  for (guint i = 0; i < n_slices; n_smaller += ps_slice_n_live(&slices[i++])) {
    guint32 n_live = ps_slice_n_live(&slices[i]);
    if (n_smaller + n_live > PS_MAX_SEGMENT_RECORDS) break;
    if (is_wasteful(&slices[i], is_thorough) ||
        (is_thorough ? i > 0 : i + 1 >= FAN_IN && n_live <= n_smaller)) {
      n_chosen = i + 1;
      n_records = n_smaller + n_live;
    }
  }
  g_array_append_vals(group, slices, n_chosen);
  for (guint i = 0; n_chosen == 0 && i < n_slices; i++) {
    if (!is_wasteful(&slices[i], is_thorough)) continue;
    g_array_append_vals(group, &slices[i], 1);
    return ps_slice_n_live(&slices[i]);
  }
  return n_records;
}

PsVersion *ps_compaction_choose(const PsVersion *version, guint n_shards, gboolean is_thorough) {
  PsVersion *chosen = ps_version_new(version->schema);
  g_autofree guint32 *n_records = g_new0(guint32, n_shards);
  for (guint i = 0; i < version->partitions->len; i++) {
    const PsPartition *partition = version->partitions->pdata[i];
    g_autoptr(GArray) sorted = g_array_copy(partition->slices);
    g_array_sort(sorted, compare_sizes);
    const PsSlice *slices = (const PsSlice *)sorted->data;
    GArray *group = ps_version_add_partition(chosen, partition->name, NULL)->slices;
    for (guint from = 0, to = 0; from < sorted->len; from = to) {
      guint shard = slices[from].shard;
      while (to < sorted->len && slices[to].shard == shard) to++;
      if (n_records[shard] < PS_MAX_SHARED_SEGMENT_RECORDS)
        n_records[shard] += choose_group(slices + from, to - from, is_thorough, group);
    }
  }
  ps_version_seal(chosen);
  return chosen;
}

static gboolean add_live(PsStore *store, const PsSlice *slice, PsSegmentDraft *draft,
                         GError **error) {
  g_auto(PsPins) pins = ps_pins_init(store->cache);
  PsDatabase *database = store->shards[slice->shard];
  const guint64 *dead = slice->n_dead > 0 ? ps_slice_dead(slice, database, &pins) : NULL;
  if (!ps_pins_check(&pins, error)) return FALSE;
  g_autofree guint32 *positions = g_new(guint32, slice->n_records);
  guint32 n_positions = 0;
  for (guint32 position = slice->start; position < slice->start + slice->n_records; position++)
    if (dead == NULL || !ps_slice_is_dead(slice, dead, position))
      positions[n_positions++] = position;
  return ps_segment_draft_add_stored(draft, database, slice->segment, positions, n_positions,
                                     error);
}

static guint64 count_live(const PsPartition *partition, guint shard) {
  guint64 n_records = 0;
  for (guint i = 0; i < partition->slices->len; i++) {
    const PsSlice *slice = &g_array_index(partition->slices, PsSlice, i);
    if (slice->shard == shard) n_records += ps_slice_n_live(slice);
  }
  return n_records;
}

gboolean ps_compaction_run(PsStore *store, const PsVersion *chosen, guint shard,
                           PsRewriter *rewriter, GString *moves, GError **error) {
  for (guint next = 0; next < chosen->partitions->len;) {
    g_autoptr(PsSegmentDraft) draft = ps_segment_draft_new(chosen->schema, store->cache);
    for (; next < chosen->partitions->len; next++) {
      const PsPartition *partition = chosen->partitions->pdata[next];
      if (!ps_draft_has_room(draft, count_live(partition, shard))) break;
      for (guint i = 0; i < partition->slices->len; i++) {
        const PsSlice *slice = &g_array_index(partition->slices, PsSlice, i);
        if (slice->shard != shard) continue;
        if (!add_live(store, slice, draft, error)) return FALSE;
        ps_put_move(moves, slice, NULL);
      }
    }
    if (!ps_rewriter_add(rewriter, draft, moves, error)) return FALSE;
  }
  return TRUE;
}
