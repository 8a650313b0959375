#include "server/load/ps-intake.h"

#include "server/load/ps-jobs.h"
#include "server/load/ps-parse.h"
#include "server/load/ps-piece.h"

/* But for @chunker, jobs touch it only in their turn. */
typedef struct {
  const PsLoadContext *context;
  PsIntake *intake;
  PsChunker *chunker;
  GHashTable *by_identity; /* of PsSource */
  guint64 line;            /* at which the next passage starts */
  const PsInput *doubted;  /* the last input to get a note about its quotes */
} Reading;

/* One passage on its way to the spill. */
typedef struct {
  PsPassage *passage;
  PsSheet *sheet;
  PsLines lines;
  PsColumnValues *columns, *owners; /* these three by the sheet's columns */
  PsTally *tallies;
  PsChunk *chunk; /* borrowed */
} Parcel;

static void parcel_clear(Parcel *parcel) {
  ps_passage_free(parcel->passage);
  g_clear_pointer(&parcel->sheet, ps_sheet_free);
  g_free(parcel->columns);
  g_free(parcel->owners);
  g_free(parcel->tallies);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parcel, parcel_clear)

static void source_free(gpointer data) {
  PsSource *source = data;
  g_free(source->name);
  g_free(source->misfit);
  g_clear_pointer(&source->members, g_ptr_array_unref);
  ps_evidence_clear(&source->evidence);
  g_free(source);
}

void ps_intake_free(PsIntake *intake) {
  g_ptr_array_unref(intake->sources);
  g_ptr_array_unref(intake->chunks);
  g_clear_pointer(&intake->digests, g_ptr_array_unref);
  g_clear_pointer(&intake->spill, ps_spill_free);
  g_free(intake);
}

static gboolean fail_too_wide(const Parcel *parcel, GError **error) {
  return ps_fail(error, PS_ERROR_LIMIT,
                 "%s: a table can have %d columns; check that no names are really values",
                 parcel->passage->input->name, PS_MAX_COLUMNS);
}

static gboolean parse(const Reading *reading, Parcel *parcel, GError **error) {
  const PsLoadOptions *options = reading->context->options;
  PsSheet *sheet = parcel->sheet =
      ps_parse_passage(parcel->passage, options, &parcel->lines, error);
  if (sheet == NULL) {
    g_prefix_error(error, "%s: ", parcel->passage->input->name);
    return FALSE;
  }
  if (sheet->columns->len > PS_MAX_COLUMNS) return fail_too_wide(parcel, error);
  parcel->columns = g_new(PsColumnValues, sheet->columns->len);
  parcel->owners = g_new0(PsColumnValues, sheet->columns->len);
  parcel->tallies = g_new(PsTally, sheet->columns->len);
  for (guint i = 0; i < sheet->columns->len; i++) {
    PsSheetColumn *column = sheet->columns->pdata[i];
    PsReading dates = {0};
    ps_reading_set_date_format(&dates, ps_date_format_of(options, column->name));
    parcel->columns[i] = ps_column_builder_finish(&column->builder, 0, sheet->n_records);
    if (column->owners.n_values > 0)
      parcel->owners[i] = ps_column_builder_finish(&column->owners, 0, sheet->n_records);
    ps_tally(&parcel->columns[i], &dates, &parcel->tallies[i]);
  }
  return TRUE;
}

static PsSource *find_source(const Reading *reading, const PsSheetColumn *column) {
  return column != NULL ? g_hash_table_lookup(reading->by_identity, column->identity) : NULL;
}

/* Its parent and its key come before it in the sheet. */
static PsSource *add_source(Reading *reading, const PsSheetColumn *column) {
  PsSource *source = g_new0(PsSource, 1), *key = find_source(reading, column->key);
  source->name = g_strdup(column->name);
  source->index = reading->intake->sources->len;
  source->parent = find_source(reading, column->parent);
  if (key != NULL) {
    source->members = g_ptr_array_new();
    *(column->shape & PS_SHAPE_ARRAYS ? &key->arrays : &key->objects) = source;
  } else if (source->parent != NULL) {
    g_ptr_array_add(source->parent->members, source);
  }
  g_ptr_array_add(reading->intake->sources, source);
  g_hash_table_insert(reading->by_identity, g_strdup(column->identity), source);
  return source;
}

