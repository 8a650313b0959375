#include "compute/state/ps-records.h"

static gboolean has_text(const PsGrouping *sort, const PsCandidate *candidate, guint key) {
  return ps_grouping_key(sort, key)->type.kind == PS_TEXT && !(candidate->missing >> key & 1);
}

static int compare_candidates(gconstpointer left, gconstpointer right, gpointer data) {
  const PsCandidate *a = left, *b = right;
  const PsGrouping *sort = data;
  for (guint i = 0; i < sort->keys->len; i++) {
    int a_is_missing = (int)(a->missing >> i & 1), b_is_missing = (int)(b->missing >> i & 1);
    if (a_is_missing != b_is_missing) return a_is_missing - b_is_missing;
    int order =
        a_is_missing ? 0 : ps_datum_compare(ps_grouping_key(sort, i)->type, a->keys[i], b->keys[i]);
    if (order != 0)
      return (order < 0) == g_array_index(sort->order, PsOrder, i).is_descending ? 1 : -1;
  }
  return 0;
}

void ps_records_init(PsRecords *records, PsRun *run) {
  PsGrouping *sort = run->plan->records;
  *records = (PsRecords){.run = run};
  if (sort != NULL)
    ps_top_init(&records->top, sort->limit > 0 ? sort->limit + sort->offset : 0, compare_candidates,
                sort, g_free);
}

void ps_records_clear(PsRecords *records) {
  ps_top_clear(&records->top);
}

void ps_records_offer(PsRecords *records, const PsCandidate *candidate) {
  if (!ps_top_wants(&records->top, candidate)) return;
  const PsGrouping *sort = records->run->plan->records;
  gsize head_bytes = offsetof(PsCandidate, keys) + sort->keys->len * sizeof(PsDatum),
        n_bytes = head_bytes;
  for (guint i = 0; i < sort->keys->len; i++)
    if (has_text(sort, candidate, i)) n_bytes += strlen(candidate->keys[i].text) + 1;

  PsCandidate *copy = memcpy(g_malloc(MAX(n_bytes, sizeof *copy)), candidate, head_bytes);
  char *texts = (char *)copy + head_bytes;
  for (guint i = 0; i < sort->keys->len; i++) {
    if (!has_text(sort, candidate, i)) continue;
    copy->keys[i].text = texts;
    texts = g_stpcpy(texts, candidate->keys[i].text) + 1;
  }
  /* The room of candidates that were dropped is used again. */
  if (records->top.items->len >= records->most_held) {
    records->most_held++;
    ps_budget_charge(&records->run->budget, (gssize)MAX(n_bytes, sizeof *copy));
  }
  ps_top_add(&records->top, copy);
}

void ps_records_merge(PsRecords *records, const PsRecords *other) {
  for (guint i = 0; i < other->top.items->len; i++)
    ps_records_offer(records, other->top.items->pdata[i]);
}

void ps_records_put(PsRecords *records, GString *out) {
  const PsGrouping *sort = records->run->plan->records;
  ps_top_settle(&records->top);
  ps_put_u32(out, records->top.items->len);
  for (guint i = 0; i < records->top.items->len; i++) {
    const PsCandidate *candidate = records->top.items->pdata[i];
    ps_put_u64(out, candidate->segment);
    ps_put_u32(out, candidate->shard);
    ps_put_u32(out, candidate->position);
    ps_put_u32(out, candidate->missing);
    for (guint k = 0; k < sort->keys->len; k++) {
      if (has_text(sort, candidate, k))
        ps_put_text(out, candidate->keys[k].text);
      else
        ps_put_u64(out, (guint64)candidate->keys[k].ordinal);
    }
  }
}

void ps_records_take(PsRecords *records, PsReader *reader) {
  const PsGrouping *sort = records->run->plan->records;
  for (guint32 n_left = ps_take_u32(reader); n_left > 0 && !reader->failed; n_left--) {
    PsCandidate candidate = {.segment = ps_take_u64(reader)};
    candidate.shard = ps_take_u32(reader);
    candidate.position = ps_take_u32(reader);
    candidate.missing = ps_take_u32(reader);
    for (guint k = 0; k < sort->keys->len; k++) {
      if (has_text(sort, &candidate, k))
        candidate.keys[k].text = ps_take_text(reader);
      else
        candidate.keys[k].ordinal = (gint64)ps_take_u64(reader);
    }
    ps_records_offer(records, &candidate);
  }
}

static gboolean fetch_cell(PsRun *run, const PsSegment *segment, const PsColumn *wanted,
                           guint32 position, PsPins *pins, PsRows *rows) {
  PsSegmentColumn column = ps_segment_column(segment, wanted);
  const PsBlock *block = ps_column_block(&column, position / PS_BLOCK_RECORDS, pins);
  if (block == NULL) return FALSE;
  guint32 from, to = 0;
  ps_block_find(&column, block, position % PS_BLOCK_RECORDS, &from, &to);
  const PsDatum *dictionary =
      from < to && ps_column_has_dictionary(&column) ? ps_column_dictionary(&column, pins) : NULL;
  if (pins->error != NULL) return FALSE;

  g_autofree PsValue *items = g_new0(PsValue, MAX(to - from, 1));
  gsize n_bytes = (to - from + 1) * sizeof(PsValue);
  for (guint32 i = from; i < to; i++) {
    PsDatum datum =
        ps_column_decode(&column, dictionary, ps_code_at(block->codes, column.coding.width, i));
    items[i - from] = ps_datum_to_value(wanted->type, datum, run->plan->schema->zone);
    if (wanted->type.kind == PS_TEXT) n_bytes += strlen(datum.text);
  }
  PsValue list = {.type = {PS_LIST, 0}, .items = items, .n_items = to - from};
  ps_rows_add_cell(rows, wanted->multi && from < to ? &list : items);
  ps_budget_charge(&run->budget, (gssize)n_bytes);
  return TRUE;
}

PsRows *ps_records_fetch(PsRecords *records, GError **error) {
  PsRun *run = records->run;
  const GPtrArray *columns = run->plan->record_columns;
  g_autoptr(PsRows) rows = ps_rows_new();
  for (guint k = 0; k < columns->len; k++)
    ps_rows_add_column(rows, ((const PsColumn *)columns->pdata[k])->name,
                       ((const PsColumn *)columns->pdata[k])->type.kind);

  g_auto(PsPins) pins = ps_pins_init(run->view.store->cache);
  ps_top_settle(&records->top);
  for (guint64 i = run->plan->records->offset; i < records->top.items->len; i++) {
    const PsCandidate *record = records->top.items->pdata[i];
    const PsSegment *segment =
        ps_segment_get(run->view.store->shards[record->shard], record->segment, &pins);
    for (guint k = 0; segment != NULL && k < columns->len; k++)
      if (!fetch_cell(run, segment, columns->pdata[k], record->position, &pins, rows)) break;
    if (!ps_pins_check(&pins, error) || !ps_run_check(run, g_get_monotonic_time(), error))
      return NULL;
    ps_pins_release(&pins, 0);
  }
  return g_steal_pointer(&rows);
}
