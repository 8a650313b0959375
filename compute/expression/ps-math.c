/* Functions of numbers. */
#include <math.h>

#include "compute/expression/ps-draft.h"
#include "compute/expression/ps-exact.h"

enum { MAX_PLACES = 400 }; /* more than any number has on either side of its point */

static gboolean has_double(const PsCall *call) {
  return ps_call_arg_type(call, 0).kind == PS_DOUBLE;
}

static const PsExpr *make_alike(PsDraft *draft) {
  return ps_draft_finish(draft, draft->args[0]->type);
}

static gboolean compute_abs(PsCall *call, const PsScalar *args, PsScalar *result) {
  if (has_double(call))
    result->real = fabs(args[0].real);
  else
    result->number = ABS(args[0].number);
  return TRUE;
}

static gboolean compute_sign(PsCall *call, const PsScalar *args, PsScalar *result) {
  result->number = ps_scalar_compare(ps_call_arg_type(call, 0), args[0], (PsScalar){0});
  return TRUE;
}

/* A decimal keeps only the places that are asked for, if they are the same in every row. */
static const PsExpr *make_rounded(PsDraft *draft) {
  PsType type = draft->args[0]->type;
  if (draft->shape.n_args == 1)
    type.scale = 0;
  else if (ps_expr_is_known(draft->args[1]))
    type.scale = (guint8)CLAMP(draft->args[1]->constant.number, 0, type.scale);
  return ps_draft_finish(draft, type);
}

static double round_double(double real, int n_places, PsRounding rounding) {
  static double (*const rounders[])(double) = {[PS_ROUND_NEAREST] = round,
                                               [PS_ROUND_DOWN] = floor,
                                               [PS_ROUND_UP] = ceil,
                                               [PS_ROUND_TO_ZERO] = trunc};
  if (n_places == 0) return rounders[rounding](real);
  double factor = pow(10, ABS(n_places));
  if (n_places < 0) return isfinite(factor) ? rounders[rounding](real / factor) * factor : 0;
  return isfinite(real * factor) ? rounders[rounding](real * factor) / factor : real;
}

static gboolean compute_rounded(PsCall *call, const PsScalar *args, PsScalar *result) {
  PsRounding rounding = ps_call_variant(call);
  int n_places = call->n_args > 1 ? (int)CLAMP(args[1].number, -MAX_PLACES, MAX_PLACES) : 0;
  if (has_double(call))
    return ps_call_give_double(call, round_double(args[0].real, n_places, rounding), result);
  int scale = ps_call_arg_type(call, 0).scale;
  n_places = MIN(n_places, scale);
  result->number = 0;
  if (scale - n_places > PS_MAX_EXACT_DIGITS) return TRUE;
  PsInt128 kept = ps_exact_divide(args[0].number, ps_power_of_ten(scale - n_places), rounding);
  return ps_exact_multiply(kept, ps_power_of_ten(call->expr->type.scale - n_places),
                           &result->number) ||
         ps_call_fail_as_inexact(call);
}

typedef enum { SQRT, EXP, LN, LOG2, LOG10 } Curve;

static gboolean compute_curve(PsCall *call, const PsScalar *args, PsScalar *result) {
  static double (*const curves[])(double) = {
      [SQRT] = sqrt, [EXP] = exp, [LN] = log, [LOG2] = log2, [LOG10] = log10};
  Curve curve = ps_call_variant(call);
  return ps_call_give_double(
      call, curve >= LN && args[0].real == 0 ? NAN : curves[curve](args[0].real), result);
}

static const PsExpr *make_log(PsDraft *draft) {
  if (draft->shape.n_args == 2) return ps_draft_finish(draft, PS_TYPE(PS_DOUBLE));
  return ps_expr_new_call(draft->maker, draft->shape.place, "log10", draft->args, 1, NULL);
}

static gboolean compute_log(PsCall *call, const PsScalar *args, PsScalar *result) {
  double base = args[0].real, real = args[1].real;
  return ps_call_give_double(
      call, base > 0 && base != 1 && real > 0 ? log10(real) / log10(base) : NAN, result);
}

static gboolean compute_power(PsCall *call, const PsScalar *args, PsScalar *result) {
  return ps_call_give_double(call, pow(args[0].real, args[1].real), result);
}

#define ROUNDS(rounding) \
  .make = make_rounded, .compute = compute_rounded, .is_cheap = TRUE, .variant = (rounding)
#define FOLLOWS(curve) PS_DOUBLE, .compute = compute_curve, .is_cheap = TRUE, .variant = (curve)

const PsScalarFunction ps_math_functions[] = {
    {"abs", "abs(number)", "n", .make = make_alike, .compute = compute_abs, .is_cheap = TRUE},
    {"sign", "sign(number)", "n", PS_INTEGER, .compute = compute_sign, .is_cheap = TRUE},
    {"round", "round(number[, places])", "n|i", ROUNDS(PS_ROUND_NEAREST)},
    {"trunc", "trunc(number[, places])", "n|i", ROUNDS(PS_ROUND_TO_ZERO)},
    {"floor", "floor(number)", "n", ROUNDS(PS_ROUND_DOWN)},
    {"ceil", "ceil(number)", "n", ROUNDS(PS_ROUND_UP)},
    {"sqrt", "sqrt(number)", "r", FOLLOWS(SQRT)},
    {"exp", "exp(number)", "r", FOLLOWS(EXP)},
    {"ln", "ln(number)", "r", FOLLOWS(LN)},
    {"log2", "log2(number)", "r", FOLLOWS(LOG2)},
    {"log10", "log10(number)", "r", FOLLOWS(LOG10)},
    {"log", "log([base, ]number)", "r|r", .make = make_log, .compute = compute_log,
     .is_cheap = TRUE},
    {"power", "power(number, exponent)", "rr", PS_DOUBLE, .compute = compute_power,
     .is_cheap = TRUE},
    {0},
};
