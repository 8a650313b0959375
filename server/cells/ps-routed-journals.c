/* Operations and questions, on their way to the copies of the journals and at them. */
#include "server/cells/ps-cluster-cells-private.h"
#include "storage/journal/ps-journal.h"

static PsClusterCells *owner_of(PsJournals *journals) {
  return (PsClusterCells *)(void *)((char *)journals - offsetof(PsClusterCells, journals));
}

static gboolean prepare(PsJournals *journals, GError **error) {
  PsClusterCells *self = owner_of(journals);
  g_autoptr(PsRoster) roster = ps_cluster_roster(self->cluster);
  g_autoptr(PsHomes) homes = ps_current_homes(self, error);
  if (homes == NULL) return FALSE;
  if (roster->settings.n_replicas > 1 && !ps_homes_have_log(homes) && self->brokers == NULL)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "this cluster keeps %u copies of each shard, so online writes need a log; start "
                   "its members with --kafka",
                   roster->settings.n_replicas);
  return ps_prepare_homes(self, TRUE, error);
}

static gboolean send_operation(PsHomeCalls *plan, guint shard, const GString *operation,
                               GString *outcome, GError **error) {
  PsLogRequest request = ps_log_request_new();
  while (ps_home_calls_plan(plan, ps_shards_one(shard), error)) {
    PsHomeCall *only = plan->calls;
    ps_put(only->question, &request, sizeof request);
    ps_put(only->question, operation->str, operation->len);
    ps_home_calls_make(plan, only->shards);
    if (only->call.error == NULL) {
      ps_blob_append(outcome, ps_blob_of_bytes(only->call.reply));
      return TRUE;
    }
    if (!ps_home_calls_can_repeat(plan, only)) return ps_home_call_fail(plan, only, error);
  }
  return FALSE;
}

static gboolean submit(PsJournals *journals, guint shard, const GString *operation,
                       GString *outcome, GError **error) {
  g_auto(PsHomeCalls) plan = {owner_of(journals), NULL, "write_journal",
                              .journal = ps_journal_operation_table(ps_blob_of_string(operation))};
  g_autoptr(GError) failure = NULL;
  if (send_operation(&plan, shard, operation, outcome, &failure)) return TRUE;
  if (ps_shards_have(&plan.in_doubt, shard) || failure->domain == PS_CELL_ERROR)
    return ps_fail(error, PS_ERROR_IN_DOUBT,
                   "the write to shard %u may or may not have been applied; send it again with the "
                   "same request id. The cause: %s",
                   shard, failure->message);
  g_propagate_error(error, g_steal_pointer(&failure));
  return FALSE;
}

/* A node could lose power between two calls, so it syncs before it answers the first. */
static gboolean sync_nothing(G_GNUC_UNUSED PsJournals *journals, G_GNUC_UNUSED PsShardSet shards,
                             G_GNUC_UNUSED GError **error) {
  return TRUE;
}

gboolean ps_serve_write_journal(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                                GString *reply, gpointer data, GError **error) {
  g_auto(PsGuest) guest = {.host = data};
  if (!ps_guest_admit_to_journals(&guest, question, error)) return FALSE;
  PsLogRequest request;
  ps_take(question, &request, sizeof request);
  if (question->failed) return ps_fail_unreadable(error);
  PsBlob operation = {question->next, question->n_left};
  PsCells *cells = guest.host->cells;
  guint shard = ps_shards_next(&guest.shards, 0);
  PsShardLog *log = ps_guest_log(&guest, shard);
  if (log == NULL)
    return ps_cells_apply_to_journal(cells, shard, operation, reply, error) &&
           ps_live_sync(ps_cells_database(cells, shard), error);
  g_autoptr(GString) command = g_string_new(NULL);
  ps_put_journal_command(command, operation);
  return log->submit(log, &request, command, reply, error);
}

static gboolean take_answers(const PsHomeCall *call, GString *const *answers, GError **error) {
  PsReader reply = ps_reader_of_bytes(call->call.reply);
  PS_FOR_EACH_SHARD (shard, &call->shards) ps_blob_append(answers[shard], ps_take_blob(&reply));
  return ps_reader_is_done(&reply) || ps_fail_unreadable(error);
}

/* Sends @question for each of @shards until it is answered. @answers is nullable. */
static gboolean ask_copies(PsHomeCalls *plan, PsShardSet shards, const GString *question,
                           GString *const *answers, GError **error) {
  while (ps_shards_count(shards) > 0) {
    if (!ps_home_calls_plan(plan, shards, error)) return FALSE;
    PsHomeCall *end = plan->calls + plan->n_calls;
    for (PsHomeCall *call = plan->calls; call < end; call++)
      ps_put(call->question, question->str, question->len);
    ps_home_calls_make(plan, shards);
    for (const PsHomeCall *call = plan->calls; call < end; call++) {
      if (call->call.error != NULL) {
        if (ps_home_calls_are_stale(plan, call)) continue;
        return ps_home_call_fail(plan, call, error);
      }
      if (answers != NULL && !take_answers(call, answers, error)) return FALSE;
      shards = ps_shards_without(shards, call->shards);
    }
  }
  return TRUE;
}

