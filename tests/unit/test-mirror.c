/* The mirror, against a real etcd. Each test has a new cluster, and two mirrors of it. */
#include "assertions.h"
#include "etcd-server.h"
#include "server/cluster/ps-admin.h"
#include "server/cluster/ps-mirror-pages.h"

enum { N_SHARDS = 4, MIB = 1024 * 1024 };

static EtcdServer *server;
static PsEtcd *etcd;
static PsMirror *writer, *reader;

/* Returns: the revision. */
static gint64 run_step(PsEtcdStep step, guint *n_entries) {
  g_auto(PsEtcdOutcome) outcome = {0};
  g_autoptr(GError) error = NULL;
  ps_etcd_transact(etcd, NULL, 0, &step, 1, &outcome, &error);
  g_assert_no_error(error);
  if (n_entries != NULL) *n_entries = ps_etcd_entries(&outcome, 0)->len;
  return outcome.revision;
}

static gint64 put_raw(const char *key, const char *text, gint64 lease) {
  g_autoptr(GBytes) value = g_bytes_new(text, strlen(text));
  return run_step((PsEtcdStep){.verb = PS_ETCD_PUT, .key = key, .value = value, .lease = lease},
                  NULL);
}

static void delete_raw(const char *prefix) {
  run_step((PsEtcdStep){.verb = PS_ETCD_DELETE, .key = prefix, .is_prefix = TRUE}, NULL);
}

static guint count_raw(const char *prefix) {
  guint count = 0;
  run_step((PsEtcdStep){.verb = PS_ETCD_LIST, .key = prefix, .is_prefix = TRUE}, &count);
  return count;
}

static void create_cluster(void) {
  delete_raw("/promsel/");
  PsClusterSettings settings = {.n_shards = N_SHARDS, .n_replicas = 2, .fan_out = 2, .lease_s = 2};
  gboolean is_new = FALSE;
  g_autoptr(PsRoster) roster = ps_admin_init_cluster(etcd, &settings, &is_new, NULL);
  g_assert_true(is_new);
}

static guint64 generation_of(PsMirror *mirror) {
  g_autoptr(PsRoster) roster = ps_mirror_roster(mirror);
  return roster->generation;
}

/* @text is NULL to delete. */
static gboolean commit_text(PsMirror *mirror, gint64 lock, const char *key, const char *text,
                            GError **error) {
  g_autoptr(GBytes) value = text != NULL ? g_bytes_new(text, strlen(text)) : NULL;
  return ps_mirror_commit(mirror, generation_of(mirror), lock, &(PsWrite){key, value}, 1, error);
}

static void refresh(PsMirror *mirror) {
  g_autoptr(GError) error = NULL;
  ps_mirror_refresh(mirror, &error);
  g_assert_no_error(error);
}

static void assert_refresh_says(PsError code, const char *words) {
  g_autoptr(GError) error = NULL;
  g_assert_false(ps_mirror_refresh(reader, &error));
  assert_says(error, code, words);
}

static void assert_has_bytes(PsMirror *mirror, const char *key, GBytes *expected) {
  g_autoptr(GBytes) value = ps_mirror_get(mirror, key);
  g_assert_true(expected == NULL ? value == NULL : value != NULL && g_bytes_equal(value, expected));
}

static void assert_has(PsMirror *mirror, const char *key, const char *text) {
  g_autoptr(GBytes) expected = text != NULL ? g_bytes_new(text, strlen(text)) : NULL;
  assert_has_bytes(mirror, key, expected);
}

static GBytes *random_bytes(gsize size) {
  guint32 *words = g_malloc(size + sizeof *words);
  for (gsize i = 0; i <= size / sizeof *words; i++) words[i] = (guint32)g_test_rand_int();
  return g_bytes_new_take(words, size);
}

static void test_values(void) {
  const char *texts[] = {"", "plain", "@", "@@", "@pages 1 1 1 1", "\xff\n"};
  for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) {
    g_assert_true(commit_text(writer, 0, "key", texts[i], NULL));
    assert_has(writer, "key", texts[i]);
    refresh(reader);
    assert_has(reader, "key", texts[i]);
    g_assert_cmpuint(generation_of(reader), ==, i + 1);
  }
}

/* Notes each key, whether it can be read, and the generation that others see meanwhile. */
static void record(const PsWrite *changes, gsize n_changes, gpointer log) {
  for (gsize i = 0; i < n_changes; i++) {
    g_autoptr(GBytes) value = ps_mirror_get(reader, changes[i].key);
    g_assert_nonnull(value);
    g_string_append_printf(log, "%c%s ", changes[i].value != NULL ? '+' : '-', changes[i].key);
  }
  g_string_append_printf(log, "@%u; ", (guint)generation_of(reader));
}

