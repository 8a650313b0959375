#include "server/cache/ps-memo.h"

#include <stdatomic.h>
#include <xxhash.h>

#include "storage/value/ps-error.h"

enum {
  LARGEST_SHARE = 4,       /* of the budget, so that one value cannot flush the rest */
  BOOKKEEPING_BYTES = 128, /* the key's header, a slot in the table, and the allocator's own */
  POPULAR_SECONDS = 3,
  LATELY_S = 60,
};
static const double max_jitter = 0.2;

struct PsMemo {
  gsize budget_bytes;
  GMutex lock;         /* the rest, and what pending entries have */
  GHashTable *pending; /* key -> its latest claim, a reference */
  GHashTable *entries; /* key -> a settled PsMemoEntry, a reference */
  GQueue kept;         /* those, most recently used first */
  gsize used_bytes;
};

struct PsMemoEntry {
  PsMemo *memo;
  GBytes *key;
  gint64 claimed_us, lapse_us;
  gint64 used_s; /* when it was last found */
  guint64 n_used_seconds;
  _Atomic gboolean is_settled;
  PsMemoOutcome outcome;
  GCond settled;
  GSList *sleepers; /* GSource */
  GList link;       /* in kept, if it has data */
};

static guint hash_key(gconstpointer key) {
  gsize length = 0;
  gconstpointer bytes = g_bytes_get_data((GBytes *)key, &length);
  return (guint)XXH3_64bits(bytes, length);
}

static GHashTable *table_new(void) {
  return g_hash_table_new_full(hash_key, g_bytes_equal, NULL, (GDestroyNotify)ps_memo_entry_unref);
}

PsMemo *ps_memo_new(gsize budget_bytes) {
  PsMemo *memo = g_new0(PsMemo, 1);
  memo->budget_bytes = budget_bytes;
  memo->pending = table_new();
  memo->entries = table_new();
  return memo;
}

void ps_memo_free(PsMemo *memo) {
  g_hash_table_unref(memo->pending);
  g_hash_table_unref(memo->entries);
  g_mutex_clear(&memo->lock);
  g_free(memo);
}

gsize ps_memo_used_bytes(PsMemo *memo) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&memo->lock);
  return memo->used_bytes;
}

PsMemoEntry *ps_memo_entry_ref(PsMemoEntry *entry) {
  return g_atomic_rc_box_acquire(entry);
}

static void entry_clear(gpointer data) {
  PsMemoEntry *entry = data;
  PsMemoOutcome *outcome = &entry->outcome;
  if (outcome->value != NULL && outcome->free_value != NULL) outcome->free_value(outcome->value);
  g_clear_error(&outcome->error);
  g_cond_clear(&entry->settled);
  g_bytes_unref(entry->key);
}

void ps_memo_entry_unref(PsMemoEntry *entry) {
  g_atomic_rc_box_release_full(entry, entry_clear);
}

const PsMemoOutcome *ps_memo_entry_outcome(const PsMemoEntry *entry) {
  return entry->is_settled ? &entry->outcome : NULL;
}

gint64 ps_memo_entry_lapse_us(const PsMemoEntry *entry) {
  return entry->lapse_us;
}

static gsize weigh(const PsMemoEntry *entry) {
  const GError *error = entry->outcome.error;
  return BOOKKEEPING_BYTES + sizeof *entry + g_bytes_get_size(entry->key) + entry->outcome.n_bytes +
         (error != NULL ? strlen(error->message) : 0);
}

static void uncharge(PsMemo *memo, PsMemoEntry *entry) {
  if (entry->link.data == NULL) return;
  g_queue_unlink(&memo->kept, &entry->link);
  memo->used_bytes -= weigh(entry);
}

static void evict(PsMemo *memo, PsMemoEntry *entry) {
  uncharge(memo, entry);
  g_hash_table_remove(memo->entries, entry->key);
}

static gboolean is_fresh(const PsMemoEntry *entry, gint64 max_age_us) {
  gint64 now_us = g_get_monotonic_time();
  return now_us < entry->lapse_us && now_us - entry->claimed_us < max_age_us;
}

