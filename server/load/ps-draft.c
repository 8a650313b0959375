#include "server/load/ps-draft.h"

#include "server/load/ps-infer.h"
#include "server/load/ps-matching.h"
#include "server/load/ps-piece.h"
#include "server/load/ps-schema-file.h"
#include "server/reading/ps-remembered.h"
#include "storage/schema/ps-fields.h"
#include "storage/value/ps-arrays.h"
#include "storage/value/ps-words.h"

enum { MAX_LISTED_NAMES = 5 };

typedef struct {
  const PsLoadContext *context;
  const PsLoadOptions *options;
  PsIntake *intake;
  const PsSchema *current, *declared;
  gboolean declares_modes;
  PsSchema *schema;
  GHashTable *sources; /* by column */
  PsInference inference;
} Draft;

static PsColumn *find_column(const Draft *draft, const char *name, GError **error) {
  return (PsColumn *)ps_schema_find(draft->schema, name, error);
}

static const PsColumn *current_column(const Draft *draft, const PsColumn *column) {
  return draft->current != NULL ? ps_schema_column(draft->current, column->id) : NULL;
}

static const PsColumn *declared_column(const Draft *draft, const PsColumn *column) {
  return draft->declared != NULL ? ps_schema_find_field(draft->declared, column->name, NULL) : NULL;
}

/* An option may call a renamed column what the input does. */
static const char *setting_of(const Draft *draft, PsOption option, const PsColumn *column) {
  const char *setting = ps_option_for_column(draft->options, option, column->name);
  const PsSource *source = g_hash_table_lookup(draft->sources, column);
  if (setting != NULL || source == NULL) return setting;
  return ps_option_for_column(draft->options, option, source->name);
}

static gboolean check_option_names(const Draft *draft, GError **error) {
  static const PsOption naming[] = {PS_OPTION_TYPE, PS_OPTION_ROLE, PS_OPTION_MULTI,
                                    PS_OPTION_PAIRS, PS_OPTION_DATE_FORMAT};
  for (gsize i = 0; i < G_N_ELEMENTS(naming); i++) {
    /* JSON names only what it has, and a later file may lack what the first had. */
    if (naming[i] == PS_OPTION_PAIRS && draft->current != NULL) continue;
    if (!ps_match_option(draft->options, naming[i], draft->schema, draft->intake->sources, error))
      return FALSE;
  }
  return TRUE;
}

/* Sets @ids to the columns that @option names or, without it, to those that were @declared. */
static gboolean choose_columns(const Draft *draft, PsOption option, const guint32 *declared,
                               guint n_declared, GArray *ids, GError **error) {
  gboolean is_given = draft->options->n_given[option] > 0;
  if (!is_given && n_declared == 0) return TRUE;
  g_array_set_size(ids, 0);
  const char *whole = ps_option_text(draft->options, option);
  gboolean is_one_name =
      whole != NULL && draft->options->n_given[option] == 1 &&
      (option == PS_OPTION_PARTITION_BY || find_column(draft, whole, NULL) != NULL);
  g_auto(GStrv) names = ps_option_names(draft->options, option);
  for (guint i = 0; i < (is_one_name ? 1 : is_given ? g_strv_length(names) : n_declared); i++) {
    const char *name = is_one_name ? whole
                       : is_given  ? names[i]
                                   : ps_schema_column(draft->declared, declared[i])->name;
    const PsColumn *column = find_column(draft, name, error);
    if (column == NULL) {
      g_prefix_error(error, "--%s: ", ps_option_name(option));
      return FALSE;
    }
    g_array_append_val(ids, column->id);
  }
  return TRUE;
}

