/* Turns a load's options into what the service is asked to publish. Threads: any. */
#pragma once
#include "server/load/ps-loader.h"

/* @digests has one for each input.
 * Returns: (transfer full): the load, without its partitions; or NULL. */
PsLoad *ps_propose_load(const PsLoadTask *task, const PsSchema *schema, const GPtrArray *digests,
                        GError **error);
