/* One thread runs libsoup, which reads requests and writes replies. In between, a request's message
 * is paused. A greeter answers it if that takes no work, so that what is cached never queues behind
 * what is not; otherwise a worker does, JSON and all. While it waits for the answer to an identical
 * request, it has no thread. */
#include "server/http/ps-http-server.h"

#include "server/http/ps-http-connections.h"
#include "server/http/ps-http-cors.h"
#include "server/http/ps-http-headers.h"
#include "server/joins/ps-join-routes.h"
#include "server/net/ps-listen.h"
#include "storage/value/ps-memory.h"

enum {
  MIN_WORKERS = 8, /* more than the cores, so that a small query need not wait its turn */
  MAX_WRITERS = 32,
  MAX_REQUESTS_BYTES = 256 << 20, /* of the bodies of all unanswered requests */
  MAX_REPLIES_BYTES = 1 << 30,    /* of replies that clients have yet to take */
  SMALL_REPLY_BYTES = 64 << 10,   /* which is sent whatever the others hold */
  REPLIES_SHARE_OF_CAP = 16,
  REQUESTS_SHARE_OF_CAP = 48, /* a write comes to take six times its body */
  STOP_PATIENCE_MS = 10000,
};

typedef struct Exchange Exchange;

/* Threads for one kind of work, and the requests that wait for them. */
typedef struct {
  const char *pending; /* what to call those */
  GThreadPool *threads;
  _Atomic guint n_pending;
} Desk;

struct PsHttpServer {
  PsService *service;
  PsJoins *joins;
  guint16 port;
  GThread *thread;
  GStrv origins; /* for CORS; nullable */
  const PsGuard *guard;
  GThreadPool *greeters;
  Desk workers;
  Desk joiners;      /* for views, which wait for their sources */
  Desk writers;      /* for changes, so that no query waits behind them */
  guint max_pending; /* at each desk */
  gsize max_requests_bytes, max_replies_bytes;
  _Atomic gsize replies_bytes;
  GMainContext *context;
  gint stopping; /* atomic */
  /* The rest belongs to @thread. */
  PsHttpConnections *connections;
  SoupServer *soup;
  GSocketAddress *nowhere; /* libsoup wants each end's address, and nothing here asks for them */
  PsHttpReply malformed;
  Exchange *starting; /* for the message that libsoup is about to create */
  gsize requests_bytes;
  guint n_paused;
};

/* One request and its reply. Its message owns it. */
struct Exchange {
  PsHttpServer *server;
  PsHttpConnection *connection;
  PsHttpInput *input;
  SoupServerMessage *message;
  GString *body;
  gboolean is_admitted; /* by CORS */
  PsClient client;      /* once the request is whole */
  PsHttpCall call;
  PsQueries *begun;
  PsHttpReply reply;
  gsize reply_bytes; /* its share of server->replies_bytes */
};

static void exchange_free(gpointer data) {
  Exchange *exchange = data;
  exchange->server->requests_bytes -= exchange->body->len;
  exchange->server->replies_bytes -= exchange->reply_bytes;
  g_string_free(exchange->body, TRUE);
  ps_http_reply_clear(&exchange->reply);
  g_free(exchange);
}

static gboolean request_says(SoupServerMessage *message, const char *header, const char *token) {
  return soup_message_headers_header_contains(soup_server_message_get_request_headers(message),
                                              header, token);
}

static gboolean is_persistent(SoupServerMessage *message) {
  return soup_server_message_get_http_version(message) == SOUP_HTTP_1_1 &&
         !request_says(message, "Connection", "close") &&
         !soup_message_headers_header_contains(soup_server_message_get_response_headers(message),
                                               "Connection", "close");
}

static void announce_close(SoupServerMessage *message) {
  soup_message_headers_replace(soup_server_message_get_response_headers(message), "Connection",
                               "close");
}

static void on_headers(SoupServerMessage *message, Exchange *exchange) {
  SoupMessageHeaders *headers = soup_server_message_get_request_headers(message);
  soup_message_headers_remove(headers, "Range"); /* libsoup would send that slice of the JSON */
  soup_message_body_set_accumulate(soup_server_message_get_request_body(message), FALSE);
  ps_http_input_begin_body(exchange->input, headers);
  if (exchange->server->origins != NULL) {
    const char *origin =
        ps_http_cors_admit((const char *const *)exchange->server->origins, message);
    ps_http_connection_set_origin(exchange->connection, origin);
    exchange->is_admitted = origin != NULL;
  }
  if (ps_guard_has_tokens(exchange->server->guard)) /* or a browser's cache would serve anyone */
    soup_message_headers_append(soup_server_message_get_response_headers(message), "Vary",
                                "Authorization");

  /* A client that expects "100 Continue" hears of a refusal from libsoup, and sends no body. */
  guint status = 0;
  const GError *refusal = ps_http_input_refusal(exchange->input, &status);
  if (refusal != NULL) {
    g_auto(PsHttpReply) reply = ps_http_reply_for_error(status, refusal);
    ps_http_reply_apply(&reply, message);
  }
  if (soup_server_message_get_status(message) != SOUP_STATUS_NONE) announce_close(message);
}

