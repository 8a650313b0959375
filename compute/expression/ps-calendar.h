/* The parts of dates and times that SQL names, on top of ps-time.h. Threads: any. */
#pragma once
#include "storage/value/ps-time.h"
#include "storage/value/ps-value.h"

/* Whether it is in the years 1 to 9999; an instant, in UTC or in @zone. */
gboolean ps_date_is_in_range(PsInt128 date);
gboolean ps_instant_is_in_range(PsInt128 instant, GTimeZone *zone);

/* Like ps_iso_time_parse(), but it allows spaces at the ends, "/" in the date, and fields that have
 * one digit. */
gboolean ps_time_read(const char *text, PsIsoTime *time);

typedef enum {
  /* Units, by which a time can be truncated, moved and measured. */
  PS_PART_MICROSECOND,
  PS_PART_MILLISECOND,
  PS_PART_SECOND,
  PS_PART_MINUTE,
  PS_PART_HOUR,
  PS_PART_DAY,
  PS_PART_WEEK,
  PS_PART_MONTH,
  PS_PART_QUARTER,
  PS_PART_YEAR,
  /* These can only be read. */
  PS_PART_DOW,
  PS_PART_ISODOW,
  PS_PART_DOY,
  PS_PART_ISOYEAR,
  PS_PART_EPOCH,
  PS_N_PARTS,
} PsTimePart;

/* Static. */
const char *ps_time_part_name(PsTimePart part);
/* In any case, and in the plural too. */
gboolean ps_time_part_parse(const char *name, PsTimePart *part);

/* A date, which is its own midnight, or an instant as a clock in some zone shows it. */
typedef struct {
  gint64 date, time_us;
  gint32 utc_offset_s;
} PsWallTime;

PsWallTime ps_wall_time(gint64 time, gboolean is_instant, GTimeZone *zone);

/* Any but the epoch. Weeks are ISO's, and parts of a second include the seconds. */
gint64 ps_wall_time_part(PsWallTime wall, PsTimePart part);

/* The same day of the month or, if it has none, its last. Returns FALSE if that is out of range. */
gboolean ps_date_add_months(gint64 date, PsInt128 n_months, gint64 *moved);
gint64 ps_date_last_of_month(gint64 date);
