/* The interactive shell of `promsel sql`: line editing, history, and Ctrl-C.
 * Threads: the main thread, before any other is started. */
#pragma once
#include <glib.h>

/* Answers and prints one statement. It is called in a process of its own, which Ctrl-C ends, so it
 * must open whatever it reads. */
typedef gboolean PsShellAnswer(const char *statement, gpointer data, GError **error);

/* Reads the terminal until its user leaves. */
gboolean ps_shell_run(PsShellAnswer *answer, gpointer data, GError **error);
