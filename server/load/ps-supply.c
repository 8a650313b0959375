#include "server/load/ps-infer.h"
#include "server/load/ps-jobs.h"
#include "server/load/ps-matching.h"
#include "server/load/ps-supply-private.h"
#include "server/load/ps-typed.h"
#include "server/reading/ps-remembered.h"
#include "server/write/ps-striper.h"
#include "storage/schema/ps-fields.h"
#include "storage/value/ps-arrays.h"

void ps_supply_free(PsSupply *supply) {
  g_clear_pointer(&supply->intake, ps_intake_free);
  g_clear_pointer(&supply->workspace, ps_workspace_free);
  g_array_unref(supply->required);
  g_array_unref(supply->rejected);
  g_hash_table_unref(supply->table_nulls);
  g_free(supply);
}

guint64 ps_supply_count(const PsSupply *supply) {
  return supply->intake->n_records - supply->rejected->len;
}

static gboolean names_records_by_number(const PsSupplyTask *task) {
  return task->schema->key->len == 0 &&
         (task->verb == PS_VERB_UPDATE || task->verb == PS_VERB_DELETE);
}

static GArray *list_required(const PsSupplyTask *task) {
  GArray *ids = g_array_copy(task->schema->key);
  if (names_records_by_number(task))
    g_array_append_vals(ids, &(guint32){PS_RECORD_NUMBER_COLUMN}, 1);
  if (task->schema->partition_by != 0) g_array_append_vals(ids, &task->schema->partition_by, 1);
  return ids;
}

static GHashTable *list_table_nulls(const PsSchema *schema) {
  g_auto(PsLoadOptions) remembered = {0};
  ps_load_options_recall(&remembered, schema->load_options);
  GHashTable *nulls = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (const char *const *null = ps_option_values(&remembered, PS_OPTION_NULL); *null != NULL;
       null++)
    g_hash_table_add(nulls, ps_text_normalize(*null));
  return nulls;
}

static const PsColumn *find_column(const PsSupplyTask *task, const char *name) {
  const PsColumn *column = ps_schema_find_field(task->schema, name, NULL),
                 *number = ps_schema_column(task->schema, PS_RECORD_NUMBER_COLUMN);
  return column == NULL && names_records_by_number(task) && g_str_equal(name, number->name)
             ? number
             : column;
}

/* Begins @error's message with the place of @source's first value, if it has one. */
static gboolean blame_source(const PsSource *source, GError **error) {
  const PsSighting *first = &source->evidence.sightings[PS_TRAIT_VALUE];
  if (first->count > 0)
    g_prefix_error(error, PS_PLACE_FORMAT ": ", PS_PLACE_ARGUMENTS(first->place));
  return FALSE;
}

static gboolean match_stranger(const PsSupply *supply, PsSource *source, GHashTable *claimed,
                               GError **error) {
  const PsSupplyTask *task = &supply->task;
  guint32 id = ps_schema_former_id(task->schema, source->name);
  if (id != 0)
    return ps_match_former_name(&supply->context, task->schema, source, id, claimed, error);
  if (task->verb == PS_VERB_DELETE) return TRUE;
  g_autoptr(GError) unknown = NULL;
  ps_schema_find_field(task->schema, source->name, &unknown);
  ps_set_error(error, PS_ERROR_BAD_INPUT, "%s (`promsel alter --add` adds a column)",
               unknown->message);
  return blame_source(source, error);
}

/* Whether the input has @field, by itself or in a group. */
static gboolean is_claimed(GHashTable *claimed, const PsColumn *field) {
  return field != NULL &&
         (g_hash_table_contains(claimed, field) || is_claimed(claimed, field->parent));
}

