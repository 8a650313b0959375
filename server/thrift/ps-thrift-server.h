/* The Thrift port of `promsel serve`: the Selector service of thrift/promsel.thrift.
 * Threads: it runs on threads of its own, and needs no main loop. */
#pragma once
#include "server/service/ps-service.h"

typedef struct PsThriftServer PsThriftServer;

/* Serves @coordinator, which must come from ps_coordinator_open() and outlive the server, on @host
 * (a name or an address) and @port (0 for any free one). Also raises the process's limit on open
 * files. A port that is taken is PS_ERROR_UNAVAILABLE.
 * Returns: (transfer full): the server, already accepting connections, or NULL. */
PsThriftServer *ps_thrift_server_start(PsService *coordinator, const char *host, guint16 port,
                                       GError **error);

guint16 ps_thrift_server_port(const PsThriftServer *server);

/* Stops accepting, waits for running calls, sends their replies, closes every connection and frees
 * @server. */
void ps_thrift_server_stop(PsThriftServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsThriftServer, ps_thrift_server_stop)
