/* Where the logs start and end. A request that is already on its way may miss a record which was
 * acknowledged just before a caller came, so callers gather for the next, and one of them sends it.
 */
#include "server/kafka/ps-kafka-private.h"

struct PsKafkaLookup {
  rd_kafka_topic_partition_list_t *partitions; /* the questions, and then the answers */
  gboolean is_done;
};

static void clear_lookup(gpointer data) {
  rd_kafka_topic_partition_list_destroy(((PsKafkaLookup *)data)->partitions);
}

static void lookup_unref(PsKafkaLookup *lookup) {
  g_atomic_rc_box_release_full(lookup, clear_lookup);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsKafkaLookup, lookup_unref)

/* Replaces each RD_KAFKA_OFFSET_END or _BEGINNING with an offset, or sets the entry's error.
 * rd_kafka_query_watermark_offsets() would ignore its time limit while a broker is frozen. */
static void ask(PsKafka *self, rd_kafka_topic_partition_list_t *list, gint64 deadline_us) {
  int patience_ms = ps_kafka_patience_ms(self, deadline_us);
  rd_kafka_resp_err_t outcome = RD_KAFKA_RESP_ERR__TIMED_OUT;
  if (patience_ms > 0) outcome = rd_kafka_offsets_for_times(self->asker->handle, list, patience_ms);
  for (int i = 0; i < list->cnt; i++) {
    rd_kafka_topic_partition_t *entry = &list->elems[i];
    if (entry->err == RD_KAFKA_RESP_ERR_NO_ERROR && entry->offset < 0)
      entry->err = outcome != RD_KAFKA_RESP_ERR_NO_ERROR ? outcome : RD_KAFKA_RESP_ERR__TIMED_OUT;
  }
}

static rd_kafka_topic_partition_t *find(const PsKafka *self, PsKafkaLookup *lookup,
                                        guint partition) {
  return rd_kafka_topic_partition_list_find(lookup->partitions, self->topic.name,
                                            (gint32)partition);
}

/* Call with the lock held. */
static PsKafkaLookup *join_next(PsKafka *self, const guint *partitions, gsize n_partitions) {
  PsKafkaLookup *lookup = self->next_lookup;
  if (lookup == NULL) {
    lookup = self->next_lookup = g_atomic_rc_box_new0(PsKafkaLookup);
    lookup->partitions = rd_kafka_topic_partition_list_new((int)n_partitions);
  }
  for (gsize i = 0; i < n_partitions; i++) {
    g_assert(partitions[i] < self->topic.n_partitions);
    if (find(self, lookup, partitions[i]) != NULL) continue;
    rd_kafka_topic_partition_list_add(lookup->partitions, self->topic.name, (gint32)partitions[i])
        ->offset = RD_KAFKA_OFFSET_END;
  }
  return g_atomic_rc_box_acquire(lookup);
}

/* Call with the lock held, which it releases meanwhile. */
static void send_next(PsKafka *self, gint64 deadline_us) {
  g_autoptr(PsKafkaLookup) lookup = g_steal_pointer(&self->next_lookup);
  self->is_looking_up = TRUE;
  g_mutex_unlock(&self->lock);
  ask(self, lookup->partitions, deadline_us);
  g_mutex_lock(&self->lock);
  self->is_looking_up = FALSE;
  lookup->is_done = TRUE;
  g_cond_broadcast(&self->looked_up);
}

void ps_kafka_drop_lookup(PsKafka *self) {
  g_clear_pointer(&self->next_lookup, lookup_unref);
}

static rd_kafka_resp_err_t try_ends(PsKafka *self, const guint *partitions, gsize n_partitions,
                                    gint64 deadline_us, gint64 *ends) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  g_autoptr(PsKafkaLookup) lookup = join_next(self, partitions, n_partitions);
  while (!lookup->is_done) {
    if (!self->is_looking_up)
      send_next(self, deadline_us);
    else if (self->is_interrupted || !g_cond_wait_until(&self->looked_up, &self->lock, deadline_us))
      return RD_KAFKA_RESP_ERR__TIMED_OUT;
  }
  for (gsize i = 0; i < n_partitions; i++) {
    const rd_kafka_topic_partition_t *entry = find(self, lookup, partitions[i]);
    if (entry->err != RD_KAFKA_RESP_ERR_NO_ERROR) return entry->err;
    ends[i] = entry->offset;
  }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

gboolean ps_kafka_ends(PsKafka *self, const guint *partitions, gsize n_partitions,
                       gint64 deadline_us, gint64 *ends, GError **error) {
  if (n_partitions == 0) return TRUE;
  rd_kafka_resp_err_t outcome;
  while ((outcome = try_ends(self, partitions, n_partitions, deadline_us, ends)) !=
         RD_KAFKA_RESP_ERR_NO_ERROR) {
    if (!ps_kafka_pause(self, deadline_us))
      return ps_kafka_give_up(self, PS_ERROR_UNAVAILABLE, outcome, error);
  }
  ps_kafka_note_answer(self);
  return TRUE;
}

gboolean ps_kafka_start(PsKafka *self, guint partition, gint64 deadline_us, gint64 *start,
                        GError **error) {
  g_autoptr(rd_kafka_topic_partition_list_t) list = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_t *entry =
      rd_kafka_topic_partition_list_add(list, self->topic.name, (gint32)partition);
  do {
    entry->offset = RD_KAFKA_OFFSET_BEGINNING;
    entry->err = RD_KAFKA_RESP_ERR_NO_ERROR;
    ask(self, list, deadline_us);
  } while (entry->err != RD_KAFKA_RESP_ERR_NO_ERROR && ps_kafka_pause(self, deadline_us));
  if (entry->err != RD_KAFKA_RESP_ERR_NO_ERROR)
    return ps_kafka_give_up(self, PS_ERROR_UNAVAILABLE, entry->err, error);
  *start = entry->offset;
  return TRUE;
}
