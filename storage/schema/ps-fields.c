#include "storage/schema/ps-schema-private.h"

const char *const ps_field_mode_names[] = {"optional", "required", "repeated", NULL};

PsFieldMode ps_field_mode(const PsColumn *field) {
  if (ps_field_is_repeated(field)) return PS_MODE_REPEATED;
  return field->is_required ? PS_MODE_REQUIRED : PS_MODE_OPTIONAL;
}

void ps_field_set_mode(PsColumn *field, PsFieldMode mode) {
  field->is_required = mode == PS_MODE_REQUIRED;
  field->is_repeated = mode == PS_MODE_REPEATED;
  field->multi = field->is_repeated || (field->parent != NULL && field->parent->multi);
}

char *ps_field_path(const PsColumn *group, const char *own_name) {
  return group != NULL ? g_strconcat(group->name, ".", own_name, NULL) : g_strdup(own_name);
}

static guint32 id_at(const GPtrArray *fields, guint index) {
  return index < fields->len ? ((const PsColumn *)fields->pdata[index])->id : G_MAXUINT32;
}

GPtrArray *ps_schema_list_fields(const PsSchema *schema) {
  const GPtrArray *columns = schema->columns, *groups = schema->groups;
  GPtrArray *fields = g_ptr_array_sized_new(columns->len + groups->len);
  for (guint c = 0, g = 0; c < columns->len || g < groups->len;)
    g_ptr_array_add(
        fields, id_at(groups, g) < id_at(columns, c) ? groups->pdata[g++] : columns->pdata[c++]);
  return fields;
}

static void add_outline(const GPtrArray *fields, GPtrArray *outline) {
  for (guint i = 0; i < fields->len; i++) {
    PsColumn *field = fields->pdata[i];
    g_ptr_array_add(outline, field);
    if (ps_field_is_group(field)) add_outline(field->members, outline);
  }
}

GPtrArray *ps_schema_outline(const PsSchema *schema) {
  GPtrArray *outline = g_ptr_array_new();
  add_outline(schema->fields, outline);
  return outline;
}

gboolean ps_schema_is_nested(const PsSchema *schema) {
  for (guint i = 0; i < schema->columns->len; i++)
    if (((const PsColumn *)schema->columns->pdata[i])->is_required) return TRUE;
  return schema->groups->len > 0;
}

void ps_schema_make_group(PsSchema *schema, PsColumn *field) {
  guint index;
  if (!g_ptr_array_find(schema->columns, field, &index)) return;
  g_ptr_array_steal_index(schema->columns, index);
  for (index = 0; id_at(schema->groups, index) < field->id;) index++;
  g_ptr_array_insert(schema->groups, (int)index, field);
  field->type = (PsType){PS_JSON, 0};
  field->role = PS_ROLE_ATTRIBUTE;
  field->pairs = PS_PAIRS_AUTO;
  ps_schema_mark_typed(schema, field);
  ps_schema_link(schema, field);
}

void ps_schema_link(const PsSchema *schema, PsColumn *field) {
  const PsColumn *group = field->parent_id != 0 && field->parent_id < field->id
                              ? ps_schema_column(schema, field->parent_id)
                              : NULL;
  field->parent = group != NULL && ps_field_is_group(group) ? group : NULL;
  if (ps_field_is_group(field) && field->members == NULL) field->members = g_ptr_array_new();
  if (field->parent_id == 0 && !ps_field_is_group(field)) return;

  PsColumn *levels = field->levels != NULL ? (PsColumn *)field->levels : g_new0(PsColumn, 1);
  g_free(levels->name);
  *levels = (PsColumn){.id = field->id | PS_LEVELS_ID_BIT,
                       .name = g_strdup_printf("levels(%s)", field->name),
                       .type = {PS_TEXT, 0},
                       .pairs = PS_PAIRS_NONE};
  field->levels = levels;
}

static int compare_ids(gconstpointer a, gconstpointer b) {
  guint32 x = (*(const PsColumn *const *)a)->id, y = (*(const PsColumn *const *)b)->id;
  return (x > y) - (x < y);
}

void ps_schema_link_all(PsSchema *schema) {
  g_ptr_array_sort(schema->groups, compare_ids);
  g_autoptr(GPtrArray) fields = ps_schema_list_fields(schema);
  g_ptr_array_set_size(schema->fields, 0);
  for (guint i = 0; i < fields->len; i++) {
    PsColumn *field = fields->pdata[i];
    ps_schema_link(schema, field);
    if (field->members != NULL) g_ptr_array_set_size(field->members, 0);
    g_ptr_array_add(field->parent != NULL ? field->parent->members : schema->fields, field);
  }
}
