/* One replica's hold on its shard's log. Its thread applies each record as it comes, and callers
 * wait on that to read what is current, or to learn the outcome of what they have written.
 *
 * It never passes over a record that it cannot have. It stops, says why, and keeps looking whether
 * that is still so.
 * Threads: any. */
#pragma once
#include "server/cluster/ps-roster.h"
#include "server/replication/ps-log.h"
#include "storage/cells/ps-cell-log.h"

typedef struct PsTail PsTail;

/* @log and @cells must outlive the result, and @shard stay attached from its start to its stop. */
PsTail *ps_tail_new(PsLog *log, PsCells *cells, guint shard);
/* Follows from the replica's position. @copy is its id. */
void ps_tail_start(PsTail *self, const char *copy);
/* Ends its threads, and makes every call fail. It may not have started. */
void ps_tail_stop(PsTail *self);
void ps_tail_free(PsTail *self);

/* Returns: (transfer none). */
PsShardLog *ps_tail_log(PsTail *self);

/* Has the replicas of @shards apply all that their logs have now. @tails goes by shard. */
gboolean ps_tails_catch_up(PsTail *const *tails, PsShardSet shards, GError **error);

/* Makes calls fail while @is_contradicted: another replica has found that the log lost records, so
 * this one may lack writes that were acknowledged. */
void ps_tail_contradict(PsTail *self, gboolean is_contradicted);

/* Fills in all of @report but its shard. */
void ps_tail_report(PsTail *self, PsReplicaReport *report);
