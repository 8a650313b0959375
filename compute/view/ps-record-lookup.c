#include "compute/view/ps-record-lookup.h"

#include "compute/plan/ps-literal.h"
#include "compute/scan/ps-locate.h"
#include "compute/view/ps-spelling.h"
#include "storage/segment/ps-key.h"

/* A row key, taken apart. */
typedef struct {
  GStrv parts;
  const char *partition; /* as a user calls it; NULL if it was left out */
  char **values;         /* NULL if there are too many or too few */
} Name;

static Name name_init(const PsSchema *schema, const char *key, gboolean is_by_number) {
  GStrv parts = ps_record_key_split(schema, key);
  guint n_parts = g_strv_length(parts), n_values = is_by_number ? 1 : ps_record_key_length(schema);
  guint n_leading = schema->partition_by != 0 && n_parts > n_values;
  return (Name){parts, n_leading > 0 ? parts[0] : NULL,
                n_parts == n_leading + n_values ? parts + n_leading : NULL};
}

static void name_clear(Name *name) {
  g_strfreev(name->parts);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Name, name_clear)

static const PsColumn *column_of_value(const PsSchema *schema, guint nth, gboolean is_by_number) {
  return is_by_number ? ps_schema_column(schema, PS_RECORD_NUMBER_COLUMN)
                      : ps_record_key_column(schema, nth);
}

/* Appends @text to @key, as ps-key.h does. Returns: FALSE if it is not one value of @column, as a
 * date is not one instant. */
static gboolean append_part(const PsColumn *column, const char *text, GTimeZone *zone,
                            GString *key) {
  g_autofree char *normal = ps_text_normalize(text);
  if (column->type.kind == PS_TEXT) {
    ps_key_append_text(key, normal);
    return TRUE;
  }
  PsLiteral literal;
  if (!ps_literal_parse(normal, column, zone, &literal, NULL)) return FALSE;
  ps_key_append_ordinal(key, (gint64)literal.first);
  return literal.first == literal.last;
}

PsShardSet ps_record_shards(const PsSchema *schema, const char *key, gboolean is_by_number,
                            guint n_shards) {
  g_auto(Name) name = name_init(schema, key, is_by_number);
  if (name.values == NULL) return (PsShardSet){0};
  g_autoptr(GString) bytes = g_string_new(NULL);
  for (guint i = 0; name.values[i] != NULL; i++)
    if (!append_part(column_of_value(schema, i, is_by_number), name.values[i], schema->zone, bytes))
      return (PsShardSet){0};
  return is_by_number ? ps_shards_all(n_shards)
                      : ps_shards_one(ps_key_shard(ps_key_hash(bytes), n_shards));
}

static gboolean require_value(PsPlan *plan, const PsColumn *column, const char *text,
                              GError **error) {
  g_autoptr(PsRequest) request = ps_request_new();
  PsCondition *condition = ps_conditions_add(request->conditions, column->name, "=");
  g_ptr_array_add(condition->values, g_strdup(text));
  return ps_plan_add_condition(plan, column, condition, error);
}

static gboolean search_partition(PsRun *run, const PsPartition *partition, const PsShardSet *shards,
                                 PsPick *found, GError **error) {
  g_autoptr(GArray) positions = g_array_new(FALSE, FALSE, sizeof(guint32));
  for (guint i = partition->slices->len; i-- > 0 && found->slice == NULL;) {
    const PsSlice *slice = &g_array_index(partition->slices, PsSlice, i);
    if (!ps_shards_have(shards, slice->shard)) continue;
    if (!ps_locate(run, slice, positions, error)) return FALSE;
    if (positions->len > 0) *found = (PsPick){slice, g_array_index(positions, guint32, 0)};
  }
  return TRUE;
}

/* Searches the partition that a user calls @named or, if that is NULL, all from the newest. */
static gboolean search(const PsViewSource *source, const PsPlan *plan, const char *named,
                       PsPick *found, GError **error) {
  const PsVersion *version = source->view.version;
  g_autoptr(PsRun) run = ps_run_new(plan, source->view, source->kernels, &source->limits);
  if (named != NULL) {
    g_autofree char *name = ps_schema_parse_partition(version->schema, named, NULL);
    const PsPartition *partition = name != NULL ? ps_version_find_partition(version, name) : NULL;
    return partition == NULL || search_partition(run, partition, &source->shards, found, error);
  }
  for (guint i = version->partitions->len; i-- > 0 && found->slice == NULL;)
    if (!search_partition(run, version->partitions->pdata[i], &source->shards, found, error))
      return FALSE;
  return TRUE;
}

gboolean ps_record_find(const PsViewSource *source, const char *key, gboolean is_by_number,
                        PsPick *found, GError **error) {
  const PsSchema *schema = source->view.version->schema;
  g_auto(Name) name = name_init(schema, key, is_by_number);
  found->slice = NULL;
  if (name.values == NULL) return TRUE;
  g_autoptr(PsRequest) request = ps_request_new();
  g_autoptr(PsPlan) plan = ps_plan_new(request, NULL, schema, error);
  if (plan == NULL) return FALSE;
  for (guint i = 0; name.values[i] != NULL; i++)
    if (!require_value(plan, column_of_value(schema, i, is_by_number), name.values[i], error))
      return FALSE;
  return search(source, plan, name.partition, found, error);
}
