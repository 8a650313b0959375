#include "storage/schema/ps-schema.h"

#include "storage/value/ps-suggest.h"

enum { MAX_TABLE_NAME_CHARS = 128, MAX_KEPT_VERSIONS = 10000 };

static const PsColumn record_number = {.id = PS_RECORD_NUMBER_COLUMN,
                                       .name = "_record",
                                       .type = {PS_INTEGER, 0},
                                       .pairs = PS_PAIRS_NONE};

static void column_free(gpointer data) {
  PsColumn *column = data;
  g_free(column->name);
  g_free(column);
}

PsSchema *ps_schema_new(void) {
  PsSchema *schema = g_atomic_rc_box_new0(PsSchema);
  schema->columns = g_ptr_array_new_with_free_func(column_free);
  schema->key = g_array_new(FALSE, FALSE, sizeof(guint32));
  schema->cluster_by = g_array_new(FALSE, FALSE, sizeof(guint32));
  schema->kept_versions = PS_DEFAULT_KEPT_VERSIONS;
  schema->next_column_id = PS_FIRST_COLUMN_ID;
  schema->load_options = g_ptr_array_new_with_free_func(g_free);
  schema->by_name = g_hash_table_new(g_str_hash, g_str_equal);
  schema->by_folded_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  schema->by_id = g_hash_table_new(g_int_hash, g_int_equal);
  return schema;
}

static void schema_clear(gpointer data) {
  PsSchema *schema = data;
  g_hash_table_unref(schema->by_name);
  g_hash_table_unref(schema->by_folded_name);
  g_hash_table_unref(schema->by_id);
  g_ptr_array_unref(schema->columns);
  g_array_unref(schema->key);
  g_array_unref(schema->cluster_by);
  g_ptr_array_unref(schema->load_options);
  g_free(schema->timezone);
  g_clear_pointer(&schema->zone, g_time_zone_unref);
}

PsSchema *ps_schema_ref(const PsSchema *schema) {
  return g_atomic_rc_box_acquire((PsSchema *)schema);
}

void ps_schema_unref(PsSchema *schema) {
  g_atomic_rc_box_release_full(schema, schema_clear);
}

PsSchema *ps_schema_copy(const PsSchema *schema) {
  PsSchema *copy = ps_schema_new();
  for (guint i = 0; i < schema->columns->len; i++)
    ps_schema_add(copy, schema->columns->pdata[i], NULL);
  g_array_append_vals(copy->key, schema->key->data, schema->key->len);
  g_array_append_vals(copy->cluster_by, schema->cluster_by->data, schema->cluster_by->len);
  for (guint i = 0; i < schema->load_options->len; i++)
    g_ptr_array_add(copy->load_options, g_strdup(schema->load_options->pdata[i]));
  copy->partition_by = schema->partition_by;
  copy->timezone = g_strdup(schema->timezone);
  copy->kept_versions = schema->kept_versions;
  copy->next_column_id = schema->next_column_id;
  return copy;
}

static gboolean check_new_column(const PsSchema *schema, const char *name, guint32 id,
                                 GError **error) {
  if (schema->columns->len == PS_MAX_COLUMNS)
    return ps_fail(error, PS_ERROR_LIMIT, "a table can have %d columns; split it", PS_MAX_COLUMNS);
  if (*name == '\0' || strlen(name) > PS_MAX_NAME_BYTES || !g_utf8_validate(name, -1, NULL))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "column name \"%.40s\" is not 1 to %d bytes of UTF-8; rename it", name,
                   PS_MAX_NAME_BYTES);
  if (g_hash_table_contains(schema->by_name, name))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "column \"%s\" is declared twice; rename or remove one", name);
  if (id < PS_FIRST_COLUMN_ID || id == G_MAXUINT32 || g_hash_table_contains(schema->by_id, &id))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "column \"%s\" has id %u, which is reserved or taken", name, id);
  return TRUE;
}

