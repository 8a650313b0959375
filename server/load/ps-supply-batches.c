/* Turns a supply's spilled columns back into records. Values are respelled as programs write them,
 * so what these files have shown about their marks and dates need not reach the server. */
#include "server/load/ps-piece.h"
#include "server/load/ps-supply-private.h"
#include "server/write/ps-encode-edits.h"
#include "storage/schema/ps-fields.h"

enum { BATCH_BYTES = 4 << 20, FIELD_OVERHEAD_BYTES = 16, TEXTS_BYTES = 64 << 10 };

typedef struct {
  const PsColumn *column;
  const char *text; /* NULL empties the column */
} Field;

/* The fields of one chunk, by record. */
typedef struct {
  char *packed;
  PsPiece *piece;
  GStringChunk *texts;
  Field *fields; /* one without a column says nothing */
  guint32 *ends; /* of each record's */
} Records;

static void records_clear(Records *records) {
  g_clear_pointer(&records->piece, ps_piece_free);
  g_clear_pointer(&records->texts, g_string_chunk_free);
  g_free(records->packed);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Records, records_clear)

static Field respell(const PsSupply *supply, const PsSource *source, const char *cell,
                     GString *scratch, GStringChunk *texts) {
  const PsReading *reading = &source->reading;
  if (*cell == PS_CELL_NULL) return (Field){source->column, NULL};
  if (reading->type.kind == PS_TEXT) return (Field){source->column, ps_cell_text(cell)};
  gint64 ordinal;
  if (ps_cell_convert(cell, reading, &ordinal) != PS_CELL_VALUE)
    return (Field){*ps_cell_text(cell) != '\0' ? source->column : NULL, NULL};
  g_string_truncate(scratch, 0);
  /* In an update, a date names a timestamp's partition and leaves the time as it is. */
  if (reading->type.kind == PS_TIMESTAMP && ps_cell_is_bare_date(cell, reading) &&
      source->column->id == supply->task.schema->partition_by) {
    ps_date_append(ps_instant_to_date(ordinal, reading->zone), scratch);
  } else {
    PsValue value = ps_value_from_ordinal(reading->type, ordinal, NULL);
    ps_value_append(&value, scratch);
  }
  return (Field){source->column, g_string_chunk_insert(texts, scratch->str)};
}

static void place_column(const PsSupply *supply, const PsColumnValues *values, Records *records) {
  const PsSource *source = supply->intake->sources->pdata[values->column_id];
  g_autofree Field *by_code = g_new0(Field, values->n_texts);
  g_autoptr(GString) scratch = g_string_new(NULL);
  for (guint32 code = 0; source->column != NULL && code < values->n_texts; code++)
    by_code[code] = respell(supply, source, values->texts[code], scratch, records->texts);
  for (guint32 i = 0; i < values->n_values; i++)
    records->fields[records->ends[ps_column_record(values, i)]++] = by_code[values->codes[i]];
}

/* A counting sort, so that the work follows the values however sparse the columns are. */
static gboolean read_records(const PsSupply *supply, const PsChunk *chunk, Records *records,
                             GError **error) {
  records->packed = ps_spill_read(supply->intake->spill, chunk->columns, error);
  if (records->packed == NULL) return FALSE;
  PsPiece *piece = records->piece = ps_piece_unpack(records->packed, chunk->columns.length, NULL);
  records->texts = g_string_chunk_new(TEXTS_BYTES);
  guint32 *starts = records->ends = ps_piece_allocate(piece, chunk->n_records + 1, sizeof *starts);
  memset(starts, 0, (chunk->n_records + 1) * sizeof *starts);
  for (guint i = 0; i < piece->columns->len; i++)
    for (guint32 k = 0; k < ps_piece_column(piece, i)->n_values; k++)
      starts[ps_column_record(ps_piece_column(piece, i), k) + 1]++;
  for (guint32 i = 0; i < chunk->n_records; i++) starts[i + 1] += starts[i];
  records->fields = ps_piece_allocate(piece, starts[chunk->n_records], sizeof(Field));
  for (guint i = 0; i < piece->columns->len; i++)
    place_column(supply, ps_piece_column(piece, i), records);
  return TRUE;
}

/* Returns: about how many bytes record @nth adds. */
static gsize add_edit(PsEdits *edits, PsVerb verb, const Records *records, guint32 nth) {
  const Field *first = records->fields + (nth > 0 ? records->ends[nth - 1] : 0);
  const Field *end = records->fields + records->ends[nth];
  gsize n_bytes = 0;
  ps_edits_add(edits, verb);
  for (const Field *field = first; field < end; field++) {
    if (field->column == NULL) continue;
    /* Of a column's fields, one without a value matters only if it is the only one. */
    if (field->text == NULL &&
        ((field + 1 < end && field[1].column == field->column) ||
         (field > first && field[-1].column == field->column && field[-1].text != NULL)))
      continue;
    gsize length = field->text != NULL ? strlen(field->text) : 0;
    ps_edits_add_value(edits, ps_edits_name(edits, field->column->name),
                       ps_type_has_text(field->column->type) ? PS_FORM_ITEM : PS_FORM_NUMBER,
                       field->text, length);
    n_bytes += length + FIELD_OVERHEAD_BYTES;
  }
  return n_bytes;
}

