#include "server/http/ps-http-routes.h"

#include "server/json/ps-json-reply.h"
#include "server/json/ps-json-request.h"
#include "storage/value/ps-suggest.h"

typedef struct {
  PsService *service;
  const PsHttpCall *call;
  const char *table; /* the path's TABLE, if it has one */
  PsJsonWriter *writer;
} Context;

typedef struct {
  const char *path;
  const char *methods;
  gboolean (*answer)(const Context *context, GError **error);
} Route;

static const char health_path[] = "/healthz";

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

static PsRequest *read_query(const PsHttpCall *call, GError **error) {
  if (is_post(call))
    return check_post(call, error) ? ps_json_read_request(call->body, call->body_length, error)
                                   : NULL;
  if (call->body_length == 0) return ps_json_read_parameters(call->parameters, error);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
               "a GET takes no body; use POST, or parameters in the URL");
  return NULL;
}

static gboolean answer_query(const Context *context, GError **error) {
  g_autoptr(PsRequest) request = read_query(context->call, error);
  if (request == NULL) return FALSE;
  request->no_cache |= context->call->no_cache;
  g_autoptr(PsResult) result = ps_service_query_one(context->service, request, error);
  if (result != NULL) ps_json_write_result(context->writer, result);
  return result != NULL;
}

static gboolean answer_batch(const Context *context, GError **error) {
  const PsHttpCall *call = context->call;
  if (!check_post(call, error)) return FALSE;
  g_autoptr(GPtrArray) requests = ps_json_read_batch(call->body, call->body_length, error);
  if (requests == NULL) return FALSE;
  for (guint i = 0; i < requests->len; i++)
    ((PsRequest *)requests->pdata[i])->no_cache |= call->no_cache;
  g_autoptr(GPtrArray) results = context->service->query(context->service, requests, error);
  if (results != NULL) ps_json_write_batch(context->writer, results);
  return results != NULL;
}

static gboolean check_no_parameters(const PsHttpCall *call, GError **error) {
  return *call->parameters == '\0' || ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                                              "%s takes no parameters; remove them", call->path);
}

static gboolean answer_tables(const Context *context, GError **error) {
  if (!check_no_parameters(context->call, error)) return FALSE;
  g_autoptr(GPtrArray) tables = context->service->tables(context->service, error);
  if (tables != NULL) ps_json_write_tables(context->writer, tables);
  return tables != NULL;
}

static gboolean answer_description(const Context *context, GError **error) {
  if (!check_no_parameters(context->call, error)) return FALSE;
  g_autoptr(PsTableInfo) info = context->service->describe(context->service, context->table, error);
  if (info != NULL) ps_json_write_description(context->writer, info);
  return info != NULL;
}

static gboolean answer_history(const Context *context, GError **error) {
  if (!check_no_parameters(context->call, error)) return FALSE;
  g_autoptr(GPtrArray) changes = context->service->history(context->service, context->table, error);
  if (changes != NULL) ps_json_write_history(context->writer, context->table, changes);
  return changes != NULL;
}

static gboolean answer_health(const Context *context, G_GNUC_UNUSED GError **error) {
  ps_json_begin_object(context->writer);
  ps_json_text_field(context->writer, "status", "ok");
  ps_json_end_object(context->writer);
  return TRUE;
}

static const Route routes[] = {
    {"/v1/query", "GET, HEAD, POST", answer_query},
    {"/v1/batch", "POST", answer_batch},
    {"/v1/tables", "GET, HEAD", answer_tables},
    {"/v1/tables/TABLE", "GET, HEAD", answer_description},
    {"/v1/tables/TABLE/history", "GET, HEAD", answer_history},
    {health_path, "GET, HEAD", answer_health},
};

/* Sets *@table if @pattern has a TABLE, which stands for one segment of @path. */
static gboolean path_matches(const char *pattern, const char *path, char **table) {
  const char *hole = strstr(pattern, "TABLE");
  if (hole == NULL) return g_str_equal(pattern, path);
  if (strncmp(pattern, path, hole - pattern) != 0) return FALSE;
  const char *name = path + (hole - pattern);
  gsize length = strcspn(name, "/");
  if (length == 0 || !g_str_equal(hole + strlen("TABLE"), name + length)) return FALSE;
  *table = g_utf8_make_valid(name, (gssize)length);
  return TRUE;
}

static const Route *find_route(const char *path, char **table, GError **error) {
  const char *paths[G_N_ELEMENTS(routes) + 1] = {0};
  for (gsize i = 0; i < G_N_ELEMENTS(routes); i++) {
    if (path_matches(routes[i].path, path, table)) return &routes[i];
    paths[i] = routes[i].path;
  }
  g_autofree char *advice = ps_suggest(path, paths, "paths");
  ps_set_error(error, PS_ERROR_NOT_FOUND, "there is nothing at %.200s; %s", path, advice);
  return NULL;
}

gboolean ps_http_call_needs_worker(const PsHttpCall *call) {
  return !g_str_equal(call->path, health_path);
}

PsHttpReply ps_http_answer(PsService *service, const PsHttpCall *call) {
  g_autoptr(GError) error = NULL;
  g_autofree char *table = NULL;
  const Route *route = find_route(call->path, &table, &error);
  if (route == NULL) return ps_http_reply_for_error(0, error);

  if (!soup_header_contains(route->methods, call->method)) {
    ps_set_error(&error, PS_ERROR_UNSUPPORTED, "%s takes %s, not %.20s", route->path,
                 route->methods, call->method);
    PsHttpReply reply = ps_http_reply_for_error(SOUP_STATUS_METHOD_NOT_ALLOWED, error);
    reply.allow = route->methods;
    return reply;
  }

  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  if (!route->answer(&(Context){service, call, table, writer}, &error))
    return ps_http_reply_for_error(0, error);
  return (PsHttpReply){.status = SOUP_STATUS_OK, .body = ps_json_writer_finish(writer)};
}
