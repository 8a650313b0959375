/* One state of a table: its schema, and the slices that make up each partition.
 *
 * A reference to a published version is a lease: its segments are not collected while it is held.
 * Threads: filled in by one thread, sealed, then immutable and shared by reference. */
#pragma once
#include "storage/catalog/ps-change.h"
#include "storage/segment/ps-slice.h"

typedef struct {
  char *name;
  GArray *slices; /* PsSlice; never empty once sealed */
  /* Set by sealing. */
  guint64 n_records;
  PsDatum least, greatest; /* bound its values of the partition column */
} PsPartition;

/* Enough of a load to recognise a repeat. It is remembered while any of its slices remains. */
typedef struct {
  guint64 serial;
  guint64 n_slices;
  char *fingerprint, *load_id; /* "" if none */
} PsLoadMark;

/* A slice as a scan meets it. */
typedef struct {
  PsSlice slice;
  guint partition; /* index */
} PsPlacedSlice;

typedef struct {
  gatomicrefcount references;
  guint64 table_id;
  PsChange change; /* how it came about; holds its number */
  guint64 undo_to; /* the version that a plain rollback restores; 0 if none */
  PsSchema *schema;
  GPtrArray *partitions; /* PsPartition; in order once sealed */
  GArray *loads;         /* PsLoadMark */
  GArray *placed;        /* PsPlacedSlice, by segment and start; set by sealing */
} PsVersion;

/* Returns: (transfer full): a version without partitions, with a reference to @schema. */
PsVersion *ps_version_new(const PsSchema *schema);
PsVersion *ps_version_ref(const PsVersion *version);
void ps_version_unref(PsVersion *version);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsVersion, ps_version_unref)

/* Adds a partition, with a copy of @slices (nullable), whose name is not yet there. */
PsPartition *ps_version_add_partition(PsVersion *version, const char *name, const GArray *slices);
/* Adds a copy of each of @marks that is not yet there. */
void ps_version_add_loads(PsVersion *version, const PsLoadMark *marks, guint n_marks);

/* Drops what is empty, sorts and counts. */
void ps_version_seal(PsVersion *version);

/* These need a sealed version. */
const PsPartition *ps_version_find_partition(const PsVersion *version, const char *name);
/* Returns: (transfer full). */
PsChange *ps_version_copy_change(const PsVersion *version);
/* Returns: (transfer full): the manifest. */
GBytes *ps_version_to_bytes(const PsVersion *version);
PsVersion *ps_version_from_bytes(GBytes *manifest, guint n_shards, GError **error);

static inline guint64 ps_slice_serial(const PsSlice *slice) {
  return ps_segment_serial(slice->segment);
}
