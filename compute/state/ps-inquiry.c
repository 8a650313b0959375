/* The coordinator's side of an inquiry. Each grouping goes its own way through these asks, and most
 * end after the first:
 *
 *   BEST    perhaps once more, deeper
 *   NAMED   the candidates, if the cut left some of them incomplete
 *   ALL     if the cut proves nothing
 *   NAMED   the wanted groups, if only the states that order them were sent
 *   CLOSER  until each quantile's bin is one value wide
 *
 * A round's groups replace the earlier ones, so nothing is counted twice. */
#include "compute/state/ps-findings.h"

enum { SPARE_GROUPS = 256, N_BINS = 4096 };

/* How far one grouping has come. */
typedef struct {
  gboolean is_counted, has_gone_deeper;
  guint64 n_total;
  gboolean has_candidates; /* which are yet to be shown to beat @rest */
  double rest;
} Progress;

struct PsInquiry {
  PsBrief brief;
  Progress *progress; /* by grouping */
  PsPartial *known;   /* NULL before the first round ends */
  gssize base_bytes;  /* of the budget, when it began */
};

PsInquiry *ps_inquiry_new_tuned(PsRun *run, guint32 n_spare_groups, guint32 n_bins) {
  const PsPlan *plan = run->plan;
  PsInquiry *inquiry = g_new(PsInquiry, 1);
  *inquiry = (PsInquiry){.progress = g_new0(Progress, plan->groupings->len),
                         .base_bytes = run->budget.used_bytes};
  ps_brief_init(&inquiry->brief, run);
  inquiry->brief.is_first = TRUE;
  inquiry->brief.n_bins = n_bins;
  for (guint i = 0; i < plan->groupings->len; i++) {
    const PsGrouping *grouping = ps_plan_grouping(plan, i);
    guint64 n_wanted = MIN(ps_grouping_n_wanted(grouping), G_MAXUINT32);
    gboolean may_cut = grouping->keys->len > 0 && n_wanted < G_MAXUINT32;
    inquiry->brief.asks[i] = (PsAsk){may_cut ? PS_ASK_BEST : PS_ASK_ALL,
                                     may_cut && !plan->no_total ? PS_COUNT_CHEAPLY : PS_COUNT_NOT,
                                     2 * n_wanted + n_spare_groups, NULL};
  }
  return inquiry;
}

PsInquiry *ps_inquiry_new(PsRun *run) {
  return ps_inquiry_new_tuned(run, SPARE_GROUPS, N_BINS);
}

void ps_inquiry_free(PsInquiry *inquiry) {
  g_clear_pointer(&inquiry->known, ps_partial_free);
  ps_brief_clear(&inquiry->brief);
  g_free(inquiry->progress);
  g_free(inquiry);
}

void ps_inquiry_put_brief(const PsInquiry *inquiry, GString *out) {
  ps_brief_put(&inquiry->brief, out);
}

/* One grouping, at the end of a round. */
typedef struct {
  const PsBrief *brief;
  PsAsk *ask; /* the last, until it is changed to the next */
  Progress *progress;
  PsGroups *known;
  PsReport *report;
} Line;

static void ask_for(const Line *line, PsAskKind kind) {
  ps_ask_set(line->ask, kind, line->known->run, line->known->grouping);
}

static void ask_for_known(const Line *line) {
  ask_for(line, PS_ASK_NAMED);
  for (guint32 i = 0; i < line->known->n_groups; i++) {
    const PsGroup *group = ps_groups_at(line->known, i);
    ps_groups_find(line->ask->named, group->keys, group->missing);
  }
}

/* Returns: whether @n_total is set. */
static gboolean count_groups(const Line *line, guint64 *n_total) {
  PsCensus *census = &line->report->census;
  if (ps_ask_is_open(line->ask) && line->report->cuts.n_cuts == 0) {
    *n_total = line->known->n_groups;
  } else if (line->known->run->plan->no_total) {
    *n_total = PS_TOTAL_UNKNOWN;
  } else if (ps_groups_are_disjoint(line->known)) {
    *n_total = census->n_summed;
  } else {
    /* The nodes that did not cut sent their keys with their groups. */
    if (line->ask->counting == PS_COUNT_CHEAPLY && !census->has_digest)
      ps_census_list(census, line->known);
    return ps_census_count(census, n_total);
  }
  return TRUE;
}

