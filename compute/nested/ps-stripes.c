/* From a field's stored values and levels to its items. */
#include "compute/nested/ps-frame-private.h"
#include "storage/nested/ps-levels.h"
#include "storage/segment/ps-column-reader.h"
#include "storage/segment/ps-rows.h"

static inline PsScalar scalar_of(PsKind kind, PsDatum datum) {
  if (kind == PS_TEXT) return (PsScalar){.text = datum.text};
  if (kind == PS_DOUBLE) return (PsScalar){.real = ps_ordinal_to_double(datum.ordinal)};
  return (PsScalar){.number = datum.ordinal};
}

/* A run of the frame's records that lie in one block of a dense column. */
typedef struct {
  const PsSegmentColumn *column;
  const PsDatum *dictionary;
  const PsBlock *block;
  const guint32 *positions;
  guint32 n_records;
} Stretch;

/* Inlined for each width, so that the loop has no choice to make. */
static inline void decode_plain(const Stretch *stretch, guint width, PsScalar *restrict values) {
  const guint32 *restrict positions = stretch->positions;
  const void *restrict codes = stretch->block->codes;
  guint64 min = (guint64)stretch->column->coding.min;
  for (guint32 i = 0, n = stretch->n_records; i < n; i++)
    values[i].number = (gint64)(min + ps_code_at(codes, width, positions[i] % PS_BLOCK_RECORDS));
}

static void decode(const Stretch *stretch, PsScalar *restrict values, guint8 *restrict nulls) {
  const PsStoredColumn coding = stretch->column->coding;
  const void *codes = stretch->block->codes;
  const guint32 *positions = stretch->positions;
  if (nulls == NULL && stretch->dictionary == NULL && coding.type.kind != PS_DOUBLE) {
    if (coding.width == 1) decode_plain(stretch, 1, values);
    if (coding.width == 2) decode_plain(stretch, 2, values);
    if (coding.width == 4) decode_plain(stretch, 4, values);
    if (coding.width == 8) decode_plain(stretch, 8, values);
    return;
  }
  for (guint32 i = 0; i < stretch->n_records; i++) {
    guint64 code = ps_code_at(codes, coding.width, positions[i] % PS_BLOCK_RECORDS);
    if (nulls != NULL) nulls[i] = code > coding.max_code;
    values[i] = scalar_of(coding.type.kind, ps_column_decode(stretch->column, stretch->dictionary,
                                                             MIN(code, coding.max_code)));
  }
}

static void read_dense(PsFrame *frame, const PsSegmentColumn *column, PsScalar *values,
                       guint8 *nulls) {
  Stretch stretch = {.column = column};
  if (ps_column_has_dictionary(column) &&
      (stretch.dictionary = ps_column_dictionary(column, frame->pins)) == NULL)
    return;
  for (guint32 from = 0, to, n = frame->records.n_items; from < n; from = to) {
    guint32 block = frame->positions[from] / PS_BLOCK_RECORDS;
    to = ps_positions_seek(frame->positions, from, n, (block + 1) * PS_BLOCK_RECORDS);
    if ((stretch.block = ps_column_block(column, block, frame->pins)) == NULL) return;
    stretch.positions = frame->positions + from;
    stretch.n_records = to - from;
    decode(&stretch, values + from, nulls != NULL ? nulls + from : NULL);
  }
}

gboolean ps_stripe_read_flat(PsFrame *frame, const PsColumn *column, PsVector *vector) {
  PsColumnReader reader = ps_column_reader_init(frame->segment, column, frame->pins);
  guint32 n = frame->records.n_items;
  gboolean is_list = ps_column_is_list(&reader.column);
  PsScalar *values = ps_arena_new(frame->arena, PsScalar, n);
  guint8 *nulls =
      is_list || ps_column_has_gaps(&reader.column) ? ps_arena_new(frame->arena, guint8, n) : NULL;
  if (!is_list) read_dense(frame, &reader.column, values, nulls);
  for (guint32 i = 0; is_list && i < n; i++) {
    nulls[i] = ps_column_reader_seek(&reader, frame->positions[i]) == 0;
    values[i] =
        nulls[i] ? (PsScalar){0} : scalar_of(column->type.kind, ps_column_reader_datum(&reader, 0));
  }
  *vector = (PsVector){values, nulls};
  return frame->pins->error == NULL;
}

gboolean ps_stripe_is_empty(PsFrame *frame, const PsColumn *column) {
  PsColumnReader reader = ps_column_reader_init(frame->segment, column, frame->pins);
  for (guint32 i = 0; i < frame->records.n_items; i++)
    if (ps_column_reader_seek(&reader, frame->positions[i]) > 0) return FALSE;
  return TRUE;
}

/* One field's two stored columns. */
typedef struct {
  const PsColumn *field;
  PsColumnReader values, levels;
} Stripe;

