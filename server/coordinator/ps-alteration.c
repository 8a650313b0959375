#include "server/coordinator/ps-alteration.h"

#include "server/reading/ps-name-hints.h"
#include "server/reading/ps-remembered.h"
#include "server/write/ps-striper.h"
#include "storage/schema/ps-fields.h"
#include "storage/value/ps-arrays.h"
#include "storage/value/ps-words.h"

enum { MAX_DETAIL_BYTES = 500 };

PsAlteration ps_alteration_start(const PsDefinition *definition, PsSchema *schema) {
  return (PsAlteration){definition, schema, g_string_new(NULL), g_ptr_array_new()};
}

void ps_alteration_clear(PsAlteration *alteration) {
  ps_schema_unref(alteration->schema);
  g_string_free(alteration->detail, TRUE);
  g_ptr_array_unref(alteration->undecided);
}

void ps_alteration_note(const PsAlteration *alteration, const char *format, ...) {
  GString *detail = alteration->detail;
  if (detail->len > MAX_DETAIL_BYTES) {
    if (!g_str_has_suffix(detail->str, "...")) g_string_append(detail, "...");
    return;
  }
  if (detail->len > 0) g_string_append(detail, ", ");
  va_list arguments;
  va_start(arguments, format);
  g_string_append_vprintf(detail, format, arguments);
  va_end(arguments);
}

PsColumn *ps_alteration_find_column(const PsAlteration *alteration, const char *name,
                                    GError **error) {
  g_autofree char *valid = g_utf8_make_valid(ps_or_empty(name), -1);
  return (PsColumn *)ps_schema_find(alteration->schema, valid, error);
}

static PsColumn *find_field(const PsAlteration *alteration, const char *name, GError **error) {
  g_autofree char *valid = g_utf8_make_valid(ps_or_empty(name), -1);
  return (PsColumn *)ps_schema_find_field(alteration->schema, valid, error);
}

/* Returns: the innermost group that @path begins with, or NULL. Sets @own_name to the rest. */
static const PsColumn *find_group(const PsSchema *schema, const char *path, const char **own_name) {
  for (const char *dot = path + strlen(path);
       (dot = g_strrstr_len(path, dot - path, ".")) != NULL;) {
    g_autofree char *start = g_strndup(path, (gsize)(dot - path));
    const PsColumn *group = ps_schema_find_field(schema, start, NULL);
    *own_name = dot + 1;
    if (group != NULL && ps_field_is_group(group)) return group;
  }
  *own_name = path;
  return NULL;
}

/* Returns: (transfer full): @typed as a name for @field, which is NULL if it is new. Sets @group to
 * the one that this name is in. */
static char *choose_name(const PsAlteration *alteration, const char *typed, const PsColumn *field,
                         const PsColumn **group, GError **error) {
  g_autofree char *normal =
      ps_name_normalize(g_utf8_validate(ps_or_empty(typed), -1, NULL) ? ps_or_empty(typed) : "");
  const char *own_name;
  *group = find_group(alteration->schema, normal, &own_name);
  if (field != NULL && strchr(normal, '.') == NULL) *group = field->parent;
  g_autofree char *name = ps_field_path(*group, own_name);
  const PsColumn *holder = ps_schema_find_field(alteration->schema, name, NULL);
  if (holder != NULL && holder != field)
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "there already is a %s \"%s\"; choose another name",
                 ps_field_is_group(holder) ? "group" : "column", holder->name);
  else if (g_str_equal(name, ps_schema_column(alteration->schema, PS_RECORD_NUMBER_COLUMN)->name))
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "\"%s\" stands for a record's number; choose another name", name);
  else if (*group != NULL && (*own_name == '\0' || strchr(own_name, '.') != NULL))
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "\"%.200s\" is not directly in a group; add each group on its path first, as "
                 "NAME=group",
                 name);
  else
    return g_steal_pointer(&name);
  return NULL;
}

