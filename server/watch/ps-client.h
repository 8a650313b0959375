/* A client, from when its request is whole until the reply is ready: whether it is still there,
 * what it asked, and what the metrics and the log are to say of it.
 * Threads: one at a time, but as a PsWaiter. Meanwhile nothing else may use its socket. */
#pragma once
#include "server/net/ps-socket.h"
#include "storage/value/ps-waiter.h"

/* The calls that a port has in progress. */
typedef struct {
  _Atomic guint n_calls;
  guint max_calls;
} PsQuota;

typedef struct {
  PsWaiter waiter; /* first, so that one pointer is both */
  PsSocket *socket;
  guint8 reply_start; /* the first byte of any reply that it can get */
  gint64 start_us;
  /* Only a read stops when its client leaves. A change may read on its way, and must go on. */
  gboolean is_reading;
  PsQuota *quota;      /* nullable */
  gboolean is_counted; /* in that */
  GString *question;   /* for the slow-query log; NULL unless that may want it */
} PsClient;

/* Before any thread starts: reads that take @ms or longer are logged, or with 0 none. */
void ps_clients_set_slow(gint64 ms);

/* Borrows @socket until it is cleared. */
void ps_client_init(PsClient *client, PsSocket *socket, guint8 reply_start);
void ps_client_clear(PsClient *client);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsClient, ps_client_clear)

/* Returns: (transfer none): the one that ps_waiter_set_current() gave this thread, or NULL. */
static inline PsClient *ps_client_current(void) {
  return (PsClient *)ps_waiter_current();
}

/* Whether the current one's request has taken so long that what it asks should be noted. */
gboolean ps_client_is_kept_waiting(void);
/* Adds to that, if so. */
void ps_client_note_question(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Counts and logs a request's end. @client and @error are nullable; @api and @call are static. */
void ps_client_conclude(const PsClient *client, const char *api, const char *call,
                        const GError *error);

/* Sets @error, counts and logs that a request is refused as @what already number @count. */
void ps_shed(GError **error, guint count, const char *what, const char *remedy);

/* Says whether the current one's request only reads; until then, it is taken not to. */
void ps_client_set_reading(gboolean is_reading);

/* Counts the current one's request in its quota, and sheds it if it is one too many. */
gboolean ps_client_check_room(GError **error);

/* Counts and logs that a query was refused, as running ones hold their @n_bytes. */
void ps_note_shed_for_memory(gsize n_bytes);

/* Counts and logs that a connection was closed at once, as there are @count already. */
void ps_note_refused_connection(guint count);
