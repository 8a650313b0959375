#include "thrift/runtime/ps-codec.h"

#include "thrift/runtime/ps-protocols.h"

struct PsCodec {
  PsTransport *transport;
  ThriftProtocol *binary, *compact;
  guint max_list_items, max_structs;
  char *method;
};

PsCodec *ps_codec_new(guint max_list_items, guint max_structs) {
  PsCodec *codec = g_new0(PsCodec, 1);
  codec->transport = ps_transport_new();
  codec->binary = ps_protocol_new(PS_WIRE_BINARY, codec->transport);
  codec->compact = ps_protocol_new(PS_WIRE_COMPACT, codec->transport);
  codec->max_list_items = max_list_items;
  codec->max_structs = max_structs;
  return codec;
}

void ps_codec_free(PsCodec *codec) {
  g_object_unref(codec->binary);
  g_object_unref(codec->compact);
  g_object_unref(codec->transport);
  g_free(codec->method);
  g_free(codec);
}

static ThriftProtocol *protocol_for(const PsCodec *codec, PsWire wire) {
  return wire == PS_WIRE_BINARY ? codec->binary : codec->compact;
}

/* The library fails without an error in places. */
static gboolean fail(GError *cause, GError **error) {
  if (cause != NULL)
    g_propagate_error(error, cause);
  else
    g_set_error_literal(error, THRIFT_PROTOCOL_ERROR, THRIFT_PROTOCOL_ERROR_INVALID_DATA,
                        "it does not match the IDL");
  return FALSE;
}

gboolean ps_codec_read_header(PsCodec *codec, const guint8 *bytes, gsize length,
                              PsMessageHeader *header, GError **error) {
  if (length == 0 || !ps_wire_is_known(bytes[0])) return fail(NULL, error);
  codec->transport->input = (PsCursor){bytes, length, 0};
  codec->transport->depth_left = PS_WIRE_MAX_DEPTH;
  codec->transport->n_items_left = codec->max_list_items;
  codec->transport->n_structs_left = codec->max_structs;
  g_clear_pointer(&codec->method, g_free);

  ThriftProtocol *protocol = protocol_for(codec, bytes[0]);
  ps_protocol_reset(protocol);
  GError *cause = NULL;
  gint32 n_read = thrift_protocol_read_message_begin(protocol, &codec->method, &header->type,
                                                     &header->sequence, &cause);
  header->method = codec->method;
  return (n_read >= 0 && cause == NULL && codec->method != NULL) || fail(cause, error);
}

gpointer ps_codec_read_body(PsCodec *codec, GType type, GError **error) {
  const PsCursor *input = &codec->transport->input;
  ThriftStruct *body = g_object_new(type, NULL);
  GError *cause = NULL;
  gint32 n_read = thrift_struct_read(body, protocol_for(codec, input->bytes[0]), &cause);
  /* Generated readers ignore a list's item type; with the wrong one they end in the wrong place. */
  if (n_read >= 0 && cause == NULL && input->offset == input->length) return body;
  g_object_unref(body);
  fail(cause, error);
  return NULL;
}

void ps_codec_write(PsCodec *codec, PsWriter *writer, gpointer object) {
  codec->transport->output = writer->out;
  thrift_struct_write(object, protocol_for(codec, writer->wire), NULL); /* memory cannot fail */
}
