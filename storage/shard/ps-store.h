/* A data directory: its shards, the database that holds its catalog, and the cache over them.
 * Threads: any. A store opened for reading sees the directory as it was at that moment. */
#pragma once
#include "storage/segment/ps-segment.h"
#include "storage/shard/ps-access.h"
#include "storage/shard/ps-gate.h"

/* A directory has the oldest format that can describe it, so that older releases can open it. */
enum {
  PS_FORMAT_WITHOUT_CELLS = 1,
  PS_FORMAT_WITH_CELLS = 2,
  PS_FORMAT_OF_MEMBER = 3,
  PS_FORMAT_WITH_JOURNALS = 4,
  PS_FORMAT_WITH_NESTING = 5,
  PS_FORMAT_VERSION = PS_FORMAT_WITH_NESTING,
};

typedef struct PsInventory PsInventory;

typedef struct {
  char *directory;
  gboolean is_writable;
  _Atomic int format;
  guint n_shards;
  int max_open_files; /* for each database */
  gsize cache_bytes;
  /* Their families go by PsFamily. A member has one only once it has had a segment of it. */
  PsDatabase *shards[PS_MAX_SHARDS];
  PsDatabase *catalog; /* with one family; NULL in a member's */
  char *cluster_id;    /* NULL unless it is a member's */
  char *member_name;   /* the store's to free; NULL until the member sets it */
  PsInventory *inventory;
  PsCache *cache;
  PsGate *gate;
} PsStore;

/* @n_shards is 0 for the directory's own, or the default; otherwise it must match. */
PsStore *ps_store_open(const char *directory, PsAccess access, guint n_shards, gsize cache_bytes,
                       GError **error);
/* Opens or creates the directory of a member of a cluster, which only that cluster can use. */
PsStore *ps_store_open_member(const char *directory, const char *cluster_id, guint n_shards,
                              gsize cache_bytes, GError **error);
void ps_store_free(PsStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsStore, ps_store_free)

/* Returns: (transfer full): the path of the folder for load @serial's temporary files, which need
 * not exist. All such folders are removed when a writer opens the store. */
char *ps_store_staging_folder(const PsStore *store, guint64 serial);

/* Returns: (transfer full): a new folder among those, which the caller removes; or NULL. */
char *ps_store_make_scratch(const PsStore *store, GError **error);

/* Each returns (transfer full): the path of the database with @shard's segments, or cells. */
char *ps_store_shard_folder(const PsStore *store, guint shard);
char *ps_store_cells_folder(const PsStore *store, guint shard);

/* Raises the format to @format, once those databases exist. Not to be called twice at once. */
gboolean ps_store_upgrade(PsStore *store, int format, GError **error);

/* For a store with a live table, whose writes would otherwise be passed over. */
gboolean ps_store_check_journals(const PsStore *store, GError **error);

/* Remembers member_name. Not to be called twice at once. */
gboolean ps_store_save_name(PsStore *store, GError **error);

/* Creates @shard's database unless it is there. Not to be called twice at once for one shard. */
gboolean ps_store_open_shard(PsStore *store, guint shard, GError **error);

/* For checks of what is on disk now, whatever has been read before. Each of the first two returns
 * (transfer full): the database opened once more, for reading; or NULL. */
PsDatabase *ps_store_open_shard_afresh(PsStore *store, guint shard, GError **error);
PsDatabase *ps_store_open_catalog_afresh(PsStore *store, GError **error);
gboolean ps_store_check_format(PsStore *store, GError **error);

gboolean ps_store_write_catalog(PsStore *store, const PsWrite *writes, gsize n_writes,
                                GError **error);
