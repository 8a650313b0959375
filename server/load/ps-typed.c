#include "server/load/ps-typed.h"

#include "storage/segment/ps-key.h"

void ps_typed_free(PsTyped *typed) {
  for (guint32 i = 0; typed->faults != NULL && i < typed->chunk->n_records; i++)
    g_free(typed->faults[i]);
  g_free(typed->faults);
  ps_piece_free(typed->piece);
  g_free(typed->packed);
  g_free(typed);
}

void ps_typed_reject(PsTyped *typed, guint32 record, const char *format, ...) {
  if (typed->faults == NULL) typed->faults = g_new0(char *, typed->chunk->n_records);
  va_list arguments;
  va_start(arguments, format);
  if (typed->faults[record] == NULL) typed->faults[record] = g_strdup_vprintf(format, arguments);
  va_end(arguments);
}

static char *remedy_for_number(const PsSource *source, const PsNumber *number) {
  if (!number->is_padded || source->reading.allows_padding)
    return g_strdup_printf("it would have to be rounded; correct it, or %s",
                           source->has_fixed_type ? "make room with `promsel alter --widen`"
                                                  : "give the column a wider --type");
  if (source->has_fixed_type) return g_strdup("its leading zero or plus would be lost; remove it");
  return g_strdup_printf("its leading zero or plus would be lost, which --type '%s=%s' allows",
                         source->name, ps_type_name(source->reading.type));
}

/* Returns: (transfer full): what may help with @cell, which does not fit @source's type. */
static char *remedy_for(const PsSource *source, const char *cell) {
  const PsReading *reading = &source->reading;
  PsNumber number;
  PsMoment moment;
  const char *text = ps_cell_text(cell);
  if (reading->type.kind == PS_DATE && ps_moment_parse(text, reading->order, &moment) &&
      moment.time.has_time)
    return g_strdup("remove the time, or load a new table in which the column is a timestamp");
  if (reading->type.kind == PS_DATE || reading->type.kind == PS_TIMESTAMP)
    return g_strdup("correct it, or describe it with --date-format: dmy, mdy, serial or a pattern");
  if (ps_type_is_number(reading->type) && ps_number_parse(text, reading->decimal_mark, &number))
    return remedy_for_number(source, &number);
  if (ps_type_is_number(reading->type) &&
      ps_number_parse(text, reading->decimal_mark == '.' ? ',' : '.', &number))
    return g_strdup("it has the other decimal mark; correct it, or give the right --decimal-mark");
  return g_strdup_printf(
      "correct it, name it with --null if it means no value, or load a new table with --type "
      "'%s=text'",
      source->name);
}

static void reject_cell(PsTyped *typed, guint32 record, const PsSource *source, const char *cell) {
  if (ps_typed_is_rejected(typed, record)) return;
  g_autofree char *excerpt = ps_excerpt(ps_cell_text(cell));
  g_autofree char *remedy = remedy_for(source, cell);
  ps_typed_reject(typed, record, "column \"%s\" has %s, which does not fit its type, %s; %s",
                  source->name, excerpt, ps_type_name(source->reading.type), remedy);
}

/* Keeps the @owners of the values of @column that have not turned out to be missing or unfit. */
static void keep_owners(PsTyped *typed, const PsColumnValues *column, const guint8 *outcomes,
                        PsColumnValues *owners) {
  gint64 *kept = ps_piece_allocate(typed->piece, column->n_values, sizeof *kept);
  owners->n_values = 0;
  for (guint32 i = 0; i < column->n_values; i++)
    if (outcomes[column->codes[i]] == PS_CELL_VALUE) kept[owners->n_values++] = owners->ordinals[i];
  owners->ordinals = kept;
}

/* Converts each distinct cell once. @owners is nullable. */
static void convert(PsTyped *typed, const PsSource *source, PsColumnValues *column,
                    PsColumnValues *owners) {
  g_autofree gint64 *by_code = g_new(gint64, column->n_texts);
  g_autofree guint8 *outcomes = g_new(guint8, column->n_texts);
  gboolean has_gaps = FALSE;
  for (guint32 code = 0; code < column->n_texts; code++) {
    outcomes[code] = ps_cell_convert(column->texts[code], &source->reading, &by_code[code]);
    has_gaps |= outcomes[code] != PS_CELL_VALUE;
  }
  gint64 *ordinals = ps_piece_allocate(typed->piece, column->n_values, sizeof *ordinals);
  guint32 *records =
      has_gaps ? ps_piece_allocate(typed->piece, column->n_values, sizeof *records) : NULL;
  guint32 n_kept = 0;
  for (guint32 i = 0; i < column->n_values; i++) {
    guint32 code = column->codes[i];
    if (outcomes[code] == PS_CELL_VALUE) {
      if (has_gaps) records[n_kept] = ps_column_record(column, i);
      ordinals[n_kept++] = by_code[code];
    } else if (outcomes[code] == PS_CELL_UNFIT) {
      reject_cell(typed, ps_column_record(column, i), source, column->texts[code]);
    }
  }
  if (has_gaps && owners != NULL) {
    keep_owners(typed, column, outcomes, owners);
    owners->records = records;
  }
  *column = (PsColumnValues){
      .n_values = n_kept, .records = has_gaps ? records : column->records, .ordinals = ordinals};
}

