/* Expressions over a frame. An input has a value in each item of its own scope, which is handed
 * down to the items beneath. */
#include "compute/nested/ps-frame-private.h"

typedef struct Reading Reading;
struct Reading {
  const PsExpr *input;
  PsVector vector;
  Reading *next;
};

typedef struct {
  PsEvaluator evaluator;
  PsFrame *frame;
  const PsColumn *field; /* whose items are the rows */
  Reading *readings;
} Source;

static gboolean read_field(PsFrame *frame, const PsColumn *field, gboolean is_presence,
                           PsVector *vector) {
  const PsColumn *scope = ps_field_scope(field);
  if (scope == NULL && !is_presence) return ps_stripe_read_flat(frame, field, vector);
  const PsItems *items = ps_frame_items(frame, field);
  if (items == NULL) return FALSE;
  guint32 n_rows = ps_frame_items(frame, scope)->n_items;
  *vector = (PsVector){items->values, NULL};
  if (!is_presence && items->n_items == n_rows) return TRUE;

  const guint32 *owners = ps_frame_owners(frame, field, scope);
  PsScalar *values = ps_arena_new0(frame->arena, PsScalar, n_rows);
  guint8 *nulls = memset(ps_arena_new(frame->arena, guint8, n_rows), TRUE, n_rows);
  for (guint32 i = 0; i < items->n_items; i++) {
    values[owners[i]] = is_presence ? (PsScalar){.number = TRUE} : items->values[i];
    nulls[owners[i]] = FALSE;
  }
  *vector = (PsVector){values, nulls};
  return TRUE;
}

/* Returns: a 1 for each item of @scope in which a @wanted row lies. */
static const guint8 *mark_wanted(const Source *source, PsSelection wanted, const PsColumn *scope) {
  PsFrame *frame = source->frame;
  const guint32 *owners = ps_frame_owners(frame, source->field, scope);
  guint8 *is_wanted = ps_arena_new0(frame->arena, guint8, ps_frame_items(frame, scope)->n_items);
  for (guint32 i = 0; i < wanted.n; i++) is_wanted[owners[ps_selection_at(wanted, i)]] = TRUE;
  return is_wanted;
}

static gboolean read_in_scope(PsFrame *frame, const PsExpr *input, const guint8 *is_wanted,
                              PsVector *vector) {
  switch (input->kind) {
    case PS_EXPR_WITHIN:
      return ps_frame_aggregate(frame, input, is_wanted, vector);
    case PS_EXPR_ASSEMBLY:
      return ps_frame_assemble(frame, input, vector);
    case PS_EXPR_LEVELS:
      return ps_stripe_describe(frame, input->column, vector);
    default:
      return read_field(frame, input->column, input->kind == PS_EXPR_PRESENCE, vector);
  }
}

static PsVector hand_down(PsVector outer, const guint32 *owners, guint32 n, PsArena *arena) {
  PsScalar *values = ps_arena_new(arena, PsScalar, n);
  guint8 *nulls = outer.nulls != NULL ? ps_arena_new(arena, guint8, n) : NULL;
  for (guint32 i = 0; i < n; i++) values[i] = outer.values[owners[i]];
  for (guint32 i = 0; nulls != NULL && i < n; i++) nulls[i] = outer.nulls[owners[i]];
  return (PsVector){values, nulls};
}

static gboolean read_input(PsEvaluator *evaluator, const PsExpr *input, PsSelection wanted,
                           PsVector *vector) {
  Source *source = (Source *)evaluator;
  PsFrame *frame = source->frame;
  for (const Reading *known = source->readings; known != NULL; known = known->next) {
    *vector = known->vector;
    if (ps_expr_equal(known->input, input)) return TRUE;
  }
  const PsColumn *scope = ps_expr_scope(input);
  gboolean is_partial = input->kind == PS_EXPR_WITHIN && wanted.n < evaluator->n_rows;
  if (!read_in_scope(frame, input, is_partial ? mark_wanted(source, wanted, scope) : NULL, vector))
    return FALSE;
  if (scope != source->field)
    *vector = hand_down(*vector, ps_frame_owners(frame, source->field, scope), evaluator->n_rows,
                        frame->arena);
  if (is_partial) return TRUE;
  Reading *reading = ps_arena_new(frame->arena, Reading, 1);
  *reading = (Reading){input, *vector, source->readings};
  source->readings = reading;
  return TRUE;
}

static gboolean may_go_on(PsEvaluator *evaluator, G_GNUC_UNUSED gsize n_text_bytes) {
  return ps_frame_may_go_on(((Source *)evaluator)->frame);
}

/* @field is unfolded. */
static gboolean evaluate(PsFrame *frame, const PsExpr *expr, const PsColumn *field,
                         PsSelection items, PsVector *vector) {
  Source source = {{read_input, may_go_on, ps_frame_items(frame, field)->n_items, frame->arena,
                    frame->run->plan->schema->zone, &frame->pins->error},
                   frame,
                   field,
                   NULL};
  return frame->pins->error == NULL &&
         ps_evaluate(&source.evaluator, expr, items.numbers, items.n, vector);
}

