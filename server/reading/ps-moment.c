#include "server/reading/ps-moment.h"

#include <math.h>
#include <string.h>
#include <time.h>

enum {
  SECONDS_A_DAY = 86400,
  SERIAL_OF_1970 = 25569,
  FIRST_TRUE_SERIAL = 61,
  LAST_SERIAL = 2958465
};

typedef struct {
  int year, month, day;
} Civil;

static gboolean take(const char **at, const char *expected) {
  gsize length = 0;
  for (; expected[length] != '\0'; length++) {
    char c = (*at)[length];
    if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != expected[length]) return FALSE;
  }
  *at += length;
  return TRUE;
}

/* Returns: how many digits it took, at most @most. */
static int take_digits(const char **at, int most, int *value) {
  int n_digits = 0;
  for (*value = 0; n_digits < most && g_ascii_isdigit(**at); n_digits++)
    *value = *value * 10 + (*(*at)++ - '0');
  return n_digits;
}

static gboolean take_month_name(const char **at, int *month) {
  static const char *const names[] = {"january",   "february", "march",    "april",
                                      "may",       "june",     "july",     "august",
                                      "september", "october",  "november", "december"};
  gsize length = 0;
  while (g_ascii_isalpha((*at)[length])) length++;
  for (int i = 0; length >= 3 && i < 12; i++) {
    if ((**at | 0x20) != names[i][0] || g_ascii_strncasecmp(*at, names[i], length) != 0) continue;
    *at += length;
    take(at, ".");
    *month = i + 1;
    return TRUE;
  }
  return FALSE;
}

/* Takes what parts the words of "4th March, 2025" and "04-Mar-25". */
static gboolean take_gap(const char **at) {
  (void)(take(at, "st") || take(at, "nd") || take(at, "rd") || take(at, "th"));
  return take(at, ", ") || take(at, ". ") || take(at, " ") || take(at, "-") || take(at, "/");
}

static gboolean take_year(const char **at, Civil *civil, PsMoment *moment) {
  int n_digits = take_digits(at, 4, &civil->year);
  moment->has_short_year = n_digits == 2;
  if (n_digits == 2) civil->year += civil->year < 69 ? 2000 : 1900;
  return n_digits == 2 || n_digits == 4;
}

static gboolean take_after_year(const char **at, Civil *civil) {
  if (take(at, "年"))
    return take_digits(at, 2, &civil->month) && take(at, "月") && take_digits(at, 2, &civil->day) &&
           take(at, "日");
  const char separator[] = {**at, '\0'};
  return (**at == '-' || **at == '/' || **at == '.') && take(at, separator) &&
         (take_digits(at, 2, &civil->month) || take_month_name(at, &civil->month)) &&
         take(at, separator) && take_digits(at, 2, &civil->day);
}

static gboolean take_date(const char **at, PsDateOrder order, Civil *civil, PsMoment *moment) {
  int first, second, n_digits = take_digits(at, 4, &first);
  *civil = (Civil){.year = first, .day = first};
  if (n_digits == 4) return take_after_year(at, civil);
  if (n_digits == 3) return FALSE;
  if (n_digits == 0)
    return take_month_name(at, &civil->month) && take_gap(at) && take_digits(at, 2, &civil->day) &&
           take_gap(at) && take_year(at, civil, moment);

  const char separator[] = {**at, '\0'};
  if (**at == '\0' || strchr("/-.", **at) == NULL || !g_ascii_isdigit((*at)[1]))
    return take_gap(at) && take_month_name(at, &civil->month) && take_gap(at) &&
           take_year(at, civil, moment);
  if (!(take(at, separator) && take_digits(at, 2, &second) && take(at, separator) &&
        take_year(at, civil, moment)))
    return FALSE;
  moment->is_dotted = *separator == '.';
  moment->needs_order = !moment->is_dotted;
  gboolean is_swapped = moment->is_dotted ? order == PS_MONTH_ALWAYS_FIRST : order != PS_DAY_FIRST;
  civil->day = is_swapped ? second : first;
  civil->month = is_swapped ? first : second;
  /* 1.2.10 and 20-11-05 are versions and bank codes as often as dates. */
  return !moment->has_short_year || *separator == '/';
}

static gboolean take_fraction(const char **at, int *microseconds, PsMoment *moment) {
  int n_digits = take_digits(at, 6, microseconds), rest;
  for (int i = n_digits; i < 6; i++) *microseconds *= 10;
  take_digits(at, 3, &rest);
  moment->has_nanoseconds = rest != 0;
  return n_digits > 0;
}

