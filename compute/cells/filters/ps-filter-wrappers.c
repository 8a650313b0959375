/* SKIP and WHILE. Their tally is whether the child has given any verdict but a plain inclusion. */
#include "compute/cells/filters/ps-filter-kinds.h"

static PsVerdict watch_child(PsFilterNode *self, PsFilterInput *input) {
  PsVerdict verdict = ps_filter_judge(self->children[0], input);
  self->tally |= !verdict.includes || verdict.next != PS_NEXT_CELL;
  verdict.hint = NULL;
  return verdict;
}

static PsBlob transform_by_child(PsFilterNode *self, PsBlob value) {
  return ps_filter_transform(self->children[0], value);
}

static gboolean child_depends_on(const PsFilterNode *self, PsBlob family) {
  return ps_filter_depends_on(self->children[0], family);
}

static gboolean skip_rejects_row(PsFilterNode *self) {
  return self->tally != 0;
}

PsFilterNode *ps_filter_skip(PsCellFilter *owner, PsFilterNode *child) {
  static const PsFilterClass class = {
      .traits = PS_FILTER_NEEDS_WHOLE_ROWS | PS_FILTER_RECALLS_CELLS,
      .hides_direction = TRUE,
      .judge = watch_child,
      .transform = transform_by_child,
      .rejects_row = skip_rejects_row,
      .depends_on = child_depends_on,
  };
  PsFilterNode *skip = ps_filter_new(owner, &class, sizeof *skip);
  ps_filter_adopt(owner, skip, &child, 1);
  return skip;
}

typedef struct {
  PsFilterNode filter;
  gboolean has_failed;
} While;

static gboolean note_failure(PsFilterNode *self, gboolean fails) {
  ((While *)self)->has_failed |= fails;
  return fails;
}

static gboolean while_has_ended(const PsFilterNode *self) {
  return ((const While *)self)->has_failed || ps_filter_has_ended(self->children[0]);
}

static gboolean while_rejects_key(PsFilterNode *self, PsFilterInput *input) {
  return while_has_ended(self) ||
         note_failure(self, ps_filter_rejects_key(self->children[0], input));
}

static PsVerdict while_judge(PsFilterNode *self, PsFilterInput *input) {
  PsVerdict verdict = watch_child(self, input);
  note_failure(self, self->tally != 0);
  return verdict;
}

static gboolean while_rejects_row(PsFilterNode *self) {
  return note_failure(self, ps_filter_rejects_row(self->children[0]));
}

PsFilterNode *ps_filter_while(PsCellFilter *owner, PsFilterNode *child) {
  static const PsFilterClass class = {
      .traits = PS_FILTER_NEEDS_WHOLE_ROWS | PS_FILTER_RECALLS_CELLS | PS_FILTER_RECALLS_ROWS |
                PS_FILTER_MAY_END,
      .hides_direction = TRUE,
      .rejects_key = while_rejects_key,
      .judge = while_judge,
      .transform = transform_by_child,
      .rejects_row = while_rejects_row,
      .has_ended = while_has_ended,
      .depends_on = child_depends_on,
  };
  PsFilterNode *filter = ps_filter_new(owner, &class, sizeof(While));
  ps_filter_adopt(owner, filter, &child, 1);
  return filter;
}
