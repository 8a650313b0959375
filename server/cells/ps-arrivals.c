/* New copies on this node. Each is built among the temporary files, and renamed into place once it
 * is whole and on disk. */
#include <glib/gstdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "server/cells/ps-cluster-cells-private.h"
#include "storage/shard/ps-files.h"

/* Longer than a sender waits for the registry's lock. */
enum { ABANDONED_AFTER_S = 900 };

static void drop_arrival(PsArrival *arrival) {
  if (arrival->folder != NULL) ps_remove_tree(arrival->folder);
  g_clear_pointer(&arrival->folder, g_free);
  g_clear_pointer(&arrival->id, g_free);
}

void ps_arrivals_tend(PsClusterCells *self, gboolean drops_all) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->arrivals_lock);
  gint64 oldest_us = g_get_monotonic_time() - ABANDONED_AFTER_S * G_TIME_SPAN_SECOND;
  for (guint i = 0; i < self->store->n_shards; i++)
    if (drops_all || self->arrivals[i].touched_us < oldest_us) drop_arrival(&self->arrivals[i]);
}

/* Needs the arrivals' lock. Returns: the one that @question names, which replaces any other of its
 * shard; or NULL. */
static PsArrival *take_arrival(PsClusterCells *self, PsReader *question, GError **error) {
  guint shard = ps_take_u32(question);
  const char *id = ps_take_text(question);
  if (shard >= self->store->n_shards || !ps_copy_id_is_valid(id)) {
    ps_fail_unreadable(error);
    return NULL;
  }
  PsArrival *arrival = &self->arrivals[shard];
  if (g_strcmp0(arrival->id, id) != 0) {
    drop_arrival(arrival);
    arrival->folder = ps_store_make_scratch(self->store, error);
    if (arrival->folder == NULL) return NULL;
    arrival->id = g_strdup(id);
  }
  arrival->touched_us = g_get_monotonic_time();
  return arrival;
}

static gboolean install(PsClusterCells *self, PsArrival *arrival, gboolean is_new, GError **error) {
  g_autofree char *folder = ps_copy_folder(self, (guint)(arrival - self->arrivals), arrival->id);
  gboolean is_installed =
      ps_cells_try_database(self->cells, arrival->folder, is_new, error) &&
      ps_sync_folder(arrival->folder, error) &&
      (g_rename(arrival->folder, folder) == 0 || ps_fail_errno(error, "create", folder)) &&
      ps_sync_folder(self->store->directory, error);
  drop_arrival(arrival);
  return is_installed;
}

gboolean ps_serve_make_copies(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                              G_GNUC_UNUSED GString *reply, gpointer data, GError **error) {
  PsClusterCells *self = data;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->arrivals_lock);
  while (question->n_left > 0) {
    PsArrival *arrival = take_arrival(self, question, error);
    if (arrival == NULL || !install(self, arrival, TRUE, error)) return FALSE;
  }
  return TRUE;
}

static gboolean fail_incomplete(const char *name, GError **error) {
  return ps_fail(error, PS_ERROR_CORRUPT, "%s did not arrive as it was sent", name);
}

static gboolean append_part(const char *path, guint64 offset, PsBlob part, GError **error) {
  FILE *file = fopen(path, "abe");
  if (file == NULL) return ps_fail_errno(error, "create", path);
  gboolean is_written =
      (lseek(fileno(file), 0, SEEK_END) == (off_t)offset || fail_incomplete(path, error)) &&
      ((fwrite(part.bytes, 1, part.length, file) == part.length && fflush(file) == 0 &&
        fdatasync(fileno(file)) == 0) ||
       ps_fail_errno(error, "write", path));
  return (fclose(file) == 0 || !is_written || ps_fail_errno(error, "write", path)) && is_written;
}

gboolean ps_serve_add_to_copy(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                              G_GNUC_UNUSED GString *reply, gpointer data, GError **error) {
  PsClusterCells *self = data;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->arrivals_lock);
  const PsArrival *arrival = take_arrival(self, question, error);
  if (arrival == NULL) return FALSE;
  const char *name = ps_take_text(question);
  guint64 offset = ps_take_u64(question), checksum = ps_take_u64(question);
  if (question->failed || !g_ascii_isalnum(*name) || strchr(name, '/') != NULL)
    return ps_fail_unreadable(error);
  PsBlob part = {question->next, question->n_left};
  if (XXH3_64bits_withSeed(part.bytes, part.length, offset) != checksum)
    return fail_incomplete(name, error);
  g_autofree char *path = g_build_filename(arrival->folder, name, NULL);
  return append_part(path, offset, part, error);
}

/* Files of earlier checkpoints that are not listed are left for RocksDB to remove. */
gboolean ps_serve_seal_copy(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                            G_GNUC_UNUSED GString *reply, gpointer data, GError **error) {
  PsClusterCells *self = data;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->arrivals_lock);
  PsArrival *arrival = take_arrival(self, question, error);
  if (arrival == NULL) return FALSE;
  while (question->n_left > 0) {
    const char *name = ps_take_text(question);
    guint64 size = ps_take_u64(question);
    if (question->failed) return ps_fail_unreadable(error);
    g_autofree char *path = g_build_filename(arrival->folder, name, NULL);
    GStatBuf status;
    if (g_stat(path, &status) != 0 || (guint64)status.st_size != size)
      return fail_incomplete(name, error);
  }
  return install(self, arrival, FALSE, error);
}
