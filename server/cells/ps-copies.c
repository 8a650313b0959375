/* The copies on this node: who is using each, and when one is opened, closed and removed. */
#include <glib/gstdio.h>

#include "server/cells/ps-cluster-cells-private.h"
#include "server/cluster/ps-replica-status.h"
#include "storage/shard/ps-files.h"
#include "storage/value/ps-event.h"

/* Shutting gives up first, so that those who wait behind it are let in. */
enum { LONGEST_WAIT_S = 30, LONGEST_SHUTTING_S = 10 };

/* In the folder of a copy that has been the current one, unlike one from a move that failed. */
#define SERVED_FILE "SERVED"

char *ps_copy_folder(const PsClusterCells *self, guint shard, const char *id) {
  g_autofree char *stem = ps_store_cells_folder(self->store, shard);
  return g_strconcat(stem, "-", id, NULL);
}

/* Returns: (transfer none): @shard's home if this node should have a copy of it, or NULL. */
static const PsHome *own_home(PsClusterCells *self, const PsHomes *homes, guint shard) {
  gboolean is_own =
      homes != NULL && ps_home_is_at(&homes->of[shard], ps_cluster_name(self->cluster));
  return is_own ? &homes->of[shard] : NULL;
}

char *ps_cluster_cells_folder(PsClusterCells *self, guint shard, gboolean *has_log) {
  g_autoptr(PsHomes) homes = ps_current_homes(self, NULL);
  const PsHome *home = homes != NULL && homes->n_shards > 0 ? own_home(self, homes, shard) : NULL;
  if (home == NULL || ps_home_is_lost(home)) return NULL;
  *has_log = home->run > 0;
  return ps_copy_folder(self, shard, home->copy);
}

/* Whether the nullable @home is that of copy @id, which is nullable too, in @run. */
static gboolean names(const PsHome *home, const char *id, guint32 run) {
  return home == NULL ? id == NULL : g_strcmp0(home->copy, id) == 0 && home->run == run;
}

/* Needs the lock. */
static gboolean await_open(PsClusterCells *self, guint shard, GError **error) {
  const PsCopy *copy = &self->copies[shard];
  gint64 until_us = g_get_monotonic_time() + LONGEST_WAIT_S * G_TIME_SPAN_SECOND;
  while (copy->is_shut)
    if (copy->is_in_doubt || !g_cond_wait_until(&self->copies_changed, &self->lock, until_us))
      return ps_fail(error, PS_ERROR_UNAVAILABLE, "shard %u is %s", shard,
                     copy->is_in_doubt ? "between two homes until the node reaches etcd again"
                                       : "still being opened or moved");
  return TRUE;
}

gboolean ps_copy_shut(PsClusterCells *self, guint shard, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  if (!await_open(self, shard, error)) return FALSE;
  PsCopy *copy = &self->copies[shard];
  gint64 until_us = g_get_monotonic_time() + LONGEST_SHUTTING_S * G_TIME_SPAN_SECOND;
  copy->is_shut = TRUE;
  while (copy->n_users > 0 && g_cond_wait_until(&self->copies_changed, &self->lock, until_us))
    continue;
  if (copy->n_users == 0) return TRUE;
  copy->is_shut = FALSE;
  g_cond_broadcast(&self->copies_changed);
  return ps_fail(error, PS_ERROR_UNAVAILABLE, "shard %u is busy with a long call", shard);
}

void ps_copy_doubt(PsClusterCells *self, guint shard) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  self->copies[shard].is_in_doubt = TRUE;
  g_cond_broadcast(&self->copies_changed);
}

void ps_copy_detach(PsClusterCells *self, guint shard) {
  PsCopy *copy = &self->copies[shard];
  if (copy->tail != NULL) ps_tail_stop(copy->tail);
  ps_cells_detach(self->cells, shard);
  g_clear_pointer(&copy->tail, ps_tail_free);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  g_clear_pointer(&copy->id, g_free);
}

static gboolean fail_uncopied(guint shard, GError **error) {
  return ps_fail(
      error, PS_ERROR_UNAVAILABLE,
      "it has yet to copy shard %u from another replica; start them all or, if they are "
      "lost, stop each and give the shard's writes up with `promsel cluster remove --force`",
      shard);
}

