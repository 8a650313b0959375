/* GIO only connects. Its sockets never block, so each wait would cost two more system calls. */
#include "server/thrift/ps-link.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/access/ps-secret.h"
#include "server/thrift/ps-idl-fields.h"
#include "server/thrift/ps-thrift-limits.h"
#include "storage/value/ps-error.h"
#include "thrift/runtime/ps-walker.h"

enum { CONNECT_TIMEOUT_S = 30, RESTING_CAPACITY = 256 << 10 };

static gboolean fail_transfer(const PsLink *link, GError **error) {
  if (errno == EAGAIN) return ps_fail(error, PS_ERROR_TIMEOUT, "it does not answer");
  return ps_fail(error, link->socket.failure != NULL ? PS_ERROR_UNSUPPORTED : PS_ERROR_UNAVAILABLE,
                 "%s", ps_socket_explain(&link->socket, errno));
}

static gboolean send_all(PsLink *link, const GString *bytes, GError **error) {
  for (gsize n_done = 0; n_done < bytes->len;) {
    gssize n_sent = ps_socket_send(&link->socket, bytes->str + n_done, bytes->len - n_done);
    if (n_sent < 0) return fail_transfer(link, error);
    n_done += n_sent;
  }
  return TRUE;
}

static void reserve(PsLink *link, gsize n_bytes) {
  link->frame = g_realloc(link->frame, n_bytes);
  link->capacity = n_bytes;
}

/* Takes all that has come, so that one read is enough for most replies. */
static gboolean receive_at_least(PsLink *link, gsize n_bytes, GError **error) {
  if (n_bytes > link->capacity) reserve(link, n_bytes);
  while (link->frame_bytes < n_bytes) {
    gssize n_read = ps_socket_receive(&link->socket, link->frame + link->frame_bytes,
                                      link->capacity - link->frame_bytes);
    if (n_read == 0) return ps_fail(error, PS_ERROR_UNAVAILABLE, "it closed the connection");
    if (n_read < 0) return fail_transfer(link, error);
    link->frame_bytes += n_read;
  }
  return TRUE;
}

static gboolean fail_foreign(GError **error) {
  return ps_fail(error, PS_ERROR_UNSUPPORTED, "it does not speak Thrift");
}

static gboolean fail_too_long(const PsLink *link, GError **error) {
  return ps_fail(error, PS_ERROR_LIMIT, "its reply is longer than %zu MiB",
                 link->max_reply_bytes >> 20);
}

static gboolean receive_framed(PsLink *link, GError **error) {
  if (!receive_at_least(link, PS_WIRE_FRAME_PREFIX_BYTES, error)) return FALSE;
  gsize size = ps_cursor_big_endian(&(PsCursor){link->frame, link->frame_bytes, 0});
  if (size > PS_THRIFT_MAX_REPLY_BYTES) return fail_foreign(error); /* as any four letters are */
  if (size > link->max_reply_bytes) return fail_too_long(link, error);
  return receive_at_least(link, PS_WIRE_FRAME_PREFIX_BYTES + size, error);
}

static gboolean receive_unframed(PsLink *link, GError **error) {
  PsWalker walker = {0};
  PsWalk walk = PS_WALK_INCOMPLETE;
  while (walk == PS_WALK_INCOMPLETE) {
    if (link->frame_bytes == link->capacity) reserve(link, 2 * link->capacity);
    if (!receive_at_least(link, link->frame_bytes + 1, error)) return FALSE;
    walk = ps_walker_walk(&walker, link->frame, link->frame_bytes, link->max_reply_bytes);
  }
  if (walk == PS_WALK_TOO_LARGE) return fail_too_long(link, error);
  return walk == PS_WALK_COMPLETE || fail_foreign(error);
}

gboolean ps_link_exchange(PsLink *link, const GString *request, GError **error) {
  link->frame_bytes = 0;
  return send_all(link, request, error) &&
         (link->is_framed ? receive_framed : receive_unframed)(link, error);
}

static void hang_up(G_GNUC_UNUSED GCancellable *cancellable, const PsLink *link) {
  shutdown(link->socket.fd, SHUT_RDWR);
}

gboolean ps_link_exchange_unless(PsLink *link, const GString *request, GCancellable *cancellable,
                                 GError **error) {
  if (cancellable == NULL) return ps_link_exchange(link, request, error);
  gulong handler = g_cancellable_connect(cancellable, G_CALLBACK(hang_up), link, NULL);
  gboolean is_answered = ps_link_exchange(link, request, error);
  g_cancellable_disconnect(cancellable, handler);
  return is_answered;
}

