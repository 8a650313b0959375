#include "storage/verify/ps-check-segment.h"

#include "storage/nested/ps-levels.h"
#include "storage/schema/ps-fields.h"
#include "storage/segment/ps-column-reader.h"
#include "storage/segment/ps-pairs.h"

enum { MAX_BLOCKS = PS_MAX_SEGMENT_RECORDS / PS_BLOCK_RECORDS };

static void expect(gboolean holds, const char *what, guint32 column, PsPins *pins) {
  if (!holds && pins->error == NULL)
    ps_pins_fail(pins, g_error_new(PS_ERROR, PS_ERROR_CORRUPT, "column %u disagrees with its %s",
                                   column, what));
}

static guint32 n_blocks_of(const PsSegment *segment) {
  return (segment->header.n_records - 1) / PS_BLOCK_RECORDS + 1;
}

static PsSegmentColumn as_stored(const PsSegment *segment, guint32 index) {
  const PsStoredColumn *stored = &segment->header.columns[index];
  return ps_segment_column(segment, &(PsColumn){.id = stored->id, .type = stored->type});
}

static gboolean moments_equal(const PsMoments *a, const PsMoments *b) {
  return a->count == b->count && a->sum == b->sum && a->squares.low == b->squares.low &&
         a->squares.high == b->squares.high &&
         (a->count == 0 || (a->min == b->min && a->max == b->max));
}

/* A carried measure, all of it. */
typedef struct {
  const PsStoredColumn *stored;
  const PsBlock *blocks[MAX_BLOCKS];
} Measure;

static guint64 measure_code(const Measure *measure, guint32 position) {
  const PsBlock *block = measure->blocks[position / PS_BLOCK_RECORDS];
  g_assert(block != NULL);
  return ps_code_at(block->codes, measure->stored->width, position % PS_BLOCK_RECORDS);
}

/* Of the records at @positions, or of the first @n if that is NULL. A double has no summary. */
static gboolean is_summary(const PsMoments *summary, const Measure *measure,
                           const guint32 *positions, guint32 n) {
  const PsStoredColumn *stored = measure->stored;
  PsMoments found = {0};
  for (guint32 i = 0; i < n && stored->type.kind != PS_DOUBLE; i++) {
    guint64 code = measure_code(measure, positions != NULL ? positions[i] : i);
    if (code <= stored->max_code) ps_moments_add(&found, (gint64)((guint64)stored->min + code));
  }
  return moments_equal(summary, &found);
}

/* Sums of these are equal if a column and its pair rows have the same values in the same records.
 */
static guint64 mark_of(guint64 code, guint32 position) {
  return ps_mix_bits((code << 32 | position) + 1);
}

typedef struct {
  guint64 n_values, marks;
  guint32 *last_seen; /* by code: a position, plus 1. NULL without pair rows */
} Tally;

static void tally_block(const PsSegmentColumn *column, const PsBlock *block, guint32 start,
                        Tally *tally, PsPins *pins) {
  const PsStoredColumn *stored = column->stored;
  gboolean has_gaps = ps_column_has_gaps(column), repeats = FALSE, is_within = TRUE;
  for (guint32 i = 0; i < block->n_codes; i++) {
    guint64 code = ps_code_at(block->codes, stored->width, i);
    is_within &= code <= stored->max_code + has_gaps;
    if (code > stored->max_code) continue;
    guint32 position = start + (block->positions != NULL ? block->positions[i] : i);
    repeats |= block->positions != NULL && i > 0 && block->positions[i - 1] == block->positions[i];
    tally->n_values++;
    if (tally->last_seen == NULL || tally->last_seen[code] == position + 1) continue;
    tally->last_seen[code] = position + 1;
    tally->marks += mark_of(code, position);
  }
  expect(is_within && (!repeats || (stored->flags & PS_STORED_REPEATS)), "header", stored->id,
         pins);
}

static void check_dictionary(const PsStoredColumn *stored, const PsDatum *values, PsPins *pins) {
  gboolean is_sound =
      stored->type.kind == PS_TEXT ||
      (values[0].ordinal >= stored->min && values[stored->max_code].ordinal <= stored->max);
  for (guint64 code = 0; code < stored->max_code; code++)
    is_sound &= ps_datum_compare(stored->type, values[code], values[code + 1]) < 0;
  expect(is_sound, "dictionary", stored->id, pins);
}

