/* Checks what a store has on disk. It opens each database once more and has a small cache of its
 * own, so it trusts nothing that was read before, and holds up no query.
 * Threads: any, but one at a time for a PsVerification. */
#pragma once
#include "storage/catalog/ps-catalog.h"

typedef enum {
  PS_HARMED_FILES,   /* the catalog, the FORMAT file, or a shard's list of files */
  PS_HARMED_SEGMENT, /* or a file of masks */
  PS_HARMED_CELLS,   /* or a journal */
} PsHarmed;

/* All is borrowed. */
typedef struct {
  PsHarmed harmed;
  const char *cause;
  const char *table, *file; /* nullable */
  /* The rest is of a segment. */
  const GArray *versions;      /* guint64, newest first: those that read it */
  const GPtrArray *partitions; /* their names; none in an unpartitioned table */
  gboolean is_current;         /* the latest edition reads it */
  gboolean is_live;
  guint64 sound_version; /* the newest in which no problem was found, or 0 */
} PsProblem;

/* Returns: (transfer full): @error's message without its remedy, as a problem has a better one. */
char *ps_verify_cause(const GError *error);

typedef struct {
  PsStore *store;
  PsCatalog *catalog;
  const char *table;           /* NULL for all */
  PsShardSet shards;           /* whose segments the store should have */
  const char *const *cells_at; /* by shard: the folder of the cells that it should have, or NULL */
  const _Atomic gboolean *is_cancelled;
  void (*report)(const PsProblem *problem, gpointer data);
  gpointer data;

  guint64 n_segments, n_entries; /* added to: files of masks included; of cells and journals */
} PsVerification;

/* Fails only if it is cancelled. A member is left to mend the segments that are found damaged. */
gboolean ps_verify(PsVerification *verification, GError **error);
