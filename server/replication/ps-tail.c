/* The callers' side of a tail. */
#include "server/replication/ps-tail-private.h"
#include "storage/cells/ps-cell-router.h"

enum {
  CATCH_UP_US = 4 * G_USEC_PER_SEC,
  WRITE_US = 8 * G_USEC_PER_SEC,
  WRITE_BYTES_PER_US = 4, /* which a large record has on top of that */
  PART_BYTES = PS_MAX_JOURNAL_OPERATION_BYTES,
};

/* Needs the lock. Fails unless waiting could help. */
static gboolean check_hopeful(const PsTail *self, GError **error) {
  if (self->is_stopping)
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "shard %u is being closed", self->shard);
  if (!ps_copy_is_sound(self->state))
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "%s", self->trouble->message);
  return !self->is_contradicted ||
         ps_fail(
             error, PS_ERROR_UNAVAILABLE,
             "another replica has found that the log of shard %u has lost records; run `promsel "
             "cluster restart-log` to go on from the replicas",
             self->shard);
}

static PsLogPosition position_of(PsTail *self) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  return self->position;
}

static gboolean await_offset(PsTail *self, gint64 end, gint64 deadline_us, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  do {
    if (!check_hopeful(self, error)) return FALSE;
    if (self->state == PS_COPY_FOLLOWING && self->position.next >= end) return TRUE;
  } while (g_cond_wait_until(&self->changed, &self->lock, deadline_us));
  if (self->trouble != NULL)
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "%s", self->trouble->message);
  return ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "shard %u is %" G_GINT64_FORMAT " records behind its log; try again", self->shard,
                 MAX(end - self->position.next, 0));
}

gboolean ps_tails_catch_up(PsTail *const *tails, PsShardSet shards, GError **error) {
  gint64 applied[PS_MAX_SHARDS], ends[PS_MAX_SHARDS];
  PsLog *log = NULL;
  PS_FOR_EACH_SHARD (shard, &shards) {
    log = tails[shard]->log;
    applied[shard] = position_of(tails[shard]).next;
  }
  if (log != NULL && !ps_log_find_ends(log, shards, ends, error)) return FALSE;
  gint64 deadline_us = g_get_monotonic_time() + CATCH_UP_US;
  /* A log that ends before what has been applied cannot be trusted. The thread is about to say so.
   */
  PS_FOR_EACH_SHARD (shard, &shards)
    if (!await_offset(tails[shard], ends[shard] >= applied[shard] ? ends[shard] : G_MAXINT64,
                      deadline_us, error))
      return FALSE;
  return TRUE;
}

static gboolean catch_up(PsShardLog *methods, GError **error) {
  PsTail *tails[PS_MAX_SHARDS], *self = (PsTail *)methods;
  tails[self->shard] = self;
  return ps_tails_catch_up(tails, ps_shards_one(self->shard), error);
}

static gboolean await_outcome(PsTail *self, const PsTailWaiter *waiter, gint64 deadline_us,
                              GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  g_autoptr(GError) cause = NULL;
  while (!waiter->is_applied && check_hopeful(self, &cause) &&
         g_cond_wait_until(&self->changed, &self->lock, deadline_us))
    continue;
  return waiter->is_applied ||
         ps_fail(error, PS_ERROR_IN_DOUBT, "the log has the write, but %s",
                 cause != NULL ? cause->message : "this replica has not applied it in time");
}

static gboolean write_record(PsTail *self, const PsLogRequest *request, PsBlob command,
                             PsTailWaiter *waiter, GError **error) {
  PsLogPosition position = position_of(self);
  PsLogHead head = {0, self->line, *request, position.next, position.chain};
  g_autoptr(GBytes) record = ps_log_record_new(&head, command);
  waiter->checksum = head.checksum;
  g_mutex_lock(&self->lock);
  g_ptr_array_add(self->waiters, waiter);
  g_mutex_unlock(&self->lock);
  gint64 offset,
      deadline_us = g_get_monotonic_time() + WRITE_US + (gint64)command.length / WRITE_BYTES_PER_US;
  gboolean is_applied =
      ps_kafka_append(ps_log_kafka(self->log), self->shard, record, deadline_us, &offset, error) &&
      await_outcome(self, waiter, deadline_us, error);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  g_ptr_array_remove_fast(self->waiters, waiter);
  return is_applied;
}