static gboolean match_sources(const PsSupply *supply, GError **error) {
  const GPtrArray *sources = supply->intake->sources;
  g_autoptr(GHashTable) claimed = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < sources->len; i++) {
    PsSource *source = sources->pdata[i];
    if (source->shape & PS_SHAPE_PAIRS) continue;
    source->column = find_column(&supply->task, source->name);
    if (source->column != NULL && !g_hash_table_insert(claimed, (gpointer)source->column, source))
      return ps_fail(error, PS_ERROR_BAD_INPUT,
                     "the input spells column \"%s\" in two ways; keep to one",
                     source->column->name);
  }
  for (guint i = 0; i < sources->len; i++) {
    PsSource *source = sources->pdata[i];
    if (source->column == NULL && !(source->shape & PS_SHAPE_PAIRS) &&
        !match_stranger(supply, source, claimed, error))
      return FALSE;
    if (source->column != NULL && supply->task.verb == PS_VERB_DELETE &&
        !ps_ids_have(supply->required, source->column->id) &&
        !ps_field_names_records(supply->task.schema, source->column))
      source->column = NULL;
  }
  for (guint i = 0; supply->intake->n_records > 0 && i < supply->required->len; i++) {
    const PsColumn *column =
        ps_schema_column(supply->task.schema, g_array_index(supply->required, guint32, i));
    if (is_claimed(claimed, column)) continue;
    return ps_fail(error, PS_ERROR_BAD_INPUT,
                   "the input has no column \"%s\", which every record needs; %s", column->name,
                   column->id == PS_RECORD_NUMBER_COLUMN
                       ? "the table has no key, so get it with `promsel records --column _record`"
                       : "add it, or give it one value with --set COL=VALUE");
  }
  return TRUE;
}

static gboolean match_options(const PsSupply *supply, GError **error) {
  const PsSupplyTask *task = &supply->task;
  const GPtrArray *sources = supply->intake->sources;
  return supply->intake->n_records == 0 ||
         (ps_match_option(task->options, PS_OPTION_MULTI, task->schema, sources, error) &&
          ps_match_option(task->options, PS_OPTION_DATE_FORMAT, task->schema, sources, error));
}

static gboolean choose_reading(const PsSupply *supply, PsInference *inference, PsSource *source,
                               GError **error) {
  const PsColumn *column = source->column;
  if (ps_field_is_group(column)) {
    source->reading = (PsReading){.type = {PS_TEXT, 0}};
    return TRUE;
  }
  if (ps_findings_have(inference->findings, PS_UNTYPED_OPTION, column->name) &&
      ps_evidence_count(&source->evidence, PS_TRAIT_VALUE) > 0) {
    ps_set_error(error, PS_ERROR_BAD_INPUT, PS_UNTYPED_FORMAT, column->name, column->name);
    return blame_source(source, error);
  }
  if (!ps_infer_reading(inference, source, column->name, (PsConstraint){.type = column->type},
                        error))
    return FALSE;
  source->reading.zone = supply->task.schema->zone;
  source->has_fixed_type = TRUE;
  return TRUE;
}

static gboolean choose_readings(const PsSupply *supply, GError **error) {
  const GPtrArray *sources = supply->intake->sources;
  g_autoptr(GHashTable) findings = ps_remembered_findings(supply->task.schema);
  PsInference inference = {.context = &supply->context, .findings = findings};
  for (guint i = 0; i < sources->len; i++) ps_inference_observe(&inference, sources->pdata[i]);
  for (guint i = 0; i < sources->len; i++) {
    PsSource *source = sources->pdata[i];
    if (source->column != NULL && !choose_reading(supply, &inference, source, error)) return FALSE;
  }
  return TRUE;
}

static void reject_lists(PsTyped *typed, const PsColumn *column, const PsColumnValues *values) {
  if (column->multi || values->records == NULL) return;
  guint32 previous = G_MAXUINT32;
  for (guint32 i = 0; i < values->n_values; i++) {
    if (values->n_texts > 0 && *values->texts[values->codes[i]] == PS_CELL_NULL) continue;
    if (values->records[i] == previous)
      ps_typed_reject(typed, previous, PS_SEVERAL_VALUES_FORMAT, column->name);
    previous = values->records[i];
  }
}

