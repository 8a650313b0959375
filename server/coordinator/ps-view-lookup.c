/* From a row key of "T.records" to where its record is stored. */
#include "compute/plan/ps-literal.h"
#include "compute/view/ps-spelling.h"
#include "server/coordinator/ps-view-private.h"
#include "storage/segment/ps-key.h"

#define ANY_SHARD G_MAXUINT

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

static gboolean require_value(PsPlan *plan, const PsColumn *column, const char *text,
                              GError **error) {
  g_autoptr(PsRequest) request = ps_request_new();
  PsCondition *condition = ps_request_add_condition(request, column->name, "=");
  g_ptr_array_add(condition->values, g_strdup(text));
  return ps_plan_add_condition(plan, column, condition, error);
}

static gboolean search_partition(PsRun *run, const PsPartition *partition, guint shard,
                                 PsPick *found, GError **error) {
  g_autoptr(GArray) positions = g_array_new(FALSE, FALSE, sizeof(guint32));
  for (guint i = partition->slices->len; i-- > 0 && found->slice == NULL;) {
    const PsSlice *slice = &g_array_index(partition->slices, PsSlice, i);
    if (shard != ANY_SHARD && slice->shard != shard) continue;
    if (!ps_locate(run, slice, positions, error)) return FALSE;
    if (positions->len > 0) *found = (PsPick){slice, g_array_index(positions, guint32, 0)};
  }
  return TRUE;
}

/* Searches the partition that a user calls @named or, if that is NULL, all from the newest. */
static gboolean search(const PsViewCall *call, const PsPlan *plan, const char *named, guint shard,
                       PsPick *found, GError **error) {
  const PsVersion *version = call->view.version;
  g_autoptr(PsRun) run = ps_run_new(plan, call->view, call->coordinator->kernels, &call->limits);
  if (named != NULL) {
    g_autofree char *name = ps_schema_parse_partition(call->schema, named, NULL);
    const PsPartition *partition = name != NULL ? ps_version_find_partition(version, name) : NULL;
    return partition == NULL || search_partition(run, partition, shard, found, error);
  }
  for (guint i = version->partitions->len; i-- > 0 && found->slice == NULL;)
    if (!search_partition(run, version->partitions->pdata[i], shard, found, error)) return FALSE;
  return TRUE;
}

/* Reads @parts as a partition, which may be left out, and then the key or the record's number. */
static gboolean find_by(const PsViewCall *call, GStrv parts, gboolean is_number, PsPick *found,
                        GError **error) {
  const PsSchema *schema = call->schema;
  guint n_parts = g_strv_length(parts), n_values = is_number ? 1 : ps_record_key_length(schema);
  guint n_leading = schema->partition_by != 0 && n_parts > n_values;
  if (n_parts != n_leading + n_values) return TRUE;

  g_autoptr(PsRequest) request = ps_request_new();
  g_autoptr(PsPlan) plan = ps_plan_new(request, NULL, schema, error);
  if (plan == NULL) return FALSE;
  g_autoptr(GString) key = g_string_new(NULL);
  for (guint i = 0; i < n_values; i++) {
    const PsColumn *column = is_number ? ps_schema_column(schema, PS_RECORD_NUMBER_COLUMN)
                                       : ps_record_key_column(schema, i);
    if (!append_part(column, parts[n_leading + i], schema->zone, key)) return TRUE;
    if (!require_value(plan, column, parts[n_leading + i], error)) return FALSE;
  }
  guint shard = is_number ? ANY_SHARD : ps_key_shard(ps_key_hash(key), call->view.store->n_shards);
  return search(call, plan, n_leading > 0 ? parts[0] : NULL, shard, found, error);
}

gboolean ps_view_record_find(const PsViewCall *call, const char *key, PsPick *found,
                             GError **error) {
  g_auto(GStrv) parts = ps_record_key_split(call->schema, key);
  found->slice = NULL;
  if (!find_by(call, parts, FALSE, found, error)) return FALSE;
  /* Then the ids in `index` are not keys, and would otherwise lead nowhere. */
  gboolean has_both = call->schema->key->len > 0 &&
                      ps_schema_record_id_column(call->schema) == PS_RECORD_NUMBER_COLUMN;
  return found->slice != NULL || !has_both || find_by(call, parts, TRUE, found, error);
}
