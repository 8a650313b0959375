#include "compute/scan/ps-batch.h"

enum {
  USUAL_MATCHES = 2048,
  /* With fewer matches than one record in this many, visiting each beats sweeping all. */
  DENSE_SHARE = 28,
  DENSE_SHARE_IF_LISTED = 8, /* for a bundle's sake, their positions are listed anyway */
  SEEK_COST = 16,            /* in values passed over */
  BLOCK_WORDS = PS_BLOCK_RECORDS / 64,
};

PsBatch ps_batch_init(PsWorker *worker, const PsMatches *matches) {
  PsBatch batch = {
      worker, matches,
      ps_arena_take_zeroed(worker->arena, worker->run->plan->inputs->len * sizeof(gpointer)),
      USUAL_MATCHES, .block = G_MAXUINT32};
  if (matches->pair != NULL) {
    batch.all_offsets = ps_arena_new(worker->arena, guint32, matches->n_matches + PS_KERNEL_SLACK);
    worker->run->kernels->positions(matches->mask, ps_bits_n_words(matches->n_tried), 0,
                                    batch.all_offsets);
  }
  return batch;
}

PsInput *ps_batch_open(PsBatch *batch, guint input) {
  if (batch->inputs[input] != NULL) return batch->inputs[input];
  PsWorker *worker = batch->worker;
  PsInput *opened = ps_arena_new(worker->arena, PsInput, 1);
  *opened = (PsInput){
      .number = input,
      .column = ps_column_in_segment(worker->segment, worker->run->plan->inputs->pdata[input]),
      .field = batch->bundle != NULL ? ps_bundle_find(batch->bundle, input) : NULL};
  if (ps_column_has_dictionary(&opened->column)) {
    opened->dictionary = ps_column_dictionary(&opened->column, &worker->pins);
    if (opened->dictionary == NULL) return NULL;
    PsLexicon *lexicon = ps_run_lexicon(worker->run, input);
    if (lexicon != NULL)
      opened->ids = ps_lexicon_ids_for(lexicon, &opened->column, opened->dictionary, &worker->pins);
  }
  return batch->inputs[input] = opened;
}

gboolean ps_batch_open_measures(PsBatch *batch) {
  const PsPlan *plan = batch->worker->run->plan;
  for (guint i = 0; i < plan->accumulators->len; i++)
    if (ps_batch_open(batch, ps_plan_accumulator(plan, i)->input) == NULL) return FALSE;
  return TRUE;
}

void ps_batch_read(PsBatch *batch, PsInput *input) {
  if (input->is_read) return;
  const PsPair *pair = batch->matches->pair;
  const PsSegmentColumn *column = &input->column;
  input->is_read = batch->reads_any = TRUE;
  if (pair != NULL && column->carried >= 0 &&
      ps_pair_has_copies(batch->matches->pair_column, pair)) {
    const PsPairData *data = ps_pair_data(batch->matches->pair_column, pair, &batch->worker->pins);
    if (data != NULL)
      input->copy = (const guint8 *)data->copies[column->carried] +
                    (gsize)pair->offset * column->coding.width;
  } else if (input->field == NULL) {
    input->next_read = batch->read;
    batch->read = input;
  }
}

/* Both of these return the batch's block. */

static guint32 cut_from_mask(PsBatch *batch) {
  const PsMatches *matches = batch->matches;
  guint32 n_words = (guint32)ps_bits_n_words(matches->n_tried);
  while (batch->cursor < n_words && matches->mask[batch->cursor] == 0) batch->cursor++;
  guint32 from = batch->cursor, word = matches->first / 64 + from;
  guint32 end = MIN(from + BLOCK_WORDS - word % BLOCK_WORDS, n_words);
  while (batch->n_matches < batch->n_wanted && batch->cursor < end) {
    guint32 step = MIN((batch->n_wanted + 63) / 64, end - batch->cursor);
    batch->n_matches += batch->worker->run->kernels->count(matches->mask + batch->cursor, step);
    batch->cursor += step;
  }
  batch->mask = batch->bits = matches->mask + from;
  batch->first = word % BLOCK_WORDS * 64;
  batch->n_words = batch->cursor - from;
  batch->positions =
      ps_arena_new(batch->worker->arena, guint32, batch->n_matches + PS_KERNEL_SLACK);
  batch->ranks = ps_arena_new(batch->worker->arena, guint32, batch->n_words);
  batch->has_positions = batch->has_ranks = FALSE;
  guint32 share = batch->bundle != NULL ? DENSE_SHARE_IF_LISTED : DENSE_SHARE;
  if (batch->n_matches * share < batch->n_words * 64) {
    ps_batch_positions(batch);
    batch->mask = NULL;
  }
  return word / BLOCK_WORDS;
}

