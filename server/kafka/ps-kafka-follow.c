/* Following, by librdkafka's simple consumer: it needs no group, and so nothing of the brokers but
 * the topic. All followers share one consumer, and each has a queue of its own. */
#include "server/kafka/ps-kafka-private.h"

#define UNFOLLOWED (-1)

struct PsKafkaFollower {
  PsKafkaClient *consumer;
  rd_kafka_queue_t *queue;
  guint n_partitions;
  gint64 *next_offsets; /* by partition, or UNFOLLOWED */
};

PsKafkaClient *ps_kafka_consumer_new(PsKafka *self, GError **error) {
  /* A record larger than a fetch's limits still comes, alone. */
  static const PsKafkaSetting settings[] = {
      {"auto.offset.reset", "error"}, /* the default skips to the end */
      {"enable.auto.commit", "false"},
      {"enable.auto.offset.store", "false"},
      {"check.crcs", "true"},
      {"fetch.wait.max.ms", "100"}, /* a record ends the wait, but a new partition does not */
      {"fetch.error.backoff.ms", "50"},
      {"max.partition.fetch.bytes", "8388608"},
      {"receive.message.max.bytes", "268435456"},
      {0},
  };
  return ps_kafka_client_new(self, RD_KAFKA_CONSUMER, settings, error);
}

PsKafkaFollower *ps_kafka_follower_new(PsKafka *kafka) {
  PsKafkaFollower *self = g_new0(PsKafkaFollower, 1);
  self->consumer = ps_kafka_client_ref(kafka->consumer);
  self->queue = rd_kafka_queue_new(self->consumer->handle);
  self->n_partitions = kafka->topic.n_partitions;
  self->next_offsets = g_new(gint64, self->n_partitions);
  for (guint i = 0; i < self->n_partitions; i++) self->next_offsets[i] = UNFOLLOWED;
  return self;
}

void ps_kafka_follower_free(PsKafkaFollower *self) {
  if (self == NULL) return;
  for (guint i = 0; i < self->n_partitions; i++) ps_kafka_unfollow(self, i);
  rd_kafka_queue_destroy(self->queue);
  ps_kafka_client_unref(self->consumer);
  g_free(self->next_offsets);
  g_free(self);
}

void ps_kafka_follow(PsKafkaFollower *self, guint partition, gint64 offset) {
  g_assert(offset >= 0); /* librdkafka gives the others meanings */
  ps_kafka_unfollow(self, partition);
  self->next_offsets[partition] = offset;
  if (rd_kafka_consume_start_queue(self->consumer->topic, (gint32)partition, offset, self->queue))
    g_error("cannot follow a Kafka partition: %s", rd_kafka_err2str(rd_kafka_last_error()));
}

void ps_kafka_unfollow(PsKafkaFollower *self, guint partition) {
  g_assert(partition < self->n_partitions);
  if (self->next_offsets[partition] == UNFOLLOWED) return;
  self->next_offsets[partition] = UNFOLLOWED;
  rd_kafka_consume_stop(self->consumer->topic, (gint32)partition);
}

static void destroy_message(gpointer message) {
  rd_kafka_message_destroy(message);
}

/* Takes @message. Returns: whether it made an event; librdkafka retries after other errors. */
static gboolean interpret(PsKafkaFollower *self, rd_kafka_message_t *message, PsKafkaEvent *event) {
  guint partition = (guint)message->partition;
  gint64 expected = partition < self->n_partitions ? self->next_offsets[partition] : UNFOLLOWED;
  gboolean is_record = message->err == RD_KAFKA_RESP_ERR_NO_ERROR;
  *event = (PsKafkaEvent){.partition = partition, .offset = expected};
  if (expected != UNFOLLOWED && is_record && message->offset == expected) {
    self->next_offsets[partition]++;
    event->time_ms = rd_kafka_message_timestamp(message, NULL);
    event->record =
        g_bytes_new_with_free_func(message->payload, message->len, destroy_message, message);
    return TRUE;
  }
  gboolean is_missing =
      is_record ? message->offset > expected : message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET;
  rd_kafka_message_destroy(message);
  if (expected == UNFOLLOWED || !is_missing) return FALSE;
  ps_kafka_unfollow(self, partition);
  return TRUE;
}

gboolean ps_kafka_next(PsKafkaFollower *self, gint64 deadline_us, PsKafkaEvent *event) {
  for (;;) {
    gint64 left_ms = (deadline_us - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
    rd_kafka_message_t *message =
        rd_kafka_consume_queue(self->queue, (int)CLAMP(left_ms, 0, G_MAXINT / 1000));
    if (message == NULL) return FALSE;
    if (interpret(self, message, event)) return TRUE;
  }
}

void ps_kafka_follower_wake(PsKafkaFollower *self) {
  rd_kafka_queue_yield(self->queue);
}
