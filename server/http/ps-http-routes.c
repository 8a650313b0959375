#include "server/http/ps-http-routes.h"

#include "embedded/openapi.h"
#include "server/coordinator/ps-health.h"
#include "server/coordinator/ps-role.h"
#include "server/http/ps-http-headers.h"
#include "server/http/ps-http-query.h"
#include "server/http/ps-http-writes.h"
#include "server/joins/ps-join-routes.h"
#include "server/json/ps-json-reply.h"
#include "server/page/ps-page.h"
#include "storage/value/ps-suggest.h"

typedef struct {
  PsService *service;
  const PsHttpCall *call;
  const char *name; /* the path's TABLE, NAME or FILE, if it has one */
  PsJsonWriter *writer;
  PsHttpReply *reply; /* for headers, or a body in place of @writer's */
} Context;

typedef struct {
  const char *path;
  const char *methods;
  gboolean (*answer)(const Context *context, GError **error);
  enum { COORDINATORS, ALL_ROLES } answered_by;
} Route;

enum { SHORT_BODY_BYTES = 64 << 10 };

static const char health_path[] = "/healthz";

static gboolean answer_query(const Context *context, GError **error) {
  return ps_http_answer_queries(context->service, context->call, PS_HTTP_QUERY, context->reply,
                                error);
}

static gboolean answer_sql(const Context *context, GError **error) {
  return ps_http_answer_queries(context->service, context->call, PS_HTTP_SQL, context->reply,
                                error);
}

static gboolean answer_batch(const Context *context, GError **error) {
  return ps_http_answer_queries(context->service, context->call, PS_HTTP_BATCH, context->reply,
                                error);
}

static gboolean check_no_parameters(const PsHttpCall *call, GError **error) {
  return *call->parameters == '\0' || ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                                              "%s takes no parameters; remove them", call->path);
}

/* Ends the reply. Returns: TRUE. */
static gboolean tag_by_content(const Context *context) {
  PsHttpReply *reply = context->reply;
  if (reply->body == NULL) reply->body = ps_json_writer_finish(context->writer);
  reply->etag = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, reply->body);
  return TRUE;
}

static gboolean answer_tables(const Context *context, GError **error) {
  if (!check_no_parameters(context->call, error)) return FALSE;
  g_autoptr(GPtrArray) tables = context->service->tables(context->service, error);
  if (tables != NULL) ps_json_write_tables(context->writer, tables);
  return tables != NULL && tag_by_content(context);
}

static gboolean answer_description(const Context *context, GError **error) {
  if (!check_no_parameters(context->call, error)) return FALSE;
  g_autoptr(PsTableInfo) info = context->service->describe(context->service, context->name, error);
  if (info != NULL) ps_json_write_description(context->writer, info);
  return info != NULL && tag_by_content(context);
}

static gboolean answer_history(const Context *context, GError **error) {
  if (!check_no_parameters(context->call, error)) return FALSE;
  g_autoptr(GPtrArray) changes = context->service->history(context->service, context->name, error);
  if (changes != NULL) ps_json_write_history(context->writer, context->name, changes);
  return changes != NULL && tag_by_content(context);
}

static gboolean answer_views(const Context *context, GError **error) {
  if (!check_no_parameters(context->call, error)) return FALSE;
  ps_join_route_list(context->call, context->reply);
  return TRUE;
}

static gboolean answer_view(const Context *context, GError **error) {
  return ps_join_route_answer(context->call, context->name, context->reply, error);
}

static gboolean answer_cluster(const Context *context, GError **error) {
  if (!check_no_parameters(context->call, error)) return FALSE;
  context->reply->body = context->service->cluster_status(context->service, error);
  return context->reply->body != NULL;
}

static gboolean answer_health(const Context *context, GError **error) {
  if (!ps_coordinator_check_ready(context->service, error)) return FALSE;
  ps_json_begin_object(context->writer);
  ps_json_text_field(context->writer, "status", "ok");
  ps_json_end_object(context->writer);
  return TRUE;
}

static gboolean answer_metrics(const Context *context, G_GNUC_UNUSED GError **error) {
  PsExposition page = {.text = g_string_new(NULL)};
  ps_expose_process(&page);
  ps_coordinator_expose(context->service, &page);
  context->reply->body = g_string_free_to_bytes(page.text);
  context->reply->content_type = PS_EXPOSITION_TYPE;
  return TRUE;
}

static gboolean answer_openapi(const Context *context, GError **error) {
  context->reply->body =
      g_resource_lookup_data(ps_openapi_get_resource(), "/openapi/openapi.json", 0, error);
  return context->reply->body != NULL && tag_by_content(context);
}

