#include "storage/catalog/ps-version.h"

#include "storage/value/ps-time.h"

static void partition_free(gpointer data) {
  PsPartition *partition = data;
  g_free(partition->name);
  g_array_unref(partition->slices);
  g_clear_pointer(&partition->absorbed, g_array_unref);
  g_free(partition);
}

static void load_mark_clear(gpointer data) {
  PsLoadMark *mark = data;
  g_free(mark->fingerprint);
  g_free(mark->load_id);
}

PsVersion *ps_version_new(const PsSchema *schema) {
  PsVersion *version = g_new0(PsVersion, 1);
  g_atomic_ref_count_init(&version->references);
  version->schema = ps_schema_ref(schema);
  version->partitions = g_ptr_array_new();
  version->known = g_ptr_array_new_with_free_func(partition_free);
  version->loads = g_array_new(FALSE, FALSE, sizeof(PsLoadMark));
  g_array_set_clear_func(version->loads, load_mark_clear);
  version->placed = g_array_new(FALSE, FALSE, sizeof(PsPlacedSlice));
  return version;
}

PsVersion *ps_version_ref(const PsVersion *version) {
  g_atomic_ref_count_inc(&((PsVersion *)version)->references);
  return (PsVersion *)version;
}

void ps_version_unref(PsVersion *version) {
  if (!g_atomic_ref_count_dec(&version->references)) return;
  g_free(version->change.action);
  g_free(version->change.detail);
  g_free(version->change.load_id);
  ps_schema_unref(version->schema);
  g_ptr_array_unref(version->partitions);
  g_ptr_array_unref(version->known);
  g_array_unref(version->loads);
  g_array_unref(version->placed);
  g_clear_pointer(&version->positions, g_array_unref);
  g_clear_pointer(&version->held, g_ptr_array_unref);
  g_clear_pointer(&version->base, ps_version_unref);
  g_free(version);
}

PsPartition *ps_version_add_partition(PsVersion *version, const char *name, const GArray *slices) {
  PsPartition *partition = g_new0(PsPartition, 1);
  partition->name = g_strdup(name);
  partition->slices = g_array_new(FALSE, FALSE, sizeof(PsSlice));
  if (slices != NULL) g_array_append_vals(partition->slices, slices->data, slices->len);
  g_ptr_array_add(version->partitions, partition);
  g_ptr_array_add(version->known, partition);
  return partition;
}

PsPartition *ps_version_add_slice(PsVersion *version, GHashTable *partitions, const char *name,
                                  const PsSlice *slice) {
  PsPartition *partition = g_hash_table_lookup(partitions, name);
  if (partition == NULL) {
    partition = ps_version_add_partition(version, name, NULL);
    g_hash_table_insert(partitions, partition->name, partition);
  }
  g_array_append_vals(partition->slices, slice, 1);
  return partition;
}

PsPartition *ps_version_copy_partition(PsVersion *version, const PsPartition *partition) {
  PsPartition *copy = ps_version_add_partition(version, partition->name, partition->slices);
  copy->origin = partition->origin;
  if (partition->absorbed != NULL) copy->absorbed = g_array_copy(partition->absorbed);
  return copy;
}

guint64 ps_partition_origin(const PsPartition *partition) {
  if (partition == NULL) return PS_NO_ORIGIN;
  if (partition->origin != 0) return partition->origin;
  guint64 hash = 0;
  for (guint i = 0; i < partition->slices->len; i++) {
    const PsSlice *slice = &g_array_index(partition->slices, PsSlice, i);
    const guint64 words[] = {hash, slice->segment, slice->start, slice->mask_file};
    hash = XXH3_64bits(words, sizeof words);
  }
  return MAX(hash, PS_NO_ORIGIN + 1);
}

void ps_partition_disturb(PsPartition *partition) {
  for (guint i = 0; partition->absorbed != NULL && i < partition->absorbed->len; i++)
    g_array_index(partition->absorbed, PsAbsorbed, i).n_records = 0;
}

static void copy_change(const PsChange *from, PsChange *to) {
  *to = *from;
  to->action = g_strdup(from->action);
  to->detail = g_strdup(from->detail);
  to->load_id = g_strdup(from->load_id);
}

