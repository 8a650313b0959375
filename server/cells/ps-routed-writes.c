/* Mutations and compactions, on their way to the homes and at them. A mutation is sent again only
 * if it is known not to have been applied, or a log sees to it that it is applied once. */
#include "server/cells/ps-cluster-cells-private.h"

typedef struct {
  PsHomeCalls plan;
  PsMutation *mutations;
  guint *shards; /* of each */
  gboolean has_applied_any;
  PsLogRequest request;
} Batch;

/* The reply goes by shard. */
static gboolean take_outcomes(Batch *batch, guint first, guint end, const PsHomeCall *call) {
  PsReader reply = ps_reader_of_bytes(call->call.reply);
  PS_FOR_EACH_SHARD (shard, &call->shards)
    for (guint i = first; i < end; i++)
      if (batch->shards[i] == shard) ps_take_outcome(&reply, &batch->mutations[i]);
  return ps_reader_is_done(&reply);
}

/* Sends those of the mutations from @first up to @end that are of @left, and takes the shards that
 * are done out of that. What stays in it is to go elsewhere. */
static gboolean send_round(Batch *batch, guint first, guint end, PsShardSet *left, GError **error) {
  PsHomeCalls *plan = &batch->plan;
  if (!ps_home_calls_plan(plan, *left, error)) return FALSE;
  for (PsHomeCall *call = plan->calls; call < plan->calls + plan->n_calls; call++) {
    ps_put(call->question, &batch->request, sizeof batch->request);
    for (guint i = first; i < end; i++)
      if (ps_shards_have(&call->shards, batch->shards[i]))
        ps_put_mutation(call->question, &batch->mutations[i]);
  }
  ps_home_calls_make(plan, *left);
  const PsHomeCall *failed = NULL;
  for (PsHomeCall *call = plan->calls; call < plan->calls + plan->n_calls; call++) {
    if (call->call.error == NULL) {
      if (!take_outcomes(batch, first, end, call)) return ps_fail_unreadable(error);
      batch->has_applied_any = TRUE;
      *left = ps_shards_without(*left, call->shards);
    } else if (!ps_home_calls_can_repeat(plan, call) &&
               (failed == NULL || call->call.is_in_doubt)) {
      failed = call;
    }
  }
  return failed == NULL || ps_home_call_fail(plan, failed, error);
}

static gboolean send_all(Batch *batch, guint first, guint end, GError **error) {
  PsShardSet left = {0};
  for (guint i = first; i < end; i++) ps_shards_add(&left, batch->shards[i]);
  batch->request = ps_log_request_new();
  batch->plan.in_doubt = (PsShardSet){0};
  g_autoptr(GError) failure = NULL;
  while (ps_shards_count(left) > 0 && send_round(batch, first, end, &left, &failure)) continue;
  if (failure == NULL) return TRUE;
  PsShardSet in_doubt = ps_shards_common(left, batch->plan.in_doubt);
  if (ps_shards_count(in_doubt) == 0) {
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
  }
  g_autofree char *shards = ps_shards_to_phrase(in_doubt);
  return ps_cell_fail(
      error, PS_CELL_ERROR_IN_DOUBT,
      "the write to %s of %s may or may not have been applied; read the rows before "
      "writing them again, unless the write has a promsel.request_id. The cause: %s",
      shards, batch->plan.table->name, failure->message);
}

/* One that fails on what is stored must stop those after it, so only a shard's run goes at once. */
static gboolean send_in_order(Batch *batch, guint n_mutations, GError **error) {
  for (guint first = 0, end = 0; first < n_mutations; first = end) {
    while (end < n_mutations && batch->shards[end] == batch->shards[first]) end++;
    if (!send_all(batch, first, end, error)) return FALSE;
  }
  return TRUE;
}

/* Returns: (transfer full): the shard of each. */
static guint *find_shards(const PsCells *cells, const PsMutation *mutations, guint n_mutations) {
  guint *shards = g_new(guint, n_mutations);
  for (guint i = 0; i < n_mutations; i++) shards[i] = ps_cells_shard_of(cells, mutations[i].row);
  return shards;
}

