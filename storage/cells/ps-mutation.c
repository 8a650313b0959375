#include "storage/cells/ps-mutation.h"

/* What HBase counts for a cell beside its row, family, qualifier and value. */
enum { CELL_OVERHEAD_BYTES = 20 };

static gsize cell_bytes(PsBlob row, const PsCell *cell) {
  return CELL_OVERHEAD_BYTES + row.length + cell->family.length + cell->qualifier.length +
         cell->value.length;
}

/* Returns: the size of the cells and markers that it names, each with its key. */
static guint64 mutation_bytes(const PsMutation *mutation, const PsCellTable *table) {
  guint64 n_bytes = 0;
  for (guint i = 0; i < mutation->n_edits; i++)
    n_bytes += cell_bytes(mutation->row, &mutation->edits[i].cell) *
               (mutation->edits[i].kind == PS_EDIT_DELETE_ROW ? table->families->len : 1);
  return n_bytes;
}

gboolean ps_mutations_check_size(guint64 n_bytes, GError **error) {
  return n_bytes <= PS_MAX_WRITE_BYTES ||
         ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                      "one call can write %d MiB, with the row key counted once for each cell; "
                      "spread the cells over several calls",
                      PS_MAX_WRITE_BYTES >> 20);
}

gboolean ps_cell_check_size(PsBlob row, const PsCell *cell, PsCellError code, GError **error) {
  gsize n_bytes = cell_bytes(row, cell);
  return n_bytes <= PS_MAX_CELL_BYTES ||
         ps_cell_fail(error, (gint)code,
                      "KeyValue size too large: a cell can have %d bytes with its key, and this "
                      "one has %zu; spread the value over several columns",
                      PS_MAX_CELL_BYTES, n_bytes);
}

static gboolean validate_edit(const PsMutation *mutation, const PsEdit *edit, GError **error) {
  if (edit->cell.timestamp < 0)
    return ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                        "Timestamp cannot be negative. ts=%" G_GINT64_FORMAT
                        "; leave it out for the server's time",
                        edit->cell.timestamp);
  return ps_cell_check_size(mutation->row, &edit->cell, PS_CELL_ERROR_ILLEGAL_ARGUMENT, error);
}

gboolean ps_mutation_validate(const PsMutation *mutation, const PsCellTable *table,
                              GError **error) {
  if (mutation->row.length == 0 || mutation->row.length > PS_MAX_ROW_KEY_BYTES)
    return ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                        "Row length is %zu; give a row key of 1 to %d bytes", mutation->row.length,
                        PS_MAX_ROW_KEY_BYTES);
  const PsEdit *end = mutation->edits + mutation->n_edits;
  for (const PsEdit *edit = mutation->edits; edit < end; edit++)
    if (!validate_edit(mutation, edit, error)) return FALSE;
  if (table->is_read_only)
    return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                        "region is read only: table \"%s\" has the attribute READONLY; remove that "
                        "to write to it",
                        table->name);
  for (const PsEdit *edit = mutation->edits; edit < end; edit++)
    if (edit->kind != PS_EDIT_DELETE_ROW &&
        ps_cell_table_family(table, edit->cell.family, error) == NULL)
      return FALSE;
  return mutation->check == NULL ||
         ps_cell_table_family(table, mutation->check->family, error) != NULL;
}

static gboolean edit_accumulates(const PsEdit *edit) {
  return edit->kind == PS_EDIT_INCREMENT || edit->kind == PS_EDIT_APPEND;
}

gboolean ps_mutation_accumulates(const PsMutation *mutation) {
  for (guint i = 0; i < mutation->n_edits; i++)
    if (edit_accumulates(&mutation->edits[i])) return TRUE;
  return FALSE;
}

static gboolean edit_reads(const PsEdit *edit) {
  return edit_accumulates(edit) ||
         (edit->kind == PS_EDIT_DELETE_VERSION && edit->cell.timestamp == PS_LATEST);
}

gboolean ps_mutation_reads(const PsMutation *mutation) {
  for (guint i = 0; i < mutation->n_edits; i++)
    if (edit_reads(&mutation->edits[i])) return TRUE;
  return mutation->check != NULL;
}

gboolean ps_mutations_validate(const PsCellTable *table, const PsMutation *mutations,
                               guint n_mutations, GError **error) {
  guint64 n_bytes = 0;
  for (guint i = 0; i < n_mutations; i++) {
    if (!ps_mutation_validate(&mutations[i], table, error)) return FALSE;
    n_bytes += mutation_bytes(&mutations[i], table);
  }
  return ps_mutations_check_size(n_bytes, error);
}
