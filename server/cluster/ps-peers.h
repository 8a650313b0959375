/* Pooled connections to other members, and exchanges over them that never block, so that one thread
 * can wait for many. Private to this folder.
 * Threads: any, for the pool; one at a time for a trip. */
#pragma once
#include <poll.h>

#include "server/net/ps-socket.h"

typedef struct PsPeers PsPeers;

/* Borrows @tls, which is NULL for none. */
PsPeers *ps_peers_new(const PsTls *tls);
/* No trip may be left. */
void ps_peers_free(PsPeers *peers);

/* A member that has just failed or lagged is passed over for a few seconds, if others will do. */
void ps_peers_suspect(PsPeers *peers, const char *address);
gboolean ps_peers_is_suspect(PsPeers *peers, const char *address);

/* One framed request and its reply. */
typedef struct {
  gboolean has_ended;
  gboolean is_delivered; /* all of the request has gone out */
  GError *error;         /* a G_IO_ERROR whose message is only the cause */
  guint8 *reply;         /* with its frame's length; the holder may take it */
  gsize reply_bytes;

  /* private */
  PsPeers *peers;
  const char *address;
  const GString *request;
  gboolean is_repeatable, is_reused;
  PsSocket socket;
  gsize n_sent, capacity;
  GSList *other_addresses; /* GSocketAddress: of the same host, yet to be tried */
} PsTrip;

/* Borrows @address and @request. If a pooled connection proves dead, a request that @is_repeatable
 * goes again on a new one. Returns: (transfer full): the trip, which may have ended already. */
PsTrip *ps_trip_start(PsPeers *peers, const char *address, const GString *request,
                      gboolean is_repeatable);
void ps_trip_free(PsTrip *trip);

/* What to wait for before ps_trip_advance(). */
struct pollfd ps_trip_awaits(const PsTrip *trip);
void ps_trip_advance(PsTrip *trip);
