#include "storage/value/ps-units.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "storage/value/ps-error.h"

typedef struct {
  const char *name;
  double factor;
} Unit;

/* Far above any real size or time, and low enough that milliseconds can become microseconds. */
static const double max_quantity = 0x1p50;

static gboolean parse_quantity(const char *text, const Unit *units, gint64 *quantity) {
  g_autofree char *digits = g_strndup(text, strspn(text, "0123456789."));
  char *end = NULL;
  double number = g_ascii_strtod(digits, &end);
  if (end == digits || *end != '\0') return FALSE;
  const char *name = text + strlen(digits);
  name += strspn(name, " ");
  for (const Unit *unit = units; unit->name != NULL; unit++) {
    if (g_ascii_strcasecmp(name, unit->name) != 0 || number * unit->factor > max_quantity) continue;
    /* As a double, 1.1 is a little more than was written, and that must not round up. */
    *quantity = (gint64)ceil(number * unit->factor * (1 - 2 * DBL_EPSILON));
    return TRUE;
  }
  return FALSE;
}

gboolean ps_units_parse_count(const char *text, gint64 min, gint64 max, gint64 *count,
                              GError **error) {
  if (text == NULL || g_ascii_string_to_signed(text, 10, min, max, count, NULL)) return TRUE;
  g_autofree char *range =
      max == G_MAXINT64 ? g_strdup("up") : g_strdup_printf("to %" G_GINT64_FORMAT, max);
  return ps_fail(error, PS_ERROR_USAGE,
                 "takes a whole number from %" G_GINT64_FORMAT " %s, not \"%s\"", min, range, text);
}

gboolean ps_units_parse_size(const char *text, gsize *bytes, GError **error) {
  static const Unit units[] = {
      {"", 1},       {"B", 1},      {"K", 0x1p10},   {"KiB", 0x1p10}, {"KB", 1e3},
      {"M", 0x1p20}, {"MB", 1e6},   {"MiB", 0x1p20}, {"G", 0x1p30},   {"GiB", 0x1p30},
      {"GB", 1e9},   {"T", 0x1p40}, {"TiB", 0x1p40}, {"TB", 1e12},    {0},
  };
  if (text == NULL) return TRUE;
  gint64 quantity = 0;
  if (!parse_quantity(text, units, &quantity) || quantity == 0)
    return ps_fail(error, PS_ERROR_USAGE, "takes a size such as 512MiB or 2GiB, not \"%s\"", text);
  *bytes = (gsize)quantity;
  return TRUE;
}

gboolean ps_units_parse_duration(const char *text, gint64 *ms, GError **error) {
  static const Unit units[] = {{"", 1e3},    {"ms", 1},   {"s", 1e3},   {"m", 6e4},
                               {"min", 6e4}, {"h", 36e5}, {"d", 864e5}, {0}};
  return text == NULL || parse_quantity(text, units, ms) ||
         ps_fail(error, PS_ERROR_USAGE, "takes a time such as 500ms, 30s or 5m, not \"%s\"", text);
}

char *ps_units_format_duration(guint32 seconds) {
  static const Unit units[] = {{"d", 86400}, {"h", 3600}, {"m", 60}, {"s", 1}};
  const Unit *unit = units;
  while (seconds % (guint32)unit->factor != 0) unit++;
  return g_strdup_printf("%u%s", seconds / (guint32)unit->factor, unit->name);
}
