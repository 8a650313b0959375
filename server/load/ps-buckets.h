/* Counts a load's records by partition, and plans the buckets that they are sorted into. A bucket
 * lies in one shard and is meant to make one segment: it holds either several small partitions or,
 * by key hash, a slice of a large one. So all records with one identity meet in one bucket.
 * Threads: read-only once planned, but for the counts, which are atomic. */
#pragma once
#include "server/load/ps-typed.h"
#include "storage/catalog/ps-change.h"

enum { PS_MAX_LOAD_PARTITIONS = 100000 };

typedef struct {
  char *name;
  gint64 ordinal;            /* unless it is text */
  guint index;               /* in order of name */
  gboolean is_wanted;        /* FALSE if outside --partition, and it then has no buckets */
  _Atomic guint64 n_records; /* later stages take off what they drop */
  guint first_bucket, n_slices;
} PsLoadPartition;

typedef struct {
  guint shard;
  guint32 max_records; /* of a segment */
  guint32 n_expected;  /* records, if their keys hash evenly */
} PsBucket;

typedef struct {
  const PsSchema *schema;
  guint n_shards;
  GPtrArray *partitions; /* PsLoadPartition, in order */
  GArray *buckets;       /* PsBucket */
  gsize segment_bytes;   /* the memory that building the largest segment is expected to take */
  /* Private. */
  GHashTable *by_value;
  gboolean is_by_instant;
} PsBuckets;

/* What the columns of a segment being built should stay under. */
enum { PS_SEGMENT_BUDGET_BYTES = 320 << 20 };

/* @ranges are as in PsLoad. Borrows @schema. */
PsBuckets *ps_buckets_plan(const PsLoadContext *context, const PsIntake *intake,
                           const PsSchema *schema, const GPtrArray *ranges, guint n_shards,
                           GError **error);
void ps_buckets_free(PsBuckets *buckets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsBuckets, ps_buckets_free)

/* Returns: the partition of value @nth of the partition column, or NULL if that is empty text. */
PsLoadPartition *ps_buckets_partition(const PsBuckets *buckets, const PsColumnValues *values,
                                      guint32 nth);

guint ps_buckets_choose(const PsBuckets *buckets, const PsLoadPartition *partition, guint64 hash);

/* Sets @sizes, of PsPartitionSize, to the partitions that have records. Returns: their total. */
guint64 ps_buckets_list_sizes(const PsBuckets *buckets, GArray *sizes);
