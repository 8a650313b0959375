/* The file of one item in a backup: compressed *blocks*, of which the first is the item's
 * definition and the rest are its pages. The manifest has the file's size and checksum. Threads:
 * one at a time for a file. */
#pragma once
#include <xxhash.h>

#include "server/backup/ps-manifest.h"

typedef struct PsBlockFile PsBlockFile;

void ps_block_file_free(PsBlockFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsBlockFile, ps_block_file_free)

/* Both borrow @item, and return (transfer full) or NULL. The first fails if the file exists. */
PsBlockFile *ps_block_file_create(const PsItem *item, GError **error);
PsBlockFile *ps_block_file_open(const PsItem *item, GError **error);

gboolean ps_block_file_write(PsBlockFile *file, PsBlob block, GError **error);
/* Waits until it is on disk, and sets the size and checksum of @item, which is its own. */
gboolean ps_block_file_finish(PsBlockFile *file, PsItem *item, GError **error);

/* Sets @block, which lasts until the next call. At the end it is absent, and only then has the
 * whole file been checked. */
gboolean ps_block_file_read(PsBlockFile *file, PsBlob *block, GError **error);
/* The same without unpacking it, for those who only check. Sets @n_bytes to 0 at the end. */
gboolean ps_block_file_pass(PsBlockFile *file, gsize *n_bytes, GError **error);

/* Returns: (transfer full). */
char *ps_checksum_to_text(XXH128_hash_t checksum);

/* Sets PS_ERROR_CORRUPT for a backup's file at @path. Returns: FALSE. */
gboolean ps_fail_damaged(const char *path, const char *fault, GError **error);
