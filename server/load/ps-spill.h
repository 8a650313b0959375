/* Temporary files without names, so that no crash leaves them behind. They store pieces, either to
 * be read back by their extent or as part of a numbered bucket. A bucket's pieces are chained on
 * disk, so memory grows with the buckets but not with the pieces.
 * Threads: any, but a bucket is read only once all its pieces are added. */
#pragma once
#include <glib.h>

typedef struct PsSpill PsSpill;

typedef struct {
  guint64 offset, length; /* the offset also says which file */
} PsExtent;

PsSpill *ps_spill_new(const char *folder, GError **error);
void ps_spill_free(PsSpill *spill);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsSpill, ps_spill_free)

gboolean ps_spill_write(PsSpill *spill, gconstpointer bytes, gsize length, PsExtent *extent,
                        GError **error);

/* Returns: (transfer full): the bytes, aligned for any type and followed by a NUL. */
gpointer ps_spill_read(PsSpill *spill, PsExtent extent, GError **error);

gboolean ps_spill_add(PsSpill *spill, guint bucket, guint rank, const GString *piece,
                      GError **error);

/* Calls @visit on each piece of @bucket, by rank, until it fails. */
typedef gboolean (*PsPieceFunc)(gpointer context, const char *piece, gsize length, GError **error);
gboolean ps_spill_visit(PsSpill *spill, guint bucket, PsPieceFunc visit, gpointer context,
                        GError **error);
