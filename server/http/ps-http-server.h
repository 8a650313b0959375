/* The HTTP port of `promsel serve`.
 * Threads: it runs on threads of its own, and needs no main loop. */
#pragma once
#include "server/service/ps-service.h"

enum { PS_DEFAULT_HTTP_PORT = 9180 };

typedef struct PsHttpServer PsHttpServer;

/* Serves @service, which must outlive the server, on @host (a name or an address) and @port (0 for
 * any free one). A port that is taken is PS_ERROR_UNAVAILABLE. SIGPIPE must be ignored.
 * Returns: (transfer full): the server, already accepting connections, or NULL. */
PsHttpServer *ps_http_server_start(PsService *service, const char *host, guint16 port,
                                   GError **error);

guint16 ps_http_server_port(const PsHttpServer *server);

/* Stops accepting, waits for running calls, sends their replies, closes every connection and frees
 * @server. */
void ps_http_server_stop(PsHttpServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsHttpServer, ps_http_server_stop)
