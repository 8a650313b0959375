#include "thrift/runtime/ps-dispatch.h"

static const PsMethod *find_method(const PsDispatcher *dispatcher, const char *name) {
  for (const PsMethod *method = dispatcher->methods; method->name != NULL; method++)
    if (g_str_equal(method->name, name)) return method;
  return NULL;
}

static void refuse(const PsMessageHeader *header, PsWire wire, ThriftApplicationExceptionError type,
                   const char *reason, GString *out) {
  ps_write_application_exception(&(PsWriter){.out = out, .wire = wire}, header->method,
                                 header->sequence, type, reason);
}

static gboolean run_method(const PsMethod *method, PsCall *call, GError **error) {
  if (method->arguments_type == NULL) return method->run(call, NULL, error);
  ps_autounref gpointer arguments =
      ps_codec_read_rest(call->codec, &call->reader, method->arguments_type(), error);
  return arguments != NULL && method->run(call, arguments, error);
}

static void answer(const PsDispatcher *dispatcher, const PsMethod *method,
                   const PsMessageHeader *header, PsCall *call) {
  GString *out = call->writer.out;
  gsize message_start = out->len;
  ps_write_header(&call->writer, method->name, T_REPLY, header->sequence);
  ps_write_struct(&call->writer);
  PsWriter before = call->writer;
  gsize result_start = out->len;
  g_autoptr(GError) error = NULL;
  if (run_method(method, call, &error)) {
    ps_write_struct_end(&call->writer);
  } else if (error->domain == THRIFT_PROTOCOL_ERROR) {
    g_prefix_error(&error, "cannot read the call to %s: ", method->name);
    refuse(header, before.wire, THRIFT_APPLICATION_EXCEPTION_ERROR_PROTOCOL_ERROR, error->message,
           g_string_truncate(out, message_start));
  } else {
    call->writer = before;
    g_string_truncate(out, result_start);
    dispatcher->write_failure(call, error);
    ps_write_struct_end(&call->writer);
  }
}

void ps_dispatch(const PsDispatcher *dispatcher, PsCodec *codec, guint8 *message, gsize length,
                 GString *out) {
  PsMessageHeader header;
  PsWireReader reader = ps_read_message(message, length, dispatcher->budget, &header);
  const PsMethod *method = find_method(dispatcher, header.method);
  if (reader.fault != NULL || header.type != T_CALL) {
    refuse(&header, reader.wire, THRIFT_APPLICATION_EXCEPTION_ERROR_PROTOCOL_ERROR,
           "the message is not a call", out);
  } else if (method == NULL) {
    g_autofree char *reason =
        g_strdup_printf("service %s has no method \"%s\"; check the port and the client's IDL",
                        dispatcher->service, header.method);
    refuse(&header, reader.wire, THRIFT_APPLICATION_EXCEPTION_ERROR_UNKNOWN_METHOD, reason, out);
  } else {
    PsCall call = {dispatcher->context, codec, reader, {.out = out, .wire = reader.wire}};
    answer(dispatcher, method, &header, &call);
  }
}

void ps_dispatch_refusal(guint8 *message, gsize length, const char *reason, GString *out) {
  PsMessageHeader header;
  PsWireReader reader = ps_read_message(message, length, PS_WIRE_UNLIMITED, &header);
  refuse(&header, reader.wire, THRIFT_APPLICATION_EXCEPTION_ERROR_PROTOCOL_ERROR, reason, out);
}

void ps_call_write_struct(PsCall *call, gint16 id, gpointer object) {
  ps_write_field(&call->writer, id, T_STRUCT);
  ps_codec_write(call->codec, &call->writer, object);
  g_object_unref(object);
}
