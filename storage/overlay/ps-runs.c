/* An overlay's rows as segments in memory. A *run* is a segment of some rows in a row, dead or not.
 * A reader makes one of the rows that no run has yet. In the background runs are merged: seldom
 * while writes keep coming, so that each row is encoded only a few times, and into few after. */
#include "storage/overlay/ps-overlay-private.h"
#include "storage/segment/ps-memory-segment.h"

enum {
  TINY_ROWS = 128,       /* a reader merges runs up to this size itself */
  PAIRED_ROWS = 1 << 15, /* a smaller run is scanned sooner than its pairs are made */
  BUSY_FAN_IN = 12,
  IDLE_GROWTH = 8,
  IDLE_US = 300000,
};

typedef struct {
  guint32 first_row, n_rows;
  guint64 id;
  GBytes *segment;
  PsPlacing placing;
  gboolean is_merging;
  /* The last mask that was shown, of all its rows; NULL if there has been none. */
  GBytes *dead;
  guint64 mask_id;
  guint32 n_kills;
} Run;

static void run_free(gpointer data) {
  Run *run = data;
  g_clear_pointer(&run->segment, g_bytes_unref);
  g_clear_pointer(&run->dead, g_bytes_unref);
  ps_placing_clear(&run->placing);
  g_free(run);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

GPtrArray *ps_runs_new(void) {
  return g_ptr_array_new_with_free_func(run_free);
}

static Run *run_at(const PsOverlay *overlay, guint index) {
  return overlay->runs->pdata[index];
}

static guint32 end_of_runs(const PsOverlay *overlay) {
  const Run *last = overlay->runs->len > 0 ? run_at(overlay, overlay->runs->len - 1) : NULL;
  return last != NULL ? last->first_row + last->n_rows : 0;
}

static PsSegmentDraft *draft_new(const PsOverlay *overlay) {
  return ps_segment_draft_new(overlay->edition->schema, overlay->source.store->cache);
}

static Run *run_new(PsSegmentDraft *draft, guint32 first_row, GError **error) {
  g_autoptr(Run) run = g_new(Run, 1);
  *run = (Run){first_row, ps_segment_draft_count(draft), .id = ps_memory_id_new()};
  PsSegmentInput input = ps_segment_draft_input(draft, run->id);
  input.omits_pairs = run->n_rows < PAIRED_ROWS;
  run->segment = ps_memory_segment_write(&input, &run->placing, error);
  return run->segment != NULL ? g_steal_pointer(&run) : NULL;
}

static gboolean cover_rows(PsOverlay *overlay, guint32 n_rows, GError **error) {
  while (end_of_runs(overlay) < n_rows) {
    guint n_kept = overlay->runs->len;
    guint32 first = end_of_runs(overlay);
    for (; n_kept > 0; n_kept--) {
      const Run *last = run_at(overlay, n_kept - 1);
      if (last->is_merging || n_rows - last->first_row > TINY_ROWS) break;
      first = last->first_row;
    }
    g_autoptr(PsSegmentDraft) draft = draft_new(overlay);
    Run *run = ps_overlay_draft_rows(ps_overlay_row(overlay, first),
                                     MIN(n_rows - first, PS_MAX_SEGMENT_RECORDS), draft, error)
                   ? run_new(draft, first, error)
                   : NULL;
    if (run == NULL) return FALSE;
    g_ptr_array_set_size(overlay->runs, (gint)n_kept);
    g_ptr_array_add(overlay->runs, run);
  }
  return TRUE;
}

static gsize mask_bytes(const Run *run) {
  return ps_bits_n_words(run->n_rows) * sizeof(guint64);
}

static guint64 *mask_anew(const PsOverlay *overlay, const Run *run, PsStep step) {
  guint64 *dead = g_malloc0(mask_bytes(run));
  for (guint32 i = 0, row = run->first_row; i < run->n_rows; i++, row++)
    if (row >= step.n_rows || ps_overlay_row(overlay, row)->killed_by <= step.n_kills)
      ps_bits_set(dead, run->placing.position_of[i]);
  return dead;
}

/* Returns: NULL if none of its rows is killed between its last mask and @step. */
static guint64 *mask_from_last(const PsOverlay *overlay, const Run *run, PsStep step) {
  guint64 *dead = NULL;
  for (guint32 i = MIN(run->n_kills, step.n_kills); i < MAX(run->n_kills, step.n_kills); i++) {
    const PsKill *kill = ps_overlay_kill(overlay, i);
    if (kill->piece != PS_NO_PIECE || kill->position - run->first_row >= run->n_rows) continue;
    if (dead == NULL) dead = g_memdup2(g_bytes_get_data(run->dead, NULL), mask_bytes(run));
    guint32 position = run->placing.position_of[kill->position - run->first_row];
    dead[position / 64] ^= (guint64)1 << position % 64;
  }
  return dead;
}

/* Returns: (transfer full). */
static GBytes *mask_at(const PsOverlay *overlay, Run *run, PsStep step, guint64 *mask_id) {
  if (step.n_rows < run->first_row + run->n_rows) {
    *mask_id = ps_memory_id_new();
    return g_bytes_new_take(mask_anew(overlay, run, step), mask_bytes(run));
  }
  guint64 *dead = (run->dead != NULL ? mask_from_last : mask_anew)(overlay, run, step);
  run->n_kills = step.n_kills;
  if (dead != NULL) {
    g_clear_pointer(&run->dead, g_bytes_unref);
    run->dead = g_bytes_new_take(dead, mask_bytes(run));
    run->mask_id = ps_memory_id_new();
  }
  *mask_id = run->mask_id;
  return g_bytes_ref(run->dead);
}

static void view_run(const PsOverlay *overlay, Run *run, PsStep step, PsSliceFunc visit,
                     gpointer data, GPtrArray *held) {
  guint64 mask_id;
  GBytes *mask = mask_at(overlay, run, step, &mask_id);
  const guint64 *dead = g_bytes_get_data(mask, NULL);
  for (guint32 i = 0; i < run->placing.header.n_ranges; i++) {
    const PsSegmentRange *range = &run->placing.header.ranges[i];
    PsSlice slice = {run->id, .shard = overlay->shard, range->start, range->n_records};
    slice.n_dead = ps_bits_count(dead, range->start, range->start + range->n_records);
    if (slice.n_dead > 0) {
      slice.mask_file = mask_id;
      slice.dead = dead + ps_slice_first_word(&slice);
    }
    visit(range->partition, &slice, data);
  }
  g_ptr_array_add(held, mask);
  g_ptr_array_add(held, g_bytes_ref(run->segment));
}

gboolean ps_overlay_view_rows(PsOverlay *overlay, PsStep step, PsSliceFunc visit, gpointer data,
                              GPtrArray *held, GError **error) {
  if (!cover_rows(overlay, step.n_rows, error)) return FALSE;
  for (guint i = 0; i < overlay->runs->len && run_at(overlay, i)->first_row < step.n_rows; i++)
    view_run(overlay, run_at(overlay, i), step, visit, data, held);
  return TRUE;
}

/* Returns: the first of the last few runs, if they are to be merged; else their number. */
static guint choose_merge(const PsOverlay *overlay) {
  gboolean is_idle = g_get_monotonic_time() - overlay->active_us > IDLE_US;
  guint chosen = overlay->runs->len;
  guint64 n_after = 0;
  for (guint i = overlay->runs->len; i-- > 0; n_after += run_at(overlay, i)->n_rows) {
    guint64 n_rows = run_at(overlay, i)->n_rows;
    if (n_rows + n_after > PS_MAX_SEGMENT_RECORDS) break;
    if (is_idle ? n_rows <= n_after * IDLE_GROWTH
                : n_rows * (BUSY_FAN_IN / 2) <= n_after && overlay->runs->len - i >= BUSY_FAN_IN)
      chosen = i;
  }
  return chosen;
}

/* Column by column, which is quicker than from the rows. It needs no lock. */
static Run *merge(const PsOverlay *overlay, Run *const *parts, guint n_parts) {
  g_autoptr(PsSegmentDraft) draft = draft_new(overlay);
  for (guint i = 0; i < n_parts; i++) {
    g_autofree guint32 *all = g_new(guint32, parts[i]->n_rows);
    for (guint32 k = 0; k < parts[i]->n_rows; k++) all[k] = k;
    if (!ps_segment_draft_add_stored(draft, NULL, parts[i]->id, all, parts[i]->n_rows, NULL))
      return NULL;
  }
  Run *run = run_new(draft, parts[0]->first_row, NULL);
  if (run == NULL) return NULL;
  g_autofree guint32 *of_input = run->placing.position_of;
  run->placing.position_of = g_new(guint32, run->n_rows);
  for (guint i = 0; i < n_parts; i++) {
    guint32 offset = parts[i]->first_row - run->first_row;
    for (guint32 k = 0; k < parts[i]->n_rows; k++)
      run->placing.position_of[offset + k] = of_input[offset + parts[i]->placing.position_of[k]];
  }
  return run;
}

gboolean ps_overlay_tidy(PsOverlay *overlay) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&overlay->lock);
  guint first = choose_merge(overlay), end = overlay->runs->len;
  if (first == end) return FALSE;
  g_autofree Run **parts =
      g_memdup2(&overlay->runs->pdata[first], (end - first) * sizeof(gpointer));
  run_at(overlay, end - 1)->is_merging = TRUE;

  g_mutex_unlock(&overlay->lock);
  Run *run = merge(overlay, parts, end - first);
  g_mutex_lock(&overlay->lock);

  run_at(overlay, end - 1)->is_merging = FALSE;
  if (run == NULL) return FALSE;
  g_ptr_array_remove_range(overlay->runs, first, end - first);
  g_ptr_array_insert(overlay->runs, (gint)first, run);
  return TRUE;
}
