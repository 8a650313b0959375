#include "server/cli/ps-listing.h"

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

static gboolean has_id(const GArray *ids, guint32 id) {
  for (guint i = 0; i < ids->len; i++)
    if (g_array_index(ids, guint32, i) == id) return TRUE;
  return FALSE;
}

static char *column_notes(const PsSchema *schema, const PsColumn *column) {
  const char *notes[5] = {0};
  gsize n_notes = 0;
  if (has_id(schema->key, column->id)) notes[n_notes++] = "key";
  if (schema->partition_by == column->id) notes[n_notes++] = "partition";
  if (has_id(schema->cluster_by, column->id)) notes[n_notes++] = "cluster";
  if (column->multi) notes[n_notes] = "multi";
  return g_strjoinv(" ", (char **)notes);
}

PsRows *ps_list_columns(const PsSchema *schema) {
  static const Heading headings[] = {
      {"name", PS_TEXT}, {"type", PS_TEXT}, {"role", PS_TEXT}, {"notes", PS_TEXT}};
  PsRows *rows = rows_with(headings, G_N_ELEMENTS(headings));
  for (guint i = 0; i < schema->columns->len; i++) {
    const PsColumn *column = schema->columns->pdata[i];
    g_autofree char *notes = column_notes(schema, column);
    PsValue cells[] = {ps_value_text(column->name), ps_value_text(ps_type_name(column->type)),
                       ps_value_text(column->role == PS_ROLE_MEASURE ? "measure" : "attribute"),
                       ps_value_text(notes)};
    add_cells(rows, cells, G_N_ELEMENTS(cells));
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

PsRows *ps_list_with_facets(const PsResult *result) {
  static const Heading headings[] = {{"facet", PS_TEXT}, {"value", PS_TEXT}};
  PsRows *rows = rows_with(headings, G_N_ELEMENTS(headings));
  const PsRows *groups = result->rows;
  for (guint i = 0; i < groups->names->len; i++)
    ps_rows_add_column(rows, groups->names->pdata[i], g_array_index(groups->kinds, PsKind, i));
  for (guint row = 0; row < ps_rows_count(groups); row++) {
    add_missing(rows, G_N_ELEMENTS(headings));
    add_cells(rows, ps_rows_cell(groups, row, 0), groups->names->len);
  }

  for (guint i = 0; i < result->facets->len; i++) {
    const PsRows *facet = result->facets->pdata[i];
    guint n_metrics = facet->names->len - 1;
    for (guint row = 0; row < ps_rows_count(facet); row++) {
      PsValue cells[] = {ps_value_text(facet->names->pdata[0]), *ps_rows_cell(facet, row, 0)};
      add_cells(rows, cells, G_N_ELEMENTS(cells));
      add_missing(rows, groups->names->len - n_metrics);
      add_cells(rows, ps_rows_cell(facet, row, 1), n_metrics);
    }
  }
  return rows;
}