static void test_followers(void) {
  commit_text(reader, 0, "a/1", "x", NULL);
  commit_text(reader, 0, "b/1", "x", NULL);
  g_autoptr(GString) log = g_string_new(NULL);
  ps_mirror_follow(reader, (const char *const[]){"a/", NULL}, record, log);
  refresh(writer);
  commit_text(writer, 0, "a/1", NULL, NULL);
  commit_text(writer, 0, "c", "1", NULL);
  commit_text(writer, 0, "c", "2", NULL);
  refresh(reader);
  refresh(reader);
  assert_has(reader, "a/1", NULL);
  commit_text(reader, 0, "b/1", NULL, NULL);
  refresh(reader);
  ps_mirror_unfollow(reader, log);
  commit_text(reader, 0, "d", "x", NULL);
  g_assert_cmpstr(log->str, ==, "+a/1 @2; -a/1 +c @2; -b/1 @5; ");
}

static void test_members(void) {
  PsMemberReport report = {.role = PS_ROLE_NODE,
                           .address = "[::1]:7",
                           .client_address = "it's:8",
                           .serving = {{0xd}},
                           .generation = G_MAXUINT64,
                           .floor = 3,
                           .n_bytes = {[3] = G_MAXINT64},
                           .n_missing_files = {[1] = 9},
                           .directory = 11,
                           .damaged = {{0x2}},
                           .broken_cells = {{0x5}},
                           .lost = "version 2 of t"};
  g_autoptr(GBytes) sent = ps_member_report_to_bytes(&report, N_SHARDS);
  g_autofree char *later =
      g_strdup_printf("%.*s, 'from_a_later_release': <[1.5]>}", (int)g_bytes_get_size(sent) - 1,
                      (const char *)g_bytes_get_data(sent, NULL));
  gint64 lease = ps_etcd_grant(etcd, 600, NULL);
  put_raw(PS_MEMBER_PREFIX "n1", later, lease);
  gint64 lock = put_raw(PS_LOCK_KEY, "n1", lease);
  g_assert_true(commit_text(reader, lock, "key", "x", NULL)); /* which reads the members too */
  g_autoptr(PsRoster) roster = ps_mirror_roster(reader);
  g_assert_true(roster->lock_revision == lock && roster->lock_lease == lease);
  const PsMember *member = ps_roster_find(roster, "n1");
  g_assert_cmpint(member->lease, ==, lease);
  g_assert_cmpuint(member->report.n_bytes[3], ==, G_MAXINT64);
  g_autoptr(GBytes) received = ps_member_report_to_bytes(&member->report, N_SHARDS);
  g_assert_true(g_bytes_equal(sent, received));

  put_raw("/elsewhere", "x", 0);
  refresh(reader);
  g_autoptr(PsRoster) same = ps_mirror_roster(reader);
  g_assert_true(same == roster);
  ps_etcd_revoke(etcd, lease, NULL);
  refresh(reader);
  g_autoptr(PsRoster) after = ps_mirror_roster(reader);
  g_assert_true(after->members->len == 0 && after->lock_revision == 0);
}

static void test_damage(void) {
  put_raw(PS_MEMBER_PREFIX "n1", "{'role': <'node'>}", ps_etcd_grant(etcd, 600, NULL));
  assert_refresh_says(PS_ERROR_CORRUPT, "etcdctl del /promsel/state/members/n1");
  delete_raw(PS_MEMBER_PREFIX);
  refresh(reader);

  g_autoptr(GError) error = NULL;
  commit_text(writer, 0, PS_NODES_KEY,
              "[{'name': <'a'>, 'address': <''>, 'draining': <false>, 'assigned': <'0-4'>}]",
              &error);
  assert_says(error, PS_ERROR_IO, "stored, but cannot be read back");
  assert_refresh_says(PS_ERROR_CORRUPT, "the list of nodes in etcd is damaged");
  assert_has(reader, PS_NODES_KEY, NULL);

  put_raw(PS_GENERATION_KEY, "seven", 0);
  assert_refresh_says(PS_ERROR_CORRUPT, PS_GENERATION_KEY);
  put_raw(PS_SETTINGS_KEY, "{'format': <2>}", 0);
  assert_refresh_says(PS_ERROR_UNSUPPORTED, "upgrade");
}

