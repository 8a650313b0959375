#include "server/json/ps-json-reply.h"

#include "compute/view/ps-data-layout.h"
#include "storage/schema/ps-fields.h"
#include "storage/value/ps-units.h"

static void write_time_field(PsJsonWriter *writer, gint64 time_us) {
  PsValue time = ps_value_from_ordinal((PsType){PS_TIMESTAMP, 0}, time_us, NULL);
  ps_json_key(writer, "time");
  ps_json_value(writer, &time);
}

static void begin_array_field(PsJsonWriter *writer, const char *key) {
  ps_json_key(writer, key);
  ps_json_begin_array(writer);
}

void ps_json_write_rows_fields(PsJsonWriter *writer, const PsRows *rows) {
  begin_array_field(writer, "columns");
  for (guint i = 0; i < rows->names->len; i++) ps_json_text(writer, rows->names->pdata[i]);
  ps_json_end_array(writer);

  begin_array_field(writer, "rows");
  for (guint row = 0; row < ps_rows_count(rows); row++) {
    ps_json_begin_array(writer);
    for (guint i = 0; i < rows->names->len; i++) ps_json_value(writer, ps_rows_cell(rows, row, i));
    ps_json_end_array(writer);
  }
  ps_json_end_array(writer);
}

static void write_page_fields(PsJsonWriter *writer, const PsRows *rows) {
  ps_json_write_rows_fields(writer, rows);
  if (rows->n_total != PS_TOTAL_UNKNOWN) ps_json_integer_field(writer, "total", rows->n_total);
}

static void write_page_field(PsJsonWriter *writer, const char *key, const PsRows *rows) {
  ps_json_begin_object_field(writer, key);
  write_page_fields(writer, rows);
  ps_json_end_object(writer);
}

/* Many parsers forget the order of an object's members. */
static void write_facet_order(PsJsonWriter *writer, const GPtrArray *facets) {
  begin_array_field(writer, "facet_order");
  for (guint i = 0; i < facets->len; i++)
    ps_json_text(writer, ((const PsRows *)facets->pdata[i])->names->pdata[0]);
  ps_json_end_array(writer);
}

void ps_json_write_result(PsJsonWriter *writer, const PsResult *result) {
  ps_json_begin_object(writer);
  write_page_fields(writer, result->rows);

  ps_json_begin_object_field(writer, "facets");
  for (guint i = 0; i < result->facets->len; i++) {
    const PsRows *facet = result->facets->pdata[i];
    write_page_field(writer, facet->names->pdata[0], facet);
  }
  ps_json_end_object(writer);
  if (result->facets->len > 1) write_facet_order(writer, result->facets);

  if (result->records != NULL) write_page_field(writer, "records", result->records);
  if (result->plan != NULL) ps_json_text_field(writer, "plan", result->plan);
  ps_json_integer_field(writer, "version", result->version);
  if (result->snapshot != NULL) ps_json_text_field(writer, "snapshot", result->snapshot);

  ps_json_begin_object_field(writer, "stats");
  ps_json_integer_field(writer, "elapsed_us", result->elapsed_us);
  ps_json_boolean_field(writer, "cached", result->cached);
  if (result->unconfirmed) ps_json_boolean_field(writer, "unconfirmed", TRUE);
  ps_json_end_object(writer);
  ps_json_end_object(writer);
}

void ps_json_write_batch(PsJsonWriter *writer, const GPtrArray *results) {
  ps_json_begin_object(writer);
  begin_array_field(writer, "results");
  for (guint i = 0; i < results->len; i++) ps_json_write_result(writer, results->pdata[i]);
  ps_json_end_array(writer);
  ps_json_end_object(writer);
}

static void write_table_fields(PsJsonWriter *writer, const PsTableInfo *table) {
  ps_json_text_field(writer, "name", table->name);
  ps_json_integer_field(writer, "version", table->version);
  write_time_field(writer, table->time_us);
  ps_json_integer_field(writer, "records", table->n_records);
  ps_json_integer_field(writer, "bytes", table->n_bytes);
}

