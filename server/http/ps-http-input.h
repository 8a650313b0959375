/* The bytes of one HTTP request, as a stream for libsoup: it never reads into the next request on
 * the connection, and fails once the request is too long or too late.
 * Threads: the HTTP thread. */
#pragma once
#include <gio/gio.h>

enum {
  PS_HTTP_MAX_HEAD_BYTES = 64 << 10,
  PS_HTTP_MAX_BODY_BYTES = 16 << 20,
  PS_HTTP_PATIENCE_S = 60, /* for a request to arrive, and for a client to take more of a reply */
};

G_DECLARE_FINAL_TYPE(PsHttpInput, ps_http_input, PS, HTTP_INPUT, GInputStream)

/* Reads the non-blocking socket @fd. @ahead holds what was received and not yet read, before and
 * after. Both are borrowed until the stream is closed, which calls @on_close with @data. */
PsHttpInput *ps_http_input_new(int fd, GByteArray *ahead, GDestroyNotify on_close, gpointer data);

/* Appends what the socket @fd has to @ahead. Returns: FALSE if no more will ever come. */
gboolean ps_http_receive(int fd, GByteArray *ahead);

/* Marks the end of the head. @length is the body's, or -1 if it comes in chunks. */
void ps_http_input_begin_body(PsHttpInput *input, goffset length);

/* Makes every later read fail. Takes @error, which is what the client should be told. */
void ps_http_input_refuse(PsHttpInput *input, guint status, GError *error);

/* Returns: (transfer none): why the request was refused, with its @status; or NULL. */
const GError *ps_http_input_refusal(const PsHttpInput *input, guint *status);
