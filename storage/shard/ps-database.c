#include "storage/shard/ps-database.h"

#include <stdatomic.h>
#include <string.h>

#include "storage/shard/ps-renewable.h"
#include "storage/shard/ps-rocks-logs.h"

enum {
  BLOCK_BYTES = 4 * 1024,
  BLOCK_SLACK_PERCENT = 99,    /* so that a small row does not share a block with a large one */
  INDEX_RESTART_INTERVAL = 32, /* opening a file reads its whole index, which this halves */
  ZSTD_LEVEL = 1,
  ZSTD_WINDOW_BITS = -14, /* RocksDB's default, which it passes only to zlib */
  MAX_UNCOMPACTED_FILES = 16,
};

struct PsDatabase {
  PsRenewable *renewable;
  rocksdb_readoptions_t *read_options;
  char *path;
  PsDatabaseOptions options;
  PsLogEnd doubted; /* from where a failed change has yet to be taken back */
  GBytes *_Atomic damaged_key;
};

/* RocksDB's "default" family comes first, whether or not the caller uses it. */
static rocksdb_column_family_handle_t *handle_of(const PsRocks *rocks, guint family) {
  return rocks->families[family + 1];
}

static gpointer make_common_options(G_GNUC_UNUSED gpointer unused) {
  rocksdb_options_t *options = ps_rocks_options_new();
  rocksdb_options_set_compression(options, rocksdb_zstd_compression);
  rocksdb_options_set_compression_options(options, ZSTD_WINDOW_BITS, ZSTD_LEVEL, 0, 0);
  rocksdb_options_set_disable_auto_compactions(options, 1);
  rocksdb_options_set_skip_stats_update_on_db_open(options, 1);

  /* PsCache holds decoded values, so a block cache would only hold them twice. */
  rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();
  rocksdb_block_based_options_set_no_block_cache(table, 1);
  rocksdb_block_based_options_set_block_size(table, BLOCK_BYTES);
  rocksdb_block_based_options_set_block_size_deviation(table, BLOCK_SLACK_PERCENT);
  rocksdb_block_based_options_set_index_block_restart_interval(table, INDEX_RESTART_INTERVAL);
  rocksdb_options_set_block_based_table_factory(options, table);
  rocksdb_block_based_options_destroy(table);
  return options;
}

/* Returns: (transfer full). All share one table factory, because it learns how much of a file's end
 * to read ahead, and a new one starts by reading 512 KiB. */
static rocksdb_options_t *options_new(void) {
  static GOnce once = G_ONCE_INIT;
  return rocksdb_options_create_copy(g_once(&once, make_common_options, NULL));
}

static PsRocks *open_rocks(const char *path, const PsDatabaseOptions *options, GError **error) {
  if (!ps_rocks_prepare(path, options->read_only, options->create, error)) return NULL;
  char *message = NULL;
  rocksdb_options_t *rocks_options = options_new();
  rocksdb_options_set_create_if_missing(rocks_options, (unsigned char)options->create);
  rocksdb_options_set_create_missing_column_families(rocks_options, (unsigned char)options->create);
  rocksdb_options_set_max_open_files(rocks_options,
                                     options->read_only ? -1 : options->max_open_files);
  rocksdb_options_set_paranoid_checks(rocks_options, !options->tolerates_damage);

  g_autoptr(PsRocks) rocks = ps_rocks_new();
  const char *names[PS_MAX_ROCKS_FAMILIES] = {"default"};
  const rocksdb_options_t *each[PS_MAX_ROCKS_FAMILIES] = {rocks_options};
  int n_names = 1;
  for (; options->families[n_names - 1] != NULL; n_names++) {
    names[n_names] = options->families[n_names - 1];
    each[n_names] = rocks_options;
  }
  rocks->db = options->read_only
                  ? rocksdb_open_for_read_only_column_families(rocks_options, path, n_names, names,
                                                               each, rocks->families, 0, &message)
                  : rocksdb_open_column_families(rocks_options, path, n_names, names, each,
                                                 rocks->families, &message);
  rocksdb_options_destroy(rocks_options);
  return ps_rocks_check(message, "open", path, error) ? g_steal_pointer(&rocks) : NULL;
}

