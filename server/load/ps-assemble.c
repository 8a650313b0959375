#include "server/load/ps-assemble.h"

#include <unistd.h>

#include "server/load/ps-deal.h"
#include "server/load/ps-duplicates.h"
#include "server/load/ps-jobs.h"

/* For all the segments that are being built at once. */
enum { TOTAL_BUDGET_BYTES = 4 * PS_SEGMENT_BUDGET_BYTES };

typedef struct {
  const PsRouting *routing;
  PsService *service;
  _Atomic guint32 n_segments;
} Assembly;

/* The segment that one bucket is filling. */
typedef struct {
  Assembly *assembly;
  const PsBucket *bucket;
  const PsDropped *dropped;
  guint64 n_seen; /* of the bucket's records */
  guint32 n_records;
  gsize n_bytes;
  PsColumnBuilder *builders; /* by column id and then, in a nested table, those of the levels */
} Segment;

static const PsSchema *schema_of(const Segment *segment) {
  return segment->assembly->routing->buckets->schema;
}

static guint32 count_builders(const PsSchema *schema) {
  return schema->next_column_id * (schema->groups->len > 0 ? 2 : 1);
}

static PsColumnBuilder *builder_of(const Segment *segment, const PsColumnValues *column) {
  guint32 id = column->column_id;
  if (id & PS_LEVELS_ID_BIT) id = id - PS_LEVELS_ID_BIT + schema_of(segment)->next_column_id;
  return &segment->builders[id];
}

static void append_column(Segment *segment, const PsColumnValues *column) {
  PsColumnBuilder *builder = builder_of(segment, column);
  gsize n_bytes_before = ps_column_builder_size(builder);
  if (column->n_texts == 0) {
    memcpy(ps_column_builder_add_ordinals(builder, segment->n_records, column->records,
                                          column->n_values),
           column->ordinals, column->n_values * sizeof(gint64));
  } else {
    g_autofree guint32 *new_codes = g_new(guint32, column->n_texts);
    for (guint32 i = 0; i < column->n_texts; i++) {
      const char *text = ps_cell_text(column->texts[i]);
      new_codes[i] = ps_column_builder_intern(builder, PS_CELL_BARE, text, strlen(text));
    }
    guint32 *codes =
        ps_column_builder_add_codes(builder, segment->n_records, column->records, column->n_values);
    for (guint32 i = 0; i < column->n_values; i++) codes[i] = new_codes[column->codes[i]];
  }
  segment->n_bytes += ps_column_builder_size(builder) - n_bytes_before;
}

static void empty(Segment *segment) {
  for (guint32 i = 0; i < count_builders(schema_of(segment)); i++) {
    ps_column_builder_clear(&segment->builders[i]);
    segment->builders[i] = (PsColumnBuilder){0};
  }
  segment->n_records = 0;
  segment->n_bytes = 0;
}

static GArray *finish_columns(Segment *segment) {
  GArray *columns = g_array_new(FALSE, FALSE, sizeof(PsColumnValues));
  guint32 n_ids = schema_of(segment)->next_column_id;
  for (guint32 nth = 0; nth < count_builders(schema_of(segment)); nth++) {
    PsColumnBuilder *builder = &segment->builders[nth];
    if (builder->n_values == 0) continue;
    guint32 id = nth < n_ids ? nth : (nth - n_ids) | PS_LEVELS_ID_BIT;
    PsColumnValues column = ps_column_builder_finish(builder, id, segment->n_records);
    for (guint32 i = 0; i < builder->n_cells; i++)
      builder->cells[i] = ps_cell_text(builder->cells[i]);
    g_array_append_val(columns, column);
  }
  return columns;
}

static gboolean flush(Segment *segment, GError **error) {
  Assembly *assembly = segment->assembly;
  const PsRouting *routing = assembly->routing;
  if (segment->n_records == 0) return TRUE;
  guint32 nth = assembly->n_segments++;
  if (nth >= PS_MAX_LOAD_SEGMENTS)
    return ps_fail(error, PS_ERROR_LIMIT, "a load can make %d segments; split the input",
                   PS_MAX_LOAD_SEGMENTS);

  g_autofree char *index_path =
      g_strdup_printf("%s/%u-index.sst", routing->context->temp_folder, nth);
  g_autofree char *data_path =
      g_strdup_printf("%s/%u-data.sst", routing->context->temp_folder, nth);
  const char *const paths[PS_N_FAMILIES] = {
      [PS_FAMILY_INDEX] = index_path, [PS_FAMILY_DATA] = data_path};
  g_autoptr(GArray) columns = finish_columns(segment);
  PsSegmentInput input = {.id = ps_segment_id(routing->serial, nth),
                          .schema = schema_of(segment),
                          .n_records = segment->n_records,
                          .columns = (const PsColumnValues *)columns->data,
                          .n_columns = columns->len};
  gboolean is_added =
      ps_segment_write(&input, paths, error) &&
      assembly->service->add_segment(assembly->service, routing->serial, segment->bucket->shard,
                                     input.id, paths, error);
  for (guint i = 0; i < PS_N_FAMILIES; i++) unlink(paths[i]);
  empty(segment);
  return is_added;
}

