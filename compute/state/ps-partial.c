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

GBytes *ps_partial_to_bytes(PsPartial *partial) {
  const PsPlan *plan = partial->run->plan;
  GString *out = g_string_new(NULL);
  for (guint i = 0; i < plan->groupings->len; i++) ps_groups_put(&partial->groups[i], out);
  if (plan->records != NULL) ps_records_put(&partial->records, out);
  for (guint i = 0; i < PS_N_WORK_COUNTS; i++) ps_put_u64(out, partial->work[i]);
  return g_string_free_to_bytes(out);
}

gboolean ps_partial_merge_bytes(PsPartial *partial, GBytes *bytes, GError **error) {
  const PsPlan *plan = partial->run->plan;
  PsReader reader = {g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), FALSE};
  for (guint i = 0; i < plan->groupings->len; i++) ps_groups_take(&partial->groups[i], &reader);
  if (plan->records != NULL) ps_records_take(&partial->records, &reader);
  for (guint i = 0; i < PS_N_WORK_COUNTS; i++) partial->work[i] += ps_take_u64(&reader);
  return ps_reader_is_done(&reader) ||
         ps_fail(error, PS_ERROR_CORRUPT,
                 "a partial result does not fit its query; run the same release everywhere");
}