static PsRocks *reopen(gpointer data, gboolean as_stand_in, GError **error) {
  const PsDatabase *database = data;
  PsDatabaseOptions options = database->options;
  options.create = FALSE;
  options.read_only |= as_stand_in;
  return open_rocks(database->path, &options, error);
}

PsDatabase *ps_database_open(const char *path, const PsDatabaseOptions *options, GError **error) {
  PsRocks *rocks = open_rocks(path, options, error);
  if (rocks == NULL) return NULL;
  PsDatabase *database = g_new0(PsDatabase, 1);
  database->read_options = rocksdb_readoptions_create();
  database->path = g_strdup(path);
  database->options = *options;
  database->renewable = ps_renewable_new(rocks, database->path, reopen, database);
  return database;
}

void ps_database_close(PsDatabase *database) {
  ps_renewable_free(database->renewable);
  ps_database_resolve(database, NULL);
  ps_log_end_clear(&database->doubted);
  rocksdb_readoptions_destroy(database->read_options);
  g_bytes_unref(database->damaged_key);
  g_free(database->path);
  g_free(database);
}

gboolean ps_database_get(PsDatabase *database, guint family, const GString *key, GBytes **value,
                         GError **error) {
  g_autoptr(PsRocks) rocks = ps_renewable_read(database->renewable);
  char *message = NULL;
  rocksdb_pinnableslice_t *slice = rocksdb_get_pinned_cf(
      rocks->db, database->read_options, handle_of(rocks, family), key->str, key->len, &message);
  *value = NULL;
  if (slice != NULL) {
    size_t n_bytes;
    const char *bytes = rocksdb_pinnableslice_value(slice, &n_bytes);
    *value = g_bytes_new_with_free_func(bytes, n_bytes,
                                        (GDestroyNotify)rocksdb_pinnableslice_destroy, slice);
  }
  GError *failure = NULL;
  if (ps_rocks_check(message, "read", database->path, &failure)) return TRUE;
  if (failure->code == PS_ERROR_CORRUPT)
    g_bytes_unref(atomic_exchange(&database->damaged_key, g_bytes_new(key->str, key->len)));
  g_propagate_error(error, failure);
  return FALSE;
}

GBytes *ps_database_take_damaged_key(PsDatabase *database) {
  return atomic_exchange(&database->damaged_key, NULL);
}

GPtrArray *ps_database_list(PsDatabase *database, guint family, const char *prefix,
                            GError **error) {
  g_autoptr(PsRocks) rocks = ps_renewable_read(database->renewable);
  g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
  rocksdb_iterator_t *iterator =
      rocksdb_create_iterator_cf(rocks->db, database->read_options, handle_of(rocks, family));
  gsize prefix_bytes = strlen(prefix);
  for (rocksdb_iter_seek(iterator, prefix, prefix_bytes); rocksdb_iter_valid(iterator);
       rocksdb_iter_next(iterator)) {
    size_t key_bytes;
    const char *key = rocksdb_iter_key(iterator, &key_bytes);
    if (key_bytes < prefix_bytes || memcmp(key, prefix, prefix_bytes) != 0) break;
    g_ptr_array_add(keys, g_strndup(key, key_bytes));
  }
  char *message = NULL;
  rocksdb_iter_get_error(iterator, &message);
  rocksdb_iter_destroy(iterator);
  return ps_rocks_check(message, "read", database->path, error) ? g_steal_pointer(&keys) : NULL;
}

/* Flushing and compacting here, never in the background, means that files change only while the
 * caller keeps other processes from opening them. The log already has the write, so a failure here
 * loses nothing. Returns: whether there was none. */