static void on_chunk(G_GNUC_UNUSED SoupServerMessage *message, GBytes *chunk, Exchange *exchange) {
  gsize length = g_bytes_get_size(chunk);
  g_string_append_len(exchange->body, g_bytes_get_data(chunk, NULL), (gssize)length);
  PsHttpServer *server = exchange->server;
  server->requests_bytes += length;
  if (server->requests_bytes <= server->max_requests_bytes) return;
  GError *refusal = NULL;
  ps_shed(&refusal, (guint)(server->max_requests_bytes >> 20), "MiB of requests waiting", "");
  ps_http_input_refuse(exchange->input, 0, refusal);
}

static gboolean resume(gpointer data) {
  Exchange *exchange = data;
  SoupServerMessage *message = exchange->message;
  ps_http_reply_apply(&exchange->reply, message);
  if (g_atomic_int_get(&exchange->server->stopping)) announce_close(message);
  exchange->server->n_paused--;
  soup_server_message_unpause(message);
  g_object_unref(message);
  return G_SOURCE_REMOVE;
}

/* Fires once: when the entry is settled, or at the deadline. */
typedef struct {
  GSource source;
  Exchange *exchange;
  PsMemoEntry *awaited;
} Alarm;

static gboolean on_alarm(GSource *source, G_GNUC_UNUSED GSourceFunc callback,
                         G_GNUC_UNUSED gpointer data) {
  const Alarm *alarm = (Alarm *)source;
  ps_memo_stop_waking(alarm->awaited, source);
  g_thread_pool_push(alarm->exchange->server->greeters, alarm->exchange, NULL);
  return G_SOURCE_REMOVE;
}

static gboolean set_alarm(gpointer data) {
  static GSourceFuncs funcs = {.dispatch = on_alarm};
  Exchange *exchange = data;
  gint64 deadline_us = 0;
  g_autoptr(GSource) source = g_source_new(&funcs, sizeof(Alarm));
  Alarm *alarm = (Alarm *)source;
  alarm->exchange = exchange;
  alarm->awaited = ps_queries_awaited(exchange->begun, &deadline_us);
  if (deadline_us != PS_MEMO_FOREVER) g_source_set_ready_time(source, deadline_us);
  g_source_attach(source, exchange->server->context);
  ps_memo_wake_when_settled(alarm->awaited, source);
  return G_SOURCE_REMOVE;
}

/* A change that was made is never refused for the size of its report. */
static gboolean hold_reply(Exchange *exchange, GError **error) {
  PsHttpServer *server = exchange->server;
  gsize n_bytes = exchange->reply.body != NULL ? g_bytes_get_size(exchange->reply.body) : 0;
  if (n_bytes <= SMALL_REPLY_BYTES || ps_http_call_is_change(&exchange->call)) return TRUE;
  if (atomic_fetch_add(&server->replies_bytes, n_bytes) < server->max_replies_bytes) {
    exchange->reply_bytes = n_bytes;
    return TRUE;
  }
  server->replies_bytes -= n_bytes;
  ps_shed(error, (guint)(server->max_replies_bytes >> 20), "MiB of replies unread", "");
  return FALSE;
}

/* Returns: whether that has given the request its reply. */
static gboolean try_to_answer(Exchange *exchange, const GError *refusal) {
  exchange->call.refusal = refusal;
  ps_waiter_set_current(&exchange->client.waiter);
  ps_http_reply_clear(&exchange->reply);
  exchange->reply = ps_http_answer(exchange->server->service, &exchange->call);
  g_autoptr(GError) error = NULL;
  if (!hold_reply(exchange, &error)) return try_to_answer(exchange, error);
  gboolean is_answered = exchange->reply.status != SOUP_STATUS_NONE;
  if (is_answered) {
    g_clear_pointer(&exchange->begun, ps_queries_free); /* a slow reader holds no version */
    ps_http_reply_conclude(&exchange->reply, &exchange->client);
    ps_client_clear(&exchange->client);
  }
  ps_waiter_set_current(NULL);
  return is_answered;
}

