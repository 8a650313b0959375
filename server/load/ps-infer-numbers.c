/* Columns of numbers: their decimal mark, their narrowest type, and whether they are measures. */
#include "server/load/ps-infer-private.h"

char ps_source_proven_mark(const PsSource *source) {
  gboolean has_point = COUNT(source, POINT_ONLY) > 0, has_comma = COUNT(source, COMMA_ONLY) > 0;
  if (!ps_source_is_all(source, PS_TRAIT_NOT_NUMBER) || COUNT(source, STRING) > 0 ||
      has_point == has_comma)
    return '\0';
  return has_comma ? ',' : '.';
}

static const PsRange *range_of(const PsSource *source) {
  return &source->evidence.ranges[source->reading.decimal_mark == ','];
}

static gboolean lies_within(const PsRange *range, gint64 least, gint64 most) {
  PsInt128 unit = ps_power_of_ten(PS_MAX_SCALE);
  return range->has_any && range->least >= least * unit && range->most <= most * unit;
}

gboolean ps_looks_like_measure(const PsSource *source) {
  return ps_name_suits_measure(source->name, source->reading.type,
                               lies_within(range_of(source), 1900, 2100));
}

/* Returns: the mark of the columns other than @source or else of earlier loads, or 0. */
static char mark_elsewhere(const PsInference *inference, const PsSource *source) {
  gboolean shows_point =
      inference->n_point_columns > (ps_source_proven_mark(source) == '.' ? 1 : 0);
  gboolean shows_comma =
      inference->n_comma_columns > (ps_source_proven_mark(source) == ',' ? 1 : 0);
  return shows_point == shows_comma ? ps_findings_mark(inference->findings)
         : shows_comma              ? ','
                                    : '.';
}

/* Returns: the mark that usually goes with @source's delimiter, or 0. */
static char customary_mark(const PsSource *source) {
  return source->delimiter == ',' ? '.' : source->delimiter == ';' ? ',' : '\0';
}

static void note_mark(const PsInference *inference, const PsSource *source, char mark) {
  const PsSighting *sighting = SIGHTING(source, EITHER_MARK);
  gboolean has_comma = strchr(sighting->excerpt, ',') != NULL;
  gboolean is_decimal = has_comma == (mark == ',');
  ps_monitor_note(inference->context->monitor,
                  SEEN_FORMAT ", read with a %s %s; --decimal-mark %s reads it the other way",
                  SEEN_ARGUMENTS(source, sighting), is_decimal ? "decimal" : "thousands",
                  has_comma ? "comma" : "point", mark == ',' ? "point" : "comma");
}

/* Returns: the mark for a column in which only numbers like 1,500 have one, or 0 if in doubt. */
static char presumed_mark(const PsInference *inference, const PsSource *source) {
  gboolean has_comma = strchr(SIGHTING(source, EITHER_MARK)->excerpt, ',') != NULL;
  char hint = mark_elsewhere(inference, source);
  /* Where commas part the fields, a point is hardly ever a thousands mark. */
  if (source->delimiter == ',' && !has_comma) return hint != ',' ? '.' : '\0';
  if (hint == 0 && (source->delimiter == ';' || (has_comma && source->delimiter != ',')))
    return '\0';
  note_mark(inference, source, hint);
  return hint == ',' ? ',' : '.';
}

/* Whether the cells like @proof, which need @mark, may be typing errors that would turn all the
 * thousands into fractions. */
static gboolean may_be_mistyped(const PsInference *inference, const PsSource *source,
                                const PsSighting *proof, char mark) {
  /* Of true fractions with three places, one in ten ends in a zero that may be left out. */
  enum { RARITY = 20 };
  guint64 n_either = COUNT(source, EITHER_MARK);
  char found = ps_findings_mark(inference->findings), expected = mark_elsewhere(inference, source);
  if (n_either <= proof->count) return FALSE;
  if (found != 0) return found != mark;
  if (expected == 0) expected = customary_mark(source);
  return expected != 0 && expected != mark &&
         (proof->count == 1 || proof->count * RARITY < n_either);
}

