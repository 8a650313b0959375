/* libsoup keeps what it reads past the end of a line in a buffer that dies with the request, and
 * reads a body of known length exactly. Given one line at a time, it therefore takes no byte of a
 * pipelined request. */
#include "server/http/ps-http-input.h"

#include <errno.h>
#include <glib-unix.h>

#include "storage/value/ps-error.h"

enum { RECEIVE_BYTES = PS_TLS_RECORD_BYTES, STATUS_HEAD_TOO_LARGE = 431 };

struct _PsHttpInput {
  GInputStream parent;
  PsSocket *socket;
  int fd; /* libsoup may ask for a source after closing the stream */
  GByteArray *ahead;
  gsize allowance; /* bytes that the head, or the body, may still take */
  gboolean in_body, by_lines;
  gint64 deadline_us;
  GError *refusal;
  guint refusal_status;
  GDestroyNotify on_close;
  gpointer data;
};

static void pollable_init(GPollableInputStreamInterface *interface);

G_DEFINE_FINAL_TYPE_WITH_CODE(PsHttpInput, ps_http_input, G_TYPE_INPUT_STREAM,
                              G_IMPLEMENT_INTERFACE(G_TYPE_POLLABLE_INPUT_STREAM, pollable_init))

PsHttpInput *ps_http_input_new(PsSocket *socket, GByteArray *ahead, GDestroyNotify on_close,
                               gpointer data) {
  PsHttpInput *input = g_object_new(ps_http_input_get_type(), NULL);
  input->socket = socket;
  input->fd = socket->fd;
  input->ahead = ahead;
  input->allowance = PS_HTTP_MAX_HEAD_BYTES;
  input->by_lines = TRUE;
  input->deadline_us = g_get_monotonic_time() + PS_HTTP_PATIENCE_S * G_TIME_SPAN_SECOND;
  input->on_close = on_close;
  input->data = data;
  /* Thrift and TLS clients would otherwise wait for an answer, as libsoup waits for a line end. */
  if (!g_ascii_isalpha(ahead->data[0])) ps_http_input_refuse(input, 0, ps_http_malformed_error());
  if (socket->lacks_tls)
    ps_http_input_refuse(input, 0,
                         g_error_new(PS_ERROR, PS_ERROR_UNSUPPORTED,
                                     "this port uses TLS; start the URL with https://"));
  return input;
}

gboolean ps_http_receive(PsSocket *socket, GByteArray *ahead) {
  guint8 bytes[RECEIVE_BYTES];
  gssize n_bytes = ps_socket_receive(socket, bytes, sizeof bytes);
  if (n_bytes <= 0) return n_bytes < 0 && errno == EAGAIN;
  g_byte_array_append(ahead, bytes, (guint)n_bytes);
  return TRUE;
}

void ps_http_input_refuse(PsHttpInput *input, guint status, GError *error) {
  g_clear_error(&input->refusal);
  input->refusal = error;
  input->refusal_status = status;
}

const GError *ps_http_input_refusal(const PsHttpInput *input, guint *status) {
  *status = input->refusal_status;
  return input->refusal;
}

static void refuse_as_too_long(PsHttpInput *input) {
  if (input->in_body)
    ps_http_input_refuse(input, SOUP_STATUS_REQUEST_ENTITY_TOO_LARGE,
                         g_error_new(PS_ERROR, PS_ERROR_LIMIT,
                                     "the request's body is over %d MiB; split the request",
                                     PS_HTTP_MAX_BODY_BYTES >> 20));
  else
    ps_http_input_refuse(input, STATUS_HEAD_TOO_LARGE,
                         g_error_new(PS_ERROR, PS_ERROR_LIMIT,
                                     "the URL and headers are over %d KiB; POST a long query",
                                     PS_HTTP_MAX_HEAD_BYTES >> 10));
}

static void refuse_as_too_late(PsHttpInput *input) {
  ps_http_input_refuse(input, SOUP_STATUS_REQUEST_TIMEOUT,
                       g_error_new(PS_ERROR, PS_ERROR_TIMEOUT,
                                   "the request was still incomplete after %d s; send it again",
                                   PS_HTTP_PATIENCE_S));
}

