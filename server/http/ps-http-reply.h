/* An HTTP reply.
 * Threads: plain data. */
#pragma once
#include <libsoup/soup.h>

#include "server/watch/ps-client.h"

typedef struct {
  guint status;               /* 0 leaves it to libsoup */
  GBytes *body;               /* NULL only with a 204 or 304; it may be from ps_http_compress() */
  const char *content_type;   /* static; NULL for JSON */
  char *etag;                 /* nullable: what stands between the header's quotes */
  char *cache_control;        /* NULL for no-cache if there is a tag, and otherwise no-store */
  const char *const *headers; /* static and nullable: more names and values in turn, then NULL */
  const char *allow;          /* static; the methods that would have worked, after a 405 */
  /* For the metrics and the log; both are nullable. */
  const char *route; /* static */
  GError *failure;
} PsHttpReply;

void ps_http_reply_clear(PsHttpReply *reply);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsHttpReply, ps_http_reply_clear)

/* A @status of 0 is chosen by @error's code. */
PsHttpReply ps_http_reply_for_error(guint status, const GError *error);

/* Takes @body. Returns: (transfer full): its gzip; or itself, if it is short or is that already. */
GBytes *ps_http_compress(GBytes *body);

/* Counts and logs @reply as the answer to the nullable @client. */
void ps_http_reply_conclude(const PsHttpReply *reply, const PsClient *client);

/* Replaces @message's response. */
void ps_http_reply_apply(const PsHttpReply *reply, SoupServerMessage *message);

/* Sends a short @reply straight to @socket, as its last, if there is room. This is for a
 * request that libsoup, which answers only whole ones, has not read to its end. @origin is the
 * one that CORS admits, or NULL. */
void ps_http_reply_send_last(const PsHttpReply *reply, PsSocket *socket, const char *origin);
