/* From an overlay to stored masks and segments. */
#include "storage/overlay/ps-overlay-private.h"

/* The overlay at one position, copied so that writers and readers can go on. */
typedef struct {
  GArray *slices; /* PsSlice: each that has lost records, as it was and then as it is */
  GPtrArray *held;
  GArray *rows; /* PsOverlayRow: the live ones */
} Harvest;

static void harvest_clear(Harvest *harvest) {
  g_array_unref(harvest->slices);
  g_ptr_array_unref(harvest->held);
  g_array_unref(harvest->rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Harvest, harvest_clear)

static gboolean gather(PsOverlay *overlay, gint64 position_us, Harvest *harvest, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&overlay->lock);
  PsStep step = ps_overlay_step_at(overlay, position_us);
  if (!ps_overlay_show_kills(overlay, step.n_kills, error)) return FALSE;
  for (guint32 i = 0; i < overlay->pieces->len; i++) {
    const PsPiece *piece = ps_overlay_piece(overlay, i);
    if (piece->shown == NULL) continue;
    g_array_append_val(harvest->slices, piece->slice);
    g_array_append_val(harvest->slices, piece->shown_slice);
    g_ptr_array_add(harvest->held, g_bytes_ref(piece->shown));
  }
  for (guint32 i = 0; i < step.n_rows; i++) {
    PsOverlayRow row = *ps_overlay_row(overlay, i);
    if (row.killed_by <= step.n_kills) continue;
    row.killed_by = G_MAXUINT32;
    g_array_append_val(harvest->rows, row);
  }
  return TRUE;
}

static int compare_shelves(gconstpointer a, gconstpointer b) {
  const PsShelf *x = ((const PsOverlayRow *)a)->shelf, *y = ((const PsOverlayRow *)b)->shelf;
  return x == y ? 0 : strcmp(x->name, y->name);
}

static guint32 count_alike(const PsOverlayRow *rows, guint32 n_rows) {
  guint32 n_alike = 1;
  while (n_alike < MIN(n_rows, PS_MAX_SEGMENT_RECORDS) && rows[n_alike].shelf == rows->shelf)
    n_alike++;
  return n_alike;
}

/* Returns: how many of the first @rows go into one segment. */
static guint32 count_for_segment(const PsOverlayRow *rows, guint32 n_rows) {
  guint32 n_taken = count_alike(rows, n_rows);
  while (n_taken < n_rows) {
    guint32 n_more = count_alike(rows + n_taken, n_rows - n_taken);
    if (n_taken + n_more > PS_MAX_SHARED_SEGMENT_RECORDS) break;
    n_taken += n_more;
  }
  return n_taken;
}

static gboolean store_rows(const PsOverlay *overlay, GArray *all, PsRewriter *rewriter,
                           GString *moves, GError **error) {
  g_array_sort(all, compare_shelves);
  for (guint32 done = 0; done < all->len;) {
    const PsOverlayRow *rows = &g_array_index(all, PsOverlayRow, done);
    guint32 n_rows = count_for_segment(rows, all->len - done);
    g_autoptr(PsSegmentDraft) draft =
        ps_segment_draft_new(overlay->edition->schema, overlay->source.store->cache);
    if (!ps_overlay_draft_rows(rows, n_rows, draft, error) ||
        !ps_rewriter_add(rewriter, draft, moves, error))
      return FALSE;
    done += n_rows;
  }
  return TRUE;
}

gboolean ps_overlay_fold(PsOverlay *overlay, gint64 position_us, PsRewriter *rewriter,
                         GString *moves, GError **error) {
  g_auto(Harvest) harvest = {g_array_new(FALSE, FALSE, sizeof(PsSlice)),
                             g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
                             g_array_new(FALSE, FALSE, sizeof(PsOverlayRow))};
  if (!gather(overlay, position_us, &harvest, error)) return FALSE;
  for (guint i = 0; i < harvest.slices->len; i += 2) {
    PsSlice *was = &g_array_index(harvest.slices, PsSlice, i), *now = was + 1;
    ps_rewriter_mask(rewriter, now, now->dead);
    ps_put_move(moves, was, now);
  }
  return store_rows(overlay, harvest.rows, rewriter, moves, error);
}
