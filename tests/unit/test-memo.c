#include "server/cache/ps-memo.h"
#include "storage/value/ps-error.h"

#define FOREVER PS_MEMO_FOREVER

enum { BUDGET_BYTES = 100000, N_THREADS = 50 };

static GBytes *key_new(const char *text) {
  return g_bytes_new(text, strlen(text));
}

static PsMemoEntry *claim(PsMemo *memo, const char *text, gint64 max_age_us) {
  g_autoptr(GBytes) key = key_new(text);
  gboolean is_mine = FALSE;
  PsMemoEntry *entry = ps_memo_claim(memo, key, max_age_us, &is_mine);
  g_assert_true(is_mine);
  return entry;
}

static PsMemoOutcome text_outcome(const char *text, gsize n_bytes, gint64 lifetime_us) {
  return (PsMemoOutcome){g_strdup(text), g_free, n_bytes, NULL, lifetime_us};
}

static void put(PsMemo *memo, const char *text, gsize n_bytes) {
  g_autoptr(PsMemoEntry) entry = claim(memo, text, 0);
  ps_memo_settle(entry, text_outcome(text, n_bytes, FOREVER));
}

static gboolean has(PsMemo *memo, const char *text) {
  g_autoptr(GBytes) key = key_new(text);
  g_autoptr(PsMemoEntry) entry = ps_memo_find(memo, key, FOREVER);
  return entry != NULL;
}

static void test_budget(void) {
  g_autoptr(PsMemo) memo = ps_memo_new(BUDGET_BYTES);
  g_autoptr(PsMemoEntry) held = claim(memo, "held", FOREVER);
  ps_memo_settle(held, text_outcome("value", 1, FOREVER));
  put(memo, "used", 1);
  for (guint i = 0; i < 2000; i++) {
    g_autofree char *text = g_strdup_printf("%d", g_test_rand_int_range(0, 100));
    gsize n_bytes = (gsize)g_test_rand_int_range(0, BUDGET_BYTES / 5);
    put(memo, text, n_bytes);
    g_assert_true(has(memo, text) && has(memo, "used"));
    g_assert_cmpuint(ps_memo_used_bytes(memo), >, n_bytes);
    g_assert_cmpuint(ps_memo_used_bytes(memo), <=, BUDGET_BYTES);
  }
  g_assert_false(has(memo, "held"));
  g_assert_cmpstr(ps_memo_entry_outcome(held)->value, ==, "value");
  put(memo, "large", BUDGET_BYTES / 3);
  g_assert_false(has(memo, "large"));
}

static void test_lifetimes(void) {
  g_autoptr(PsMemo) memo = ps_memo_new(BUDGET_BYTES);
  gint64 shortest_us = FOREVER, longest_us = 0;
  for (guint i = 0; i < 200; i++) {
    gint64 before_us = g_get_monotonic_time();
    g_autoptr(PsMemoEntry) entry = claim(memo, "key", 0);
    gint64 after_us = g_get_monotonic_time();
    ps_memo_settle(entry, text_outcome("", 1, 100 * G_TIME_SPAN_HOUR));
    shortest_us = MIN(shortest_us, ps_memo_entry_lapse_us(entry) - before_us);
    longest_us = MAX(longest_us, ps_memo_entry_lapse_us(entry) - after_us);
  }
  g_assert_cmpint(shortest_us, >=, 80 * G_TIME_SPAN_HOUR);
  g_assert_cmpint(longest_us, <=, 100 * G_TIME_SPAN_HOUR);
  g_assert_cmpint(longest_us - shortest_us, >, 10 * G_TIME_SPAN_HOUR);

  g_autoptr(PsMemoEntry) brief = claim(memo, "brief", FOREVER);
  ps_memo_settle(brief, text_outcome("", 1, 2000));
  g_usleep(2000);
  g_assert_false(has(memo, "brief"));
  g_autoptr(GBytes) key = key_new("key");
  g_assert_null(ps_memo_find(memo, key, 2000));
  g_assert_true(has(memo, "key"));
}

static void test_late_outcome_replaces_nothing(void) {
  g_autoptr(PsMemo) memo = ps_memo_new(BUDGET_BYTES);
  g_autoptr(PsMemoEntry) slow = claim(memo, "key", FOREVER);
  g_assert_null(ps_memo_wait(slow, g_get_monotonic_time() + 1000));
  put(memo, "key", 1);
  ps_memo_settle(slow, text_outcome("old", 1, FOREVER));
  g_autoptr(GBytes) key = key_new("key");
  g_autoptr(PsMemoEntry) found = ps_memo_find(memo, key, FOREVER);
  g_assert_cmpstr(ps_memo_entry_outcome(found)->value, ==, "key");
}

static void assert_value(PsMemo *memo, const char *text, const char *value) {
  g_autoptr(GBytes) key = key_new(text);
  g_autoptr(PsMemoEntry) found = ps_memo_find(memo, key, FOREVER);
  g_assert_cmpstr(ps_memo_entry_outcome(found)->value, ==, value);
}

