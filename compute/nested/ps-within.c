/* Aggregates within a record or an item. They are the same gatherers as those across records. */
#include <math.h>

#include "compute/nested/ps-frame-private.h"
#include "compute/state/ps-overflow.h"

enum { TEXTS_BETWEEN_CHECKS = 256 };

/* Replaces @values by their ids, if the gatherer takes those. Long texts make either step slow. */
static gboolean prepare_texts(PsFrame *frame, PsDatum *values, guint32 from, guint32 to,
                              const PsGatherContext *context) {
  for (guint32 i = from; i < to; i++) {
    if (i % TEXTS_BETWEEN_CHECKS == 0 && !ps_frame_may_go_on(frame)) return FALSE;
    if (context->lexicon != NULL)
      values[i].ordinal = ps_lexicon_id(context->lexicon, values[i].text, context->budget);
  }
  return TRUE;
}

/* A frame remembers what it unfolds, so that must not lie above a mark. */
static gboolean unfold_fields(PsFrame *frame, const PsExpr *expr) {
  const PsColumn *field = expr->column;
  if (field != NULL && (ps_field_scope(field) != NULL || ps_field_is_group(field)) &&
      ps_frame_items(frame, field) == NULL)
    return FALSE;
  for (guint i = 0; i < expr->n_args; i++)
    if (!unfold_fields(frame, expr->args[i])) return FALSE;
  return TRUE;
}

static gboolean read_argument(PsFrame *frame, const PsExpr *within, const guint8 *is_wanted,
                              PsScanCells *cells) {
  const PsColumn *scope = ps_expr_scope(within), *inner = ps_expr_scope(within->args[0]);
  if (!ps_field_is_within(inner, scope)) inner = scope;
  if (is_wanted == NULL) return ps_frame_cells(frame, within->args[0], inner, scope, cells);
  const guint32 *owners = ps_frame_owners(frame, inner, scope);
  guint32 n_items = ps_frame_items(frame, inner)->n_items, n_wanted = 0;
  guint32 *wanted = ps_arena_new(frame->arena, guint32, n_items);
  for (guint32 i = 0; i < n_items; i++) {
    wanted[n_wanted] = i;
    n_wanted += is_wanted[owners[i]];
  }
  return ps_frame_cells_of(frame, within->args[0], inner, (PsSelection){wanted, n_wanted}, scope,
                           cells);
}

static gboolean gather(PsFrame *frame, const PsExpr *within, PsScanCells cells, guint32 n,
                       PsScalar *values, guint8 *nulls) {
  const PsExpr *argument = within->args[0];
  const guint32 *starts = ps_owners_spread(cells.owners, cells.n_values, n, frame->arena);
  PsMetric metric = ps_metric_unpack(within->index);
  gboolean needs_ids = argument->type.kind == PS_TEXT &&
                       ps_gatherer(ps_gather_kind(&metric, argument->type))->form == PS_AS_IDS;
  g_autoptr(PsLexicon) lexicon = needs_ids ? ps_lexicon_new() : NULL;
  PsBudget unwatched = {0}; /* one state at a time holds no more than the frame does */
  PsGatherContext context = {argument->type, NULL, lexicon, &unwatched, frame->run->kernels};

  for (guint32 i = 0; i < n; i++) {
    if (argument->type.kind == PS_TEXT &&
        !prepare_texts(frame, cells.values, starts[i], starts[i + 1], &context))
      return FALSE;
    PsValue value = ps_value_restate(
        ps_gather_once(&metric, cells.values + starts[i], starts[i + 1] - starts[i], &context),
        within->type);
    if (ps_value_has_overflowed(&value))
      return ps_fail_at(within->place, &frame->pins->error, PS_ERROR_LIMIT,
                        "this" PS_OVERFLOW_MESSAGE);
    nulls[i] = value.type.kind == PS_NULL;
    if (!nulls[i]) values[i] = ps_scalar_of_value(&value);
  }
  return ps_frame_may_go_on(frame);
}

gboolean ps_frame_aggregate(PsFrame *frame, const PsExpr *within, const guint8 *is_wanted,
                            PsVector *vector) {
  if (!unfold_fields(frame, within)) return FALSE;
  guint32 n = ps_frame_items(frame, ps_expr_scope(within))->n_items;
  PsScalar *values = ps_arena_new0(frame->arena, PsScalar, n);
  guint8 *nulls = ps_arena_new(frame->arena, guint8, n);
  *vector = (PsVector){values, nulls};
  /* Only a text result points into what the argument took. */
  PsArenaMark mark = ps_arena_mark(frame->arena);
  PsScanCells cells;
  gboolean is_done = read_argument(frame, within, is_wanted, &cells) &&
                     gather(frame, within, cells, n, values, nulls);
  if (within->type.kind != PS_TEXT) ps_arena_release(&mark);
  return is_done;
}
