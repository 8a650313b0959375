#include "server/load/ps-evidence.h"

#include <math.h>

#include "server/load/ps-monitor.h"
#include "storage/value/ps-words.h"

#define BIT(trait) (1u << PS_TRAIT_##trait)
G_STATIC_ASSERT(PS_N_TRAITS <= 32);

#define SATURATED ((PsInt128)1 << 120)
#define SIXTEEN_DIGITS G_GUINT64_CONSTANT(1000000000000000)

static void widen_range(PsRange *range, const PsRange *more) {
  range->needed_scale = MAX(range->needed_scale, more->needed_scale);
  range->written_scale = MAX(range->written_scale, more->written_scale);
  if (!more->has_any) return;
  range->least = range->has_any ? MIN(range->least, more->least) : more->least;
  range->most = range->has_any ? MAX(range->most, more->most) : more->most;
  range->has_any = TRUE;
}

static PsRange range_of(const PsNumber *number) {
  PsRange range = {.needed_scale = ps_number_needed_scale(number)};
  range.written_scale = number->has_exponent ? range.needed_scale : number->scale;
  range.has_any = range.needed_scale <= PS_MAX_SCALE;
  if (range.has_any && !ps_number_scale(number, PS_MAX_SCALE, &range.least))
    range.least = number->is_negative ? -SATURATED : SATURATED;
  range.most = range.least;
  return range;
}

static gboolean is_in_double_range(const PsNumber *number) {
  double real = ps_number_to_double(number);
  return isfinite(real) && (real != 0 || number->digits == 0);
}

/* Printing a double is slow, so it is spared where the answer is known or makes no difference. */
static guint32 traits_of_many_digits(const PsNumber *number) {
  if (ps_number_outgrows_double(number))
    return ps_number_survives_double(number) ? 0 : BIT(MANY_DIGITS) | BIT(BEYOND_DOUBLE);
  int scale = ps_number_needed_scale(number);
  return scale == 0 || scale > PS_MAX_SCALE || ps_number_survives_double(number) ? 0
                                                                                 : BIT(MANY_DIGITS);
}

static guint32 traits_of_magnitude(const PsNumber *number, PsTally *tally) {
  guint32 traits = number->is_padded ? BIT(PADDED) : 0;
  if (number->has_exponent)
    traits |= is_in_double_range(number) ? BIT(EXPONENT) : BIT(BEYOND_DOUBLE);
  else if (number->digits >= SIXTEEN_DIGITS && tally->counts[PS_TRAIT_BEYOND_DOUBLE] == 0)
    traits |= traits_of_many_digits(number);
  if (number->currency == 0) return traits;
  if (tally->currency == 0) tally->currency = number->currency;
  return traits | (number->currency == tally->currency ? BIT(CURRENCY) : BIT(OTHER_CURRENCY));
}

static guint32 traits_of_exponent(const char *cell) {
  const char *text = ps_cell_text(cell);
  return *cell == PS_CELL_BARE && text[strspn(text, "0123456789e")] == '\0' ? BIT(BARE_EXPONENT)
                                                                            : 0;
}

static guint32 traits_as_number(const char *cell, PsTally *tally) {
  PsNumber point, comma;
  gboolean fits_point = ps_number_parse(ps_cell_text(cell), '.', &point);
  gboolean is_universal = fits_point && (!point.has_mark || *cell == PS_CELL_NUMBER);
  /* A point before anything but three digits cannot group thousands. */
  gboolean is_plain_fraction = fits_point && point.scale % 3 != 0;
  gboolean fits_comma =
      !is_universal && !is_plain_fraction && ps_number_parse(ps_cell_text(cell), ',', &comma);
  if (!fits_point && !fits_comma) return BIT(NOT_NUMBER);

  if (fits_point) {
    PsRange range = range_of(&point);
    widen_range(&tally->ranges[0], &range);
    if (is_universal) widen_range(&tally->ranges[1], &range);
  }
  if (fits_comma) {
    PsRange range = range_of(&comma);
    widen_range(&tally->ranges[1], &range);
  }
  guint32 traits = traits_of_magnitude(fits_point ? &point : &comma, tally);
  if (fits_point && point.has_exponent) traits |= traits_of_exponent(cell);
  if (*cell == PS_CELL_STRING) traits |= BIT(STRING);
  if (is_universal) return traits;
  return traits | (!fits_comma ? BIT(POINT_ONLY) : fits_point ? BIT(EITHER_MARK) : BIT(COMMA_ONLY));
}

