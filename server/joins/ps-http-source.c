/* A source that is an HTTP JSON service. No message shows its URL, its headers or its replies. */
#include <libsoup/soup.h>

#include "server/joins/ps-fetcher.h"
#include "server/joins/ps-json-cells.h"
#include "server/joins/ps-url-template.h"
#include "storage/value/ps-words.h"

#define HEADER "header "
enum { READ_BYTES = 64 << 10, STATUS_TOO_MANY_REQUESTS = 429 };

typedef struct {
  PsInput input;
  PsUrlTemplate url;
  GPtrArray *headers; /* PsNamedText */
  char *rows_path;    /* nullable */
  GPtrArray *columns; /* PsColumnItem */
  char *key;
  guint key_column; /* just past those, if the replies lack it */
  PsFetcher *fetcher;
} Service;

static void session_free(gpointer session) {
  soup_session_abort(session);
  g_object_unref(session);
}

static SoupMessage *new_message(const Service *service, const PsFetch *fetch) {
  g_autofree char *url = ps_url_template_finish(&service->url, fetch->target, fetch->keys);
  SoupMessage *message = soup_message_new(SOUP_METHOD_GET, url);
  soup_message_add_flags(message, SOUP_MESSAGE_NO_REDIRECT);
  SoupMessageHeaders *headers = soup_message_get_request_headers(message);
  soup_message_headers_replace(headers, "Accept", "application/json");
  for (guint i = 0; i < service->headers->len; i++) {
    const PsNamedText *header = service->headers->pdata[i];
    soup_message_headers_replace(headers, header->name, header->text);
  }
  if (fetch->max_age_us != G_MAXINT64) {
    g_autofree char *age =
        g_strdup_printf("max-age=%" G_GINT64_FORMAT, fetch->max_age_us / G_USEC_PER_SEC);
    const char *afresh = fetch->no_store ? "no-cache, no-store" : "no-cache";
    soup_message_headers_replace(headers, "Cache-Control", fetch->max_age_us > 0 ? age : afresh);
  }
  return message;
}

/* 0 if @text is NULL or no number. */
static gint64 parse_seconds(const char *text) {
  gint64 seconds = text != NULL ? g_ascii_strtoll(text, NULL, 10) : 0;
  return CLAMP(seconds, 0, G_MAXINT32) * G_USEC_PER_SEC;
}

static void obey_cache_control(SoupMessageHeaders *headers, PsFetch *fetch) {
  const char *text = soup_message_headers_get_list(headers, "Cache-Control");
  if (text == NULL) return;
  g_autoptr(GHashTable) directives = soup_header_parse_param_list(text);
  fetch->forbids_storing =
      g_hash_table_contains(directives, "no-store") || g_hash_table_contains(directives, "private");
  if (g_hash_table_contains(directives, "no-cache")) fetch->lifetime_us = 0;
  const char *name = g_hash_table_contains(directives, "s-maxage") ? "s-maxage" : "max-age";
  if (!g_hash_table_contains(directives, name)) return;
  gint64 left_us = parse_seconds(g_hash_table_lookup(directives, name)) -
                   parse_seconds(soup_message_headers_get_one(headers, "Age"));
  fetch->lifetime_us = CLAMP(left_us, 0, fetch->lifetime_us);
}

static gboolean check_status(guint status, GError **error) {
  if (SOUP_STATUS_IS_SUCCESSFUL(status) && status != SOUP_STATUS_PARTIAL_CONTENT) return TRUE;
  if (SOUP_STATUS_IS_REDIRECTION(status))
    return ps_fail(error, PS_ERROR_IO,
                   "it answers %u, and redirects are not followed; give it the final url", status);
  if (status == STATUS_TOO_MANY_REQUESTS ||
      (status >= SOUP_STATUS_BAD_GATEWAY && status <= SOUP_STATUS_GATEWAY_TIMEOUT))
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "it answers %u; try again later", status);
  return ps_fail(error, PS_ERROR_IO, "it answers %u; check the service, its url and its headers",
                 status);
}

/* GIO's own messages name the host. */
static const char *describe_cause(const GError *cause) {
  if (cause->domain == G_RESOLVER_ERROR) return "its host's name is not found";
  if (g_error_matches(cause, G_TLS_ERROR, G_TLS_ERROR_BAD_CERTIFICATE))
    return "its certificate is not trusted";
  if (cause->domain == G_TLS_ERROR) return "TLS could not be set up";
  if (g_error_matches(cause, G_IO_ERROR, G_IO_ERROR_CONNECTION_REFUSED))
    return "the connection was refused";
  return "no whole HTTP reply came";
}

