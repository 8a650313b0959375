#include "storage/value/ps-value.h"

#include <float.h>
#include <math.h>

#include "storage/value/ps-time.h"

enum { MAX_INT128_DIGITS = 39, MAX_POWER_OF_TEN = 38 };

static const struct {
  const char *name;
  PsType type;
} type_names[] = {
    {"text", {PS_TEXT, 0}},          {"integer", {PS_INTEGER, 0}},
    {"double", {PS_DOUBLE, 0}},      {"boolean", {PS_BOOLEAN, 0}},
    {"date", {PS_DATE, 0}},          {"timestamp", {PS_TIMESTAMP, 0}},
    {"decimal(0)", {PS_DECIMAL, 0}}, {"decimal(1)", {PS_DECIMAL, 1}},
    {"decimal(2)", {PS_DECIMAL, 2}}, {"decimal(3)", {PS_DECIMAL, 3}},
    {"decimal(4)", {PS_DECIMAL, 4}}, {"decimal(5)", {PS_DECIMAL, 5}},
    {"decimal(6)", {PS_DECIMAL, 6}}, {"decimal(7)", {PS_DECIMAL, 7}},
    {"decimal(8)", {PS_DECIMAL, 8}}, {"decimal(9)", {PS_DECIMAL, 9}},
};

const char *ps_type_name(PsType type) {
  for (gsize i = 0; i < G_N_ELEMENTS(type_names); i++)
    if (ps_type_equal(type_names[i].type, type)) return type_names[i].name;
  return type.kind == PS_JSON ? "group" : "unknown";
}

gboolean ps_type_parse(const char *name, PsType *type) {
  for (gsize i = 0; i < G_N_ELEMENTS(type_names); i++) {
    if (g_ascii_strcasecmp(type_names[i].name, name) != 0) continue;
    *type = type_names[i].type;
    return TRUE;
  }
  return FALSE;
}

gboolean ps_type_widens_to(PsType from, PsType to) {
  if (ps_type_equal(from, to)) return TRUE;
  return ps_type_is_exact_number(from) &&
         (to.kind == PS_DOUBLE || (to.kind == PS_DECIMAL && to.scale >= from.scale));
}