gboolean ps_frame_evaluate(PsFrame *frame, const PsExpr *expr, const PsColumn *field,
                           PsVector *vector) {
  const PsItems *items = ps_frame_items(frame, field);
  return items != NULL && evaluate(frame, expr, field, (PsSelection){NULL, items->n_items}, vector);
}

gboolean ps_frame_show(PsFrame *frame, const PsExpr *expr, const PsColumn *outer,
                       const PsValue **values) {
  const PsColumn *scope = ps_expr_scope(expr);
  gboolean is_list = !ps_field_is_within(outer, scope);
  const PsColumn *field = is_list ? scope : outer;
  PsVector vector;
  if (!ps_frame_evaluate(frame, expr, field, &vector)) return FALSE;
  const guint32 *starts = ps_frame_starts(frame, field, outer);
  guint32 n_shown = ps_frame_items(frame, outer)->n_items;
  PsValue *items = ps_arena_new(frame->arena, PsValue, starts[n_shown]),
          *shown = ps_arena_new0(frame->arena, PsValue, n_shown);
  for (guint32 i = 0; i < n_shown; i++) {
    PsValue list = {.type = {PS_LIST, 0}, .items = items, .n_items = 0};
    for (guint32 k = starts[i]; k < starts[i + 1]; k++)
      if (vector.nulls == NULL || !vector.nulls[k])
        items[list.n_items++] =
            ps_scalar_to_value(vector.values[k], expr->type, frame->run->plan->schema->zone);
    if (list.n_items > 0) shown[i] = is_list ? list : *items;
    items += list.n_items;
  }
  *values = shown;
  return TRUE;
}

static gboolean fail_too_wide(PsFrame *frame, const PsExpr *expr, const PsVector *vector) {
  guint32 i = 0;
  while ((vector->nulls != NULL && vector->nulls[i]) ||
         vector->values[i].number == (gint64)vector->values[i].number)
    i++;
  PsValue value = ps_scalar_to_value(vector->values[i], expr->type, NULL);
  g_autofree char *text = ps_value_to_text(&value);
  return ps_fail_at(expr->place, &frame->pins->error, PS_ERROR_LIMIT,
                    "%s has too many digits to aggregate, group or sort by, as they must fit 64 "
                    "bits; round it, or cast it to DOUBLE",
                    text);
}

/* Returns: FALSE if an exact number does not fit. Each kind has a loop, for the vectorizer. */
static gboolean narrow(PsVector vector, PsKind kind, guint32 n, PsDatum *restrict values) {
  const PsScalar *restrict scalars = vector.values;
  gboolean is_exact = kind != PS_TEXT && kind != PS_DOUBLE;
  guint64 excess = 0;
  for (guint32 i = 0; kind == PS_TEXT && i < n; i++) values[i].text = scalars[i].text;
  for (guint32 i = 0; kind == PS_DOUBLE && i < n; i++)
    values[i].ordinal = ps_ordinal_from_double(scalars[i].real);
  for (guint32 i = 0; is_exact && i < n; i++) {
    values[i].ordinal = (gint64)scalars[i].number;
    excess |= (guint64)(scalars[i].number >> 64) ^ (guint64)(values[i].ordinal >> 63);
  }
  if (excess == 0 || vector.nulls == NULL) return excess == 0;
  for (guint32 i = 0; i < n; i++)
    if (!vector.nulls[i] && scalars[i].number != values[i].ordinal) return FALSE;
  return TRUE;
}

gboolean ps_frame_cells_of(PsFrame *frame, const PsExpr *expr, const PsColumn *field,
                           PsSelection items, const PsColumn *outer, PsScanCells *cells) {
  PsVector vector;
  if (!evaluate(frame, expr, field, items, &vector)) return FALSE;
  PsDatum *values = ps_arena_new(frame->arena, PsDatum, items.n);
  if (!narrow(vector, expr->type.kind, items.n, values)) return fail_too_wide(frame, expr, &vector);
  *cells = (PsScanCells){values, items.n, NULL};
  if (field == outer && vector.nulls == NULL && items.numbers == NULL) return TRUE;

  const guint32 *owners = ps_frame_owners(frame, field, outer);
  *cells = (PsScanCells){values, 0, ps_arena_new(frame->arena, guint32, items.n)};
  for (guint32 i = 0; i < items.n; i++) {
    values[cells->n_values] = values[i];
    cells->owners[cells->n_values] = owners[ps_selection_at(items, i)];
    cells->n_values += vector.nulls == NULL || !vector.nulls[i];
  }
  return TRUE;
}

gboolean ps_frame_cells(PsFrame *frame, const PsExpr *expr, const PsColumn *field,
                        const PsColumn *outer, PsScanCells *cells) {
  const PsItems *items = ps_frame_items(frame, field);
  return items != NULL &&
         ps_frame_cells_of(frame, expr, field, (PsSelection){NULL, items->n_items}, outer, cells);
}
