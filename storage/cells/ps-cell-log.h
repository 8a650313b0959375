/* A shard as a replica: a database that changes only by the *commands* of a log.
 *
 * A command carries all that it depends on, the table's settings included, and takes its time from
 * the log. So replicas that have applied the same commands have the same keys and values, whenever
 * each did so and however often it was restarted. docs/disk-format.md has the bytes.
 * Threads: any, but one at a time applies a shard's commands. */
#pragma once
#include "storage/cells/ps-cells.h"
#include "storage/shard/ps-live.h"

/* Commands with the same request are applied once, and have the same outcome. */
typedef struct {
  guint64 id[2];
  gint64 issued_ms;
} PsLogRequest;

PsLogRequest ps_log_request_new(void);

/* How far a replica has come. It is stored in one write with what that changed. */
typedef struct {
  /* The log's to fill in. */
  guint64 run;   /* 0 in a database that has never been a replica */
  gint64 next;   /* the offset of the first record that has not been applied */
  guint64 last;  /* the checksum of the one before; 0 at the start of a run */
  guint64 chain; /* a hash of all those of the run */

  guint64 n_applied;          /* in all runs */
  guint64 period;             /* of the last command's time */
  guint64 n_erasures, survey; /* as the commands of those names leave them */
} PsLogPosition;

/* The way from a replica to its log. Both may block for seconds. */
typedef struct PsShardLog PsShardLog;
struct PsShardLog {
  /* Waits until all that the log has now is applied. */
  gboolean (*catch_up)(PsShardLog *self, GError **error);
  /* Waits until @command is in the log, applied and synced, and appends to the nullable @outcome.
   * If it may yet be applied, the error is PS_ERROR_IN_DOUBT. */
  gboolean (*submit)(PsShardLog *self, const PsLogRequest *request, const GString *command,
                     GString *outcome, GError **error);
};

/* Each of these appends a command. */

/* To be followed by ps_put_mutation() of valid ones. Its outcome has ps_put_outcome() of each. */
void ps_put_mutate_command(GString *out, const PsCellTable *table);
void ps_put_journal_command(GString *out, PsBlob operation);
/* These two only leave a mark in the position. */
void ps_put_erasure_command(GString *out);
void ps_put_survey_command(GString *out, guint64 survey);
/* Part @number, from 0, of a long command. All have its request, and the last has its outcome. */
void ps_put_part_command(GString *out, guint32 number, gboolean is_last, PsBlob part);

typedef struct {
  PsLogRequest request;
  gint64 time_ms;
  PsBlob command; /* absent in a record that is not meant for this replica */
  GString *outcome;
  GError *refusal; /* set in place of the outcome, alike on every replica */
} PsLogEntry;

/* The caller keeps @shard attached through each of the rest. */

PsLogPosition ps_cells_position(PsCells *cells, guint shard);

/* Records on disk that the database as it is stands before offset @origin of @run. */
gboolean ps_cells_begin_run(PsCells *cells, guint shard, guint64 run, gint64 origin,
                            GError **error);

/* Applies the next record, which has @checksum, and does not sync. After a failure, which is this
 * replica's own, it must be given the same one again. */
gboolean ps_cells_apply_entry(PsCells *cells, guint shard, PsLogEntry *entry, guint64 checksum,
                              GError **error);
