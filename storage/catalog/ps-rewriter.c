/* A move is two slices and a partition's name. The first slice is zeros if it adds one, and only
 * then is the name given. */
#include "storage/catalog/ps-rewriter.h"

#include "storage/segment/ps-memory-segment.h"
#include "storage/shard/ps-files.h"
#include "storage/shard/ps-inventory.h"

enum { SEGMENTS_PER_SHARD = PS_MAX_LOAD_SEGMENTS / PS_MAX_SHARDS };

struct PsRewriter {
  PsStore *store;
  guint shard;
  guint64 serial;
  char *folder, *mask_path;
  PsSstWriter *masks; /* NULL until there is one */
  guint32 n_segments, n_masks;
};

PsRewriter *ps_rewriter_new(PsStore *store, guint shard, guint64 serial, GError **error) {
  char *folder = ps_store_make_scratch(store, error);
  if (folder == NULL) return NULL;
  PsRewriter rewriter = {
      store, shard, serial, folder, g_build_filename(folder, "masks.sst", NULL), .masks = NULL};
  return g_memdup2(&rewriter, sizeof rewriter);
}

void ps_rewriter_free(PsRewriter *rewriter) {
  g_clear_pointer(&rewriter->masks, ps_sst_writer_free);
  ps_remove_tree(rewriter->folder);
  g_free(rewriter->folder);
  g_free(rewriter->mask_path);
  g_free(rewriter);
}

guint64 ps_rewriter_store(PsRewriter *rewriter, PsSegmentDraft *draft, PsPlacing *placing,
                          GError **error) {
  guint32 nth = rewriter->n_segments++;
  if (nth == SEGMENTS_PER_SHARD)
    return ps_fail(error, PS_ERROR_LIMIT,
                   "one change can rewrite %d segments of a shard; choose fewer partitions",
                   SEGMENTS_PER_SHARD);
  guint64 id = ps_segment_id(rewriter->serial, rewriter->shard * SEGMENTS_PER_SHARD + nth);
  g_autofree char *index = g_strdup_printf("%s/%u-index.sst", rewriter->folder, nth);
  g_autofree char *data = g_strdup_printf("%s/%u-data.sst", rewriter->folder, nth);
  const char *const paths[PS_N_FAMILIES] = {index, data};
  PsSegmentInput input = ps_segment_draft_input(draft, id);
  return ps_segment_write_placing(&input, paths, placing, error) &&
                 ps_store_ingest(rewriter->store, rewriter->shard, id, paths, error)
             ? id
             : 0;
}

guint64 ps_take_serial(PsReader *reader) {
  guint64 serial = ps_take_u64(reader);
  reader->failed |= serial == 0 || serial > PS_MAX_LOAD_SERIAL;
  return serial;
}

void ps_put_slice(GString *out, const PsSlice *slice) {
  ps_put_u64(out, slice->segment);
  ps_put_u64(out, slice->mask_file);
  ps_put_u32(out, slice->mask_number);
  ps_put_u32(out, slice->shard);
  ps_put_u32(out, slice->start);
  ps_put_u32(out, slice->n_records);
  ps_put_u32(out, slice->n_dead);
}

PsSlice ps_take_slice(PsReader *reader, guint n_shards) {
  PsSlice slice = {.segment = ps_take_u64(reader)};
  slice.mask_file = ps_take_u64(reader);
  slice.mask_number = ps_take_u32(reader);
  slice.shard = ps_take_u32(reader);
  slice.start = ps_take_u32(reader);
  slice.n_records = ps_take_u32(reader);
  slice.n_dead = ps_take_u32(reader);
  reader->failed |= slice.shard >= n_shards || slice.n_dead > slice.n_records ||
                    slice.n_records > G_MAXUINT32 - slice.start ||
                    ps_id_is_of_memory(slice.segment) || ps_id_is_of_memory(slice.mask_file);
  return slice;
}

static void put_move(GString *moves, const PsSlice *was, const PsSlice *now, const char *name) {
  static const PsSlice none;
  ps_put_slice(moves, was != NULL ? was : &none);
  ps_put_slice(moves, now != NULL ? now : &none);
  ps_put_text(moves, name);
}

void ps_put_move(GString *moves, const PsSlice *was, const PsSlice *now) {
  put_move(moves, was, now, "");
}

gboolean ps_rewriter_add(PsRewriter *rewriter, PsSegmentDraft *draft, GString *moves,
                         GError **error) {
  if (ps_segment_draft_count(draft) == 0) return TRUE;
  g_auto(PsPlacing) placing = {0};
  guint64 id = ps_rewriter_store(rewriter, draft, &placing, error);
  for (guint32 i = 0; id != 0 && i < placing.header.n_ranges; i++) {
    const PsSegmentRange *range = &placing.header.ranges[i];
    put_move(moves, NULL, &(PsSlice){id, .shard = rewriter->shard, range->start, range->n_records},
             range->partition);
  }
  return id != 0;
}

