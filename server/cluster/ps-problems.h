/* What is wrong with a cluster, as sentences that each give a fault and its remedy. Threads: any.
 */
#pragma once
#include "compute/result/ps-json-writer.h"
#include "server/cluster/ps-standing.h"

/* Writes them as an array. The arguments are as for ps_cluster_status(). */
void ps_problems_write(const PsRoster *roster, const PsHomes *homes, gboolean is_confirmed,
                       PsJsonWriter *writer);