static gboolean answer_page(const Context *context, GError **error) {
  return ps_page_answer(context->name != NULL ? context->name : "index.html", context->reply,
                        error);
}

static const struct {
  const char *method, *path;
  PsHttpChange *make;
} changes[] = {
    {"POST", "/v1/tables/TABLE/records", ps_http_write},
    {"POST", "/v1/delete", ps_http_delete},
    {"PUT", "/v1/tables/TABLE", ps_http_create},
    {"PATCH", "/v1/tables/TABLE", ps_http_alter},
    {"POST", "/v1/tables/TABLE/compact", ps_http_compact},
};

/* One without an answer has only changes. */
static const Route routes[] = {
    {"/v1/query", "GET, HEAD, POST", answer_query, COORDINATORS},
    {"/v1/sql", "GET, HEAD, POST", answer_sql, COORDINATORS},
    {"/v1/batch", "POST", answer_batch, COORDINATORS},
    {"/v1/tables", "GET, HEAD", answer_tables, COORDINATORS},
    {"/v1/tables/TABLE", "GET, HEAD, PUT, PATCH", answer_description, COORDINATORS},
    {"/v1/tables/TABLE/history", "GET, HEAD", answer_history, COORDINATORS},
    {"/v1/tables/TABLE/records", "POST", NULL, COORDINATORS},
    {"/v1/tables/TABLE/compact", "POST", NULL, COORDINATORS},
    {"/v1/delete", "POST", NULL, COORDINATORS},
    {"/v1/views", "GET, HEAD", answer_views, COORDINATORS},
    {"/v1/views/NAME", "GET, HEAD, POST", answer_view, COORDINATORS},
    {"/v1/cluster", "GET, HEAD", answer_cluster, ALL_ROLES},
    {health_path, "GET, HEAD", answer_health, ALL_ROLES},
    {"/metrics", "GET, HEAD", answer_metrics, ALL_ROLES},
    {"/openapi.json", "GET, HEAD", answer_openapi, ALL_ROLES},
    {"/", "GET, HEAD", answer_page, COORDINATORS},
    {"/page/FILE", "GET, HEAD", answer_page, COORDINATORS},
};

/* Sets *@name if @pattern has a word in capitals, which stands for one segment of @path. */
static gboolean path_matches(const char *pattern, const char *path, char **name) {
  const char *hole = strpbrk(pattern, G_CSET_A_2_Z);
  if (hole == NULL) return g_str_equal(pattern, path);
  if (strncmp(pattern, path, hole - pattern) != 0) return FALSE;
  const char *segment = path + (hole - pattern);
  gsize length = strcspn(segment, "/");
  if (length == 0 || !g_str_equal(hole + strspn(hole, G_CSET_A_2_Z), segment + length))
    return FALSE;
  *name = g_utf8_make_valid(segment, (gssize)length);
  return TRUE;
}

static const Route *find_route(const char *path, char **name, GError **error) {
  const char *paths[G_N_ELEMENTS(routes) + 1] = {0};
  for (gsize i = 0; i < G_N_ELEMENTS(routes); i++) {
    if (path_matches(routes[i].path, path, name)) return &routes[i];
    paths[i] = routes[i].path;
  }
  g_autofree char *advice = ps_suggest(path, paths, "paths");
  ps_set_error(error, PS_ERROR_NOT_FOUND, "there is nothing at %.200s; %s", path, advice);
  return NULL;
}

static PsHttpChange *find_change(const PsHttpCall *call) {
  g_autofree char *name = NULL;
  for (gsize i = 0; i < G_N_ELEMENTS(changes); i++)
    if (g_ascii_strcasecmp(changes[i].method, call->method) == 0 &&
        path_matches(changes[i].path, call->path, &name))
      return changes[i].make;
  return NULL;
}

gboolean ps_http_call_is_change(const PsHttpCall *call) {
  return find_change(call) != NULL;
}

static gboolean answer(const Route *route, PsHttpChange *change, const Context *context,
                       GError **error) {
  if (route->answered_by != ALL_ROLES &&
      !ps_coordinator_check_takes_clients(context->service, error))
    return FALSE;
  if (change == NULL) return route->answer(context, error);
  return check_no_parameters(context->call, error) &&
         change(context->service, context->call, context->name, context->writer, error);
}

/* The files of the page and the API's description are the same on every server. */
static gboolean is_open(const Route *route) {
  return route->answer == answer_health || route->answer == answer_page ||
         route->answer == answer_openapi;
}

