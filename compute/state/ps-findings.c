/* A node's side of an inquiry. */
#include "compute/state/ps-findings.h"

#include "compute/state/ps-wire.h"

enum {
  RARE_RECORDS = 3,  /* a group with no more is likely to be missing from some node */
  MOST_SHARERS = 16, /* how many groups may have to share a brief's number of bins */
  CLOSER_FACTOR = 4, /* how many times that number are allowed where it can spare a round */
};

PsFindings *ps_findings_new(PsRun *run, PsReader *brief, GError **error) {
  g_autoptr(PsFindings) findings = g_new0(PsFindings, 1);
  findings->reports = g_new0(PsReport, run->plan->groupings->len);
  ps_brief_init(&findings->brief, run);
  ps_brief_take(&findings->brief, brief);
  if (!brief->failed) return g_steal_pointer(&findings);
  ps_brief_fail(&findings->brief, error);
  return NULL;
}

static guint count_groupings(const PsFindings *findings) {
  return findings->brief.run->plan->groupings->len;
}

void ps_findings_free(PsFindings *findings) {
  for (guint i = 0; i < count_groupings(findings); i++)
    ps_census_clear(&findings->reports[i].census);
  g_clear_pointer(&findings->own, ps_partial_free);
  g_clear_pointer(&findings->merged, ps_partial_free);
  ps_brief_clear(&findings->brief);
  g_free(findings->reports);
  g_free(findings);
}

void ps_findings_add(PsFindings *findings, PsPartial *scanned) {
  if (findings->own != NULL) ps_partial_merge(scanned, findings->own);
  findings->own = scanned;
}

static PsPartial *need_merged(PsFindings *findings) {
  if (findings->merged == NULL) findings->merged = ps_partial_new(findings->brief.run);
  return findings->merged;
}

static void merge_own(PsFindings *findings) {
  if (findings->merged != NULL) ps_partial_merge(findings->own, findings->merged);
  findings->merged = g_steal_pointer(&findings->own);
}

/* Enough to halve each of the two bins that a metric can ask about, so every round gains. */
static gsize count_closer_bins(const PsBrief *brief) {
  return (gsize)CLOSER_FACTOR * MAX(brief->n_bins, brief->run->plan->metrics->len);
}

static gsize count_bins(const PsBrief *brief, const PsAsk *ask, const PsGroups *groups) {
  if (ask->kind == PS_ASK_CLOSER) return count_closer_bins(brief);
  return MAX(brief->n_bins / CLAMP(groups->n_groups, 1, MOST_SHARERS), 2);
}

static void look_closer(const PsBrief *brief, PsGroups *groups, guint32 index,
                        const PsGroups *named, guint32 named_index) {
  for (guint k = 0; k < brief->run->plan->accumulators->len; k++)
    if (ps_groups_have(groups, PS_DETAIL_SAMPLES, k))
      ps_samples_bin(ps_groups_state(groups, index, k),
                     &((PsSamples *)ps_groups_state(named, named_index, k))->bins,
                     count_closer_bins(brief), &brief->run->budget);
}

/* Answers an ask that is not open. */
static void keep_named(const PsBrief *brief, const PsAsk *ask, PsGroups *groups) {
  g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(guint32));
  for (guint32 i = 0, index; ask->named != NULL && i < ask->named->n_groups; i++) {
    if (!ps_groups_look_up(groups, ps_groups_at(ask->named, i), &index)) continue;
    g_array_append_val(chosen, index);
    if (ask->kind == PS_ASK_CLOSER) look_closer(brief, groups, index, ask->named, i);
  }
  ps_groups_keep(groups, chosen);
}

static gboolean has_rare_group(const PsGroups *groups) {
  for (guint32 i = 0; i < groups->n_groups; i++)
    if (ps_groups_at(groups, i)->n_records <= RARE_RECORDS) return TRUE;
  return FALSE;
}

static void count_cheaply(PsCensus *census, const PsGroups *groups, gboolean is_cut) {
  if (!is_cut || ps_groups_are_disjoint(groups))
    ps_census_note(census, groups);
  else if (has_rare_group(groups))
    ps_census_list(census, groups);
  else
    ps_census_digest(census, groups);
}

/* Whether the states that do not order many groups are worth a round of their own, for the few that
 * are wanted. Quantiles may need more rounds before that is known. */
static gboolean is_worth_leaning(const PsGroups *groups, gboolean is_cut) {
  const PsPlan *plan = groups->run->plan;
  PsGatherKind heaviest_spare = PS_GATHER_COUNT;
  for (guint k = 0; k < plan->accumulators->len; k++) {
    PsGatherKind kind = ps_plan_accumulator(plan, k)->kind;
    if (!ps_groups_have(groups, PS_DETAIL_ORDER, k))
      heaviest_spare = MAX(heaviest_spare, kind);
    else if (kind == PS_GATHER_SAMPLES)
      return FALSE;
  }
  return heaviest_spare > (is_cut ? PS_GATHER_EXTREMES : PS_GATHER_SUM) && !ps_cut_is_safe(groups);
}

/* Answers an open ask. */
static void keep_best(const PsAsk *ask, PsGroups *groups, PsReport *report) {
  g_autoptr(GArray) chosen =
      ask->kind == PS_ASK_BEST ? ps_cut_choose(groups, ask->depth, &report->cuts) : NULL;
  if (ask->counting == PS_COUNT_CHEAPLY) count_cheaply(&report->census, groups, chosen != NULL);
  if (ps_groups_are_many(groups, ask->depth))
    report->is_lean |= is_worth_leaning(groups, chosen != NULL);
  if (chosen != NULL) ps_groups_keep(groups, chosen);
}

