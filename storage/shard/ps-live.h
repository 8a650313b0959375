/* The part of a shard that takes writes one by one: a RocksDB database with a write-ahead log,
 * which flushes and compacts by itself.
 * Threads: any, for a database; one at a time for a batch or an iterator. */
#pragma once
#include "storage/cells/ps-blob.h"
#include "storage/value/ps-error.h"

typedef struct PsLive PsLive;

typedef struct {
  gboolean create;
  gboolean truncates_log; /* at any damage before its last record, which is otherwise an error */
  int max_open_files;
  gsize cache_bytes, buffer_bytes;
  /* The length of the part of @key that a group of keys shares, or 0. Files that lack a group are
   * not read for it. Stored files depend on it, under @grouping_name. */
  gsize (*group_length)(PsBlob key);
  const char *grouping_name;
  gboolean is_read_only; /* it then stays as it was found, whatever its writer goes on to do */
} PsLiveOptions;

PsLive *ps_live_open(const char *path, const PsLiveOptions *options, GError **error);
/* No iterator may be open. */
void ps_live_close(PsLive *live);

/* Sets @value, which the caller frees, to NULL if there is no such key. */
gboolean ps_live_get(PsLive *live, PsBlob key, GBytes **value, GError **error);

typedef struct rocksdb_writebatch_t PsLiveBatch;

PsLiveBatch *ps_live_batch_new(void);
void ps_live_batch_free(PsLiveBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsLiveBatch, ps_live_batch_free)
void ps_live_batch_empty(PsLiveBatch *batch);
gboolean ps_live_batch_is_empty(PsLiveBatch *batch);
/* The value is @head, then @tail. */
void ps_live_batch_put(PsLiveBatch *batch, PsBlob key, PsBlob head, PsBlob tail);
void ps_live_batch_delete(PsLiveBatch *batch, PsBlob key);
/* @to is spared. Unless @from is below it, nothing goes. */
void ps_live_batch_delete_range(PsLiveBatch *batch, PsBlob from, PsBlob to);

/* Applies all of @batch or none. It then outlives the process, but not yet the machine.
 * One call at a time. One that fails is not applied, then or later, and reads go on. */
gboolean ps_live_write(PsLive *live, PsLiveBatch *batch, GError **error);

/* Waits until all that has been written is on disk. Callers that wait together share one sync.
 * After a failure those writes may or may not last. */
gboolean ps_live_sync(PsLive *live, GError **error);

/* Makes the new folder @path a database with all that has been written, mostly by hard links. A
 * file whose name ends in ".sst" is the same in every checkpoint that has it. */
gboolean ps_live_checkpoint(PsLive *live, const char *path, GError **error);

/* Roughly the bytes of its files that hold keys in [@from, @to). */
guint64 ps_live_size(PsLive *live, PsBlob from, PsBlob to);

/* Moves recent writes into files, where long runs of deleted keys are soon compacted away. */
gboolean ps_live_flush(PsLive *live, GError **error);

/* Rewrites the files of a range without what has been deleted, which can take long. */
gboolean ps_live_compact(PsLive *live, PsBlob from, PsBlob to, GError **error);

/* Makes that fail at once, now and from now on, ahead of closing. */
void ps_live_interrupt(PsLive *live);

typedef enum {
  PS_LIVE_RANGE,
  PS_LIVE_ONE_GROUP, /* every key in the range, and every one sought, is of one group */
  PS_LIVE_SWEEP,     /* what it reads is not cached */
} PsLiveAccess;

/* Sees the database as it was when it was opened. */
typedef struct {
  PsBlob key; /* absent at the end of the range or on failure; lasts until it moves */

  /* private */
  PsLive *live;
  gpointer opening;
  struct rocksdb_iterator_t *rocks;
  struct rocksdb_readoptions_t *options;
} PsLiveIterator;

/* It keeps to [@from, @to), which it borrows, and is nowhere until it seeks. */
void ps_live_iterator_open(PsLiveIterator *iterator, PsLive *live, PsBlob from, PsBlob to,
                           PsLiveAccess access);
/* Returns: FALSE if a move failed, and so an end that it met may have been false. */
gboolean ps_live_iterator_close(PsLiveIterator *iterator, GError **error);

/* To the first key at or above @key. */
void ps_live_iterator_seek(PsLiveIterator *iterator, PsBlob key);
/* The same, but only ever forward, and cheaper if it is near. One step passes any number of deleted
 * keys, slowly; a key with an empty value warns of that, and is never left by a step. */
void ps_live_iterator_advance(PsLiveIterator *iterator, PsBlob key);
/* To the last key at or below @key. */
void ps_live_iterator_seek_back(PsLiveIterator *iterator, PsBlob key);
/* These two need it to be on a key. */
void ps_live_iterator_next(PsLiveIterator *iterator);
PsBlob ps_live_iterator_value(const PsLiveIterator *iterator);
