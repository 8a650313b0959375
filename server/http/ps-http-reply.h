/* An HTTP reply, whose body is always JSON.
 * Threads: plain data. */
#pragma once
#include <libsoup/soup.h>

typedef struct {
  guint status; /* 0 leaves it to libsoup */
  GBytes *body;
  const char *allow; /* static; the methods that would have worked, after a 405 */
} PsHttpReply;

void ps_http_reply_clear(PsHttpReply *reply);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsHttpReply, ps_http_reply_clear)

/* A @status of 0 is chosen by @error's code. */
PsHttpReply ps_http_reply_for_error(guint status, const GError *error);

/* Replaces @message's response. */
void ps_http_reply_apply(const PsHttpReply *reply, SoupServerMessage *message);

/* Sends a short @reply straight to the socket @fd, as its last, if there is room. This is for a
 * request that libsoup, which answers only whole ones, has not read to its end. */
void ps_http_reply_send_last(const PsHttpReply *reply, int fd);