static void test_refresh(void) {
  g_autoptr(PsMemo) memo = ps_memo_new(BUDGET_BYTES);
  put(memo, "key", 1);
  gsize n_bytes = ps_memo_used_bytes(memo);
  g_autoptr(PsMemoEntry) failing = claim(memo, "key", 0);
  assert_value(memo, "key", "key");
  PsMemoOutcome failure = {.lifetime_us = FOREVER};
  ps_set_error(&failure.error, PS_ERROR_IO, "broken");
  ps_memo_settle(failing, failure);
  assert_value(memo, "key", "key");
  g_autoptr(PsMemoEntry) succeeding = claim(memo, "key", 0);
  ps_memo_settle(succeeding, text_outcome("new", 1, FOREVER));
  assert_value(memo, "key", "new");
  g_assert_cmpuint(ps_memo_used_bytes(memo), ==, n_bytes);
}

static void test_forget(void) {
  g_autoptr(PsMemo) memo = ps_memo_new(BUDGET_BYTES);
  put(memo, "a", 10);
  gsize n_bytes = ps_memo_used_bytes(memo);
  put(memo, "ab1", 1000);
  g_autoptr(PsMemoEntry) pending = claim(memo, "ab2", FOREVER);
  g_autoptr(GBytes) prefix = key_new("ab");
  ps_memo_forget(memo, prefix);
  ps_memo_settle(pending, text_outcome("", 1000, FOREVER));
  g_assert_true(has(memo, "a") && !has(memo, "ab1") && !has(memo, "ab2"));
  g_assert_cmpuint(ps_memo_used_bytes(memo), ==, n_bytes);
}

typedef struct {
  const char *path;
  enum { SUCCEEDS, FAILS_FOR_ALL, FAILS_ALONE } first;
  int n_computed, n_failed;
} CrowdCase;

static const CrowdCase crowds[] = {
    {"/memo/crowd/computes-once", SUCCEEDS, 1, 0},
    {"/memo/crowd/remembers-a-failure", FAILS_FOR_ALL, 1, N_THREADS},
    {"/memo/crowd/takes-over", FAILS_ALONE, 2, 1},
};

typedef struct {
  const CrowdCase *row;
  PsMemo *memo;
  int n_arrived, n_computed, n_failed; /* atomic */
} Crowd;

static PsMemoOutcome compute(gpointer data, GError **error) {
  Crowd *crowd = data;
  while (g_atomic_int_get(&crowd->n_arrived) < N_THREADS) g_usleep(100);
  if (g_atomic_int_add(&crowd->n_computed, 1) > 0 || crowd->row->first == SUCCEEDS)
    return text_outcome("value", 1, FOREVER);
  PsMemoOutcome outcome = {.lifetime_us = G_TIME_SPAN_HOUR};
  ps_set_error(crowd->row->first == FAILS_FOR_ALL ? &outcome.error : error, PS_ERROR_IO, "broken");
  return outcome;
}

static gpointer join_crowd(gpointer data) {
  Crowd *crowd = data;
  g_autoptr(GBytes) key = key_new("key");
  g_autoptr(GError) error = NULL;
  g_atomic_int_inc(&crowd->n_arrived);
  g_autoptr(PsMemoEntry) entry =
      ps_memo_get(crowd->memo, key, FOREVER, FOREVER, compute, crowd, NULL, &error);
  if (entry != NULL) {
    g_assert_cmpstr(ps_memo_entry_outcome(entry)->value, ==, "value");
  } else {
    g_assert_error(error, PS_ERROR, PS_ERROR_IO);
    g_atomic_int_inc(&crowd->n_failed);
  }
  return NULL;
}

static void test_crowd(gconstpointer row) {
  g_autoptr(PsMemo) memo = ps_memo_new(BUDGET_BYTES);
  Crowd crowd = {.row = row, .memo = memo};
  GThread *threads[N_THREADS];
  for (guint i = 0; i < N_THREADS; i++) threads[i] = g_thread_new("crowd", join_crowd, &crowd);
  for (guint i = 0; i < N_THREADS; i++) g_thread_join(threads[i]);
  g_assert_cmpint(crowd.n_computed, ==, crowd.row->n_computed);
  g_assert_cmpint(crowd.n_failed, ==, crowd.row->n_failed);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/memo/keeps-to-its-budget", test_budget);
  g_test_add_func("/memo/lifetimes", test_lifetimes);
  g_test_add_func("/memo/late-outcome-replaces-nothing", test_late_outcome_replaces_nothing);
  g_test_add_func("/memo/keeps-a-value-until-a-refresh-succeeds", test_refresh);
  g_test_add_func("/memo/forgets-by-prefix", test_forget);
  for (gsize i = 0; i < G_N_ELEMENTS(crowds); i++)
    g_test_add_data_func(crowds[i].path, &crowds[i], test_crowd);
  return g_test_run();
}
