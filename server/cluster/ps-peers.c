#include "server/cluster/ps-peers.h"

#include <errno.h>
#include <gio/gio.h>
#include <sys/socket.h>

#include "server/cluster/ps-node-wire.h"
#include "thrift/runtime/ps-wire.h"

enum { MAX_IDLE_CONNECTIONS = 64, SUSPICION_US = 3 * G_USEC_PER_SEC, USUAL_REPLY_BYTES = 16 << 10 };
G_STATIC_ASSERT((int)USUAL_REPLY_BYTES >= (int)PS_TLS_RECORD_BYTES);

typedef struct {
  PsSocket idle[MAX_IDLE_CONNECTIONS];
  guint n_idle;
  gint64 suspect_until_us;
} Peer;

struct PsPeers {
  const PsTls *tls;
  GMutex lock;
  GHashTable *by_address;
};

static void close_idle(Peer *peer) {
  while (peer->n_idle > 0) ps_socket_close(&peer->idle[--peer->n_idle]);
}

static void peer_free(gpointer peer) {
  close_idle(peer);
  g_free(peer);
}

PsPeers *ps_peers_new(const PsTls *tls) {
  PsPeers *peers = g_new0(PsPeers, 1);
  peers->tls = tls;
  peers->by_address = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, peer_free);
  return peers;
}

void ps_peers_free(PsPeers *peers) {
  g_hash_table_unref(peers->by_address);
  g_free(peers);
}

/* Needs the lock. */
static Peer *peer_at(PsPeers *peers, const char *address) {
  Peer *peer = g_hash_table_lookup(peers->by_address, address);
  if (peer == NULL)
    g_hash_table_insert(peers->by_address, g_strdup(address), peer = g_new0(Peer, 1));
  return peer;
}

void ps_peers_suspect(PsPeers *peers, const char *address) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&peers->lock);
  peer_at(peers, address)->suspect_until_us = g_get_monotonic_time() + SUSPICION_US;
}

gboolean ps_peers_is_suspect(PsPeers *peers, const char *address) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&peers->lock);
  Peer *peer = peer_at(peers, address);
  if (peer->suspect_until_us != 0 && peer->suspect_until_us < g_get_monotonic_time())
    peer->suspect_until_us = 0;
  return peer->suspect_until_us != 0;
}

static PsSocket take_idle(const PsTrip *trip) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&trip->peers->lock);
  Peer *peer = peer_at(trip->peers, trip->address);
  return peer->n_idle > 0 ? peer->idle[--peer->n_idle] : (PsSocket){.fd = -1};
}

static void give_back(PsTrip *trip) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&trip->peers->lock);
  Peer *peer = peer_at(trip->peers, trip->address);
  if (peer->n_idle == MAX_IDLE_CONNECTIONS) return;
  peer->idle[peer->n_idle++] = trip->socket;
  trip->socket = (PsSocket){.fd = -1};
}

/* When one connection has broken, the others to the same process have too. */
static void disconnect(PsTrip *trip) {
  ps_socket_close(&trip->socket);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&trip->peers->lock);
  close_idle(peer_at(trip->peers, trip->address));
}

static void fail(PsTrip *trip, GIOErrorEnum code, const char *cause) {
  trip->error = g_error_new_literal(G_IO_ERROR, code, cause);
  trip->has_ended = TRUE;
}

static gboolean start_connecting(PsTrip *trip, GSocketAddress *address) {
  struct sockaddr_storage native;
  g_socket_address_to_native(address, &native, sizeof native, NULL);
  int fd = socket(native.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0) return FALSE;
  ps_socket_tune(fd);
  g_autoptr(GSocketConnectable) host = g_network_address_parse(trip->address, 0, NULL);
  trip->socket = ps_socket_for_client(fd, trip->peers->tls,
                                      g_network_address_get_hostname(G_NETWORK_ADDRESS(host)));
  socklen_t n_bytes = (socklen_t)g_socket_address_get_native_size(address);
  return connect(fd, (struct sockaddr *)&native, n_bytes) == 0 || errno == EINPROGRESS;
}

/* @cause is the errno to report if no address is left. */
static void connect_to_next(PsTrip *trip, int cause) {
  while (trip->other_addresses != NULL) {
    g_autoptr(GSocketAddress) address = trip->other_addresses->data;
    trip->other_addresses = g_slist_delete_link(trip->other_addresses, trip->other_addresses);
    if (start_connecting(trip, address)) return;
    cause = errno;
    disconnect(trip);
  }
  fail(trip, g_io_error_from_errno(cause), g_strerror(cause));
}