void ps_json_write_tables(PsJsonWriter *writer, const GPtrArray *tables) {
  ps_json_begin_object(writer);
  begin_array_field(writer, "tables");
  for (guint i = 0; i < tables->len; i++) {
    ps_json_begin_object(writer);
    write_table_fields(writer, tables->pdata[i]);
    ps_json_end_object(writer);
  }
  ps_json_end_array(writer);
  ps_json_end_object(writer);
}

static void write_names_field(PsJsonWriter *writer, const char *key, const PsSchema *schema,
                              const GArray *ids) {
  begin_array_field(writer, key);
  for (guint i = 0; i < ids->len; i++)
    ps_json_text(writer, ps_schema_column(schema, g_array_index(ids, guint32, i))->name);
  ps_json_end_array(writer);
}

/* As a definition takes them. */
static void write_age_fields(PsJsonWriter *writer, const PsSchema *schema) {
  g_autofree char *retention = ps_units_format_duration(schema->retention_s);
  g_autofree char *age = g_strdup_printf("%ud", schema->expire_after_days);
  ps_json_text_field(writer, "retention", retention);
  ps_json_text_field(writer, "expire_after", schema->expire_after_days != 0 ? age : "never");
  ps_json_integer_field(writer, "keep_versions", schema->kept_versions);
}

static void write_fields(PsJsonWriter *writer, const char *key, const GPtrArray *fields,
                         gboolean is_nested) {
  begin_array_field(writer, key);
  for (guint i = 0; i < fields->len; i++) {
    const PsColumn *field = fields->pdata[i];
    ps_json_begin_object(writer);
    ps_json_text_field(writer, "name", field->name);
    if (!ps_field_is_group(field)) {
      ps_json_text_field(writer, "type", ps_type_name(field->type));
      ps_json_text_field(writer, "role", field->role == PS_ROLE_MEASURE ? "measure" : "attribute");
    }
    ps_json_boolean_field(writer, "multi", field->multi);
    if (is_nested) ps_json_text_field(writer, "mode", ps_field_mode_names[ps_field_mode(field)]);
    if (field->parent != NULL) ps_json_text_field(writer, "parent", field->parent->name);
    if (field->is_anonymous) ps_json_boolean_field(writer, "anonymous", TRUE);
    ps_json_end_object(writer);
  }
  ps_json_end_array(writer);
}

static void write_schema_fields(PsJsonWriter *writer, const PsSchema *schema) {
  write_names_field(writer, "key", schema, schema->key);
  ps_json_text_field(
      writer, "partition_by",
      schema->partition_by != 0 ? ps_schema_column(schema, schema->partition_by)->name : NULL);
  write_names_field(writer, "cluster_by", schema, schema->cluster_by);
  ps_json_text_field(writer, "timezone", schema->timezone != NULL ? schema->timezone : "UTC");
  write_age_fields(writer, schema);

  gboolean is_nested = ps_schema_is_nested(schema);
  write_fields(writer, "columns", schema->columns, is_nested);
  if (is_nested) write_fields(writer, "groups", schema->groups, TRUE);
}

static void write_data_layout(PsJsonWriter *writer, const PsSchema *schema) {
  g_autoptr(PsDataLayout) layout = ps_data_layout_new(schema);
  ps_json_begin_object_field(writer, "data_layout");
  ps_json_text_field(writer, "byte_order", "big-endian");
  ps_json_integer_field(writer, "row_bytes", layout->row_bytes);
  begin_array_field(writer, "measures");
  for (guint i = 0; i < layout->measures->len; i++) {
    PsDataField field = ps_data_layout_field(layout, i);
    ps_json_begin_object(writer);
    ps_json_text_field(writer, "name", field.column->name);
    ps_json_integer_field(writer, "offset", field.offset);
    ps_json_integer_field(writer, "bytes", PS_DATA_FIELD_BYTES);
    ps_json_text_field(writer, "encoding", field.encoding);
    ps_json_integer_field(writer, "scale", field.column->type.scale);
    ps_json_integer_field(writer, "missing_byte", field.missing_byte);
    ps_json_integer_field(writer, "missing_mask", field.missing_mask);
    ps_json_end_object(writer);
  }
  ps_json_end_array(writer);
  ps_json_end_object(writer);
}

