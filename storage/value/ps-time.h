/* The calendar, for years 1 to 9999. Dates are days, and instants microseconds, from 1970.
 * A wall time is what a clock in some zone shows, counted as if that zone were UTC.
 * Threads: any. Every @zone may be NULL, for UTC. */
#pragma once
#include <glib.h>

typedef enum {
  PS_UNIT_NONE,
  PS_UNIT_HOUR,
  PS_UNIT_DAY,
  PS_UNIT_WEEK,
  PS_UNIT_MONTH,
  PS_UNIT_QUARTER,
  PS_UNIT_YEAR,
  PS_N_UNITS,
} PsTimeUnit;

/* "hour", "day" and so on; static. */
const char *ps_time_unit_name(PsTimeUnit unit);

/* Returns FALSE if there is no such day. */
gboolean ps_date_from_civil(int year, int month, int day, gint64 *date);

/* The first day of @date's week (a Monday), month, quarter or year; @date itself for other units.
 */
gint64 ps_date_truncate(gint64 date, PsTimeUnit unit);

gint32 ps_instant_offset_s(gint64 instant, GTimeZone *zone);
gint64 ps_instant_to_date(gint64 instant, GTimeZone *zone);
gint64 ps_instant_truncate_to_hour(gint64 instant, GTimeZone *zone);

/* The first instant of the hour, or else the first date of the @unit, in which @time lies. */
gint64 ps_time_truncate(gint64 time, gboolean is_instant, PsTimeUnit unit, GTimeZone *zone);

/* A wall time that occurs twice is its first occurrence; one that is skipped is read with the
 * offset from before the change. So the instant of a date's midnight is always its first. */
gint64 ps_instant_from_wall(gint64 wall, GTimeZone *zone);

/* Clocks that go back across midnight show a date again after the next has begun. */
typedef struct {
  gboolean occurs;
  gint64 first, last; /* instants, both included */
} PsRelapse;

/* @midnight is the first instant of a date. */
PsRelapse ps_relapse_after(gint64 midnight, GTimeZone *zone);

typedef struct {
  gint64 wall;
  gboolean has_time, has_offset;
  gint32 utc_offset_s;
} PsIsoTime;

/* Reads YYYY-MM-DD, then optionally "T" or a space and HH:MM[:SS[.ffffff]], then optionally Z,
 * +HH, +HHMM or +HH:MM. */
gboolean ps_iso_time_parse(const char *text, PsIsoTime *time);

/* The instant that @time names; @zone applies unless it has an offset of its own. */
gint64 ps_iso_time_to_instant(const PsIsoTime *time, GTimeZone *zone);

void ps_date_append(gint64 date, GString *out);
void ps_instant_append(gint64 instant, gint32 utc_offset_s, GString *out);