gboolean ps_infer_mark(PsInference *inference, PsSource *source, GError **error) {
  guint64 n_points = COUNT(source, POINT_ONLY), n_commas = COUNT(source, COMMA_ONLY);
  guint64 n_either = COUNT(source, EITHER_MARK);
  char mark = ps_option_decimal_mark(inference->context->options),
       found = ps_findings_mark(inference->findings);
  if (mark == 0 && n_points + n_commas > 0) {
    mark = n_commas > n_points ? ',' : '.';
    const PsSighting *proof =
        mark == ',' ? SIGHTING(source, COMMA_ONLY) : SIGHTING(source, POINT_ONLY);
    const PsSighting *either = SIGHTING(source, EITHER_MARK);
    if (may_be_mistyped(inference, source, proof, mark))
      return ps_fail(error, PS_ERROR_BAD_INPUT,
                     SEEN_FORMAT ", whose decimal %s makes %" G_GUINT64_FORMAT
                                 " values like %s ambiguous; "
                                 "correct it, or say which is the decimal mark with --decimal-mark "
                                 "point or --decimal-mark comma",
                     SEEN_ARGUMENTS(source, proof), mark == ',' ? "comma" : "point", n_either,
                     either->excerpt);
    if (n_either > 0 && either->place.input != proof->place.input && mark != customary_mark(source))
      note_mark(inference, source, mark);
    if (mark == ',' && found != ',' && source->delimiter != ';')
      ps_monitor_note(inference->context->monitor,
                      SEEN_FORMAT
                      ", read with a decimal comma; if it is not a number, add --type "
                      "'%s=text'",
                      SEEN_ARGUMENTS(source, SIGHTING(source, COMMA_ONLY)), source->name);
  } else if (mark == 0) {
    mark = n_either > 0 ? presumed_mark(inference, source) : '.';
  }
  source->reading.decimal_mark = mark;
  return mark != 0 ||
         ps_fail(error, PS_ERROR_BAD_INPUT,
                 SEEN_FORMAT
                 ", which is ambiguous: its mark may part thousands or decimals; say "
                 "which is the decimal mark with --decimal-mark point or --decimal-mark comma",
                 SEEN_ARGUMENTS(source, SIGHTING(source, EITHER_MARK)));
}

static gboolean fits_at_scale(const PsRange *range, int scale) {
  if (range->needed_scale > scale || scale > PS_MAX_SCALE) return FALSE;
  PsInt128 unit = ps_power_of_ten(PS_MAX_SCALE - scale);
  return range->least / unit >= G_MININT64 && range->most / unit <= G_MAXINT64;
}

/* Returns: the narrowest type with at least @least_scale that changes no value, or else text. */
static PsType number_type(const PsSource *source, int least_scale) {
  const PsRange *range = range_of(source);
  int needed = MAX(range->needed_scale, least_scale);
  /* 12.0 is how programs write a whole number, and 12.00 how people write money. */
  int written = needed == 0 && range->written_scale < 2 ? 0 : MAX(needed, range->written_scale);
  int scale = fits_at_scale(range, written) ? written : needed;
  if (fits_at_scale(range, scale)) return (PsType){scale > 0 ? PS_DECIMAL : PS_INTEGER, scale};
  gboolean is_inexact_anyway = needed > PS_MAX_SCALE || COUNT(source, EXPONENT) > 0;
  /* Integers past 64 bits are codes, even if a double happens to hold them. */
  gboolean has_fractions = range->written_scale > 0 || least_scale > 0;
  gboolean suits_double = is_inexact_anyway || (has_fractions && COUNT(source, MANY_DIGITS) == 0);
  return suits_double && COUNT(source, BEYOND_DOUBLE) == 0 ? (PsType){PS_DOUBLE, 0}
                                                           : (PsType){PS_TEXT, 0};
}

static const char *number_type_name(const PsSource *source) {
  return range_of(source)->needed_scale > 0 ? "decimal" : "integer";
}