GError *ps_http_malformed_error(void) {
  return g_error_new(PS_ERROR, PS_ERROR_INVALID_ARGUMENT,
                     "this is not a well-formed HTTP/1.1 request; check that the URL is "
                     "percent-encoded, and that Thrift clients use the Thrift port");
}

void ps_http_input_begin_body(PsHttpInput *input, SoupMessageHeaders *headers) {
  gboolean chunked = soup_message_headers_get_encoding(headers) == SOUP_ENCODING_CHUNKED;
  input->in_body = TRUE;
  input->by_lines = chunked;
  input->allowance = PS_HTTP_MAX_BODY_BYTES;

  /* libsoup takes a negative length, or one of two, where a proxy might take the other. */
  const char *declared = soup_message_headers_get_list(headers, "Content-Length");
  guint64 length = 0;
  if (declared == NULL) return;
  if (chunked || !g_ascii_string_to_unsigned(declared, 10, 0, G_MAXUINT64, &length, NULL))
    ps_http_input_refuse(input, 0, ps_http_malformed_error());
  else if (length > PS_HTTP_MAX_BODY_BYTES)
    refuse_as_too_long(input);
}

static gssize read_nonblocking(GPollableInputStream *stream, void *buffer, gsize count,
                               GError **error) {
  PsHttpInput *input = PS_HTTP_INPUT(stream);
  GByteArray *ahead = input->ahead;
  if (input->allowance == 0) refuse_as_too_long(input);
  if (g_get_monotonic_time() >= input->deadline_us) refuse_as_too_late(input);
  if (input->refusal != NULL) {
    g_set_error_literal(error, G_IO_ERROR, G_IO_ERROR_FAILED, "refused");
    return -1;
  }
  if (ahead->len == 0 && !ps_http_receive(input->socket, ahead)) return 0;
  if (ahead->len == 0) {
    g_set_error_literal(error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK, "nothing to read yet");
    return -1;
  }

  count = MIN(count, MIN(ahead->len, input->allowance));
  const guint8 *line_end = input->by_lines ? memchr(ahead->data, '\n', count) : NULL;
  if (line_end != NULL) count = line_end + 1 - ahead->data;
  memcpy(buffer, ahead->data, count);
  g_byte_array_remove_range(ahead, 0, (guint)count);
  input->allowance -= count;
  return (gssize)count;
}

static gboolean is_readable(GPollableInputStream *stream) {
  PsHttpInput *input = PS_HTTP_INPUT(stream);
  return g_input_stream_is_closed(G_INPUT_STREAM(input)) || input->ahead->len > 0 ||
         !ps_http_receive(input->socket, input->ahead) || input->ahead->len > 0;
}

static GSource *create_source(GPollableInputStream *stream, GCancellable *cancellable) {
  PsHttpInput *input = PS_HTTP_INPUT(stream);
  g_autoptr(GSource) readable = g_unix_fd_source_new(input->fd, G_IO_IN);
  g_source_set_ready_time(readable, input->ahead->len > 0 ? 0 : input->deadline_us);
  return g_pollable_source_new_full(stream, readable, cancellable);
}

static gboolean close_input(GInputStream *stream, G_GNUC_UNUSED GCancellable *cancellable,
                            G_GNUC_UNUSED GError **error) {
  PsHttpInput *input = PS_HTTP_INPUT(stream);
  input->on_close(input->data);
  return TRUE;
}

static void finalize(GObject *object) {
  g_clear_error(&PS_HTTP_INPUT(object)->refusal);
  G_OBJECT_CLASS(ps_http_input_parent_class)->finalize(object);
}

static void ps_http_input_init(G_GNUC_UNUSED PsHttpInput *input) {}

static void ps_http_input_class_init(PsHttpInputClass *class) {
  G_OBJECT_CLASS(class)->finalize = finalize;
  G_INPUT_STREAM_CLASS(class)->close_fn = close_input;
}

static void pollable_init(GPollableInputStreamInterface *interface) {
  interface->is_readable = is_readable;
  interface->create_source = create_source;
  interface->read_nonblocking = read_nonblocking;
}