static gboolean repeats_in_an_owner(const PsColumnValues *values, const PsColumnValues *owners) {
  for (guint32 i = 1; values->records != NULL && i < values->n_values; i++)
    if (values->records[i] == values->records[i - 1] &&
        (owners->n_values == 0 || ps_column_repeats(owners, i - 1, i)))
      return TRUE;
  return FALSE;
}

static void merge_column(Reading *reading, Parcel *parcel, guint nth, PsInputLine start) {
  const PsSheetColumn *column = parcel->sheet->columns->pdata[nth];
  PsColumnValues *values = &parcel->columns[nth], *owners = &parcel->owners[nth];
  if (!column->is_real) return;
  PsSource *source = find_source(reading, column);
  if (source == NULL) source = add_source(reading, column);
  values->column_id = source->index;
  owners->column_id = source->index | PS_LEVELS_ID_BIT;
  source->shape |= column->shape | (repeats_in_an_owner(values, owners) ? PS_SHAPE_MULTI : 0);
  source->n_values += MAX(values->n_values, owners->n_values);
  source->n_cells += values->n_texts;
  source->n_cell_bytes += column->builder.n_bytes;
  if (ps_evidence_count(&source->evidence, PS_TRAIT_EITHER_MARK) == 0)
    source->delimiter = parcel->passage->dialect->delimiter;
  ps_evidence_add(&source->evidence, &parcel->tallies[nth], values,
                  (const PsSpan *)parcel->sheet->spans->data, start);
}

static void note_swallowed_rows(Reading *reading, const PsLines *lines, PsInputLine start) {
  if (lines->n_swallowed == 0 || reading->doubted == start.input ||
      ps_option_text(reading->context->options, PS_OPTION_QUOTING) != NULL)
    return;
  reading->doubted = start.input;
  PsInputLine place = {start.input, start.line + lines->swallower};
  ps_monitor_note(reading->context->monitor,
                  PS_PLACE_FORMAT
                  ": a quoted cell runs on to line %" G_GUINT64_FORMAT
                  " and takes in what look like whole rows; if quotes are plain text in this "
                  "file, load it with --quoting off, or else confirm with --quoting on",
                  PS_PLACE_ARGUMENTS(place), place.line + lines->n_swallowed);
}

static gboolean merge(Reading *reading, Parcel *parcel, GError **error) {
  const PsPassage *passage = parcel->passage;
  const PsSheet *sheet = parcel->sheet;
  PsIntake *intake = reading->intake;
  PsInputLine start = {passage->input, passage->is_first ? 1 : reading->line};
  reading->line = start.line + parcel->lines.count;
  note_swallowed_rows(reading, &parcel->lines, start);
  for (guint i = 0; i < sheet->faults->len; i++) {
    const PsFault *fault = &g_array_index(sheet->faults, PsFault, i);
    if (!ps_rejects_add(reading->context->rejects,
                        (PsInputLine){start.input, start.line + fault->span.line}, fault->reason,
                        passage->text->str + fault->span.offset, fault->span.length, error))
      return FALSE;
  }
  PsInputLine end = {start.input, reading->line};
  if (passage->error != NULL)
    return ps_fail(error, passage->error->code, PS_PLACE_FORMAT ": %s", PS_PLACE_ARGUMENTS(end),
                   passage->error->message);

  for (guint i = 0; i < sheet->columns->len; i++) merge_column(reading, parcel, i, start);
  if (intake->sources->len > PS_MAX_COLUMNS) return fail_too_wide(parcel, error);
  if (sheet->n_records == 0) return TRUE;

  parcel->chunk = g_new(PsChunk, 1);
  *parcel->chunk =
      (PsChunk){.start = start, .first_record = intake->n_records, .n_records = sheet->n_records};
  g_ptr_array_add(intake->chunks, parcel->chunk);
  intake->n_records += sheet->n_records;
  intake->has_json |= passage->dialect->delimiter == 0;
  return TRUE;
}

