/* A cluster's status on stdout. Threads: the main thread. */
#pragma once
#include "server/cli/ps-print.h"

/* @document is from ps_cluster_status(), perhaps of another release. CSV has only the nodes. */
gboolean ps_print_cluster_status(GBytes *document, PsFormat format, GError **error);
