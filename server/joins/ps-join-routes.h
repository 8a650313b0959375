/* The HTTP routes of views. Threads: any. */
#pragma once
#include "server/http/ps-http-routes.h"

/* Whether @call may wait for a source, and so must keep off the threads that answer queries. */
gboolean ps_join_route_may_wait(const PsHttpCall *call);

void ps_join_route_list(const PsHttpCall *call, PsHttpReply *reply);
gboolean ps_join_route_answer(const PsHttpCall *call, const char *view, PsHttpReply *reply,
                              GError **error);
