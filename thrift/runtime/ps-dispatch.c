#include "thrift/runtime/ps-dispatch.h"

static const PsMethod *find_method(const PsDispatcher *dispatcher, const char *name) {
  for (const PsMethod *method = dispatcher->methods; method->name != NULL; method++)
    if (g_str_equal(method->name, name)) return method;
  return NULL;
}

static void run_method(const PsDispatcher *dispatcher, const PsMethod *method, gpointer arguments,
                       gint32 sequence, PsCall *call) {
  ps_write_header(&call->writer, method->name, T_REPLY, sequence);
  ps_write_struct(&call->writer);
  PsWriter before = call->writer;
  gsize length_before = before.out->len;
  g_autoptr(GError) error = NULL;
  if (!method->run(call, arguments, &error)) {
    call->writer = before;
    g_string_truncate(before.out, length_before);
    dispatcher->write_failure(call, error);
  }
  ps_write_struct_end(&call->writer);
}

void ps_dispatch(const PsDispatcher *dispatcher, PsCodec *codec, const guint8 *message,
                 gsize length, GString *out) {
  PsMessageHeader header;
  if (!ps_codec_read_header(codec, message, length, &header, NULL) || header.type != T_CALL) {
    ps_dispatch_refusal(codec, message, length, "the message is not a call", out);
    return;
  }
  PsCall call = {dispatcher->context, codec, {.out = out, .wire = message[0]}};
  const PsMethod *method = find_method(dispatcher, header.method);
  if (method == NULL) {
    g_autofree char *reason =
        g_strdup_printf("service %s has no method \"%s\"; check the port and the client's IDL",
                        dispatcher->service, header.method);
    ps_write_application_exception(&call.writer, header.method, header.sequence,
                                   THRIFT_APPLICATION_EXCEPTION_ERROR_UNKNOWN_METHOD, reason);
    return;
  }
  g_autoptr(GError) error = NULL;
  ps_autounref gpointer arguments = ps_codec_read_body(codec, method->arguments_type(), &error);
  if (arguments == NULL) {
    g_prefix_error(&error, "cannot read the call to %s: ", method->name);
    ps_dispatch_refusal(codec, message, length, error->message, out);
    return;
  }
  run_method(dispatcher, method, arguments, header.sequence, &call);
}

void ps_dispatch_refusal(PsCodec *codec, const guint8 *message, gsize length, const char *reason,
                         GString *out) {
  PsMessageHeader header;
  if (!ps_codec_read_header(codec, message, length, &header, NULL))
    header = (PsMessageHeader){.method = ""};
  PsWriter writer = {.out = out, .wire = message[0]};
  ps_write_application_exception(&writer, header.method, header.sequence,
                                 THRIFT_APPLICATION_EXCEPTION_ERROR_PROTOCOL_ERROR, reason);
}

void ps_call_write_struct(PsCall *call, gint16 id, gpointer object) {
  ps_write_field(&call->writer, id, T_STRUCT);
  ps_codec_write(call->codec, &call->writer, object);
  g_object_unref(object);
}
