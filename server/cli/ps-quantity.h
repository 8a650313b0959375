/* The readers of ps-units.h, for @text that is the value of --@option. Threads: any. */
#pragma once
#include <glib.h>

enum { PS_MAX_THREADS = 1024 };

gboolean ps_parse_count(const char *option, const char *text, gint64 min, gint64 max, gint64 *count,
                        GError **error);
gboolean ps_parse_size(const char *option, const char *text, gsize *bytes, GError **error);
gboolean ps_parse_duration(const char *option, const char *text, gint64 *ms, GError **error);
