/* The filters that test, or change, what cells hold. */
#include <stdlib.h>

#include "compute/cells/filters/ps-filter-kinds.h"

typedef struct {
  PsFilterNode filter;
  gboolean gives_length;
  guint32 length; /* big-endian */
} KeyOnly;

static PsBlob key_only_transform(PsFilterNode *self, PsBlob value) {
  KeyOnly *key_only = (KeyOnly *)self;
  key_only->length = GUINT32_TO_BE(value.length);
  return (PsBlob){(const guint8 *)&key_only->length,
                  key_only->gives_length ? sizeof key_only->length : 0};
}

PsFilterNode *ps_filter_key_only(PsCellFilter *owner, gboolean gives_length) {
  static const PsFilterClass class = {.traits = PS_FILTER_TRANSFORMS,
                                      .transform = key_only_transform};
  KeyOnly *key_only = ps_filter_new(owner, &class, sizeof *key_only);
  key_only->gives_length = gives_length;
  return &key_only->filter;
}

typedef struct {
  PsFilterNode filter;
  PsColumnTest column;
  GArray *timestamps; /* DependentColumnFilter's: the first `tally` are this row's, descending */
} Tester;

static Tester *tester_new(PsCellFilter *owner, const PsFilterClass *class, PsColumnTest column) {
  Tester *tester = ps_filter_new(owner, class, sizeof *tester);
  tester->column = column;
  tester->column.family = ps_cell_filter_keep(owner, column.family);
  tester->column.qualifier = ps_cell_filter_keep(owner, column.qualifier);
  return tester;
}

static const PsColumnTest *column_of(const PsFilterNode *self) {
  return &((const Tester *)self)->column;
}

static gboolean is_tested(const PsFilterNode *self, const PsCell *cell) {
  return ps_blob_equal(cell->qualifier, column_of(self)->qualifier) &&
         ps_blob_equal(cell->family, column_of(self)->family);
}

static gboolean passes(const PsFilterNode *self, PsBlob stored, PsFilterInput *input) {
  return ps_cell_test_holds(column_of(self)->test, stored, input);
}

static void keep_cells(const PsFilterNode *self, PsRow *row,
                       gboolean (*is_kept)(const PsFilterNode *, const PsCell *)) {
  guint n_kept = 0;
  for (guint i = 0; i < row->n_cells; i++)
    if (is_kept(self, &row->cells[i])) row->cells[n_kept++] = row->cells[i];
  row->n_cells = n_kept;
}

static PsVerdict family_judge(PsFilterNode *self, PsFilterInput *input) {
  return passes(self, input->cell->family, input) ? PS_INCLUDE : PS_EXCLUDE(PS_NEXT_FAMILY);
}

PsFilterNode *ps_filter_family(PsCellFilter *owner, PsCellTest test) {
  static const PsFilterClass class = {.judge = family_judge};
  return &tester_new(owner, &class, (PsColumnTest){.test = test})->filter;
}

static PsVerdict qualifier_judge(PsFilterNode *self, PsFilterInput *input) {
  return (PsVerdict){.includes = passes(self, input->cell->qualifier, input)};
}

PsFilterNode *ps_filter_qualifier(PsCellFilter *owner, PsCellTest test) {
  static const PsFilterClass class = {.judge = qualifier_judge};
  return &tester_new(owner, &class, (PsColumnTest){.test = test})->filter;
}

static PsVerdict value_judge(PsFilterNode *self, PsFilterInput *input) {
  return (PsVerdict){.includes = passes(self, input->cell->value, input)};
}

PsFilterNode *ps_filter_value(PsCellFilter *owner, PsCellTest test) {
  static const PsFilterClass class = {.judge = value_judge};
  return &tester_new(owner, &class, (PsColumnTest){.test = test})->filter;
}

/* The tally is whether the column has been met. */
static PsVerdict column_value_judge(PsFilterNode *self, PsFilterInput *input) {
  if (!is_tested(self, input->cell))
    return PS_EXCLUDE(self->tally != 0 ? PS_NEXT_FAMILY : PS_NEXT_COLUMN);
  self->tally = TRUE;
  return value_judge(self, input);
}

