#include "server/http/ps-http-output.h"

#include <errno.h>
#include <glib-unix.h>
#include <poll.h>

struct _PsHttpOutput {
  GOutputStream parent;
  PsSocket *socket;
  int fd; /* libsoup may ask for a source after closing the stream */
};

static void pollable_init(GPollableOutputStreamInterface *interface);

G_DEFINE_FINAL_TYPE_WITH_CODE(PsHttpOutput, ps_http_output, G_TYPE_OUTPUT_STREAM,
                              G_IMPLEMENT_INTERFACE(G_TYPE_POLLABLE_OUTPUT_STREAM, pollable_init))

GOutputStream *ps_http_output_new(PsSocket *socket) {
  PsHttpOutput *output = g_object_new(ps_http_output_get_type(), NULL);
  output->socket = socket;
  output->fd = socket->fd;
  return G_OUTPUT_STREAM(output);
}

static gssize write_nonblocking(GPollableOutputStream *stream, const void *bytes, gsize length,
                                GError **error) {
  gssize n_sent = ps_socket_send(PS_HTTP_OUTPUT(stream)->socket, bytes, length);
  int cause = errno;
  if (n_sent < 0)
    g_set_error_literal(error, G_IO_ERROR, g_io_error_from_errno(cause), g_strerror(cause));
  return n_sent;
}

static gboolean is_writable(GPollableOutputStream *stream) {
  return poll(&(struct pollfd){PS_HTTP_OUTPUT(stream)->fd, POLLOUT, 0}, 1, 0) == 1;
}

static GSource *create_source(GPollableOutputStream *stream, GCancellable *cancellable) {
  g_autoptr(GSource) writable = g_unix_fd_source_new(PS_HTTP_OUTPUT(stream)->fd, G_IO_OUT);
  return g_pollable_source_new_full(stream, writable, cancellable);
}

static void ps_http_output_init(G_GNUC_UNUSED PsHttpOutput *output) {}

static void ps_http_output_class_init(G_GNUC_UNUSED PsHttpOutputClass *class) {}

static void pollable_init(GPollableOutputStreamInterface *interface) {
  interface->is_writable = is_writable;
  interface->create_source = create_source;
  interface->write_nonblocking = write_nonblocking;
}
