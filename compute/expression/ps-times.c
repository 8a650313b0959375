/* Functions of dates and timestamps. Days and longer units follow the zone's calendar; hours and
 * shorter ones are elapsed time. */
#include <math.h>

#include "compute/expression/ps-calendar.h"
#include "compute/expression/ps-draft.h"
#include "compute/expression/ps-exact.h"

typedef struct {
  gint64 length; /* in microseconds, up to an hour; then in days; and from a month on, in months */
  PsTimeUnit truncation;
} Unit;

static const Unit units[] = {
    [PS_PART_MICROSECOND] = {1, PS_UNIT_NONE},
    [PS_PART_MILLISECOND] = {G_TIME_SPAN_MILLISECOND, PS_UNIT_NONE},
    [PS_PART_SECOND] = {G_TIME_SPAN_SECOND, PS_UNIT_NONE},
    [PS_PART_MINUTE] = {G_TIME_SPAN_MINUTE, PS_UNIT_NONE},
    [PS_PART_HOUR] = {G_TIME_SPAN_HOUR, PS_UNIT_HOUR},
    [PS_PART_DAY] = {1, PS_UNIT_DAY},
    [PS_PART_WEEK] = {7, PS_UNIT_WEEK},
    [PS_PART_MONTH] = {1, PS_UNIT_MONTH},
    [PS_PART_QUARTER] = {3, PS_UNIT_QUARTER},
    [PS_PART_YEAR] = {12, PS_UNIT_YEAR},
};

static PsTimePart unit_of(const PsExpr *call) {
  return (const Unit *)call->prepared - units;
}

static gboolean is_instant(const PsCall *call, guint index) {
  return ps_call_arg_type(call, index).kind == PS_TIMESTAMP;
}

static PsWallTime wall_of(const PsCall *call, const PsScalar *args, guint index) {
  return ps_wall_time((gint64)args[index].number, is_instant(call, index), call->zone);
}

static gboolean read_part(const PsDraft *draft, guint index, PsTimePart last, PsTimePart *part) {
  const PsExpr *name = draft->args[index];
  if (ps_time_part_parse(name->constant.text, part) && *part <= last) return TRUE;
  g_autoptr(GString) message = g_string_new(NULL);
  ps_scalar_append_shown(name->constant, name->type, NULL, message);
  g_string_append(message, "; use ");
  for (PsTimePart known = 0; known <= last; known++)
    g_string_append_printf(message, "%s%s",
                           known == 0     ? ""
                           : known < last ? ", "
                                          : " or ",
                           ps_time_part_name(known));
  return ps_fail_at(name->place, draft->maker->error, PS_ERROR_INVALID_ARGUMENT,
                    "%s has no unit %s", draft->shape.function->name, message->str);
}

/* Reads the unit that argument @index names. Dates become timestamps for a unit below a day. */
static gboolean prepare_unit(PsDraft *draft, guint index) {
  PsTimePart unit;
  if (!read_part(draft, index, PS_PART_YEAR, &unit)) return FALSE;
  draft->shape.prepared = &units[unit];
  draft->args[index] =
      ps_expr_new_literal(draft->maker, draft->args[index]->place, ps_time_part_name(unit));
  for (guint i = 0; unit < PS_PART_DAY && i < draft->shape.n_args; i++) {
    if (draft->args[i]->type.kind != PS_DATE) continue;
    draft->args[i] = ps_expr_convert(draft->maker, draft->args[i], PS_TYPE(PS_TIMESTAMP));
    if (draft->args[i] == NULL) return FALSE;
  }
  return TRUE;
}

static const PsExpr *make_now(PsDraft *draft) {
  PsScalar now = {.number = draft->maker->now_us};
  return ps_expr_convert(
      draft->maker,
      ps_expr_new_scalar(draft->maker, draft->shape.place, PS_TYPE(PS_TIMESTAMP), &now),
      PS_TYPE(draft->shape.function->result));
}

static const PsExpr *make_date_cast(PsDraft *draft) {
  return ps_expr_new_cast(draft->maker, draft->shape.place, draft->args[0], PS_TYPE(PS_DATE), 0,
                          FALSE);
}

static const PsExpr *make_date_trunc(PsDraft *draft) {
  if (!prepare_unit(draft, 0)) return NULL;
  return ps_draft_finish(draft,
                         PS_TYPE(unit_of(&draft->shape) < PS_PART_DAY ? PS_TIMESTAMP : PS_DATE));
}

static gint64 truncate_arg(const PsCall *call, const PsScalar *args, guint index) {
  const Unit *unit = call->expr->prepared;
  gint64 time = (gint64)args[index].number;
  if (unit->truncation == PS_UNIT_NONE)
    return time - wall_of(call, args, index).time_us % unit->length;
  return ps_time_truncate(time, is_instant(call, index), unit->truncation, call->zone);
}

