#include "server/net/ps-socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { KEEPALIVE_IDLE_S = 60, KEEPALIVE_INTERVAL_S = 10, KEEPALIVE_PROBES = 9 };

static void set_option(int fd, int level, int name, int value) {
  setsockopt(fd, level, name, &value, sizeof value);
}

void ps_socket_tune(int fd) {
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
  set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
  set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
}

static gssize send_plainly(int fd, const void *bytes, gsize length) {
  return TEMP_FAILURE_RETRY(send(fd, bytes, length, MSG_NOSIGNAL));
}

static gssize receive_plainly(int fd, void *bytes, gsize capacity) {
  return TEMP_FAILURE_RETRY(recv(fd, bytes, capacity, 0));
}

static int write_bio(BIO *bio, const char *bytes, int length) {
  gssize n_sent = send_plainly((int)BIO_get_fd(bio, NULL), bytes, length);
  BIO_clear_retry_flags(bio);
  if (n_sent < 0 && errno == EAGAIN) BIO_set_retry_write(bio);
  return (int)n_sent;
}

static int read_bio(BIO *bio, char *bytes, int capacity) {
  gssize n_read = receive_plainly((int)BIO_get_fd(bio, NULL), bytes, capacity);
  BIO_clear_retry_flags(bio);
  if (n_read < 0 && errno == EAGAIN) BIO_set_retry_read(bio);
  if (n_read == 0) BIO_set_flags(bio, BIO_FLAGS_IN_EOF);
  return (int)n_read;
}

static long control_bio(BIO *bio, int command, G_GNUC_UNUSED long number,
                        G_GNUC_UNUSED void *pointer) {
  if (command == BIO_C_GET_FD) return GPOINTER_TO_INT(BIO_get_data(bio));
  if (command == BIO_CTRL_EOF) return BIO_test_flags(bio, BIO_FLAGS_IN_EOF) != 0;
  return command == BIO_CTRL_FLUSH;
}

/* OpenSSL's own transport would raise SIGPIPE, which the command line must not ignore. */
static gpointer make_transport(G_GNUC_UNUSED gpointer data) {
  BIO_METHOD *transport = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "socket");
  BIO_meth_set_write(transport, write_bio);
  BIO_meth_set_read(transport, read_bio);
  BIO_meth_set_ctrl(transport, control_bio);
  return transport;
}

static SSL *begin_tls(int fd, const PsTls *tls, const char *host) {
  static GOnce transport = G_ONCE_INIT;
  if (tls == NULL) return NULL;
  BIO *bio = BIO_new(g_once(&transport, make_transport, NULL));
  BIO_set_data(bio, GINT_TO_POINTER(fd));
  BIO_set_init(bio, TRUE);
  SSL *session = ps_tls_begin(tls, host);
  SSL_set_bio(session, bio, bio);
  return session;
}

PsSocket ps_socket_for_server(int fd, const PsTls *tls) {
  return (PsSocket){fd, begin_tls(fd, tls, NULL), .is_unheard = tls != NULL};
}

PsSocket ps_socket_for_client(int fd, const PsTls *tls, const char *host) {
  return (PsSocket){.fd = fd, .tls = begin_tls(fd, tls, host)};
}

void ps_socket_close(PsSocket *socket) {
  SSL_free(socket->tls);
  if (socket->fd >= 0) close(socket->fd);
  *socket = (PsSocket){.fd = -1};
}

static const char *find_failure(const SSL *session) {
  const char *reason = ps_tls_take_failure();
  long verdict = SSL_get_verify_result(session);
  return verdict != X509_V_OK ? X509_verify_cert_error_string(verdict) : reason;
}

/* Turns the @result of a transfer under TLS into that of a system call. */
static gssize conclude(PsSocket *socket, int result) {
  if (result > 0) return result;
  int cause = errno, outcome = SSL_get_error(socket->tls, result);
  if (outcome == SSL_ERROR_WANT_READ || outcome == SSL_ERROR_WANT_WRITE) {
    errno = EAGAIN;
    return -1;
  }
  gboolean has_begun = SSL_is_init_finished(socket->tls);
  if (outcome == SSL_ERROR_ZERO_RETURN && has_begun) return 0;
  if (outcome == SSL_ERROR_SSL) {
    socket->failure = find_failure(socket->tls);
  } else if (!has_begun && (outcome == SSL_ERROR_ZERO_RETURN || cause == ECONNRESET)) {
    socket->failure = "the other end hung up, so it may not use TLS";
  } else {
    SSL_set_quiet_shutdown(socket->tls, TRUE);
  }
  errno = socket->failure != NULL ? EPROTO : cause != 0 ? cause : ECONNRESET;
  return -1;
}