PsWireReader ps_link_read_reply(PsLink *link, PsMessageHeader *header) {
  gsize start = link->is_framed ? PS_WIRE_FRAME_PREFIX_BYTES : 0;
  return ps_read_message(link->frame + start, link->frame_bytes - start, PS_WIRE_UNLIMITED, header);
}

void ps_link_rest(PsLink *link) {
  if (link->capacity == RESTING_CAPACITY) return;
  g_free(link->frame);
  link->frame = g_malloc(RESTING_CAPACITY);
  link->capacity = RESTING_CAPACITY;
}

gboolean ps_link_is_stale(const PsLink *link) {
  return poll(&(struct pollfd){link->socket.fd, POLLIN, 0}, 1, 0) == 1;
}

void ps_link_set_timeout(const PsLink *link, gint64 timeout_ms) {
  struct timeval timeout = {.tv_sec = timeout_ms / 1000, .tv_usec = timeout_ms % 1000 * 1000};
  setsockopt(link->socket.fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  setsockopt(link->socket.fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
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
  gboolean is_answered = ps_link_exchange(link, request, error);
  ps_link_set_timeout(link, 0);
  return is_answered;
}

static int connect_socket(GSocketConnectable *server, GCancellable *cancellable, GError **error) {
  g_autoptr(GSocketClient) client = g_socket_client_new();
  g_socket_client_set_enable_proxy(client, FALSE);
  g_socket_client_set_timeout(client, CONNECT_TIMEOUT_S);
  g_autoptr(GSocketConnection) connection =
      g_socket_client_connect(client, server, cancellable, error);
  if (connection == NULL) return -1;
  int socket =
      fcntl(g_socket_get_fd(g_socket_connection_get_socket(connection)), F_DUPFD_CLOEXEC, 0);
  if (socket < 0) ps_set_error(error, PS_ERROR_UNAVAILABLE, "%s", g_strerror(errno));
  return socket;
}

GSocketConnectable *ps_link_parse_address(const char *address, guint16 default_port,
                                          GError **error) {
  g_autoptr(GSocketConnectable) server = g_network_address_parse(address, default_port, NULL);
  if (server != NULL && *g_network_address_get_hostname(G_NETWORK_ADDRESS(server)) != '\0' &&
      g_network_address_get_port(G_NETWORK_ADDRESS(server)) != 0 && strpbrk(address, "/@?") == NULL)
    return g_steal_pointer(&server);
  g_autofree char *shown = ps_secret_hide_in_address(address);
  ps_set_error(error, PS_ERROR_USAGE,
               "\"%s\" is not a server's address; write HOST or HOST:PORT, such as localhost:%d",
               shown, default_port);
  return NULL;
}

gboolean ps_link_fail_outdated(const char *address, const char *method, GError **error) {
  return ps_fail(error, PS_ERROR_UNSUPPORTED,
                 "the server at %s has no method %s, so it is of an older release, or this is not "
                 "promsel's Thrift port; check the port, or upgrade that server to this release",
                 address, method);
}

PsLink *ps_link_connect(GSocketConnectable *server, gint64 timeout_ms, GCancellable *cancellable,
                        GError **error) {
  int socket = connect_socket(server, cancellable, error);
  if (socket < 0) return NULL;
  g_autoptr(PsLink) link = g_new(PsLink, 1);
  *link = (PsLink){.socket.fd = socket,
                   .codec = ps_codec_new(),
                   .is_framed = TRUE,
                   .max_reply_bytes = PS_THRIFT_MAX_REPLY_BYTES};
  ps_link_rest(link);
  ps_socket_tune(socket);
  ps_link_set_timeout(link, timeout_ms);
  return g_unix_set_fd_nonblocking(socket, FALSE, error) ? g_steal_pointer(&link) : NULL;
}

void ps_link_use_tls(PsLink *link, GSocketConnectable *server, const PsTls *tls) {
  const char *host = g_network_address_get_hostname(G_NETWORK_ADDRESS(server));
  link->socket = ps_socket_for_client(link->socket.fd, tls, host);
}

PsLink *ps_link_open(GSocketConnectable *server, const PsTls *tls, GError **error) {
  g_autoptr(PsLink) link = ps_link_connect(server, CONNECT_TIMEOUT_S * 1000, NULL, error);
  if (link == NULL) return NULL;
  ps_link_use_tls(link, server, tls);
  return greet(link, error) ? g_steal_pointer(&link) : NULL;
}

void ps_link_free(PsLink *link) {
  ps_socket_close(&link->socket);
  ps_codec_free(link->codec);
  g_free(link->frame);
  g_free(link);
}
