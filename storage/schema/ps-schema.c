#include "storage/schema/ps-schema-private.h"
#include "storage/value/ps-arrays.h"
#include "storage/value/ps-suggest.h"

enum { MAX_TABLE_NAME_CHARS = 128, MAX_LISTED_LEAVES = 8 };

static const PsColumn record_number = {.id = PS_RECORD_NUMBER_COLUMN,
                                       .name = "_record",
                                       .type = {PS_INTEGER, 0},
                                       .pairs = PS_PAIRS_NONE};

static void column_free(gpointer data) {
  PsColumn *column = data;
  if (column->levels != NULL) column_free((gpointer)column->levels);
  g_clear_pointer(&column->members, g_ptr_array_unref);
  g_free(column->name);
  g_free(column);
}

PsSchema *ps_schema_new(void) {
  PsSchema *schema = g_atomic_rc_box_new0(PsSchema);
  schema->columns = g_ptr_array_new_with_free_func(column_free);
  schema->groups = g_ptr_array_new_with_free_func(column_free);
  schema->fields = g_ptr_array_new();
  schema->key = g_array_new(FALSE, FALSE, sizeof(guint32));
  schema->cluster_by = g_array_new(FALSE, FALSE, sizeof(guint32));
  schema->kept_versions = PS_DEFAULT_KEPT_VERSIONS;
  schema->retention_s = PS_DEFAULT_RETENTION_S;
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
  g_ptr_array_unref(schema->groups);
  g_ptr_array_unref(schema->fields);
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
  g_autoptr(GPtrArray) fields = ps_schema_list_fields(schema);
  for (guint i = 0; i < fields->len; i++) ps_schema_add(copy, fields->pdata[i], NULL);
  g_array_append_vals(copy->key, schema->key->data, schema->key->len);
  g_array_append_vals(copy->cluster_by, schema->cluster_by->data, schema->cluster_by->len);
  for (guint i = 0; i < schema->load_options->len; i++)
    g_ptr_array_add(copy->load_options, g_strdup(schema->load_options->pdata[i]));
  copy->partition_by = schema->partition_by;
  copy->timezone = g_strdup(schema->timezone);
  copy->kept_versions = schema->kept_versions;
  copy->retention_s = schema->retention_s;
  copy->expire_after_days = schema->expire_after_days;
  copy->next_column_id = schema->next_column_id;
  return copy;
}

gboolean ps_schema_check_new_name(const PsSchema *schema, const char *name, GError **error) {
  if (*name == '\0' || strlen(name) > PS_MAX_NAME_BYTES || !g_utf8_validate(name, -1, NULL))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "column name \"%.40s\" is not 1 to %d bytes of UTF-8; rename it", name,
                   PS_MAX_NAME_BYTES);
  if (g_hash_table_contains(schema->by_name, name))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "column \"%s\" is declared twice; rename or remove one", name);
  return TRUE;
}

static gboolean check_new_column(const PsSchema *schema, const char *name, guint32 id,
                                 GError **error) {
  if (schema->columns->len + schema->groups->len == PS_MAX_COLUMNS)
    return ps_fail(error, PS_ERROR_LIMIT, "a table can have %d columns; split it", PS_MAX_COLUMNS);
  if (!ps_schema_check_new_name(schema, name, error)) return FALSE;
  if (id < PS_FIRST_COLUMN_ID || id >= PS_LEVELS_ID_BIT ||
      g_hash_table_contains(schema->by_id, &id))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "column \"%s\" has id %u, which is reserved or taken", name, id);
  return TRUE;
}

static void index_name(PsSchema *schema, PsColumn *column) {
  g_hash_table_insert(schema->by_name, column->name, column);
  char *folded = g_utf8_casefold(column->name, -1);
  gboolean is_ambiguous = g_hash_table_contains(schema->by_folded_name, folded);
  g_hash_table_insert(schema->by_folded_name, folded, is_ambiguous ? NULL : column);
}

void ps_schema_index_names_anew(PsSchema *schema) {
  g_hash_table_remove_all(schema->by_name);
  g_hash_table_remove_all(schema->by_folded_name);
  for (guint i = 0; i < schema->columns->len; i++) index_name(schema, schema->columns->pdata[i]);
  for (guint i = 0; i < schema->groups->len; i++) index_name(schema, schema->groups->pdata[i]);
}

