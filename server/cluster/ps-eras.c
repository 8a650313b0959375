/* An etcd that is restored from a backup gives later serials out again, so a file's id alone does
 * not say whose it is. Each process therefore begins an *era*, with a random name, before its first
 * load; and no process outlives a restore. A node keeps the list of eras beside its files. A file
 * is the one that etcd means if both lists put its serial in the same era. */
#include "server/cluster/ps-cluster-private.h"
#include "storage/segment/ps-segment-writer.h"
#include "storage/shard/ps-inventory.h"
#include "storage/value/ps-event.h"

#define ERAS_KEY "cluster/eras"
#define ERAS_FILE "ERAS"

/* Returns: (transfer full): a line for each era, oldest first: its first serial, and its name. */
static char *current_eras(PsCluster *cluster) {
  g_autoptr(GBytes) value = ps_mirror_get(cluster->mirror, ERAS_KEY);
  gsize size = value != NULL ? g_bytes_get_size(value) : 0;
  return g_strndup(size > 0 ? g_bytes_get_data(value, NULL) : "", size);
}

gboolean ps_cluster_begin_era(PsCluster *cluster, GError **error) {
  if (cluster->has_era) return TRUE;
  g_autofree char *before = current_eras(cluster);
  g_autofree char *name = g_uuid_string_random();
  char *text = g_strdup_printf("%s%" G_GUINT64_FORMAT " %s\n", before,
                               ps_catalog_last_serial(cluster->catalog) + 1, name);
  g_autoptr(GBytes) value = g_bytes_new_take(text, strlen(text));
  PsRegistry *registry = cluster->registry;
  cluster->has_era =
      registry->write(registry, &(PsWrite){ERAS_KEY, value}, 1, PS_TELL_NOBODY, error);
  return cluster->has_era;
}

gboolean ps_cluster_expect_files(PsCluster *cluster, guint64 serial, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cluster->eras_lock);
  if (serial <= cluster->expected_serial) return TRUE;
  if (!ps_cluster_refresh(cluster, error)) return FALSE;
  guint64 last_serial = ps_catalog_last_serial(cluster->catalog);
  g_autofree char *eras = current_eras(cluster), *saved = NULL;
  g_autofree char *path = g_build_filename(cluster->store->directory, ERAS_FILE, NULL);
  g_file_get_contents(path, &saved, NULL, NULL);
  if (g_strcmp0(eras, saved) != 0 &&
      !g_file_set_contents_full(path, eras, -1,
                                G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0666,
                                error))
    return FALSE;
  cluster->expected_serial = last_serial;
  return TRUE;
}

/* Returns: the first serial of @line's era; past all serials at the end of a list. */
static guint64 start_of(const char *line) {
  return g_ascii_isdigit(*line) ? g_ascii_strtoull(line, NULL, 10) : G_MAXUINT64;
}

/* Returns: the first serial about which two lists disagree. */
static guint64 find_fork(const char *ours, const char *theirs) {
  gsize line = 0;
  for (gsize i = 0; ours[i] != '\0' && ours[i] == theirs[i]; i++)
    if (ours[i] == '\n') line = i + 1;
  return MIN(start_of(ours + line), start_of(theirs + line));
}

static gboolean is_before(gpointer id, G_GNUC_UNUSED gpointer shard, gpointer serial) {
  return ps_segment_serial(GPOINTER_TO_SIZE(id)) < *(const guint64 *)serial;
}

gboolean ps_cluster_drop_forgotten(PsCluster *cluster, GError **error) {
  g_autoptr(GHashTable) files = ps_store_list(cluster->store);
  if (g_hash_table_size(files) == 0) return TRUE;
  g_autofree char *path = g_build_filename(cluster->store->directory, ERAS_FILE, NULL);
  g_autofree char *eras = current_eras(cluster), *saved = NULL;
  if (!g_file_get_contents(path, &saved, NULL, NULL) ||
      !g_regex_match_simple("^([0-9]+ [-0-9a-f]{36}\\n)++$", saved, G_REGEX_RAW, 0))
    return ps_fail(
        error, PS_ERROR_CORRUPT,
        "%s is missing or damaged; unless etcd has been restored since this node last "
        "ran, fill it with the output of `etcdctl get --print-value-only " PS_STATE_PREFIX
        "registry/" ERAS_KEY "`",
        path);
  guint64 first_forgotten =
      MIN(find_fork(saved, eras), ps_catalog_last_serial(cluster->catalog) + 1);
  g_hash_table_foreach_remove(files, is_before, &first_forgotten);
  if (g_hash_table_size(files) == 0) return TRUE;
  ps_tell(PS_WARNING, "etcd_restored",
          "etcd has gone back to before %u of this node's segments; removing them",
          g_hash_table_size(files));
  return ps_store_remove(cluster->store, files, error);
}
