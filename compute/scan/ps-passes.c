#include "compute/scan/ps-passes.h"

#include "compute/scan/ps-candidates.h"
#include "compute/scan/ps-grouper.h"
#include "compute/scan/ps-itemizer.h"
#include "compute/scan/ps-ledger.h"
#include "compute/scan/ps-tally.h"
#include "compute/scan/ps-totals.h"

enum {
  /* A narrow pair's records are tried one by one if they are at most one in this many of those that
   * a mask would cover; the second applies if its own copies spare reading any column. */
  PROBED_SHARE = 256,
  PROBED_SHARE_WITH_COPIES = 16,
  MOST_PROBED_PAIRS = 16,
  MANY_GROUPINGS = 64, /* then what each costs a batch outweighs what small batches save */
};

/* The ways to add up a grouping, quickest first. */
typedef enum { TOTALS, TALLY, LEDGER, GROUPER, ITEMIZER, N_WAYS } Way;

typedef struct {
  PsGrid *grids;
  guint n_grids;
} Grids;

/* Where a batch goes. Each is nullable. */
typedef struct {
  PsTotals *totals;
  PsTally *tally;
  PsLedger *ledger;
  PsGrouper *grouper;
  Grids itemized;
  PsCandidates *candidates;
} Sinks;

/* Whether the list @column may have a value at a position in [@from, @to). */
static gboolean may_have_value(PsWorker *worker, const PsSegmentColumn *column, guint32 from,
                               guint32 to) {
  for (guint32 number = from / PS_BLOCK_RECORDS; number * PS_BLOCK_RECORDS < to; number++) {
    if (!(column->coding.filled_blocks >> number & 1)) continue;
    guint32 start = number * PS_BLOCK_RECORDS;
    if (from <= start && start + PS_BLOCK_RECORDS <= to) return TRUE;
    const PsBlock *block = ps_column_block(column, number, &worker->pins);
    if (block == NULL) return FALSE;
    guint32 at = ps_positions_seek(block->positions, 0, block->n_codes, MAX(from, start) - start);
    if (at < block->n_codes && start + block->positions[at] < to) return TRUE;
  }
  return FALSE;
}

/* Of thousands of sparse attributes, a category's stretch of records has a few. */
static gboolean is_empty_facet(const PsGrouping *grouping, const PsBatch *batch) {
  if (!grouping->drops_missing) return FALSE;
  const PsMatches *matches = batch->matches;
  PsSegmentColumn column =
      ps_segment_column(batch->worker->segment, ps_grouping_key(grouping, 0)->column);
  if (column.coding.n_values == 0) return TRUE;
  return ps_column_is_list(&column) && matches->pair == NULL &&
         !may_have_value(batch->worker, &column, matches->first, matches->first + matches->n_tried);
}

static Way choose_way(PsGrid *grid, PsBatch *batch, gboolean can_tally) {
  if (grid->groups->grouping->is_itemized) return ITEMIZER;
  if (!ps_grid_init(grid, batch, grid->groups)) return GROUPER;
  if (grid->n_cells == 1) return TOTALS;
  return can_tally ? TALLY : ps_ledger_suits(batch, grid) ? LEDGER : GROUPER;
}

static gboolean sort_groupings(PsBatch *batch, const PsPass *pass, Grids *by_way) {
  PsWorker *worker = batch->worker;
  if (!ps_batch_open_measures(batch)) return FALSE;
  gboolean can_tally = ps_tally_suits(batch);
  for (Way way = 0; way < N_WAYS; way++)
    by_way[way] = (Grids){ps_arena_new(worker->arena, PsGrid, pass->groupings->len), 0};
  for (guint i = 0; i < pass->groupings->len; i++) {
    PsGrid grid = {&worker->partial->groups[g_array_index(pass->groupings, guint, i)], 0, NULL};
    if (is_empty_facet(grid.groups->grouping, batch)) continue;
    if (!ps_keys_open(batch, grid.groups->grouping)) return FALSE;
    Grids *chosen = &by_way[choose_way(&grid, batch, can_tally)];
    chosen->grids[chosen->n_grids++] = grid;
  }
  /* Beside other grids in a tally, one with a single cell is free. */
  Grids *tally = &by_way[TALLY], *totals = &by_way[TOTALS];
  while (tally->n_grids > 0 && totals->n_grids > 0)
    tally->grids[tally->n_grids++] = totals->grids[--totals->n_grids];
  return TRUE;
}