static gboolean compute_date_trunc(PsCall *call, const PsScalar *args, PsScalar *result) {
  result->number = truncate_arg(call, args, 1);
  return TRUE;
}

PsTimeUnit ps_expr_time_unit(const PsExpr *expr) {
  if (expr->kind == PS_EXPR_CAST && expr->type.kind == PS_DATE &&
      expr->args[0]->type.kind == PS_TIMESTAMP)
    return PS_UNIT_DAY;
  if (expr->kind != PS_EXPR_CALL || expr->function->compute != compute_date_trunc)
    return PS_UNIT_NONE;
  return units[unit_of(expr)].truncation;
}

/* Each part has a function of its own. */
static const PsExpr *make_date_part(PsDraft *draft) {
  PsTimePart part;
  if (!read_part(draft, 0, PS_PART_EPOCH, &part)) return NULL;
  const char *name = part == PS_PART_DOW   ? "dayofweek"
                     : part == PS_PART_DOY ? "dayofyear"
                                           : ps_time_part_name(part);
  return ps_expr_new_call(draft->maker, draft->shape.place, name, draft->args + 1, 1, NULL);
}

static gboolean compute_part(PsCall *call, const PsScalar *args, PsScalar *result) {
  result->number = ps_wall_time_part(wall_of(call, args, 0), ps_call_variant(call));
  return TRUE;
}

static const PsExpr *make_date_diff(PsDraft *draft) {
  return prepare_unit(draft, 0) ? ps_draft_finish(draft, PS_TYPE(PS_INTEGER)) : NULL;
}

static gint64 months_of(PsWallTime wall) {
  return ps_wall_time_part(wall, PS_PART_YEAR) * 12 + ps_wall_time_part(wall, PS_PART_MONTH) - 1;
}

/* The boundaries that are crossed, except that weeks are whole sevens of days. */
static gboolean compute_date_diff(PsCall *call, const PsScalar *args, PsScalar *result) {
  PsTimePart unit = unit_of(call->expr);
  gint64 length = units[unit].length;
  if (unit < PS_PART_DAY) {
    result->number = (truncate_arg(call, args, 2) - truncate_arg(call, args, 1)) / length;
    return TRUE;
  }
  PsWallTime start = wall_of(call, args, 1), end = wall_of(call, args, 2);
  result->number = unit < PS_PART_MONTH ? (end.date - start.date) / length
                                        : months_of(end) / length - months_of(start) / length;
  return TRUE;
}

static const PsExpr *make_add_interval(PsDraft *draft) {
  return prepare_unit(draft, 2) ? ps_draft_finish(draft, PS_TYPE(PS_TIMESTAMP)) : NULL;
}

static gboolean move_date(gint64 *date, PsTimePart unit, PsInt128 amount) {
  if (unit >= PS_PART_MONTH) return ps_date_add_months(*date, amount, date);
  if (!ps_date_is_in_range(*date + amount)) return FALSE;
  *date += (gint64)amount;
  return TRUE;
}

static gboolean compute_add_interval(PsCall *call, const PsScalar *args, PsScalar *result) {
  PsTimePart unit = unit_of(call->expr);
  PsInt128 amount = CLAMP(args[1].number, G_MININT64, G_MAXINT64) * units[unit].length;
  if (unit < PS_PART_DAY || (amount == 0 && is_instant(call, 0)))
    return ps_call_give_time(call, args[0].number + amount, result);
  PsWallTime wall = wall_of(call, args, 0);
  if (!move_date(&wall.date, unit, amount)) return ps_call_give_time(call, G_MAXINT64, result);
  result->number = ps_instant_from_wall(wall.date * G_TIME_SPAN_DAY + wall.time_us, call->zone);
  return TRUE;
}

static gboolean compute_last_day(G_GNUC_UNUSED PsCall *call, const PsScalar *args,
                                 PsScalar *result) {
  result->number = ps_date_last_of_month((gint64)args[0].number);
  return TRUE;
}

static gboolean compute_make_date(PsCall *call, const PsScalar *args, PsScalar *result) {
  int fields[3];
  for (gsize i = 0; i < G_N_ELEMENTS(fields); i++)
    fields[i] = (int)CLAMP(args[i].number, 0, G_MAXINT);
  gint64 date;
  if (!ps_date_from_civil(fields[0], fields[1], fields[2], &date))
    return ps_call_fail(
        call, PS_ERROR_INVALID_ARGUMENT,
        "is no day of the years 1 to 9999; leave such values out with CASE or WHERE");
  result->number = date;
  return TRUE;
}

