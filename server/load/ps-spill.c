#include "server/load/ps-spill.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "storage/value/ps-error.h"

/* Writes to one file wait for each other in the kernel, so there are several. */
enum { N_LANES = 4, LANE_SHIFT = 56 };

typedef struct {
  int fd;
  GMutex lock; /* held while appending */
  guint64 size;
} Lane;

struct PsSpill {
  char *folder;
  Lane lanes[N_LANES];
  guint n_lanes;
  GMutex links_lock;  /* taken after a lane's */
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
  g_autoptr(PsSpill) spill = g_new0(PsSpill, 1);
  spill->folder = g_strdup(folder);
  spill->last_links = g_array_new(FALSE, TRUE, sizeof(Link));
  while (spill->n_lanes < N_LANES) {
    g_autofree char *path = g_build_filename(folder, "spill-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0) {
      fail(folder, "create", error);
      return NULL;
    }
    unlink(path);
    spill->lanes[spill->n_lanes++].fd = fd;
  }
  return g_steal_pointer(&spill);
}

void ps_spill_free(PsSpill *spill) {
  for (guint i = 0; i < spill->n_lanes; i++) {
    close(spill->lanes[i].fd);
    g_mutex_clear(&spill->lanes[i].lock);
  }
  g_free(spill->folder);
  g_mutex_clear(&spill->links_lock);
  g_array_unref(spill->last_links);
  g_free(spill);
}

/* Returns: a locked lane, and in @extent where its next @length bytes will be. */
static Lane *take_lane(PsSpill *spill, gsize length, PsExtent *extent) {
  guint64 nth = 0;
  while (nth < N_LANES && !g_mutex_trylock(&spill->lanes[nth].lock)) nth++;
  if (nth == N_LANES) {
    nth = length / 8 % N_LANES; /* any will do */
    g_mutex_lock(&spill->lanes[nth].lock);
  }
  *extent = (PsExtent){nth << LANE_SHIFT | spill->lanes[nth].size, length};
  return &spill->lanes[nth];
}

static gboolean append(PsSpill *spill, Lane *lane, const char *bytes, gsize length,
                       GError **error) {
  for (gsize done = 0; done < length;) {
    gssize n = write(lane->fd, bytes + done, length - done);
    if (n < 0 && errno != EINTR) return fail(spill->folder, "write", error);
    done += (gsize)MAX(n, 0);
    lane->size += (guint64)MAX(n, 0);
  }
  return TRUE;
}

static gboolean read_at(PsSpill *spill, char *bytes, PsExtent extent, GError **error) {
  int fd = spill->lanes[extent.offset >> LANE_SHIFT].fd;
  guint64 offset = extent.offset & ((G_GUINT64_CONSTANT(1) << LANE_SHIFT) - 1);
  for (guint64 done = 0; done < extent.length;) {
    gssize n = pread(fd, bytes + done, extent.length - done, (off_t)(offset + done));
    if (n == 0) errno = EIO;
    if (n <= 0 && errno != EINTR) return fail(spill->folder, "read", error);
    done += (guint64)MAX(n, 0);
  }
  return TRUE;
}

gboolean ps_spill_write(PsSpill *spill, gconstpointer bytes, gsize length, PsExtent *extent,
                        GError **error) {
  Lane *lane = take_lane(spill, length, extent);
  gboolean is_written = append(spill, lane, bytes, length, error);
  g_mutex_unlock(&lane->lock);
  return is_written;
}

gpointer ps_spill_read(PsSpill *spill, PsExtent extent, GError **error) {
  g_autofree char *bytes = g_malloc(extent.length + 1);
  bytes[extent.length] = '\0';
  return read_at(spill, bytes, extent, error) ? g_steal_pointer(&bytes) : NULL;
}

static PsExtent link_after(PsExtent piece) {
  return (PsExtent){piece.offset + piece.length, sizeof(Link)};
}

/* Call it under @links_lock. */
static Link *last_link(PsSpill *spill, guint bucket) {
  if (bucket >= spill->last_links->len) g_array_set_size(spill->last_links, bucket + 1);
  return &g_array_index(spill->last_links, Link, bucket);
}

gboolean ps_spill_add(PsSpill *spill, guint bucket, guint rank, const GString *piece,
                      GError **error) {
  if (piece->len == 0) return TRUE;
  PsExtent extent;
  Lane *lane = take_lane(spill, piece->len, &extent);
  g_mutex_lock(&spill->links_lock);
  Link *last = last_link(spill, bucket), previous = *last;
  *last = (Link){extent, rank};
  g_mutex_unlock(&spill->links_lock);
  gboolean is_written = append(spill, lane, piece->str, piece->len, error) &&
                        append(spill, lane, (const char *)&previous, sizeof previous, error);
  g_mutex_unlock(&lane->lock);
  return is_written;
}

static int compare_ranks(gconstpointer a, gconstpointer b) {
  const Link *left = a, *right = b;
  return (left->rank > right->rank) - (left->rank < right->rank);
}

gboolean ps_spill_visit(PsSpill *spill, guint bucket, PsPieceFunc visit, gpointer context,
                        GError **error) {
  g_mutex_lock(&spill->links_lock);
  Link link = *last_link(spill, bucket);
  g_mutex_unlock(&spill->links_lock);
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