static void test_conflicts(void) {
  g_autoptr(GError) error = NULL;
  g_assert_true(commit_text(writer, 0, "key", "first", NULL));
  g_assert_false(commit_text(reader, 0, "key", "second", &error));
  assert_says(error, PS_ERROR_CONFLICT, "came first");
  assert_has(reader, "key", "first");

  gint64 lost = put_raw(PS_LOCK_KEY, "one", 0);
  g_assert_false(commit_text(writer, 0, "key", "unlocked", &error));
  assert_says(error, PS_ERROR_CONFLICT, "came first");
  put_raw(PS_LOCK_KEY, "another", 0);
  g_assert_false(commit_text(writer, lost, "key", "late", &error));
  assert_says(error, PS_ERROR_CONFLICT, "came first");
  g_autoptr(GBytes) large = random_bytes(MIB);
  g_assert_false(ps_mirror_commit(writer, 1, lost, &(PsWrite){"key", large}, 1, &error));
  assert_says(error, PS_ERROR_CONFLICT, "lost the cluster's lock");
  g_assert_cmpuint(count_raw(PS_PAGES_PREFIX), ==, 0);
  refresh(reader);
  assert_has(reader, "key", "first");
}

static gpointer count_up(gpointer mirror) {
  for (int n_done = 0; n_done < 10;) {
    guint64 generation = generation_of(mirror);
    g_autofree char *key = g_strdup_printf("count/%u", (guint)generation);
    g_autoptr(GBytes) value = g_bytes_new("x", 1);
    g_autoptr(GError) error = NULL;
    if (ps_mirror_commit(mirror, generation, 0, &(PsWrite){key, value}, 1, &error)) {
      assert_has(mirror, key, "x");
      n_done++;
    } else {
      g_assert_error(error, PS_ERROR, PS_ERROR_CONFLICT);
    }
    refresh(mirror);
  }
  return NULL;
}

static void test_races(void) {
  GThread *threads[4];
  for (gsize i = 0; i < G_N_ELEMENTS(threads); i++)
    threads[i] = g_thread_new(NULL, count_up, i % 2 ? reader : writer);
  for (gsize i = 0; i < G_N_ELEMENTS(threads); i++) g_thread_join(threads[i]);
  refresh(reader);
  g_autoptr(GPtrArray) keys = ps_mirror_list(reader, "count/");
  g_assert_cmpuint(keys->len, ==, 40);
  g_assert_cmpuint(generation_of(reader), ==, 40);
}

static void test_large_values(void) {
  gint64 lock = put_raw(PS_LOCK_KEY, "me", 0);
  g_autoptr(GBytes) huge = random_bytes(2 * MIB + 1), middling = random_bytes(PS_PAGE_BYTES);
  const PsWrite writes[] = {{"huge", huge}, {"m1", middling}, {"m2", middling}, {"m3", middling}};
  g_assert_true(ps_mirror_commit(writer, 0, lock, writes, G_N_ELEMENTS(writes), NULL));
  refresh(reader);
  for (gsize i = 0; i < G_N_ELEMENTS(writes); i++)
    assert_has_bytes(reader, writes[i].key, writes[i].value);
  g_assert_cmpuint(count_raw(PS_PAGES_PREFIX), ==, 5 + 2);

  put_raw(PS_PAGES_PREFIX "of-a-writer-that-died/0", "x", 0);
  g_assert_true(commit_text(reader, lock, "huge", "small now", NULL));
  g_assert_cmpuint(count_raw(PS_PAGES_PREFIX), ==, 2);

  g_auto(PsEtcdOutcome) pages = {0};
  PsEtcdStep list = {.verb = PS_ETCD_LIST, .key = PS_PAGES_PREFIX, .is_prefix = TRUE};
  ps_etcd_transact(etcd, NULL, 0, &list, 1, &pages, NULL);
  put_raw(ps_etcd_entry(&pages, 0)->key, "damaged", 0);
  g_autoptr(GError) error = NULL;
  g_assert_null(ps_mirror_open(etcd, &error));
  assert_says(error, PS_ERROR_CORRUPT, "registry/m3 in etcd is damaged");
  delete_raw(PS_PAGES_PREFIX);
  g_assert_null(ps_mirror_open(etcd, &error));
  assert_says(error, PS_ERROR_CORRUPT, "is missing from etcd");
}