/* Thousands of sparse columns, each with a value or two in @piece, would each miss the cache. */
static void prefetch_after(const Segment *segment, const PsPiece *piece, guint nth) {
  enum { LOOK_AHEAD = 4 };
  if (nth + 2 * LOOK_AHEAD >= piece->columns->len) return;
  const PsColumnBuilder *far = builder_of(segment, ps_piece_column(piece, nth + 2 * LOOK_AHEAD));
  __builtin_prefetch(far);
  __builtin_prefetch(&far->slot_mask);
  ps_column_builder_prefetch(builder_of(segment, ps_piece_column(piece, nth + LOOK_AHEAD)));
}

static gboolean append_piece(Segment *segment, const PsPiece *piece, GError **error) {
  guint32 n_more = ps_piece_column(piece, 0)->n_values;
  gboolean is_full = segment->n_records + n_more > segment->bucket->max_records ||
                     segment->n_bytes > PS_SEGMENT_BUDGET_BYTES;
  if (is_full && !flush(segment, error)) return FALSE;
  gboolean is_numbered = ps_schema_record_id_column(schema_of(segment)) == PS_RECORD_NUMBER_COLUMN;
  for (guint i = 0; i < piece->columns->len; i++) {
    const PsColumnValues *column = ps_piece_column(piece, i);
    prefetch_after(segment, piece, i);
    if (column->column_id >= PS_FIRST_COLUMN_ID ||
        (column->column_id == PS_RECORD_NUMBER_COLUMN && is_numbered))
      append_column(segment, column);
  }
  segment->n_records += n_more;
  return ps_monitor_check(segment->assembly->routing->context->monitor, error);
}

static gboolean add_piece(gpointer context, const char *packed, gsize length, GError **error) {
  Segment *segment = context;
  g_autoptr(PsPiece) piece = ps_piece_unpack(packed, length, NULL);
  if (segment->dropped->len == 0) return append_piece(segment, piece, error);

  guint32 n_records = ps_piece_column(piece, 0)->n_values;
  guint32 *hand_of = ps_piece_allocate(piece, n_records, sizeof *hand_of);
  for (guint32 i = 0; i < n_records; i++)
    hand_of[i] = ps_dropped_has(segment->dropped, segment->n_seen++) ? PS_NO_HAND : 0;
  g_autoptr(GPtrArray) hands = ps_deal(piece, hand_of, n_records, 1);
  const GString *kept = hands->pdata[0];
  if (kept == NULL) return TRUE;
  g_autoptr(PsPiece) rest = ps_piece_unpack(kept->str, kept->len, NULL);
  return append_piece(segment, rest, error);
}

static gboolean assemble_bucket(gpointer context, PsJob *job, GError **error) {
  Assembly *assembly = context;
  const PsRouting *routing = assembly->routing;
  g_autoptr(GByteArray) dropped = ps_duplicates_find(routing, job->index, error);
  if (dropped == NULL) return FALSE;
  g_autofree PsColumnBuilder *builders =
      g_new0(PsColumnBuilder, count_builders(routing->buckets->schema));
  Segment segment = {.assembly = assembly,
                     .bucket = &g_array_index(routing->buckets->buckets, PsBucket, job->index),
                     .dropped = dropped,
                     .builders = builders};
  gboolean is_done = assembly->service == NULL ||
                     (ps_spill_visit(routing->spill, job->index, add_piece, &segment, error) &&
                      flush(&segment, error));
  empty(&segment);
  ps_monitor_advance(routing->context->monitor, 1);
  return is_done;
}

gboolean ps_assemble(const PsRouting *routing, PsService *service, GError **error) {
  const PsBuckets *buckets = routing->buckets;
  gsize n_fitting = TOTAL_BUDGET_BYTES / (buckets->segment_bytes + 1);
  PsJobs jobs = {.n_jobs = buckets->buckets->len,
                 .work = assemble_bucket,
                 .context = &(Assembly){.routing = routing, .service = service},
                 .n_threads = CLAMP(n_fitting, 1, routing->context->n_threads),
                 .monitor = routing->context->monitor};
  ps_monitor_begin(routing->context->monitor, service != NULL ? "building" : "checking",
                   jobs.n_jobs);
  return ps_jobs_run(&jobs, error);
}
