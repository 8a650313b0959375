#include "storage/shard/ps-live.h"

#include "storage/shard/ps-log-sync.h"
#include "storage/shard/ps-rocks-logs.h"

enum {
  BLOCK_BYTES = 8 << 10,
  BLOOM_BITS_PER_GROUP = 10,
  MAX_BUFFERS = 3,
  FILES_PER_COMPACTION = 8, /* twice the default, which halves the rewriting of the next level */
  STEPS_BEFORE_SEEKING = 8, /* a seek costs about as many, so trying at most doubles the work */
  /* A file with this many deleted keys among twice as many is compacted, as reads there are slow.
   */
  DENSE_DELETIONS = 1000,
  MAX_TRIES_BESIDE_WRITER = 100,
  FORCE_LAST_LEVEL = 3, /* RocksDB's kForceOptimized */
};

#define BUFFER_BLOOM_SHARE 0.02

struct PsLive {
  PsRenewable *database;
  char *path;
  PsLiveOptions options;
  PsLogSync *sync;
  _Atomic gboolean is_interrupted;
};

#define BLOB(blob) (const char *)(blob).bytes, (blob).length

static char *group_of(void *state, const char *key, size_t length, size_t *group_length) {
  *group_length = ((PsLiveOptions *)state)->group_length((PsBlob){(const guint8 *)key, length});
  return (char *)key;
}

static unsigned char has_group(void *state, const char *key, size_t length) {
  return ((PsLiveOptions *)state)->group_length((PsBlob){(const guint8 *)key, length}) > 0;
}

static const char *name_grouping(void *state) {
  return ((PsLiveOptions *)state)->grouping_name;
}

static void set_table_options(rocksdb_options_t *options, gsize cache_bytes) {
  rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();
  rocksdb_cache_t *cache = rocksdb_cache_create_lru(cache_bytes);
  rocksdb_block_based_options_set_block_cache(table, cache);
  rocksdb_block_based_options_set_block_size(table, BLOCK_BYTES);
  rocksdb_block_based_options_set_filter_policy(
      table, rocksdb_filterpolicy_create_bloom_full(BLOOM_BITS_PER_GROUP));
  rocksdb_block_based_options_set_whole_key_filtering(table, 0);
  rocksdb_options_set_block_based_table_factory(options, table);
  rocksdb_cache_destroy(cache);
  rocksdb_block_based_options_destroy(table);
}

/* With shortened keys in its index, a seek past a file's last large value would read that value.
 * Takes @options. */
static rocksdb_options_t *with_exact_index(rocksdb_options_t *options) {
  rocksdb_options_t *exact = rocksdb_options_create();
  char *message = NULL;
  rocksdb_get_options_from_string(
      options, "block_based_table_factory={index_shortening=kNoShortening}", exact, &message);
  if (message != NULL) g_error("RocksDB refuses a setting: %s", message);
  rocksdb_options_destroy(options);
  return exact;
}

static rocksdb_options_t *options_new(const PsLiveOptions *given) {
  rocksdb_options_t *options = ps_rocks_options_new();
  rocksdb_options_set_create_if_missing(options, (unsigned char)given->create);
  rocksdb_options_set_max_open_files(options, given->is_read_only ? -1 : given->max_open_files);
  rocksdb_options_set_wal_recovery_mode(
      options, given->truncates_log ? rocksdb_point_in_time_recovery
                                    : rocksdb_tolerate_corrupted_tail_records_recovery);
  rocksdb_options_set_write_buffer_size(options, given->buffer_bytes);
  rocksdb_options_set_max_write_buffer_number(options, MAX_BUFFERS);
  rocksdb_options_set_max_background_jobs(options, (int)g_get_num_processors());
  rocksdb_options_set_allow_concurrent_memtable_write(options, 0);
  rocksdb_options_set_level_compaction_dynamic_level_bytes(options, 1);
  rocksdb_options_add_compact_on_deletion_collector_factory(options, 2 * (gsize)DENSE_DELETIONS,
                                                            DENSE_DELETIONS);
  /* A get unpacks a block for a few cells, so speed counts for more than size. The newest files are
   * soon rewritten, and are not compressed at all. */
  int compressions[] = {rocksdb_no_compression, rocksdb_lz4_compression};
  rocksdb_options_set_compression_per_level(options, compressions, G_N_ELEMENTS(compressions));
  rocksdb_options_set_level0_file_num_compaction_trigger(options, FILES_PER_COMPACTION);
  rocksdb_options_set_prefix_extractor(
      options, rocksdb_slicetransform_create(g_memdup2(given, sizeof *given), g_free, group_of,
                                             has_group, has_group, name_grouping));
  rocksdb_options_set_memtable_prefix_bloom_size_ratio(options, BUFFER_BLOOM_SHARE);
  set_table_options(options, given->cache_bytes);
  return with_exact_index(options);
}

