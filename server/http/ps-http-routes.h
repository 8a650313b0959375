/* The HTTP API: what each method and path means, apart from how requests arrive.
 * Threads: any. */
#pragma once
#include "server/access/ps-guard.h"
#include "server/coordinator/ps-queries.h"
#include "server/http/ps-http-reply.h"
#include "server/joins/ps-joins.h"
#include "server/service/ps-service.h"

/* Borrows all that it points to. */
typedef struct {
  const char *method;
  const char *path;       /* decoded */
  const char *parameters; /* what follows "?", still encoded; "" if nothing */
  const char *body;
  gsize body_length;
  /* From Cache-Control and Pragma. */
  gboolean no_cache;     /* nothing remembered may be used: no-cache, no-store or max-age=0 */
  gboolean no_store;     /* nor may anything be remembered */
  gint64 max_age_us;     /* of what is used; 0 with no_cache, and PS_MEMO_FOREVER if not given */
  const char *held_tags; /* If-None-Match; nullable */
  gboolean wants_gzip;
  const char *idempotency_key; /* nullable */
  const char *stranger;        /* the origin of a page that may not write, if one sent this */
  const char *host;            /* that header; nullable */
  PsCaller caller;
  gboolean may_work;     /* the thread can be spared for as long as it takes */
  const GError *refusal; /* nullable; the reply to any request that would have been let in */
  PsJoins *joins;
  PsQueries **begun; /* where queries are kept between attempts; the caller frees them */
} PsHttpCall;

/* Whether ps_http_answer() never blocks, even if it may work. */
gboolean ps_http_call_is_instant(const PsHttpCall *call);

/* Whether it would change a table, and so may wait for a disk or a log. */
gboolean ps_http_call_is_change(const PsHttpCall *call);

/* @service must come from ps_coordinator_open(). A reply with a status of 0 is no answer yet: try
 * again after what the begun queries await or, if that is nothing, on a thread that may work. */
PsHttpReply ps_http_answer(PsService *service, const PsHttpCall *call);
