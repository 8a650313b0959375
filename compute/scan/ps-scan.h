/* A node's part of a query: it scans its shards' segments, on as many cores as are free and worth
 * waking. Threads: any number of scans may share a crew. */
#pragma once
#include "compute/scan/ps-crew.h"
#include "compute/state/ps-partial.h"

/* @shards has a bit for each shard to scan, or is NULL for all.
 * Returns: (transfer full): what they add up to, or NULL. */
PsPartial *ps_scan(PsRun *run, PsCrew *crew, const guint64 *shards, GError **error);

/* Enters @crew within @limits, for other work that reads segments. Until ps_crew_leave() it must
 * not scan, or wait for anything that does. */
gboolean ps_take_turn(PsCrew *crew, const PsLimits *limits, GError **error);
