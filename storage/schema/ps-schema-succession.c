/* Which schemas can read the data of which others. */
#include "storage/schema/ps-fields.h"

#define REMEDY "load into a new table, or drop this one first"

static const char *changed_layout(const PsSchema *older, const PsSchema *newer) {
  if (older->partition_by != newer->partition_by) return "partition column";
  if (g_strcmp0(older->timezone, newer->timezone) != 0) return "time zone";
  if (older->key->len != newer->key->len) return "key";
  for (guint i = 0; i < older->key->len; i++)
    if (g_array_index(older->key, guint32, i) != g_array_index(newer->key, guint32, i))
      return "key";
  return NULL;
}

static gboolean may_become(const PsSchema *older, const PsColumn *was, PsType type) {
  return ps_type_equal(was->type, type) ||
         (!ps_schema_identifies_records(older, was->id) &&
          (ps_type_widens_to(was->type, type) || ps_schema_is_untyped(older, was)));
}

/* Returns: what keeps @now from holding the records that @was has shaped, or NULL. */
static const char *changed_shape(const PsColumn *was, const PsColumn *now) {
  if (was->parent_id != now->parent_id || !was->is_anonymous != !now->is_anonymous)
    return "must stay in its group";
  if (ps_field_is_repeated(was) && !ps_field_is_repeated(now))
    return ps_field_is_group(was) ? "must stay repeated" : "must stay multi-valued";
  return now->is_required && !was->is_required ? "cannot become required" : NULL;
}

/* A group goes with its last column, and a column with any group above it. */
static gboolean may_be_gone(const PsSchema *newer, const PsColumn *was) {
  for (const PsColumn *step = was; step != NULL; step = step->parent)
    if (ps_schema_has_dropped(newer, step->id)) return TRUE;
  return ps_field_is_group(was);
}

gboolean ps_schema_descends_from(const PsSchema *newer, const PsSchema *older) {
  g_autoptr(GPtrArray) before = ps_schema_list_fields(older), after = ps_schema_list_fields(newer);
  for (guint i = 0; i < before->len; i++) {
    const PsColumn *was = before->pdata[i], *now = ps_schema_column(newer, was->id);
    if (now == NULL ? !may_be_gone(newer, was)
                    : changed_shape(was, now) != NULL || !may_become(older, was, now->type))
      return FALSE;
  }
  for (guint i = 0; i < after->len; i++)
    if (ps_schema_has_dropped(older, ((const PsColumn *)after->pdata[i])->id)) return FALSE;
  return changed_layout(older, newer) == NULL;
}

static gboolean check_kept(const PsSchema *older, const PsColumn *was, const PsColumn *now,
                           GError **error) {
  const char *noun = ps_field_is_group(was) ? "group" : "column";
  if (now == NULL || !g_str_equal(was->name, now->name))
    return ps_fail(error, PS_ERROR_REFUSED, "%s \"%s\" cannot be removed or renamed; " REMEDY, noun,
                   was->name);
  const char *shape = changed_shape(was, now);
  if (shape != NULL)
    return ps_fail(error, PS_ERROR_REFUSED, "%s \"%s\" %s; " REMEDY, noun, was->name, shape);
  return may_become(older, was, now->type) ||
         ps_fail(error, PS_ERROR_REFUSED, "%s \"%s\" cannot change from %s to %s; " REMEDY, noun,
                 was->name, ps_type_name(was->type), ps_type_name(now->type));
}

/* Whether stored records may have a place for @field, which is new. */
static gboolean has_stored_parent(const PsSchema *older, const PsColumn *field) {
  const PsColumn *group = ps_schema_column(older, field->parent_id);
  return field->parent_id == 0 || (group != NULL && ps_field_is_group(group));
}

static gboolean check_added(const PsSchema *older, const PsColumn *field, GError **error) {
  if (!has_stored_parent(older, field)) return TRUE;
  if (field->is_anonymous)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "the items of \"%s\" cannot change from objects to arrays; " REMEDY,
                   field->parent->name);
  return !field->is_required ||
         ps_fail(error, PS_ERROR_REFUSED,
                 "the table's records lack \"%s\", so it cannot be required; make it optional",
                 field->name);
}

gboolean ps_schema_check_successor(const PsSchema *older, const PsSchema *newer, GError **error) {
  const char *layout = changed_layout(older, newer);
  if (layout != NULL)
    return ps_fail(error, PS_ERROR_REFUSED, "a table's %s cannot change; " REMEDY, layout);
  g_autoptr(GPtrArray) before = ps_schema_list_fields(older), after = ps_schema_list_fields(newer);
  for (guint i = 0; i < before->len; i++) {
    const PsColumn *was = before->pdata[i];
    if (!check_kept(older, was, ps_schema_column(newer, was->id), error)) return FALSE;
  }
  for (guint i = 0; i < after->len; i++) {
    const PsColumn *now = after->pdata[i];
    if (ps_schema_column(older, now->id) == NULL && !check_added(older, now, error)) return FALSE;
  }
  return TRUE;
}
