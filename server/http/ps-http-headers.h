/* What a request's headers say of its sender, and ask about caching and compression.
 * Threads: any. */
#pragma once
#include "server/http/ps-http-routes.h"

/* Sets the fields of @call that come from @headers, which it borrows. */
void ps_http_call_read_headers(PsHttpCall *call, SoupMessageHeaders *headers);

/* Whether the client holds the reply that @etag names. Only if @is_sure that there is such a reply
 * does "*" count. */
gboolean ps_http_call_holds(const PsHttpCall *call, const char *etag, gboolean is_sure);
