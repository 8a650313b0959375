/* Dates and timestamps as text. The formats are DuckDB's, which differ from those of the C library
 * and GLib, and no locale matters. */
#include "compute/expression/ps-calendar.h"
#include "compute/expression/ps-draft.h"

static const char *const day_names[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                        "Thursday", "Friday", "Saturday"};
static const char *const month_names[] = {"January",   "February", "March",    "April",
                                          "May",       "June",     "July",     "August",
                                          "September", "October",  "November", "December"};

static const char *name_of(PsWallTime wall, PsTimePart part) {
  gint64 number = ps_wall_time_part(wall, part);
  return part == PS_PART_DOW ? day_names[number] : month_names[number - 1];
}

/* Returns: the digits that the number for @code is padded to, or 0 if it stands for none. */
static int find_number(PsWallTime wall, char code, gint64 *number) {
  static const struct {
    PsTimePart part;
    int width, modulus;
  } fields[] = {
      ['d'] = {PS_PART_DAY, 2, 0},
      ['m'] = {PS_PART_MONTH, 2, 0},
      ['Y'] = {PS_PART_YEAR, 4, 0},
      ['y'] = {PS_PART_YEAR, 2, 100},
      ['G'] = {PS_PART_ISOYEAR, 4, 0},
      ['V'] = {PS_PART_WEEK, 2, 0},
      ['j'] = {PS_PART_DOY, 3, 0},
      ['w'] = {PS_PART_DOW, 1, 0},
      ['u'] = {PS_PART_ISODOW, 1, 0},
      ['U'] = {PS_PART_DOY, 2, 0},
      ['W'] = {PS_PART_DOY, 2, 0},
      ['H'] = {PS_PART_HOUR, 2, 0},
      ['I'] = {PS_PART_HOUR, 2, 12},
      ['M'] = {PS_PART_MINUTE, 2, 0},
      ['S'] = {PS_PART_SECOND, 2, 0},
      ['g'] = {PS_PART_MILLISECOND, 3, 1000},
      ['f'] = {PS_PART_MICROSECOND, 6, G_USEC_PER_SEC},
  };
  guchar index = (guchar)code;
  if (index >= G_N_ELEMENTS(fields)) return 0;
  *number = ps_wall_time_part(wall, fields[index].part);
  if (fields[index].modulus > 0) *number %= fields[index].modulus;
  if (code == 'I' && *number == 0) *number = 12;
  if (code == 'U') *number = (*number + 6 - ps_wall_time_part(wall, PS_PART_DOW)) / 7;
  if (code == 'W') *number = (*number + 7 - ps_wall_time_part(wall, PS_PART_ISODOW)) / 7;
  return fields[index].width;
}

static void append_offset(gint32 offset_s, GString *out) {
  int size = ABS(offset_s);
  g_string_append_printf(out, "%c%02d", offset_s < 0 ? '-' : '+', size / 3600);
  if (size % 3600 != 0) g_string_append_printf(out, ":%02d", size / 60 % 60);
  if (size % 60 != 0) g_string_append_printf(out, ":%02d", size % 60);
}

static const char *append_formatted(PsWallTime wall, const char *format, GString *out);

static gboolean append_words(PsWallTime wall, char code, GString *out) {
  switch (code) {
    case 'a':
    case 'b':
    case 'h':
      g_string_append_len(out, name_of(wall, code == 'a' ? PS_PART_DOW : PS_PART_MONTH), 3);
      break;
    case 'A':
    case 'B':
      g_string_append(out, name_of(wall, code == 'A' ? PS_PART_DOW : PS_PART_MONTH));
      break;
    case 'p':
      g_string_append(out, wall.time_us < G_TIME_SPAN_DAY / 2 ? "AM" : "PM");
      break;
    case 'z':
      append_offset(wall.utc_offset_s, out);
      break;
    case 'c':
      append_formatted(wall, "%x %X", out);
      break;
    case 'x':
    case 'F':
      ps_date_append(wall.date, out);
      break;
    case 'X':
    case 'T':
      append_formatted(wall, "%H:%M:%S", out);
      break;
    case '%':
      g_string_append_c(out, '%');
      break;
    default:
      return FALSE;
  }
  return TRUE;
}

