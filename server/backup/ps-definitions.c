#include "server/backup/ps-definitions.h"

static gboolean check_read(const PsReader *reader, GError **error) {
  return ps_reader_is_done(reader) ||
         ps_fail(error, PS_ERROR_CORRUPT, "its definition cannot be read; use another backup");
}

static gboolean put_setting(gpointer name, gpointer value, gpointer out) {
  ps_put_blob(out, ps_blob_of_bytes(name));
  ps_put_blob(out, ps_blob_of_bytes(value));
  return FALSE;
}

static void put_settings(GString *out, PsSettings *settings) {
  ps_put_u32(out, (guint32)g_tree_nnodes(settings));
  g_tree_foreach(settings, put_setting, out);
}

static void take_settings(PsReader *reader, PsSettings *settings) {
  for (guint n_left = ps_take_count(reader, 2 * sizeof(guint32)); n_left > 0; n_left--) {
    PsBlob name = ps_take_blob(reader);
    ps_settings_set(settings, name, ps_take_blob(reader));
  }
}

void ps_define_namespace(GString *out, const PsNamespace *space) {
  put_settings(out, space->configuration);
}

PsNamespace *ps_defined_namespace(const char *name, PsBlob definition, GError **error) {
  g_autoptr(PsNamespace) space = ps_namespace_new(ps_blob_of_text(name), error);
  if (space == NULL) return NULL;
  PsReader reader = ps_reader_of_blob(definition);
  take_settings(&reader, space->configuration);
  return check_read(&reader, error) ? g_steal_pointer(&space) : NULL;
}

void ps_define_plain_table(GString *out, const PsCellTable *table) {
  ps_put_u8(out, table->is_enabled != FALSE);
  put_settings(out, table->attributes);
  ps_put_u32(out, table->families->len);
  for (guint i = 0; i < table->families->len; i++) {
    const PsCellFamily *family = table->families->pdata[i];
    ps_put_blob(out, ps_blob_of_text(family->name));
    put_settings(out, family->attributes);
    put_settings(out, family->configuration);
  }
  ps_put_u32(out, table->splits->len);
  for (guint i = 0; i < table->splits->len; i++)
    ps_put_blob(out, ps_blob_of_bytes(table->splits->pdata[i]));
}

PsCellTable *ps_defined_plain_table(const char *name, PsBlob definition, GError **error) {
  g_autoptr(PsCellTable) table = ps_cell_table_new(name);
  PsReader reader = ps_reader_of_blob(definition);
  table->is_enabled = ps_take_u8(&reader) != 0;
  take_settings(&reader, table->attributes);
  for (guint n_left = ps_take_count(&reader, sizeof(guint32)); n_left > 0; n_left--) {
    PsCellFamily *family = ps_cell_family_new(ps_take_blob(&reader), error);
    if (family == NULL) return NULL;
    g_ptr_array_add(table->families, family);
    take_settings(&reader, family->attributes);
    take_settings(&reader, family->configuration);
  }
  for (guint n_left = ps_take_count(&reader, sizeof(guint32)); n_left > 0; n_left--) {
    PsBlob key = ps_take_blob(&reader);
    g_ptr_array_add(table->splits, g_bytes_new(key.bytes, key.length));
  }
  return check_read(&reader, error) ? g_steal_pointer(&table) : NULL;
}

static guint64 sum_segments(const PsPartition *partition) {
  guint64 sum = 0;
  for (guint i = 0; i < partition->slices->len; i++)
    sum += g_array_index(partition->slices, PsSlice, i).segment;
  return sum;
}

/* Whether writes that are not yet folded have reached @folded, one of the base's partitions. */
static gboolean is_written_to(const PsVersion *version, const PsPartition *folded) {
  const PsPartition *now = ps_version_find_partition(version, folded->name);
  if (now == NULL) return folded->n_records > 0;
  return now->n_records != folded->n_records || sum_segments(now) != sum_segments(folded);
}

static void put_part(GHashTable *parts, guint64 serial, const char *partition, guint32 n_records) {
  GString *out = g_hash_table_lookup(parts, GSIZE_TO_POINTER(serial));
  if (out == NULL) return;
  ps_put_text(out, partition);
  ps_put_u32(out, n_records);
}

/* @parts has a GString for each load's serial. */
static void put_parts(GHashTable *parts, const PsPartition *partition, gboolean is_disturbed) {
  for (guint i = 0; i < partition->slices->len; i++) {
    const PsSlice *slice = &g_array_index(partition->slices, PsSlice, i);
    put_part(parts, ps_slice_serial(slice), partition->name,
             is_disturbed || slice->n_dead > 0 ? 0 : slice->n_records);
  }
  for (guint i = 0; partition->absorbed != NULL && i < partition->absorbed->len; i++) {
    const PsAbsorbed *slice = &g_array_index(partition->absorbed, PsAbsorbed, i);
    put_part(parts, slice->serial, partition->name, is_disturbed ? 0 : slice->n_records);
  }
}

static void free_string(gpointer string) {
  g_string_free(string, TRUE);
}

