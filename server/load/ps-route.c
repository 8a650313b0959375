#include "server/load/ps-route.h"

#include "server/load/ps-deal.h"
#include "server/load/ps-jobs.h"
#include "server/load/ps-stripe.h"
#include "storage/segment/ps-key.h"

/* Returns: each record's partition, or NULL where it has none. */
static PsLoadPartition **find_partitions(const PsBuckets *buckets, PsTyped *typed) {
  guint32 n_records = typed->chunk->n_records, id = buckets->schema->partition_by;
  PsLoadPartition **partitions = ps_piece_allocate(typed->piece, n_records, sizeof *partitions);
  if (id == 0) {
    for (guint32 i = 0; i < n_records; i++) partitions[i] = buckets->partitions->pdata[0];
    return partitions;
  }
  PsRequired column = ps_typed_require(typed, buckets->schema, id);
  for (guint32 i = 0; i < n_records; i++) {
    guint32 value = column.value_of[i], previous = i > 0 ? column.value_of[i - 1] : PS_NO_VALUE;
    if (column.values == NULL || value == PS_NO_VALUE)
      partitions[i] = NULL;
    else if (previous != PS_NO_VALUE && ps_column_repeats(column.values, previous, value))
      partitions[i] = partitions[i - 1];
    else
      partitions[i] = ps_buckets_partition(buckets, column.values, value);
    if (partitions[i] == NULL || partitions[i]->is_wanted) continue;
    g_autofree char *name = ps_excerpt(partitions[i]->name);
    ps_typed_reject(
        typed, i, "the row is in partition %s, outside --partition; widen that, or remove the row",
        name);
  }
  return partitions;
}

static void prepend_column(PsPiece *piece, guint32 id, const gint64 *ordinals, guint32 n_records) {
  PsColumnValues column = {.column_id = id, .n_values = n_records, .ordinals = ordinals};
  g_array_prepend_val(piece->columns, column);
}

/* Also adds the columns that ps-route.h promises. Returns: each record's bucket. */
static const guint32 *choose_buckets(const PsRouting *routing, PsTyped *typed) {
  const PsSchema *schema = routing->buckets->schema;
  guint32 n_records = typed->chunk->n_records;
  PsLoadPartition **partitions = find_partitions(routing->buckets, typed);
  g_autofree PsRequired *keys = g_new(PsRequired, schema->key->len);
  for (guint k = 0; k < schema->key->len; k++)
    keys[k] = ps_typed_require(typed, schema, g_array_index(schema->key, guint32, k));

  guint32 *bucket_of = ps_piece_allocate(typed->piece, n_records, sizeof *bucket_of);
  gint64 *numbers = ps_piece_allocate(typed->piece, n_records, sizeof *numbers);
  gint64 *indexes = ps_piece_allocate(typed->piece, n_records, sizeof *indexes);
  g_autoptr(GString) key = g_string_new(NULL);
  for (guint32 i = 0; i < n_records; i++) {
    if (partitions[i] == NULL || ps_typed_is_rejected(typed, i)) {
      if (partitions[i] != NULL) partitions[i]->n_records--;
      bucket_of[i] = PS_NO_HAND;
      continue;
    }
    numbers[i] = ps_record_number(routing->serial, typed->chunk->first_record + i);
    indexes[i] = partitions[i]->index;
    g_string_truncate(key, 0);
    if (schema->key->len == 0) ps_key_append_ordinal(key, numbers[i]);
    for (guint k = 0; k < schema->key->len; k++)
      ps_append_to_key(keys[k].values, keys[k].value_of[i], key);
    bucket_of[i] = ps_buckets_choose(routing->buckets, partitions[i], ps_key_hash(key));
  }
  if (schema->key->len > 0)
    prepend_column(typed->piece, PS_PARTITION_INDEX_COLUMN, indexes, n_records);
  prepend_column(typed->piece, PS_RECORD_NUMBER_COLUMN, numbers, n_records);
  return bucket_of;
}

static gboolean route_chunk(gpointer context, PsJob *job, GError **error) {
  const PsRouting *routing = context;
  const PsChunk *chunk = routing->intake->chunks->pdata[job->index];
  g_autoptr(PsTyped) typed = ps_typed_read(routing->intake, chunk, NULL, error);
  if (typed == NULL) return FALSE;
  ps_stripe(typed, routing->buckets->schema);
  const guint32 *bucket_of = choose_buckets(routing, typed);
  g_autoptr(GPtrArray) pieces =
      ps_deal(typed->piece, bucket_of, chunk->n_records, routing->buckets->buckets->len);
  for (guint i = 0; i < pieces->len; i++)
    if (pieces->pdata[i] != NULL &&
        !ps_spill_add(routing->spill, i, job->index, pieces->pdata[i], error))
      return FALSE;
  ps_monitor_advance(routing->context->monitor, chunk->n_records);
  return ps_job_take_turn(job, error) &&
         ps_typed_report(typed, routing->intake, routing->context->rejects, error);
}

gboolean ps_route(const PsRouting *routing, GError **error) {
  PsJobs jobs = {.n_jobs = routing->intake->chunks->len,
                 .work = route_chunk,
                 .context = (gpointer)routing,
                 .takes_turns = TRUE,
                 .n_threads = routing->context->n_threads,
                 .monitor = routing->context->monitor};
  ps_monitor_begin(routing->context->monitor, "sorting", routing->intake->n_records);
  return ps_jobs_run(&jobs, error);
}
