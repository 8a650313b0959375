#include "compute/scan/ps-candidates.h"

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
  if (key->type.kind == PS_TEXT || key->unit != PS_UNIT_NONE) return TRUE;
  PsStoredColumn coding = ps_segment_column(worker->segment, key->column).coding;
  PsDatum best = {g_array_index(sort->order, PsOrder, 0).is_descending ? coding.max : coding.min};
  return !is_past_page(&worker->partial->records, best);
}

gboolean ps_candidates_prepare(PsBatch *batch) {
  const PsGrouping *sort = batch->worker->run->plan->records;
  if (!ps_keys_open(batch, sort)) return FALSE;
  for (guint k = 0; k < sort->keys->len; k++)
    ps_batch_read(batch, batch->inputs[ps_grouping_key(sort, k)->input]);
  return TRUE;
}

static gboolean are_all_past_page(const PsRecords *records, PsCells first_keys) {
  /* Missing values sort last, so they are past the page if any value is. */
  for (guint32 i = 0; i < first_keys.n_values; i++)
    if (!is_past_page(records, first_keys.values[i])) return FALSE;
  return first_keys.n_values > 0;
}

void ps_candidates_offer(PsBatch *batch) {
  const PsWorker *worker = batch->worker;
  const PsGrouping *sort = worker->run->plan->records;
  PsRecords *records = &worker->partial->records;
  PsCells keys[PS_MAX_SORT_KEYS] = {0};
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