static Stripe stripe_of(const PsFrame *frame, const PsColumn *field) {
  Stripe stripe = {.field = field};
  if (!ps_field_is_group(field))
    stripe.values = ps_column_reader_init(frame->segment, field, frame->pins);
  if (field->levels != NULL)
    stripe.levels = ps_column_reader_init(frame->segment, field->levels, frame->pins);
  return stripe;
}

static guint32 seek_values(Stripe *stripe, guint32 position) {
  return ps_field_is_group(stripe->field) ? 0 : ps_column_reader_seek(&stripe->values, position);
}

/* Returns: NULL if the record's are implied. */
static const char *seek_levels(Stripe *stripe, guint32 position) {
  return stripe->field->levels != NULL && ps_column_reader_seek(&stripe->levels, position) > 0
             ? ps_column_reader_datum(&stripe->levels, 0).text
             : NULL;
}

/* Appends how many items the field has in each of a record's @n_parents items of its parent. */
static gboolean count_record(Stripe *stripe, guint32 position, guint32 n_parents, GArray *counts,
                             guint32 *n_items) {
  guint first = counts->len;
  guint32 n_values = seek_values(stripe, position), n_counted = 0;
  const char *levels = seek_levels(stripe, position);
  if (levels != NULL)
    ps_levels_count(levels, ps_field_depth(stripe->field), counts);
  else if (n_values > 0)
    g_array_append_val(counts, n_values);
  else
    g_array_set_size(counts, first + n_parents);
  for (guint i = first; i < counts->len; i++) n_counted += g_array_index(counts, guint32, i);
  *n_items += n_counted;
  return counts->len - first == n_parents &&
         (ps_field_is_group(stripe->field) || n_counted == n_values);
}

static const PsScalar *read_values(PsFrame *frame, Stripe *stripe, guint32 n_values) {
  PsScalar *values = ps_arena_new(frame->arena, PsScalar, n_values), *next = values;
  for (guint32 i = 0; i < frame->records.n_items; i++)
    for (guint32 k = 0, n = seek_values(stripe, frame->positions[i]); k < n; k++)
      *next++ = scalar_of(stripe->field->type.kind, ps_column_reader_datum(&stripe->values, k));
  return values;
}

gboolean ps_stripe_unfold(PsFrame *frame, const PsColumn *field, PsItems *items) {
  const guint32 *starts = ps_frame_starts(frame, field->parent, NULL);
  if (starts == NULL) return FALSE;
  Stripe stripe = stripe_of(frame, field);
  guint32 n_records = frame->records.n_items;
  g_autoptr(GArray) counts = g_array_sized_new(FALSE, TRUE, sizeof(guint32), starts[n_records]);
  *items = (PsItems){0};
  for (guint32 i = 0; i < n_records && frame->pins->error == NULL; i++)
    if (!count_record(&stripe, frame->positions[i], starts[i + 1] - starts[i], counts,
                      &items->n_items))
      ps_report_damage(frame->segment->id, frame->pins);
  if (frame->pins->error != NULL) return FALSE;

  guint32 *parents = ps_arena_new(frame->arena, guint32, items->n_items);
  items->parents = parents;
  for (guint32 i = 0; i < counts->len; i++)
    for (guint32 k = g_array_index(counts, guint32, i); k > 0; k--) *parents++ = i;
  if (!ps_field_is_group(field)) items->values = read_values(frame, &stripe, items->n_items);
  return ps_frame_may_go_on(frame);
}

static void find_levels(const PsFrame *frame, const PsColumn *field, guint32 position,
                        GString *out) {
  Stripe stripe = stripe_of(frame, field);
  const char *stored = seek_levels(&stripe, position);
  if (stored != NULL) {
    g_string_append(out, stored);
    return;
  }
  guint32 n_values = seek_values(&stripe, position);
  if (n_values == 0 && field->parent != NULL)
    find_levels(frame, field->parent, position, out);
  else
    ps_levels_imply(PS_ROOT_LEVELS, ps_field_depth(field), n_values, out);
}

gboolean ps_stripe_describe(PsFrame *frame, const PsColumn *field, PsVector *vector) {
  PsScalar *values = ps_arena_new(frame->arena, PsScalar, frame->records.n_items);
  g_autoptr(GString) levels = g_string_new(NULL), text = g_string_new(NULL);
  for (guint32 i = 0; i < frame->records.n_items; i++) {
    find_levels(frame, field, frame->positions[i], g_string_truncate(levels, 0));
    ps_levels_describe(levels->str, field, g_string_truncate(text, 0));
    values[i].text = ps_frame_keep_text(frame, text);
  }
  *vector = (PsVector){values, NULL};
  return ps_frame_may_go_on(frame);
}
