#include "compute/scan/ps-candidates.h"

enum { MOST_WANTED = 4096, SPARE_HOPEFULS = 512, FIRST_STEP = 128 };

/* A code's *rank* is its distance from the best that the segment has. Missing ranks last. */
typedef struct {
  guint32 rank, position;
} Hopeful;

struct PsCandidates {
  PsInput *leader; /* NULL if every match has all its keys read */
  gboolean is_descending;
  guint32 *best; /* a heap of the n_wanted least ranks, with the greatest of them first */
  guint32 n_wanted;
  Hopeful *hopefuls; /* each was among the best when it was met; by position */
  guint32 n_hopefuls, capacity;
};

/* Whether a record whose first key is @value sorts after the page, whatever its other keys are. */
static gboolean is_past_page(const PsRecords *records, PsDatum value) {
  const PsGrouping *sort = records->run->plan->records;
  const PsCandidate *last = records->top.last;
  if (last == NULL || (last->missing & 1)) return FALSE;
  int order = ps_datum_compare(ps_grouping_key(sort, 0)->type, value, last->keys[0]);
  return g_array_index(sort->order, PsOrder, 0).is_descending ? order < 0 : order > 0;
}

gboolean ps_candidates_are_wanted(const PsWorker *worker) {
  const PsGrouping *sort = worker->run->plan->records;
  if (sort == NULL || sort->limit == 0) return FALSE;
  const PsKey *key = ps_grouping_key(sort, 0);
  if (key->type.kind == PS_TEXT || !ps_key_is_column(key)) return TRUE;
  PsStoredColumn coding = ps_column_in_segment(worker->segment, key->column).coding;
  PsDatum best = {g_array_index(sort->order, PsOrder, 0).is_descending ? coding.max : coding.min};
  return !is_past_page(&worker->partial->records, best);
}

/* Returns: the first key that tells the segment's records apart, if its codes sort them. */
static PsInput *find_leader(const PsBatch *batch, gboolean *is_descending) {
  const PsGrouping *sort = batch->worker->run->plan->records;
  for (guint k = 0; k < sort->keys->len; k++)
    if (ps_column_derived(ps_grouping_key(sort, k)->column) != NULL) return NULL;
  for (guint k = 0; k < sort->keys->len; k++) {
    const PsKey *key = ps_grouping_key(sort, k);
    PsInput *input = batch->inputs[key->input];
    if (ps_key_is_constant(key, &input->column, batch->worker->run->plan)) continue;
    *is_descending = g_array_index(sort->order, PsOrder, k).is_descending;
    return ps_key_is_column(key) && ps_input_is_flat(input) ? input : NULL;
  }
  return NULL;
}

PsCandidates *ps_candidates_new(PsBatch *batch) {
  PsWorker *worker = batch->worker;
  const PsGrouping *sort = worker->run->plan->records;
  if (!ps_keys_open(batch, sort)) return NULL;
  PsCandidates *candidates = ps_arena_new0(worker->arena, PsCandidates, 1);
  guint64 n_wanted = worker->partial->records.top.n_wanted;
  if (n_wanted <= MOST_WANTED) candidates->leader = find_leader(batch, &candidates->is_descending);
  if (candidates->leader == NULL) {
    for (guint k = 0; k < sort->keys->len; k++)
      ps_batch_read(batch, batch->inputs[ps_grouping_key(sort, k)->input]);
    return candidates;
  }
  ps_batch_read(batch, candidates->leader);
  candidates->n_wanted = (guint32)n_wanted;
  candidates->best = ps_arena_new(worker->arena, guint32, n_wanted);
  memset(candidates->best, G_MAXUINT8, n_wanted * sizeof *candidates->best);
  candidates->capacity = 2 * candidates->n_wanted + SPARE_HOPEFULS;
  candidates->hopefuls = ps_arena_new(worker->arena, Hopeful, candidates->capacity);
  return candidates;
}

static gboolean are_all_past_page(const PsRecords *records, PsScanCells first_keys) {
  /* Missing values sort last, so they are past the page if any value is. */
  for (guint32 i = 0; i < first_keys.n_values; i++)
    if (!is_past_page(records, first_keys.values[i])) return FALSE;
  return first_keys.n_values > 0;
}

static void offer_batch(PsBatch *batch) {
  const PsWorker *worker = batch->worker;
  const PsGrouping *sort = worker->run->plan->records;
  PsRecords *records = &worker->partial->records;
  PsScanCells keys[PS_MAX_SORT_KEYS] = {0};
  for (guint k = 0; k < sort->keys->len; k++) {
    keys[k] = ps_key_cells(batch, ps_grouping_key(sort, k), PS_AS_DATA);
    if (k == 0 && are_all_past_page(records, keys[0])) return;
  }

  const guint32 *positions = ps_batch_positions(batch);
  guint32 next[PS_MAX_SORT_KEYS] = {0};
  PsCandidate candidate = {.segment = worker->segment->id, .shard = worker->shard};
  for (guint32 match = 0; match < batch->n_matches; match++) {
    candidate.position = batch->block * PS_BLOCK_RECORDS + positions[match];
    candidate.missing = 0;
    for (guint k = 0; k < sort->keys->len; k++) {
      gboolean has_value = next[k] < keys[k].n_values &&
                           (keys[k].owners == NULL || keys[k].owners[next[k]] == match);
      candidate.missing |= (guint32)!has_value << k;
      candidate.keys[k] = has_value ? keys[k].values[next[k]++] : (PsDatum){0};
    }
    if ((candidate.missing & 1) || !is_past_page(records, candidate.keys[0]))
      ps_records_offer(records, &candidate);
  }
}

