/* The $name or ${name} that stands for a parameter's value; $$ is a dollar sign. No message shows
 * the text, which may be a secret. Threads: any. */
#pragma once
#include "storage/value/ps-error.h"

/* Reads $name or ${name} at *@at, and moves past it. Returns: (transfer full): the name, or NULL.
 */
char *ps_take_placeholder(const char **at);

/* Returns: (transfer full): the name, if all of @text (nullable) is one placeholder; or NULL. */
char *ps_whole_placeholder(const char *text);

/* Appends what the placeholder @name stands for to @out, which holds all that came before it. */
typedef gboolean PsFillFunc(gpointer data, const char *name, GString *out, GError **error);

/* Returns: (transfer full): @template with each placeholder filled in, or NULL. */
char *ps_fill_placeholders(const char *template, PsFillFunc *fill, gpointer data, GError **error);

/* Replaces *@text with what it says once each $$ is read. Returns: FALSE if it has a placeholder.
 */
gboolean ps_make_literal(char **text, GError **error);
