#include "server/http/ps-http-cors.h"

#include "server/http/ps-http-reply.h"
#include "storage/value/ps-error.h"

#define EVERY_ORIGIN "*"

/* Browsers write lower case, and leave out the scheme's own port. */
static char *spell_origin(const char *text) {
  if (g_str_equal(text, EVERY_ORIGIN)) return g_strdup(text);
  g_autofree char *lower = g_ascii_strdown(text, -1);
  if (!g_regex_match_simple("^[a-z][-+.a-z0-9]*://([-_.a-z0-9]+|\\[[:0-9a-f]+])(:[0-9]+)?/?\\z",
                            lower, 0, 0))
    return NULL;
  g_autoptr(GUri) uri = g_uri_parse(lower, G_URI_FLAGS_NONE, NULL);
  if (uri == NULL) return NULL;
  const char *scheme = g_uri_get_scheme(uri);
  int port = g_uri_get_port(uri);
  if ((port == 80 && g_str_equal(scheme, "http")) || (port == 443 && g_str_equal(scheme, "https")))
    port = -1;
  return g_uri_join(G_URI_FLAGS_NONE, scheme, NULL, g_uri_get_host(uri), port, "", NULL, NULL);
}

GStrv ps_http_cors_parse(const char *text, GError **error) {
  g_auto(GStrv) origins = g_strsplit(text, ",", -1);
  for (char **origin = origins; *origin != NULL; origin++) {
    char *spelled = spell_origin(g_strstrip(*origin));
    if (spelled == NULL) {
      ps_set_error(error, PS_ERROR_USAGE,
                   "--cors-origin takes * or origins such as https://shop.example.com, with no "
                   "path and with commas between them, not \"%s\"",
                   *origin);
      return NULL;
    }
    g_free(*origin);
    *origin = spelled;
  }
  return g_steal_pointer(&origins);
}

static const char *find_origin(const char *const *origins, const char *asking) {
  if (g_strv_contains(origins, EVERY_ORIGIN)) return EVERY_ORIGIN;
  while (*origins != NULL && g_strcmp0(*origins, asking) != 0) origins++;
  return *origins;
}

const char *ps_http_cors_admit(const char *const *origins, SoupServerMessage *message) {
  SoupMessageHeaders *request = soup_server_message_get_request_headers(message);
  SoupMessageHeaders *response = soup_server_message_get_response_headers(message);
  const char *origin = find_origin(origins, soup_message_headers_get_one(request, "Origin"));
  if (g_strcmp0(origin, EVERY_ORIGIN) != 0)
    soup_message_headers_replace(response, "Vary", "Accept-Encoding, Origin");
  if (origin == NULL) return NULL;
  soup_message_headers_replace(response, "Access-Control-Allow-Origin", origin);
  soup_message_headers_replace(response, "Access-Control-Expose-Headers", "ETag");
  return origin;
}

const char *ps_http_cors_stranger(const char *const *origins, SoupServerMessage *message) {
  const char *origin =
      soup_message_headers_get_list(soup_server_message_get_request_headers(message), "Origin");
  return origin != NULL && origins != NULL && g_strv_contains(origins, origin) ? NULL : origin;
}

gboolean ps_http_cors_answer_preflight(SoupServerMessage *message) {
  static const char *const headers[] = {
      "Access-Control-Allow-Methods",
      "GET, HEAD, POST, PUT, PATCH",
      "Access-Control-Allow-Headers",
      "Authorization, Content-Type, Cache-Control, Pragma, If-None-Match, Idempotency-Key, *",
      "Access-Control-Max-Age",
      "7200",
      NULL,
  };
  SoupMessageHeaders *request = soup_server_message_get_request_headers(message);
  if (soup_server_message_get_method(message) != SOUP_METHOD_OPTIONS ||
      soup_message_headers_get_one(request, "Access-Control-Request-Method") == NULL)
    return FALSE;
  ps_http_reply_apply(&(PsHttpReply){.status = SOUP_STATUS_NO_CONTENT, .headers = headers},
                      message);
  return TRUE;
}
