/* Reads a shard's log and applies it. Whenever it starts, and so after every outage, it first reads
 * the last record that it applied again: a log that has another there is not the one that it left.
 */
#include "server/replication/ps-tail-private.h"
#include "storage/cells/ps-cell-router.h"
#include "storage/value/ps-event.h"

enum { PROBE_PERIOD_US = G_USEC_PER_SEC, RETRY_US = G_USEC_PER_SEC / 10 };

/* One attempt at following, until something goes wrong. */
typedef struct {
  PsTail *tail;
  gint64 goal; /* the log's end at the start */
  gint64 end, probed_us;
  PsCopyState state; /* that @trouble leads to */
  GError *trouble;
} Stint;

static gboolean fail_lost(Stint *stint, const char *fault, gint64 offset) {
  stint->state = PS_COPY_LOG_LOST;
  return ps_fail(&stint->trouble, PS_ERROR_UNAVAILABLE,
                 "the log of shard %u %s offset %" G_GINT64_FORMAT
                 ", as when Kafka has lost data or its topic was made anew; run `promsel cluster "
                 "restart-log` to go on from the replicas",
                 stint->tail->shard, fault, offset);
}

static gboolean fail_unreached(Stint *stint) {
  gboolean lacks_topic = ps_kafka_lacks_topic(ps_log_kafka(stint->tail->log));
  stint->state = lacks_topic ? PS_COPY_NO_TOPIC : PS_COPY_CUT_OFF;
  return FALSE;
}

static gboolean probe(Stint *stint) {
  PsTail *tail = stint->tail;
  gint64 ends[PS_MAX_SHARDS];
  if (!ps_log_find_ends(tail->log, ps_shards_one(tail->shard), ends, &stint->trouble))
    return fail_unreached(stint);
  g_mutex_lock(&tail->lock);
  tail->old_end = stint->probed_us != 0 ? stint->end : ends[tail->shard];
  g_mutex_unlock(&tail->lock);
  stint->end = ends[tail->shard];
  stint->probed_us = g_get_monotonic_time();
  return stint->end >= tail->position.next ||
         fail_lost(stint, "ends before a replica's", tail->position.next);
}

/* Needs the lock. */
static void note_progress(const Stint *stint) {
  PsTail *tail = stint->tail;
  if (tail->trouble != NULL && tail->state != PS_COPY_CUT_OFF)
    ps_tell(PS_INFO, "replica_resumed", "shard %u follows its log again", tail->shard);
  g_clear_error(&tail->trouble);
  tail->state = tail->position.next >= stint->goal ? PS_COPY_FOLLOWING : PS_COPY_CATCHING_UP;
  g_cond_broadcast(&tail->changed);
}

/* If there is more to apply, that is left to show whether an earlier trouble is over. */
static void note_agreement(const Stint *stint) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&stint->tail->lock);
  if (stint->tail->position.next >= stint->goal) note_progress(stint);
}

static gboolean agrees_with_writer(const PsTail *tail, const PsLogHead *head) {
  gint64 next = tail->position.next;
  gboolean is_forgotten = head->next < MAX(tail->first_chain, next - PS_REMEMBERED_CHAINS + 1);
  return head->next <= next &&
         (is_forgotten || tail->chains[head->next % PS_REMEMBERED_CHAINS] == head->chain);
}

/* Needs the lock. */
static void tell_waiters(PsTail *tail, guint64 checksum, const PsLogEntry *entry) {
  for (guint i = 0; i < tail->waiters->len; i++) {
    PsTailWaiter *waiter = tail->waiters->pdata[i];
    if (waiter->checksum != checksum || waiter->is_applied) continue;
    waiter->is_applied = TRUE;
    if (entry->refusal != NULL) waiter->refusal = g_error_copy(entry->refusal);
    if (waiter->outcome != NULL) ps_blob_append(waiter->outcome, ps_blob_of_string(entry->outcome));
  }
}

static void advance(const Stint *stint, const PsLogEntry *entry) {
  PsTail *tail = stint->tail;
  PsLogPosition position = ps_cells_position(tail->cells, tail->shard);
  tail->chains[position.next % PS_REMEMBERED_CHAINS] = position.chain;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tail->lock);
  if (position.survey != tail->position.survey) {
    g_clear_pointer(&tail->digest, ps_digest_free);
    tail->digest = ps_digest_start(ps_cells_database(tail->cells, tail->shard));
    tail->digest_offset = position.next;
  }
  tail->position = position;
  tell_waiters(tail, position.last, entry);
  note_progress(stint);
}

