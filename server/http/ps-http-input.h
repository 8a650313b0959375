/* The bytes of one HTTP request, as a stream for libsoup: it never reads into the next request on
 * the connection, and fails once the request is too long or too late.
 * Threads: the HTTP thread. */
#pragma once
#include <libsoup/soup.h>

#include "server/net/ps-socket.h"

enum {
  PS_HTTP_MAX_HEAD_BYTES = 64 << 10,
  PS_HTTP_MAX_BODY_BYTES = 16 << 20,
  PS_HTTP_PATIENCE_S = 60, /* for a request to arrive, and for a client to take more of a reply */
};

G_DECLARE_FINAL_TYPE(PsHttpInput, ps_http_input, PS, HTTP_INPUT, GInputStream)

/* Reads the non-blocking @socket. @ahead holds what was received and not yet read: at first, a
 * byte or more. Both are borrowed until the stream is closed, which calls @on_close with @data. */
PsHttpInput *ps_http_input_new(PsSocket *socket, GByteArray *ahead, GDestroyNotify on_close,
                               gpointer data);

/* Appends what @socket has to @ahead. Returns: FALSE if no more will ever come. */
gboolean ps_http_receive(PsSocket *socket, GByteArray *ahead);

/* Marks the end of the head, whose @headers may be reason enough for a refusal. */
void ps_http_input_begin_body(PsHttpInput *input, SoupMessageHeaders *headers);

/* Returns: (transfer full): what to tell a client that does not speak proper HTTP. */
GError *ps_http_malformed_error(void);

/* Makes every later read fail. Takes @error, which the client should be told with @status, or
 * with the usual status for its code if that is 0. */
void ps_http_input_refuse(PsHttpInput *input, guint status, GError *error);

/* Returns: (transfer none): why the request was refused, with its @status; or NULL. */
const GError *ps_http_input_refusal(const PsHttpInput *input, guint *status);