static gboolean parse_type(const char *column, const char *text, PsType *type, GError **error) {
  *type = (PsType){PS_JSON, 0};
  return g_ascii_strcasecmp(ps_or_empty(text), ps_type_name(*type)) == 0 ||
         ps_type_parse(ps_or_empty(text), type) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "column \"%.200s\" cannot have the type \"%.40s\"; use text, integer, decimal(1) "
                 "to decimal(9), double, boolean, date, timestamp or group",
                 column, ps_or_empty(text));
}

/* As a load would choose, had it seen no values. */
static PsRole usual_role(const PsSchema *schema, const PsColumn *column) {
  gboolean is_measure = !ps_field_is_repeated(column) &&
                        !ps_schema_identifies_records(schema, column->id) &&
                        ps_name_suits_measure(ps_field_own_name(column), column->type, FALSE);
  return is_measure ? PS_ROLE_MEASURE : PS_ROLE_ATTRIBUTE;
}

static gboolean check_not_identifying(const PsSchema *schema, const PsColumn *field,
                                      const char *deed, GError **error) {
  if (!ps_field_names_records(schema, field)) return TRUE;
  gboolean is_group = ps_field_is_group(field);
  gboolean partitions = ps_field_is_within(ps_schema_column(schema, schema->partition_by), field);
  return ps_fail(error, PS_ERROR_REFUSED,
                 "%s \"%s\" %s %s, so it cannot be %s; load into a new table instead",
                 is_group ? "group" : "column", field->name, is_group ? "holds" : "is",
                 partitions ? "the partition column" : "part of the key", deed);
}

/* A field as it was before one step. */
typedef struct {
  guint32 id;
  char *name;
} Former;

static void former_clear(gpointer former) {
  g_free(((Former *)former)->name);
}

/* Returns: (transfer full): a Former for each field in, at or above @field. */
static GArray *list_relatives(const PsSchema *schema, const PsColumn *field) {
  GArray *relatives = g_array_new(FALSE, FALSE, sizeof(Former));
  g_array_set_clear_func(relatives, former_clear);
  g_autoptr(GPtrArray) all = ps_schema_list_fields(schema);
  for (guint i = 0; i < all->len; i++) {
    const PsColumn *other = all->pdata[i];
    if (ps_field_is_within(other, field) || ps_field_is_within(field, other))
      g_array_append_vals(relatives, &(Former){other->id, g_strdup(other->name)}, 1);
  }
  return relatives;
}

/* Has the table remember the names that @relatives have given up. Returns: the first of those. */
static const char *follow(PsSchema *schema, const GArray *relatives) {
  const char *outermost = NULL;
  for (guint i = 0; i < relatives->len; i++) {
    const Former *was = &g_array_index(relatives, Former, i);
    const PsColumn *now = ps_schema_column(schema, was->id);
    if (now != NULL && g_str_equal(now->name, was->name)) continue;
    if (outermost == NULL) outermost = was->name;
    if (now == NULL)
      ps_remembered_follow_drop(schema, was->id, was->name);
    else
      ps_remembered_follow_rename(schema, now, was->name);
  }
  return outermost;
}

static gboolean drop_field(PsAlteration *alteration, gconstpointer typed, GError **error) {
  const PsColumn *field = find_field(alteration, typed, error);
  if (field == NULL || !check_not_identifying(alteration->schema, field, "dropped", error))
    return FALSE;
  g_autoptr(GArray) relatives = list_relatives(alteration->schema, field);
  ps_schema_remove(alteration->schema, field);
  ps_alteration_note(alteration, "drop %s", follow(alteration->schema, relatives));
  return TRUE;
}

static gboolean rename_field(PsAlteration *alteration, gconstpointer item, GError **error) {
  const PsTextPair *names = item;
  const PsColumn *group;
  PsColumn *field = find_field(alteration, names->from, error);
  g_autofree char *name =
      field != NULL ? choose_name(alteration, names->to, field, &group, error) : NULL;
  if (name == NULL) return FALSE;
  if (g_str_equal(name, field->name)) return TRUE;
  if (field->is_anonymous)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "\"%s\" stands for the items of an array, which have no name; rename \"%s\"",
                   field->name, field->parent->name);
  if (group != field->parent)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "\"%s\" cannot move into or out of a group; change only the last part of its "
                   "name, or add \"%.200s\" and write to that",
                   field->name, name);
  g_autoptr(GArray) relatives = list_relatives(alteration->schema, field);
  if (!ps_schema_rename(alteration->schema, field, name, error)) return FALSE;
  ps_alteration_note(alteration, "rename %s to %s", follow(alteration->schema, relatives), name);
  return TRUE;
}

