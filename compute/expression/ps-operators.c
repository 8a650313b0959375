/* + - * / // and %. Each has a loop for numbers that fit 64 bits or are doubles, and a careful
 * form for a row at a time, which also words the errors. */
#include <math.h>

#include "compute/expression/ps-calendar.h"
#include "compute/expression/ps-draft.h"
#include "compute/expression/ps-exact.h"

typedef enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, QUOTIENT, REMAINDER } Operator;

static inline double apply_to_doubles(Operator sign, double a, double b) {
  switch (sign) {
    case ADD:
      return a + b;
    case SUBTRACT:
      return a - b;
    case MULTIPLY:
      return a * b;
    case DIVIDE:
      return a / b;
    case QUOTIENT:
      return trunc(a / b);
    case REMAINDER:
      break;
  }
  return fmod(a, b);
}

static gboolean apply_exactly(Operator sign, PsInt128 a, PsInt128 b, PsInt128 *result) {
  if (sign == MULTIPLY) return ps_exact_multiply(a, b, result);
  if (sign == ADD || sign == SUBTRACT)
    return !__builtin_add_overflow(a, sign == ADD ? b : -b, result) && ps_exact_fits(*result);
  PsInt128 quotient = ps_exact_quotient(a, b);
  *result = sign == QUOTIENT ? quotient : a - quotient * b;
  return TRUE;
}

static gboolean compute(PsCall *call, const PsScalar *args, PsScalar *result) {
  Operator sign = ps_call_variant(call);
  PsKind kind = call->expr->type.kind;
  PsScalar left = call->n_args == 2 ? args[0] : (PsScalar){0}, right = args[call->n_args - 1];
  if (sign >= DIVIDE && (kind == PS_DOUBLE ? right.real == 0 : right.number == 0))
    return ps_call_give_null(call);
  if (kind == PS_DOUBLE)
    return ps_call_give_double(call, apply_to_doubles(sign, left.real, right.real), result);
  if (!apply_exactly(sign, left.number, right.number, &result->number))
    return ps_call_fail_as_inexact(call);
  return kind != PS_DATE || ps_call_give_time(call, result->number, result);
}

static inline gboolean loop_over_doubles(PsCall *call, Operator sign, PsOperand left,
                                         PsOperand right) {
  PsScalar *out = call->values;
  guint8 *nulls = call->nulls;
  int misfits = 0;
  for (guint32 i = 0, n = call->n_rows; i < n; i++) {
    double b = ps_operand_at(right, i).real;
    double real = apply_to_doubles(sign, ps_operand_at(left, i).real, b);
    if (sign == DIVIDE) nulls[i] |= b == 0;
    misfits |= !nulls[i] & !isfinite(real);
    out[i].real = real + 0.0;
  }
  return !misfits;
}

/* Not even the product of two such numbers has 39 digits. */
static inline gboolean loop_over_64_bits(PsCall *call, Operator sign, PsOperand left,
                                         PsOperand right) {
  PsScalar *out = call->values;
  const guint8 *nulls = call->nulls;
  int misfits = 0;
  for (guint32 i = 0, n = call->n_rows; i < n; i++) {
    PsInt128 wide_a = ps_operand_at(left, i).number, wide_b = ps_operand_at(right, i).number;
    PsInt128 a = (gint64)wide_a, b = (gint64)wide_b;
    if (G_UNLIKELY(a != wide_a || b != wide_b)) misfits |= !nulls[i];
    out[i].number = sign == ADD ? a + b : sign == SUBTRACT ? a - b : a * b;
  }
  return !misfits;
}

static inline gboolean loop(PsCall *call, Operator sign) {
  static const PsScalar zero;
  PsOperand left = call->n_args == 2 ? call->args[0] : (PsOperand){.values = &zero};
  PsOperand right = call->args[call->n_args - 1];
  if (call->expr->type.kind == PS_DOUBLE) return loop_over_doubles(call, sign, left, right);
  return call->expr->type.kind != PS_DATE && loop_over_64_bits(call, sign, left, right);
}

static gboolean add_all(PsCall *call) {
  return loop(call, ADD);
}

static gboolean subtract_all(PsCall *call) {
  return loop(call, SUBTRACT);
}

static gboolean multiply_all(PsCall *call) {
  return loop(call, MULTIPLY);
}

static gboolean divide_all(PsCall *call) {
  return loop_over_doubles(call, DIVIDE, call->args[0], call->args[1]);
}

static gboolean divide_all_exactly(PsCall *call) {
  if (call->expr->type.kind == PS_DOUBLE) return FALSE;
  PsOperand left = call->args[0], right = call->args[1];
  Operator sign = ps_call_variant(call);
  for (guint32 i = 0; i < call->n_rows; i++) {
    PsInt128 a = ps_operand_at(left, i).number, b = ps_operand_at(right, i).number;
    call->nulls[i] |= b == 0;
    if (!call->nulls[i]) apply_exactly(sign, a, b, &call->values[i].number);
  }
  return TRUE;
}