static gboolean settle(const PsRocks *rocks, rocksdb_column_family_handle_t *family) {
  char *message = NULL;
  rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
  rocksdb_flushoptions_set_wait(options, 1);
  rocksdb_flush_cf(rocks->db, options, family, &message);
  rocksdb_flushoptions_destroy(options);
  gboolean is_flushed = message == NULL;
  rocksdb_free(message);
  if (!is_flushed) return FALSE;

  char *n_files = rocksdb_property_value_cf(rocks->db, family, "rocksdb.num-files-at-level0");
  if (n_files != NULL && g_ascii_strtoull(n_files, NULL, 10) >= MAX_UNCOMPACTED_FILES)
    rocksdb_compact_range_cf(rocks->db, family, NULL, 0, NULL, 0);
  rocksdb_free(n_files);
  guint64 n_errors = 0;
  rocksdb_property_int_cf(rocks->db, family, "rocksdb.background-errors", &n_errors);
  return n_errors == 0;
}

gboolean ps_database_resolve(PsDatabase *database, GError **error) {
  if (!ps_log_rewind(&database->doubted, error)) return FALSE;
  ps_log_end_clear(&database->doubted);
  return TRUE;
}

static PsRocks *begin_change(PsDatabase *database, GError **error) {
  return ps_database_resolve(database, error) ? ps_renewable_begin(database->renewable, error)
                                              : NULL;
}

/* A record whose sync has failed is still in its file, where the next opening would find it. Takes
 * over @before. Returns: whether the change is now known not to have been made. */
static gboolean fail_change(PsDatabase *database, PsLogEnd *before) {
  database->doubted = (PsLogEnd){g_steal_pointer(&before->path), before->n_bytes};
  ps_renewable_end(database->renewable, FALSE);
  return ps_database_resolve(database, NULL);
}

gboolean ps_database_write(PsDatabase *database, guint family, const PsWrite *writes,
                           gsize n_writes, GError **error) {
  PsRocks *rocks = begin_change(database, error);
  if (rocks == NULL) return FALSE;
  g_auto(PsLogEnd) before = ps_newest_log_end(database->path);
  rocksdb_column_family_handle_t *handle = handle_of(rocks, family);
  rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
  for (const PsWrite *write = writes; write < writes + n_writes; write++) {
    if (write->value == NULL)
      rocksdb_writebatch_delete_cf(batch, handle, write->key, strlen(write->key));
    else
      rocksdb_writebatch_put_cf(batch, handle, write->key, strlen(write->key),
                                g_bytes_get_data(write->value, NULL),
                                g_bytes_get_size(write->value));
  }
  g_autoptr(GError) failure = NULL;
  gboolean is_written = ps_rocks_write(rocks, database->path, batch, TRUE, &failure);
  rocksdb_writebatch_destroy(batch);
  if (is_written)
    ps_renewable_end(database->renewable, settle(rocks, handle));
  else if (fail_change(database, &before))
    g_propagate_error(error, g_steal_pointer(&failure));
  else
    ps_set_error(error, PS_ERROR_IN_DOUBT,
                 "%s; the change may yet take effect at the next start, so mend the disk and check "
                 "before making it again",
                 failure->message);
  return is_written;
}

gboolean ps_database_ingest(PsDatabase *database, guint family, const char *path, GError **error) {
  PsRocks *rocks = begin_change(database, error);
  if (rocks == NULL) return FALSE;
  /* RocksDB removes a file that it fails to add, even if its manifest already names it. */
  g_auto(PsLogEnd) before = ps_manifest_end(database->path);
  char *message = NULL;
  rocksdb_ingestexternalfileoptions_t *options = rocksdb_ingestexternalfileoptions_create();
  rocksdb_ingestexternalfileoptions_set_move_files(options, 1);
  rocksdb_ingest_external_file_cf(rocks->db, handle_of(rocks, family), &path, 1, options, &message);
  rocksdb_ingestexternalfileoptions_destroy(options);
  if (message == NULL) return ps_renewable_end(database->renewable, TRUE);
  fail_change(database, &before);
  return ps_rocks_check(message, "add a file to", database->path, error);
}

