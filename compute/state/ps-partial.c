#include "compute/state/ps-partial.h"

PsPartial *ps_partial_new(PsRun *run) {
  const PsPlan *plan = run->plan;
  PsPartial *partial = g_new0(PsPartial, 1);
  partial->run = run;
  partial->groups = g_new(PsGroups, plan->groupings->len);
  for (guint i = 0; i < plan->groupings->len; i++)
    ps_groups_init(&partial->groups[i], run, ps_plan_grouping(plan, i));
  ps_records_init(&partial->records, run);
  return partial;
}

void ps_partial_free(PsPartial *partial) {
  for (guint i = 0; i < partial->run->plan->groupings->len; i++)
    ps_groups_clear(&partial->groups[i]);
  ps_records_clear(&partial->records);
  g_free(partial->groups);
  g_free(partial);
}

void ps_partial_merge(PsPartial *partial, PsPartial *other) {
  const PsPlan *plan = partial->run->plan;
  for (guint i = 0; i < plan->groupings->len; i++)
    ps_groups_merge(&partial->groups[i], &other->groups[i]);
  if (plan->records != NULL) ps_records_merge(&partial->records, &other->records);
  for (guint i = 0; i < PS_N_WORK_COUNTS; i++) partial->work[i] += other->work[i];
  ps_partial_free(other);
}

void ps_partial_drain(PsPartial *partial, PsPartial *other) {
  const PsPlan *plan = partial->run->plan;
  for (guint i = 0; i < plan->groupings->len; i++)
    if (!ps_groups_are_empty(&other->groups[i]))
      ps_groups_drain(&partial->groups[i], &other->groups[i]);
  if (plan->records != NULL) {
    ps_records_merge(&partial->records, &other->records);
    ps_top_find_last(&partial->records.top);
    ps_top_empty(&other->records.top);
  }
  for (guint i = 0; i < PS_N_WORK_COUNTS; i++) partial->work[i] += other->work[i];
  memset(other->work, 0, sizeof other->work);
}
