#include "storage/catalog/ps-erase.h"

#include "storage/schema/ps-fields.h"
#include "storage/segment/ps-key-index.h"

/* A column that has never had a value may be a group in another version, or have a type there. */
static gboolean unite_fields(PsSchema *all, PsColumn *known, const PsSchema *older,
                             const PsColumn *was, GError **error) {
  if (ps_type_widens_to(known->type, was->type)) known->type = was->type;
  if (ps_field_is_group(was) && ps_schema_is_untyped(all, known)) ps_schema_make_group(all, known);
  return ps_field_is_group(known) == ps_field_is_group(was) || ps_schema_is_untyped(older, was) ||
         ps_fail(error, PS_ERROR_REFUSED,
                 "\"%s\" is a group in one kept version and a column in another, so they cannot be "
                 "rewritten together; let the older go with `promsel alter --keep-versions 1`",
                 was->name);
}

static gboolean admit_field(PsSchema *all, const PsColumn *was, GError **error) {
  PsColumn field = *was;
  const PsColumn *group = ps_schema_column(all, field.parent_id);
  g_autofree char *unspeakable = g_strdup_printf(" %u", field.id);
  g_autofree char *path = field.name = ps_field_path(group, unspeakable);
  if (group != NULL) field.multi = field.is_repeated || group->multi;
  field.is_anonymous = FALSE;
  return ps_schema_add(all, &field, error) != NULL;
}

static gboolean admit_fields(PsSchema *all, const PsSchema *older, GError **error) {
  g_autoptr(GPtrArray) fields = ps_schema_list_fields(older);
  for (guint i = 0; i < fields->len; i++) {
    const PsColumn *was = fields->pdata[i];
    PsColumn *known = (PsColumn *)ps_schema_column(all, was->id);
    if (known != NULL ? !unite_fields(all, known, older, was, error)
                      : !admit_field(all, was, error))
      return FALSE;
  }
  return TRUE;
}

static int compare_masked(gconstpointer a, gconstpointer b) {
  return ps_slice_compare_masked(a, b);
}

static void drop_repeats(GArray *slices) {
  g_array_sort(slices, compare_masked);
  PsSlice *all = (PsSlice *)slices->data;
  guint n_kept = 0;
  for (guint i = 0; i < slices->len; i++)
    if (n_kept == 0 || ps_slice_compare_masked(&all[n_kept - 1], &all[i]) != 0)
      all[n_kept++] = all[i];
  g_array_set_size(slices, n_kept);
}

PsVersion *ps_editions_unite(const GPtrArray *editions, GError **error) {
  g_autoptr(PsSchema) schema = ps_schema_copy(((const PsVersion *)editions->pdata[0])->schema);
  for (guint i = 1; i < editions->len; i++)
    if (!admit_fields(schema, ((const PsVersion *)editions->pdata[i])->schema, error)) return NULL;
  if (!ps_schema_seal(schema, error)) return NULL;

  PsVersion *all = ps_version_new(schema);
  g_autoptr(GHashTable) partitions = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < editions->len; i++) {
    const PsVersion *edition = editions->pdata[i];
    for (guint k = 0; k < edition->placed->len; k++) {
      const PsPlacedSlice *placed = &g_array_index(edition->placed, PsPlacedSlice, k);
      const PsPartition *partition = edition->partitions->pdata[placed->partition];
      ps_version_add_slice(all, partitions, partition->name, &placed->slice);
    }
  }
  for (guint i = 0; i < all->partitions->len; i++)
    drop_repeats(((PsPartition *)all->partitions->pdata[i])->slices);
  ps_version_seal(all);
  return all;
}

/* One segment on its way to its successor. */
typedef struct {
  const PsErasure *erasure;
  const PsPlacedSlice *slices; /* all that any edition has of it */
  guint n_slices;
  PsPins pins;
  const PsSegment *segment;
  GArray *kept; /* guint32 positions */
  gboolean loses_any;
} Sifting;

