#include "storage/cells/ps-cell-bytes.h"

#define ABSENT G_MAXUINT32

enum { MIN_CELL_BYTES = 3 * sizeof(guint32) + sizeof(gint64) };

void ps_put_blob(GString *out, PsBlob blob) {
  ps_put_u32(out, blob.bytes != NULL ? (guint32)blob.length : ABSENT);
  ps_blob_append(out, blob);
}

PsBlob ps_take_blob(PsReader *reader) {
  guint32 length = ps_take_u32(reader);
  if (length == ABSENT || !ps_reader_has(reader, length, 1)) return (PsBlob){0};
  PsBlob blob = {reader->next, length};
  reader->next += length;
  reader->n_left -= length;
  return blob;
}

gsize ps_put_blob_start(GString *out) {
  ps_put_u32(out, 0);
  return out->len;
}

void ps_put_blob_end(GString *out, gsize start) {
  guint32 length = (guint32)(out->len - start);
  memcpy(out->str + start - sizeof length, &length, sizeof length);
}

guint ps_take_count(PsReader *reader, gsize min_bytes) {
  guint32 count = ps_take_u32(reader);
  return ps_reader_has(reader, count, min_bytes) ? count : 0;
}

static guint8 take_choice(PsReader *reader, guint8 last) {
  guint8 choice = ps_take_u8(reader);
  reader->failed |= choice > last;
  return MIN(choice, last);
}

void ps_put_time_range(GString *out, PsTimeRange time) {
  ps_put(out, &time, sizeof time);
}

PsTimeRange ps_take_time_range(PsReader *reader) {
  PsTimeRange time;
  ps_take(reader, &time, sizeof time);
  return time;
}

static void put_cell(GString *out, const PsCell *cell) {
  ps_put_blob(out, cell->family);
  ps_put_blob(out, cell->qualifier);
  ps_put_blob(out, cell->value);
  ps_put_u64(out, (guint64)cell->timestamp);
}

static PsCell take_cell(PsReader *reader) {
  PsCell cell;
  cell.family = ps_take_blob(reader);
  cell.qualifier = ps_take_blob(reader);
  cell.value = ps_take_blob(reader);
  cell.timestamp = (gint64)ps_take_u64(reader);
  return cell;
}

/* A family is absent where it is that of the cell before. */
void ps_put_cells(GString *out, const PsRow *row) {
  ps_put_u32(out, row->n_cells);
  for (guint i = 0; i < row->n_cells; i++) {
    PsCell cell = row->cells[i];
    if (i > 0 && ps_blob_equal(cell.family, row->cells[i - 1].family)) cell.family = (PsBlob){0};
    put_cell(out, &cell);
  }
}

void ps_take_cells(PsReader *reader, PsRow *row) {
  PsBlob family = {0};
  for (guint n_left = ps_take_count(reader, MIN_CELL_BYTES); n_left > 0; n_left--) {
    PsCell cell = take_cell(reader);
    family = cell.family = cell.family.bytes != NULL ? cell.family : family;
    ps_row_add(row, &cell);
  }
}

static void put_edit(GString *out, const PsEdit *edit) {
  ps_put_u8(out, (guint8)edit->kind);
  put_cell(out, &edit->cell);
  if (edit->kind == PS_EDIT_INCREMENT) ps_put_u64(out, (guint64)edit->amount);
  ps_put_u8(out, edit->ttl_ms != 0);
  if (edit->ttl_ms != 0) ps_put_u64(out, (guint64)edit->ttl_ms);
}

static PsEdit take_edit(PsReader *reader) {
  PsEdit edit = {.kind = take_choice(reader, PS_EDIT_DELETE_FAMILY_VERSION)};
  edit.cell = take_cell(reader);
  if (edit.kind == PS_EDIT_INCREMENT) edit.amount = (gint64)ps_take_u64(reader);
  if (take_choice(reader, TRUE)) edit.ttl_ms = (gint64)ps_take_u64(reader);
  return edit;
}

static void put_check(GString *out, const PsCellCheck *check) {
  ps_put_blob(out, check->family);
  ps_put_blob(out, check->qualifier);
  ps_put_blob(out, check->value);
  ps_put_u8(out, (guint8)check->compare);
}

static PsCellCheck *take_check(PsReader *reader) {
  PsCellCheck *check = g_new(PsCellCheck, 1);
  check->family = ps_take_blob(reader);
  check->qualifier = ps_take_blob(reader);
  check->value = ps_take_blob(reader);
  check->compare = take_choice(reader, PS_COMPARE_NO_OP);
  return check;
}

void ps_put_mutation(GString *out, const PsMutation *mutation) {
  ps_put_blob(out, mutation->row);
  ps_put_blob(out, mutation->request_id);
  ps_put_u8(out, (guint8)mutation->durability);
  ps_put_u8(out, mutation->result != NULL);
  ps_put_u8(out, mutation->check != NULL);
  if (mutation->check != NULL) put_check(out, mutation->check);
  ps_put_u32(out, mutation->n_edits);
  for (guint i = 0; i < mutation->n_edits; i++) put_edit(out, &mutation->edits[i]);
}

static PsMutation take_mutation(PsReader *reader) {
  PsMutation mutation = {.row = ps_take_blob(reader)};
  mutation.request_id = ps_take_blob(reader);
  mutation.durability = take_choice(reader, PS_DURABILITY_FSYNC_WAL);
  if (take_choice(reader, TRUE)) mutation.result = g_new0(PsRow, 1);
  if (take_choice(reader, TRUE)) mutation.check = take_check(reader);
  mutation.n_edits = ps_take_count(reader, MIN_CELL_BYTES);
  PsEdit *edits = g_new(PsEdit, mutation.n_edits);
  for (guint i = 0; i < mutation.n_edits; i++) edits[i] = take_edit(reader);
  mutation.edits = edits;
  return mutation;
}

void ps_put_outcome(GString *out, const PsMutation *mutation) {
  ps_put_u8(out, (guint8)mutation->is_applied);
  if (mutation->result != NULL) ps_put_cells(out, mutation->result);
}

void ps_take_outcome(PsReader *reader, PsMutation *mutation) {
  mutation->is_applied = ps_take_u8(reader) != 0;
  if (mutation->result == NULL) return;
  ps_row_start(mutation->result, mutation->row);
  ps_take_cells(reader, mutation->result);
}

void ps_take_mutations(PsReader *reader, PsMutationList *list) {
  GArray *items = g_array_new(FALSE, FALSE, sizeof(PsMutation));
  while (reader->n_left > 0 && !reader->failed) {
    PsMutation mutation = take_mutation(reader);
    g_array_append_val(items, mutation);
  }
  list->length = items->len;
  list->items = (PsMutation *)g_array_free(items, FALSE);
}

void ps_mutation_list_clear(PsMutationList *list) {
  for (guint i = 0; i < list->length; i++) {
    PsMutation *mutation = &list->items[i];
    if (mutation->result != NULL) ps_row_release(mutation->result);
    g_free(mutation->result);
    g_free((gpointer)mutation->check);
    g_free((gpointer)mutation->edits);
  }
  g_free(list->items);
}
