/* A real etcd on loopback, which ends with the test program at the latest. */
#pragma once
#include <gio/gio.h>

#include "scratch.h"

typedef struct {
  char *url; /* kept, with the data, across restarts */
  char *peer_url;
  GSocket *port, *peer_port;
  Scratch *folder;
  GSubprocess *process;
} EtcdServer;

/* Both return once it answers. */
EtcdServer *etcd_server_new(void);
void etcd_server_start(EtcdServer *server);

void etcd_server_kill(EtcdServer *server);
void etcd_server_free(EtcdServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EtcdServer, etcd_server_free)

/* Returns: (transfer full): a socket on a free port, whose URL it sets. The port refuses
 * connections until the socket, or a server that shares the port, listens. */
GSocket *reserve_port(char **url);
