#include "server/http/ps-http-connections.h"

#include <errno.h>
#include <glib-unix.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "server/http/ps-http-output.h"
#include "server/http/ps-http-reply.h"
#include "server/net/ps-port.h"
#include "server/net/ps-socket.h"
#include "server/watch/ps-meters.h"
#include "storage/value/ps-error.h"

enum {
  EVENTS_PER_TURN = 64,
  ACCEPT_RETRY_MS = 100,
  LINGER_MS = 5000, /* closing on unread bytes would reset the connection, and lose the reply */
};

struct PsHttpConnections {
  GMainContext *context;
  int listener; /* -1 once closing */
  int epoll;
  GSource *accepting, *polling;
  GHashTable *open; /* PsHttpConnection */
  guint max_open;
  const PsTls *tls;
  PsHttpRequestFunc *on_request;
  gpointer data;
};

struct PsHttpConnection {
  PsHttpConnections *owner;
  PsSocket socket;
  GByteArray *ahead;  /* received and not yet read; NULL while idle */
  PsHttpInput *input; /* not owned; NULL unless lent out */
  const char *origin; /* of the request; nullable */
  gboolean answered, persistent;
  GSource *lingering; /* once we have finished writing: the time left for the client to finish */
};

static GSource *attach(GMainContext *context, GSource *source, GSourceFunc callback,
                       gpointer data) {
  g_source_set_callback(source, callback, data, NULL);
  g_source_attach(source, context);
  return source;
}

static void detach(GSource *source) {
  g_source_destroy(source);
  g_source_unref(source);
}

static void connection_free(PsHttpConnection *connection) {
  g_clear_pointer(&connection->lingering, detach);
  g_clear_pointer(&connection->ahead, g_byte_array_unref);
  ps_socket_close(&connection->socket);
  ps_meters.n_http_connections--;
  g_free(connection);
}

static gboolean drop(gpointer data) {
  PsHttpConnection *connection = data;
  g_hash_table_remove(connection->owner->open, connection);
  return G_SOURCE_REMOVE;
}

/* A request that is already here waits only for room to write its reply. */
static void park(PsHttpConnection *connection, int operation) {
  if (connection->ahead != NULL && (connection->ahead->len == 0 || connection->lingering != NULL))
    g_clear_pointer(&connection->ahead, g_byte_array_unref);
  gboolean awaits_room = ps_socket_awaits_room(&connection->socket, connection->ahead != NULL);
  struct epoll_event event = {
      .events = EPOLLONESHOT | (awaits_room ? EPOLLOUT : EPOLLIN),
      .data.ptr = connection,
  };
  if (epoll_ctl(connection->owner->epoll, operation, connection->socket.fd, &event) != 0)
    drop(connection);
}

static void send_refusal(PsSocket *socket, const char *origin, guint status, const GError *error) {
  g_auto(PsHttpReply) reply = ps_http_reply_for_error(status, error);
  ps_http_reply_send_last(&reply, socket, origin);
}

PsSocket *ps_http_connection_socket(PsHttpConnection *connection) {
  return &connection->socket;
}

void ps_http_connection_set_origin(PsHttpConnection *connection, const char *origin) {
  connection->origin = origin;
}

void ps_http_connection_set_answered(PsHttpConnection *connection, gboolean persistent) {
  connection->answered = TRUE;
  connection->persistent = persistent;
}

static void end_loan(gpointer data) {
  PsHttpConnection *connection = data;
  PsHttpConnections *owner = connection->owner;
  guint status = 0;
  const GError *refusal = ps_http_input_refusal(g_steal_pointer(&connection->input), &status);
  if (refusal != NULL) ps_client_conclude(NULL, "http", "other", refusal);
  if (refusal != NULL && !connection->answered)
    send_refusal(&connection->socket, connection->origin, status, refusal);
  if (owner->listener < 0) {
    drop(connection);
    return;
  }
  if (!connection->persistent) {
    ps_socket_finish(&connection->socket);
    connection->lingering =
        attach(owner->context, g_timeout_source_new(LINGER_MS), drop, connection);
  }
  park(connection, EPOLL_CTL_MOD);
}

static void lend(PsHttpConnection *connection) {
  g_autoptr(PsHttpInput) input =
      ps_http_input_new(&connection->socket, connection->ahead, end_loan, connection);
  g_autoptr(GOutputStream) output = ps_http_output_new(&connection->socket);
  g_autoptr(GIOStream) stream = g_simple_io_stream_new(G_INPUT_STREAM(input), output);
  connection->input = input;
  connection->origin = NULL;
  connection->answered = connection->persistent = FALSE;
  connection->owner->on_request(connection, stream, connection->owner->data);
}

/* Some clients end a body with a line end that its length does not count. */
static void skip_line_ends(GByteArray *bytes) {
  guint count = 0;
  while (count < bytes->len && (bytes->data[count] == '\r' || bytes->data[count] == '\n')) count++;
  if (count > 0) g_byte_array_remove_range(bytes, 0, count);
}

static void wake(PsHttpConnection *connection) {
  if (connection->ahead == NULL) {
    connection->ahead = g_byte_array_new();
    if (!ps_http_receive(&connection->socket, connection->ahead)) {
      drop(connection);
      return;
    }
  }
  skip_line_ends(connection->ahead);
  if (connection->ahead->len == 0 || connection->lingering != NULL)
    park(connection, EPOLL_CTL_MOD);
  else
    lend(connection);
}

