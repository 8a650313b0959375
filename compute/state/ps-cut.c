#include "compute/state/ps-cut.h"

#include <math.h>

#include "compute/state/ps-select.h"
#include "compute/state/ps-wire.h"

/* Scores are rounded to doubles, so bounds are widened by this part of their terms. */
#define ROUNDING 1e-12

/* Below 0, a sum sinks with each node that adds to it. So the best must be this many times nearer
 * to 0 than the ceiling for a node to cut, and this many for a group to be asked about. */
enum { SINKING_CUT_FACTOR = 4, SINKING_CANDIDATE_FACTOR = 2 };

/* What a group's scores on the nodes say of its score over all. */
typedef enum { UNBOUNDED, AT_MOST_THEIR_SUM, AT_MOST_THE_HIGHEST } Bound;

static const PsOrder *term_at(const PsGroups *groups, guint index) {
  return &g_array_index(groups->grouping->order, PsOrder, index);
}

static Bound bound_of(const PsGroups *groups) {
  const PsOrder *term = term_at(groups, 0);
  const PsMetric *metric = ps_plan_metric(groups->run->plan, term->index);
  switch (metric->function) {
    case PS_COUNT_DISTINCT:
      return term->is_descending ? AT_MOST_THEIR_SUM : UNBOUNDED;
    case PS_COUNT_RECORDS:
    case PS_COUNT:
    case PS_SUM:
      return AT_MOST_THEIR_SUM;
    case PS_AVG:
    case PS_MIN:
    case PS_MAX:
      return metric->column->type.kind != PS_TEXT ? AT_MOST_THE_HIGHEST : UNBOUNDED;
    default:
      return UNBOUNDED;
  }
}

static double score_of(const PsGroups *groups, guint32 index) {
  const PsOrder *term = term_at(groups, 0);
  PsValue value = ps_groups_metric_value(groups, index, term->index);
  if (value.type.kind == PS_NULL) return -INFINITY;
  double score = value.type.kind == PS_DOUBLE ? value.real : (double)value.number;
  return term->is_descending ? score : -score;
}

/* Returns: (transfer full): each group's score, as an ordinal. */
static PsValueRun *list_scores(const PsGroups *groups) {
  PsValueRun *scores = g_malloc(sizeof *scores + groups->n_groups * sizeof(gint64));
  *scores = (PsValueRun){NULL, groups->n_groups, groups->n_groups};
  for (guint32 i = 0; i < groups->n_groups; i++)
    scores->values[i] = ps_ordinal_from_double(score_of(groups, i));
  return scores;
}

static double score_at(const PsValueRun *scores, guint32 index) {
  return ps_ordinal_to_double(scores->values[index]);
}

/* @place counts from 1. */
static double nth_best(const PsGroups *groups, const PsValueRun *scores, guint64 place) {
  if (place > scores->n_values) return -INFINITY;
  gint64 ordinal, next;
  ps_select_neighbours(groups->run->kernels, scores, scores->n_values, scores->n_values - place,
                       &ordinal, &next);
  return ps_ordinal_to_double(ordinal);
}

static double last_wanted(const PsGroups *groups, const PsValueRun *scores) {
  return nth_best(groups, scores, ps_grouping_n_wanted(groups->grouping));
}

static PsCeilings ceiling_of(double score) {
  return (PsCeilings){score, MAX(score, 0)};
}

static PsCeilings join_ceilings(PsCeilings a, PsCeilings b) {
  return (PsCeilings){MAX(a.highest, b.highest), a.sum + b.sum};
}

static void add_cuts(PsGroupCuts *cuts, PsGroupCuts other) {
  if (cuts->n_cuts > 0)
    other =
        (PsGroupCuts){cuts->n_cuts + other.n_cuts, join_ceilings(cuts->ceilings, other.ceilings),
                      join_ceilings(cuts->deeper, other.deeper)};
  *cuts = other;
}

void ps_group_cuts_put(const PsGroupCuts *cuts, GString *out) {
  ps_wire_put(out, cuts->n_cuts);
  if (cuts->n_cuts == 0) return;
  ps_put(out, &cuts->ceilings, sizeof cuts->ceilings);
  ps_put(out, &cuts->deeper, sizeof cuts->deeper);
}

void ps_group_cuts_take(PsGroupCuts *cuts, PsReader *reader) {
  PsGroupCuts other = {.n_cuts = (guint32)ps_wire_take_up_to(reader, G_MAXUINT16)};
  if (other.n_cuts == 0) return;
  ps_take(reader, &other.ceilings, sizeof other.ceilings);
  ps_take(reader, &other.deeper, sizeof other.deeper);
  add_cuts(cuts, other);
}

static gboolean is_grouped_by(const PsGroups *groups, guint32 column) {
  for (guint k = 0; k < groups->n_keys; k++) {
    const PsKey *key = ps_grouping_key(groups->grouping, k);
    if (key->column->id == column && ps_key_is_column(key)) return TRUE;
  }
  return FALSE;
}

gboolean ps_groups_are_disjoint(const PsGroups *groups) {
  const GArray *key = groups->run->plan->schema->key;
  for (guint i = 0; i < key->len; i++)
    if (!is_grouped_by(groups, g_array_index(key, guint32, i))) return FALSE;
  return key->len > 0;
}

/* How many of the order's first terms have the same value on a node as over all. */
static guint count_local_terms(const PsGroups *groups) {
  guint n_terms = groups->grouping->order->len, n_local = 0;
  if (ps_groups_are_disjoint(groups)) return n_terms;
  while (n_local < n_terms && !term_at(groups, n_local)->is_metric) n_local++;
  return n_local;
}

