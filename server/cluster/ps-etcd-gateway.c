#include "server/cluster/ps-etcd-gateway.h"

#include <libsoup/soup.h>

#include "server/access/ps-secret.h"

enum { DEFAULT_PORT = 2379, CALL_SILENCE_S = 2, STREAM_SILENCE_S = 15 };

/* The gRPC codes that every endpoint would give alike. */
enum { CODE_INVALID = 3, CODE_NOT_FOUND = 5, CODE_DENIED = 7, CODE_EXHAUSTED = 8, CODE_LOGIN = 16 };

struct PsEtcd {
  char *urls;
  GPtrArray *endpoints;    /* such as "http://host:2379" */
  _Atomic guint preferred; /* the last that worked */
  /* Idle SoupSessions. A call has one to itself, so it never queues behind a frozen connection. */
  GAsyncQueue *sessions;
  GTlsDatabase *authorities;    /* nullable */
  GTlsCertificate *certificate; /* likewise */
};

static char *parse_endpoint(const char *given, GError **error) {
  g_autofree char *url = g_strconcat(strstr(given, "://") != NULL ? "" : "http://", given, NULL);
  g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
  if (uri == NULL ||
      !g_strv_contains((const char *const[]){"http", "https", NULL}, g_uri_get_scheme(uri)) ||
      g_uri_get_host(uri) == NULL || *g_uri_get_host(uri) == '\0' ||
      strpbrk(url, " \t@?#") != NULL || g_uri_get_port(uri) == 0 ||
      strlen(g_uri_get_path(uri)) > 1) {
    g_autofree char *shown = ps_secret_hide_in_address(given);
    ps_set_error(error, PS_ERROR_USAGE,
                 "\"%s\" is not an address of etcd; give --etcd its client URLs, such as "
                 "http://10.0.0.1:2379,http://10.0.0.2:2379",
                 shown);
    return NULL;
  }
  int port = g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : DEFAULT_PORT;
  return g_uri_join(G_URI_FLAGS_NONE, g_uri_get_scheme(uri), NULL, g_uri_get_host(uri), port, "",
                    NULL, NULL);
}

PsEtcd *ps_etcd_new(const char *urls, GError **error) {
  if (strchr(urls, '@') != NULL) { /* before a comma in the password cuts it off from that */
    ps_set_error(error, PS_ERROR_USAGE,
                 "a URL with a user's name or password is not an address of etcd; have etcd ask "
                 "for a certificate, and give --etcd-cert and --etcd-key");
    return NULL;
  }
  g_autoptr(PsEtcd) etcd = g_new0(PsEtcd, 1);
  etcd->urls = g_strdup(urls);
  etcd->endpoints = g_ptr_array_new_with_free_func(g_free);
  etcd->sessions = g_async_queue_new_full(g_object_unref);
  g_auto(GStrv) parts = g_strsplit(*urls != '\0' ? urls : " ", ",", -1);
  for (char **part = parts; *part != NULL; part++) {
    char *endpoint = parse_endpoint(g_strstrip(*part), error);
    if (endpoint == NULL) return NULL;
    g_ptr_array_add(etcd->endpoints, endpoint);
  }
  return g_steal_pointer(&etcd);
}

static gboolean load_tls(PsEtcd *etcd, const PsTlsFiles *files, GError **error) {
  for (guint i = 0; i < etcd->endpoints->len; i++)
    if (!g_str_has_prefix(etcd->endpoints->pdata[i], "https:"))
      return ps_fail(error, PS_ERROR_USAGE,
                     "--etcd-ca, --etcd-cert and --etcd-key are for TLS; start each URL of --etcd "
                     "with https://");
  if ((files->certificate == NULL) != (files->key == NULL))
    return ps_fail(error, PS_ERROR_USAGE, "--etcd-cert and --etcd-key go together; give both");
  /* GIO takes any file for an authority, and any key for a certificate's, until it connects. */
  g_autoptr(PsTls) trial = files->key != NULL ? ps_tls_new_server(files, error)
                                              : ps_tls_new_client(files->authority, error);
  if (trial == NULL) return FALSE;
  g_autofree char *authority =
      files->authority != NULL ? g_canonicalize_filename(files->authority, NULL) : NULL;
  g_autoptr(GError) cause = NULL;
  if (authority != NULL) etcd->authorities = g_tls_file_database_new(authority, &cause);
  if (cause == NULL && files->key != NULL)
    etcd->certificate = g_tls_certificate_new_from_files(files->certificate, files->key, &cause);
  return cause == NULL || ps_fail(error, PS_ERROR_USAGE,
                                  "cannot use TLS towards etcd (%s); check its files, and that "
                                  "glib-networking is installed",
                                  cause->message);
}

