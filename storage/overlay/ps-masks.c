/* The masks of an edition's slices as readers see them. Readers are mostly near one another, so
 * each mask is a copy of the last one shown, with the kills between the two turned on or off. */
#include "storage/overlay/ps-overlay-private.h"
#include "storage/segment/ps-memory-segment.h"

/* Returns: (transfer full): a copy of the mask that @piece shows, or NULL. */
static guint64 *copy_shown(const PsOverlay *overlay, const PsPiece *piece, PsPins *pins) {
  gsize n_words = ps_slice_n_words(&piece->slice);
  if (piece->shown_slice.n_dead == 0) return g_new0(guint64, n_words);
  const guint64 *dead = ps_slice_dead(&piece->shown_slice, ps_overlay_database(overlay), pins);
  return g_memdup2(dead, n_words * sizeof *dead);
}

static void show(PsPiece *piece, guint64 *dead, gint32 n_more) {
  guint32 n_dead = piece->shown_slice.n_dead + (guint32)n_more;
  g_clear_pointer(&piece->shown, g_bytes_unref);
  piece->shown_slice = piece->slice;
  if (n_dead == piece->slice.n_dead) {
    g_free(dead);
    return;
  }
  piece->shown = g_bytes_new_take(dead, ps_slice_n_words(&piece->slice) * sizeof *dead);
  piece->shown_slice.mask_file = ps_memory_id_new();
  piece->shown_slice.n_dead = n_dead;
  piece->shown_slice.dead = dead;
}

typedef struct {
  guint64 *dead;
  gint32 n_more;
} Change;

gboolean ps_overlay_show_kills(PsOverlay *overlay, guint32 n_kills, GError **error) {
  guint32 n_shown = overlay->n_kills_shown;
  if (n_kills == n_shown) return TRUE;
  g_auto(PsPins) pins = ps_pins_init(overlay->source.store->cache);
  g_autofree Change *changes = g_new0(Change, overlay->pieces->len + 1);
  for (guint32 i = MIN(n_kills, n_shown); i < MAX(n_kills, n_shown); i++) {
    const PsKill *kill = ps_overlay_kill(overlay, i);
    if (kill->piece == PS_NO_PIECE) continue;
    const PsPiece *piece = ps_overlay_piece(overlay, kill->piece);
    Change *change = &changes[kill->piece];
    if (change->dead == NULL && (change->dead = copy_shown(overlay, piece, &pins)) == NULL) break;
    change->dead[kill->position / 64 - ps_slice_first_word(&piece->slice)] ^=
        (guint64)1 << kill->position % 64;
    change->n_more += n_kills > n_shown ? 1 : -1;
  }
  for (guint32 i = 0; i < overlay->pieces->len; i++) {
    if (pins.error == NULL && changes[i].dead != NULL)
      show(ps_overlay_piece(overlay, i), changes[i].dead, changes[i].n_more);
    else
      g_free(changes[i].dead);
  }
  if (pins.error == NULL) overlay->n_kills_shown = n_kills;
  return ps_pins_check(&pins, error);
}
