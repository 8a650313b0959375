#include "server/import/ps-remote.h"

#include "server/import/ps-post.h"
#include "server/terminal/ps-terminal.h"
#include "server/thrift/ps-link.h"
#include "storage/value/ps-words.h"

enum {
  MAX_REPLY_BYTES = 32 << 20,
  FIRST_CONTACT_TIMEOUT_MS = 10000, /* a gateway never answers a call in some other transports */
  FIRST_RETRY_DELAY_US = 125000,
  MAX_RETRY_DOUBLINGS = 8,
  MAX_SHOWN_CHARACTERS = 400,
};

/* Any exception that either service declares, or Thrift's own. */
typedef struct {
  PsBlob message;
  PsWireNumber can_retry, type;
} Failure;

#define MESSAGE PS_OPTIONAL(Failure, message, PS_BLOB)
static const PsShape declared_failure =
    PS_STRUCT(Failure, MESSAGE, PS_OPTIONAL(Failure, can_retry, PS_BOOL));
static const PsShape application_failure =
    PS_STRUCT(Failure, MESSAGE, PS_OPTIONAL(Failure, type, PS_I32));

struct PsRemote {
  char *name, *address;
  PsRemoteOptions options;
  GSocketConnectable *server; /* NULL within this process */
  PsDispatcher dispatcher;
  PsLink *link; /* these two are NULL while there is no connection */
  PsPost *post;
  gboolean has_answered;
  const char *method;
  PsWriter request;
  GString *response; /* unless the link holds it */
  PsWirePool pool;   /* of the last result */
};

static PsRemote *remote_new(const PsRemoteOptions *options) {
  PsRemote *remote = g_new(PsRemote, 1);
  *remote = (PsRemote){
      .options = *options, .request.out = g_string_new(NULL), .response = g_string_new(NULL)};
  return remote;
}

PsRemote *ps_remote_new(const char *address, const PsRemoteOptions *options, GError **error) {
  GSocketConnectable *server = ps_link_parse_address(address, options->default_port, error);
  if (server == NULL) return NULL;
  PsRemote *remote = remote_new(options);
  remote->address = g_socket_connectable_to_string(server);
  remote->name = g_strdup_printf("%s at %s", options->role, remote->address);
  remote->server = server;
  return remote;
}

PsRemote *ps_remote_new_in_process(const PsDispatcher *dispatcher, const char *name) {
  PsRemote *remote = remote_new(&(PsRemoteOptions){.wire = PS_WIRE_BINARY});
  remote->name = g_strdup(name);
  remote->dispatcher = *dispatcher;
  return remote;
}

static void disconnect(PsRemote *remote) {
  g_clear_pointer(&remote->link, ps_link_free);
  g_clear_pointer(&remote->post, ps_post_free);
}

void ps_remote_free(PsRemote *remote) {
  disconnect(remote);
  g_clear_object(&remote->server);
  g_string_free(remote->request.out, TRUE);
  g_string_free(remote->response, TRUE);
  ps_wire_pool_clear(&remote->pool);
  g_free(remote->name);
  g_free(remote->address);
  g_free(remote);
}

void ps_remote_set_cancellable(PsRemote *remote, GCancellable *cancellable) {
  remote->options.cancellable = cancellable;
}

const char *ps_remote_name(const PsRemote *remote) {
  return remote->name;
}

const char *ps_remote_address(const PsRemote *remote) {
  return remote->address;
}

PsWriter *ps_remote_start(PsRemote *remote, const char *method) {
  return ps_remote_start_with_prefix(remote, remote->options.method_prefix, method);
}

PsWriter *ps_remote_start_with_prefix(PsRemote *remote, const char *prefix, const char *method) {
  g_autofree char *name = g_strconcat(ps_or_empty(prefix), method, NULL);
  remote->method = method;
  remote->request =
      (PsWriter){.out = g_string_truncate(remote->request.out, 0), .wire = remote->options.wire};
  ps_write_header(&remote->request, name, T_CALL, 0); /* one call at a time */
  ps_write_struct(&remote->request);
  return &remote->request;
}

static gint64 timeout_ms(const PsRemote *remote) {
  gint64 given = remote->options.timeout_ms;
  if (remote->has_answered) return given;
  return given > 0 ? MIN(given, FIRST_CONTACT_TIMEOUT_MS) : FIRST_CONTACT_TIMEOUT_MS;
}