/* A run that is later than etcd's is one that a restore has forgotten. */
static gboolean join_run(PsClusterCells *self, guint shard, const PsHome *home, GError **error) {
  guint64 run = ps_cells_position(self->cells, shard).run;
  if (run >= home->run) return TRUE;
  gboolean is_first =
      home->starts_empty ? run == 0 : g_str_equal(home->node, ps_cluster_name(self->cluster));
  return is_first ? ps_cells_begin_run(self->cells, shard, home->run, home->origin, error)
                  : fail_uncopied(shard, error);
}

static gboolean attach_replica(PsClusterCells *self, guint shard, const PsHome *home,
                               GError **error) {
  if (home->origin == PS_UNKNOWN_OFFSET)
    return ps_fail(error, PS_ERROR_UNAVAILABLE,
                   "the log of shard %u is being restarted; check Kafka, and try again", shard);
  g_autofree char *folder = ps_copy_folder(self, shard, home->copy);
  if (!g_file_test(folder, G_FILE_TEST_IS_DIR)) return fail_uncopied(shard, error);
  PsLog *log = ps_current_log(self, error);
  if (log == NULL) return FALSE;
  PsTail *tail = self->copies[shard].tail = ps_tail_new(log, self->cells, shard);
  if (!ps_cells_attach(self->cells, shard, folder, ps_tail_log(tail), error) ||
      !join_run(self, shard, home, error)) {
    ps_copy_detach(self, shard);
    return FALSE;
  }
  ps_tail_start(tail, home->copy);
  return TRUE;
}

static gboolean attach(PsClusterCells *self, guint shard, const PsHome *home, GError **error) {
  if (home->run > 0) return attach_replica(self, shard, home, error);
  g_autofree char *folder = ps_copy_folder(self, shard, home->copy);
  const char *name = ps_cluster_name(self->cluster);
  if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
    return ps_fail(
        error, PS_ERROR_CORRUPT,
        "shard %u of the plain tables and online writes is only on node %s, which no longer has "
        "%s; start "
        "it with the directory that it had or, after a restore of etcd, start every node. Only if "
        "neither helps, give those rows up: drain it, stop it, and run "
        "`promsel cluster remove %s --force`",
        shard, name, folder, name);
  g_autofree char *served = g_build_filename(folder, SERVED_FILE, NULL);
  if ((g_file_test(served, G_FILE_TEST_EXISTS) || g_file_set_contents(served, "", 0, error)) &&
      ps_cells_attach(self->cells, shard, folder, NULL, error))
    return TRUE;
  g_prefix_error(error, "shard %u of the plain tables, on node %s: ", shard, name);
  return FALSE;
}

gboolean ps_copy_reopen(PsClusterCells *self, guint shard, GError **error) {
  PsCopy *copy = &self->copies[shard];
  g_autoptr(PsHomes) homes = ps_current_homes(self, NULL);
  const PsHome *home = own_home(self, homes, shard);
  gboolean is_right = names(home, copy->id, copy->run);
  if (!is_right && copy->id != NULL) ps_copy_detach(self, shard);
  gboolean is_attached = !is_right && home != NULL && attach(self, shard, home, error);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  if (is_attached) {
    copy->id = g_strdup(home->copy);
    copy->run = home->run;
  }
  copy->is_shut = copy->is_in_doubt = FALSE;
  g_cond_broadcast(&self->copies_changed);
  return is_right || is_attached || home == NULL;
}

gboolean ps_copy_replace(PsClusterCells *self, guint shard, const char *id, const char *arrival,
                         GError **error) {
  g_autofree char *folder = ps_copy_folder(self, shard, id),
                  *arrived = ps_copy_folder(self, shard, arrival);
  g_autofree char *bin = ps_store_make_scratch(self->store, error);
  gboolean is_replaced = bin != NULL && ps_copy_shut(self, shard, error);
  if (is_replaced) {
    if (self->copies[shard].id != NULL) ps_copy_detach(self, shard);
    g_rename(folder, bin);
    is_replaced = (g_rename(arrived, folder) == 0 || ps_fail_errno(error, "create", folder)) &&
                  ps_sync_folder(self->store->directory, error);
    ps_copy_reopen(self, shard, NULL);
  }
  if (bin != NULL) ps_remove_tree(bin);
  return is_replaced;
}

