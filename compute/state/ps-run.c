#include "compute/state/ps-run.h"

static PsLexicon *need_ids(PsRun *run, guint input) {
  const PsColumn *column = run->plan->inputs->pdata[input];
  if (column->type.kind == PS_TEXT && run->lexicons[input] == NULL)
    run->lexicons[input] = ps_lexicon_get(run->view.version, column, &run->pins);
  return run->lexicons[input];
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
                 g_new0(PsLexicon *, plan->inputs->len),
                 g_new(PsGatherContext, n_accumulators),
                 g_new0(gsize, n_accumulators + 1),
                 ps_pins_init(view.store->cache)};
  for (guint i = 0; i < plan->groupings->len; i++)
    for (guint k = 0; k < ps_plan_grouping(plan, i)->keys->len; k++)
      need_ids(run, ps_grouping_key(ps_plan_grouping(plan, i), k)->input);
  for (guint i = 0; i < n_accumulators; i++) {
    const PsAccumulator *accumulator = ps_plan_accumulator(plan, i);
    const PsGatherer *gatherer = ps_gatherer(accumulator->kind);
    run->contexts[i] =
        (PsGatherContext){accumulator->column->type, plan->schema->zone,
                          gatherer->form == PS_AS_IDS ? need_ids(run, accumulator->input) : NULL,
                          &run->budget, kernels};
    run->state_offsets[i + 1] =
        run->state_offsets[i] + ps_round_up(gatherer->state_bytes, _Alignof(PsInt128));
  }
  return run;
}

void ps_run_free(PsRun *run) {
  for (guint i = 0; i < run->plan->inputs->len; i++)
    if (run->lexicons[i] != NULL) ps_lexicon_report_size(run->lexicons[i], run->pins.cache);
  ps_pins_clear(&run->pins);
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
  if (run->limits.held_bytes > 0) g_string_append(remedies, "split the batch, ");
  if (run->plan->records != NULL) g_string_append(remedies, "ask for fewer records, ");
  if (ps_plan_grouping(run->plan, 0)->keys->len > 0) g_string_append(remedies, "group by less, ");
  g_autofree char *size = g_format_size_full(run->limits.memory_bytes, G_FORMAT_SIZE_IEC_UNITS);
  return ps_fail(
      error, PS_ERROR_LIMIT,
      "the query needs more than its %s of memory; %snarrow the selector, or raise --query-memory",
      size, remedies->str);
}

gboolean ps_limits_check_time(const PsLimits *limits, gint64 now_us, GError **error) {
  if (limits->is_cancelled != NULL && *limits->is_cancelled)
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "the server is shutting down; try again");
  if (limits->timeout_ms > 0 &&
      (now_us - limits->start_us) / G_TIME_SPAN_MILLISECOND >= limits->timeout_ms)
    return ps_fail(error, PS_ERROR_TIMEOUT,
                   "the query took more than its %" G_GINT64_FORMAT
                   " ms; narrow the selector, or allow more time",
                   limits->timeout_ms);
  return TRUE;
}

gboolean ps_run_check(const PsRun *run, gint64 now_us, GError **error) {
  if (ps_budget_is_exceeded(&run->budget)) return fail_over_budget(run, error);
  return ps_limits_check_time(&run->limits, now_us, error);
}
