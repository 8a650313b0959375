/* Copies segments between members, as their SST files. The receiver asks for each part, so a broken
 * connection costs only that part. A part's checksum covers the way; a file that has lain on a disk
 * first has its blocks' own checksums verified by the sender, so that damage does not spread. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "server/cluster/ps-cluster-private.h"
#include "storage/segment/ps-segment-writer.h"
#include "storage/shard/ps-files.h"
#include "storage/shard/ps-inventory.h"

enum { PART_BYTES = 4 << 20, TRIES_PER_PART = 2 };

/* Returns: (transfer full): the file's path, or NULL. */
static char *find_file(PsCluster *cluster, guint64 id, PsFamily family, gboolean *is_fresh) {
  g_mutex_lock(&cluster->staged_lock);
  const char *const *staged = g_hash_table_lookup(cluster->staged, GSIZE_TO_POINTER(id));
  char *path = staged != NULL ? g_strdup(staged[family]) : NULL;
  g_mutex_unlock(&cluster->staged_lock);
  *is_fresh = path != NULL;
  return path != NULL ? path : ps_store_path_of(cluster->store, id, family);
}

static gboolean put_part(int file, guint64 offset, GString *reply) {
  off_t size = lseek(file, 0, SEEK_END);
  g_autofree char *part = g_malloc(PART_BYTES);
  gssize n_read = size >= 0 ? pread(file, part, PART_BYTES, (off_t)offset) : -1;
  if (n_read < 0) return FALSE;
  ps_put_u64(reply, (guint64)size);
  ps_put_u64(reply, XXH3_64bits_withSeed(part, (gsize)n_read, offset));
  ps_put(reply, part, (gsize)n_read);
  return TRUE;
}

gboolean ps_serve_read_file(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                            GString *reply, gpointer cluster, GError **error) {
  guint64 id = ps_take_u64(question), offset = ps_take_u64(question);
  guint family = ps_take_u8(question);
  if (!ps_reader_is_done(question) || family >= PS_N_FAMILIES) return ps_fail_unreadable(error);
  gboolean is_fresh;
  g_autofree char *path = find_file(cluster, id, family, &is_fresh);
  if (path == NULL) return ps_fail(error, PS_ERROR_NOT_FOUND, "it has no such file");
  if (offset == 0 && !is_fresh &&
      !ps_store_verify(((PsCluster *)cluster)->store, id, family, error))
    return FALSE;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return ps_fail_errno(error, "open", path);
  gboolean is_read = put_part(file, offset, reply) || ps_fail_errno(error, "read", path);
  close(file);
  return is_read;
}

typedef struct {
  PsCluster *cluster;
  const PsMember *source;
  guint64 id;
  gboolean replaces; /* the store's own files, once these have come */
  PsFamily family;
  const char *path;
  FILE *file;
  guint64 offset, size;
} Copy;

static gboolean copy_part(Copy *copy, GError **error) {
  g_autoptr(GString) question = g_string_new(NULL);
  ps_put_u64(question, copy->id);
  ps_put_u64(question, copy->offset);
  ps_put_u8(question, (guint8)copy->family);
  g_auto(PsMemberCall) call = {copy->source, "read_file", .question = question};
  ps_cluster_call(copy->cluster, &call, 1);
  if (call.error != NULL) {
    g_propagate_error(error, g_steal_pointer(&call.error));
    return FALSE;
  }
  PsReader part = ps_reader_of_bytes(call.reply);
  guint64 size = ps_take_u64(&part), checksum = ps_take_u64(&part);
  if (part.failed || part.n_left == 0 || (copy->offset > 0 && size != copy->size) ||
      XXH3_64bits_withSeed(part.next, part.n_left, copy->offset) != checksum)
    return ps_fail(error, PS_ERROR_CORRUPT, "a part of its file does not match its checksum");
  if (fwrite(part.next, part.n_left, 1, copy->file) != 1)
    return ps_fail_errno(error, "write", copy->path);
  copy->size = size;
  copy->offset += part.n_left;
  return TRUE;
}

static gboolean copy_file(Copy *copy, GError **error) {
  copy->offset = 0;
  copy->file = fopen(copy->path, "wbe");
  if (copy->file == NULL) return ps_fail_errno(error, "create", copy->path);
  g_autoptr(GError) failure = NULL;
  for (guint n_failures = 0; copy->offset == 0 || copy->offset < copy->size;) {
    g_clear_error(&failure);
    if (copy_part(copy, &failure))
      n_failures = 0;
    else if (copy->offset == 0 || failure->code == PS_ERROR_IO || ++n_failures == TRIES_PER_PART)
      break;
  }
  if (fclose(copy->file) != 0 && failure == NULL) ps_fail_errno(&failure, "write", copy->path);
  if (failure == NULL) return TRUE;
  g_propagate_error(error, g_steal_pointer(&failure));
  return FALSE;
}