PsEtcd *ps_etcd_new_with_tls(const char *urls, const PsTlsFiles *tls, GError **error) {
  g_autoptr(PsEtcd) etcd = ps_etcd_new(urls, error);
  gboolean has_files = tls->authority != NULL || tls->certificate != NULL || tls->key != NULL;
  return etcd != NULL && (!has_files || load_tls(etcd, tls, error)) ? g_steal_pointer(&etcd) : NULL;
}

void ps_etcd_free(PsEtcd *etcd) {
  g_async_queue_unref(etcd->sessions);
  g_ptr_array_unref(etcd->endpoints);
  g_clear_object(&etcd->authorities);
  g_clear_object(&etcd->certificate);
  g_free(etcd->urls);
  g_free(etcd);
}

const char *ps_etcd_urls(const PsEtcd *etcd) {
  return etcd->urls;
}

/* No proxy, whatever the environment says, and no idle timer, which would need a main loop. */
static SoupSession *new_session(const PsEtcd *etcd, guint silence_s) {
  SoupSession *session = soup_session_new_with_options("proxy-resolver", NULL, "timeout", silence_s,
                                                       "idle-timeout", 0, NULL);
  if (etcd->authorities != NULL) soup_session_set_tls_database(session, etcd->authorities);
  return session;
}

/* HTTP/2 is not offered, so that a call has its connection to itself, as it does without TLS. */
static void prepare_handshake(G_GNUC_UNUSED SoupMessage *message, GSocketClientEvent event,
                              GIOStream *connection, const PsEtcd *etcd) {
  if (event != G_SOCKET_CLIENT_TLS_HANDSHAKING) return;
  g_tls_connection_set_advertised_protocols(G_TLS_CONNECTION(connection), NULL);
  if (etcd->certificate != NULL)
    g_tls_connection_set_certificate(G_TLS_CONNECTION(connection), etcd->certificate);
}

static SoupMessage *new_message(PsEtcd *etcd, const char *endpoint, const char *method,
                                GBytes *request) {
  g_autofree char *url = g_strconcat(endpoint, "/v3/", method, NULL);
  SoupMessage *message = soup_message_new(SOUP_METHOD_POST, url);
  /* libsoup opens a connection for every POST that it may not repeat. */
  soup_message_add_flags(message, SOUP_MESSAGE_NO_REDIRECT | SOUP_MESSAGE_IDEMPOTENT);
  soup_message_set_request_body_from_bytes(message, "application/json", request);
  g_signal_connect(message, "network-event", G_CALLBACK(prepare_handshake), etcd);
  return message;
}

static void count_send(guint *n_sends) {
  ++*n_sends;
}

/* Adds to @n_sends, as libsoup sends again if a kept connection breaks. */
static GBytes *exchange(PsEtcd *etcd, SoupMessage *message, guint *n_sends, GError **error) {
  SoupSession *session = g_async_queue_try_pop(etcd->sessions);
  if (session == NULL) session = new_session(etcd, CALL_SILENCE_S);
  g_signal_connect_swapped(message, "starting", G_CALLBACK(count_send), n_sends);
  GBytes *body = soup_session_send_and_read(session, message, NULL, error);
  g_async_queue_push_front(etcd->sessions, session);
  return body;
}

/* PS_ERROR_UNAVAILABLE means that another endpoint may do better. */
static void explain_refusal(const PsJsonNode *reply, guint status, GError **error) {
  const PsJsonNode *inner = ps_json_find(reply, "error"); /* an object in a streamed reply */
  const char *message =
      ps_json_find_text(inner != NULL && inner->children ? inner : reply, "message");
  gint64 code = ps_json_find_integer(reply, "code");
  if (*message == '\0')
    ps_set_error(error, PS_ERROR_UNAVAILABLE,
                 "HTTP status %u, and not the reply of etcd 3.4 or later on its client port",
                 status);
  else if (code == CODE_NOT_FOUND && strstr(message, "lease") != NULL)
    ps_set_error(error, PS_ERROR_CONFLICT, "a lease in etcd has ended; try again");
  else if (code == CODE_EXHAUSTED && strstr(message, "too many requests") == NULL)
    ps_set_error(error, PS_ERROR_LIMIT,
                 "etcd has no room (%s); compact and defragment it, then disarm its alarm",
                 message);
  else if (code == CODE_INVALID || code == CODE_DENIED || code == CODE_LOGIN)
    ps_set_error(error, PS_ERROR_REFUSED,
                 "etcd refused a request (%s); it must have its default limits or higher, and no "
                 "passwords",
                 message);
  else
    ps_set_error(error, PS_ERROR_UNAVAILABLE, "%s", message);
}