static gboolean parse_role(const char *text, PsColumn *field, GError **error) {
  if (text == NULL) return TRUE;
  if (ps_field_is_group(field))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "group \"%s\" has no role; give roles to the columns in it", field->name);
  if (ps_is_one_of(text, "measure")) field->role = PS_ROLE_MEASURE;
  return ps_is_one_of(text, "attribute measure") ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "column \"%s\" cannot have the role \"%.40s\"; use attribute or measure",
                 field->name, text);
}

static gboolean add_field(PsAlteration *alteration, gconstpointer item, GError **error) {
  const PsColumnDefinition *given = item;
  PsColumn wanted = {0};
  g_autofree char *name = wanted.name =
      choose_name(alteration, given->name, NULL, &wanted.parent, error);
  if (name == NULL || !parse_type(name, given->type, &wanted.type, error) ||
      !parse_role(given->role, &wanted, error))
    return FALSE;
  wanted.parent_id = wanted.parent != NULL ? wanted.parent->id : 0;
  ps_field_set_mode(&wanted, given->multi ? PS_MODE_REPEATED : PS_MODE_OPTIONAL);
  PsColumn *field = ps_schema_add(alteration->schema, &wanted, error);
  if (field == NULL) return FALSE;
  if (given->role == NULL && !ps_field_is_group(field))
    g_ptr_array_add(alteration->undecided, field);
  ps_remembered_follow_add(alteration->schema, field);
  ps_alteration_note(alteration, "add %s", name);
  return TRUE;
}

static gboolean widen_column(PsAlteration *alteration, gconstpointer item, GError **error) {
  const PsTextPair *pair = item;
  PsSchema *schema = alteration->schema;
  PsColumn *column = ps_alteration_find_column(alteration, pair->from, error);
  PsType type;
  if (column == NULL || !parse_type(column->name, pair->to, &type, error)) return FALSE;
  gboolean is_untyped = ps_schema_is_untyped(schema, column);
  if (!ps_type_equal(type, column->type) &&
      !check_not_identifying(schema, column, "widened", error))
    return FALSE;
  if (!is_untyped && !ps_type_widens_to(column->type, type))
    return ps_fail(error, PS_ERROR_REFUSED,
                   "column \"%s\" cannot change from %s to %s, since only a number can widen, to "
                   "more decimals or to a double; add a new column instead",
                   column->name, ps_type_name(column->type), ps_type_name(type));
  if (type.kind == PS_JSON) ps_schema_make_group(schema, column);
  column->type = type;
  if (is_untyped) {
    column->role = usual_role(schema, column);
    ps_schema_mark_typed(schema, column);
  }
  ps_alteration_note(alteration, "widen %s to %s", column->name, ps_type_name(type));
  return TRUE;
}

typedef gboolean Step(PsAlteration *alteration, gconstpointer item, GError **error);

static gboolean for_each(PsAlteration *alteration, const GPtrArray *items, Step *step,
                         GError **error) {
  for (guint i = 0; i < items->len; i++)
    if (!step(alteration, items->pdata[i], error)) return FALSE;
  return TRUE;
}

gboolean ps_alteration_change_fields(PsAlteration *alteration, GError **error) {
  const PsDefinition *definition = alteration->definition;
  return for_each(alteration, definition->drop, drop_field, error) &&
         for_each(alteration, definition->rename, rename_field, error) &&
         for_each(alteration, definition->add, add_field, error) &&
         for_each(alteration, definition->widen, widen_column, error);
}

void ps_alteration_settle_roles(PsAlteration *alteration) {
  for (guint i = 0; i < alteration->undecided->len; i++) {
    PsColumn *column = alteration->undecided->pdata[i];
    if (!ps_ids_have(alteration->schema->cluster_by, column->id))
      column->role = usual_role(alteration->schema, column);
  }
}
