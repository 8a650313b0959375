/* The HTTP API: what each method and path means, apart from how requests arrive.
 * Threads: any. */
#pragma once
#include "server/http/ps-http-reply.h"
#include "server/service/ps-service.h"

/* Borrows all that it points to. */
typedef struct {
  const char *method;
  const char *path;       /* decoded */
  const char *parameters; /* what follows "?", still encoded; "" if nothing */
  const char *body;
  gsize body_length;
  gboolean no_cache;
} PsHttpCall;

/* Whether ps_http_answer() may block, or take long. */
gboolean ps_http_call_needs_worker(const PsHttpCall *call);

PsHttpReply ps_http_answer(PsService *service, const PsHttpCall *call);
