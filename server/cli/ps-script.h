/* Gathers lines of SQL, and hands out each statement as soon as its semicolon has come.
 * Threads: one at a time. */
#pragma once
#include <glib.h>

typedef struct PsScript PsScript;

PsScript *ps_script_new(void);
void ps_script_free(PsScript *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsScript, ps_script_free)

/* @line is a string of @length bytes, with its line end unless it is the last. Fails for a NUL
 * among them, or a statement that is too long.
 */
gboolean ps_script_add_line(PsScript *script, const char *line, gsize length, GError **error);

/* Says that no line follows, so the last statement needs no semicolon. */
void ps_script_end(PsScript *script);

/* Returns: (transfer full): the next whole statement that is not blank, or NULL. */
char *ps_script_take(PsScript *script);

/* Whether a statement or a comment has begun and not ended. */
gboolean ps_script_is_open(const PsScript *script);

/* Restates @error, which the last statement met, with its number and the script's own lines. */
void ps_script_blame(const PsScript *script, GError **error);