static gboolean fail_transfer(const GError *cause, GError **error) {
  return ps_fail(error, PS_ERROR_UNAVAILABLE, "the call failed (%s); check that it is running",
                 describe_cause(cause));
}

/* The limit is of the text, after any gzip is undone. */
static gboolean receive(GInputStream *stream, const PsFetch *fetch, GString *body, GError **error) {
  g_autoptr(GError) cause = NULL;
  for (gssize n_read = 1; n_read > 0;) {
    gsize length = body->len;
    if (length > fetch->max_reply_bytes)
      return ps_fail(error, PS_ERROR_LIMIT,
                     "its reply is over %zu bytes; raise its max_reply, or lower its batch",
                     fetch->max_reply_bytes);
    g_string_set_size(body, length + READ_BYTES);
    n_read =
        g_input_stream_read(stream, body->str + length, READ_BYTES, fetch->cancellable, &cause);
    if (n_read < 0) return fail_transfer(cause, error);
    g_string_truncate(body, length + (gsize)n_read);
  }
  return TRUE;
}

/* Closing reads on to the reply's end, unless it is cancelled. */
static void abandon(GInputStream *stream) {
  g_autoptr(GCancellable) cancelled = g_cancellable_new();
  g_cancellable_cancel(cancelled);
  g_input_stream_close(stream, cancelled, NULL);
}

static gboolean add_row(const Service *service, const PsJsonNode *row, PsFetch *fetch,
                        GError **error) {
  if (row->kind == PS_JSON_NULL) return TRUE;
  gboolean has_any = FALSE;
  for (guint i = 0; i < service->columns->len; i++) {
    const PsColumnItem *column = service->columns->pdata[i];
    const PsJsonNode *node = ps_json_follow(row, column->what);
    has_any |= node != NULL;
    if (fetch->keys != NULL && i == service->key_column && (node == NULL || node->children != NULL))
      return ps_fail(error, PS_ERROR_IO,
                     "a row of its reply has no single \"%s\"; check its rows and key",
                     column->what);
    if (!ps_rows_add_json(fetch->rows, node))
      return ps_fail(error, PS_ERROR_IO,
                     "\"%s\" holds objects or arrays in its reply; give a path to a value in them",
                     column->what);
  }
  if (!has_any)
    return ps_fail(error, PS_ERROR_IO,
                   "a row of its reply has none of its columns; check its rows and columns");
  if (fetch->keys != NULL && service->key_column == service->columns->len) {
    PsValue key = ps_value_text(fetch->keys->pdata[0]);
    ps_rows_add_cell(fetch->rows, &key);
  }
  return TRUE;
}

static gboolean add_rows(const Service *service, const GString *body, PsFetch *fetch,
                         GError **error) {
  g_autoptr(GError) cause = NULL;
  g_autoptr(PsJsonNode) root = ps_json_parse_any_size(body->str, body->len, &cause);
  if (root == NULL)
    return ps_fail(error, PS_ERROR_IO, "cannot read its reply (%s); check its url", cause->message);
  const PsJsonNode *rows = ps_json_follow(root, service->rows_path);
  if (rows == NULL || rows->text != NULL)
    return ps_fail(error, PS_ERROR_IO, "its reply has no array or object at \"%s\"; correct rows",
                   ps_or_empty(service->rows_path));
  if (rows->kind != PS_JSON_ARRAY) return add_row(service, rows, fetch, error);
  for (guint i = 0; i < rows->children->len; i++)
    if (!add_row(service, rows->children->pdata[i], fetch, error)) return FALSE;
  return TRUE;
}

static gboolean call(PsInput *input, PsFetch *fetch, GError **error) {
  const Service *service = (Service *)input;
  if (fetch->client == NULL)
    fetch->client = soup_session_new_with_options("proxy-resolver", NULL, "timeout", 0,
                                                  "user-agent", "promsel/" PS_VERSION, NULL);
  g_autoptr(SoupMessage) message = new_message(service, fetch);
  g_autoptr(GError) cause = NULL;
  g_autoptr(GInputStream) stream =
      soup_session_send(fetch->client, message, fetch->cancellable, &cause);
  if (stream == NULL) return fail_transfer(cause, error);
  guint status = soup_message_get_status(message);
  gboolean is_absent = status == SOUP_STATUS_NO_CONTENT ||
                       (status == SOUP_STATUS_NOT_FOUND && service->url.asks_for == PS_URL_ONE_KEY);
  g_autoptr(GString) body = g_string_new(NULL);
  if ((!is_absent && !check_status(status, error)) || !receive(stream, fetch, body, error)) {
    abandon(stream);
    return FALSE;
  }
  obey_cache_control(soup_message_get_response_headers(message), fetch);
  return is_absent || add_rows(service, body, fetch, error);
}