/* Returns: NULL, or the "%" of a code that is unknown. */
static const char *append_formatted(PsWallTime wall, const char *format, GString *out) {
  for (const char *at = format; *at != '\0' && out->len <= PS_MAX_TEXT_BYTES; at++) {
    if (*at != '%') {
      g_string_append_c(out, *at);
      continue;
    }
    const char *start = at++;
    gboolean is_bare = *at == '-';
    at += is_bare;
    gint64 number;
    int width = find_number(wall, *at, &number);
    if (width > 0)
      g_string_append_printf(out, "%0*d", is_bare ? 1 : width, (int)number);
    else if (is_bare || !append_words(wall, *at, out))
      return start;
  }
  return NULL;
}

static gboolean format_time(PsWallTime wall, const char *format, GString *out, GError **error) {
  const char *unknown = append_formatted(wall, format, out);
  if (unknown == NULL) return TRUE;
  const char *code = unknown + 1 + (unknown[1] == '-'),
             *end = *code != '\0' ? g_utf8_next_char(code) : code;
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "strftime has no code \"%.*s\"; use such as %%Y-%%m-%%d %%H:%%M:%%S, and %%%% for "
                 "a percent sign",
                 (int)(end - unknown), unknown);
}

static PsWallTime wall_of_first(const PsCall *call, const PsScalar *args) {
  return ps_wall_time((gint64)args[0].number, ps_call_arg_type(call, 0).kind == PS_TIMESTAMP,
                      call->zone);
}

/* The format may come first, as in SQLite. */
static const PsExpr *make_strftime(PsDraft *draft) {
  const PsExprMaker *maker = draft->maker;
  guint first = ps_type_is_time(draft->args[1]->type) && draft->args[0]->type.kind == PS_TEXT;
  const PsExpr *format = draft->args[!first];
  const PsExpr *time = ps_expr_read_literal(maker, draft->args[first], PS_TYPE(PS_DATE));
  if (time == NULL) return NULL;
  if ((!ps_type_is_time(time->type) && time->type.kind != PS_NULL) ||
      (format->type.kind != PS_TEXT && format->type.kind != PS_NULL))
    return ps_draft_refuse_types(draft);
  g_autoptr(GString) trial = g_string_new(NULL);
  if (ps_expr_is_known(format) &&
      !format_time((PsWallTime){0}, format->constant.text, trial, maker->error)) {
    ps_place_blame(format->place, maker->error);
    return NULL;
  }
  draft->args[0] = time;
  draft->args[1] = format;
  return ps_draft_finish(draft, PS_TYPE(PS_TEXT));
}

static gboolean compute_strftime(PsCall *call, const PsScalar *args, PsScalar *result) {
  GString *text = ps_call_scratch(call);
  if (!format_time(wall_of_first(call, args), args[1].text, text,
                   call->evaluation->evaluator->error))
    return ps_call_blame(call);
  return ps_call_give_text(call, text->str, text->len, result);
}

static gboolean compute_name(PsCall *call, const PsScalar *args, PsScalar *result) {
  result->text = name_of(wall_of_first(call, args), ps_call_variant(call));
  return TRUE;
}

const PsScalarFunction ps_time_text_functions[] = {
    {"strftime", "strftime(time, format)", "aa", .make = make_strftime,
     .compute = compute_strftime},
    {"dayname", "dayname(time)", "w", PS_TEXT, .compute = compute_name, .variant = PS_PART_DOW},
    {"monthname", "monthname(time)", "w", PS_TEXT, .compute = compute_name,
     .variant = PS_PART_MONTH},
    {0},
};
