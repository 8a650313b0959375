/* One Kafka topic as a set of logs of opaque records: the little of librdkafka that we need.
 *
 * A partition's records have consecutive offsets. Its *end* is the offset that the next will get.
 * Each @deadline_us is a g_get_monotonic_time(), and holds even if a broker is frozen. Until then a
 * call rides out restarts and elections; after it, it fails with PS_ERROR_UNAVAILABLE, naming the
 * brokers. One line on stderr tells when Kafka stops answering, and one when it is back.
 *
 * Threads: any number of calls at once on a PsKafka. A follower belongs to one thread at a time. */
#pragma once
#include "storage/value/ps-error.h"

typedef struct PsKafka PsKafka;

typedef struct {
  const char *name;
  guint n_partitions;
  gsize max_record_bytes; /* under 100 MiB, a broker's default limit for a request */
  gint64 retention_ms;    /* given to a topic that we create; 0 keeps records until trimmed */
} PsKafkaTopic;

/* @brokers is "HOST:PORT,..."; anything else is PS_ERROR_USAGE. */
gboolean ps_kafka_check_brokers(const char *brokers, GError **error);

/* Reads and tries a file of librdkafka's settings for TLS and SASL; a failure is PS_ERROR_USAGE.
 * Returns: (transfer full): their names and values in turn, or NULL. */
GStrv ps_kafka_read_security(const char *path, GError **error);

/* Copies its arguments, and waits for nothing. @security is from above, or NULL. Fails as
 * ps_kafka_check_brokers() does. */
PsKafka *ps_kafka_new(const char *brokers, GStrv security, const PsKafkaTopic *topic,
                      GError **error);
/* Makes every call that waits, now or later, give up as at its deadline, within two seconds. */
void ps_kafka_interrupt(PsKafka *self);
/* No call may be running, and no follower left. Does not wait for the brokers. */
void ps_kafka_free(PsKafka *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsKafka, ps_kafka_free)

/* Creates the topic if it is absent, with a copy on each of up to three brokers, and checks that
 * its settings can lose no record. If they can, that is PS_ERROR_USAGE, which says what to set.
 * Any number of processes may do this at once. No other call creates the topic. */
gboolean ps_kafka_prepare(PsKafka *self, gint64 deadline_us, GError **error);

/* Only checks it. */
gboolean ps_kafka_check(PsKafka *self, gint64 deadline_us, GError **error);

/* Whether a call gave up as the brokers lack the topic, and none has worked since. */
gboolean ps_kafka_lacks_topic(PsKafka *self);

/* Adds @record to @partition, at most once, and sets @offset when all in-sync brokers have it.
 * PS_ERROR_IN_DOUBT means that it may be in the log, or land at any later time, even after records
 * appended since. After any other error it is certainly not written. */
gboolean ps_kafka_append(PsKafka *self, guint partition, GBytes *record, gint64 deadline_us,
                         gint64 *offset, GError **error);

/* Sets @ends[i] to the end of @partitions[i], as it was at some moment during this call. Callers
 * that wait together share one request, whichever partitions they name. */
gboolean ps_kafka_ends(PsKafka *self, const guint *partitions, gsize n_partitions,
                       gint64 deadline_us, gint64 *ends, GError **error);

/* Sets @start to the lowest offset that @partition has not trimmed. */
gboolean ps_kafka_start(PsKafka *self, guint partition, gint64 deadline_us, gint64 *start,
                        GError **error);

/* Discards the records before @offset. An offset past the end is PS_ERROR_USAGE. */
gboolean ps_kafka_trim(PsKafka *self, guint partition, gint64 offset, gint64 deadline_us,
                       GError **error);

/* Reads a changing set of partitions, each in order and without gaps, through any outage. There
 * may be many followers, even one for each partition, but no two may follow the same at once. */
typedef struct PsKafkaFollower PsKafkaFollower;

typedef struct {
  guint partition;
  gint64 offset;
  /* (transfer full), to be released before the PsKafka is freed. NULL says that the log does not
   * have @offset: it was trimmed, or lies past the end. The partition is then no longer followed.
   */
  GBytes *record;
  gint64 time_ms; /* at which the broker took it */
} PsKafkaEvent;

PsKafkaFollower *ps_kafka_follower_new(PsKafka *kafka);
void ps_kafka_follower_free(PsKafkaFollower *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsKafkaFollower, ps_kafka_follower_free)

/* Makes @offset that of @partition's next event, whether or not it was followed. Neither this call
 * nor the next waits for a broker. */
void ps_kafka_follow(PsKafkaFollower *self, guint partition, gint64 offset);
/* No more events of @partition come, if any did. */
void ps_kafka_unfollow(PsKafkaFollower *self, guint partition);

/* Fills @event. A deadline that has passed, such as 0, takes only what has arrived.
 * Returns: FALSE if nothing came before the deadline or a wake-up. */
gboolean ps_kafka_next(PsKafkaFollower *self, gint64 deadline_us, PsKafkaEvent *event);
/* Ends the wait of ps_kafka_next(), or else the next one; ps_kafka_interrupt() does not.
 * Any thread may call this. */
void ps_kafka_follower_wake(PsKafkaFollower *self);