static gboolean choose_layout(Draft *draft, GError **error) {
  PsSchema *schema = draft->schema;
  g_autoptr(PsSchema) none = ps_schema_new();
  const PsSchema *declared = draft->declared != NULL ? draft->declared : none;
  g_autoptr(GArray) partition = g_array_new(TRUE, TRUE, sizeof(guint32));
  g_array_append_val(partition, schema->partition_by);
  if (!choose_columns(draft, PS_OPTION_KEY, (const guint32 *)declared->key->data,
                      declared->key->len, schema->key, error) ||
      !choose_columns(draft, PS_OPTION_CLUSTER_BY, (const guint32 *)declared->cluster_by->data,
                      declared->cluster_by->len, schema->cluster_by, error) ||
      !choose_columns(draft, PS_OPTION_PARTITION_BY, &declared->partition_by,
                      declared->partition_by != 0, partition, error))
    return FALSE;
  schema->partition_by = g_array_index(partition, guint32, 0);

  const char *timezone = ps_option_text(draft->options, PS_OPTION_TIMEZONE);
  if (timezone == NULL) timezone = declared->timezone;
  if (timezone != NULL) {
    g_free(schema->timezone);
    schema->timezone = g_strdup(timezone);
  }
  if (declared->kept_versions != 0 && declared != none)
    schema->kept_versions = declared->kept_versions;
  return schema->key->len > 0 || draft->options->n_given[PS_OPTION_ON_DUPLICATE] == 0 ||
         ps_fail(error, PS_ERROR_USAGE,
                 "--on-duplicate needs a key to tell duplicates by; give the table one with --key");
}

static PsConstraint constraint_of(const Draft *draft, const PsColumn *column) {
  const PsColumn *current = current_column(draft, column),
                 *declared = declared_column(draft, column);
  const char *given = setting_of(draft, PS_OPTION_TYPE, column);
  PsConstraint constraint = {.is_declared = given != NULL || declared != NULL,
                             .is_partition = column->id == draft->schema->partition_by};
  gboolean is_typed = current != NULL &&
                      !ps_findings_have(draft->inference.findings, PS_UNTYPED_OPTION, column->name);
  if (given != NULL && !ps_type_parse(given, &constraint.type)) {
    gboolean has_scale = is_typed && current->type.kind == PS_DECIMAL;
    constraint.type = (PsType){PS_DECIMAL, has_scale ? current->type.scale : 0};
    constraint.may_widen = has_scale;
  } else if (given == NULL && declared != NULL) {
    constraint.type = declared->type;
  } else if (given == NULL && is_typed) {
    constraint.type = current->type;
    constraint.may_widen = !ps_schema_identifies_records(draft->schema, column->id);
  }
  return constraint;
}

static PsRole choose_role(const Draft *draft, const PsColumn *column, const PsSource *source,
                          gboolean was_typed) {
  const char *given = setting_of(draft, PS_OPTION_ROLE, column);
  if (given != NULL) return ps_is_one_of(given, "measure") ? PS_ROLE_MEASURE : PS_ROLE_ATTRIBUTE;
  if (!ps_type_is_number(column->type)) return PS_ROLE_ATTRIBUTE;
  const PsColumn *declared = declared_column(draft, column);
  if (declared != NULL && declared->role != PS_ROLE_UNDECLARED) return declared->role;
  if (was_typed) return column->role;
  gboolean is_measure = source->shape & PS_SHAPE_FIELD && !ps_field_is_repeated(column) &&
                        !ps_schema_identifies_records(draft->schema, column->id) &&
                        !ps_ids_have(draft->schema->cluster_by, column->id) &&
                        ps_looks_like_measure(source);
  return is_measure ? PS_ROLE_MEASURE : PS_ROLE_ATTRIBUTE;
}

/* A bare --multi parts at "|", which is in doubt if that never occurs but commas do. */
static gboolean check_separator(const Draft *draft, const PsColumn *column, const PsSource *source,
                                GError **error) {
  const PsColumn *current = current_column(draft, column);
  if ((source->shape & (PS_SHAPE_SPLIT | PS_SHAPE_OTHER_SEPARATOR)) != PS_SHAPE_OTHER_SEPARATOR ||
      (current != NULL && ps_field_is_repeated(current)) ||
      g_strcmp0(ps_option_for_column(draft->options, PS_OPTION_MULTI, source->name), "") != 0)
    return TRUE;
  return ps_fail(error, PS_ERROR_BAD_INPUT,
                 "column \"%s\" has commas or semicolons, but no \"|\" between its values; name "
                 "the separator, as in --multi '%s=;'",
                 source->name, source->name);
}