PsColumn *ps_schema_add(PsSchema *schema, const PsColumn *column, GError **error) {
  guint32 id = column->id != 0 ? column->id : schema->next_column_id;
  if (!check_new_column(schema, column->name, id, error)) return NULL;

  PsColumn *added = g_memdup2(column, sizeof *column);
  added->id = id;
  added->name = g_strdup(column->name);
  added->levels = NULL;
  added->members = NULL;
  ps_schema_link(schema, added);
  schema->next_column_id = MAX(schema->next_column_id, id + 1);
  g_ptr_array_add(ps_field_is_group(added) ? schema->groups : schema->columns, added);
  g_hash_table_insert(schema->by_id, &added->id, added);
  index_name(schema, added);
  return added;
}

static void fail_unknown(const GPtrArray *known, const char *name, GError **error) {
  g_autofree const char **names = g_new0(const char *, known->len + 1);
  for (guint i = 0; i < known->len; i++) names[i] = ((PsColumn *)known->pdata[i])->name;
  g_autofree char *hint = ps_suggest(name, names, "columns");
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "unknown column \"%.200s\"; %s", name, hint);
}

static void fail_group(const PsSchema *schema, const PsColumn *group, GError **error) {
  g_autoptr(GString) leaves = g_string_new(NULL);
  for (guint i = 0, n_listed = 0; i < schema->columns->len; i++) {
    const PsColumn *column = schema->columns->pdata[i];
    if (!ps_field_is_within(column, group) || n_listed++ > MAX_LISTED_LEAVES) continue;
    g_string_append_printf(leaves, "%s%s", n_listed > 1 ? ", " : "",
                           n_listed > MAX_LISTED_LEAVES ? "..." : column->name);
  }
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "\"%s\" is a group of fields, not a column; %s%s",
               group->name, leaves->len > 0 ? "name one of " : "it has none in it yet",
               leaves->str);
}

static const PsColumn *look_up(const PsSchema *schema, const char *name) {
  const PsColumn *field = g_hash_table_lookup(schema->by_name, name);
  if (field != NULL || !g_utf8_validate(name, -1, NULL)) return field;
  g_autofree char *normal = ps_text_normalize(name);
  g_autofree char *folded = g_utf8_casefold(normal, -1);
  field = g_hash_table_lookup(schema->by_name, normal);
  return field != NULL ? field : g_hash_table_lookup(schema->by_folded_name, folded);
}

const PsColumn *ps_schema_find_field(const PsSchema *schema, const char *name, GError **error) {
  const PsColumn *field = look_up(schema, name);
  if (field != NULL || error == NULL) return field;
  g_autoptr(GPtrArray) fields = ps_schema_list_fields(schema);
  fail_unknown(fields, name, error);
  return NULL;
}

const PsColumn *ps_schema_find(const PsSchema *schema, const char *name, GError **error) {
  const PsColumn *field = look_up(schema, name);
  if (field != NULL && !ps_field_is_group(field)) return field;
  if (error != NULL && field != NULL) fail_group(schema, field, error);
  if (error != NULL && field == NULL) fail_unknown(schema->columns, name, error);
  return NULL;
}

const PsColumn *ps_schema_column(const PsSchema *schema, guint32 id) {
  if (id == PS_RECORD_NUMBER_COLUMN) return &record_number;
  guint32 field_id = id & ~(guint32)PS_LEVELS_ID_BIT;
  const PsColumn *field = g_hash_table_lookup(schema->by_id, &field_id);
  return field != NULL && id != field_id ? field->levels : field;
}

guint32 ps_schema_record_id_column(const PsSchema *schema) {
  if (schema->key->len != 1) return PS_RECORD_NUMBER_COLUMN;
  const PsColumn *key = ps_schema_column(schema, g_array_index(schema->key, guint32, 0));
  return key->type.kind == PS_INTEGER ? key->id : PS_RECORD_NUMBER_COLUMN;
}

gboolean ps_schema_identifies_records(const PsSchema *schema, guint32 id) {
  return ps_ids_have(schema->key, id) || id == schema->partition_by;
}

gboolean ps_schema_is_untyped(const PsSchema *schema, const PsColumn *column) {
  g_autofree char *option = g_strconcat(PS_UNTYPED_OPTION "=", column->name, NULL);
  return g_ptr_array_find_with_equal_func(schema->load_options, option, g_str_equal, NULL);
}

void ps_schema_mark_typed(PsSchema *schema, const PsColumn *column) {
  g_autofree char *option = g_strconcat(PS_UNTYPED_OPTION "=", column->name, NULL);
  guint index;
  if (g_ptr_array_find_with_equal_func(schema->load_options, option, g_str_equal, &index))
    g_ptr_array_remove_index(schema->load_options, index);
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