static void reject_edit(guint32 index, const char *message, gpointer typed) {
  ps_typed_reject(typed, index, "%s", message);
}

static void reject_misshapen(const PsSupply *supply, const Records *records, PsTyped *typed) {
  g_autoptr(PsEdits) edits = ps_edits_new(supply->task.table);
  for (guint32 i = 0; i < typed->chunk->n_records; i++)
    add_edit(edits, supply->task.verb, records, i);
  ps_check_edits(edits, supply->task.schema, reject_edit, typed);
}

/* The server applies the table's --null whatever the command's is, and to respelled values. */
static void reject_vanishing(const PsSupply *supply, const Records *records, PsTyped *typed) {
  for (guint32 record = 0, i = 0; record < typed->chunk->n_records; record++)
    for (; i < records->ends[record]; i++) {
      const Field *field = &records->fields[i];
      if (field->text == NULL || !g_hash_table_contains(supply->table_nulls, field->text)) continue;
      g_autofree char *excerpt = ps_excerpt(field->text);
      ps_typed_reject(typed, record,
                      "column \"%s\" has the value %s, which a write cannot store, as the table's "
                      "--null makes it missing; empty the cell, or add the row with `promsel load "
                      "--append`",
                      field->column->name, excerpt);
    }
}

gboolean ps_supply_check_edits(const PsSupply *supply, PsTyped *typed, GError **error) {
  gboolean is_nested = ps_schema_is_nested(supply->task.schema);
  gboolean has_nulls = g_hash_table_size(supply->table_nulls) > 0;
  if (!is_nested && !has_nulls) return TRUE;
  g_auto(Records) records = {0};
  if (!read_records(supply, typed->chunk, &records, error)) return FALSE;
  if (has_nulls) reject_vanishing(supply, &records, typed);
  if (is_nested) reject_misshapen(supply, &records, typed);
  return TRUE;
}

typedef struct {
  const PsSupply *supply;
  guint max_edits;
  PsBatchFunc *take;
  gpointer data;
  guint n_passed; /* of the supply's rejected records */
  /* The batch that is being filled. */
  PsEdits *edits;
  GArray *places;
  gsize n_bytes;
} Batcher;

static void batcher_clear(Batcher *batcher) {
  ps_edits_free(batcher->edits);
  g_array_unref(batcher->places);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Batcher, batcher_clear)

static gboolean flush(Batcher *batcher, GError **error) {
  if (batcher->places->len == 0) return TRUE;
  g_autoptr(PsEdits) edits = batcher->edits;
  batcher->edits = ps_edits_new(edits->table);
  gboolean is_taken =
      batcher->take(edits, (const PsInputLine *)batcher->places->data, batcher->data, error);
  g_array_set_size(batcher->places, 0);
  batcher->n_bytes = 0;
  return is_taken;
}

static gboolean passes_over(Batcher *batcher, guint64 record) {
  const GArray *rejected = batcher->supply->rejected;
  gboolean is_rejected = batcher->n_passed < rejected->len &&
                         g_array_index(rejected, guint64, batcher->n_passed) == record;
  batcher->n_passed += is_rejected;
  return is_rejected;
}

static gboolean add_chunk(Batcher *batcher, const PsChunk *chunk, GError **error) {
  g_auto(Records) records = {0};
  g_autofree PsSpan *spans = ps_intake_spans(batcher->supply->intake, chunk, error);
  if (spans == NULL || !read_records(batcher->supply, chunk, &records, error)) return FALSE;
  for (guint32 i = 0; i < chunk->n_records; i++) {
    if (passes_over(batcher, chunk->first_record + i)) continue;
    PsInputLine place = {chunk->start.input, chunk->start.line + spans[i].line};
    g_array_append_val(batcher->places, place);
    batcher->n_bytes += add_edit(batcher->edits, batcher->supply->task.verb, &records, i);
    gboolean is_full =
        batcher->places->len == batcher->max_edits || batcher->n_bytes >= BATCH_BYTES;
    if (is_full && !flush(batcher, error)) return FALSE;
  }
  return TRUE;
}

gboolean ps_supply_run(const PsSupply *supply, guint max_edits, PsBatchFunc *take, gpointer data,
                       GError **error) {
  g_auto(Batcher) batcher = {supply,
                             max_edits,
                             take,
                             data,
                             .edits = ps_edits_new(supply->task.table),
                             .places = g_array_new(FALSE, FALSE, sizeof(PsInputLine))};
  for (guint i = 0; i < supply->intake->chunks->len; i++)
    if (!add_chunk(&batcher, supply->intake->chunks->pdata[i], error)) return FALSE;
  return flush(&batcher, error);
}