static void reject_misfits(PsTyped *typed, const PsSource *source, const PsColumnValues *column) {
  for (guint32 i = 0; source->misfit != NULL && i < column->n_values; i++)
    ps_typed_reject(typed, ps_column_record(column, i), "%s", source->misfit);
}

static PsColumnValues *owners_after(const PsPiece *piece, guint nth) {
  PsColumnValues *next = nth + 1 < piece->columns->len ? ps_piece_column(piece, nth + 1) : NULL;
  guint32 id = ps_piece_column(piece, nth)->column_id | PS_LEVELS_ID_BIT;
  return next != NULL && next->column_id == id ? next : NULL;
}

PsTyped *ps_typed_read(const PsIntake *intake, const PsChunk *chunk, const GArray *only,
                       GError **error) {
  char *packed = ps_spill_read(intake->spill, chunk->columns, error);
  if (packed == NULL) return NULL;
  PsTyped *typed = g_new(PsTyped, 1);
  *typed = (PsTyped){.chunk = chunk,
                     .piece = ps_piece_unpack(packed, chunk->columns.length, only),
                     .packed = packed};
  for (guint i = 0; i < typed->piece->columns->len;) {
    PsColumnValues *column = ps_piece_column(typed->piece, i);
    guint32 levels_bit = column->column_id & PS_LEVELS_ID_BIT;
    const PsSource *source = intake->sources->pdata[column->column_id - levels_bit];
    if (source->column == NULL) {
      reject_misfits(typed, source, column);
      g_array_remove_index(typed->piece->columns, i);
      continue;
    }
    if (levels_bit == 0 && !ps_type_has_text(source->reading.type))
      convert(typed, source, column, owners_after(typed->piece, i));
    column->column_id = source->column->id | levels_bit;
    i++;
  }
  return typed;
}

PsRequired ps_typed_require(PsTyped *typed, const PsSchema *schema, guint32 id) {
  guint32 n_records = typed->chunk->n_records;
  const PsColumnValues *values = ps_piece_find(typed->piece, id);
  guint32 *value_of = ps_piece_allocate(typed->piece, n_records, sizeof *value_of);
  memset(value_of, 0xFF, n_records * sizeof *value_of);
  for (guint32 i = 0; values != NULL && i < values->n_values; i++)
    if (values->n_texts == 0 || *ps_cell_text(values->texts[values->codes[i]]) != '\0')
      value_of[ps_column_record(values, i)] = i;
  for (guint32 record = 0; record < n_records; record++)
    if (value_of[record] == PS_NO_VALUE)
      ps_typed_reject(typed, record, "column \"%s\" has no value, but is %s; fill it in",
                      ps_schema_column(schema, id)->name,
                      id == schema->partition_by ? "the partition column" : "part of the key");
  return (PsRequired){values, value_of};
}

gboolean ps_typed_report(const PsTyped *typed, const PsIntake *intake, PsRejects *rejects,
                         GError **error) {
  if (typed->faults == NULL) return TRUE;
  const PsChunk *chunk = typed->chunk;
  g_autofree PsSpan *spans = ps_intake_spans(intake, chunk, error);
  g_autofree char *text = spans != NULL ? ps_spill_read(intake->spill, chunk->text, error) : NULL;
  if (text == NULL) return FALSE;
  for (guint32 i = 0; i < chunk->n_records; i++) {
    PsSpan span = chunk->text.length > 0 ? spans[i] : (PsSpan){.line = spans[i].line};
    if (typed->faults[i] != NULL &&
        !ps_rejects_add(rejects, (PsInputLine){chunk->start.input, chunk->start.line + span.line},
                        typed->faults[i], text + span.offset, span.length, error))
      return FALSE;
  }
  return TRUE;
}

char *ps_spell_value(const PsSchema *schema, const PsColumnValues *values, guint32 nth) {
  if (values->n_texts > 0) return g_strdup(ps_cell_text(values->texts[values->codes[nth]]));
  PsValue value = ps_value_from_ordinal(ps_schema_column(schema, values->column_id)->type,
                                        values->ordinals[nth], schema->zone);
  return ps_value_to_text(&value);
}

void ps_append_to_key(const PsColumnValues *values, guint32 nth, GString *key) {
  if (values->n_texts > 0)
    ps_key_append_text(key, ps_cell_text(values->texts[values->codes[nth]]));
  else
    ps_key_append_ordinal(key, values->ordinals[nth]);
}
