/* Comparisons and IN. Indexes can answer for a column that is left as it is, so a constant takes
 * the other side's type wherever that changes no answer. */
#include <float.h>
#include <stdlib.h>

#include "compute/expression/ps-draft.h"

/* Restates @constant as a value of @type with no other between them. Returns: how that compares
 * with @constant, or 0 if there is none. */
static PsOutcomes approximate(const PsExprMaker *maker, const PsExpr *constant, PsType type,
                              PsScalar *near) {
  PsScalar back;
  if (!ps_scalar_cast(constant->constant, constant->type, type, maker->zone, near)) return 0;
  if (type.kind == PS_DOUBLE || ps_type_equal(type, constant->type)) return PS_EQUAL;
  /* With more digits, its neighbours might round to the same double. */
  if (constant->type.kind == PS_DOUBLE && ABS(near->number) >= ps_power_of_ten(DBL_DIG)) return 0;
  if (!ps_scalar_cast(*near, type, constant->type, maker->zone, &back)) return 0;
  int order = ps_scalar_compare(constant->type, back, constant->constant);
  if (order == 0) return PS_EQUAL;
  return type.kind == PS_BOOLEAN ? 0 : order < 0 ? PS_LESS : PS_GREATER;
}

/* Gives the constant at @side the other's type. An inequality allows for rounding it, so that
 * n < 2.5 becomes n < 3, and n > 2.5 becomes n >= 3. */
static gboolean restate(const PsExprMaker *maker, const PsExpr **pair, guint side,
                        PsOutcomes *outcomes) {
  const PsExpr *constant = pair[side], *other = pair[!side];
  if (!ps_expr_is_known(constant) || other->is_fixed || other->type.kind == PS_NULL) return FALSE;
  PsScalar near = {0};
  PsOutcomes lies = approximate(maker, constant, other->type, &near);
  if (lies != PS_EQUAL) {
    PsOutcomes direction = *outcomes & ~PS_EQUAL;
    if (lies == 0 || (direction != PS_LESS && direction != PS_GREATER)) return FALSE;
    gboolean holds_for_near = (lies == direction) == (side == 1);
    *outcomes = holds_for_near ? direction | PS_EQUAL : direction;
  }
  pair[side] = ps_expr_new_scalar(maker, constant->place, other->type, &near);
  return TRUE;
}

gboolean ps_exprs_make_comparable(const PsExprMaker *maker, const PsExpr **pair,
                                  PsOutcomes *outcomes) {
  PsType type;
  if (!ps_exprs_find_type(maker, pair, 2, "values that are compared", &type)) return FALSE;
  if (ps_type_equal(pair[0]->type, pair[1]->type) || restate(maker, pair, 0, outcomes) ||
      restate(maker, pair, 1, outcomes))
    return TRUE;
  for (guint side = 0; side < 2; side++)
    if ((pair[side] = ps_expr_convert_to_compare(maker, pair[side], type)) == NULL) return FALSE;
  return TRUE;
}

const PsExpr *ps_expr_new_comparison(const PsExprMaker *maker, PsPlace place, PsOutcomes outcomes,
                                     const PsExpr *left, const PsExpr *right) {
  const PsExpr **pair = ps_exprs_copy(maker, (const PsExpr *[]){left, right}, 2);
  if (pair == NULL || !ps_exprs_make_comparable(maker, pair, &outcomes)) return NULL;
  return ps_expr_finish(maker, &(PsExpr){.kind = PS_EXPR_COMPARE,
                                         .type = {PS_BOOLEAN, 0},
                                         .place = place,
                                         .args = pair,
                                         .n_args = 2,
                                         .outcomes = outcomes});
}

static inline guint has_outcome(PsOutcomes outcomes, int order) {
  return (guint)outcomes >> ((order > 0) + (order >= 0)) & 1;
}

static inline void compare_as(PsCall *call, PsKind kind) {
  PsOperand left = call->args[0], right = call->args[1];
  PsOutcomes outcomes = call->expr->outcomes;
  PsScalar *out = call->values;
  for (guint32 i = 0, n = call->n_rows; i < n; i++) {
    int order = ps_scalar_compare(PS_TYPE(kind), ps_operand_at(left, i), ps_operand_at(right, i));
    out[i].number = has_outcome(outcomes, order);
  }
}

static gboolean compare_numbers(PsCall *call) {
  PsKind kind = ps_call_arg_type(call, 0).kind;
  if (kind == PS_DOUBLE)
    compare_as(call, PS_DOUBLE);
  else if (kind != PS_TEXT)
    compare_as(call, PS_INTEGER);
  return kind != PS_TEXT;
}