static void put_loads(GString *out, const PsVersion *version) {
  const PsVersion *base = ps_version_base(version);
  const PsLoadMark *marks = (const PsLoadMark *)base->loads->data;
  g_autoptr(GHashTable) parts = g_hash_table_new_full(NULL, NULL, NULL, free_string);
  for (guint i = 0; i < base->loads->len; i++)
    if (*marks[i].fingerprint != '\0' || *marks[i].load_id != '\0')
      g_hash_table_insert(parts, GSIZE_TO_POINTER(marks[i].serial), g_string_new(NULL));
  for (guint i = 0; i < base->known->len; i++)
    put_parts(parts, base->known->pdata[i], is_written_to(version, base->known->pdata[i]));

  ps_put_u32(out, g_hash_table_size(parts));
  for (guint i = 0; i < base->loads->len; i++) {
    const GString *own = g_hash_table_lookup(parts, GSIZE_TO_POINTER(marks[i].serial));
    if (own == NULL) continue;
    ps_put_text(out, marks[i].fingerprint);
    ps_put_text(out, marks[i].load_id);
    ps_put_u64(out, marks[i].n_slices);
    ps_put_blob(out, ps_blob_of_string(own));
  }
}

void ps_define_selector_table(GString *out, const PsVersion *version) {
  g_autoptr(GVariant) schema = g_variant_ref_sink(ps_schema_to_variant(version->schema));
  ps_put_blob(out, (PsBlob){g_variant_get_data(schema), g_variant_get_size(schema)});
  put_loads(out, version);
}

PsSchema *ps_defined_schema(PsBlob definition, PsBlob *loads, GError **error) {
  PsReader reader = ps_reader_of_blob(definition);
  PsBlob blob = ps_take_blob(&reader);
  *loads = (PsBlob){reader.next, reader.n_left};
  g_autoptr(GBytes) bytes = g_bytes_new(blob.bytes, blob.length);
  g_autoptr(GVariant) schema =
      g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(PS_SCHEMA_VARIANT), bytes, FALSE));
  PsReader outcome = {.failed = reader.failed || !g_variant_is_normal_form(schema)};
  return check_read(&outcome, error) ? ps_schema_from_variant(schema, error) : NULL;
}

/* The loads are numbered anew from 1, passing over the restore's own serial. */
guint64 ps_defined_loads_last_serial(PsBlob loads) {
  PsReader reader = ps_reader_of_blob(loads);
  return (guint64)ps_take_count(&reader, sizeof(guint64)) + 1;
}

/* To the table, they are loads whose slices have all been compacted into the restored ones. */
static gboolean absorb_parts(PsVersion *version, GHashTable *partitions, guint64 serial,
                             PsBlob parts) {
  PsReader reader = ps_reader_of_blob(parts);
  while (reader.n_left > 0) {
    const char *name = ps_take_text(&reader);
    PsAbsorbed absorbed = {(guint32)serial, ps_take_u32(&reader)};
    if (reader.failed) return FALSE;
    PsPartition *partition = g_hash_table_lookup(partitions, name);
    guint64 origin = ps_partition_origin(partition);
    if (partition == NULL) {
      g_autofree char *known = version->schema->partition_by != 0
                                   ? ps_schema_parse_partition(version->schema, name, NULL)
                                   : g_strdup("");
      if (g_strcmp0(known, name) != 0) return FALSE;
      partition = ps_version_add_partition(version, name, NULL);
      g_hash_table_insert(partitions, partition->name, partition);
    }
    partition->origin = origin;
    if (partition->absorbed == NULL)
      partition->absorbed = g_array_new(FALSE, FALSE, sizeof absorbed);
    g_array_append_val(partition->absorbed, absorbed);
  }
  return TRUE;
}

PsVersion *ps_defined_loads_recall(PsBlob loads, const PsVersion *restored, guint64 serial,
                                   GError **error) {
  g_autoptr(PsVersion) version = ps_version_new_like(restored);
  g_autoptr(GHashTable) partitions = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < restored->known->len; i++) {
    PsPartition *partition = ps_version_copy_partition(version, restored->known->pdata[i]);
    g_hash_table_insert(partitions, partition->name, partition);
  }
  PsReader reader = ps_reader_of_blob(loads);
  guint n_loads = ps_take_count(&reader, sizeof(guint64));
  for (guint64 nth = 1; nth <= n_loads && !reader.failed; nth++) {
    PsLoadMark mark = {.serial = nth < serial ? nth : nth + 1};
    mark.fingerprint = (char *)ps_take_text(&reader);
    mark.load_id = (char *)ps_take_text(&reader);
    mark.n_slices = ps_take_u64(&reader);
    PsBlob parts = ps_take_blob(&reader);
    reader.failed |= !g_utf8_validate(mark.fingerprint, -1, NULL) ||
                     !g_utf8_validate(mark.load_id, -1, NULL) ||
                     !absorb_parts(version, partitions, mark.serial, parts);
    ps_version_add_loads(version, &mark, 1);
  }
  if (!check_read(&reader, error)) return NULL;
  ps_version_seal(version);
  return g_steal_pointer(&version);
}
