#include "server/reading/ps-cell.h"

#include <math.h>

#include "storage/value/ps-words.h"

enum { EXCERPT_CHARACTERS = 60 };

gboolean ps_is_placeholder(const char *text) {
  if (*text == '\0' || *text == '-') return *text == '\0' || text[1] == '\0';
  return (*text == 'n' || *text == 'N' || *text == '#') &&
         ps_is_one_of(text, "na n/a n.a. #n/a nan nat null none");
}

void ps_reading_set_date_format(PsReading *reading, const char *format) {
  if (format == NULL) return;
  reading->has_serial_dates = ps_is_one_of(format, "serial");
  reading->date_pattern = strchr(format, '%') != NULL ? format : NULL;
  if (ps_is_one_of(format, "mdy") || g_str_has_prefix(format, "%m."))
    reading->order = PS_MONTH_ALWAYS_FIRST;
  else if (g_str_has_prefix(format, "%m") || g_str_has_prefix(format, "%D"))
    reading->order = PS_MONTH_FIRST;
  else
    reading->order = PS_DAY_FIRST;
  reading->knows_order = reading->order != PS_DAY_FIRST || ps_is_one_of(format, "dmy") ||
                         g_str_has_prefix(format, "%d") || g_str_has_prefix(format, "%e");
}

static gboolean convert_boolean(const char *text, gint64 *ordinal) {
  *ordinal = ps_is_one_of(text, "true t yes y 1");
  return *ordinal || ps_is_one_of(text, "false f no n 0");
}

static gboolean parse_number(const char *cell, const PsReading *reading, PsNumber *number) {
  char mark = (char)(*cell == PS_CELL_NUMBER ? '.' : reading->decimal_mark);
  return ps_number_parse(ps_cell_text(cell), mark, number);
}

/* 1E20 and 5. pass for codes elsewhere, but are how some programs print a double. */
static gboolean convert_double_literal(const char *text, const PsReading *reading,
                                       gint64 *ordinal) {
  if (reading->decimal_mark != '.' || text[strspn(text, "0123456789+-.eE")] != '\0') return FALSE;
  char *end;
  double real = g_ascii_strtod(text, &end);
  *ordinal = ps_ordinal_from_double(real);
  return *end == '\0' && isfinite(real);
}

static gboolean convert_number(const char *cell, const PsReading *reading, gint64 *ordinal) {
  PsNumber number;
  if (!parse_number(cell, reading, &number))
    return reading->type.kind == PS_DOUBLE &&
           convert_double_literal(ps_cell_text(cell), reading, ordinal);
  return (!number.is_padded || reading->allows_padding) &&
         ps_number_to_ordinal(&number, reading->type, ordinal);
}

static gboolean read_moment(const char *cell, const PsReading *reading, PsMoment *moment) {
  const char *text = ps_cell_text(cell);
  PsNumber serial;
  if (reading->has_serial_dates && parse_number(cell, reading, &serial) && !serial.is_padded)
    return ps_moment_from_serial(ps_number_to_double(&serial), moment);
  /* Programs write ISO dates, which a pattern such as %Y-%d-%m would misread. */
  if (*cell == PS_CELL_NUMBER && ps_moment_parse(text, reading->order, moment)) return TRUE;
  if (reading->date_pattern != NULL && ps_moment_parse_pattern(text, reading->date_pattern, moment))
    return TRUE;
  if (ps_moment_parse(text, reading->order, moment))
    return reading->knows_order || !moment->needs_order;
  return reading->date_pattern == NULL && ps_moment_parse_compact(text, moment);
}

static gboolean convert_moment(const char *cell, const PsReading *reading, gint64 *ordinal) {
  PsMoment moment;
  if (!read_moment(cell, reading, &moment)) return FALSE;
  if (reading->type.kind == PS_TIMESTAMP) {
    *ordinal = ps_iso_time_to_instant(&moment.time, reading->zone);
    return TRUE;
  }
  *ordinal = moment.time.wall / G_TIME_SPAN_DAY;
  return moment.time.wall % G_TIME_SPAN_DAY == 0;
}

PsCellOutcome ps_cell_convert(const char *cell, const PsReading *reading, gint64 *ordinal) {
  if (ps_is_placeholder(ps_cell_text(cell))) return PS_CELL_MISSING;
  gboolean fits;
  if (ps_type_is_number(reading->type))
    fits = convert_number(cell, reading, ordinal);
  else if (reading->type.kind == PS_BOOLEAN)
    fits = convert_boolean(ps_cell_text(cell), ordinal);
  else
    fits = convert_moment(cell, reading, ordinal);
  return fits ? PS_CELL_VALUE : PS_CELL_UNFIT;
}

gboolean ps_cell_is_bare_date(const char *cell, const PsReading *reading) {
  PsMoment moment;
  return read_moment(cell, reading, &moment) && !moment.time.has_time &&
         moment.time.wall % G_TIME_SPAN_DAY == 0;
}

gboolean ps_is_plainly_normal(const char *text, gsize length) {
  static const gunichar stable[][2] = {
      {0x4E00, 0x9FFF}, {0x00A1, 0x02FF}, {0x0391, 0x0482}, {0x2010, 0x2027}, {0x20A0, 0x20BF},
      {0x3001, 0x3029}, {0x3041, 0x3096}, {0x30A0, 0x30FF}, {0xAC00, 0xD7A3}, {0xFF01, 0xFFEE},
  };
  for (const char *at = text; at < text + length; at = g_utf8_next_char(at)) {
    if ((guchar)*at < 0x80) continue;
    gunichar c = g_utf8_get_char(at);
    gsize i = 0;
    while (i < G_N_ELEMENTS(stable) && (c < stable[i][0] || c > stable[i][1])) i++;
    if (i == G_N_ELEMENTS(stable)) return FALSE;
  }
  return TRUE;
}

char *ps_excerpt(const char *text) {
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  GString *excerpt = g_string_new("\"");
  const char *at = valid;
  for (guint i = 0; *at != '\0' && i < EXCERPT_CHARACTERS; i++, at = g_utf8_next_char(at)) {
    gunichar character = g_utf8_get_char(at);
    if (g_unichar_iscntrl(character))
      g_string_append_printf(excerpt, "\\x%02x", character);
    else
      g_string_append_unichar(excerpt, character);
  }
  return g_string_free(g_string_append(excerpt, *at != '\0' ? "...\"" : "\""), FALSE);
}
