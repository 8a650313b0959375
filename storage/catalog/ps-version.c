#include "storage/catalog/ps-version.h"

#include "storage/value/ps-time.h"

#define CHANGE_VARIANT "(txssstt)"
#define SLICE_VARIANT "(ttuuuuu)"
#define PARTITIONS_VARIANT "a(sa" SLICE_VARIANT ")"
#define LOADS_VARIANT "a(ttss)"
#define MANIFEST_VARIANT "(tt" CHANGE_VARIANT PS_SCHEMA_VARIANT PARTITIONS_VARIANT LOADS_VARIANT ")"

static void partition_free(gpointer data) {
  PsPartition *partition = data;
  g_free(partition->name);
  g_array_unref(partition->slices);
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
  version->partitions = g_ptr_array_new_with_free_func(partition_free);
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
  g_array_unref(version->loads);
  g_array_unref(version->placed);
  g_free(version);
}

PsPartition *ps_version_add_partition(PsVersion *version, const char *name, const GArray *slices) {
  PsPartition *partition = g_new0(PsPartition, 1);
  partition->name = g_strdup(name);
  partition->slices = g_array_new(FALSE, FALSE, sizeof(PsSlice));
  if (slices != NULL) g_array_append_vals(partition->slices, slices->data, slices->len);
  g_ptr_array_add(version->partitions, partition);
  return partition;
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
  /* Clocks that go back across midnight show a date again after the next has begun. */
  gint64 slack = schema->zone != NULL ? 2 * G_TIME_SPAN_HOUR : 0;
  partition->greatest.ordinal =
      ps_instant_from_wall((ordinal + 1) * G_TIME_SPAN_DAY, schema->zone) - 1 + slack;
}

static int compare_partitions(gconstpointer a, gconstpointer b, gpointer schema) {
  return ps_schema_compare_partitions(schema, (*(PsPartition *const *)a)->name,
                                      (*(PsPartition *const *)b)->name);
}

static int compare_placed(gconstpointer a, gconstpointer b) {
  return ps_slice_compare(&((const PsPlacedSlice *)a)->slice, &((const PsPlacedSlice *)b)->slice);
}

static void drop_empty(PsVersion *version) {
  for (guint i = version->partitions->len; i-- > 0;) {
    GArray *slices = ((PsPartition *)version->partitions->pdata[i])->slices;
    for (guint k = slices->len; k-- > 0;)
      if (g_array_index(slices, PsSlice, k).n_dead == g_array_index(slices, PsSlice, k).n_records)
        g_array_remove_index(slices, k);
    if (slices->len == 0) g_ptr_array_remove_index_fast(version->partitions, i);
  }
}

static void forget_ended_loads(PsVersion *version) {
  g_autoptr(GHashTable) serials = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < version->placed->len; i++)
    g_hash_table_add(
        serials,
        GSIZE_TO_POINTER(ps_slice_serial(&g_array_index(version->placed, PsPlacedSlice, i).slice)));
  for (guint i = version->loads->len; i-- > 0;)
    if (!g_hash_table_contains(
            serials, GSIZE_TO_POINTER(g_array_index(version->loads, PsLoadMark, i).serial)))
      g_array_remove_index(version->loads, i);
}

void ps_version_seal(PsVersion *version) {
  drop_empty(version);
  g_ptr_array_sort_with_data(version->partitions, compare_partitions, version->schema);
  for (guint i = 0; i < version->partitions->len; i++) {
    PsPartition *partition = version->partitions->pdata[i];
    find_bounds(version->schema, partition);
    for (guint k = 0; k < partition->slices->len; k++) {
      PsPlacedSlice placed = {g_array_index(partition->slices, PsSlice, k), i};
      partition->n_records += placed.slice.n_records - placed.slice.n_dead;
      g_array_append_val(version->placed, placed);
    }
    version->change.n_records += partition->n_records;
  }
  g_array_sort(version->placed, compare_placed);
  forget_ended_loads(version);
}

const PsPartition *ps_version_find_partition(const PsVersion *version, const char *name) {
  guint from = 0, to = version->partitions->len;
  while (from < to) {
    guint middle = from + (to - from) / 2;
    const PsPartition *partition = version->partitions->pdata[middle];
    int order = ps_schema_compare_partitions(version->schema, partition->name, name);
    if (order == 0) return partition;
    if (order < 0)
      from = middle + 1;
    else
      to = middle;
  }
  return NULL;
}

PsChange *ps_version_copy_change(const PsVersion *version) {
  PsChange *change = g_memdup2(&version->change, sizeof *change);
  change->action = g_strdup(change->action);
  change->detail = g_strdup(change->detail);
  change->load_id = g_strdup(change->load_id);
  return change;
}