static gboolean is_tested_family(const PsFilterNode *self, PsBlob family) {
  return ps_blob_equal(family, column_of(self)->family);
}

PsFilterNode *ps_filter_column_value(PsCellFilter *owner, PsColumnTest column) {
  static const PsFilterClass class = {.traits = PS_FILTER_RECALLS_CELLS,
                                      .judge = column_value_judge,
                                      .depends_on = is_tested_family};
  return &tester_new(owner, &class, column)->filter;
}

enum { COLUMN_UNSEEN, COLUMN_FAILED, COLUMN_PASSED }; /* SingleColumnValueFilter's tally */

static gboolean is_lost(const PsFilterNode *self) {
  return self->tally == COLUMN_FAILED && !column_of(self)->tests_all_versions;
}

static PsVerdict single_judge(PsFilterNode *self, PsFilterInput *input) {
  if (self->tally != COLUMN_PASSED && !is_lost(self) && is_tested(self, input->cell))
    self->tally = passes(self, input->cell->value, input) ? COLUMN_PASSED : COLUMN_FAILED;
  return is_lost(self) ? PS_EXCLUDE(PS_NEXT_FAMILY) : PS_INCLUDE;
}

static gboolean is_untested(const PsFilterNode *self, const PsCell *cell) {
  return !is_tested(self, cell);
}

static void single_prune(PsFilterNode *self, PsRow *row) {
  if (column_of(self)->drops_column) keep_cells(self, row, is_untested);
}

static gboolean single_rejects_row(PsFilterNode *self) {
  return self->tally == COLUMN_UNSEEN ? column_of(self)->needs_column
                                      : self->tally == COLUMN_FAILED;
}

static gboolean single_depends_on(const PsFilterNode *self, PsBlob family) {
  return !column_of(self)->needs_column || is_tested_family(self, family);
}

PsFilterNode *ps_filter_single_column(PsCellFilter *owner, PsColumnTest column) {
  static const PsFilterClass class = {
      .traits = PS_FILTER_NEEDS_WHOLE_ROWS | PS_FILTER_RECALLS_CELLS,
      .judge = single_judge,
      .prune = single_prune,
      .rejects_row = single_rejects_row,
      .depends_on = single_depends_on,
  };
  return &tester_new(owner, &class, column)->filter;
}

static PsVerdict dependent_judge(PsFilterNode *self, PsFilterInput *input) {
  if (!is_tested(self, input->cell)) return PS_INCLUDE;
  if (column_of(self)->test.comparator != NULL && !passes(self, input->cell->value, input))
    return PS_EXCLUDE(PS_NEXT_CELL);
  GArray *timestamps = g_array_set_size(((Tester *)self)->timestamps, self->tally++);
  g_array_append_val(timestamps, input->cell->timestamp);
  return (PsVerdict){.includes = !column_of(self)->drops_column};
}

static int compare_newest_first(const void *a, const void *b) {
  gint64 left = *(const gint64 *)a, right = *(const gint64 *)b;
  return (left < right) - (left > right);
}

static gboolean shares_timestamp(const PsFilterNode *self, const PsCell *cell) {
  return self->tally > 0 && bsearch(&cell->timestamp, ((const Tester *)self)->timestamps->data,
                                    self->tally, sizeof(gint64), compare_newest_first) != NULL;
}

static void dependent_prune(PsFilterNode *self, PsRow *row) {
  keep_cells(self, row, shares_timestamp);
}

PsFilterNode *ps_filter_dependent_column(PsCellFilter *owner, PsColumnTest column) {
  static const PsFilterClass class = {
      .traits = PS_FILTER_NEEDS_WHOLE_ROWS | PS_FILTER_RECALLS_CELLS,
      .judge = dependent_judge,
      .prune = dependent_prune,
  };
  Tester *tester = tester_new(owner, &class, column);
  tester->timestamps = ps_cell_filter_hold(owner, g_array_new(FALSE, FALSE, sizeof(gint64)),
                                           (GDestroyNotify)g_array_unref, sizeof(GArray));
  return &tester->filter;
}
