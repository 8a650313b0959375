#include "storage/shard/ps-log-sync.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "storage/shard/ps-files.h"
#include "storage/shard/ps-rocks-logs.h"

struct PsLogSync {
  PsRenewable *database;
  const char *path;
  _Atomic guint64 n_written;

  /* For whoever is syncing. */
  GPtrArray *logs;             /* their paths */
  guint64 opening, generation; /* of RocksDB and its set of files, when those were listed */
  gboolean has_failed;         /* so the kernel may have dropped what it could not write */

  GMutex lock; /* the rest */
  GCond has_ended;
  guint64 n_synced;
  gboolean is_syncing;
};

PsLogSync *ps_log_sync_new(PsRenewable *database, const char *path) {
  PsLogSync *sync = g_new(PsLogSync, 1);
  *sync = (PsLogSync){database, path, .logs = g_ptr_array_new_with_free_func(g_free)};
  return sync;
}

void ps_log_sync_free(PsLogSync *sync) {
  g_ptr_array_unref(sync->logs);
  g_free(sync);
}

void ps_log_sync_count_write(PsLogSync *sync) {
  sync->n_written++;
}

/* A log is removed only once what it held is in other files, which are synced. */
static gboolean sync_file(const char *path, int (*sync)(int file), gboolean *has_failed,
                          GError **error) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return errno == ENOENT || ps_fail_errno(error, "open", path);
  gboolean is_synced = sync(file) == 0 || ps_fail_errno(error, "sync", path);
  *has_failed = !is_synced;
  close(file);
  return is_synced;
}

/* RocksDB raises that number whenever it starts a log, before it writes to it. */
static gboolean list_logs(PsLogSync *sync, GError **error) {
  g_autoptr(PsRocks) rocks = ps_renewable_read(sync->database);
  guint64 generation = 0;
  rocksdb_property_int(rocks->db, "rocksdb.current-super-version-number", &generation);
  if (rocks->number == sync->opening && generation == sync->generation && generation != 0)
    return TRUE;
  GPtrArray *logs = ps_list_logs(sync->path, error);
  if (logs == NULL) return FALSE;
  g_ptr_array_unref(sync->logs);
  sync->logs = logs;
  if (!sync_file(sync->path, fsync, &sync->has_failed, error)) return FALSE;
  sync->opening = rocks->number;
  sync->generation = generation;
  return TRUE;
}

/* A second sync of a log would succeed whatever became of the first, so only a renewal helps. */
static gboolean sync_logs(PsLogSync *sync, GError **error) {
  if (sync->has_failed) {
    if (ps_renewable_begin(sync->database, error) == NULL) return FALSE;
    sync->has_failed = !ps_renewable_end(sync->database, TRUE);
  }
  gboolean is_synced = list_logs(sync, error);
  for (guint i = 0; is_synced && i < sync->logs->len; i++)
    is_synced = sync_file(sync->logs->pdata[i], fdatasync, &sync->has_failed, error);
  if (sync->has_failed) ps_renewable_fail(sync->database);
  return is_synced;
}

/* Needs the lock, and lets go of it meanwhile. */
static gboolean lead(PsLogSync *sync, GError **error) {
  sync->is_syncing = TRUE;
  guint64 n_covered = sync->n_written;
  g_mutex_unlock(&sync->lock);
  g_autoptr(GError) failure = NULL;
  gboolean is_synced = sync_logs(sync, &failure);
  g_mutex_lock(&sync->lock);
  sync->is_syncing = FALSE;
  g_cond_broadcast(&sync->has_ended);
  if (is_synced) sync->n_synced = n_covered;
  return is_synced || ps_fail(error, PS_ERROR_IO, "%s", failure->message);
}

gboolean ps_log_sync_wait(PsLogSync *sync, GError **error) {
  guint64 n_wanted = sync->n_written;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sync->lock);
  while (sync->n_synced < n_wanted) {
    if (sync->is_syncing)
      g_cond_wait(&sync->has_ended, &sync->lock);
    else if (!lead(sync, error))
      return FALSE;
  }
  return TRUE;
}
