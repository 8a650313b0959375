#include "server/net/ps-http-post.h"

#include <libsoup/soup.h>
#include <string.h>

enum { MAX_HEAD_BYTES = 16 << 10, MAX_LINE_BYTES = 1 << 10, CRLF_BYTES = 2 };

typedef enum { ADVANCED, STARVED, REFUSED } Progress;

typedef struct {
  PsHttpPost *post;
  char *bytes;
  gsize length, max_body_bytes;
  GString *out;
} Reader;

void ps_http_post_refuse(guint status, const char *reason, GString *out) {
  g_string_append_printf(out,
                         "HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                         "Allow: POST\r\nConnection: close\r\n\r\n%s\n",
                         status, soup_status_get_phrase(status), strlen(reason) + 1, reason);
}

void ps_http_post_wrap_reply(GString *reply, gboolean keep_alive) {
  g_autofree char *head = g_strdup_printf(
      "HTTP/1.1 200 OK\r\nContent-Type: application/x-thrift\r\nContent-Length: %zu\r\n"
      "Connection: %s\r\n\r\n",
      reply->len, keep_alive ? "keep-alive" : "close");
  g_string_prepend(reply, head);
}

static Progress refuse(const Reader *reader, guint status, const char *reason) {
  ps_http_post_refuse(status, reason, reader->out);
  return REFUSED;
}

static Progress refuse_malformed(const Reader *reader) {
  return refuse(reader, SOUP_STATUS_BAD_REQUEST, "the request is not valid HTTP/1.1");
}

static Progress refuse_size(const Reader *reader) {
  g_autofree char *reason = g_strdup_printf("a message can have %zu bytes; send less in each call",
                                            reader->max_body_bytes);
  return refuse(reader, SOUP_STATUS_REQUEST_ENTITY_TOO_LARGE, reason);
}

static Progress expect_body(const Reader *reader, SoupMessageHeaders *headers) {
  PsHttpPost *post = reader->post;
  const char *coding = soup_message_headers_get_list(headers, "Transfer-Encoding");
  const char *size_text = soup_message_headers_get_list(headers, "Content-Length");
  guint64 size = 0;
  if (coding == NULL && size_text == NULL)
    return refuse(reader, SOUP_STATUS_LENGTH_REQUIRED, "send a Content-Length, or chunks");
  if (coding != NULL ? size_text != NULL || g_ascii_strcasecmp(coding, "chunked") != 0
                     : !g_ascii_string_to_unsigned(size_text, 10, 0, G_MAXUINT64, &size, NULL))
    return refuse_malformed(reader);
  if (size > reader->max_body_bytes) return refuse_size(reader);

  post->stage = coding != NULL ? PS_POST_CHUNKS : PS_POST_BODY;
  post->body_start = post->offset;
  post->body_length = size;
  if (reader->length == post->offset &&
      soup_message_headers_get_expectations(headers) & SOUP_EXPECTATION_CONTINUE)
    g_string_append(reader->out, "HTTP/1.1 100 Continue\r\n\r\n");
  return ADVANCED;
}

static Progress read_head(const Reader *reader) {
  static const char blank_line[] = "\r\n\r\n";
  PsHttpPost *post = reader->post;
  const char *end =
      memmem(reader->bytes, MIN(reader->length, MAX_HEAD_BYTES), blank_line, strlen(blank_line));
  if (end == NULL && reader->length < MAX_HEAD_BYTES) return STARVED;
  if (end == NULL)
    return refuse(reader, SOUP_STATUS_BAD_REQUEST, "the headers exceed 16 KiB; send fewer");
  post->offset = end - reader->bytes + strlen(blank_line);

  g_autoptr(SoupMessageHeaders) headers = soup_message_headers_new(SOUP_MESSAGE_HEADERS_REQUEST);
  g_autofree char *method = NULL;
  SoupHTTPVersion version;
  if (soup_headers_parse_request(reader->bytes, (int)post->offset - CRLF_BYTES, headers, &method,
                                 NULL, &version) != SOUP_STATUS_OK)
    return refuse_malformed(reader);
  if (!g_str_equal(method, "POST"))
    return refuse(reader, SOUP_STATUS_METHOD_NOT_ALLOWED,
                  "this is a Thrift port; POST a Thrift message, or use the HTTP port for JSON");
  /* Any web page can make its visitor's browser POST to a port on the visitor's machine. */
  if (soup_message_headers_get_one(headers, "Origin") != NULL)
    return refuse(reader, SOUP_STATUS_FORBIDDEN,
                  "web pages may not call a Thrift port; call it from a program, without Origin");
  g_autoptr(GError) error = NULL;
  if (!ps_guard_check_host(post->caller.guard, soup_message_headers_get_one(headers, "Host"),
                           &error))
    return refuse(reader, SOUP_STATUS_FORBIDDEN, error->message);
  ps_caller_show_header(&post->caller, soup_message_headers_get_list(headers, "Authorization"));
  post->keep_alive = version == SOUP_HTTP_1_1 &&
                     !soup_message_headers_header_contains(headers, "Connection", "close");
  return expect_body(reader, headers);
}

