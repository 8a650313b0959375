/* A configuration file: a command's options as "name = value" lines.
 * Threads: any. */
#pragma once
#include <glib.h>

/* Sets each of @options that the file at @path names; all must take one string or file name. A
 * relative file name is taken from the file's own folder. Every failure is PS_ERROR_USAGE. */
gboolean ps_config_read(const char *path, const GOptionEntry *options, GError **error);
