#include "server/thrift/ps-idl-catalog.h"

#include "server/thrift/ps-idl-fields.h"
#include "storage/schema/ps-fields.h"
#include "storage/shard/ps-shard-set.h"

G_STATIC_ASSERT((int)PS_ROLE_MEASURE == PS_IDL_ROLE_MEASURE);
G_STATIC_ASSERT((int)PS_PAIRS_NONE == PS_IDL_PAIR_MODE_NONE);
G_STATIC_ASSERT((int)PS_MODE_REPEATED == PS_IDL_FIELD_MODE_REPEATED);

static void ids_to_names(const PsSchema *schema, const GArray *ids, GPtrArray *names) {
  for (guint i = 0; i < ids->len; i++)
    g_ptr_array_add(names,
                    g_strdup(ps_schema_column(schema, g_array_index(ids, guint32, i))->name));
}

static gboolean names_to_ids(const PsSchema *schema, const GPtrArray *names, GArray *ids,
                             GError **error) {
  for (guint i = 0; i < names->len; i++) {
    const PsColumn *column = ps_schema_find(schema, names->pdata[i], error);
    if (column == NULL) return FALSE;
    g_array_append_val(ids, column->id);
  }
  return TRUE;
}

static void fields_to_idl(const GPtrArray *fields, gboolean has_modes, GPtrArray *out) {
  for (guint i = 0; i < fields->len; i++) {
    const PsColumn *column = fields->pdata[i];
    PsIdlSchemaColumn *item = ps_idl_append(out, PS_IDL_TYPE_SCHEMA_COLUMN);
    item->id = (gint32)column->id;
    item->name = g_strdup(column->name);
    item->type = g_strdup(ps_type_name(column->type));
    item->role = (PsIdlRole)column->role;
    item->pairs = (PsIdlPairMode)column->pairs;
    item->multi = column->multi;
    if (has_modes) PS_IDL_SET(item, mode, (PsIdlFieldMode)ps_field_mode(column));
    if (column->parent_id != 0) PS_IDL_SET(item, parent_id, (gint32)column->parent_id);
    if (column->is_anonymous) PS_IDL_SET(item, anonymous, TRUE);
  }
}

static void schema_to_idl(const PsSchema *schema, PsIdlSchema *out) {
  fields_to_idl(schema->columns, ps_schema_is_nested(schema), out->columns);
  fields_to_idl(schema->groups, TRUE, out->groups);
  out->__isset_groups = schema->groups->len > 0;
  ids_to_names(schema, schema->key, out->key);
  ids_to_names(schema, schema->cluster_by, out->cluster_by);
  if (schema->partition_by != 0)
    PS_IDL_SET_TEXT(out, partition_by, ps_schema_column(schema, schema->partition_by)->name);
  PS_IDL_SET_TEXT(out, timezone, schema->timezone);
  out->kept_versions = (gint32)schema->kept_versions;
  PS_IDL_SET(out, retention_s, schema->retention_s);
  if (schema->expire_after_days != 0)
    PS_IDL_SET(out, expire_after_days, (gint32)schema->expire_after_days);
  out->next_column_id = (gint32)schema->next_column_id;
  ps_idl_copy_strings(schema->load_options, out->load_options);
}

static gboolean add_field(PsSchema *schema, const PsIdlSchemaColumn *given, gboolean is_group,
                          GError **error) {
  PsColumn column = {.id = (guint32)given->id,
                     .name = (char *)ps_idl_text(given->name),
                     .role = (PsRole)given->role,
                     .pairs = (PsPairMode)given->pairs,
                     .multi = given->multi,
                     .type = {PS_JSON, 0},
                     .parent_id = (guint32)given->parent_id,
                     .is_repeated = given->mode == PS_IDL_FIELD_MODE_REPEATED,
                     .is_required = given->mode == PS_IDL_FIELD_MODE_REQUIRED,
                     .is_anonymous = given->anonymous};
  if (!is_group && !ps_type_parse(ps_idl_text(given->type), &column.type))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "column \"%.200s\" has the unknown type \"%.40s\"; use text, integer, "
                   "decimal(N), double, boolean, date or timestamp",
                   column.name, ps_idl_text(given->type));
  return ps_schema_add(schema, &column, error) != NULL;
}