/* Returns: whether the known groups are now complete, and include the wanted. If not, asks on. */
static gboolean judge_cut(const Line *line) {
  Progress *progress = line->progress;
  g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(guint32));
  PsCutVerdict verdict = ps_cut_judge(line->known, &line->report->cuts, chosen, &progress->rest);
  ps_groups_keep(line->known, chosen);
  if (verdict == PS_VERDICT_PROVEN) return TRUE;

  if (verdict == PS_VERDICT_LIKELY && chosen->len <= line->ask->depth * PS_DEEPER) {
    progress->has_candidates = TRUE;
    ask_for_known(line);
  } else if (verdict != PS_VERDICT_NO_CUT && !progress->has_gone_deeper) {
    progress->has_gone_deeper = TRUE;
    line->ask->depth *= PS_DEEPER;
  } else {
    ask_for(line, PS_ASK_ALL);
  }
  return FALSE;
}

/* The same, whatever was asked. After a safe cut, incomplete groups remain, but rank too low. */
static gboolean has_wanted_groups(const Line *line) {
  if (line->report->cuts.n_cuts > 0) return ps_cut_is_safe(line->known) || judge_cut(line);
  if (!line->progress->has_candidates) return TRUE;
  line->progress->has_candidates = FALSE;
  if (ps_cut_confirm(line->known, line->progress->rest)) return TRUE;
  ask_for(line, PS_ASK_ALL);
  return FALSE;
}

static guint count_terms_before_quantile(const PsGroups *groups) {
  const GArray *order = groups->grouping->order;
  for (guint i = 0; i < order->len; i++) {
    const PsOrder *term = &g_array_index(order, PsOrder, i);
    if (term->is_metric && ps_plan_metric(groups->run->plan, term->index)->function == PS_QUANTILE)
      return i;
  }
  return order->len;
}

static gboolean has_quantile(const PsPlan *plan) {
  for (guint k = 0; k < plan->accumulators->len; k++)
    if (ps_plan_accumulator(plan, k)->kind == PS_GATHER_SAMPLES) return TRUE;
  return FALSE;
}

static gboolean drop_unwanted(PsGroups *groups, GError **error) {
  if (groups->n_groups <= ps_grouping_n_wanted(groups->grouping)) return TRUE;
  g_autoptr(GArray) chosen = ps_groups_rank(groups, count_terms_before_quantile(groups), error);
  if (chosen != NULL) ps_groups_keep(groups, chosen);
  return chosen != NULL;
}

/* Asks about the bins that hold a quantile, if any is wider than one value. */
static void ask_closer(const Line *line) {
  const PsGroups *known = line->known;
  const PsPlan *plan = known->run->plan;
  ask_for(line, PS_ASK_NOTHING);
  for (guint k = 0; k < plan->metrics->len; k++) {
    const PsMetric *metric = ps_plan_metric(plan, k);
    for (guint32 i = 0; metric->function == PS_QUANTILE && i < known->n_groups; i++) {
      const PsSamples *samples = ps_groups_state(known, i, metric->accumulator);
      if (samples->bins.shift == 0) continue;
      if (line->ask->kind == PS_ASK_NOTHING) ask_for(line, PS_ASK_CLOSER);
      PsGroups *named = line->ask->named;
      const PsGroup *group = ps_groups_at(known, i);
      guint32 index = ps_groups_find(named, group->keys, group->missing);
      ps_samples_pick(samples, metric->level, ps_groups_state(named, index, metric->accumulator));
    }
  }
}

static PsBins *bins_of(const PsGroups *groups, guint32 index, guint accumulator) {
  return &((PsSamples *)ps_groups_state(groups, index, accumulator))->bins;
}

