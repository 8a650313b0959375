/* RowFilter, PrefixFilter, InclusiveStopFilter and PageFilter. */
#include "compute/cells/filters/ps-filter-kinds.h"

static PsVerdict judge_by_key(gboolean is_rejected) {
  return is_rejected ? PS_EXCLUDE(PS_NEXT_FAMILY) : PS_INCLUDE;
}

/* Its tally is whether the key failed. */
typedef struct {
  PsFilterNode filter;
  PsCellTest test;
} RowTest;

static gboolean row_rejects_row(PsFilterNode *self) {
  return self->tally != 0;
}

static gboolean row_rejects_key(PsFilterNode *self, PsFilterInput *input) {
  self->tally = !ps_cell_test_holds(((RowTest *)self)->test, input->row, input);
  return row_rejects_row(self);
}

static PsVerdict row_judge(PsFilterNode *self, G_GNUC_UNUSED PsFilterInput *input) {
  return judge_by_key(row_rejects_row(self));
}

static gboolean row_name_rows(const PsFilterNode *self, GArray *keys) {
  PsCellTest test = ((const RowTest *)self)->test;
  return test.compare == PS_COMPARE_EQUAL &&
         ps_filter_name_row(ps_comparator_prefix(test.comparator), keys);
}

PsFilterNode *ps_filter_row(PsCellFilter *owner, PsCellTest test) {
  static const PsFilterClass class = {
      .rejects_key = row_rejects_key,
      .judge = row_judge,
      .rejects_row = row_rejects_row,
      .name_rows = row_name_rows,
  };
  RowTest *row = ps_filter_new(owner, &class, sizeof *row);
  row->test = test;
  return &row->filter;
}

/* A filter that ends once the walk has left its key behind. */
typedef struct {
  PsFilterNode filter;
  PsBlob key;
  gboolean is_behind;
  PsBlob successor; /* of a prefix: the least key above all that have it, or empty */
} Landmark;

static gboolean landmark_has_ended(const PsFilterNode *self) {
  return ((const Landmark *)self)->is_behind;
}

static PsBlob prefix_first_useful_row(PsFilterNode *self, PsBlob row) {
  const Landmark *prefix = (Landmark *)self;
  if (ps_blob_has_prefix(row, prefix->key)) return row;
  if (ps_filter_row_order(self, row, prefix->key) > 0) return (PsBlob){0};
  if (!self->is_reversed) return prefix->key;
  return ps_blob_equal(row, prefix->successor) ? row : prefix->successor;
}

/* The tally is whether the key passed, so one that was never shown fails. */
static gboolean prefix_rejects_row(PsFilterNode *self) {
  return self->tally == 0;
}

static gboolean prefix_rejects_key(PsFilterNode *self, PsFilterInput *input) {
  Landmark *prefix = (Landmark *)self;
  if (prefix->is_behind || input->row.length < prefix->key.length) return TRUE;
  int order =
      ps_filter_row_order(self, (PsBlob){input->row.bytes, prefix->key.length}, prefix->key);
  prefix->is_behind = order > 0;
  self->tally = order == 0;
  return prefix_rejects_row(self);
}

static PsVerdict prefix_judge(PsFilterNode *self, G_GNUC_UNUSED PsFilterInput *input) {
  return judge_by_key(prefix_rejects_row(self));
}

static gboolean prefix_name_rows(const PsFilterNode *self, GArray *keys) {
  return ps_filter_name_row(((const Landmark *)self)->key, keys);
}

static PsBlob successor_of(PsCellFilter *owner, PsBlob prefix) {
  while (prefix.length > 0 && prefix.bytes[prefix.length - 1] == G_MAXUINT8) prefix.length--;
  guint8 *bytes = ps_cell_filter_allocate(owner, prefix.length);
  if (prefix.length > 0) {
    memcpy(bytes, prefix.bytes, prefix.length);
    bytes[prefix.length - 1]++;
  }
  return (PsBlob){bytes, prefix.length};
}

PsFilterNode *ps_filter_prefix(PsCellFilter *owner, PsBlob prefix) {
  static const PsFilterClass class = {
      .traits = PS_FILTER_MAY_END | PS_FILTER_ENDS_AT_KEY,
      .first_useful_row = prefix_first_useful_row,
      .rejects_key = prefix_rejects_key,
      .judge = prefix_judge,
      .rejects_row = prefix_rejects_row,
      .name_rows = prefix_name_rows,
      .has_ended = landmark_has_ended,
  };
  Landmark *landmark = ps_filter_new(owner, &class, sizeof *landmark);
  landmark->key = ps_cell_filter_keep(owner, prefix);
  landmark->successor = successor_of(owner, prefix);
  return &landmark->filter;
}

static gboolean stop_rejects_key(PsFilterNode *self, PsFilterInput *input) {
  Landmark *stop = (Landmark *)self;
  stop->is_behind |= ps_filter_row_order(self, input->row, stop->key) > 0;
  return stop->is_behind;
}

static PsVerdict stop_judge(PsFilterNode *self, G_GNUC_UNUSED PsFilterInput *input) {
  return judge_by_key(landmark_has_ended(self));
}

PsFilterNode *ps_filter_inclusive_stop(PsCellFilter *owner, PsBlob row) {
  static const PsFilterClass class = {
      .traits = PS_FILTER_MAY_END | PS_FILTER_ENDS_AT_KEY,
      .rejects_key = stop_rejects_key,
      .judge = stop_judge,
      .has_ended = landmark_has_ended,
  };
  Landmark *stop = ps_filter_new(owner, &class, sizeof *stop);
  stop->key = ps_cell_filter_keep(owner, row);
  return &stop->filter;
}

typedef struct {
  PsFilterNode filter;
  gint64 n_rows_left;
} Page;

static gboolean page_has_ended(const PsFilterNode *self) {
  return ((const Page *)self)->n_rows_left <= 0;
}

static gboolean page_rejects_key(PsFilterNode *self, G_GNUC_UNUSED PsFilterInput *input) {
  return page_has_ended(self);
}

static gboolean page_rejects_row(PsFilterNode *self) {
  return ((Page *)self)->n_rows_left-- <= 0;
}

PsFilterNode *ps_filter_page(PsCellFilter *owner, gint64 n_rows, GError **error) {
  static const PsFilterClass class = {
      .traits = PS_FILTER_NEEDS_WHOLE_ROWS | PS_FILTER_MAY_END | PS_FILTER_COUNTS_ROWS,
      .rejects_key = page_rejects_key,
      .rejects_row = page_rejects_row,
      .has_ended = page_has_ended,
  };
  if (!ps_filter_check_count("the page size", n_rows, error)) return NULL;
  Page *page = ps_filter_new(owner, &class, sizeof *page);
  page->n_rows_left = n_rows;
  return &page->filter;
}