static gboolean copy_into(const char *folder, Copy *copy, guint shard, GError **error) {
  g_autofree char *index_path = g_build_filename(folder, "index.sst", NULL);
  g_autofree char *data_path = g_build_filename(folder, "data.sst", NULL);
  const char *const paths[PS_N_FAMILIES] = {index_path,
                                            ps_is_mask_file(copy->id) ? NULL : data_path};
  for (copy->family = 0; copy->family < PS_N_FAMILIES; copy->family++)
    if ((copy->path = paths[copy->family]) != NULL && !copy_file(copy, error)) return FALSE;
  g_autoptr(GHashTable) replaced = g_hash_table_new(NULL, NULL);
  if (copy->replaces) g_hash_table_add(replaced, GSIZE_TO_POINTER(copy->id));
  return ps_store_remove(copy->cluster->store, replaced, error) &&
         ps_store_ingest(copy->cluster->store, shard, copy->id, paths, error);
}

static gboolean copy_segment(PsCluster *cluster, const PsMember *source, guint shard, guint64 id,
                             gboolean replaces, GError **error) {
  if (!ps_cluster_expect_files(cluster, ps_segment_serial(id), error)) return FALSE;
  g_autofree char *folder = ps_store_make_scratch(cluster->store, error);
  if (folder == NULL) return FALSE;
  gboolean is_copied =
      copy_into(folder, &(Copy){cluster, source, id, .replaces = replaces}, shard, error);
  ps_remove_tree(folder);
  if (!is_copied)
    g_prefix_error(error,
                   "cannot copy segment %016" G_GINT64_MODIFIER "x of shard %u from %s: ", id,
                   shard, source->name);
  return is_copied;
}

gboolean ps_transfer_from(PsCluster *cluster, const PsMember *source, guint shard, guint64 id,
                          GError **error) {
  return ps_store_size_of(cluster->store, shard, id) > 0 ||
         copy_segment(cluster, source, shard, id, FALSE, error);
}

/* Any node may have it, if the shard has moved since a load left it there. */
static int rank_source(PsCluster *cluster, const PsMember *member, guint shard) {
  if (!ps_member_is_running_node(member) || g_str_equal(member->name, ps_cluster_name(cluster)))
    return -1;
  if (!ps_shards_have(&member->report.serving, shard)) return 2;
  return ps_peers_is_suspect(cluster->peers, member->address) ? 1 : 0;
}

/* The lower, the more hope there is of a later try. */
static int rank_failure(const GError *failure) {
  if (failure == NULL || g_error_matches(failure, PS_ERROR, PS_ERROR_NOT_FOUND)) return 2;
  return g_error_matches(failure, PS_ERROR, PS_ERROR_CORRUPT) ? 1 : 0;
}

gboolean ps_transfer_from_any(PsCluster *cluster, guint shard, guint64 id, gboolean replaces,
                              GError **error) {
  enum { N_RANKS = 3 };
  g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
  g_autoptr(GError) kept_failure = NULL;
  guint n_members = roster->members->len;
  g_autofree int *ranks = g_new(int, n_members);
  for (guint i = 0; i < n_members; i++)
    ranks[i] = rank_source(cluster, ps_roster_member(roster, i), shard);
  for (int rank = 0; rank < N_RANKS; rank++) {
    for (guint i = 0; i < n_members; i++) {
      guint index = (i + id) % n_members; /* so that the sources share the work */
      if (ranks[index] != rank) continue;
      g_autoptr(GError) failure = NULL;
      if (copy_segment(cluster, ps_roster_member(roster, index), shard, id, replaces, &failure))
        return TRUE;
      if (rank_failure(failure) >= rank_failure(kept_failure)) continue;
      g_clear_error(&kept_failure);
      kept_failure = g_steal_pointer(&failure);
    }
  }
  if (kept_failure != NULL) {
    g_propagate_error(error, g_steal_pointer(&kept_failure));
    return FALSE;
  }
  return ps_fail(error, PS_ERROR_NOT_FOUND,
                 "no other running node has segment %016" G_GINT64_MODIFIER "x of shard %u", id,
                 shard);
}

void ps_transfer_explain(PsCluster *cluster, guint64 id, GError *failure) {
  if (!g_error_matches(failure, PS_ERROR, PS_ERROR_NOT_FOUND)) return;
  g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
  g_hash_table_add(files, GSIZE_TO_POINTER(id));
  g_autofree char *versions = ps_cluster_name_readers(cluster, files);
  g_autofree char *cause = failure->message;
  failure->code = PS_ERROR_UNAVAILABLE;
  failure->message =
      *versions == '\0'
          ? g_strdup_printf("%s, which is of a change that is not yet published; try that again",
                            cause)
          : g_strdup_printf(
                "%s, which is in %s; start the node that has it or, if that is lost, load that "
                "data again",
                cause, versions);
}

gboolean ps_cluster_obtain(PsCluster *cluster, guint shard, guint64 id, GError **error) {
  if (ps_store_size_of(cluster->store, shard, id) > 0 ||
      ps_transfer_from_any(cluster, shard, id, FALSE, error))
    return TRUE;
  if (error != NULL) ps_transfer_explain(cluster, id, *error);
  return FALSE;
}