static gssize skip_sent_ahead(PsSocket *socket, const guint8 *bytes) {
  socket->is_ahead = *bytes != socket->sent_ahead;
  if (socket->is_ahead) errno = EPIPE;
  return socket->is_ahead ? -1 : 1;
}

gssize ps_socket_send(PsSocket *socket, const void *bytes, gsize length) {
  if (socket->is_ahead && length > 0) return skip_sent_ahead(socket, bytes);
  if (socket->tls == NULL) return send_plainly(socket->fd, bytes, length);
  ERR_clear_error();
  errno = 0;
  gssize n_sent = conclude(socket, SSL_write(socket->tls, bytes, (int)MIN(length, G_MAXINT)));
  if (n_sent == 0) errno = EPIPE;
  return n_sent > 0 ? n_sent : -1;
}

static int poll_now(const PsSocket *socket) {
  struct pollfd state = {socket->fd, POLLRDHUP | POLLOUT, 0};
  return poll(&state, 1, 0) == 1 ? state.revents : 0;
}

gboolean ps_socket_is_deserted(PsSocket *socket, guint8 reply_start) {
  int state = poll_now(socket);
  if (state == (POLLRDHUP | POLLOUT) && !socket->is_ahead) {
    socket->is_ahead = ps_socket_send(socket, &reply_start, 1) == 1;
    socket->sent_ahead = reply_start;
    state = poll_now(socket);
  }
  return (state & (POLLHUP | POLLERR)) != 0;
}

gssize ps_socket_receive(PsSocket *socket, void *bytes, gsize capacity) {
  if (socket->is_unheard) {
    guint8 first = 0;
    gssize n_seen = TEMP_FAILURE_RETRY(recv(socket->fd, &first, 1, MSG_PEEK));
    if (n_seen <= 0) return n_seen;
    socket->is_unheard = FALSE;
    socket->lacks_tls = first != SSL3_RT_HANDSHAKE;
    if (socket->lacks_tls) g_clear_pointer(&socket->tls, SSL_free);
  }
  if (socket->tls == NULL) return receive_plainly(socket->fd, bytes, capacity);
  ERR_clear_error();
  errno = 0;
  return conclude(socket, SSL_read(socket->tls, bytes, (int)MIN(capacity, G_MAXINT)));
}

const char *ps_socket_explain(const PsSocket *socket, int cause) {
  if (socket->failure == NULL) return g_strerror(cause);
  g_autofree char *text = g_strconcat(PS_TLS_FAILED, socket->failure, NULL);
  return g_intern_string(text);
}

gboolean ps_socket_awaits_room(const PsSocket *socket, gboolean is_sending) {
  if (socket->tls == NULL || SSL_is_init_finished(socket->tls) || SSL_want_nothing(socket->tls))
    return is_sending;
  return SSL_want_write(socket->tls);
}

gboolean ps_socket_is_midway(const PsSocket *socket) {
  return socket->tls != NULL &&
         (!SSL_is_init_finished(socket->tls) || SSL_has_pending(socket->tls));
}

gboolean ps_socket_is_certified(const PsSocket *socket) {
  return socket->tls != NULL && SSL_get0_peer_certificate(socket->tls) != NULL &&
         SSL_get_verify_result(socket->tls) == X509_V_OK;
}

void ps_socket_finish(PsSocket *socket) {
  if (socket->tls != NULL && socket->failure == NULL && SSL_is_init_finished(socket->tls) &&
      !(SSL_get_shutdown(socket->tls) & SSL_SENT_SHUTDOWN)) {
    SSL_shutdown(socket->tls);
    ERR_clear_error();
  }
  shutdown(socket->fd, SHUT_WR);
}