/* A field that has repeated stays so. Arrays make one repeat, unless it is required, or is declared
 * otherwise by a file that describes nested records. */
static PsFieldMode choose_mode(const Draft *draft, const PsColumn *field) {
  const PsColumn *declared = declared_column(draft, field);
  const PsSource *source = g_hash_table_lookup(draft->sources, field);
  PsFieldMode mode = ps_field_mode(declared != NULL ? declared : field);
  if (mode == PS_MODE_REQUIRED) return mode;
  if (ps_field_is_repeated(field)) return PS_MODE_REPEATED;
  if (source == NULL || !(source->shape & PS_SHAPE_MULTI)) return mode;
  gboolean is_bound = declared != NULL && draft->declares_modes &&
                      ps_option_for_column(draft->options, PS_OPTION_MULTI, source->name) == NULL;
  return is_bound ? mode : PS_MODE_REPEATED;
}

static void settle_modes(const Draft *draft) {
  g_autoptr(GPtrArray) fields = ps_schema_list_fields(draft->schema);
  for (guint i = 0; i < fields->len; i++)
    ps_field_set_mode(fields->pdata[i], choose_mode(draft, fields->pdata[i]));
}

static gboolean settle_column(Draft *draft, PsColumn *column, GError **error) {
  GHashTable *findings = draft->inference.findings;
  PsSource absent = {.name = column->name, .shape = PS_SHAPE_FIELD};
  PsSource *source = g_hash_table_lookup(draft->sources, column);
  if (source == NULL && ps_schema_identifies_records(draft->schema, column->id) &&
      draft->intake->n_records > 0)
    return ps_fail(error, PS_ERROR_BAD_INPUT,
                   "the input has no column \"%s\", which every record needs; add it, or give it "
                   "one value with --set '%s=VALUE'",
                   column->name, column->name);
  if (source == NULL) source = &absent;

  gboolean was_typed = current_column(draft, column) != NULL &&
                       !ps_findings_have(findings, PS_UNTYPED_OPTION, column->name);
  PsConstraint constraint = constraint_of(draft, column);
  if (!check_separator(draft, column, source, error) ||
      !ps_infer_reading(&draft->inference, source, column->name, constraint, error))
    return FALSE;
  ps_findings_set(findings, PS_UNTYPED_OPTION, column->name,
                  constraint.type.kind == PS_NULL && source->n_values == 0);
  if (was_typed && !ps_type_equal(column->type, source->reading.type) &&
      ps_type_widens_to(column->type, source->reading.type))
    ps_monitor_note(draft->context->monitor, "column \"%s\" widens from %s to %s", column->name,
                    ps_type_name(column->type), ps_type_name(source->reading.type));
  column->type = source->reading.type;

  const PsColumn *declared = declared_column(draft, column);
  if (declared != NULL) column->pairs = declared->pairs;
  column->role = choose_role(draft, column, source, was_typed);
  return TRUE;
}

static void note_names(const Draft *draft, const char *what, const GPtrArray *names) {
  g_autoptr(GString) list = g_string_new(NULL);
  for (guint i = 0; i < MIN(names->len, MAX_LISTED_NAMES); i++)
    g_string_append_printf(list, "%s\"%s\"", i > 0 ? ", " : "", (const char *)names->pdata[i]);
  if (names->len > MAX_LISTED_NAMES)
    g_string_append_printf(list, " and %u more", names->len - MAX_LISTED_NAMES);
  if (names->len > 0) ps_monitor_note(draft->context->monitor, "%s: %s", what, list->str);
}