gboolean ps_cut_is_safe(const PsGroups *groups) {
  return ps_grouping_n_wanted(groups->grouping) == 0 || count_local_terms(groups) > 0;
}

static GArray *choose_safely(const PsGroups *groups, PsGroupCuts *cuts) {
  g_autoptr(GArray) chosen = ps_groups_rank(groups, count_local_terms(groups), NULL);
  if (chosen == NULL || chosen->len == groups->n_groups) return NULL;
  add_cuts(cuts, (PsGroupCuts){.n_cuts = 1});
  return g_steal_pointer(&chosen);
}

static gboolean sinks(Bound bound, double ceiling) {
  return bound == AT_MOST_THEIR_SUM && ceiling < 0;
}

static GArray *choose_by_score(PsGroups *groups, guint64 depth, PsGroupCuts *cuts) {
  g_autofree PsValueRun *scores = list_scores(groups);
  double ceiling = nth_best(groups, scores, depth + 1);
  /* Where the best do not stand out, no proof is to be expected. */
  double to_beat = sinks(bound_of(groups), ceiling) ? ceiling / SINKING_CUT_FACTOR : ceiling;
  if (last_wanted(groups, scores) <= to_beat) return NULL;

  GArray *chosen = g_array_new(FALSE, FALSE, sizeof(guint32));
  for (guint32 i = 0; i < groups->n_groups; i++) {
    if (score_at(scores, i) <= ceiling) continue;
    ps_groups_at(groups, i)->n_cuts = 1;
    g_array_append_val(chosen, i);
  }
  double deeper = ps_groups_are_many(groups, depth * PS_DEEPER)
                      ? nth_best(groups, scores, depth * PS_DEEPER + 1)
                      : -INFINITY;
  add_cuts(cuts, (PsGroupCuts){1, ceiling_of(ceiling), ceiling_of(deeper)});
  return chosen;
}

GArray *ps_cut_choose(PsGroups *groups, guint64 depth, PsGroupCuts *cuts) {
  if (!ps_groups_are_many(groups, depth)) return NULL;
  if (ps_cut_is_safe(groups)) return choose_safely(groups, cuts);
  return bound_of(groups) != UNBOUNDED ? choose_by_score(groups, depth, cuts) : NULL;
}

/* The most that a group can score, which has @score so far and may have been left out of @n_cuts.
 */
static double best_case(Bound bound, double score, guint32 n_cuts, PsCeilings ceilings) {
  /* A part that is missing adds 0 at worst, but a group needs one part to have a score at all. */
  if (bound == AT_MOST_THE_HIGHEST || (score == -INFINITY && sinks(bound, ceilings.highest))) {
    double highest = MAX(score, ceilings.highest);
    return isfinite(highest) ? highest + fabs(highest) * ROUNDING : highest;
  }
  double known = score == -INFINITY ? 0 : score;
  double unknown = MIN(ceilings.sum, n_cuts * MAX(ceilings.highest, 0));
  return known + unknown + (fabs(known) + unknown) * ROUNDING;
}

static guint32 count_silent(const PsGroups *groups, guint32 index, const PsGroupCuts *cuts) {
  return cuts->n_cuts - MIN(ps_groups_at(groups, index)->n_cuts, cuts->n_cuts);
}

/* Returns: a score that the wanted groups are sure to reach, going by the complete ones. */
static double find_assured(const PsGroups *groups, const PsValueRun *scores,
                           const PsGroupCuts *cuts) {
  g_autofree PsValueRun *complete =
      g_memdup2(scores, sizeof *scores + scores->n_values * sizeof(gint64));
  complete->n_values = 0;
  for (guint32 i = 0; i < groups->n_groups; i++)
    if (count_silent(groups, i, cuts) == 0)
      complete->values[complete->n_values++] = scores->values[i];
  return last_wanted(groups, complete);
}

PsCutVerdict ps_cut_judge(const PsGroups *groups, const PsGroupCuts *cuts, GArray *chosen,
                          double *rest) {
  Bound bound = bound_of(groups);
  if (bound == UNBOUNDED) return PS_VERDICT_NO_CUT;
  g_autofree PsValueRun *scores = list_scores(groups);
  *rest = best_case(bound, -INFINITY, cuts->n_cuts, cuts->ceilings);
  double bar = find_assured(groups, scores, cuts);
  gboolean is_proven = *rest < bar;
  /* Only a guess, since the missing parts can lower a score. */
  if (!is_proven) bar = last_wanted(groups, scores);
  if (!(*rest < bar))
    return best_case(bound, -INFINITY, cuts->n_cuts, cuts->deeper) < bar ? PS_VERDICT_GO_DEEPER
                                                                         : PS_VERDICT_NO_CUT;
  if (!is_proven && sinks(bound, *rest)) bar = MIN(bar, *rest / SINKING_CANDIDATE_FACTOR);
  for (guint32 i = 0; i < groups->n_groups; i++) {
    guint32 n_silent = count_silent(groups, i, cuts);
    double score = score_at(scores, i);
    if (n_silent > 0) score = best_case(bound, score, n_silent, cuts->ceilings);
    if (score < bar) {
      *rest = MAX(*rest, score);
    } else {
      g_array_append_val(chosen, i);
      is_proven &= n_silent == 0;
    }
  }
  return is_proven ? PS_VERDICT_PROVEN : PS_VERDICT_LIKELY;
}

gboolean ps_cut_confirm(const PsGroups *groups, double rest) {
  g_autofree PsValueRun *scores = list_scores(groups);
  return last_wanted(groups, scores) > rest;
}
