#include "compute/cells/ps-row-reader.h"

enum { MAX_ROW_BYTES = 1 << 30 };

/* How far the reading of one family of a row has come. */
typedef struct {
  const PsFamilyChoice *choice;
  PsFilterNode *filter; /* NULL if there is none, or if its cells are judged after the others */
  gint32 max_offered, max_included; /* versions of a column, to the filter and by it */
  gint64 n_included;                /* cells */
  guint next_named;                 /* the first of the choice's qualifiers that is still ahead */
  PsBlob least_qualifier;           /* by the filter's last hint */
  gboolean is_over;

  struct {
    gint64 n_offered, n_included;
    gint64 before; /* later timestamps are passed over */
    gboolean is_over;
  } column;
} Walk;

static gboolean recalls_cells(const PsFilterNode *filter) {
  return filter != NULL && (filter->traits & PS_FILTER_RECALLS_CELLS);
}

static void start_family(PsRowReader *reader, Walk *walk, const PsFoundCell *found) {
  gint32 stored = found->choice->family->max_versions;
  gint32 wanted = MIN(stored, reader->query->max_versions);
  gboolean is_judged =
      reader->filter != NULL && ps_filter_depends_on(reader->filter, found->cell.family);
  *walk = (Walk){
      .choice = found->choice,
      .filter = is_judged ? reader->filter : NULL,
      .max_offered = is_judged ? stored : wanted,
      .max_included = reader->filter != NULL ? wanted : G_MAXINT32,
  };
  reader->input.family_serial++;
}

/* Leaves behind the named qualifiers below @qualifier. Returns: whether it is the next. */
static gboolean reach_named(Walk *walk, PsBlob qualifier) {
  for (; walk->next_named < walk->choice->n_qualifiers; walk->next_named++) {
    int order = ps_blob_compare(walk->choice->qualifiers[walk->next_named], qualifier);
    if (order >= 0) return order == 0;
  }
  return FALSE;
}

/* Returns: whether the column is to be read. */
static gboolean start_column(PsRowReader *reader, Walk *walk, PsBlob qualifier) {
  walk->column.n_offered = walk->column.n_included = 0;
  walk->column.before = walk->choice->time.max;
  walk->column.is_over = FALSE;
  reader->input.column_serial++;
  if (walk->least_qualifier.bytes != NULL) {
    if (ps_blob_compare(qualifier, walk->least_qualifier) < 0) return FALSE;
    walk->least_qualifier = (PsBlob){0};
  }
  if (walk->choice->n_qualifiers == 0) return TRUE;
  if (!reach_named(walk, qualifier)) return FALSE;
  walk->next_named++;
  return TRUE;
}

/* The verdict of the limits on versions. A column that is asked for by name is tested after each
 * version, not before. So it has one even if none is wanted, and its first expired one. */
static PsVerdict count_version(Walk *walk, gboolean is_expired) {
  gint64 rank = ++walk->column.n_offered;
  gint32 min_versions = walk->choice->family->min_versions;
  gboolean is_last = rank >= walk->max_offered || (is_expired && rank >= min_versions);
  gboolean is_surplus = walk->choice->n_qualifiers > 0
                            ? is_expired && min_versions <= 0
                            : rank > walk->max_offered || (is_expired && rank > min_versions);
  return (PsVerdict){.includes = !is_surplus, .next = is_last ? PS_NEXT_COLUMN : PS_NEXT_CELL};
}

/* HBase follows no hints within the rows of a reversed scan, which only a filter that recalls cells
 * can tell. */
static PsNext follow_hint(const PsRowReader *reader, Walk *walk, const PsCellHint *hint) {
  if (hint != NULL && hint->is_in_later_row) return PS_NEXT_FAMILY;
  if (hint == NULL || (reader->range->is_reversed && recalls_cells(walk->filter)))
    return PS_NEXT_CELL;
  if (hint->qualifier.bytes == NULL) {
    walk->column.before = hint->timestamp + 1;
    return PS_NEXT_CELL;
  }
  walk->least_qualifier = hint->qualifier;
  return PS_NEXT_COLUMN;
}

