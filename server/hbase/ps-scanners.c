#include "server/hbase/ps-scanners.h"

#include <malloc.h>

#include "server/watch/ps-meters.h"
#include "storage/value/ps-memory.h"

enum {
  ID_TICK_US = 10,           /* so an id comes round again after six hours */
  MIN_SWEEP_GAP_US = 100000, /* scanners that lapse close together are freed together */
  TRIM_AFTER_BYTES = 1 << 20,
  MAX_BYTES = 1 << 30,
  SHARE_OF_CAP = 16,
};

typedef struct {
  PsScanner scanner; /* first, so that one pointer is both */
  GList link;        /* in scanners->idle, unless it is borrowed */
  gint32 id;
  gboolean is_borrowed;
  gint64 deadline_us;
  gsize n_bytes;
} Entry;

struct PsScanners {
  gint64 lease_ms;
  gsize max_bytes;
  GThread *sweeper;
  GMutex lock; /* guards the rest, and each entry but for a borrowed one's scanner */
  GCond given_back, stopping;
  GHashTable *by_id;
  GQueue idle; /* by deadline */
  gsize n_bytes;
  gint64 last_tick;
  gboolean is_stopping;
};

void ps_scanner_clear(PsScanner *scanner) {
  g_clear_pointer(&scanner->table, g_free);
  g_clear_pointer(&scanner->scan, ps_cell_scan_free);
}

static gsize bytes_of(const PsScanner *scanner) {
  return sizeof(Entry) + strlen(scanner->table) + ps_cell_scan_bytes(scanner->scan);
}

static gint64 lease_from_now(const PsScanners *scanners) {
  return g_get_monotonic_time() + scanners->lease_ms * G_TIME_SPAN_MILLISECOND;
}

static void make_idle(PsScanners *scanners, Entry *entry, gsize n_bytes) {
  scanners->n_bytes += n_bytes - entry->n_bytes;
  entry->n_bytes = n_bytes;
  entry->is_borrowed = FALSE;
  entry->deadline_us = lease_from_now(scanners);
  g_queue_push_tail_link(&scanners->idle, &entry->link);
}

/* Moves an idle @entry to @ended, which is freed outside the lock. */
static void end(PsScanners *scanners, Entry *entry, GQueue *ended) {
  g_hash_table_remove(scanners->by_id, &entry->id);
  ps_meters.n_scanners--;
  scanners->n_bytes -= entry->n_bytes;
  g_queue_unlink(&scanners->idle, &entry->link);
  g_queue_push_tail_link(ended, &entry->link);
}

/* Returns: the bytes that they held. */
static gsize free_entries(GQueue *entries) {
  gsize n_bytes = 0;
  for (GList *link; (link = g_queue_pop_head_link(entries)) != NULL;) {
    Entry *entry = link->data;
    n_bytes += entry->n_bytes;
    ps_scanner_clear(&entry->scanner);
    g_free(entry);
  }
  return n_bytes;
}

/* Waits for scanners to lapse, and moves them to @ended. Returns: FALSE once it is time to stop. */
static gboolean await_lapsed(PsScanners *scanners, GQueue *ended) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scanners->lock);
  Entry *next = g_queue_peek_head(&scanners->idle);
  gint64 wake_us = next != NULL ? next->deadline_us : lease_from_now(scanners);
  if (scanners->is_stopping) return FALSE;
  g_cond_wait_until(&scanners->stopping, &scanners->lock, wake_us + MIN_SWEEP_GAP_US);
  gint64 now_us = g_get_monotonic_time();
  while ((next = g_queue_peek_head(&scanners->idle)) != NULL && next->deadline_us <= now_us)
    end(scanners, next, ended);
  return TRUE;
}

static gpointer sweep(gpointer data) {
  GQueue ended = G_QUEUE_INIT;
  gsize n_freed_bytes = 0;
  while (await_lapsed(data, &ended)) {
    n_freed_bytes += free_entries(&ended);
    if (n_freed_bytes < TRIM_AFTER_BYTES) continue;
    malloc_trim(0); /* such small blocks would otherwise stay with the process */
    n_freed_bytes = 0;
  }
  return NULL;
}

PsScanners *ps_scanners_new(gint64 lease_ms) {
  PsScanners *scanners = g_new0(PsScanners, 1);
  scanners->lease_ms = lease_ms;
  scanners->max_bytes = ps_memory_within_cap(MAX_BYTES, SHARE_OF_CAP);
  g_mutex_init(&scanners->lock);
  g_cond_init(&scanners->given_back);
  g_cond_init(&scanners->stopping);
  scanners->by_id = g_hash_table_new(g_int_hash, g_int_equal);
  scanners->sweeper = g_thread_new("scanner-leases", sweep, scanners);
  return scanners;
}

