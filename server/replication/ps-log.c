#include "server/replication/ps-log.h"

#include "server/replication/ps-log-record.h"

enum {
  LOOKUP_US = 3 * G_USEC_PER_SEC,
  HOPELESS_LOOKUP_US = G_USEC_PER_SEC / 2,
  TRIM_US = 10 * G_USEC_PER_SEC,
};

/* A node that is away for longer copies another's database. */
#define RETENTION_MS (7 * G_TIME_SPAN_DAY / 1000)

struct PsLog {
  PsKafka *kafka;
  _Atomic gboolean is_checked;
  _Atomic gboolean is_failing[PS_MAX_SHARDS]; /* the last look-up did */
};

char *ps_log_topic_of(const char *cluster_id) {
  return g_strconcat("promsel-", cluster_id, NULL);
}

PsLog *ps_log_new(const char *brokers, GStrv security, const char *cluster_id, guint n_shards,
                  GError **error) {
  g_autofree char *name = ps_log_topic_of(cluster_id);
  PsKafkaTopic topic = {name, n_shards, PS_LOG_HEAD_BYTES + PS_MAX_COMMAND_BYTES, RETENTION_MS};
  PsKafka *kafka = ps_kafka_new(brokers, security, &topic, error);
  if (kafka == NULL) return NULL;
  PsLog *log = g_new0(PsLog, 1);
  log->kafka = kafka;
  return log;
}

void ps_log_free(PsLog *log) {
  ps_kafka_free(log->kafka);
  g_free(log);
}

PsKafka *ps_log_kafka(PsLog *log) {
  return log->kafka;
}

/* The fault is not that of whoever made the call that finds it. */
static gboolean note_check(PsLog *log, gboolean is_sound, GError **error) {
  if (is_sound) log->is_checked = TRUE;
  if (!is_sound && error != NULL) (*error)->code = PS_ERROR_UNAVAILABLE;
  return is_sound;
}

gboolean ps_log_create(PsLog *log, gint64 deadline_us, GError **error) {
  return note_check(log, ps_kafka_prepare(log->kafka, deadline_us, error), error);
}

gboolean ps_log_check(PsLog *log, GError **error) {
  return log->is_checked ||
         note_check(log, ps_kafka_check(log->kafka, g_get_monotonic_time() + LOOKUP_US, error),
                    error);
}

gboolean ps_log_find_ends(PsLog *log, PsShardSet shards, gint64 *ends, GError **error) {
  guint partitions[PS_MAX_SHARDS], n_partitions = 0;
  gint64 found[PS_MAX_SHARDS];
  gboolean is_hopeless = TRUE;
  PS_FOR_EACH_SHARD (shard, &shards) {
    partitions[n_partitions++] = shard;
    is_hopeless &= log->is_failing[shard];
  }
  gint64 deadline_us = g_get_monotonic_time() + (is_hopeless ? HOPELESS_LOOKUP_US : LOOKUP_US);
  gboolean is_found =
      ps_kafka_ends(log->kafka, partitions, n_partitions, deadline_us, found, error);
  for (guint i = 0; i < n_partitions; i++) {
    log->is_failing[partitions[i]] = !is_found;
    if (is_found) ends[partitions[i]] = found[i];
  }
  return is_found;
}

gboolean ps_log_find_start(PsLog *log, guint shard, gint64 *start, GError **error) {
  return ps_kafka_start(log->kafka, shard, g_get_monotonic_time() + LOOKUP_US, start, error);
}

gboolean ps_log_trim(PsLog *log, guint shard, gint64 offset, GError **error) {
  return ps_kafka_trim(log->kafka, shard, offset, g_get_monotonic_time() + TRIM_US, error);
}
