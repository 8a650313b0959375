#include "server/cli/ps-listing.h"

#include "storage/schema/ps-fields.h"
#include "storage/value/ps-arrays.h"

typedef struct {
  const char *name;
  PsKind kind;
} Heading;

static PsRows *rows_with(const Heading *headings, gsize n_headings) {
  PsRows *rows = ps_rows_new();
  for (gsize i = 0; i < n_headings; i++)
    ps_rows_add_column(rows, headings[i].name, headings[i].kind);
  return rows;
}

static void add_cells(PsRows *rows, const PsValue *cells, gsize n_cells) {
  for (gsize i = 0; i < n_cells; i++) ps_rows_add_cell(rows, &cells[i]);
}

static void add_missing(PsRows *rows, guint n_cells) {
  for (guint i = 0; i < n_cells; i++) ps_rows_add_cell(rows, &(PsValue){0});
}

/* To the microsecond: rounded down, it would give --as-of the version before. */
static PsValue publication_time(gint64 time_us) {
  return ps_value_from_ordinal((PsType){PS_TIMESTAMP, 0}, time_us, NULL);
}

PsRows *ps_list_tables(const GPtrArray *tables) {
  static const Heading headings[] = {
      {"name", PS_TEXT},       {"version", PS_INTEGER}, {"time", PS_TIMESTAMP},
      {"records", PS_INTEGER}, {"bytes", PS_INTEGER},
  };
  PsRows *rows = rows_with(headings, G_N_ELEMENTS(headings));
  for (guint i = 0; i < tables->len; i++) {
    const PsTableInfo *table = tables->pdata[i];
    PsValue cells[] = {ps_value_text(table->name), ps_value_integer(table->version),
                       publication_time(table->time_us), ps_value_integer(table->n_records),
                       ps_value_integer(table->n_bytes)};
    add_cells(rows, cells, G_N_ELEMENTS(cells));
  }
  return rows;
}

static char *column_notes(const PsSchema *schema, const PsColumn *column) {
  const char *notes[5] = {0};
  gsize n_notes = 0;
  if (ps_ids_have(schema->key, column->id)) notes[n_notes++] = "key";
  if (schema->partition_by == column->id) notes[n_notes++] = "partition";
  if (ps_ids_have(schema->cluster_by, column->id)) notes[n_notes++] = "cluster";
  if (column->multi && !ps_field_is_group(column)) notes[n_notes] = "multi";
  return g_strjoinv(" ", (char **)notes);
}

static PsValue role_of(const PsColumn *field) {
  if (ps_field_is_group(field)) return ps_value_text("");
  return ps_value_text(field->role == PS_ROLE_MEASURE ? "measure" : "attribute");
}

PsRows *ps_list_columns(const PsSchema *schema) {
  static const Heading headings[] = {{"name", PS_TEXT},
                                     {"type", PS_TEXT},
                                     {"role", PS_TEXT},
                                     {"notes", PS_TEXT},
                                     {"mode", PS_TEXT}};
  gsize n_shown = G_N_ELEMENTS(headings) - (ps_schema_is_nested(schema) ? 0 : 1);
  PsRows *rows = rows_with(headings, n_shown);
  g_autoptr(GPtrArray) fields = ps_schema_outline(schema);
  for (guint i = 0; i < fields->len; i++) {
    const PsColumn *field = fields->pdata[i];
    g_autofree char *notes = column_notes(schema, field);
    PsValue cells[] = {ps_value_text(field->name), ps_value_text(ps_type_name(field->type)),
                       role_of(field), ps_value_text(notes),
                       ps_value_text(ps_field_mode_names[ps_field_mode(field)])};
    add_cells(rows, cells, n_shown);
  }
  return rows;
}

PsRows *ps_list_changes(const GPtrArray *changes) {
  static const Heading headings[] = {
      {"version", PS_INTEGER}, {"time", PS_TIMESTAMP},  {"action", PS_TEXT}, {"added", PS_INTEGER},
      {"removed", PS_INTEGER}, {"records", PS_INTEGER}, {"detail", PS_TEXT}, {"load_id", PS_TEXT},
  };
  PsRows *rows = rows_with(headings, G_N_ELEMENTS(headings));
  for (guint i = 0; i < changes->len; i++) {
    const PsChange *change = changes->pdata[i];
    PsValue cells[] = {ps_value_integer(change->version),
                       publication_time(change->time_us),
                       ps_value_text(change->unchanged ? "unchanged" : change->action),
                       ps_value_integer(change->n_added),
                       ps_value_integer(change->n_removed),
                       ps_value_integer(change->n_records),
                       ps_value_text(change->detail),
                       ps_value_text(change->load_id)};
    add_cells(rows, cells, G_N_ELEMENTS(cells));
  }
  return rows;
}

PsRows *ps_list_outcome(const PsOutcome *outcome) {
  PsRows *rows = ps_rows_new();
  for (guint i = 0; i < outcome->n_figures; i++)
    ps_rows_add_column(rows, outcome->figures[i].name, PS_INTEGER);
  ps_rows_add_column(rows, "repeated", PS_BOOLEAN);
  ps_rows_add_column(rows, "version", PS_INTEGER);
  for (guint i = 0; i < outcome->n_figures; i++) {
    PsValue count = ps_value_integer(outcome->figures[i].count);
    ps_rows_add_cell(rows, &count);
  }
  PsValue cells[] = {{.type = {PS_BOOLEAN, 0}, .number = outcome->is_repeated},
                     ps_value_integer(outcome->version)};
  add_cells(rows, cells, G_N_ELEMENTS(cells));
  return rows;
}

static guint count_keys(const PsRows *facet) {
  return g_str_has_prefix(facet->names->pdata[1], PS_RANGE_END_PREFIX) ? 2 : 1;
}

PsRows *ps_list_with_facets(const PsResult *result) {
  static const Heading headings[] = {{"facet", PS_TEXT}, {"value", PS_TEXT}, {"end", PS_TEXT}};
  guint most_keys = 1;
  for (guint i = 0; i < result->facets->len; i++)
    most_keys = MAX(most_keys, count_keys(result->facets->pdata[i]));
  PsRows *rows = rows_with(headings, 1 + most_keys);
  const PsRows *groups = result->rows;
  for (guint i = 0; i < groups->names->len; i++)
    ps_rows_add_column(rows, groups->names->pdata[i], g_array_index(groups->kinds, PsKind, i));
  for (guint row = 0; row < ps_rows_count(groups); row++) {
    add_missing(rows, 1 + most_keys);
    add_cells(rows, ps_rows_cell(groups, row, 0), groups->names->len);
  }

  for (guint i = 0; i < result->facets->len; i++) {
    const PsRows *facet = result->facets->pdata[i];
    guint n_keys = count_keys(facet), n_metrics = facet->names->len - n_keys;
    PsValue name = ps_value_text(facet->names->pdata[0]);
    for (guint row = 0; row < ps_rows_count(facet); row++) {
      add_cells(rows, &name, 1);
      add_cells(rows, ps_rows_cell(facet, row, 0), n_keys);
      add_missing(rows, most_keys - n_keys + groups->names->len - n_metrics);
      add_cells(rows, ps_rows_cell(facet, row, n_keys), n_metrics);
    }
  }
  return rows;
}
