/* A client's HTTP connection, which carries each Thrift call in a POST. Threads: one. */
#pragma once
#include <gio/gio.h>

typedef struct PsPost PsPost;

/* @server is a GNetworkAddress. A @timeout_ms of 0 is none. */
PsPost *ps_post_new(GSocketConnectable *server, gint64 timeout_ms);
void ps_post_free(PsPost *post);

/* Replaces @reply with the answer to @request. It fails as ps_link_exchange() does. */
gboolean ps_post_exchange(PsPost *post, const GString *request, GString *reply,
                          gsize max_reply_bytes, GCancellable *cancellable, GError **error);
