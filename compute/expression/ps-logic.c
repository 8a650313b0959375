/* AND, OR, NOT, IS NULL, CASE, and the functions that choose among values or test for null. */
#include "compute/expression/ps-draft.h"

const PsExpr *ps_expr_new_logic(const PsExprMaker *maker, PsPlace place, PsExprKind kind,
                                const PsExpr *const *args, guint n_args) {
  const PsExpr **terms = ps_exprs_copy(maker, args, n_args);
  if (terms == NULL) return NULL;
  const char *word = kind == PS_EXPR_AND ? "AND" : kind == PS_EXPR_OR ? "OR" : "NOT";
  for (guint i = 0; kind != PS_EXPR_IS_NULL && i < n_args; i++)
    if ((terms[i] = ps_expr_as_condition(maker, terms[i], word)) == NULL) return NULL;
  return ps_expr_finish(
      maker,
      &(PsExpr){
          .kind = kind, .type = {PS_BOOLEAN, 0}, .place = place, .args = terms, .n_args = n_args});
}

static gboolean negate(PsCall *call) {
  const PsScalar *in = call->args[0].values;
  PsScalar *out = call->values;
  for (guint32 i = 0, n = call->n_rows; i < n; i++) out[i].number = in[i].number ^ 1;
  return TRUE;
}

static gboolean find_nulls(PsCall *call) {
  PsOperand arg = call->args[0];
  PsScalar *out = call->values;
  for (guint32 i = 0, n = call->n_rows; i < n; i++) out[i].number = ps_operand_is_null(arg, i);
  return TRUE;
}

const PsScalarFunction ps_not_function = {"not", .compute_all = negate};
const PsScalarFunction ps_is_null_function = {"is null", .compute_all = find_nulls,
                                              .sees_nulls = TRUE};

static const PsExpr *new_case(const PsExprMaker *maker, PsPlace place, const PsExpr *const *args,
                              guint n_args, const char *clause, const char *what) {
  const PsExpr **parts = ps_exprs_copy(maker, args, n_args);
  if (parts == NULL) return NULL;
  guint n_results = (n_args + 1) / 2;
  const PsExpr **results = ps_pool_new0(maker->pool, const PsExpr *, n_results);
  for (guint i = 0; i + 1 < n_args; i += 2)
    if ((parts[i] = ps_expr_as_condition(maker, parts[i], clause)) == NULL) return NULL;
  for (guint i = 0; i < n_results; i++) results[i] = parts[MIN(2 * i + 1, n_args - 1)];
  if (!ps_expr_check_plain(maker, results[0]) || !ps_exprs_unify(maker, results, n_results, what))
    return NULL;
  for (guint i = 0; i < n_results; i++) parts[MIN(2 * i + 1, n_args - 1)] = results[i];
  return ps_expr_finish(maker, &(PsExpr){.kind = PS_EXPR_CASE,
                                         .type = results[0]->type,
                                         .place = place,
                                         .args = parts,
                                         .n_args = n_args});
}

const PsExpr *ps_expr_new_case(const PsExprMaker *maker, PsPlace place, const PsExpr *const *args,
                               guint n_args) {
  return new_case(maker, place, args, n_args, "WHEN", "the results of CASE");
}

static const PsExpr *make_if(PsDraft *draft) {
  return new_case(draft->maker, draft->shape.place, draft->args, 3, "if", "the results of if");
}

static const PsExpr *make_nullif(PsDraft *draft) {
  const PsExprMaker *maker = draft->maker;
  PsPlace place = draft->shape.place;
  const PsExpr *value = ps_expr_read_literal(maker, draft->args[0], draft->args[1]->type);
  const PsExpr *parts[] = {ps_expr_new_comparison(maker, place, PS_EQUAL, value, draft->args[1]),
                           ps_expr_new_scalar(maker, place, PS_TYPE(PS_NULL), NULL), value};
  return ps_expr_new_case(maker, place, parts, G_N_ELEMENTS(parts));
}

static const PsExpr *make_choice(PsDraft *draft) {
  char what[64];
  g_snprintf(what, sizeof what, "the arguments of %s", draft->shape.function->name);
  if (!ps_exprs_unify(draft->maker, draft->args, draft->shape.n_args, what)) return NULL;
  return ps_draft_finish(draft, draft->args[0]->type);
}

/* The variant is the sign of the winner's order. */
static gboolean choose_extreme(PsCall *call, const PsScalar *args, PsScalar *result) {
  const PsScalar *best = NULL;
  for (guint i = 0; i < call->n_args; i++) {
    if (ps_call_arg_is_null(call, i)) continue;
    if (best == NULL ||
        ps_scalar_compare(call->expr->type, args[i], *best) * ps_call_variant(call) > 0)
      best = &args[i];
  }
  if (best == NULL) return ps_call_give_null(call);
  *result = *best;
  return TRUE;
}

static const PsExpr *make_is_distinct(PsDraft *draft) {
  if (!ps_exprs_make_comparable(draft->maker, draft->args, &(PsOutcomes){PS_EQUAL})) return NULL;
  return ps_draft_finish(draft, PS_TYPE(PS_BOOLEAN));
}

static gboolean is_distinct(PsCall *call, const PsScalar *args, PsScalar *result) {
  int n_nulls = ps_call_arg_is_null(call, 0) + ps_call_arg_is_null(call, 1);
  result->number = n_nulls > 0
                       ? n_nulls == 1
                       : ps_scalar_compare(ps_call_arg_type(call, 0), args[0], args[1]) != 0;
  return TRUE;
}

static gboolean has_truth(PsCall *call, const PsScalar *args, PsScalar *result) {
  result->number = !ps_call_arg_is_null(call, 0) && args[0].number == ps_call_variant(call);
  return TRUE;
}

const PsScalarFunction ps_coalesce_function = {"coalesce", "coalesce(value, ...)", "a*",
                                               .make = make_choice};

const PsScalarFunction ps_choice_functions[] = {
    {"if", "if(condition, value, otherwise)", "baa", .make = make_if},
    {"nullif", "nullif(value, other)", "aa", .make = make_nullif},
    {"greatest", "greatest(value, ...)", "a*", .make = make_choice, .compute = choose_extreme,
     .sees_nulls = TRUE, .is_cheap = TRUE, .variant = 1},
    {"least", "least(value, ...)", "a*", .make = make_choice, .compute = choose_extreme,
     .sees_nulls = TRUE, .is_cheap = TRUE, .variant = -1},
    {"is_distinct", "value IS DISTINCT FROM other", "aa", .make = make_is_distinct,
     .compute = is_distinct, .sees_nulls = TRUE, .is_cheap = TRUE},
    {"is_true", "condition IS TRUE", "b", PS_BOOLEAN, .compute = has_truth, .sees_nulls = TRUE,
     .is_cheap = TRUE, .variant = TRUE},
    {"is_false", "condition IS FALSE", "b", PS_BOOLEAN, .compute = has_truth, .sees_nulls = TRUE,
     .is_cheap = TRUE, .variant = FALSE},
    {0},
};
