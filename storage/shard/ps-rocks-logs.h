/* The files that RocksDB appends to: a database's manifest and its write-ahead logs.
 * Threads: any. Private to this folder. */
#pragma once
#include "storage/value/ps-error.h"

/* How long such a file was. */
typedef struct {
  char *path; /* NULL if there was none */
  goffset n_bytes;
} PsLogEnd;

void ps_log_end_clear(PsLogEnd *end);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsLogEnd, ps_log_end_clear)

/* Of the database in @folder: its manifest, and its newest write-ahead log. */
PsLogEnd ps_manifest_end(const char *folder);
PsLogEnd ps_newest_log_end(const char *folder);

/* Takes back whatever has been appended since @end, and syncs the file. */
gboolean ps_log_rewind(const PsLogEnd *end, GError **error);

/* Returns: (transfer full): the paths of the write-ahead logs, or NULL. */
GPtrArray *ps_list_logs(const char *folder, GError **error);

/* RocksDB takes a record with a damaged length or type for the end of its file, and silently opens
 * the database as it was before. These find that, and nothing that RocksDB finds itself.
 * Each sets @message as RocksDB would, unless it is set. */
void ps_check_manifest_framing(const char *folder, char **message);
void ps_check_logs_framing(const char *folder, char **message);
