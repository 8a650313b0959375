/* The event loop over real sockets, with limits small enough to reach. */
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ps_idl_promsel_types.h"
#include "server/net/ps-listen.h"
#include "server/net/ps-port.h"

enum { BIG_BYTES = 24 << 20, HANG_MS = 120000, NEVER_MS = 3600000 };

typedef struct {
  GAsyncQueue *started, *released; /* a token for each call of "wait" */
  PsPortLimits limits;
  PsPort *port;
  guint16 number;
} Fixture;

/* Returns its text; "big" returns far more than a socket holds, and "wait" waits to be released. */
static gboolean echo(PsCall *call, gpointer arguments, G_GNUC_UNUSED GError **error) {
  Fixture *fixture = call->context;
  const char *text = ((PsIdlSelectorPingArgs *)arguments)->text;
  if (g_str_has_prefix(text, "wait")) {
    g_async_queue_push(fixture->started, fixture);
    g_async_queue_pop(fixture->released);
  }
  g_autofree char *big = g_str_has_suffix(text, "big") ? g_strnfill(BIG_BYTES, 'x') : NULL;
  ps_write_string_field(&call->writer, PS_RESULT_FIELD, big != NULL ? big : text);
  return TRUE;
}

static void set_up(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  fixture->started = g_async_queue_new();
  fixture->released = g_async_queue_new();
  fixture->limits = (PsPortLimits){.n_workers = 2,
                                   .max_connections = 100,
                                   .max_message_bytes = BIG_BYTES,
                                   .max_held_bytes = G_MAXSIZE,
                                   .stall_timeout_ms = NEVER_MS};
}

static void tear_down(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  g_clear_pointer(&fixture->port, ps_port_close);
  g_async_queue_unref(fixture->started);
  g_async_queue_unref(fixture->released);
}

