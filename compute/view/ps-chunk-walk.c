/* Within a partition, each stretch has as many chunk numbers as it would need if all its records
 * matched. That leaves gaps, but any chunk can be found without counting those before it. */
#include "compute/view/ps-chunk-walk.h"

#include "compute/view/ps-data-layout.h"
#include "compute/view/ps-spelling.h"
#include "compute/view/ps-stretch.h"
#include "compute/view/ps-view-sections.h"
#include "storage/segment/ps-column-reader.h"

enum { MOST_CHUNK_BYTES = 1 << 20, ID_BYTES = 8, LEAST_DIGITS = 6 };

struct PsChunkWalk {
  const PsViewSource *source;
  const PsViewQuestion *question;
  const GArray *partitions;
  PsDataLayout *layout;
  guint32 chunk_records; /* the same for both families, so that their chunks pair up */
  PsPlan *plan;
  PsRun *run;

  guint partition, stretch;
  PsStretches stretches; /* the partition's */
  int n_digits;          /* of the partition's numbers */
  guint64 first_number;  /* the stretch's */
  gboolean is_located;
  PsLocated matches; /* once it is */
  guint32 next;      /* among its chunks */
  GString *name, *value;
};

static const PsViewSection *current_section(const PsChunkWalk *walk) {
  return &g_array_index(walk->partitions, PsViewSection, walk->partition);
}

static void enter_partition(PsChunkWalk *walk, guint index) {
  walk->partition = index;
  walk->stretch = 0;
  walk->first_number = 0;
  walk->n_digits = 0;
  if (index < walk->partitions->len)
    walk->stretches = ps_stretches_of(walk->source->view, current_section(walk)->partition);
}

PsChunkWalk *ps_chunk_walk_new(const PsViewSource *source, const PsViewQuestion *question,
                               const GArray *partitions, GError **error) {
  const PsSchema *schema = source->view.version->schema;
  gsize n_bytes;
  g_autoptr(PsRequest) request = ps_view_key_parse(schema, question->key, &n_bytes, error);
  PsPlan *plan = request != NULL ? ps_plan_new(request, NULL, schema, error) : NULL;
  if (plan == NULL) return NULL;
  PsDataLayout *layout = ps_data_layout_new(schema);
  gboolean is_empty = request->group_by->len > 0 || (question->is_data && layout->row_bytes == 0);
  PsChunkWalk *walk = g_new(PsChunkWalk, 1);
  *walk = (PsChunkWalk){
      .source = source,
      .question = question,
      .partitions = partitions,
      .layout = layout,
      .chunk_records = MOST_CHUNK_BYTES / MAX(layout->row_bytes, ID_BYTES),
      .plan = plan,
      .run = ps_run_new(plan, source->view, source->kernels, &source->limits),
      .matches = ps_located_init(),
      .name = g_string_new(NULL),
      .value = g_string_new(NULL),
  };
  enter_partition(walk, is_empty ? partitions->len : 0);
  return walk;
}

void ps_chunk_walk_free(PsChunkWalk *walk) {
  ps_run_free(walk->run);
  ps_plan_free(walk->plan);
  ps_data_layout_free(walk->layout);
  ps_located_clear(&walk->matches);
  g_string_free(walk->name, TRUE);
  g_string_free(walk->value, TRUE);
  g_free(walk);
}

static guint32 count_chunks(const PsChunkWalk *walk, guint32 n_records) {
  return (n_records + walk->chunk_records - 1) / walk->chunk_records;
}

static guint32 count_numbers(const PsChunkWalk *walk, guint stretch) {
  return count_chunks(walk, ps_stretch_at(&walk->stretches, stretch).most_records);
}

/* Numbers of one width sort as their bytes do. */
static int count_digits(const PsChunkWalk *walk) {
  guint64 n_numbers = 0;
  for (guint i = 0; i < walk->stretches.n_stretches; i++) n_numbers += count_numbers(walk, i);
  int n_digits = LEAST_DIGITS;
  while (n_numbers > ps_power_of_ten((guint)n_digits)) n_digits++;
  return n_digits;
}

static PsBlob name_chunk(PsChunkWalk *walk, guint32 nth) {
  if (walk->n_digits == 0) walk->n_digits = count_digits(walk);
  g_string_printf(walk->name, "%s%0*" G_GUINT64_FORMAT, current_section(walk)->prefix,
                  walk->n_digits, walk->first_number + nth);
  return ps_blob_of_string(walk->name);
}

static void leave_stretch(PsChunkWalk *walk) {
  walk->first_number += count_numbers(walk, walk->stretch);
  walk->is_located = FALSE;
  walk->next = 0;
  if (++walk->stretch == walk->stretches.n_stretches) enter_partition(walk, walk->partition + 1);
}

static gboolean is_wanted(PsChunkWalk *walk, PsBlob least) {
  if (least.length == 0 && walk->question->n_qualifiers == 0) return TRUE;
  PsBlob name = name_chunk(walk, walk->next);
  if (ps_blob_compare(name, least) < 0) return FALSE;
  return ps_view_question_wants(walk->question, name);
}

