/* A Thrift transport over memory: it reads one whole message and appends to a string. The library's
 * own memory buffer is quadratic, and never returns from a read past its end.
 * Threads: one at a time. Private to the runtime; see ps-codec.h. */
#pragma once
#include <thrift/c_glib/transport/thrift_transport.h>

#include "thrift/runtime/ps-wire-reader.h"

typedef struct {
  ThriftTransport parent;
  PsCursor input;
  GString *output; /* borrowed */
  /* What the protocols of ps-protocols.h may still read of this message. */
  guint depth_left;
  PsWireBudget left;
} PsTransport;

PsTransport *ps_transport_new(void);

/* Consumes @n_bytes. Returns: (transfer none): them, or NULL if fewer are left. */
const guint8 *ps_transport_take(PsTransport *transport, guint32 n_bytes, GError **error);