static Progress read_body(const Reader *reader) {
  PsHttpPost *post = reader->post;
  if (reader->length < post->body_start + post->body_length) return STARVED;
  post->offset += post->body_length;
  post->stage = PS_POST_COMPLETE;
  return ADVANCED;
}

/* Finds the offset of the line after the one at post->offset. */
static Progress find_next_line(const Reader *reader, gsize *next) {
  gsize offset = reader->post->offset;
  /* Sizes and trailers are held with the body, so they need a limit too. */
  if (offset - reader->post->body_start > 2 * reader->max_body_bytes) return refuse_size(reader);
  gsize n_searched = MIN(reader->length - offset, MAX_LINE_BYTES);
  const char *end = memmem(reader->bytes + offset, n_searched, "\r\n", CRLF_BYTES);
  if (end == NULL) return n_searched < MAX_LINE_BYTES ? STARVED : refuse_malformed(reader);
  *next = end - reader->bytes + CRLF_BYTES;
  return ADVANCED;
}

static Progress read_chunk(const Reader *reader) {
  PsHttpPost *post = reader->post;
  gsize start = 0;
  Progress progress = find_next_line(reader, &start);
  if (progress != ADVANCED) return progress;
  const char *digit = reader->bytes + post->offset;
  if (!g_ascii_isxdigit(*digit)) return refuse_malformed(reader);
  gsize size = 0;
  for (; g_ascii_isxdigit(*digit); digit++) {
    size = size * 16 + g_ascii_xdigit_value(*digit);
    if (post->body_length + size > reader->max_body_bytes) return refuse_size(reader);
  }
  if (size == 0) {
    post->offset = start;
    post->stage = PS_POST_TRAILER;
    return ADVANCED;
  }
  if (reader->length < start + size + CRLF_BYTES) return STARVED;
  if (memcmp(reader->bytes + start + size, "\r\n", CRLF_BYTES) != 0)
    return refuse_malformed(reader);
  memmove(reader->bytes + post->body_start + post->body_length, reader->bytes + start, size);
  post->body_length += size;
  post->offset = start + size + CRLF_BYTES;
  return ADVANCED;
}

static Progress skip_trailer_line(const Reader *reader) {
  gsize next = 0;
  Progress progress = find_next_line(reader, &next);
  if (progress != ADVANCED) return progress;
  if (next == reader->post->offset + CRLF_BYTES) reader->post->stage = PS_POST_COMPLETE;
  reader->post->offset = next;
  return ADVANCED;
}

gboolean ps_http_post_read(PsHttpPost *post, guint8 *bytes, gsize length, gsize max_body_bytes,
                           GString *out) {
  static Progress (*const stages[])(const Reader *) = {
      [PS_POST_HEAD] = read_head,
      [PS_POST_BODY] = read_body,
      [PS_POST_CHUNKS] = read_chunk,
      [PS_POST_TRAILER] = skip_trailer_line,
  };
  char *text = (char *)bytes;
  Reader reader = {post, text, length, max_body_bytes, out};
  Progress progress = ADVANCED;
  while (progress == ADVANCED && post->stage != PS_POST_COMPLETE)
    progress = stages[post->stage](&reader);
  return progress != REFUSED;
}