/* A program that quotes every field has no other way to write a missing value. */
static void note_blanks(const Draft *draft) {
  g_autoptr(GPtrArray) names = g_ptr_array_new();
  for (guint i = 0; i < draft->intake->sources->len; i++) {
    PsSource *source = draft->intake->sources->pdata[i];
    if (source->shape & PS_SHAPE_DOUBTFUL_BLANK && source->reading.type.kind == PS_TEXT)
      g_ptr_array_add(names, source->name);
  }
  note_names(draft,
             "columns in which \"\" is kept as empty text, though --null '' would make it missing",
             names);
}

static gboolean compare_with_table(const Draft *draft, GError **error) {
  g_autoptr(GPtrArray) added = g_ptr_array_new();
  g_autoptr(GPtrArray) lacking = g_ptr_array_new();
  for (guint i = 0; i < draft->schema->columns->len; i++) {
    PsColumn *column = draft->schema->columns->pdata[i];
    if (current_column(draft, column) == NULL)
      g_ptr_array_add(added, column->name);
    else if (!g_hash_table_contains(draft->sources, column))
      g_ptr_array_add(lacking, column->name);
  }
  if (draft->intake->n_records == 0) return TRUE;
  if (lacking->len > 0 && lacking->len == draft->current->columns->len && !draft->options->force)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "the input has none of the table's columns, such as \"%s\"; check that it is "
                   "the right file and has a header, or add --force",
                   (const char *)lacking->pdata[0]);
  note_names(draft, "new columns", added);
  /* Records that name their own attributes are expected to lack most. */
  if (!draft->intake->has_json && ps_option_text(draft->options, PS_OPTION_PAIRS) == NULL)
    note_names(draft, "columns that the input lacks, and leaves missing", lacking);
  return TRUE;
}

static gboolean fill_draft(Draft *draft, GError **error) {
  PsMatching matching = {draft->context, draft->declared, draft->schema, draft->sources,
                         draft->inference.findings};
  if (!ps_match_sources(&matching, draft->intake->sources, error)) return FALSE;
  if (draft->schema->columns->len == 0 && draft->schema->groups->len > 0)
    return ps_fail(error, PS_ERROR_BAD_INPUT,
                   "the input has nothing but empty objects; check the export");
  if (draft->schema->columns->len == 0)
    return ps_fail(
        error, PS_ERROR_BAD_INPUT,
        "the input is empty, or has no row that could be read; check that the export has finished");
  if (!check_option_names(draft, error) || !choose_layout(draft, error)) return FALSE;
  settle_modes(draft);

  for (guint i = 0; i < draft->intake->sources->len; i++)
    ps_inference_observe(&draft->inference, draft->intake->sources->pdata[i]);
  for (guint i = 0; i < draft->schema->columns->len; i++)
    if (!settle_column(draft, draft->schema->columns->pdata[i], error)) return FALSE;
  ps_inference_conclude(&draft->inference);
  note_blanks(draft);
  ps_remembered_set(draft->schema, draft->options, draft->inference.findings);
  return ps_schema_seal(draft->schema, error) &&
         (draft->current == NULL ||
          (ps_schema_check_successor(draft->current, draft->schema, error) &&
           compare_with_table(draft, error)));
}

PsSchema *ps_draft_schema(const PsLoadContext *context, PsIntake *intake, const PsSchema *current,
                          const PsSchema *declared, GError **error) {
  g_autoptr(PsSchema) schema = current != NULL ? ps_schema_copy(current) : ps_schema_new();
  g_autoptr(GHashTable) sources = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) findings = ps_remembered_findings(schema);
  Draft draft = {.context = context,
                 .options = context->options,
                 .intake = intake,
                 .current = current,
                 .declared = declared,
                 .declares_modes = declared != NULL && ps_schema_is_nested(declared),
                 .schema = schema,
                 .sources = sources,
                 .inference = {.context = context, .findings = findings}};
  if (!fill_draft(&draft, error)) return NULL;
  for (guint i = 0; i < intake->sources->len; i++)
    ((PsSource *)intake->sources->pdata[i])->reading.zone = schema->zone;
  return g_steal_pointer(&schema);
}
