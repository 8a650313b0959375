/* What `promsel load` shares with other commands that load or write. Threads: the main thread. */
#pragma once
#include "server/cli/ps-command.h"
#include "server/load/ps-loader.h"

/* Returns: (transfer none): the program's monitor. From here on the first signal only interrupts
 * that, so that the command can tidy up; a second one ends the program at once. */
PsMonitor *ps_watch_terminal(void);

/* Tells of @count rejected rows, if there are any. @path is nullable. */
void ps_print_rejects(guint64 count, const char *path, const char *first);

/* Leaves @service NULL for a dry run whose data directory is yet to be created. */
gboolean ps_open_for_load(const PsInvocation *invocation, const PsLoadOptions *options,
                          PsService **service, GError **error);

/* Fills in @task's monitor and whether it is in process, runs it, and prints the outcome. From here
 * on the first signal only asks the load to stop. */
gboolean ps_load_and_report(const PsInvocation *invocation, PsLoadTask *task, GError **error);