PsInt128 ps_power_of_ten(guint exponent) {
  PsInt128 power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

gboolean ps_ordinal_widen(gint64 ordinal, PsType from, PsType to, gint64 *widened) {
  if (to.kind != PS_DOUBLE || from.kind == PS_DOUBLE)
    return !__builtin_mul_overflow(ordinal, (gint64)ps_power_of_ten(to.scale - from.scale),
                                   widened);

  /* Both operands are exact, so the quotient is the double that the decimal's text would give. */
  *widened = ps_ordinal_from_double((double)ordinal / (double)ps_power_of_ten(from.scale));
  gint64 limit = from.scale == 0 ? (gint64)1 << DBL_MANT_DIG : (gint64)ps_power_of_ten(DBL_DIG);
  return ordinal >= -limit && ordinal <= limit;
}

PsValue ps_value_from_ordinal(PsType type, gint64 ordinal, GTimeZone *zone) {
  if (type.kind == PS_DOUBLE) return ps_value_double(ps_ordinal_to_double(ordinal));
  gint32 offset_s = type.kind == PS_TIMESTAMP ? ps_instant_offset_s(ordinal, zone) : 0;
  return (PsValue){.type = type, .utc_offset_s = offset_s, .number = ordinal};
}

/* It divides, as restating @coarse in the scale of @fine could overflow. */
static int compare_with_coarser(const PsValue *fine, const PsValue *coarse) {
  PsInt128 unit = ps_power_of_ten(fine->type.scale - coarse->type.scale);
  PsInt128 whole = fine->number / unit, rest = fine->number % unit;
  if (whole != coarse->number) return whole > coarse->number ? 1 : -1;
  return (rest > 0) - (rest < 0);
}

int ps_value_compare(const PsValue *a, const PsValue *b) {
  if (a->type.kind == PS_NULL || b->type.kind == PS_NULL)
    return (a->type.kind == PS_NULL) - (b->type.kind == PS_NULL);
  if (ps_type_has_text(a->type)) return strcmp(a->text, b->text);
  if (a->type.kind == PS_DOUBLE) return (a->real > b->real) - (a->real < b->real);
  if (a->type.scale > b->type.scale) return compare_with_coarser(a, b);
  if (a->type.scale < b->type.scale) return -compare_with_coarser(b, a);
  return (a->number > b->number) - (a->number < b->number);
}

static void append_decimal(PsInt128 number, guint scale, GString *out) {
  char buffer[MAX_INT128_DIGITS + 3];
  char *end = buffer + sizeof buffer, *digit = end;
  PsUint128 rest = number < 0 ? -(PsUint128)number : (PsUint128)number;
  for (guint place = 0; rest != 0 || place <= scale; place++) {
    if (place == scale && scale > 0) *--digit = '.';
    /* 128-bit division is a library call, and few numbers need it. */
    PsUint128 tens = rest <= G_MAXUINT64 ? (guint64)rest / 10 : rest / 10;
    *--digit = (char)('0' + (rest - tens * 10));
    rest = tens;
  }
  if (number < 0) *--digit = '-';
  g_string_append_len(out, digit, end - digit);
}

static void append_double(double real, GString *out) {
  static const char *const formats[] = {"%.15g", "%.16g", "%.17g"};
  char buffer[G_ASCII_DTOSTR_BUF_SIZE];
  for (gsize i = 0; i < G_N_ELEMENTS(formats); i++)
    if (g_ascii_strtod(g_ascii_formatd(buffer, sizeof buffer, formats[i], real), NULL) == real)
      break;
  g_string_append(out, buffer);
}

void ps_value_append(const PsValue *value, GString *out) {
  switch ((PsKind)value->type.kind) {
    case PS_NULL:
      break;
    case PS_TEXT:
    case PS_JSON:
      g_string_append(out, value->text);
      break;
    case PS_INTEGER:
    case PS_DECIMAL:
      append_decimal(value->number, value->type.scale, out);
      break;
    case PS_DOUBLE:
      append_double(value->real, out);
      break;
    case PS_BOOLEAN:
      g_string_append(out, value->number != 0 ? "true" : "false");
      break;
    case PS_DATE:
      ps_date_append((gint64)value->number, out);
      break;
    case PS_TIMESTAMP:
      ps_instant_append((gint64)value->number, value->utc_offset_s, out);
      break;
    case PS_LIST:
      for (guint i = 0; i < value->n_items; i++) {
        if (i > 0) g_string_append_c(out, '|');
        ps_value_append(&value->items[i], out);
      }
      break;
  }
}

char *ps_value_to_text(const PsValue *value) {
  GString *text = g_string_new(NULL);
  ps_value_append(value, text);
  return g_string_free(text, FALSE);
}

static gboolean parse_decimal(const char *text, PsValue *value) {
  int sign = *text == '-' ? -1 : 1;
  gboolean in_fraction = FALSE;
  text += sign < 0;
  if (!g_ascii_isdigit(*text)) return FALSE;
  for (; *text != '\0'; text++) {
    if (*text == '.' && !in_fraction && value->type.kind == PS_DECIMAL) {
      in_fraction = TRUE;
      continue;
    }
    if (!g_ascii_isdigit(*text) || __builtin_mul_overflow(value->number, 10, &value->number) ||
        __builtin_add_overflow(value->number, sign * (*text - '0'), &value->number))
      return FALSE;
    if (in_fraction && ++value->type.scale > MAX_POWER_OF_TEN) return FALSE;
  }
  return TRUE;
}

gboolean ps_value_parse(PsKind kind, const char *text, PsValue *value) {
  *value = (PsValue){.type = {(guint8)kind, 0}, .number = 0};
  PsIsoTime time;
  char *end;
  switch (kind) {
    case PS_NULL:
      return *text == '\0';
    case PS_TEXT:
    case PS_JSON:
      value->text = text;
      return TRUE;
    case PS_INTEGER:
    case PS_DECIMAL:
      return parse_decimal(text, value);
    case PS_DOUBLE:
      value->real = g_ascii_strtod(text, &end);
      return end != text && *end == '\0' && isfinite(value->real);
    case PS_BOOLEAN:
      value->number = g_ascii_strcasecmp(text, "true") == 0;
      return value->number != 0 || g_ascii_strcasecmp(text, "false") == 0;
    case PS_DATE:
      if (!ps_iso_time_parse(text, &time) || time.has_time) return FALSE;
      value->number = time.wall / G_TIME_SPAN_DAY;
      return TRUE;
    case PS_TIMESTAMP:
      if (!ps_iso_time_parse(text, &time)) return FALSE;
      value->number = ps_iso_time_to_instant(&time, NULL);
      value->utc_offset_s = time.utc_offset_s;
      return TRUE;
    case PS_LIST:
      break;
  }
  return FALSE;
}

char *ps_text_normalize(const char *text) {
  if (g_str_is_ascii(text)) return g_strstrip(g_strdup(text));
  g_autofree char *composed = g_utf8_normalize(text, -1, G_NORMALIZE_NFC);
  GString *normal = g_string_new(NULL);
  gsize kept = 0;
  for (const char *at = composed; *at != '\0'; at = g_utf8_next_char(at)) {
    gunichar character = g_utf8_get_char(at);
    gboolean is_space = g_unichar_isspace(character);
    if (is_space && normal->len == 0) continue;
    gboolean is_no_break = character == 0x00A0 || character == 0x2007 || character == 0x202F;
    g_string_append_unichar(normal, is_no_break ? ' ' : character);
    if (!is_space) kept = normal->len;
  }
  return g_string_free(g_string_truncate(normal, kept), FALSE);
}