static gboolean connect_link(PsRemote *remote, GError **error) {
  g_autoptr(GError) cause = NULL;
  remote->link =
      ps_link_connect(remote->server, timeout_ms(remote), remote->options.cancellable, &cause);
  if (remote->link == NULL)
    return ps_fail(error, PS_ERROR_UNAVAILABLE,
                   "cannot reach %s (%s); check that it is running, and that this is its Thrift "
                   "port",
                   remote->name, cause->message);
  remote->link->is_framed = remote->options.transport == PS_REMOTE_FRAMED;
  remote->link->max_reply_bytes = MAX_REPLY_BYTES;
  const PsChannel *channel = remote->options.channel;
  if (channel != NULL && !ps_channel_protect_link(channel, remote->link, error)) disconnect(remote);
  return remote->link != NULL;
}

static gboolean exchange(PsRemote *remote, GError **error) {
  GString *request = remote->request.out;
  if (remote->server == NULL) {
    ps_dispatch(&remote->dispatcher, NULL, (guint8 *)request->str, request->len,
                g_string_truncate(remote->response, 0));
    return TRUE;
  }
  if (remote->options.transport != PS_REMOTE_HTTP)
    return ps_link_exchange_unless(remote->link, request, remote->options.cancellable, error);
  if (remote->post == NULL) remote->post = ps_post_new(remote->server, timeout_ms(remote));
  return ps_post_exchange(remote->post, request, remote->response, MAX_REPLY_BYTES,
                          remote->options.cancellable, error);
}

/* An exception's message may be a Java stack trace, whose first line tells the story.
 * Returns: (transfer full): that line. */
static char *first_line(PsBlob message) {
  if (message.bytes == NULL) return g_strdup("no reason given");
  g_autofree char *text = g_utf8_make_valid((const char *)message.bytes, (gssize)message.length);
  g_strdelimit(text, "\r\n", '\0');
  return g_utf8_substring(text, 0, MIN(g_utf8_strlen(text, -1), MAX_SHOWN_CHARACTERS));
}

static void explain_failure(const PsRemote *remote, const Failure *failure, GError **error) {
  /* Old servers do not say whether to retry, nor does any of a scanner that has lapsed. */
  gboolean can_retry =
      !failure->type.is_set && ps_wire_number_or(failure->can_retry, remote->server != NULL);
  g_autofree char *reason = first_line(failure->message);
  g_autofree char *message =
      g_strdup_printf("%s refused %s: %s", remote->name, remote->method, reason);
  gboolean is_unknown = failure->type.value == THRIFT_APPLICATION_EXCEPTION_ERROR_UNKNOWN_METHOD;
  if (is_unknown && remote->options.method_prefix != NULL)
    ps_link_fail_outdated(remote->address, remote->method, error);
  else if (is_unknown)
    g_set_error_literal(error, THRIFT_APPLICATION_EXCEPTION_ERROR, (int)failure->type.value,
                        message);
  else
    ps_set_error(error, can_retry ? PS_ERROR_UNAVAILABLE : PS_ERROR_REFUSED, "%s", message);
}

static gconstpointer read_field(PsRemote *remote, PsWireReader *reader, const PsWireField *field,
                                const PsShape *shape) {
  if (shape == PS_BOOL) { /* the compact protocol has the value in the field */
    PsWireNumber *truth = ps_wire_pool_new(&remote->pool, PsWireNumber, 1);
    *truth = (PsWireNumber){ps_read_bool_field(reader, field), TRUE};
    return truth;
  }
  if (field->type != shape->type) ps_read_reject(reader);
  return ps_read_shape(reader, shape, &remote->pool);
}

static gconstpointer read_reply(PsRemote *remote, const PsShape *shape, GError **error) {
  GString *response = remote->response;
  PsMessageHeader header;
  PsWireReader reader =
      remote->link != NULL
          ? ps_link_read_reply(remote->link, &header)
          : ps_read_message((guint8 *)response->str, response->len, PS_WIRE_UNLIMITED, &header);
  ps_wire_pool_clear(&remote->pool);
  gconstpointer result = shape == NULL ? "" : NULL;
  const Failure *failure = NULL;
  if (header.type == T_EXCEPTION) {
    failure = ps_read_shape(&reader, &application_failure, &remote->pool);
  } else {
    for (PsWireField field = ps_read_struct(&reader); ps_read_field(&reader, &field);)
      if (field.id != PS_RESULT_FIELD)
        failure = read_field(remote, &reader, &field, &declared_failure);
      else if (shape != NULL)
        result = read_field(remote, &reader, &field, shape);
      else
        ps_read_skip_field(&reader, &field);
  }
  if (header.type == T_CALL || (result == NULL && failure == NULL)) ps_read_reject(&reader);
  g_autoptr(GError) cause = NULL;
  if (!ps_read_end(&reader, &cause))
    ps_set_error(error, PS_ERROR_UNSUPPORTED,
                 "cannot read the reply to %s from %s (%s); check that this is its Thrift port",
                 remote->method, remote->name, cause->message);
  else if (failure != NULL)
    explain_failure(remote, failure, error);
  else
    return result;
  return NULL;
}

