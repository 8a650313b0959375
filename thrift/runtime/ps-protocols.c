#include "thrift/runtime/ps-protocols.h"

#include <thrift/c_glib/protocol/thrift_binary_protocol.h>
#include <thrift/c_glib/protocol/thrift_compact_protocol.h>

typedef ThriftBinaryProtocol PsBinary;
typedef ThriftBinaryProtocolClass PsBinaryClass;
G_DEFINE_TYPE(PsBinary, ps_binary, THRIFT_TYPE_BINARY_PROTOCOL)

typedef ThriftCompactProtocol PsCompact;
typedef ThriftCompactProtocolClass PsCompactClass;
G_DEFINE_TYPE(PsCompact, ps_compact, THRIFT_TYPE_COMPACT_PROTOCOL)

static PsTransport *transport_of(ThriftProtocol *protocol) {
  return (PsTransport *)protocol->transport;
}

static PsWire wire_of(ThriftProtocol *protocol) {
  return G_OBJECT_TYPE(protocol) == ps_binary_get_type() ? PS_WIRE_BINARY : PS_WIRE_COMPACT;
}

static ThriftProtocolClass *stock(ThriftProtocol *protocol) {
  return wire_of(protocol) == PS_WIRE_BINARY ? ps_binary_parent_class : ps_compact_parent_class;
}

static const guint8 *take_sized(ThriftProtocol *protocol, guint32 *length, GError **error) {
  *length = ps_cursor_size(&transport_of(protocol)->input, wire_of(protocol));
  return ps_transport_take(transport_of(protocol), *length, error);
}

static gint32 read_binary(ThriftProtocol *protocol, gpointer *copy, guint32 *length,
                          GError **error) {
  const guint8 *bytes = take_sized(protocol, length, error);
  *copy = bytes != NULL ? g_memdup2(bytes, *length) : NULL;
  return bytes != NULL ? (gint32)*length : -1;
}

static gint32 read_string(ThriftProtocol *protocol, char **copy, GError **error) {
  guint32 length;
  const char *text = (const char *)take_sized(protocol, &length, error);
  *copy = NULL;
  if (text == NULL) return -1;
  if (!g_utf8_validate_len(text, length, NULL)) {
    g_set_error_literal(error, THRIFT_PROTOCOL_ERROR, THRIFT_PROTOCOL_ERROR_INVALID_DATA,
                        "a string is not UTF-8 or contains a NUL");
    return -1;
  }
  *copy = g_strndup(text, length);
  return (gint32)length;
}

static gboolean spend(guint *budget, guint32 amount, const char *complaint, GError **error) {
  if (amount > *budget) {
    g_set_error_literal(error, THRIFT_PROTOCOL_ERROR, THRIFT_PROTOCOL_ERROR_SIZE_LIMIT, complaint);
    return FALSE;
  }
  *budget -= amount;
  return TRUE;
}

static gboolean enter(ThriftProtocol *protocol, guint32 n_items, GError **error) {
  PsTransport *transport = transport_of(protocol);
  return spend(&transport->depth_left, 1, "it is nested too deeply", error) &&
         spend(&transport->left.n_list_items, n_items, "its lists have too many items", error);
}

static gint32 read_container_end(ThriftProtocol *protocol, G_GNUC_UNUSED GError **error) {
  transport_of(protocol)->depth_left++;
  return 0;
}

static gint32 read_struct_begin(ThriftProtocol *protocol, char **name, GError **error) {
  *name = NULL;
  if (!enter(protocol, 0, error) ||
      !spend(&transport_of(protocol)->left.n_structs, 1, "it has too many structs", error))
    return -1;
  return stock(protocol)->read_struct_begin(protocol, name, error);
}

static gint32 read_struct_end(ThriftProtocol *protocol, GError **error) {
  transport_of(protocol)->depth_left++;
  return stock(protocol)->read_struct_end(protocol, error);
}

/* On an unknown item type the library sets its error, yet may report success. */
static gint32 read_list_begin(ThriftProtocol *protocol, ThriftType *type, guint32 *size,
                              GError **error) {
  GError *cause = NULL;
  gint32 n_read = stock(protocol)->read_list_begin(protocol, type, size, &cause);
  if (cause != NULL) g_propagate_error(error, cause);
  return cause == NULL && n_read >= 0 && enter(protocol, *size, error) ? n_read : -1;
}

static gint32 read_map_begin(ThriftProtocol *protocol, ThriftType *key, ThriftType *value,
                             guint32 *size, GError **error) {
  /* If both types are unknown, the library would set an error twice. */
  gint32 n_read = stock(protocol)->read_map_begin(protocol, key, value, size, NULL);
  if (n_read >= 0 && (int)*key >= 0 && (int)*value >= 0)
    return enter(protocol, *size, error) ? n_read : -1;
  g_set_error_literal(error, THRIFT_PROTOCOL_ERROR, THRIFT_PROTOCOL_ERROR_INVALID_DATA,
                      "a map is malformed");
  return -1;
}

/* The library's finalizers do not call GObject's. */
static void finalize(GObject *object) {
  ps_protocol_reset((ThriftProtocol *)object);
  G_OBJECT_CLASS(g_type_class_peek(G_TYPE_OBJECT))->finalize(object);
}

static void add_limits(ThriftProtocolClass *class) {
  G_OBJECT_CLASS(class)->finalize = finalize;
  class->read_binary = read_binary;
  class->read_string = read_string;
  class->read_struct_begin = read_struct_begin;
  class->read_struct_end = read_struct_end;
  class->read_list_begin = read_list_begin;
  class->read_set_begin = read_list_begin; /* the same on the wire */
  class->read_map_begin = read_map_begin;
  class->read_list_end = read_container_end;
  class->read_set_end = read_container_end;
  class->read_map_end = read_container_end;
}

static void ps_binary_class_init(PsBinaryClass *class) {
  add_limits(&class->parent);
}

static void ps_compact_class_init(PsCompactClass *class) {
  add_limits(&class->parent);
}

static void ps_binary_init(G_GNUC_UNUSED PsBinary *protocol) {}
static void ps_compact_init(G_GNUC_UNUSED PsCompact *protocol) {}

ThriftProtocol *ps_protocol_new(PsWire wire, PsTransport *transport) {
  GType type = wire == PS_WIRE_BINARY ? ps_binary_get_type() : ps_compact_get_type();
  return g_object_new(type, "transport", transport, NULL);
}

void ps_protocol_reset(ThriftProtocol *protocol) {
  if (wire_of(protocol) != PS_WIRE_COMPACT) return;
  PsCompact *compact = (PsCompact *)protocol;
  g_queue_clear(&compact->_last_field);
  compact->_has_bool_value = FALSE;
}
