#include "server/load/ps-spill.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "storage/value/ps-error.h"

struct PsSpill {
  int fd;
  char *folder;
  GMutex lock; /* guards the rest */
  guint64 size;
  GArray *last_links; /* Link, by bucket */
};

/* Where a piece is. On disk, each piece is followed by the link to the one added before it. */
typedef struct {
  PsExtent extent; /* of length 0 at the end of a chain */
  guint64 rank;
} Link;

static gboolean fail(const char *folder, const char *verb, GError **error) {
  return ps_fail(error, PS_ERROR_IO,
                 "cannot %s a temporary file in %s: %s; choose another folder with --temp-dir",
                 verb, folder, g_strerror(errno));
}

PsSpill *ps_spill_new(const char *folder, GError **error) {
  g_autofree char *path = g_build_filename(folder, "spill-XXXXXX", NULL);
  int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
  if (fd < 0) {
    fail(folder, "create", error);
    return NULL;
  }
  unlink(path);
  PsSpill *spill = g_new0(PsSpill, 1);
  spill->fd = fd;
  spill->folder = g_strdup(folder);
  spill->last_links = g_array_new(FALSE, TRUE, sizeof(Link));
  return spill;
}

void ps_spill_free(PsSpill *spill) {
  close(spill->fd);
  g_free(spill->folder);
  g_mutex_clear(&spill->lock);
  g_array_unref(spill->last_links);
  g_free(spill);
}

static gboolean write_at(PsSpill *spill, const char *bytes, PsExtent extent, GError **error) {
  for (guint64 done = 0; done < extent.length;) {
    gssize n = pwrite(spill->fd, bytes + done, extent.length - done, (off_t)(extent.offset + done));
    if (n < 0 && errno != EINTR) return fail(spill->folder, "write", error);
    done += (guint64)MAX(n, 0);
  }
  return TRUE;
}

static gboolean read_at(PsSpill *spill, char *bytes, PsExtent extent, GError **error) {
  for (guint64 done = 0; done < extent.length;) {
    gssize n = pread(spill->fd, bytes + done, extent.length - done, (off_t)(extent.offset + done));
    if (n == 0) errno = EIO;
    if (n <= 0 && errno != EINTR) return fail(spill->folder, "read", error);
    done += (guint64)MAX(n, 0);
  }
  return TRUE;
}

gboolean ps_spill_write(PsSpill *spill, gconstpointer bytes, gsize length, PsExtent *extent,
                        GError **error) {
  g_mutex_lock(&spill->lock);
  *extent = (PsExtent){spill->size, length};
  spill->size += length;
  g_mutex_unlock(&spill->lock);
  return write_at(spill, bytes, *extent, error);
}

gpointer ps_spill_read(PsSpill *spill, PsExtent extent, GError **error) {
  g_autofree char *bytes = g_malloc(extent.length + 1);
  bytes[extent.length] = '\0';
  return read_at(spill, bytes, extent, error) ? g_steal_pointer(&bytes) : NULL;
}

static PsExtent link_after(PsExtent piece) {
  return (PsExtent){piece.offset + piece.length, sizeof(Link)};
}

/* Call it under the lock. */
static Link *last_link(PsSpill *spill, guint bucket) {
  if (bucket >= spill->last_links->len) g_array_set_size(spill->last_links, bucket + 1);
  return &g_array_index(spill->last_links, Link, bucket);
}

gboolean ps_spill_add(PsSpill *spill, guint bucket, guint rank, const GString *piece,
                      GError **error) {
  if (piece->len == 0) return TRUE;
  g_mutex_lock(&spill->lock);
  PsExtent extent = {spill->size, piece->len};
  Link *last = last_link(spill, bucket), previous = *last;
  *last = (Link){extent, rank};
  spill->size += piece->len + sizeof(Link);
  g_mutex_unlock(&spill->lock);
  return write_at(spill, piece->str, extent, error) &&
         write_at(spill, (const char *)&previous, link_after(extent), error);
}

static int compare_ranks(gconstpointer a, gconstpointer b) {
  const Link *left = a, *right = b;
  return (left->rank > right->rank) - (left->rank < right->rank);
}

gboolean ps_spill_visit(PsSpill *spill, guint bucket, PsPieceFunc visit, gpointer context,
                        GError **error) {
  g_mutex_lock(&spill->lock);
  Link link = *last_link(spill, bucket);
  g_mutex_unlock(&spill->lock);
  g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
  while (link.extent.length > 0) {
    g_array_append_val(links, link);
    if (!read_at(spill, (char *)&link, link_after(link.extent), error)) return FALSE;
  }
  g_array_sort(links, compare_ranks);
  for (guint i = 0; i < links->len; i++) {
    PsExtent extent = g_array_index(links, Link, i).extent;
    g_autofree char *piece = ps_spill_read(spill, extent, error);
    if (piece == NULL || !visit(context, piece, extent.length, error)) return FALSE;
  }
  return TRUE;
}
