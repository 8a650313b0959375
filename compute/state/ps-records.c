#include "compute/state/ps-records.h"

#include "compute/nested/ps-frame.h"
#include "storage/segment/ps-rows.h"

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
  g_clear_pointer(&records->page, ps_rows_free);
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

/* Where one column of a record is. */
typedef struct {
  PsSegmentColumn column;
  const PsBlock *block;
} Source;

/* Each cell is in another part of memory, so all are asked for before any is waited for. */
static gboolean find_sources(const GPtrArray *columns, const PsSegment *segment, guint32 position,
                             PsPins *pins, Source *sources) {
  for (guint k = 0; k < columns->len; k++) {
    sources[k].column = ps_column_in_segment(segment, columns->pdata[k]);
    sources[k].block = ps_column_block(&sources[k].column, position / PS_BLOCK_RECORDS, pins);
    if (sources[k].block == NULL) return FALSE;
  }
  for (const Source *source = sources; source < sources + columns->len; source++)
    if (source->block->positions == NULL)
      __builtin_prefetch((const guint8 *)source->block->codes +
                         (gsize)(position % PS_BLOCK_RECORDS) * source->column.coding.width);
  return TRUE;
}

static void fetch_cell(PsRun *run, const Source *source, const PsColumn *wanted, guint32 position,
                       PsPins *pins, PsRows *rows) {
  PsSegmentColumn column = source->column;
  const PsBlock *block = source->block;
  guint32 from, to = 0;
  ps_block_find(&column, block, position % PS_BLOCK_RECORDS, &from, &to);
  const PsDatum *dictionary =
      from < to && ps_column_has_dictionary(&column) ? ps_column_dictionary(&column, pins) : NULL;
  if (pins->error != NULL) return;

  g_autofree PsValue *several = to - from > 1 ? g_new(PsValue, to - from) : NULL;
  PsValue one = {0}, *items = several != NULL ? several : &one;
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
}

static void fetch_record(PsRun *run, const PsSegment *segment, guint32 position,
                         const Source *sources, PsPins *pins, PsRows *rows) {
  const GPtrArray *columns = run->plan->record_columns;
  g_auto(PsArenaMark) mark = ps_arena_mark(ps_arena_get());
  PsFrame *frame = NULL;
  for (guint k = 0; k < columns->len && pins->error == NULL; k++) {
    const PsDerived *derived = ps_column_derived(columns->pdata[k]);
    if (derived == NULL) {
      fetch_cell(run, &sources[k], columns->pdata[k], position, pins, rows);
      continue;
    }
    if (frame == NULL) frame = ps_frame_prune(ps_frame_new(run, segment, pins, &position, 1));
    const PsValue *value;
    if (!ps_frame_show(frame, derived->expr, NULL, &value)) return;
    ps_rows_add_cell(rows, value);
    ps_budget_charge(&run->budget, (gssize)ps_values_measure(value, 1));
  }
}

GArray *ps_records_list_page(PsRecords *records) {
  GArray *places = g_array_new(FALSE, FALSE, sizeof(PsRecordPlace));
  ps_top_settle(&records->top);
  for (guint64 i = records->run->plan->records->offset; i < records->top.items->len; i++) {
    const PsCandidate *record = records->top.items->pdata[i];
    g_array_append_vals(places, &(PsRecordPlace){record->segment, record->shard, record->position},
                        1);
  }
  return places;
}

PsRows *ps_records_read(PsRun *run, const GArray *places, GError **error) {
  const GPtrArray *columns = run->plan->record_columns;
  g_autoptr(PsRows) rows = ps_rows_new();
  for (guint k = 0; k < columns->len; k++)
    ps_rows_add_column(rows, ((const PsColumn *)columns->pdata[k])->name,
                       ((const PsColumn *)columns->pdata[k])->type.kind);

  g_auto(PsPins) pins = ps_pins_init(run->view.store->cache);
  g_autofree Source *sources = g_new(Source, columns->len);
  for (guint i = 0; i < places->len; i++) {
    const PsRecordPlace *record = &g_array_index(places, PsRecordPlace, i);
    const PsSegment *segment =
        ps_segment_get(run->view.store->shards[record->shard], record->segment, &pins);
    if (segment != NULL && record->position >= segment->header.n_records)
      ps_report_damage(segment->id, &pins);
    if (segment != NULL && pins.error == NULL &&
        find_sources(columns, segment, record->position, &pins, sources))
      fetch_record(run, segment, record->position, sources, &pins, rows);
    if (!ps_pins_check(&pins, error) || !ps_run_check(run, g_get_monotonic_time(), error))
      return NULL;
    ps_pins_release(&pins, 0);
  }
  return g_steal_pointer(&rows);
}

PsRows *ps_records_fetch(PsRecords *records, GError **error) {
  if (records->page != NULL) return g_steal_pointer(&records->page);
  g_autoptr(GArray) places = ps_records_list_page(records);
  return ps_records_read(records->run, places, error);
}
