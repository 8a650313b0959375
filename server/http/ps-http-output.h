/* A connection's socket, as the stream to which libsoup writes one reply.
 * Threads: the HTTP thread. */
#pragma once
#include <gio/gio.h>

#include "server/net/ps-socket.h"

G_DECLARE_FINAL_TYPE(PsHttpOutput, ps_http_output, PS, HTTP_OUTPUT, GOutputStream)

/* Borrows the non-blocking @socket until the stream is closed. */
GOutputStream *ps_http_output_new(PsSocket *socket);
