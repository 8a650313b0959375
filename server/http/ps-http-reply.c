#include "server/http/ps-http-reply.h"

#include <zlib.h>

#include "server/json/ps-json-reply.h"

#define RETRY_AFTER_S "1"

enum {
  LEAST_COMPRESSED_BYTES = 512,
  GZIP_WINDOW_BITS = MAX_WBITS + 16,
  GZIP_MEMORY_LEVEL = 8,
};

void ps_http_reply_clear(PsHttpReply *reply) {
  g_clear_pointer(&reply->body, g_bytes_unref);
  g_clear_pointer(&reply->etag, g_free);
  g_clear_pointer(&reply->cache_control, g_free);
  g_clear_error(&reply->failure);
}

void ps_http_reply_conclude(const PsHttpReply *reply, const PsClient *client) {
  ps_client_conclude(client, "http", reply->route != NULL ? reply->route : "other", reply->failure);
}

static guint status_for(const GError *error) {
  switch (error->domain == PS_ERROR ? (PsError)error->code : PS_ERROR_IO) {
    case PS_ERROR_USAGE:
    case PS_ERROR_INVALID_ARGUMENT:
    case PS_ERROR_BAD_INPUT:
    case PS_ERROR_UNSUPPORTED:
      return SOUP_STATUS_BAD_REQUEST;
    case PS_ERROR_NOT_FOUND:
      return SOUP_STATUS_NOT_FOUND;
    case PS_ERROR_REFUSED:
    case PS_ERROR_CONFLICT:
      return SOUP_STATUS_CONFLICT;
    case PS_ERROR_LIMIT:
      return SOUP_STATUS_UNPROCESSABLE_ENTITY;
    case PS_ERROR_TIMEOUT:
      return SOUP_STATUS_GATEWAY_TIMEOUT;
    case PS_ERROR_UNAVAILABLE:
    case PS_ERROR_IN_DOUBT:
      return SOUP_STATUS_SERVICE_UNAVAILABLE;
    case PS_ERROR_IO:
    case PS_ERROR_CORRUPT:
      break;
  }
  return SOUP_STATUS_INTERNAL_SERVER_ERROR;
}

PsHttpReply ps_http_reply_for_error(guint status, const GError *error) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_write_error(writer, error);
  return (PsHttpReply){.status = status != 0 ? status : status_for(error),
                       .body = ps_json_writer_finish(writer),
                       .failure = g_error_copy(error)};
}

/* Every other body is UTF-8, which cannot start so. */
static gboolean is_gzip(GBytes *body) {
  return g_bytes_get_size(body) >= 2 && memcmp(g_bytes_get_data(body, NULL), "\x1f\x8b", 2) == 0;
}

GBytes *ps_http_compress(GBytes *body) {
  gsize length = 0;
  z_stream stream = {.next_in = (Bytef *)g_bytes_get_data(body, &length)};
  if (length < LEAST_COMPRESSED_BYTES || length > G_MAXINT || is_gzip(body) ||
      deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    return body;
  stream.avail_in = length;
  stream.avail_out = deflateBound(&stream, length);
  Bytef *packed = stream.next_out = g_malloc(stream.avail_out);
  deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  g_bytes_unref(body);
  return g_bytes_new_take(packed, stream.total_out);
}

static void apply_body(const PsHttpReply *reply, SoupServerMessage *message) {
  SoupMessageHeaders *headers = soup_server_message_get_response_headers(message);
  SoupMessageBody *body = soup_server_message_get_response_body(message);
  soup_message_body_truncate(body);
  if (reply->body == NULL) {
    soup_message_headers_remove(headers, "Content-Type");
    soup_message_headers_set_encoding(headers, SOUP_ENCODING_NONE);
    return;
  }
  soup_message_headers_replace(
      headers, "Content-Type",
      reply->content_type != NULL ? reply->content_type : "application/json");
  if (is_gzip(reply->body)) soup_message_headers_replace(headers, "Content-Encoding", "gzip");
  soup_message_body_append_bytes(body, reply->body);
}

void ps_http_reply_apply(const PsHttpReply *reply, SoupServerMessage *message) {
  SoupMessageHeaders *headers = soup_server_message_get_response_headers(message);
  if (soup_message_headers_get_list(headers, "Vary") == NULL)
    soup_message_headers_replace(headers, "Vary", "Accept-Encoding");
  soup_message_headers_replace(headers, "X-Content-Type-Options", "nosniff");
  if (reply->allow != NULL) soup_message_headers_replace(headers, "Allow", reply->allow);
  if (reply->status == SOUP_STATUS_UNAUTHORIZED)
    soup_message_headers_replace(headers, "WWW-Authenticate", "Bearer realm=\"promsel\"");
  if (reply->status == SOUP_STATUS_SERVICE_UNAVAILABLE)
    soup_message_headers_replace(headers, "Retry-After", RETRY_AFTER_S);
  const char *usual = reply->etag != NULL ? "no-cache" : "no-store";
  soup_message_headers_replace(headers, "Cache-Control",
                               reply->cache_control != NULL ? reply->cache_control : usual);
  if (reply->etag != NULL) {
    /* Weak, because the stats and the compression may differ. */
    g_autofree char *tag = g_strdup_printf("W/\"%s\"", reply->etag);
    soup_message_headers_replace(headers, "ETag", tag);
  }
  for (const char *const *pair = reply->headers; pair != NULL && *pair != NULL; pair += 2)
    soup_message_headers_replace(headers, pair[0], pair[1]);
  apply_body(reply, message);
  if (reply->status != SOUP_STATUS_NONE)
    soup_server_message_set_status(message, reply->status, NULL);
}

void ps_http_reply_send_last(const PsHttpReply *reply, PsSocket *socket, const char *origin) {
  gsize length = 0;
  const char *body = g_bytes_get_data(reply->body, &length);
  g_autofree char *cors = origin != NULL
                              ? g_strconcat("Access-Control-Allow-Origin: ", origin, "\r\n", NULL)
                              : g_strdup("");
  g_autofree char *text = g_strdup_printf(
      "HTTP/1.1 %u Refused\r\nConnection: close\r\nContent-Type: application/json\r\n"
      "Cache-Control: no-store\r\n%s%sContent-Length: %zu\r\n\r\n%.*s",
      reply->status, cors,
      reply->status == SOUP_STATUS_SERVICE_UNAVAILABLE ? "Retry-After: " RETRY_AFTER_S "\r\n" : "",
      length, (int)length, body);
  (void)ps_socket_send(socket, text, strlen(text));
}
