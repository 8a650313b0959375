#include "storage/cells/ps-upkeep.h"

#include "storage/cells/ps-cells-private.h"

enum {
  WAKE_PERIOD_US = G_USEC_PER_SEC,
  /* A table rests this many times as long as its last sweep took, and a minute at least. */
  REST_FACTOR = 100,
  MIN_REST_MS = 60 * 1000,
  GUESSED_BYTES_PER_MS = 20000, /* of a sweep, until one has been timed */
  /* Surplus versions stay about as long as in HBase, which drops them when it flushes. */
  SURPLUS_AFTER_BYTES = 128 << 20,
  SURPLUS_AFTER_MS = 3600 * 1000,
  /* Unless asked, files are rewritten only for this much; RocksDB sees to less in its own time. */
  WORTHWHILE_BYTES = 1 << 20,
  WORTHWHILE_SHARE = 4,
  WORTHWHILE_TOMBSTONES = 2000, /* enough to slow a read that must step over them */
};

/* What is known of a table since its last sweep. */
typedef struct {
  gboolean is_changed, is_requested;
  PsSweepDepth requested_depth;
  guint64 n_written_bytes, n_kept_bytes;
  gint64 rested_ms, next_death_ms, next_surplus_ms;
} Notes;

struct PsUpkeep {
  PsCells *cells;
  GThread *thread;
  GMutex lock; /* the rest; never held while another is taken */
  GCond is_wanted;
  GHashTable *notes; /* table id -> Notes */
  gboolean has_dropped, has_requests;
  _Atomic gboolean is_stopping;
};

static gint64 now_ms(void) {
  return g_get_real_time() / 1000;
}

static void report(const GError *error) {
  g_printerr("promsel: cannot free unused space: %s\n", error->message);
}

static Notes *notes_on(PsUpkeep *upkeep, guint32 id) {
  Notes *notes = g_hash_table_lookup(upkeep->notes, GUINT_TO_POINTER(id));
  if (notes == NULL) {
    notes = g_new(Notes, 1);
    *notes = (Notes){.rested_ms = now_ms() + MIN_REST_MS, PS_LATEST, PS_LATEST};
    g_hash_table_insert(upkeep->notes, GUINT_TO_POINTER(id), notes);
  }
  return notes;
}

void ps_upkeep_note_writes(PsUpkeep *upkeep, const PsCellTable *table, guint64 n_bytes) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
  Notes *notes = notes_on(upkeep, table->id);
  notes->is_changed = TRUE;
  notes->n_written_bytes += n_bytes;
}

void ps_upkeep_note_dropped(PsUpkeep *upkeep) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
  upkeep->has_dropped = TRUE;
}

void ps_upkeep_request(PsUpkeep *upkeep, const PsCellTable *table, PsSweepDepth depth) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
  Notes *notes = notes_on(upkeep, table->id);
  notes->requested_depth = MAX(notes->requested_depth, depth);
  notes->is_requested = upkeep->has_requests = TRUE;
  g_cond_signal(&upkeep->is_wanted);
}

/* The keys of the tables from @first up to @end. */
typedef struct {
  guint32 ids[2];
} Span;

static Span span_of(guint32 first, guint32 end) {
  return (Span){{GUINT32_TO_BE(first), GUINT32_TO_BE(end)}};
}

#define BOUNDS(span)                                                    \
  (PsBlob){(const guint8 *)&(span).ids[0], sizeof(guint32)}, (PsBlob) { \
    (const guint8 *)&(span).ids[1], sizeof(guint32)                     \
  }

/* Sets @id to the first table from @id on that has an entry in @live, or to 0. */
static gboolean find_stored_table(PsLive *live, guint32 *id, GError **error) {
  Span span = span_of(*id, G_MAXUINT32);
  PsLiveIterator iterator;
  ps_live_iterator_open(&iterator, live, BOUNDS(span), PS_LIVE_SWEEP);
  ps_live_iterator_seek(&iterator, (PsBlob){(const guint8 *)span.ids, sizeof(guint32)});
  *id = iterator.key.bytes != NULL ? ps_entry_key_table(iterator.key) : 0;
  return ps_live_iterator_close(&iterator, error);
}

static gboolean has_id(gconstpointer table, gconstpointer id) {
  return ((const PsCellTable *)table)->id == GPOINTER_TO_UINT(id);
}

