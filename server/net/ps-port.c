#include "server/net/ps-port.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "server/net/ps-connection.h"
#include "server/net/ps-linger.h"
#include "server/net/ps-socket.h"
#include "server/watch/ps-client.h"
#include "server/watch/ps-meters.h"
#include "storage/value/ps-error.h"

enum {
  ALWAYS_HELD_BYTES = 64 << 10, /* what a connection may hold, whatever the others do */
  TICKS_PER_STALL_TIMEOUT = 20,
  STOP_POLL_US = 2000,
};

#define NEVER G_MAXINT64

typedef struct {
  GList link; /* in port->peers */
  int socket; /* the connection's */
  PsConnection *connection;
  PsConnectionState state;
  gsize n_held_bytes;         /* its share of port->n_held_bytes */
  _Atomic gint64 deadline_us; /* read by the sweep, whichever worker owns the peer */
  PsLinger linger;
} Peer;

struct PsPort {
  PsDispatcher dispatcher;
  PsPortLimits limits;
  PsQuota quota;
  /* An event's data is a Peer, or the address of one of the last three. */
  int epoll, listener, ticker, stop_signal;
  GPtrArray *workers;
  atomic_uint n_workers;
  atomic_size_t n_held_bytes;
  atomic_uint n_busy; /* workers that own a peer, and one more once the port is closing */
  GMutex lock;        /* guards @workers and the rest, and keeps each peer's socket open */
  gboolean is_closing;
  GQueue peers;
};

static gboolean arm(const PsPort *port, int operation, int descriptor, guint32 events,
                    gpointer data) {
  struct epoll_event event = {.events = events, .data.ptr = data};
  return epoll_ctl(port->epoll, operation, descriptor, &event) == 0;
}

static void arm_own(PsPort *port, int operation, int *descriptor) {
  arm(port, operation, *descriptor, EPOLLIN | EPOLLONESHOT, descriptor);
}

static void remove_peer(PsPort *port, Peer *peer) {
  g_mutex_lock(&port->lock);
  g_queue_unlink(&port->peers, &peer->link);
  g_mutex_unlock(&port->lock);
  ps_meters.n_thrift_connections--;
  port->n_held_bytes -= peer->n_held_bytes;
  /* A worker inside epoll_wait() may hold the socket's last reference, and then closing it would
   * take effect only when that worker next wakes. The connection shuts it down first. */
  arm(port, EPOLL_CTL_DEL, peer->socket, 0, NULL);
  ps_connection_free(peer->connection);
  g_free(peer);
}

static void add_peer(PsPort *port, int socket) {
  Peer *peer = g_new0(Peer, 1);
  peer->link.data = peer;
  peer->socket = socket;
  peer->connection = ps_connection_new(socket, port->limits.guard, port->limits.tls);
  peer->deadline_us = NEVER;
  g_mutex_lock(&port->lock);
  g_queue_push_tail_link(&port->peers, &peer->link);
  g_mutex_unlock(&port->lock);
  gboolean fits = ++ps_meters.n_thrift_connections <= port->limits.max_connections;
  if (!fits) ps_note_refused_connection(port->limits.max_connections);
  if (!fits || !arm(port, EPOLL_CTL_ADD, socket, EPOLLIN | EPOLLONESHOT, peer))
    remove_peer(port, peer);
}

static void accept_peer(PsPort *port) {
  int socket = accept4(port->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
  /* Out of descriptors or memory, trying again at once would spin; the next tick does. */
  gboolean is_exhausted =
      socket < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM);
  if (socket >= 0) add_peer(port, socket);
  if (!is_exhausted) arm_own(port, EPOLL_CTL_MOD, &port->listener);
}