PsVersion *ps_version_new_like(const PsVersion *version) {
  PsVersion *copy = ps_version_new(version->schema);
  copy->table_id = version->table_id;
  copy_change(&version->change, &copy->change);
  copy->change.n_records = 0;
  copy->undo_to = version->undo_to;
  copy->n_bytes = version->n_bytes;
  copy->live = version->live;
  ps_version_add_loads(copy, (const PsLoadMark *)version->loads->data, version->loads->len);
  return copy;
}

PsVersion *ps_version_copy(const PsVersion *version) {
  PsVersion *copy = ps_version_new_like(version);
  for (guint i = 0; i < version->known->len; i++)
    ps_version_copy_partition(copy, version->known->pdata[i]);
  ps_version_seal(copy);
  return copy;
}

PsVersion *ps_snapshot_new_like(const PsVersion *snapshot) {
  PsVersion *copy = ps_version_new_like(snapshot);
  copy->base = ps_version_ref(snapshot->base);
  copy->positions = g_array_ref(snapshot->positions);
  copy->digest = snapshot->digest;
  return copy;
}

PsVersion *ps_version_at(const PsVersion *edition, const gint64 *positions, guint n_shards) {
  g_autoptr(GArray) reached = g_array_sized_new(FALSE, FALSE, sizeof(gint64), n_shards);
  gboolean has_writes = FALSE;
  for (guint i = 0; i < n_shards; i++) {
    g_array_append_vals(reached, &(gint64){MAX(positions[i], edition->live.folded_us)}, 1);
    has_writes |= positions[i] > edition->live.folded_us;
  }
  if (!has_writes || !ps_version_is_live(edition)) return ps_version_ref(edition);

  PsVersion *snapshot = g_memdup2(edition, sizeof *edition);
  g_atomic_ref_count_init(&snapshot->references);
  copy_change(&edition->change, &snapshot->change);
  ps_schema_ref(edition->schema);
  g_ptr_array_ref(edition->partitions);
  g_ptr_array_ref(edition->known);
  g_array_ref(edition->loads);
  g_array_ref(edition->placed);
  snapshot->base = ps_version_ref(edition);
  XXH128_hash_t digest = ps_version_digest(edition);
  snapshot->digest = XXH3_128bits_withSeed(reached->data, n_shards * sizeof(gint64), digest.low64);
  snapshot->digest.high64 ^= digest.high64;
  snapshot->positions = g_steal_pointer(&reached);
  return snapshot;
}

void ps_version_add_loads(PsVersion *version, const PsLoadMark *marks, guint n_marks) {
  guint n_known = version->loads->len;
  for (guint i = 0; i < n_marks; i++) {
    gboolean is_known = FALSE;
    for (guint k = 0; k < n_known && !is_known; k++)
      is_known = g_array_index(version->loads, PsLoadMark, k).serial == marks[i].serial;
    if (is_known) continue;
    PsLoadMark copy = {marks[i].serial, marks[i].n_slices, g_strdup(marks[i].fingerprint),
                       g_strdup(marks[i].load_id)};
    g_array_append_val(version->loads, copy);
  }
}

static void find_bounds(const PsSchema *schema, PsPartition *partition) {
  PsType type = ps_schema_partition_type(schema);
  partition->least.text = partition->greatest.text = partition->name;
  if (type.kind == PS_TEXT) return;
  PsValue value;
  ps_value_parse(type.kind, partition->name, &value);
  gint64 ordinal = partition->least.ordinal = partition->greatest.ordinal = (gint64)value.number;
  if (ps_schema_column(schema, schema->partition_by)->type.kind != PS_TIMESTAMP) return;
  partition->least.ordinal = ps_instant_from_wall(ordinal * G_TIME_SPAN_DAY, schema->zone);
  gint64 midnight = ps_instant_from_wall((ordinal + 1) * G_TIME_SPAN_DAY, schema->zone);
  PsRelapse relapse = ps_relapse_after(midnight, schema->zone);
  partition->greatest.ordinal = relapse.occurs ? relapse.last : midnight - 1;
}

static int compare_partitions(gconstpointer a, gconstpointer b, gpointer schema) {
  return ps_schema_compare_partitions(schema, (*(PsPartition *const *)a)->name,
                                      (*(PsPartition *const *)b)->name);
}

static int compare_placed(gconstpointer a, gconstpointer b) {
  return ps_slice_compare(&((const PsPlacedSlice *)a)->slice, &((const PsPlacedSlice *)b)->slice);
}

