/* What the files behind ps-kafka.h share. */
#pragma once
#include <librdkafka/rdkafka.h>

#include "server/kafka/ps-kafka.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_event_t, rd_kafka_event_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_queue_t, rd_kafka_queue_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_topic_partition_list_t,
                              rd_kafka_topic_partition_list_destroy)

/* What Kafka adds to a record, at most, when it measures it against a limit. */
#define PS_KAFKA_FRAMING_BYTES 1024

/* A librdkafka handle, with connections of its own. A broker serves a connection's requests in
 * turn, so a look-up must not share one with a fetch that waits for records, or with an append. */
typedef struct {
  rd_kafka_t *handle;
  rd_kafka_topic_t *topic;
} PsKafkaClient;

typedef struct PsKafkaLookup PsKafkaLookup;

struct PsKafka {
  char *brokers;
  GStrv security; /* nullable */
  PsKafkaTopic topic;
  PsKafkaClient *asker;    /* for look-ups and administration */
  PsKafkaClient *consumer; /* for followers */

  GMutex lock;             /* guards the rest; never held while waiting for librdkafka */
  PsKafkaClient *producer; /* NULL until needed */
  GHashTable *appends;     /* the set of those that await their reports */
  GCond looked_up;
  gboolean is_looking_up;
  PsKafkaLookup *next_lookup; /* the one that callers may still join, or NULL */
  gboolean is_interrupted;
  gboolean lacks_topic;
  gboolean is_answering; /* nothing has gone wrong since the last answer */
  gboolean is_reported;  /* the log was last told that Kafka does not answer */
  char *trouble;         /* librdkafka's latest complaint since the last answer, or NULL */
};

typedef struct {
  const char *name, *value;
} PsKafkaSetting;

/* @settings ends with a zeroed one, or is NULL. Connects in the background. It fails if a file that
 * the security settings name has gone. */
PsKafkaClient *ps_kafka_client_new(PsKafka *self, rd_kafka_type_t type,
                                   const PsKafkaSetting *settings, GError **error);
PsKafkaClient *ps_kafka_consumer_new(PsKafka *self, GError **error);
PsKafkaClient *ps_kafka_client_ref(PsKafkaClient *client);
void ps_kafka_client_unref(PsKafkaClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsKafkaClient, ps_kafka_client_unref)

/* Returns: how long the next wait that cannot be interrupted may be; 0 if it is time to give up. */
int ps_kafka_patience_ms(PsKafka *self, gint64 deadline_us);
/* Waits a moment between two tries. Returns: FALSE if it is time to give up. */
gboolean ps_kafka_pause(PsKafka *self, gint64 deadline_us);

void ps_kafka_note_answer(PsKafka *self);
/* Fails with @code, for a call whose last try ended with @cause. Returns: FALSE. */
gboolean ps_kafka_give_up(PsKafka *self, PsError code, rd_kafka_resp_err_t cause, GError **error);

/* In ps-kafka-append.c: hands a delivery report to its append, and wakes all (under the lock). */
void ps_kafka_deliver(PsKafka *self, const rd_kafka_message_t *report);
void ps_kafka_wake_appends(PsKafka *self);

/* In ps-kafka-offsets.c: frees a look-up that all its callers left before it was sent. */
void ps_kafka_drop_lookup(PsKafka *self);