static guint32 cut_from_pair(PsBatch *batch) {
  guint32 most = MIN(batch->matches->n_matches - batch->cursor, batch->n_wanted), n = 0;
  if (most == 0) return 0;
  const guint32 *positions = batch->matches->pair->positions,
                *offsets = batch->all_offsets + batch->cursor;
  guint32 block = positions[offsets[0]] / PS_BLOCK_RECORDS;
  batch->positions = ps_arena_new(batch->worker->arena, guint32, most);
  for (; n < most && positions[offsets[n]] / PS_BLOCK_RECORDS == block; n++)
    batch->positions[n] = positions[offsets[n]] % PS_BLOCK_RECORDS;
  batch->has_positions = TRUE;
  batch->offsets = offsets;
  batch->cursor += batch->n_matches = n;
  return block;
}

static void pick_bundled(PsBatch *batch) {
  enum { AHEAD = 32 };
  const guint32 *positions = ps_batch_positions(batch);
  const guint64 *words = batch->bundled;
  guint32 n = batch->n_matches;
  guint32 *low = batch->halves[0] = ps_arena_new(batch->worker->arena, guint32, n);
  guint32 *high = batch->halves[1] = ps_arena_new(batch->worker->arena, guint32, n);
  for (guint32 i = 0; i < n; i++) {
    __builtin_prefetch(&words[positions[MIN(i + AHEAD, n - 1)]]);
    low[i] = (guint32)words[positions[i]];
    high[i] = (guint32)(words[positions[i]] >> PS_HALF_BITS);
  }
}

gboolean ps_batch_next(PsBatch *batch) {
  PsWorker *worker = batch->worker;
  batch->n_matches = 0;
  batch->number++;
  guint32 block = batch->matches->pair != NULL ? cut_from_pair(batch) : cut_from_mask(batch);
  if (batch->n_matches == 0) return FALSE;
  for (PsInput *input = batch->read; block != batch->block && input != NULL;
       input = input->next_read)
    input->block = ps_column_block(&input->column, block, &worker->pins);
  if (block != batch->block && batch->bundle != NULL)
    batch->bundled = ps_bundle_block(batch->bundle, worker, block);
  if (batch->bundled != NULL) pick_bundled(batch);
  batch->block = block;
  return worker->may_go_on(worker);
}

const guint32 *ps_batch_positions(PsBatch *batch) {
  if (!batch->has_positions)
    batch->worker->run->kernels->positions(batch->mask, batch->n_words, batch->first,
                                           batch->positions);
  batch->has_positions = TRUE;
  return batch->positions;
}

guint32 *ps_batch_codes(PsBatch *batch, const PsInput *input) {
  const PsKernels *kernels = batch->worker->run->kernels;
  guint width = input->column.coding.width;
  guint32 *codes = ps_arena_new(batch->worker->arena, guint32, batch->n_matches + PS_KERNEL_SLACK);
  if (input->field != NULL)
    ps_batch_append_field(batch, input, 0, codes);
  else if (input->copy != NULL)
    kernels->gather(batch->offsets, batch->n_matches, input->copy, width, codes);
  else if (batch->mask != NULL)
    kernels->select(batch->mask, batch->n_words, ps_batch_masked_codes(batch, input), width, codes);
  else
    kernels->gather(batch->positions, batch->n_matches, input->block->codes, width, codes);
  return codes;
}

const guint32 *ps_batch_shared_codes(PsBatch *batch, PsInput *input) {
  if (input->shared_by != batch->number) input->shared_codes = ps_batch_codes(batch, input);
  input->shared_by = batch->number;
  return input->shared_codes;
}

void ps_batch_locate(const PsBatch *batch, guint32 *matches, guint32 n) {
  guint32 *positions = batch->positions, word = 0, n_before = 0;
  for (guint32 i = 0; i < n; i++) {
    if (batch->has_positions) {
      matches[i] = positions[matches[i]];
      continue;
    }
    while (n_before + ps_bits_count_word(batch->mask[word]) <= matches[i])
      n_before += (guint32)ps_bits_count_word(batch->mask[word++]);
    guint64 bits = batch->mask[word];
    for (guint32 k = n_before; k < matches[i]; k++) bits &= bits - 1;
    matches[i] = batch->first + word * 64 + (guint32)__builtin_ctzll(bits);
  }
}

/* The next four leave each code in its value's ordinal. The first two add to @cells the list's
 * codes [@at, @end) that belong to matches. */

static void pick_by_seeking(PsBatch *batch, const PsInput *input, guint32 at, guint32 end,
                            PsScanCells *cells) {
  const guint32 *wanted = ps_batch_positions(batch), *listed = input->block->positions;
  for (guint32 match = 0; at < end;) {
    match = ps_positions_seek(wanted, match, batch->n_matches, listed[at]);
    if (match == batch->n_matches) return;
    if (wanted[match] != listed[at]) {
      at = ps_positions_seek(listed, at, end, wanted[match]);
      continue;
    }
    cells->owners[cells->n_values] = match;
    cells->values[cells->n_values++].ordinal =
        (gint64)ps_code_at(input->block->codes, input->column.coding.width, at++);
  }
}

