/* Remembers what was costly to learn, by key, under a memory budget; the least recently used goes
 * first. Whoever misses first computes, and those who ask meanwhile wait for that outcome.
 *
 * ps_memo_get() does it all for one key. To compute many keys in one go, claim each, settle all
 * that are yours, and only then wait for the others: in that order, nobody can deadlock.
 *
 * Times are in microseconds, by the monotonic clock. An entry's age counts from its claim.
 * Threads: any. Values are shared, so they must not change. */
#pragma once
#include <glib.h>

#define PS_MEMO_FOREVER G_MAXINT64 /* as a lifetime, an age or a deadline */

typedef struct PsMemo PsMemo;

/* With a budget of 0 it keeps nothing, and still shares what is being computed. */
PsMemo *ps_memo_new(gsize budget_bytes);
/* No entry may be pending. Settled ones may outlive it. */
void ps_memo_free(PsMemo *memo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsMemo, ps_memo_free)

/* Of values, keys and bookkeeping. It is never over the budget. */
gsize ps_memo_used_bytes(PsMemo *memo);

/* A value or a failure. With neither, the key is given up, and one of the waiters takes it over: do
 * that after a failure that is the caller's own, such as its deadline. */
typedef struct {
  gpointer value;
  GDestroyNotify free_value;
  gsize n_bytes; /* that the value holds; over a quarter of the budget, it is not kept */
  GError *error;
  /* Cut at random by up to a fifth, so that entries made together do not lapse together. With 0,
   * only those who are already waiting get the outcome. */
  gint64 lifetime_us;
} PsMemoOutcome;

/* One key's outcome, or the promise of it. A reference keeps the value alive, even if evicted. */
typedef struct PsMemoEntry PsMemoEntry;

PsMemoEntry *ps_memo_entry_ref(PsMemoEntry *entry);
void ps_memo_entry_unref(PsMemoEntry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsMemoEntry, ps_memo_entry_unref)

/* Returns: (transfer none): the outcome; NULL while it is pending. */
const PsMemoOutcome *ps_memo_entry_outcome(const PsMemoEntry *entry);
/* Returns: when a settled entry lapses, or PS_MEMO_FOREVER. */
gint64 ps_memo_entry_lapse_us(const PsMemoEntry *entry);

/* Returns: (transfer full): @key's entry, pending or settled, if it is younger than @max_age_us. */
PsMemoEntry *ps_memo_find(PsMemo *memo, GBytes *key, gint64 max_age_us);

/* The same, but failing that it makes a pending entry, and sets @is_mine. The caller must then
 * settle it. A @max_age_us of 0 always does so. An older value stays for those who accept its age,
 * until it lapses or this entry gets a value. */
PsMemoEntry *ps_memo_claim(PsMemo *memo, GBytes *key, gint64 max_age_us, gboolean *is_mine);

/* Takes over what @outcome points to, and wakes the waiters. */
void ps_memo_settle(PsMemoEntry *entry, PsMemoOutcome outcome);

/* Returns: (transfer none): the outcome; NULL if it is still pending at @deadline_us. */
const PsMemoOutcome *ps_memo_wait(PsMemoEntry *entry, gint64 deadline_us);

/* Waits without a thread: makes @source ready once @entry is settled, which may be now. @source is
 * borrowed until then. */
void ps_memo_wake_when_settled(PsMemoEntry *entry, GSource *source);
/* After this, @source is left alone. */
void ps_memo_stop_waking(PsMemoEntry *entry, GSource *source);

/* An outcome with neither a value nor a failure must set @error, which only its caller gets. */
typedef PsMemoOutcome (*PsMemoFunc)(gpointer data, GError **error);

/* Finds @key's value, waits for it, or calls @compute. Sets @is_shared, if given, to whether the
 * outcome was another call's. Waiting past @deadline_us is PS_ERROR_TIMEOUT.
 * Returns: (transfer full): an entry that has a value, or NULL with @error set. */
PsMemoEntry *ps_memo_get(PsMemo *memo, GBytes *key, gint64 max_age_us, gint64 deadline_us,
                         PsMemoFunc compute, gpointer data, gboolean *is_shared, GError **error);

/* Returns: (transfer full): the keys, as GBytes, that start with @prefix and are in steady use:
 * lately, and in several different seconds. The most used come first. */
GPtrArray *ps_memo_list_popular(PsMemo *memo, GBytes *prefix);

/* Forgets the keys that start with @prefix. Pending ones still reach their waiters. */
void ps_memo_forget(PsMemo *memo, GBytes *prefix);
