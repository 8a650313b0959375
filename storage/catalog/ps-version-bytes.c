/* A version as its manifest. docs/disk-format.md describes the fields. */
#include "storage/catalog/ps-version.h"
#include "storage/value/ps-words.h"

#define CHANGE_VARIANT "(txssstt)"
#define SLICE_VARIANT "(ttuuuuu)"
#define PARTITIONS_VARIANT "a(sa" SLICE_VARIANT ")"
#define LOADS_VARIANT "a(ttss)"
#define MANIFEST_VARIANT "(tt" CHANGE_VARIANT PS_SCHEMA_VARIANT PARTITIONS_VARIANT LOADS_VARIANT ")"

/* That of a live table, or of one that has origins, wraps the above. No table's id is its mark. */
#define WRAPPER_MARK G_MAXUINT64
#define LINEAGE_VARIANT "a(tat)"
#define WRAPPER_VARIANT "(t" MANIFEST_VARIANT "(xxtx)" LINEAGE_VARIANT ")"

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

static GVariant *wrap(const PsVersion *version, GVariant *manifest) {
  GVariantBuilder lineage;
  g_variant_builder_init(&lineage, G_VARIANT_TYPE(LINEAGE_VARIANT));
  for (guint i = 0; i < version->known->len; i++) {
    const PsPartition *partition = version->known->pdata[i];
    const GArray *absorbed = partition->absorbed;
    g_variant_builder_add(
        &lineage, "(t@at)", partition->origin,
        g_variant_new_fixed_array(G_VARIANT_TYPE_UINT64, absorbed != NULL ? absorbed->data : NULL,
                                  absorbed != NULL ? absorbed->len : 0, sizeof(guint64)));
  }
  const PsLiveMarks *live = &version->live;
  return g_variant_ref_sink(g_variant_new("(t*(xxtx)" LINEAGE_VARIANT ")", WRAPPER_MARK, manifest,
                                          live->since_us, live->folded_us, live->purge,
                                          live->purge_us, &lineage));
}

static void unwrap(PsVersion *version, GVariant *wrapper) {
  PsLiveMarks *live = &version->live;
  g_autoptr(GVariantIter) lineage = NULL;
  g_variant_get(wrapper, "(t*(xxtx)" LINEAGE_VARIANT ")", NULL, NULL, &live->since_us,
                &live->folded_us, &live->purge, &live->purge_us, &lineage);
  for (guint i = 0; i < version->known->len; i++) {
    PsPartition *partition = version->known->pdata[i];
    g_autoptr(GVariant) absorbed = NULL;
    if (!g_variant_iter_next(lineage, "(t@at)", &partition->origin, &absorbed)) return;
    gsize n_serials;
    gconstpointer serials = g_variant_get_fixed_array(absorbed, &n_serials, sizeof(guint64));
    if (n_serials > 0)
      partition->absorbed = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(PsAbsorbed)),
                                                serials, (guint)n_serials);
  }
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
      change->version, change->time_us, ps_or_empty(change->action), ps_or_empty(change->detail),
      ps_or_empty(change->load_id), change->n_added, change->n_removed,
      ps_schema_to_variant(version->schema), partitions_to_variant(version->known), &loads));
  g_autoptr(GVariant) wrapper = ps_version_has_lineage(version) ? wrap(version, manifest) : NULL;
  return g_variant_get_data_as_bytes(wrapper != NULL ? wrapper : manifest);
}

static gboolean add_partitions(PsVersion *version, GVariant *partitions, guint n_shards) {
  gboolean is_sound = TRUE;
  for (gsize i = 0; i < g_variant_n_children(partitions); i++) {
    const char *name;
    g_autoptr(GVariantIter) slices = NULL;
    g_variant_get_child(partitions, i, "(&sa" SLICE_VARIANT ")", &name, &slices);
    PsPartition *partition = ps_version_add_partition(version, name, NULL);
    PsSlice slice = {0};
    while (g_variant_iter_next(slices, SLICE_VARIANT, &slice.segment, &slice.mask_file,
                               &slice.mask_number, &slice.shard, &slice.start, &slice.n_records,
                               &slice.n_dead)) {
      is_sound &= slice.shard < n_shards;
      g_array_append_val(partition->slices, slice);
    }
  }
  return is_sound;
}

static XXH128_hash_t digest_of(GBytes *manifest) {
  return XXH3_128bits(g_bytes_get_data(manifest, NULL), g_bytes_get_size(manifest));
}

XXH128_hash_t ps_version_digest(const PsVersion *version) {
  if (version->digest.low64 != 0) return version->digest;
  g_autoptr(GBytes) manifest = ps_version_to_bytes(version);
  return digest_of(manifest);
}

PsVersion *ps_version_from_bytes(GBytes *manifest, guint n_shards, GError **error) {
  enum { SCHEMA_FIELD = 3 };
  PsReader start = ps_reader_of_bytes(manifest);
  gboolean is_wrapped = ps_take_u64(&start) == WRAPPER_MARK;
  g_autoptr(GVariant) stored = g_variant_ref_sink(g_variant_new_from_bytes(
      G_VARIANT_TYPE(is_wrapped ? WRAPPER_VARIANT : MANIFEST_VARIANT), manifest, FALSE));
  /* This also marks it as trusted, without which access would be quadratic in long arrays. */
  if (!g_variant_is_normal_form(stored)) {
    ps_set_error(error, PS_ERROR_CORRUPT,
                 "a manifest in the catalog is damaged; restore it from a backup");
    return NULL;
  }
  g_autoptr(GVariant) all =
      is_wrapped ? g_variant_get_child_value(stored, 1) : g_variant_ref(stored);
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
  if (is_wrapped) unwrap(version, stored);
  ps_version_seal(version);
  version->digest = digest_of(manifest);
  return g_steal_pointer(&version);
}
