/* A configuration file: a command's options as "name = value" lines, and then named sections.
 * Threads: any. */
#pragma once
#include "server/joins/ps-section.h"

/* Sets each of @options that the file at @path names; all must take one string or file name. A
 * relative file name is taken from the file's own folder. Every failure is PS_ERROR_USAGE.
 * Returns: (transfer full): the PsConfigSections, or NULL. */
GPtrArray *ps_config_read(const char *path, const GOptionEntry *options, GError **error);