/* It looks at what is stored, so it also finishes what a crash cut short. */
static gboolean remove_dropped_tables(PsUpkeep *upkeep, PsCellShard *shard, GError **error) {
  PsLive *live = shard->live;
  for (guint32 id = 1; !upkeep->is_stopping; id++) {
    if (!find_stored_table(live, &id, error)) return FALSE;
    if (id == 0) break;
    /* Listed after its entry was seen, so a table that is missing is not merely new. */
    g_autoptr(GPtrArray) tables = ps_cells_tables(upkeep->cells);
    if (g_ptr_array_find_with_equal_func(tables, GUINT_TO_POINTER(id), has_id, NULL)) continue;
    Span span = span_of(id, id + 1);
    g_autoptr(PsLiveBatch) batch = ps_live_batch_new();
    ps_live_batch_delete_range(batch, BOUNDS(span));
    g_mutex_lock(&shard->lock);
    gboolean is_removed = ps_live_write(live, batch, error);
    g_mutex_unlock(&shard->lock);
    if (!is_removed) return FALSE;
    ps_live_compact(live, BOUNDS(span));
  }
  return TRUE;
}

static gboolean sweep_shard(PsUpkeep *upkeep, PsCellShard *shard, const PsCellTable *table,
                            PsSweep *sweep, GError **error) {
  while (!sweep->is_done && !upkeep->is_stopping) {
    g_mutex_lock(&shard->lock);
    gint64 start_us = g_get_monotonic_time();
    g_autoptr(PsCellTable) current = ps_cells_table(upkeep->cells, table->name, NULL);
    gboolean is_there = current != NULL && current->id == table->id;
    gboolean is_swept = !is_there || ps_sweep_step(sweep, shard->live, current, now_ms(), error);
    g_mutex_unlock(&shard->lock);
    if (!is_there || !is_swept) return is_swept;
    /* Writers get at least half of the time. */
    if (!sweep->is_done) g_usleep(g_get_monotonic_time() - start_us);
  }
  return TRUE;
}

/* Sweeps every shard, and fills in what @found then knows. */
static gboolean sweep_table(PsUpkeep *upkeep, const PsCellTable *table, PsSweepDepth depth,
                            gboolean is_requested, Notes *found, GError **error) {
  PsCells *cells = upkeep->cells;
  guint n_shards = cells->store->n_shards;
  for (guint i = 0; i < n_shards; i++) {
    g_auto(PsSweep) sweep;
    ps_sweep_init(&sweep);
    sweep.depth = depth;
    /* Rows are hashed to shards, so one is a fair sample of them all. */
    sweep.max_region_bytes = i == 0 ? table->max_region_bytes / n_shards : 0;
    if (!sweep_shard(upkeep, cells->shards[i], table, &sweep, error) ||
        (sweep.splits->len > 0 && !ps_cells_add_splits(cells, table, sweep.splits, error)))
      return FALSE;
    Span span = span_of(table->id, table->id + 1);
    if (is_requested ||
        sweep.n_removed_bytes >= MAX(WORTHWHILE_BYTES, sweep.n_kept_bytes / WORTHWHILE_SHARE))
      ps_live_compact(cells->lives[i], BOUNDS(span));
    else if (sweep.n_tombstones >= WORTHWHILE_TOMBSTONES)
      ps_live_flush(cells->lives[i]);
    found->n_kept_bytes += sweep.n_kept_bytes;
    found->next_death_ms = MIN(found->next_death_ms, sweep.next_death_ms);
    found->next_surplus_ms = MIN(found->next_surplus_ms, sweep.next_surplus_ms);
  }
  return TRUE;
}

/* Returns: whether the table is due, and if so starts its notes afresh. */
static gboolean claim(PsUpkeep *upkeep, guint32 id, PsSweepDepth *depth, gboolean *is_requested) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
  Notes *notes = notes_on(upkeep, id);
  gint64 now = now_ms();
  gboolean is_rested = now >= notes->rested_ms;
  /* Waiting until it could have doubled keeps the work in proportion to the writes. */
  gboolean has_surplus = notes->n_written_bytes >= MAX(SURPLUS_AFTER_BYTES, notes->n_kept_bytes) ||
                         (is_rested && notes->next_surplus_ms <= now - SURPLUS_AFTER_MS);
  if (!notes->is_requested && !has_surplus &&
      !(is_rested && (notes->is_changed || notes->next_death_ms < now)))
    return FALSE;
  *depth = MAX(notes->requested_depth, has_surplus ? PS_SWEEP_SURPLUS : PS_SWEEP_DEAD);
  *is_requested = notes->is_requested;
  notes->is_requested = notes->is_changed = FALSE;
  notes->requested_depth = PS_SWEEP_DEAD;
  if (*depth > PS_SWEEP_DEAD) {
    notes->n_written_bytes = 0;
    notes->next_surplus_ms = PS_LATEST;
  }
  return TRUE;
}

