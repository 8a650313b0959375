/* What HTTP services and HBase tables share: a cache by key, batches, a bounded pool of calls,
 * time-outs and remembered failures. A driver only makes one call.
 * Threads: any. The calls run on the pool's threads, so that a request can give up on them. */
#pragma once
#include <gio/gio.h>

#include "server/joins/ps-input.h"

/* Those that ps_fetcher_new() reads. */
#define PS_FETCHER_KEYS                                                                \
  "lifetime", "empty_lifetime", "failure_lifetime", "timeout", "batch", "concurrency", \
      "max_reply", "cache_memory", "optional"

/* One call. */
typedef struct {
  const char *target;    /* the driver's own: what the parameters made of its URL or prefix */
  const GPtrArray *keys; /* NULL for all rows */
  gint64 max_age_us;     /* these two are the request's */
  gboolean no_store;
  gsize max_reply_bytes;
  GCancellable *cancellable;
  /* For the driver to change. */
  gpointer client; /* NULL, or what an earlier call left here */
  PsRows *rows;    /* has its columns */
  gint64 lifetime_us;
  gboolean forbids_storing;
} PsFetch;

typedef struct {
  /* PS_ERROR_UNAVAILABLE means that other keys would fail too. */
  gboolean (*fetch)(PsInput *source, PsFetch *fetch, GError **error);
  GDestroyNotify free_client;
  /* Nullable. A key that it refuses fails alone, with no call. */
  gboolean (*check_key)(PsInput *source, const char *key, GError **error);
} PsDriver;

typedef struct PsFetcher PsFetcher;

/* Takes @columns, which has no rows, and is of @source. A @max_batch lowers the section's.
 * Returns: (transfer full): the fetcher, or NULL. */
PsFetcher *ps_fetcher_new(PsInput *source, const PsDriver *driver, PsRows *columns,
                          guint key_column, guint max_batch, PsJoins *joins,
                          const PsConfigSection *section, GError **error);
void ps_fetcher_free(PsFetcher *fetcher);

/* As ps_joins_start(), ps_joins_cancel() and ps_joins_finish(). */
void ps_fetcher_start(PsFetcher *fetcher);
void ps_fetcher_cancel(PsFetcher *fetcher);
void ps_fetcher_finish(PsFetcher *fetcher);

/* Returns: (transfer none): the rows of @keys (distinct; NULL for all), or NULL. */
const PsRows *ps_fetcher_read(PsFetcher *fetcher, PsJoinRun *run, const char *target,
                              const GPtrArray *keys, GError **error);
