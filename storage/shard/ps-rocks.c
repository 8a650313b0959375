#include "storage/shard/ps-rocks.h"

#include <fcntl.h>
#include <unistd.h>

#include "storage/shard/ps-files.h"
#include "storage/shard/ps-rocks-logs.h"

#define PROBE_FILE "probe.tmp"

/* Debian's RocksDB aborts if it logs a line after one that it could not write. At this level it
 * logs only as it opens, less than a probe's bytes. */
enum { HEADER_LOG_LEVEL = 5, PROBE_BYTES = 128 << 10 };

PsRocks *ps_rocks_new(void) {
  static _Atomic guint64 n_openings;
  PsRocks *rocks = g_new0(PsRocks, 1);
  rocks->number = ++n_openings;
  g_atomic_ref_count_init(&rocks->references);
  return rocks;
}

PsRocks *ps_rocks_ref(PsRocks *rocks) {
  g_atomic_ref_count_inc(&rocks->references);
  return rocks;
}

void ps_rocks_unref(PsRocks *rocks) {
  if (!g_atomic_ref_count_dec(&rocks->references)) return;
  for (guint i = 0; i < PS_MAX_ROCKS_FAMILIES; i++)
    g_clear_pointer(&rocks->families[i], rocksdb_column_family_handle_destroy);
  g_clear_pointer(&rocks->db, rocksdb_close);
  g_free(rocks);
}

rocksdb_options_t *ps_rocks_options_new(void) {
  rocksdb_options_t *options = rocksdb_options_create();
  rocksdb_options_set_max_file_opening_threads(options, 1);
  rocksdb_options_set_info_log_level(options, HEADER_LOG_LEVEL);
  rocksdb_options_set_keep_log_file_num(options, 2);
  rocksdb_options_set_stats_dump_period_sec(options, 0);
  return options;
}

gboolean ps_rocks_check(char *message, const char *verb, const char *path, GError **error) {
  if (message == NULL) return TRUE;
  if (g_str_has_prefix(message, "Corruption"))
    ps_set_error(error, PS_ERROR_CORRUPT, "cannot %s %s: %s" PS_ROCKS_REMEDY, verb, path, message);
  else
    ps_set_error(error, PS_ERROR_IO, "cannot %s %s: %s", verb, path, message);
  rocksdb_free(message);
  return FALSE;
}

gboolean ps_rocks_probe(const char *path, gboolean syncs, GError **error) {
  g_autofree char *probe = g_build_filename(path, PROBE_FILE, NULL),
                  *zeros = g_malloc0(PROBE_BYTES);
  int file = open(probe, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file < 0) return ps_fail_errno(error, "write to", path);
  unlinkat(AT_FDCWD, probe, 0);
  ssize_t n_written = 0;
  for (gsize n_left = PROBE_BYTES; n_left > 0 && n_written >= 0; n_left -= (gsize)n_written)
    n_written = write(file, zeros, n_left);
  gboolean works = (n_written >= 0 && (!syncs || fdatasync(file) == 0)) ||
                   ps_fail_errno(error, "write to", path);
  close(file);
  return works;
}

gboolean ps_rocks_prepare(const char *path, gboolean is_read_only, gboolean create,
                          GError **error) {
  if (create && !is_read_only && g_mkdir_with_parents(path, 0755) != 0)
    return ps_fail_errno(error, "create", path);
  char *message = NULL;
  ps_check_manifest_framing(path, &message);
  return ps_rocks_check(message, "open", path, error) &&
         (is_read_only || ps_rocks_probe(path, FALSE, error));
}

gboolean ps_rocks_write(PsRocks *rocks, const char *path, rocksdb_writebatch_t *batch,
                        gboolean syncs, GError **error) {
  char *message = NULL;
  rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
  rocksdb_writeoptions_set_sync(options, (unsigned char)syncs);
  rocksdb_write(rocks->db, options, batch, &message);
  rocksdb_writeoptions_destroy(options);
  return ps_rocks_check(message, "write to", path, error);
}

gboolean ps_rocks_check_background(const PsRocks *rocks, const char *path, GError **error) {
  guint64 n_errors = 0;
  rocksdb_property_int(rocks->db, "rocksdb.background-errors", &n_errors);
  return n_errors == 0 ||
         ps_fail(error, PS_ERROR_IO,
                 "cannot rewrite the files in %s; check the disk's space, and run `promsel verify`",
                 path);
}
