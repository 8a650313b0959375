/* A batch of queries on its way to its results, in steps, for a front end that will not spend a
 * thread on waiting. PsService's query method takes the same steps on its caller's thread.
 * Threads: one at a time. */
#pragma once
#include "server/cache/ps-memo.h"
#include "server/service/ps-service.h"

typedef struct PsQueries PsQueries;

/* Starts the clock. It keeps a reference to @requests (PsRequest). No response older than
 * @max_age_us is used. @service must come from ps_coordinator_open(). */
PsQueries *ps_queries_new(PsService *service, GPtrArray *requests, gint64 max_age_us,
                          GError **error);
void ps_queries_free(PsQueries *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsQueries, ps_queries_free)

typedef enum {
  PS_QUERIES_FAILED,
  PS_QUERIES_ANSWERED,
  PS_QUERIES_NEED_WORK, /* advance again, on a thread that may work */
  PS_QUERIES_WAITING,   /* advance again, after ps_queries_awaited() */
} PsQueriesState;

/* Chooses what each query reads, unless that is done. The rest need it to have said ANSWERED. */
PsQueriesState ps_queries_pin(PsQueries *self, gboolean may_work, GError **error);

/* Returns: (transfer none): hex digits that name the results, the same on every member; NULL if one
 * will be unconfirmed, have a plan or depend on the clock. Nothing is computed for it. */
const char *ps_queries_tag(PsQueries *self);

/* Goes as far as it can without waiting for another's answer. Unless it @may_work, it takes only
 * what is cached, and only if that is small. */
PsQueriesState ps_queries_advance(PsQueries *self, gboolean may_work, GError **error);

/* Returns: (transfer none): what to wait for, until @deadline_us at most; NULL unless waiting. */
PsMemoEntry *ps_queries_awaited(const PsQueries *self, gint64 *deadline_us);

/* Returns: (transfer full): @results (PsResult) in some @form. */
typedef GBytes *PsEncodeFunc(const GPtrArray *results, const char *form);

/* Returns: (transfer full): what @encode makes of the results, once answered. If all came from the
 * cache, then so may this: @form must tell apart the encodings of the same results. */
GBytes *ps_queries_encode(PsQueries *self, const char *form, PsEncodeFunc *encode);

/* As ps_service_query_one(), and sets @table_id to that of the table that was read. */
PsResult *ps_queries_answer_one(PsService *service, const PsRequest *request, guint64 *table_id,
                                GError **error);