static PsVerdict ask_filter(PsRowReader *reader, Walk *walk, const PsCell *cell) {
  reader->input.cell = cell;
  PsVerdict verdict = ps_filter_judge(walk->filter, &reader->input);
  if (verdict.next == PS_NEXT_HINTED) verdict.next = follow_hint(reader, walk, verdict.hint);
  return verdict;
}

static gboolean check_room(const PsRow *row, const PsCell *cell, GError **error) {
  gsize n_bytes = row->n_bytes + cell->qualifier.length + cell->value.length;
  if (n_bytes + row->n_cells * sizeof *cell <= MAX_ROW_BYTES) return TRUE;
  g_autofree char *key = ps_blob_printable(row->key);
  return ps_cell_fail(error, PS_CELL_ERROR_ROW_TOO_BIG,
                      "Max row size allowed: %d, but the row is bigger than that; read '%s' in "
                      "parts, by naming columns or with ColumnRangeFilter",
                      MAX_ROW_BYTES, key);
}

/* Returns: whether the family has room for more. */
static gboolean include(PsRowReader *reader, Walk *walk, PsCell cell, PsRow *row) {
  const PsCellQuery *query = reader->query;
  gint64 rank = ++walk->n_included - MAX(query->family_offset, 0);
  if (rank <= 0) return TRUE;
  if (walk->filter != NULL) cell.value = ps_filter_transform(walk->filter, cell.value);
  if (reader->input.error != NULL || !check_room(row, &cell, &reader->input.error)) return FALSE;
  ps_row_add(row, &cell);
  return query->family_limit < 0 || rank < query->family_limit;
}

static PsNext visit(PsRowReader *reader, Walk *walk, const PsFoundCell *found, PsRow *row) {
  const PsCell *cell = &found->cell;
  if (cell->timestamp >= walk->column.before) return PS_NEXT_CELL;
  if (cell->timestamp < walk->choice->time.min) return PS_NEXT_COLUMN;
  PsVerdict verdict = count_version(walk, found->is_expired);
  if (!verdict.includes) return PS_NEXT_COLUMN;
  PsNext next = verdict.next;
  if (walk->filter != NULL) {
    verdict = ask_filter(reader, walk, cell);
    next = MAX(next, verdict.next);
    if (!verdict.includes) return next;
  }
  /* A filter goes on judging versions until it has included one too many. */
  if (++walk->column.n_included > walk->max_included) return PS_NEXT_COLUMN;
  if (!include(reader, walk, *cell, row)) return PS_NEXT_FAMILY;
  gboolean is_full = walk->column.n_included == walk->max_included && !recalls_cells(walk->filter);
  return is_full ? PS_NEXT_COLUMN : next;
}

/* Returns: whether the family has more columns of use. Most columns have one version, so older ones
 * are skipped only once they turn up. */
static gboolean leave_column(const PsRowReader *reader, Walk *walk) {
  walk->column.is_over = TRUE;
  PsBlob next = walk->least_qualifier;
  if (walk->choice->n_qualifiers > 0) {
    if (next.bytes != NULL) reach_named(walk, next);
    if (walk->next_named == walk->choice->n_qualifiers) return FALSE;
    next = walk->choice->qualifiers[walk->next_named];
  }
  if (next.bytes != NULL) reader->cursor->skip_to_column(reader->cursor, next);
  return TRUE;
}

static void gather(PsRowReader *reader, PsRow *row) {
  PsCellCursor *cursor = reader->cursor;
  const PsFamilyChoice *last_family = &reader->range->families[reader->range->n_families - 1];
  Walk walk = {0};
  const PsFoundCell *found;
  while (reader->input.error == NULL &&
         (reader->filter == NULL || !ps_filter_has_ended(reader->filter)) &&
         (found = cursor->next_cell(cursor)) != NULL) {
    if (walk.choice == NULL || found->choice != walk.choice) start_family(reader, &walk, found);
    if (walk.is_over || (walk.column.is_over && !found->starts_column)) {
      cursor->skip_column(cursor);
      continue;
    }
    gboolean is_read = !found->starts_column || start_column(reader, &walk, found->cell.qualifier);
    PsNext next = is_read ? visit(reader, &walk, found, row) : PS_NEXT_COLUMN;
    if (next == PS_NEXT_CELL || (next == PS_NEXT_COLUMN && leave_column(reader, &walk))) continue;
    if (walk.choice == last_family) return;
    walk.is_over = TRUE;
    cursor->skip_to_column(cursor, (PsBlob){0});
  }
}

