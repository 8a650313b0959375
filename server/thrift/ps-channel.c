#include "server/thrift/ps-channel.h"

#include "server/net/ps-socket.h"
#include "server/thrift/ps-idl-fields.h"
#include "server/thrift/ps-thrift-client.h"
#include "server/thrift/ps-thrift-limits.h"
#include "thrift/runtime/ps-codec.h"

enum { CONNECT_TIMEOUT_S = 30, MAX_ATTEMPTS = 4, FIRST_RETRY_DELAY_US = 200000 };

struct PsChannel {
  char *address; /* HOST:PORT, for messages */
  GSocketConnectable *server;
  GAsyncQueue *idle; /* GSocketConnection */
};

PsChannel *ps_channel_new(const char *address, GError **error) {
  g_autoptr(GSocketConnectable) server =
      g_network_address_parse(address, PS_DEFAULT_THRIFT_PORT, NULL);
  if (server == NULL || *g_network_address_get_hostname(G_NETWORK_ADDRESS(server)) == '\0' ||
      g_network_address_get_port(G_NETWORK_ADDRESS(server)) == 0 || strchr(address, '/') != NULL) {
    ps_set_error(error, PS_ERROR_USAGE,
                 "\"%s\" is not a server's address; write HOST or HOST:PORT, such as localhost:%d",
                 address, PS_DEFAULT_THRIFT_PORT);
    return NULL;
  }
  PsChannel *channel = g_new(PsChannel, 1);
  channel->address = g_socket_connectable_to_string(server);
  channel->server = g_steal_pointer(&server);
  channel->idle = g_async_queue_new_full(g_object_unref);
  return channel;
}

void ps_channel_free(PsChannel *channel) {
  g_async_queue_unref(channel->idle);
  g_object_unref(channel->server);
  g_free(channel->address);
  g_free(channel);
}

static gboolean receive(GSocketConnection *connection, void *bytes, gsize length, GError **error) {
  GInputStream *input = g_io_stream_get_input_stream(G_IO_STREAM(connection));
  gsize n_read = 0;
  if (!g_input_stream_read_all(input, bytes, length, &n_read, NULL, error)) return FALSE;
  return n_read == length || ps_fail(error, PS_ERROR_UNAVAILABLE, "it closed the connection");
}

/* Sends the frame @request. Returns: (transfer full): the message in the frame that comes back. */
static GBytes *round_trip(GSocketConnection *connection, const GString *request, GError **error) {
  GOutputStream *output = g_io_stream_get_output_stream(G_IO_STREAM(connection));
  guint32 size = 0;
  if (!g_output_stream_write_all(output, request->str, request->len, NULL, NULL, error) ||
      !receive(connection, &size, sizeof size, error))
    return NULL;
  size = GUINT32_FROM_BE(size);
  if (size > PS_THRIFT_MAX_REPLY_BYTES) { /* as any four letters are */
    ps_set_error(error, PS_ERROR_UNSUPPORTED, "it does not speak Thrift");
    return NULL;
  }
  g_autofree guint8 *message = g_malloc(size);
  if (size > 0 && !receive(connection, message, size, error)) return NULL;
  return g_bytes_new_take(g_steal_pointer(&message), size);
}

/* A call may run for any length of time, so a port that will never answer is found out beforehand.
 * The blank line makes an HTTP server give up at once. */
static gboolean greet(GSocketConnection *connection, GError **error) {
  g_autoptr(GString) request = g_string_new(NULL);
  PsWriter writer = {.out = request, .wire = PS_WIRE_BINARY};
  ps_write_header(&writer, "ping", T_CALL, 0);
  ps_write_struct(&writer);
  ps_write_string_field(&writer, 1, "\r\n\r\n");
  ps_write_struct_end(&writer);
  ps_frame_message(request);
  g_autoptr(GBytes) reply = round_trip(connection, request, error);
  return reply != NULL;
}

static GSocketConnection *open_connection(const PsChannel *channel, GError **error) {
  g_autoptr(GSocketClient) client = g_socket_client_new();
  g_socket_client_set_enable_proxy(client, FALSE);
  g_socket_client_set_timeout(client, CONNECT_TIMEOUT_S);
  g_autoptr(GError) cause = NULL;
  g_autoptr(GSocketConnection) connection =
      g_socket_client_connect(client, channel->server, NULL, &cause);
  if (connection == NULL || !greet(connection, &cause)) {
    gboolean is_foreign = g_error_matches(cause, PS_ERROR, PS_ERROR_UNSUPPORTED);
    ps_set_error(error, is_foreign ? PS_ERROR_UNSUPPORTED : PS_ERROR_UNAVAILABLE,
                 "cannot reach the server at %s (%s); check that `promsel serve` is running there "
                 "and that this is its Thrift port",
                 channel->address, cause->message);
    return NULL;
  }
  GSocket *socket = g_socket_connection_get_socket(connection);
  g_socket_set_timeout(socket, 0);
  ps_socket_tune(g_socket_get_fd(socket));
  return g_steal_pointer(&connection);
}