void ps_json_write_description(PsJsonWriter *writer, const PsTableInfo *table) {
  ps_json_begin_object(writer);
  write_table_fields(writer, table);
  write_schema_fields(writer, table->schema);
  begin_array_field(writer, "partitions");
  for (guint i = 0; i < table->partitions->len; i++) {
    const PsPartitionSize *partition = &g_array_index(table->partitions, PsPartitionSize, i);
    ps_json_begin_object(writer);
    ps_json_text_field(writer, "name", partition->name);
    ps_json_integer_field(writer, "records", partition->n_records);
    ps_json_end_object(writer);
  }
  ps_json_end_array(writer);
  write_data_layout(writer, table->schema);
  ps_json_end_object(writer);
}

void ps_json_write_change_fields(PsJsonWriter *writer, const PsChange *change) {
  ps_json_integer_field(writer, "version", change->version);
  write_time_field(writer, change->time_us);
  ps_json_text_field(writer, "action", change->action);
  ps_json_text_field(writer, "detail", change->detail);
  ps_json_text_field(writer, "load_id", change->load_id[0] != '\0' ? change->load_id : NULL);
  ps_json_integer_field(writer, "added", change->n_added);
  ps_json_integer_field(writer, "removed", change->n_removed);
  ps_json_integer_field(writer, "records", change->n_records);
  ps_json_boolean_field(writer, "unchanged", change->unchanged);
}

void ps_json_write_history(PsJsonWriter *writer, const char *table, const GPtrArray *changes) {
  ps_json_begin_object(writer);
  ps_json_text_field(writer, "table", table);
  begin_array_field(writer, "history");
  for (guint i = 0; i < changes->len; i++) {
    ps_json_begin_object(writer);
    ps_json_write_change_fields(writer, changes->pdata[i]);
    ps_json_end_object(writer);
  }
  ps_json_end_array(writer);
  ps_json_end_object(writer);
}

static void write_skipped(PsJsonWriter *writer, const GArray *skipped, const PsEdits *edits) {
  guint n_earlier[PS_VERB_MERGE + 1] = {0};
  for (guint i = 0, nth = 0; i < edits->edits->len && nth < skipped->len; i++) {
    PsVerb verb = g_array_index(edits->edits, PsRecordEdit, i).verb;
    guint place = n_earlier[verb]++;
    if (g_array_index(skipped, guint32, nth) != i) continue;
    ps_json_begin_object(writer);
    ps_json_text_field(writer, "list", ps_verb_name(verb));
    ps_json_integer_field(writer, "index", place);
    ps_json_end_object(writer);
    nth++;
  }
}

void ps_json_write_report(PsJsonWriter *writer, const PsWriteReport *report, const PsEdits *edits) {
  ps_json_begin_object(writer);
  ps_json_integer_field(writer, "inserted", report->n_inserted);
  ps_json_integer_field(writer, "replaced", report->n_replaced);
  ps_json_integer_field(writer, "updated", report->n_updated);
  ps_json_integer_field(writer, "deleted", report->n_deleted);
  if (edits == NULL) ps_json_integer_field(writer, "purged", report->n_purged);
  if (edits == NULL) ps_json_integer_field(writer, "spared", report->n_spared);
  begin_array_field(writer, "skipped");
  if (edits != NULL) write_skipped(writer, report->skipped, edits);
  ps_json_end_array(writer);
  ps_json_boolean_field(writer, "repeated", report->is_repeated);
  ps_json_integer_field(writer, "version", report->version);
  ps_json_end_object(writer);
}

void ps_json_write_error(PsJsonWriter *writer, const GError *error) {
  ps_json_begin_object(writer);
  ps_json_begin_object_field(writer, "error");
  ps_json_text_field(writer, "code", ps_error_name(error));
  ps_json_text_field(writer, "message", error->message);
  ps_json_end_object(writer);
  ps_json_end_object(writer);
}