/* Returns: FALSE if @found is no answer to the ask. */
static gboolean refine(const Line *line, const PsGroups *found) {
  const PsGroups *named = line->ask->named;
  for (guint32 i = 0, in_known, in_found; i < named->n_groups; i++) {
    if (!ps_groups_look_up(line->known, ps_groups_at(named, i), &in_known) ||
        !ps_groups_look_up(found, ps_groups_at(named, i), &in_found))
      return FALSE;
    for (guint k = 0; k < named->run->plan->accumulators->len; k++)
      if (ps_groups_have(named, PS_DETAIL_SAMPLES, k) && !ps_bins_are_empty(bins_of(named, i, k)) &&
          !ps_bins_refine(bins_of(line->known, in_known, k), bins_of(named, i, k),
                          bins_of(found, in_found, k)))
        return FALSE;
  }
  return TRUE;
}

/* The same. */
static gboolean learn(const Line *line, PsGroups *found) {
  if (line->ask->kind == PS_ASK_NOTHING) return TRUE;
  if (line->ask->kind == PS_ASK_CLOSER) return refine(line, found);
  PsGroups earlier = *line->known;
  *line->known = *found;
  *found = earlier;
  return line->ask->kind != PS_ASK_NAMED || line->known->n_groups == line->ask->named->n_groups;
}

static gboolean choose_ask(const Line *line, GError **error) {
  if (line->ask->kind == PS_ASK_NOTHING || !has_wanted_groups(line)) return TRUE;
  gboolean may_need_more = line->report->is_lean || has_quantile(line->known->run->plan);
  if (may_need_more && line->ask->kind != PS_ASK_CLOSER && !drop_unwanted(line->known, error))
    return FALSE;
  if (line->report->is_lean)
    ask_for_known(line);
  else
    ask_closer(line);
  return TRUE;
}

static gboolean advance(const Line *line, PsGroups *found, GError **error) {
  Progress *progress = line->progress;
  if (!learn(line, found)) return ps_brief_fail(line->brief, error);
  if (!progress->is_counted) progress->is_counted = count_groups(line, &progress->n_total);
  if (!progress->is_counted && line->ask->counting == PS_COUNT_BY_LIST)
    return ps_brief_fail(line->brief, error);
  if (!choose_ask(line, error)) return FALSE;
  line->known->n_total = progress->n_total;
  line->ask->counting =
      progress->is_counted || line->ask->kind == PS_ASK_ALL ? PS_COUNT_NOT : PS_COUNT_BY_LIST;
  return TRUE;
}

/* States are not credited when they are freed, so rounds would add up to more than any one holds.
 */
static void charge_only_known(const PsInquiry *inquiry) {
  PsRun *run = inquiry->brief.run;
  gssize n_bytes = inquiry->base_bytes;
  for (guint i = 0; i < run->plan->groupings->len; i++) {
    const PsGroups *named = inquiry->brief.asks[i].named;
    n_bytes += (gssize)(ps_groups_measure(&inquiry->known->groups[i]) +
                        (named != NULL ? ps_groups_measure(named) : 0));
  }
  ps_budget_charge(&run->budget, n_bytes - run->budget.used_bytes);
}

gboolean ps_inquiry_conclude(PsInquiry *inquiry, PsFindings *findings, PsPartial **conclusion,
                             GError **error) {
  g_autoptr(PsFindings) owned = findings;
  PsBrief *brief = &inquiry->brief;
  *conclusion = NULL;
  PsPartial *found = ps_findings_close(owned);
  g_autoptr(PsPartial) spent = brief->is_first ? NULL : found;
  if (brief->is_first) inquiry->known = found;
  brief->is_first = FALSE;

  gboolean is_settled = TRUE;
  for (guint i = 0; i < brief->run->plan->groupings->len; i++) {
    Line line = {brief, &brief->asks[i], &inquiry->progress[i], &inquiry->known->groups[i],
                 &owned->reports[i]};
    if (!advance(&line, &found->groups[i], error)) return FALSE;
    is_settled &= line.ask->kind == PS_ASK_NOTHING && line.progress->is_counted;
  }
  if (!ps_run_check(brief->run, g_get_monotonic_time(), error)) return FALSE;
  if (is_settled)
    *conclusion = g_steal_pointer(&inquiry->known);
  else
    charge_only_known(inquiry);
  return TRUE;
}
