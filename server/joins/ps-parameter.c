#include "server/joins/ps-parameter.h"

#include "compute/language/ps-syntax.h"
#include "storage/value/ps-time.h"

enum { MAX_TEXT_BYTES = 4096, MAX_STEPS = 99999 };
enum { MONTHS_PER_YEAR = 12, DAYS_PER_WEEK = 7, SECONDS_PER_DAY = 86400 };

static const char *const type_names[] = {"text", "integer", "date", NULL};

typedef struct {
  int days, months;
} Shift;

/* Such as "yesterday" or "today-2w". A URL's "+" arrives as a space. */
static gboolean parse_shift(const char *text, Shift *shift) {
  static const char *const words[] = {"yesterday", "today", "tomorrow"};
  for (int i = 0; i < (int)G_N_ELEMENTS(words); i++) {
    if (!g_str_has_prefix(text, words[i])) continue;
    *shift = (Shift){.days = i - 1};
    const char *sign = text + strlen(words[i]);
    if (*sign == '\0') return TRUE;
    if (strchr("+- ", *sign) == NULL || !g_ascii_isdigit(sign[1])) return FALSE;
    char *unit = NULL;
    guint64 count = g_ascii_strtoull(sign + 1, &unit, 10);
    if (count > MAX_STEPS || strlen(unit) != 1) return FALSE;
    int steps = *sign == '-' ? -(int)count : (int)count;
    shift->days += *unit == 'd' ? steps : *unit == 'w' ? steps * DAYS_PER_WEEK : 0;
    shift->months = *unit == 'm' ? steps : *unit == 'y' ? steps * MONTHS_PER_YEAR : 0;
    return strchr("dwmy", *unit) != NULL;
  }
  return FALSE;
}

static char *shift_today(Shift shift, GTimeZone *zone, gint64 *life_us) {
  gint64 now = g_get_real_time(), today = ps_instant_to_date(now, zone);
  *life_us = MIN(*life_us, ps_instant_from_wall((today + 1) * G_TIME_SPAN_DAY, zone) - now);
  g_autoptr(GDateTime) day = g_date_time_new_from_unix_utc((today + shift.days) * SECONDS_PER_DAY);
  g_autoptr(GDateTime) moved = day != NULL ? g_date_time_add_months(day, shift.months) : NULL;
  if (moved == NULL) return NULL;
  PsValue date = {.type = {PS_DATE, 0}, .number = g_date_time_to_unix(moved) / SECONDS_PER_DAY};
  return ps_value_to_text(&date);
}

static char *settle_date(const PsViewParameter *parameter, const char *text, PsService *service,
                         gint64 *life_us, GError **error) {
  PsValue date;
  if (ps_value_parse(PS_DATE, text, &date)) return ps_value_to_text(&date);
  Shift shift;
  if (parse_shift(text, &shift)) {
    g_autoptr(PsTableInfo) table = NULL;
    if (service != NULL && parameter->zone == NULL && parameter->table != NULL &&
        (table = service->describe(service, parameter->table, error)) == NULL)
      return NULL;
    char *day = shift_today(shift, table != NULL ? table->schema->zone : parameter->zone, life_us);
    if (day != NULL) return day;
  }
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
               "%s takes a date such as 2025-11-14, yesterday or today-7d, not \"%.100s\"",
               parameter->name, text);
  return NULL;
}

static char *settle_integer(const PsViewParameter *parameter, const char *text, GError **error) {
  gint64 number = 0;
  if (g_ascii_string_to_signed(text, 10, parameter->min, parameter->max, &number, NULL))
    return g_strdup_printf("%" G_GINT64_FORMAT, number);
  g_autoptr(GString) range = g_string_new(NULL);
  if (parameter->min > G_MININT64)
    g_string_append_printf(range, " from %" G_GINT64_FORMAT, parameter->min);
  if (parameter->max < G_MAXINT64)
    g_string_append_printf(range, " up to %" G_GINT64_FORMAT, parameter->max);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "%s takes a whole number%s, not \"%.100s\"",
               parameter->name, range->str, text);
  return NULL;
}

char *ps_parameter_settle(const PsViewParameter *parameter, const char *given, PsService *service,
                          gint64 *life_us, GError **error) {
  const char *text = given != NULL ? given : parameter->fallback;
  if (text == NULL)
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "the parameter %s has no default; give it",
                 parameter->name);
  else if (strlen(text) > MAX_TEXT_BYTES)
    ps_set_error(error, PS_ERROR_LIMIT, "the parameter %s is over %d bytes long; shorten it",
                 parameter->name, MAX_TEXT_BYTES);
  else if (parameter->type == PS_VIEW_PARAMETER_DATE)
    return settle_date(parameter, text, service, life_us, error);
  else if (parameter->type == PS_VIEW_PARAMETER_INTEGER)
    return settle_integer(parameter, text, error);
  else
    return g_strdup(text);
  return NULL;
}

static gboolean read_keys(PsViewParameter *parameter, const PsConfigSection *section,
                          GError **error) {
  static const char *const keys[][5] = {
      [PS_VIEW_PARAMETER_TEXT] = {"type", "default"},
      [PS_VIEW_PARAMETER_INTEGER] = {"type", "default", "min", "max"},
      [PS_VIEW_PARAMETER_DATE] = {"type", "default", "timezone"},
  };
  int type = PS_VIEW_PARAMETER_TEXT;
  if (!ps_section_choice(section, "type", type_names, &type, error) ||
      !ps_section_check_keys(section, keys[type], error) ||
      !ps_section_count(section, "min", G_MININT64, G_MAXINT64, &parameter->min, error) ||
      !ps_section_count(section, "max", parameter->min, G_MAXINT64, &parameter->max, error))
    return FALSE;
  parameter->type = (PsViewParameterType)type;
  const char *zone = ps_section_get(section, "timezone");
  if (zone != NULL && (parameter->zone = g_time_zone_new_identifier(zone)) == NULL)
    return ps_fail(error, PS_ERROR_USAGE,
                   "unknown time zone \"%s\"; give a name such as Europe/Oslo, or an offset", zone);
  const char *fallback = ps_section_get(section, "default");
  if (fallback == NULL) return TRUE;
  parameter->fallback = ps_syntax_unquote(fallback);
  gint64 life_us = 0;
  g_autofree char *value = ps_parameter_settle(parameter, NULL, NULL, &life_us, error);
  return value != NULL;
}

PsViewParameter *ps_parameter_new(const char *name, const PsConfigSection *section,
                                  GError **error) {
  g_autoptr(PsViewParameter) parameter = g_new(PsViewParameter, 1);
  *parameter = (PsViewParameter){.name = g_strdup(name), .min = G_MININT64, .max = G_MAXINT64};
  return read_keys(parameter, section, error) ? g_steal_pointer(&parameter) : NULL;
}

void ps_parameter_free(PsViewParameter *parameter) {
  g_free(parameter->name);
  g_free(parameter->fallback);
  g_free(parameter->table);
  g_clear_pointer(&parameter->zone, g_time_zone_unref);
  g_free(parameter);
}

const char *ps_parameter_type_name(const PsViewParameter *parameter) {
  return type_names[parameter->type];
}