static void reject_groups(PsTyped *typed, const PsColumn *column, const PsColumnValues *values) {
  if (ps_field_is_group(column) || values->n_texts == 0) return;
  for (guint32 i = 0; i < values->n_values; i++)
    if (*values->texts[values->codes[i]] == PS_CELL_JSON)
      ps_typed_reject(typed, ps_column_record(values, i), PS_NOT_A_GROUP_FORMAT, column->name);
}

static gboolean check_chunk(gpointer context, PsJob *job, GError **error) {
  PsSupply *supply = context;
  const PsSchema *schema = supply->task.schema;
  const PsChunk *chunk = supply->intake->chunks->pdata[job->index];
  g_autoptr(PsTyped) typed = ps_typed_read(supply->intake, chunk, NULL, error);
  if (typed == NULL) return FALSE;
  for (guint i = 0; i < supply->required->len; i++) {
    const PsColumn *column = ps_schema_column(schema, g_array_index(supply->required, guint32, i));
    if (column->parent == NULL) ps_typed_require(typed, schema, column->id);
  }
  for (guint i = 0; i < typed->piece->columns->len; i++) {
    const PsColumnValues *values = ps_piece_column(typed->piece, i);
    const PsColumn *column = ps_schema_column(schema, values->column_id);
    reject_lists(typed, column, values);
    reject_groups(typed, column, values);
  }
  if (!ps_supply_check_edits(supply, typed, error)) return FALSE;
  ps_monitor_advance(supply->context.monitor, chunk->n_records);
  if (!ps_job_take_turn(job, error) ||
      !ps_typed_report(typed, supply->intake, supply->context.rejects, error))
    return FALSE;
  for (guint32 i = 0; typed->faults != NULL && i < chunk->n_records; i++)
    if (ps_typed_is_rejected(typed, i))
      g_array_append_vals(supply->rejected, &(guint64){chunk->first_record + i}, 1);
  return TRUE;
}

static gboolean check_records(PsSupply *supply, GError **error) {
  PsJobs jobs = {.n_jobs = supply->intake->chunks->len,
                 .work = check_chunk,
                 .context = supply,
                 .takes_turns = TRUE,
                 .n_threads = supply->context.n_threads,
                 .monitor = supply->context.monitor};
  ps_monitor_begin(supply->context.monitor, "checking", supply->intake->n_records);
  return ps_jobs_run(&jobs, error) && ps_rejects_finish(supply->context.rejects, error);
}

PsSupply *ps_supply_read(const PsSupplyTask *task, GError **error) {
  g_autoptr(PsSupply) supply = g_new(PsSupply, 1);
  *supply = (PsSupply){.task = *task,
                       .required = list_required(task),
                       .table_nulls = list_table_nulls(task->schema),
                       .rejected = g_array_new(FALSE, FALSE, sizeof(guint64))};
  const char *parent = ps_option_text(task->options, PS_OPTION_TEMP_DIR);
  supply->workspace = ps_workspace_new(parent != NULL ? parent : g_get_tmp_dir(), error);
  if (supply->workspace == NULL) return NULL;

  /* Corrections seldom come from where the nightly files do, and UTF-8 read as Latin-1 is no error.
   */
  if (ps_option_text(task->options, PS_OPTION_ENCODING) == NULL)
    ps_load_options_add(task->options, PS_OPTION_ENCODING, "utf-8");
  ps_load_options_recall(task->options, task->schema->load_options);
  ps_note_recalled(task->monitor, task->options);
  task->options->keeps_groups_whole = TRUE;
  task->options->keeps_nulls = task->verb == PS_VERB_UPDATE;
  supply->context = (PsLoadContext){task->options, task->monitor, task->rejects,
                                    supply->workspace->path, ps_option_threads(task->options)};
  supply->intake = ps_intake_read(&supply->context, task->inputs, error);
  gboolean is_sound = supply->intake != NULL && match_sources(supply, error) &&
                      match_options(supply, error) && choose_readings(supply, error) &&
                      check_records(supply, error);
  return is_sound ? g_steal_pointer(&supply) : NULL;
}
