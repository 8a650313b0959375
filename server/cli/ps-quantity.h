/* Numbers in options, with their units. Each reads @text, the value of --@option, and leaves its
 * result alone if @text is NULL. Failure is PS_ERROR_USAGE.
 * Threads: any. */
#pragma once
#include <glib.h>

enum { PS_MAX_THREADS = 1024 };

gboolean ps_parse_count(const char *option, const char *text, gint64 min, gint64 max, gint64 *count,
                        GError **error);

/* Such as 512MiB, 1.5G (both powers of 1024), 2GB (of 1000) or 4096; more than nothing. */
gboolean ps_parse_size(const char *option, const char *text, gsize *bytes, GError **error);

/* Such as 250ms, 30s, 5m or 1h; a bare number is seconds. Rounds up, so only 0 is 0. */
gboolean ps_parse_duration(const char *option, const char *text, gint64 *ms, GError **error);
