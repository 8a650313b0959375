/* Work on one version's segments that is done where they are stored, and in parts: each replica
 * that is chosen does it for some shards and replies with bytes. The same errand runs on one
 * directory, where all shards are here.
 *
 * It may be run twice for a shard, when a replica is slow, so it must have no effect that is not
 * the same each time. Only one reply is taken.
 * Threads: an errand belongs to the thread that runs it, on which its methods are called. */
#pragma once
#include "compute/state/ps-run.h"
#include "storage/shard/ps-shard-set.h"

/* Which node the caller would have do each shard. */
typedef struct PsRoute PsRoute;

/* What running an errand took. */
typedef struct {
  guint n_nodes;   /* whose work was used */
  guint n_levels;  /* of the tree, this member included */
  guint n_retries; /* calls that failed or were overtaken */
  guint64 n_bytes; /* sent between members, both ways */
} PsTraffic;

/* A call from another member, as it is served. All is borrowed. */
typedef struct {
  const PsVersion *version; /* NULL unless it is an errand */
  /* The store has all of the version in these. If they move away meanwhile, reading fails. */
  PsShardSet shards;
  gint64 timeout_ms; /* what is left of the errand's; 0 for none */
  /* Not NULL if this node is to merge for others. It then need not have @shards, and runs an errand
   * of its own with this route. */
  const PsRoute *route;
  PsTraffic *traffic; /* to be set to that errand's */
  const char *method; /* NULL unless it is an errand */
} PsServedCall;

/* Reads @question, which may be malformed, and appends to @reply. Any thread. */
typedef gboolean (*PsServeFunc)(const PsServedCall *call, PsReader *question, GString *reply,
                                gpointer data, GError **error);

typedef struct PsErrand PsErrand;
struct PsErrand {
  const char *method;
  const PsVersion *version; /* sealed; it need not be published */
  PsShardSet shards;
  const GString *question;
  const PsLimits *limits;

  /* Takes in the reply for @shards. A failure ends the errand. */
  gboolean (*take)(PsErrand *self, PsShardSet shards, PsReader *reply, GError **error);
  /* Nullable: does the work for @shards of this process's store, in place of serving the question
   * and taking the reply. If it fails it must leave no trace, as another replica may be tried. */
  gboolean (*do_here)(PsErrand *self, PsShardSet shards, GError **error);

  /* Whether nodes may merge for one another, so that the method's server must handle a route. */
  gboolean is_mergeable;
  const PsRoute *route; /* nullable */

  PsTraffic traffic; /* added to by running it */
};

/* For a question or reply that cannot be read. Returns: FALSE, with PS_ERROR_UNSUPPORTED. */
static inline gboolean ps_fail_unreadable(GError **error) {
  return ps_fail(error, PS_ERROR_UNSUPPORTED,
                 "a call between members cannot be read; run the same release on all of them");
}

/* Returns: the time that @errand has left, which is 1 ms at least; 0 if it has no limit. */
gint64 ps_errand_time_left_ms(const PsErrand *errand);

/* Does @errand for @shards in this process, by @serve unless it has a way of its own. */
gboolean ps_errand_run_here(PsErrand *errand, PsShardSet shards, PsServeFunc serve, gpointer data,
                            GError **error);
