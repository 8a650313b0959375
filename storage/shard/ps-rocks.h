/* What the two kinds of RocksDB database share. Private to this folder. */
#pragma once
#include <rocksdb/c.h>

#include "storage/value/ps-error.h"

/* Returns: (transfer full): RocksDB's defaults, with a quiet log. */
rocksdb_options_t *ps_rocks_options_new(void);

/* Takes over @message, which RocksDB leaves NULL on success. */
gboolean ps_rocks_check(char *message, const char *verb, const char *path, GError **error);
