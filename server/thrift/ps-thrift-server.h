/* The Thrift ports of `promsel serve`: one for the Selector service, and one for each of HBase's.
 * The Selector port also serves the other two, to clients that multiplex.
 * Threads: it runs on threads of its own, and needs no main loop. */
#pragma once
#include "server/access/ps-guard.h"
#include "server/access/ps-tls.h"
#include "server/joins/ps-joins.h"

typedef enum {
  PS_SERVES_SELECTOR,
  PS_SERVES_THRIFT1,
  PS_SERVES_THRIFT2,
  PS_N_THRIFT_SERVICES,
} PsThriftService;

typedef struct PsThriftServer PsThriftServer;

/* @coordinator must come from ps_coordinator_open() and outlive the server, as must @joins and
 * @host, a name or an address. Each port runs @max_calls at once, and refuses more.
 * Returns: (transfer full): a server with no ports yet. */
PsThriftServer *ps_thrift_server_new(PsService *coordinator, PsJoins *joins, const char *host,
                                     gint64 scanner_lease_ms, guint max_calls);

/* Takes @port, 0 for any free one, for @service. One that is taken is PS_ERROR_UNAVAILABLE. */
gboolean ps_thrift_server_listen(PsThriftServer *server, PsThriftService service, guint16 port,
                                 GError **error);

/* Starts to answer on those ports. Also raises the process's limit on open files. @guard and the
 * nullable @tls must outlive the server. */
gboolean ps_thrift_server_start(PsThriftServer *server, const PsGuard *guard, const PsTls *tls,
                                GError **error);

/* Returns: 0 if @service has none. */
guint16 ps_thrift_server_port(const PsThriftServer *server, PsThriftService service);

/* Stops accepting, waits for running calls, sends their replies, closes every connection and frees
 * @server. */
void ps_thrift_server_stop(PsThriftServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsThriftServer, ps_thrift_server_stop)
