/* What `promsel load` shares with other commands that end in a load. Threads: the main thread. */
#pragma once
#include "server/cli/ps-command.h"
#include "server/load/ps-loader.h"

/* Leaves @service NULL for a dry run whose data directory is yet to be created. */
gboolean ps_open_for_load(const PsInvocation *invocation, const PsLoadOptions *options,
                          PsService **service, GError **error);

/* Fills in @task's monitor and whether it is in process, runs it, and prints the outcome. From here
 * on the first signal only asks the load to stop. */
gboolean ps_load_and_report(const PsInvocation *invocation, PsLoadTask *task, GError **error);
