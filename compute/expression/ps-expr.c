/* Nodes and constants: making, folding and telling apart. */
#include "compute/expression/ps-draft.h"
#include "storage/schema/ps-fields.h"
#include "storage/value/ps-bytes.h"

/* A longer text is made when the statement runs, where its limits of time and memory hold. */
enum { MAX_FOLDED_BYTES = 1024, MAX_BYTES_WHILE_FOLDING = 8 * MAX_FOLDED_BYTES };

PsScalar ps_scalar_of_value(const PsValue *value) {
  PsScalar scalar = {0};
  if (ps_type_has_text(value->type))
    scalar.text = value->text;
  else if (value->type.kind == PS_DOUBLE)
    scalar.real = value->real + 0.0; /* which makes -0 into 0 */
  else if (value->type.kind != PS_NULL)
    scalar.number = value->number;
  return scalar;
}

PsValue ps_scalar_to_value(PsScalar scalar, PsType type, GTimeZone *zone) {
  if (ps_type_has_text(type)) return (PsValue){.type = type, .text = scalar.text};
  if (type.kind == PS_DOUBLE) return ps_value_double(scalar.real);
  if (type.kind == PS_TIMESTAMP) return ps_value_from_ordinal(type, (gint64)scalar.number, zone);
  return (PsValue){.type = type, .number = scalar.number};
}

const PsExpr **ps_exprs_copy(const PsExprMaker *maker, const PsExpr *const *args, guint n_args) {
  for (guint i = 0; i < n_args; i++)
    if (args[i] == NULL) return NULL;
  return ps_pool_copy(maker->pool, args, n_args * sizeof *args);
}

static PsExpr *new_node(const PsExprMaker *maker, const PsExpr *shape) {
  PsExpr *expr = ps_pool_copy(maker->pool, shape, sizeof *shape);
  expr->n_nodes = expr->depth = 1;
  expr->is_fixed = !ps_expr_is_input(expr);
  for (guint i = 0; i < expr->n_args; i++) {
    const PsExpr *arg = expr->args[i];
    if (arg == NULL) return NULL;
    expr->n_nodes = MIN(expr->n_nodes + arg->n_nodes, G_MAXINT);
    expr->depth = MAX(expr->depth, arg->depth + 1);
    expr->is_fixed &= arg->is_fixed;
  }
  return expr;
}

const PsExpr *ps_expr_new(const PsExprMaker *maker, const PsExpr *shape) {
  PsExpr *expr = new_node(maker, shape);
  if (expr != NULL) expr->args = ps_exprs_copy(maker, shape->args, shape->n_args);
  return expr;
}

const PsExpr *ps_expr_new_scalar(const PsExprMaker *maker, PsPlace place, PsType type,
                                 const PsScalar *scalar) {
  return new_node(maker, &(PsExpr){.kind = PS_EXPR_CONSTANT,
                                   .type = type,
                                   .place = place,
                                   .is_null = scalar == NULL,
                                   .constant = scalar != NULL ? *scalar : (PsScalar){0}});
}

const PsExpr *ps_expr_new_constant(const PsExprMaker *maker, PsPlace place, PsValue value) {
  PsScalar scalar = ps_scalar_of_value(&value);
  return ps_expr_new_scalar(maker, place, value.type, value.type.kind != PS_NULL ? &scalar : NULL);
}

const PsExpr *ps_expr_new_literal(const PsExprMaker *maker, PsPlace place, const char *text) {
  return new_node(maker, &(PsExpr){.kind = PS_EXPR_CONSTANT,
                                   .type = {PS_TEXT, 0},
                                   .place = place,
                                   .is_literal = TRUE,
                                   .constant.text = text});
}

static gboolean may_fold_on(G_GNUC_UNUSED PsEvaluator *evaluator, gsize n_text_bytes) {
  return n_text_bytes <= MAX_BYTES_WHILE_FOLDING;
}

/* What fails stays as it is, since no row may ever ask for it. */
static const PsExpr *fold(const PsExprMaker *maker, const PsExpr *expr) {
  PsEvaluator evaluator = {
      .may_go_on = may_fold_on, .n_rows = 1, .arena = ps_arena_get(), .zone = maker->zone};
  g_auto(PsArenaMark) mark = ps_arena_mark(evaluator.arena);
  PsVector vector;
  if (!ps_evaluate(&evaluator, expr, NULL, 1, &vector)) return expr;
  if (vector.nulls != NULL) return ps_expr_new_scalar(maker, expr->place, expr->type, NULL);
  PsScalar scalar = vector.values[0];
  if (ps_type_has_text(expr->type)) {
    gsize length = strlen(scalar.text);
    if (length > MAX_FOLDED_BYTES) return expr;
    scalar.text = ps_pool_copy_text(maker->pool, scalar.text, length);
  }
  return ps_expr_new_scalar(maker, expr->place, expr->type, &scalar);
}

