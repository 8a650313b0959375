/* Text that is safe to show in a terminal, and a command's messages on stderr. Threads: any. */
#pragma once
#include <glib.h>

/* Appends @text with what a terminal would obey, and bytes that are not UTF-8, spelled as escapes
 * such as \n and \x1b. Returns: the number of terminal cells that it fills. */
gsize ps_append_visible(const char *text, GString *out);

/* Returns: (transfer full): the formatted text, spelled likewise but for its line ends. */
char *ps_format_visibly(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);

/* Prints "promsel: ", the message spelled so, and a line end on stderr. */
void ps_print_message(const char *format, ...) G_GNUC_PRINTF(1, 2);
