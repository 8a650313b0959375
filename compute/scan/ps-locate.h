/* Which records of one slice a query selects, for callers that want them listed, not added up.
 * Threads: any. */
#pragma once
#include "compute/state/ps-run.h"

/* Sets @positions, an array of guint32, to those of the live records of @slice that meet all the
 * conditions of @run's plan, in ascending order. */
gboolean ps_locate(PsRun *run, const PsSlice *slice, GArray *positions, GError **error);
