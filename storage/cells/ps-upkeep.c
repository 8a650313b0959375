#include "storage/cells/ps-upkeep.h"

#include <stdatomic.h>

#include "storage/cells/ps-cells-private.h"
#include "storage/value/ps-event.h"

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
  GMutex lock; /* the rest; only the catalog's in-memory lock is taken under it */
  GCond is_wanted, is_given_back;
  GThread *thread;
  PsCellShard *shards[PS_MAX_SHARDS];
  PsCellShard *borrowed;        /* by the thread */
  _Atomic gboolean is_recalled; /* that one, so work on it is to end */
  GHashTable *notes;            /* table id -> Notes */
  gboolean has_dropped, has_requests;
  _Atomic gboolean is_stopping;
};

static gint64 now_ms(void) {
  return g_get_real_time() / 1000;
}

static void report(const GError *error) {
  if (!ps_error_is_transient(error))
    ps_tell(PS_WARNING, "upkeep_failed", "cannot free unused space: %s", error->message);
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

/* Returns: NULL if that shard is not here. */
static PsCellShard *borrow(PsUpkeep *upkeep, guint index) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
  upkeep->is_recalled = FALSE;
  return upkeep->borrowed = upkeep->shards[index];
}

static void give_back(PsUpkeep *upkeep) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
  upkeep->borrowed = NULL;
  g_cond_broadcast(&upkeep->is_given_back);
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

static void compact_table(PsLive *live, guint32 id) {
  Span span = span_of(id, id + 1);
  ps_live_compact(live, BOUNDS(span), NULL); /* only space is at stake */
}

/* It looks at what is stored, so it also finishes what a crash cut short. */
static gboolean remove_dropped_tables(PsUpkeep *upkeep, PsCellShard *shard, GError **error) {
  PsLive *live = shard->live;
  for (guint32 id = 1; !upkeep->is_recalled; id++) {
    if (!find_stored_table(live, &id, error)) return FALSE;
    if (id == 0) break;
    if (!ps_cell_catalog_has_dropped(upkeep->cells, id)) continue;
    if (!ps_cell_shard_drop_table(shard, id, error)) return FALSE;
    compact_table(live, id);
  }
  /* Those that another replica found first. */
  for (guint32 id; (id = GPOINTER_TO_UINT(g_async_queue_try_pop(shard->dropped))) != 0;)
    compact_table(live, id);
  return TRUE;
}