static gboolean choose_sinks(PsBatch *batch, const PsPass *pass, gboolean offers_records,
                             Sinks *sinks) {
  Grids by_way[N_WAYS];
  if (!sort_groupings(batch, pass, by_way)) return FALSE;
  Grids totals = by_way[TOTALS], tally = by_way[TALLY], ledger = by_way[LEDGER],
        grouper = by_way[GROUPER];
  if (totals.n_grids > 0) sinks->totals = ps_totals_new(batch, totals.grids, totals.n_grids);
  sinks->itemized = by_way[ITEMIZER];
  batch->reads_any |= sinks->itemized.n_grids > 0;
  guint n_keyed = tally.n_grids + ledger.n_grids + grouper.n_grids + sinks->itemized.n_grids;
  gboolean is_streamed = n_keyed == 0 && !offers_records &&
                         (sinks->totals == NULL || ps_totals_are_streamed(sinks->totals));
  if (is_streamed || n_keyed > MANY_GROUPINGS) batch->n_wanted = PS_BLOCK_RECORDS;
  if (batch->worker->run->plan->derived != NULL || sinks->itemized.n_grids > 0)
    batch->n_wanted = ps_frame_best_size(batch->worker->segment);
  if (tally.n_grids > 0) sinks->tally = ps_tally_new(batch, tally.grids, tally.n_grids);
  if (ledger.n_grids > 0) sinks->ledger = ps_ledger_new(batch, ledger.grids, ledger.n_grids);
  if (grouper.n_grids > 0) sinks->grouper = ps_grouper_new(batch, grouper.grids, grouper.n_grids);
  return !offers_records || (sinks->candidates = ps_candidates_new(batch)) != NULL;
}

static gboolean add_next_batch(PsBatch *batch, const Sinks *sinks) {
  g_auto(PsArenaMark) mark = ps_arena_mark(batch->worker->arena);
  if (!ps_batch_next(batch)) return FALSE;
  if (sinks->totals != NULL) ps_totals_add(sinks->totals, batch);
  if (sinks->tally != NULL) ps_tally_add(sinks->tally, batch);
  if (sinks->ledger != NULL) ps_ledger_add(sinks->ledger, batch);
  if (sinks->grouper != NULL) ps_grouper_add(sinks->grouper, batch);
  for (guint i = 0; i < sinks->itemized.n_grids; i++)
    ps_itemizer_add(sinks->itemized.grids[i].groups, batch);
  if (sinks->candidates != NULL) ps_candidates_add(sinks->candidates, batch);
  return TRUE;
}

static gboolean wants_records(const PsWorker *worker, const PsPass *pass) {
  if (pass->unfiltered != NULL || pass->is_scope) return FALSE;
  return worker->drafting != NULL ? worker->drafting->wants_records
                                  : ps_candidates_are_wanted(worker);
}

static void add_matches(PsWorker *worker, const PsPass *pass, const PsMatches *matches) {
  if (worker->drafting != NULL)
    worker->drafting->n_steps +=
        ps_bits_n_words(matches->n_tried) + (guint64)matches->n_matches * pass->groupings->len;
  if (matches->n_matches == 0) return;
  PsBatch batch = ps_batch_init(worker, matches);
  batch.bundle = ps_bundle_choose(worker, pass, matches);
  Sinks sinks = {0};
  if (!choose_sinks(&batch, pass, wants_records(worker, pass), &sinks)) return;
  while (batch.reads_any && add_next_batch(&batch, &sinks)) continue;
  if (sinks.totals != NULL) ps_totals_flush(sinks.totals, &batch);
  if (sinks.tally != NULL) ps_tally_flush(sinks.tally, &batch);
  if (sinks.ledger != NULL) ps_ledger_flush(sinks.ledger, &batch);
  if (sinks.candidates != NULL) ps_candidates_flush(sinks.candidates, &batch);
}

static gboolean copies_suffice(const PsWorker *worker, const PsMatcher *narrow) {
  const GPtrArray *inputs = worker->run->plan->inputs;
  for (guint i = 0; i < inputs->len; i++)
    if (ps_column_in_segment(worker->segment, inputs->pdata[i]).carried < 0) return FALSE;
  return ps_pair_has_copies(&narrow->column, narrow->pairs);
}