static void sifting_clear(Sifting *sifting) {
  ps_pins_clear(&sifting->pins);
  g_array_unref(sifting->kept);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sifting, sifting_clear)

static gboolean is_in_use(const Sifting *sifting, const PsSegmentRange *range) {
  for (guint i = 0; i < sifting->n_slices; i++)
    if (sifting->slices[i].slice.start == range->start) return TRUE;
  return FALSE;
}

static void sift_range(Sifting *sifting, const PsSegmentRange *range) {
  const PsErasure *erasure = sifting->erasure;
  const PsKeyIndex *keys =
      g_hash_table_contains(erasure->partitions, range->partition)
          ? ps_key_index_get(sifting->segment, erasure->all->schema, &sifting->pins)
          : NULL;
  gboolean keeps_any = is_in_use(sifting, range);
  for (guint32 position = range->start; position < range->start + range->n_records; position++) {
    PsRecordHash record =
        keys != NULL ? ps_key_index_hash_at(keys, range, position) : (PsRecordHash){0};
    gboolean is_erased = keys != NULL && g_array_binary_search((GArray *)erasure->records, &record,
                                                               ps_record_hash_compare, NULL);
    sifting->loses_any |= is_erased;
    if (keeps_any && !is_erased) g_array_append_val(sifting->kept, position);
  }
}

/* Older editions read it too, so each column keeps the type that it was stored with. */
static PsSchema *schema_as_stored(const PsSchema *all, const PsSegment *segment, GError **error) {
  g_autoptr(PsSchema) schema = ps_schema_copy(all);
  for (guint32 i = 0; i < segment->header.n_columns; i++) {
    const PsStoredColumn *stored = &segment->header.columns[i];
    PsColumn *column = (PsColumn *)ps_schema_column(schema, stored->id);
    if (column == NULL || stored->id == PS_RECORD_NUMBER_COLUMN) continue;
    column->type = stored->type;
    if (!column->multi && (stored->flags & PS_STORED_REPEATS))
      ps_field_set_mode(column, PS_MODE_REPEATED);
    if (!ps_type_is_number(column->type)) column->role = PS_ROLE_ATTRIBUTE;
  }
  return ps_schema_seal(schema, error) ? g_steal_pointer(&schema) : NULL;
}

/* @placing is that of the successor, @id. */
static void move_slice(Sifting *sifting, const PsPlacedSlice *placed, guint64 id,
                       const PsPlacing *placing, PsRewriter *rewriter, GString *moves) {
  const PsSlice *was = &placed->slice;
  const guint32 *kept = (const guint32 *)sifting->kept->data;
  guint32 from = ps_positions_seek(kept, 0, sifting->kept->len, was->start),
          to = ps_positions_seek(kept, from, sifting->kept->len, was->start + was->n_records);
  g_assert(from == to || placing->position_of != NULL);
  PsSlice now = {id != 0 ? id : was->segment, .shard = was->shard, G_MAXUINT32, to - from};
  for (guint32 i = from; i < to; i++) now.start = MIN(now.start, placing->position_of[i]);
  const guint64 *old = was->n_dead > 0 && from < to
                           ? ps_slice_dead(was, sifting->segment->shard, &sifting->pins)
                           : NULL;
  g_autofree guint64 *dead = old != NULL ? g_new0(guint64, ps_slice_n_words(&now)) : NULL;
  for (guint32 i = from; old != NULL && i < to; i++) {
    if (!ps_slice_is_dead(was, old, kept[i])) continue;
    ps_bits_set(dead, placing->position_of[i] - ps_slice_first_word(&now) * 64);
    now.n_dead++;
  }
  ps_rewriter_mask(rewriter, &now, dead);
  ps_put_move(moves, was, &now);
}

