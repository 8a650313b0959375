/* Appending. Once librdkafka has a record, nothing short of an acknowledgement is certain: even a
 * broker that says "not the leader" may have passed it on. So while Kafka is not known to answer,
 * a record is held back until a look-up succeeds, and an outage leaves only the first in doubt. */
#include "server/kafka/ps-kafka-private.h"

/* Shared by the caller and the delivery report, since either may come to its end first. */
typedef struct {
  GBytes *record; /* librdkafka reads it in place */
  GCond reported;
  gboolean is_reported;
  rd_kafka_resp_err_t outcome;
  gint64 offset;
} Append;

static void clear_append(gpointer data) {
  Append *append = data;
  g_bytes_unref(append->record);
  g_cond_clear(&append->reported);
}

static void append_unref(Append *append) {
  g_atomic_rc_box_release_full(append, clear_append);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Append, append_unref)

static Append *append_new(GBytes *record) {
  Append *append = g_atomic_rc_box_new0(Append);
  append->record = g_bytes_ref(record);
  append->outcome = RD_KAFKA_RESP_ERR__TIMED_OUT;
  g_cond_init(&append->reported);
  return append;
}

void ps_kafka_deliver(PsKafka *self, const rd_kafka_message_t *report) {
  g_autoptr(Append) append = report->_private;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  append->is_reported = TRUE;
  append->outcome = report->err;
  append->offset = report->offset;
  g_cond_signal(&append->reported);
}

void ps_kafka_wake_appends(PsKafka *self) {
  GHashTableIter iter;
  g_hash_table_iter_init(&iter, self->appends);
  for (gpointer append; g_hash_table_iter_next(&iter, &append, NULL);)
    g_cond_signal(&((Append *)append)->reported);
}

static PsKafkaClient *new_producer(PsKafka *self, GError **error) {
  g_autofree char *max_bytes =
      g_strdup_printf("%zu", self->topic.max_record_bytes + PS_KAFKA_FRAMING_BYTES);
  const PsKafkaSetting settings[] = {
      {"acks", "all"},
      {"enable.idempotence", "true"},
      {"linger.ms", "0"},
      {"retry.backoff.ms", "50"},
      {"message.timeout.ms", "30000"}, /* how long one that we gave up on is still tried */
      {"message.max.bytes", max_bytes},
      {0},
  };
  return ps_kafka_client_new(self, RD_KAFKA_PRODUCER, settings, error);
}

/* A producer that can no longer rule out duplicates refuses all work, and is replaced. */
static PsKafkaClient *ref_producer(PsKafka *self, GError **error) {
  PsKafkaClient *broken = NULL;
  g_mutex_lock(&self->lock);
  if (self->producer != NULL && rd_kafka_fatal_error(self->producer->handle, NULL, 0))
    broken = g_steal_pointer(&self->producer);
  if (self->producer == NULL) self->producer = new_producer(self, error);
  PsKafkaClient *producer = self->producer != NULL ? ps_kafka_client_ref(self->producer) : NULL;
  g_mutex_unlock(&self->lock);
  g_clear_pointer(&broken, ps_kafka_client_unref); /* its last reports take the lock */
  return producer;
}

static gboolean await_health(PsKafka *self, guint partition, gint64 deadline_us, GError **error) {
  g_mutex_lock(&self->lock);
  gboolean is_healthy = self->is_answering && !self->is_interrupted;
  g_mutex_unlock(&self->lock);
  gint64 end;
  return is_healthy || ps_kafka_ends(self, &partition, 1, deadline_us, &end, error);
}

static rd_kafka_resp_err_t submit(PsKafkaClient *producer, guint partition, Append *append) {
  gsize size;
  void *data = (void *)g_bytes_get_data(append->record, &size);
  Append *for_report = g_atomic_rc_box_acquire(append);
  if (rd_kafka_produce(producer->topic, (gint32)partition, 0, data, size, NULL, 0, for_report) == 0)
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  append_unref(for_report);
  return rd_kafka_last_error();
}

static rd_kafka_resp_err_t await_report(PsKafka *self, Append *append, gint64 deadline_us) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  g_hash_table_add(self->appends, append);
  while (!append->is_reported && !self->is_interrupted &&
         g_cond_wait_until(&append->reported, &self->lock, deadline_us)) {
  }
  g_hash_table_remove(self->appends, append);
  return append->outcome;
}

gboolean ps_kafka_append(PsKafka *self, guint partition, GBytes *record, gint64 deadline_us,
                         gint64 *offset, GError **error) {
  g_assert(partition < self->topic.n_partitions);
  if (g_bytes_get_size(record) > self->topic.max_record_bytes)
    return ps_fail(error, PS_ERROR_LIMIT,
                   "a write of %zu bytes is more than the %zu that the log takes; split it",
                   g_bytes_get_size(record), self->topic.max_record_bytes);
  if (!await_health(self, partition, deadline_us, error)) return FALSE;

  g_autoptr(PsKafkaClient) producer = ref_producer(self, error);
  if (producer == NULL) return FALSE;
  g_autoptr(Append) append = append_new(record);
  rd_kafka_resp_err_t outcome;
  while ((outcome = submit(producer, partition, append)) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    if (!ps_kafka_pause(self, deadline_us))
      return ps_kafka_give_up(self, PS_ERROR_UNAVAILABLE, outcome, error);
  }
  outcome = await_report(self, append, deadline_us);
  /* A broker that recognises a retry may acknowledge it without saying where the first went. */
  if (outcome != RD_KAFKA_RESP_ERR_NO_ERROR || append->offset < 0)
    return ps_kafka_give_up(self, PS_ERROR_IN_DOUBT, outcome, error);
  ps_kafka_note_answer(self);
  *offset = append->offset;
  return TRUE;
}
