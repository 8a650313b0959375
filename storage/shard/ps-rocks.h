/* What the two kinds of RocksDB database share. Private to this folder. */
#pragma once
#include <rocksdb/c.h>

#include "storage/value/ps-error.h"

enum { PS_MAX_ROCKS_FAMILIES = 4 };

/* One opening of a database. Threads: any. */
typedef struct {
  rocksdb_t *db;
  rocksdb_column_family_handle_t *families[PS_MAX_ROCKS_FAMILIES]; /* NULL past the last */
  guint64 number;                                                  /* no other opening has it */
  gatomicrefcount references;
} PsRocks;

/* Returns: (transfer full): one that is yet to be given its @db. */
PsRocks *ps_rocks_new(void);
PsRocks *ps_rocks_ref(PsRocks *rocks);
void ps_rocks_unref(PsRocks *rocks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRocks, ps_rocks_unref)

/* Returns: (transfer full): RocksDB's defaults, with a quiet log. */
rocksdb_options_t *ps_rocks_options_new(void);

/* Whether the disk takes a small file in the folder @path. */
gboolean ps_rocks_probe(const char *path, gboolean syncs, GError **error);

/* Must succeed before the database at @path is opened. */
gboolean ps_rocks_prepare(const char *path, gboolean is_read_only, gboolean create, GError **error);

/* After a failure @rocks must not be changed again: Debian's RocksDB may abort. */
gboolean ps_rocks_write(PsRocks *rocks, const char *path, rocksdb_writebatch_t *batch,
                        gboolean syncs, GError **error);

/* Fails if a flush or compaction ever has. RocksDB's C API does not return a compaction's error. */
gboolean ps_rocks_check_background(const PsRocks *rocks, const char *path, GError **error);

/* Ends the message of each PS_ERROR_CORRUPT. */
#define PS_ROCKS_REMEDY "; restore it or load the data again"

/* Takes over @message, which RocksDB leaves NULL on success. */
gboolean ps_rocks_check(char *message, const char *verb, const char *path, GError **error);
