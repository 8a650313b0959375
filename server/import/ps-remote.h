/* A client of either of HBase's Thrift services, over a socket, over HTTP or within this process:
 *
 *   ps_write_blob_field(ps_remote_start(remote, "isTableEnabled"), 1, table);
 *   const PsWireNumber *is_enabled = ps_remote_call(remote, PS_BOOL, error);
 *
 * A failure that may pass is ps_error_is_transient(), and the next call connects anew.
 * Threads: one at a time. */
#pragma once
#include <gio/gio.h>

#include "server/thrift/ps-channel.h"
#include "storage/value/ps-error.h"
#include "thrift/runtime/ps-dispatch.h"
#include "thrift/runtime/ps-shape.h"

typedef enum { PS_REMOTE_BUFFERED, PS_REMOTE_FRAMED, PS_REMOTE_HTTP } PsRemoteTransport;

typedef struct {
  const char *role; /* static; for messages, such as "HBase" */
  guint16 default_port;
  PsRemoteTransport transport;
  PsWire wire;
  const char *method_prefix; /* static, nullable; for promsel's own port, with several services */
  gint64 timeout_ms;         /* the longest silence; 0 for any */
  guint max_retries;
  GCancellable *cancellable; /* borrowed, nullable: fails a call from another thread */
  const PsChannel *channel;  /* likewise: has the token and TLS for promsel's own port */
} PsRemoteOptions;

typedef struct PsRemote PsRemote;

/* Connects at the first call. Returns: (transfer full): NULL if @address is not HOST[:PORT]. */
PsRemote *ps_remote_new(const char *address, const PsRemoteOptions *options, GError **error);
/* @dispatcher is copied, and its context must outlive the result. @name is for messages. */
PsRemote *ps_remote_new_in_process(const PsDispatcher *dispatcher, const char *name);
void ps_remote_free(PsRemote *remote);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRemote, ps_remote_free)

/* Replaces that of the options. */
void ps_remote_set_cancellable(PsRemote *remote, GCancellable *cancellable);

/* Returns: (transfer none): such as "HBase at db1:9090", and "db1:9090". */
const char *ps_remote_name(const PsRemote *remote);
const char *ps_remote_address(const PsRemote *remote);

/* Returns: (transfer none): where to write the fields of the arguments. @method is static. */
PsWriter *ps_remote_start(PsRemote *remote, const char *method);
/* The same for another service of that port. */
PsWriter *ps_remote_start_with_prefix(PsRemote *remote, const char *prefix, const char *method);

/* Makes the call that was started, again if it fails in a way that may pass. With a NULL @shape
 * the result, if any, is skipped.
 * Returns: (transfer none): the result, which lasts until the next call; NULL only on failure. */
gconstpointer ps_remote_call(PsRemote *remote, const PsShape *shape, GError **error);
/* The same for a call that must not be repeated. A reply too long to take is PS_ERROR_LIMIT. */
gconstpointer ps_remote_call_once(PsRemote *remote, const PsShape *shape, GError **error);

/* Whether a call failed because the server is of another service, or too old to have the method. */
gboolean ps_remote_lacks_method(const GError *error);

/* Counts a failure in @n_failures. If it is worth another try, says so, waits and returns TRUE. */
gboolean ps_remote_await_retry(const PsRemote *remote, const GError *cause, guint *n_failures);
