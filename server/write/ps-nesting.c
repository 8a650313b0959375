#include "server/write/ps-nesting.h"

#include "server/write/ps-striper.h"
#include "storage/nested/ps-levels.h"
#include "storage/schema/ps-fields.h"

#define refuse(error, ...) ps_fail(error, PS_ERROR_INVALID_ARGUMENT, __VA_ARGS__)

G_STATIC_ASSERT(PS_JSON_MAX_GROUP_DEPTH >= 2 * PS_MAX_DEPTH);

struct PsNesting {
  const PsSchema *schema;
  PsStriper *striper;
  /* Of the current edit. */
  PsVerb verb;
  GPtrArray *named;    /* PsColumn, in order */
  GHashTable *values;  /* each named group -> its PsJsonNode */
  GHashTable *present; /* the fields that get a value or an item */
  GPtrArray *implied;  /* the groups among those that only a dotted name has brought */
};

PsNesting *ps_nesting_new(const PsSchema *schema, PsFieldReader *reader) {
  PsNesting nesting = {
      schema,
      ps_striper_new(schema, reader),
      .named = g_ptr_array_new(),
      .values = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)ps_json_node_free),
      .present = g_hash_table_new(NULL, NULL),
      .implied = g_ptr_array_new(),
  };
  return g_memdup2(&nesting, sizeof nesting);
}

void ps_nesting_free(PsNesting *nesting) {
  ps_striper_free(nesting->striper);
  g_ptr_array_unref(nesting->named);
  g_hash_table_unref(nesting->values);
  g_hash_table_unref(nesting->present);
  g_ptr_array_unref(nesting->implied);
  g_free(nesting);
}

void ps_nesting_begin(PsNesting *nesting, PsVerb verb) {
  nesting->verb = verb;
  g_ptr_array_set_size(nesting->named, 0);
  g_hash_table_remove_all(nesting->values);
  g_hash_table_remove_all(nesting->present);
  g_ptr_array_set_size(nesting->implied, 0);
}

gboolean ps_nesting_add_group(PsNesting *nesting, const PsColumn *group, const PsEditField *value,
                              GError **error) {
  const PsJsonNode *earlier = g_hash_table_lookup(nesting->values, group);
  gboolean is_missing = value->text == NULL || value->length == 0;
  if (earlier != NULL && is_missing) return TRUE;
  if (earlier != NULL && earlier->kind != PS_JSON_NULL)
    return refuse(error, "\"%s\" is given more than one value; give it one JSON %s", group->name,
                  group->multi ? "array of objects" : "object");
  PsJsonNode *node = is_missing ? ps_json_node_new(PS_JSON_NULL, NULL)
                                : ps_json_parse_group(value->text, value->length, error);
  if (node == NULL) {
    g_prefix_error(error, "\"%s\" is a group of fields, which takes JSON, but ", group->name);
    return FALSE;
  }
  if (g_hash_table_insert(nesting->values, (gpointer)group, node))
    g_ptr_array_add(nesting->named, (gpointer)group);
  return TRUE;
}

void ps_nesting_add_column(PsNesting *nesting, const PsColumn *column, gboolean has_value) {
  g_ptr_array_add(nesting->named, (gpointer)column);
  if (has_value) g_hash_table_add(nesting->present, (gpointer)column);
}

/* Returns: @field, which is nullable, or the nearest group above it that the edit gives whole. */
static const PsColumn *find_given(const PsNesting *nesting, const PsColumn *field) {
  while (field != NULL && !g_hash_table_contains(nesting->values, field)) field = field->parent;
  return field;
}

PsEditField ps_nesting_find(const PsNesting *nesting, const PsColumn *column) {
  const PsColumn *group = find_given(nesting, column);
  const PsJsonNode *node = group != NULL
                               ? ps_find_within(nesting->schema, group,
                                                g_hash_table_lookup(nesting->values, group), column)
                               : NULL;
  return node != NULL ? ps_edit_field_of_json(node) : (PsEditField){0};
}

/* Whether @value has some key or partition columns, and nothing else. */
static gboolean only_names_record(const PsSchema *schema, const PsColumn *field,
                                  const PsJsonNode *value) {
  if (field == NULL || !ps_field_names_records(schema, field)) return FALSE;
  if (!ps_field_is_group(field)) return TRUE;
  if (value->kind != PS_JSON_OBJECT) return FALSE;
  for (guint i = 0; i < value->children->len; i++) {
    const PsJsonNode *child = value->children->pdata[i];
    if (!only_names_record(schema, ps_find_member(schema, field, child->key), child)) return FALSE;
  }
  return value->children->len > 0;
}