static gboolean erase_from_segment(PsStore *store, Sifting *sifting, PsRewriter *rewriter,
                                   GString *moves, GError **error) {
  const PsSlice *first = &sifting->slices->slice;
  const PsSegment *segment = sifting->segment =
      ps_segment_get(store->shards[first->shard], first->segment, &sifting->pins);
  for (guint32 i = 0; segment != NULL && i < segment->header.n_ranges; i++)
    sift_range(sifting, &segment->header.ranges[i]);
  if (!ps_pins_check(&sifting->pins, error) || segment == NULL) return FALSE;
  if (!sifting->loses_any) return TRUE;

  g_autoptr(PsSchema) schema = schema_as_stored(sifting->erasure->all->schema, segment, error);
  if (schema == NULL) return FALSE;
  g_autoptr(PsSegmentDraft) draft = ps_segment_draft_new(schema, store->cache);
  g_auto(PsPlacing) placing = {0};
  guint64 id = 0;
  if (sifting->kept->len > 0 && (!ps_segment_draft_add_stored(draft, segment->shard, segment->id,
                                                              (const guint32 *)sifting->kept->data,
                                                              sifting->kept->len, error) ||
                                 (id = ps_rewriter_store(rewriter, draft, &placing, error)) == 0))
    return FALSE;
  for (guint i = 0; i < sifting->n_slices; i++)
    move_slice(sifting, &sifting->slices[i], id, &placing, rewriter, moves);
  return ps_pins_check(&sifting->pins, error);
}

gboolean ps_erase(PsStore *store, const PsErasure *erasure, guint shard, PsRewriter *rewriter,
                  GString *moves, GError **error) {
  const GArray *placed = erasure->all->placed;
  const PsPlacedSlice *all = (const PsPlacedSlice *)placed->data;
  for (guint from = 0, to = 0; from < placed->len && erasure->records->len > 0; from = to) {
    while (to < placed->len && all[to].slice.segment == all[from].slice.segment) to++;
    if (all[from].slice.shard != shard) continue;
    g_auto(Sifting) sifting = {erasure, all + from, to - from, ps_pins_init(store->cache),
                               .kept = g_array_new(FALSE, FALSE, sizeof(guint32))};
    if (!erase_from_segment(store, &sifting, rewriter, moves, error)) return FALSE;
  }
  return TRUE;
}

static void find_live_in(const PsErasure *erasure, const PsSlice *slice, const char *partition,
                         PsDatabase *database, PsPins *pins, GArray *indexes) {
  const PsSegment *segment = ps_segment_get(database, slice->segment, pins);
  const PsKeyIndex *keys =
      segment != NULL ? ps_key_index_get(segment, erasure->all->schema, pins) : NULL;
  const guint64 *dead = slice->n_dead > 0 ? ps_slice_dead(slice, database, pins) : NULL;
  PsSegmentRange range = {(char *)partition, slice->start, slice->n_records};
  for (guint32 position = range.start;
       pins->error == NULL && position < range.start + range.n_records; position++) {
    if (dead != NULL && ps_slice_is_dead(slice, dead, position)) continue;
    PsRecordHash record = ps_key_index_hash_at(keys, &range, position);
    guint index;
    if (g_array_binary_search((GArray *)erasure->records, &record, ps_record_hash_compare, &index))
      g_array_append_val(indexes, index);
  }
}

gboolean ps_erasure_find_live(PsStore *store, const PsErasure *erasure, guint shard,
                              GArray *indexes, GError **error) {
  g_auto(PsPins) pins = ps_pins_init(store->cache);
  const PsVersion *version = erasure->all;
  for (guint i = 0; i < version->placed->len && erasure->records->len > 0; i++) {
    const PsPlacedSlice *placed = &g_array_index(version->placed, PsPlacedSlice, i);
    const char *partition =
        ((const PsPartition *)version->partitions->pdata[placed->partition])->name;
    if (placed->slice.shard == shard && g_hash_table_contains(erasure->partitions, partition))
      find_live_in(erasure, &placed->slice, partition, store->shards[shard], &pins, indexes);
    ps_pins_release(&pins, 0);
  }
  return ps_pins_check(&pins, error);
}