static gboolean has_judged_cell(const PsFilterNode *filter, const PsRow *row) {
  for (guint i = 0; i < row->n_cells; i++)
    if (ps_filter_depends_on(filter, row->cells[i].family)) return TRUE;
  return FALSE;
}

/* HBase turns to the families that a filter does not depend on only once the row has passed. */
static void judge_other_families(PsRowReader *reader, PsRow *row) {
  PsFilterInput *input = &reader->input;
  guint n_kept = 0;
  const guint8 *family = NULL; /* a row's cells share their family's bytes */
  gboolean is_judged = FALSE;
  for (guint i = 0; i < row->n_cells; i++) {
    input->cell = &row->cells[i];
    if (input->cell->family.bytes != family) {
      family = input->cell->family.bytes;
      is_judged = ps_filter_depends_on(reader->filter, input->cell->family);
      input->family_serial++;
    }
    input->column_serial++;
    if (is_judged ||
        (!ps_filter_has_ended(reader->filter) && ps_filter_judge(reader->filter, input).includes))
      row->cells[n_kept++] = row->cells[i];
  }
  row->n_cells = n_kept;
}

/* Returns: whether @row is part of the answer. */
static gboolean read_filtered(PsRowReader *reader, PsRow *row) {
  PsFilterNode *filter = reader->filter;
  reader->input.row = row->key;
  reader->input.may_jump = !recalls_cells(filter);
  if (ps_filter_rejects_key(filter, &reader->input)) {
    /* Going forwards, HBase shows the filter a rejected row's cells, and one may end a WHILE. */
    if ((filter->traits & PS_FILTER_RECALLS_ROWS) && !reader->range->is_reversed)
      gather(reader, row);
    return FALSE;
  }
  gather(reader, row);
  if (!has_judged_cell(filter, row)) return FALSE;
  ps_filter_prune(filter, row);
  if (has_judged_cell(filter, row) && ps_filter_rejects_row(filter)) return FALSE;
  judge_other_families(reader, row);
  return TRUE;
}

PsBlob ps_row_reader_next(const PsRowReader *reader) {
  PsCellCursor *cursor = reader->cursor;
  PsFilterNode *filter = cursor->take_answer == NULL ? reader->filter : NULL;
  if (filter != NULL && ps_filter_has_ended(filter)) return (PsBlob){0};
  PsBlob key = cursor->next_row(cursor);
  if (filter == NULL || (filter->traits & PS_FILTER_RECALLS_ROWS)) return key;
  for (; key.bytes != NULL; key = cursor->next_row(cursor)) {
    PsBlob useful = ps_filter_first_useful_row(filter, key);
    if (useful.bytes == NULL) return useful;
    if (useful.bytes == key.bytes || ps_blob_equal(useful, key)) break;
    cursor->skip_to_row(cursor, useful);
  }
  return key;
}

gboolean ps_row_reader_read(PsRowReader *reader, PsBlob key, PsRow *row) {
  ps_row_start(row, key);
  if (reader->cursor->take_answer != NULL) {
    reader->cursor->take_answer(reader->cursor, row);
  } else if (reader->filter == NULL) {
    gather(reader, row);
  } else {
    if (!read_filtered(reader, row)) row->n_cells = 0;
    ps_filter_forget_row(reader->filter);
  }
  return reader->input.error == NULL;
}

gboolean ps_row_reader_close(PsRowReader *reader, GError **error) {
  if (reader->input.scratch != NULL) g_string_free(reader->input.scratch, TRUE);
  if (reader->input.error == NULL) return reader->cursor->close(reader->cursor, error);
  reader->cursor->close(reader->cursor, NULL);
  g_propagate_error(error, reader->input.error);
  return FALSE;
}
