#include "storage/shard/ps-live.h"

#include "storage/shard/ps-log-sync.h"

enum {
  BLOCK_BYTES = 8 << 10,
  BLOOM_BITS_PER_GROUP = 10,
  MAX_BUFFERS = 3,
  FILES_PER_COMPACTION = 8, /* twice the default, which halves the rewriting of the next level */
  STEPS_BEFORE_SEEKING = 8, /* a seek costs about as many, so trying at most doubles the work */
  /* A file with this many deleted keys among twice as many is compacted, as reads there are slow.
   */
  DENSE_DELETIONS = 1000,
  FORCE_LAST_LEVEL = 3, /* RocksDB's kForceOptimized */
};

#define BUFFER_BLOOM_SHARE 0.02

struct PsLive {
  rocksdb_t *rocks;
  char *path;
  PsLogSync *sync;
  GError *write_failure;
  _Atomic gboolean is_frozen; /* by that, for threads that do not write */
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

static rocksdb_options_t *options_new(const PsLiveOptions *given) {
  rocksdb_options_t *options = ps_rocks_options_new();
  rocksdb_options_set_create_if_missing(options, (unsigned char)given->create);
  rocksdb_options_set_max_open_files(options, given->max_open_files);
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
  return options;
}

PsLive *ps_live_open(const char *path, const PsLiveOptions *options, GError **error) {
  rocksdb_options_t *rocks_options = options_new(options);
  char *message = NULL;
  rocksdb_t *rocks = rocksdb_open(rocks_options, path, &message);
  rocksdb_options_destroy(rocks_options);
  if (message != NULL && g_str_has_prefix(message, "Corruption") && !options->truncates_log) {
    ps_set_error(error, PS_ERROR_CORRUPT,
                 "cannot open %s: %s; if its log is damaged, as after a power cut, `promsel serve "
                 "--damaged-log truncate` gives up the writes from there on",
                 path, message);
    rocksdb_free(message);
    return NULL;
  }
  if (!ps_rocks_check(message, "open", path, error)) return NULL;
  PsLive *live = g_new0(PsLive, 1);
  live->rocks = rocks;
  live->path = g_strdup(path);
  live->sync = ps_log_sync_new(rocks, live->path);
  return live;
}

void ps_live_close(PsLive *live) {
  ps_live_sync(live, NULL);
  ps_log_sync_free(live->sync);
  rocksdb_close(live->rocks);
  g_clear_error(&live->write_failure);
  g_free(live->path);
  g_free(live);
}

PsLiveBatch *ps_live_batch_new(void) {
  return rocksdb_writebatch_create();
}

void ps_live_batch_free(PsLiveBatch *batch) {
  rocksdb_writebatch_destroy(batch);
}

void ps_live_batch_put(PsLiveBatch *batch, PsBlob key, PsBlob head, PsBlob tail) {
  guint8 small[512]; /* RocksDB's own call for a value in parts allocates twice */
  gsize length = head.length + tail.length;
  g_autofree guint8 *large = length > sizeof small ? g_malloc(length) : NULL;
  guint8 *value = large != NULL ? large : small;
  memcpy(value, head.bytes, head.length);
  if (tail.length > 0) memcpy(value + head.length, tail.bytes, tail.length);
  rocksdb_writebatch_put(batch, BLOB(key), (const char *)value, length);
}

void ps_live_batch_delete(PsLiveBatch *batch, PsBlob key) {
  rocksdb_writebatch_delete(batch, BLOB(key));
}

void ps_live_batch_delete_range(PsLiveBatch *batch, PsBlob from, PsBlob to) {
  rocksdb_writebatch_delete_range(batch, BLOB(from), BLOB(to));
}

gboolean ps_live_write(PsLive *live, PsLiveBatch *batch, GError **error) {
  if (rocksdb_writebatch_count(batch) == 0) return TRUE;
  if (!ps_rocks_write(live->rocks, live->path, batch, FALSE, &live->write_failure, error)) {
    live->is_frozen = TRUE;
    return FALSE;
  }
  ps_log_sync_count_write(live->sync);
  return TRUE;
}

gboolean ps_live_sync(PsLive *live, GError **error) {
  return ps_log_sync_wait(live->sync, error);
}

guint64 ps_live_size(PsLive *live, PsBlob from, PsBlob to) {
  const char *first = (const char *)from.bytes, *end = (const char *)to.bytes;
  guint64 n_bytes = 0;
  char *message = NULL;
  rocksdb_approximate_sizes(live->rocks, 1, &first, &from.length, &end, &to.length, &n_bytes,
                            &message);
  rocksdb_free(message);
  return n_bytes;
}

void ps_live_flush(PsLive *live) {
  if (live->is_frozen) return;
  char *message = NULL;
  rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
  rocksdb_flush(live->rocks, options, &message);
  rocksdb_flushoptions_destroy(options);
  rocksdb_free(message); /* the next write reports it */
}

void ps_live_compact(PsLive *live, PsBlob from, PsBlob to) {
  if (live->is_frozen) return;
  rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
  rocksdb_compactoptions_set_exclusive_manual_compaction(options, 0);
  rocksdb_compactoptions_set_bottommost_level_compaction(options, FORCE_LAST_LEVEL);
  rocksdb_compact_range_opt(live->rocks, options, BLOB(from), BLOB(to));
  rocksdb_compactoptions_destroy(options);
}

void ps_live_interrupt(PsLive *live) {
  rocksdb_disable_manual_compaction(live->rocks);
}

void ps_live_iterator_open(PsLiveIterator *iterator, PsLive *live, PsBlob from, PsBlob to,
                           PsLiveAccess access) {
  rocksdb_readoptions_t *options = rocksdb_readoptions_create();
  rocksdb_readoptions_set_iterate_lower_bound(options, BLOB(from));
  rocksdb_readoptions_set_iterate_upper_bound(options, BLOB(to));
  rocksdb_readoptions_set_total_order_seek(options, access != PS_LIVE_ONE_GROUP);
  rocksdb_readoptions_set_fill_cache(options, access != PS_LIVE_SWEEP);
  *iterator = (PsLiveIterator){
      .live = live, .rocks = rocksdb_create_iterator(live->rocks, options), .options = options};
}

gboolean ps_live_iterator_close(PsLiveIterator *iterator, GError **error) {
  char *message = NULL;
  rocksdb_iter_get_error(iterator->rocks, &message);
  rocksdb_iter_destroy(iterator->rocks);
  rocksdb_readoptions_destroy(iterator->options);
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
