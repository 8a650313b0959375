/* The HTTP that is not left to libsoup: the bounds of a request, routes, parameters, headers, and
 * POSTs to a Thrift port. */
#include <sys/socket.h>
#include <unistd.h>

#include "server/coordinator/ps-queries.h"
#include "server/http/ps-http-cors.h"
#include "server/http/ps-http-headers.h"
#include "server/http/ps-http-input.h"
#include "server/json/ps-json-tree.h"
#include "server/net/ps-http-post.h"
#include "site.h"

enum { MAX_BODY_BYTES = 1 << 10 };

typedef struct {
  PsHttpPost post;
  gboolean is_refused;
  GString *bytes;
} Posting;

static Posting post_in_steps(PsBlob input, gsize step_bytes) {
  Posting posting = {.bytes = g_string_new(NULL)};
  g_autoptr(GString) response = g_string_new(NULL);
  for (gsize at = 0; at < input.length; at += step_bytes) {
    ps_blob_append(posting.bytes, (PsBlob){input.bytes + at, MIN(step_bytes, input.length - at)});
    posting.is_refused = !ps_http_post_read(&posting.post, (guint8 *)posting.bytes->str,
                                            posting.bytes->len, MAX_BODY_BYTES, response);
    if (posting.is_refused || posting.post.stage == PS_POST_COMPLETE) break;
  }
  return posting;
}

/* How a request is cut into packets changes nothing. */
static gboolean read_post(PsBlob input) {
  Posting whole = post_in_steps(input, input.length), slow = post_in_steps(input, 1);
  g_autoptr(GString) whole_bytes = whole.bytes, slow_bytes = slow.bytes;
  g_assert_cmpint(whole.is_refused, ==, slow.is_refused);
  g_assert_cmpint(whole.post.stage, ==, slow.post.stage);
  if (whole.post.stage != PS_POST_COMPLETE) return FALSE;
  g_assert_cmpuint(whole.post.offset, ==, slow_bytes->len);
  g_assert_cmpuint(whole.post.body_length, <=, MAX_BODY_BYTES);
  g_assert_cmpmem(whole_bytes->str + whole.post.body_start, whole.post.body_length,
                  slow_bytes->str + slow.post.body_start, slow.post.body_length);
  return TRUE;
}

static gboolean answer(PsHttpCall *call) {
  PsQueries *begun = NULL;
  call->begun = &begun;
  call->joins = site_joins();
  call->may_work = TRUE;
  g_auto(PsHttpReply) reply = ps_http_answer(site_service(), call);
  g_clear_pointer(&begun, ps_queries_free);
  if (reply.body != NULL && reply.content_type == NULL && !call->wants_gzip) {
    PsBlob json = ps_blob_of_bytes(reply.body);
    g_autoptr(GError) error = NULL;
    g_autoptr(PsJsonNode) root = ps_json_parse_any_size(fuzz_text(json), json.length, &error);
    g_assert_no_error(error);
    g_assert_cmpint(ps_json_find(root, "error") != NULL, ==,
                    reply.status >= SOUP_STATUS_BAD_REQUEST);
  }
  g_assert_cmpuint(reply.status, >=, SOUP_STATUS_OK);
  return reply.status < SOUP_STATUS_BAD_REQUEST;
}

/* A whole request, whose body is all that follows the head. */
static gboolean route(PsBlob input) {
  static const char blank_line[] = "\r\n\r\n";
  const char *text = fuzz_text(input),
             *head_end = memmem(text, input.length, blank_line, strlen(blank_line));
  g_autoptr(SoupMessageHeaders) headers = soup_message_headers_new(SOUP_MESSAGE_HEADERS_REQUEST);
  g_autofree char *method = NULL, *target = NULL;
  if (head_end == NULL || soup_headers_parse_request(text, (int)(head_end - text) + 2, headers,
                                                     &method, &target, NULL) != SOUP_STATUS_OK)
    return FALSE;
  const char *mark = strchrnul(target, '?'), *body = head_end + strlen(blank_line);
  g_autofree char *path = g_uri_unescape_segment(target, mark, NULL);
  if (path == NULL || *path != '/') return FALSE;
  PsHttpCall call = {method, path, mark + (*mark == '?'), body,
                     .body_length = input.length - (body - text)};
  ps_http_call_read_headers(&call, headers);
  return answer(&call);
}

/* Returns: how many bytes were appended to @taken, of at most @count; 0 at the end or on refusal.
 */
static gsize take_some(PsHttpInput *stream, gsize count, GString *taken) {
  char bytes[256];
  gssize n_read = g_pollable_input_stream_read_nonblocking(G_POLLABLE_INPUT_STREAM(stream), bytes,
                                                           MIN(count, sizeof bytes), NULL, NULL);
  g_string_append_len(taken, bytes, MAX(n_read, 0));
  return MAX(n_read, 0);
}

/* Like libsoup, it asks for more than a line. */
static gboolean take_lines_until(PsHttpInput *stream, const char *end, GString *taken) {
  for (gsize n_read; (n_read = take_some(stream, G_MAXSIZE, taken)) > 0;) {
    g_assert_null(memchr(taken->str + taken->len - n_read, '\n', n_read - 1));
    if (taken->len >= strlen(end) && g_str_equal(taken->str + taken->len - strlen(end), end))
      return TRUE;
  }
  return FALSE;
}

