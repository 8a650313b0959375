/* Segments are stored by column, and a table may have thousands that are nearly empty. So a run is
 * filled column by column, in two passes: one measures the records, and one writes them. */
#include "server/backup/ps-record-pages.h"

#include "storage/journal/ps-row.h"

enum { RUN_RECORDS = 8192, RUN_BYTES = 4 << 20 };

gboolean ps_record_run_take(PsReader *page, PsRecordRun *run) {
  if (page->n_left == 0) return FALSE;
  run->partition = ps_take_text(page);
  run->n_in_partition = ps_take_u64(page);
  run->n_records = ps_take_u32(page);
  run->records = ps_reader_of_blob(ps_take_blob(page));
  return !page->failed;
}

/* Neighbouring positions in one block. */
typedef struct {
  const PsSchema *schema;
  const PsSegment *segment;
  const PsSlice *slice;
  const guint64 *dead; /* nullable */
  guint32 first, end;
  char *out;               /* NULL while measuring */
  gsize ends[RUN_RECORDS]; /* of what each record has so far */
  PsPins *pins;
} Window;

static gboolean is_live(const Window *window, guint32 position) {
  return window->dead == NULL || !ps_slice_is_dead(window->slice, window->dead, position);
}

static void add_cell(Window *window, guint32 position, const PsColumn *column, PsDatum datum) {
  gboolean is_text = column->type.kind == PS_TEXT;
  guint32 head = column->id << 8 | (guint32)column->type.kind << 4 | column->type.scale;
  gsize n_bytes = is_text ? strlen(datum.text) + 1 : sizeof datum.ordinal;
  gsize *end = &window->ends[position - window->first];
  if (window->out != NULL) {
    memcpy(window->out + *end, &head, sizeof head);
    memcpy(window->out + *end + sizeof head, is_text ? datum.text : (char *)&datum.ordinal,
           n_bytes);
  }
  *end += sizeof head + n_bytes;
}

static void add_column(Window *window, const PsColumn *column) {
  PsSegmentColumn stored = ps_segment_column(window->segment, column);
  const PsBlock *block = ps_column_block(&stored, window->first / PS_BLOCK_RECORDS, window->pins);
  const PsDatum *dictionary =
      ps_column_has_dictionary(&stored) ? ps_column_dictionary(&stored, window->pins) : NULL;
  if (window->pins->error != NULL) return;
  guint32 block_start = window->first - window->first % PS_BLOCK_RECORDS, from, to = 0;
  for (guint32 position = window->first; position < window->end;) {
    ps_block_find(&stored, block, position - block_start, &from, &to);
    for (; from < to && is_live(window, position); from++) {
      guint64 code = ps_code_at(block->codes, stored.coding.width, from);
      add_cell(window, position, column, ps_column_decode(&stored, dictionary, code));
    }
    if (!ps_column_is_list(&stored))
      position++;
    else
      position = to < block->n_codes ? block_start + block->positions[to] : window->end;
  }
}

/* The values of dropped columns are left behind. */
static void add_columns(Window *window) {
  const PsSegmentHeader *header = &window->segment->header;
  for (guint32 i = 0; i < header->n_columns && window->pins->error == NULL; i++) {
    const PsColumn *column = ps_schema_column(window->schema, header->columns[i].id);
    if (column != NULL) add_column(window, column);
  }
}

/* Gives each measured record its length and its room in @out, as far as they fit in a run.
 * Returns: how many there are. */
static guint32 make_room(Window *window, GString *out) {
  guint32 position = window->first, n_records = 0;
  for (gsize start = out->len; position < window->end && out->len - start < RUN_BYTES; position++) {
    if (!is_live(window, position)) continue;
    gsize *end = &window->ends[position - window->first], n_bytes = *end;
    ps_put_u32(out, (guint32)n_bytes);
    *end = out->len;
    g_string_set_size(out, out->len + n_bytes);
    n_records++;
  }
  window->end = position;
  window->out = out->str;
  return n_records;
}

gboolean ps_record_run_put(GString *out, PsStore *store, const PsSchema *schema,
                           const PsPartition *partition, const PsSlice *slice, guint32 *n_passed,
                           GError **error) {
  g_auto(PsPins) pins = ps_pins_init(store->cache);
  PsDatabase *shard = store->shards[slice->shard];
  g_autofree Window *window = g_new0(Window, 1);
  window->schema = schema;
  window->slice = slice;
  window->pins = &pins;
  window->segment = ps_segment_get(shard, slice->segment, &pins);
  window->dead = slice->n_dead > 0 ? ps_slice_dead(slice, shard, &pins) : NULL;
  window->first = slice->start + *n_passed;
  guint32 room = MIN(RUN_RECORDS, PS_BLOCK_RECORDS - window->first % PS_BLOCK_RECORDS);
  window->end = window->first + MIN(room, slice->n_records - *n_passed);
  if (!ps_pins_check(&pins, error)) return FALSE;
  add_columns(window);
  if (!ps_pins_check(&pins, error)) return FALSE;

  ps_put_text(out, partition->name);
  ps_put_u64(out, partition->n_records);
  gsize count_at = out->len;
  ps_put_u32(out, 0);
  gsize start = ps_put_blob_start(out);
  guint32 n_records = make_room(window, out);
  add_columns(window);
  ps_put_blob_end(out, start);
  memcpy(out->str + count_at, &n_records, sizeof n_records);
  *n_passed = window->end - slice->start;
  return ps_pins_check(&pins, error);
}