/* A date counts from its midnight in UTC. */
static gint64 microseconds_of(const PsCall *call, const PsScalar *args) {
  return (gint64)args[0].number * (is_instant(call, 0) ? 1 : G_TIME_SPAN_DAY);
}

static gboolean compute_epoch(PsCall *call, const PsScalar *args, PsScalar *result) {
  result->real = ps_exact_to_double(microseconds_of(call, args), 6);
  return TRUE;
}

static const PsExpr *make_epoch_ms(PsDraft *draft) {
  const PsExpr *arg = draft->args[0];
  PsNumeral numeral;
  gboolean is_numeral = arg->is_literal && ps_numeral_scan(arg->constant.text, &numeral);
  arg = draft->args[0] =
      ps_expr_read_literal(draft->maker, arg, PS_TYPE(is_numeral ? PS_INTEGER : PS_TIMESTAMP));
  if (arg == NULL) return NULL;
  if (ps_type_is_exact_number(arg->type) && arg->type.scale == 0)
    return ps_draft_finish(draft, PS_TYPE(PS_TIMESTAMP));
  if (ps_type_is_time(arg->type) || arg->type.kind == PS_NULL)
    return ps_draft_finish(draft, PS_TYPE(PS_INTEGER));
  return ps_draft_refuse_types(draft);
}

static gboolean compute_epoch_ms(PsCall *call, const PsScalar *args, PsScalar *result) {
  if (call->expr->type.kind == PS_TIMESTAMP)
    return ps_call_give_time(
        call, CLAMP(args[0].number, G_MININT64, G_MAXINT64) * G_TIME_SPAN_MILLISECOND, result);
  result->number =
      ps_exact_divide(microseconds_of(call, args), G_TIME_SPAN_MILLISECOND, PS_ROUND_NEAREST);
  return TRUE;
}

static gboolean compute_to_timestamp(PsCall *call, const PsScalar *args, PsScalar *result) {
  PsType type = ps_call_arg_type(call, 0);
  PsInt128 instant;
  if (type.kind == PS_DOUBLE)
    instant = (PsInt128)rint(CLAMP(args[0].real, -1e18, 1e18) * G_TIME_SPAN_SECOND);
  else if (!ps_exact_rescale(args[0].number, type.scale, 6, &instant))
    instant = G_MAXINT64;
  return ps_call_give_time(call, instant, result);
}

#define READS(name, part) \
  { name, name "(time)", "w", PS_INTEGER, .compute = compute_part, .variant = (part) }

const PsScalarFunction ps_time_functions[] = {
    {"now", "now()", "", PS_TIMESTAMP, .make = make_now},
    {"today", "today()", "", PS_DATE, .make = make_now},
    {"date", "date(value)", "a", .make = make_date_cast},
    {"date_trunc", "date_trunc('unit', time)", "kw", .make = make_date_trunc,
     .compute = compute_date_trunc},
    {"date_part", "date_part('part', time)", "kw", .make = make_date_part},
    {"date_diff", "date_diff('unit', start, end)", "kww", .make = make_date_diff,
     .compute = compute_date_diff},
    {"add_interval", "time + INTERVAL count unit, or add_interval(time, count, 'unit')", "wik",
     .make = make_add_interval, .compute = compute_add_interval},
    {"last_day", "last_day(time)", "d", PS_DATE, .compute = compute_last_day},
    {"make_date", "make_date(year, month, day)", "iii", PS_DATE, .compute = compute_make_date},
    {"epoch", "epoch(time)", "w", PS_DOUBLE, .compute = compute_epoch, .is_cheap = TRUE},
    {"epoch_ms", "epoch_ms(time) or epoch_ms(integer)", "a", .make = make_epoch_ms,
     .compute = compute_epoch_ms, .is_cheap = TRUE},
    {"to_timestamp", "to_timestamp(seconds)", "n", PS_TIMESTAMP, .compute = compute_to_timestamp,
     .is_cheap = TRUE},
    READS("microsecond", PS_PART_MICROSECOND),
    READS("millisecond", PS_PART_MILLISECOND),
    READS("second", PS_PART_SECOND),
    READS("minute", PS_PART_MINUTE),
    READS("hour", PS_PART_HOUR),
    READS("day", PS_PART_DAY),
    READS("week", PS_PART_WEEK),
    READS("month", PS_PART_MONTH),
    READS("quarter", PS_PART_QUARTER),
    READS("year", PS_PART_YEAR),
    READS("dayofweek", PS_PART_DOW),
    READS("isodow", PS_PART_ISODOW),
    READS("dayofyear", PS_PART_DOY),
    READS("isoyear", PS_PART_ISOYEAR),
    {0},
};