static void list_positions(const PsPair *pair, GArray *positions) {
  g_array_set_size(positions, 0);
  if (pair->positions != NULL) g_array_append_vals(positions, pair->positions, pair->n_records);
  for (guint32 position = pair->from; pair->bits != NULL && position < pair->to; position++)
    if (ps_bits_get(pair->bits, position)) g_array_append_val(positions, position);
}

static void check_pair_data(const PsSegmentColumn *column, const PsPair *pair,
                            const guint32 *positions, const Measure *measures, PsPins *pins) {
  guint32 n_carried = column->segment->header.n_carried;
  if (n_carried == 0 || (!ps_pair_has_summaries(pair) && !ps_pair_has_copies(column, pair))) return;
  const PsPairData *data = ps_pair_data(column, pair, pins);
  for (guint32 m = 0; data != NULL && m < n_carried; m++) {
    gboolean agrees = data->summaries == NULL ||
                      is_summary(&data->summaries[m], &measures[m], positions, pair->n_records);
    for (guint32 i = 0; data->copies[m] != NULL && i < pair->n_records; i++)
      agrees &= ps_code_at(data->copies[m], measures[m].stored->width, pair->offset + i) ==
                measure_code(&measures[m], positions[i]);
    expect(agrees, "summaries or copies in pair rows", measures[m].stored->id, pins);
  }
}

/* Returns: the sum of their marks. */
static guint64 check_pairs(const PsSegmentColumn *column, const PsDatum *values,
                           const Measure *measures, PsPins *pins) {
  g_autoptr(GArray) positions = g_array_new(FALSE, FALSE, sizeof(guint32));
  guint64 marks = 0;
  guint pinned = ps_pins_mark(pins);
  for (guint64 code = 0; code <= column->stored->max_code && pins->error == NULL; code++) {
    ps_pins_release(pins, pinned);
    PsPair pair;
    if (!ps_pair_find(column, values[code], pins, &pair) || pair.n_records == 0) continue;
    list_positions(&pair, positions);
    const guint32 *all = (const guint32 *)positions->data;
    for (guint i = 0; i < positions->len; i++) marks += mark_of(code, all[i]);
    expect(positions->len == pair.n_records, "pair rows", column->stored->id, pins);
    if (pins->error == NULL) check_pair_data(column, &pair, all, measures, pins);
  }
  return marks;
}

static void check_column(const PsSegmentColumn *column, const Measure *measures, PsPins *pins) {
  const PsStoredColumn *stored = column->stored;
  const PsDatum *values =
      ps_column_has_dictionary(column) ? ps_column_dictionary(column, pins) : NULL;
  if (values != NULL) check_dictionary(stored, values, pins);
  gboolean has_pairs = values != NULL && (stored->flags & PS_STORED_PAIRS);
  g_autofree guint32 *last_seen = has_pairs ? g_new0(guint32, stored->max_code + 1) : NULL;
  Tally tally = {.last_seen = last_seen};
  guint pinned = ps_pins_mark(pins);
  for (guint32 i = 0; i < n_blocks_of(column->segment) && pins->error == NULL; i++) {
    const PsBlock *block = ps_column_block(column, i, pins);
    if (block != NULL) tally_block(column, block, i * PS_BLOCK_RECORDS, &tally, pins);
    ps_pins_release(pins, pinned);
  }
  expect(tally.n_values == stored->n_values, "count of values", stored->id, pins);
  if (has_pairs)
    expect(check_pairs(column, values, measures, pins) == tally.marks, "pair rows", stored->id,
           pins);
}

void ps_check_columns(const PsSegment *segment, PsPins *pins) {
  const PsSegmentHeader *header = &segment->header;
  Measure measures[PS_MAX_CARRIED_MEASURES] = {0};
  guint unpinned = ps_pins_mark(pins);
  for (guint32 m = 0; m < header->n_carried; m++) {
    PsSegmentColumn column = as_stored(segment, header->carried[m]);
    measures[m].stored = column.stored;
    for (guint32 i = 0; i < n_blocks_of(segment); i++)
      if ((measures[m].blocks[i] = ps_column_block(&column, i, pins)) == NULL) return;
    expect(is_summary(&header->summary[m], &measures[m], NULL, header->n_records), "summary",
           column.stored->id, pins);
  }
  guint pinned = ps_pins_mark(pins);
  for (guint32 i = 0; i < header->n_columns && pins->error == NULL; i++) {
    PsSegmentColumn column = as_stored(segment, i);
    check_column(&column, measures, pins);
    ps_pins_release(pins, pinned);
  }
  ps_pins_release(pins, unpinned);
}