/* RocksDB reads the manifest and then the logs, and would miss a log that was flushed between the
 * two. Nothing is removed before the manifest says so, and open files outlast their removal. */
static rocksdb_t *open_beside_writer(const rocksdb_options_t *options, const char *path,
                                     char **message) {
  for (guint n_tries = 0; n_tries < MAX_TRIES_BESIDE_WRITER; n_tries++) {
    g_auto(PsLogEnd) before = ps_manifest_end(path);
    rocksdb_t *rocks = rocksdb_open_for_read_only(options, path, 0, message);
    g_auto(PsLogEnd) after = ps_manifest_end(path);
    if (g_strcmp0(before.path, after.path) == 0 && before.n_bytes == after.n_bytes) return rocks;
    g_clear_pointer(&rocks, rocksdb_close);
    g_clear_pointer(message, rocksdb_free);
  }
  *message = strdup("its writer changes it too quickly; use --server in place of --data");
  return NULL;
}

static PsRocks *open_rocks(const char *path, const PsLiveOptions *options, GError **error) {
  if (!ps_rocks_prepare(path, options->is_read_only, options->create, error)) return NULL;
  char *message = NULL;
  if (!options->truncates_log) ps_check_logs_framing(path, &message);
  g_autoptr(PsRocks) rocks = ps_rocks_new();
  rocksdb_options_t *rocks_options = options_new(options);
  if (message == NULL)
    rocks->db = options->is_read_only ? open_beside_writer(rocks_options, path, &message)
                                      : rocksdb_open(rocks_options, path, &message);
  rocksdb_options_destroy(rocks_options);
  if (message != NULL && g_str_has_prefix(message, "Corruption") && !options->truncates_log) {
    ps_set_error(error, PS_ERROR_CORRUPT,
                 "cannot open %s: %s; if its log is damaged, as after a power cut, `promsel serve "
                 "--damaged-log truncate` gives up the writes from there on",
                 path, message);
    rocksdb_free(message);
    return NULL;
  }
  return ps_rocks_check(message, "open", path, error) ? g_steal_pointer(&rocks) : NULL;
}

static PsRocks *reopen(gpointer data, gboolean as_stand_in, GError **error) {
  const PsLive *live = data;
  PsLiveOptions options = live->options;
  options.create = options.truncates_log = FALSE;
  options.is_read_only |= as_stand_in;
  return open_rocks(live->path, &options, error);
}

PsLive *ps_live_open(const char *path, const PsLiveOptions *options, GError **error) {
  PsRocks *rocks = open_rocks(path, options, error);
  if (rocks == NULL) return NULL;
  PsLive *live = g_new(PsLive, 1);
  *live = (PsLive){.path = g_strdup(path), .options = *options};
  live->database = ps_renewable_new(rocks, live->path, reopen, live);
  live->sync = ps_log_sync_new(live->database, live->path);
  return live;
}

void ps_live_close(PsLive *live) {
  ps_live_sync(live, NULL);
  ps_log_sync_free(live->sync);
  ps_renewable_free(live->database);
  g_free(live->path);
  g_free(live);
}

gboolean ps_live_get(PsLive *live, PsBlob key, GBytes **value, GError **error) {
  g_autoptr(PsRocks) rocks = ps_renewable_read(live->database);
  rocksdb_readoptions_t *options = rocksdb_readoptions_create();
  size_t n_bytes = 0;
  char *message = NULL, *bytes = rocksdb_get(rocks->db, options, BLOB(key), &n_bytes, &message);
  rocksdb_readoptions_destroy(options);
  *value = bytes != NULL ? g_bytes_new_with_free_func(bytes, n_bytes, rocksdb_free, bytes) : NULL;
  return ps_rocks_check(message, "read", live->path, error);
}

PsLiveBatch *ps_live_batch_new(void) {
  return rocksdb_writebatch_create();
}

void ps_live_batch_free(PsLiveBatch *batch) {
  rocksdb_writebatch_destroy(batch);
}

