/* The connections of the HTTP port. Between requests they wait in an epoll set, and each is lent
 * out for one request at a time.
 *
 * libsoup could own them, but GLib's loop polls every descriptor on every turn, so that idle
 * clients would slow the busy ones; and libsoup 3.2 never closes a persistent connection that its
 * client has left.
 * Threads: the one that runs the main context. */
#pragma once
#include "server/http/ps-http-input.h"

typedef struct PsHttpConnections PsHttpConnections;
typedef struct PsHttpConnection PsHttpConnection;

/* A request has begun to arrive. The callee reads it from @stream, whose input is a PsHttpInput,
 * writes the reply and closes @stream, which ends the loan of @connection. */
typedef void PsHttpRequestFunc(PsHttpConnection *connection, GIOStream *stream, gpointer data);

/* Takes the listening socket @listener. Returns: (transfer full): the set, or NULL. */
PsHttpConnections *ps_http_connections_new(int listener, GMainContext *context,
                                           PsHttpRequestFunc *on_request, gpointer data,
                                           GError **error);

/* Before the first connection: borrows @tls, which is NULL for none. */
void ps_http_connections_set_tls(PsHttpConnections *connections, const PsTls *tls);

/* Stops accepting, closes the idle connections and reads no further on the others, then runs the
 * main context until their replies are sent, and frees @connections. After @patience_ms, replies
 * are no longer delivered. */
void ps_http_connections_close(PsHttpConnections *connections, guint patience_ms);

/* Returns: (transfer none): its socket, which lasts as long as the loan. */
PsSocket *ps_http_connection_socket(PsHttpConnection *connection);

/* Borrows @origin, which CORS admits, in case the request has to be refused. */
void ps_http_connection_set_origin(PsHttpConnection *connection, const char *origin);

/* Says that the whole reply was written, and whether another request may follow it. */
void ps_http_connection_set_answered(PsHttpConnection *connection, gboolean persistent);
