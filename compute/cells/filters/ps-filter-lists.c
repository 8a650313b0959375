/* AND and OR. */
#include "compute/cells/filters/ps-filter-kinds.h"

/* Whether @a is nearer than @b. An unknown hint leads to the next cell, so it is the nearest. */
static gboolean is_nearer(const PsCellHint *a, const PsCellHint *b) {
  if (a == NULL || b == NULL) return b != NULL;
  if (a->is_in_later_row || b->is_in_later_row) return !a->is_in_later_row;
  if (a->qualifier.bytes == NULL) return b->qualifier.bytes != NULL || a->timestamp > b->timestamp;
  return b->qualifier.bytes != NULL && ps_blob_compare(a->qualifier, b->qualifier) < 0;
}

static void prune_by_each(PsFilterNode *self, PsRow *row) {
  for (guint i = 0; i < self->n_children; i++) ps_filter_prune(self->children[i], row);
}

static gboolean any_depends_on(const PsFilterNode *self, PsBlob family) {
  for (guint i = 0; i < self->n_children; i++)
    if (ps_filter_depends_on(self->children[i], family)) return TRUE;
  return FALSE;
}

static PsBlob all_first_useful_row(PsFilterNode *self, PsBlob row) {
  PsBlob furthest = row;
  for (guint i = 0; i < self->n_children; i++) {
    PsBlob useful = ps_filter_first_useful_row(self->children[i], row);
    if (useful.bytes == NULL) return useful;
    if (ps_filter_row_order(self, useful, furthest) > 0) furthest = useful;
  }
  return furthest;
}

/* With a child that gives hints, a key is never rejected: the row's cells are, one by one. */
static gboolean all_rejects_key(PsFilterNode *self, PsFilterInput *input) {
  gboolean is_rejected = FALSE, awaits_hint = FALSE;
  for (guint i = 0; i < self->n_children; i++) {
    PsFilterNode *child = self->children[i];
    if (ps_filter_has_ended(child)) return TRUE;
    is_rejected |= ps_filter_rejects_key(child, input);
    awaits_hint |= child->class->gives_hints;
  }
  return is_rejected && !awaits_hint;
}

static PsVerdict all_judge(PsFilterNode *self, PsFilterInput *input) {
  PsVerdict all = PS_INCLUDE;
  for (guint i = 0; i < self->n_children; i++) {
    PsFilterNode *child = self->children[i];
    if (!all.includes && !child->class->gives_hints) continue;
    PsVerdict one =
        ps_filter_has_ended(child) ? PS_EXCLUDE(PS_NEXT_FAMILY) : ps_filter_judge(child, input);
    if (one.next == PS_NEXT_HINTED)
      all = PS_SEEK(is_nearer(all.hint, one.hint) ? one.hint : all.hint);
    else if (all.includes)
      all = (PsVerdict){.includes = one.includes, .next = MAX(all.next, one.next)};
  }
  return all;
}

static PsBlob all_transform(PsFilterNode *self, PsBlob value) {
  for (guint i = 0; i < self->n_children; i++)
    value = ps_filter_transform(self->children[i], value);
  return value;
}

static gboolean all_rejects_row(PsFilterNode *self) {
  for (guint i = 0; i < self->n_children; i++)
    if (ps_filter_rejects_row(self->children[i])) return TRUE;
  return FALSE;
}

static gboolean all_has_ended(const PsFilterNode *self) {
  for (guint i = 0; i < self->n_children; i++)
    if (ps_filter_has_ended(self->children[i])) return TRUE;
  return FALSE;
}

PsFilterNode *ps_filter_all_of(PsCellFilter *owner, PsFilterNode *const *children,
                               guint n_children) {
  static const PsFilterClass empty_class = {0};
  static const PsFilterClass class = {
      .ends_with_any_child = TRUE,
      .first_useful_row = all_first_useful_row,
      .rejects_key = all_rejects_key,
      .judge = all_judge,
      .transform = all_transform,
      .prune = prune_by_each,
      .rejects_row = all_rejects_row,
      .has_ended = all_has_ended,
      .depends_on = any_depends_on,
  };
  PsFilterNode *all = ps_filter_new(owner, n_children > 0 ? &class : &empty_class, sizeof *all);
  ps_filter_adopt(owner, all, children, n_children);
  return all;
}

/* A child's last verdict. The child is spared the cells that it asked to pass over, although its
 * siblings may want them. */
typedef struct {
  PsVerdict verdict;
  guint64 family_serial, column_serial;
} Branch;

/* Its tally is whether the branches are of this row. */
typedef struct {
  PsFilterNode filter;
  Branch branches[];
} AnyOf;

