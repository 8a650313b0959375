/* The last step of a query: from merged states to ordered rows. */
#include <math.h>

#include "compute/state/ps-partial.h"

enum { ROWS_BETWEEN_CHECKS = 1024 };

/* Groups are sorted as pointers to their values of the metrics that order them. Keys are looked up
 * only to break ties. */
typedef struct {
  const PsGroups *groups;
  PsValue *values;
  guint stride;
} Ranking;

static guint32 index_of(const Ranking *ranking, const PsValue *values) {
  return (guint32)((values - ranking->values) / ranking->stride);
}

/* Nulls come last in either direction. */
static int compare_values(const PsValue *a, const PsValue *b, gboolean is_descending) {
  gboolean is_reversed = is_descending && a->type.kind != PS_NULL && b->type.kind != PS_NULL;
  return is_reversed ? ps_value_compare(b, a) : ps_value_compare(a, b);
}

static int compare_groups(gconstpointer left, gconstpointer right, gpointer data) {
  const Ranking *ranking = data;
  const PsValue *a = left, *b = right;
  const GArray *terms = ranking->groups->grouping->order;
  int order = 0;
  for (guint i = 0, n_metrics = 0; order == 0 && i < terms->len; i++) {
    const PsOrder *term = &g_array_index(terms, PsOrder, i);
    if (term->is_metric) {
      order = compare_values(&a[n_metrics], &b[n_metrics], term->is_descending);
      n_metrics++;
    } else {
      PsValue x = ps_groups_key_value(ranking->groups, index_of(ranking, a), term->index);
      PsValue y = ps_groups_key_value(ranking->groups, index_of(ranking, b), term->index);
      order = compare_values(&x, &y, term->is_descending);
    }
  }
  return order;
}

static gboolean check_now_and_then(const PsRun *run, guint64 row, GError **error) {
  return row % ROWS_BETWEEN_CHECKS != 0 || ps_run_check(run, g_get_monotonic_time(), error);
}

static gboolean rank_groups(const Ranking *ranking, PsTop *top, GError **error) {
  const PsGroups *groups = ranking->groups;
  const GArray *terms = groups->grouping->order;
  for (guint32 i = 0; i < groups->n_groups; i++) {
    PsValue *values = ranking->values + (gsize)i * ranking->stride, *next = values;
    for (guint k = 0; groups->n_groups > 1 && k < terms->len; k++)
      if (g_array_index(terms, PsOrder, k).is_metric)
        *next++ = ps_groups_metric_value(groups, i, g_array_index(terms, PsOrder, k).index);
    if (ps_top_wants(top, values)) ps_top_add(top, values);
    if (!check_now_and_then(groups->run, i, error)) return FALSE;
  }
  ps_top_settle(top);
  return TRUE;
}

static gboolean add_row(const PsGroups *groups, guint32 index, PsRows *rows, GError **error) {
  const PsPlan *plan = groups->run->plan;
  gsize n_bytes = 0;
  for (guint k = 0; k < groups->n_keys + plan->n_shown_metrics; k++) {
    PsValue value = k < groups->n_keys ? ps_groups_key_value(groups, index, k)
                                       : ps_groups_metric_value(groups, index, k - groups->n_keys);
    if (value.type.kind == PS_DOUBLE && !isfinite(value.real))
      return ps_fail(error, PS_ERROR_LIMIT,
                     "%s is too large for a double; leave out the largest values",
                     (const char *)rows->names->pdata[k]);
    ps_rows_add_cell(rows, &value);
    n_bytes += sizeof value + (value.type.kind == PS_TEXT ? strlen(value.text) : 0);
  }
  ps_budget_charge(&groups->run->budget, (gssize)n_bytes);
  return TRUE;
}