static gboolean check_key(PsInput *input, const char *key, GError **error) {
  return ps_url_template_check_key(&((Service *)input)->url, key, error);
}

static const PsRows *read_service(PsInput *input, PsJoinRun *run, const PsJoinOn *on,
                                  GError **error) {
  const Service *service = (Service *)input;
  g_autoptr(GPtrArray) keys = input->key != NULL ? ps_join_on_keys(on, input->key) : NULL;
  g_autofree char *target = ps_url_template_aim(&service->url, run, error);
  if (target != NULL) return ps_fetcher_read(service->fetcher, run, target, keys, error);
  g_prefix_error(error, "source \"%s\": ", input->name);
  return NULL;
}

static gboolean read_headers(Service *service, const PsConfigSection *section, GError **error) {
  for (gsize i = 0; section->keys[i] != NULL; i++) {
    if (g_ascii_strncasecmp(section->keys[i], HEADER, strlen(HEADER)) != 0) continue;
    g_autofree char *name = g_strstrip(g_strdup(section->keys[i] + strlen(HEADER)));
    if (!g_regex_match_simple("^[A-Za-z0-9_-]+$", name, 0, 0) ||
        !g_regex_match_simple("^[ -~]+$", section->values[i], 0, 0))
      return ps_fail(error, PS_ERROR_USAGE,
                     "cannot read a header; write header NAME = VALUE, in ASCII, with no colon "
                     "after the name");
    ps_named_texts_add(service->headers, name, section->values[i]);
  }
  return TRUE;
}

static PsRows *name_columns(Service *service, GError **error) {
  g_autoptr(PsRows) rows = ps_rows_new();
  for (guint i = 0; i < service->columns->len; i++) {
    const PsColumnItem *column = service->columns->pdata[i];
    ps_rows_add_column(rows, column->name != NULL ? column->name : column->what, PS_TEXT);
  }
  if (service->url.asks_for == PS_URL_ONE_KEY && !ps_relation_find(rows, service->key, NULL, NULL))
    ps_rows_add_column(rows, service->key, PS_TEXT);
  if (service->url.asks_for == PS_URL_WHOLE) return g_steal_pointer(&rows);
  service->input.key = service->key;
  if (ps_relation_find(rows, service->key, &service->key_column, NULL))
    return g_steal_pointer(&rows);
  ps_set_error(error, PS_ERROR_USAGE,
               "its key, %s, is not among its columns; add it, or write key = COLUMN",
               service->key);
  return NULL;
}

static void clear(PsInput *input) {
  Service *service = (Service *)input;
  g_clear_pointer(&service->fetcher, ps_fetcher_free);
  ps_url_template_clear(&service->url);
  g_ptr_array_unref(service->headers);
  g_clear_pointer(&service->columns, g_ptr_array_unref);
  g_free(service->rows_path);
  g_free(service->key);
}

static gboolean init(PsInput *input, PsJoins *joins, const PsConfigSection *section,
                     GError **error) {
  static const char *const keys[] = {"url",       "columns", "rows",          "key",
                                     "separator", HEADER,    PS_FETCHER_KEYS, NULL};
  static const PsDriver driver = {call, session_free, check_key};
  Service *service = (Service *)input;
  input->read = read_service;
  input->clear = clear;
  const char *key = ps_section_get(section, "key");
  service->key = g_strdup(key != NULL ? key : "id");
  service->rows_path = g_strdup(ps_section_get(section, "rows"));
  service->headers = ps_named_texts_new();
  if (!ps_section_check_keys(section, keys, error) ||
      !ps_url_template_read(&service->url, input, joins, section, error) ||
      !read_headers(service, section, error))
    return FALSE;
  service->columns = ps_section_columns(section, error);
  if (service->columns == NULL) return FALSE;
  if (service->columns->len == 0)
    return ps_fail(error, PS_ERROR_USAGE, "it has no columns; write columns = id, title");
  PsRows *columns = name_columns(service, error);
  if (columns == NULL) return FALSE;
  guint max_batch = service->url.asks_for == PS_URL_ONE_KEY ? 1 : G_MAXUINT;
  service->fetcher = ps_fetcher_new(input, &driver, columns, service->key_column, max_batch, joins,
                                    section, error);
  return service->fetcher != NULL;
}

const PsInputKind ps_input_http = {sizeof(Service), init};