gboolean ps_database_remove_files(PsDatabase *database, guint family, const GString *first,
                                  const GString *last, GError **error) {
  PsRocks *rocks = begin_change(database, error);
  if (rocks == NULL) return FALSE;
  char *message = NULL;
  rocksdb_delete_file_in_range_cf(rocks->db, handle_of(rocks, family), first->str, first->len,
                                  last->str, last->len, &message);
  return ps_renewable_end(database->renewable,
                          ps_rocks_check(message, "remove files from", database->path, error));
}

gboolean ps_database_verify(PsDatabase *database, guint family, const GString *first,
                            const GString *last, GError **error) {
  g_autoptr(PsRocks) rocks = ps_renewable_read(database->renewable);
  rocksdb_readoptions_t *options = rocksdb_readoptions_create();
  rocksdb_readoptions_set_iterate_upper_bound(options, last->str, last->len);
  rocksdb_iterator_t *iterator =
      rocksdb_create_iterator_cf(rocks->db, options, handle_of(rocks, family));
  rocksdb_iter_seek(iterator, first->str, first->len);
  while (rocksdb_iter_valid(iterator)) rocksdb_iter_next(iterator);
  char *message = NULL;
  rocksdb_iter_get_error(iterator, &message);
  rocksdb_iter_destroy(iterator);
  rocksdb_readoptions_destroy(options);
  return ps_rocks_check(message, "read", database->path, error);
}

void ps_database_for_each_file(PsDatabase *database, PsFileFunc func, gpointer data) {
  g_autoptr(PsRocks) rocks = ps_renewable_read(database->renewable);
  const rocksdb_livefiles_t *files = rocksdb_livefiles(rocks->db);
  for (int i = 0; i < rocksdb_livefiles_count(files); i++) {
    g_autofree char *path =
        g_build_filename(database->path, rocksdb_livefiles_name(files, i), NULL);
    PsDatabaseFile file = {path, rocksdb_livefiles_column_family_name(files, i),
                           .n_bytes = rocksdb_livefiles_size(files, i)};
    file.first_key = rocksdb_livefiles_smallestkey(files, i, &file.key_bytes);
    func(&file, data);
  }
  rocksdb_livefiles_destroy(files);
}

struct PsSstWriter {
  rocksdb_sstfilewriter_t *rocks;
  char *path;
  char *failure;
};

PsSstWriter *ps_sst_writer_new(const char *path) {
  PsSstWriter *writer = g_new0(PsSstWriter, 1);
  rocksdb_envoptions_t *environment = rocksdb_envoptions_create();
  rocksdb_options_t *options = options_new();
  writer->rocks = rocksdb_sstfilewriter_create(environment, options);
  writer->path = g_strdup(path);
  rocksdb_options_destroy(options);
  rocksdb_envoptions_destroy(environment);
  rocksdb_sstfilewriter_open(writer->rocks, path, &writer->failure);
  return writer;
}

void ps_sst_writer_put(PsSstWriter *writer, const GString *key, const GString *value) {
  if (writer->failure == NULL)
    rocksdb_sstfilewriter_put(writer->rocks, key->str, key->len, value->str, value->len,
                              &writer->failure);
}

gboolean ps_sst_writer_finish(PsSstWriter *writer, GError **error) {
  if (writer->failure == NULL) rocksdb_sstfilewriter_finish(writer->rocks, &writer->failure);
  return ps_rocks_check(g_steal_pointer(&writer->failure), "write", writer->path, error);
}

void ps_sst_writer_free(PsSstWriter *writer) {
  rocksdb_sstfilewriter_destroy(writer->rocks);
  rocksdb_free(writer->failure);
  g_free(writer->path);
  g_free(writer);
}
