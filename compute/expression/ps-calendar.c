#include "compute/expression/ps-calendar.h"

enum { FIRST_DATE = -719162, LAST_DATE = 2932896, MAX_MONTHS = 12 * 10000, MAX_TIME_BYTES = 64 };

gboolean ps_date_is_in_range(PsInt128 date) {
  return date >= FIRST_DATE && date <= LAST_DATE;
}

gboolean ps_instant_is_in_range(PsInt128 instant, GTimeZone *zone) {
  if (instant >= FIRST_DATE * G_TIME_SPAN_DAY && instant < (LAST_DATE + 1) * G_TIME_SPAN_DAY)
    return TRUE;
  return ABS(instant) < G_MAXINT64 / 2 &&
         ps_date_is_in_range(ps_instant_to_date((gint64)instant, zone));
}

gboolean ps_time_read(const char *text, PsIsoTime *time) {
  if (ps_iso_time_parse(text, time)) return TRUE;
  while (g_ascii_isspace(*text)) text++;
  gsize length = strlen(text), n = 0;
  while (length > 0 && g_ascii_isspace(text[length - 1])) length--;
  if (length > MAX_TIME_BYTES) return FALSE;
  char iso[2 * MAX_TIME_BYTES + 1];
  for (gsize i = 0; i < length; i++) {
    gboolean begins_field = i > 0 && strchr("-/ T:+", text[i - 1]) != NULL;
    if (begins_field && g_ascii_isdigit(text[i]) && !g_ascii_isdigit(text[i + 1])) iso[n++] = '0';
    iso[n] = text[i] == '/' && n < strlen("YYYY-MM-") ? '-' : text[i];
    n++;
  }
  iso[n] = '\0';
  return ps_iso_time_parse(iso, time);
}

static const char *const part_names[PS_N_PARTS][2] = {
    {"microsecond", "us"},
    {"millisecond", "ms"},
    {"second", "sec"},
    {"minute", "min"},
    {"hour"},
    {"day", "dayofmonth"},
    {"week", "weekofyear"},
    {"month"},
    {"quarter"},
    {"year"},
    {"dow", "dayofweek"},
    {"isodow"},
    {"doy", "dayofyear"},
    {"isoyear"},
    {"epoch"},
};

const char *ps_time_part_name(PsTimePart part) {
  return part_names[part][0];
}

static gboolean is_called(const char *given, const char *name) {
  if (name == NULL || g_ascii_strncasecmp(given, name, strlen(name)) != 0) return FALSE;
  given += strlen(name);
  return *given == '\0' || g_ascii_strcasecmp(given, "s") == 0;
}

gboolean ps_time_part_parse(const char *name, PsTimePart *part) {
  for (*part = 0; *part < PS_N_PARTS; ++*part)
    if (is_called(name, part_names[*part][0]) || is_called(name, part_names[*part][1])) return TRUE;
  return FALSE;
}

PsWallTime ps_wall_time(gint64 time, gboolean is_instant, GTimeZone *zone) {
  if (!is_instant) return (PsWallTime){.date = time};
  gint32 offset_s = ps_instant_offset_s(time, zone);
  gint64 wall = time + offset_s * G_TIME_SPAN_SECOND, date = ps_instant_to_date(wall, NULL);
  return (PsWallTime){date, wall - date * G_TIME_SPAN_DAY, offset_s};
}

/* The calendar repeats every 400 years. GDate gets a date that much later, since a zone's offset
 * can push one out of year 1. */
enum {
  SHIFT_YEARS = 400,
  SHIFT_DAYS = 146097,
  JULIAN_OF_SHIFTED_1970 = 1 - FIRST_DATE + SHIFT_DAYS
};

static GDate shifted(gint64 date) {
  GDate civil;
  g_date_clear(&civil, 1);
  g_date_set_julian(&civil, (guint32)(date + JULIAN_OF_SHIFTED_1970));
  return civil;
}

static gint64 date_part(gint64 date, PsTimePart part) {
  GDate civil = shifted(date);
  switch (part) {
    case PS_PART_DAY:
      return g_date_get_day(&civil);
    case PS_PART_WEEK:
      return g_date_get_iso8601_week_of_year(&civil);
    case PS_PART_MONTH:
      return g_date_get_month(&civil);
    case PS_PART_QUARTER:
      return (g_date_get_month(&civil) + 2) / 3;
    case PS_PART_DOW:
      return g_date_get_weekday(&civil) % 7;
    case PS_PART_ISODOW:
      return g_date_get_weekday(&civil);
    case PS_PART_DOY:
      return g_date_get_day_of_year(&civil);
    case PS_PART_ISOYEAR:
      return date_part(date + G_DATE_THURSDAY - g_date_get_weekday(&civil), PS_PART_YEAR);
    default:
      return g_date_get_year(&civil) - SHIFT_YEARS;
  }
}

gint64 ps_wall_time_part(PsWallTime wall, PsTimePart part) {
  switch (part) {
    case PS_PART_MICROSECOND:
      return wall.time_us % G_TIME_SPAN_MINUTE;
    case PS_PART_MILLISECOND:
      return wall.time_us % G_TIME_SPAN_MINUTE / G_TIME_SPAN_MILLISECOND;
    case PS_PART_SECOND:
      return wall.time_us % G_TIME_SPAN_MINUTE / G_TIME_SPAN_SECOND;
    case PS_PART_MINUTE:
      return wall.time_us % G_TIME_SPAN_HOUR / G_TIME_SPAN_MINUTE;
    case PS_PART_HOUR:
      return wall.time_us / G_TIME_SPAN_HOUR;
    default:
      return date_part(wall.date, part);
  }
}

gboolean ps_date_add_months(gint64 date, PsInt128 n_months, gint64 *moved) {
  if (ABS(n_months) > MAX_MONTHS) return FALSE;
  GDate civil = shifted(date);
  int months = (g_date_get_year(&civil) - SHIFT_YEARS) * 12 + (int)g_date_get_month(&civil) - 1 +
               (int)n_months;
  if (!ps_date_from_civil(months / 12, months % 12 + 1, 1, moved)) return FALSE;
  *moved = MIN(*moved + g_date_get_day(&civil) - 1, ps_date_last_of_month(*moved));
  return TRUE;
}

gint64 ps_date_last_of_month(gint64 date) {
  GDate civil = shifted(date);
  return date - g_date_get_day(&civil) +
         g_date_get_days_in_month(g_date_get_month(&civil), g_date_get_year(&civil));
}
