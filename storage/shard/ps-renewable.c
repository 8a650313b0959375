#include "storage/shard/ps-renewable.h"

#include "storage/value/ps-event.h"

enum { READERS_PATIENCE_US = G_USEC_PER_SEC, READERS_POLL_US = 1000 };

struct PsRenewable {
  const char *path;
  PsReopenFunc reopen;
  gpointer data;

  GMutex change_lock; /* the next four; taken first */
  gboolean has_failed, is_standing_in;
  PsRocks *failed; /* the opening that the stand-in replaced, until its readers have gone */
  gint64 patience_ends_us;

  GMutex lock; /* held to read @current, unless the other is; both are held to set it */
  PsRocks *current;
};

PsRenewable *ps_renewable_new(PsRocks *rocks, const char *path, PsReopenFunc reopen,
                              gpointer data) {
  PsRenewable *self = g_new(PsRenewable, 1);
  *self = (PsRenewable){path, reopen, data, .current = rocks};
  return self;
}

void ps_renewable_free(PsRenewable *self) {
  g_clear_pointer(&self->failed, ps_rocks_unref);
  ps_rocks_unref(self->current);
  g_free(self);
}

PsRocks *ps_renewable_read(PsRenewable *self) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  return ps_rocks_ref(self->current);
}

/* What is cached above would be wrong for a database that had lost a write, or gained one.
 * Returns: (transfer full): the opening that was current, or NULL. */
static PsRocks *replace(PsRenewable *self, gboolean as_stand_in, GError **error) {
  g_autoptr(PsRocks) next = self->reopen(self->data, as_stand_in, error);
  if (next == NULL) return NULL;
  if (rocksdb_get_latest_sequence_number(next->db) !=
      rocksdb_get_latest_sequence_number(self->current->db)) {
    ps_set_error(error, PS_ERROR_CORRUPT,
                 "the log in %s no longer has just the writes that were made; take a backup, "
                 "check the disk, and restart promsel",
                 self->path);
    return NULL;
  }
  self->is_standing_in = as_stand_in;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  PsRocks *last = self->current;
  self->current = g_steal_pointer(&next);
  return last;
}

static gboolean close_failed(PsRenewable *self, GError **error) {
  while (self->failed != NULL && !g_atomic_ref_count_compare(&self->failed->references, 1)) {
    if (g_get_monotonic_time() > self->patience_ends_us)
      return ps_fail(error, PS_ERROR_UNAVAILABLE,
                     "a write to %s failed, and it takes no more until the scans that were open "
                     "then have ended; close them, or try again later",
                     self->path);
    g_usleep(READERS_POLL_US);
  }
  g_clear_pointer(&self->failed, ps_rocks_unref);
  return TRUE;
}

static gboolean renew(PsRenewable *self, GError **error) {
  /* Opening replays the log, which is too much to try for each write to a disk that still fails. */
  if (!ps_rocks_probe(self->path, TRUE, error)) return FALSE;
  if (!self->is_standing_in) {
    if ((self->failed = replace(self, TRUE, error)) == NULL) return FALSE;
    self->patience_ends_us = g_get_monotonic_time() + READERS_PATIENCE_US;
  }
  if (!close_failed(self, error)) return FALSE;
  g_autoptr(PsRocks) stand_in = replace(self, FALSE, error);
  if (stand_in == NULL) return FALSE;
  self->has_failed = FALSE;
  ps_tell(PS_WARNING, "shard_reopened", "%s was opened again after a failed write", self->path);
  return TRUE;
}

PsRocks *ps_renewable_begin(PsRenewable *self, GError **error) {
  g_mutex_lock(&self->change_lock);
  if (!self->has_failed || renew(self, error)) return self->current;
  g_mutex_unlock(&self->change_lock);
  return NULL;
}

gboolean ps_renewable_end(PsRenewable *self, gboolean has_worked) {
  self->has_failed = !has_worked;
  g_mutex_unlock(&self->change_lock);
  return has_worked;
}

PsRocks *ps_renewable_borrow(PsRenewable *self, GError **error) {
  PsRocks *rocks = ps_renewable_begin(self, error);
  if (rocks == NULL) return NULL;
  ps_rocks_ref(rocks);
  ps_renewable_end(self, TRUE);
  return rocks;
}

void ps_renewable_fail(PsRenewable *self) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->change_lock);
  self->has_failed = TRUE;
}