static gboolean take_record(Stint *stint, const PsKafkaEvent *event) {
  PsTail *tail = stint->tail;
  PsLogHead head = {0};
  PsBlob command = ps_log_record_open(ps_blob_of_bytes(event->record), &head);
  if (command.bytes == NULL) return fail_lost(stint, "has a damaged record at", event->offset);
  if (event->offset < tail->position.next) {
    if (head.checksum != tail->position.last)
      return fail_lost(stint, "has changed at", event->offset);
    note_agreement(stint);
    return TRUE;
  }
  gboolean is_own = head.line == tail->line;
  if (is_own && !agrees_with_writer(tail, &head))
    return fail_lost(stint, "has changed before", event->offset);
  g_autoptr(GString) outcome = g_string_new(NULL);
  PsLogEntry entry = {head.request, event->time_ms, is_own ? command : (PsBlob){0},
                      .outcome = outcome};
  gboolean is_applied =
      ps_cells_apply_entry(tail->cells, tail->shard, &entry, head.checksum, &stint->trouble);
  if (is_applied)
    advance(stint, &entry);
  else
    stint->state = PS_COPY_BROKEN;
  g_clear_error(&entry.refusal);
  return is_applied;
}

static gboolean start_reading(Stint *stint) {
  PsTail *tail = stint->tail;
  gint64 start, next = tail->position.next;
  if (!probe(stint)) return FALSE;
  if (!ps_log_check(tail->log, &stint->trouble) ||
      !ps_log_find_start(tail->log, tail->shard, &start, &stint->trouble))
    return fail_unreached(stint);
  if (start > next) {
    stint->state = PS_COPY_OUTRUN;
    return ps_fail(
        &stint->trouble, PS_ERROR_UNAVAILABLE,
        "the log of shard %u has been trimmed past this replica's offset %" G_GINT64_FORMAT
        "; start a replica that is further on, from which it is then copied",
        tail->shard, next);
  }
  stint->goal = stint->end;
  gboolean rereads = tail->position.last != 0 && start < next;
  ps_kafka_follow(tail->follower, tail->shard, rereads ? next - 1 : next);
  if (!rereads) note_agreement(stint);
  return TRUE;
}

/* It ends without trouble if the log lacks a record, as the next stint finds out why. */
static void follow(Stint *stint) {
  PsTail *tail = stint->tail;
  for (gboolean goes_on = start_reading(stint); goes_on && !tail->is_stopping;) {
    PsKafkaEvent event;
    gint64 probe_us = stint->probed_us + PROBE_PERIOD_US;
    if (g_get_monotonic_time() + G_TIME_SPAN_MILLISECOND >= probe_us) {
      goes_on = probe(stint);
    } else if (ps_kafka_next(tail->follower, probe_us, &event)) {
      goes_on = event.record != NULL && take_record(stint, &event);
      g_clear_pointer(&event.record, g_bytes_unref);
    }
  }
  ps_kafka_unfollow(tail->follower, tail->shard);
}

/* Needs the lock. Losing touch with a log does not mend it. */
static void note_trouble(PsTail *tail, Stint *stint) {
  gboolean is_unreached = stint->state == PS_COPY_CUT_OFF || stint->state == PS_COPY_NO_TOPIC;
  if (stint->trouble == NULL || (is_unreached && tail->state == PS_COPY_LOG_LOST)) return;
  if (stint->state != tail->state && (!is_unreached || stint->probed_us != 0) && !tail->is_stopping)
    ps_tell(PS_WARNING, "replica_stalled", "shard %u has stopped following its log: %s",
            tail->shard, stint->trouble->message);
  g_clear_error(&tail->trouble);
  tail->trouble = g_steal_pointer(&stint->trouble);
  tail->state = stint->state;
  g_cond_broadcast(&tail->changed);
}

gpointer ps_tail_run(gpointer data) {
  PsTail *tail = data;
  tail->first_chain = tail->position.next;
  tail->chains[tail->first_chain % PS_REMEMBERED_CHAINS] = tail->position.chain;
  while (!tail->is_stopping) {
    Stint stint = {.tail = tail};
    follow(&stint);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tail->lock);
    note_trouble(tail, &stint);
    g_clear_error(&stint.trouble);
    gint64 until_us =
        g_get_monotonic_time() + (ps_copy_is_sound(tail->state) ? RETRY_US : PROBE_PERIOD_US);
    while (!tail->is_stopping && g_cond_wait_until(&tail->changed, &tail->lock, until_us)) continue;
  }
  return NULL;
}
