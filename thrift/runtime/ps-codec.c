#include "thrift/runtime/ps-codec.h"

#include "thrift/runtime/ps-protocols.h"

struct PsCodec {
  PsTransport *transport;
  ThriftProtocol *binary, *compact;
};

PsCodec *ps_codec_new(void) {
  PsCodec *codec = g_new0(PsCodec, 1);
  codec->transport = ps_transport_new();
  codec->binary = ps_protocol_new(PS_WIRE_BINARY, codec->transport);
  codec->compact = ps_protocol_new(PS_WIRE_COMPACT, codec->transport);
  return codec;
}

void ps_codec_free(PsCodec *codec) {
  g_object_unref(codec->binary);
  g_object_unref(codec->compact);
  g_object_unref(codec->transport);
  g_free(codec);
}

static ThriftProtocol *protocol_for(const PsCodec *codec, PsWire wire) {
  return wire == PS_WIRE_BINARY ? codec->binary : codec->compact;
}

gpointer ps_codec_read(PsCodec *codec, PsWireReader *reader, GType type, GError **error) {
  ThriftProtocol *protocol = protocol_for(codec, reader->wire);
  ps_protocol_reset(protocol);
  codec->transport->input = reader->cursor;
  codec->transport->depth_left = PS_WIRE_MAX_DEPTH;
  codec->transport->left = reader->left;
  ps_autounref ThriftStruct *object = g_object_new(type, NULL);
  g_autoptr(GError) cause = NULL;
  gint32 n_read = thrift_struct_read(object, protocol, &cause);
  reader->cursor = codec->transport->input;
  reader->left = codec->transport->left;
  if (n_read >= 0 && cause == NULL) return g_steal_pointer(&object);
  /* The library fails without an error in places. */
  g_set_error_literal(error, THRIFT_PROTOCOL_ERROR, THRIFT_PROTOCOL_ERROR_INVALID_DATA,
                      cause != NULL ? cause->message : "it does not match the IDL");
  return NULL;
}

gpointer ps_codec_read_rest(PsCodec *codec, PsWireReader *reader, GType type, GError **error) {
  ps_autounref gpointer object = ps_codec_read(codec, reader, type, error);
  /* Generated readers ignore a list's item type; with the wrong one they end in the wrong place. */
  return object != NULL && ps_read_end(reader, error) ? g_steal_pointer(&object) : NULL;
}

void ps_codec_write(PsCodec *codec, PsWriter *writer, gpointer object) {
  codec->transport->output = writer->out;
  thrift_struct_write(object, protocol_for(codec, writer->wire), NULL); /* memory cannot fail */
}