static gboolean compare_texts(PsCall *call, const PsScalar *args, PsScalar *result) {
  result->number = has_outcome(call->expr->outcomes, strcmp(args[0].text, args[1].text));
  return TRUE;
}

const PsScalarFunction ps_compare_function = {"compare", .compute_all = compare_numbers,
                                              .compute = compare_texts};

static const PsExpr *new_any_equal(const PsExprMaker *maker, PsPlace place, const PsExpr **args,
                                   guint n_args) {
  for (guint i = 1; i < n_args; i++)
    if ((args[i] = ps_expr_new_comparison(maker, place, PS_EQUAL, args[0], args[i])) == NULL)
      return NULL;
  return n_args == 2 ? args[1] : ps_expr_new_logic(maker, place, PS_EXPR_OR, args + 1, n_args - 1);
}

static int order_scalars(const void *a, const void *b, void *type) {
  return ps_scalar_compare(*(const PsType *)type, *(const PsScalar *)a, *(const PsScalar *)b);
}

/* Returns: how many are left. */
static guint sort_distinct(PsType type, PsScalar *list, guint n) {
  qsort_r(list, n, sizeof *list, order_scalars, &type);
  guint n_distinct = 0;
  for (guint i = 0; i < n; i++)
    if (i == 0 || ps_scalar_compare(type, list[i], list[n_distinct - 1]) != 0)
      list[n_distinct++] = list[i];
  return n_distinct;
}

/* Lists the constants that have a form in @type. Returns: whether all of them do. */
static gboolean list_constants(const PsExprMaker *maker, const PsExpr *const *constants, guint n,
                               PsType type, PsExpr *in) {
  PsScalar *list = ps_pool_new0(maker->pool, PsScalar, n);
  guint n_listed = 0, n_nulls = 0;
  for (guint i = 0; i < n; i++) {
    if (constants[i]->is_null)
      n_nulls++;
    else
      n_listed += approximate(maker, constants[i], type, &list[n_listed]) == PS_EQUAL;
  }
  in->list = list;
  in->n_listed = sort_distinct(type, list, n_listed);
  in->lists_null = n_nulls > 0;
  return n_listed + n_nulls == n;
}

const PsExpr *ps_expr_new_in(const PsExprMaker *maker, PsPlace place, const PsExpr *const *args,
                             guint n_args) {
  const PsExpr **values = ps_exprs_copy(maker, args, n_args);
  if (values == NULL) return NULL;
  for (guint i = 1; i < n_args; i++)
    if (values[i]->kind != PS_EXPR_CONSTANT) return new_any_equal(maker, place, values, n_args);
  PsType type;
  if (!ps_exprs_find_type(maker, values, n_args, "a value and its IN list", &type)) return NULL;
  if (values[0]->type.kind == PS_NULL) values[0] = ps_expr_convert(maker, values[0], type);
  if (values[0] == NULL) return NULL;

  /* A constant with no form in the value's type equals nothing, unless both are to be rounded. */
  PsExpr in = {
      .kind = PS_EXPR_IN, .type = {PS_BOOLEAN, 0}, .place = place, .args = values, .n_args = 1};
  if (!list_constants(maker, values + 1, n_args - 1, values[0]->type, &in) &&
      type.kind == PS_DOUBLE) {
    values[0] = ps_expr_convert(maker, values[0], type);
    list_constants(maker, values + 1, n_args - 1, type, &in);
  }
  return ps_expr_finish(maker, &in);
}

static inline gboolean is_listed(const PsExpr *in, PsKind kind, PsScalar sought) {
  const PsScalar *first = in->list;
  for (guint n = in->n_listed; n > 1; n -= n / 2)
    first += ps_scalar_compare(PS_TYPE(kind), first[n / 2], sought) <= 0 ? n / 2 : 0;
  return in->n_listed > 0 && ps_scalar_compare(PS_TYPE(kind), *first, sought) == 0;
}

static gboolean look_up(PsCall *call, const PsScalar *args, PsScalar *result) {
  result->number = is_listed(call->expr, ps_call_arg_type(call, 0).kind, args[0]);
  return result->number != 0 || !call->expr->lists_null || ps_call_give_null(call);
}

static gboolean look_up_exact(PsCall *call) {
  PsKind kind = ps_call_arg_type(call, 0).kind;
  if (kind == PS_TEXT || kind == PS_DOUBLE || call->expr->lists_null) return FALSE;
  for (guint32 i = 0; i < call->n_rows; i++)
    call->values[i].number = is_listed(call->expr, PS_INTEGER, call->args[0].values[i]);
  return TRUE;
}

const PsScalarFunction ps_in_function = {"in", .compute_all = look_up_exact, .compute = look_up};