static void connect_anew(PsTrip *trip) {
  trip->is_reused = trip->is_delivered = FALSE;
  trip->n_sent = 0;
  g_autoptr(GError) error = NULL;
  g_autoptr(GSocketConnectable) host = g_network_address_parse(trip->address, 0, &error);
  g_autoptr(GSocketAddressEnumerator) addresses =
      host != NULL ? g_socket_connectable_enumerate(host) : NULL;
  for (GSocketAddress *next;
       addresses != NULL && (next = g_socket_address_enumerator_next(addresses, NULL, &error));)
    trip->other_addresses = g_slist_append(trip->other_addresses, next);
  if (trip->other_addresses == NULL && error != NULL)
    fail(trip, G_IO_ERROR_HOST_NOT_FOUND, error->message);
  else
    connect_to_next(trip, EHOSTUNREACH);
}

static void handle_break(PsTrip *trip, int cause) {
  const char *explanation = ps_socket_explain(&trip->socket, cause);
  gboolean has_connected = trip->n_sent > 0 || trip->socket.failure != NULL;
  disconnect(trip);
  if (trip->is_reused && trip->reply_bytes == 0 && (trip->is_repeatable || !trip->is_delivered))
    connect_anew(trip);
  else if (!has_connected)
    connect_to_next(trip, cause);
  else
    fail(trip, g_io_error_from_errno(cause), explanation);
}

static void send_some(PsTrip *trip) {
  const GString *request = trip->request;
  gssize n_sent =
      ps_socket_send(&trip->socket, request->str + trip->n_sent, request->len - trip->n_sent);
  if (n_sent >= 0)
    trip->is_delivered = (trip->n_sent += (gsize)n_sent) == request->len;
  else if (errno != EAGAIN)
    handle_break(trip, errno);
}

static void receive_some(PsTrip *trip) {
  if (trip->reply == NULL) trip->reply = g_malloc(trip->capacity = USUAL_REPLY_BYTES);
  gssize n_read = ps_socket_receive(&trip->socket, trip->reply + trip->reply_bytes,
                                    trip->capacity - trip->reply_bytes);
  if (n_read == 0 || (n_read < 0 && errno != EAGAIN))
    handle_break(trip, n_read == 0 ? ECONNRESET : errno);
  if (n_read <= 0 || (trip->reply_bytes += (gsize)n_read) < PS_WIRE_FRAME_PREFIX_BYTES) return;

  gsize n_bytes = ps_cursor_big_endian(&(PsCursor){trip->reply, trip->reply_bytes, 0});
  gsize n_whole = n_bytes + PS_WIRE_FRAME_PREFIX_BYTES;
  if (n_bytes > PS_NODE_MAX_MESSAGE_BYTES || trip->reply_bytes > n_whole) {
    fail(trip, G_IO_ERROR_INVALID_DATA, "it does not speak Thrift");
  } else if (trip->reply_bytes == n_whole) {
    trip->has_ended = TRUE;
    give_back(trip);
  } else if (n_whole > trip->capacity) {
    trip->reply = g_realloc(trip->reply, trip->capacity = n_whole);
  }
}

static gboolean was_closed(int socket) {
  return poll(&(struct pollfd){socket, POLLIN, 0}, 1, 0) == 1;
}

PsTrip *ps_trip_start(PsPeers *peers, const char *address, const GString *request,
                      gboolean is_repeatable) {
  PsTrip *trip = g_new(PsTrip, 1);
  *trip = (PsTrip){
      .peers = peers, .address = address, .request = request, .is_repeatable = is_repeatable};
  trip->socket = take_idle(trip);
  if (trip->socket.fd >= 0 && !is_repeatable && was_closed(trip->socket.fd)) disconnect(trip);
  trip->is_reused = trip->socket.fd >= 0;
  if (!trip->is_reused) connect_anew(trip);
  if (!trip->has_ended) send_some(trip);
  return trip;
}

void ps_trip_free(PsTrip *trip) {
  ps_socket_close(&trip->socket);
  g_slist_free_full(trip->other_addresses, g_object_unref);
  g_clear_error(&trip->error);
  g_free(trip->reply);
  g_free(trip);
}

struct pollfd ps_trip_awaits(const PsTrip *trip) {
  gboolean awaits_room = ps_socket_awaits_room(&trip->socket, !trip->is_delivered);
  return (struct pollfd){trip->socket.fd, awaits_room ? POLLOUT : POLLIN, 0};
}

void ps_trip_advance(PsTrip *trip) {
  (trip->is_delivered ? receive_some : send_some)(trip);
}
