/* Counts, sizes and times as people write them in settings. Each leaves its result alone if @text
 * is NULL. Failure is PS_ERROR_USAGE, whose message wants the setting's name before it: "takes a
 * ...". Threads: any. */
#pragma once
#include <glib.h>

gboolean ps_units_parse_count(const char *text, gint64 min, gint64 max, gint64 *count,
                              GError **error);

/* Such as 512MiB, 1.5G (both powers of 1024), 2GB (of 1000) or 4096; more than nothing. */
gboolean ps_units_parse_size(const char *text, gsize *bytes, GError **error);

/* Such as 250ms, 30s, 5m, 1h or 1d; a bare number is seconds. Rounds up, so only 0 is 0. */
gboolean ps_units_parse_duration(const char *text, gint64 *ms, GError **error);

/* Returns: (transfer full): @seconds in the largest of those units that it is a whole number of. */
char *ps_units_format_duration(guint32 seconds);
