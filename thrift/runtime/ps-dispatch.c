#include "thrift/runtime/ps-dispatch.h"

/* A call whose header has been read. */
typedef struct {
  const PsDispatcher *dispatcher;
  PsMessageHeader header;
  PsWireReader reader;
  GString *out;
  gsize reply_start;
} Request;

static const PsMethod *find_method(const PsDispatcher *dispatcher, const char *name) {
  for (const PsMethod *method = dispatcher->methods; method->name != NULL; method++)
    if (g_str_equal(method->name, name)) return method;
  return NULL;
}

G_GNUC_PRINTF(3, 4)
static void refuse(const Request *request, ThriftApplicationExceptionError type, const char *format,
                   ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *written = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_autofree char *reason = g_utf8_make_valid(written, -1);
  PsWriter writer = {.out = g_string_truncate(request->out, request->reply_start),
                     .wire = request->reader.wire};
  ps_write_application_exception(&writer, request->header.method, request->header.sequence, type,
                                 reason);
}

static gboolean has_shape(PsWireReader reader, const PsShape *shape) {
  g_auto(PsWirePool) pool = {0};
  if (shape != NULL) ps_read_shape(&reader, shape, &pool);
  return shape != NULL && ps_read_end(&reader, NULL);
}

/* Returns: whether the call was another service's, and has been refused as such. Where services
 * share a method's name, the shape of the arguments tells them apart. */
static gboolean redirect(const Request *request, gboolean is_name_enough) {
  const PsDispatcher *own = request->dispatcher, *meant = NULL;
  for (gsize i = 0; own->neighbours != NULL && own->neighbours[i] != NULL; i++) {
    const PsDispatcher *other = own->neighbours[i];
    const PsMethod *method = find_method(other, request->header.method);
    if (method == NULL || other->methods == own->methods) continue;
    if (has_shape(request->reader, method->arguments_shape)) {
      meant = other;
      break;
    }
    if (is_name_enough) meant = other;
  }
  if (meant == NULL) return FALSE;
  refuse(request, THRIFT_APPLICATION_EXCEPTION_ERROR_UNKNOWN_METHOD,
         "Invalid method name: '%s' is a call to service %s, but this port serves %s; %s",
         request->header.method, meant->service, own->service, meant->directions);
  return TRUE;
}

static gboolean run_method(const PsMethod *method, PsCall *call, GError **error) {
  if (method->arguments_shape != NULL) {
    gpointer arguments = ps_read_shape(&call->reader, method->arguments_shape, &call->pool);
    return ps_read_end(&call->reader, error) && method->run(call, arguments, error);
  }
  if (method->arguments_type == NULL) return method->run(call, NULL, error);
  ps_autounref gpointer arguments =
      ps_codec_read_rest(call->codec, &call->reader, method->arguments_type(), error);
  return arguments != NULL && method->run(call, arguments, error);
}

static void refuse_unreadable(const Request *request, const char *missing, const GError *error) {
  if (redirect(request, FALSE)) return;
  g_autofree char *cause =
      missing != NULL ? g_strdup_printf("its %s is not set", missing) : g_strdup(error->message);
  refuse(request, THRIFT_APPLICATION_EXCEPTION_ERROR_PROTOCOL_ERROR,
         "cannot read the call to %s: %s", request->header.method, cause);
}

static void conclude(const Request *request, const PsMethod *method, const GError *error) {
  const PsDispatcher *dispatcher = request->dispatcher;
  if (dispatcher->conclude != NULL) dispatcher->conclude(dispatcher->service, method, error);
}