/* Puts @n_keys keys, and deletes every @stride'th of them in one commit. */
static void check_deletions(const char *prefix, guint n_keys, guint stride) {
  g_autoptr(GStringChunk) names = g_string_chunk_new(1024);
  g_autoptr(GArray) puts = g_array_new(FALSE, FALSE, sizeof(PsWrite));
  g_autoptr(GArray) deletions = g_array_new(FALSE, FALSE, sizeof(PsWrite));
  g_autoptr(GBytes) value = g_bytes_new("x", 1);
  for (guint i = 0; i < n_keys; i++) {
    g_autofree char *name = g_strdup_printf("%s%u", prefix, i);
    PsWrite write = {g_string_chunk_insert(names, name), value};
    g_array_append_val(puts, write);
    if (i % stride == 0) g_array_append_vals(deletions, &(PsWrite){write.key, NULL}, 1);
  }
  for (guint i = 0; i < n_keys; i += PS_MAX_ATOMIC_WRITES)
    g_assert_true(ps_mirror_commit(writer, generation_of(writer), 0, (PsWrite *)puts->data + i,
                                   MIN(PS_MAX_ATOMIC_WRITES, n_keys - i), NULL));
  refresh(reader);
  guint64 generation = generation_of(writer);
  g_assert_true(
      ps_mirror_commit(writer, generation, 0, (PsWrite *)deletions->data, deletions->len, NULL));
  g_assert_cmpint(generation_of(writer) == generation + 1, ==, stride == 1);
  refresh(reader);
  for (guint i = 0; i < n_keys; i++) {
    assert_has(writer, g_array_index(puts, PsWrite, i).key, i % stride == 0 ? NULL : "x");
    assert_has(reader, g_array_index(puts, PsWrite, i).key, i % stride == 0 ? NULL : "x");
  }
}

static void test_many_deletions(void) {
  commit_text(writer, 0, "table/", "stays", NULL);
  commit_text(writer, 0, "table/12/", "stays", NULL);
  check_deletions("table/1/", g_test_slow() ? 20000 : 1000, 1);
  check_deletions("table/2/", 600, 2);
  assert_has(reader, "table/", "stays");
  assert_has(reader, "table/12/", "stays");
}

static void test_restart(void) {
  commit_text(writer, 0, "key", "before", NULL);
  etcd_server_kill(server);
  g_autoptr(GError) error = NULL;
  assert_refresh_says(PS_ERROR_UNAVAILABLE, server->url);
  g_assert_false(commit_text(writer, 0, "key", "meanwhile", &error));
  assert_says(error, PS_ERROR_UNAVAILABLE, server->url);
  assert_has(writer, "key", "before");
  etcd_server_start(server);
  g_assert_true(commit_text(writer, 0, "key", "after", NULL));
  refresh(reader);
  assert_has(reader, "key", "after");
}

static void test_other_histories(void) {
  commit_text(reader, 0, "key", "ours", NULL);
  put_raw(PS_GENERATION_KEY, "0", 0);
  assert_refresh_says(PS_ERROR_CONFLICT, "has lost generation 1");
  commit_text(writer, 0, "key", "theirs", NULL);
  commit_text(writer, 0, "key", "theirs again", NULL);
  assert_refresh_says(PS_ERROR_CONFLICT, "has lost generation 1");
  create_cluster();
  assert_refresh_says(PS_ERROR_CONFLICT, "but another");
  delete_raw("/promsel/");
  assert_refresh_says(PS_ERROR_CONFLICT, "but none");
  assert_has(reader, "key", "ours");
  g_autoptr(GError) error = NULL;
  g_assert_null(ps_mirror_open(etcd, &error));
  assert_says(error, PS_ERROR_NOT_FOUND, "promsel cluster init");
}

/* An endpoint that takes one request and never answers it. */
typedef struct {
  GSocket *port;
  GString *request;
  void (*meanwhile)(const GString *request);
} Trap;

static GSocket *connect_to_etcd(void) {
  GSocket *link = g_socket_new(G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);
  g_autoptr(GSocketAddress) address = g_socket_get_local_address(server->port, NULL);
  g_assert_true(g_socket_connect(link, address, NULL, NULL));
  return link;
}

/* Reads one HTTP message, whose body is a JSON object. */
static void receive(GSocket *link, GString *message) {
  g_string_truncate(message, 0);
  for (int depth = 0, n_opened = 0; n_opened == 0 || depth > 0;) {
    char part[4096];
    gssize size = g_socket_receive(link, part, sizeof part, NULL, NULL);
    g_assert_cmpint(size, >, 0);
    g_string_append_len(message, part, size);
    for (gssize i = 0; i < size; i++) {
      n_opened += part[i] == '{';
      depth += (part[i] == '{') - (part[i] == '}');
    }
  }
}

