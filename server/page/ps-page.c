#include "server/page/ps-page.h"

#include "embedded/page.h"
#include "storage/value/ps-error.h"

static const struct {
  const char *suffix, *content_type;
} kinds[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

/* The page may load only its own files, call only its server, and turn no text into markup. */
static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'";
static const char *const headers[] = {"Content-Security-Policy", policy, NULL};

gboolean ps_page_answer(const char *name, PsHttpReply *reply, GError **error) {
  g_autofree char *path = g_strconcat("/page/", name, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS(kinds); i++) {
    if (!g_str_has_suffix(name, kinds[i].suffix)) continue;
    reply->body = g_resource_lookup_data(ps_page_get_resource(), path, 0, NULL);
    if (reply->body == NULL) break;
    reply->content_type = kinds[i].content_type;
    reply->etag = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, reply->body);
    reply->headers = headers;
    return TRUE;
  }
  return ps_fail(error, PS_ERROR_NOT_FOUND, "the page has no file \"%.200s\"; open it at /", name);
}
