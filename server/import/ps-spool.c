#include "server/import/ps-spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/import/ps-mapping.h"
#include "server/terminal/ps-terminal.h"

/* The first line is this and the Unix time at which the import began. To the loader it is a remark.
 */
#define STARTED "\t@"

enum { MAX_IDLE_S = 3600 };

static gboolean fail_file(const PsSpool *spool, GError **error) {
  const char *cause = g_strerror(errno);
  g_autofree char *name = g_filename_display_name(spool->path);
  return ps_fail(error, PS_ERROR_IO,
                 "cannot keep the rows in %s: %s; make room, or choose a folder with --temp-dir",
                 name, cause);
}

/* The name can be guessed and the folder may be shared, so only a file of our own is trusted. */
static gboolean open_file(PsSpool *spool, GError **error) {
  int fd = open(spool->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (fd < 0) return fail_file(spool, error);
  struct stat status;
  if (flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &status) != 0 || status.st_nlink == 0) {
    close(fd);
    return ps_fail(error, PS_ERROR_UNAVAILABLE,
                   "the same import is running in another process; wait for it to end");
  }
  errno = EPERM;
  if (status.st_uid == geteuid() && status.st_nlink == 1) spool->file = fdopen(fd, "r+");
  if (spool->file != NULL) return TRUE;
  fail_file(spool, error);
  close(fd);
  return FALSE;
}

/* An old one is more likely left from a trial than awaited, and the source has moved on since. */
static gboolean empty_if_stale(const PsSpool *spool, GError **error) {
  struct stat status;
  if (fstat(fileno(spool->file), &status) != 0) return fail_file(spool, error);
  if (status.st_size == 0 || spool->started_s - status.st_mtime <= MAX_IDLE_S) return TRUE;
  ps_print_message(
      "note: starting over, as the rows of an interrupted import were kept for more than an hour");
  return ftruncate(fileno(spool->file), 0) == 0 || fail_file(spool, error);
}

static gboolean recall(PsSpool *spool, PsScanPosition *position, GError **error) {
  g_autofree char *line = NULL;
  gsize capacity = 0;
  for (gssize length; (length = getline(&line, &capacity, spool->file)) > 0;) {
    char *tab = strchr(line, '\t');
    /* A kill can cut the last line short, and a power cut can leave zeros in place of any. */
    if (tab == NULL || line[length - 1] != '\n' || strlen(line) != (gsize)length) break;
    if (spool->n_bytes == 0) {
      if (!g_str_has_prefix(line, STARTED)) break;
      position->started_s = (guint32)g_ascii_strtoull(line + strlen(STARTED), NULL, 10);
    }
    spool->n_bytes += length;
    if (tab != line) g_checksum_update(spool->digest, (const guchar *)line, length);
    *tab = line[length - 1] = '\0';
    if (tab == line) {
      g_hash_table_add(spool->remarks, g_strdup(tab + 1));
      continue;
    }
    ps_unspell_bytes(line, position->last_row);
    position->n_rows++;
    spool->n_bad_rows += tab[1] != '{';
  }
  off_t end = (off_t)spool->n_bytes;
  if (!ferror(spool->file) && fseeko(spool->file, end, SEEK_SET) == 0 &&
      ftruncate(fileno(spool->file), end) == 0)
    return TRUE;
  return fail_file(spool, error);
}

PsSpool *ps_spool_open(const char *folder, const char *identity, PsScanPosition *position,
                       GError **error) {
  g_autofree char *id = identity != NULL
                            ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1)
                            : g_uuid_string_random();
  g_autofree char *name = g_strdup_printf("promsel-import-%.32s.spool", id);
  g_autoptr(PsSpool) spool = g_new(PsSpool, 1);
  *spool = (PsSpool){.path = g_build_filename(folder, name, NULL),
                     .started_s = position->started_s,
                     .digest = g_checksum_new(G_CHECKSUM_SHA256),
                     .remarks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
  if (!open_file(spool, error) || !empty_if_stale(spool, error) || !recall(spool, position, error))
    return NULL;
  return g_steal_pointer(&spool);
}

void ps_spool_discard(PsSpool *spool) {
  if (spool->file == NULL) return;
  unlink(spool->path); /* while it is still locked */
  fclose(g_steal_pointer(&spool->file));
}

void ps_spool_free(PsSpool *spool) {
  if (spool->n_bytes == 0) ps_spool_discard(spool);
  if (spool->file != NULL) fclose(spool->file);
  g_hash_table_unref(spool->remarks);
  g_checksum_free(spool->digest);
  g_free(spool->path);
  g_free(spool);
}

static gboolean add_line(PsSpool *spool, const char *label, const char *text, GError **error) {
  int header = spool->n_bytes > 0
                   ? 0
                   : fprintf(spool->file, STARTED "%" G_GINT64_FORMAT "\n", spool->started_s);
  int length = fprintf(spool->file, "%s\t%s\n", label, text);
  if (header < 0 || length < 0) return fail_file(spool, error);
  spool->n_bytes += header + length;
  return TRUE;
}

gboolean ps_spool_add_row(PsSpool *spool, const char *label, const char *text, GError **error) {
  spool->n_bad_rows += *text != '{';
  for (const char *const *part = (const char *[]){label, "\t", text, "\n", NULL}; *part != NULL;
       part++)
    g_checksum_update(spool->digest, (const guchar *)*part, -1);
  return add_line(spool, label, text, error);
}

gboolean ps_spool_add_remark(PsSpool *spool, const char *remark, GError **error) {
  if (g_hash_table_contains(spool->remarks, remark)) return TRUE;
  g_hash_table_add(spool->remarks, g_strdup(remark));
  return add_line(spool, "", remark, error);
}

gboolean ps_spool_flush(PsSpool *spool, GError **error) {
  return fflush(spool->file) == 0 || fail_file(spool, error);
}
