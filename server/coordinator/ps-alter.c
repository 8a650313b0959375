/* Creating a table, and changing its columns and settings. Only the schema changes: segments name
 * columns by ids, which are never used again, and record their own types. */
#include "server/coordinator/ps-alteration.h"
#include "server/coordinator/ps-live-private.h"
#include "storage/value/ps-arrays.h"
#include "storage/value/ps-units.h"
#include "storage/value/ps-words.h"

enum { DAY_MS = 24 * 3600 * 1000 };

static gboolean find_ids(const PsAlteration *alteration, const GPtrArray *names, GArray *ids,
                         GError **error) {
  for (guint i = 0; i < names->len; i++) {
    const PsColumn *column = ps_alteration_find_column(alteration, names->pdata[i], error);
    if (column == NULL) return FALSE;
    if (ps_ids_have(ids, column->id))
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "column \"%s\" is listed twice; keep one",
                     column->name);
    g_array_append_val(ids, column->id);
  }
  return TRUE;
}

static gboolean set_identity(PsAlteration *alteration, GError **error) {
  const PsDefinition *definition = alteration->definition;
  PsSchema *schema = alteration->schema;
  schema->timezone = g_strdup(definition->timezone);
  if (definition->partition_by != NULL) {
    const PsColumn *column = ps_alteration_find_column(alteration, definition->partition_by, error);
    if (column == NULL) return FALSE;
    schema->partition_by = column->id;
  }
  return find_ids(alteration, definition->key, schema->key, error);
}

static gboolean set_clustering(PsAlteration *alteration, GError **error) {
  const GPtrArray *names = alteration->definition->cluster_by;
  if (names->len == 0) return TRUE;
  GArray *ids = g_array_set_size(alteration->schema->cluster_by, 0);
  ps_alteration_note(alteration, "clustering");
  gboolean is_none = names->len == 1 && *(const char *)names->pdata[0] == '\0';
  return is_none || find_ids(alteration, names, ids, error);
}

/* A bare number is refused: it would be seconds, and whoever typed it may have meant days. */
static gboolean parse_age(const char *text, gint64 *ms) {
  return ps_units_parse_duration(text, ms, NULL) &&
         (*ms == 0 || g_ascii_isalpha(text[strlen(text) - 1])) &&
         *ms <= (gint64)PS_MAX_SETTING_DAYS * DAY_MS;
}

static gboolean set_retention(PsAlteration *alteration, GError **error) {
  const char *text = alteration->definition->retention;
  if (text == NULL) return TRUE;
  gint64 ms = 0;
  if (!parse_age(text, &ms) || ms < 1000)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "the retention is a time from 1s to %dd, such as 12h or 7d, not \"%.40s\"",
                   PS_MAX_SETTING_DAYS, text);
  alteration->schema->retention_s = (guint32)((ms + 999) / 1000);
  ps_alteration_note(alteration, "retention %s", text);
  return TRUE;
}

static gboolean set_expiry(PsAlteration *alteration, GError **error) {
  const char *text = alteration->definition->expire_after;
  if (text == NULL) return TRUE;
  gint64 ms = 0;
  if (!ps_is_one_of(text, "never") && (!parse_age(text, &ms) || ms == 0 || ms % DAY_MS != 0))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "partitions expire after 1d to %dd, in whole days, or never; not \"%.40s\"",
                   PS_MAX_SETTING_DAYS, text);
  alteration->schema->expire_after_days = (guint32)(ms / DAY_MS);
  ps_alteration_note(alteration, "expire after %s", text);
  return TRUE;
}

static void set_kept_versions(PsAlteration *alteration) {
  gint64 n_kept = alteration->definition->keep_versions;
  if (n_kept == 0) return;
  alteration->schema->kept_versions = (guint32)CLAMP(n_kept, 0, G_MAXUINT32);
  ps_alteration_note(alteration, "keep %u versions", alteration->schema->kept_versions);
}

static gboolean finish(PsAlteration *alteration, GError **error) {
  if (alteration->schema->columns->len == 0)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "a table needs a column; give it one");
  if (!set_clustering(alteration, error) || !set_retention(alteration, error) ||
      !set_expiry(alteration, error))
    return FALSE;
  set_kept_versions(alteration);
  ps_alteration_settle_roles(alteration);
  return ps_schema_seal(alteration->schema, error);
}

static PsVersion *revise(PsInspector *inspector, const PsVersion *current, gpointer data,
                         GError **error) {
  const PsDefinition *definition = data;
  g_auto(PsAlteration) alteration =
      ps_alteration_start(definition, ps_schema_copy(current->schema));
  if (!ps_alteration_change_fields(&alteration, error) || !finish(&alteration, error)) return NULL;
  return ps_revise_by_schema(inspector, current, alteration.schema, "alter", alteration.detail->str,
                             error);
}

PsChange *ps_coordinator_alter(PsService *service, const char *table,
                               const PsDefinition *definition, GError **error) {
  if (definition->key->len == 0 && definition->partition_by == NULL && definition->timezone == NULL)
    return ps_coordinator_change(ps_coordinator_of(service), table, revise, (gpointer)definition,
                                 error);
  ps_set_error(error, PS_ERROR_REFUSED,
               "a table's key, partition column and time zone cannot change; create a new table");
  return NULL;
}

static gboolean define(PsAlteration *alteration, GError **error) {
  const PsDefinition *definition = alteration->definition;
  if (definition->drop->len + definition->rename->len + definition->widen->len > 0)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "a new table has no columns to drop, rename or widen; list only those it has");
  return ps_alteration_change_fields(alteration, error) && set_identity(alteration, error) &&
         finish(alteration, error);
}

/* What loads have learned about their files since does not make it another table. */
static PsChange *confirm_existing(const char *table, const PsVersion *current, PsSchema *wanted,
                                  GError **error) {
  g_ptr_array_set_size(wanted->load_options, 0);
  for (guint i = 0; i < current->schema->load_options->len; i++)
    g_ptr_array_add(wanted->load_options, g_strdup(current->schema->load_options->pdata[i]));
  wanted->next_column_id = current->schema->next_column_id;
  if (!ps_schema_equal(wanted, current->schema)) {
    ps_set_error(error, PS_ERROR_REFUSED,
                 "table \"%s\" already exists, with other columns or settings; change it with "
                 "`promsel alter`, or drop it first",
                 table);
    return NULL;
  }
  PsChange *change = g_new(PsChange, 1);
  *change = (PsChange){.version = current->change.version,
                       .time_us = current->change.time_us,
                       .action = g_strdup("create"),
                       .detail = g_strdup(""),
                       .load_id = g_strdup(""),
                       .n_records = current->change.n_records,
                       .unchanged = TRUE};
  return change;
}

PsChange *ps_coordinator_create(PsService *service, const char *table,
                                const PsDefinition *definition, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  g_auto(PsAlteration) alteration = ps_alteration_start(definition, ps_schema_new());
  g_auto(PsChanging) changing = {0};
  if (!ps_table_name_check(table, error) || !define(&alteration, error) ||
      !ps_changing_begin(&changing, coordinator, table, TRUE, error))
    return NULL;
  if (changing.current != NULL)
    return confirm_existing(table, changing.current, alteration.schema, error);
  g_autoptr(PsVersion) first =
      ps_revise_by_schema(NULL, NULL, alteration.schema, "create", "", error);
  return ps_changing_commit(&changing, first, error);
}
