/* One state of a table: its schema, and the slices that make up each partition.
 *
 * A table is *live* from its first online write on. Writes make no version: they are replayed over
 * one. Folding them into its segments, or merging those, makes a new *edition* of that version. A
 * *snapshot* is an edition with a position in each shard's journal, up to which to replay.
 *
 * A reference to a published version is a lease: its segments are not collected while it is held.
 * Threads: filled in by one thread, sealed, then immutable and shared by reference. */
#pragma once
#include <xxhash.h>

#include "storage/catalog/ps-change.h"
#include "storage/segment/ps-slice.h"
#include "storage/shard/ps-shard-set.h"

/* A load's slice that has been merged into another, or has died of writes. Stored as it is. */
typedef struct {
  guint32 serial;
  guint32 n_records; /* 0 once any of them may have changed */
} PsAbsorbed;

typedef struct {
  char *name;
  GArray *slices; /* PsSlice */
  /* What is known of the loads once writes have changed the slices. */
  guint64 origin;   /* as by ps_partition_origin(); 0 while the slices tell */
  GArray *absorbed; /* PsAbsorbed; nullable */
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

/* How far a table's journals concern an edition. The times are sealed ones. */
typedef struct {
  gint64 since_us;  /* when the table became live; 0 if it has not, and then so is the rest */
  gint64 folded_us; /* the writes up to this are in its segments, or superseded */
  guint64 purge;    /* the serial of the last purge, or 0 */
  gint64 purge_us;
} PsLiveMarks;

typedef struct PsVersion PsVersion;
struct PsVersion {
  gatomicrefcount references;
  guint64 table_id;
  PsChange change; /* how it came about; holds its number */
  guint64 undo_to; /* the version that a plain rollback restores; 0 if none */
  PsSchema *schema;
  GPtrArray *partitions; /* PsPartition; once sealed, in order and none empty */
  GPtrArray *known;      /* the same, which it owns, and the empty ones that have absorbed slices */
  GArray *loads;         /* PsLoadMark */
  GArray *placed;        /* PsPlacedSlice, by segment and start; set by sealing */
  XXH128_hash_t digest;  /* of the manifest that it was read from; else zero */
  guint64 n_bytes;       /* of its files; known only in a cluster */
  PsLiveMarks live;
  guint64 edition; /* its place in the catalog; 0 unless it was read from there */

  /* Snapshots only. */
  PsVersion *base;
  GArray *positions;   /* gint64, by shard */
  PsShardSet resolved; /* its slices have the replayed writes of these, and no other shard's */
  GPtrArray *held;     /* GBytes that those slices point into; nullable */
};

/* Returns: (transfer full): a version without partitions, with a reference to @schema. */
PsVersion *ps_version_new(const PsSchema *schema);
PsVersion *ps_version_ref(const PsVersion *version);
void ps_version_unref(PsVersion *version);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsVersion, ps_version_unref)

/* Returns: (transfer full): an empty array that holds a reference to each version in it. */
static inline GPtrArray *ps_versions_new(void) {
  return g_ptr_array_new_with_free_func((GDestroyNotify)ps_version_unref);
}

/* Adds a partition, with a copy of @slices (nullable), whose name is not yet there. */
PsPartition *ps_version_add_partition(PsVersion *version, const char *name, const GArray *slices);
/* Adds @slice to the partition called @name. @partitions has the version's by name, and borrows
 * them. Returns: (transfer none): that partition, which may be new. */
PsPartition *ps_version_add_slice(PsVersion *version, GHashTable *partitions, const char *name,
                                  const PsSlice *slice);
/* Adds a copy of the whole of @partition. */
PsPartition *ps_version_copy_partition(PsVersion *version, const PsPartition *partition);
/* Adds a copy of each of @marks that is not yet there. */
void ps_version_add_loads(PsVersion *version, const PsLoadMark *marks, guint n_marks);

/* Returns: (transfer full): one that says all that @version does, but has no partitions yet. */
PsVersion *ps_version_new_like(const PsVersion *version);

/* Returns: (transfer full): a sealed copy that is in no catalog. */
PsVersion *ps_version_copy(const PsVersion *version);

/* The origin of a partition that only writes have filled, and of one that is not there. */
enum { PS_NO_ORIGIN = 1 };

/* Names the loads that made the nullable @partition. Writes and compactions do not change it. */
guint64 ps_partition_origin(const PsPartition *partition);

/* Notes that a record of @partition has changed, which may have been in any absorbed slice. */
void ps_partition_disturb(PsPartition *partition);

static inline gboolean ps_version_is_live(const PsVersion *version) {
  return version->live.since_us != 0;
}

/* Whether it is live or has been compacted, so that its slices do not tell which loads it has. */
gboolean ps_version_has_lineage(const PsVersion *version);

/* Returns: (transfer none): the edition under a snapshot, and otherwise @version. */
static inline const PsVersion *ps_version_base(const PsVersion *version) {
  return version->base != NULL ? version->base : version;
}

/* Drops what is empty, sorts and counts. */
void ps_version_seal(PsVersion *version);

/* These need a sealed version. */
const PsPartition *ps_version_find_partition(const PsVersion *version, const char *name);
const PsPartition *ps_version_find_known(const PsVersion *version, const char *name);
/* Returns: (transfer full). */
PsChange *ps_version_copy_change(const PsVersion *version);
/* Returns: (transfer full): the manifest. */
GBytes *ps_version_to_bytes(const PsVersion *version);
PsVersion *ps_version_from_bytes(GBytes *manifest, guint n_shards, GError **error);
/* Names it by its content. Quick only for one that was read from a manifest. */
XXH128_hash_t ps_version_digest(const PsVersion *version);

/* Returns: (transfer full): @edition with the writes up to @positions, one for each shard. It has
 * the edition's partitions; and is the edition itself, if that has all of those writes. */
PsVersion *ps_version_at(const PsVersion *edition, const gint64 *positions, guint n_shards);

/* Returns: (transfer full): the same snapshot, unsealed and without partitions. */
PsVersion *ps_snapshot_new_like(const PsVersion *snapshot);

/* Adds the ids of the segments and masks that it reads to @files, each with its shard. Both are as
 * by GSIZE_TO_POINTER(). */
void ps_version_list_files(const PsVersion *version, GHashTable *files);

static inline guint64 ps_slice_serial(const PsSlice *slice) {
  return ps_segment_serial(slice->segment);
}
