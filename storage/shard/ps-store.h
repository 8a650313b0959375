/* A data directory: its shards, the database that holds its catalog, and the cache over them.
 * Threads: any. A store opened for reading sees the directory as it was at that moment. */
#pragma once
#include "storage/segment/ps-segment.h"
#include "storage/shard/ps-access.h"
#include "storage/shard/ps-gate.h"

/* A directory has the first format until it gets a plain table, so that older releases can open it.
 */
enum { PS_FORMAT_WITHOUT_CELLS = 1, PS_FORMAT_VERSION = 2 };

typedef struct {
  char *directory;
  gboolean is_writable;
  int format;
  guint n_shards;
  int max_open_files; /* for each database */
  gsize cache_bytes;
  PsDatabase *shards[PS_MAX_SHARDS]; /* their families go by PsFamily */
  PsDatabase *catalog;               /* with one family */
  PsCache *cache;
  PsGate *gate;
} PsStore;

/* @n_shards is 0 for the directory's own, or the default; otherwise it must match. */
PsStore *ps_store_open(const char *directory, PsAccess access, guint n_shards, gsize cache_bytes,
                       GError **error);
void ps_store_free(PsStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsStore, ps_store_free)

/* Returns: (transfer full): the path of the folder for load @serial's temporary files, which need
 * not exist. All such folders are removed when a writer opens the store. */
char *ps_store_staging_folder(const PsStore *store, guint64 serial);

/* Returns: (transfer full): the path of the database with @shard's cells. */
char *ps_store_cells_folder(const PsStore *store, guint shard);

/* Records that those databases exist. Not to be called twice at once. */
gboolean ps_store_upgrade(PsStore *store, GError **error);

/* Takes over the files (each nullable) of segment @id, or none of them. */
gboolean ps_store_ingest(PsStore *store, guint shard, guint64 id,
                         const char *const paths[PS_N_FAMILIES], GError **error);

gboolean ps_store_write_catalog(PsStore *store, const PsWrite *writes, gsize n_writes,
                                GError **error);

/* Removes every segment that @is_wanted does not claim. */
gboolean ps_store_collect(PsStore *store, gboolean (*is_wanted)(guint64 id, gpointer data),
                          gpointer data, GError **error);

/* Returns: (transfer full): a map from segment id, as a pointer to guint64, to its size on disk, as
 * by GSIZE_TO_POINTER(). */
GHashTable *ps_store_sizes(PsStore *store);
