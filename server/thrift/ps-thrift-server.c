#include "server/thrift/ps-thrift-server.h"

#include "server/net/ps-port.h"
#include "server/thrift/ps-selector-methods.h"
#include "server/thrift/ps-thrift-limits.h"

/* Far more workers than cores, so that a small call finds one free while long ones run. A waiting
 * worker costs only its stack, and epoll wakes the one that waited last, whose caches are warm. */
enum { MIN_WORKERS = 64, WORKERS_PER_CORE = 4 };
enum { MAX_HELD_BYTES = 1 << 30, STALL_TIMEOUT_MS = 60000, STOP_TIMEOUT_MS = 3000 };
enum { LINGER_US = 250 }; /* long enough for an interpreted client to turn around */

struct PsThriftServer {
  PsSelectorContext context;
  PsPort *port;
};

PsThriftServer *ps_thrift_server_start(PsService *coordinator, const char *host, guint16 port,
                                       GError **error) {
  guint n_workers = WORKERS_PER_CORE * g_get_num_processors();
  PsPortLimits limits = {
      .n_workers = MAX(MIN_WORKERS, n_workers),
      .max_connections = ps_raise_open_file_limit() / 2, /* storage and HTTP need the rest */
      .max_message_bytes = PS_THRIFT_MAX_REQUEST_BYTES,
      .max_held_bytes = MAX_HELD_BYTES,
      .stall_timeout_ms = STALL_TIMEOUT_MS,
      .stop_timeout_ms = STOP_TIMEOUT_MS,
      .linger_us = g_get_num_processors() > 1 ? LINGER_US : 0,
  };
  g_autoptr(PsThriftServer) server = g_new0(PsThriftServer, 1);
  server->context = (PsSelectorContext){coordinator, ps_uploads_new(coordinator)};
  PsDispatcher dispatcher = ps_selector_dispatcher(&server->context);
  server->port = ps_port_open(host, port, &dispatcher, &limits, error);
  return server->port != NULL ? g_steal_pointer(&server) : NULL;
}

guint16 ps_thrift_server_port(const PsThriftServer *server) {
  return ps_port_number(server->port);
}

void ps_thrift_server_stop(PsThriftServer *server) {
  g_clear_pointer(&server->port, ps_port_close);
  ps_uploads_free(server->context.uploads);
  g_free(server);
}