const PsExpr *ps_expr_finish(const PsExprMaker *maker, const PsExpr *shape) {
  const PsExpr *expr = new_node(maker, shape);
  if (expr == NULL) return NULL;
  if (expr->n_nodes <= PS_MAX_EXPR_NODES && expr->depth <= PS_MAX_EXPR_DEPTH)
    return expr->is_fixed ? fold(maker, expr) : expr;
  if (expr->depth > PS_MAX_EXPR_DEPTH)
    ps_place_set_error(
        expr->place, maker->error, PS_ERROR_LIMIT,
        "with its aliases and implied casts written out, an expression can be %d deep; simplify it",
        PS_MAX_EXPR_DEPTH);
  else
    ps_place_set_error(expr->place, maker->error, PS_ERROR_LIMIT,
                       "an expression can have %d parts, and what nullif, BETWEEN or CASE tests "
                       "counts at each use; simplify it, or use IN for a list of values",
                       PS_MAX_EXPR_NODES);
  return NULL;
}

static gboolean scalars_equal(PsType type, const PsScalar *a, const PsScalar *b, guint n) {
  if (type.kind == PS_JSON) type.kind = PS_TEXT;
  for (guint i = 0; i < n; i++)
    if (ps_scalar_compare(type, a[i], b[i]) != 0) return FALSE;
  return TRUE;
}

static gboolean inputs_equal(const PsExpr *a, const PsExpr *b) {
  if (a->column != b->column || a->index != b->index || (a->names == NULL) != (b->names == NULL))
    return FALSE;
  for (guint i = 0; a->names != NULL && i < a->n_args; i++)
    if (g_strcmp0(a->names[i], b->names[i]) != 0) return FALSE;
  return TRUE;
}

static gboolean details_equal(const PsExpr *a, const PsExpr *b) {
  switch (a->kind) {
    case PS_EXPR_CONSTANT:
      return a->is_null == b->is_null &&
             scalars_equal(a->type, &a->constant, &b->constant, !a->is_null);
    case PS_EXPR_CALL:
      return a->function == b->function;
    case PS_EXPR_CAST:
      return a->precision == b->precision && a->is_lenient == b->is_lenient &&
             a->saturates == b->saturates;
    case PS_EXPR_COMPARE:
      return a->outcomes == b->outcomes;
    case PS_EXPR_IN:
      return a->n_listed == b->n_listed && a->lists_null == b->lists_null &&
             scalars_equal(a->args[0]->type, a->list, b->list, a->n_listed);
    case PS_EXPR_MATCH:
      return g_str_equal(ps_pattern_source(a->pattern), ps_pattern_source(b->pattern));
    default:
      return !ps_expr_is_input(a) || inputs_equal(a, b);
  }
}

gboolean ps_expr_equal(const PsExpr *a, const PsExpr *b) {
  if (a == b) return TRUE;
  if (a == NULL || b == NULL || a->kind != b->kind || !ps_type_equal(a->type, b->type) ||
      a->n_args != b->n_args || a->n_nodes != b->n_nodes)
    return FALSE;
  for (guint i = 0; i < a->n_args; i++)
    if (!ps_expr_equal(a->args[i], b->args[i])) return FALSE;
  return details_equal(a, b);
}

static void put_scalars(PsType type, const PsScalar *scalars, guint n, GString *out) {
  ps_put_u32(out, n);
  for (guint i = 0; i < n; i++) {
    if (ps_type_has_text(type))
      ps_put_text(out, scalars[i].text);
    else
      ps_put(out, &scalars[i], type.kind == PS_DOUBLE ? sizeof(double) : sizeof(PsInt128));
  }
}

static void put_input(const PsExpr *input, GString *out) {
  ps_put_u32(out, input->column != NULL ? input->column->id : 0);
  if (input->column != NULL) ps_put(out, &input->column->type, sizeof(PsType));
  /* A later load can relax a mode, which changes levels and JSON but no segment. */
  for (const PsColumn *field = input->column; field != NULL; field = field->parent)
    ps_put_u8(out, ps_field_mode(field));
  ps_put_u64(out, input->index);
  ps_put_u8(out, input->names != NULL);
  for (guint i = 0; input->names != NULL && i < input->n_args; i++) {
    ps_put_u8(out, input->names[i] != NULL);
    if (input->names[i] != NULL) ps_put_text(out, input->names[i]);
  }
}

static void put_details(const PsExpr *expr, GString *out) {
  switch (expr->kind) {
    case PS_EXPR_CONSTANT:
      put_scalars(expr->type, &expr->constant, !expr->is_null, out);
      break;
    case PS_EXPR_CALL:
      ps_put_text(out, expr->function->name);
      break;
    case PS_EXPR_CAST:
      ps_put(out, (guint8[]){expr->precision, expr->is_lenient, expr->saturates}, 3);
      break;
    case PS_EXPR_COMPARE:
      ps_put_u8(out, expr->outcomes);
      break;
    case PS_EXPR_IN:
      ps_put_u8(out, expr->lists_null);
      put_scalars(expr->args[0]->type, expr->list, expr->n_listed, out);
      break;
    case PS_EXPR_MATCH:
      ps_put_text(out, ps_pattern_source(expr->pattern));
      break;
    default:
      if (ps_expr_is_input(expr)) put_input(expr, out);
  }
}

void ps_expr_put(const PsExpr *expr, GString *out) {
  ps_put(out, (guint8[]){expr->kind, expr->type.kind, expr->type.scale}, 3);
  ps_put_u32(out, expr->n_args);
  for (guint i = 0; i < expr->n_args; i++) ps_expr_put(expr->args[i], out);
  put_details(expr, out);
}
