#include "server/http/ps-http-headers.h"

/* A max-age that makes no sense is taken as 0, which can never give a stale answer. */
static void read_cache_control(PsHttpCall *call, SoupMessageHeaders *headers) {
  const char *header = soup_message_headers_get_list(headers, "Cache-Control");
  gboolean is_pragma = soup_message_headers_header_contains(headers, "Pragma", "no-cache");
  call->max_age_us = is_pragma ? 0 : PS_MEMO_FOREVER;
  if (header != NULL) {
    g_autoptr(GHashTable) directives = soup_header_parse_param_list(header);
    gpointer text = NULL;
    guint64 seconds = 0;
    if (g_hash_table_lookup_extended(directives, "max-age", NULL, &text)) {
      if (text != NULL) g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32, &seconds, NULL);
      call->max_age_us = MIN(call->max_age_us, (gint64)seconds * G_USEC_PER_SEC);
    }
    call->no_store = g_hash_table_contains(directives, "no-store");
    if (call->no_store || g_hash_table_contains(directives, "no-cache")) call->max_age_us = 0;
  }
  call->no_cache = call->max_age_us == 0;
}

static gboolean is_named(const char *coding, const char *name) {
  return g_ascii_strcasecmp(coding, name) == 0;
}

static gboolean prefers_gzip(SoupMessageHeaders *headers) {
  const char *header = soup_message_headers_get_list(headers, "Accept-Encoding");
  if (header == NULL) return FALSE;
  GSList *refused = NULL, *accepted = soup_header_parse_quality_list(header, &refused);
  gboolean is_refused =
      g_slist_find_custom(refused, "gzip", (GCompareFunc)g_ascii_strcasecmp) != NULL;
  gboolean is_preferred = FALSE;
  for (const GSList *best = accepted; best != NULL && !is_named(best->data, "identity");
       best = best->next)
    is_preferred |= is_named(best->data, "gzip") || is_named(best->data, "*");
  soup_header_free_list(accepted);
  soup_header_free_list(refused);
  return is_preferred && !is_refused;
}

void ps_http_call_read_headers(PsHttpCall *call, SoupMessageHeaders *headers) {
  read_cache_control(call, headers);
  call->wants_gzip = prefers_gzip(headers);
  call->held_tags = soup_message_headers_get_list(headers, "If-None-Match");
  call->idempotency_key = soup_message_headers_get_list(headers, "Idempotency-Key");
  call->host = soup_message_headers_get_one(headers, "Host");
  ps_caller_show_header(&call->caller, soup_message_headers_get_list(headers, "Authorization"));
}

/* With its quotes, a tag is found in a list whether or not it is marked as weak. */
gboolean ps_http_call_holds(const PsHttpCall *call, const char *etag, gboolean is_sure) {
  if (call->held_tags == NULL || etag == NULL) return FALSE;
  g_autofree char *quoted = g_strconcat("\"", etag, "\"", NULL);
  return strstr(call->held_tags, quoted) != NULL || (is_sure && g_str_equal(call->held_tags, "*"));
}