/* Returns: whether something keeps a column of mostly numbers from having a number type. */
static gboolean reports_obstacle(const PsInference *inference, const PsSource *source) {
  char mark = ps_option_decimal_mark(inference->context->options);
  if (mark == 0) mark = COUNT(source, COMMA_ONLY) > COUNT(source, POINT_ONLY) ? ',' : '.';
  const struct {
    PsTrait trait;
    const char *why;
  } obstacles[] = {
      {PS_TRAIT_NOT_NUMBER, "which is not a number"},
      {PS_TRAIT_PADDED, "whose leading zero or plus a number would lose"},
      {PS_TRAIT_STRING, "which is a JSON string"},
      {mark == ',' ? PS_TRAIT_POINT_ONLY : PS_TRAIT_COMMA_ONLY, "which has the other decimal mark"},
      {PS_TRAIT_OTHER_CURRENCY, "which is in another currency"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(obstacles); i++) {
    const PsSighting *sighting = &source->evidence.sightings[obstacles[i].trait];
    if (sighting->count == 0) continue;
    gboolean is_a_code =
        obstacles[i].trait != PS_TRAIT_NOT_NUMBER && ps_name_is_like_id(source->name);
    if (!is_a_code)
      ps_infer_report_text(inference, source, sighting, obstacles[i].why, number_type_name(source));
    return TRUE;
  }
  return FALSE;
}

/* Remembers a column's first currency, and those that a --type accepts, and tells of any other. */
static void compare_currency(PsInference *inference, const PsSource *source, const char *name,
                             gboolean is_declared) {
  if (COUNT(source, CURRENCY) == 0) return;
  g_autofree char *fact =
      g_strdup_printf(PS_FOUND_CURRENCY "-%.4s", (const char *)&source->evidence.currency);
  if (is_declared || !ps_findings_have(inference->findings, PS_FOUND_CURRENCY, name)) {
    ps_findings_set(inference->findings, PS_FOUND_CURRENCY, name, TRUE);
    ps_findings_set(inference->findings, fact, name, TRUE);
  } else if (!ps_findings_have(inference->findings, fact, name)) {
    ps_monitor_note(inference->context->monitor,
                    SEEN_FORMAT
                    ", but earlier loads had another currency, and only the numbers are kept; "
                    "convert it, or accept that with --type '%s=%s'",
                    SEEN_ARGUMENTS(source, SIGHTING(source, CURRENCY)), source->name,
                    ps_type_name(source->reading.type));
  }
}

gboolean ps_infer_number(PsInference *inference, PsSource *source, const char *name,
                         GError **error) {
  if (reports_obstacle(inference, source)) return TRUE;
  const PsSighting *code = SIGHTING(source, BARE_EXPONENT);
  if (code->count == COUNT(source, VALUE)) {
    ps_infer_report_text(inference, source, code, "which looks like a code", "double");
    return TRUE;
  }
  if (!ps_infer_mark(inference, source, error)) return FALSE;
  source->reading.type = number_type(source, 0);
  const PsSighting *longest = COUNT(source, BEYOND_DOUBLE) > 0 ? SIGHTING(source, BEYOND_DOUBLE)
                              : COUNT(source, MANY_DIGITS) > 0 ? SIGHTING(source, MANY_DIGITS)
                                                               : SIGHTING(source, VALUE);
  if (source->reading.type.kind == PS_TEXT)
    ps_monitor_note(inference->context->monitor,
                    SEEN_FORMAT
                    ", and no number type holds all its values exactly, so it is text; --type "
                    "'%s=double' rounds them instead",
                    SEEN_ARGUMENTS(source, longest), source->name);
  else if (code->count > 0 && range_of(source)->written_scale == 0)
    ps_monitor_note(inference->context->monitor,
                    SEEN_FORMAT
                    ", read as a number with an exponent; if it is a code, add --type '%s=text'",
                    SEEN_ARGUMENTS(source, code), source->name);
  compare_currency(inference, source, name, FALSE);
  enum { SERIAL_OF_1954 = 20000, SERIAL_OF_2119 = 80000 };
  if (ps_name_has_word(source->name, "date day time timestamp datum dt at", FALSE) &&
      (!range_of(source)->has_any ||
       lies_within(range_of(source), SERIAL_OF_1954, SERIAL_OF_2119)) &&
      g_regex_match_simple("^\"[2-7]\\d{4}([.,]\\d+)?\"$", SIGHTING(source, VALUE)->excerpt, 0, 0))
    ps_monitor_note(inference->context->monitor,
                    SEEN_FORMAT
                    ", read as a number; if it is a spreadsheet's serial date, add "
                    "--date-format '%s=serial'",
                    SEEN_ARGUMENTS(source, SIGHTING(source, VALUE)), source->name);
  return TRUE;
}

gboolean ps_infer_fit_number(PsInference *inference, PsSource *source, const char *name,
                             PsConstraint constraint, GError **error) {
  PsReading *reading = &source->reading;
  if (!ps_infer_mark(inference, source, error)) return FALSE;
  if (constraint.is_declared && COUNT(source, PADDED) > 0)
    ps_findings_set(inference->findings, PS_FOUND_PADDING, name, TRUE);
  reading->allows_padding = ps_findings_have(inference->findings, PS_FOUND_PADDING, name);
  if (!constraint.is_declared && COUNT(source, OTHER_CURRENCY) > 0)
    return ps_fail(error, PS_ERROR_BAD_INPUT,
                   SEEN_FORMAT
                   " among amounts in another currency; convert it, or ignore the "
                   "signs with --type '%s=%s'",
                   SEEN_ARGUMENTS(source, SIGHTING(source, OTHER_CURRENCY)), source->name,
                   ps_type_name(reading->type));
  compare_currency(inference, source, name, constraint.is_declared);

  gboolean lacks_scale = reading->type.kind == PS_DECIMAL && reading->type.scale == 0;
  if (lacks_scale) reading->type.scale = CLAMP(range_of(source)->written_scale, 1, PS_MAX_SCALE);
  if (!constraint.may_widen || reading->type.kind == PS_DOUBLE ||
      fits_at_scale(range_of(source), reading->type.scale))
    return TRUE;
  /* Where no type would do, the cells that do not fit are rejected one by one. */
  PsType wider = number_type(source, reading->type.scale);
  if (ps_type_widens_to(reading->type, wider) &&
      !(constraint.is_declared && wider.kind == PS_DOUBLE))
    reading->type = wider;
  return TRUE;
}
