/* A client's connection, which carries one call at a time. Threads: one at a time. */
#pragma once
#include <gio/gio.h>

#include "server/net/ps-socket.h"
#include "thrift/runtime/ps-codec.h"

typedef struct {
  PsSocket socket; /* it blocks */
  PsCodec *codec;
  gboolean is_framed;    /* at first it is */
  gsize max_reply_bytes; /* a longer one is PS_ERROR_LIMIT */
  guint8 *frame;         /* the last reply, after its length if it is framed */
  gsize frame_bytes, capacity;
} PsLink;

/* @address is HOST, HOST:PORT or [IPV6]:PORT; anything else is PS_ERROR_USAGE.
 * Returns: (transfer full): the server, or NULL. */
GSocketConnectable *ps_link_parse_address(const char *address, guint16 default_port,
                                          GError **error);

/* For a promsel server that does not know @method. Returns: FALSE, with PS_ERROR_UNSUPPORTED. */
gboolean ps_link_fail_outdated(const char *address, const char *method, GError **error);

/* Connects to any server. A silence of @timeout_ms in an exchange is PS_ERROR_TIMEOUT.
 * Returns: (transfer full): the link, or NULL. */
PsLink *ps_link_connect(GSocketConnectable *server, gint64 timeout_ms, GCancellable *cancellable,
                        GError **error);
/* Before the first exchange: puts it under the nullable @tls, with @server's name to be proved. */
void ps_link_use_tls(PsLink *link, GSocketConnectable *server, const PsTls *tls);
/* 0 for none. */
void ps_link_set_timeout(const PsLink *link, gint64 timeout_ms);

/* Connects to a Selector server, under the nullable @tls, and checks that Thrift is spoken there.
 * If not, or if TLS fails, that is PS_ERROR_UNSUPPORTED.
 * Returns: (transfer full): the link, with no time-out, or NULL. */
PsLink *ps_link_open(GSocketConnectable *server, const PsTls *tls, GError **error);
void ps_link_free(PsLink *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsLink, ps_link_free)

/* Whether the server has closed it since the last call. */
gboolean ps_link_is_stale(const PsLink *link);

/* Sends @request, framed already if the link is, and waits for the message that answers it. */
gboolean ps_link_exchange(PsLink *link, const GString *request, GError **error);

/* The same, but @cancellable (nullable) breaks the connection. */
gboolean ps_link_exchange_unless(PsLink *link, const GString *request, GCancellable *cancellable,
                                 GError **error);

/* Starts on the last reply, which can be read once. */
PsWireReader ps_link_read_reply(PsLink *link, PsMessageHeader *header);

/* Gives back the memory that a large reply took. */
void ps_link_rest(PsLink *link);
