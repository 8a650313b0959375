#include <float.h>
#include <math.h>

#include "compute/expression/ps-calendar.h"
#include "compute/expression/ps-draft.h"
#include "compute/expression/ps-exact.h"
#include "compute/language/ps-sql-syntax.h"

static gboolean read_boolean(const char *text, PsScalar *cast) {
  static const char *const words[] = {"false", "true", "f", "t", "0", "1", "no", "yes", "n", "y"};
  for (gsize i = 0; i < G_N_ELEMENTS(words); i++) {
    cast->number = i % 2;
    if (g_ascii_strcasecmp(text, words[i]) == 0) return TRUE;
  }
  return FALSE;
}

static gboolean cast_text(const char *text, PsType to, GTimeZone *zone, PsScalar *cast) {
  if (to.kind == PS_BOOLEAN) return read_boolean(text, cast);
  if (ps_type_is_time(to)) {
    PsIsoTime time;
    if (!ps_time_read(text, &time)) return FALSE;
    cast->number = to.kind == PS_DATE ? ps_instant_to_date(time.wall, NULL)
                                      : ps_iso_time_to_instant(&time, zone);
    return to.kind == PS_DATE || ps_instant_is_in_range(cast->number, zone);
  }
  PsNumeral numeral;
  if (!ps_numeral_scan(text, &numeral)) return FALSE;
  return to.kind == PS_DOUBLE ? ps_numeral_to_double(&numeral, &cast->real)
                              : ps_numeral_to_exact(&numeral, to.scale, &cast->number);
}

/* A half goes to the even integer, but away from zero in a decimal. */
static double round_for(PsType to, double scaled) {
  return to.kind == PS_INTEGER ? rint(scaled) : round(scaled);
}

static gboolean cast_double(double real, PsType to, PsScalar *cast) {
  double rounded = round_for(to, real * (double)ps_power_of_ten(to.scale));
  if (fabs(rounded) >= (double)PS_EXACT_LIMIT) return FALSE;
  cast->number = (PsInt128)rounded;
  return TRUE;
}

gboolean ps_scalar_cast(PsScalar scalar, PsType from, PsType to, GTimeZone *zone, PsScalar *cast) {
  if (ps_type_equal(from, to))
    *cast = scalar;
  else if (from.kind == PS_TEXT)
    return cast_text(scalar.text, to, zone, cast);
  else if (to.kind == PS_DATE)
    cast->number = ps_instant_to_date((gint64)scalar.number, zone);
  else if (to.kind == PS_TIMESTAMP)
    cast->number = ps_instant_from_wall((gint64)scalar.number * G_TIME_SPAN_DAY, zone);
  else if (to.kind == PS_BOOLEAN)
    cast->number = from.kind == PS_DOUBLE ? scalar.real != 0 : scalar.number != 0;
  else if (from.kind == PS_DOUBLE)
    return cast_double(scalar.real, to, cast);
  else if (to.kind == PS_DOUBLE)
    cast->real = ps_exact_to_double(scalar.number, from.scale);
  else
    return ps_exact_rescale(scalar.number, from.scale, to.scale, &cast->number);
  return TRUE;
}

static PsInt128 limit_of(const PsExpr *cast) {
  return cast->precision > 0 ? ps_power_of_ten(cast->precision) : PS_EXACT_LIMIT;
}

static gboolean fail_to_cast(PsCall *call, PsScalar value) {
  const PsExpr *cast = call->expr;
  PsType from = ps_call_arg_type(call, 0);
  g_autoptr(GString) message = g_string_new("cannot cast ");
  ps_scalar_append_shown(value, from, call->zone, message);
  if (cast->type.kind == PS_DECIMAL)
    g_string_append_printf(message, " to DECIMAL(%u, %u)",
                           cast->precision > 0 ? cast->precision : PS_MAX_EXACT_DIGITS,
                           cast->type.scale);
  else
    g_string_append_printf(message, " to %s", ps_type_phrase(cast->type));
  return ps_fail_at(
      cast->place, call->evaluation->evaluator->error, PS_ERROR_INVALID_ARGUMENT,
      "%s%s use TRY_CAST to get NULL for such values", message->str,
      from.kind == PS_TEXT ? ";" : ", which has too few digits; cast it to DOUBLE, or");
}

