/* Such a file is a run of 32 KiB blocks. A record, or a part of one, lies within a block: a masked
 * CRC-32C of its type and bytes, a u16 length, the type, and the bytes. */
#include "storage/shard/ps-rocks-logs.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>

#include "storage/shard/ps-files.h"

enum { BLOCK_BYTES = 32 << 10, LENGTH_AT = 4, TYPE_AT = 6, HEAD_BYTES = 7, LAST_TYPE = 4 };

#define CASTAGNOLI 0x82f63b78u
#define CRC_MASK 0xa282ead8u

void ps_log_end_clear(PsLogEnd *end) {
  g_clear_pointer(&end->path, g_free);
}

/* Takes over @path. */
static PsLogEnd end_of(char *path) {
  GStatBuf status;
  if (path != NULL && g_stat(path, &status) == 0) return (PsLogEnd){path, status.st_size};
  g_free(path);
  return (PsLogEnd){0};
}

PsLogEnd ps_manifest_end(const char *folder) {
  g_autofree char *pointer = g_build_filename(folder, "CURRENT", NULL), *name = NULL;
  if (!g_file_get_contents(pointer, &name, NULL, NULL)) return (PsLogEnd){0};
  return end_of(g_build_filename(folder, g_strchomp(name), NULL));
}

GPtrArray *ps_list_logs(const char *folder, GError **error) {
  g_autoptr(GDir) entries = g_dir_open(folder, 0, error);
  if (entries == NULL) return NULL;
  GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
  for (const char *name; (name = g_dir_read_name(entries)) != NULL;)
    if (g_str_has_suffix(name, ".log"))
      g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
  return paths;
}

PsLogEnd ps_newest_log_end(const char *folder) {
  g_autoptr(GPtrArray) paths = ps_list_logs(folder, NULL);
  const char *newest = NULL;
  for (guint i = 0; paths != NULL && i < paths->len; i++)
    if (newest == NULL || strverscmp(paths->pdata[i], newest) > 0) newest = paths->pdata[i];
  return end_of(g_strdup(newest));
}

gboolean ps_log_rewind(const PsLogEnd *end, GError **error) {
  if (end->path == NULL) return TRUE;
  int file = open(end->path, O_WRONLY | O_CLOEXEC);
  if (file < 0) return errno == ENOENT || ps_fail_errno(error, "open", end->path);
  gboolean is_rewound = (ftruncate(file, end->n_bytes) == 0 && fdatasync(file) == 0) ||
                        ps_fail_errno(error, "take a write back from", end->path);
  close(file);
  return is_rewound;
}

static guint32 crc_add(guint32 state, guint8 byte) {
  state ^= byte;
  for (guint bit = 0; bit < 8; bit++) state = state >> 1 ^ (state & 1 ? CASTAGNOLI : 0);
  return state;
}

static guint16 length_of(const guint8 *record) {
  return (guint16)(record[LENGTH_AT] | record[LENGTH_AT + 1] << 8);
}

/* Whether the checksum of @record holds for @type and some length that shares a byte with the one
 * that it states. That of a record which a crash has cut short does not. */
static gboolean is_whole_as(const guint8 *record, gsize n_left, guint8 type) {
  guint32 stored, state = crc_add(G_MAXUINT32, type);
  memcpy(&stored, record, sizeof stored);
  for (gsize length = 0;; state = crc_add(state, record[HEAD_BYTES + length++])) {
    gsize changed = length ^ length_of(record);
    guint32 crc = ~state;
    if ((changed <= 0xff || (changed & 0xff) == 0) && (crc >> 15 | crc << 17) + CRC_MASK == stored)
      return TRUE;
    if (HEAD_BYTES + length == n_left) return FALSE;
  }
}

static gboolean has_damaged_head(const guint8 *block, gsize n_bytes) {
  for (gsize at = 0; at + HEAD_BYTES <= n_bytes; at += HEAD_BYTES + length_of(block + at)) {
    guint8 type = block[at + TYPE_AT];
    if (type >= 1 && type <= LAST_TYPE && at + HEAD_BYTES + length_of(block + at) <= n_bytes)
      continue;
    for (guint other = 1; other <= LAST_TYPE; other++)
      if (is_whole_as(block + at, n_bytes - at, (guint8)other)) return TRUE;
    break;
  }
  return FALSE;
}

static void check_framing(const char *path, char **message) {
  int file = path != NULL && *message == NULL ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0) return;
  g_autofree guint8 *block = g_malloc(BLOCK_BYTES);
  gboolean is_damaged = FALSE;
  for (ssize_t n_bytes = BLOCK_BYTES; n_bytes == BLOCK_BYTES && !is_damaged;) {
    n_bytes = read(file, block, BLOCK_BYTES);
    is_damaged = n_bytes > 0 && has_damaged_head(block, (gsize)n_bytes);
  }
  close(file);
  if (is_damaged) *message = g_strconcat("Corruption: bad record header in ", path, NULL);
}

void ps_check_manifest_framing(const char *folder, char **message) {
  g_auto(PsLogEnd) manifest = ps_manifest_end(folder);
  check_framing(manifest.path, message);
}

void ps_check_logs_framing(const char *folder, char **message) {
  g_autoptr(GPtrArray) paths = ps_list_logs(folder, NULL);
  for (guint i = 0; paths != NULL && i < paths->len; i++) check_framing(paths->pdata[i], message);
}