static void drop_empty(PsVersion *version) {
  for (guint i = version->known->len; i-- > 0;) {
    const PsPartition *partition = version->known->pdata[i];
    GArray *slices = partition->slices;
    for (guint k = slices->len; k-- > 0;)
      if (ps_slice_n_live(&g_array_index(slices, PsSlice, k)) == 0) g_array_remove_index(slices, k);
    if (slices->len == 0 && partition->absorbed == NULL)
      g_ptr_array_remove_index_fast(version->known, i);
  }
}

static void forget_ended_loads(PsVersion *version) {
  g_autoptr(GHashTable) serials = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < version->placed->len; i++)
    g_hash_table_add(
        serials,
        GSIZE_TO_POINTER(ps_slice_serial(&g_array_index(version->placed, PsPlacedSlice, i).slice)));
  for (guint i = 0; i < version->known->len; i++) {
    const GArray *absorbed = ((const PsPartition *)version->known->pdata[i])->absorbed;
    for (guint k = 0; absorbed != NULL && k < absorbed->len; k++)
      g_hash_table_add(serials, GSIZE_TO_POINTER(g_array_index(absorbed, PsAbsorbed, k).serial));
  }
  for (guint i = version->loads->len; i-- > 0;)
    if (!g_hash_table_contains(
            serials, GSIZE_TO_POINTER(g_array_index(version->loads, PsLoadMark, i).serial)))
      g_array_remove_index(version->loads, i);
}

void ps_version_seal(PsVersion *version) {
  drop_empty(version);
  g_ptr_array_sort_with_data(version->known, compare_partitions, version->schema);
  g_ptr_array_set_size(version->partitions, 0);
  for (guint i = 0; i < version->known->len; i++)
    if (((const PsPartition *)version->known->pdata[i])->slices->len > 0)
      g_ptr_array_add(version->partitions, version->known->pdata[i]);
  for (guint i = 0; i < version->partitions->len; i++) {
    PsPartition *partition = version->partitions->pdata[i];
    find_bounds(version->schema, partition);
    for (guint k = 0; k < partition->slices->len; k++) {
      PsPlacedSlice placed = {g_array_index(partition->slices, PsSlice, k), i};
      partition->n_records += ps_slice_n_live(&placed.slice);
      g_array_append_val(version->placed, placed);
    }
    version->change.n_records += partition->n_records;
  }
  g_array_sort(version->placed, compare_placed);
  forget_ended_loads(version);
}

const PsPartition *ps_version_find_known(const PsVersion *version, const char *name) {
  guint from = 0, to = version->known->len;
  while (from < to) {
    guint middle = from + (to - from) / 2;
    const PsPartition *partition = version->known->pdata[middle];
    int order = ps_schema_compare_partitions(version->schema, partition->name, name);
    if (order == 0) return partition;
    if (order < 0)
      from = middle + 1;
    else
      to = middle;
  }
  return NULL;
}

const PsPartition *ps_version_find_partition(const PsVersion *version, const char *name) {
  const PsPartition *partition = ps_version_find_known(version, name);
  return partition != NULL && partition->slices->len > 0 ? partition : NULL;
}

PsChange *ps_version_copy_change(const PsVersion *version) {
  PsChange *change = g_new(PsChange, 1);
  copy_change(&version->change, change);
  return change;
}

gboolean ps_version_has_lineage(const PsVersion *version) {
  gboolean has_lineage = FALSE;
  for (guint i = 0; i < version->known->len; i++) {
    const PsPartition *partition = version->known->pdata[i];
    has_lineage |= partition->origin != 0 || partition->absorbed != NULL;
  }
  return has_lineage || ps_version_is_live(version);
}

void ps_version_list_files(const PsVersion *version, GHashTable *files) {
  for (guint i = 0; i < version->placed->len; i++) {
    const PsSlice *slice = &g_array_index(version->placed, PsPlacedSlice, i).slice;
    if (slice->segment != 0) /* as it is in a preview */
      g_hash_table_insert(files, GSIZE_TO_POINTER(slice->segment), GSIZE_TO_POINTER(slice->shard));
    if (slice->mask_file != 0)
      g_hash_table_insert(files, GSIZE_TO_POINTER(slice->mask_file),
                          GSIZE_TO_POINTER(slice->shard));
  }
}
