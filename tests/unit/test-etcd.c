/* The etcd client, against a real etcd. */
#include "assertions.h"
#include "etcd-server.h"
#include "server/cluster/ps-etcd.h"

static EtcdServer *server;
static PsEtcd *etcd;

static gboolean put(PsEtcd *client, const char *key, const char *text, gint64 lease,
                    GError **error) {
  g_autoptr(GBytes) value = g_bytes_new(text, strlen(text));
  PsEtcdStep step = {.verb = PS_ETCD_PUT, .key = key, .value = value, .lease = lease};
  g_auto(PsEtcdOutcome) outcome = {0};
  return ps_etcd_transact(client, NULL, 0, &step, 1, &outcome, error);
}

/* That @step reads @expected, as "key=value ...". Returns: the revision of the last entry. */
static gint64 assert_reads(PsEtcdStep step, const char *expected) {
  g_auto(PsEtcdOutcome) outcome = {0};
  g_assert_true(ps_etcd_transact(etcd, NULL, 0, &step, 1, &outcome, NULL));
  g_autoptr(GString) text = g_string_new(NULL);
  gint64 revision = 0;
  for (guint i = 0; i < ps_etcd_entries(&outcome, 0)->len; i++) {
    const PsEtcdEntry *entry = &g_array_index(ps_etcd_entries(&outcome, 0), PsEtcdEntry, i);
    g_string_append_printf(text, "%s%s=", i > 0 ? " " : "", entry->key);
    g_string_append_len(text, g_bytes_get_data(entry->value, NULL),
                        (gssize)g_bytes_get_size(entry->value));
    revision = entry->mod_revision;
  }
  g_assert_cmpstr(text->str, ==, expected);
  return revision;
}

static void test_addresses(void) {
  const char *bad[] = {"",        "a,,b",     "ftp://a",      "http://",      "a:port",
                       "a:70000", "a b:2379", "http://a/v3/", "http://u:p@a", "a:0"};
  for (gsize i = 0; i < G_N_ELEMENTS(bad); i++) {
    g_autoptr(GError) error = NULL;
    g_assert_null(ps_etcd_new(bad[i], &error));
    assert_says(error, PS_ERROR_USAGE, "is not an address of etcd");
  }
  g_autoptr(PsEtcd) bare = ps_etcd_new(server->url + strlen("http://"), NULL);
  g_assert_true(put(bare, "bare", "", 0, NULL));
}

static void test_reads(void) {
  put(etcd, "r/a", "1", 0, NULL);
  put(etcd, "r/b", "", 0, NULL);
  put(etcd, "r0", "outside", 0, NULL);
  gint64 last = assert_reads((PsEtcdStep){.key = "r/", .is_prefix = TRUE}, "r/a=1 r/b=");
  assert_reads((PsEtcdStep){.key = "r/"}, "");
  assert_reads((PsEtcdStep){.verb = PS_ETCD_LIST, .key = "r/a"}, "r/a=");
  assert_reads((PsEtcdStep){.key = "r/", .is_prefix = TRUE, .min_mod_revision = last}, "r/b=");
  assert_reads((PsEtcdStep){.verb = PS_ETCD_DELETE, .key = "r/", .is_prefix = TRUE}, "");
  assert_reads((PsEtcdStep){.key = "r", .is_prefix = TRUE}, "r0=outside");
}

static gboolean holds(const char *key, gint64 mod_revision) {
  g_auto(PsEtcdOutcome) outcome = {0};
  g_assert_true(ps_etcd_transact(etcd, &(PsEtcdGuard){key, mod_revision}, 1,
                                 &(PsEtcdStep){.key = key}, 1, &outcome, NULL));
  g_assert_false(outcome.is_in_doubt);
  return outcome.is_applied;
}

static void test_guards(void) {
  g_assert_true(holds("guarded", 0));
  put(etcd, "guarded", "1", 0, NULL);
  gint64 revision = assert_reads((PsEtcdStep){.key = "guarded"}, "guarded=1");
  g_assert_true(holds("guarded", revision));
  g_assert_false(holds("guarded", revision - 1));
  g_assert_false(holds("guarded", 0));
}

static void test_leases(void) {
  gint64 lease = ps_etcd_grant(etcd, 600, NULL);
  gboolean is_alive = FALSE;
  g_assert_true(put(etcd, "leased", "1", lease, NULL));
  g_assert_true(ps_etcd_renew(etcd, lease, &is_alive, NULL) && is_alive);
  g_assert_true(ps_etcd_revoke(etcd, lease, NULL));
  assert_reads((PsEtcdStep){.key = "leased"}, "");
  g_assert_true(ps_etcd_renew(etcd, lease, &is_alive, NULL) && !is_alive);
  g_assert_true(ps_etcd_revoke(etcd, lease, NULL));
  g_autoptr(GError) error = NULL;
  g_assert_false(put(etcd, "leased", "1", lease, &error));
  assert_says(error, PS_ERROR_CONFLICT, "lease");
}