static GSocketConnection *borrow_connection(const PsChannel *channel, GError **error) {
  GSocketConnection *connection;
  while ((connection = g_async_queue_try_pop(channel->idle)) != NULL) {
    /* An idle connection is readable only if the server has closed it. */
    if (g_socket_condition_check(g_socket_connection_get_socket(connection), G_IO_IN) == 0)
      return connection;
    g_object_unref(connection);
  }
  return open_connection(channel, error);
}

static GBytes *deliver(PsChannel *channel, const GString *request, PsCallPolicy policy,
                       GError **error) {
  g_autoptr(GError) cause = NULL;
  for (guint attempt = 0; attempt < (policy == PS_CALL_ONCE ? 1 : MAX_ATTEMPTS); attempt++) {
    if (attempt > 0) g_usleep(FIRST_RETRY_DELAY_US << (attempt - 1));
    g_autoptr(GSocketConnection) connection =
        borrow_connection(channel, attempt == 0 ? error : NULL);
    if (connection == NULL && attempt == 0) return NULL;
    if (connection == NULL) continue;
    g_clear_error(&cause);
    GBytes *reply = round_trip(connection, request, &cause);
    if (reply != NULL) {
      g_async_queue_push_front(channel->idle, g_steal_pointer(&connection));
      return reply;
    }
  }
  ps_set_error(error, policy == PS_CALL_ONCE ? PS_ERROR_IO : PS_ERROR_UNAVAILABLE,
               "no reply came from the server at %s (%s); %s", channel->address, cause->message,
               policy == PS_CALL_ONCE
                   ? "the change may have been made, so read the history before trying again"
                   : "check that it is running, and try again");
  return NULL;
}

static gpointer decode(const PsChannel *channel, PsCodec *codec, GBytes *reply, GType result_type,
                       GError **error) {
  PsMessageHeader header;
  g_autoptr(GError) cause = NULL;
  ps_autounref gpointer body = NULL;
  if (ps_codec_read_header(codec, g_bytes_get_data(reply, NULL), g_bytes_get_size(reply), &header,
                           &cause))
    body = ps_codec_read_body(
        codec, header.type == T_EXCEPTION ? THRIFT_TYPE_APPLICATION_EXCEPTION : result_type,
        &cause);
  if (body == NULL) {
    ps_set_error(error, PS_ERROR_UNSUPPORTED,
                 "cannot read the reply from %s (%s); check that this is promsel's Thrift port",
                 channel->address, cause->message);
    return NULL;
  }
  if (header.type != T_EXCEPTION) return g_steal_pointer(&body);
  const ThriftApplicationException *refusal = body;
  gboolean is_unreadable = refusal->type == THRIFT_APPLICATION_EXCEPTION_ERROR_PROTOCOL_ERROR;
  ps_set_error(error, is_unreadable ? PS_ERROR_INVALID_ARGUMENT : PS_ERROR_UNSUPPORTED,
               "the server at %s refused the call: %s", channel->address,
               ps_idl_text(refusal->message));
  return NULL;
}

gpointer ps_channel_call(PsChannel *channel, const char *method, gpointer arguments,
                         GType result_type, PsCallPolicy policy, GError **error) {
  g_autoptr(PsCodec) codec = ps_codec_new(G_MAXUINT, G_MAXUINT);
  g_autoptr(GString) request = g_string_new(NULL);
  PsWriter writer = {.out = request, .wire = PS_WIRE_BINARY};
  ps_write_header(&writer, method, T_CALL, 0); /* a connection carries one call at a time */
  ps_codec_write(codec, &writer, arguments);
  g_object_unref(arguments);
  if (request->len > PS_THRIFT_MAX_REQUEST_BYTES) {
    ps_set_error(error, PS_ERROR_LIMIT, "a call to a server can have %d MiB; send less in each",
                 PS_THRIFT_MAX_REQUEST_BYTES >> 20);
    return NULL;
  }
  ps_frame_message(request);
  g_autoptr(GBytes) reply = deliver(channel, request, policy, error);
  return reply != NULL ? decode(channel, codec, reply, result_type, error) : NULL;
}