static PsMemoEntry *use(PsMemo *memo, PsMemoEntry *entry) {
  gint64 now_s = g_get_monotonic_time() / G_TIME_SPAN_SECOND;
  entry->n_used_seconds += entry->used_s != now_s;
  entry->used_s = now_s;
  if (entry->link.data != NULL) {
    g_queue_unlink(&memo->kept, &entry->link);
    g_queue_push_head_link(&memo->kept, &entry->link);
  }
  return ps_memo_entry_ref(entry);
}

static PsMemoEntry *find(PsMemo *memo, GBytes *key, gint64 max_age_us) {
  PsMemoEntry *entry = g_hash_table_lookup(memo->entries, key);
  if (entry == NULL || !is_fresh(entry, max_age_us))
    entry = g_hash_table_lookup(memo->pending, key);
  return entry != NULL && is_fresh(entry, max_age_us) ? use(memo, entry) : NULL;
}

PsMemoEntry *ps_memo_find(PsMemo *memo, GBytes *key, gint64 max_age_us) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&memo->lock);
  return find(memo, key, max_age_us);
}

PsMemoEntry *ps_memo_claim(PsMemo *memo, GBytes *key, gint64 max_age_us, gboolean *is_mine) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&memo->lock);
  PsMemoEntry *entry = find(memo, key, max_age_us);
  *is_mine = entry == NULL;
  if (!*is_mine) return entry;
  entry = g_atomic_rc_box_new0(PsMemoEntry);
  entry->memo = memo;
  entry->key = g_bytes_ref(key);
  entry->claimed_us = g_get_monotonic_time();
  entry->lapse_us = PS_MEMO_FOREVER;
  g_hash_table_replace(memo->pending, entry->key, entry);
  return ps_memo_entry_ref(entry);
}

static gboolean is_given_up(const PsMemoOutcome *outcome) {
  return outcome->value == NULL && outcome->error == NULL;
}

/* A value is as old as the question that it answers. A failure is news when it comes, or else one
 * that took its whole lifetime to arrive would never be remembered. */
static gint64 choose_lapse(const PsMemoEntry *entry) {
  const PsMemoOutcome *outcome = &entry->outcome;
  gint64 from_us = outcome->error != NULL ? g_get_monotonic_time() : entry->claimed_us;
  if (outcome->lifetime_us > PS_MEMO_FOREVER - from_us) return PS_MEMO_FOREVER;
  double cut_us = (double)outcome->lifetime_us * g_random_double_range(0, max_jitter);
  return from_us + outcome->lifetime_us - (gint64)cut_us;
}

/* Only a value displaces a value that has not lapsed. */
static void keep_if_worthy(PsMemo *memo, PsMemoEntry *entry) {
  PsMemoEntry *old = g_hash_table_lookup(memo->entries, entry->key);
  if (old != NULL) {
    if (entry->outcome.value == NULL && old->outcome.value != NULL &&
        is_fresh(old, PS_MEMO_FOREVER))
      return;
    evict(memo, old);
  }
  gsize n_bytes = weigh(entry);
  if (is_given_up(&entry->outcome) || !is_fresh(entry, PS_MEMO_FOREVER) ||
      n_bytes > memo->budget_bytes / LARGEST_SHARE)
    return;
  while (memo->used_bytes + n_bytes > memo->budget_bytes) evict(memo, memo->kept.tail->data);
  g_hash_table_insert(memo->entries, entry->key, ps_memo_entry_ref(entry));
  entry->link.data = entry;
  g_queue_push_head_link(&memo->kept, &entry->link);
  memo->used_bytes += n_bytes;
}

static void wake(gpointer source) {
  g_source_set_ready_time(source, 0);
}

void ps_memo_settle(PsMemoEntry *entry, PsMemoOutcome outcome) {
  PsMemo *memo = entry->memo;
  g_mutex_lock(&memo->lock);
  g_assert(!entry->is_settled);
  entry->outcome = outcome;
  entry->lapse_us = choose_lapse(entry);
  entry->is_settled = TRUE;
  if (g_hash_table_lookup(memo->pending, entry->key) == entry) {
    keep_if_worthy(memo, entry);
    g_hash_table_remove(memo->pending, entry->key);
  }
  g_slist_free_full(g_steal_pointer(&entry->sleepers), wake);
  g_cond_broadcast(&entry->settled);
  g_mutex_unlock(&memo->lock);
}

