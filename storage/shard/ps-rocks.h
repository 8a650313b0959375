/* What the two kinds of RocksDB database share. Private to this folder. */
#pragma once
#include <rocksdb/c.h>

#include "storage/value/ps-error.h"

/* Returns: (transfer full): RocksDB's defaults, with a quiet log. */
rocksdb_options_t *ps_rocks_options_new(void);

/* Writes @batch, unless @failure is set by an earlier call that failed: Debian's RocksDB may abort
 * if it is written to again. One call at a time. */
gboolean ps_rocks_write(rocksdb_t *rocks, const char *path, rocksdb_writebatch_t *batch,
                        gboolean syncs, GError **failure, GError **error);

/* Takes over @message, which RocksDB leaves NULL on success. */
gboolean ps_rocks_check(char *message, const char *verb, const char *path, GError **error);