static PsSchema *schema_from_idl(const PsIdlSchema *given, GError **error) {
  g_autoptr(PsSchema) schema = ps_schema_new();
  for (guint i = 0; i < given->groups->len; i++)
    if (!add_field(schema, given->groups->pdata[i], TRUE, error)) return NULL;
  for (guint i = 0; i < given->columns->len; i++)
    if (!add_field(schema, given->columns->pdata[i], FALSE, error)) return NULL;
  if (!names_to_ids(schema, given->key, schema->key, error) ||
      !names_to_ids(schema, given->cluster_by, schema->cluster_by, error))
    return NULL;
  if (given->partition_by != NULL) {
    const PsColumn *column = ps_schema_find(schema, given->partition_by, error);
    if (column == NULL) return NULL;
    schema->partition_by = column->id;
  }
  schema->timezone = g_strdup(given->timezone);
  if (given->__isset_kept_versions) schema->kept_versions = (guint32)given->kept_versions;
  if (given->__isset_retention_s) schema->retention_s = (guint32)given->retention_s;
  schema->expire_after_days = (guint32)given->expire_after_days;
  schema->next_column_id = MAX(schema->next_column_id, (guint32)given->next_column_id);
  ps_idl_copy_strings(given->load_options, schema->load_options);
  return ps_schema_seal(schema, error) ? g_steal_pointer(&schema) : NULL;
}

static void partitions_to_idl(const GArray *sizes, GPtrArray *out) {
  for (guint i = 0; i < sizes->len; i++) {
    const PsPartitionSize *size = &g_array_index(sizes, PsPartitionSize, i);
    PsIdlPartition *partition = ps_idl_append(out, PS_IDL_TYPE_PARTITION);
    partition->name = g_strdup(size->name);
    partition->records = (gint64)size->n_records;
  }
}

static void partitions_from_idl(const GPtrArray *given, GArray *sizes) {
  for (guint i = 0; i < given->len; i++) {
    const PsIdlPartition *partition = given->pdata[i];
    PsPartitionSize size = {g_strdup(ps_idl_text(partition->name)), (guint64)partition->records};
    g_array_append_val(sizes, size);
  }
}

PsIdlTable *ps_table_info_to_idl(const PsTableInfo *info) {
  PsIdlTable *table = g_object_new(PS_IDL_TYPE_TABLE, NULL);
  table->name = g_strdup(info->name);
  table->version = (gint64)info->version;
  table->time_us = info->time_us;
  table->records = (gint64)info->n_records;
  table->disk_bytes = (gint64)info->n_bytes;
  schema_to_idl(info->schema, table->schema);
  partitions_to_idl(info->partitions, table->partitions);
  return table;
}

PsTableInfo *ps_table_info_from_idl(const PsIdlTable *table, GError **error) {
  PsSchema *schema = schema_from_idl(table->schema, error);
  if (schema == NULL) return NULL;
  PsTableInfo *info = g_new(PsTableInfo, 1);
  *info = (PsTableInfo){.name = g_strdup(ps_idl_text(table->name)),
                        .version = (guint64)table->version,
                        .time_us = table->time_us,
                        .n_records = (guint64)table->records,
                        .n_bytes = (guint64)table->disk_bytes,
                        .schema = schema,
                        .partitions = ps_partition_sizes_new()};
  partitions_from_idl(table->partitions, info->partitions);
  return info;
}

PsIdlChange *ps_change_to_idl(const PsChange *change) {
  PsIdlChange *out = g_object_new(PS_IDL_TYPE_CHANGE, NULL);
  out->version = (gint64)change->version;
  out->time_us = change->time_us;
  out->action = g_strdup(change->action);
  out->detail = g_utf8_make_valid(ps_idl_text(change->detail), -1); /* it may name files */
  out->load_id = g_strdup(change->load_id);
  out->added = (gint64)change->n_added;
  out->removed = (gint64)change->n_removed;
  out->records = (gint64)change->n_records;
  out->unchanged = change->unchanged;
  return out;
}