static gboolean passes_over(const Branch *branch, const PsFilterInput *input) {
  gboolean is_same_family = branch->family_serial == input->family_serial;
  gboolean is_same_column = branch->column_serial == input->column_serial;
  const PsCellHint *hint = branch->verdict.hint;
  if (hint == NULL)
    return (branch->verdict.next == PS_NEXT_COLUMN && is_same_column) ||
           (branch->verdict.next == PS_NEXT_FAMILY && is_same_family);
  if (hint->is_in_later_row) return TRUE;
  if (hint->qualifier.bytes == NULL)
    return is_same_column && input->cell->timestamp > hint->timestamp;
  return is_same_family && ps_blob_compare(input->cell->qualifier, hint->qualifier) < 0;
}

static PsBlob any_first_useful_row(PsFilterNode *self, PsBlob row) {
  PsBlob nearest = {0};
  for (guint i = 0; i < self->n_children; i++) {
    PsBlob useful = ps_filter_first_useful_row(self->children[i], row);
    if (useful.bytes == row.bytes) return row;
    if (useful.bytes != NULL &&
        (nearest.bytes == NULL || ps_filter_row_order(self, useful, nearest) < 0))
      nearest = useful;
  }
  return nearest;
}

static gboolean any_rejects_key(PsFilterNode *self, PsFilterInput *input) {
  gboolean is_rejected = TRUE;
  for (guint i = 0; i < self->n_children; i++)
    if (!ps_filter_has_ended(self->children[i]) && !ps_filter_rejects_key(self->children[i], input))
      is_rejected = FALSE;
  return is_rejected;
}

static const PsCellHint *nearest_hint(const AnyOf *any) {
  const PsCellHint *nearest = NULL;
  for (guint i = 0; i < any->filter.n_children; i++) {
    if (ps_filter_has_ended(any->filter.children[i]) ||
        any->branches[i].verdict.next == PS_NEXT_FAMILY)
      continue;
    const PsCellHint *hint = any->branches[i].verdict.hint;
    if (hint == NULL) return NULL;
    if (nearest == NULL || is_nearer(hint, nearest)) nearest = hint;
  }
  return nearest;
}

static PsNext nearer_of(PsNext a, PsNext b, const PsFilterInput *input) {
  if ((a == PS_NEXT_HINTED) == (b == PS_NEXT_HINTED)) return MIN(a, b);
  return input->may_jump && MIN(a, b) == PS_NEXT_FAMILY ? PS_NEXT_HINTED : PS_NEXT_CELL;
}

static PsVerdict any_judge(PsFilterNode *self, PsFilterInput *input) {
  AnyOf *any = (AnyOf *)self;
  PsVerdict merged = PS_EXCLUDE(PS_NEXT_CELL);
  gboolean is_first = TRUE;
  for (guint i = 0; i < self->n_children; i++) {
    Branch *branch = &any->branches[i];
    branch->verdict.includes = FALSE;
    if (ps_filter_has_ended(self->children[i])) continue;
    if (self->tally == 0 || !passes_over(branch, input))
      *branch = (Branch){ps_filter_judge(self->children[i], input), input->family_serial,
                         input->column_serial};
    PsNext next = branch->verdict.next;
    merged.next = is_first ? next : nearer_of(merged.next, next, input);
    merged.includes |= branch->verdict.includes;
    is_first = FALSE;
  }
  self->tally = TRUE;
  return merged.next == PS_NEXT_HINTED ? PS_SEEK(nearest_hint(any)) : merged;
}

static PsBlob any_transform(PsFilterNode *self, PsBlob value) {
  for (guint i = 0; i < self->n_children; i++)
    if (((AnyOf *)self)->branches[i].verdict.includes)
      value = ps_filter_transform(self->children[i], value);
  return value;
}

static gboolean any_rejects_row(PsFilterNode *self) {
  for (guint i = 0; i < self->n_children; i++)
    if (!ps_filter_rejects_row(self->children[i])) return FALSE;
  return TRUE;
}

static gboolean any_has_ended(const PsFilterNode *self) {
  for (guint i = 0; i < self->n_children; i++)
    if (!ps_filter_has_ended(self->children[i])) return FALSE;
  return TRUE;
}

static gboolean any_name_rows(const PsFilterNode *self, GArray *keys) {
  gboolean keeps_to_named = TRUE;
  for (guint i = 0; i < self->n_children; i++)
    keeps_to_named &= ps_filter_name_rows(self->children[i], keys);
  return keeps_to_named;
}

PsFilterNode *ps_filter_any_of(PsCellFilter *owner, PsFilterNode *const *children,
                               guint n_children) {
  static const PsFilterClass class = {
      .first_useful_row = any_first_useful_row,
      .rejects_key = any_rejects_key,
      .judge = any_judge,
      .transform = any_transform,
      .prune = prune_by_each,
      .rejects_row = any_rejects_row,
      .has_ended = any_has_ended,
      .name_rows = any_name_rows,
      .depends_on = any_depends_on,
  };
  /* An empty list of either kind passes everything. */
  if (n_children == 0) return ps_filter_all_of(owner, NULL, 0);
  PsFilterNode *any = ps_filter_new(owner, &class, sizeof(AnyOf) + n_children * sizeof(Branch));
  ps_filter_adopt(owner, any, children, n_children);
  return any;
}
