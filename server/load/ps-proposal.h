/* Turns a load's options into what the service is asked to publish. Threads: any. */
#pragma once
#include "server/load/ps-loader.h"

/* @digest is that of the content.
 * Returns: (transfer full): the load, without its partitions; or NULL. */
PsLoad *ps_propose_load(const PsLoadTask *task, const PsSchema *schema, const char *digest,
                        GError **error);