/* Returns FALSE if the peer has come to hold more than the port can spare. */
static gboolean account_for_buffers(PsPort *port, Peer *peer) {
  gsize before = peer->n_held_bytes;
  gsize now = ps_connection_held_bytes(peer->connection);
  if (now == before) return TRUE;
  peer->n_held_bytes = now;
  gsize held_by_others = atomic_fetch_add(&port->n_held_bytes, now - before) - before;
  return now < before || now <= ALWAYS_HELD_BYTES || held_by_others < port->limits.max_held_bytes;
}

static gpointer work(gpointer data);

static gboolean add_worker(PsPort *port, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&port->lock);
  GThread *worker = port->is_closing ? NULL : g_thread_try_new("thrift", work, port, error);
  if (worker == NULL) return FALSE;
  g_ptr_array_add(port->workers, worker);
  port->n_workers++;
  return TRUE;
}

static void serve_peer(PsPort *port, Peer *peer, const PsResponder *responder) {
  /* What a refused client goes on sending is not progress. */
  gboolean was_draining = peer->state == PS_CONNECTION_DRAINING;
  if (!was_draining) peer->deadline_us = NEVER;
  if (++port->n_busy >= port->n_workers && port->n_workers < port->limits.most_workers)
    add_worker(port, NULL);
  do {
    peer->state = ps_connection_serve(peer->connection, responder);
  } while (peer->state == PS_CONNECTION_IDLE &&
           ps_linger(&peer->linger, peer->socket, port->limits.linger_us, &port->n_busy));
  port->n_busy--;
  if (!was_draining && peer->state != PS_CONNECTION_IDLE)
    peer->deadline_us =
        g_get_monotonic_time() + port->limits.stall_timeout_ms * G_TIME_SPAN_MILLISECOND;

  guint32 events = peer->state == PS_CONNECTION_WRITING ? EPOLLOUT : EPOLLIN;
  if (peer->state == PS_CONNECTION_ENDED || !account_for_buffers(port, peer) ||
      !arm(port, EPOLL_CTL_MOD, peer->socket, events | EPOLLONESHOT, peer))
    remove_peer(port, peer);
}

/* Only its owner may free a peer, so a stalled one is shut down, which wakes a worker to own it. */
static void sweep(PsPort *port) {
  guint64 n_ticks;
  if (read(port->ticker, &n_ticks, sizeof n_ticks) == sizeof n_ticks) {
    gint64 now_us = g_get_monotonic_time();
    g_mutex_lock(&port->lock);
    for (GList *link = port->peers.head; link != NULL; link = link->next) {
      Peer *peer = link->data;
      if (peer->deadline_us < now_us) shutdown(peer->socket, SHUT_RDWR);
    }
    g_mutex_unlock(&port->lock);
  }
  arm_own(port, EPOLL_CTL_MOD, &port->listener);
  arm_own(port, EPOLL_CTL_MOD, &port->ticker);
}

static gpointer work(gpointer data) {
  PsPort *port = data;
  g_autoptr(PsCodec) codec = ps_codec_new();
  PsResponder responder = {&port->dispatcher, codec, port->limits.max_message_bytes,
                           port->quota.max_calls > 0 ? &port->quota : NULL};
  for (;;) {
    struct epoll_event event; /* one only: a second would have to wait for the first's call */
    if (epoll_wait(port->epoll, &event, 1, -1) != 1) continue;
    if (event.data.ptr == &port->stop_signal) return NULL;
    if (event.data.ptr == &port->listener)
      accept_peer(port);
    else if (event.data.ptr == &port->ticker)
      sweep(port);
    else
      serve_peer(port, event.data.ptr, &responder);
  }
}

