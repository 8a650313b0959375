/* Queries, statements and batches over HTTP: from the call to its tag and its body.
 * Threads: any. */
#pragma once
#include "server/http/ps-http-routes.h"

typedef enum { PS_HTTP_QUERY, PS_HTTP_SQL, PS_HTTP_BATCH } PsHttpQuestion;

/* Fills in @reply, or leaves its status at 0 as ps_http_answer() describes. */
gboolean ps_http_answer_queries(PsService *service, const PsHttpCall *call, PsHttpQuestion question,
                                PsHttpReply *reply, GError **error);
