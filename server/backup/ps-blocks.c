#include "server/backup/ps-blocks.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "storage/shard/ps-files.h"

enum { COMPRESSION_LEVEL = 1, MAX_BLOCK_BYTES = 1 << 30 };

struct PsBlockFile {
  const PsItem *item;
  FILE *stream;
  XXH3_state_t *hash;
  guint64 n_bytes; /* so far */
  GString *packed, *unpacked;
};

char *ps_checksum_to_text(XXH128_hash_t checksum) {
  return g_strdup_printf("%016" G_GINT64_MODIFIER "x%016" G_GINT64_MODIFIER "x", checksum.high64,
                         checksum.low64);
}

gboolean ps_fail_damaged(const char *path, const char *fault, GError **error) {
  g_autofree char *shown = g_filename_display_name(path);
  return ps_fail(error, PS_ERROR_CORRUPT, "%s is damaged: %s; copy it again, or use another backup",
                 shown, fault);
}

static PsBlockFile *open_as(const PsItem *item, const char *mode, const char *verb,
                            GError **error) {
  FILE *stream = fopen(item->path, mode);
  if (stream == NULL && !ps_fail_errno(error, verb, item->path)) return NULL;
  PsBlockFile file = {item, stream, XXH3_createState(), 0, g_string_new(NULL), g_string_new(NULL)};
  XXH3_128bits_reset(file.hash);
  return g_memdup2(&file, sizeof file);
}

void ps_block_file_free(PsBlockFile *file) {
  (void)fclose(file->stream);
  XXH3_freeState(file->hash);
  g_string_free(file->packed, TRUE);
  g_string_free(file->unpacked, TRUE);
  g_free(file);
}

PsBlockFile *ps_block_file_create(const PsItem *item, GError **error) {
  return open_as(item, "wbxe", "create", error);
}

static void account(PsBlockFile *file, const void *bytes, gsize n_bytes) {
  XXH3_128bits_update(file->hash, bytes, n_bytes);
  file->n_bytes += n_bytes;
}

static gboolean put(PsBlockFile *file, const void *bytes, gsize n_bytes, GError **error) {
  account(file, bytes, n_bytes);
  return fwrite(bytes, 1, n_bytes, file->stream) == n_bytes ||
         ps_fail_errno(error, "write", file->item->path);
}

gboolean ps_block_file_write(PsBlockFile *file, PsBlob block, GError **error) {
  if (block.length > MAX_BLOCK_BYTES)
    return ps_fail(error, PS_ERROR_LIMIT, "a record has over %d MiB; delete it, or make it smaller",
                   MAX_BLOCK_BYTES >> 20);
  GString *packed = g_string_set_size(file->packed, ZSTD_compressBound(block.length));
  gsize length =
      ZSTD_compress(packed->str, packed->len, block.bytes, block.length, COMPRESSION_LEVEL);
  if (ZSTD_isError(length))
    return ps_fail(error, PS_ERROR_IO, "cannot compress: %s", ZSTD_getErrorName(length));
  return put(file, &(guint32){(guint32)length}, sizeof(guint32), error) &&
         put(file, packed->str, length, error);
}

gboolean ps_block_file_finish(PsBlockFile *file, PsItem *item, GError **error) {
  item->n_bytes = file->n_bytes;
  item->checksum = ps_checksum_to_text(XXH3_128bits_digest(file->hash));
  return (fflush(file->stream) == 0 && fsync(fileno(file->stream)) == 0) ||
         ps_fail_errno(error, "write", item->path);
}

PsBlockFile *ps_block_file_open(const PsItem *item, GError **error) {
  g_autoptr(PsBlockFile) file = open_as(item, "rbe", "open", error);
  if (file == NULL) return NULL;
  struct stat status;
  if (fstat(fileno(file->stream), &status) != 0 && !ps_fail_errno(error, "read", item->path))
    return NULL;
  if ((guint64)status.st_size == item->n_bytes) return g_steal_pointer(&file);
  g_autofree char *fault =
      g_strdup_printf("it has %" G_GINT64_FORMAT " bytes, and should have %" G_GUINT64_FORMAT,
                      (gint64)status.st_size, item->n_bytes);
  ps_fail_damaged(item->path, fault, error);
  return NULL;
}

static gboolean fail_mismatch(const PsBlockFile *file, GError **error) {
  return ps_fail_damaged(file->item->path, "it does not match its checksum", error);
}

static gboolean take(PsBlockFile *file, void *bytes, gsize n_bytes, GError **error) {
  if (fread(bytes, 1, n_bytes, file->stream) != n_bytes)
    return ferror(file->stream) ? ps_fail_errno(error, "read", file->item->path)
                                : fail_mismatch(file, error);
  account(file, bytes, n_bytes);
  return TRUE;
}

gboolean ps_block_file_pass(PsBlockFile *file, gsize *n_bytes, GError **error) {
  *n_bytes = 0;
  if (file->n_bytes >= file->item->n_bytes) {
    g_autofree char *checksum = ps_checksum_to_text(XXH3_128bits_digest(file->hash));
    return g_str_equal(checksum, file->item->checksum) || fail_mismatch(file, error);
  }
  guint32 length;
  if (!take(file, &length, sizeof length, error)) return FALSE;
  if (file->n_bytes + length > file->item->n_bytes || length > ZSTD_compressBound(MAX_BLOCK_BYTES))
    return fail_mismatch(file, error);
  *n_bytes = sizeof length + length;
  return take(file, g_string_set_size(file->packed, length)->str, length, error);
}

gboolean ps_block_file_read(PsBlockFile *file, PsBlob *block, GError **error) {
  *block = (PsBlob){0};
  gsize n_bytes;
  if (!ps_block_file_pass(file, &n_bytes, error)) return FALSE;
  if (n_bytes == 0) return TRUE;
  const GString *packed = file->packed;
  guint64 length = ZSTD_getFrameContentSize(packed->str, packed->len);
  if (length > MAX_BLOCK_BYTES || ZSTD_decompress(g_string_set_size(file->unpacked, length)->str,
                                                  length, packed->str, packed->len) != length)
    return ps_fail_damaged(file->item->path, "a block cannot be unpacked", error);
  *block = ps_blob_of_string(file->unpacked);
  return TRUE;
}
