/* An overlay's state, and its parts by the file that has them. Private to this folder. */
#pragma once
#include "storage/overlay/ps-overlay.h"
#include "storage/segment/ps-key-index.h"
#include "storage/segment/ps-segment-draft.h"

#define PS_NO_PIECE G_MAXUINT32

/* A partition that the edition has in this shard, or that a write has named. */
typedef struct {
  char *name;
  guint32 first_piece, n_pieces;
  gboolean is_passed_over;
} PsShelf;

/* A slice of the edition. */
typedef struct {
  PsSlice slice;
  const PsShelf *shelf;
  guint64 *dead; /* with every kill so far; NULL before the first */
  /* With the kills that the last view had; NULL until a view has had one. */
  GBytes *shown;
  PsSlice shown_slice;
  /* While the pins of one call hold it. */
  const PsKeyIndex *keys;
} PsPiece;

/* One state of a record. Its bytes last as long as the overlay. */
typedef struct {
  const PsShelf *shelf;
  const char *key;
  const guint8 *cells;
  guint32 key_bytes, cell_bytes;
  guint32 hash;
  guint32 killed_by; /* the number of kills with its own; G_MAXUINT32 while it lives */
} PsOverlayRow;

typedef struct {
  guint32 piece; /* PS_NO_PIECE for a row */
  guint32 position;
} PsKill;

/* How far an entry took the overlay. */
typedef struct {
  gint64 position_us;
  guint32 n_rows, n_kills;
} PsStep;

struct PsOverlay {
  PsOverlaySource source;
  PsVersion *edition;
  guint shard;
  PsReplayScope scope;

  GMutex lock; /* the rest */
  gint64 reached_us;
  gint64 active_us; /* when it last grew, by the monotonic clock */
  guint64 weight;
  GError *failure; /* that left an entry half replayed */
  GHashTable *shelves;
  GArray *pieces, *rows, *kills, *steps;
  guint32 *slots; /* each record's last row, plus 1 */
  guint32 n_slots, n_records;
  GPtrArray *entries;   /* GBytes that rows point into, */
  GStringChunk *merged; /* and the rows that updates made */

  GPtrArray *runs;       /* see ps-runs.c */
  guint32 n_kills_shown; /* by the pieces */
};

static inline PsOverlayRow *ps_overlay_row(const PsOverlay *overlay, guint32 index) {
  return &g_array_index(overlay->rows, PsOverlayRow, index);
}

static inline PsPiece *ps_overlay_piece(const PsOverlay *overlay, guint32 index) {
  return &g_array_index(overlay->pieces, PsPiece, index);
}

static inline const PsKill *ps_overlay_kill(const PsOverlay *overlay, guint32 index) {
  return &g_array_index(overlay->kills, PsKill, index);
}

static inline PsDatabase *ps_overlay_database(const PsOverlay *overlay) {
  return overlay->source.store->shards[overlay->shard];
}

/* All need the lock. */

/* ps-overlay.c */

/* Returns: the last step at or before @position_us. */
PsStep ps_overlay_step_at(const PsOverlay *overlay, gint64 position_us);

/* Adds @rows to @draft, or fails if one lives and has a value that its column cannot hold. For
 * copies of rows it needs no lock. */
gboolean ps_overlay_draft_rows(const PsOverlayRow *rows, guint32 n_rows, PsSegmentDraft *draft,
                               GError **error);

/* ps-masks.c */

/* Brings each piece's shown slice to the first @n_kills kills. */
gboolean ps_overlay_show_kills(PsOverlay *overlay, guint32 n_kills, GError **error);

/* ps-runs.c */

GPtrArray *ps_runs_new(void);
gboolean ps_overlay_view_rows(PsOverlay *overlay, PsStep step, PsSliceFunc visit, gpointer data,
                              GPtrArray *held, GError **error);
