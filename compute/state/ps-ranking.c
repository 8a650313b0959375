#include "compute/state/ps-ranking.h"

#include "compute/state/ps-natural.h"
#include "compute/state/ps-top.h"

/* Groups are sorted as pointers to their values of the metrics that order them. Keys are looked up
 * only to break ties. */
typedef struct {
  const PsGroups *groups;
  const PsOrder *terms;
  guint n_terms;
  PsValue *values;
  guint stride;
} Ranking;

static guint32 index_of(const Ranking *ranking, const PsValue *values) {
  return (guint32)((values - ranking->values) / ranking->stride);
}

static PsValue *values_of(const Ranking *ranking, guint32 index) {
  return ranking->values + (gsize)index * ranking->stride;
}

int ps_order_compare(const PsOrder *term, const PsValue *a, const PsValue *b) {
  if (a->type.kind == PS_NULL || b->type.kind == PS_NULL) return ps_value_compare(a, b);
  const PsValue *first = term->is_descending ? b : a, *second = term->is_descending ? a : b;
  return term->is_natural && a->type.kind == PS_TEXT ? ps_natural_compare(first->text, second->text)
                                                     : ps_value_compare(first, second);
}

static int compare_terms(const Ranking *ranking, const PsValue *a, const PsValue *b) {
  int order = 0;
  for (guint i = 0, n_metrics = 0; order == 0 && i < ranking->n_terms; i++) {
    const PsOrder *term = &ranking->terms[i];
    if (term->is_metric) {
      order = ps_order_compare(term, &a[n_metrics], &b[n_metrics]);
      n_metrics++;
    } else {
      PsValue x = ps_groups_key_value(ranking->groups, index_of(ranking, a), term->index);
      PsValue y = ps_groups_key_value(ranking->groups, index_of(ranking, b), term->index);
      order = ps_order_compare(term, &x, &y);
    }
  }
  return order;
}

static int compare_groups(gconstpointer a, gconstpointer b, gpointer ranking) {
  int order = compare_terms(ranking, a, b);
  return order != 0 ? order : (a > b) - (a < b);
}

static gboolean find_top(const Ranking *ranking, PsTop *top, GError **error) {
  const PsGroups *groups = ranking->groups;
  for (guint32 i = 0; i < groups->n_groups; i++) {
    PsValue *values = values_of(ranking, i), *next = values;
    for (guint k = 0; groups->n_groups > 1 && k < ranking->n_terms; k++)
      if (ranking->terms[k].is_metric)
        *next++ = ps_groups_metric_value(groups, i, ranking->terms[k].index);
    if (ps_top_wants(top, values)) ps_top_add(top, values);
    if (!ps_run_check_now_and_then(groups->run, i, error)) return FALSE;
  }
  ps_top_settle(top);
  return TRUE;
}

static void add_ties(const Ranking *ranking, const PsValue *last, GArray *indexes) {
  for (guint32 i = index_of(ranking, last) + 1; i < ranking->groups->n_groups; i++)
    if (compare_terms(ranking, values_of(ranking, i), last) == 0) g_array_append_val(indexes, i);
}

GArray *ps_groups_rank(const PsGroups *groups, guint n_terms, GError **error) {
  const GArray *order = groups->grouping->order;
  guint stride = MAX(order->len - groups->n_keys, 1);
  g_autofree PsValue *values = g_new(PsValue, (gsize)groups->n_groups * stride);
  ps_budget_charge(&groups->run->budget,
                   (gssize)((gsize)groups->n_groups * stride * sizeof *values));
  Ranking ranking = {groups, (const PsOrder *)order->data, n_terms, values, stride};
  g_auto(PsTop) top = {0};
  ps_top_init(&top, ps_grouping_n_wanted(groups->grouping), compare_groups, &ranking, NULL);
  if (!find_top(&ranking, &top, error)) return NULL;

  GArray *indexes = g_array_sized_new(FALSE, FALSE, sizeof(guint32), top.items->len);
  for (guint i = 0; i < top.items->len; i++)
    g_array_append_vals(indexes, &(guint32){index_of(&ranking, top.items->pdata[i])}, 1);
  if (n_terms < order->len && top.last != NULL) add_ties(&ranking, top.last, indexes);
  return indexes;
}