static gboolean spill_parcel(const Reading *reading, const Parcel *parcel, GError **error) {
  PsSpill *spill = reading->intake->spill;
  PsChunk *chunk = parcel->chunk;
  const GString *text = parcel->passage->text;
  g_autoptr(GString) packed = g_string_sized_new(text->len);
  for (guint i = 0; i < parcel->sheet->columns->len; i++) {
    ps_piece_pack(&parcel->columns[i], packed);
    ps_piece_pack(&parcel->owners[i], packed);
  }

  const PsSpan *spans = (const PsSpan *)parcel->sheet->spans->data;
  gboolean keeps_text = reading->context->rejects->limit > 0;
  gboolean keeps_spans = keeps_text || spans[chunk->n_records - 1].line != chunk->n_records - 1;
  return ps_spill_write(spill, packed->str, packed->len, &chunk->columns, error) &&
         ps_spill_write(spill, spans, keeps_spans ? chunk->n_records * sizeof *spans : 0,
                        &chunk->spans, error) &&
         ps_spill_write(spill, text->str, keeps_text ? text->len : 0, &chunk->text, error);
}

static gboolean take_in(gpointer context, PsJob *job, GError **error) {
  Reading *reading = context;
  g_auto(Parcel) parcel = {.passage = job->item};
  if (parcel.passage->text == NULL) {
    g_propagate_error(error, g_steal_pointer(&parcel.passage->error));
    return FALSE;
  }
  if (!parse(reading, &parcel, error) || !ps_job_take_turn(job, error) ||
      !merge(reading, &parcel, error))
    return FALSE;
  ps_job_end_turn(job);
  return parcel.chunk == NULL || spill_parcel(reading, &parcel, error);
}

static gpointer next_passage(gpointer context) {
  return ps_chunker_next(((Reading *)context)->chunker);
}

PsIntake *ps_intake_read(const PsLoadContext *context, const GPtrArray *inputs, GError **error) {
  g_autoptr(PsIntake) intake = g_new0(PsIntake, 1);
  intake->sources = g_ptr_array_new_with_free_func(source_free);
  intake->chunks = g_ptr_array_new_with_free_func(g_free);
  intake->spill = ps_spill_new(context->temp_folder, error);
  if (intake->spill == NULL) return NULL;

  g_autoptr(PsChunker) chunker = ps_chunker_new(inputs, context->options, context->monitor);
  g_autoptr(GHashTable) by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  Reading reading = {
      .context = context, .intake = intake, .chunker = chunker, .by_identity = by_identity};
  PsJobs jobs = {.produce = next_passage,
                 .work = take_in,
                 .context = &reading,
                 .takes_turns = TRUE,
                 .n_threads = context->n_threads,
                 .monitor = context->monitor};
  ps_monitor_begin(context->monitor, "reading", ps_inputs_size(inputs));
  if (!ps_jobs_run(&jobs, error)) return NULL;
  intake->digests = ps_chunker_digests(chunker);
  return g_steal_pointer(&intake);
}

PsSpan *ps_intake_spans(const PsIntake *intake, const PsChunk *chunk, GError **error) {
  if (chunk->spans.length > 0) return ps_spill_read(intake->spill, chunk->spans, error);
  PsSpan *spans = g_new(PsSpan, chunk->n_records);
  for (guint32 i = 0; i < chunk->n_records; i++) spans[i] = (PsSpan){.line = i};
  return spans;
}

gboolean ps_intake_locate(const PsIntake *intake, guint64 nth, PsInputLine *place, GError **error) {
  const PsChunk *chunk = intake->chunks->pdata[0];
  for (guint i = 1; nth >= chunk->first_record + chunk->n_records; i++)
    chunk = intake->chunks->pdata[i];
  g_autofree PsSpan *spans = ps_intake_spans(intake, chunk, error);
  if (spans == NULL) return FALSE;
  *place =
      (PsInputLine){chunk->start.input, chunk->start.line + spans[nth - chunk->first_record].line};
  return TRUE;
}

void ps_note_recalled(PsMonitor *monitor, const PsLoadOptions *options) {
  g_autofree char *recalled = ps_load_options_describe_recalled(options);
  if (*recalled != '\0') ps_monitor_note(monitor, "reading as before, with %s", recalled);
}