static const PsExpr *make_arithmetic(PsDraft *draft) {
  Operator sign = draft->shape.function->variant;
  const PsExpr **args = draft->args;
  guint n_args = draft->shape.n_args;
  PsType type;
  if (!ps_exprs_find_type(draft->maker, args, n_args, "numbers", &type)) return NULL;
  if (sign == MULTIPLY && type.kind == PS_DECIMAL) {
    type.scale = args[0]->type.scale + args[1]->type.scale;
    if (type.scale <= PS_MAX_EXPR_SCALE) return ps_draft_finish(draft, type);
    type = PS_TYPE(PS_DOUBLE);
  }
  for (guint i = 0; i < n_args; i++)
    if ((args[i] = ps_expr_convert(draft->maker, args[i], type)) == NULL) return NULL;
  if (sign == QUOTIENT) type.scale = 0;
  return ps_draft_finish(draft, type);
}

/* Beside a date, a literal may be a number of days or another date. */
static gboolean read_term(const PsExprMaker *maker, const PsExpr **term, PsType other) {
  PsIsoTime time;
  gboolean is_time = (*term)->is_literal && ps_time_read((*term)->constant.text, &time);
  PsType type = PS_TYPE(is_time && ps_type_is_time(other) ? PS_DATE : PS_INTEGER);
  if ((*term)->type.kind == PS_NULL) *term = ps_expr_convert(maker, *term, type);
  *term = ps_expr_read_literal(maker, *term, type);
  return *term != NULL;
}

static gboolean is_whole(PsType type) {
  return ps_type_is_exact_number(type) && type.scale == 0;
}

static gboolean joins_texts(PsType left, PsType right) {
  return left.kind == PS_TEXT ? right.kind == PS_TEXT || right.kind == PS_NULL
                              : left.kind == PS_NULL && right.kind == PS_TEXT;
}

static const PsExpr *make_sum(PsDraft *draft) {
  const PsExpr **args = draft->args;
  gboolean adds = draft->shape.function->variant == ADD;
  guint last = draft->shape.n_args - 1;
  if (adds && last == 1 && args[0]->is_literal && args[1]->is_literal)
    return ps_refuse(
        draft->maker, draft->shape.place,
        "+ could add these or join them, as both are quoted or sent as text; to add, cast one, as "
        "in ?::numeric, and to join, use ||");
  if (adds && last == 1 && joins_texts(args[0]->type, args[1]->type))
    return ps_expr_new_call(draft->maker, draft->shape.place, "||", args, 2, NULL);
  for (guint i = 0; i <= last; i++)
    if (!read_term(draft->maker, &args[i], args[last - i]->type)) return NULL;
  PsType left = args[0]->type, right = args[last]->type;
  if (ps_type_is_number(left) && ps_type_is_number(right)) return make_arithmetic(draft);
  if ((left.kind == PS_DATE && is_whole(right)) ||
      (adds && is_whole(left) && right.kind == PS_DATE))
    return ps_draft_finish(draft, PS_TYPE(PS_DATE));
  if (!adds && last == 1 && left.kind == PS_DATE && right.kind == PS_DATE)
    return ps_draft_finish(draft, PS_TYPE(PS_INTEGER));
  return ps_draft_refuse_types(draft);
}

const PsScalarFunction ps_operators[] = {
    {"+", "number + number, text + text, date + days or time + INTERVAL 1 HOUR", "a|a",
     .make = make_sum, .compute_all = add_all, .compute = compute, .is_cheap = TRUE,
     .variant = ADD},
    {"-",
     "number - number, date - days, date - date, time - INTERVAL 1 HOUR or "
     "date_diff('second', start, end)",
     "a|a", .make = make_sum, .compute_all = subtract_all, .compute = compute, .is_cheap = TRUE,
     .variant = SUBTRACT},
    {"*", "number * number", "nn", .make = make_arithmetic, .compute_all = multiply_all,
     .compute = compute, .is_cheap = TRUE, .variant = MULTIPLY},
    {"/", "number / number", "rr", PS_DOUBLE, .compute_all = divide_all, .compute = compute,
     .is_cheap = TRUE, .variant = DIVIDE},
    {"//", "number // number", "nn", .make = make_arithmetic, .compute_all = divide_all_exactly,
     .compute = compute, .is_cheap = TRUE, .variant = QUOTIENT},
    {"%", "number % number, or mod(number, number)", "nn", .make = make_arithmetic,
     .compute_all = divide_all_exactly, .compute = compute, .is_cheap = TRUE, .variant = REMAINDER},
    {0},
};
