/* What some of a query's records add up to. Partials of one plan and read view merge in any order
 * and at any depth, and the last of them gives the answer. ps-inquiry.h has them travel.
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
  PS_WORK_CACHED,     /* from the cache of partial results */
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

/* The same, but @other is left empty, to be filled again. */
void ps_partial_drain(PsPartial *partial, PsPartial *other);

/* Applies the facets' searches, and sets their pinned groups apart. A scan ends with this. */
gboolean ps_partial_sift(PsPartial *partial, GError **error);

/* Sets @is_found to whether @facet's search, if it has one, keeps @value. */
gboolean ps_facet_finds(const PsFacet *facet, const PsValue *value, gboolean *is_found,
                        GError **error);

/* Orders and cuts the groups, and reads the page of records. */
PsResult *ps_partial_finish(PsPartial *partial, GError **error);

/* Appends the plan, and what running it touched, in lines for people. */
void ps_partial_explain(const PsPartial *partial, GString *out);
