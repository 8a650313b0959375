/* A partition's records as chunks see them: in stretches, each within one shard, that every node
 * numbers and orders alike for one snapshot.
 *
 * Each stored slice is a stretch. After those, in a snapshot with writes, comes one for each shard
 * with all of its records in memory. How those lie in segments differs between replicas and from
 * moment to moment, so they go in the order of their ids.
 * Threads: one at a time. */
#pragma once
#include "compute/state/ps-run.h"

typedef struct {
  const PsVersion *version;
  const PsPartition *partition;
  const GArray *stored; /* the edition's PsSlices of it, whatever their shard; nullable */
  guint n_stored, n_stretches;
} PsStretches;

/* Borrows @view's version, and its @partition. */
PsStretches ps_stretches_of(PsReadView view, const PsPartition *partition);

typedef struct {
  guint shard;
  guint32 most_records; /* a bound that any node can work out */
} PsStretch;

PsStretch ps_stretch_at(const PsStretches *stretches, guint nth);

/* Returns: a closer bound, for a stretch whose shard the version has been resolved for. */
guint32 ps_stretch_count(const PsStretches *stretches, guint nth);

/* Records of a stretch, in its order. */
typedef struct {
  GArray *positions; /* guint32 */
  GPtrArray *slices; /* the PsSlice of each, or just one that has them all */
} PsLocated;

PsLocated ps_located_init(void);
void ps_located_clear(PsLocated *located);

/* Returns: the slice of record @first. Lowers @n_records to as many as follow in that slice. */
const PsSlice *ps_located_span(const PsLocated *located, guint32 first, guint32 *n_records);

/* As ps_locate(), for the @nth stretch. The version must have been resolved for its shard. */
gboolean ps_stretch_locate(const PsStretches *stretches, guint nth, PsRun *run, PsLocated *located,
                           GError **error);