void ps_live_batch_empty(PsLiveBatch *batch) {
  rocksdb_writebatch_clear(batch);
}

gboolean ps_live_batch_is_empty(PsLiveBatch *batch) {
  return rocksdb_writebatch_count(batch) == 0;
}

void ps_live_batch_put(PsLiveBatch *batch, PsBlob key, PsBlob head, PsBlob tail) {
  guint8 small[512]; /* RocksDB's own call for a value in parts allocates twice */
  gsize length = head.length + tail.length;
  if (length > sizeof small) {
    const char *name = (const char *)key.bytes;
    const char *parts[] = {(const char *)head.bytes, (const char *)tail.bytes};
    rocksdb_writebatch_putv(batch, 1, &name, &key.length, tail.length > 0 ? 2 : 1, parts,
                            (size_t[]){head.length, tail.length});
    return;
  }
  memcpy(small, head.bytes, head.length);
  if (tail.length > 0) memcpy(small + head.length, tail.bytes, tail.length);
  rocksdb_writebatch_put(batch, BLOB(key), (const char *)small, length);
}

void ps_live_batch_delete(PsLiveBatch *batch, PsBlob key) {
  rocksdb_writebatch_delete(batch, BLOB(key));
}

/* RocksDB would log a range that is backwards, and then refuse ever to open that log. */
void ps_live_batch_delete_range(PsLiveBatch *batch, PsBlob from, PsBlob to) {
  if (ps_blob_compare(from, to) < 0) rocksdb_writebatch_delete_range(batch, BLOB(from), BLOB(to));
}

static gboolean try_to_write(PsLive *live, PsLiveBatch *batch, GError **error) {
  PsRocks *rocks = ps_renewable_begin(live->database, error);
  return rocks != NULL &&
         ps_renewable_end(live->database, ps_rocks_write(rocks, live->path, batch, FALSE, error));
}

/* The first failure may be that of an earlier flush, whose cause is gone. */
gboolean ps_live_write(PsLive *live, PsLiveBatch *batch, GError **error) {
  if (ps_live_batch_is_empty(batch)) return TRUE;
  g_autoptr(GError) failure = NULL;
  if (!try_to_write(live, batch, &failure) && !try_to_write(live, batch, NULL)) {
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
  }
  ps_log_sync_count_write(live->sync);
  return TRUE;
}

gboolean ps_live_sync(PsLive *live, GError **error) {
  return ps_log_sync_wait(live->sync, error);
}

gboolean ps_live_checkpoint(PsLive *live, const char *path, GError **error) {
  g_autoptr(PsRocks) rocks = ps_renewable_borrow(live->database, error);
  if (rocks == NULL) return FALSE;
  char *message = NULL;
  rocksdb_checkpoint_t *checkpoint = rocksdb_checkpoint_object_create(rocks->db, &message);
  if (checkpoint != NULL) {
    rocksdb_checkpoint_create(checkpoint, path, 0, &message);
    rocksdb_checkpoint_object_destroy(checkpoint);
  }
  return ps_rocks_check(message, "take a checkpoint of", live->path, error);
}

guint64 ps_live_size(PsLive *live, PsBlob from, PsBlob to) {
  const char *first = (const char *)from.bytes, *end = (const char *)to.bytes;
  g_autoptr(PsRocks) rocks = ps_renewable_read(live->database);
  guint64 n_bytes = 0;
  char *message = NULL;
  rocksdb_approximate_sizes(rocks->db, 1, &first, &from.length, &end, &to.length, &n_bytes,
                            &message);
  rocksdb_free(message);
  return n_bytes;
}

gboolean ps_live_flush(PsLive *live, GError **error) {
  g_autoptr(PsRocks) rocks = ps_renewable_borrow(live->database, error);
  if (rocks == NULL) return FALSE;
  char *message = NULL;
  rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
  rocksdb_flush(rocks->db, options, &message);
  rocksdb_flushoptions_destroy(options);
  if (message != NULL) ps_renewable_fail(live->database);
  return ps_rocks_check(message, "write to", live->path, error);
}

/* If a background compaction replaces a file while the manual one is looking at it, RocksDB leaves
 * that file until its next job, which may never come. Enabling deletions has it look now. */
static void remove_replaced_files(const PsRocks *rocks) {
  char *message = NULL;
  rocksdb_disable_file_deletions(rocks->db, &message);
  rocksdb_enable_file_deletions(rocks->db, FALSE, &message);
  rocksdb_free(message);
}

