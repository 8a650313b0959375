#include "server/load/ps-matching.h"

#include "server/load/ps-infer.h"
#include "storage/schema/ps-fields.h"
#include "storage/value/ps-suggest.h"

/* What a key holds, or the items of its array are. */
typedef enum { VALUES, OBJECTS, ARRAYS, N_KINDS } Kind;

static const char *const kind_names[] = {"values", "objects", "arrays in arrays"};

static PsColumn *find_field(const PsSchema *schema, const char *name) {
  return schema != NULL ? (PsColumn *)ps_schema_find_field(schema, name, NULL) : NULL;
}

static Kind kind_of(const PsSchema *schema, const PsColumn *field) {
  if (!ps_field_is_group(field)) return VALUES;
  g_autofree char *path = ps_field_path(field, PS_ELEMENT_NAME);
  const PsColumn *element = find_field(schema, path);
  return element != NULL && element->is_anonymous && element->parent == field ? ARRAYS : OBJECTS;
}

static gboolean is_untyped(const PsMatching *matching, const PsColumn *field) {
  return field->type.kind == PS_NULL ||
         ps_findings_have(matching->findings, PS_UNTYPED_OPTION, field->name);
}

static void make_group(const PsMatching *matching, PsColumn *field) {
  ps_findings_set(matching->findings, PS_UNTYPED_OPTION, field->name, FALSE);
  ps_schema_make_group(matching->schema, field);
}

static PsColumn *add_field(const PsMatching *matching, const PsColumn *group, const char *path,
                           gboolean is_anonymous, GError **error) {
  PsColumn field = {.name = (char *)path,
                    .parent_id = group != NULL ? group->id : 0,
                    .is_anonymous = is_anonymous};
  return ps_schema_add(matching->schema, &field, error);
}

/* @counterparts has the table's field for each declared one so far. */
static gboolean add_declared(const PsMatching *matching, const PsColumn *declared,
                             GHashTable *counterparts, GError **error) {
  const PsColumn *group = g_hash_table_lookup(counterparts, declared->parent);
  g_autofree char *path = ps_field_path(group, ps_field_own_name(declared));
  PsColumn *field = find_field(matching->schema, path);
  if (field == NULL && ps_schema_former_id(matching->schema, path) != 0)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "--schema declares column \"%s\", which the table has renamed or dropped; "
                   "bring that file up to date, or add the column with `promsel alter`",
                   declared->name);
  if (field == NULL || find_field(matching->declared, field->name) != declared)
    field = add_field(matching, group, path, declared->is_anonymous, error);
  if (field == NULL) return FALSE;
  if (ps_field_is_group(declared) && is_untyped(matching, field)) make_group(matching, field);
  g_hash_table_insert(counterparts, (gpointer)declared, field);
  return (field->parent == group && ps_field_is_group(field) == ps_field_is_group(declared) &&
          field->is_anonymous == declared->is_anonymous) ||
         ps_fail(error, PS_ERROR_REFUSED,
                 "--schema nests \"%s\" otherwise than the table does; bring that file up to date, "
                 "or load into a new table",
                 declared->name);
}

static gboolean add_all_declared(const PsMatching *matching, GError **error) {
  if (matching->declared == NULL) return TRUE;
  g_autoptr(GPtrArray) fields = ps_schema_list_fields(matching->declared);
  g_autoptr(GHashTable) counterparts = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < fields->len; i++)
    if (!add_declared(matching, fields->pdata[i], counterparts, error)) return FALSE;
  return TRUE;
}

gboolean ps_match_former_name(const PsLoadContext *context, const PsSchema *schema,
                              PsSource *source, guint32 id, GHashTable *claimed, GError **error) {
  const PsColumn *column = ps_schema_column(schema, id);
  if (column == NULL) {
    ps_monitor_note(context->monitor,
                    "column \"%s\" is left out, because it was dropped; `promsel alter --add` "
                    "brings it back",
                    source->name);
    return TRUE;
  }
  const PsSource *rival = g_hash_table_lookup(claimed, column);
  if (rival != NULL)
    return ps_fail(
        error, PS_ERROR_BAD_INPUT,
        "the input has both \"%s\" and \"%s\", which have been names of one column; take "
        "the files apart, or add a column \"%s\" with `promsel alter`",
        source->name, rival->name, source->name);
  ps_monitor_note(context->monitor, "column \"%s\" goes into \"%s\", as it is now called",
                  source->name, column->name);
  source->column = column;
  g_hash_table_insert(claimed, (gpointer)column, source);
  return TRUE;
}

/* Below, a *key* is the source for the values of one key, which leads to that key's groups. */