/* Returns: FALSE if there was no room, and the request has its reply. */
static gboolean queue_at(Desk *desk, Exchange *exchange) {
  guint max_pending = exchange->server->max_pending;
  if (++desk->n_pending <= max_pending) {
    g_thread_pool_push(desk->threads, exchange, NULL);
    return TRUE;
  }
  desk->n_pending--;
  g_autoptr(GError) refusal = NULL;
  ps_shed(&refusal, max_pending, desk->pending, ", or raise --max-pending");
  try_to_answer(exchange, refusal);
  return FALSE;
}

/* @own is the desk of this thread, or NULL if it is a greeter. */
static void attempt(gpointer data, gpointer own) {
  Exchange *exchange = data;
  PsHttpServer *server = exchange->server;
  exchange->call.may_work = own != NULL;
  gboolean is_answered = try_to_answer(exchange, NULL);
  if (own != NULL) ((Desk *)own)->n_pending--;
  gint64 deadline_us = 0;
  if (!is_answered && exchange->begun != NULL &&
      ps_queries_awaited(exchange->begun, &deadline_us) != NULL)
    g_main_context_invoke(server->context, set_alarm, exchange);
  else if (is_answered || !queue_at(&server->workers, exchange))
    g_main_context_invoke(server->context, resume, exchange);
}

/* Returns: FALSE if it has its reply already. */
static gboolean hand_over(Exchange *exchange) {
  PsHttpServer *server = exchange->server;
  if (ps_http_call_is_instant(&exchange->call)) return !try_to_answer(exchange, NULL);
  if (ps_http_call_is_change(&exchange->call)) return queue_at(&server->writers, exchange);
  exchange->client.is_reading = TRUE;
  if (ps_join_route_may_wait(&exchange->call)) return queue_at(&server->joiners, exchange);
  return g_thread_pool_push(server->greeters, exchange, NULL);
}

static void on_whole_request(G_GNUC_UNUSED SoupServer *soup, SoupServerMessage *message,
                             const char *path, G_GNUC_UNUSED GHashTable *query,
                             G_GNUC_UNUSED gpointer data) {
  Exchange *exchange = g_object_get_data(G_OBJECT(message), "exchange");
  if (exchange->is_admitted && ps_http_cors_answer_preflight(message)) return;
  GUri *uri = soup_server_message_get_uri(message);
  exchange->call = (PsHttpCall){
      .method = soup_server_message_get_method(message),
      .path = path,
      .parameters = g_uri_get_query(uri) != NULL ? g_uri_get_query(uri) : "",
      .body = exchange->body->str,
      .body_length = exchange->body->len,
      .stranger = ps_http_cors_stranger((const char *const *)exchange->server->origins, message),
      .caller.guard = exchange->server->guard,
      .may_work = TRUE,
      .joins = exchange->server->joins,
      .begun = &exchange->begun,
  };
  ps_http_call_read_headers(&exchange->call, soup_server_message_get_request_headers(message));
  ps_client_init(&exchange->client, ps_http_connection_socket(exchange->connection), 'H');
  if (hand_over(exchange)) {
    soup_server_message_pause(g_object_ref(message));
    exchange->server->n_paused++;
  } else {
    ps_http_reply_apply(&exchange->reply, message);
  }
}

static void on_written(SoupServerMessage *message, Exchange *exchange) {
  ps_http_connection_set_answered(exchange->connection, is_persistent(message));
}

static void on_message(G_GNUC_UNUSED SoupServer *soup, SoupServerMessage *message,
                       PsHttpServer *server) {
  Exchange *exchange = g_steal_pointer(&server->starting);
  exchange->message = message;
  g_object_set_data_full(G_OBJECT(message), "exchange", exchange, exchange_free);
  g_signal_connect(message, "got-headers", G_CALLBACK(on_headers), exchange);
  g_signal_connect(message, "got-chunk", G_CALLBACK(on_chunk), exchange);
  g_signal_connect(message, "wrote-body", G_CALLBACK(on_written), exchange);
  /* libsoup refuses what it cannot parse without telling us, so the explanation is put in first. */
  ps_http_reply_apply(&server->malformed, message);
}