const PsMemoOutcome *ps_memo_wait(PsMemoEntry *entry, gint64 deadline_us) {
  if (entry->is_settled) return &entry->outcome;
  GMutex *lock = &entry->memo->lock;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(lock);
  while (!entry->is_settled && g_cond_wait_until(&entry->settled, lock, deadline_us)) continue;
  return ps_memo_entry_outcome(entry);
}

void ps_memo_wake_when_settled(PsMemoEntry *entry, GSource *source) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&entry->memo->lock);
  if (entry->is_settled)
    wake(source);
  else
    entry->sleepers = g_slist_prepend(entry->sleepers, source);
}

void ps_memo_stop_waking(PsMemoEntry *entry, GSource *source) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&entry->memo->lock);
  entry->sleepers = g_slist_remove(entry->sleepers, source);
}

PsMemoEntry *ps_memo_get(PsMemo *memo, GBytes *key, gint64 max_age_us, gint64 deadline_us,
                         PsMemoFunc compute, gpointer data, gboolean *is_shared, GError **error) {
  for (;;) {
    gboolean is_mine = FALSE;
    g_autoptr(PsMemoEntry) entry = ps_memo_claim(memo, key, max_age_us, &is_mine);
    if (is_shared != NULL) *is_shared = !is_mine;
    if (is_mine) ps_memo_settle(entry, compute(data, error));
    const PsMemoOutcome *outcome = ps_memo_wait(entry, deadline_us);
    if (outcome == NULL) {
      ps_set_error(error, PS_ERROR_TIMEOUT,
                   "time ran out while an identical request was being answered; try again");
      return NULL;
    }
    if (outcome->value != NULL) return g_steal_pointer(&entry);
    if (outcome->error != NULL) g_propagate_error(error, g_error_copy(outcome->error));
    if (outcome->error != NULL || is_mine) return NULL;
  }
}

static gboolean has_prefix(GBytes *key, GBytes *prefix) {
  gsize length = g_bytes_get_size(prefix);
  return g_bytes_get_size(key) >= length &&
         memcmp(g_bytes_get_data(key, NULL), g_bytes_get_data(prefix, NULL), length) == 0;
}

static int compare_uses(gconstpointer left, gconstpointer right) {
  const PsMemoEntry *a = *(PsMemoEntry *const *)left, *b = *(PsMemoEntry *const *)right;
  return (a->n_used_seconds < b->n_used_seconds) - (a->n_used_seconds > b->n_used_seconds);
}

GPtrArray *ps_memo_list_popular(PsMemo *memo, GBytes *prefix) {
  gint64 since_s = g_get_monotonic_time() / G_TIME_SPAN_SECOND - LATELY_S;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&memo->lock);
  g_autoptr(GPtrArray) entries = g_ptr_array_new();
  for (const GList *link = memo->kept.head; link != NULL; link = link->next) {
    PsMemoEntry *entry = link->data;
    if (entry->n_used_seconds >= POPULAR_SECONDS && entry->used_s >= since_s &&
        has_prefix(entry->key, prefix))
      g_ptr_array_add(entries, entry);
  }
  g_ptr_array_sort(entries, compare_uses);
  GPtrArray *keys = g_ptr_array_new_full(entries->len, (GDestroyNotify)g_bytes_unref);
  for (guint i = 0; i < entries->len; i++)
    g_ptr_array_add(keys, g_bytes_ref(((PsMemoEntry *)entries->pdata[i])->key));
  return keys;
}

static gboolean forget_if_prefixed(gpointer key, gpointer value, gpointer prefix) {
  if (!has_prefix(key, prefix)) return FALSE;
  PsMemoEntry *entry = value;
  uncharge(entry->memo, entry);
  return TRUE;
}

void ps_memo_forget(PsMemo *memo, GBytes *prefix) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&memo->lock);
  g_hash_table_foreach_remove(memo->pending, forget_if_prefixed, prefix);
  g_hash_table_foreach_remove(memo->entries, forget_if_prefixed, prefix);
}
