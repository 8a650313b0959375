/* What some of a query's records add up to. Partials of one plan and read view merge in any order
 * and at any depth, in memory or as bytes, and the last of them gives the answer.
 * Threads: one at a time. It borrows its run. */
#pragma once
#include "compute/state/ps-groups.h"
#include "compute/state/ps-records.h"

/* For --explain. The ways in which segments were answered are counted for pass 0. */
typedef enum {
  PS_WORK_MATCHES,
  PS_WORK_PRUNED,     /* by partition, unread */
  PS_WORK_RULED_OUT,  /* by a header, dictionary or directory */
  PS_WORK_SUMMARISED, /* from a stored summary */
  PS_WORK_PROBED,     /* by walking one narrow pair */
  PS_WORK_MASKED,     /* with bitmaps */
  PS_WORK_READS,
  PS_WORK_BYTES_READ,
  PS_N_WORK_COUNTS,
} PsWorkCount;

typedef struct {
  PsRun *run;
  PsGroups *groups; /* by grouping */
  PsRecords records;
  guint64 work[PS_N_WORK_COUNTS];
} PsPartial;

PsPartial *ps_partial_new(PsRun *run);
void ps_partial_free(PsPartial *partial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsPartial, ps_partial_free)

/* Takes over @other, which belongs to the same run. */
void ps_partial_merge(PsPartial *partial, PsPartial *other);

/* Returns: (transfer full): bytes that hold values, never this node's ids. */
GBytes *ps_partial_to_bytes(PsPartial *partial);
gboolean ps_partial_merge_bytes(PsPartial *partial, GBytes *bytes, GError **error);

/* Orders and cuts the groups, and reads the page of records. */
PsResult *ps_partial_finish(PsPartial *partial, gboolean explain, GError **error);
