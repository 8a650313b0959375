/* One thread runs libsoup, which reads requests and writes replies. In between, a request's message
 * is paused while a worker answers it, JSON and all. */
#include "server/http/ps-http-server.h"

#include "server/http/ps-http-connections.h"
#include "server/http/ps-http-routes.h"
#include "server/net/ps-listen.h"

enum {
  MIN_WORKERS = 8, /* more than the cores, so that a small query need not wait its turn */
  MAX_HELD_BYTES = 256 << 20, /* of the bodies of all unanswered requests */
  STOP_PATIENCE_MS = 10000,
};

typedef struct Exchange Exchange;

struct PsHttpServer {
  PsService *service;
  guint16 port;
  GThread *thread;
  GThreadPool *workers;
  GMainContext *context;
  gint stopping; /* atomic */
  /* The rest belongs to @thread. */
  PsHttpConnections *connections;
  SoupServer *soup;
  GSocketAddress *nowhere; /* libsoup wants each end's address, and nothing here asks for them */
  PsHttpReply malformed;
  Exchange *starting; /* for the message that libsoup is about to create */
  gsize held_bytes;
};

/* One request and its reply. Its message owns it. */
struct Exchange {
  PsHttpServer *server;
  PsHttpConnection *connection;
  PsHttpInput *input;
  SoupServerMessage *message;
  GString *body;
  PsHttpCall call;
  PsHttpReply reply;
};

static void exchange_free(gpointer data) {
  Exchange *exchange = data;
  exchange->server->held_bytes -= exchange->body->len;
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
  exchange->server->held_bytes += length;
  if (exchange->server->held_bytes > MAX_HELD_BYTES)
    ps_http_input_refuse(exchange->input, 0,
                         g_error_new(PS_ERROR, PS_ERROR_UNAVAILABLE,
                                     "over %d MiB of requests are waiting; try again shortly",
                                     MAX_HELD_BYTES >> 20));
}

static gboolean resume(gpointer data) {
  Exchange *exchange = data;
  SoupServerMessage *message = exchange->message;
  ps_http_reply_apply(&exchange->reply, message);
  if (g_atomic_int_get(&exchange->server->stopping)) announce_close(message);
  soup_server_message_unpause(message);
  g_object_unref(message);
  return G_SOURCE_REMOVE;
}

static void work(gpointer data, G_GNUC_UNUSED gpointer unused) {
  Exchange *exchange = data;
  exchange->reply = ps_http_answer(exchange->server->service, &exchange->call);
  g_main_context_invoke(exchange->server->context, resume, exchange);
}

static void on_whole_request(G_GNUC_UNUSED SoupServer *soup, SoupServerMessage *message,
                             const char *path, G_GNUC_UNUSED GHashTable *query,
                             G_GNUC_UNUSED gpointer data) {
  Exchange *exchange = g_object_get_data(G_OBJECT(message), "exchange");
  GUri *uri = soup_server_message_get_uri(message);
  exchange->call = (PsHttpCall){
      .method = soup_server_message_get_method(message),
      .path = path,
      .parameters = g_uri_get_query(uri) != NULL ? g_uri_get_query(uri) : "",
      .body = exchange->body->str,
      .body_length = exchange->body->len,
      .no_cache = request_says(message, "Cache-Control", "no-cache"),
  };
  if (ps_http_call_needs_worker(&exchange->call)) {
    soup_server_message_pause(g_object_ref(message));
    g_thread_pool_push(exchange->server->workers, exchange, NULL);
  } else {
    exchange->reply = ps_http_answer(exchange->server->service, &exchange->call);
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
  g_object_unref(server->soup);
  g_object_unref(server->nowhere);
  ps_http_reply_clear(&server->malformed);
  g_main_context_pop_thread_default(server->context);
  return NULL;
}

PsHttpServer *ps_http_server_start(PsService *service, const char *host, guint16 port,
                                   GError **error) {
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
  server->service = service;
  server->port = port;
  server->context = g_steal_pointer(&context);
  int n_workers = MAX(MIN_WORKERS, 2 * (int)g_get_num_processors());
  server->workers = g_thread_pool_new(work, NULL, n_workers, TRUE, NULL);
  server->thread = g_thread_new("http", run, server);
  return g_steal_pointer(&server);
}

guint16 ps_http_server_port(const PsHttpServer *server) {
  return server->port;
}

void ps_http_server_stop(PsHttpServer *server) {
  g_atomic_int_set(&server->stopping, TRUE);
  g_main_context_wakeup(server->context);
  g_thread_join(server->thread);
  g_thread_pool_free(server->workers, FALSE, TRUE);
  g_main_context_unref(server->context);
  g_free(server);
}
