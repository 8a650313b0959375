/* Which types go together, and how numbers and quoted literals are read. */
#include "compute/expression/ps-calendar.h"
#include "compute/expression/ps-draft.h"
#include "compute/expression/ps-exact.h"

const char *ps_type_phrase(PsType type) {
  static const char *const phrases[] = {[PS_NULL] = "NULL",          [PS_TEXT] = "text",
                                        [PS_INTEGER] = "an integer", [PS_DECIMAL] = "a decimal",
                                        [PS_DOUBLE] = "a double",    [PS_BOOLEAN] = "a boolean",
                                        [PS_DATE] = "a date",        [PS_TIMESTAMP] = "a timestamp",
                                        [PS_LIST] = "a list",        [PS_JSON] = "a group"};
  return phrases[type.kind];
}

gboolean ps_expr_check_plain(const PsExprMaker *maker, const PsExpr *value) {
  return value->type.kind != PS_JSON ||
         ps_fail_at(value->place, maker->error, PS_ERROR_INVALID_ARGUMENT,
                    "this is a group of fields, which can only be selected, tested with IS NULL or "
                    "cast to text; name one of its members");
}

static const PsExpr *refuse_text(const PsExprMaker *maker, PsPlace place, const char *text,
                                 const char *problem) {
  g_autoptr(GString) shown = g_string_new(NULL);
  ps_scalar_append_shown((PsScalar){.text = text}, PS_TYPE(PS_TEXT), NULL, shown);
  return ps_refuse(maker, place, "%s %s", shown->str, problem);
}

/* Zeros at the end are given up if that keeps the number exact. */
static gint64 scale_of(const PsNumeral *numeral) {
  gint64 scale = numeral->n_decimals;
  while (scale > PS_MAX_EXPR_SCALE && numeral->digits[numeral->n_whole_digits + scale] == '0')
    scale--;
  return scale;
}

const PsExpr *ps_expr_new_number(const PsExprMaker *maker, PsPlace place, const char *digits) {
  PsNumeral numeral;
  PsScalar scalar = {0};
  if (!ps_numeral_scan(digits, &numeral))
    return refuse_text(maker, place, digits, "is not a number; write one such as 12 or -1.5");
  gint64 scale = scale_of(&numeral);
  PsType type = {scale > 0 ? PS_DECIMAL : PS_INTEGER, (guint8)scale};
  if (!numeral.has_exponent && scale <= PS_MAX_EXPR_SCALE &&
      ps_numeral_to_exact(&numeral, type.scale, &scalar.number))
    return ps_expr_new_scalar(maker, place, type, &scalar);
  if (ps_numeral_to_double(&numeral, &scalar.real))
    return ps_expr_new_scalar(maker, place, PS_TYPE(PS_DOUBLE), &scalar);
  return refuse_text(maker, place, digits, "is beyond the range of doubles; keep below 1.8e308");
}

const PsExpr *ps_expr_read_literal(const PsExprMaker *maker, const PsExpr *value, PsType type) {
  if (value == NULL || !value->is_literal || type.kind == PS_TEXT || type.kind == PS_NULL)
    return value;
  const char *text = value->constant.text;
  if (ps_type_is_number(type)) return ps_expr_new_number(maker, value->place, text);
  PsIsoTime time;
  if (type.kind == PS_DATE && ps_time_read(text, &time) && time.has_time) type.kind = PS_TIMESTAMP;
  PsScalar scalar = {0};
  if (ps_scalar_cast(value->constant, value->type, type, maker->zone, &scalar))
    return ps_expr_new_scalar(maker, value->place, type, &scalar);
  return refuse_text(maker, value->place, text,
                     type.kind == PS_BOOLEAN
                         ? "is not a boolean; write TRUE or FALSE"
                         : "is not a date or a timestamp; write one such as '2024-01-31' or "
                           "'2024-01-31 18:30:00'");
}

/* Makes @type hold @other too, if any type can. */
static gboolean widen(PsType *type, PsType other) {
  if (other.kind == PS_NULL || ps_type_equal(*type, other)) return TRUE;
  if (type->kind == PS_NULL || (type->kind == PS_BOOLEAN && ps_type_is_number(other)))
    *type = other;
  else if (ps_type_is_exact_number(*type) && ps_type_is_exact_number(other))
    *type = (PsType){PS_DECIMAL, MAX(type->scale, other.scale)};
  else if (ps_type_is_number(*type) && ps_type_is_number(other))
    *type = PS_TYPE(PS_DOUBLE);
  else if (ps_type_is_time(*type) && ps_type_is_time(other))
    *type = PS_TYPE(PS_TIMESTAMP);
  else
    return ps_type_is_number(*type) && other.kind == PS_BOOLEAN;
  return TRUE;
}

static const char *advise_on_mixing(PsType a, PsType b) {
  gboolean has_text_and_number =
      (a.kind == PS_TEXT && ps_type_is_number(b)) || (b.kind == PS_TEXT && ps_type_is_number(a));
  return has_text_and_number
             ? "put a number in single quotes to make it text, or use CAST on one of them"
             : "use CAST on one of them";
}

gboolean ps_exprs_find_type(const PsExprMaker *maker, const PsExpr **values, guint n_values,
                            const char *what, PsType *type) {
  *type = PS_TYPE(PS_NULL);
  for (guint i = 0; i < n_values; i++) {
    if (values[i] == NULL || !ps_expr_check_plain(maker, values[i])) return FALSE;
    if (!values[i]->is_literal && !widen(type, values[i]->type))
      return ps_fail_at(values[i]->place, maker->error, PS_ERROR_INVALID_ARGUMENT,
                        "%s must have one type, but are %s and %s; %s", what, ps_type_phrase(*type),
                        ps_type_phrase(values[i]->type), advise_on_mixing(*type, values[i]->type));
  }
  for (guint i = 0; i < n_values; i++) {
    if ((values[i] = ps_expr_read_literal(maker, values[i], *type)) == NULL) return FALSE;
    widen(type, values[i]->type);
  }
  return TRUE;
}

/* A union may pass groups on, as it computes nothing with them. */
static gboolean are_groups(const PsExpr *const *values, guint n_values) {
  for (guint i = 0; i < n_values; i++)
    if (values[i] == NULL || values[i]->type.kind != PS_JSON) return FALSE;
  return TRUE;
}

gboolean ps_exprs_unify(const PsExprMaker *maker, const PsExpr **values, guint n_values,
                        const char *what) {
  PsType type;
  if (are_groups(values, n_values)) return TRUE;
  if (!ps_exprs_find_type(maker, values, n_values, what, &type)) return FALSE;
  for (guint i = 0; i < n_values; i++)
    if ((values[i] = ps_expr_convert(maker, values[i], type)) == NULL) return FALSE;
  return TRUE;
}

const PsExpr *ps_expr_as_condition(const PsExprMaker *maker, const PsExpr *value,
                                   const char *clause) {
  value = ps_expr_read_literal(maker, value, PS_TYPE(PS_BOOLEAN));
  if (value == NULL || !ps_expr_check_plain(maker, value)) return NULL;
  if (value->type.kind == PS_BOOLEAN || value->type.kind == PS_NULL)
    return ps_expr_convert(maker, value, PS_TYPE(PS_BOOLEAN));
  return ps_refuse(maker, value->place,
                   "%s needs a condition, but this is %s; compare it with something", clause,
                   ps_type_phrase(value->type));
}
