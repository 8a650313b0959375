#include "server/thrift/ps-thrift-server.h"

#include <gio/gio.h>
#include <unistd.h>

#include "server/coordinator/ps-role.h"
#include "server/hbase/ps-gateway.h"
#include "server/net/ps-listen.h"
#include "server/net/ps-port.h"
#include "server/thrift/ps-selector-methods.h"
#include "server/thrift/ps-thrift-limits.h"
#include "storage/value/ps-memory.h"

/* A port adds a worker whenever all are busy, so a small call finds one while long ones run. It
 * starts with few, as each comes to keep its own caches in the allocators. */
enum { MIN_WORKERS = 12, WORKERS_PER_CORE = 2 };
enum { SPARE_WORKERS = 8 }; /* with which to refuse calls while the others are busy */
enum { MAX_HELD_BYTES = 1 << 30, HELD_SHARE_OF_CAP = 48 };
enum { STALL_TIMEOUT_MS = 60000, STOP_TIMEOUT_MS = 3000 };
enum { LINGER_US = 250 }; /* long enough for an interpreted client to turn around */

static const struct {
  const char *clients, *option;
  gsize max_request_bytes;
} services[PS_N_THRIFT_SERVICES] = {
    [PS_SERVES_SELECTOR] = {"Selector", "--thrift-port", PS_THRIFT_MAX_REQUEST_BYTES},
    [PS_SERVES_THRIFT1] = {"thrift1", "--hbase-port", PS_HBASE_MAX_REQUEST_BYTES},
    [PS_SERVES_THRIFT2] = {"thrift2", "--hbase2-port", PS_HBASE_MAX_REQUEST_BYTES},
};

typedef struct {
  PsDispatcher dispatcher;
  guint16 number; /* 0 if it has no port */
  int listener;   /* until @port takes it over */
  PsPort *port;
  char *directions;
} Door;

struct PsThriftServer {
  const char *host;
  guint max_calls;
  PsSelectorContext context;
  PsHbase *hbase;
  PsGateway *gateway;
  Door doors[PS_N_THRIFT_SERVICES];
  const PsDispatcher *dispatchers[PS_N_THRIFT_SERVICES + 1];
};

PsThriftServer *ps_thrift_server_new(PsService *coordinator, PsJoins *joins, const char *host,
                                     gint64 scanner_lease_ms, guint max_calls) {
  PsThriftServer *server = g_new0(PsThriftServer, 1);
  server->host = host;
  server->max_calls = max_calls;
  server->context = (PsSelectorContext){coordinator, ps_uploads_new(coordinator), joins};
  server->hbase = ps_hbase_new(coordinator);
  server->gateway = ps_gateway_new(server->hbase, scanner_lease_ms);
  Door *doors = server->doors;
  doors[PS_SERVES_SELECTOR].dispatcher = ps_selector_dispatcher(&server->context);
  doors[PS_SERVES_THRIFT1].dispatcher = ps_gateway_dispatcher(server->gateway, PS_THRIFT1);
  doors[PS_SERVES_THRIFT2].dispatcher = ps_gateway_dispatcher(server->gateway, PS_THRIFT2);
  for (gsize i = 0; i < PS_N_THRIFT_SERVICES; i++) {
    doors[i].listener = -1;
    doors[i].dispatcher.conclude = ps_conclude_call;
    doors[i].dispatcher.neighbours = server->dispatchers;
    server->dispatchers[i] = &doors[i].dispatcher;
  }
  return server;
}

gboolean ps_thrift_server_listen(PsThriftServer *server, PsThriftService service, guint16 port,
                                 GError **error) {
  Door *door = &server->doors[service];
  door->listener = ps_listen(server->host, &port, error);
  if (door->listener >= 0) door->number = port;
  return door->listener >= 0;
}

static char *directions_to(const PsThriftServer *server, PsThriftService service) {
  g_autoptr(GError) refusal = NULL;
  if (!ps_coordinator_check_takes_clients(server->context.service, &refusal))
    return g_strdup(refusal->message);
  guint16 port = server->doors[service].number;
  const char *clients = services[service].clients, *option = services[service].option;
  if (port == 0)
    return g_strdup_printf("the port for %s clients is off; start the server with %s", clients,
                           option);
  return g_strdup_printf("%s clients connect to port %u (%s)", clients, port, option);
}

static void set_address(PsThriftServer *server, PsHbaseService service, guint16 port) {
  g_autoptr(GInetAddress) address = g_inet_address_new_from_string(server->host);
  gboolean is_any = address != NULL && g_inet_address_get_is_any(address);
  ps_gateway_set_address(server->gateway, service, is_any ? g_get_host_name() : server->host,
                         port != 0 ? port : server->doors[PS_SERVES_SELECTOR].number);
}

static gboolean open_door(Door *door, gsize max_request_bytes, guint max_calls,
                          const PsGuard *guard, const PsTls *tls, GError **error) {
  guint n_workers = WORKERS_PER_CORE * g_get_num_processors();
  PsPortLimits limits = {
      .n_workers = MAX(MIN_WORKERS, n_workers),
      .most_workers = max_calls + SPARE_WORKERS,
      .max_calls = max_calls,
      .max_connections = ps_raise_open_file_limit() / 2, /* storage and HTTP need the rest */
      .max_message_bytes = max_request_bytes,
      .max_held_bytes = ps_memory_within_cap(MAX_HELD_BYTES, HELD_SHARE_OF_CAP),
      .stall_timeout_ms = STALL_TIMEOUT_MS,
      .stop_timeout_ms = STOP_TIMEOUT_MS,
      .linger_us = g_get_num_processors() > 1 ? LINGER_US : 0,
      .guard = guard,
      .tls = tls,
  };
  door->port = ps_port_open(g_steal_fd(&door->listener), &door->dispatcher, &limits, error);
  return door->port != NULL;
}

gboolean ps_thrift_server_start(PsThriftServer *server, const PsGuard *guard, const PsTls *tls,
                                GError **error) {
  Door *doors = server->doors;
  set_address(server, PS_THRIFT1, doors[PS_SERVES_THRIFT1].number);
  set_address(server, PS_THRIFT2, doors[PS_SERVES_THRIFT2].number);
  for (PsThriftService i = 0; i < PS_N_THRIFT_SERVICES; i++)
    doors[i].dispatcher.directions = doors[i].directions = directions_to(server, i);
  for (gsize i = 0; i < PS_N_THRIFT_SERVICES; i++)
    if (doors[i].listener >= 0 &&
        !open_door(&doors[i], services[i].max_request_bytes, server->max_calls, guard, tls, error))
      return FALSE;
  return TRUE;
}

guint16 ps_thrift_server_port(const PsThriftServer *server, PsThriftService service) {
  return server->doors[service].number;
}

static gpointer close_door(gpointer data) {
  Door *door = data;
  g_clear_pointer(&door->port, ps_port_close);
  if (door->listener >= 0) close(door->listener);
  return NULL;
}

void ps_thrift_server_stop(PsThriftServer *server) {
  GThread *closers[PS_N_THRIFT_SERVICES];
  for (gsize i = 0; i < PS_N_THRIFT_SERVICES; i++)
    closers[i] = g_thread_new("stop-port", close_door, &server->doors[i]);
  for (gsize i = 0; i < PS_N_THRIFT_SERVICES; i++) g_thread_join(closers[i]);
  for (gsize i = 0; i < PS_N_THRIFT_SERVICES; i++) g_free(server->doors[i].directions);
  ps_gateway_free(server->gateway);
  ps_hbase_free(server->hbase);
  ps_uploads_free(server->context.uploads);
  g_free(server);
}
