#include "compute/scan/ps-cuts.h"

enum { MOST_RUNS = 4096, LEAST_CODES_PER_RUN = 4 };

/* The least ordinal whose key is @key, which is not the first. */
static gint64 start_of(const PsRanges *ranges, gint64 key) {
  return ranges->edges != NULL ? g_array_index(ranges->edges, PsDatum, key - 1).ordinal
                               : (gint64)(key * ranges->width);
}

static guint32 first_code_from(const PsInput *input, gint64 ordinal) {
  const PsStoredColumn *coding = &input->column.coding;
  if (input->dictionary == NULL) return (guint32)((guint64)ordinal - (guint64)coding->min);
  return ps_data_seek(coding->type, input->dictionary, 0, (guint32)coding->max_code + 1,
                      (PsDatum){ordinal}, TRUE);
}

const PsCuts *ps_cuts_new(const PsKey *key, const PsInput *input, guint64 most_runs,
                          PsArena *arena) {
  const PsRanges *ranges = key->ranges;
  const PsStoredColumn *coding = &input->column.coding;
  if (ranges == NULL || ranges->unit != PS_UNIT_NONE ||
      (ranges->edges == NULL && coding->type.kind == PS_DOUBLE))
    return NULL;
  gint64 first = ps_ranges_find(ranges, coding->min);
  guint64 n_starts = (guint64)ps_ranges_find(ranges, coding->max) - (guint64)first;
  if (n_starts >= MIN(MIN(most_runs - 1, MOST_RUNS), coding->max_code / LEAST_CODES_PER_RUN))
    return NULL;

  PsCuts *cuts = ps_arena_take(arena, sizeof *cuts + (n_starts + 1) * sizeof(guint32));
  cuts->n_cuts = 0;
  for (gint64 i = 1; i <= (gint64)n_starts; i++) {
    guint32 code = first_code_from(input, start_of(ranges, first + i));
    if (code > ps_cuts_first_code(cuts, cuts->n_cuts)) cuts->codes[cuts->n_cuts++] = code;
  }
  if (ps_column_has_gaps(&input->column))
    cuts->codes[cuts->n_cuts++] = (guint32)coding->max_code + 1;
  return cuts;
}

guint32 *ps_cuts_find_runs(const PsCuts *cuts, const PsInput *input, PsBatch *batch) {
  guint32 *runs = ps_batch_codes(batch, input);
  batch->worker->run->kernels->count_cuts(runs, batch->n_matches, cuts->codes, cuts->n_cuts);
  return runs;
}
