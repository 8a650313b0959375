/* HBase's two Thrift services over one PsHbase, as dispatchers that know no sockets.
 * Threads: any, once it is set up. It has a thread of its own, which ends lapsed scanners. */
#pragma once
#include "server/hbase/ps-hbase.h"
#include "thrift/runtime/ps-dispatch.h"

/* With the numbers that getThriftServerType answers. */
typedef enum { PS_THRIFT1 = 1, PS_THRIFT2 } PsHbaseService;

/* docs/limits.md states the same. */
enum {
  PS_DEFAULT_SCANNER_LEASE_MS = 120000,
  PS_HBASE_MAX_REQUEST_BYTES = 128 << 20,
  PS_HBASE_MAX_REQUEST_ITEMS = 4000000,
  PS_HBASE_MAX_REPLY_BYTES = 1 << 30,
};

typedef struct PsGateway PsGateway;

/* @hbase must outlive the result. A scanner ends once it has been idle for @scanner_lease_ms. */
PsGateway *ps_gateway_new(PsHbase *hbase, gint64 scanner_lease_ms);
void ps_gateway_free(PsGateway *gateway);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsGateway, ps_gateway_free)

/* Sets the address that @service gives for every region. Call it before serving. */
void ps_gateway_set_address(PsGateway *gateway, PsHbaseService service, const char *host,
                            guint16 port);

/* The result borrows @gateway, and needs no codec. */
PsDispatcher ps_gateway_dispatcher(PsGateway *gateway, PsHbaseService service);
