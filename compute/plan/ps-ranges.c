#include "compute/plan/ps-ranges.h"

#include <float.h>
#include <math.h>

#include "compute/plan/ps-literal.h"
#include "storage/value/ps-datum.h"

enum { EXACT_POWERS_OF_TEN = 22 };

#define FARTHEST_KEY ((gint64)1 << 50) /* of doubles; up to it, neighbouring edges differ */
#define WIDEST ((PsInt128)1 << 70)

static gboolean is_time(PsType type) {
  return type.kind == PS_DATE || type.kind == PS_TIMESTAMP;
}

static gboolean has_ranges(PsType type) {
  return is_time(type) || ps_type_is_number(type);
}

static int count_ways(const PsFacetRequest *facet) {
  return (facet->edges != NULL) + (facet->interval != NULL) + (facet->buckets != PS_NOT_GIVEN);
}

gboolean ps_ranges_are_wanted(const PsFacetRequest *facet) {
  return count_ways(facet) > 0;
}

gboolean ps_ranges_need_interval(const PsFacetRequest *facet, const PsColumn *column) {
  return count_ways(facet) == 1 && facet->buckets >= PS_MIN_BUCKETS &&
         facet->buckets <= PS_MAX_BUCKETS && has_ranges(column->type);
}

static gboolean set_edges(PsRanges *ranges, const GPtrArray *texts, const PsColumn *column,
                          GError **error) {
  if (texts->len == 0 || texts->len > PS_MAX_EDGES)
    return ps_fail(error, texts->len == 0 ? PS_ERROR_INVALID_ARGUMENT : PS_ERROR_LIMIT,
                   "there are %u edges; give 1 to %d", texts->len, PS_MAX_EDGES);
  ranges->edges = g_array_new(FALSE, FALSE, sizeof(PsDatum));
  for (guint i = 0; i < texts->len; i++) {
    const char *text = texts->pdata[i];
    PsLiteral literal;
    if (!ps_literal_parse(text, column, ranges->zone, &literal, error)) return FALSE;
    PsDatum edge = {(gint64)literal.first};
    if (edge.ordinal != literal.first ||
        (column->type.kind == PS_DOUBLE && !isfinite(ps_ordinal_to_double(edge.ordinal))))
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                     "the edge %.100s is beyond every value; leave it out", text);
    if (i > 0 && edge.ordinal <= g_array_index(ranges->edges, PsDatum, i - 1).ordinal)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                     "no %s lies from the edge %.100s up to %.100s; give rising edges",
                     ps_type_name(column->type), (const char *)texts->pdata[i - 1], text);
    g_array_append_val(ranges->edges, edge);
  }
  return TRUE;
}

static PsTimeUnit finest_unit(PsType type) {
  return type.kind == PS_TIMESTAMP ? PS_UNIT_HOUR : PS_UNIT_DAY;
}

static gboolean set_unit(PsRanges *ranges, const char *text, GError **error) {
  for (ranges->unit = finest_unit(ranges->type); ranges->unit < PS_N_UNITS; ranges->unit++)
    if (g_ascii_strcasecmp(text, ps_time_unit_name(ranges->unit)) == 0) return TRUE;
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "a %s has no interval \"%.100s\"; give %sday, week, month, quarter or year",
                 ps_type_name(ranges->type), text,
                 ranges->type.kind == PS_TIMESTAMP ? "hour, " : "");
}

static gboolean set_double_width(PsRanges *ranges, double width) {
  ranges->width = 1;
  ranges->numerator = width;
  ranges->denominator = 1;
  for (guint exponent = 0; exponent <= EXACT_POWERS_OF_TEN; exponent++) {
    double power = (double)ps_power_of_ten(exponent);
    if (round(width * power) / power != width) continue;
    ranges->numerator = round(width * power);
    ranges->denominator = power;
    break;
  }
  return isnormal(width) && width > 0;
}