static gboolean write_in_parts(PsTail *self, const PsLogRequest *request, PsBlob rest,
                               PsTailWaiter *waiter, GError **error) {
  g_autoptr(GString) part = g_string_new(NULL);
  for (guint32 number = 0; rest.length > 0 && waiter->refusal == NULL; number++) {
    PsBlob taken = {rest.bytes, MIN(rest.length, PART_BYTES)};
    rest = (PsBlob){rest.bytes + taken.length, rest.length - taken.length};
    ps_put_part_command(g_string_truncate(part, 0), number, rest.length == 0, taken);
    waiter->is_applied = FALSE;
    if (!write_record(self, request, ps_blob_of_string(part), waiter, error)) return FALSE;
  }
  return TRUE;
}

static gboolean is_fit_to_write(PsTail *self) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  return self->state == PS_COPY_FOLLOWING && check_hopeful(self, NULL);
}

static gboolean sync_applied(PsTail *self, GError **error) {
  g_autoptr(GError) cause = NULL;
  return ps_live_sync(ps_cells_database(self->cells, self->shard), &cause) ||
         ps_fail(error, PS_ERROR_IN_DOUBT, "the log has the write, but: %s", cause->message);
}

static gboolean submit(PsShardLog *methods, const PsLogRequest *request, const GString *command,
                       GString *outcome, GError **error) {
  PsTail *self = (PsTail *)methods;
  if (!is_fit_to_write(self) && !catch_up(methods, error)) return FALSE;
  PsTailWaiter waiter = {.outcome = outcome};
  gboolean is_settled = (command->len > PS_MAX_COMMAND_BYTES ? write_in_parts : write_record)(
                            self, request, ps_blob_of_string(command), &waiter, error) &&
                        sync_applied(self, error);
  g_autoptr(GError) refusal = waiter.refusal;
  if (!is_settled || refusal == NULL) return is_settled;
  g_propagate_error(error, g_steal_pointer(&refusal));
  return FALSE;
}

PsTail *ps_tail_new(PsLog *log, PsCells *cells, guint shard) {
  PsTail *self = g_new(PsTail, 1);
  *self = (PsTail){{catch_up, submit},
                   log,
                   cells,
                   shard,
                   .follower = ps_kafka_follower_new(ps_log_kafka(log)),
                   .state = PS_COPY_CATCHING_UP,
                   .waiters = g_ptr_array_new()};
  return self;
}

void ps_tail_start(PsTail *self, const char *copy) {
  PsLogPosition position = ps_cells_position(self->cells, self->shard);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  self->position = position;
  self->line = XXH3_64bits_withSeed(copy, strlen(copy), position.run);
  self->thread = g_thread_new("tail", ps_tail_run, self);
}

void ps_tail_stop(PsTail *self) {
  g_mutex_lock(&self->lock);
  self->is_stopping = TRUE;
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  ps_kafka_follower_wake(self->follower);
  g_clear_pointer(&self->thread, g_thread_join);
  g_clear_pointer(&self->digest, ps_digest_free);
}

void ps_tail_free(PsTail *self) {
  ps_kafka_follower_free(self->follower);
  g_ptr_array_unref(self->waiters);
  g_clear_error(&self->trouble);
  g_free(self);
}

PsShardLog *ps_tail_log(PsTail *self) {
  return &self->methods;
}

void ps_tail_contradict(PsTail *self, gboolean is_contradicted) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  self->is_contradicted = is_contradicted;
  if (is_contradicted) g_cond_broadcast(&self->changed);
}

void ps_tail_report(PsTail *self, PsReplicaReport *report) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  gboolean is_held_back = self->is_contradicted && ps_copy_is_sound(self->state);
  report->state = is_held_back ? PS_COPY_CONTRADICTED : self->state;
  report->offset = ps_copy_is_sound(report->state) ? 0 : self->position.next;
  report->lag = (guint64)MAX(self->old_end - self->position.next, 0);
  if (self->digest != NULL && !ps_digest_poll(self->digest, &report->digest)) return;
  report->survey = self->position.survey;
  report->survey_offset = self->digest_offset;
}
