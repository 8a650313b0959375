#include "storage/shard/ps-log-sync.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "storage/shard/ps-files.h"

struct PsLogSync {
  rocksdb_t *rocks;
  const char *path;
  _Atomic guint64 n_written;

  /* For whoever is syncing. */
  GPtrArray *logs;    /* their paths */
  guint64 generation; /* of RocksDB's set of files, when those were listed; 0 before */

  GMutex lock; /* the rest */
  GCond has_ended;
  guint64 n_synced;
  gboolean is_syncing;
  GError *failure;
};

PsLogSync *ps_log_sync_new(rocksdb_t *rocks, const char *path) {
  PsLogSync *sync = g_new(PsLogSync, 1);
  *sync = (PsLogSync){rocks, path, .logs = g_ptr_array_new_with_free_func(g_free)};
  return sync;
}

void ps_log_sync_free(PsLogSync *sync) {
  g_ptr_array_unref(sync->logs);
  g_clear_error(&sync->failure);
  g_free(sync);
}

void ps_log_sync_count_write(PsLogSync *sync) {
  sync->n_written++;
}

/* A log is removed only once what it held is in other files, which are synced. */
static gboolean sync_file(const char *path, int (*sync)(int file), gboolean *is_lasting,
                          GError **error) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return errno == ENOENT || ps_fail_errno(error, "open", path);
  gboolean is_synced = sync(file) == 0 || ps_fail_errno(error, "sync", path);
  *is_lasting = !is_synced;
  close(file);
  return is_synced;
}

/* RocksDB raises that number whenever it starts a log, before it writes to it. */
static gboolean list_logs(PsLogSync *sync, gboolean *is_lasting, GError **error) {
  guint64 generation = 0;
  rocksdb_property_int(sync->rocks, "rocksdb.current-super-version-number", &generation);
  if (generation == sync->generation && generation != 0) return TRUE;
  g_autoptr(GDir) entries = g_dir_open(sync->path, 0, error);
  if (entries == NULL) return FALSE;
  g_ptr_array_set_size(sync->logs, 0);
  for (const char *name; (name = g_dir_read_name(entries)) != NULL;)
    if (g_str_has_suffix(name, ".log"))
      g_ptr_array_add(sync->logs, g_build_filename(sync->path, name, NULL));
  if (!sync_file(sync->path, fsync, is_lasting, error)) return FALSE;
  sync->generation = generation;
  return TRUE;
}

/* Needs the lock, and lets go of it meanwhile. Failing to open a file is no lasting failure. */
static gboolean lead(PsLogSync *sync, GError **error) {
  sync->is_syncing = TRUE;
  guint64 n_covered = sync->n_written;
  g_mutex_unlock(&sync->lock);
  g_autoptr(GError) failure = NULL;
  gboolean is_lasting = FALSE, is_synced = list_logs(sync, &is_lasting, &failure);
  for (guint i = 0; is_synced && i < sync->logs->len; i++)
    is_synced = sync_file(sync->logs->pdata[i], fdatasync, &is_lasting, &failure);
  g_mutex_lock(&sync->lock);
  sync->is_syncing = FALSE;
  g_cond_broadcast(&sync->has_ended);
  if (is_synced) sync->n_synced = n_covered;
  if (is_lasting) sync->failure = g_steal_pointer(&failure);
  return failure == NULL || ps_fail(error, PS_ERROR_IO, "%s", failure->message);
}

gboolean ps_log_sync_wait(PsLogSync *sync, GError **error) {
  guint64 n_wanted = sync->n_written;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sync->lock);
  while (sync->n_synced < n_wanted) {
    if (sync->failure != NULL)
      return ps_fail(error, PS_ERROR_IO, "%s; mend the disk and restart the server",
                     sync->failure->message);
    if (sync->is_syncing)
      g_cond_wait(&sync->has_ended, &sync->lock);
    else if (!lead(sync, error))
      return FALSE;
  }
  return TRUE;
}