static gboolean keeps_the_rest(const PsNesting *nesting) {
  return nesting->verb == PS_VERB_UPDATE || nesting->verb == PS_VERB_MERGE;
}

/* Else saying which record is meant would empty the neighbours of its key. */
static void forget_mere_names(PsNesting *nesting) {
  for (guint i = nesting->named->len; i-- > 0;) {
    const PsColumn *field = nesting->named->pdata[i];
    const PsJsonNode *value = g_hash_table_lookup(nesting->values, field);
    if (value == NULL || !only_names_record(nesting->schema, field, value)) continue;
    g_hash_table_remove(nesting->values, field);
    g_ptr_array_remove_index(nesting->named, i);
  }
}

static gboolean check_name(const PsNesting *nesting, const PsColumn *field, GError **error) {
  const PsColumn *whole = field;
  while (whole->parent != NULL && whole->parent->multi) whole = whole->parent;
  if (whole != field)
    return refuse(error,
                  "\"%s\" is inside \"%s\", which repeats, so it cannot be written alone; give all "
                  "of \"%s\", as JSON",
                  field->name, whole->name, whole->name);
  whole = find_given(nesting, field->parent);
  return whole == NULL || ps_schema_identifies_records(nesting->schema, field->id) ||
         refuse(error, "\"%s\" is given beside \"%s\", which it is in; move it inside", field->name,
                whole->name);
}

static gboolean put_named(PsNesting *nesting, const PsColumn *field, GString *cells,
                          GError **error) {
  if (!check_name(nesting, field, error)) return FALSE;
  const PsJsonNode *value = g_hash_table_lookup(nesting->values, field);
  if (value == NULL) return TRUE;
  if (keeps_the_rest(nesting)) ps_row_put_cell(cells, (PsRowCell){.column = field->id});
  return value->kind == PS_JSON_NULL ||
         ps_striper_put(nesting->striper, field, value, cells, nesting->present, error);
}

/* A group that occurs once has the same levels in every record, and its members' are implied. */
static void imply_groups_above(PsNesting *nesting, const PsColumn *field, GString *cells) {
  for (const PsColumn *group = field->parent;
       group != NULL && g_hash_table_add(nesting->present, (gpointer)group);
       group = group->parent) {
    g_autoptr(GString) levels = g_string_new(NULL);
    ps_levels_imply("", ps_field_depth(group), 1, levels);
    ps_row_put_text(cells, group->levels->id, levels->str, levels->len);
    g_ptr_array_add(nesting->implied, (gpointer)group);
  }
}

/* Whether every stored record has @group, which is NULL for the record itself. */
static gboolean is_certain(const PsSchema *schema, const PsColumn *group) {
  return group == NULL || ps_field_names_records(schema, group) ||
         (group->is_required && is_certain(schema, group->parent));
}

/* Checks @group, which is NULL for the record, unless the edit leaves it its stored members. */
static gboolean check_complete(const PsNesting *nesting, const PsColumn *group, GError **error) {
  if (nesting->verb == PS_VERB_UPDATE && is_certain(nesting->schema, group) &&
      find_given(nesting, group) == NULL)
    return TRUE;
  const GPtrArray *members = group != NULL ? group->members : nesting->schema->fields;
  for (guint i = 0; i < members->len; i++) {
    const PsColumn *member = members->pdata[i];
    if (member->is_required && !g_hash_table_contains(nesting->present, member))
      return ps_fail_required(member, error);
  }
  return TRUE;
}

static gboolean check_required(const PsNesting *nesting, GError **error) {
  for (guint i = 0; keeps_the_rest(nesting) && i < nesting->named->len; i++) {
    const PsColumn *field = nesting->named->pdata[i];
    if (field->is_required && !g_hash_table_contains(nesting->present, field))
      return ps_fail_required(field, error);
  }
  for (guint i = 0; i < nesting->implied->len; i++)
    if (!check_complete(nesting, nesting->implied->pdata[i], error)) return FALSE;
  return check_complete(nesting, NULL, error);
}

gboolean ps_nesting_finish(PsNesting *nesting, GString *cells, GError **error) {
  if (nesting->verb == PS_VERB_DELETE) return TRUE;
  forget_mere_names(nesting);
  const GPtrArray *named = nesting->named;
  for (guint i = 0; i < named->len; i++)
    if (!put_named(nesting, named->pdata[i], cells, error)) return FALSE;
  for (guint i = 0; i < named->len; i++)
    if (g_hash_table_contains(nesting->present, named->pdata[i]))
      imply_groups_above(nesting, named->pdata[i], cells);
  return check_required(nesting, error);
}
