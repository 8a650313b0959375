#include "storage/value/ps-time.h"

enum { JULIAN_DAY_OF_1970 = 719163, MAX_YEAR = 9999, DAYS_IN_400_YEARS = 146097 };

static gint64 floor_divide(gint64 dividend, gint64 divisor) {
  return dividend / divisor - (dividend % divisor < 0);
}

/* A damaged date or instant may be any number. This leaves room for arithmetic on it. */
static gint64 tame(gint64 ordinal) {
  return CLAMP(ordinal, G_MININT64 / 2, G_MAXINT64 / 2);
}

const char *ps_time_unit_name(PsTimeUnit unit) {
  static const char *const names[] = {"", "hour", "day", "week", "month", "quarter", "year"};
  G_STATIC_ASSERT(G_N_ELEMENTS(names) == PS_N_UNITS);
  return names[unit];
}

gboolean ps_date_from_civil(int year, int month, int day, gint64 *date) {
  if (year < 1 || year > MAX_YEAR || month < 1 || month > 12 || day < 1 || day > 31 ||
      !g_date_valid_dmy((GDateDay)day, (GDateMonth)month, (GDateYear)year))
    return FALSE;
  GDate civil;
  g_date_clear(&civil, 1);
  g_date_set_dmy(&civil, (GDateDay)day, (GDateMonth)month, (GDateYear)year);
  *date = (gint64)g_date_get_julian(&civil) - JULIAN_DAY_OF_1970;
  return TRUE;
}

/* The calendar repeats every 400 years, weekdays included. Working in one such cycle keeps GDate
 * in range when a zone's offset pushes a date out of year 1. */
static GDate civil_in_cycle(gint64 date, gint64 *years_to_add) {
  date = tame(date);
  gint64 cycles = floor_divide(date, DAYS_IN_400_YEARS);
  GDate civil;
  g_date_clear(&civil, 1);
  g_date_set_julian(&civil, (guint32)(date - cycles * DAYS_IN_400_YEARS + JULIAN_DAY_OF_1970));
  *years_to_add = cycles * 400;
  return civil;
}

gint64 ps_date_truncate(gint64 date, PsTimeUnit unit) {
  date = tame(date);
  gint64 years;
  GDate civil = civil_in_cycle(date, &years);
  if (unit == PS_UNIT_WEEK) return date - (g_date_get_weekday(&civil) - G_DATE_MONDAY);
  if (unit < PS_UNIT_MONTH) return date;
  guint n_months = unit == PS_UNIT_MONTH ? 1 : unit == PS_UNIT_QUARTER ? 3 : 12;
  GDate first = civil;
  g_date_set_day(&first, 1);
  g_date_subtract_months(&first, (g_date_get_month(&civil) - G_DATE_JANUARY) % n_months);
  return date - g_date_days_between(&first, &civil);
}

gint32 ps_instant_offset_s(gint64 instant, GTimeZone *zone) {
  if (zone == NULL) return 0;
  gint64 seconds = floor_divide(instant, G_TIME_SPAN_SECOND);
  return g_time_zone_get_offset(zone,
                                g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, seconds));
}

static gint64 wall_of(gint64 instant, GTimeZone *zone) {
  return tame(instant) + ps_instant_offset_s(instant, zone) * G_TIME_SPAN_SECOND;
}

gint64 ps_instant_to_date(gint64 instant, GTimeZone *zone) {
  return floor_divide(wall_of(instant, zone), G_TIME_SPAN_DAY);
}

gint64 ps_instant_truncate_to_hour(gint64 instant, GTimeZone *zone) {
  gint64 wall = wall_of(instant, zone);
  return instant - (wall - floor_divide(wall, G_TIME_SPAN_HOUR) * G_TIME_SPAN_HOUR);
}

gint64 ps_time_truncate(gint64 time, gboolean is_instant, PsTimeUnit unit, GTimeZone *zone) {
  if (unit == PS_UNIT_HOUR) return ps_instant_truncate_to_hour(time, zone);
  return ps_date_truncate(is_instant ? ps_instant_to_date(time, zone) : time, unit);
}

gint64 ps_instant_from_wall(gint64 wall, GTimeZone *zone) {
  if (zone == NULL) return wall;
  gint64 early = wall - ps_instant_offset_s(wall - G_TIME_SPAN_DAY, zone) * G_TIME_SPAN_SECOND;
  if (wall_of(early, zone) == wall) return early;
  gint64 late = wall - ps_instant_offset_s(wall + G_TIME_SPAN_DAY, zone) * G_TIME_SPAN_SECOND;
  return wall_of(late, zone) == wall ? late : early;
}

PsRelapse ps_relapse_after(gint64 midnight, GTimeZone *zone) {
  gint64 date = ps_instant_to_date(midnight, zone);
  gint32 later_offset_s = ps_instant_offset_s(tame(midnight) + G_TIME_SPAN_DAY, zone);
  gint64 last = date * G_TIME_SPAN_DAY - later_offset_s * G_TIME_SPAN_SECOND - 1, first = last;
  if (last < midnight || ps_instant_to_date(last, zone) >= date) return (PsRelapse){0};
  for (gint64 before = midnight; before + 1 < first;) {
    gint64 middle = before + (first - before) / 2;
    if (ps_instant_to_date(middle, zone) < date)
      first = middle;
    else
      before = middle;
  }
  return (PsRelapse){TRUE, first, last};
}

