/* Hands a shard over to another node. Checkpoints are sent while writes go on, each costing only
 * the files that are new. For the last one the registry is locked and the shard is shut.
 * A replica sends only one, as the log has the rest. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "server/cells/ps-cluster-cells-private.h"
#include "storage/shard/ps-files.h"
#include "storage/value/ps-event.h"

enum { PART_BYTES = 4 << 20, SMALL_ROUND_BYTES = 16 << 20, MAX_ROUNDS = 5, RETRY_AFTER_S = 5 };

typedef struct {
  PsClusterCells *owner;
  const _Atomic gboolean *is_stopping;
  guint shard;
  const char *old_id, *new_id;
  const PsMember *target;
  GHashTable *sent;     /* the names of files that never change */
  guint64 n_bytes_sent; /* in this round */
} Move;

static GString *start_question(const Move *move) {
  GString *question = g_string_new(NULL);
  ps_put_u32(question, move->shard);
  ps_put_text(question, move->new_id);
  return question;
}

static gboolean send_parts(Move *move, int file, const char *name, guint64 size, GError **error) {
  g_autofree char *part = g_malloc(PART_BYTES);
  guint64 offset = 0;
  do {
    if (*move->is_stopping) return ps_fail(error, PS_ERROR_UNAVAILABLE, "this node is stopping");
    gsize n_bytes = MIN(size - offset, PART_BYTES);
    if (pread(file, part, n_bytes, (off_t)offset) != (gssize)n_bytes)
      return ps_fail_errno(error, "read", name);
    g_autoptr(GString) question = start_question(move);
    ps_put_text(question, name);
    ps_put_u64(question, offset);
    ps_put_u64(question, XXH3_64bits_withSeed(part, n_bytes, offset));
    ps_put(question, part, n_bytes);
    if (!ps_tell_member(move->owner, move->target, "add_to_copy", question, error)) return FALSE;
    offset += n_bytes;
  } while (offset < size);
  move->n_bytes_sent += size;
  return TRUE;
}

/* @listing is NULL but in the last round, which alone sends the files that change. */
static gboolean send_file(Move *move, const char *folder, const char *name, GString *listing,
                          GError **error) {
  g_autofree char *path = g_build_filename(folder, name, NULL);
  GStatBuf status;
  if (g_stat(path, &status) != 0) return ps_fail_errno(error, "read", path);
  if (listing != NULL) {
    ps_put_text(listing, name);
    ps_put_u64(listing, (guint64)status.st_size);
  }
  if (g_str_has_suffix(name, ".sst") ? !g_hash_table_add(move->sent, g_strdup(name))
                                     : listing == NULL)
    return TRUE;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return ps_fail_errno(error, "open", path);
  gboolean is_sent = send_parts(move, file, name, (guint64)status.st_size, error);
  close(file);
  return is_sent;
}

static gboolean send_folder(Move *move, const char *folder, GString *listing, GError **error) {
  g_autoptr(GDir) files = g_dir_open(folder, 0, error);
  if (files == NULL) return FALSE;
  for (const char *name; (name = g_dir_read_name(files)) != NULL;)
    if (!send_file(move, folder, name, listing, error)) return FALSE;
  return TRUE;
}

/* The caller has entered or shut the shard. */
static gboolean send_checkpoint(Move *move, GString *listing, GError **error) {
  g_autofree char *scratch = ps_store_make_scratch(move->owner->store, error);
  if (scratch == NULL) return FALSE;
  g_autofree char *folder = g_build_filename(scratch, "checkpoint", NULL);
  move->n_bytes_sent = 0;
  gboolean is_sent = ps_cells_checkpoint(move->owner->cells, move->shard, folder, error) &&
                     send_folder(move, folder, listing, error);
  ps_remove_tree(scratch);
  return is_sent;
}

static gboolean send_bulk(Move *move, GError **error) {
  if (!ps_copy_enter(move->owner, move->shard, move->old_id, 0, error)) return FALSE;
  gboolean is_sent;
  guint n_rounds = 0;
  do is_sent = send_checkpoint(move, NULL, error);
  while (is_sent && move->n_bytes_sent > SMALL_ROUND_BYTES && ++n_rounds < MAX_ROUNDS);
  ps_copy_leave(move->owner, move->shard);
  return is_sent;
}

/* Whether this node's @shard is better off on @target. */
static gboolean should_move(PsClusterCells *self, const PsRoster *roster, const PsHomes *homes,
                            guint shard, const PsMember *target) {
  const PsMember *own = ps_roster_find(roster, ps_cluster_name(self->cluster));
  if (own == NULL || target == NULL || target == own || !ps_member_is_running_node(target) ||
      target->is_draining || !ps_shards_have(&target->assigned, shard))
    return FALSE;
  return own->is_draining || !ps_shards_have(&own->assigned, shard) ||
         ps_shards_count(ps_homes_at(homes, own->name)) >
             ps_shards_count(ps_homes_at(homes, target->name)) + 1;
}

