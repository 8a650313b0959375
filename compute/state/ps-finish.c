/* The last step of a query: from merged states to ordered rows. */
#include <math.h>

#include "compute/state/ps-finish.h"
#include "compute/state/ps-overflow.h"
#include "compute/state/ps-ranking.h"

static long double magnitude_of(const PsValue *value) {
  return value->type.kind == PS_DOUBLE ? value->real : (long double)value->number;
}

/* A part and its whole have one type, so their scales cancel. */
static PsValue share_of(PsValue part, PsValue whole) {
  if (part.type.kind == PS_NULL || whole.type.kind == PS_NULL || magnitude_of(&whole) == 0)
    return (PsValue){0};
  if (!isfinite(magnitude_of(&whole))) return whole;
  return ps_value_double((double)(magnitude_of(&part) / magnitude_of(&whole)) + 0.0);
}

static PsValue show_metric(const PsPartial *partial, const PsGroups *groups, guint32 index,
                           guint metric) {
  const PsPlan *plan = partial->run->plan;
  PsValue value = ps_groups_metric_value(groups, index, metric);
  if (!ps_plan_metric(plan, metric)->is_share) return value;
  return share_of(value, ps_groups_metric_value(&partial->groups[plan->scope], 0, metric));
}

gboolean ps_finish_add_row(const PsPartial *partial, const PsValue *keys, guint n_keys,
                           const PsGroups *groups, guint32 index, PsRows *rows, GError **error) {
  gsize n_bytes = 0;
  for (guint k = 0; k < rows->names->len; k++) {
    PsValue value = k < n_keys ? keys[k] : show_metric(partial, groups, index, k - n_keys);
    if (ps_value_has_overflowed(&value))
      return ps_fail(error, PS_ERROR_LIMIT, "%s" PS_OVERFLOW_MESSAGE,
                     (const char *)rows->names->pdata[k]);
    ps_rows_add_cell(rows, &value);
    n_bytes += sizeof value + (value.type.kind == PS_TEXT ? strlen(value.text) : 0);
  }
  ps_budget_charge(&partial->run->budget, (gssize)n_bytes);
  return ps_run_check_now_and_then(partial->run, ps_rows_count(rows), error);
}

void ps_finish_add_metric_columns(const PsPlan *plan, PsRows *rows) {
  for (guint k = 0; k < plan->n_shown_metrics; k++)
    ps_rows_add_column(rows, ps_plan_metric(plan, k)->name,
                       ps_metric_kind(ps_plan_metric(plan, k)));
}

guint64 ps_finish_count(const PsGroups *groups, guint64 n_more) {
  if (groups->n_total == PS_TOTAL_UNKNOWN) return PS_TOTAL_UNKNOWN;
  guint64 n_total = MAX(groups->n_groups, groups->n_total) + n_more;
  return groups->run->plan->no_total && n_total > ps_grouping_n_wanted(groups->grouping)
             ? PS_TOTAL_UNKNOWN
             : n_total;
}

static PsRows *finish_groups(const PsPartial *partial, GError **error) {
  const PsGroups *groups = &partial->groups[0];
  const PsGrouping *grouping = groups->grouping;
  g_autoptr(GArray) ranked = ps_groups_rank(groups, grouping->order->len, error);
  if (ranked == NULL) return NULL;

  g_autoptr(PsRows) rows = ps_rows_new();
  rows->n_total = ps_finish_count(groups, 0);
  for (guint k = 0; k < groups->n_keys; k++)
    ps_rows_add_column(rows, ps_grouping_key(grouping, k)->name,
                       ps_grouping_key(grouping, k)->type.kind);
  ps_finish_add_metric_columns(partial->run->plan, rows);
  for (guint64 i = grouping->offset; i < ranked->len; i++) {
    guint32 index = g_array_index(ranked, guint32, i);
    PsValue keys[PS_MAX_KEYS];
    for (guint k = 0; k < groups->n_keys; k++) keys[k] = ps_groups_key_value(groups, index, k);
    if (!ps_finish_add_row(partial, keys, groups->n_keys, groups, index, rows, error)) return NULL;
  }
  return g_steal_pointer(&rows);
}

void ps_partial_explain(const PsPartial *partial, GString *out) {
  const PsRun *run = partial->run;
  const guint64 *work = partial->work;
  const PsChange *change = &run->view.version->change;
  ps_plan_explain(run->plan, out);
  g_string_append_printf(out,
                         "matched: %" G_GUINT64_FORMAT " of the %" G_GUINT64_FORMAT
                         " records of version %" G_GUINT64_FORMAT "\n",
                         work[PS_WORK_MATCHES], change->n_records, change->version);
  static const char *const ways[] = {
      [PS_WORK_PRUNED] = "pruned by partition", [PS_WORK_RULED_OUT] = "ruled out",
      [PS_WORK_SUMMARISED] = "from summaries",  [PS_WORK_PROBED] = "by a narrow pair",
      [PS_WORK_MASKED] = "by bitmaps",          [PS_WORK_CACHED] = "from the cache"};
  for (PsWorkCount way = PS_WORK_PRUNED; way <= PS_WORK_CACHED; way++)
    g_string_append_printf(out, "%s%" G_GUINT64_FORMAT " %s",
                           way == PS_WORK_PRUNED ? "segments: " : ", ", work[way], ways[way]);
  g_string_append_printf(out,
                         "\nread: %" G_GUINT64_FORMAT " stored rows, %" G_GUINT64_FORMAT
                         " bytes unpacked; the rest was in memory\nkernels: %s\n",
                         work[PS_WORK_READS], work[PS_WORK_BYTES_READ], run->kernels->name);
}

PsResult *ps_partial_finish(PsPartial *partial, GError **error) {
  const PsPlan *plan = partial->run->plan;
  g_autoptr(PsResult) result = ps_result_new();
  result->version = partial->run->view.version->change.version;
  result->rows = finish_groups(partial, error);
  if (result->rows == NULL || !ps_finish_facets(partial, result->facets, error)) return NULL;
  if (plan->records != NULL) {
    result->records = ps_records_fetch(&partial->records, error);
    if (result->records == NULL) return NULL;
    result->records->n_total = partial->work[PS_WORK_MATCHES];
  }
  return g_steal_pointer(&result);
}