/* G_MAXUINT32 unless @matcher is a few narrow pairs that share no record. */
static guint32 count_narrow(const PsMatcher *matcher) {
  if (!ps_matcher_has_disjoint_pairs(matcher) || matcher->n_pairs > MOST_PROBED_PAIRS)
    return G_MAXUINT32;
  guint32 n_records = 0;
  for (guint i = 0; i < matcher->n_pairs; i++) {
    if (matcher->pairs[i].positions == NULL) return G_MAXUINT32;
    n_records += matcher->pairs[i].n_records;
  }
  return n_records;
}

/* Returns: @matcher or the child of it whose records are best tried one by one, or NULL. */
static const PsMatcher *choose_narrow(const PsWorker *worker, const PsMatcher *matcher) {
  const PsMatcher *narrowest = matcher;
  for (guint i = 0; matcher->kind == PS_MATCH_ALL_OF && i < matcher->n_children; i++)
    if (count_narrow(matcher->children[i]) < count_narrow(narrowest))
      narrowest = matcher->children[i];
  guint32 n_records = count_narrow(narrowest), span = matcher->to - matcher->from;
  if (n_records <= span / PROBED_SHARE) return narrowest;
  return n_records <= span / PROBED_SHARE_WITH_COPIES && copies_suffice(worker, narrowest)
             ? narrowest
             : NULL;
}

static PsWorkCount run_pass(PsWorker *worker, const PsPass *pass, const PsMatcher *matcher,
                            guint32 *n_matches) {
  if (ps_matcher_is_nothing(matcher)) return PS_WORK_RULED_OUT;
  g_auto(PsArenaMark) mark = ps_arena_mark(worker->arena);
  if (!wants_records(worker, pass) && ps_totals_add_summaries(worker, pass, matcher, n_matches))
    return PS_WORK_SUMMARISED;

  const PsMatcher *narrow = choose_narrow(worker, matcher);
  for (guint i = 0; i < (narrow != NULL ? narrow->n_pairs : 1); i++) {
    PsMatches matches;
    if (!(narrow != NULL ? ps_matches_find_in_pair(worker, matcher, narrow, i, &matches)
                         : ps_matches_find(worker, matcher, &matches)))
      break;
    add_matches(worker, pass, &matches);
    *n_matches += matches.n_matches;
    ps_arena_release(&mark);
  }
  return narrow != NULL ? PS_WORK_PROBED : PS_WORK_MASKED;
}

/* Conjuncts are bound when first needed, and kept in @bound for later passes. NULL on failure. */
static const PsMatcher *bind_pass(PsWorker *worker, const PsPass *pass, const PsMatcher *live,
                                  const PsMatcher **bound) {
  const GArray *conjuncts = worker->run->plan->conjuncts;
  const PsMatcher **children =
      ps_arena_take(worker->arena, (conjuncts->len + 1) * sizeof(gconstpointer));
  guint n_children = 0;
  children[n_children++] = live;
  for (guint i = 0; i < conjuncts->len; i++) {
    const PsConjunct *conjunct = &g_array_index(conjuncts, PsConjunct, i);
    if (!ps_pass_obeys(pass, conjunct)) continue;
    if (bound[i] == NULL) bound[i] = ps_matcher_bind(worker, conjunct->filter);
    if (bound[i] == NULL || ps_matcher_is_nothing(bound[i])) return bound[i];
    children[n_children++] = bound[i];
  }
  return ps_matcher_all_of(worker, children, n_children);
}

void ps_passes_run(PsWorker *worker, const PsPlacedSlice *slices, guint n_slices) {
  const PsPlan *plan = worker->run->plan;
  const PsMatcher *live = ps_matcher_of_slices(worker, slices, n_slices);
  const PsMatcher **bound =
      ps_arena_take_zeroed(worker->arena, plan->conjuncts->len * sizeof(gconstpointer));
  for (guint i = 0; i < plan->passes->len && worker->pins.error == NULL; i++) {
    const PsPass *pass = &g_array_index(plan->passes, PsPass, i);
    const PsMatcher *matcher = bind_pass(worker, pass, live, bound);
    if (matcher == NULL) return;
    guint32 n_matches = 0;
    PsWorkCount way = run_pass(worker, pass, matcher, &n_matches);
    if (i > 0) continue;
    worker->partial->work[way]++;
    worker->partial->work[PS_WORK_MATCHES] += n_matches;
  }
}