static gboolean is_own(PsClusterCells *self, guint shard, const char *id, guint32 run) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  return names(own_home(self, self->homes, shard), id, run);
}

gboolean ps_copy_enter(PsClusterCells *self, guint shard, const char *id, guint32 run,
                       GError **error) {
  /* Until then, the last move of an earlier process could still be stored. */
  if (!self->has_joined && !ps_cluster_is_confirmed(self->cluster))
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "it is still starting");
  self->has_joined = TRUE;
  if (!is_own(self, shard, id, run) && !ps_catch_up(self))
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "it cannot reach etcd to learn where shard %u is",
                   shard);
  while (is_own(self, shard, id, run)) {
    g_mutex_lock(&self->lock);
    gboolean is_open = await_open(self, shard, error);
    gboolean is_entered =
        is_open && g_strcmp0(self->copies[shard].id, id) == 0 && self->copies[shard].run == run;
    if (is_entered) self->copies[shard].n_users++;
    g_mutex_unlock(&self->lock);
    if (is_entered || !is_open) return is_entered;
    if (!ps_copy_shut(self, shard, error) || !ps_copy_reopen(self, shard, error)) return FALSE;
  }
  return ps_fail(error, PS_ERROR_CONFLICT,
                 "shard %u has left node %s; try again once this member can reach etcd", shard,
                 ps_cluster_name(self->cluster));
}

void ps_copy_leave(PsClusterCells *self, guint shard) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  PsCopy *copy = &self->copies[shard];
  if (--copy->n_users == 0 && copy->is_shut) g_cond_broadcast(&self->copies_changed);
}

gboolean ps_serve_check_copy(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                             G_GNUC_UNUSED GString *reply, gpointer data, GError **error) {
  PsClusterCells *self = data;
  guint shard = ps_take_u32(question);
  const char *id = ps_take_text(question);
  if (!ps_reader_is_done(question) || shard >= self->store->n_shards)
    return ps_fail_unreadable(error);
  if (!ps_copy_enter(self, shard, id, 0, error)) return FALSE;
  ps_copy_leave(self, shard);
  return TRUE;
}

/* Returns: whether the copy that is attached, if any, is the one that @homes or later ones name. */
static gboolean settle(PsClusterCells *self, const PsHomes *homes, guint shard) {
  PsCopy *copy = &self->copies[shard];
  g_mutex_lock(&self->lock);
  gboolean is_in_doubt = copy->is_in_doubt;
  gboolean is_right = names(own_home(self, homes, shard), copy->id, copy->run);
  g_mutex_unlock(&self->lock);
  if (is_in_doubt) {
    /* A commit that was made under an earlier lock can no longer be applied. */
    g_autoptr(PsRegistryLock) fence = ps_registry_lock(ps_cluster_registry(self->cluster), NULL);
    if (fence == NULL) return FALSE;
  } else if (is_right || !ps_copy_shut(self, shard, NULL)) {
    copy->is_broken &= !is_right;
    return is_right;
  }
  g_autoptr(GError) error = NULL;
  if (!ps_copy_reopen(self, shard, &error) && !copy->is_broken && !ps_error_is_transient(error))
    ps_tell(PS_ALARM, "shard_unopened", "%s", error->message);
  copy->is_broken = error != NULL;
  return TRUE;
}

/* While the copy that the registry names is missing, another may be all that there is. */
static gboolean is_safe_elsewhere(PsClusterCells *self, const PsRoster *roster,
                                  const PsHomes *homes, guint shard) {
  if (homes->n_shards == 0) return TRUE;
  if (homes->of[shard].run > 0) return ps_replicas_are_in_place(roster, homes, shard);
  const PsMember *home = ps_roster_find(roster, homes->of[shard].node);
  g_autoptr(GString) question = g_string_new(NULL);
  ps_put_u32(question, shard);
  ps_put_text(question, homes->of[shard].copy);
  return home != NULL && ps_member_is_up(home) &&
         ps_tell_member(self, home, "check_copy", question, NULL);
}

/* A new copy is put in place and registered under the registry's lock, so under that lock one that
 * is not registered never will be. */
