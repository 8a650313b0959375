/* Adopting, renaming and removing fields, and the names that they have given up. */
#include "storage/schema/ps-schema-private.h"

/* Whether @option is "any=NAME" or "any=NAME=...", and says how to read that column. */
static gboolean is_about(const char *option, const char *name) {
  const char *value = strchr(option, '=');
  if (value == NULL || !g_str_has_prefix(++value, name)) return FALSE;
  return (value[strlen(name)] == '\0' || value[strlen(name)] == '=') &&
         g_regex_match_simple("^(multi=|date-format=|found-|" PS_UNTYPED_OPTION "=)", option, 0, 0);
}

static void adopt_options(PsSchema *schema, const PsSchema *donor, const char *name) {
  for (guint i = schema->load_options->len; i-- > 0;)
    if (is_about(schema->load_options->pdata[i], name))
      g_ptr_array_remove_index(schema->load_options, i);
  for (guint i = 0; i < donor->load_options->len; i++)
    if (is_about(donor->load_options->pdata[i], name))
      g_ptr_array_add(schema->load_options, g_strdup(donor->load_options->pdata[i]));
}

/* Returns: @schema's counterpart of @donor's @group, which it adopts if need be; or NULL. */
static PsColumn *adopt_group(PsSchema *schema, const PsSchema *donor, const PsColumn *group) {
  ps_schema_adopt(schema, donor, group);
  PsColumn *own = (PsColumn *)ps_schema_column(schema, group->id);
  if (own != NULL) ps_schema_make_group(schema, own);
  return own;
}

void ps_schema_adopt(PsSchema *schema, const PsSchema *donor, const PsColumn *column) {
  if (ps_schema_column(schema, column->id) != NULL) return;
  const PsColumn *group = NULL;
  if (column->parent != NULL && (group = adopt_group(schema, donor, column->parent)) == NULL)
    return;
  g_autofree char *path = ps_field_path(group, ps_field_own_name(column));
  g_autoptr(GString) name = g_string_new(path);
  for (guint n = 2; g_hash_table_contains(schema->by_name, name->str); n++)
    g_string_printf(name, "%s_%u", path, n);
  PsColumn adopted = *column;
  adopted.name = name->str;
  if (group != NULL) adopted.multi = group->multi || column->is_repeated;
  if (ps_schema_add(schema, &adopted, NULL) != NULL && g_str_equal(name->str, column->name))
    adopt_options(schema, donor, column->name);
}

/* Returns: (transfer full): the path that @field gets if it is called @name, or NULL. */
static char *new_path(const PsColumn *field, const char *name, GError **error) {
  g_autofree char *prefix = ps_field_path(field->parent, "");
  if (field->parent == NULL) return g_strdup(name);
  if (field->is_anonymous) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "\"%s\" stands for an array in an array, and has no name to change; rename \"%s\"",
                 field->name, field->parent->name);
    return NULL;
  }
  gboolean has_prefix = g_str_has_prefix(name, prefix);
  const char *own = has_prefix ? name + strlen(prefix) : name;
  if (*own != '\0' && (has_prefix || strchr(own, '.') == NULL))
    return g_strconcat(prefix, own, NULL);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
               "\"%s\" cannot leave its group; give it a name that begins with \"%s\"", field->name,
               prefix);
  return NULL;
}

/* Returns: (transfer full): @field and all that is in it, each after its group. */
static GPtrArray *list_within(const PsSchema *schema, const PsColumn *field) {
  g_autoptr(GPtrArray) all = ps_schema_list_fields(schema);
  GPtrArray *within = g_ptr_array_new();
  for (guint i = 0; i < all->len; i++)
    if (ps_field_is_within(all->pdata[i], field)) g_ptr_array_add(within, all->pdata[i]);
  return within;
}

gboolean ps_schema_rename(PsSchema *schema, PsColumn *column, const char *name, GError **error) {
  g_autofree char *path = new_path(column, name, error);
  if (path == NULL) return FALSE;
  g_autoptr(GPtrArray) fields = list_within(schema, column);
  g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < fields->len; i++) {
    const char *rest = ((PsColumn *)fields->pdata[i])->name + strlen(column->name);
    g_ptr_array_add(names, g_strconcat(path, rest, NULL));
    if (!ps_schema_check_new_name(schema, names->pdata[i], error)) return FALSE;
  }
  for (guint i = 0; i < fields->len; i++) {
    PsColumn *field = fields->pdata[i];
    g_free(field->name);
    field->name = g_steal_pointer(&names->pdata[i]);
  }
  ps_schema_index_names_anew(schema);
  return TRUE;
}

static void remove_one(PsSchema *schema, PsColumn *field) {
  for (guint i = schema->cluster_by->len; i-- > 0;)
    if (g_array_index(schema->cluster_by, guint32, i) == field->id)
      g_array_remove_index(schema->cluster_by, i);
  g_hash_table_remove(schema->by_id, &field->id);
  g_ptr_array_remove(ps_field_is_group(field) ? schema->groups : schema->columns, field);
}

void ps_schema_remove(PsSchema *schema, const PsColumn *column) {
  ps_schema_link_all(schema);
  while (column->parent != NULL && column->parent->members->len == 1) column = column->parent;
  g_autoptr(GPtrArray) fields = list_within(schema, column);
  for (guint i = 0; i < fields->len; i++) remove_one(schema, fields->pdata[i]);
  ps_schema_index_names_anew(schema);
  ps_schema_link_all(schema);
}

/* Returns: the name in load option @nth, if that is a former name, and sets @id. */
static const char *former_name(const PsSchema *schema, guint nth, guint32 *id) {
  const char *option = schema->load_options->pdata[nth];
  if (!g_str_has_prefix(option, PS_FORMER_NAME_PREFIX)) return NULL;
  char *end;
  *id = (guint32)g_ascii_strtoull(option + strlen(PS_FORMER_NAME_PREFIX), &end, 10);
  return *end == '=' ? end + 1 : NULL;
}

guint32 ps_schema_former_id(const PsSchema *schema, const char *name) {
  guint32 id, nearly = 0;
  for (guint i = 0; i < schema->load_options->len; i++) {
    const char *former = former_name(schema, i, &id);
    if (former == NULL || g_ascii_strcasecmp(former, name) != 0) continue;
    if (g_str_equal(former, name)) return id;
    nearly = id;
  }
  return nearly;
}

gboolean ps_schema_has_dropped(const PsSchema *schema, guint32 id) {
  id &= ~(guint32)PS_LEVELS_ID_BIT;
  if (ps_schema_column(schema, id) != NULL) return FALSE;
  for (guint32 i = 0, former; i < schema->load_options->len; i++)
    if (former_name(schema, i, &former) != NULL && former == id) return TRUE;
  return FALSE;
}