/* The coordinator's own groups cost nothing to keep, and make its bounds tighter. */
static void keep_all(const PsAsk *ask, const PsGroups *groups, PsReport *report) {
  if (ask->counting != PS_COUNT_CHEAPLY) return;
  if (report->census.has_digest)
    ps_census_digest(&report->census, groups);
  else
    ps_census_note(&report->census, groups);
}

static void answer_with_own(PsFindings *findings, gboolean must_travel) {
  if (findings->own == NULL) return;
  for (guint i = 0; i < count_groupings(findings); i++) {
    const PsAsk *ask = &findings->brief.asks[i];
    PsGroups *groups = &findings->own->groups[i];
    PsReport *report = &findings->reports[i];
    if (ask->counting == PS_COUNT_BY_LIST) ps_census_list(&report->census, groups);
    if (!ps_ask_is_open(ask))
      keep_named(&findings->brief, ask, groups);
    else if (must_travel)
      keep_best(ask, groups, report);
    else
      keep_all(ask, groups, report);
  }
  merge_own(findings);
}

static PsDetail detail_of(const PsAsk *ask, gboolean is_lean) {
  return ask->kind == PS_ASK_CLOSER ? PS_DETAIL_SAMPLES : is_lean ? PS_DETAIL_ORDER : PS_DETAIL_ALL;
}

static void put_groups(const PsBrief *brief, const PsAsk *ask, PsGroups *groups, PsDetail detail,
                       GString *out) {
  gsize n_bins = count_bins(brief, ask, groups);
  for (guint k = 0; k < brief->run->plan->accumulators->len; k++) {
    if (!ps_groups_have(groups, PS_DETAIL_SAMPLES, k) || !ps_groups_have(groups, detail, k))
      continue;
    for (guint32 i = 0; i < groups->n_groups; i++) {
      PsSamples *samples = ps_groups_state(groups, i, k);
      ps_samples_bin(samples, NULL, n_bins, &brief->run->budget);
      ps_bins_settle(&samples->bins, n_bins);
    }
  }
  ps_groups_put(groups, detail, out);
}

void ps_findings_put(PsFindings *findings, GString *out) {
  const PsBrief *brief = &findings->brief;
  answer_with_own(findings, TRUE);
  PsPartial *partial = need_merged(findings);
  for (guint i = 0; i < count_groupings(findings); i++) {
    const PsAsk *ask = &brief->asks[i];
    const PsReport *report = &findings->reports[i];
    if (ask->counting != PS_COUNT_NOT) ps_census_put(&report->census, out);
    if (ask->kind == PS_ASK_BEST) ps_group_cuts_put(&report->cuts, out);
    if (ps_ask_is_open(ask)) ps_wire_put(out, (guint64)report->is_lean);
    if (ask->kind != PS_ASK_NOTHING)
      put_groups(brief, ask, &partial->groups[i], detail_of(ask, report->is_lean), out);
  }
  if (!brief->is_first) return;
  if (brief->run->plan->records != NULL) ps_records_put(&partial->records, out);
  for (guint i = 0; i < PS_N_WORK_COUNTS; i++) ps_put_u64(out, partial->work[i]);
}

static void take_grouping(const PsAsk *ask, PsGroups *groups, PsReport *report, PsReader *reply) {
  if (ask->counting != PS_COUNT_NOT) ps_census_take(&report->census, reply, &groups->run->budget);
  if (ask->kind == PS_ASK_BEST) ps_group_cuts_take(&report->cuts, reply);
  gboolean is_lean = ps_ask_is_open(ask) && ps_wire_take_up_to(reply, TRUE);
  report->is_lean |= is_lean;
  if (ask->kind != PS_ASK_NOTHING) ps_groups_take(groups, detail_of(ask, is_lean), reply);
}

gboolean ps_findings_take(PsFindings *findings, PsReader *reply, GError **error) {
  const PsBrief *brief = &findings->brief;
  PsPartial *partial = need_merged(findings);
  for (guint i = 0; i < count_groupings(findings); i++)
    take_grouping(&brief->asks[i], &partial->groups[i], &findings->reports[i], reply);
  if (brief->is_first) {
    if (brief->run->plan->records != NULL) ps_records_take(&partial->records, reply);
    for (guint i = 0; i < PS_N_WORK_COUNTS; i++) partial->work[i] += ps_take_u64(reply);
  }
  return ps_reader_is_done(reply) ? ps_run_check(brief->run, g_get_monotonic_time(), error)
                                  : ps_brief_fail(brief, error);
}

/* Leaves each quantile's state with either values or settled bins. */
static void settle_samples(const PsBrief *brief, PsGroups *groups) {
  for (guint k = 0; k < brief->run->plan->accumulators->len; k++) {
    for (guint32 i = 0; ps_groups_have(groups, PS_DETAIL_SAMPLES, k) && i < groups->n_groups; i++) {
      PsSamples *samples = ps_groups_state(groups, i, k);
      if (ps_bins_are_empty(&samples->bins)) continue;
      ps_samples_bin(samples, NULL, count_closer_bins(brief), &brief->run->budget);
      ps_bins_settle(&samples->bins, G_MAXSIZE);
    }
  }
}

PsPartial *ps_findings_close(PsFindings *findings) {
  answer_with_own(findings, FALSE);
  PsPartial *partial = need_merged(findings);
  for (guint i = 0; i < count_groupings(findings); i++)
    settle_samples(&findings->brief, &partial->groups[i]);
  return g_steal_pointer(&findings->merged);
}
