#include "server/load/ps-infer.h"

/* Stored with tables, so never renamed. */
#define FOUND_POINT "found-decimal-point"
#define FOUND_COMMA "found-decimal-comma"
#define FOUND_DAY_FIRST "found-day-first"
#define FOUND_MONTH_FIRST "found-month-first"
#define FOUND_PADDING "found-leading-zeros"
#define FOUND_CURRENCY "found-currency" /* and again with the sign after it */
#define FOUND_PLACEHOLDERS "found-only-placeholders"

#define COUNT(source, trait) ps_evidence_count(&(source)->evidence, PS_TRAIT_##trait)
#define SIGHTING(source, trait) (&(source)->evidence.sightings[PS_TRAIT_##trait])

/* For printf(): sales.csv, line 7: column "price" has "1,5". */
#define SEEN_FORMAT PS_PLACE_FORMAT ": column \"%s\" has %s"
#define SEEN_ARGUMENTS(source, sighting) \
  PS_PLACE_ARGUMENTS((sighting)->place), (source)->name, (sighting)->excerpt

static const PsType text_type = {PS_TEXT, 0};

static char *finding(const char *fact, const char *column) {
  return g_strconcat(fact, "=", column, NULL);
}

gboolean ps_findings_have(GHashTable *findings, const char *fact, const char *column) {
  g_autofree char *entry = finding(fact, column);
  return g_hash_table_contains(findings, entry);
}

void ps_findings_set(GHashTable *findings, const char *fact, const char *column, gboolean holds) {
  g_autofree char *entry = finding(fact, column);
  if (holds)
    g_hash_table_add(findings, g_steal_pointer(&entry));
  else
    g_hash_table_remove(findings, entry);
}

static gboolean is_all(const PsSource *source, PsTrait exception) {
  return COUNT(source, VALUE) > 0 && ps_evidence_count(&source->evidence, exception) == 0;
}

static gboolean is_mostly(const PsSource *source, PsTrait exception) {
  return COUNT(source, VALUE) > 0 &&
         ps_evidence_count(&source->evidence, exception) * 2 <= COUNT(source, VALUE);
}

/* Returns: the decimal mark that a column of numbers proves, or 0. */
static char proven_mark(const PsSource *source) {
  gboolean has_point = COUNT(source, POINT_ONLY) > 0, has_comma = COUNT(source, COMMA_ONLY) > 0;
  if (!is_all(source, PS_TRAIT_NOT_NUMBER) || COUNT(source, STRING) > 0 || has_point == has_comma)
    return '\0';
  return has_comma ? ',' : '.';
}

void ps_inference_observe(PsInference *inference, const PsSource *source) {
  inference->n_point_columns += proven_mark(source) == '.';
  inference->n_comma_columns += proven_mark(source) == ',';
  if (is_mostly(source, PS_TRAIT_NOT_MOMENT)) {
    inference->shows_day_first |= COUNT(source, DAY_FIRST_ONLY) > 0;
    inference->shows_month_first |= COUNT(source, MONTH_FIRST_ONLY) > 0;
  }
}

/* Whether a word of @name, as in customer_id or CustomerID, is one of @words. */
static gboolean has_word(const char *name, const char *words, gboolean must_be_last) {
  g_autoptr(GString) word = g_string_new(NULL);
  gboolean is_last_one = FALSE, is_any = FALSE;
  for (const char *at = name;; at++) {
    gboolean is_letter = g_ascii_isalpha(*at) || (guchar)*at >= 0x80;
    if (word->len > 0 && (!is_letter || (g_ascii_isupper(*at) && g_ascii_islower(at[-1])))) {
      is_any |= is_last_one = ps_is_one_of(word->str, words);
      g_string_truncate(word, 0);
    }
    if (*at == '\0') return must_be_last ? is_last_one : is_any;
    if (is_letter) g_string_append_c(word, *at);
  }
}

static gboolean is_named_like_id(const char *name) {
  return has_word(name, "id uid no nr num number code key zip zipcode postcode phone", TRUE) ||
         has_word(name, "sku ean upc isbn", FALSE);
}

static const PsRange *range_of(const PsSource *source) {
  return &source->evidence.ranges[source->reading.decimal_mark == ','];
}

