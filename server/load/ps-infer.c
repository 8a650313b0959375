/* The kind of a column, and the reading of dates and times. */
#include "server/load/ps-infer-private.h"

void ps_inference_observe(PsInference *inference, const PsSource *source) {
  inference->n_point_columns += ps_source_proven_mark(source) == '.';
  inference->n_comma_columns += ps_source_proven_mark(source) == ',';
  if (ps_source_is_mostly(source, PS_TRAIT_NOT_MOMENT)) {
    inference->shows_day_first |= COUNT(source, DAY_FIRST_ONLY) > 0;
    inference->shows_month_first |= COUNT(source, MONTH_FIRST_ONLY) > 0;
  }
}

void ps_inference_conclude(PsInference *inference) {
  gboolean shows_point = inference->n_point_columns > 0,
           shows_comma = inference->n_comma_columns > 0;
  if (shows_point == shows_comma) return;
  ps_findings_set(inference->findings, PS_FOUND_POINT, "", shows_point);
  ps_findings_set(inference->findings, PS_FOUND_COMMA, "", shows_comma);
}

void ps_infer_report_text(const PsInference *inference, const PsSource *source,
                          const PsSighting *sighting, const char *why, const char *type) {
  ps_monitor_note(inference->context->monitor,
                  SEEN_FORMAT ", %s (%" G_GUINT64_FORMAT " of its %" G_GUINT64_FORMAT
                              " values), so the column is text; --type '%s=%s' overrides that",
                  SEEN_ARGUMENTS(source, sighting), why, sighting->count, COUNT(source, VALUE),
                  source->name, type);
}

static gboolean choose_order(PsInference *inference, PsSource *source, const char *name,
                             GError **error) {
  PsReading *reading = &source->reading;
  if (reading->knows_order) return TRUE;
  /* What the table found first stays, so that one mistyped date cannot swap all the others. */
  gboolean is_day_first = ps_findings_have(inference->findings, PS_FOUND_DAY_FIRST, name);
  gboolean is_month_first = ps_findings_have(inference->findings, PS_FOUND_MONTH_FIRST, name);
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
  ps_findings_set(inference->findings, PS_FOUND_DAY_FIRST, name, is_day_first);
  ps_findings_set(inference->findings, PS_FOUND_MONTH_FIRST, name, is_month_first);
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
  return !source->reading.has_serial_dates || ps_infer_mark(inference, source, error);
}

static gboolean is_declared_serial(const PsInference *inference, const PsSource *source) {
  return source->reading.has_serial_dates &&
         (ps_option_for_column(inference->context->options, PS_OPTION_DATE_FORMAT, source->name) !=
              NULL ||
          ps_name_has_word(source->name, "date day timestamp datum dt", FALSE));
}

/* Among nothing else, NA and "" are stored as text, which settles the column's type for good. */
static void note_placeholders(PsInference *inference, const PsSource *source, const char *name) {
  const char *excerpt =
      COUNT(source, PLACEHOLDER) > 0 ? SIGHTING(source, PLACEHOLDER)->excerpt : "\"\"";
  ps_findings_set(inference->findings, PS_FOUND_PLACEHOLDERS, name, TRUE);
  ps_monitor_note(
      inference->context->monitor,
      "column \"%s\" has nothing but the likes of %s, so it is text and will stay so; if "
      "numbers or dates may follow, give it a --type, or leave its type open with --null %s",
      source->name, excerpt, excerpt);
}

/* Tells of numbers and dates in a column that only placeholders have made text. */
static void fit_text(PsInference *inference, const PsSource *source, const char *name,
                     gboolean is_declared) {
  if (!ps_findings_have(inference->findings, PS_FOUND_PLACEHOLDERS, name)) return;
  if (!is_declared && (ps_source_is_mostly(source, PS_TRAIT_NOT_NUMBER) ||
                       ps_source_is_mostly(source, PS_TRAIT_NOT_MOMENT)))
    ps_monitor_note(inference->context->monitor,
                    SEEN_FORMAT
                    ", stored as text because the column began with nothing but the likes of NA; "
                    "to change that, load all into a new table with --type or --null; to accept "
                    "it, add --type '%s=text'",
                    SEEN_ARGUMENTS(source, SIGHTING(source, VALUE)), source->name);
  else if (is_declared || COUNT(source, VALUE) > 0)
    ps_findings_set(inference->findings, PS_FOUND_PLACEHOLDERS, name, FALSE);
}

gboolean ps_infer_reading(PsInference *inference, PsSource *source, const char *name,
                          PsConstraint constraint, GError **error) {
  PsReading *reading = &source->reading;
  *reading = (PsReading){.type = constraint.type, .decimal_mark = '.'};
  ps_reading_set_date_format(reading, ps_date_format_of(inference->context->options, source->name));
  if (ps_type_is_number(reading->type))
    return ps_infer_fit_number(inference, source, name, constraint, error);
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
  if (is_serial || (constraint.is_partition ? ps_source_is_mostly : ps_source_is_all)(
                       source, PS_TRAIT_NOT_MOMENT)) {
    reading->type = moment_type;
    return fit_moment(inference, source, name, error);
  }
  reading->type = (PsType){PS_TEXT, 0};
  if (source->n_values > 0 && COUNT(source, VALUE) == 0) note_placeholders(inference, source, name);
  if (ps_source_is_mostly(source, PS_TRAIT_NOT_NUMBER))
    return ps_infer_number(inference, source, name, error);
  if (ps_source_is_mostly(source, PS_TRAIT_NOT_MOMENT))
    ps_infer_report_text(inference, source, SIGHTING(source, NOT_MOMENT), "which is not a date",
                         ps_type_name(moment_type));
  else if (ps_source_is_all(source, PS_TRAIT_NOT_BOOLEAN) && COUNT(source, PLACEHOLDER) == 0)
    reading->type.kind = PS_BOOLEAN;
  return TRUE;
}