static gboolean cast_to_text(PsCall *call, PsScalar scalar, PsScalar *result) {
  PsValue value = ps_scalar_to_value(scalar, ps_call_arg_type(call, 0), call->zone);
  GString *text = ps_call_scratch(call);
  ps_value_append(&value, text);
  if (text->len <= PS_MAX_TEXT_BYTES) return ps_call_give_text(call, text->str, text->len, result);
  if (call->expr->is_lenient) return ps_call_give_null(call);
  return ps_fail_at(call->expr->place, call->evaluation->evaluator->error, PS_ERROR_LIMIT,
                    "this has %zu bytes, and a text can have %d; select it without the cast",
                    text->len, PS_MAX_TEXT_BYTES);
}

static gboolean compute_cast(PsCall *call, const PsScalar *args, PsScalar *result) {
  const PsExpr *cast = call->expr;
  if (cast->type.kind == PS_TEXT) return cast_to_text(call, args[0], result);
  if (ps_scalar_cast(args[0], ps_call_arg_type(call, 0), cast->type, call->zone, result) &&
      (cast->precision == 0 || ABS(result->number) < limit_of(cast)))
    return TRUE;
  if (cast->is_lenient) return ps_call_give_null(call);
  if (!cast->saturates) return fail_to_cast(call, args[0]);
  result->number = args[0].number < 0 ? -PS_EXACT_LIMIT : PS_EXACT_LIMIT;
  return TRUE;
}

/* The loops below work in 64 bits, and say whether that was enough for every row. */

static gboolean make_doubles(PsCall *call, PsType from) {
  const PsScalar *in = call->args[0].values;
  PsScalar *out = call->values;
  const guint8 *nulls = call->nulls;
  const PsUint128 largest = (guint64)1 << DBL_MANT_DIG;
  double divisor = (double)ps_power_of_ten(from.scale);
  int misfits = from.scale > PS_MAX_EXPR_SCALE;
  for (guint32 i = 0, n = call->n_rows; i < n; i++) {
    misfits |= !nulls[i] & ((PsUint128)in[i].number + largest > 2 * largest);
    out[i].real = (double)(gint64)in[i].number / divisor;
  }
  return !misfits;
}

static gboolean round_doubles(PsCall *call, PsType to) {
  const PsScalar *in = call->args[0].values;
  double factor = (double)ps_power_of_ten(to.scale);
  for (guint32 i = 0, n = call->n_rows; i < n; i++) {
    double rounded = call->nulls[i] ? 0 : round_for(to, in[i].real * factor);
    if (fabs(rounded) >= (double)G_MAXINT64) return FALSE;
    call->values[i].number = (gint64)rounded;
  }
  return TRUE;
}

static gboolean add_decimals(PsCall *call, guint n_decimals) {
  const PsScalar *in = call->args[0].values;
  PsScalar *out = call->values;
  const guint8 *nulls = call->nulls;
  gint64 factor = (gint64)ps_power_of_ten(n_decimals);
  int misfits = 0;
  for (guint32 i = 0, n = call->n_rows; i < n; i++) {
    misfits |= !nulls[i] & !ps_fits_64_bits(in[i].number);
    out[i].number = (PsInt128)(gint64)in[i].number * factor;
  }
  return !misfits;
}

static gboolean drop_decimals(PsCall *call, guint n_decimals) {
  PsInt128 divisor = ps_power_of_ten(n_decimals);
  for (guint32 i = 0; i < call->n_rows; i++)
    if (!call->nulls[i])
      call->values[i].number =
          ps_exact_divide(call->args[0].values[i].number, divisor, PS_ROUND_NEAREST);
  return TRUE;
}

static gboolean are_within_precision(const PsCall *call) {
  PsInt128 limit = limit_of(call->expr);
  for (guint32 i = 0; i < call->n_rows; i++)
    if (!call->nulls[i] && ABS(call->values[i].number) >= limit) return FALSE;
  return TRUE;
}

static gboolean cast_numbers(PsCall *call) {
  PsType from = ps_call_arg_type(call, 0), to = call->expr->type;
  if (!ps_type_is_number(to) || !(ps_type_is_number(from) || from.kind == PS_BOOLEAN)) return FALSE;
  if (to.kind == PS_DOUBLE) return make_doubles(call, from);
  gboolean is_done = from.kind == PS_DOUBLE   ? round_doubles(call, to)
                     : to.scale >= from.scale ? add_decimals(call, to.scale - from.scale)
                                              : drop_decimals(call, from.scale - to.scale);
  return is_done && (call->expr->precision == 0 || are_within_precision(call));
}

