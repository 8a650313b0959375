#include "server/net/ps-connection.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

enum {
  READ_BYTES = 64 << 10,
  READS_PER_TURN = 16,
  MAX_IDLE_BUFFER_BYTES = 16 << 10,
};

G_STATIC_ASSERT((int)READ_BYTES >= (int)PS_TLS_RECORD_BYTES);

typedef struct {
  GString *bytes;
  gsize n_done; /* at the start: answered, or sent */
} Buffer;

struct PsConnection {
  PsSocket socket;
  Buffer in, out;
  PsExchange exchange;
  gboolean is_closing;
};

static gsize buffer_pending(const Buffer *buffer) {
  return buffer->bytes->len - buffer->n_done;
}

/* Empties it, and gives back the memory that one large message took. */
static void buffer_reset(Buffer *buffer) {
  if (buffer->bytes->allocated_len > MAX_IDLE_BUFFER_BYTES) {
    g_string_free(buffer->bytes, TRUE);
    buffer->bytes = g_string_new(NULL);
  }
  g_string_truncate(buffer->bytes, 0);
  buffer->n_done = 0;
}

PsConnection *ps_connection_new(int socket, const PsGuard *guard, const PsTls *tls) {
  PsConnection *connection = g_new0(PsConnection, 1);
  connection->socket = ps_socket_for_server(socket, tls);
  connection->exchange.caller = ps_caller_at(guard, socket);
  connection->in.bytes = g_string_new(NULL);
  connection->out.bytes = g_string_new(NULL);
  return connection;
}

void ps_connection_free(PsConnection *connection) {
  ps_socket_finish(&connection->socket);
  ps_socket_close(&connection->socket);
  g_string_free(connection->in.bytes, TRUE);
  g_string_free(connection->out.bytes, TRUE);
  g_free(connection);
}

gsize ps_connection_held_bytes(const PsConnection *connection) {
  return connection->in.bytes->len + connection->out.bytes->len;
}

static PsConnectionState flush(PsConnection *connection) {
  Buffer *out = &connection->out;
  while (buffer_pending(out) > 0) {
    gssize n_sent =
        ps_socket_send(&connection->socket, out->bytes->str + out->n_done, buffer_pending(out));
    if (n_sent < 0) return errno == EAGAIN ? PS_CONNECTION_WRITING : PS_CONNECTION_ENDED;
    out->n_done += n_sent;
  }
  buffer_reset(out);
  return PS_CONNECTION_IDLE;
}

/* Returns: how many bytes came, or -1 if no more ever will. */
static gssize receive(PsConnection *connection) {
  char bytes[READ_BYTES];
  gssize n_read = ps_socket_receive(&connection->socket, bytes, sizeof bytes);
  if (n_read <= 0) return n_read < 0 && errno == EAGAIN ? 0 : -1;
  connection->exchange.lacks_tls = connection->socket.lacks_tls;
  connection->exchange.caller.is_certified = ps_socket_is_certified(&connection->socket);
  if (!connection->is_closing) {
    Buffer *in = &connection->in;
    if (in->n_done > 0) g_string_erase(in->bytes, 0, (gssize)in->n_done);
    in->n_done = 0;
    g_string_append_len(in->bytes, bytes, n_read);
  }
  return n_read;
}

/* Closing a socket with unread bytes resets it, and the client, which may still be sending the
 * request that was refused, would never see why. */
static PsConnectionState drain(PsConnection *connection) {
  ps_socket_finish(&connection->socket);
  return receive(connection) < 0 ? PS_CONNECTION_ENDED : PS_CONNECTION_DRAINING;
}

/* That reset would also discard the end of a reply that the kernel has yet to deliver. */
gboolean ps_connection_wind_up(PsConnection *connection) {
  connection->is_closing = TRUE;
  if (flush(connection) == PS_CONNECTION_WRITING) return FALSE;
  int n_undelivered = 0;
  return receive(connection) < 0 || ioctl(connection->socket.fd, SIOCOUTQ, &n_undelivered) != 0 ||
         n_undelivered == 0;
}

static PsExchangeOutcome advance(PsConnection *connection, const PsResponder *responder) {
  Buffer *in = &connection->in;
  guint8 *request = (guint8 *)in->bytes->str + in->n_done;
  g_auto(PsClient) client;
  ps_client_init(&client, &connection->socket,
                 ps_exchange_reply_start(request, buffer_pending(in)));
  client.quota = responder->quota;
  ps_waiter_set_current(&client.waiter);
  gsize n_used = 0;
  PsExchangeOutcome outcome =
      ps_exchange_advance(&connection->exchange, responder, request, buffer_pending(in), &n_used,
                          connection->out.bytes);
  ps_waiter_set_current(NULL);
  in->n_done += n_used;
  return outcome;
}

/* Answers each whole request that has been read, for as long as the replies can be sent. */
static PsConnectionState answer_requests(PsConnection *connection, const PsResponder *responder) {
  Buffer *in = &connection->in;
  PsExchangeOutcome outcome = PS_EXCHANGE_ANSWERED;
  for (;;) {
    PsConnectionState state = flush(connection);
    if (state != PS_CONNECTION_IDLE) return state;
    if (connection->is_closing) return drain(connection);
    if (buffer_pending(in) == 0) return PS_CONNECTION_IDLE;
    if (outcome == PS_EXCHANGE_INCOMPLETE) return PS_CONNECTION_READING;

    outcome = advance(connection, responder);
    connection->is_closing = outcome == PS_EXCHANGE_LAST;
    if (connection->is_closing || buffer_pending(in) == 0) buffer_reset(in);
  }
}

static gboolean wants_bytes(PsConnectionState state) {
  return state == PS_CONNECTION_IDLE || state == PS_CONNECTION_READING;
}

PsConnectionState ps_connection_serve(PsConnection *connection, const PsResponder *responder) {
  PsConnectionState state = answer_requests(connection, responder);
  for (guint i = 0; i < READS_PER_TURN && wants_bytes(state); i++) {
    gssize n_read = receive(connection);
    if (n_read < 0) return PS_CONNECTION_ENDED;
    state = answer_requests(connection, responder);
    if (n_read < READ_BYTES) break; /* spares a small call the read that would find nothing */
  }
  if (!wants_bytes(state) || !ps_socket_is_midway(&connection->socket)) return state;
  return ps_socket_awaits_room(&connection->socket, FALSE) ? PS_CONNECTION_WRITING
                                                           : PS_CONNECTION_READING;
}
