#include "server/joins/ps-join-routes.h"

#include "server/joins/ps-join-json.h"

gboolean ps_join_route_may_wait(const PsHttpCall *call) {
  return g_str_has_prefix(call->path, "/v1/views/");
}

void ps_join_route_list(const PsHttpCall *call, PsHttpReply *reply) {
  g_autoptr(GPtrArray) infos = ps_joins_list(call->joins);
  reply->body = ps_join_infos_to_json(infos);
  reply->etag = ps_join_json_tag(reply->body);
}

static GPtrArray *read_arguments(const PsHttpCall *call, GError **error) {
  if (call->body_length == 0) return ps_join_arguments_from_url(call->parameters, error);
  if (g_str_equal(call->method, "POST") && *call->parameters == '\0')
    return ps_join_arguments_from_json(call->body, call->body_length, error);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
               "give the parameters either in the URL, or in the body of a POST");
  return NULL;
}

gboolean ps_join_route_answer(const PsHttpCall *call, const char *view, PsHttpReply *reply,
                              GError **error) {
  g_autoptr(GPtrArray) arguments = read_arguments(call, error);
  if (arguments == NULL) return FALSE;
  g_autoptr(PsJoinAnswer) answer = ps_joins_answer(
      call->joins, &(PsJoinCall){view, arguments, call->max_age_us, call->no_store}, error);
  if (answer == NULL) return FALSE;
  reply->body = ps_join_answer_to_json(answer);
  reply->etag = ps_join_json_tag(reply->body);
  if (answer->no_store)
    reply->cache_control = g_strdup("no-store");
  else if (answer->max_age_s > 0)
    reply->cache_control = g_strdup_printf("max-age=%" G_GINT64_FORMAT, answer->max_age_s);
  return TRUE;
}