static void remove_copy(PsClusterCells *self, const PsHomes *homes, const char *folder) {
  g_autofree char *bin = ps_store_make_scratch(self->store, NULL);
  if (bin == NULL) return;
  PsRegistryLock *changing = ps_registry_lock(ps_cluster_registry(self->cluster), NULL);
  if (changing != NULL) {
    g_autoptr(PsHomes) current = ps_current_homes(self, NULL);
    if (current == homes) g_rename(folder, bin);
    ps_registry_unlock(changing);
  }
  ps_remove_tree(bin);
}

/* Only a restored etcd names a copy that is older than one that has served. */
static gboolean is_forgotten(const PsHome *home, const char *id, const char *folder) {
  g_autofree char *served = g_build_filename(folder, SERVED_FILE, NULL);
  return ps_copy_id_is_later(id, home->copy) && g_file_test(served, G_FILE_TEST_EXISTS);
}

static void take_up(PsClusterCells *self, const PsHomes *homes, guint shard, const char *id) {
  g_autoptr(PsRegistryLock) changing = ps_registry_lock(ps_cluster_registry(self->cluster), NULL);
  g_autoptr(PsHomes) current = changing != NULL ? ps_current_homes(self, NULL) : NULL;
  if (current == NULL || g_strcmp0(current->of[shard].copy, homes->of[shard].copy) != 0) return;
  g_autoptr(PsHomes) draft = ps_homes_copy(current);
  PsHome home = current->of[shard];
  home.node = (char *)ps_cluster_name(self->cluster);
  home.copy = (char *)id;
  ps_homes_set(draft, shard, home);
  if (ps_store_homes(self, draft, NULL))
    ps_tell(PS_WARNING, "etcd_restored",
            "etcd had gone back to before shard %u of the plain tables moved here; "
            "this node is its home again",
            shard);
}

static void tend_stray(PsClusterCells *self, const PsRoster *roster, const PsHomes *homes,
                       guint shard, const char *id, const char *folder) {
  gboolean is_safe = is_safe_elsewhere(self, roster, homes, shard);
  if (!is_forgotten(&homes->of[shard], id, folder)) {
    if (is_safe) remove_copy(self, homes, folder);
  } else if (!is_safe && homes->of[shard].run == 0) {
    take_up(self, homes, shard, id);
  }
}

static gboolean is_wanted(PsClusterCells *self, const PsRoster *roster, const PsHome *home,
                          guint shard, const char *id) {
  const PsMember *own = ps_roster_find(roster, ps_cluster_name(self->cluster));
  return g_strcmp0(id, home->copy) == 0 &&
         (home->run == 0 || own == NULL || ps_home_is_at(home, own->name) ||
          ps_shards_have(&own->assigned, shard));
}

static void tend_strays(PsClusterCells *self, const PsRoster *roster, const PsHomes *homes) {
  g_autoptr(GDir) directory = g_dir_open(self->store->directory, 0, NULL);
  for (const char *name; directory != NULL && (name = g_dir_read_name(directory)) != NULL;) {
    const char *number = strchr(name, '-');
    char *rest = NULL;
    guint64 shard = number != NULL ? g_ascii_strtoull(number + 1, &rest, 10) : G_MAXUINT64;
    if (shard >= self->store->n_shards || *rest != '-' || !ps_copy_id_is_valid(rest + 1) ||
        is_wanted(self, roster, &homes->of[shard], (guint)shard, rest + 1))
      continue;
    g_autofree char *folder = ps_copy_folder(self, (guint)shard, rest + 1);
    if (g_str_has_suffix(folder, name))
      tend_stray(self, roster, homes, (guint)shard, rest + 1, folder);
  }
}

void ps_copies_tend(PsClusterCells *self, const PsRoster *roster) {
  g_autoptr(PsHomes) homes = ps_current_homes(self, NULL);
  gboolean is_settled = homes != NULL;
  PsShardSet broken = {0};
  for (guint shard = 0; shard < self->store->n_shards; shard++) {
    is_settled &= settle(self, homes, shard);
    if (self->copies[shard].is_broken && homes != NULL && homes->of[shard].run == 0)
      ps_shards_add(&broken, shard);
  }
  ps_cluster_report_broken_cells(self->cluster, broken);
  if (is_settled) tend_strays(self, roster, homes);
}