gboolean ps_route_mutations(PsCellRouter *router, const PsCellTable *table, PsMutation *mutations,
                            guint n_mutations, GError **error) {
  PsClusterCells *self = (PsClusterCells *)router;
  g_autofree guint *shards = find_shards(self->cells, mutations, n_mutations);
  gboolean accumulates = FALSE, reads = FALSE;
  for (guint i = 0; i < n_mutations; i++) {
    accumulates |= ps_mutation_accumulates(&mutations[i]);
    reads |= ps_mutation_reads(&mutations[i]);
  }
  Batch batch = {{self, table, .method = "write_cells"}, mutations, .shards = shards};
  g_autoptr(GError) failure = NULL;
  gboolean is_done = accumulates ? send_in_order(&batch, n_mutations, &failure)
                                 : send_all(&batch, 0, n_mutations, &failure);
  ps_home_calls_clear(&batch.plan);
  if (is_done) return TRUE;
  if (batch.has_applied_any && failure->domain == PS_ERROR) {
    g_prefix_error(&failure, "only some of the rows were written: ");
    if (reads) /* so a client must not send them all again */
      return ps_cell_fail(error, PS_CELL_ERROR_IN_DOUBT, "%s", failure->message);
  }
  g_propagate_error(error, g_steal_pointer(&failure));
  return FALSE;
}

static gboolean write_at_home(const PsGuest *guest, PsMutationList *list, GString *reply,
                              GError **error) {
  PsCells *cells = guest->host->cells;
  if (!ps_cells_mutate_here(cells, guest->shards, guest->table, list->items, list->length, error))
    return FALSE;
  g_autofree guint *shards = find_shards(cells, list->items, list->length);
  PS_FOR_EACH_SHARD (shard, &guest->shards)
    for (guint i = 0; i < list->length; i++)
      if (shards[i] == shard) ps_put_outcome(reply, &list->items[i]);
  return TRUE;
}

static gboolean write_to_logs(const PsGuest *guest, const PsLogRequest *request,
                              const PsMutationList *list, GString *reply, GError **error) {
  if (!ps_mutations_validate(guest->table, list->items, list->length, error)) return FALSE;
  g_autofree guint *shards = find_shards(guest->host->cells, list->items, list->length);
  g_autoptr(GString) command = g_string_new(NULL);
  ps_put_mutate_command(command, guest->table);
  gsize n_common_bytes = command->len;
  PS_FOR_EACH_SHARD (shard, &guest->shards) {
    g_string_truncate(command, n_common_bytes);
    for (guint i = 0; i < list->length; i++)
      if (shards[i] == shard) ps_put_mutation(command, &list->items[i]);
    PsShardLog *log = ps_guest_log(guest, shard);
    g_autoptr(GError) failure = NULL;
    if (log->submit(log, request, command, reply, &failure)) continue;
    if (reply->len > 0 && failure->domain == PS_ERROR) failure->code = PS_ERROR_IN_DOUBT;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
  }
  return TRUE;
}

gboolean ps_serve_write_cells(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                              GString *reply, gpointer data, GError **error) {
  g_auto(PsGuest) guest = {.host = data};
  if (!ps_guest_admit_to_write(&guest, question, error)) return FALSE;
  if (!guest.table->is_enabled)
    return ps_cell_fail(error, PS_CELL_ERROR_TABLE_NOT_ENABLED, "%s is disabled. Enable it first",
                        guest.table->name);
  PsLogRequest request;
  ps_take(question, &request, sizeof request);
  g_auto(PsMutationList) list = {0};
  ps_take_mutations(question, &list);
  if (!ps_reader_is_done(question)) return ps_fail_unreadable(error);
  if (ps_guest_log(&guest, ps_shards_next(&guest.shards, 0)) == NULL)
    return write_at_home(&guest, &list, reply, error);
  return write_to_logs(&guest, &request, &list, reply, error);
}

gboolean ps_route_compaction(PsCellRouter *router, const PsCellTable *table, gboolean is_major,
                             GError **error) {
  g_auto(PsHomeCalls) plan = {(PsClusterCells *)router, table, .method = "compact_cells"};
  PsShardSet all = ps_shards_all(plan.owner->store->n_shards);
  while (ps_home_calls_plan_all(&plan, all, error)) {
    for (guint i = 0; i < plan.n_calls; i++) ps_put_u8(plan.calls[i].question, (guint8)is_major);
    ps_home_calls_make(&plan, all);
    const PsHomeCall *failed = NULL;
    for (guint i = 0; i < plan.n_calls; i++)
      if (plan.calls[i].call.error != NULL) failed = &plan.calls[i];
    if (failed == NULL) return TRUE;
    if (!ps_home_calls_are_stale(&plan, failed)) return ps_home_call_fail(&plan, failed, error);
  }
  return FALSE;
}

gboolean ps_serve_compact_cells(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                                G_GNUC_UNUSED GString *reply, gpointer data, GError **error) {
  g_auto(PsGuest) guest = {.host = data};
  if (!ps_guest_admit(&guest, question, error)) return FALSE;
  gboolean is_major = ps_take_u8(question) != 0;
  if (!ps_reader_is_done(question)) return ps_fail_unreadable(error);
  ps_cells_compact_here(guest.host->cells, guest.table, is_major);
  return TRUE;
}
