#include "compute/scan/ps-totals.h"

typedef enum {
  BY_MATCH_COUNT, /* a count of a column that every record has once */
  BY_CODES,
  BY_VALUES,
} Method;

typedef struct {
  Method method;
  const PsInput *input;
  PsCodeMoments codes;
} Total;

typedef struct {
  PsGroups *groups;
  guint32 index;
} Target;

struct PsTotals {
  Total *by_accumulator;
  guint n_accumulators;
  Target *targets;
  guint n_targets;
};

static Method method_for(PsGatherKind kind, const PsSegmentColumn *column) {
  if (kind == PS_GATHER_COUNT && !ps_column_is_list(column) && !ps_column_has_gaps(column))
    return BY_MATCH_COUNT;
  return ps_codes_suffice(kind, column) ? BY_CODES : BY_VALUES;
}

static guint find_targets(const PsBatch *batch, const PsGrid *grids, guint n_grids,
                          Target *targets) {
  guint n_targets = 0;
  for (guint i = 0; i < n_grids; i++) {
    targets[n_targets] = (Target){grids[i].groups, ps_grid_find_group(&grids[i], batch, 0)};
    n_targets += targets[n_targets].index != PS_NO_GROUP;
  }
  return n_targets;
}

PsTotals *ps_totals_new(PsBatch *batch, const PsGrid *grids, guint n_grids) {
  PsArena *arena = batch->worker->arena;
  const PsPlan *plan = batch->worker->run->plan;
  PsTotals *totals = ps_arena_new(arena, PsTotals, 1);
  *totals = (PsTotals){ps_arena_new(arena, Total, plan->accumulators->len), plan->accumulators->len,
                       ps_arena_new(arena, Target, n_grids), 0};
  totals->n_targets = find_targets(batch, grids, n_grids, totals->targets);
  for (guint i = 0; i < totals->n_accumulators; i++) {
    const PsAccumulator *accumulator = ps_plan_accumulator(plan, i);
    PsInput *input = batch->inputs[accumulator->input];
    totals->by_accumulator[i] =
        (Total){method_for(accumulator->kind, &input->column), input, PS_NO_CODE_MOMENTS};
    if (totals->by_accumulator[i].method != BY_MATCH_COUNT) ps_batch_read(batch, input);
  }
  return totals;
}

gboolean ps_totals_are_streamed(const PsTotals *totals) {
  for (guint i = 0; i < totals->n_accumulators; i++)
    if (totals->by_accumulator[i].method == BY_VALUES) return FALSE;
  return TRUE;
}

static void add_codes(Total *total, PsBatch *batch) {
  const PsKernels *kernels = batch->worker->run->kernels;
  const PsStoredColumn *coding = &total->input->column.coding;
  if (batch->mask == NULL) {
    const guint32 *codes = ps_batch_codes(batch, total->input);
    PsCodeMoments moments = total->codes;
    for (guint32 i = 0; i < batch->n_matches; i++)
      if (codes[i] <= coding->max_code) ps_code_moments_add(&moments, codes[i]);
    total->codes = moments;
    return;
  }
  const PsBlock *block = total->input->block;
  const guint64 *mask = batch->mask;
  if (block->present != NULL) {
    guint64 *present = memcpy(ps_arena_new(batch->worker->arena, guint64, batch->n_words), mask,
                              batch->n_words * sizeof *mask);
    kernels->intersect(present, block->present + batch->first / 64, batch->n_words);
    mask = present;
  }
  kernels->moments(mask, batch->n_words, ps_batch_masked_codes(batch, total->input), coding->width,
                   &total->codes);
}

static void add_values(const PsTotals *totals, guint accumulator, PsBatch *batch) {
  const PsRun *run = batch->worker->run;
  const PsGatherer *gatherer = ps_gatherer(ps_plan_accumulator(run->plan, accumulator)->kind);
  PsScanCells cells =
      ps_batch_cells(batch, totals->by_accumulator[accumulator].input, gatherer->form);
  for (const Target *target = totals->targets; target < totals->targets + totals->n_targets;
       target++) {
    PsFeed feed = {ps_groups_state(target->groups, target->index, accumulator), 0, NULL,
                   cells.values, cells.n_values};
    gatherer->add(&feed, &run->contexts[accumulator]);
  }
}

void ps_totals_add(PsTotals *totals, PsBatch *batch) {
  for (guint i = 0; i < totals->n_accumulators; i++) {
    g_auto(PsArenaMark) mark = ps_arena_mark(batch->worker->arena);
    if (totals->by_accumulator[i].method == BY_CODES) add_codes(&totals->by_accumulator[i], batch);
    if (totals->by_accumulator[i].method == BY_VALUES) add_values(totals, i, batch);
  }
}

