#include "server/thrift/ps-channel.h"

#include "server/thrift/ps-idl-fields.h"
#include "server/thrift/ps-link.h"
#include "server/thrift/ps-thrift-client.h"
#include "server/thrift/ps-thrift-limits.h"
#include "thrift/runtime/ps-shape.h"

enum { MAX_RETRIES = 3, FIRST_RETRY_DELAY_US = 200000, USUAL_REQUEST_BYTES = 1000 };

struct PsChannel {
  char *address; /* HOST:PORT, for messages */
  GSocketConnectable *server;
  GAsyncQueue *idle; /* PsLink */
};

PsChannel *ps_channel_new(const char *address, GError **error) {
  GSocketConnectable *server = ps_link_parse_address(address, PS_DEFAULT_THRIFT_PORT, error);
  if (server == NULL) return NULL;
  PsChannel *channel = g_new(PsChannel, 1);
  channel->address = g_socket_connectable_to_string(server);
  channel->server = server;
  channel->idle = g_async_queue_new_full((GDestroyNotify)ps_link_free);
  return channel;
}

void ps_channel_free(PsChannel *channel) {
  g_async_queue_unref(channel->idle);
  g_object_unref(channel->server);
  g_free(channel->address);
  g_free(channel);
}

static PsLink *borrow_link(const PsChannel *channel, GError **error) {
  PsLink *link;
  while ((link = g_async_queue_try_pop(channel->idle)) != NULL) {
    if (!ps_link_is_stale(link)) return link;
    ps_link_free(link);
  }
  g_autoptr(GError) cause = NULL;
  link = ps_link_open(channel->server, &cause);
  if (link != NULL) return link;
  gboolean is_foreign = g_error_matches(cause, PS_ERROR, PS_ERROR_UNSUPPORTED);
  ps_set_error(error, is_foreign ? PS_ERROR_UNSUPPORTED : PS_ERROR_UNAVAILABLE,
               "cannot reach the server at %s (%s); check that `promsel serve` is running there "
               "and that this is its Thrift port",
               channel->address, cause->message);
  return NULL;
}

static gboolean encode(const PsChannelCall *call, PsCodec *codec, GString *request,
                       GError **error) {
  PsWriter writer = {.out = request, .wire = PS_WIRE_BINARY};
  ps_write_header(&writer, call->method, T_CALL, 0); /* a link carries one call at a time */
  call->write_arguments(call->data, codec, &writer);
  if (request->len > PS_THRIFT_MAX_REQUEST_BYTES)
    return ps_fail(error, PS_ERROR_LIMIT, "a call to a server can have %d MiB; send less in each",
                   PS_THRIFT_MAX_REQUEST_BYTES >> 20);
  ps_frame_message(request);
  return TRUE;
}

/* Replaces *@link each time that it breaks. */
static gboolean deliver(const PsChannel *channel, PsLink **link, const GString *request,
                        PsCallPolicy policy, GError **error) {
  g_autoptr(GError) cause = NULL;
  if (ps_link_exchange(*link, request, &cause)) return TRUE;
  for (guint retry = 0; policy == PS_CALL_REPEATABLE && retry < MAX_RETRIES; retry++) {
    g_clear_pointer(link, ps_link_free);
    g_usleep(FIRST_RETRY_DELAY_US << retry);
    *link = borrow_link(channel, NULL);
    if (*link != NULL && ps_link_exchange(*link, request, NULL)) return TRUE;
  }
  return ps_fail(error, policy == PS_CALL_ONCE ? PS_ERROR_IO : PS_ERROR_UNAVAILABLE,
                 "no reply came from the server at %s (%s); %s", channel->address, cause->message,
                 policy == PS_CALL_ONCE
                     ? "the change may have been made, so read the history before trying again"
                     : "check that it is running, and try again");
}

/* Thrift's own exception. The library's class for it leaks whenever it is freed. */
typedef struct {
  PsBlob message;
  PsScalar type;
} Refusal;

static const PsShape refusal_shape =
    PS_STRUCT(Refusal, PS_OPTIONAL(Refusal, message, PS_BLOB), PS_OPTIONAL(Refusal, type, PS_I32));

static gboolean decode(const PsChannel *channel, const PsChannelCall *call, PsLink *link,
                       GError **error) {
  PsMessageHeader header;
  PsWireReader reader = ps_link_read_reply(link, &header);
  g_autoptr(GError) cause = NULL;
  g_auto(PsPool) pool = {0};
  const Refusal *refusal =
      header.type == T_EXCEPTION ? ps_read_shape(&reader, &refusal_shape, &pool) : NULL;
  if ((refusal == NULL && !call->read_result(call->data, link->codec, &reader, &cause)) ||
      !ps_read_end(&reader, &cause))
    return ps_fail(error, PS_ERROR_UNSUPPORTED,
                   "cannot read the reply from %s (%s); check that this is promsel's Thrift port, "
                   "and use the same release as the server",
                   channel->address, cause->message);
  if (refusal == NULL) return TRUE;
  if (refusal->type.value == THRIFT_APPLICATION_EXCEPTION_ERROR_UNKNOWN_METHOD)
    return ps_link_fail_outdated(channel->address, call->method, error);
  gboolean is_unreadable = refusal->type.value == THRIFT_APPLICATION_EXCEPTION_ERROR_PROTOCOL_ERROR;
  PsBlob reason = refusal->message.bytes != NULL ? refusal->message : ps_blob_of_text("");
  return ps_fail(error, is_unreadable ? PS_ERROR_INVALID_ARGUMENT : PS_ERROR_UNSUPPORTED,
                 "the server at %s refused the call: %.*s", channel->address,
                 PS_BLOB_FORMAT(reason));
}

gboolean ps_channel_run(PsChannel *channel, const PsChannelCall *call, GError **error) {
  g_autoptr(PsLink) link = borrow_link(channel, error);
  g_autoptr(GString) request = g_string_sized_new(USUAL_REQUEST_BYTES);
  if (link == NULL || !encode(call, link->codec, request, error) ||
      !deliver(channel, &link, request, call->policy, error) || !decode(channel, call, link, error))
    return FALSE;
  ps_link_rest(link);
  g_async_queue_push_front(channel->idle, g_steal_pointer(&link));
  return TRUE;
}

typedef struct {
  gpointer arguments;
  GType result_type;
  gpointer result;
} Generated;

static void write_generated(gpointer data, PsCodec *codec, PsWriter *writer) {
  ps_codec_write(codec, writer, ((Generated *)data)->arguments);
}

static gboolean read_generated(gpointer data, PsCodec *codec, PsWireReader *reader,
                               GError **error) {
  Generated *structs = data;
  structs->result = ps_codec_read_rest(codec, reader, structs->result_type, error);
  return structs->result != NULL;
}

gpointer ps_channel_call(PsChannel *channel, const char *method, gpointer arguments,
                         GType result_type, PsCallPolicy policy, GError **error) {
  Generated structs = {arguments, result_type, NULL};
  PsChannelCall call = {method, policy, write_generated, read_generated, &structs};
  if (!ps_channel_run(channel, &call, error)) g_clear_object(&structs.result);
  g_object_unref(arguments);
  return structs.result;
}
