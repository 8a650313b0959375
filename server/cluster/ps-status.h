/* How a cluster is doing, worked out from its roster and the homes of its plain tables alone.
 * Threads: any. */
#pragma once
#include "server/cluster/ps-standing.h"

/* The status is a JSON document, which docs/cluster.md describes; every front end passes it on as
 * it is. @homes is NULL if they are damaged. @is_confirmed is FALSE if the roster may be old.
 * Returns: (transfer full): the document and a line end. */
GBytes *ps_cluster_status(const PsRoster *roster, const PsHomes *homes, gboolean is_confirmed);
/* The same, with what the replicas have found in @survey. */
GBytes *ps_cluster_survey_status(const PsRoster *roster, const PsHomes *homes, guint64 survey);