static PsSource *source_of(PsSource *key, Kind kind) {
  return kind == VALUES ? key : kind == OBJECTS ? key->objects : key->arrays;
}

static const PsColumn *group_of(const PsSource *key) {
  return key->parent != NULL ? key->parent->column : NULL;
}

/* Returns: (transfer full): @key's name in the table, where its group may have another. */
static char *path_of(const PsSource *key) {
  return ps_field_path(group_of(key),
                       key->name + (key->parent != NULL ? strlen(key->parent->name) + 1 : 0));
}

static Kind commonest_kind(PsSource *key) {
  Kind best = VALUES;
  for (Kind kind = OBJECTS; kind < N_KINDS; kind++)
    if (source_of(key, kind) != NULL &&
        source_of(key, kind)->n_values > source_of(key, best)->n_values)
      best = kind;
  return best;
}

static void refuse_collision(PsSource *key, const PsColumn *field) {
  for (Kind kind = VALUES; kind < N_KINDS; kind++)
    if (source_of(key, kind) != NULL)
      source_of(key, kind)->misfit = g_strdup_printf(
          "\"%s\" is the name of two fields, since a key has a dot in it; nest it the same way as "
          "the other, which is %s%s%s, or rename it",
          field->name, field->parent != NULL ? "in the group \"" : "in no group",
          field->parent != NULL ? field->parent->name : "", field->parent != NULL ? "\"" : "");
}

/* Gives @field to the source of @key that has its kind, and makes misfits of the others. */
static void attach(const PsMatching *matching, PsSource *key, PsColumn *field) {
  gboolean is_open =
      is_untyped(matching, field) && find_field(matching->declared, field->name) == NULL;
  Kind wanted = is_open ? commonest_kind(key) : kind_of(matching->schema, field);
  if (is_open && wanted != VALUES) make_group(matching, field);
  PsSource *chosen = source_of(key, wanted) != NULL ? source_of(key, wanted) : key;
  for (Kind kind = VALUES; kind < N_KINDS; kind++) {
    PsSource *source = source_of(key, kind);
    if (source == NULL) continue;
    source->column = kind == wanted ? field : NULL;
    if (kind != wanted)
      source->misfit = g_strdup_printf(
          "\"%s\" holds %s here, but %s %s; a field is of one kind, so change or rename it",
          key->name, kind_names[kind], kind_names[wanted],
          is_open ? "elsewhere in the input" : "in the table's schema");
  }
  /* [] and --multi are noted with the values, whatever the kind. */
  if (key->n_values == 0) chosen->shape |= key->shape & PS_SHAPE_MULTI;
  if (key->shape & PS_SHAPE_ANONYMOUS) chosen->shape |= PS_SHAPE_MULTI;
  if (wanted != VALUES && chosen == key && key->n_values > 0) key->shape &= ~PS_SHAPE_MULTI;
  g_hash_table_insert(matching->claimed, field, chosen);
}

static gboolean is_unmatched(const PsSource *source) {
  return source->column == NULL && source->misfit == NULL &&
         !(source->shape & (PS_SHAPE_PAIRS | PS_SHAPE_GROUP)) &&
         (source->parent == NULL || source->parent->column != NULL);
}

/* Exact names claim their fields first; a name in another case takes one only if it is free. */
static void match_exactly(const PsMatching *matching, const GPtrArray *sources,
                          const PsSource *parent) {
  for (guint i = 0; i < sources->len; i++) {
    PsSource *key = sources->pdata[i];
    if (key->parent != parent || !is_unmatched(key)) continue;
    g_autofree char *path = path_of(key);
    PsColumn *field = find_field(matching->schema, path);
    if (field != NULL && g_str_equal(field->name, path) && field->parent == group_of(key))
      attach(matching, key, field);
  }
}

/* A field may have been renamed or dropped after its group was renamed, or before. */
static guint32 former_id_of(const PsMatching *matching, const PsSource *key) {
  g_autofree char *path = path_of(key);
  guint32 id = ps_schema_former_id(matching->schema, path);
  return id != 0 || key->parent == NULL ? id : ps_schema_former_id(matching->schema, key->name);
}

static gboolean match_formerly(const PsMatching *matching, PsSource *key, GError **error) {
  if (!ps_match_former_name(matching->context, matching->schema, key, former_id_of(matching, key),
                            matching->claimed, error))
    return FALSE;
  PsColumn *field = (PsColumn *)g_steal_pointer(&key->column);
  if (field != NULL && field->parent == group_of(key)) {
    attach(matching, key, field);
  } else if (field != NULL) {
    g_hash_table_remove(matching->claimed, field);
    refuse_collision(key, field);
  }
  return TRUE;
}

