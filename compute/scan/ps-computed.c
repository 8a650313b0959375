/* The values of a batch that come from a frame rather than straight from codes. */
#include "compute/scan/ps-batch.h"

enum { MEMO_BITS = 10 };

PsFrame *ps_batch_frame(PsBatch *batch) {
  PsWorker *worker = batch->worker;
  const guint32 *in_block = ps_batch_positions(batch);
  guint32 *positions = ps_arena_new(worker->arena, guint32, batch->n_matches);
  for (guint32 i = 0, n = batch->n_matches, start = batch->block * PS_BLOCK_RECORDS; i < n; i++)
    positions[i] = start + in_block[i];
  return ps_frame_new(worker->run, worker->segment, &worker->pins, positions, batch->n_matches);
}

/* Equal texts mostly have one address, in a dictionary or a statement, which spares the lexicon. */
static void number_texts(PsScanCells *cells, PsLexicon *lexicon, PsBudget *budget) {
  struct {
    const char *text;
    guint32 id;
  } memo[1 << MEMO_BITS] = {0};
  for (PsDatum *value = cells->values; value < cells->values + cells->n_values; value++) {
    gsize slot = (guintptr)value->text * PS_GOLDEN_RATIO >> (64 - MEMO_BITS);
    if (memo[slot].text != value->text) memo[slot].id = ps_lexicon_id(lexicon, value->text, budget);
    memo[slot].text = value->text;
    value->ordinal = memo[slot].id;
  }
}

PsScanCells ps_batch_compute(PsBatch *batch, PsFrame *frame, guint input, PsValueForm form,
                             const PsColumn *outer) {
  static guint32 no_owners[1];
  PsRun *run = batch->worker->run;
  const PsColumn *column = run->plan->inputs->pdata[input];
  const PsDerived *derived = ps_column_derived(column);
  const PsExpr stored = {.kind = PS_EXPR_COLUMN, .type = column->type, .column = column};
  PsScanCells cells;
  if (!ps_frame_cells(frame, derived != NULL ? derived->expr : &stored, ps_column_scope(column),
                      outer, &cells))
    return (PsScanCells){.owners = no_owners};
  if (form == PS_AS_IDS && column->type.kind == PS_TEXT)
    number_texts(&cells, ps_run_lexicon(run, input), &run->budget);
  return cells;
}
