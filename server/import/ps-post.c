#include "server/import/ps-post.h"

#include <libsoup/soup.h>

#include "storage/value/ps-error.h"

#define THRIFT_TYPE "application/x-thrift"
enum { READ_BYTES = 256 << 10 };

struct PsPost {
  SoupSession *session;
  GUri *uri;
};

PsPost *ps_post_new(GSocketConnectable *server, gint64 timeout_ms) {
  GNetworkAddress *address = G_NETWORK_ADDRESS(server);
  guint timeout_s = (guint)MIN((timeout_ms + 999) / 1000, G_MAXINT32);
  PsPost *post = g_new(PsPost, 1);
  post->session = soup_session_new_with_options("proxy-resolver", NULL, "timeout", timeout_s, NULL);
  post->uri =
      g_uri_build(SOUP_HTTP_URI_FLAGS, "http", NULL, g_network_address_get_hostname(address),
                  g_network_address_get_port(address), "/", NULL, NULL);
  return post;
}

void ps_post_free(PsPost *post) {
  soup_session_abort(post->session);
  g_object_unref(post->session);
  g_uri_unref(post->uri);
  g_free(post);
}

static gboolean fail_transfer(const GError *cause, GError **error) {
  if (g_error_matches(cause, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
    return ps_fail(error, PS_ERROR_TIMEOUT, "it does not answer");
  gboolean is_foreign = cause->domain == SOUP_SESSION_ERROR;
  return ps_fail(error, is_foreign ? PS_ERROR_UNSUPPORTED : PS_ERROR_UNAVAILABLE, "%s",
                 cause->message);
}

static gboolean receive(GInputStream *body, GString *reply, gsize max_bytes,
                        GCancellable *cancellable, GError **error) {
  g_autoptr(GError) cause = NULL;
  gsize length = 0;
  for (gssize n_read = 1; n_read > 0; length += n_read) {
    if (length > max_bytes)
      return ps_fail(error, PS_ERROR_LIMIT, "its reply is longer than %zu MiB", max_bytes >> 20);
    g_string_set_size(reply, length + READ_BYTES);
    n_read = g_input_stream_read(body, reply->str + length, READ_BYTES, cancellable, &cause);
    if (n_read < 0) return fail_transfer(cause, error);
  }
  g_string_truncate(reply, length);
  return TRUE;
}

static void count_sending(G_GNUC_UNUSED SoupMessage *message, gpointer n_sendings) {
  ++*(guint *)n_sendings;
}

/* The library keeps a connection only for calls that it may send again if that breaks. It does so
 * unasked, and a scanner would then skip the rows of the lost reply, so it counts as a failure. */
gboolean ps_post_exchange(PsPost *post, const GString *request, GString *reply,
                          gsize max_reply_bytes, GCancellable *cancellable, GError **error) {
  g_autoptr(SoupMessage) message = soup_message_new_from_uri(SOUP_METHOD_POST, post->uri);
  g_autoptr(GBytes) bytes = g_bytes_new_static(request->str, request->len);
  soup_message_set_request_body_from_bytes(message, THRIFT_TYPE, bytes);
  soup_message_add_flags(message, SOUP_MESSAGE_NO_REDIRECT | SOUP_MESSAGE_IDEMPOTENT);
  guint n_sendings = 0;
  gulong counter = g_signal_connect(message, "starting", G_CALLBACK(count_sending), &n_sendings);
  g_autoptr(GError) cause = NULL;
  g_autoptr(GInputStream) body = soup_session_send(post->session, message, cancellable, &cause);
  g_signal_handler_disconnect(message, counter);
  if (body == NULL) return fail_transfer(cause, error);
  if (n_sendings > 1) return ps_fail(error, PS_ERROR_UNAVAILABLE, "it closed the connection");
  guint status = soup_message_get_status(message);
  if (status != SOUP_STATUS_OK)
    return ps_fail(
        error, SOUP_STATUS_IS_SERVER_ERROR(status) ? PS_ERROR_UNAVAILABLE : PS_ERROR_UNSUPPORTED,
        "it answers with HTTP status %u", status);
  return receive(body, reply, max_reply_bytes, cancellable, error) &&
         (g_input_stream_close(body, NULL, &cause) || fail_transfer(cause, error));
}
