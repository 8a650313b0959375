/* The library's binary and compact protocols, made safe for any input. As shipped they allocate
 * whatever a length claims, recurse without limit, and cut a string at its first NUL.
 * Threads: one at a time. Private to the runtime; see ps-codec.h. */
#pragma once
#include "thrift/runtime/ps-transport.h"

/* Returns: (transfer full): a protocol that holds a reference to @transport. */
ThriftProtocol *ps_protocol_new(PsWire wire, PsTransport *transport);

/* Forgets a message that was abandoned halfway. */
void ps_protocol_reset(ThriftProtocol *protocol);