static gboolean lies_within(const PsRange *range, gint64 least, gint64 most) {
  PsInt128 unit = ps_power_of_ten(PS_MAX_SCALE);
  return range->has_any && range->least >= least * unit && range->most <= most * unit;
}

gboolean ps_looks_like_measure(const PsSource *source) {
  if (source->reading.type.kind != PS_INTEGER) return ps_type_is_number(source->reading.type);
  if (has_word(source->name, "amount price cost total quantity qty count revenue", TRUE))
    return TRUE;
  return !is_named_like_id(source->name) && !has_word(source->name, "year", TRUE) &&
         !lies_within(range_of(source), 1900, 2100);
}

static char given_mark(const PsInference *inference) {
  const char *mark = ps_option_text(inference->context->options, PS_OPTION_DECIMAL_MARK);
  return mark == NULL ? '\0' : ps_is_one_of(mark, "comma ,") ? ',' : '.';
}

static char found_mark(const PsInference *inference) {
  return ps_findings_have(inference->findings, FOUND_COMMA, "")   ? ','
         : ps_findings_have(inference->findings, FOUND_POINT, "") ? '.'
                                                                  : '\0';
}

/* Returns: the mark of the columns other than @source or else of earlier loads, or 0. */
static char mark_elsewhere(const PsInference *inference, const PsSource *source) {
  gboolean shows_point = inference->n_point_columns > (proven_mark(source) == '.' ? 1 : 0);
  gboolean shows_comma = inference->n_comma_columns > (proven_mark(source) == ',' ? 1 : 0);
  return shows_point == shows_comma ? found_mark(inference) : shows_comma ? ',' : '.';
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
  char found = found_mark(inference), expected = mark_elsewhere(inference, source);
  if (n_either <= proof->count) return FALSE;
  if (found != 0) return found != mark;
  if (expected == 0) expected = customary_mark(source);
  return expected != 0 && expected != mark &&
         (proof->count == 1 || proof->count * RARITY < n_either);
}

static gboolean choose_mark(PsInference *inference, PsSource *source, GError **error) {
  guint64 n_points = COUNT(source, POINT_ONLY), n_commas = COUNT(source, COMMA_ONLY);
  guint64 n_either = COUNT(source, EITHER_MARK);
  char mark = given_mark(inference), found = found_mark(inference);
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

void ps_inference_conclude(PsInference *inference) {
  gboolean shows_point = inference->n_point_columns > 0,
           shows_comma = inference->n_comma_columns > 0;
  if (shows_point == shows_comma) return;
  ps_findings_set(inference->findings, FOUND_POINT, "", shows_point);
  ps_findings_set(inference->findings, FOUND_COMMA, "", shows_comma);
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
  return suits_double && COUNT(source, BEYOND_DOUBLE) == 0 ? (PsType){PS_DOUBLE, 0} : text_type;
}

static void report_text(const PsInference *inference, const PsSource *source,
                        const PsSighting *sighting, const char *why, const char *type) {
  ps_monitor_note(inference->context->monitor,
                  SEEN_FORMAT ", %s (%" G_GUINT64_FORMAT " of its %" G_GUINT64_FORMAT
                              " values), so the column is text; --type '%s=%s' overrides that",
                  SEEN_ARGUMENTS(source, sighting), why, sighting->count, COUNT(source, VALUE),
                  source->name, type);
}

static const char *number_type_name(const PsSource *source) {
  return range_of(source)->needed_scale > 0 ? "decimal" : "integer";
}

/* Returns: whether something keeps a column of mostly numbers from having a number type. */
static gboolean reports_obstacle(const PsInference *inference, const PsSource *source) {
  char mark = given_mark(inference);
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
        obstacles[i].trait != PS_TRAIT_NOT_NUMBER && is_named_like_id(source->name);
    if (!is_a_code)
      report_text(inference, source, sighting, obstacles[i].why, number_type_name(source));
    return TRUE;
  }
  return FALSE;
}