static PsJsonNode *read_reply(GBytes *body, guint status, GError **error) {
  gsize size = 0;
  const char *json = g_bytes_get_data(body, &size);
  g_autoptr(PsJsonNode) reply = size > 0 ? ps_json_parse_any_size(json, size, NULL) : NULL;
  PsJsonNode *result = ps_json_find(reply, "result");
  if (reply == NULL || status != SOUP_STATUS_OK ||
      !ps_json_find(result != NULL ? result : reply, "header")) {
    explain_refusal(reply, status, error);
    return NULL;
  }
  if (result == NULL) return g_steal_pointer(&reply);
  guint index = 0;
  g_ptr_array_find(reply->children, result, &index);
  return g_ptr_array_steal_index(reply->children, index);
}

static PsJsonNode *post_to(PsEtcd *etcd, SoupMessage *message, guint *n_sends, GError **error) {
  g_autoptr(GError) cause = NULL;
  g_autoptr(GBytes) body = exchange(etcd, message, n_sends, &cause);
  if (body != NULL) return read_reply(body, soup_message_get_status(message), error);
  const char *last_part = strrchr(cause->message, ':'); /* what precedes it repeats the host */
  ps_set_error(error, PS_ERROR_UNAVAILABLE, "%s",
               last_part != NULL && last_part[1] == ' ' ? last_part + 2 : cause->message);
  return NULL;
}

PsJsonNode *ps_etcd_post(PsEtcd *etcd, const char *method, GBytes *request, gboolean *is_in_doubt,
                         GError **error) {
  g_autoptr(GString) causes = g_string_new(NULL);
  guint first = etcd->preferred, n_sends = 0;
  for (guint i = 0; i < etcd->endpoints->len; i++) {
    guint index = (first + i) % etcd->endpoints->len;
    const char *endpoint = etcd->endpoints->pdata[index];
    g_autoptr(SoupMessage) message = new_message(etcd, endpoint, method, request);
    g_autoptr(GError) cause = NULL;
    PsJsonNode *reply = post_to(etcd, message, &n_sends, &cause);
    gboolean is_answered = cause == NULL || !g_error_matches(cause, PS_ERROR, PS_ERROR_UNAVAILABLE);
    if (is_in_doubt != NULL) *is_in_doubt = n_sends > (is_answered ? 1 : 0);
    if (is_answered) {
      etcd->preferred = index;
      if (reply == NULL) g_propagate_error(error, g_steal_pointer(&cause));
      return reply;
    }
    g_string_append_printf(causes, "%s%s (%s)", i > 0 ? " or " : "", endpoint, cause->message);
  }
  ps_set_error(
      error, PS_ERROR_UNAVAILABLE,
      "etcd does not answer at %s; check that it is running, and the address in --etcd%s",
      causes->str,
      strstr(etcd->urls, "https:") != NULL ? ", and --etcd-ca, --etcd-cert and --etcd-key" : "");
  return NULL;
}

static void abandon(GInputStream *stream) {
  g_autoptr(GCancellable) at_once = g_cancellable_new(); /* or closing would read to the end */
  g_cancellable_cancel(at_once);
  g_input_stream_close(stream, at_once, NULL);
}

void ps_etcd_stream(PsEtcd *etcd, const char *method, GBytes *request, void (*wake)(gpointer data),
                    gpointer data, GCancellable *cancellable) {
  g_autoptr(SoupSession) session = new_session(etcd, STREAM_SILENCE_S);
  gboolean has_begun = FALSE;
  guint first = etcd->preferred;
  for (guint i = 0; i < etcd->endpoints->len && !has_begun; i++) {
    const char *endpoint = etcd->endpoints->pdata[(first + i) % etcd->endpoints->len];
    g_autoptr(SoupMessage) message = new_message(etcd, endpoint, method, request);
    g_autoptr(GInputStream) stream = soup_session_send(session, message, cancellable, NULL);
    if (stream == NULL) continue;
    has_begun = soup_message_get_status(message) == SOUP_STATUS_OK;
    char part[16 * 1024];
    while (has_begun && g_input_stream_read(stream, part, sizeof part, cancellable, NULL) > 0)
      wake(data);
    abandon(stream);
  }
}
