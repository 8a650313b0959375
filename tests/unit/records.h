/* Records held plainly in memory, and the shortest way to publish them: straight to the segment
 * writer, without the loader. Columns go by their place in the schema. */
#pragma once
#include "server/coordinator/ps-coordinator.h"
#include "storage/value/ps-datum.h"

/* @spec lists columns, as in "id integer key, day date partition, price decimal(2) measure". The
 * other words are cluster, multi, always-pairs, no-copies and no-pairs. The caller seals it. */
PsSchema *schema_draft(const char *spec);
/* The same, sealed. */
PsSchema *schema_parse(const char *spec);

typedef struct {
  GArray *starts; /* guint32: record i has data [starts[i], starts[i + 1]) */
  GArray *data;   /* PsDatum */
} RecordsColumn;

typedef struct {
  PsSchema *schema;
  guint32 n_records;
  RecordsColumn *columns;
  GStringChunk *texts;
} Records;

Records *records_new(const PsSchema *schema);
/* One record for each line, with cells split by "," and values by "|". An empty cell is missing. */
Records *records_parse(const char *schema_spec, const char *lines);
void records_free(Records *records);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Records, records_free)

/* Gives the record being built one more value, whose text is copied. */
void records_add_value(Records *records, guint column, PsDatum datum);
void records_end_record(Records *records);

static inline const PsColumn *records_column(const Records *records, guint column) {
  return records->schema->columns->pdata[column];
}

typedef struct {
  const PsDatum *data;
  guint n_data;
} Cell;

static inline Cell records_cell(const Records *records, guint column, guint32 record) {
  const RecordsColumn *values = &records->columns[column];
  const guint32 *start = &g_array_index(values->starts, guint32, record);
  return (Cell){&g_array_index(values->data, PsDatum, *start), start[1] - *start};
}

/* Returns: (transfer full): the name of the partition that holds @record. */
char *records_partition(const Records *records, guint32 record);

/* Adds the records under a new ticket, whose number it puts in @serial. Each run of
 * @run_records makes one segment in each shard. Returns: the load to publish. */
PsLoad *records_stage(const Records *records, PsService *service, const char *table,
                      guint32 run_records, guint64 *serial);
/* Stages and publishes them, which must succeed. */
void records_load(const Records *records, PsService *service, const char *table,
                  guint32 run_records, gboolean append);

/* Opening must succeed. */
PsService *service_open(PsCoordinatorOptions options);
