/* One request and its reply, in whichever transport the request came. Its first byte tells:
 *
 *   0x80 or 0x82      an unframed message, binary or compact
 *   a capital letter  an HTTP request, whose body is the message
 *   0                 if the fifth is a letter, an unframed message with the old binary header
 *   anything else     the length of a frame that holds the message
 *
 * Threads: plain data. It knows no sockets. */
#pragma once
#include "server/net/ps-http-post.h"
#include "server/watch/ps-client.h"
#include "thrift/runtime/ps-dispatch.h"
#include "thrift/runtime/ps-walker.h"

/* Zeroed at first; after that it resets itself. */
typedef struct {
  PsWalker walker;
  PsHttpPost post;
  /* These last as long as the connection. */
  PsCaller caller;
  gboolean lacks_tls; /* so every call is refused */
} PsExchange;

/* What a worker answers requests with. */
typedef struct {
  const PsDispatcher *dispatcher;
  PsCodec *codec;
  gsize max_message_bytes; /* below 1 GiB */
  PsQuota *quota;          /* nullable */
} PsResponder;

typedef enum {
  PS_EXCHANGE_INCOMPLETE, /* call again when more bytes have come */
  PS_EXCHANGE_ANSWERED,
  PS_EXCHANGE_LAST, /* nothing more can be read from the connection */
} PsExchangeOutcome;

/* Answers the request at the start of @bytes, if it is whole, and sets @n_used to its length.
 * Whatever the outcome, what it leaves in @out, which must be empty, is to be sent. */
PsExchangeOutcome ps_exchange_advance(PsExchange *exchange, const PsResponder *responder,
                                      guint8 *bytes, gsize length, gsize *n_used, GString *out);

/* Returns: the first byte of the reply to the request at @bytes, as far as can be told. */
guint8 ps_exchange_reply_start(const guint8 *bytes, gsize length);