static gboolean create_events(PsPort *port) {
  gint64 tick_us =
      port->limits.stall_timeout_ms * G_TIME_SPAN_MILLISECOND / TICKS_PER_STALL_TIMEOUT;
  struct timespec tick = {tick_us / G_USEC_PER_SEC, tick_us % G_USEC_PER_SEC * 1000};
  port->epoll = epoll_create1(EPOLL_CLOEXEC);
  port->ticker = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
  port->stop_signal = eventfd(0, EFD_CLOEXEC);
  return port->epoll >= 0 && port->ticker >= 0 && port->stop_signal >= 0 &&
         timerfd_settime(port->ticker, 0, &(struct itimerspec){tick, tick}, NULL) == 0 &&
         arm(port, EPOLL_CTL_ADD, port->stop_signal, EPOLLIN, &port->stop_signal) &&
         arm(port, EPOLL_CTL_ADD, port->ticker, EPOLLIN | EPOLLONESHOT, &port->ticker) &&
         arm(port, EPOLL_CTL_ADD, port->listener, EPOLLIN | EPOLLONESHOT, &port->listener);
}

static gboolean start(PsPort *port, GError **error) {
  if (!create_events(port))
    return ps_fail(error, PS_ERROR_IO, "cannot wait for connections: %s", g_strerror(errno));
  for (guint i = 0; i < port->limits.n_workers; i++)
    if (!add_worker(port, error)) return FALSE;
  return TRUE;
}

PsPort *ps_port_open(int listener, const PsDispatcher *dispatcher, const PsPortLimits *limits,
                     GError **error) {
  ps_socket_tune(listener);
  g_autoptr(PsPort) port = g_new0(PsPort, 1);
  port->dispatcher = *dispatcher;
  port->limits = *limits;
  port->quota.max_calls = limits->max_calls;
  port->listener = listener;
  port->workers = g_ptr_array_new();
  g_mutex_init(&port->lock);
  return start(port, error) ? g_steal_pointer(&port) : NULL;
}

static void see_peers_off(PsPort *port) {
  gint64 deadline_us =
      g_get_monotonic_time() + port->limits.stop_timeout_ms * G_TIME_SPAN_MILLISECOND;
  while (port->peers.length > 0) {
    gboolean is_late = g_get_monotonic_time() > deadline_us;
    for (GList *link = port->peers.head; link != NULL;) {
      Peer *peer = link->data;
      link = link->next;
      if (ps_connection_wind_up(peer->connection) || is_late) remove_peer(port, peer);
    }
    if (port->peers.length > 0) g_usleep(STOP_POLL_US);
  }
}

void ps_port_close(PsPort *port) {
  g_mutex_lock(&port->lock);
  port->is_closing = TRUE;
  g_mutex_unlock(&port->lock);
  port->n_busy++;
  eventfd_write(port->stop_signal, 1); /* never read, so it wakes every worker */
  shutdown(port->listener, SHUT_RDWR);
  for (guint i = 0; i < port->workers->len; i++) g_thread_join(port->workers->pdata[i]);
  see_peers_off(port);
  close(port->epoll);
  close(port->ticker);
  close(port->stop_signal);
  close(port->listener);
  g_ptr_array_unref(port->workers);
  g_mutex_clear(&port->lock);
  g_free(port);
}

static const char *api_of(const char *service) {
  static const char *const apis[][2] = {
      {"Selector", "selector"}, {"Hbase", "thrift1"}, {"THBaseService", "thrift2"}};
  for (gsize i = 0; i < G_N_ELEMENTS(apis); i++)
    if (g_str_equal(service, apis[i][0])) return apis[i][1];
  return "node";
}

void ps_conclude_call(const char *service, const PsMethod *method, const GError *error) {
  gboolean is_unread = method == NULL || (error != NULL && error->domain == THRIFT_PROTOCOL_ERROR);
  ps_client_conclude(ps_client_current(), api_of(service), method != NULL ? method->name : "other",
                     is_unread ? &(GError){PS_ERROR, PS_ERROR_INVALID_ARGUMENT, NULL} : error);
}

guint ps_raise_open_file_limit(void) {
  struct rlimit limit = {0};
  getrlimit(RLIMIT_NOFILE, &limit);
  struct rlimit raised = {limit.rlim_max, limit.rlim_max};
  if (setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  return (guint)MIN(limit.rlim_cur, G_MAXUINT);
}