PsChange *ps_change_from_idl(const PsIdlChange *change) {
  PsChange *out = g_new(PsChange, 1);
  *out = (PsChange){.version = (guint64)change->version,
                    .time_us = change->time_us,
                    .action = g_strdup(ps_idl_text(change->action)),
                    .detail = g_strdup(ps_idl_text(change->detail)),
                    .load_id = g_strdup(ps_idl_text(change->load_id)),
                    .n_added = (guint64)change->added,
                    .n_removed = (guint64)change->removed,
                    .n_records = (guint64)change->records,
                    .unchanged = change->unchanged};
  return out;
}

PsIdlLoadTicket *ps_load_ticket_to_idl(const PsLoadTicket *ticket) {
  PsIdlLoadTicket *out = g_object_new(PS_IDL_TYPE_LOAD_TICKET, NULL);
  out->serial = (gint64)ticket->serial;
  out->shards = (gint32)ticket->n_shards;
  out->lease_s = (gint32)ticket->lease_s;
  out->__isset_schema = ticket->schema != NULL;
  if (ticket->schema != NULL) schema_to_idl(ticket->schema, out->schema);
  return out;
}

PsLoadTicket *ps_load_ticket_from_idl(const PsIdlLoadTicket *ticket, GError **error) {
  if (ticket->shards < 1 || ticket->shards > PS_MAX_SHARDS || ticket->lease_s < 1) {
    ps_set_error(error, PS_ERROR_UNSUPPORTED,
                 "the server offers a load of %d shards with a lease of %d s; use the same release "
                 "as the server",
                 ticket->shards, ticket->lease_s);
    return NULL;
  }
  PsSchema *schema = ticket->__isset_schema ? schema_from_idl(ticket->schema, error) : NULL;
  if (ticket->__isset_schema && schema == NULL) return NULL;
  PsLoadTicket *out = g_new(PsLoadTicket, 1);
  *out = (PsLoadTicket){.serial = (guint64)ticket->serial,
                        .n_shards = (guint)ticket->shards,
                        .lease_s = (guint)ticket->lease_s,
                        .schema = schema};
  return out;
}

void ps_load_to_idl(const PsLoad *load, PsIdlLoad *out) {
  schema_to_idl(load->schema, out->schema);
  partitions_to_idl(load->partitions, out->partitions);
  for (guint i = 0; i + 1 < load->ranges->len; i += 2) {
    PsIdlPartitionRange *range = ps_idl_append(out->ranges, PS_IDL_TYPE_PARTITION_RANGE);
    range->first = g_strdup(load->ranges->pdata[i]);
    range->last = g_strdup(load->ranges->pdata[i + 1]);
  }
  out->append = load->append;
  out->force = load->force;
  PS_IDL_SET_TEXT(out, fingerprint, load->fingerprint);
  PS_IDL_SET_TEXT(out, load_id, load->load_id);
  if (load->source != NULL) PS_IDL_SET(out, source, g_utf8_make_valid(load->source, -1));
  ps_idl_copy_strings(load->expectations, out->expectations);
}

PsLoad *ps_load_from_idl(const PsIdlLoad *load, GError **error) {
  if (!load->__isset_schema) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "the load has no schema; set one");
    return NULL;
  }
  PsSchema *schema = schema_from_idl(load->schema, error);
  if (schema == NULL) return NULL;
  PsLoad *out = ps_load_new();
  out->schema = schema;
  partitions_from_idl(load->partitions, out->partitions);
  for (guint i = 0; i < load->ranges->len; i++) {
    const PsIdlPartitionRange *range = load->ranges->pdata[i];
    g_ptr_array_add(out->ranges, g_strdup(ps_idl_text(range->first)));
    g_ptr_array_add(out->ranges, g_strdup(ps_idl_text(range->last)));
  }
  out->append = load->append;
  out->force = load->force;
  /* A load without a fingerprint must not pass for a repeat of another such load. */
  out->fingerprint =
      load->fingerprint != NULL ? g_strdup(load->fingerprint) : g_uuid_string_random();
  out->load_id = g_strdup(load->load_id);
  out->source = g_strdup(ps_idl_text(load->source));
  ps_idl_copy_strings(load->expectations, out->expectations);
  return out;
}
