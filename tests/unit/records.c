#include "records.h"

#include "storage/segment/ps-key.h"
#include "storage/value/ps-time.h"

static void declare_column(PsSchema *schema, const char *declaration) {
  g_auto(GStrv) words = g_strsplit(declaration, " ", 0);
  const char *const *flags = (const char *const *)words + 2;
  PsColumn column = {
      .name = words[0],
      .role = g_strv_contains(flags, "measure") ? PS_ROLE_MEASURE : PS_ROLE_ATTRIBUTE,
      .pairs = g_strv_contains(flags, "always-pairs") ? PS_PAIRS_ALWAYS
               : g_strv_contains(flags, "no-copies")  ? PS_PAIRS_NO_COPIES
               : g_strv_contains(flags, "no-pairs")   ? PS_PAIRS_NONE
                                                      : PS_PAIRS_AUTO,
      .multi = g_strv_contains(flags, "multi"),
  };
  g_assert_true(ps_type_parse(words[1], &column.type));
  g_autoptr(GError) error = NULL;
  const PsColumn *added = ps_schema_add(schema, &column, &error);
  g_assert_no_error(error);
  if (g_strv_contains(flags, "key")) g_array_append_val(schema->key, added->id);
  if (g_strv_contains(flags, "cluster")) g_array_append_val(schema->cluster_by, added->id);
  if (g_strv_contains(flags, "partition")) schema->partition_by = added->id;
}

PsSchema *schema_draft(const char *spec) {
  PsSchema *schema = ps_schema_new();
  g_auto(GStrv) declarations = g_strsplit(spec, ", ", 0);
  for (char **next = declarations; *next != NULL; next++) declare_column(schema, *next);
  return schema;
}

PsSchema *schema_parse(const char *spec) {
  PsSchema *schema = schema_draft(spec);
  g_autoptr(GError) error = NULL;
  ps_schema_seal(schema, &error);
  g_assert_no_error(error);
  return schema;
}

Records *records_new(const PsSchema *schema) {
  Records *records = g_new(Records, 1);
  *records = (Records){ps_schema_ref(schema), 0, g_new0(RecordsColumn, schema->columns->len),
                       g_string_chunk_new(1 << 16)};
  for (guint i = 0; i < schema->columns->len; i++)
    records->columns[i] =
        (RecordsColumn){g_array_set_size(g_array_new(FALSE, TRUE, sizeof(guint32)), 1),
                        g_array_sized_new(FALSE, FALSE, sizeof(PsDatum), 1)};
  return records;
}

void records_free(Records *records) {
  for (guint i = 0; i < records->schema->columns->len; i++) {
    g_array_unref(records->columns[i].starts);
    g_array_unref(records->columns[i].data);
  }
  g_free(records->columns);
  g_string_chunk_free(records->texts);
  ps_schema_unref(records->schema);
  g_free(records);
}

void records_add_value(Records *records, guint column, PsDatum datum) {
  if (records_column(records, column)->type.kind == PS_TEXT)
    datum.text = g_string_chunk_insert_const(records->texts, datum.text);
  g_array_append_val(records->columns[column].data, datum);
}

void records_end_record(Records *records) {
  for (guint i = 0; i < records->schema->columns->len; i++)
    g_array_append_val(records->columns[i].starts, records->columns[i].data->len);
  records->n_records++;
}

static PsDatum parse_datum(PsType type, const char *text) {
  PsValue value;
  g_assert_true(ps_value_parse(type.kind, text, &value));
  g_assert_cmpuint(value.type.scale, ==, type.scale);
  if (type.kind == PS_TEXT) return (PsDatum){.text = text};
  return (PsDatum){type.kind == PS_DOUBLE ? ps_ordinal_from_double(value.real)
                                          : (gint64)value.number};
}

Records *records_parse(const char *schema_spec, const char *lines) {
  g_autoptr(PsSchema) schema = schema_parse(schema_spec);
  Records *records = records_new(schema);
  g_auto(GStrv) rows = g_strsplit(lines, "\n", 0);
  for (char **row = rows; *row != NULL; row++) {
    g_auto(GStrv) cells = g_strsplit(*row, ",", 0);
    g_assert_cmpuint(g_strv_length(cells), ==, schema->columns->len);
    for (guint i = 0; cells[i] != NULL; i++) {
      g_auto(GStrv) texts = g_strsplit(cells[i], "|", 0);
      for (char **text = texts; *text != NULL; text++)
        records_add_value(records, i, parse_datum(records_column(records, i)->type, *text));
    }
    records_end_record(records);
  }
  return records;
}

char *records_partition(const Records *records, guint32 record) {
  const PsSchema *schema = records->schema;
  if (schema->partition_by == 0) return g_strdup("");
  guint column = schema->partition_by - PS_FIRST_COLUMN_ID;
  PsDatum datum = *records_cell(records, column, record).data;
  if (records_column(records, column)->type.kind == PS_TIMESTAMP)
    datum.ordinal = ps_instant_to_date(datum.ordinal, schema->zone);
  PsValue name = ps_datum_to_value(ps_schema_partition_type(schema), datum, NULL);
  return ps_value_to_text(&name);
}

static guint shard_of(const Records *records, guint32 record, const PsLoadTicket *ticket) {
  const GArray *key_ids = records->schema->key;
  g_autoptr(GString) key = g_string_new(NULL);
  if (key_ids->len == 0) ps_key_append_ordinal(key, ps_record_number(ticket->serial, record));
  for (guint i = 0; i < key_ids->len; i++) {
    guint column = g_array_index(key_ids, guint32, i) - PS_FIRST_COLUMN_ID;
    PsDatum datum = *records_cell(records, column, record).data;
    if (records_column(records, column)->type.kind == PS_TEXT)
      ps_key_append_text(key, datum.text);
    else
      ps_key_append_ordinal(key, datum.ordinal);
  }
  return ps_key_shard(ps_key_hash(key), ticket->n_shards);
}