/* Moves to the stretch's next chunk that is wanted, and sets @is_found if it has one. */
static gboolean seek_in_stretch(PsChunkWalk *walk, PsBlob least, gboolean *is_found,
                                GError **error) {
  if (!ps_shards_have(&walk->source->shards, ps_stretch_at(&walk->stretches, walk->stretch).shard))
    return TRUE;
  guint32 n_numbers = count_chunks(walk, ps_stretch_count(&walk->stretches, walk->stretch));
  while (walk->next < n_numbers && !is_wanted(walk, least)) walk->next++;
  if (walk->next == n_numbers) return TRUE;
  if (!walk->is_located &&
      !ps_stretch_locate(&walk->stretches, walk->stretch, walk->run, &walk->matches, error))
    return FALSE;
  walk->is_located = TRUE;
  *is_found = walk->next < count_chunks(walk, walk->matches.positions->len);
  return TRUE;
}

/* Returns: @n_bytes of zeros at the end of the chunk's value. */
static guint8 *grow_value(const PsChunkWalk *walk, gsize n_bytes) {
  gsize length = walk->value->len;
  return memset(g_string_set_size(walk->value, length + n_bytes)->str + length, 0, n_bytes);
}

static void write_ids(const PsChunkWalk *walk, const PsSegment *segment, const guint32 *positions,
                      guint32 n_records, PsPins *pins) {
  const PsSchema *schema = walk->source->view.version->schema;
  PsColumnReader reader = ps_column_reader_init(
      segment, ps_schema_column(schema, ps_schema_record_id_column(schema)), pins);
  guint8 *ids = grow_value(walk, (gsize)n_records * ID_BYTES);
  PsDatum id;
  for (gsize i = 0; i < n_records && ps_column_reader_read_one(&reader, positions[i], &id); i++) {
    guint64 big_endian = GUINT64_TO_BE((guint64)id.ordinal);
    memcpy(ids + i * ID_BYTES, &big_endian, ID_BYTES);
  }
}

static void write_measures(const PsChunkWalk *walk, const PsSegment *segment,
                           const guint32 *positions, guint32 n_records, PsPins *pins) {
  gsize row_bytes = walk->layout->row_bytes;
  guint8 *rows = grow_value(walk, n_records * row_bytes);
  guint mark = ps_pins_mark(pins);
  for (guint k = 0; k < walk->layout->measures->len; k++, ps_pins_release(pins, mark)) {
    PsDataField field = ps_data_layout_field(walk->layout, k);
    PsColumnReader reader = ps_column_reader_init(segment, field.column, pins);
    for (guint32 i = 0; i < n_records; i++) {
      gboolean has_value = ps_column_reader_seek(&reader, positions[i]) > 0;
      PsDatum value = has_value ? ps_column_reader_datum(&reader, 0) : (PsDatum){0};
      ps_data_field_put(&field, has_value ? &value : NULL, rows + i * row_bytes);
    }
  }
}

static gboolean take_chunk(PsChunkWalk *walk, PsCell *cell, GError **error) {
  const GArray *positions = walk->matches.positions;
  guint32 first = walk->next * walk->chunk_records;
  guint32 end = MIN(first + walk->chunk_records, positions->len);
  g_auto(PsPins) pins = ps_pins_init(walk->source->view.store->cache);
  g_string_truncate(walk->value, 0);
  for (; first < end && pins.error == NULL; ps_pins_release(&pins, 0)) {
    guint32 n_records = end - first;
    const PsSlice *slice = ps_located_span(&walk->matches, first, &n_records);
    const PsSegment *segment = ps_read_view_segment(walk->source->view, slice, &pins);
    if (segment != NULL)
      (walk->question->is_data ? write_measures : write_ids)(
          walk, segment, &g_array_index(positions, guint32, first), n_records, &pins);
    first += n_records;
  }
  cell->qualifier = name_chunk(walk, walk->next++);
  cell->value = ps_blob_of_string(walk->value);
  return ps_pins_check(&pins, error);
}

/* Whether a chunk has been named yet that is as late as any that is wanted. */
static gboolean is_past_wanted(const PsChunkWalk *walk) {
  const PsViewQuestion *question = walk->question;
  return question->n_qualifiers > 0 &&
         ps_blob_compare(ps_blob_of_string(walk->name),
                         question->qualifiers[question->n_qualifiers - 1]) >= 0;
}

gboolean ps_chunk_walk_next(PsChunkWalk *walk, PsBlob least, PsCell *cell, GError **error) {
  cell->qualifier = (PsBlob){0};
  for (; walk->partition < walk->partitions->len && !is_past_wanted(walk); leave_stretch(walk)) {
    gboolean is_found = FALSE;
    if (!seek_in_stretch(walk, least, &is_found, error)) return FALSE;
    if (is_found) return take_chunk(walk, cell, error);
  }
  return TRUE;
}

PsViewPage *ps_view_read_chunks(const PsViewSource *source, const PsViewQuestion *question,
                                GError **error) {
  g_autoptr(GArray) partitions = ps_view_partitions(source->view.version);
  g_autoptr(PsChunkWalk) walk = ps_chunk_walk_new(source, question, partitions, error);
  if (walk == NULL) return NULL;
  gsize most_bytes =
      question->most_bytes / source->view.store->n_shards * ps_shards_count(source->shards);
  g_autoptr(PsViewPage) page = ps_view_page_new();
  guint qualifier = ps_view_page_add_qualifier(page, ps_blob_of_text(""));
  do {
    PsCell cell;
    if (!ps_chunk_walk_next(walk, question->range.first, &cell, error)) return NULL;
    if (cell.qualifier.bytes == NULL) return g_steal_pointer(&page);
    ps_view_page_add_cell(page, ps_view_page_add_row(page, walk->name->str), qualifier, cell.value);
  } while (page->rows->len < question->most_rows && page->n_bytes < most_bytes);
  ps_view_page_end_at(page, walk->name->str);
  return g_steal_pointer(&page);
}