static PsLevel level_for(const Route *route, PsHttpChange *change) {
  if (change == NULL) return is_open(route) ? PS_LEVEL_NONE : PS_LEVEL_READ;
  return change == ps_http_write || change == ps_http_delete ? PS_LEVEL_WRITE : PS_LEVEL_ADMIN;
}

/* Returns: the status with which to refuse @call, or 0. */
static guint check_sender(const Route *route, PsHttpChange *change, const PsHttpCall *call,
                          GError **error) {
  const PsCaller *caller = &call->caller;
  PsLevel level = ps_caller_level(caller);
  if (route->answer != answer_health && !ps_guard_check_host(caller->guard, call->host, error))
    return SOUP_STATUS_FORBIDDEN;
  if (!ps_caller_check(caller, level_for(route, change), "this request", error))
    return level == PS_LEVEL_NONE ? SOUP_STATUS_UNAUTHORIZED : SOUP_STATUS_FORBIDDEN;
  if (level < PS_LEVEL_ADMIN && change == ps_http_delete && ps_http_asks_to_purge(call) &&
      !ps_caller_check(caller, PS_LEVEL_ADMIN, "a purge", error))
    return SOUP_STATUS_FORBIDDEN;
  /* A form or a script on any site can have a browser send a POST, whatever CORS says. */
  if (change == NULL || call->stranger == NULL) return 0;
  ps_set_error(error, PS_ERROR_REFUSED,
               "pages of %.200s may not change tables; name that origin in --cors-origin",
               call->stranger);
  return SOUP_STATUS_FORBIDDEN;
}

/* All of the API needs a token, so a request without one takes no worker. */
gboolean ps_http_call_is_instant(const PsHttpCall *call) {
  return g_str_equal(call->path, health_path) ||
         (ps_caller_level(&call->caller) == PS_LEVEL_NONE && g_str_has_prefix(call->path, "/v1/"));
}

/* Whether @route can tell quickly that it has no work to do. A body is read only once. */
static gboolean can_be_quick(const Route *route, const PsHttpCall *call) {
  return route->answer == answer_page || route->answer == answer_metrics ||
         ((route->answer == answer_query || route->answer == answer_sql ||
           route->answer == answer_batch) &&
          (call->body_length <= SHORT_BODY_BYTES || *call->begun != NULL));
}

static void honour_headers(PsHttpReply *reply, const PsHttpCall *call) {
  if (call->no_store) {
    g_free(reply->cache_control);
    reply->cache_control = g_strdup("no-store");
  }
  if (ps_http_call_holds(call, reply->etag, TRUE)) {
    reply->status = SOUP_STATUS_NOT_MODIFIED;
    g_clear_pointer(&reply->body, g_bytes_unref);
  } else if (call->wants_gzip) {
    reply->body = ps_http_compress(reply->body);
  }
}

static PsHttpReply follow(const Route *route, const char *name, PsService *service,
                          const PsHttpCall *call) {
  g_autoptr(GError) error = NULL;
  if (!soup_header_contains(route->methods, call->method)) {
    ps_set_error(&error, PS_ERROR_UNSUPPORTED, "%s takes %s, not %.20s", route->path,
                 route->methods, call->method);
    PsHttpReply reply = ps_http_reply_for_error(SOUP_STATUS_METHOD_NOT_ALLOWED, error);
    reply.allow = route->methods;
    return reply;
  }

  PsHttpChange *change = find_change(call);
  guint refusal = check_sender(route, change, call, &error);
  if (refusal != 0) return ps_http_reply_for_error(refusal, error);

  if (call->refusal != NULL) return ps_http_reply_for_error(0, call->refusal);
  if (!call->may_work && !can_be_quick(route, call)) return (PsHttpReply){0};

  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  PsHttpReply reply = {.status = SOUP_STATUS_OK};
  if (!answer(route, change, &(Context){service, call, name, writer, &reply}, &error)) {
    ps_http_reply_clear(&reply);
    return ps_http_reply_for_error(0, error);
  }
  if (reply.status == SOUP_STATUS_OK && reply.body == NULL)
    reply.body = ps_json_writer_finish(writer);
  if (reply.status != SOUP_STATUS_NONE) honour_headers(&reply, call);
  return reply;
}

PsHttpReply ps_http_answer(PsService *service, const PsHttpCall *call) {
  g_autoptr(GError) error = NULL;
  g_autofree char *name = NULL;
  const Route *route = find_route(call->path, &name, &error);
  if (route == NULL) return ps_http_reply_for_error(0, error);
  PsHttpReply reply = follow(route, name, service, call);
  reply.route = route->path;
  return reply;
}
