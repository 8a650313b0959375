/* What clients see of a member's place in its cluster. Threads: any. */
#pragma once
#include "server/coordinator/ps-coordinator.h"

/* Fails, with PS_ERROR_REFUSED and the remedy, if it only holds shards for other members. */
gboolean ps_coordinator_check_takes_clients(PsService *service, GError **error);

/* PsService's method. */
GBytes *ps_coordinator_cluster_status(PsService *service, GError **error);
