/* A cluster's log of writes: a Kafka topic with a partition for each shard.
 *
 * It knows how long each kind of call may wait, and shortens that once Kafka has been found absent.
 * Threads: any. */
#pragma once
#include "server/kafka/ps-kafka.h"
#include "storage/journal/ps-journal.h"
#include "storage/shard/ps-shard-set.h"

/* A longer command takes several records. A journal's never does, so that it leaves no trace. */
enum { PS_MAX_COMMAND_BYTES = PS_MAX_JOURNAL_OPERATION_BYTES + 1024 };

typedef struct PsLog PsLog;

/* Returns: (transfer full). */
char *ps_log_topic_of(const char *cluster_id);

/* It waits for nothing, and fails only if @brokers is malformed. */
PsLog *ps_log_new(const char *brokers, GStrv security, const char *cluster_id, guint n_shards,
                  GError **error);
void ps_log_free(PsLog *log);

/* Returns: (transfer none). */
PsKafka *ps_log_kafka(PsLog *log);

/* Creates the topic if it is absent, and checks its settings. */
gboolean ps_log_create(PsLog *log, gint64 deadline_us, GError **error);
/* Checks its settings, unless this process has done so. */
gboolean ps_log_check(PsLog *log, GError **error);

/* Sets @ends[shard], for each of @shards, to the offset that its next record would have got at some
 * moment during this call. */
gboolean ps_log_find_ends(PsLog *log, PsShardSet shards, gint64 *ends, GError **error);
/* Sets @start to the offset of the first record that has not been trimmed. */
gboolean ps_log_find_start(PsLog *log, guint shard, gint64 *start, GError **error);

/* Discards @shard's records before @offset. */
gboolean ps_log_trim(PsLog *log, guint shard, gint64 offset, GError **error);
