/* A RocksDB database whose files change only when asked, and the SST files that it ingests.
 * Threads: any, for a database; one at a time for a file writer. */
#pragma once
#include "storage/value/ps-error.h"

typedef struct PsDatabase PsDatabase;

/* Opens the NULL-terminated column @families, a static list; they are then known by their index.
 * Creates what is missing if @create. A read-only database opens all its files at once, so that it
 * can outlive their removal; a writable one keeps at most @max_open_files open. Nothing is
 * compacted unasked.
 */
typedef struct {
  const char *const *families;
  gboolean read_only, create;
  int max_open_files;
  gboolean tolerates_damage; /* a file that cannot be opened fails only the reads of it */
} PsDatabaseOptions;

PsDatabase *ps_database_open(const char *path, const PsDatabaseOptions *options, GError **error);
void ps_database_close(PsDatabase *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsDatabase, ps_database_close)

/* Sets @value, which the caller frees, to NULL if there is no such key. */
gboolean ps_database_get(PsDatabase *database, guint family, const GString *key, GBytes **value,
                         GError **error);

/* Returns: (transfer full): the keys that begin with @prefix, in order; they must be text. */
GPtrArray *ps_database_list(PsDatabase *database, guint family, const char *prefix, GError **error);

typedef struct {
  const char *key;
  GBytes *value; /* NULL deletes */
} PsWrite;

/* Applies all of @writes or none, and has them in an SST file on disk before it returns.
 * One call at a time, here and in the next three. A write that fails is taken back. If that fails
 * too it is PS_ERROR_IN_DOUBT, and takes effect if the process ends before it can be. */
gboolean ps_database_write(PsDatabase *database, guint family, const PsWrite *writes,
                           gsize n_writes, GError **error);

/* Fails while a write is in doubt, having tried again to take it back. */
gboolean ps_database_resolve(PsDatabase *database, GError **error);

/* Takes over the file at @path, whose key range must be unused. The file must be sound: RocksDB
 * takes one whose first or last block is damaged for having other keys, and reports nothing. */
gboolean ps_database_ingest(PsDatabase *database, guint family, const char *path, GError **error);

/* Removes the ingested files whose keys all lie in [@first, @last]. */
gboolean ps_database_remove_files(PsDatabase *database, guint family, const GString *first,
                                  const GString *last, GError **error);

/* Returns: (transfer full): a key that ps_database_get() has found damaged since the last call, or
 * NULL. */
GBytes *ps_database_take_damaged_key(PsDatabase *database);

/* Reads every block with a key in [@first, @last), and so checks its checksum. */
gboolean ps_database_verify(PsDatabase *database, guint family, const GString *first,
                            const GString *last, GError **error);

typedef struct {
  const char *path, *family_name, *first_key;
  gsize key_bytes;
  guint64 n_bytes;
} PsDatabaseFile;

typedef void (*PsFileFunc)(const PsDatabaseFile *file, gpointer data);
void ps_database_for_each_file(PsDatabase *database, PsFileFunc func, gpointer data);

typedef struct PsSstWriter PsSstWriter;

PsSstWriter *ps_sst_writer_new(const char *path);
/* Keys must ascend. The first failure is kept for ps_sst_writer_finish() to report. */
void ps_sst_writer_put(PsSstWriter *writer, const GString *key, const GString *value);
/* The file must not be empty. */
gboolean ps_sst_writer_finish(PsSstWriter *writer, GError **error);
void ps_sst_writer_free(PsSstWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsSstWriter, ps_sst_writer_free)