/* Returns: FALSE on failure, but not if the move is no longer wanted. */
static gboolean hand_over(Move *move, GError **error) {
  PsClusterCells *self = move->owner;
  g_autoptr(PsRegistryLock) changing = ps_registry_lock(ps_cluster_registry(self->cluster), error);
  g_autoptr(PsHomes) homes = changing != NULL ? ps_current_homes(self, error) : NULL;
  if (homes == NULL) return FALSE;
  g_autoptr(PsRoster) roster = ps_cluster_roster(self->cluster);
  const PsHome *home = &homes->of[move->shard];
  if (g_strcmp0(home->copy, move->old_id) != 0 || home->run > 0 ||
      !should_move(self, roster, homes, move->shard, ps_roster_find(roster, move->target->name)))
    return TRUE;
  g_autoptr(PsHomes) draft = ps_homes_copy(homes);
  PsHome moved = *home;
  moved.node = move->target->name;
  moved.copy = (char *)move->new_id;
  ps_homes_set(draft, move->shard, moved);

  if (!ps_copy_shut(self, move->shard, error)) return FALSE;
  g_autoptr(GString) listing = start_question(move);
  gboolean is_sealed = send_checkpoint(move, listing, error) &&
                       ps_tell_member(self, move->target, "seal_copy", listing, error);
  if (is_sealed && !ps_store_homes(self, draft, error)) {
    ps_copy_doubt(self, move->shard);
    return FALSE;
  }
  ps_copy_reopen(self, move->shard, NULL);
  return is_sealed;
}

static void move_shard(Move *move) {
  g_autofree char *id = ps_copy_id_new(move->old_id);
  g_autoptr(GHashTable) sent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  move->new_id = id;
  move->sent = sent;
  g_autoptr(GError) error = NULL;
  if ((send_bulk(move, &error) && hand_over(move, &error)) || *move->is_stopping) return;
  ps_tell(PS_WARNING, "copy_failed",
          "shard %u of the plain tables could not move to %s, and will be tried again: %s",
          move->shard, move->target->name, error->message);
  move->owner->next_move_us = g_get_monotonic_time() + RETRY_AFTER_S * G_TIME_SPAN_SECOND;
}

void ps_moves_tend(PsClusterCells *self, const PsRoster *roster,
                   const _Atomic gboolean *is_stopping) {
  g_autoptr(PsHomes) homes = ps_current_homes(self, NULL);
  if (homes == NULL || ps_homes_have_log(homes) || g_get_monotonic_time() < self->next_move_us)
    return;
  PsShardSet own = ps_homes_at(homes, ps_cluster_name(self->cluster));
  /* From any shard on, so that one that cannot move does not hold up the rest. */
  guint first = (guint)g_random_int_range(0, PS_MAX_SHARDS);
  for (guint i = 0; i < homes->n_shards; i++) {
    guint shard = (first + i) % homes->n_shards;
    if (!ps_shards_have(&own, shard) || self->copies[shard].is_broken) continue;
    const PsMember *target = ps_best_home(roster, homes, shard);
    if (!should_move(self, roster, homes, shard, target)) continue;
    move_shard(&(Move){self, is_stopping, shard, homes->of[shard].copy, .target = target});
    return;
  }
}

gboolean ps_serve_send_copy(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                            G_GNUC_UNUSED GString *reply, gpointer data, GError **error) {
  PsClusterCells *self = data;
  g_autoptr(PsRoster) roster = ps_cluster_roster(self->cluster);
  g_autoptr(GHashTable) sent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  Move move = {self, self->is_stopping, ps_take_u32(question), .sent = sent};
  move.old_id = ps_take_text(question);
  guint32 run = ps_take_u32(question);
  move.target = ps_roster_find(roster, ps_take_text(question));
  move.new_id = ps_take_text(question);
  if (!ps_reader_is_done(question) || move.shard >= self->store->n_shards)
    return ps_fail_unreadable(error);
  if (move.target == NULL || move.is_stopping == NULL)
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "it has yet to hear of this node");
  if (!ps_copy_enter(self, move.shard, move.old_id, run, error)) return FALSE;
  g_autoptr(GString) listing = start_question(&move);
  gboolean is_sent = send_checkpoint(&move, listing, error);
  ps_copy_leave(self, move.shard);
  return is_sent && ps_tell_member(self, move.target, "seal_copy", listing, error);
}