PsColumn *ps_schema_add(PsSchema *schema, const PsColumn *column, GError **error) {
  guint32 id = column->id != 0 ? column->id : schema->next_column_id;
  if (!check_new_column(schema, column->name, id, error)) return NULL;

  PsColumn *added = g_memdup2(column, sizeof *column);
  added->id = id;
  added->name = g_strdup(column->name);
  schema->next_column_id = MAX(schema->next_column_id, id + 1);
  g_ptr_array_add(schema->columns, added);
  g_hash_table_insert(schema->by_name, added->name, added);
  g_hash_table_insert(schema->by_id, &added->id, added);
  char *folded = g_utf8_casefold(added->name, -1);
  gboolean is_ambiguous = g_hash_table_contains(schema->by_folded_name, folded);
  g_hash_table_insert(schema->by_folded_name, folded, is_ambiguous ? NULL : added);
  return added;
}

static gboolean check_column(const PsColumn *column, GError **error) {
  PsType parsed;
  if (!ps_type_parse(ps_type_name(column->type), &parsed) || column->role > PS_ROLE_MEASURE ||
      column->pairs > PS_PAIRS_NONE)
    return ps_fail(error, PS_ERROR_UNSUPPORTED,
                   "column \"%s\" has a type or role that this release does not know; upgrade it",
                   column->name);
  if (column->role == PS_ROLE_MEASURE && !ps_type_is_number(column->type))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "column \"%s\" is %s, so it cannot be a measure; make it an attribute or give "
                   "it a number type",
                   column->name, ps_type_name(column->type));
  return TRUE;
}

typedef enum { USE_CLUSTER, USE_KEY, USE_PARTITION } Use;

static gboolean check_use(const PsSchema *schema, guint32 id, Use use, GError **error) {
  static const char *const uses[] = {"a cluster column", "part of the key", "the partition column"};
  const PsColumn *column = g_hash_table_lookup(schema->by_id, &id);
  if (column == NULL)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s has id %u, which no column has", uses[use],
                   id);
  if (column->multi || (use != USE_CLUSTER && column->type.kind == PS_DOUBLE) ||
      (use == USE_PARTITION && column->type.kind == PS_DECIMAL))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "column \"%s\" is %s, so it cannot be %s; choose another, or declare it as text",
                   column->name, column->multi ? "multi-valued" : ps_type_name(column->type),
                   uses[use]);
  return TRUE;
}

gboolean ps_schema_seal(PsSchema *schema, GError **error) {
  for (guint i = 0; i < schema->columns->len; i++)
    if (!check_column(schema->columns->pdata[i], error)) return FALSE;
  for (guint i = 0; i < schema->key->len; i++)
    if (!check_use(schema, g_array_index(schema->key, guint32, i), USE_KEY, error)) return FALSE;
  for (guint i = 0; i < schema->cluster_by->len; i++)
    if (!check_use(schema, g_array_index(schema->cluster_by, guint32, i), USE_CLUSTER, error))
      return FALSE;
  if (schema->partition_by != 0 && !check_use(schema, schema->partition_by, USE_PARTITION, error))
    return FALSE;
  if (schema->kept_versions < 1 || schema->kept_versions > MAX_KEPT_VERSIONS)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "a table keeps 1 to %d versions, not %u",
                   MAX_KEPT_VERSIONS, schema->kept_versions);

  g_clear_pointer(&schema->zone, g_time_zone_unref);
  if (g_strcmp0(schema->timezone, "UTC") == 0) g_clear_pointer(&schema->timezone, g_free);
  if (schema->timezone == NULL) return TRUE;
  /* GLib would also read a path, which means something else on another machine, and a POSIX rule,
   * in which UTC+8 is eight hours behind. */
  if (g_regex_match_simple("^([+-][0-9:]+|[A-Za-z-]+(/[A-Za-z0-9_+-]+)*)$", schema->timezone, 0, 0))
    schema->zone = g_time_zone_new_identifier(schema->timezone);
  if (schema->zone == NULL)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "unknown time zone \"%s\"; use a name such as Europe/Berlin (from the tzdata "
                   "package) or an offset such as +08:00",
                   schema->timezone);
  return TRUE;
}