static gboolean set_width(PsRanges *ranges, const char *text, GError **error) {
  PsLiteral literal;
  gboolean is_number = ps_literal_parse_number(text, ranges->type.scale, &literal);
  if (ranges->type.kind == PS_DOUBLE)
    return (is_number && set_double_width(ranges, g_ascii_strtod(text, NULL))) ||
           ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "a double has no interval \"%.100s\"; give a number above 0", text);
  if (!is_number || literal.first != literal.last || literal.first <= 0 || literal.first > WIDEST)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "a column of type %s has no interval \"%.100s\"; give a number above 0 that it "
                   "can hold",
                   ps_type_name(ranges->type), text);
  ranges->width = literal.first;
  return TRUE;
}

static gboolean check_wish(const PsFacetRequest *facet, const PsColumn *column, GError **error) {
  if (count_ways(facet) > 1)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "edges, buckets and interval are three ways to cut ranges; give one");
  if (!has_ranges(column->type))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "only numbers, dates and times have ranges, and the column is %s; list its "
                   "values, or load it as a number",
                   ps_type_name(column->type));
  return facet->buckets == PS_NOT_GIVEN ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "buckets is %" G_GINT64_FORMAT "; give %d to %d",
                 facet->buckets, PS_MIN_BUCKETS, PS_MAX_BUCKETS);
}

PsRanges *ps_ranges_new(const PsFacetRequest *facet, const PsColumn *column, GTimeZone *zone,
                        GError **error) {
  if (!check_wish(facet, column, error)) return NULL;
  g_autoptr(PsRanges) ranges = g_new(PsRanges, 1);
  *ranges = (PsRanges){.type = column->type, .zone = zone};
  gboolean is_set = facet->edges != NULL    ? set_edges(ranges, facet->edges, column, error)
                    : is_time(column->type) ? set_unit(ranges, facet->interval, error)
                                            : set_width(ranges, facet->interval, error);
  return is_set ? g_steal_pointer(&ranges) : NULL;
}

void ps_ranges_free(PsRanges *ranges) {
  g_clear_pointer(&ranges->edges, g_array_unref);
  g_free(ranges);
}

static double double_start(const PsRanges *ranges, gint64 key) {
  return (double)key * ranges->numerator / ranges->denominator;
}

/* The quotient is only a guess: the edges that are shown decide. */
static gint64 find_double(const PsRanges *ranges, double real) {
  double guess = floor(real / (ranges->numerator / ranges->denominator));
  if (!(fabs(guess) < (double)FARTHEST_KEY))
    return guess < 0 ? -2 * FARTHEST_KEY : 2 * FARTHEST_KEY;
  gint64 key = (gint64)guess;
  while (double_start(ranges, key) > real) key--;
  while (double_start(ranges, key + 1) <= real) key++;
  return key;
}

gint64 ps_ranges_find(const PsRanges *ranges, gint64 ordinal) {
  if (ranges->unit != PS_UNIT_NONE)
    return ps_time_truncate(ordinal, ranges->type.kind == PS_TIMESTAMP, ranges->unit, ranges->zone);
  if (ranges->edges != NULL)
    return ps_data_seek(ranges->type, (const PsDatum *)ranges->edges->data, 0, ranges->edges->len,
                        (PsDatum){ordinal}, FALSE);
  if (ranges->type.kind == PS_DOUBLE) return find_double(ranges, ps_ordinal_to_double(ordinal));
  if (ranges->width > G_MAXINT64) return -(ordinal < 0);
  gint64 width = (gint64)ranges->width; /* a wide division is many times slower */
  return ordinal / width - (ordinal % width < 0);
}

gint64 ps_ranges_next(const PsRanges *ranges, gint64 key) {
  static const gint64 most_days[] = {[PS_UNIT_DAY] = 1,
                                     [PS_UNIT_WEEK] = 7,
                                     [PS_UNIT_MONTH] = 31,
                                     [PS_UNIT_QUARTER] = 92,
                                     [PS_UNIT_YEAR] = 366};
  if (ranges->unit == PS_UNIT_NONE) return key + 1;
  if (ranges->unit == PS_UNIT_HOUR)
    return ps_instant_truncate_to_hour(key + G_TIME_SPAN_HOUR, ranges->zone);
  return ps_date_truncate(key + most_days[ranges->unit], ranges->unit);
}