static const char *other_ways(const PsRemote *remote) {
  static const char *const ways[][2] = {
      [PS_REMOTE_BUFFERED] = {"--transport framed, --protocol compact, both, or --transport http",
                              "--transport framed, or leave out --protocol"},
      [PS_REMOTE_FRAMED] = {"--transport buffered, --protocol compact, or --transport http",
                            "--transport buffered, or leave out --protocol"},
      [PS_REMOTE_HTTP] = {"--transport buffered or --transport framed",
                          "--protocol binary, which is all that HBase has over HTTP"},
  };
  const PsLink *link = remote->link;
  if (link != NULL &&
      ps_blob_has_prefix((PsBlob){link->frame, link->frame_bytes}, ps_blob_of_text("HTTP/")))
    return "--transport http, as it answers in HTTP";
  return ways[remote->options.transport][remote->options.wire == PS_WIRE_COMPACT];
}

static void explain_silence(const PsRemote *remote, const GError *cause, GError **error) {
  if (remote->has_answered || remote->options.method_prefix != NULL) {
    ps_set_error(error, cause->code, "no reply to %s came from %s (%s)%s", remote->method,
                 remote->name, cause->message,
                 cause->code == PS_ERROR_TIMEOUT ? "; if it is only slow, raise --timeout" : "");
    return;
  }
  ps_set_error(error, cause->code,
               "no reply came from %s (%s); check that this is its Thrift port, without Kerberos "
               "or TLS. A gateway speaks one transport and one protocol, so try %s",
               remote->name, cause->message, other_ways(remote));
}

static gconstpointer attempt(PsRemote *remote, const PsShape *shape, GError **error) {
  gboolean needs_link = remote->server != NULL && remote->options.transport != PS_REMOTE_HTTP;
  if (needs_link && remote->link == NULL && !connect_link(remote, error)) return NULL;
  g_autoptr(GError) cause = NULL;
  if (!exchange(remote, &cause)) {
    explain_silence(remote, cause, error);
    disconnect(remote);
    return NULL;
  }
  if (!remote->has_answered) { /* from now on the full time-out applies */
    remote->has_answered = TRUE;
    if (remote->link != NULL) ps_link_set_timeout(remote->link, timeout_ms(remote));
    g_clear_pointer(&remote->post, ps_post_free);
  }
  return read_reply(remote, shape, error);
}

static void close_request(PsRemote *remote) {
  ps_write_struct_end(&remote->request);
  if (remote->options.transport == PS_REMOTE_FRAMED) ps_frame_message(remote->request.out);
}

gconstpointer ps_remote_call_once(PsRemote *remote, const PsShape *shape, GError **error) {
  close_request(remote);
  return attempt(remote, shape, error);
}

gconstpointer ps_remote_call(PsRemote *remote, const PsShape *shape, GError **error) {
  close_request(remote);
  for (guint n_failures = 0;;) {
    g_autoptr(GError) cause = NULL;
    gconstpointer result = attempt(remote, shape, &cause);
    if (result != NULL) return result;
    g_assert(cause != NULL);
    /* With one that has never answered, the address or the options are likely to be wrong. */
    if (remote->has_answered && ps_remote_await_retry(remote, cause, &n_failures)) continue;
    g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
  }
}

gboolean ps_remote_lacks_method(const GError *error) {
  return g_error_matches(error, THRIFT_APPLICATION_EXCEPTION_ERROR,
                         THRIFT_APPLICATION_EXCEPTION_ERROR_UNKNOWN_METHOD);
}

gboolean ps_remote_await_retry(const PsRemote *remote, const GError *cause, guint *n_failures) {
  if (!ps_error_is_transient(cause) || *n_failures >= remote->options.max_retries) return FALSE;
  ps_print_message("retry %u of %u: %s", ++*n_failures, remote->options.max_retries,
                   cause->message);
  g_usleep(FIRST_RETRY_DELAY_US << MIN(*n_failures, MAX_RETRY_DOUBLINGS));
  return TRUE;
}