static void on_request(PsHttpConnection *connection, GIOStream *stream, gpointer data) {
  PsHttpServer *server = data;
  server->starting = g_new(Exchange, 1);
  *server->starting = (Exchange){
      .server = server,
      .connection = connection,
      .input = PS_HTTP_INPUT(g_io_stream_get_input_stream(stream)),
      .body = g_string_new(NULL),
  };
  /* A SoupServer without listeners closes a stream after one request. */
  soup_server_accept_iostream(server->soup, stream, server->nowhere, server->nowhere, NULL);
}

static gpointer run(gpointer data) {
  PsHttpServer *server = data;
  g_main_context_push_thread_default(server->context);
  g_autoptr(GError) error = ps_http_malformed_error();
  server->malformed = ps_http_reply_for_error(0, error);
  server->malformed.status = SOUP_STATUS_NONE;
  server->nowhere = g_inet_socket_address_new_from_string("0.0.0.0", 0);
  server->soup = soup_server_new(NULL, NULL);
  soup_server_add_handler(server->soup, NULL, on_whole_request, NULL, NULL);
  g_signal_connect(server->soup, "request-started", G_CALLBACK(on_message), server);

  while (!g_atomic_int_get(&server->stopping)) g_main_context_iteration(server->context, TRUE);

  ps_http_connections_close(server->connections, STOP_PATIENCE_MS);
  while (server->n_paused > 0) g_main_context_iteration(server->context, TRUE);
  g_object_unref(server->soup);
  g_object_unref(server->nowhere);
  ps_http_reply_clear(&server->malformed);
  g_main_context_pop_thread_default(server->context);
  return NULL;
}

static void open_desk(Desk *desk, const char *pending, int n_threads, gboolean starts_all) {
  desk->pending = pending;
  desk->threads = g_thread_pool_new(attempt, desk, n_threads, starts_all, NULL);
}

PsHttpServer *ps_http_server_new(PsService *coordinator, PsJoins *joins, const char *host,
                                 guint16 port, guint max_pending, GError **error) {
  int listener = ps_listen(host, &port, error);
  if (listener < 0) return NULL;
  /* GLib makes two contexts of its own on first use, and aborts if descriptors have run out by
   * then. */
  g_main_context_default();
  g_type_ensure(G_TYPE_TASK);
  g_autoptr(GMainContext) context = g_main_context_new();
  g_autofree PsHttpServer *server = g_new0(PsHttpServer, 1);
  server->connections = ps_http_connections_new(listener, context, on_request, server, error);
  if (server->connections == NULL) return NULL;
  server->service = coordinator;
  server->joins = joins;
  server->port = port;
  server->context = g_steal_pointer(&context);
  int n_workers = MAX(MIN_WORKERS, 2 * (int)g_get_num_processors());
  server->greeters = g_thread_pool_new(attempt, NULL, n_workers, TRUE, NULL);
  open_desk(&server->workers, "queries pending", n_workers, TRUE);
  open_desk(&server->joiners, "views pending", PS_JOIN_WORKERS, FALSE);
  open_desk(&server->writers, "changes pending", MAX_WRITERS, FALSE);
  server->max_pending = max_pending;
  server->max_requests_bytes =
      MAX(ps_memory_within_cap(MAX_REQUESTS_BYTES, REQUESTS_SHARE_OF_CAP), PS_HTTP_MAX_BODY_BYTES);
  server->max_replies_bytes = ps_memory_within_cap(MAX_REPLIES_BYTES, REPLIES_SHARE_OF_CAP);
  return g_steal_pointer(&server);
}

void ps_http_server_admit(PsHttpServer *server, GStrv origins) {
  server->origins = g_strdupv(origins);
}

void ps_http_server_protect(PsHttpServer *server, const PsGuard *guard, const PsTls *tls) {
  server->guard = guard;
  ps_http_connections_set_tls(server->connections, tls);
}

void ps_http_server_start(PsHttpServer *server) {
  server->thread = g_thread_new("http", run, server);
}

guint16 ps_http_server_port(const PsHttpServer *server) {
  return server->port;
}

void ps_http_server_stop(PsHttpServer *server) {
  g_atomic_int_set(&server->stopping, TRUE);
  if (server->thread == NULL) ps_http_server_start(server); /* it only closes the port */
  g_main_context_wakeup(server->context);
  g_thread_join(server->thread);
  g_thread_pool_free(server->greeters, FALSE, TRUE);
  g_thread_pool_free(server->workers.threads, FALSE, TRUE);
  g_thread_pool_free(server->joiners.threads, FALSE, TRUE);
  g_thread_pool_free(server->writers.threads, FALSE, TRUE);
  g_strfreev(server->origins);
  g_main_context_unref(server->context);
  g_free(server);
}
