/* What the readers of selectors and metrics share: names and quoted text. Threads: any. */
#pragma once
#include "storage/value/ps-error.h"

/* Reads the text in double or single quotes at *@at, and moves past it. \", \', \\, \n, \r, \t and
 * \uXXXX are escapes; any other backslash stays, so that a pattern can say \d.
 * Returns: (transfer full): the text, or NULL if the quote is not closed or holds NUL. */
char *ps_syntax_take_quoted(const char **at);

/* Returns: (transfer full): @text without space around it, and without quotes if it is quoted. */
char *ps_syntax_unquote(const char *text);

/* Splits "name(arguments)" into its parts, without space around them and with the name in lower
 * case. Returns FALSE if @text has another form. */
gboolean ps_syntax_split_call(const char *text, char **name, char **arguments);

/* Appends @text in double quotes, as ps_syntax_take_quoted() reads it. */
void ps_syntax_append_quoted(const char *text, GString *out);

/* Whether @name is only letters, digits and "_", so that nobody would quote it. */
gboolean ps_syntax_is_plain_name(const char *name);
