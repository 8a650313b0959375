#include "compute/plan/ps-literal.h"

#include "storage/value/ps-time.h"

enum { MAX_EXPONENT = 1 << 24 };

#define DIGITS "0123456789"
#define BEYOND_ORDINALS ((PsInt128)1 << 100)

static gboolean parse_exponent(const char *text, gint64 *exponent) {
  *exponent = 0;
  return *text == '\0' ||
         (g_ascii_tolower(*text) == 'e' &&
          g_ascii_string_to_signed(text + 1, 10, -MAX_EXPONENT, MAX_EXPONENT, exponent, NULL));
}

gboolean ps_literal_parse_number(const char *text, guint scale, PsLiteral *literal) {
  gboolean is_negative = *text == '-';
  text += *text == '-' || *text == '+';
  gsize n_whole = strspn(text, DIGITS), has_point = text[n_whole] == '.';
  gsize n_fraction = has_point ? strspn(text + n_whole + 1, DIGITS) : 0;
  const char *end = text + n_whole + has_point + n_fraction;
  gint64 exponent;
  if (n_whole + n_fraction == 0 || !parse_exponent(end, &exponent)) return FALSE;

  gint64 n_kept = (gint64)n_whole + exponent + scale; /* digits before the scaled point */
  PsInt128 magnitude = 0;
  gboolean has_rest = FALSE;
  for (; text < end; text++) {
    if (*text == '.') continue;
    if (n_kept-- > 0)
      magnitude = MIN(magnitude * 10 + (*text - '0'), BEYOND_ORDINALS);
    else
      has_rest |= *text != '0';
  }
  for (; n_kept > 0 && magnitude != 0 && magnitude < BEYOND_ORDINALS; n_kept--) magnitude *= 10;
  *literal = is_negative ? (PsLiteral){-magnitude, -magnitude - has_rest}
                         : (PsLiteral){magnitude + has_rest, magnitude};
  return TRUE;
}

static gboolean parse_double(const char *text, PsLiteral *literal) {
  if (!ps_literal_parse_number(text, 0, literal)) return FALSE;
  literal->first = literal->last = ps_ordinal_from_double(g_ascii_strtod(text, NULL));
  return TRUE;
}

static gboolean parse_boolean(const char *text, PsLiteral *literal) {
  static const char *const spellings[] = {"false", "true", "no", "yes", "0", "1"};
  for (gsize i = 0; i < G_N_ELEMENTS(spellings); i++) {
    if (g_ascii_strcasecmp(text, spellings[i]) != 0) continue;
    literal->first = literal->last = i % 2;
    return TRUE;
  }
  return FALSE;
}

static gboolean parse_time(const char *text, PsKind kind, GTimeZone *zone, PsLiteral *literal) {
  PsIsoTime time;
  if (!ps_iso_time_parse(text, &time)) return FALSE;
  gint64 instant = ps_iso_time_to_instant(&time, zone);
  literal->first = literal->last = instant;
  if (kind == PS_DATE)
    literal->first = literal->last =
        time.has_offset ? ps_instant_to_date(instant, zone) : ps_instant_to_date(time.wall, NULL);
  else if (!time.has_time)
    literal->last = ps_instant_from_wall(time.wall + G_TIME_SPAN_DAY, zone) - 1;
  return TRUE;
}

gboolean ps_literal_parse(const char *text, const PsColumn *column, GTimeZone *zone,
                          PsLiteral *literal, GError **error) {
  const char *remedy = "write a number such as 1234.5, without separators or units";
  gboolean is_read;
  switch (column->type.kind) {
    case PS_DOUBLE:
      is_read = parse_double(text, literal);
      break;
    case PS_BOOLEAN:
      is_read = parse_boolean(text, literal);
      remedy = "write true or false";
      break;
    case PS_DATE:
    case PS_TIMESTAMP:
      is_read = parse_time(text, column->type.kind, zone, literal);
      remedy = "write a date such as \"2025-11-14\" or a time such as \"2025-11-14T08:30:00Z\"";
      break;
    default:
      is_read = ps_literal_parse_number(text, column->type.scale, literal);
  }
  return is_read || ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                            "column \"%s\" is %s, so it cannot be compared with \"%.100s\"; %s",
                            column->name, ps_type_name(column->type), text, remedy);
}