static void test_dead_and_frozen_endpoints(void) {
  g_autofree char *dead_url = NULL, *frozen_url = NULL;
  G_GNUC_UNUSED g_autoptr(GSocket) dead = reserve_port(&dead_url);
  g_autoptr(GSocket) frozen = reserve_port(&frozen_url);
  g_autoptr(PsEtcd) nowhere = ps_etcd_new(dead_url, NULL);
  g_autoptr(GError) error = NULL;
  g_auto(PsEtcdOutcome) outcome = {0};
  PsEtcdStep get = {.key = "any"};
  g_assert_false(ps_etcd_transact(nowhere, NULL, 0, &get, 1, &outcome, &error));
  assert_says(error, PS_ERROR_UNAVAILABLE, dead_url);
  g_assert_false(outcome.is_in_doubt);

  g_socket_listen(frozen, NULL);
  g_autofree char *urls = g_strjoin(", ", dead_url, frozen_url, server->url, NULL);
  g_autoptr(PsEtcd) client = ps_etcd_new(urls, NULL);
  g_assert_true(ps_etcd_transact(client, NULL, 0, &get, 1, &outcome, NULL));
  g_assert_true(outcome.is_in_doubt);
  ps_etcd_outcome_clear(&outcome);
  g_assert_true(ps_etcd_transact(client, NULL, 0, &get, 1, &outcome, NULL));
  g_assert_false(outcome.is_in_doubt); /* it began with the one that worked */
}

static gpointer put_many(gpointer key) {
  for (int i = 0; i < 20; i++) {
    g_autofree char *text = g_strdup_printf("%d", i);
    g_autofree char *expected = g_strdup_printf("%s=%d", (char *)key, i);
    g_assert_true(put(etcd, key, text, 0, NULL));
    assert_reads((PsEtcdStep){.key = key}, expected);
  }
  return key;
}

static void test_threads(void) {
  GThread *threads[12];
  for (gsize i = 0; i < G_N_ELEMENTS(threads); i++)
    threads[i] = g_thread_new(NULL, put_many, g_strdup_printf("thread/%zu", i));
  for (gsize i = 0; i < G_N_ELEMENTS(threads); i++) g_free(g_thread_join(threads[i]));
}

typedef struct {
  GAsyncQueue *wakes;
  GCancellable *cancellable;
} Watch;

static void note_wake(gpointer watch) {
  g_async_queue_push(((Watch *)watch)->wakes, watch);
}

static gpointer run_watch(gpointer watch) {
  ps_etcd_watch(etcd, "watched/", note_wake, watch, ((Watch *)watch)->cancellable);
  return NULL;
}

static void test_watch(gconstpointer ends_by_restart) {
  g_autoptr(GAsyncQueue) wakes = g_async_queue_new();
  g_autoptr(GCancellable) cancellable = g_cancellable_new();
  Watch watch = {wakes, cancellable};
  GThread *thread = g_thread_new(NULL, run_watch, &watch);
  for (int i = 0; i < 3; i++) {
    g_assert_nonnull(g_async_queue_timeout_pop(wakes, 60 * G_TIME_SPAN_SECOND));
    g_assert_true(put(etcd, "watched/key", "1", 0, NULL));
  }
  if (ends_by_restart)
    etcd_server_kill(server);
  else
    g_cancellable_cancel(cancellable);
  g_thread_join(thread);
  if (ends_by_restart) etcd_server_start(server);
  assert_reads((PsEtcdStep){.key = "watched/key"}, "watched/key=1");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  server = etcd_server_new();
  etcd = ps_etcd_new(server->url, NULL);
  g_test_add_func("/etcd/addresses", test_addresses);
  g_test_add_func("/etcd/reads", test_reads);
  g_test_add_func("/etcd/guards", test_guards);
  g_test_add_func("/etcd/leases", test_leases);
  g_test_add_func("/etcd/dead-and-frozen-endpoints", test_dead_and_frozen_endpoints);
  g_test_add_func("/etcd/threads", test_threads);
  g_test_add_data_func("/etcd/watch/cancelled", NULL, test_watch);
  g_test_add_data_func("/etcd/watch/broken", "", test_watch);
  int status = g_test_run();
  ps_etcd_free(etcd);
  etcd_server_free(server);
  return status;
}