/* Remembers a column's first currency, and those that a --type accepts, and tells of any other. */
static void compare_currency(PsInference *inference, const PsSource *source, const char *name,
                             gboolean is_declared) {
  if (COUNT(source, CURRENCY) == 0) return;
  g_autofree char *fact =
      g_strdup_printf(FOUND_CURRENCY "-%.4s", (const char *)&source->evidence.currency);
  if (is_declared || !ps_findings_have(inference->findings, FOUND_CURRENCY, name)) {
    ps_findings_set(inference->findings, FOUND_CURRENCY, name, TRUE);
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

static gboolean infer_number(PsInference *inference, PsSource *source, const char *name,
                             GError **error) {
  if (reports_obstacle(inference, source)) return TRUE;
  const PsSighting *code = SIGHTING(source, BARE_EXPONENT);
  if (code->count == COUNT(source, VALUE)) {
    report_text(inference, source, code, "which looks like a code", "double");
    return TRUE;
  }
  if (!choose_mark(inference, source, error)) return FALSE;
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
  if (has_word(source->name, "date day time timestamp datum dt at", FALSE) &&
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

static gboolean fit_number(PsInference *inference, PsSource *source, const char *name,
                           PsConstraint constraint, GError **error) {
  PsReading *reading = &source->reading;
  if (!choose_mark(inference, source, error)) return FALSE;
  if (constraint.is_declared && COUNT(source, PADDED) > 0)
    ps_findings_set(inference->findings, FOUND_PADDING, name, TRUE);
  reading->allows_padding = ps_findings_have(inference->findings, FOUND_PADDING, name);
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

static gboolean choose_order(PsInference *inference, PsSource *source, const char *name,
                             GError **error) {
  PsReading *reading = &source->reading;
  if (reading->knows_order) return TRUE;
  /* What the table found first stays, so that one mistyped date cannot swap all the others. */
  gboolean is_day_first = ps_findings_have(inference->findings, FOUND_DAY_FIRST, name);
  gboolean is_month_first = ps_findings_have(inference->findings, FOUND_MONTH_FIRST, name);
  if (!is_day_first && !is_month_first) {
    is_day_first = COUNT(source, DAY_FIRST_ONLY) > 0;
    is_month_first = COUNT(source, MONTH_FIRST_ONLY) > 0;
  }
  if (is_day_first && is_month_first)
    return ps_fail(error, PS_ERROR_BAD_INPUT,
                   SEEN_FORMAT ", with the day first, but " PS_PLACE_FORMAT
                               " has %s; say which is right with --date-format dmy or mdy",
                   SEEN_ARGUMENTS(source, SIGHTING(source, DAY_FIRST_ONLY)),
                   PS_PLACE_ARGUMENTS(SIGHTING(source, MONTH_FIRST_ONLY)->place),
                   SIGHTING(source, MONTH_FIRST_ONLY)->excerpt);
  if (!is_day_first && !is_month_first && COUNT(source, EITHER_ORDER) > 0) {
    is_day_first = inference->shows_day_first;
    is_month_first = inference->shows_month_first;
    if (is_day_first == is_month_first)
      return ps_fail(error, PS_ERROR_BAD_INPUT,
                     SEEN_FORMAT
                     ", which is ambiguous: the day or the month may come first; say "
                     "which with --date-format dmy or mdy, or a pattern such as %%d/%%m/%%Y",
                     SEEN_ARGUMENTS(source, SIGHTING(source, EITHER_ORDER)));
  }
  ps_findings_set(inference->findings, FOUND_DAY_FIRST, name, is_day_first);
  ps_findings_set(inference->findings, FOUND_MONTH_FIRST, name, is_month_first);
  reading->knows_order = TRUE;
  reading->order = is_day_first ? PS_DAY_FIRST : PS_MONTH_FIRST;
  return TRUE;
}

static gboolean fit_moment(PsInference *inference, PsSource *source, const char *name,
                           GError **error) {
  PsMonitor *monitor = inference->context->monitor;
  if (!choose_order(inference, source, name, error)) return FALSE;
  if (COUNT(source, SHORT_YEAR) > 0)
    ps_monitor_note(monitor,
                    SEEN_FORMAT "; its last two digits are read as a year from 1969 to 2068",
                    SEEN_ARGUMENTS(source, SIGHTING(source, SHORT_YEAR)));
  if (COUNT(source, NANOSECONDS) > 0)
    ps_monitor_note(monitor, SEEN_FORMAT "; times are kept to the microsecond",
                    SEEN_ARGUMENTS(source, SIGHTING(source, NANOSECONDS)));
  return !source->reading.has_serial_dates || choose_mark(inference, source, error);
}

static gboolean is_declared_serial(const PsInference *inference, const PsSource *source) {
  return source->reading.has_serial_dates &&
         (ps_option_for_column(inference->context->options, PS_OPTION_DATE_FORMAT, source->name) !=
              NULL ||
          has_word(source->name, "date day timestamp datum dt", FALSE));
}

/* Among nothing else, NA and "" are stored as text, which settles the column's type for good. */
static void note_placeholders(PsInference *inference, const PsSource *source, const char *name) {
  const char *excerpt =
      COUNT(source, PLACEHOLDER) > 0 ? SIGHTING(source, PLACEHOLDER)->excerpt : "\"\"";
  ps_findings_set(inference->findings, FOUND_PLACEHOLDERS, name, TRUE);
  ps_monitor_note(
      inference->context->monitor,
      "column \"%s\" has nothing but the likes of %s, so it is text and will stay so; if "
      "numbers or dates may follow, give it a --type, or leave its type open with --null %s",
      source->name, excerpt, excerpt);
}

/* Tells of numbers and dates in a column that only placeholders have made text. */
static void fit_text(PsInference *inference, const PsSource *source, const char *name,
                     gboolean is_declared) {
  if (!ps_findings_have(inference->findings, FOUND_PLACEHOLDERS, name)) return;
  if (!is_declared &&
      (is_mostly(source, PS_TRAIT_NOT_NUMBER) || is_mostly(source, PS_TRAIT_NOT_MOMENT)))
    ps_monitor_note(inference->context->monitor,
                    SEEN_FORMAT
                    ", stored as text because the column began with nothing but the likes of NA; "
                    "to change that, load all into a new table with --type or --null; to accept "
                    "it, add --type '%s=text'",
                    SEEN_ARGUMENTS(source, SIGHTING(source, VALUE)), source->name);
  else if (is_declared || COUNT(source, VALUE) > 0)
    ps_findings_set(inference->findings, FOUND_PLACEHOLDERS, name, FALSE);
}

gboolean ps_infer_reading(PsInference *inference, PsSource *source, const char *name,
                          PsConstraint constraint, GError **error) {
  PsReading *reading = &source->reading;
  *reading = (PsReading){.type = constraint.type, .decimal_mark = '.'};
  ps_reading_set_date_format(reading, ps_date_format_of(inference->context->options, source->name));
  if (ps_type_is_number(reading->type))
    return fit_number(inference, source, name, constraint, error);
  if (reading->type.kind == PS_DATE || reading->type.kind == PS_TIMESTAMP)
    return fit_moment(inference, source, name, error);
  if (reading->type.kind == PS_TEXT) fit_text(inference, source, name, constraint.is_declared);
  if (reading->type.kind != PS_NULL) return TRUE;

  gboolean is_serial = is_declared_serial(inference, source);
  gboolean has_time =
      COUNT(source, TIME) > 0 ||
      (is_serial && (source->evidence.ranges[0].needed_scale > 0 || COUNT(source, COMMA_ONLY) > 0));
  PsType moment_type = {has_time ? PS_TIMESTAMP : PS_DATE, 0};
  /* One mistyped date must not make a partition of every distinct text. */
  if (is_serial || (constraint.is_partition ? is_mostly : is_all)(source, PS_TRAIT_NOT_MOMENT)) {
    reading->type = moment_type;
    return fit_moment(inference, source, name, error);
  }
  reading->type = text_type;
  if (source->n_values > 0 && COUNT(source, VALUE) == 0) note_placeholders(inference, source, name);
  if (is_mostly(source, PS_TRAIT_NOT_NUMBER)) return infer_number(inference, source, name, error);
  if (is_mostly(source, PS_TRAIT_NOT_MOMENT))
    report_text(inference, source, SIGHTING(source, NOT_MOMENT), "which is not a date",
                ps_type_name(moment_type));
  else if (is_all(source, PS_TRAIT_NOT_BOOLEAN) && COUNT(source, PLACEHOLDER) == 0)
    reading->type.kind = PS_BOOLEAN;
  return TRUE;
}