/* Homes that are damaged count as prepared, so that the plan says what is wrong. */
static gboolean is_prepared(PsClusterCells *self) {
  g_autoptr(PsHomes) homes = ps_current_homes(self, NULL);
  return homes == NULL || homes->has_journals;
}

static gboolean ask(PsJournals *journals, PsShardSet shards, const GString *question,
                    PsFreshness freshness, GString *const *answers, GError **error) {
  PsBlob asked = ps_blob_of_string(question);
  if (!is_prepared(owner_of(journals))) {
    PS_FOR_EACH_SHARD (shard, &shards)
      if (!ps_journal_answer(NULL, asked, answers[shard], error)) return FALSE;
    return TRUE;
  }
  g_auto(PsHomeCalls) plan = {owner_of(journals), NULL, "ask_journals",
                              .journal = ps_journal_question_table(asked)};
  g_autoptr(GString) rest = g_string_new(NULL);
  ps_put_u8(rest, (guint8)freshness);
  ps_blob_append(rest, asked);
  return ask_copies(&plan, shards, rest, answers, error);
}

gboolean ps_serve_ask_journals(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                               GString *reply, gpointer data, GError **error) {
  g_auto(PsGuest) guest = {.host = data};
  if (!ps_guest_admit_to_journals(&guest, question, error)) return FALSE;
  if (ps_take_u8(question) == PS_UP_TO_DATE && !ps_guest_catch_up(&guest, error)) return FALSE;
  g_autoptr(GString) answer = g_string_new(NULL);
  PS_FOR_EACH_SHARD (shard, &guest.shards) {
    if (!ps_journal_answer(ps_cells_database(guest.host->cells, shard),
                           (PsBlob){question->next, question->n_left}, g_string_truncate(answer, 0),
                           error))
      return FALSE;
    ps_put_blob(reply, ps_blob_of_string(answer));
  }
  return TRUE;
}

/* In a log, an erasure is a command, so that a replica that is down meets it later. */
typedef enum { MARK, ERASE } Stage;

static gboolean erase_everywhere(PsHomeCalls *plan, PsShardSet shards, GError **error) {
  if (!ps_home_calls_plan_all(plan, shards, error)) return FALSE;
  for (guint i = 0; i < plan->n_calls; i++) ps_put_u8(plan->calls[i].question, ERASE);
  ps_home_calls_make(plan, shards);
  for (guint i = 0; i < plan->n_calls; i++)
    if (plan->calls[i].call.error != NULL) {
      const PsMemberCall *call = &plan->calls[i].call;
      return ps_fail(error, PS_ERROR_UNAVAILABLE, "node %s could not erase its copies: %s",
                     call->member->name, call->error->message);
    }
  return TRUE;
}

/* The log is trimmed only as far as every running replica has it on disk. */
static gboolean erase_traces(PsJournals *journals, GError **error) {
  PsClusterCells *self = owner_of(journals);
  g_autoptr(PsHomes) homes = ps_current_homes(self, error);
  if (homes == NULL || !homes->has_journals) return homes != NULL;
  PsShardSet all = ps_shards_all(self->store->n_shards);
  g_auto(PsHomeCalls) marking = {self, .method = "erase_journals"}, erasing = marking;
  if (!ps_homes_have_log(homes)) return erase_everywhere(&erasing, all, error);
  g_autoptr(GString) mark = g_string_new(NULL);
  ps_put_u8(mark, MARK);
  gint64 ends[PS_MAX_SHARDS];
  PsLog *log = ps_current_log(self, error);
  if (log == NULL || !ps_log_find_ends(log, all, ends, error) ||
      !ask_copies(&marking, all, mark, NULL, error) || !erase_everywhere(&erasing, all, error))
    return FALSE;
  PS_FOR_EACH_SHARD (shard, &all)
    if (!ps_log_trim(log, shard, ends[shard], error)) return FALSE;
  return TRUE;
}

static gboolean erase_here(const PsGuest *guest, guint shard, Stage stage, GError **error) {
  PsLive *live = ps_cells_database(guest->host->cells, shard);
  PsShardLog *log = ps_guest_log(guest, shard);
  if (log == NULL) return ps_journal_erase_traces(live, error);
  if (stage == ERASE)
    return log->catch_up(log, error) && ps_replica_erase_traces(guest->host, shard, error) &&
           ps_live_sync(live, error);
  g_autoptr(GString) command = g_string_new(NULL);
  ps_put_erasure_command(command);
  PsLogRequest request = ps_log_request_new();
  return log->submit(log, &request, command, NULL, error);
}

gboolean ps_serve_erase_journals(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                                 G_GNUC_UNUSED GString *reply, gpointer data, GError **error) {
  g_auto(PsGuest) guest = {.host = data};
  if (!ps_guest_admit_to_journals(&guest, question, error)) return FALSE;
  Stage stage = ps_take_u8(question);
  PS_FOR_EACH_SHARD (shard, &guest.shards)
    if (!erase_here(&guest, shard, stage, error)) return FALSE;
  return TRUE;
}

const PsJournals ps_routed_journals = {prepare, submit, sync_nothing, ask, erase_traces};