static PsRows *rows_for(const PsGroups *groups) {
  const PsPlan *plan = groups->run->plan;
  PsRows *rows = ps_rows_new();
  rows->n_total = groups->n_groups;
  for (guint k = 0; k < groups->n_keys; k++)
    ps_rows_add_column(rows, ps_grouping_key(groups->grouping, k)->name,
                       ps_grouping_key(groups->grouping, k)->type.kind);
  for (guint k = 0; k < plan->n_shown_metrics; k++) {
    const PsMetric *metric = &g_array_index(plan->metrics, PsMetric, k);
    ps_rows_add_column(rows, metric->name, ps_metric_kind(metric));
  }
  return rows;
}

static PsRows *finish_groups(const PsGroups *groups, GError **error) {
  const PsGrouping *grouping = groups->grouping;
  guint stride = MAX(grouping->order->len - groups->n_keys, 1);
  g_autofree PsValue *values = g_new(PsValue, (gsize)groups->n_groups * stride);
  ps_budget_charge(&groups->run->budget,
                   (gssize)((gsize)groups->n_groups * stride * sizeof *values));
  Ranking ranking = {groups, values, stride};
  g_auto(PsTop) top = {0};
  ps_top_init(&top, grouping->limit + grouping->offset, compare_groups, &ranking, NULL);
  if (!rank_groups(&ranking, &top, error)) return NULL;

  g_autoptr(PsRows) rows = rows_for(groups);
  for (guint64 i = grouping->offset; i < top.items->len; i++)
    if (!add_row(groups, index_of(&ranking, top.items->pdata[i]), rows, error) ||
        !check_now_and_then(groups->run, i + 1, error))
      return NULL;
  return g_steal_pointer(&rows);
}

static char *explain_run(const PsPartial *partial) {
  const PsRun *run = partial->run;
  const guint64 *work = partial->work;
  const PsChange *change = &run->view.version->change;
  GString *out = g_string_new(NULL);
  ps_plan_explain(run->plan, out);
  g_string_append_printf(out,
                         "matched: %" G_GUINT64_FORMAT " of the %" G_GUINT64_FORMAT
                         " records of version %" G_GUINT64_FORMAT "\n",
                         work[PS_WORK_MATCHES], change->n_records, change->version);
  static const char *const ways[] = {[PS_WORK_PRUNED] = "pruned by partition",
                                     [PS_WORK_RULED_OUT] = "ruled out",
                                     [PS_WORK_SUMMARISED] = "from summaries",
                                     [PS_WORK_PROBED] = "by a narrow pair",
                                     [PS_WORK_MASKED] = "by bitmaps"};
  for (PsWorkCount way = PS_WORK_PRUNED; way <= PS_WORK_MASKED; way++)
    g_string_append_printf(out, "%s%" G_GUINT64_FORMAT " %s",
                           way == PS_WORK_PRUNED ? "segments: " : ", ", work[way], ways[way]);
  g_string_append_printf(out,
                         "\nread: %" G_GUINT64_FORMAT " stored rows, %" G_GUINT64_FORMAT
                         " bytes unpacked; the rest was in memory\nkernels: %s\n",
                         work[PS_WORK_READS], work[PS_WORK_BYTES_READ], run->kernels->name);
  return g_string_free(out, FALSE);
}

PsResult *ps_partial_finish(PsPartial *partial, gboolean explain, GError **error) {
  const PsPlan *plan = partial->run->plan;
  g_autoptr(PsResult) result = ps_result_new();
  result->version = partial->run->view.version->change.version;
  for (guint i = 0; i < plan->groupings->len; i++) {
    PsRows *rows = finish_groups(&partial->groups[i], error);
    if (rows == NULL) return NULL;
    if (i == 0)
      result->rows = rows;
    else
      g_ptr_array_add(result->facets, rows);
  }
  if (plan->records != NULL) {
    result->records = ps_records_fetch(&partial->records, error);
    if (result->records == NULL) return NULL;
    result->records->n_total = partial->work[PS_WORK_MATCHES];
  }
  if (explain) result->plan = explain_run(partial);
  return g_steal_pointer(&result);
}