/* One key of all the records at a time, so that their waits for memory overlap. */
static gboolean read_key(const PsBatch *batch, guint nth, PsCandidate *records, guint32 n_records) {
  PsWorker *worker = batch->worker;
  const PsPlan *plan = worker->run->plan;
  const PsKey *key = ps_grouping_key(plan->records, nth);
  const PsInput *input = batch->inputs[key->input];
  const PsStoredColumn *coding = &input->column.coding;
  gboolean is_constant = ps_key_is_constant(key, &input->column, plan);
  const PsBlock *block = NULL;
  for (guint32 i = 0; i < n_records; i++) {
    guint32 number = records[i].position / PS_BLOCK_RECORDS, from = 0, to = 0;
    if (!is_constant && (i == 0 || records[i - 1].position / PS_BLOCK_RECORDS != number) &&
        (block = ps_column_block(&input->column, number, &worker->pins)) == NULL)
      return FALSE;
    if (block != NULL)
      ps_block_find(&input->column, block, records[i].position % PS_BLOCK_RECORDS, &from, &to);
    gboolean is_missing = block != NULL ? from == to : coding->n_values == 0;
    records[i].missing |= (guint32)is_missing << nth;
    if (is_missing) continue;
    PsDatum *value = &records[i].keys[nth];
    *value = ps_column_decode(&input->column, input->dictionary,
                              block != NULL ? ps_code_at(block->codes, coding->width, from) : 0);
    if (!ps_key_is_column(key))
      value->ordinal = ps_key_apply(key, value->ordinal, plan->schema->zone);
  }
  return TRUE;
}

static void offer_hopefuls(PsCandidates *candidates, const PsBatch *batch) {
  PsWorker *worker = batch->worker;
  g_auto(PsArenaMark) mark = ps_arena_mark(worker->arena);
  PsCandidate *records = ps_arena_new(worker->arena, PsCandidate, candidates->n_hopefuls);
  guint32 n_records = 0;
  for (guint32 i = 0; i < candidates->n_hopefuls; i++)
    if (candidates->hopefuls[i].rank <= candidates->best[0])
      records[n_records++] = (PsCandidate){worker->segment->id, worker->shard,
                                           .position = candidates->hopefuls[i].position};
  candidates->n_hopefuls = 0;
  for (guint k = 0; k < worker->run->plan->records->keys->len; k++)
    if (!read_key(batch, k, records, n_records)) return;
  for (guint32 i = 0; i < n_records; i++) ps_records_offer(&worker->partial->records, &records[i]);
}

static void replace_greatest(guint32 *heap, guint32 n, guint32 rank) {
  guint32 at = 0;
  for (guint32 child = 1; child < n; at = child, child = 2 * child + 1) {
    child += child + 1 < n && heap[child + 1] > heap[child];
    if (heap[child] <= rank) break;
    heap[at] = heap[child];
  }
  heap[at] = rank;
}

/* Writes the indexes of those of @n @codes that rank among the best so far. Returns how many. */
static guint32 find_hopefuls(const PsCandidates *candidates, const PsKernels *kernels,
                             const guint32 *codes, guint32 n, guint32 *found) {
  guint32 worst = candidates->best[0],
          max_code = (guint32)candidates->leader->column.coding.max_code;
  if (worst > max_code) return kernels->find_range(codes, n, 0, G_MAXUINT32, found);
  guint32 low = candidates->is_descending ? max_code - worst : 0;
  return kernels->find_range(codes, n, low, low + worst, found);
}

void ps_candidates_add(PsCandidates *candidates, PsBatch *batch) {
  if (candidates->leader == NULL) {
    offer_batch(batch);
    return;
  }
  const guint32 *codes = ps_batch_shared_codes(batch, candidates->leader);
  guint32 max_code = (guint32)candidates->leader->column.coding.max_code;
  guint32 *matches = ps_arena_new(batch->worker->arena, guint32, batch->n_matches + 1),
          *ranks = ps_arena_new(batch->worker->arena, guint32, batch->n_matches), n_kept = 0;
  /* The bar rises quickest at first, so the steps start short. */
  for (guint32 from = 0, step = FIRST_STEP; from < batch->n_matches; from += step, step *= 2) {
    guint32 *found = matches + n_kept;
    guint32 n_found = find_hopefuls(candidates, batch->worker->run->kernels, codes + from,
                                    MIN(step, batch->n_matches - from), found);
    for (guint32 i = 0; i < n_found; i++) {
      guint32 match = from + found[i];
      guint32 rank = candidates->is_descending ? max_code - codes[match] : codes[match];
      if (rank > candidates->best[0]) continue;
      replace_greatest(candidates->best, candidates->n_wanted, rank);
      ranks[n_kept] = rank;
      matches[n_kept++] = match;
    }
  }
  ps_batch_locate(batch, matches, n_kept);
  for (guint32 i = 0; i < n_kept; i++) {
    if (candidates->n_hopefuls == candidates->capacity) offer_hopefuls(candidates, batch);
    candidates->hopefuls[candidates->n_hopefuls++] =
        (Hopeful){ranks[i], batch->block * PS_BLOCK_RECORDS + matches[i]};
  }
}

void ps_candidates_flush(PsCandidates *candidates, const PsBatch *batch) {
  offer_hopefuls(candidates, batch);
  ps_top_find_last(&batch->worker->partial->records.top);
}
