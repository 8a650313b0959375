#include "compute/state/ps-run.h"

PsLexicon *ps_run_fetch_lexicon(PsRun *run, guint input) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&run->lock);
  const PsColumn *column = run->plan->inputs->pdata[input];
  if (run->lexicons[input] == NULL)
    run->lexicons[input] = ps_column_derived(column) != NULL
                               ? ps_lexicon_new()
                               : ps_lexicon_get(run->view.version, column, &run->pins);
  return run->lexicons[input];
}

static void need_ids(PsRun *run, guint input) {
  run->needs_ids[input] = ((const PsColumn *)run->plan->inputs->pdata[input])->type.kind == PS_TEXT;
}

PsRun *ps_run_new(const PsPlan *plan, PsReadView view, const PsKernels *kernels,
                  const PsLimits *limits) {
  PsRun *run = g_new(PsRun, 1);
  guint n_accumulators = plan->accumulators->len;
  *run = (PsRun){plan,
                 view,
                 kernels,
                 *limits,
                 {(gssize)limits->held_bytes, (gssize)MIN(limits->memory_bytes, G_MAXSSIZE)},
                 g_new(PsGatherContext, n_accumulators),
                 g_new0(gsize, n_accumulators + 1),
                 .claimed_bytes = g_new0(_Atomic gssize, 1),
                 .needs_ids = g_new0(gboolean, plan->inputs->len),
                 .lexicons = g_new0(PsLexicon * _Atomic, plan->inputs->len),
                 .pins = ps_pins_init(view.store->cache)};
  for (guint i = 0; i < plan->groupings->len; i++)
    for (guint k = 0; k < ps_plan_grouping(plan, i)->keys->len; k++)
      need_ids(run, ps_grouping_key(ps_plan_grouping(plan, i), k)->input);
  for (guint i = 0; i < n_accumulators; i++) {
    const PsAccumulator *accumulator = ps_plan_accumulator(plan, i);
    const PsGatherer *gatherer = ps_gatherer(accumulator->kind);
    if (gatherer->form == PS_AS_IDS) need_ids(run, accumulator->input);
    run->contexts[i] = (PsGatherContext){
        accumulator->column->type, plan->schema->zone,
        gatherer->form == PS_AS_IDS ? ps_run_lexicon(run, accumulator->input) : NULL, &run->budget,
        kernels};
    run->state_offsets[i + 1] =
        run->state_offsets[i] + ps_round_up(gatherer->state_bytes, _Alignof(PsInt128));
  }
  return run;
}

void ps_run_free(PsRun *run) {
  for (guint i = 0; i < run->plan->inputs->len; i++) {
    if (run->lexicons[i] == NULL) continue;
    if (ps_column_derived(run->plan->inputs->pdata[i]) != NULL)
      ps_lexicon_free(run->lexicons[i]);
    else
      ps_lexicon_report_size(run->lexicons[i], run->pins.cache);
  }
  ps_pins_clear(&run->pins);
  if (*run->claimed_bytes > 0)
    ps_budget_charge(&run->limits.all_queries->budget, -*run->claimed_bytes);
  g_free((gpointer)run->claimed_bytes);
  g_free(run->needs_ids);
  g_free(run->lexicons);
  g_free(run->contexts);
  g_free(run->state_offsets);
  g_free(run);
}

static gboolean fail_over_budget(const PsRun *run, GError **error) {
  g_autoptr(GString) remedies = g_string_new(NULL);
  for (guint i = 0; i < run->plan->accumulators->len; i++) {
    const PsAccumulator *accumulator = ps_plan_accumulator(run->plan, i);
    if (accumulator->kind == PS_GATHER_DISTINCT)
      g_string_append_printf(remedies, "use approx_count_distinct(%s), ",
                             accumulator->column->name);
    if (accumulator->kind == PS_GATHER_SAMPLES)
      g_string_append_printf(remedies, "use approx_quantile(%s,LEVEL), ",
                             accumulator->column->name);
  }
  if (run->limits.held_bytes > 0) g_string_append(remedies, "split the batch or union, ");
  if (run->plan->records != NULL) g_string_append(remedies, "ask for fewer records, ");
  if (ps_plan_grouping(run->plan, 0)->keys->len > 0) g_string_append(remedies, "group by less, ");
  g_autofree char *size = g_format_size_full(run->limits.memory_bytes, G_FORMAT_SIZE_IEC_UNITS);
  return ps_fail(error, PS_ERROR_LIMIT,
                 "the query needs more than its %s of memory; %snarrow the conditions, or raise "
                 "--query-memory",
                 size, remedies->str);
}

gboolean ps_limits_check_time(const PsLimits *limits, gint64 now_us, GError **error) {
  if (limits->is_cancelled != NULL && *limits->is_cancelled)
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "the server is shutting down; try again");
  if (limits->timeout_ms > 0 &&
      (now_us - limits->start_us) / G_TIME_SPAN_MILLISECOND >= limits->timeout_ms)
    return ps_fail(error, PS_ERROR_TIMEOUT,
                   "the query took more than its %" G_GINT64_FORMAT
                   " ms; narrow the conditions, or allow more time",
                   limits->timeout_ms);
  return ps_waiter_check(limits->waiter, now_us, error);
}

/* A run claims the most that it has held, in steps, so small queries never wait or fail for the
 * large ones. Whichever grows past the total fails, and the others go on in the room that it
 * leaves.
 */
static gboolean claim(const PsRun *run, gssize held_bytes, GError **error) {
  enum { STEP_BYTES = 1 << 20 };
  PsQueryMemory *shared = run->limits.all_queries;
  gssize own_bytes = held_bytes - (gssize)run->limits.held_bytes; /* earlier runs claim theirs */
  if (shared == NULL || own_bytes < *run->claimed_bytes + STEP_BYTES) return TRUE;
  PsBudget *all = &shared->budget;
  ps_budget_charge(all, own_bytes - atomic_exchange(run->claimed_bytes, own_bytes));
  if (!ps_budget_is_exceeded(all)) return TRUE;
  g_autofree char *size = g_format_size_full(all->limit_bytes, G_FORMAT_SIZE_IEC_UNITS);
  if (held_bytes > all->limit_bytes)
    return ps_fail(error, PS_ERROR_LIMIT,
                   "the query needs more than the %s of memory that all may have; narrow it, or "
                   "raise --total-query-memory",
                   size);
  shared->note_refusal(all->limit_bytes);
  return ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "running queries need more than their %s of memory in all; try again shortly, or "
                 "raise --total-query-memory",
                 size);
}

static gboolean check_memory(const PsRun *run, gsize uncharged_bytes, GError **error) {
  gssize held_bytes = run->budget.used_bytes + (gssize)uncharged_bytes;
  return held_bytes > run->budget.limit_bytes ? fail_over_budget(run, error)
                                              : claim(run, held_bytes, error);
}

gboolean ps_run_check_holding(const PsRun *run, gsize n_bytes, GError **error) {
  return check_memory(run, n_bytes, error) &&
         ps_limits_check_time(&run->limits, g_get_monotonic_time(), error);
}

gboolean ps_run_check(const PsRun *run, gint64 now_us, GError **error) {
  return check_memory(run, 0, error) && ps_limits_check_time(&run->limits, now_us, error);
}
