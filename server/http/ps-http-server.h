/* The HTTP port of `promsel serve`.
 * Threads: it runs on threads of its own, and needs no main loop. */
#pragma once
#include "server/access/ps-guard.h"
#include "server/access/ps-tls.h"
#include "server/joins/ps-joins.h"

enum { PS_DEFAULT_HTTP_PORT = 9180 };

typedef struct PsHttpServer PsHttpServer;

/* Takes @port (0 for any free one) on @host (a name or an address). One that is taken is
 * PS_ERROR_UNAVAILABLE. @coordinator must come from ps_coordinator_open() and, like @joins, outlive
 * the server. Of queries, of views and of changes, @max_pending each may wait or run.
 * Returns: (transfer full): a server that does not answer yet, or NULL. */
PsHttpServer *ps_http_server_new(PsService *coordinator, PsJoins *joins, const char *host,
                                 guint16 port, guint max_pending, GError **error);

/* Turns on CORS for @origins, from ps_http_cors_parse(), unless NULL. Call it before starting. */
void ps_http_server_admit(PsHttpServer *server, GStrv origins);

/* Likewise before starting. @guard and the nullable @tls must outlive the server. */
void ps_http_server_protect(PsHttpServer *server, const PsGuard *guard, const PsTls *tls);

/* SIGPIPE must be ignored. */
void ps_http_server_start(PsHttpServer *server);

guint16 ps_http_server_port(const PsHttpServer *server);

/* Stops accepting, waits for running calls, sends their replies, closes every connection and frees
 * @server. */
void ps_http_server_stop(PsHttpServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsHttpServer, ps_http_server_stop)