static void answer(const Request *request, const PsMethod *method, gpointer caller,
                   PsCodec *codec) {
  GString *out = request->out;
  PsCall call = {.method = method,
                 .context = request->dispatcher->context,
                 .caller = caller,
                 .codec = codec,
                 .reader = request->reader,
                 .writer = {.out = out, .wire = request->reader.wire}};
  ps_write_header(&call.writer, method->name, T_REPLY, request->header.sequence);
  ps_write_struct(&call.writer);
  PsWriter before = call.writer;
  gsize result_start = out->len;
  g_autoptr(GError) error = NULL;
  gboolean is_admitted =
      request->dispatcher->admit == NULL || request->dispatcher->admit(&call, &error);
  gboolean has_run = is_admitted && run_method(method, &call, &error);
  ps_wire_pool_clear(&call.pool);
  conclude(request, method, error);
  if (has_run) {
    ps_write_struct_end(&call.writer);
  } else if (error->domain == THRIFT_PROTOCOL_ERROR) {
    refuse_unreadable(request, call.pool.missing, error);
  } else {
    call.writer = before;
    g_string_truncate(out, result_start);
    if (request->dispatcher->write_failure(&call, error))
      ps_write_struct_end(&call.writer);
    else
      refuse(request, THRIFT_APPLICATION_EXCEPTION_ERROR_INTERNAL_ERROR,
             "Internal error processing %s: %s", method->name, error->message);
  }
}

/* If the method's name opens with that of @service, turns @request over to it. */
static gboolean demultiplex(Request *request, const PsDispatcher *service) {
  const char *name = request->header.method;
  gsize length = strlen(service->service);
  if (strncmp(name, service->service, length) != 0 || name[length] != ':') return FALSE;
  request->dispatcher = service;
  request->header.method = name + length + 1;
  request->reader.left = service->budget;
  return TRUE;
}

static Request read_request(const PsDispatcher *dispatcher, guint8 *message, gsize length,
                            GString *out) {
  Request request = {.dispatcher = dispatcher, .out = out, .reply_start = out->len};
  PsWireBudget budget = dispatcher != NULL ? dispatcher->budget : PS_WIRE_UNLIMITED;
  request.reader = ps_read_message(message, length, budget, &request.header);
  return request;
}

void ps_dispatch(const PsDispatcher *dispatcher, PsCodec *codec, guint8 *message, gsize length,
                 GString *out) {
  ps_dispatch_for(NULL, dispatcher, codec, message, length, out);
}

void ps_dispatch_for(gpointer caller, const PsDispatcher *dispatcher, PsCodec *codec,
                     guint8 *message, gsize length, GString *out) {
  Request request = read_request(dispatcher, message, length, out);
  if (request.reader.fault != NULL || request.header.type != T_CALL) {
    refuse(&request, THRIFT_APPLICATION_EXCEPTION_ERROR_PROTOCOL_ERROR,
           "the message is not a call");
    conclude(&request, NULL, NULL);
    return;
  }
  if (!demultiplex(&request, dispatcher) && dispatcher->serves_neighbours)
    for (const PsDispatcher *const *other = dispatcher->neighbours; *other != NULL; other++)
      if (demultiplex(&request, *other)) break;

  const PsMethod *method = find_method(request.dispatcher, request.header.method);
  if (method != NULL) {
    answer(&request, method, caller, codec);
    return;
  }
  conclude(&request, NULL, NULL);
  if (!redirect(&request, TRUE))
    refuse(&request, THRIFT_APPLICATION_EXCEPTION_ERROR_UNKNOWN_METHOD,
           "Invalid method name: service %s has no method \"%s\"; check the port and the client's "
           "IDL",
           request.dispatcher->service, request.header.method);
}

void ps_dispatch_refusal(guint8 *message, gsize length, const char *reason, GString *out) {
  Request request = read_request(NULL, message, length, out);
  refuse(&request, THRIFT_APPLICATION_EXCEPTION_ERROR_PROTOCOL_ERROR, "%s", reason);
}

void ps_call_write_struct(PsCall *call, gint16 id, gpointer object) {
  ps_write_field(&call->writer, id, T_STRUCT);
  ps_codec_write(call->codec, &call->writer, object);
  g_object_unref(object);
}
