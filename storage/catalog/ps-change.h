/* What a load asks to publish, and the record that every change leaves in a table's history.
 * Threads: plain data. Each struct owns all that it points to. */
#pragma once
#include "storage/schema/ps-schema.h"

typedef struct {
  char *name; /* see ps_schema_partition_type() */
  guint64 n_records;
} PsPartitionSize;

/* Returns: (transfer full): an empty array of PsPartitionSize that frees their names. */
GArray *ps_partition_sizes_new(void);

typedef struct {
  PsSchema *schema;   /* sealed; the table's schema after the load */
  GArray *partitions; /* PsPartitionSize: what the load holds, in any order */
  /* --partition, as pairs of names: first and last of a range, both included. If there are any, a
   * replacing load replaces exactly the partitions within them. */
  GPtrArray *ranges;
  gboolean append;
  gboolean force;          /* allow an empty load, and shrinking a partition by more than half */
  char *fingerprint;       /* a digest of the content and of the options that affect the result */
  char *load_id;           /* nullable */
  char *source;            /* for people: the names of the files */
  GPtrArray *expectations; /* "metric=value" strings, checked over the load's own records */
} PsLoad;

/* Whether the partition called @name is within any of @ranges, which are as above. */
gboolean ps_ranges_have(const GPtrArray *ranges, const PsSchema *schema, const char *name);

/* Returns: (transfer full): a load whose arrays are empty and whose other fields are zero. */
PsLoad *ps_load_new(void);
void ps_load_free(PsLoad *load);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsLoad, ps_load_free)

typedef struct {
  guint64 version;
  gint64 time_us; /* from 1970, UTC */
  char *action;   /* "load", "append", "rollback" or "drop" */
  char *detail;   /* the files loaded, the version restored or the partition dropped */
  char *load_id;  /* "" if none */
  guint64 n_added, n_removed;
  guint64 n_records;  /* in the table afterwards */
  gboolean unchanged; /* a repeat: nothing was done, and @version is the current one */
} PsChange;

void ps_change_free(PsChange *change);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsChange, ps_change_free)