void ps_totals_flush(const PsTotals *totals, const PsBatch *batch) {
  guint32 n_matches = batch->matches->n_matches;
  for (guint k = 0; k < totals->n_targets; k++)
    ps_groups_at(totals->targets[k].groups, totals->targets[k].index)->n_records += n_matches;
  for (guint i = 0; i < totals->n_accumulators; i++) {
    const Total *total = &totals->by_accumulator[i];
    if (total->method == BY_VALUES) continue;
    PsMoments moments = {.count = total->method == BY_MATCH_COUNT ? n_matches : 0};
    if (total->method == BY_CODES)
      ps_moments_add_codes(&moments, total->input->column.coding.min, &total->codes);
    for (guint k = 0; k < totals->n_targets; k++)
      ps_groups_add_moments(totals->targets[k].groups, totals->targets[k].index, i, &moments);
  }
}

/* Sets @moments to those of @accumulator's column in what @matcher selects, if they are stored. */
static gboolean read_summary(PsWorker *worker, const PsAccumulator *accumulator,
                             const PsMatcher *matcher, guint32 n_matches, PsMoments *moments) {
  PsSegmentColumn column = ps_column_in_segment(worker->segment, accumulator->column);
  *moments = (PsMoments){0};
  if (column.coding.n_values == 0) return TRUE;
  if (method_for(accumulator->kind, &column) == BY_MATCH_COUNT) {
    moments->count = n_matches;
    return TRUE;
  }
  if (column.carried < 0 || column.coding.type.kind == PS_DOUBLE) return FALSE;
  if (ps_matcher_is_everything(matcher, worker->segment)) {
    *moments = worker->segment->header.summary[column.carried];
    return TRUE;
  }
  for (const PsPair *pair = matcher->pairs; pair < matcher->pairs + matcher->n_pairs; pair++) {
    const PsPairData *data =
        ps_pair_has_summaries(pair) ? ps_pair_data(&matcher->column, pair, &worker->pins) : NULL;
    if (data == NULL) return FALSE;
    ps_moments_merge(moments, &data->summaries[column.carried]);
  }
  return TRUE;
}

static gboolean has_one_cell(const PsGrouping *grouping, const PsWorker *worker) {
  if (grouping->is_itemized) return FALSE;
  for (guint k = 0; k < grouping->keys->len; k++) {
    PsSegmentColumn column =
        ps_column_in_segment(worker->segment, ps_grouping_key(grouping, k)->column);
    if (!ps_key_is_one_digit(grouping, k, &column, worker->run->plan)) return FALSE;
  }
  return TRUE;
}

static gboolean may_have_summaries(const PsWorker *worker, const PsPass *pass,
                                   const PsMatcher *matcher) {
  const PsPlan *plan = worker->run->plan;
  if (!ps_matcher_is_everything(matcher, worker->segment) &&
      !ps_matcher_has_disjoint_pairs(matcher))
    return FALSE;
  for (guint i = 0; i < plan->accumulators->len; i++)
    if (ps_plan_accumulator(plan, i)->kind > PS_GATHER_MOMENTS) return FALSE;
  for (guint i = 0; i < pass->groupings->len; i++)
    if (!has_one_cell(ps_plan_grouping(plan, g_array_index(pass->groupings, guint, i)), worker))
      return FALSE;
  return TRUE;
}

gboolean ps_totals_add_summaries(PsWorker *worker, const PsPass *pass, const PsMatcher *matcher,
                                 guint32 *n_matches) {
  if (!may_have_summaries(worker, pass, matcher)) return FALSE;
  const PsPlan *plan = worker->run->plan;
  PsMatches all = {.n_matches = matcher->n_pairs == 0 ? worker->segment->header.n_records : 0};
  for (guint i = 0; i < matcher->n_pairs; i++) all.n_matches += matcher->pairs[i].n_records;
  PsMoments *moments = ps_arena_new(worker->arena, PsMoments, plan->accumulators->len);
  for (guint i = 0; i < plan->accumulators->len; i++)
    if (!read_summary(worker, ps_plan_accumulator(plan, i), matcher, all.n_matches, &moments[i]))
      return FALSE;

  PsBatch batch = ps_batch_init(worker, &all);
  for (guint i = 0; i < pass->groupings->len; i++) {
    PsGrid grid = {&worker->partial->groups[g_array_index(pass->groupings, guint, i)], 1, NULL};
    Target target;
    if (!ps_keys_open(&batch, grid.groups->grouping) ||
        find_targets(&batch, &grid, 1, &target) == 0)
      continue;
    ps_groups_at(target.groups, target.index)->n_records += all.n_matches;
    for (guint k = 0; k < plan->accumulators->len; k++)
      ps_groups_add_moments(target.groups, target.index, k, &moments[k]);
  }
  *n_matches = all.n_matches;
  return TRUE;
}
