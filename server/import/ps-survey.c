#include "server/import/ps-survey.h"

#include "server/import/ps-encoding.h"
#include "server/import/ps-mapping.h"
#include "server/import/ps-scan.h"
#include "server/terminal/ps-terminal.h"
#include "storage/value/ps-arrays.h"

enum { MAX_COLUMNS = 10000, EXAMPLE_BYTES = 40 };

typedef struct {
  guint64 n_cells;
  gsize min_bytes, max_bytes;
  guint plausible; /* encodings */
  char *example;
} Findings;

typedef struct {
  Findings key;
  GTree *columns; /* a printable name to its Findings */
  gboolean is_cut;
} Survey;

static void findings_free(gpointer data) {
  g_free(((Findings *)data)->example);
  g_free(data);
}

static void observe(Findings *findings, PsBlob value) {
  if (findings->n_cells++ == 0) {
    findings->min_bytes = value.length;
    findings->plausible = G_MAXUINT;
    findings->example = ps_blob_printable((PsBlob){value.bytes, MIN(value.length, EXAMPLE_BYTES)});
  }
  findings->min_bytes = MIN(findings->min_bytes, value.length);
  findings->max_bytes = MAX(findings->max_bytes, value.length);
  findings->plausible &= ps_encodings_plausible(value);
}

static void start_row(gpointer data, PsBlob row) {
  observe(&((Survey *)data)->key, row);
}

static gboolean add_cell(gpointer data, const PsCell *cell, G_GNUC_UNUSED GError **error) {
  Survey *survey = data;
  g_autoptr(GString) name = g_string_new(NULL);
  ps_spell_column(cell, name);
  Findings *findings = g_tree_lookup(survey->columns, name->str);
  if (findings == NULL && g_tree_nnodes(survey->columns) < MAX_COLUMNS) {
    findings = g_new0(Findings, 1);
    g_tree_insert(survey->columns, g_strdup(name->str), findings);
  }
  if (findings != NULL) observe(findings, cell->value);
  survey->is_cut |= findings == NULL;
  return TRUE;
}

static gboolean end_row(G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED GError **error) {
  return TRUE;
}

static gboolean list_findings(gpointer name, gpointer data, gpointer rows) {
  const Findings *findings = data;
  g_autofree char *encodings = ps_encodings_describe(findings->plausible);
  const PsValue cells[] = {ps_value_text(name),
                           ps_value_integer(findings->n_cells),
                           ps_value_integer(findings->min_bytes),
                           ps_value_integer(findings->max_bytes),
                           ps_value_text(encodings),
                           ps_value_text(findings->example)};
  for (gsize i = 0; i < G_N_ELEMENTS(cells); i++) ps_rows_add_cell(rows, &cells[i]);
  return FALSE;
}

PsRows *ps_survey(PsOrigin *origin, guint64 n_rows, GError **error) {
  static const PsRowVisitor visitor = {start_row, add_cell, end_row};
  g_autoptr(GTree) columns = g_tree_new_full(ps_order_text_keys, NULL, g_free, findings_free);
  Survey survey = {.columns = columns};
  g_auto(PsScanPosition) position = ps_scan_position_start();
  gboolean is_read =
      ps_origin_scan(&(PsOriginScan){origin, NULL, n_rows, &visitor, &survey}, &position, error);
  g_autofree char *key_example = survey.key.example;
  if (!is_read) return NULL;
  ps_print_message("dry run: sampled the first %" G_GUINT64_FORMAT
                   " rows of %s; nothing was changed",
                   position.n_rows, origin->table);
  if (survey.is_cut) ps_print_message("note: only the first %d columns are shown", MAX_COLUMNS);

  PsRows *rows = ps_rows_new();
  ps_rows_add_column(rows, "column", PS_TEXT);
  ps_rows_add_column(rows, "cells", PS_INTEGER);
  ps_rows_add_column(rows, "min_bytes", PS_INTEGER);
  ps_rows_add_column(rows, "max_bytes", PS_INTEGER);
  ps_rows_add_column(rows, "could_be", PS_TEXT);
  ps_rows_add_column(rows, "example", PS_TEXT);
  if (key_example != NULL) list_findings("(row key)", &survey.key, rows);
  g_tree_foreach(columns, list_findings, rows);
  rows->n_total = ps_rows_count(rows);
  return rows;
}
