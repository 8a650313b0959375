#include "thrift/runtime/ps-transport.h"

#include <string.h>

typedef ThriftTransportClass PsTransportClass;
G_DEFINE_TYPE(PsTransport, ps_transport, THRIFT_TYPE_TRANSPORT)

static gboolean check_available(ThriftTransport *transport, glong n_bytes, GError **error) {
  const PsCursor *input = &((PsTransport *)transport)->input;
  if (n_bytes >= 0 && input->offset + (guint64)n_bytes <= input->length) return TRUE;
  if (error == NULL || *error == NULL) /* the library asks even after it has failed */
    g_set_error_literal(error, THRIFT_PROTOCOL_ERROR, THRIFT_PROTOCOL_ERROR_INVALID_DATA,
                        "a value runs past the end of the message");
  return FALSE;
}

const guint8 *ps_transport_take(PsTransport *transport, guint32 n_bytes, GError **error) {
  if (!check_available(&transport->parent, n_bytes, error)) return NULL;
  transport->input.offset += n_bytes;
  return transport->input.bytes + transport->input.offset - n_bytes;
}

static gint32 read_bytes(ThriftTransport *transport, gpointer to, guint32 n_bytes, GError **error) {
  const guint8 *bytes = ps_transport_take((PsTransport *)transport, n_bytes, error);
  if (bytes == NULL) return -1;
  memcpy(to, bytes, n_bytes);
  return (gint32)n_bytes;
}

static gboolean write_bytes(ThriftTransport *transport, gpointer bytes, guint32 n_bytes,
                            G_GNUC_UNUSED GError **error) {
  g_string_append_len(((PsTransport *)transport)->output, bytes, n_bytes);
  return TRUE;
}

static void ps_transport_class_init(PsTransportClass *class) {
  class->read = read_bytes;
  class->read_all = read_bytes;
  class->write = write_bytes;
  class->checkReadBytesAvailable = check_available;
}

static void ps_transport_init(G_GNUC_UNUSED PsTransport *transport) {}

PsTransport *ps_transport_new(void) {
  return g_object_new(ps_transport_get_type(), NULL);
}
