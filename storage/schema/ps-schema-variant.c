/* A schema as it is stored. */
#include "storage/schema/ps-fields.h"
#include "storage/value/ps-words.h"

/* Settings that are stored among the load options, and only if they differ from their defaults, so
 * that the schemas of earlier releases keep their bytes. */
#define RETENTION_ENTRY "table-retention-s="
#define EXPIRY_ENTRY "table-expire-after-days="
#define FIELD_ENTRY "table-field=" /* its id, its group's and its flags */

enum { REPEATED = 1, REQUIRED = 2, ANONYMOUS = 4 };

static GVariant *ids_to_variant(const GArray *ids) {
  return g_variant_new_fixed_array(G_VARIANT_TYPE_UINT32, ids->data, ids->len, sizeof(guint32));
}

static void ids_from_variant(GVariant *variant, GArray *ids) {
  gsize n_ids;
  gconstpointer first = g_variant_get_fixed_array(variant, &n_ids, sizeof(guint32));
  g_array_append_vals(ids, first, (guint)n_ids);
}

static void add_place(GVariantBuilder *options, const PsColumn *field) {
  guint flags = (field->parent_id != 0 && field->is_repeated ? REPEATED : 0) |
                (field->is_required ? REQUIRED : 0) | (field->is_anonymous ? ANONYMOUS : 0);
  if (field->parent_id != 0 || flags != 0)
    g_variant_builder_add_value(
        options, g_variant_new_printf(FIELD_ENTRY "%u,%u,%u", field->id, field->parent_id, flags));
}

static gboolean take_place(const char *option, PsSchema *schema) {
  if (!g_str_has_prefix(option, FIELD_ENTRY)) return FALSE;
  g_auto(GStrv) numbers = g_strsplit(option + strlen(FIELD_ENTRY), ",", -1);
  if (g_strv_length(numbers) != 3) return FALSE;
  guint32 id = (guint32)g_ascii_strtoull(numbers[0], NULL, 10);
  PsColumn *field = g_hash_table_lookup(schema->by_id, &id);
  if (field == NULL) return FALSE;
  guint64 flags = g_ascii_strtoull(numbers[2], NULL, 10);
  field->parent_id = (guint32)g_ascii_strtoull(numbers[1], NULL, 10);
  field->is_repeated = (flags & REPEATED) != 0;
  field->is_required = (flags & REQUIRED) != 0;
  field->is_anonymous = (flags & ANONYMOUS) != 0;
  return TRUE;
}

static GVariant *options_to_variant(const PsSchema *schema, const GPtrArray *fields) {
  GVariantBuilder options;
  g_variant_builder_init(&options, G_VARIANT_TYPE_STRING_ARRAY);
  for (guint i = 0; i < schema->load_options->len; i++)
    g_variant_builder_add(&options, "s", schema->load_options->pdata[i]);
  if (schema->retention_s != PS_DEFAULT_RETENTION_S)
    g_variant_builder_add_value(&options,
                                g_variant_new_printf(RETENTION_ENTRY "%u", schema->retention_s));
  if (schema->expire_after_days != 0)
    g_variant_builder_add_value(&options,
                                g_variant_new_printf(EXPIRY_ENTRY "%u", schema->expire_after_days));
  for (guint i = 0; i < fields->len; i++) add_place(&options, fields->pdata[i]);
  return g_variant_builder_end(&options);
}

static gboolean take_setting(const char *option, const char *entry, guint32 *setting) {
  if (!g_str_has_prefix(option, entry)) return FALSE;
  *setting = (guint32)g_ascii_strtoull(option + strlen(entry), NULL, 10);
  return TRUE;
}

GVariant *ps_schema_to_variant(const PsSchema *schema) {
  GVariantBuilder columns;
  g_variant_builder_init(&columns, G_VARIANT_TYPE("a(usyyyyb)"));
  g_autoptr(GPtrArray) fields = ps_schema_list_fields(schema);
  for (guint i = 0; i < fields->len; i++) {
    const PsColumn *column = fields->pdata[i];
    g_variant_builder_add(&columns, "(usyyyyb)", column->id, column->name, column->type.kind,
                          column->type.scale, column->role, column->pairs, column->multi);
  }
  return g_variant_new("(a(usyyyyb)@au@auusuu@as)", &columns, ids_to_variant(schema->key),
                       ids_to_variant(schema->cluster_by), schema->partition_by,
                       ps_or_empty(schema->timezone), schema->kept_versions, schema->next_column_id,
                       options_to_variant(schema, fields));
}

PsSchema *ps_schema_from_variant(GVariant *variant, GError **error) {
  g_autoptr(PsSchema) schema = ps_schema_new();
  g_autoptr(GVariantIter) columns = NULL;
  g_autoptr(GVariantIter) options = NULL;
  g_autoptr(GVariant) key = NULL;
  g_autoptr(GVariant) cluster_by = NULL;
  const char *timezone;
  g_variant_get(variant, "(a(usyyyyb)@au@auu&suuas)", &columns, &key, &cluster_by,
                &schema->partition_by, &timezone, &schema->kept_versions, &schema->next_column_id,
                &options);
  ids_from_variant(key, schema->key);
  ids_from_variant(cluster_by, schema->cluster_by);
  schema->timezone = *timezone != '\0' ? g_strdup(timezone) : NULL;

  PsColumn column = {0};
  guint8 role, pairs;
  while (g_variant_iter_next(columns, "(u&syyyyb)", &column.id, &column.name, &column.type.kind,
                             &column.type.scale, &role, &pairs, &column.multi)) {
    column.role = role;
    column.pairs = pairs;
    if (ps_schema_add(schema, &column, error) == NULL) return NULL;
  }
  for (const char *option; g_variant_iter_next(options, "&s", &option);)
    if (!take_setting(option, RETENTION_ENTRY, &schema->retention_s) &&
        !take_setting(option, EXPIRY_ENTRY, &schema->expire_after_days) &&
        !take_place(option, schema))
      g_ptr_array_add(schema->load_options, g_strdup(option));
  return ps_schema_seal(schema, error) ? g_steal_pointer(&schema) : NULL;
}

gboolean ps_schema_equal(const PsSchema *a, const PsSchema *b) {
  g_autoptr(GVariant) x = g_variant_ref_sink(ps_schema_to_variant(a));
  g_autoptr(GVariant) y = g_variant_ref_sink(ps_schema_to_variant(b));
  return g_variant_equal(x, y);
}