static guint32 traits_of_moment(const PsMoment *moment) {
  return (moment->time.has_time ? BIT(TIME) : 0) | (moment->has_short_year ? BIT(SHORT_YEAR) : 0) |
         (moment->has_nanoseconds ? BIT(NANOSECONDS) : 0);
}

static guint32 traits_as_moment(const char *text, const PsReading *reading, gboolean is_number) {
  PsMoment by_day, by_month;
  if (reading->date_pattern != NULL &&
      ps_moment_parse_pattern(text, reading->date_pattern, &by_day))
    return traits_of_moment(&by_day);
  if (is_number) return BIT(NOT_MOMENT);
  gboolean fits_day = ps_moment_parse(text, PS_DAY_FIRST, &by_day);
  gboolean has_two_readings =
      by_day.needs_order || (by_day.is_dotted && reading->order == PS_MONTH_ALWAYS_FIRST);
  if (!has_two_readings) return fits_day ? traits_of_moment(&by_day) : BIT(NOT_MOMENT);
  gboolean fits_month = ps_moment_parse(text, PS_MONTH_ALWAYS_FIRST, &by_month);
  if (!fits_day)
    return fits_month ? traits_of_moment(&by_month) | BIT(MONTH_FIRST_ONLY) : BIT(NOT_MOMENT);
  if (!fits_month) return traits_of_moment(&by_day) | BIT(DAY_FIRST_ONLY);
  return traits_of_moment(&by_day) |
         (by_day.time.wall != by_month.time.wall ? BIT(EITHER_ORDER) : 0);
}

static guint32 traits_of(const char *cell, const PsReading *reading, PsTally *tally) {
  const char *text = ps_cell_text(cell);
  if (ps_is_placeholder(text)) return *text != '\0' ? BIT(PLACEHOLDER) : 0;
  guint32 traits = BIT(VALUE) | traits_as_number(cell, tally);
  traits |= traits_as_moment(text, reading, !(traits & BIT(NOT_NUMBER)));
  gboolean is_boolean = *cell == PS_CELL_BARE && ((*text | 0x20) == 't' || (*text | 0x20) == 'f') &&
                        ps_is_one_of(text, "true false");
  return is_boolean ? traits : traits | BIT(NOT_BOOLEAN);
}

void ps_tally(const PsColumnValues *column, const PsReading *reading, PsTally *tally) {
  *tally = (PsTally){0};
  g_autofree guint32 *uses = g_new0(guint32, column->n_texts + 1);
  for (guint32 i = 0; i < column->n_values; i++) uses[column->codes[i]]++;
  for (guint32 code = 0; code < column->n_texts; code++) {
    if (uses[code] == 0) continue; /* only a rejected record had it */
    guint32 traits = traits_of(column->texts[code], reading, tally);
    for (; traits != 0; traits &= traits - 1) {
      int trait = __builtin_ctz(traits);
      if (tally->counts[trait] == 0) tally->first_codes[trait] = code;
      tally->counts[trait] += uses[code];
    }
  }
}

void ps_evidence_add(PsEvidence *evidence, const PsTally *tally, const PsColumnValues *column,
                     const PsSpan *spans, PsInputLine start) {
  if (evidence->currency == 0) evidence->currency = tally->currency;
  for (guint trait = 0; trait < PS_N_TRAITS; trait++) {
    if (tally->counts[trait] == 0) continue;
    gboolean is_foreign = trait == PS_TRAIT_CURRENCY && tally->currency != evidence->currency;
    PsSighting *sighting = &evidence->sightings[is_foreign ? PS_TRAIT_OTHER_CURRENCY : trait];
    sighting->count += tally->counts[trait];
    if (sighting->excerpt != NULL) continue;
    guint32 first = 0;
    while (column->codes[first] != tally->first_codes[trait]) first++;
    sighting->place =
        (PsInputLine){start.input, start.line + spans[ps_column_record(column, first)].line};
    sighting->excerpt = ps_excerpt(ps_cell_text(column->texts[column->codes[first]]));
  }
  for (gsize i = 0; i < G_N_ELEMENTS(evidence->ranges); i++)
    widen_range(&evidence->ranges[i], &tally->ranges[i]);
}

void ps_evidence_clear(PsEvidence *evidence) {
  for (guint trait = 0; trait < PS_N_TRAITS; trait++) g_free(evidence->sightings[trait].excerpt);
}