const PsScalarFunction ps_cast_function = {"cast", .compute_all = cast_numbers,
                                           .compute = compute_cast};

static gboolean can_cast(PsType from, PsType to) {
  return from.kind == PS_NULL || from.kind == PS_TEXT || to.kind == PS_TEXT ||
         ps_type_is_time(from) == ps_type_is_time(to);
}

static const PsExpr *new_cast(const PsExprMaker *maker, const PsExpr *value, PsExpr *shape) {
  if (value->kind == PS_EXPR_CONSTANT && value->is_null)
    return ps_expr_new_scalar(maker, shape->place, shape->type, NULL);
  shape->kind = PS_EXPR_CAST;
  shape->function = &ps_cast_function;
  shape->args = ps_exprs_copy(maker, &value, 1);
  shape->n_args = 1;
  return ps_expr_finish(maker, shape);
}

/* A double stays one, as no scale would hold them all. */
static const PsExpr *cast_keeping_digits(const PsExprMaker *maker, PsPlace place,
                                         const PsExpr *value, gboolean is_lenient) {
  PsNumeral numeral;
  if (value->type.kind == PS_TEXT && value->kind != PS_EXPR_CONSTANT)
    return ps_refuse(maker, place,
                     "a cast of text to a decimal must say how many decimals to keep; write "
                     "DECIMAL(18, 2) or the like, or DOUBLE");
  if (value->type.kind == PS_TEXT && !value->is_null &&
      ps_numeral_scan(value->constant.text, &numeral) &&
      ps_numeral_to_double(&numeral, &(double){0}))
    return ps_expr_new_number(maker, place, value->constant.text);
  if (ps_type_is_number(value->type)) return value;
  return ps_expr_new_cast(maker, place, value, PS_TYPE(PS_DECIMAL), 0, is_lenient);
}

static const PsExpr *cut_text(const PsExprMaker *maker, PsPlace place, const PsExpr *text,
                              guint n_characters) {
  const PsExpr *args[] = {text, ps_expr_new_scalar(maker, place, PS_TYPE(PS_INTEGER),
                                                   &(PsScalar){.number = n_characters})};
  return ps_expr_new_call(maker, place, "left", args, G_N_ELEMENTS(args), NULL);
}

const PsExpr *ps_expr_new_cast(const PsExprMaker *maker, PsPlace place, const PsExpr *value,
                               PsType type, guint precision, gboolean is_lenient) {
  if (value == NULL || (type.kind != PS_TEXT && !ps_expr_check_plain(maker, value))) return NULL;
  if (type.scale == PS_SQL_OWN_SCALE) return cast_keeping_digits(maker, place, value, is_lenient);
  if (type.kind == PS_TEXT && precision > 0)
    return cut_text(maker, place, ps_expr_new_cast(maker, place, value, type, 0, is_lenient),
                    precision);
  if (type.scale > PS_MAX_EXPR_SCALE || precision > PS_MAX_EXACT_DIGITS)
    return ps_refuse(maker, place,
                     "a decimal can have %d digits, %d of them after the point; cast "
                     "to DOUBLE instead",
                     PS_MAX_EXACT_DIGITS, PS_MAX_EXPR_SCALE);
  if (!can_cast(value->type, type))
    return ps_refuse(maker, place,
                     "cannot cast %s to %s; epoch() and to_timestamp() convert "
                     "between times and seconds",
                     ps_type_phrase(value->type), ps_type_phrase(type));
  if (precision == PS_MAX_EXACT_DIGITS || !ps_type_is_exact_number(type)) precision = 0;
  if (precision == 0 && ps_type_equal(value->type, type))
    return value->is_literal ? ps_expr_new_scalar(maker, place, type, &value->constant) : value;
  return new_cast(
      maker, value,
      &(PsExpr){.type = type, .place = place, .precision = precision, .is_lenient = is_lenient});
}

const PsExpr *ps_expr_convert(const PsExprMaker *maker, const PsExpr *value, PsType type) {
  if (value == NULL || ps_type_equal(value->type, type)) return value;
  return new_cast(maker, value, &(PsExpr){.type = type, .place = value->place});
}

const PsExpr *ps_expr_convert_to_compare(const PsExprMaker *maker, const PsExpr *value,
                                         PsType type) {
  if (value == NULL || ps_type_equal(value->type, type)) return value;
  return new_cast(
      maker, value,
      &(PsExpr){.type = type, .place = value->place, .saturates = type.kind == PS_DECIMAL});
}