/* The first call opens the port, with the limits as they then are. */
static int connect_client(Fixture *fixture) {
  static const PsMethod methods[] = {{"echo", echo, ps_idl_selector_ping_args_get_type, NULL}, {0}};
  PsDispatcher dispatcher = {
      .service = "Echo", .methods = methods, .context = fixture, .budget = PS_WIRE_UNLIMITED};
  if (fixture->port == NULL)
    fixture->port = ps_port_open(ps_listen("127.0.0.1", &fixture->number, NULL), &dispatcher,
                                 &fixture->limits, NULL);
  struct sockaddr_in address = {.sin_family = AF_INET,
                                .sin_port = htons(fixture->number),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
  int client = socket(AF_INET, SOCK_STREAM, 0);
  g_assert_no_errno(connect(client, (struct sockaddr *)&address, sizeof address));
  return client;
}

static GString *message_new(ThriftMessageType type, const char *text) {
  PsWriter writer = {.out = g_string_new(NULL), .wire = PS_WIRE_BINARY};
  ps_write_header(&writer, "echo", type, 7);
  ps_write_struct(&writer);
  ps_write_string_field(&writer, type == T_CALL ? 1 : PS_RESULT_FIELD, text);
  ps_write_struct_end(&writer);
  return writer.out;
}

static void send_all_but(int client, const char *text, gsize n_withheld) {
  g_autoptr(GString) call = message_new(T_CALL, text);
  gsize length = call->len - n_withheld;
  g_assert_cmpint(send(client, call->str, length, MSG_NOSIGNAL), ==, length);
}

static void send_call(int client, const char *text) {
  send_all_but(client, text, 0);
}

static void await(int client, short events) {
  g_assert_cmpint(poll(&(struct pollfd){client, events, 0}, 1, HANG_MS), ==, 1);
}

static void expect_reply(int client, const char *text) {
  g_autoptr(GString) expected = message_new(T_REPLY, text);
  g_autofree char *got = g_malloc(expected->len);
  await(client, POLLIN);
  gssize n_read = recv(client, got, expected->len, MSG_WAITALL);
  g_assert_cmpmem(got, n_read, expected->str, expected->len);
}

static void expect_big_reply(int client) {
  g_autofree char *big = g_strnfill(BIG_BYTES, 'x');
  expect_reply(client, big);
}

static void expect_service(int client) {
  send_call(client, "hello");
  expect_reply(client, "hello");
}

/* Closes @client once the server has closed its end. Returns: how many bytes came first. */
static gsize read_to_end(int client) {
  char bytes[1 << 16];
  for (gsize total = 0;;) {
    await(client, POLLIN);
    gssize n_read = recv(client, bytes, sizeof bytes, 0);
    if (n_read <= 0) {
      close(client);
      return total;
    }
    total += n_read;
  }
}

static void test_long_call(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  int slow = connect_client(fixture), quick = connect_client(fixture);
  send_call(slow, "wait");
  g_async_queue_pop(fixture->started);
  send_call(slow, "pipelined");
  for (int i = 0; i < 100; i++) expect_service(quick);
  g_async_queue_push(fixture->released, fixture);
  expect_reply(slow, "wait");
  expect_reply(slow, "pipelined");
  close(slow);
  close(quick);
}

static void test_slow_clients(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  fixture->limits.n_workers = 1;
  int reader = connect_client(fixture), sender = connect_client(fixture);
  int quitter = connect_client(fixture), quick = connect_client(fixture);
  send_call(reader, "big");
  send_call(reader, "after");
  shutdown(reader, SHUT_WR);
  await(reader, POLLIN);
  send_all_but(sender, "late", 1);
  send_call(quitter, "big");
  await(quitter, POLLIN);
  close(quitter);
  expect_service(quick);

  expect_big_reply(reader);
  expect_reply(reader, "after");
  g_assert_cmpuint(read_to_end(reader), ==, 0);
  g_assert_cmpint(send(sender, &(char){T_STOP}, 1, 0), ==, 1);
  expect_reply(sender, "late");
  close(sender);
  close(quick);
}

static void test_stalls(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  fixture->limits.stall_timeout_ms = 50;
  int idle = connect_client(fixture), sender = connect_client(fixture);
  int busy = connect_client(fixture);
  expect_service(idle);
  send_call(busy, "wait");
  g_async_queue_pop(fixture->started);
  send_all_but(sender, "never", 1);
  g_assert_cmpuint(read_to_end(sender), ==, 0);

  /* Both have now been silent for longer than the one that was closed. */
  expect_service(idle);
  g_async_queue_push(fixture->released, fixture);
  expect_reply(busy, "wait");
  close(idle);
  close(busy);
}

static void test_held_bytes(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  fixture->limits.n_workers = 1;
  fixture->limits.max_held_bytes = BIG_BYTES / 2;
  int first = connect_client(fixture), second = connect_client(fixture);
  int small = connect_client(fixture);
  send_call(first, "big");
  await(first, POLLIN);
  send_call(second, "big");
  await(second, POLLIN);
  expect_service(small);
  g_assert_cmpuint(read_to_end(second), <, BIG_BYTES);

  expect_big_reply(first);
  send_call(small, "big");
  expect_big_reply(small);
  close(first);
  close(small);
}

static void test_connection_limit(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  fixture->limits.max_connections = 1;
  int first = connect_client(fixture);
  expect_service(first);
  g_assert_cmpuint(read_to_end(connect_client(fixture)), ==, 0);
  expect_service(first);
  shutdown(first, SHUT_WR);
  read_to_end(first);
  int next = connect_client(fixture);
  expect_service(next);
  close(next);
}

static void test_lingering(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  fixture->limits.linger_us = G_MAXUINT;
  int clients[3]; /* more than there are workers */
  for (int i = 0; i < 3; i++) clients[i] = connect_client(fixture);
  for (int i = 0; i < 30; i++) expect_service(clients[i / 2 % 3]);
  g_clear_pointer(&fixture->port, ps_port_close);
  for (int i = 0; i < 3; i++) g_assert_cmpuint(read_to_end(clients[i]), ==, 0);
}

static gpointer close_port(gpointer port) {
  ps_port_close(port);
  return NULL;
}

static void test_stop_sends_replies(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  fixture->limits.stop_timeout_ms = NEVER_MS;
  int idle = connect_client(fixture), busy = connect_client(fixture);
  send_call(busy, "wait, then big");
  g_async_queue_pop(fixture->started);
  GThread *closer = g_thread_new("closer", close_port, g_steal_pointer(&fixture->port));
  g_async_queue_push(fixture->released, fixture);
  g_assert_cmpuint(read_to_end(idle), ==, 0);
  expect_big_reply(busy);
  g_assert_cmpuint(read_to_end(busy), ==, 0);
  g_thread_join(closer);
}

static void test_stop_gives_up(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  int deaf = connect_client(fixture);
  send_call(deaf, "big");
  await(deaf, POLLIN);
  g_clear_pointer(&fixture->port, ps_port_close);
  g_assert_cmpuint(read_to_end(deaf), <, BIG_BYTES);
}

static void add(const char *path, void (*test)(Fixture *, gconstpointer)) {
  g_test_add(path, Fixture, NULL, set_up, test, tear_down);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add("/port/long-call-holds-up-no-other", test_long_call);
  add("/port/slow-clients-occupy-no-worker", test_slow_clients);
  add("/port/only-stalled-connections-time-out", test_stalls);
  add("/port/held-bytes-are-limited", test_held_bytes);
  add("/port/connections-are-limited", test_connection_limit);
  add("/port/lingering-gives-way", test_lingering);
  add("/port/stop-sends-replies", test_stop_sends_replies);
  add("/port/stop-gives-up-on-a-deaf-client", test_stop_gives_up);
  return g_test_run();
}