static GVariant *partitions_to_variant(const GPtrArray *partitions) {
  GVariantBuilder all;
  g_variant_builder_init(&all, G_VARIANT_TYPE(PARTITIONS_VARIANT));
  for (guint i = 0; i < partitions->len; i++) {
    const PsPartition *partition = partitions->pdata[i];
    GVariantBuilder slices;
    g_variant_builder_init(&slices, G_VARIANT_TYPE("a" SLICE_VARIANT));
    for (guint k = 0; k < partition->slices->len; k++) {
      const PsSlice *slice = &g_array_index(partition->slices, PsSlice, k);
      g_variant_builder_add(&slices, SLICE_VARIANT, slice->segment, slice->mask_file,
                            slice->mask_number, slice->shard, slice->start, slice->n_records,
                            slice->n_dead);
    }
    g_variant_builder_add(&all, "(sa" SLICE_VARIANT ")", partition->name, &slices);
  }
  return g_variant_builder_end(&all);
}

GBytes *ps_version_to_bytes(const PsVersion *version) {
  GVariantBuilder loads;
  g_variant_builder_init(&loads, G_VARIANT_TYPE(LOADS_VARIANT));
  for (guint i = 0; i < version->loads->len; i++) {
    const PsLoadMark *mark = &g_array_index(version->loads, PsLoadMark, i);
    g_variant_builder_add(&loads, "(ttss)", mark->serial, mark->n_slices, mark->fingerprint,
                          mark->load_id);
  }
  const PsChange *change = &version->change;
  g_autoptr(GVariant) manifest = g_variant_ref_sink(g_variant_new(
      "(tt" CHANGE_VARIANT "**" LOADS_VARIANT ")", version->table_id, version->undo_to,
      change->version, change->time_us, change->action, change->detail, change->load_id,
      change->n_added, change->n_removed, ps_schema_to_variant(version->schema),
      partitions_to_variant(version->partitions), &loads));
  return g_variant_get_data_as_bytes(manifest);
}

static gboolean add_partitions(PsVersion *version, GVariant *partitions, guint n_shards) {
  gboolean is_sound = TRUE;
  for (gsize i = 0; i < g_variant_n_children(partitions); i++) {
    const char *name;
    g_autoptr(GVariantIter) slices = NULL;
    g_variant_get_child(partitions, i, "(&sa" SLICE_VARIANT ")", &name, &slices);
    PsPartition *partition = ps_version_add_partition(version, name, NULL);
    PsSlice slice;
    while (g_variant_iter_next(slices, SLICE_VARIANT, &slice.segment, &slice.mask_file,
                               &slice.mask_number, &slice.shard, &slice.start, &slice.n_records,
                               &slice.n_dead)) {
      is_sound &= slice.shard < n_shards;
      g_array_append_val(partition->slices, slice);
    }
  }
  return is_sound;
}

PsVersion *ps_version_from_bytes(GBytes *manifest, guint n_shards, GError **error) {
  enum { SCHEMA_FIELD = 3 };
  g_autoptr(GVariant) all = g_variant_ref_sink(
      g_variant_new_from_bytes(G_VARIANT_TYPE(MANIFEST_VARIANT), manifest, FALSE));
  /* This also marks it as trusted, without which access would be quadratic in long arrays. */
  if (!g_variant_is_normal_form(all)) {
    ps_set_error(error, PS_ERROR_CORRUPT,
                 "a manifest in the catalog is damaged; restore it from a backup");
    return NULL;
  }
  g_autoptr(GVariant) stored_schema = g_variant_get_child_value(all, SCHEMA_FIELD);
  g_autoptr(PsSchema) schema = ps_schema_from_variant(stored_schema, error);
  if (schema == NULL) return NULL;

  g_autoptr(PsVersion) version = ps_version_new(schema);
  g_autoptr(GVariant) partitions = NULL;
  g_autoptr(GVariantIter) loads = NULL;
  PsChange *change = &version->change;
  g_variant_get(all, "(tt" CHANGE_VARIANT "**" LOADS_VARIANT ")", &version->table_id,
                &version->undo_to, &change->version, &change->time_us, &change->action,
                &change->detail, &change->load_id, &change->n_added, &change->n_removed, NULL,
                &partitions, &loads);
  PsLoadMark mark;
  while (g_variant_iter_next(loads, "(ttss)", &mark.serial, &mark.n_slices, &mark.fingerprint,
                             &mark.load_id))
    g_array_append_val(version->loads, mark);
  if (!add_partitions(version, partitions, n_shards)) {
    ps_set_error(error, PS_ERROR_CORRUPT,
                 "the catalog names a shard that the directory lacks; restore it from a backup");
    return NULL;
  }
  ps_version_seal(version);
  return g_steal_pointer(&version);
}