const PsColumn *ps_schema_find(const PsSchema *schema, const char *name, GError **error) {
  const PsColumn *column = g_hash_table_lookup(schema->by_name, name);
  if (column == NULL && g_utf8_validate(name, -1, NULL)) {
    g_autofree char *normal = ps_text_normalize(name);
    g_autofree char *folded = g_utf8_casefold(normal, -1);
    column = g_hash_table_lookup(schema->by_name, normal);
    if (column == NULL) column = g_hash_table_lookup(schema->by_folded_name, folded);
  }
  if (column != NULL || error == NULL) return column;

  g_autofree const char **names = g_new0(const char *, schema->columns->len + 1);
  for (guint i = 0; i < schema->columns->len; i++)
    names[i] = ((PsColumn *)schema->columns->pdata[i])->name;
  g_autofree char *hint = ps_suggest(name, names, "columns");
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "unknown column \"%.200s\"; %s", name, hint);
  return NULL;
}

const PsColumn *ps_schema_column(const PsSchema *schema, guint32 id) {
  return id == PS_RECORD_NUMBER_COLUMN ? &record_number : g_hash_table_lookup(schema->by_id, &id);
}

guint32 ps_schema_record_id_column(const PsSchema *schema) {
  if (schema->key->len != 1) return PS_RECORD_NUMBER_COLUMN;
  const PsColumn *key = ps_schema_column(schema, g_array_index(schema->key, guint32, 0));
  return key->type.kind == PS_INTEGER ? key->id : PS_RECORD_NUMBER_COLUMN;
}

PsType ps_schema_partition_type(const PsSchema *schema) {
  if (schema->partition_by == 0) return (PsType){PS_TEXT, 0};
  PsType type = ps_schema_column(schema, schema->partition_by)->type;
  return type.kind == PS_TIMESTAMP ? (PsType){PS_DATE, 0} : type;
}

int ps_schema_compare_partitions(const PsSchema *schema, const char *a, const char *b) {
  /* ISO dates, and "false" and "true", sort as text. */
  if (ps_schema_partition_type(schema).kind != PS_INTEGER) return strcmp(a, b);
  gint64 x = g_ascii_strtoll(a, NULL, 10), y = g_ascii_strtoll(b, NULL, 10);
  return (x > y) - (x < y);
}

char *ps_schema_parse_partition(const PsSchema *schema, const char *text, GError **error) {
  if (schema->partition_by == 0) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "the table has no partitions; leave out --partition, or create it with "
                 "--partition-by");
    return NULL;
  }
  PsType type = ps_schema_partition_type(schema);
  g_autofree char *normal = g_utf8_validate(text, -1, NULL) ? ps_text_normalize(text) : NULL;
  PsValue value;
  if (normal != NULL && ps_value_parse(type.kind, normal, &value)) return ps_value_to_text(&value);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
               "\"%.200s\" does not name a partition; write %s of column \"%s\"", text,
               type.kind == PS_DATE ? "a date, as YYYY-MM-DD," : "a value",
               ps_schema_column(schema, schema->partition_by)->name);
  return NULL;
}

static gboolean identifies_records(const PsSchema *schema, guint32 id) {
  for (guint i = 0; i < schema->key->len; i++)
    if (g_array_index(schema->key, guint32, i) == id) return TRUE;
  return id == schema->partition_by;
}

static gboolean is_untyped(const PsSchema *schema, const PsColumn *column) {
  g_autofree char *option = g_strconcat(PS_UNTYPED_OPTION "=", column->name, NULL);
  return g_ptr_array_find_with_equal_func(schema->load_options, option, g_str_equal, NULL);
}

static const char *changed_layout(const PsSchema *older, const PsSchema *newer) {
  if (older->partition_by != newer->partition_by) return "partition column";
  if (g_strcmp0(older->timezone, newer->timezone) != 0) return "time zone";
  if (older->key->len != newer->key->len) return "key";
  for (guint i = 0; i < older->key->len; i++)
    if (g_array_index(older->key, guint32, i) != g_array_index(newer->key, guint32, i))
      return "key";
  return NULL;
}

