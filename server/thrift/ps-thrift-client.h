/* The service of a running `promsel serve`, reached over its Thrift port.
 * Threads: as PsService. Each call borrows a connection from a pool, or opens one. */
#pragma once
#include "server/service/ps-service.h"
#include "server/thrift/ps-channel.h"

enum { PS_DEFAULT_THRIFT_PORT = 9190 };

/* @address is HOST, HOST:PORT or [IPV6]:PORT; anything else is PS_ERROR_USAGE. Nothing is connected
 * until the first call, and a server that cannot be reached fails it with PS_ERROR_UNAVAILABLE.
 * Returns: (transfer full): the service, or NULL. */
PsService *ps_thrift_client_new(const char *address, GError **error);

/* The same over @channel, which it takes. */
PsService *ps_thrift_client_new_over(PsChannel *channel);
