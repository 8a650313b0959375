/* The Selector service's methods for views, at both ends. Threads: any. */
#pragma once
#include "server/joins/ps-joins.h"
#include "server/thrift/ps-channel.h"
#include "thrift/runtime/ps-dispatch.h"

/* A server's methods; their context is a PsSelectorContext. */
gboolean ps_serve_views(PsCall *call, gpointer arguments, GError **error);
gboolean ps_serve_view(PsCall *call, gpointer arguments, GError **error);

/* As ps_joins_list() and ps_joins_answer(), for a client. The answer lacks its lifetime. */
GPtrArray *ps_ask_views(PsChannel *channel, GError **error);
PsJoinAnswer *ps_ask_view(PsChannel *channel, const PsJoinCall *call, GError **error);