gboolean ps_schema_check_successor(const PsSchema *older, const PsSchema *newer, GError **error) {
  static const char remedy[] = "load into a new table, or drop this one first";
  const char *layout = changed_layout(older, newer);
  if (layout != NULL)
    return ps_fail(error, PS_ERROR_REFUSED, "a table's %s cannot change; %s", layout, remedy);
  for (guint i = 0; i < older->columns->len; i++) {
    const PsColumn *was = older->columns->pdata[i], *now = ps_schema_column(newer, was->id);
    if (now == NULL || !g_str_equal(was->name, now->name))
      return ps_fail(error, PS_ERROR_REFUSED, "column \"%s\" cannot be removed or renamed; %s",
                     was->name, remedy);
    if (was->multi && !now->multi)
      return ps_fail(error, PS_ERROR_REFUSED, "column \"%s\" must stay multi-valued; %s", was->name,
                     remedy);
    if (!ps_type_equal(was->type, now->type) &&
        (identifies_records(older, was->id) ||
         !(ps_type_widens_to(was->type, now->type) || is_untyped(older, was))))
      return ps_fail(error, PS_ERROR_REFUSED, "column \"%s\" cannot change from %s to %s; %s",
                     was->name, ps_type_name(was->type), ps_type_name(now->type), remedy);
  }
  return TRUE;
}

static GVariant *ids_to_variant(const GArray *ids) {
  return g_variant_new_fixed_array(G_VARIANT_TYPE_UINT32, ids->data, ids->len, sizeof(guint32));
}

static void ids_from_variant(GVariant *variant, GArray *ids) {
  gsize n_ids;
  gconstpointer first = g_variant_get_fixed_array(variant, &n_ids, sizeof(guint32));
  g_array_append_vals(ids, first, (guint)n_ids);
}

GVariant *ps_schema_to_variant(const PsSchema *schema) {
  GVariantBuilder columns;
  g_variant_builder_init(&columns, G_VARIANT_TYPE("a(usyyyyb)"));
  for (guint i = 0; i < schema->columns->len; i++) {
    const PsColumn *column = schema->columns->pdata[i];
    g_variant_builder_add(&columns, "(usyyyyb)", column->id, column->name, column->type.kind,
                          column->type.scale, column->role, column->pairs, column->multi);
  }
  return g_variant_new("(a(usyyyyb)@au@auusuu@as)", &columns, ids_to_variant(schema->key),
                       ids_to_variant(schema->cluster_by), schema->partition_by,
                       schema->timezone != NULL ? schema->timezone : "", schema->kept_versions,
                       schema->next_column_id,
                       g_variant_new_strv((const char *const *)schema->load_options->pdata,
                                          schema->load_options->len));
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
  for (char *option; g_variant_iter_next(options, "s", &option);)
    g_ptr_array_add(schema->load_options, option);

  PsColumn column;
  guint8 role, pairs;
  while (g_variant_iter_next(columns, "(u&syyyyb)", &column.id, &column.name, &column.type.kind,
                             &column.type.scale, &role, &pairs, &column.multi)) {
    column.role = role;
    column.pairs = pairs;
    if (ps_schema_add(schema, &column, error) == NULL) return NULL;
  }
  return ps_schema_seal(schema, error) ? g_steal_pointer(&schema) : NULL;
}

gboolean ps_schema_equal(const PsSchema *a, const PsSchema *b) {
  g_autoptr(GVariant) x = g_variant_ref_sink(ps_schema_to_variant(a));
  g_autoptr(GVariant) y = g_variant_ref_sink(ps_schema_to_variant(b));
  return g_variant_equal(x, y);
}

gboolean ps_table_name_check(const char *name, GError **error) {
  gboolean is_valid = g_utf8_validate(name, -1, NULL) && *name != '\0' && *name != '-' &&
                      g_utf8_strlen(name, -1) <= MAX_TABLE_NAME_CHARS;
  for (const char *at = name; is_valid && *at != '\0'; at = g_utf8_next_char(at))
    is_valid = *at == '_' || *at == '-' || g_unichar_isalnum(g_utf8_get_char(at)) ||
               g_unichar_ismark(g_utf8_get_char(at));
  return is_valid || ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                             "\"%.200s\" cannot name a table; use 1 to %d letters, digits, \"_\" "
                             "and \"-\"",
                             name, MAX_TABLE_NAME_CHARS);
}