static gboolean on_events(int epoll, G_GNUC_UNUSED GIOCondition condition,
                          G_GNUC_UNUSED gpointer data) {
  struct epoll_event events[EVENTS_PER_TURN];
  int n_events = epoll_wait(epoll, events, EVENTS_PER_TURN, 0);
  for (int i = 0; i < n_events; i++) wake(events[i].data.ptr);
  return G_SOURCE_CONTINUE;
}

static void admit(PsHttpConnections *connections, int fd) {
  if (g_hash_table_size(connections->open) >= connections->max_open) {
    g_autoptr(GError) error = g_error_new(
        PS_ERROR, PS_ERROR_UNAVAILABLE,
        "all %u HTTP connections are in use; close some, or raise the server's limit on open files",
        connections->max_open);
    if (connections->tls == NULL) send_refusal(&(PsSocket){.fd = fd}, NULL, 0, error);
    close(fd);
    ps_note_refused_connection(connections->max_open);
    return;
  }
  ps_socket_tune(fd);
  /* The kernel then drops a client that stops taking its reply. */
  int patience_ms = PS_HTTP_PATIENCE_S * 1000;
  (void)setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &patience_ms, sizeof patience_ms);
  PsHttpConnection *connection = g_new(PsHttpConnection, 1);
  *connection = (PsHttpConnection){.owner = connections,
                                   .socket = ps_socket_for_server(fd, connections->tls)};
  g_hash_table_add(connections->open, connection);
  ps_meters.n_http_connections++;
  park(connection, EPOLL_CTL_ADD);
}

static gboolean start_accepting(gpointer data);

static gboolean on_clients(int listener, G_GNUC_UNUSED GIOCondition condition, gpointer data) {
  PsHttpConnections *connections = data;
  for (guint i = 0; i < EVENTS_PER_TURN; i++) {
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
      admit(connections, fd);
    } else if (errno == EAGAIN) {
      break;
    } else if (errno != ECONNABORTED) {
      /* Out of descriptors or memory. The listener stays readable, so watching it would spin. */
      g_source_unref(connections->accepting);
      connections->accepting = attach(connections->context, g_timeout_source_new(ACCEPT_RETRY_MS),
                                      start_accepting, connections);
      return G_SOURCE_REMOVE;
    }
  }
  return G_SOURCE_CONTINUE;
}

static gboolean start_accepting(gpointer data) {
  PsHttpConnections *connections = data;
  g_clear_pointer(&connections->accepting, g_source_unref);
  connections->accepting =
      attach(connections->context, g_unix_fd_source_new(connections->listener, G_IO_IN),
             G_SOURCE_FUNC(on_clients), connections);
  return G_SOURCE_REMOVE;
}

PsHttpConnections *ps_http_connections_new(int listener, GMainContext *context,
                                           PsHttpRequestFunc *on_request, gpointer data,
                                           GError **error) {
  int epoll = epoll_create1(EPOLL_CLOEXEC);
  if (epoll < 0) {
    ps_set_error(error, PS_ERROR_IO, "cannot watch connections: %s", g_strerror(errno));
    close(listener);
    return NULL;
  }
  PsHttpConnections *connections = g_new(PsHttpConnections, 1);
  *connections = (PsHttpConnections){
      .context = context,
      .listener = listener,
      .epoll = epoll,
      .polling =
          attach(context, g_unix_fd_source_new(epoll, G_IO_IN), G_SOURCE_FUNC(on_events), NULL),
      .open = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)connection_free, NULL),
      .max_open = ps_raise_open_file_limit() / 3, /* Thrift and the shards need theirs */
      .on_request = on_request,
      .data = data,
  };
  start_accepting(connections);
  return connections;
}

void ps_http_connections_set_tls(PsHttpConnections *connections, const PsTls *tls) {
  connections->tls = tls;
}

/* Returns: whether @key is idle. If not, shuts it down in the direction @how. */
static gboolean wind_down(gpointer key, G_GNUC_UNUSED gpointer value, gpointer how) {
  const PsHttpConnection *connection = key;
  if (connection->input != NULL) shutdown(connection->socket.fd, GPOINTER_TO_INT(how));
  return connection->input == NULL;
}

static gboolean stop_writing(gpointer open) {
  g_hash_table_foreach_remove(open, wind_down, GINT_TO_POINTER(SHUT_RDWR));
  return G_SOURCE_REMOVE;
}

void ps_http_connections_close(PsHttpConnections *connections, guint patience_ms) {
  detach(connections->accepting);
  detach(connections->polling);
  close(connections->listener);
  connections->listener = -1;
  g_hash_table_foreach_remove(connections->open, wind_down, GINT_TO_POINTER(SHUT_RD));

  GSource *patience = attach(connections->context, g_timeout_source_new(patience_ms), stop_writing,
                             connections->open);
  while (g_hash_table_size(connections->open) > 0)
    g_main_context_iteration(connections->context, TRUE);
  detach(patience);
  close(connections->epoll);
  g_hash_table_unref(connections->open);
  g_free(connections);
}
