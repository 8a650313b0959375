#include "server/http/ps-http-reply.h"

#include <sys/socket.h>

#include "server/json/ps-json-reply.h"

void ps_http_reply_clear(PsHttpReply *reply) {
  g_clear_pointer(&reply->body, g_bytes_unref);
}

static guint status_for(const GError *error) {
  switch (error->domain == PS_ERROR ? (PsError)error->code : PS_ERROR_IO) {
    case PS_ERROR_USAGE:
    case PS_ERROR_INVALID_ARGUMENT:
    case PS_ERROR_BAD_INPUT:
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
      return SOUP_STATUS_SERVICE_UNAVAILABLE;
    case PS_ERROR_UNSUPPORTED:
      return SOUP_STATUS_NOT_IMPLEMENTED;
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
                       .body = ps_json_writer_finish(writer)};
}

void ps_http_reply_apply(const PsHttpReply *reply, SoupServerMessage *message) {
  SoupMessageHeaders *headers = soup_server_message_get_response_headers(message);
  soup_message_headers_replace(headers, "Content-Type", "application/json");
  soup_message_headers_replace(headers, "X-Content-Type-Options", "nosniff");
  if (reply->allow != NULL) soup_message_headers_replace(headers, "Allow", reply->allow);
  SoupMessageBody *body = soup_server_message_get_response_body(message);
  soup_message_body_truncate(body);
  soup_message_body_append_bytes(body, reply->body);
  if (reply->status != SOUP_STATUS_NONE)
    soup_server_message_set_status(message, reply->status, NULL);
}

void ps_http_reply_send_last(const PsHttpReply *reply, int fd) {
  gsize length = 0;
  const char *body = g_bytes_get_data(reply->body, &length);
  g_autofree char *text = g_strdup_printf(
      "HTTP/1.1 %u Refused\r\nConnection: close\r\nContent-Type: application/json\r\n"
      "Content-Length: %zu\r\n\r\n%.*s",
      reply->status, length, (int)length, body);
  (void)send(fd, text, strlen(text), MSG_NOSIGNAL);
}