gboolean ps_ranges_can_show(const PsRanges *ranges, gint64 key) {
  return ranges->type.kind != PS_DOUBLE || ABS(key) < 2 * FARTHEST_KEY;
}

PsKind ps_ranges_kind(const PsRanges *ranges) {
  return ranges->unit > PS_UNIT_HOUR ? PS_DATE : ranges->type.kind;
}

PsValue ps_ranges_start(const PsRanges *ranges, gint64 key) {
  if (ranges->unit != PS_UNIT_NONE)
    return ps_value_from_ordinal((PsType){ps_ranges_kind(ranges), 0}, key, ranges->zone);
  if (ranges->edges != NULL)
    return key > 0 && key <= ranges->edges->len
               ? ps_datum_to_value(ranges->type, g_array_index(ranges->edges, PsDatum, key - 1),
                                   ranges->zone)
               : (PsValue){0};
  if (ranges->type.kind != PS_DOUBLE)
    return (PsValue){.type = ranges->type, .number = key * ranges->width};
  double start = double_start(ranges, key);
  return isfinite(start) ? ps_value_double(start) : (PsValue){0};
}

PsValue ps_ranges_end(const PsRanges *ranges, gint64 key) {
  if (ranges->width == 0 || ranges->type.kind == PS_DOUBLE)
    return ps_ranges_start(ranges, ps_ranges_next(ranges, key));
  /* The greatest integer has no next key. */
  return (PsValue){.type = ranges->type, .number = key * ranges->width + ranges->width};
}

static gboolean suffices(const PsRanges *ranges, const gint64 ends[2], gint64 n_buckets) {
  gint64 key = ps_ranges_find(ranges, ends[0]), last = ps_ranges_find(ranges, ends[1]);
  if (ranges->unit == PS_UNIT_NONE)
    return ps_ranges_can_show(ranges, key) && ps_ranges_can_show(ranges, last) &&
           (PsInt128)last - key < n_buckets;
  for (; key < last && n_buckets > 1; n_buckets--) key = ps_ranges_next(ranges, key);
  return key >= last;
}

static char *choose_unit(PsRanges ranges, const gint64 ends[2], gint64 n_buckets) {
  ranges.unit = finest_unit(ranges.type);
  while (ranges.unit < PS_UNIT_YEAR && !suffices(&ranges, ends, n_buckets)) ranges.unit++;
  return g_strdup(ps_time_unit_name(ranges.unit));
}

/* No interval below 10 to this power can do. */
static int least_exponent(PsType type, const gint64 ends[2]) {
  if (type.kind != PS_DOUBLE) return -type.scale;
  double half_span = ps_ordinal_to_double(ends[1]) / 2 - ps_ordinal_to_double(ends[0]) / 2;
  return half_span > 0 ? MAX((int)log10(half_span) - 4, DBL_MIN_10_EXP) : 0;
}

static char *choose_width(PsRanges ranges, const gint64 ends[2], gint64 n_buckets) {
  static const char *const round_numbers[] = {"1", "2", "2.5", "5"};
  for (int exponent = least_exponent(ranges.type, ends); exponent < DBL_MAX_10_EXP; exponent++) {
    for (gsize i = 0; i < G_N_ELEMENTS(round_numbers); i++) {
      g_autofree char *text = g_strdup_printf("%se%d", round_numbers[i], exponent);
      if (set_width(&ranges, text, NULL) && suffices(&ranges, ends, n_buckets))
        return g_steal_pointer(&text);
    }
  }
  return g_strdup_printf("1e%d", DBL_MAX_10_EXP);
}

static gint64 ordinal_of(const PsValue *value) {
  if (value->type.kind == PS_NULL) return 0;
  return value->type.kind == PS_DOUBLE ? ps_ordinal_from_double(value->real)
                                       : (gint64)value->number;
}

char *ps_ranges_choose_interval(const PsColumn *column, GTimeZone *zone, const PsValue *least,
                                const PsValue *greatest, gint64 n_buckets) {
  const gint64 ends[] = {ordinal_of(least), ordinal_of(greatest)};
  PsRanges ranges = {.type = column->type, .zone = zone};
  return (is_time(column->type) ? choose_unit : choose_width)(ranges, ends, n_buckets);
}
