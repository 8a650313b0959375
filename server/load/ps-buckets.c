#include "server/load/ps-buckets.h"

#include <math.h>

#include "server/load/ps-jobs.h"
#include "storage/segment/ps-key.h"

/* Beyond its values, for each record and each distinct text; see ps-segment-writer.h. */
enum { RECORD_OVERHEAD_BYTES = 88, TEXT_OVERHEAD_BYTES = 40 };
/* Hashing fills buckets a little unevenly, and one that overflows makes a second, tiny segment. */
#define PLANNED_FILL 0.98
/* Large partitions are cut into segments of about this many records, rather than of as many as fit,
 * so that a load's memory is the same whatever its size. */
enum { USUAL_SEGMENT_RECORDS = 1 << 19 };

typedef struct {
  const PsLoadContext *context;
  const PsIntake *intake;
  PsBuckets *buckets; /* jobs touch it only in their turn */
  GArray *sources;    /* the partition column's index */
} Census;

static void partition_free(gpointer data) {
  g_free(((PsLoadPartition *)data)->name);
  g_free(data);
}

void ps_buckets_free(PsBuckets *buckets) {
  g_hash_table_unref(buckets->by_value);
  g_ptr_array_unref(buckets->partitions);
  g_array_unref(buckets->buckets);
  g_free(buckets);
}

static gint64 partition_ordinal(const PsBuckets *buckets, gint64 ordinal) {
  return buckets->is_by_instant ? ps_instant_to_date(ordinal, buckets->schema->zone) : ordinal;
}

PsLoadPartition *ps_buckets_partition(const PsBuckets *buckets, const PsColumnValues *values,
                                      guint32 nth) {
  if (values->n_texts > 0)
    return g_hash_table_lookup(buckets->by_value, ps_cell_text(values->texts[values->codes[nth]]));
  gint64 ordinal = partition_ordinal(buckets, values->ordinals[nth]);
  return g_hash_table_lookup(buckets->by_value, &ordinal);
}

static PsLoadPartition *add_partition(PsBuckets *buckets, char *name) {
  PsLoadPartition *partition = g_new0(PsLoadPartition, 1);
  partition->name = name;
  g_ptr_array_add(buckets->partitions, partition);
  return partition;
}

/* Returns: NULL for an empty text, which names no partition. */
static PsLoadPartition *add_partition_of(PsBuckets *buckets, const PsColumnValues *values,
                                         guint32 nth) {
  if (values->n_texts > 0) {
    const char *text = ps_cell_text(values->texts[values->codes[nth]]);
    if (*text == '\0') return NULL;
    PsLoadPartition *partition = add_partition(buckets, g_strdup(text));
    g_hash_table_insert(buckets->by_value, partition->name, partition);
    return partition;
  }
  gint64 ordinal = partition_ordinal(buckets, values->ordinals[nth]);
  PsValue value = ps_value_from_ordinal(ps_schema_partition_type(buckets->schema), ordinal, NULL);
  PsLoadPartition *partition = add_partition(buckets, ps_value_to_text(&value));
  partition->ordinal = ordinal;
  g_hash_table_insert(buckets->by_value, &partition->ordinal, partition);
  return partition;
}

static gboolean count_chunk(gpointer context, PsJob *job, GError **error) {
  Census *census = context;
  PsBuckets *buckets = census->buckets;
  const PsChunk *chunk = census->intake->chunks->pdata[job->index];
  g_autoptr(PsTyped) typed = ps_typed_read(census->intake, chunk, census->sources, error);
  if (typed == NULL || !ps_job_take_turn(job, error)) return FALSE;
  const PsColumnValues *values = ps_piece_find(typed->piece, buckets->schema->partition_by);
  for (guint32 i = 0, run_start = 0; values != NULL && i < values->n_values; run_start = i) {
    PsLoadPartition *partition = ps_buckets_partition(buckets, values, i);
    if (partition == NULL) partition = add_partition_of(buckets, values, i);
    while (i < values->n_values && ps_column_repeats(values, run_start, i)) i++;
    if (partition != NULL) partition->n_records += i - run_start;
  }
  ps_monitor_advance(census->context->monitor, chunk->n_records);
  return buckets->partitions->len <= PS_MAX_LOAD_PARTITIONS ||
         ps_fail(error, PS_ERROR_LIMIT,
                 "column \"%s\" makes more than %d partitions; partition by a day, or by "
                 "something else with few values",
                 ps_schema_column(buckets->schema, buckets->schema->partition_by)->name,
                 PS_MAX_LOAD_PARTITIONS);
}

static gboolean take_census(const PsLoadContext *context, const PsIntake *intake,
                            PsBuckets *buckets, GError **error) {
  if (buckets->schema->partition_by == 0) {
    add_partition(buckets, g_strdup(""))->n_records = intake->n_records;
    return TRUE;
  }
  g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(guint32));
  for (guint32 i = 0; i < intake->sources->len; i++) {
    const PsColumn *column = ((const PsSource *)intake->sources->pdata[i])->column;
    if (column != NULL && column->id == buckets->schema->partition_by)
      g_array_append_val(sources, i);
  }
  PsJobs jobs = {.n_jobs = intake->chunks->len,
                 .work = count_chunk,
                 .context = &(Census){context, intake, buckets, sources},
                 .takes_turns = TRUE,
                 .n_threads = context->n_threads,
                 .monitor = context->monitor};
  ps_monitor_begin(context->monitor, "counting", intake->n_records);
  return ps_jobs_run(&jobs, error);
}