/* One nested field on its way through the records. */
typedef struct {
  guint depth;
  gboolean is_group;
  PsColumnReader values;
  PsColumnReader *levels; /* of the fields from the top down to it */
  GString *expected;
  GArray *counts;
} Nesting;

static const char *read_levels(PsColumnReader *reader, guint32 position, const char *otherwise) {
  return ps_column_reader_seek(reader, position) > 0 ? ps_column_reader_datum(reader, 0).text
                                                     : otherwise;
}

static gboolean levels_agree(Nesting *field, guint32 position) {
  const char *parent = PS_ROOT_LEVELS;
  guint depth = field->depth;
  for (guint i = 0; i + 1 < depth; i++) parent = read_levels(&field->levels[i], position, parent);
  const char *own = read_levels(&field->levels[depth - 1], position, NULL);
  guint32 n_values = field->is_group ? 0 : ps_column_reader_seek(&field->values, position);
  if (own == NULL) return n_values == 0 || ps_levels_total(parent, depth - 1) == 1;

  ps_levels_count(own, depth, g_array_set_size(field->counts, 0));
  if (field->counts->len != ps_levels_total(parent, depth - 1)) return FALSE;
  ps_levels_extend(parent, depth, (const guint32 *)field->counts->data,
                   g_string_truncate(field->expected, 0));
  return g_str_equal(field->expected->str, own) &&
         (field->is_group || ps_levels_total(own, depth) == n_values);
}

static void check_field(const PsSegment *segment, const PsColumn *column, PsPins *pins) {
  guint depth = ps_field_depth(column);
  g_autofree PsColumnReader *levels = g_new(PsColumnReader, depth);
  g_autoptr(GString) expected = g_string_new(NULL);
  g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(guint32));
  Nesting field = {depth, ps_field_is_group(column), .levels = levels, expected, counts};
  if (!field.is_group) field.values = ps_column_reader_init(segment, column, pins);
  for (const PsColumn *step = column; step != NULL; step = step->parent)
    levels[--depth] = ps_column_reader_init(segment, step->levels, pins);
  for (guint32 position = 0; position < segment->header.n_records && pins->error == NULL;
       position++)
    expect(levels_agree(&field, position), "levels", column->id, pins);
}

void ps_check_levels(const PsSegment *segment, const PsSchema *schema, PsPins *pins) {
  g_autoptr(GPtrArray) fields = ps_schema_list_fields(schema);
  guint pinned = ps_pins_mark(pins);
  for (guint i = 0; i < fields->len; i++) {
    const PsColumn *field = fields->pdata[i];
    if (field->levels != NULL) check_field(segment, field, pins);
    ps_pins_release(pins, pinned);
  }
}

void ps_check_slice(const PsSegment *segment, const PsSlice *slice, const char *partition,
                    const PsSchema *schema, PsPins *pins) {
  for (guint i = 0; i < schema->columns->len; i++) {
    const PsColumn *column = schema->columns->pdata[i];
    expect(ps_segment_fits(segment, column), "type in the catalog", column->id, pins);
  }
  for (guint32 i = 0; i < segment->header.n_ranges; i++) {
    const PsSegmentRange *range = &segment->header.ranges[i];
    if (range->start == slice->start && range->n_records == slice->n_records &&
        g_str_equal(range->partition, partition))
      return;
  }
  ps_pins_fail(pins, g_error_new(PS_ERROR, PS_ERROR_CORRUPT,
                                 "it does not hold the records that the catalog lists"));
}

void ps_check_mask(const PsSlice *slice, PsDatabase *shard, PsPins *pins) {
  const guint64 *dead = ps_slice_dead(slice, shard, pins);
  if (dead == NULL) return;
  guint32 n_dead = 0;
  for (guint32 i = 0; i < slice->n_records; i++)
    n_dead += (guint32)ps_slice_is_dead(slice, dead, slice->start + i);
  if (n_dead != slice->n_dead)
    ps_pins_fail(pins, g_error_new(PS_ERROR, PS_ERROR_CORRUPT,
                                   "a mask has %u replaced records, and the catalog says %u",
                                   n_dead, slice->n_dead));
}
