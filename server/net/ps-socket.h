/* A socket that carries calls, plain or under TLS. The handshake happens within the first
 * transfers, so it blocks only if the socket does. Threads: one at a time. It may be moved by
 * assignment. */
#pragma once
#include "server/access/ps-tls.h"

/* TLS holds nothing back from a read with this much room, so poll() tells the truth after it. */
enum { PS_TLS_RECORD_BYTES = 16 << 10 };

typedef struct {
  int fd;              /* -1 once closed */
  struct ssl_st *tls;  /* NULL if it is plain */
  const char *failure; /* static; why TLS failed, if it has */
  gboolean is_unheard; /* a TLS server's, before the first byte */
  /* The client of a TLS port spoke plainly. So does the socket now, only so that it can be told. */
  gboolean lacks_tls;
  gboolean is_ahead; /* the next send's first byte has gone already, */
  guint8 sent_ahead; /* as this */
} PsSocket;

/* Makes @fd send at once, and notice within three minutes a peer that has vanished. A listening
 * socket passes both on to those that it accepts. */
void ps_socket_tune(int fd);

/* These take over @fd. @tls is NULL for none. */
PsSocket ps_socket_for_server(int fd, const PsTls *tls);
PsSocket ps_socket_for_client(int fd, const PsTls *tls, const char *host);
void ps_socket_close(PsSocket *socket);

/* As send() and recv(), without SIGPIPE or EINTR. A failure of TLS is EPROTO. After EAGAIN, the
 * next send must start with the same bytes. */
gssize ps_socket_send(PsSocket *socket, const void *bytes, gsize length);
gssize ps_socket_receive(PsSocket *socket, void *bytes, gsize capacity);

#define PS_TLS_FAILED "TLS failed: "

/* Returns: (transfer none): the text for @cause, the errno of one of those. It starts with
 * PS_TLS_FAILED if so. */
const char *ps_socket_explain(const PsSocket *socket, int cause);

/* After EAGAIN, whether to wait for room to write rather than for bytes. A handshake may need
 * either, whichever the caller @is_sending. */
gboolean ps_socket_awaits_room(const PsSocket *socket, gboolean is_sending);

/* Whether a handshake or a record has begun to arrive, and is not whole. */
gboolean ps_socket_is_midway(const PsSocket *socket);

/* Whether the other end has shown a certificate that is trusted. */
gboolean ps_socket_is_certified(const PsSocket *socket);

/* Whether the client, whose reply has not begun, has closed the connection. That looks just like
 * one that has only finished sending, so then @reply_start goes ahead of the rest of the reply, and
 * a client that has left answers with a reset. If the reply starts otherwise, sending it fails. */
gboolean ps_socket_is_deserted(PsSocket *socket, guint8 reply_start);

/* Tells the other end that nothing more will be sent. */
void ps_socket_finish(PsSocket *socket);