void ps_rewriter_mask(PsRewriter *rewriter, PsSlice *slice, const guint64 *dead) {
  slice->dead = NULL;
  slice->mask_file = slice->mask_number = 0;
  if (slice->n_dead == 0 || ps_slice_n_live(slice) == 0) return;
  if (rewriter->masks == NULL) rewriter->masks = ps_sst_writer_new(rewriter->mask_path);
  slice->mask_file = ps_mask_file_id(rewriter->serial, rewriter->shard);
  slice->mask_number = rewriter->n_masks++;
  ps_slice_write_dead(slice, dead, rewriter->masks);
}

gboolean ps_rewriter_finish(PsRewriter *rewriter, GError **error) {
  const char *const paths[PS_N_FAMILIES] = {[PS_FAMILY_INDEX] = rewriter->mask_path};
  return rewriter->masks == NULL ||
         (ps_sst_writer_finish(rewriter->masks, error) &&
          ps_store_ingest(rewriter->store, rewriter->shard,
                          ps_mask_file_id(rewriter->serial, rewriter->shard), paths, error));
}

typedef struct {
  PsSlice was, now;
  const char *partition;
  gboolean is_merge;
} Move;

/* Replies come in any order, and additions are then sorted by what they add. */
static int compare_moves(gconstpointer left, gconstpointer right) {
  const Move *a = left, *b = right;
  int order = ps_slice_compare_masked(&a->was, &b->was);
  return order != 0 || a->was.segment != 0 ? order : ps_slice_compare(&a->now, &b->now);
}

static gboolean is_of_a_load(const PsVersion *version, guint64 serial) {
  for (guint i = 0; i < version->loads->len; i++)
    if (g_array_index(version->loads, PsLoadMark, i).serial == serial) return TRUE;
  return FALSE;
}

static void absorb(const PsVersion *version, PsPartition *partition, const Move *move) {
  const PsSlice *was = &move->was;
  PsAbsorbed absorbed = {(guint32)ps_slice_serial(was),
                         move->is_merge && was->n_dead == 0 ? was->n_records : 0};
  if (!is_of_a_load(version, absorbed.serial)) {
    if (!move->is_merge) ps_partition_disturb(partition);
    return;
  }
  if (move->now.segment == was->segment && ps_slice_n_live(&move->now) > 0) return;
  if (partition->absorbed == NULL) partition->absorbed = g_array_new(FALSE, FALSE, sizeof absorbed);
  g_array_append_val(partition->absorbed, absorbed);
}

static void move_slices(const PsVersion *version, PsPartition *partition, const GArray *moves) {
  for (guint i = 0; i < partition->slices->len && moves->len > 0; i++) {
    PsSlice *slice = &g_array_index(partition->slices, PsSlice, i);
    const Move *move =
        bsearch(&(Move){.was = *slice}, moves->data, moves->len, sizeof *move, compare_moves);
    if (move == NULL) continue;
    partition->origin = ps_partition_origin(partition);
    absorb(version, partition, move);
    *slice = move->now;
  }
}

static void add_slice(PsVersion *version, GHashTable *partitions, const Move *move) {
  guint64 origin = ps_partition_origin(g_hash_table_lookup(partitions, move->partition));
  ps_version_add_slice(version, partitions, move->partition, &move->now)->origin = origin;
}

PsVersion *ps_version_after_moves(const PsVersion *version, guint n_shards, PsReader reader) {
  g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(Move));
  for (Move move; reader.n_left > 0 && !reader.failed; g_array_append_val(moves, move)) {
    move.was = ps_take_slice(&reader, n_shards);
    move.now = ps_take_slice(&reader, n_shards);
    move.partition = ps_take_text(&reader);
    reader.failed |= !g_utf8_validate(move.partition, -1, NULL);
    move.is_merge = move.now.segment == 0;
  }
  if (reader.failed) return NULL;
  g_array_sort(moves, compare_moves);

  PsVersion *next = ps_version_new_like(version);
  g_autoptr(GHashTable) partitions = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < version->known->len; i++) {
    PsPartition *partition = ps_version_copy_partition(next, version->known->pdata[i]);
    move_slices(version, partition, moves);
    g_hash_table_insert(partitions, partition->name, partition);
  }
  for (guint i = 0; i < moves->len && g_array_index(moves, Move, i).was.segment == 0; i++)
    add_slice(next, partitions, &g_array_index(moves, Move, i));
  ps_version_seal(next);
  return next;
}