static gboolean take_request(PsHttpInput *stream, GString *taken) {
  g_autoptr(SoupMessageHeaders) headers = soup_message_headers_new(SOUP_MESSAGE_HEADERS_REQUEST);
  if (!take_lines_until(stream, "\n\r\n", taken) ||
      soup_headers_parse_request(taken->str, (int)taken->len, headers, NULL, NULL, NULL) !=
          SOUP_STATUS_OK)
    return FALSE;
  ps_http_input_begin_body(stream, headers);
  if (ps_http_input_refusal(stream, &(guint){0}) != NULL) return FALSE;
  if (soup_message_headers_get_encoding(headers) == SOUP_ENCODING_CHUNKED)
    return take_lines_until(stream, "\n0\r\n\r\n", taken);
  goffset n_left = soup_message_headers_get_content_length(headers);
  g_assert_true(n_left >= 0 && n_left <= PS_HTTP_MAX_BODY_BYTES);
  for (gsize n_read = 1; n_left > 0 && n_read > 0; n_left -= (goffset)n_read)
    n_read = take_some(stream, n_left, taken);
  return n_left == 0;
}

static void count_closing(gpointer n_closings) {
  ++*(guint *)n_closings;
}

/* How much had come when the stream was made, and the bytes. The next request must find the rest.
 */
static gboolean read_stream(PsBlob input) {
  enum { MAX_BYTES = 8 << 10 }; /* more could fill the socket */
  gsize n_early = fuzz_take_byte(&input);
  if (n_early == 0 || n_early > input.length || input.length > MAX_BYTES) return FALSE;
  int ends[2];
  g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
  g_assert_no_errno((int)write(ends[1], input.bytes + n_early, input.length - n_early));
  close(ends[1]);
  PsSocket socket = {.fd = ends[0]};
  g_autoptr(GByteArray) ahead =
      g_byte_array_append(g_byte_array_new(), input.bytes, (guint)n_early);
  g_autoptr(GString) taken = g_string_new(NULL);
  guint n_closings = 0;
  PsHttpInput *stream = ps_http_input_new(&socket, ahead, count_closing, &n_closings);
  gboolean is_whole = take_request(stream, taken);
  g_object_unref(stream);
  g_assert_cmpuint(n_closings, ==, 1);
  while (ps_http_receive(&socket, ahead)) continue;
  ps_socket_close(&socket);
  ps_blob_append(taken, (PsBlob){ahead->data, ahead->len});
  g_assert_cmpmem(taken->str, taken->len, input.bytes, input.length);
  return is_whole;
}

static gboolean rewrite_origins(PsBlob input, GString *out) {
  GError *error = NULL;
  g_auto(GStrv) origins = ps_http_cors_parse(fuzz_text(input), &error);
  if (!fuzz_outcome(origins != NULL, &error)) return FALSE;
  g_autofree char *joined = g_strjoinv(",", origins);
  g_string_append(out, joined);
  return TRUE;
}

/* A Host header, an Authorization header, and a file of tokens, which must have any token that
 * gives a level. */
static gboolean check_caller(PsBlob input) {
  g_autofree char *host = fuzz_take_line(&input), *header = fuzz_take_line(&input),
                  *path = site_write_file("tokens", input);
  GError *error = NULL;
  g_autoptr(PsGuard) guard =
      ps_guard_new(&(PsGuardOptions){.tokens = input.length > 0 ? path : NULL}, &error);
  if (!fuzz_outcome(guard != NULL, &error) ||
      !fuzz_outcome(ps_guard_check_host(guard, host, &error), &error))
    return FALSE;
  PsCaller caller = {.guard = guard};
  ps_caller_show_header(&caller, header);
  if (ps_caller_level(&caller) == PS_LEVEL_NONE) return FALSE;
  if (input.length > 0)
    g_assert_nonnull(strstr(fuzz_text(input), g_strstrip(header + strlen("Bearer"))));
  return TRUE;
}

static const FuzzEntry entries[] = {
    {'p', .read = read_post,
     SEEDS("POST / HTTP/1.1\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\nabPOST",
           "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
           "2;x\r\nab\r\n1\r\nc\r\n0\r\nA: b\r\n\r\n")},
    {'r', .read = route,
     SEEDS(
         "GET /v1/query?selector=things%7Bid%3E1%7D&metrics=count&group_by=[%22kind%22]&limit=2 "
         "HTTP/1.1\r\nCache-Control: max-age=5, no-store\r\nIf-None-Match: W/\"a\", \"b\"\r\n\r\n",
         "GET /v1/sql?sql=SELECT+1 HTTP/1.1\r\nAccept-Encoding: gzip;q=0.5\r\n\r\n",
         "POST /v1/batch HTTP/1.1\r\n\r\n{\"queries\":[{\"table\":\"orders\"}]}",
         "POST /v1/delete HTTP/1.1\r\nIdempotency-Key: k\r\n\r\n{\"selector\":\"things{id=999}\"}",
         "PUT /v1/tables/new HTTP/1.1\r\n\r\n{\"columns\":[{\"name\":\"a\",\"type\":\"date\"}]}",
         "GET /v1/tables/orders/history HTTP/1.1\r\n\r\n", "GET /v1/views HTTP/1.1\r\n\r\n",
         "HEAD / HTTP/1.1\r\nPragma: no-cache\r\n\r\n")},
    {'t', .read = check_caller, .is_text = TRUE,
     SEEDS("a.localhost.:80\n",
           "a\nBearer sixteen-characters\n# ours\nread sixteen-characters # a\n")},
    {'o', .rewrite = rewrite_origins, .is_text = TRUE,
     SEEDS("*", "https://A.invalid:443/, http://[::1]:8080")},
    {'s', .read = read_stream,
     SEEDS("\1POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nabGET",
           "\40POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\nGET")},
    {0},
};

const FuzzTarget fuzz_http = {"http", entries};
