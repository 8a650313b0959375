/* A client's connection, which carries one framed call at a time. Threads: one at a time. */
#pragma once
#include <gio/gio.h>

#include "thrift/runtime/ps-codec.h"

typedef struct {
  int socket; /* it blocks */
  PsCodec *codec;
  guint8 *frame; /* the last reply, after its length */
  gsize frame_bytes, capacity;
} PsLink;

/* Connects, and checks that Thrift is spoken there; if not, that is PS_ERROR_UNSUPPORTED.
 * Returns: (transfer full): the link, or NULL. */
PsLink *ps_link_open(GSocketConnectable *server, GError **error);
void ps_link_free(PsLink *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsLink, ps_link_free)

/* Whether the server has closed it since the last call. */
gboolean ps_link_is_stale(const PsLink *link);

/* Sends the frame @request, and waits for the one that answers it. */
gboolean ps_link_exchange(PsLink *link, const GString *request, GError **error);

/* Starts on the last reply, which can be read once. */
PsWireReader ps_link_read_reply(PsLink *link, PsMessageHeader *header);

/* Gives back the memory that a large reply took. */
void ps_link_rest(PsLink *link);
