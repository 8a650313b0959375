#include "storage/cells/ps-merged-cursor.h"

#include "storage/cells/ps-cell-walk.h"
#include "storage/value/ps-waiter.h"

typedef struct {
  PsCellCursor cursor;
  const _Atomic gboolean *is_cancelled;
  PsWaiter *waiter; /* nullable */
  guint n_steps;
  gboolean is_reversed, has_started, is_deserted;
  PsCellWalk *current; /* has the row that was given last; the others are each at their next */
  PsCellWalk **unended;
  guint n_unended, n_walks;
  PsCellWalk walks[];
} Merged;

static gboolean must_stop(Merged *merged) {
  enum { STEPS_BETWEEN_LOOKS = 32 };
  if (++merged->n_steps % STEPS_BETWEEN_LOOKS == 0)
    merged->is_deserted = !ps_waiter_check(merged->waiter, g_get_monotonic_time(), NULL);
  return merged->is_deserted || *merged->is_cancelled;
}

/* Gives every unended walk a row that has not been given yet. */
static void refill(Merged *merged) {
  for (guint i = merged->n_unended; i-- > 0;) {
    PsCellWalk *walk = merged->unended[i];
    if ((walk == merged->current || !merged->has_started) && !ps_cell_walk_next_row(walk))
      merged->unended[i] = merged->unended[--merged->n_unended];
  }
  merged->has_started = TRUE;
  merged->current = NULL;
}

static PsBlob next_row(PsCellCursor *cursor) {
  Merged *merged = (Merged *)cursor;
  refill(merged);
  if (merged->n_unended == 0 || must_stop(merged)) return (PsBlob){0};
  PsCellWalk *nearest = merged->unended[0];
  for (guint i = 1; i < merged->n_unended; i++) {
    PsCellWalk *walk = merged->unended[i];
    int order = ps_blob_compare(ps_cell_walk_row_order(walk), ps_cell_walk_row_order(nearest));
    if (merged->is_reversed ? order > 0 : order < 0) nearest = walk;
  }
  merged->current = nearest;
  return ps_cell_walk_row(nearest);
}

static const PsFoundCell *next_cell(PsCellCursor *cursor) {
  Merged *merged = (Merged *)cursor;
  return must_stop(merged) ? NULL : ps_cell_walk_next_cell(merged->current);
}

static void skip_column(PsCellCursor *cursor) {
  ps_cell_walk_skip_column(((Merged *)cursor)->current);
}

static void skip_to_column(PsCellCursor *cursor, PsBlob qualifier) {
  ps_cell_walk_skip_to_column(((Merged *)cursor)->current, qualifier);
}

static void skip_to_row(PsCellCursor *cursor, PsBlob row) {
  Merged *merged = (Merged *)cursor;
  refill(merged);
  for (guint i = merged->n_unended; i-- > 0;)
    if (!ps_cell_walk_skip_to_row(merged->unended[i], row))
      merged->unended[i] = merged->unended[--merged->n_unended];
}

static gboolean close_cursor(PsCellCursor *cursor, GError **error) {
  Merged *merged = (Merged *)cursor;
  gboolean is_whole = ps_check_uncancelled(merged->is_cancelled, error) &&
                      ps_waiter_check(merged->waiter, 0, error);
  for (guint i = 0; i < merged->n_walks; i++)
    is_whole = ps_cell_walk_close(&merged->walks[i], is_whole ? error : NULL) && is_whole;
  g_free(merged->unended);
  g_free(merged);
  return is_whole;
}

PsCellCursor *ps_merged_cursor_open(PsLive *const *shards, guint n_shards, const PsCellTable *table,
                                    const PsCellRange *range, gint64 now_ms,
                                    const _Atomic gboolean *is_cancelled) {
  Merged *merged = g_malloc(sizeof *merged + n_shards * sizeof(PsCellWalk));
  *merged = (Merged){
      .cursor = {next_row, next_cell, skip_column, skip_to_column, skip_to_row,
                 .close = close_cursor},
      .is_cancelled = is_cancelled,
      .waiter = ps_waiter_current(),
      .is_reversed = range->is_reversed,
      .unended = g_new(PsCellWalk *, n_shards),
      .n_unended = n_shards,
      .n_walks = n_shards,
  };
  for (guint i = 0; i < n_shards; i++) {
    merged->unended[i] = &merged->walks[i];
    ps_cell_walk_open(&merged->walks[i], shards[i], table, range, now_ms);
  }
  return &merged->cursor;
}
