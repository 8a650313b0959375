#include "server/http/ps-http-query.h"

#include "server/http/ps-http-headers.h"
#include "server/json/ps-json-reply.h"
#include "server/json/ps-json-request.h"

static gboolean is_post(const PsHttpCall *call) {
  return g_str_equal(call->method, "POST");
}

/* Half a query in the URL, were it ignored, would get the answer to another question. */
static gboolean check_post(const PsHttpCall *call, GError **error) {
  if (*call->parameters != '\0')
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "a POST takes no parameters in its URL; move them into the JSON body");
  return call->body_length > 0 ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "the body is empty; send the request as JSON");
}

static PsRequest *read_body(const PsHttpCall *call, gboolean is_sql, GError **error) {
  if (!check_post(call, error)) return NULL;
  if (is_sql) return ps_json_read_statement(call->body, call->body_length, error);
  g_autoptr(PsRequest) request = ps_json_read_request(call->body, call->body_length, error);
  if (request == NULL || request->sql == NULL) return g_steal_pointer(&request);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "%s takes a selector; send SQL to /v1/sql",
               call->path);
  return NULL;
}

static PsRequest *read_query(const PsHttpCall *call, gboolean is_sql, GError **error) {
  if (is_post(call)) return read_body(call, is_sql, error);
  if (call->body_length == 0)
    return is_sql ? ps_json_read_statement_parameters(call->parameters, error)
                  : ps_json_read_parameters(call->parameters, error);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
               "a GET takes no body; use POST, or parameters in the URL");
  return NULL;
}

static GPtrArray *read_requests(const PsHttpCall *call, PsHttpQuestion question, GError **error) {
  if (question == PS_HTTP_BATCH)
    return check_post(call, error) ? ps_json_read_batch(call->body, call->body_length, error)
                                   : NULL;
  PsRequest *request = read_query(call, question == PS_HTTP_SQL, error);
  if (request == NULL) return NULL;
  GPtrArray *requests = g_ptr_array_new_with_free_func((GDestroyNotify)ps_request_free);
  g_ptr_array_add(requests, request);
  return requests;
}

static PsQueries *begin(PsService *service, const PsHttpCall *call, PsHttpQuestion question,
                        GError **error) {
  g_autoptr(GPtrArray) requests = read_requests(call, question, error);
  if (requests == NULL) return NULL;
  for (guint i = 0; i < requests->len; i++)
    ((PsRequest *)requests->pdata[i])->no_cache |= call->no_cache;
  return ps_queries_new(service, requests, call->max_age_us, error);
}

static GBytes *encode(const GPtrArray *results, const char *form) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  if (g_str_has_prefix(form, "batch"))
    ps_json_write_batch(writer, results);
  else
    ps_json_write_result(writer, results->pdata[0]);
  GBytes *json = ps_json_writer_finish(writer);
  return g_str_has_suffix(form, ".gz") ? ps_http_compress(json) : json;
}

gboolean ps_http_answer_queries(PsService *service, const PsHttpCall *call, PsHttpQuestion question,
                                PsHttpReply *reply, GError **error) {
  static const char *const forms[2][2] = {{"query", "query.gz"}, {"batch", "batch.gz"}};
  gboolean is_batch = question == PS_HTTP_BATCH;
  if (*call->begun == NULL && (*call->begun = begin(service, call, question, error)) == NULL)
    return FALSE;
  PsQueries *queries = *call->begun;
  PsQueriesState state = ps_queries_pin(queries, call->may_work, error);
  if (state != PS_QUERIES_ANSWERED) {
    reply->status = SOUP_STATUS_NONE;
    return state != PS_QUERIES_FAILED;
  }
  const char *tag = ps_queries_tag(queries);
  if (tag != NULL) reply->etag = g_strconcat(is_batch ? "b" : "q", tag, NULL);
  if (ps_http_call_holds(call, reply->etag, FALSE)) {
    reply->status = SOUP_STATUS_NOT_MODIFIED;
    return TRUE;
  }
  state = ps_queries_advance(queries, call->may_work, error);
  if (state == PS_QUERIES_ANSWERED)
    reply->body = ps_queries_encode(queries, forms[is_batch][call->wants_gzip], encode);
  else
    reply->status = SOUP_STATUS_NONE;
  return state != PS_QUERIES_FAILED;
}
