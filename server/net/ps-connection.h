/* A client's socket, with what has been read from it and what is still to be sent. It never blocks.
 * While a reply is unsent no further request is read, so a slow reader holds one reply at most.
 * Threads: one at a time. */
#pragma once
#include "server/net/ps-exchange.h"
#include "server/net/ps-socket.h"

typedef struct PsConnection PsConnection;

typedef enum {
  PS_CONNECTION_IDLE,     /* between requests: wait until it is readable */
  PS_CONNECTION_READING,  /* inside a request or a handshake: likewise */
  PS_CONNECTION_WRITING,  /* wait until it is writable */
  PS_CONNECTION_DRAINING, /* the last reply is sent: wait for the client to close */
  PS_CONNECTION_ENDED,
} PsConnectionState;

/* Takes over @socket, which is non-blocking. Borrows @guard and @tls, which are nullable. */
PsConnection *ps_connection_new(int socket, const PsGuard *guard, const PsTls *tls);
void ps_connection_free(PsConnection *connection);

/* Sends, reads and answers until the socket would block or other connections deserve a turn. */
PsConnectionState ps_connection_serve(PsConnection *connection, const PsResponder *responder);

/* Sends what is left of a reply, and answers nothing more.
 * Returns: whether it can now be closed without the client losing any of that reply. */
gboolean ps_connection_wind_up(PsConnection *connection);

/* The bytes in its buffers. */
gsize ps_connection_held_bytes(const PsConnection *connection);
