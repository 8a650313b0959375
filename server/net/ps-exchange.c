#include "server/net/ps-exchange.h"

#include <libsoup/soup.h>

static void refuse(const PsResponder *responder, PsWalk walk, guint8 *message, gsize length,
                   GString *out) {
  g_autofree char *reason = NULL;
  if (walk == PS_WALK_TOO_LARGE)
    reason = g_strdup_printf("a message can have %zu bytes; send less in each call",
                             responder->max_message_bytes);
  else if (walk == PS_WALK_TOO_DEEP)
    reason = g_strdup_printf("a message can be nested %d levels deep", PS_WIRE_MAX_DEPTH);
  else
    reason = g_strdup("the message is malformed; check the client's transport and protocol");
  ps_dispatch_refusal(message, length, reason, out);
  const PsDispatcher *dispatcher = responder->dispatcher;
  if (dispatcher->conclude != NULL) dispatcher->conclude(dispatcher->service, NULL, NULL);
}

static void answer(PsExchange *exchange, const PsResponder *responder, guint8 *message,
                   gsize length, GString *out) {
  gboolean is_posted = exchange->post.stage == PS_POST_COMPLETE;
  if (exchange->lacks_tls)
    ps_dispatch_refusal(
        message, length,
        "this port uses TLS; turn that on in the client, or give promsel --tls or --tls-ca", out);
  else
    ps_dispatch_for(is_posted ? &exchange->post.caller : &exchange->caller, responder->dispatcher,
                    responder->codec, message, length, out);
}

/* Answers a message whose length the transport gave. Returns FALSE if it was not just that long. */
static gboolean answer_enclosed(PsExchange *exchange, const PsResponder *responder, guint8 *message,
                                gsize length, GString *out) {
  PsWalker *walker = &exchange->walker;
  PsWalk walk = ps_walker_walk(walker, message, length, responder->max_message_bytes);
  if (walk != PS_WALK_COMPLETE || walker->offset != length) {
    refuse(responder, walk, message, length, out);
    return FALSE;
  }
  answer(exchange, responder, message, length, out);
  return TRUE;
}

static PsExchangeOutcome advance_unframed(PsExchange *exchange, const PsResponder *responder,
                                          guint8 *bytes, gsize length, gsize *n_used,
                                          GString *out) {
  PsWalker *walker = &exchange->walker;
  PsWalk walk = ps_walker_walk(walker, bytes, length, responder->max_message_bytes);
  if (walk == PS_WALK_INCOMPLETE) return PS_EXCHANGE_INCOMPLETE;
  if (walk != PS_WALK_COMPLETE) {
    refuse(responder, walk, bytes, length, out);
    return PS_EXCHANGE_LAST;
  }
  *n_used = walker->offset;
  answer(exchange, responder, bytes, walker->offset, out);
  return PS_EXCHANGE_ANSWERED;
}

static PsExchangeOutcome advance_framed(PsExchange *exchange, const PsResponder *responder,
                                        guint8 *bytes, gsize length, gsize *n_used, GString *out) {
  PsCursor cursor = {bytes, length, 0};
  gsize size = ps_cursor_big_endian(&cursor);
  if (ps_cursor_overran(&cursor)) return PS_EXCHANGE_INCOMPLETE;
  if (size == 0) return PS_EXCHANGE_LAST;
  guint8 *message = bytes + PS_WIRE_FRAME_PREFIX_BYTES;
  gsize n_arrived = length - PS_WIRE_FRAME_PREFIX_BYTES;
  if (n_arrived == 0) return PS_EXCHANGE_INCOMPLETE;
  gboolean is_too_large = size > responder->max_message_bytes;
  /* There is no language to refuse other traffic in, and a lone zero does not prove it Thrift. */
  if (!ps_wire_is_known(message[0]) || (is_too_large && message[0] == PS_WIRE_UNVERSIONED))
    return PS_EXCHANGE_LAST;

  gboolean is_answered = FALSE;
  if (is_too_large)
    refuse(responder, PS_WALK_TOO_LARGE, message, n_arrived, out);
  else if (n_arrived < size)
    return PS_EXCHANGE_INCOMPLETE;
  else
    is_answered = answer_enclosed(exchange, responder, message, size, out);
  ps_frame_message(out);
  *n_used = PS_WIRE_FRAME_PREFIX_BYTES + size;
  return is_answered ? PS_EXCHANGE_ANSWERED : PS_EXCHANGE_LAST;
}

static PsExchangeOutcome advance_http(PsExchange *exchange, const PsResponder *responder,
                                      guint8 *bytes, gsize length, gsize *n_used, GString *out) {
  PsHttpPost *post = &exchange->post;
  if (post->stage == PS_POST_HEAD) post->caller = exchange->caller;
  if (!ps_http_post_read(post, bytes, length, responder->max_message_bytes, out))
    return PS_EXCHANGE_LAST;
  if (post->stage != PS_POST_COMPLETE) return PS_EXCHANGE_INCOMPLETE;
  g_string_truncate(out, 0); /* nobody is waiting for a "100 Continue" now */
  guint8 *message = bytes + post->body_start;
  if (post->body_length == 0 || !ps_wire_is_known(message[0])) {
    ps_http_post_refuse(SOUP_STATUS_BAD_REQUEST,
                        "the body is not a binary or compact Thrift message; JSON goes to the "
                        "HTTP port",
                        out);
    return PS_EXCHANGE_LAST;
  }
  gboolean keep_alive =
      answer_enclosed(exchange, responder, message, post->body_length, out) && post->keep_alive;
  ps_http_post_wrap_reply(out, keep_alive);
  *n_used = post->offset;
  return keep_alive ? PS_EXCHANGE_ANSWERED : PS_EXCHANGE_LAST;
}

/* Until its fifth byte comes, a message with the old header passes for an incomplete frame. */
static gboolean is_unframed(const guint8 *bytes, gsize length) {
  if (bytes[0] != PS_WIRE_UNVERSIONED) return ps_wire_is_known(bytes[0]);
  return length > PS_WIRE_FRAME_PREFIX_BYTES && bytes[1] == 0 && bytes[2] == 0 && bytes[3] != 0 &&
         g_ascii_isalpha(bytes[PS_WIRE_FRAME_PREFIX_BYTES]);
}

/* A frame's length starts with 0 unless it is 16 MiB or more. */
guint8 ps_exchange_reply_start(const guint8 *bytes, gsize length) {
  if (is_unframed(bytes, length))
    return bytes[0] == PS_WIRE_COMPACT ? PS_WIRE_COMPACT : PS_WIRE_BINARY;
  return g_ascii_isupper(bytes[0]) ? 'H' : 0;
}

PsExchangeOutcome ps_exchange_advance(PsExchange *exchange, const PsResponder *responder,
                                      guint8 *bytes, gsize length, gsize *n_used, GString *out) {
  if (length == 0) return PS_EXCHANGE_INCOMPLETE;
  PsExchangeOutcome outcome;
  if (is_unframed(bytes, length))
    outcome = advance_unframed(exchange, responder, bytes, length, n_used, out);
  else if (g_ascii_isupper(bytes[0]))
    outcome = advance_http(exchange, responder, bytes, length, n_used, out);
  else
    outcome = advance_framed(exchange, responder, bytes, length, n_used, out);
  if (outcome == PS_EXCHANGE_ANSWERED)
    *exchange = (PsExchange){.caller = exchange->caller, .lacks_tls = exchange->lacks_tls};
  return outcome;
}
