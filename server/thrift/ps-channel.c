#include "server/thrift/ps-channel.h"

#include "server/thrift/ps-idl-catalog.h"
#include "server/thrift/ps-idl-fields.h"
#include "server/thrift/ps-thrift-client.h"
#include "server/thrift/ps-thrift-limits.h"
#include "thrift/runtime/ps-shape.h"

enum { MAX_RETRIES = 3, FIRST_RETRY_DELAY_US = 200000, USUAL_REQUEST_BYTES = 1000 };

struct PsChannel {
  char *address; /* HOST:PORT, for messages */
  GSocketConnectable *server;
  GAsyncQueue *idle; /* PsLink */
  char *token;
  PsTls *tls;
};

PsChannel *ps_channel_new(const char *address, GError **error) {
  GSocketConnectable *server = ps_link_parse_address(address, PS_DEFAULT_THRIFT_PORT, error);
  if (server == NULL) return NULL;
  PsChannel *channel = g_new0(PsChannel, 1);
  channel->address = g_socket_connectable_to_string(server);
  channel->server = server;
  channel->idle = g_async_queue_new_full((GDestroyNotify)ps_link_free);
  return channel;
}

void ps_channel_free(PsChannel *channel) {
  g_async_queue_unref(channel->idle);
  g_object_unref(channel->server);
  g_free(channel->address);
  g_free(channel->token);
  g_clear_pointer(&channel->tls, ps_tls_free);
  g_free(channel);
}

void ps_channel_protect(PsChannel *channel, char *token, PsTls *tls) {
  channel->token = token;
  channel->tls = tls;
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

/* Thrift's own exception. The library's class for it leaks whenever it is freed. */
typedef struct {
  PsBlob message;
  PsWireNumber type;
} Refusal;

static const PsShape refusal_shape =
    PS_STRUCT(Refusal, PS_OPTIONAL(Refusal, message, PS_BLOB), PS_OPTIONAL(Refusal, type, PS_I32));

static gboolean decode(const PsChannel *channel, const PsChannelCall *call, PsLink *link,
                       GError **error) {
  PsMessageHeader header;
  PsWireReader reader = ps_link_read_reply(link, &header);
  g_autoptr(GError) cause = NULL;
  g_auto(PsWirePool) pool = {0};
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

static gboolean fail_to_reach(const PsChannel *channel, const GError *cause, GError **error) {
  gboolean is_foreign = g_error_matches(cause, PS_ERROR, PS_ERROR_UNSUPPORTED);
  return ps_fail(error, is_foreign ? PS_ERROR_UNSUPPORTED : PS_ERROR_UNAVAILABLE,
                 "cannot reach the server at %s (%s); check that %s", channel->address,
                 cause->message,
                 is_foreign && channel->tls != NULL
                     ? "this is its Thrift port, that it has a --tls-cert for that name, and that "
                       "--tls-ca has signed it"
                     : "`promsel serve` is running there and that this is its Thrift port");
}

gboolean ps_channel_fail_as_told(const char *code, const char *message, GError **error) {
  if (message == NULL || *message == '\0')
    message = "the server refused the call, and gave no reason; use the same release as the server";
  return ps_fail(error, ps_error_from_name(ps_idl_text(code)), "%s", message);
}

typedef struct {
  const char *token;
  PsIdlSelectorAuthenticateResult *reply;
} Login;

static void write_token(gpointer data, G_GNUC_UNUSED PsCodec *codec, PsWriter *writer) {
  ps_write_struct(writer);
  ps_write_string_field(writer, PS_IDL_FIRST_ARGUMENT, ((Login *)data)->token);
  ps_write_struct_end(writer);
}

static gboolean read_level(gpointer data, PsCodec *codec, PsWireReader *reader, GError **error) {
  Login *login = data;
  login->reply = ps_codec_read_rest(codec, reader, PS_IDL_TYPE_SELECTOR_AUTHENTICATE_RESULT, error);
  return login->reply != NULL;
}

static gboolean authenticate(const PsChannel *channel, PsLink *link, GError **error) {
  Login login = {channel->token, NULL};
  PsChannelCall call = {"authenticate", PS_CALL_ONCE, write_token, read_level, &login};
  g_autoptr(GString) request = g_string_new(NULL);
  g_autoptr(GError) cause = NULL;
  if (!encode(&call, link->codec, request, error)) return FALSE;
  if (!ps_link_exchange(link, request, &cause)) return fail_to_reach(channel, cause, error);
  gboolean is_read = decode(channel, &call, link, error);
  ps_autounref PsIdlSelectorAuthenticateResult *reply = login.reply;
  return is_read && reply != NULL &&
         (reply->failure == NULL ||
          ps_channel_fail_as_told("refused", reply->failure->message, error));
}

gboolean ps_channel_protect_link(const PsChannel *channel, PsLink *link, GError **error) {
  ps_link_use_tls(link, channel->server, channel->tls);
  return channel->token == NULL || authenticate(channel, link, error);
}

static PsLink *borrow_link(const PsChannel *channel, GError **error) {
  for (PsLink *idle; (idle = g_async_queue_try_pop(channel->idle)) != NULL; ps_link_free(idle))
    if (!ps_link_is_stale(idle)) return idle;
  g_autoptr(GError) cause = NULL;
  g_autoptr(PsLink) link = ps_link_open(channel->server, channel->tls, &cause);
  gboolean is_ready = link != NULL ? channel->token == NULL || authenticate(channel, link, error)
                                   : fail_to_reach(channel, cause, error);
  return is_ready ? g_steal_pointer(&link) : NULL;
}

static const struct {
  PsError code;
  const char *remedy;
} losses[] = {
    [PS_CALL_ONCE] = {PS_ERROR_IO,
                      "the change may have been made, so read the history before trying again"},
    [PS_CALL_REPEATABLE] = {PS_ERROR_UNAVAILABLE, "check that it is running, and try again"},
    [PS_CALL_WRITE] =
        {PS_ERROR_IN_DOUBT,
         "the write may have been applied, so send it again with the same request id"},
};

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
  return ps_fail(error, losses[policy].code, "no reply came from the server at %s (%s); %s",
                 channel->address, cause->message, losses[policy].remedy);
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
