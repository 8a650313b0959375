/* The little of HTTP that Thrift over HTTP needs: POST a message to any path, get one back.
 * Threads: plain data. */
#pragma once
#include "server/access/ps-guard.h"

/* Zeroed for each request. Offsets count from its first byte. */
typedef struct {
  enum { PS_POST_HEAD, PS_POST_BODY, PS_POST_CHUNKS, PS_POST_TRAILER, PS_POST_COMPLETE } stage;
  gsize offset; /* bytes read: once complete, the request's length */
  gsize body_start, body_length;
  gboolean keep_alive;
  /* Set beforehand to the connection's. The request's own token then replaces any other, as a proxy
   * may put several clients' requests on one connection. */
  PsCaller caller;
} PsHttpPost;

/* Reads on in @bytes, which are all that has arrived of the request. Chunks are joined in place.
 * Appends to @out the "100 Continue" that a client may be waiting for.
 * Returns: FALSE if the request is refused, with the whole response appended to @out. */
gboolean ps_http_post_read(PsHttpPost *post, guint8 *bytes, gsize length, gsize max_body_bytes,
                           GString *out);

/* Makes @reply, a Thrift message, the body of a response. */
void ps_http_post_wrap_reply(GString *reply, gboolean keep_alive);

/* Appends a response that gives @reason as text and announces the end of the connection. */
void ps_http_post_refuse(guint status, const char *reason, GString *out);
