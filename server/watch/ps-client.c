#include "server/watch/ps-client.h"

#include <gio/gio.h>
#include <sys/socket.h>

#include "server/watch/ps-meters.h"

enum {
  MAX_QUESTION_BYTES = 8 << 10,
  /* A question is noted early, as its answer may yet be slow to encode. */
  NOTE_AFTER_US = 10000,
};

static gint64 slow_us = G_MAXINT64;

void ps_clients_set_slow(gint64 ms) {
  slow_us = ms > 0 ? MIN(ms, G_MAXINT64 / 1000) * 1000 : G_MAXINT64;
}

static gboolean look(PsWaiter *waiter) {
  PsClient *client = (PsClient *)waiter;
  return client->is_reading && ps_socket_is_deserted(client->socket, client->reply_start);
}

void ps_client_init(PsClient *client, PsSocket *socket, guint8 reply_start) {
  gint64 now_us = g_get_monotonic_time();
  *client = (PsClient){.waiter = {look, .next_look_us = now_us + PS_WAITER_LOOK_US},
                       .socket = socket,
                       .reply_start = reply_start,
                       .start_us = now_us};
  ps_meters.n_requests++;
}

void ps_client_clear(PsClient *client) {
  if (client->question != NULL) g_string_free(client->question, TRUE);
  if (client->is_counted) client->quota->n_calls--;
  ps_meters.n_requests--;
}

gboolean ps_client_is_kept_waiting(void) {
  const PsClient *client = ps_client_current();
  return client != NULL && slow_us != G_MAXINT64 &&
         g_get_monotonic_time() - client->start_us >= MIN(NOTE_AFTER_US, slow_us / 2) &&
         (client->question == NULL || client->question->len < MAX_QUESTION_BYTES);
}

void ps_client_note_question(const char *format, ...) {
  if (!ps_client_is_kept_waiting()) return;
  PsClient *client = ps_client_current();
  if (client->question == NULL) client->question = g_string_new(NULL);
  GString *question = client->question;
  if (question->len > 0) g_string_append(question, "; ");
  va_list arguments;
  va_start(arguments, format);
  g_string_append_vprintf(question, format, arguments);
  va_end(arguments);
  if (question->len > MAX_QUESTION_BYTES)
    g_string_append(g_string_truncate(question, MAX_QUESTION_BYTES), "...");
}

/* Returns: (transfer full): NULL once the connection is reset. */
static char *address_of(const PsClient *client) {
  struct sockaddr_storage native;
  socklen_t length = sizeof native;
  if (client == NULL || getpeername(client->socket->fd, (struct sockaddr *)&native, &length) != 0)
    return NULL;
  g_autoptr(GSocketAddress) address = g_socket_address_new_from_native(&native, length);
  return g_socket_connectable_to_string(G_SOCKET_CONNECTABLE(address));
}

static guint outcome_of(const PsClient *client, const GError *error) {
  if (error == NULL) return PS_OUTCOME_OK;
  if (client != NULL && client->waiter.has_left) return PS_OUTCOME_ABANDONED;
  return error->domain == PS_ERROR ? (guint)error->code : PS_OUTCOME_REJECTED;
}

void ps_client_conclude(const PsClient *client, const char *api, const char *call,
                        const GError *error) {
  guint outcome = outcome_of(client, error);
  gint64 elapsed_us = client != NULL ? g_get_monotonic_time() - client->start_us : 0;
  ps_meters_count_request(api, call, outcome, elapsed_us);
  gboolean is_fault =
      outcome == PS_ERROR_IO || outcome == PS_ERROR_CORRUPT || outcome == PS_ERROR_IN_DOUBT;
  gboolean is_slow = client != NULL && client->question != NULL && elapsed_us >= slow_us;
  if (!is_fault && !is_slow) return;

  g_autofree char *address = address_of(client);
  /* Other errors quote what the client sent, which may be anything. */
  PsFact facts[] = {ps_number_fact("elapsed_ms", elapsed_us / 1000),
                    ps_text_fact("api", api),
                    ps_text_fact("call", call),
                    ps_text_fact("client", address),
                    ps_text_fact("outcome", ps_outcome_name(outcome)),
                    ps_text_fact("error", is_fault ? error->message : NULL),
                    ps_text_fact("query", is_slow ? client->question->str : NULL)};
  ps_meters.n_slow_queries += is_slow;
  ps_event_emit(
      is_fault
          ? &(PsEvent){PS_ALARM, "request_failed", "request failed", facts, G_N_ELEMENTS(facts)}
          : &(PsEvent){PS_WARNING, "slow_query", "slow query", facts, G_N_ELEMENTS(facts)});
}

/* Overload comes in floods, so one line a second tells of it. */
static gboolean is_news(_Atomic gint64 *told_s) {
  gint64 now_s = g_get_monotonic_time() / G_USEC_PER_SEC;
  return atomic_exchange(told_s, now_s) != now_s;
}

static void note_shed(guint count, const char *what) {
  static _Atomic gint64 told_s;
  ps_meters.n_shed_requests++;
  if (is_news(&told_s))
    ps_tell(PS_WARNING, "overloaded", "refusing requests, with %u %s", count, what);
}

void ps_note_shed_for_memory(gsize n_bytes) {
  note_shed((guint)(n_bytes >> 20), "MiB held by queries");
}

void ps_shed(GError **error, guint count, const char *what, const char *remedy) {
  note_shed(count, what);
  ps_set_error(error, PS_ERROR_UNAVAILABLE,
               "the server is overloaded, with %u %s; try again shortly%s", count, what, remedy);
}

void ps_client_set_reading(gboolean is_reading) {
  if (ps_client_current() != NULL) ps_client_current()->is_reading = is_reading;
}

gboolean ps_client_check_room(GError **error) {
  PsClient *client = ps_client_current();
  if (client == NULL || client->quota == NULL) return TRUE;
  client->is_counted = TRUE;
  if (++client->quota->n_calls <= client->quota->max_calls) return TRUE;
  ps_shed(error, client->quota->max_calls, "calls running on this port",
          ", or raise --max-pending");
  return FALSE;
}

void ps_note_refused_connection(guint count) {
  static _Atomic gint64 told_s;
  ps_meters.n_refused_connections++;
  if (is_news(&told_s))
    ps_tell(PS_WARNING, "overloaded",
            "refusing connections, with %u open; raise the limit on open files", count);
}