/* A former name waits in @postponed until all others have claimed, unless members depend on it. */
static gboolean match_loosely(const PsMatching *matching, PsSource *key, GPtrArray *postponed,
                              GError **error) {
  g_autofree char *path = path_of(key);
  PsColumn *field = find_field(matching->schema, path);
  if (field == NULL && former_id_of(matching, key) != 0) {
    if (key->objects != NULL || key->arrays != NULL) return match_formerly(matching, key, error);
    g_ptr_array_add(postponed, key);
    return TRUE;
  }
  gboolean is_elsewhere = field != NULL && field->parent != group_of(key);
  if (is_elsewhere && g_str_equal(field->name, path)) {
    refuse_collision(key, field);
    return TRUE;
  }
  if (field == NULL || is_elsewhere || g_hash_table_contains(matching->claimed, field))
    field = add_field(matching, group_of(key), path, (key->shape & PS_SHAPE_ANONYMOUS) != 0, error);
  if (field != NULL) attach(matching, key, field);
  return field != NULL;
}

gboolean ps_match_sources(const PsMatching *matching, const GPtrArray *sources, GError **error) {
  if (!add_all_declared(matching, error)) return FALSE;
  g_autoptr(GPtrArray) postponed = g_ptr_array_new();
  match_exactly(matching, sources, NULL);
  for (guint i = 0; i < sources->len; i++) {
    PsSource *source = sources->pdata[i];
    if (source->members != NULL) match_exactly(matching, source->members, source);
    if (is_unmatched(source) && !match_loosely(matching, source, postponed, error)) return FALSE;
  }
  for (guint i = 0; i < postponed->len; i++)
    if (!match_formerly(matching, postponed->pdata[i], error)) return FALSE;
  return TRUE;
}

static gboolean was_typed_for(const PsLoadOptions *options, PsOption option, const char *column) {
  for (guint i = 0; i < options->n_given[option]; i++) {
    const char *setting;
    g_autofree char *name = ps_option_split(option, options->values[option][i], &setting);
    if (name != NULL && ps_names_differ_only_by_case(name, column)) return TRUE;
  }
  return FALSE;
}

/* Cells are read before their columns are found, so by the options for their names in the input. */
static gboolean check_applied(const PsLoadOptions *options, PsOption option, const PsColumn *field,
                              const char *setting, const GPtrArray *sources, GError **error) {
  if (option != PS_OPTION_MULTI && option != PS_OPTION_DATE_FORMAT) return TRUE;
  for (guint i = 0; i < sources->len; i++) {
    const PsSource *source = sources->pdata[i];
    if (source->column == field && !was_typed_for(options, option, source->name) &&
        g_strcmp0(ps_option_for_column(options, option, source->name), setting) != 0)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                     "the input calls column \"%s\" by its former name; give the option for \"%s\"",
                     field->name, source->name);
  }
  return TRUE;
}

static gboolean check_in_input(const char *name, const GPtrArray *sources, GError **error) {
  g_autofree const char **names = g_new0(const char *, sources->len + 1);
  for (guint i = 0; i < sources->len; i++) {
    names[i] = ((const PsSource *)sources->pdata[i])->name;
    if (ps_names_differ_only_by_case(names[i], name)) return TRUE;
  }
  g_autofree char *hint = ps_suggest(name, names, "columns");
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "unknown column \"%s\"; %s", name, hint);
}

static gboolean match_value(const PsLoadOptions *options, PsOption option, const char *value,
                            const PsSchema *schema, const GPtrArray *sources, GError **error) {
  const char *setting;
  g_autofree char *name = ps_option_split(option, value, &setting);
  if (name == NULL) return TRUE;
  const PsColumn *field = find_field(schema, name);
  if (field == NULL) return check_in_input(name, sources, error);
  if (!ps_field_is_group(field))
    return check_applied(options, option, field, setting, sources, error);
  if (option == PS_OPTION_MULTI || option == PS_OPTION_PAIRS)
    return check_in_input(name, sources, error);
  return ps_schema_find(schema, name, error) != NULL; /* which lists the group's columns */
}

gboolean ps_match_option(const PsLoadOptions *options, PsOption option, const PsSchema *schema,
                         const GPtrArray *sources, GError **error) {
  for (guint i = 0; i < options->n_given[option]; i++) {
    if (match_value(options, option, options->values[option][i], schema, sources, error)) continue;
    g_prefix_error(error, "--%s: ", ps_option_name(option));
    return FALSE;
  }
  return TRUE;
}