void ps_scanners_free(PsScanners *scanners) {
  g_mutex_lock(&scanners->lock);
  scanners->is_stopping = TRUE;
  g_cond_signal(&scanners->stopping);
  g_mutex_unlock(&scanners->lock);
  g_thread_join(scanners->sweeper);
  g_hash_table_unref(scanners->by_id);
  free_entries(&scanners->idle);
  g_cond_clear(&scanners->given_back);
  g_cond_clear(&scanners->stopping);
  g_mutex_clear(&scanners->lock);
  g_free(scanners);
}

gint64 ps_scanners_lease_ms(const PsScanners *scanners) {
  return scanners->lease_ms;
}

/* Never 0, which some clients take for "no scanner". */
static gint32 next_id(PsScanners *scanners) {
  gint64 now = g_get_real_time() / ID_TICK_US;
  gint32 id = 0;
  while (id == 0 || g_hash_table_contains(scanners->by_id, &id)) {
    scanners->last_tick = MAX(scanners->last_tick + 1, now);
    id = (gint32)(scanners->last_tick & G_MAXINT32);
  }
  return id;
}

gboolean ps_scanners_open(PsScanners *scanners, PsScanner *scanner, gint32 *id, GError **error) {
  gsize n_bytes = bytes_of(scanner);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scanners->lock);
  guint n_open = g_hash_table_size(scanners->by_id);
  if (n_open >= PS_MAX_SCANNERS || scanners->n_bytes + n_bytes > scanners->max_bytes)
    return ps_fail(error, PS_ERROR_UNAVAILABLE,
                   "%u scanners are open and hold %zu MiB, which leaves no room for another; close "
                   "each one after use, or start the server with a shorter --scanner-lease",
                   n_open, scanners->n_bytes >> 20);
  Entry *entry = g_new(Entry, 1);
  *entry = (Entry){.scanner = *scanner, .link.data = entry, .id = next_id(scanners)};
  *scanner = (PsScanner){0};
  g_hash_table_insert(scanners->by_id, &entry->id, entry);
  ps_meters.n_scanners++;
  make_idle(scanners, entry, n_bytes);
  *id = entry->id;
  return TRUE;
}

static Entry *await_idle(PsScanners *scanners, gint32 id) {
  Entry *entry = NULL;
  while ((entry = g_hash_table_lookup(scanners->by_id, &id)) != NULL && entry->is_borrowed)
    g_cond_wait(&scanners->given_back, &scanners->lock);
  return entry;
}

PsScanner *ps_scanners_borrow(PsScanners *scanners, gint32 id) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scanners->lock);
  Entry *entry = await_idle(scanners, id);
  if (entry == NULL) return NULL;
  entry->is_borrowed = TRUE;
  g_queue_unlink(&scanners->idle, &entry->link);
  return &entry->scanner;
}

/* Returns: FALSE, with @entry still borrowed, if it has grown by more than there is room for. */
static gboolean take_back(PsScanners *scanners, Entry *entry, gboolean may_refuse) {
  gsize n_bytes = bytes_of(&entry->scanner);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scanners->lock);
  if (may_refuse && scanners->n_bytes - entry->n_bytes + n_bytes > scanners->max_bytes)
    return FALSE;
  make_idle(scanners, entry, n_bytes);
  g_cond_broadcast(&scanners->given_back);
  return TRUE;
}

gboolean ps_scanners_give_back(PsScanners *scanners, PsScanner *scanner, GError **error) {
  if (take_back(scanners, (Entry *)scanner, TRUE)) return TRUE;
  GError *failure = NULL;
  ps_set_error(
      &failure, PS_ERROR_LIMIT,
      "this scanner has to keep %zu MiB for its next fetch, and open scanners may hold %zu "
      "MiB in all; close others, then open a new one from the last row that you got",
      bytes_of(scanner) >> 20, scanners->max_bytes >> 20);
  ps_cell_scan_abandon(scanner->scan, g_error_copy(failure));
  take_back(scanners, (Entry *)scanner, FALSE);
  g_propagate_error(error, failure);
  return FALSE;
}

gboolean ps_scanners_close(PsScanners *scanners, gint32 id) {
  GQueue ended = G_QUEUE_INIT;
  g_mutex_lock(&scanners->lock);
  Entry *entry = await_idle(scanners, id);
  if (entry != NULL) end(scanners, entry, &ended);
  g_mutex_unlock(&scanners->lock);
  return free_entries(&ended) > 0;
}
