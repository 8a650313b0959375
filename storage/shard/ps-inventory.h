/* The segments that a store has, and their coming and going. Here a file of masks is a segment too.
 * Ids in tables are as by GSIZE_TO_POINTER().
 * Threads: any. Asking never waits for a file to be added or removed. */
#pragma once
#include "storage/shard/ps-store.h"

/* For the store, which owns the result. */
PsInventory *ps_inventory_take(PsStore *store);
void ps_inventory_free(PsInventory *inventory);

/* Takes over the files of segment @id, or none of them. If it has that segment, it does nothing. */
gboolean ps_store_ingest(PsStore *store, guint shard, guint64 id,
                         const char *const paths[PS_N_FAMILIES], GError **error);

/* Removes the segments whose ids are the keys of @ids. */
gboolean ps_store_remove(PsStore *store, GHashTable *ids, GError **error);

/* Checks every block of one of segment @id's files against its checksum. */
gboolean ps_store_verify(PsStore *store, guint64 id, PsFamily family, GError **error);
/* The same in any opening of its @shard. */
gboolean ps_segment_check_file(PsDatabase *shard, guint64 id, PsFamily family, GError **error);

void ps_store_report_damaged(PsStore *store, guint shard, guint64 id);
/* Returns: a segment of @shard that a read has found damaged, or that has been reported so; or 0.
 * Each is returned once. */
guint64 ps_store_take_damaged(PsStore *store, guint shard);

/* Returns: the size on disk of segment @id if all of it is in @shard, and otherwise 0. */
guint64 ps_store_size_of(PsStore *store, guint shard, guint64 id);

/* Returns: (transfer full): the shard of each segment, whole or not, by its id. */
GHashTable *ps_store_list(PsStore *store);

/* Returns: (transfer full): where one of its files is for now, or NULL if there is none. */
char *ps_store_path_of(PsStore *store, guint64 id, PsFamily family);

/* Each counts up: after a segment has been added, and before one is removed. */
guint64 ps_store_n_additions(const PsStore *store);
guint64 ps_store_n_removals(const PsStore *store);