static gboolean take_digits(const char **text, int n_digits, int *number) {
  *number = 0;
  for (int i = 0; i < n_digits; i++, ++*text) {
    if (!g_ascii_isdigit(**text)) return FALSE;
    *number = *number * 10 + (**text - '0');
  }
  return TRUE;
}

static gboolean take(const char **text, char expected) {
  if (**text != expected) return FALSE;
  ++*text;
  return TRUE;
}

static gboolean take_time_of_day(const char **text, gint64 *time_us) {
  int hour, minute, second = 0;
  if (!take_digits(text, 2, &hour) || !take(text, ':') || !take_digits(text, 2, &minute))
    return FALSE;
  *time_us = 0;
  if (take(text, ':')) {
    if (!take_digits(text, 2, &second)) return FALSE;
    if (take(text, '.')) {
      if (!g_ascii_isdigit(**text)) return FALSE;
      for (gint64 unit = G_TIME_SPAN_SECOND / 10; g_ascii_isdigit(**text); ++*text, unit /= 10) {
        if (unit == 0 && **text != '0') return FALSE; /* finer than is stored */
        *time_us += (**text - '0') * unit;
      }
    }
  }
  *time_us += hour * G_TIME_SPAN_HOUR + minute * G_TIME_SPAN_MINUTE + second * G_TIME_SPAN_SECOND;
  return hour < 24 && minute < 60 && second < 60;
}

static gboolean take_offset(const char **text, gint32 *offset_s) {
  if (take(text, 'Z')) return TRUE;
  int sign = take(text, '-') ? -1 : 1, hours, minutes = 0, seconds = 0;
  if ((sign > 0 && !take(text, '+')) || !take_digits(text, 2, &hours)) return FALSE;
  if ((take(text, ':') || **text != '\0') && !take_digits(text, 2, &minutes)) return FALSE;
  if (take(text, ':') && !take_digits(text, 2, &seconds)) return FALSE; /* local mean times */
  *offset_s = sign * (hours * 3600 + minutes * 60 + seconds);
  return hours < 24 && minutes < 60 && seconds < 60;
}

gboolean ps_iso_time_parse(const char *text, PsIsoTime *time) {
  int year, month, day;
  gint64 date, time_us = 0;
  *time = (PsIsoTime){0};
  if (!take_digits(&text, 4, &year) || !take(&text, '-') || !take_digits(&text, 2, &month) ||
      !take(&text, '-') || !take_digits(&text, 2, &day) ||
      !ps_date_from_civil(year, month, day, &date))
    return FALSE;
  time->has_time = take(&text, 'T') || take(&text, ' ');
  if (time->has_time && !take_time_of_day(&text, &time_us)) return FALSE;
  time->has_offset = time->has_time && *text != '\0';
  if (time->has_offset && !take_offset(&text, &time->utc_offset_s)) return FALSE;
  time->wall = date * G_TIME_SPAN_DAY + time_us;
  return *text == '\0';
}

gint64 ps_iso_time_to_instant(const PsIsoTime *time, GTimeZone *zone) {
  return time->has_offset ? time->wall - time->utc_offset_s * G_TIME_SPAN_SECOND
                          : ps_instant_from_wall(time->wall, zone);
}

void ps_date_append(gint64 date, GString *out) {
  gint64 years;
  GDate civil = civil_in_cycle(date, &years);
  g_string_append_printf(out, "%04d-%02d-%02d", (int)(g_date_get_year(&civil) + years),
                         (int)g_date_get_month(&civil), g_date_get_day(&civil));
}

void ps_instant_append(gint64 instant, gint32 utc_offset_s, GString *out) {
  gint64 wall = tame(instant) + utc_offset_s * G_TIME_SPAN_SECOND;
  gint64 date = floor_divide(wall, G_TIME_SPAN_DAY), time_us = wall - date * G_TIME_SPAN_DAY;
  int second = (int)(time_us / G_TIME_SPAN_SECOND), fraction = (int)(time_us % G_TIME_SPAN_SECOND);
  ps_date_append(date, out);
  g_string_append_printf(out, "T%02d:%02d:%02d", second / 3600, second / 60 % 60, second % 60);
  if (fraction % 1000 != 0)
    g_string_append_printf(out, ".%06d", fraction);
  else if (fraction != 0)
    g_string_append_printf(out, ".%03d", fraction / 1000);

  int offset = ABS(utc_offset_s);
  if (offset == 0)
    g_string_append_c(out, 'Z');
  else
    g_string_append_printf(out, "%c%02d:%02d", utc_offset_s < 0 ? '-' : '+', offset / 3600,
                           offset / 60 % 60);
  if (offset % 60 != 0) g_string_append_printf(out, ":%02d", offset % 60);
}
