#include "server/cli/ps-quantity.h"

#include "storage/value/ps-units.h"

static gboolean blame(const char *option, GError **error) {
  g_prefix_error(error, "--%s ", option);
  return FALSE;
}

gboolean ps_parse_count(const char *option, const char *text, gint64 min, gint64 max, gint64 *count,
                        GError **error) {
  return ps_units_parse_count(text, min, max, count, error) || blame(option, error);
}

gboolean ps_parse_size(const char *option, const char *text, gsize *bytes, GError **error) {
  return ps_units_parse_size(text, bytes, error) || blame(option, error);
}

gboolean ps_parse_duration(const char *option, const char *text, gint64 *ms, GError **error) {
  return ps_units_parse_duration(text, ms, error) || blame(option, error);
}