static void tend(PsUpkeep *upkeep, const PsCellTable *table) {
  PsSweepDepth depth;
  gboolean is_requested;
  if (!claim(upkeep, table->id, &depth, &is_requested)) return;
  gint64 start_us = g_get_monotonic_time();
  Notes found = {.next_death_ms = PS_LATEST, .next_surplus_ms = PS_LATEST};
  g_autoptr(GError) error = NULL;
  if (!sweep_table(upkeep, table, depth, is_requested, &found, &error)) report(error);
  gint64 n_spent_ms = (g_get_monotonic_time() - start_us) / 1000;

  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
  Notes *notes = notes_on(upkeep, table->id);
  notes->is_changed = notes->is_changed || error != NULL;
  notes->n_kept_bytes = found.n_kept_bytes;
  notes->rested_ms = now_ms() + MAX(MIN_REST_MS, REST_FACTOR * n_spent_ms);
  notes->next_death_ms = found.next_death_ms;
  notes->next_surplus_ms = MIN(notes->next_surplus_ms, found.next_surplus_ms);
}

/* What happened before the start is unknown, so every table is due after its first rest. */
static void note_stored_tables(PsUpkeep *upkeep) {
  PsCells *cells = upkeep->cells;
  g_autoptr(GPtrArray) tables = ps_cells_tables(cells);
  for (guint i = 0; i < tables->len; i++) {
    const PsCellTable *table = tables->pdata[i];
    Span span = span_of(table->id, table->id + 1);
    guint64 n_bytes = ps_live_size(cells->lives[0], BOUNDS(span)) * cells->store->n_shards;
    Notes *notes = notes_on(upkeep, table->id);
    notes->is_changed = TRUE;
    notes->n_kept_bytes = n_bytes;
    notes->rested_ms += (gint64)(REST_FACTOR * (n_bytes / GUESSED_BYTES_PER_MS));
  }
}

static gboolean is_of_no_table(gpointer id, G_GNUC_UNUSED gpointer notes, gpointer tables) {
  return !g_ptr_array_find_with_equal_func(tables, id, has_id, NULL);
}

static void clear_up_drops(PsUpkeep *upkeep) {
  PsCells *cells = upkeep->cells;
  for (guint i = 0; i < cells->store->n_shards; i++) {
    g_autoptr(GError) error = NULL;
    if (!remove_dropped_tables(upkeep, cells->shards[i], &error)) report(error);
  }
  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&cells->change_lock);
  g_autoptr(GPtrArray) tables = ps_cells_tables(cells);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
  g_hash_table_foreach_remove(upkeep->notes, is_of_no_table, tables);
}

/* Returns: whether tables have been dropped. */
static gboolean wait_for_work(PsUpkeep *upkeep) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
  if (!upkeep->has_requests && !upkeep->is_stopping)
    g_cond_wait_until(&upkeep->is_wanted, &upkeep->lock, g_get_monotonic_time() + WAKE_PERIOD_US);
  gboolean has_dropped = upkeep->has_dropped;
  upkeep->has_dropped = upkeep->has_requests = FALSE;
  return has_dropped;
}

static gpointer work(gpointer data) {
  PsUpkeep *upkeep = data;
  while (!upkeep->is_stopping) {
    if (wait_for_work(upkeep)) clear_up_drops(upkeep);
    g_autoptr(GPtrArray) tables = ps_cells_tables(upkeep->cells);
    for (guint i = 0; i < tables->len && !upkeep->is_stopping; i++) tend(upkeep, tables->pdata[i]);
  }
  return NULL;
}

PsUpkeep *ps_upkeep_start(PsCells *cells) {
  PsUpkeep *upkeep = g_new0(PsUpkeep, 1);
  upkeep->cells = cells;
  upkeep->notes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  upkeep->has_dropped = TRUE;
  note_stored_tables(upkeep);
  upkeep->thread = g_thread_new("upkeep", work, upkeep);
  return upkeep;
}

void ps_upkeep_stop(PsUpkeep *upkeep) {
  g_mutex_lock(&upkeep->lock);
  upkeep->is_stopping = TRUE;
  g_cond_signal(&upkeep->is_wanted);
  g_mutex_unlock(&upkeep->lock);
  for (guint i = 0; i < upkeep->cells->store->n_shards; i++)
    ps_live_interrupt(upkeep->cells->lives[i]);
  g_thread_join(upkeep->thread);
  g_hash_table_unref(upkeep->notes);
  g_free(upkeep);
}