static void forward(const GString *request, GSocket *client) {
  g_autoptr(GSocket) link = connect_to_etcd();
  g_autoptr(GString) reply = g_string_new(NULL);
  g_socket_send(link, request->str, request->len, NULL, NULL);
  receive(link, reply);
  if (client != NULL) g_socket_send(client, reply->str, reply->len, NULL, NULL);
}

/* Passes on the request that opens a mirror, and traps the next. */
static gpointer run_trap(gpointer data) {
  Trap *trap = data;
  g_autoptr(GSocket) client = g_socket_accept(trap->port, NULL, NULL);
  g_socket_close(trap->port, NULL);
  receive(client, trap->request);
  forward(trap->request, client);
  receive(client, trap->request);
  trap->meanwhile(trap->request);
  return NULL;
}

/* Commits "key" by way of a trap, whose request arrives once more when all is over. */
static gboolean commit_unanswered(void (*meanwhile)(const GString *request), GError **error) {
  g_autofree char *trap_url = NULL;
  g_autoptr(GSocket) port = reserve_port(&trap_url);
  g_autoptr(GString) request = g_string_new(NULL);
  Trap trap = {port, request, meanwhile};
  g_socket_listen(port, NULL);
  GThread *thread = g_thread_new(NULL, run_trap, &trap);
  g_autofree char *urls = g_strjoin(",", trap_url, server->url, NULL);
  g_autoptr(PsEtcd) client = ps_etcd_new(urls, NULL);
  g_autoptr(PsMirror) mirror = ps_mirror_open(client, NULL);
  gboolean is_stored = commit_text(mirror, 0, "key", "unanswered", error);
  g_thread_join(thread);
  assert_has(mirror, "key", is_stored ? "unanswered" : NULL);
  delete_raw(PS_LOCK_KEY);
  forward(request, NULL);
  refresh(reader);
  assert_has(reader, "key", is_stored ? "unanswered" : NULL);
  return is_stored;
}

static void overtake(G_GNUC_UNUSED const GString *request) {
  refresh(writer);
  g_assert_true(commit_text(writer, 0, "other", "x", NULL));
}

static void apply_and_overtake(const GString *request) {
  forward(request, NULL);
  overtake(request);
}

static void take_lock(G_GNUC_UNUSED const GString *request) {
  put_raw(PS_LOCK_KEY, "another", 0);
}

static void test_lost_reply(void) {
  g_assert_true(commit_unanswered(apply_and_overtake, NULL));
  g_assert_cmpuint(generation_of(reader), ==, 2);
}

static void test_lost_request(void) {
  g_autoptr(GError) error = NULL;
  g_assert_false(commit_unanswered(overtake, &error));
  assert_says(error, PS_ERROR_CONFLICT, "came first");
}

static void test_late_request(void) {
  g_autoptr(GError) error = NULL;
  g_assert_false(commit_unanswered(take_lock, &error));
  assert_says(error, PS_ERROR_CONFLICT, "came first");
  g_assert_true(commit_text(writer, 0, "other", "the fence is no conflict", NULL));
}

typedef struct {
  const char *path;
  void (*run)(void);
} MirrorCase;

static void run_case(gconstpointer data) {
  create_cluster();
  writer = ps_mirror_open(etcd, NULL);
  reader = ps_mirror_open(etcd, NULL);
  ((const MirrorCase *)data)->run();
  ps_mirror_free(writer);
  ps_mirror_free(reader);
}

int main(int argc, char **argv) {
  static const MirrorCase cases[] = {
      {"/mirror/values", test_values},
      {"/mirror/followers", test_followers},
      {"/mirror/members", test_members},
      {"/mirror/damage", test_damage},
      {"/mirror/conflicts", test_conflicts},
      {"/mirror/races", test_races},
      {"/mirror/restart", test_restart},
      {"/mirror/large-values", test_large_values},
      {"/mirror/many-deletions", test_many_deletions},
      {"/mirror/other-histories", test_other_histories},
      {"/mirror/lost-reply", test_lost_reply},
      {"/mirror/lost-request", test_lost_request},
      {"/mirror/late-request", test_late_request},
  };
  g_test_init(&argc, &argv, NULL);
  server = etcd_server_new();
  etcd = ps_etcd_new(server->url, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
    g_test_add_data_func(cases[i].path, &cases[i], run_case);
  int status = g_test_run();
  ps_etcd_free(etcd);
  etcd_server_free(server);
  return status;
}
