/* The ports of `promsel serve`, opened and closed together.
 * Threads: the main thread. */
#pragma once
#include "server/cli/ps-serve-settings.h"

typedef struct PsDaemon PsDaemon;

/* Takes the ports, has @coordinator join its cluster, if any, starts to answer, and says so on
 * stderr. Both arguments must outlive the daemon.
 * Returns: (transfer full): the daemon, or NULL. */
PsDaemon *ps_daemon_start(PsService *coordinator, const PsServeSettings *settings, GError **error);

/* All ports close at once. Queries get a moment to finish, and are then cancelled. */
void ps_daemon_stop(PsDaemon *daemon);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsDaemon, ps_daemon_stop)