static double bytes_per_record(const PsIntake *intake) {
  guint64 n_bytes = 0;
  for (guint i = 0; i < intake->sources->len; i++) {
    const PsSource *source = intake->sources->pdata[i];
    if (source->n_values != intake->n_records) n_bytes += source->n_values * sizeof(guint32);
    if (source->parent != NULL) n_bytes += source->n_values * sizeof(guint32); /* for its levels */
    if (source->reading.type.kind == PS_TEXT)
      n_bytes += source->n_values * sizeof(guint32) + source->n_cell_bytes +
                 source->n_cells * TEXT_OVERHEAD_BYTES;
    else
      n_bytes += source->n_values * sizeof(gint64);
  }
  return RECORD_OVERHEAD_BYTES + (double)n_bytes / (double)MAX(intake->n_records, 1);
}

static int compare_partitions(gconstpointer a, gconstpointer b, gpointer schema) {
  return ps_schema_compare_partitions(schema, (*(PsLoadPartition *const *)a)->name,
                                      (*(PsLoadPartition *const *)b)->name);
}

static gboolean is_within(const PsSchema *schema, const char *name, const GPtrArray *ranges) {
  for (guint i = 0; i < ranges->len; i += 2)
    if (ps_schema_compare_partitions(schema, ranges->pdata[i], name) <= 0 &&
        ps_schema_compare_partitions(schema, name, ranges->pdata[i + 1]) <= 0)
      return TRUE;
  return ranges->len == 0;
}

static void open_buckets(PsBuckets *buckets, PsLoadPartition *partition, guint n_slices) {
  partition->first_bucket = buckets->buckets->len;
  partition->n_slices = n_slices;
  for (guint i = 0; i < buckets->n_shards * n_slices; i++) {
    PsBucket bucket = {.shard = i / n_slices, .max_records = PS_MAX_SEGMENT_RECORDS};
    g_array_append_val(buckets->buckets, bucket);
  }
}

static void share_buckets(PsBuckets *buckets, PsLoadPartition *partition) {
  partition->first_bucket = buckets->buckets->len - buckets->n_shards;
  partition->n_slices = 1;
  for (guint i = partition->first_bucket; i < buckets->buckets->len; i++)
    g_array_index(buckets->buckets, PsBucket, i).max_records = PS_MAX_SHARED_SEGMENT_RECORDS;
}

static void assign_buckets(PsBuckets *buckets, const GPtrArray *ranges, double record_bytes) {
  double most =
      CLAMP(PS_SEGMENT_BUDGET_BYTES / record_bytes, 1, PS_MAX_SEGMENT_RECORDS * PLANNED_FILL);
  double most_shared = MIN(most, PS_MAX_SHARED_SEGMENT_RECORDS * PLANNED_FILL);
  double filled = most_shared; /* of each of the latest buckets */
  for (guint i = 0; i < buckets->partitions->len; i++) {
    PsLoadPartition *partition = buckets->partitions->pdata[i];
    partition->index = i;
    partition->is_wanted = is_within(buckets->schema, partition->name, ranges);
    double share = (double)partition->n_records / buckets->n_shards;
    if (!partition->is_wanted || share == 0) continue;
    if (filled + share <= most_shared) {
      share_buckets(buckets, partition);
      filled += share;
    } else {
      guint n_usual = (guint)lround(share / USUAL_SEGMENT_RECORDS);
      open_buckets(buckets, partition, MAX(n_usual, (guint)(share / most) + 1));
      filled = share;
    }
    for (guint k = partition->first_bucket; k < buckets->buckets->len; k++)
      g_array_index(buckets->buckets, PsBucket, k).n_expected =
          (guint32)(filled / partition->n_slices);
    buckets->segment_bytes =
        MAX(buckets->segment_bytes, (gsize)(filled / partition->n_slices * record_bytes));
  }
}

PsBuckets *ps_buckets_plan(const PsLoadContext *context, const PsIntake *intake,
                           const PsSchema *schema, const GPtrArray *ranges, guint n_shards,
                           GError **error) {
  const PsColumn *column = ps_schema_column(schema, schema->partition_by);
  g_autoptr(PsBuckets) buckets = g_new(PsBuckets, 1);
  *buckets = (PsBuckets){
      .schema = schema,
      .n_shards = n_shards,
      .partitions = g_ptr_array_new_with_free_func(partition_free),
      .buckets = g_array_new(FALSE, FALSE, sizeof(PsBucket)),
      .by_value = ps_schema_partition_type(schema).kind == PS_TEXT
                      ? g_hash_table_new(g_str_hash, g_str_equal)
                      : g_hash_table_new(g_int64_hash, g_int64_equal),
      .is_by_instant = column != NULL && column->type.kind == PS_TIMESTAMP,
  };
  if (!take_census(context, intake, buckets, error)) return NULL;
  g_ptr_array_sort_with_data(buckets->partitions, compare_partitions, (gpointer)schema);
  assign_buckets(buckets, ranges, bytes_per_record(intake));
  return g_steal_pointer(&buckets);
}

guint ps_buckets_choose(const PsBuckets *buckets, const PsLoadPartition *partition, guint64 hash) {
  guint slice = (guint)((hash & G_MAXUINT32) * partition->n_slices >> 32);
  return partition->first_bucket + ps_key_shard(hash, buckets->n_shards) * partition->n_slices +
         slice;
}

guint64 ps_buckets_list_sizes(const PsBuckets *buckets, GArray *sizes) {
  guint64 total = 0;
  g_array_set_size(sizes, 0);
  for (guint i = 0; i < buckets->partitions->len; i++) {
    const PsLoadPartition *partition = buckets->partitions->pdata[i];
    if (partition->n_records == 0) continue;
    PsPartitionSize size = {g_strdup(partition->name), partition->n_records};
    g_array_append_val(sizes, size);
    total += size.n_records;
  }
  return total;
}
