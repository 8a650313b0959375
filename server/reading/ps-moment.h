/* Dates and times as people write them: 2025-03-04T13:05Z, 2025/3/4, 04.03.2025, Mar 4, 2025.
 * Threads: any. */
#pragma once
#include "storage/value/ps-time.h"

typedef struct {
  PsIsoTime time;
  gboolean needs_order;     /* it begins with two small numbers, as 03/04/2025 does */
  gboolean is_dotted;       /* or with two as in 03.04.2025, which needs no order */
  gboolean has_short_year;  /* read as 1969 to 2068 */
  gboolean has_nanoseconds; /* which were dropped */
} PsMoment;

typedef enum {
  PS_DAY_FIRST,
  PS_MONTH_FIRST, /* but for dotted dates, in which hardly anyone puts it first */
  PS_MONTH_ALWAYS_FIRST,
} PsDateOrder;

/* Reads the common spellings. */
gboolean ps_moment_parse(const char *text, PsDateOrder order, PsMoment *moment);

/* Reads @text by the strptime() @pattern. */
gboolean ps_moment_parse_pattern(const char *text, const char *pattern, PsMoment *moment);

/* Reads 20250304. */
gboolean ps_moment_parse_compact(const char *text, PsMoment *moment);

/* Reads a spreadsheet's count of days from 1899-12-30, to the nearest second. */
gboolean ps_moment_from_serial(double days, PsMoment *moment);