static void pick_by_mask(PsBatch *batch, const PsInput *input, guint32 at, guint32 end,
                         PsScanCells *cells) {
  const guint64 *bits = batch->bits;
  for (guint32 i = 0, rank = 0; !batch->has_ranks && i < batch->n_words;
       rank += (guint32)ps_bits_count_word(bits[i++]))
    batch->ranks[i] = rank;
  batch->has_ranks = TRUE;

  const guint32 *listed = input->block->positions;
  guint32 *picked = cells->owners, first = batch->first, n_picked = 0;
  for (; at < end; at++) {
    picked[n_picked] = at;
    n_picked += (guint32)ps_bits_get(bits, listed[at] - first);
  }
  for (guint32 i = 0; i < n_picked; i++) {
    guint32 bit = listed[picked[i]] - first;
    cells->values[i].ordinal =
        (gint64)ps_code_at(input->block->codes, input->column.coding.width, picked[i]);
    cells->owners[i] = batch->ranks[bit / 64] +
                       (guint32)ps_bits_count_word(bits[bit / 64] & ~(G_MAXUINT64 << bit % 64));
  }
  cells->n_values = n_picked;
}

static PsScanCells cells_of_list(PsBatch *batch, const PsInput *input) {
  const PsBlock *block = input->block;
  gboolean has_bits = batch->bits != NULL;
  guint32 first = has_bits ? batch->first : batch->positions[0];
  guint32 after =
      has_bits ? first + batch->n_words * 64 : batch->positions[batch->n_matches - 1] + 1;
  guint32 at = ps_positions_seek(block->positions, 0, block->n_codes, first);
  guint32 end = ps_positions_seek(block->positions, at, block->n_codes, after);
  PsScanCells cells = {ps_arena_new(batch->worker->arena, PsDatum, end - at), 0,
                       ps_arena_new(batch->worker->arena, guint32, end - at)};
  (has_bits && end - at <= batch->n_matches * SEEK_COST ? pick_by_mask : pick_by_seeking)(
      batch, input, at, end, &cells);
  return cells;
}

static PsScanCells cells_of_dense(PsBatch *batch, const PsInput *input) {
  guint32 n = batch->n_matches;
  PsDatum *values = ps_arena_new(batch->worker->arena, PsDatum, n);
  if (ps_input_is_flat(input)) {
    const guint32 *codes = ps_batch_codes(batch, input);
    for (guint32 i = 0; i < n; i++) values[i].ordinal = codes[i];
  } else {
    const gint64 *codes = input->copy != NULL ? input->copy : input->block->codes;
    const guint32 *at = input->copy != NULL ? batch->offsets : ps_batch_positions(batch);
    for (guint32 i = 0; i < n; i++) values[i].ordinal = codes[at[i]];
  }
  if (!ps_column_has_gaps(&input->column)) return (PsScanCells){values, n, NULL};

  PsScanCells cells = {values, 0, ps_arena_new(batch->worker->arena, guint32, n)};
  for (guint32 i = 0; i < n; i++) {
    cells.owners[cells.n_values] = i;
    values[cells.n_values] = values[i];
    cells.n_values += (guint64)values[i].ordinal <= input->column.coding.max_code;
  }
  return cells;
}

/* The usual number, decoded in one sweep. */
static PsScanCells cells_of_plain(PsBatch *batch, const PsInput *input) {
  guint32 n = batch->n_matches;
  PsDatum *values = ps_arena_new(batch->worker->arena, PsDatum, n);
  const guint32 *codes = ps_batch_codes(batch, input);
  gint64 base = input->column.coding.min;
  for (guint32 i = 0; i < n; i++) values[i].ordinal = base + codes[i];
  return (PsScanCells){values, n, NULL};
}

PsScanCells ps_batch_cells(PsBatch *batch, const PsInput *input, PsValueForm form) {
  if (input->column.coding.id == PS_DERIVED_ID)
    return ps_batch_compute(batch, ps_frame_prune(ps_batch_frame(batch)), input->number, form,
                            NULL);
  if (ps_input_is_flat(input) && input->dictionary == NULL && !ps_column_has_gaps(&input->column))
    return cells_of_plain(batch, input);
  PsScanCells cells = ps_column_is_list(&input->column) ? cells_of_list(batch, input)
                                                        : cells_of_dense(batch, input);
  PsDatum *values = cells.values;
  if (form == PS_AS_CODES) return cells;
  if (form == PS_AS_IDS && input->ids.lexicon != NULL) {
    for (guint32 i = 0; i < cells.n_values; i++)
      values[i].ordinal =
          ps_text_id(&input->ids, (guint32)values[i].ordinal, &batch->worker->run->budget);
  } else if (input->dictionary != NULL) {
    for (guint32 i = 0; i < cells.n_values; i++) values[i] = input->dictionary[values[i].ordinal];
  } else {
    guint64 base = (guint64)input->column.coding.min;
    for (guint32 i = 0; i < cells.n_values; i++)
      values[i].ordinal = (gint64)(base + (guint64)values[i].ordinal);
  }
  return cells;
}