static gboolean take_offset(const char **at, PsIsoTime *time) {
  take(at, " ");
  time->has_offset = take(at, "z") || take(at, "utc") || take(at, "gmt");
  int sign = take(at, "+") ? 1 : take(at, "-") ? -1 : 0, hours, minutes = 0, seconds = 0;
  if (sign == 0) return TRUE;
  if (take_digits(at, 2, &hours) != 2) return FALSE;
  if ((take(at, ":") || **at != '\0') && take_digits(at, 2, &minutes) != 2) return FALSE;
  if (take(at, ":") && take_digits(at, 2, &seconds) != 2)
    return FALSE; /* as local mean times have */
  time->has_offset = TRUE;
  time->utc_offset_s = sign * (hours * 3600 + minutes * 60 + seconds);
  return hours < 24 && minutes < 60 && seconds < 60;
}

static gboolean take_clock(const char **at, PsMoment *moment) {
  int hour, minute, second = 0, microseconds = 0;
  if (!take_digits(at, 2, &hour) || !take(at, ":") || take_digits(at, 2, &minute) != 2)
    return FALSE;
  if (take(at, ":")) {
    if (take_digits(at, 2, &second) != 2) return FALSE;
    if ((take(at, ".") || take(at, ",")) && !take_fraction(at, &microseconds, moment)) return FALSE;
  }
  take(at, " ");
  gboolean is_afternoon = take(at, "pm");
  if (is_afternoon || take(at, "am")) {
    if (hour < 1 || hour > 12) return FALSE;
    hour = hour % 12 + (is_afternoon ? 12 : 0);
  }
  moment->time.has_time = TRUE;
  moment->time.wall += (gint64)((hour * 60 + minute) * 60 + second) * G_USEC_PER_SEC + microseconds;
  return hour < 24 && minute < 60 && second < 60 && take_offset(at, &moment->time);
}

static gboolean set_date(Civil civil, PsMoment *moment) {
  gint64 date;
  if (!ps_date_from_civil(civil.year, civil.month, civil.day, &date)) return FALSE;
  moment->time.wall = date * G_TIME_SPAN_DAY;
  return TRUE;
}

gboolean ps_moment_parse(const char *text, PsDateOrder order, PsMoment *moment) {
  *moment = (PsMoment){0};
  Civil civil;
  if (!take_date(&text, order, &civil, moment) || !set_date(civil, moment)) return FALSE;
  if (*text == '\0') return TRUE;
  return (take(&text, "t") || take(&text, " ") || take(&text, ", ")) && take_clock(&text, moment) &&
         *text == '\0';
}

static gboolean has_field(const char *pattern, const char *letters) {
  for (const char *at = strchr(pattern, '%'); at != NULL && at[1] != '\0'; at = strchr(at + 2, '%'))
    if (strchr(letters, at[1]) != NULL) return TRUE;
  return FALSE;
}

gboolean ps_moment_parse_pattern(const char *text, const char *pattern, PsMoment *moment) {
  struct tm fields = {.tm_mday = 1};
  const char *end = strptime(text, pattern, &fields);
  if (end == NULL || *end != '\0') return FALSE;
  /* strptime() would take the invoice 536365 for the 5th of June 5363, and 3/4/25 for the year 25.
   */
  char again[32];
  if (text[strspn(text, "0123456789")] == '\0' &&
      (strftime(again, sizeof again, pattern, &fields) == 0 || !g_str_equal(again, text)))
    return FALSE;
  if (fields.tm_year + 1900 < 100) return FALSE;

  *moment = (PsMoment){.time = {.has_time = has_field(pattern, "HIRTr"),
                                .has_offset = has_field(pattern, "z"),
                                .utc_offset_s = (gint32)fields.tm_gmtoff}};
  if (!set_date((Civil){fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday}, moment))
    return FALSE;
  moment->time.wall +=
      (gint64)((fields.tm_hour * 60 + fields.tm_min) * 60 + fields.tm_sec) * G_USEC_PER_SEC;
  return TRUE;
}

gboolean ps_moment_parse_compact(const char *text, PsMoment *moment) {
  *moment = (PsMoment){0};
  int digits;
  return take_digits(&text, 8, &digits) == 8 && *text == '\0' &&
         set_date((Civil){digits / 10000, digits / 100 % 100, digits % 100}, moment);
}

gboolean ps_moment_from_serial(double days, PsMoment *moment) {
  /* Spreadsheets count a 29 February 1900, so earlier serials are a day out. */
  if (!(days >= FIRST_TRUE_SERIAL && days <= LAST_SERIAL)) return FALSE;
  gint64 seconds = llround((days - SERIAL_OF_1970) * SECONDS_A_DAY);
  *moment = (PsMoment){.time = {.wall = seconds * G_USEC_PER_SEC, .has_time = days != floor(days)}};
  return TRUE;
}
