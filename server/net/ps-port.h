/* Serves one Thrift service on one TCP port, in every transport and protocol.
 *
 * There is no thread that reads and hands calls over. Every worker waits on the same epoll set, in
 * which each connection is armed for one event. The worker that is woken owns that connection until
 * it arms it again, and reads, runs and answers the call itself: four system calls in all. A long
 * call occupies only its own worker, and a connection that is waiting occupies none.
 *
 * Threads: it runs on threads of its own, which call the dispatcher's methods concurrently. */
#pragma once
#include "server/access/ps-guard.h"
#include "server/access/ps-tls.h"
#include "thrift/runtime/ps-dispatch.h"

typedef struct PsPort PsPort;

typedef struct {
  guint n_workers; /* calls that can run at once; more wait their turn */
  /* If greater, a worker is added whenever all are busy, up to this many: calls that wait for calls
   * to another such port must not wait for a worker too. */
  guint most_workers;
  /* With so many running, further calls fail ps_client_check_room(), which takes a few more
   * workers. 0 for no limit. */
  guint max_calls;
  guint max_connections;   /* to all ports of the process; further ones are closed at once */
  gsize max_message_bytes; /* below 1 GiB */
  /* Once other connections hold this much of unfinished requests and unread replies, one that comes
   * to hold more than a little is closed. */
  gsize max_held_bytes;
  /* A connection is closed after this long without progress inside a request or a reply. */
  guint stall_timeout_ms;
  guint stop_timeout_ms; /* for clients to read their last replies */
  /* After a reply, and only while no other call runs, the worker may poll this long for the same
   * client's next call: waking a sleeping core takes as long as a small query. 0 for never, as it
   * must be with a single worker or core. */
  guint linger_us;
  /* Nullable, and borrowed. Each call's caller is a PsCaller of @guard. */
  const PsGuard *guard;
  const PsTls *tls;
} PsPortLimits;

/* For a dispatcher's conclude(): counts and logs the call. */
void ps_conclude_call(const char *service, const PsMethod *method, const GError *error);

/* Raises the process's limit on open files as far as it may. Returns: that limit. */
guint ps_raise_open_file_limit(void);

/* Copies @dispatcher and @limits. Takes over @listener, which is from ps_listen().
 * Returns: (transfer full): the port, already accepting connections, or NULL. */
PsPort *ps_port_open(int listener, const PsDispatcher *dispatcher, const PsPortLimits *limits,
                     GError **error);

/* Stops accepting, waits for running calls, sends their replies, and frees @port. */
void ps_port_close(PsPort *port);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsPort, ps_port_close)