static gpointer allocate(GPtrArray *owner, gsize n_elements, gsize width) {
  g_ptr_array_add(owner, g_malloc_n(n_elements, width));
  return owner->pdata[owner->len - 1];
}

static PsColumnValues pick_values(const Records *records, guint column, const GArray *chosen,
                                  GPtrArray *owner) {
  guint32 room = records->columns[column].data->len, n = 0;
  guint32 *holders = allocate(owner, room, sizeof(guint32));
  guint32 *codes = allocate(owner, room, sizeof(guint32));
  PsDatum *data = allocate(owner, room, sizeof(PsDatum));
  for (guint32 i = 0; i < chosen->len; i++) {
    Cell cell = records_cell(records, column, g_array_index(chosen, guint32, i));
    for (guint k = 0; k < cell.n_data; k++, n++) {
      holders[n] = i;
      codes[n] = n;
      data[n] = cell.data[k];
    }
  }
  const PsColumn *declared = records_column(records, column);
  PsColumnValues values = {.column_id = declared->id,
                           .n_values = n,
                           .records = declared->multi || n < chosen->len ? holders : NULL};
  if (declared->type.kind == PS_TEXT) {
    values.codes = codes;
    values.texts = (const char *const *)data;
    values.n_texts = n;
  } else {
    values.ordinals = (const gint64 *)data;
  }
  return values;
}

static void add_segment(const Records *records, const GArray *chosen, PsService *service,
                        guint shard, guint64 id) {
  g_autoptr(GPtrArray) owner = g_ptr_array_new_with_free_func(g_free);
  guint64 serial = ps_segment_serial(id);
  guint n_columns = records->schema->columns->len;
  PsColumnValues *columns = allocate(owner, n_columns + 1, sizeof *columns);
  for (guint i = 0; i < n_columns; i++) columns[i] = pick_values(records, i, chosen, owner);
  if (ps_schema_record_id_column(records->schema) == PS_RECORD_NUMBER_COLUMN) {
    gint64 *numbers = allocate(owner, chosen->len, sizeof *numbers);
    for (guint32 i = 0; i < chosen->len; i++)
      numbers[i] = ps_record_number(serial, g_array_index(chosen, guint32, i));
    columns[n_columns++] =
        (PsColumnValues){PS_RECORD_NUMBER_COLUMN, chosen->len, .ordinals = numbers};
  }

  g_autoptr(GError) error = NULL;
  g_autofree char *folder = ps_coordinator_staging_folder(service, serial, &error);
  g_assert_no_error(error);
  g_autofree char *index = g_strdup_printf("%s/%" G_GUINT64_FORMAT ".index", folder, id);
  g_autofree char *data = g_strdup_printf("%s/%" G_GUINT64_FORMAT ".data", folder, id);
  const char *const paths[] = {index, data};
  PsSegmentInput input = {.id = id,
                          .schema = records->schema,
                          .n_records = chosen->len,
                          .columns = columns,
                          .n_columns = n_columns};
  if (ps_segment_write(&input, paths, &error))
    service->add_segment(service, serial, shard, id, paths, &error);
  g_assert_no_error(error);
}

static void count_partitions(const Records *records, GArray *sizes) {
  for (guint32 record = 0; record < records->n_records; record++) {
    g_autofree char *name = records_partition(records, record);
    guint i = sizes->len;
    while (i > 0 && !g_str_equal(g_array_index(sizes, PsPartitionSize, i - 1).name, name)) i--;
    if (i > 0)
      g_array_index(sizes, PsPartitionSize, i - 1).n_records++;
    else
      g_array_append_vals(sizes, &(PsPartitionSize){g_strdup(name), 1}, 1);
  }
}

PsLoad *records_stage(const Records *records, PsService *service, const char *table,
                      guint32 run_records, guint64 *serial) {
  g_autoptr(GError) error = NULL;
  g_autoptr(PsLoadTicket) ticket = service->begin_load(service, table, &error);
  g_assert_no_error(error);
  *serial = ticket->serial;
  guint32 n_segments = 0;
  for (guint32 from = 0; from < records->n_records; from += run_records) {
    for (guint shard = 0; shard < ticket->n_shards; shard++) {
      g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(guint32));
      for (guint32 record = from; record < MIN(from + run_records, records->n_records); record++)
        if (shard_of(records, record, ticket) == shard) g_array_append_val(chosen, record);
      if (chosen->len > 0)
        add_segment(records, chosen, service, shard, ps_segment_id(*serial, n_segments++));
    }
  }
  PsLoad *load = ps_load_new();
  load->schema = ps_schema_ref(records->schema);
  count_partitions(records, load->partitions);
  return load;
}

void records_load(const Records *records, PsService *service, const char *table,
                  guint32 run_records, gboolean append) {
  guint64 serial;
  g_autoptr(PsLoad) load = records_stage(records, service, table, run_records, &serial);
  load->append = append;
  g_autoptr(GError) error = NULL;
  g_autoptr(PsChange) change = service->publish_load(service, serial, load, &error);
  g_assert_no_error(error);
  g_assert_cmpuint(change->n_added, ==, records->n_records);
}

PsService *service_open(PsCoordinatorOptions options) {
  g_autoptr(GError) error = NULL;
  PsService *service = ps_coordinator_open(&options, &error);
  g_assert_no_error(error);
  return service;
}
