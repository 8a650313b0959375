/* GIO only connects. Its sockets never block, so each wait would cost two more system calls. */
#include "server/thrift/ps-link.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/net/ps-socket.h"
#include "server/thrift/ps-idl-fields.h"
#include "server/thrift/ps-thrift-limits.h"
#include "storage/value/ps-error.h"

enum { CONNECT_TIMEOUT_S = 30, RESTING_CAPACITY = 256 << 10 };

static gboolean fail_transfer(GError **error) {
  return ps_fail(error, PS_ERROR_UNAVAILABLE, "%s",
                 errno == EAGAIN ? "it does not answer" : g_strerror(errno));
}

static gboolean send_all(const PsLink *link, const GString *bytes, GError **error) {
  for (gsize n_done = 0; n_done < bytes->len;) {
    gssize n_sent = send(link->socket, bytes->str + n_done, bytes->len - n_done, MSG_NOSIGNAL);
    if (n_sent < 0 && errno != EINTR) return fail_transfer(error);
    n_done += MAX(n_sent, 0);
  }
  return TRUE;
}

/* Takes all that has come, so that one read is enough for most replies. */
static gboolean receive_at_least(PsLink *link, gsize n_bytes, GError **error) {
  if (n_bytes > link->capacity) {
    link->frame = g_realloc(link->frame, n_bytes);
    link->capacity = n_bytes;
  }
  while (link->frame_bytes < n_bytes) {
    gssize n_read =
        recv(link->socket, link->frame + link->frame_bytes, link->capacity - link->frame_bytes, 0);
    if (n_read == 0) return ps_fail(error, PS_ERROR_UNAVAILABLE, "it closed the connection");
    if (n_read < 0 && errno != EINTR) return fail_transfer(error);
    link->frame_bytes += MAX(n_read, 0);
  }
  return TRUE;
}

gboolean ps_link_exchange(PsLink *link, const GString *request, GError **error) {
  link->frame_bytes = 0;
  if (!send_all(link, request, error) || !receive_at_least(link, PS_WIRE_FRAME_PREFIX_BYTES, error))
    return FALSE;
  gsize size = ps_cursor_big_endian(&(PsCursor){link->frame, link->frame_bytes, 0});
  if (size > PS_THRIFT_MAX_REPLY_BYTES) /* as any four letters are */
    return ps_fail(error, PS_ERROR_UNSUPPORTED, "it does not speak Thrift");
  return receive_at_least(link, PS_WIRE_FRAME_PREFIX_BYTES + size, error);
}

PsWireReader ps_link_read_reply(PsLink *link, PsMessageHeader *header) {
  return ps_read_message(link->frame + PS_WIRE_FRAME_PREFIX_BYTES,
                         link->frame_bytes - PS_WIRE_FRAME_PREFIX_BYTES, PS_WIRE_UNLIMITED, header);
}

void ps_link_rest(PsLink *link) {
  if (link->capacity == RESTING_CAPACITY) return;
  g_free(link->frame);
  link->frame = g_malloc(RESTING_CAPACITY);
  link->capacity = RESTING_CAPACITY;
}

gboolean ps_link_is_stale(const PsLink *link) {
  return poll(&(struct pollfd){link->socket, POLLIN, 0}, 1, 0) == 1;
}

/* 0 for none. */
static void set_timeout(const PsLink *link, int seconds) {
  struct timeval timeout = {.tv_sec = seconds};
  setsockopt(link->socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
}

/* A call may run for any length of time, so a port that will never answer is found out beforehand.
 * The blank line makes an HTTP server give up at once. */
static gboolean greet(PsLink *link, GError **error) {
  g_autoptr(GString) request = g_string_new(NULL);
  PsWriter writer = {.out = request, .wire = PS_WIRE_BINARY};
  ps_write_header(&writer, "ping", T_CALL, 0);
  ps_write_struct(&writer);
  ps_write_string_field(&writer, PS_IDL_FIRST_ARGUMENT, "\r\n\r\n");
  ps_write_struct_end(&writer);
  ps_frame_message(request);
  set_timeout(link, CONNECT_TIMEOUT_S);
  gboolean is_answered = ps_link_exchange(link, request, error);
  set_timeout(link, 0);
  return is_answered;
}

static int connect_socket(GSocketConnectable *server, GError **error) {
  g_autoptr(GSocketClient) client = g_socket_client_new();
  g_socket_client_set_enable_proxy(client, FALSE);
  g_socket_client_set_timeout(client, CONNECT_TIMEOUT_S);
  g_autoptr(GSocketConnection) connection = g_socket_client_connect(client, server, NULL, error);
  if (connection == NULL) return -1;
  int socket =
      fcntl(g_socket_get_fd(g_socket_connection_get_socket(connection)), F_DUPFD_CLOEXEC, 0);
  if (socket < 0) fail_transfer(error);
  return socket;
}

PsLink *ps_link_open(GSocketConnectable *server, GError **error) {
  int socket = connect_socket(server, error);
  if (socket < 0) return NULL;
  g_autoptr(PsLink) link = g_new(PsLink, 1);
  *link = (PsLink){.socket = socket, .codec = ps_codec_new()};
  ps_link_rest(link);
  ps_socket_tune(socket);
  if (!g_unix_set_fd_nonblocking(socket, FALSE, error) || !greet(link, error)) return NULL;
  return g_steal_pointer(&link);
}

void ps_link_free(PsLink *link) {
  close(link->socket);
  ps_codec_free(link->codec);
  g_free(link->frame);
  g_free(link);
}
