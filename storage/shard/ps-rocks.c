#include "storage/shard/ps-rocks.h"

enum { WARN_LOG_LEVEL = 2 };

rocksdb_options_t *ps_rocks_options_new(void) {
  rocksdb_options_t *options = rocksdb_options_create();
  rocksdb_options_set_max_file_opening_threads(options, 1);
  rocksdb_options_set_info_log_level(options, WARN_LOG_LEVEL);
  rocksdb_options_set_keep_log_file_num(options, 2);
  rocksdb_options_set_stats_dump_period_sec(options, 0);
  return options;
}

gboolean ps_rocks_check(char *message, const char *verb, const char *path, GError **error) {
  if (message == NULL) return TRUE;
  if (g_str_has_prefix(message, "Corruption"))
    ps_set_error(error, PS_ERROR_CORRUPT, "cannot %s %s: %s; restore it or load the data again",
                 verb, path, message);
  else
    ps_set_error(error, PS_ERROR_IO, "cannot %s %s: %s", verb, path, message);
  rocksdb_free(message);
  return FALSE;
}

gboolean ps_rocks_write(rocksdb_t *rocks, const char *path, rocksdb_writebatch_t *batch,
                        gboolean syncs, GError **failure, GError **error) {
  if (*failure == NULL) {
    char *message = NULL;
    rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
    rocksdb_writeoptions_set_sync(options, (unsigned char)syncs);
    rocksdb_write(rocks, options, batch, &message);
    rocksdb_writeoptions_destroy(options);
    if (ps_rocks_check(message, "write to", path, failure)) return TRUE;
  }
  return ps_fail(error, (*failure)->code, "%s; once that is mended, restart promsel",
                 (*failure)->message);
}