gboolean ps_live_compact(PsLive *live, PsBlob from, PsBlob to, GError **error) {
  g_autoptr(PsRocks) rocks = ps_renewable_borrow(live->database, error);
  if (rocks == NULL) return FALSE;
  rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
  rocksdb_compactoptions_set_exclusive_manual_compaction(options, 0);
  rocksdb_compactoptions_set_bottommost_level_compaction(options, FORCE_LAST_LEVEL);
  if (!live->is_interrupted) rocksdb_compact_range_opt(rocks->db, options, BLOB(from), BLOB(to));
  rocksdb_compactoptions_destroy(options);
  if (live->is_interrupted)
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "%s is being closed; try again", live->path);
  remove_replaced_files(rocks);
  if (ps_rocks_check_background(rocks, live->path, error)) return TRUE;
  ps_renewable_fail(live->database);
  return FALSE;
}

void ps_live_interrupt(PsLive *live) {
  live->is_interrupted = TRUE;
  g_autoptr(PsRocks) rocks = ps_renewable_read(live->database);
  rocksdb_disable_manual_compaction(rocks->db);
}

void ps_live_iterator_open(PsLiveIterator *iterator, PsLive *live, PsBlob from, PsBlob to,
                           PsLiveAccess access) {
  rocksdb_readoptions_t *options = rocksdb_readoptions_create();
  rocksdb_readoptions_set_iterate_lower_bound(options, BLOB(from));
  rocksdb_readoptions_set_iterate_upper_bound(options, BLOB(to));
  rocksdb_readoptions_set_total_order_seek(options, access != PS_LIVE_ONE_GROUP);
  rocksdb_readoptions_set_fill_cache(options, access != PS_LIVE_SWEEP);
  PsRocks *rocks = ps_renewable_read(live->database);
  *iterator = (PsLiveIterator){.live = live,
                               .opening = rocks,
                               .rocks = rocksdb_create_iterator(rocks->db, options),
                               .options = options};
}

gboolean ps_live_iterator_close(PsLiveIterator *iterator, GError **error) {
  char *message = NULL;
  rocksdb_iter_get_error(iterator->rocks, &message);
  rocksdb_iter_destroy(iterator->rocks);
  rocksdb_readoptions_destroy(iterator->options);
  ps_rocks_unref(iterator->opening);
  return ps_rocks_check(message, "read", iterator->live->path, error);
}

static void arrive(PsLiveIterator *iterator) {
  iterator->key = (PsBlob){0};
  if (rocksdb_iter_valid(iterator->rocks))
    iterator->key.bytes = (const guint8 *)rocksdb_iter_key(iterator->rocks, &iterator->key.length);
}

/* A seek would make RocksDB forget a failure, so an iterator that has failed stays where it is. */
static gboolean has_failed(const PsLiveIterator *iterator) {
  char *message = NULL;
  if (iterator->key.bytes == NULL) rocksdb_iter_get_error(iterator->rocks, &message);
  gboolean is_failed = message != NULL;
  rocksdb_free(message);
  return is_failed;
}

void ps_live_iterator_seek(PsLiveIterator *iterator, PsBlob key) {
  if (has_failed(iterator)) return;
  rocksdb_iter_seek(iterator->rocks, BLOB(key));
  arrive(iterator);
}

void ps_live_iterator_advance(PsLiveIterator *iterator, PsBlob key) {
  for (guint n_steps = 0; iterator->key.bytes != NULL && ps_blob_compare(iterator->key, key) < 0;
       n_steps++) {
    if (n_steps < STEPS_BEFORE_SEEKING && ps_live_iterator_value(iterator).length > 0)
      ps_live_iterator_next(iterator);
    else
      ps_live_iterator_seek(iterator, key);
  }
}

void ps_live_iterator_seek_back(PsLiveIterator *iterator, PsBlob key) {
  if (has_failed(iterator)) return;
  rocksdb_iter_seek_for_prev(iterator->rocks, BLOB(key));
  arrive(iterator);
}

void ps_live_iterator_next(PsLiveIterator *iterator) {
  rocksdb_iter_next(iterator->rocks);
  arrive(iterator);
}

PsBlob ps_live_iterator_value(const PsLiveIterator *iterator) {
  PsBlob value;
  value.bytes = (const guint8 *)rocksdb_iter_value(iterator->rocks, &value.length);
  return value;
}