static gboolean sweep_shard(PsUpkeep *upkeep, PsCellShard *shard, const PsCellTable *table,
                            PsSweep *sweep, GError **error) {
  while (!sweep->is_done && !upkeep->is_recalled) {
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

/* Every replica looks for what could go, and whichever is first has the log remove it from all. */
static gboolean sweep_replica(PsUpkeep *upkeep, PsCellShard *shard, const PsCellTable *table,
                              PsSweep *sweep, GError **error) {
  PsCellRouter *router = upkeep->cells->router;
  if (!shard->log->catch_up(shard->log, error)) return FALSE;
  g_mutex_lock(&shard->lock);
  guint64 n_applied = shard->position.n_applied;
  g_mutex_unlock(&shard->lock);
  if (!router->refresh(router, error)) return FALSE;
  while (!sweep->is_done && !upkeep->is_recalled) {
    g_autoptr(PsCellTable) current = ps_cells_table(upkeep->cells, table->name, NULL);
    if (current == NULL || current->id != table->id) break;
    if (!ps_cell_log_sweep(shard, sweep, current, n_applied, error)) return FALSE;
  }
  sweep->n_removed_bytes = atomic_exchange(&shard->n_swept_bytes, 0);
  sweep->n_tombstones = atomic_exchange(&shard->n_swept_entries, 0);
  return TRUE;
}

static void shrink_files(PsLive *live, const PsCellTable *table, const PsSweep *sweep,
                         gboolean is_requested) {
  if (is_requested ||
      sweep->n_removed_bytes >= MAX(WORTHWHILE_BYTES, sweep->n_kept_bytes / WORTHWHILE_SHARE))
    compact_table(live, table->id);
  else if (sweep->n_tombstones >= WORTHWHILE_TOMBSTONES)
    ps_live_flush(live, NULL);
}

/* Sweeps every shard that is here, and fills in what @found then knows. */
static gboolean sweep_table(PsUpkeep *upkeep, const PsCellTable *table, PsSweepDepth depth,
                            gboolean is_requested, Notes *found, GError **error) {
  PsCells *cells = upkeep->cells;
  guint n_shards = cells->store->n_shards;
  for (guint i = 0; i < n_shards; i++) {
    PsCellShard *shard = borrow(upkeep, i);
    if (shard == NULL) continue;
    g_auto(PsSweep) sweep;
    ps_sweep_init(&sweep);
    sweep.depth = depth;
    /* Rows are hashed to shards, so one is a fair sample of them all. */
    sweep.max_region_bytes = i == 0 ? table->max_region_bytes / n_shards : 0;
    gboolean is_swept =
        (shard->log != NULL ? sweep_replica : sweep_shard)(upkeep, shard, table, &sweep, error);
    if (is_swept) shrink_files(shard->live, table, &sweep, is_requested);
    give_back(upkeep); /* first, as it may be recalled under the registry's lock */
    if (!is_swept ||
        (sweep.splits->len > 0 && !ps_cells_add_splits(cells, table, sweep.splits, error)))
      return FALSE;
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
  if (is_requested && error != NULL && ps_error_is_transient(error)) {
    notes->is_requested = TRUE;
    notes->requested_depth = MAX(notes->requested_depth, depth);
  }
  notes->n_kept_bytes = found.n_kept_bytes;
  notes->rested_ms = now_ms() + MAX(MIN_REST_MS, REST_FACTOR * n_spent_ms);
  notes->next_death_ms = found.next_death_ms;
  notes->next_surplus_ms = MIN(notes->next_surplus_ms, found.next_surplus_ms);
}

/* What happened to a shard before it came is unknown, so every table is due after a rest. */
static void note_stored_tables(PsUpkeep *upkeep, PsLive *live) {
  g_autoptr(GPtrArray) tables = ps_cells_tables(upkeep->cells);
  for (guint i = 0; i < tables->len; i++) {
    const PsCellTable *table = tables->pdata[i];
    Span span = span_of(table->id, table->id + 1);
    guint64 n_bytes = ps_live_size(live, BOUNDS(span));
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
    Notes *notes = notes_on(upkeep, table->id);
    notes->is_changed = TRUE;
    notes->n_kept_bytes += n_bytes;
    notes->rested_ms += (gint64)(REST_FACTOR * (n_bytes / GUESSED_BYTES_PER_MS));
  }
}

static gboolean is_of_no_table(gpointer id, G_GNUC_UNUSED gpointer notes, gpointer cells) {
  return ps_cell_catalog_has_dropped(cells, GPOINTER_TO_UINT(id));
}

static void clear_up_drops(PsUpkeep *upkeep) {
  for (guint i = 0; i < upkeep->cells->store->n_shards; i++) {
    PsCellShard *shard = borrow(upkeep, i);
    g_autoptr(GError) error = NULL;
    if (shard != NULL && !remove_dropped_tables(upkeep, shard, &error)) report(error);
    give_back(upkeep);
    if (error != NULL && ps_error_is_transient(error)) ps_upkeep_note_dropped(upkeep);
  }
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
  g_hash_table_foreach_remove(upkeep->notes, is_of_no_table, upkeep->cells);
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
  PsCellRouter *router = upkeep->cells->router;
  while (!upkeep->is_stopping) {
    if (wait_for_work(upkeep)) clear_up_drops(upkeep);
    if (router != NULL && !router->is_confirmed(router)) continue;
    g_autoptr(GPtrArray) tables = ps_cells_tables(upkeep->cells);
    for (guint i = 0; i < tables->len && !upkeep->is_stopping; i++) tend(upkeep, tables->pdata[i]);
  }
  return NULL;
}

PsUpkeep *ps_upkeep_new(PsCells *cells) {
  PsUpkeep *upkeep = g_new0(PsUpkeep, 1);
  upkeep->cells = cells;
  upkeep->notes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  return upkeep;
}

void ps_upkeep_add_shard(PsUpkeep *upkeep, guint index, PsCellShard *shard) {
  note_stored_tables(upkeep, shard->live);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
  upkeep->shards[index] = shard;
  upkeep->has_dropped = TRUE;
  if (upkeep->thread == NULL) upkeep->thread = g_thread_new("upkeep", work, upkeep);
}

void ps_upkeep_remove_shard(PsUpkeep *upkeep, guint index) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&upkeep->lock);
  PsCellShard *shard = g_steal_pointer(&upkeep->shards[index]);
  if (shard == NULL || shard != upkeep->borrowed) return;
  upkeep->is_recalled = TRUE;
  g_mutex_unlock(&upkeep->lock);
  ps_live_interrupt(shard->live);
  g_mutex_lock(&upkeep->lock);
  while (upkeep->borrowed == shard) g_cond_wait(&upkeep->is_given_back, &upkeep->lock);
}

void ps_upkeep_stop(PsUpkeep *upkeep) {
  g_mutex_lock(&upkeep->lock);
  upkeep->is_stopping = TRUE;
  g_cond_signal(&upkeep->is_wanted);
  g_mutex_unlock(&upkeep->lock);
  for (guint i = 0; i < upkeep->cells->store->n_shards; i++) ps_upkeep_remove_shard(upkeep, i);
  g_clear_pointer(&upkeep->thread, g_thread_join);
}

void ps_upkeep_free(PsUpkeep *upkeep) {
  g_hash_table_unref(upkeep->notes);
  g_free(upkeep);
}
