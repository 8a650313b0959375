/* What a schema must satisfy as a whole. */
#include "storage/schema/ps-schema-private.h"

enum { MAX_KEPT_VERSIONS = 10000 };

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

static const char *fault_of_member(const PsColumn *field) {
  const PsColumn *group = field->parent;
  if (group == NULL) return "is not in a group that comes before it";
  gsize n_bytes = strlen(group->name);
  if (!g_str_has_prefix(field->name, group->name) || field->name[n_bytes] != '.' ||
      field->name[n_bytes + 1] == '\0')
    return "does not have its group's name, a dot and a name of its own";
  if (!field->multi != !(group->multi || field->is_repeated))
    return "must be multi-valued if, and only if, it or a group above it repeats";
  if (field->is_anonymous &&
      (!field->is_repeated || !ps_field_is_repeated(group) || group->members->len != 1))
    return "stands for an array in an array, so it must repeat, alone in a group that repeats";
  return NULL;
}

static gboolean check_place(const PsColumn *field, GError **error) {
  const char *fault = field->parent_id != 0 ? fault_of_member(field)
                      : field->is_anonymous ? "stands for an array in an array, but is in no group"
                                            : NULL;
  if (fault == NULL && field->is_required && ps_field_is_repeated(field))
    fault = "cannot be both required and repeated";
  if (fault != NULL)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "field \"%s\" %s; correct the schema",
                   field->name, fault);
  return ps_field_depth(field) <= PS_MAX_DEPTH ||
         ps_fail(error, PS_ERROR_LIMIT, "field \"%s\" is more than %d deep; flatten it",
                 field->name, PS_MAX_DEPTH);
}

static gboolean check_fields(PsSchema *schema, GError **error) {
  ps_schema_link_all(schema);
  for (guint i = 0; i < schema->groups->len; i++)
    if (!check_place(schema->groups->pdata[i], error)) return FALSE;
  for (guint i = 0; i < schema->columns->len; i++)
    if (!check_column(schema->columns->pdata[i], error) ||
        !check_place(schema->columns->pdata[i], error))
      return FALSE;
  return TRUE;
}

typedef enum { USE_CLUSTER, USE_KEY, USE_PARTITION } Use;

static gboolean check_use(const PsSchema *schema, guint32 id, Use use, GError **error) {
  static const char *const uses[] = {"a cluster column", "part of the key", "the partition column"};
  const PsColumn *column = g_hash_table_lookup(schema->by_id, &id);
  if (column == NULL)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s has id %u, which no column has", uses[use],
                   id);
  if (ps_field_is_group(column))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "\"%s\" is a group, so it cannot be %s; choose a column in it", column->name,
                   uses[use]);
  if (column->multi || (use != USE_CLUSTER && column->type.kind == PS_DOUBLE) ||
      (use == USE_PARTITION && column->type.kind == PS_DECIMAL))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "column \"%s\" is %s, so it cannot be %s; choose another, or declare it as text",
                   column->name, column->multi ? "multi-valued" : ps_type_name(column->type),
                   uses[use]);
  return TRUE;
}

static gboolean check_settings(const PsSchema *schema, GError **error) {
  if (schema->kept_versions < 1 || schema->kept_versions > MAX_KEPT_VERSIONS)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "a table keeps 1 to %d versions, not %u",
                   MAX_KEPT_VERSIONS, schema->kept_versions);
  if (schema->expire_after_days > PS_MAX_SETTING_DAYS)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "partitions expire after at most %d days",
                   PS_MAX_SETTING_DAYS);
  return schema->expire_after_days == 0 || ps_schema_partition_type(schema).kind == PS_DATE ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "only a table that is partitioned by a date or a timestamp can expire; delete "
                 "old records by selector instead");
}

gboolean ps_schema_seal(PsSchema *schema, GError **error) {
  if (!check_fields(schema, error)) return FALSE;
  for (guint i = 0; i < schema->key->len; i++)
    if (!check_use(schema, g_array_index(schema->key, guint32, i), USE_KEY, error)) return FALSE;
  for (guint i = 0; i < schema->cluster_by->len; i++)
    if (!check_use(schema, g_array_index(schema->cluster_by, guint32, i), USE_CLUSTER, error))
      return FALSE;
  if (schema->partition_by != 0 && !check_use(schema, schema->partition_by, USE_PARTITION, error))
    return FALSE;
  if (!check_settings(schema, error)) return FALSE;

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
