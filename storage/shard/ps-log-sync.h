/* Group commit for the log of a RocksDB database.
 *
 * It syncs the log's files itself. Debian's RocksDB aborts if it is asked to sync a log to which a
 * write has just failed, and no caller can rule that out without stopping writes for each sync.
 * Threads: any. Private to this folder. */
#pragma once
#include "storage/shard/ps-renewable.h"

typedef struct PsLogSync PsLogSync;

/* @database is open at @path; both must outlive the result. */
PsLogSync *ps_log_sync_new(PsRenewable *database, const char *path);
void ps_log_sync_free(PsLogSync *sync);

/* To be called after each write. */
void ps_log_sync_count_write(PsLogSync *sync);

/* As ps_live_sync(). */
gboolean ps_log_sync_wait(PsLogSync *sync, GError **error);
